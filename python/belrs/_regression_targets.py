"""Converts a regressor's targets and offsets to floats."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._labels import check_single_column
from ._tables.column_data import ColumnData, NumericData, read_vector
from ._tables.series import try_read_series
from ._tables.table import as_array
from ._tables.values import KIND_NAMES, get_kind, to_number


def read_offsets(offset: Any) -> NDArray[np.float64] | None:
    """A scalar or a vector. The core checks its length and its values."""
    if offset is None:
        return None
    try:
        offsets = np.ma.asarray(offset, dtype=np.float64).filled(np.nan)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"offset must hold numbers: {error}") from None
    if offsets.shape[1:] not in ((), (1,)):
        raise ValueError(f"offset must have one number for each row, got shape {offsets.shape}")
    return np.require(offsets.ravel() if offsets.ndim else offsets, np.float64, ["C", "A"])


def read_regression_targets(y: Any) -> NDArray[np.float64]:
    vector = try_read_series(y) or check_single_column(as_array(y), "MultiOutputRegressor")
    try:
        numbers = _to_floats(read_vector(vector) if isinstance(vector, np.ndarray) else vector)
    except (TypeError, ValueError) as error:
        raise ValueError(f"y {error}") from None
    if not np.isfinite(numbers).all():
        row = np.isfinite(numbers).argmin()
        found = "a missing value (NaN, None or blank)" if np.isnan(numbers[row]) else "infinity"
        raise ValueError(f"y has {found} in row {row}; drop or correct such rows")
    return numbers


def _to_floats(data: ColumnData) -> NDArray[np.float64]:
    if isinstance(data, NumericData):
        if data.kind != "number":
            raise ValueError(f"holds {KIND_NAMES[data.kind]}; convert them to numbers in some unit")
        return np.require(data.values, np.float64, ["C", "A"])
    numbers = np.full(len(data.values), np.nan)
    for code in np.bincount(data.codes).nonzero()[0].tolist():
        value = data.values[code]
        kind = get_kind(value)
        if kind == "number":
            numbers[code] = to_number(value)
        elif kind != "empty":
            raise ValueError(
                f"holds {KIND_NAMES[kind]}, such as {value!r}, and a regressor needs "
                "numbers; convert it, or use GABEL if these are classes"
            )
    return np.asarray(numbers[data.codes])

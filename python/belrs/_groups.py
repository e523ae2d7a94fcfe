"""Converts `groups` to integer keys that are the same in every partition and process."""

import hashlib
import reprlib
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._tables.column_data import (
    ColumnData,
    NumericData,
    factorize_numbers,
    factorize_values,
    read_vector,
)
from ._tables.series import try_read_series
from ._tables.table import as_array
from ._tables.values import get_kind, to_number, to_text


def read_groups(groups: Any, n_rows: int) -> NDArray[np.uint64] | None:
    if groups is None:
        return None
    try:
        data = try_read_series(groups) or _read_column(groups)
    except TypeError:
        raise ValueError(f"groups must be hashable values, got {reprlib.repr(groups)}") from None
    if len(data[0]) != n_rows:
        raise ValueError(f"groups has {len(data[0])} rows, but y has {n_rows}")
    if isinstance(data, NumericData) and data.get_exact:
        data = factorize_numbers(data)
    if isinstance(data, NumericData):
        _reject_missing(np.isnan(data.values))
        return _compute_number_keys(data.values)
    is_missing = [get_kind(value) == "empty" for value in data.values]
    _reject_missing(np.array(is_missing, bool)[data.codes])
    return np.asarray(np.array(list(map(_compute_key, data.values)), np.uint64)[data.codes])


def _read_column(groups: Any) -> ColumnData:
    if isinstance(groups, (list, tuple)):
        return factorize_values(groups, len(groups))  # NumPy would take tuples for rows.
    array = as_array(groups)
    if array.ndim == 0 or array.size != len(array):
        raise ValueError(f"groups must be one column, got shape {array.shape}")
    return read_vector(array.ravel())


def _reject_missing(is_missing: NDArray[np.bool_]) -> None:
    if is_missing.any():
        raise ValueError(
            f"groups has a missing value in row {is_missing.argmax()}; give each such row a "
            "group of its own"
        )


def _compute_number_keys(numbers: NDArray[Any]) -> NDArray[np.uint64]:
    """An integral value is its own key, whatever its type. Any other's key is its bits."""
    if numbers.dtype.kind != "f":
        return numbers.astype(np.uint64)
    floats = numbers.astype(np.float64)
    is_integral = (floats == np.rint(floats)) & (abs(floats) < 2.0**63)
    integers = np.where(is_integral, floats, 0).astype(np.int64)
    return np.where(is_integral, integers, floats.view(np.int64)).view(np.uint64)


def _compute_key(value: Any) -> int:
    """Python's own `hash` of text differs from one process to the next."""
    kind = get_kind(value)
    if kind == "number" and -(2**63) <= value < 2**64 and value == int(value):
        return int(value) % 2**64
    if isinstance(value, Decimal) and value != Decimal(repr(float(value))):
        value, kind = "{}/{}".format(*value.as_integer_ratio()), "text"  # A float would round it.
    if kind not in ("text", "empty") and not isinstance(value, int):
        return int(_compute_number_keys(np.array([to_number(value)]))[0])
    if isinstance(value, (tuple, frozenset)):
        keys = list(map(_compute_key, value))
        value = keys if isinstance(value, tuple) else sorted(keys)
    text = str(value) if isinstance(value, list) or kind == "empty" else to_text(value)
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest())

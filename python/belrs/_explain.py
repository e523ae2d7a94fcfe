"""Each of the user's columns' contribution to each row's score."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ._model import Model
from ._routes import run_routed
from ._tables import Table, read_table
from ._tables.column_data import ColumnData, DictionaryData
from ._tables.values import get_kind, to_number


@dataclass(frozen=True, eq=False)
class Explanation:
    """Additive contributions. `shap.Explanation(**vars(explanation))` converts it for shap."""

    #: Rows x columns, or rows x columns x classes for more than two classes.
    values: NDArray[np.float64]
    #: For each row, or each row and class, the score where no column is known.
    base_values: NDArray[np.float64]
    #: The input values, rows x columns: floats, or objects if any column is not numeric. A missing
    #: value among text is "missing".
    data: NDArray[Any]
    feature_names: list[str]


def explain(model: Model, X: Any, n_jobs: int | None) -> Explanation:
    schema = model.schema
    table = schema.select_columns(read_table(X), model.estimator_name)
    matrix = schema.encode(table, model.estimator_name)
    run = cache(lambda network: network.explain(matrix, n_jobs))
    try:
        values = run_routed(model.network, model.routes, matrix, lambda each: run(each)[0])
    except ValueError as error:
        schema.label_core_error(error)
        raise
    base_values = run_routed(
        model.network, model.routes, matrix, lambda each: np.tile(run(each)[1], (len(values), 1))
    )
    values = schema.sum_by_column(values, axis=1)
    if base_values.shape[1] == 1:
        values, base_values = values[..., 0], base_values[:, 0]
    return Explanation(values, base_values, _read_display_values(table), list(schema.column_names))


def _read_display_values(table: Table) -> NDArray[Any]:
    if isinstance(table.matrix, np.ndarray):
        return table.matrix.astype(np.float64)
    if isinstance(table.matrix, tuple):
        stored = table.matrix[:3]
        rows = sparse.csr_array(stored, (table.n_rows, table.n_columns))
        return np.asarray(rows.toarray(), np.float64)
    columns = [_to_display_values(table.read_column(index)) for index in range(table.n_columns)]
    return np.column_stack(columns)


def _to_display_values(data: ColumnData) -> NDArray[Any]:
    if isinstance(data, DictionaryData):
        return np.asarray(np.fromiter(_list_display_levels(data.values), object)[data.codes])
    numbers = data.values.astype(np.float64)
    if data.kind in ("number", "empty"):
        return numbers
    unit = "datetime64[ms]" if data.kind == "date" else "timedelta64[ms]"
    milliseconds = np.round(numbers * 1000)
    milliseconds[np.abs(milliseconds) >= 2**63] = np.nan
    return np.asarray(milliseconds.astype(unit), object)


def _list_display_levels(values: list[Any]) -> list[Any]:
    """shap's plots sort a column, so its values must be all numbers or all strings."""
    kinds = list(map(get_kind, values))
    pairs = zip(values, kinds, strict=True)
    if "text" in kinds:
        return ["missing" if kind == "empty" else str(value) for value, kind in pairs]
    if set(kinds) <= {"number", "empty"}:
        return [np.nan if kind == "empty" else to_number(value) for value, kind in pairs]
    return values

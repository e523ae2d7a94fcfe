"""The parameters `categorical_features` and `text_features`, which override type inference."""

import reprlib
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from .table import Table

type DeclaredType = Literal["categorical", "text"]
#: Column names, column indices, or a mask with a boolean for each column.
type ColumnSelector = Iterable[str] | Iterable[int] | None


class TypeOverrides(NamedTuple):
    categorical_features: ColumnSelector = None
    text_features: ColumnSelector = None

    @property
    def is_empty(self) -> bool:
        return self.categorical_features is None and self.text_features is None

    def resolve_types(self, table: Table) -> dict[int, DeclaredType]:
        """The declared type of each selected column of `table`, by index."""
        if self.is_empty:
            return {}
        categorical = _resolve_indices("categorical_features", self.categorical_features, table)
        text = _resolve_indices("text_features", self.text_features, table)
        if both := sorted(set(categorical) & set(text)):
            label = both[0] if table.labels is None else table.labels[both[0]]
            raise ValueError(f"column {label!r} is in both categorical_features and text_features")
        types: dict[int, DeclaredType] = dict.fromkeys(categorical, "categorical")
        types.update(dict.fromkeys(text, "text"))
        return types


def _resolve_indices(parameter: str, selector: Any, table: Table) -> list[int]:
    # "from_dtype" is scikit-learn's default, and category dtypes are always categorical here.
    if selector is None or (isinstance(selector, str) and selector == "from_dtype"):
        return []
    # An iterator would be empty on the second partition or fit.
    if hasattr(selector, "__len__") and not isinstance(selector, (str, bytes, Mapping)):
        items = [item.item() if isinstance(item, np.generic) else item for item in selector]
        if all(isinstance(item, str) for item in items):
            return [_find_name(parameter, name, table) for name in items]
        if all(type(item) is int for item in items):
            return [_check_index(parameter, index, table) for index in items]
        if all(type(item) is bool for item in items):
            if len(items) != table.n_columns:
                raise ValueError(
                    f"{parameter} is a mask of length {len(items)}, but X has "
                    f"{table.n_columns} columns"
                )
            return np.flatnonzero(items).tolist()
    raise ValueError(
        f"{parameter} must be a list of column names, a list of column indices or a boolean "
        f"mask, got {reprlib.repr(selector)}"
    )


def _find_name(parameter: str, name: str, table: Table) -> int:
    if table.labels is None:
        raise ValueError(f"{parameter} has the name {name!r}, but X has no column names")
    if name not in table.labels:
        raise ValueError(f"{parameter} has the name {name!r}, which is not a column of X")
    return table.labels.index(name)


def _check_index(parameter: str, index: int, table: Table) -> int:
    if not -table.n_columns <= index < table.n_columns:
        raise ValueError(f"{parameter} has the index {index}, but X has {table.n_columns} columns")
    return index % table.n_columns

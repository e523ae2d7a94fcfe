"""`dd.from_pandas` converts every object column to text. This module restores the numbers."""

from contextlib import suppress
from typing import Any

import dask.array as da

from .._tables.values import get_kind

_BOOLEANS = {"True": True, "False": False}


def restore_object_columns(collection: Any) -> Any:
    """Restore the collection's decimals, and its booleans and integers mixed with None."""
    if isinstance(collection, da.Array) or not hasattr(collection, "expr"):
        return collection
    names = _find_numeric_object_columns(collection)
    if not names:
        return collection
    return collection.map_partitions(
        _restore_partition, names, meta=_restore_partition(collection._meta, names)
    )


def _find_numeric_object_columns(collection: Any) -> list[Any]:
    """Only the source frame distinguishes these from the user's own text, which is rejected."""
    names = []
    for step in collection.expr.walk():
        if type(step).__name__ == "FromPandas":
            source = step.operand("frame")
            for name, column in [(source.name, source)] if source.ndim == 1 else source.items():
                if column.dtype == object:
                    kinds = (kind for kind in map(get_kind, column.to_numpy()) if kind != "empty")
                    names += [name] * (next(kinds, None) == "number")
    return names


def _restore_partition(partition: Any, names: list[Any]) -> Any:
    if partition.ndim == 1:
        if partition.name not in names or partition.dtype != "string":
            return partition
        values = list(map(_parse_number, partition.to_numpy(object, na_value=None)))
        return type(partition)(values, partition.index, object, partition.name).infer_objects()
    partition = partition.copy(deep=False)
    for name in partition.columns.intersection(names):
        partition[name] = _restore_partition(partition[name], names)
    return partition


def _parse_number(text: str | None) -> Any:
    if text is None:
        return None
    for read in int, float:
        with suppress(ValueError):
            return read(text)
    return _BOOLEANS.get(text, text)

"""Rows whose fields have names: named tuples, dataclasses, database rows, pydantic models."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np


def to_records(rows: Sequence[Any]) -> list[Mapping[Any, Any]] | None:
    """Each row as a mapping, or None if the first row has no field names."""
    if _find_converter(rows[0]) is None:
        return None
    converters = {
        kind: _find_converter(row) for kind, row in {type(row): row for row in rows}.items()
    }
    records = []
    for index, row in enumerate(rows):
        if (convert := converters[type(row)]) is None:
            raise TypeError(
                f"the rows of X have field names, but row {index} is {type(row).__name__}"
            )
        records.append(convert(row))
    return records


def _find_converter(row: Any) -> Callable[[Any], Mapping[Any, Any]] | None:
    if type(row) in (list, tuple, np.ndarray):
        return None
    if isinstance(row, Mapping):
        return dict
    if isinstance(row, np.void) and row.dtype.names:
        return lambda row: dict(zip(row.dtype.names, row, strict=True))
    if isinstance(row, SimpleNamespace):
        return vars
    if dataclasses.is_dataclass(row):
        return lambda row: {each.name: getattr(row, each.name) for each in dataclasses.fields(row)}
    # Named tuples and SQLAlchemy, Spark, and pydantic.
    for method in "_asdict", "asDict", "model_dump":
        if hasattr(type(row), method):
            return getattr(type(row), method)  # type: ignore[no-any-return]
    # sqlite3 and asyncpg, and a pandas Series with a text index.
    if hasattr(row, "keys") and all(isinstance(key, str) for key in row.keys()):  # noqa: SIM118
        return dict
    return None

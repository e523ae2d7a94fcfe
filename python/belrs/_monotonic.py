"""The parameter `monotonic_cst`."""

import reprlib
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from ._encoders import Schema

#: 1, -1 or 0 for some columns by name, or for every column in order.
type MonotonicConstraints = Mapping[str, int] | Iterable[int] | None


def resolve_directions(constraints: Any, schema: Schema, n_classes: int) -> dict[int, int]:
    """The direction, 1 or -1, of each constrained column by index."""
    directions, names = dict[int, int](), schema.column_names
    for column, direction in _index_constraints(constraints, schema).items():
        if not isinstance(direction, Real) or direction not in (-1, 0, 1):
            raise ValueError(
                f"monotonic_cst must be 1, -1 or 0, got {direction!r} for column {names[column]!r}"
            )
        if direction and tuple(schema.encoders[column].levels) != (0,):
            raise ValueError(
                f"monotonic_cst constrains column {names[column]!r}, which is not read as one "
                "number; convert it to numbers"
            )
        if direction and n_classes > 2:
            raise ValueError(f"monotonic_cst needs two classes or numbers, but y has {n_classes}")
        if direction:
            directions[column] = 1 if direction == 1 else -1
    return directions


def list_feature_directions(directions: Mapping[int, int], schema: Schema) -> list[int]:
    """The direction of each feature, or 0, as the core takes them."""
    return [directions.get(column, 0) for column, _ in schema.list_features()]


def _index_constraints(constraints: Any, schema: Schema) -> dict[int, Any]:
    if constraints is None:
        return {}
    if isinstance(constraints, Mapping):
        if constraints and schema.names is None:
            raise ValueError("monotonic_cst is a dict, but X has no column names; pass a list")
        indices = {name: index for index, name in enumerate(schema.column_names)}
        if unknown := [name for name in constraints if str(name) not in indices]:
            raise ValueError(f"monotonic_cst has {unknown[0]!r}, which is not a column of X")
        return {indices[str(name)]: direction for name, direction in constraints.items()}
    if hasattr(constraints, "to_dict") and all(isinstance(key, str) for key in constraints.index):
        return _index_constraints(constraints.to_dict(), schema)  # A pandas series, by name.
    is_sequence = hasattr(constraints, "__getitem__") and not isinstance(constraints, str)
    if not is_sequence or getattr(constraints, "ndim", 1) != 1:
        raise ValueError(f"monotonic_cst must be a dict or a list, got {reprlib.repr(constraints)}")
    if len(constraints) != len(schema.encoders):
        raise ValueError(
            f"monotonic_cst has {len(constraints)} values, but X has {len(schema.encoders)} columns"
        )
    return dict(enumerate(constraints))

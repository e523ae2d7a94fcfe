"""Constructed features, from their programs in postfix order."""

from collections.abc import Mapping
from itertools import count, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._types import Floats

COLUMN, CONSTANT, OPERATOR = range(3)
OPERATORS = (np.add, np.subtract, np.multiply, np.divide)


def append_constructed_features(state: Mapping[str, NDArray[Any]], X: Floats) -> Floats:
    prefixes = (f"expressions/{index}" for index in count())
    saved = takewhile(lambda prefix: f"{prefix}/program" in state, prefixes)
    return np.column_stack([X, *(run_program(state, prefix, X) for prefix in saved)])


def run_program(state: Mapping[str, NDArray[Any]], prefix: str, X: Floats) -> Floats:
    """A result that is not finite is a missing value."""
    stack: list[Floats] = []
    for index, (opcode, argument) in enumerate(state[f"{prefix}/program"]):
        if opcode == COLUMN:
            stack.append(X[:, argument].astype(np.float64))
        elif opcode == CONSTANT:
            stack.append(state[f"{prefix}/{index}/value"])
        elif opcode == OPERATOR:
            with np.errstate(all="ignore"):
                result = OPERATORS[argument](stack[-2], stack[-1])
            stack[-2:] = [np.where(np.isfinite(result), result, np.nan)]
        else:
            stack.append(look_up_groups(state, f"{prefix}/{index}", X))
    return stack[0]


def look_up_groups(state: Mapping[str, NDArray[Any]], prefix: str, X: Floats) -> Floats:
    """A group's key is a mixed-radix number, with one digit for each key column."""
    columns, first_values, counts, group_keys, values = (
        state[f"{prefix}/{name}"]
        for name in ("key_columns", "first_values", "value_counts", "group_keys", "values")
    )
    keys = np.zeros(len(X))
    for digits, n_values in zip(np.floor(X[:, columns] - first_values).T, counts, strict=True):
        keys = keys * n_values + np.where((digits >= 0) & (digits < n_values), digits, np.nan)
    table = dict(zip(group_keys, values, strict=True))
    return np.array([table.get(key, np.nan) for key in keys])

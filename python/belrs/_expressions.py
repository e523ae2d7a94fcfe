"""The formulas of a network's constructed features, read from its named arrays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Expression = Column | Constant | Binary | Lookup

#: By opcode, and the operators by argument.
_INSTRUCTIONS = ("column", "constant", "operator", "cross", "mean", "slope")
_SYMBOLS = "+-*/"
_LOOKUP_ARRAYS = ("key_columns", "first_values", "value_counts", "group_keys", "values")
_SUM, _PRODUCT, _ATOM = range(3)


@dataclass(frozen=True)
class Column:
    index: int


@dataclass(frozen=True)
class Constant:
    value: float


@dataclass(frozen=True)
class Binary:
    symbol: str
    left: Expression
    right: Expression


@dataclass(frozen=True)
class Lookup:
    """A value for each combination of values of `key_columns`."""

    #: "cross", or the "mean" of the column `operand`, or the target's "slope" on it.
    kind: str
    operand: int
    key_columns: NDArray[Any]
    first_values: NDArray[Any]
    value_counts: NDArray[Any]
    group_keys: NDArray[Any]
    values: NDArray[Any]


def read_expressions(state: Mapping[str, NDArray[Any]]) -> list[Expression]:
    prefixes = (f"expressions/{index}" for index in count())
    saved = takewhile(lambda prefix: f"{prefix}/program" in state, prefixes)
    return [_read_expression(state, prefix) for prefix in saved]


def _read_expression(state: Mapping[str, NDArray[Any]], prefix: str) -> Expression:
    stack: list[Expression] = []
    for index, (opcode, argument) in enumerate(state[f"{prefix}/program"].tolist()):
        match _INSTRUCTIONS[opcode]:
            case "column":
                stack.append(Column(argument))
            case "constant":
                stack.append(Constant(float(state[f"{prefix}/{index}/value"])))
            case "operator":
                stack[-2:] = [Binary(_SYMBOLS[argument], stack[-2], stack[-1])]
            case kind:
                arrays = (state[f"{prefix}/{index}/{name}"] for name in _LOOKUP_ARRAYS)
                stack.append(Lookup(kind, argument, *arrays))
    return stack[0]


def count_levels(expression: Expression) -> int:
    """The number of category codes of a cross, or 0 if the value is numeric."""
    if isinstance(expression, Lookup) and expression.kind == "cross":
        return len(expression.values)
    return 0


def format_groups(
    expression: Expression, format_categories: Callable[[int], list[str | None] | None]
) -> list[str | None] | None:
    """The name of each code of a cross, such as "red x 7", or None if the value is numeric."""
    if not isinstance(expression, Lookup) or not count_levels(expression):
        return None
    indices = np.unravel_index(expression.group_keys.astype(np.int64), expression.value_counts)
    parts = []
    for column, first, codes in zip(
        expression.key_columns, expression.first_values, indices, strict=True
    ):
        names = format_categories(column)
        parts.append([names[code] if names else f"{first + code:.15g}" for code in codes])
    return [" x ".join(part or "missing" for part in group) for group in zip(*parts, strict=True)]


def format_expressions(state: Mapping[str, NDArray[Any]], names: Sequence[str]) -> list[str]:
    """The formula of each constructed feature, in terms of the features' `names`."""
    return [_format_expression(each, names) for each in read_expressions(state)]


def _format_expression(expression: Expression, names: Sequence[str]) -> str:
    """As in `DataFrame.eval`, a name that is not an identifier is in backticks."""

    def format_name(index: int) -> str:
        return names[index] if names[index].isidentifier() else f"`{names[index]}`"

    def format_operand(operand: Expression, min_precedence: int) -> str:
        text = _format_expression(operand, names)
        return text if _get_precedence(operand) >= min_precedence else f"({text})"

    match expression:
        case Column(index):
            return format_name(index)
        case Constant(value):
            return f"{value:.15g}"
        case Binary(symbol, left, right):
            precedence = _get_precedence(expression)
            right_text = format_operand(right, precedence + (symbol in "-/"))
            return f"{format_operand(left, precedence)} {symbol} {right_text}"
        case Lookup(kind, operand, key_columns):
            keys = " x ".join(map(format_name, key_columns))
            return keys if kind == "cross" else f"{kind}({format_name(operand)} by {keys})"


def _get_precedence(expression: Expression) -> int:
    if isinstance(expression, Binary):
        return _SUM if expression.symbol in "+-" else _PRODUCT
    return _ATOM

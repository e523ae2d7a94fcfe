"""The constructed features, in float64 and in the core's order of operations."""

import numpy as np

from .._expressions import Binary, Column, Constant, Expression, Lookup, read_expressions
from .graph import Graph, State, Value

_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div"}


def add_constructed_features(graph: Graph, state: State, features: Value) -> Value:
    """`features`, followed by one column for each of the network's expressions."""
    columns = (_add_expression(graph, each, features) for each in read_expressions(state))
    return graph.join([features, *columns])


def _add_expression(graph: Graph, expression: Expression, features: Value) -> Value:
    match expression:
        case Column(index):
            return graph.take(features, [index])
        case Constant(value):
            return graph.add("Identity", value)
        case Binary(symbol, left, right):
            operands = [_add_expression(graph, each, features) for each in (left, right)]
            result = graph.add(_OPERATORS[symbol], *operands)
            is_finite = graph.add("Less", graph.add("Abs", result), np.inf)
            return graph.add("Where", is_finite, result, np.nan)
        case Lookup():
            return _add_lookup(graph, expression, features)


def _add_lookup(graph: Graph, lookup: Lookup, features: Value) -> Value:
    counts = lookup.value_counts.astype(np.float64)
    offsets = graph.add("Sub", graph.take(features, lookup.key_columns), lookup.first_values)
    is_known = graph.add(
        "And", graph.add("GreaterOrEqual", offsets, 0.0), graph.add("Less", offsets, counts)
    )
    digits = graph.cast(graph.add("Where", is_known, offsets, 0.0), np.int64)
    strides = np.cumprod([1, *lookup.value_counts[:0:-1]], dtype=np.int64)[::-1]
    # One unknown digit makes the key negative, so that it matches no group.
    terms = graph.add("Where", is_known, graph.add("Mul", digits, strides), -int(counts.prod()))
    keys = graph.add("ReduceSum", terms, [1])
    indices = {int(key): index for index, key in enumerate(lookup.group_keys)}
    groups = graph.cast(graph.map_labels(keys, indices, default=len(indices)), np.int64)
    return graph.add("Gather", np.append(lookup.values, np.nan), groups)

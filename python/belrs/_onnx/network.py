"""The forward pass, in float64: the weights of neighboring radial units are large, and cancel."""

from itertools import count, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .expressions import add_constructed_features
from .graph import Graph, State, Value, declare_tensor, split_ragged
from .linear import MAX_INPUT, add_asinh, add_linear_model
from .trees import add_trees

_MAX_FLOAT = np.finfo(np.float64).max
#: Distances are clipped here, well before products of a unit's output become subnormal.
_MAX_DISTANCE = 40 * np.log(2)
_MATERN = 0
_AGGREGATE_OPERATORS = ("ReduceMax", "ReduceMin", "ReduceMean")


def add_scores(graph: Graph, state: State, encoded: Value) -> Value:
    """The scores, rows x outputs, from rows x features of numbers and codes (Eq. 4-7)."""
    encoded = add_constructed_features(graph, state, encoded)
    dense = graph.take(encoded, state["dense_columns"]) if "dense_columns" in state else encoded
    inputs = _add_scaling(
        graph, state, _add_expansion(graph, state, _mask_sentinels(graph, state, dense))
    )
    layers = [
        (_add_radial_layer(graph, state, layer, inputs), len(state[f"radial/{layer}/centres"]))
        for layer in takewhile(lambda layer: f"radial/{layer}/centres" in state, count())
    ]
    if "trees/columns" in state:
        layers.append((add_trees(graph, state, dense), state["trees/leaf_values"].shape[1]))
    layers += [
        (add_linear_model(graph, state, index, encoded), state[f"linear/{index}/weights"].shape[1])
        for index in takewhile(lambda index: f"linear/{index}/weights" in state, count())
    ]

    positive_weights, first = state["amygdala_weights"].T, len(state["fill"])
    weights = positive_weights[:-1] - state["orbitofrontal_weights"].T
    bias = state["amygdala_bias"] - state["orbitofrontal_bias"]
    terms = [graph.add("Gemm", inputs, weights[:first], bias)]
    if positive_weights[-1].any():
        aggregate = graph.add(_AGGREGATE_OPERATORS[int(state["thalamic"])], inputs, axes=[1])
        terms.append(graph.add("Mul", aggregate, positive_weights[-1]))
    for units, size in layers:
        terms.append(graph.add("MatMul", units, weights[first : first + size]))
        first += size
    return graph.add("Sum", *terms)


def _mask_sentinels(graph: Graph, state: State, encoded: Value) -> Value:
    """Replace each column's missing-value code, such as -999, by NaN."""
    if "sentinels" not in state:
        return encoded
    sentinels = np.full(len(state["levels"]), np.nan)
    sentinels[state["sentinel_columns"]] = state["sentinels"]
    return graph.add("Where", graph.add("Equal", encoded, sentinels), np.nan, encoded)


def _add_expansion(graph: Graph, state: State, encoded: Value) -> Value:
    """The unscaled inputs, with NaN for missing values."""
    levels, parts = state["levels"], [encoded]
    if levels.any():
        widths = np.maximum(levels, 1).astype(np.int64)
        repeated = graph.take(encoded, np.repeat(np.arange(len(levels)), widths))
        codes = np.concatenate([np.arange(width, dtype=np.float64) for width in widths])
        one_hot = graph.cast(graph.add("Equal", repeated, codes), np.float64)
        is_kept = graph.add("Or", graph.add("IsNaN", repeated), np.repeat(levels == 0, widths))
        parts = [graph.add("Where", is_kept, repeated, one_hot)]
    if len(state["flagged_columns"]):
        is_missing = graph.add("IsNaN", graph.take(encoded, state["flagged_columns"]))
        parts.append(graph.cast(is_missing, np.float64))
    if "statistics" in state:
        codes_with_statistics = graph.take(encoded, state["statistic_columns"])
        parts.append(
            graph.cast(
                graph.look_up(codes_with_statistics, split_ragged(state, "statistics")), np.float64
            )
        )
    return graph.join(parts)


def _add_scaling(graph: Graph, state: State, inputs: Value) -> Value:
    low, high = state.get("input_low", -_MAX_FLOAT), state.get("input_high", _MAX_FLOAT)
    bounded = graph.add("Min", graph.add("Max", inputs, low), high)
    filled = graph.add("Where", graph.add("IsNaN", inputs), state["fill"], bounded)
    # Halved, because the difference of two finite numbers can overflow.
    half = graph.add("Sub", graph.add("Mul", filled, 0.5), 0.5 * state["input_centre"])
    scaled = graph.add("Mul", half, 2 * state["input_scale"])
    scaled = graph.add("Clip", scaled, -MAX_INPUT, MAX_INPUT)
    if "compressed_centre" not in state:
        return scaled
    centered = graph.add("Sub", add_asinh(graph, scaled), state["compressed_centre"])
    return graph.add("Mul", centered, state["compressed_scale"])


def _add_radial_layer(graph: Graph, state: State, layer: int, inputs: Value) -> Value:
    input_indices, relevance_weights, centers, shape, inverse_length_scale = (
        state[f"radial/{layer}/{name}"]
        for name in ("inputs", "gains", "centres", "shape", "sharpness")
    )
    # Rounded as in the core, so that a row on a center has distance 0 from it.
    points = graph.add(
        "Mul", graph.cast(graph.take(inputs, input_indices), np.float32), relevance_weights
    )
    distances = (_add_euclidean_distances if shape == _MATERN else _add_manhattan_distances)(
        graph, points, centers, inverse_length_scale
    )
    decay = graph.add("Exp", graph.add("Neg", distances))
    if shape != _MATERN:
        return decay
    return graph.add("Mul", graph.add("Add", distances, 1.0), decay)


def _add_euclidean_distances(
    graph: Graph, points: Value, centers: NDArray[Any], inverse_length_scale: Any
) -> Value:
    """|p|^2 - 2 p.c + |c|^2 as one matrix product."""
    points, centers = graph.cast(points, np.float64), centers.astype(np.float64)
    terms = graph.join([points, graph.add("ReduceSumSquare", points, axes=[1])])
    factors, scale = (
        np.r_[-2 * centers.T, np.ones((1, len(centers)))],
        float(inverse_length_scale) ** 2,
    )
    squares = graph.add("Gemm", terms, scale * factors, scale * (centers**2).sum(axis=1))
    return graph.add("Sqrt", graph.add("Clip", squares, 0.0, _MAX_DISTANCE**2))


def _add_manhattan_distances(
    graph: Graph, points: Value, centers: NDArray[Any], inverse_length_scale: Any
) -> Value:
    """A row at a time, since rows x units x coordinates would not fit in memory."""
    (n_units, width), body, point = centers.shape, graph.create_subgraph(), graph.generate_name()
    differences = body.add("Abs", body.add("Sub", centers.T, point))
    sums = body.add("MatMul", np.full(width, inverse_length_scale), differences)
    signature = (
        [declare_tensor(point, np.float32, [width, 1])],
        [declare_tensor(sums, np.float32, [n_units])],
    )
    rows, padding = graph.add("Unsqueeze", points, [2]), np.zeros((width, 1), np.float32)
    distances = graph.scan_rows(rows, padding, body.build("distances", *signature))
    return graph.add("Min", graph.cast(distances, np.float64), _MAX_DISTANCE)

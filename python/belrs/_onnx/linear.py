"""The linear models of raw features."""

import numpy as np

from .graph import Graph, State, Value

MAX_INPUT = 1e12


def add_asinh(graph: Graph, x: Value) -> Value:
    """ONNX Runtime's own Asinh takes only float32."""
    root = graph.add("Sqrt", graph.add("Add", graph.add("Mul", x, x), 1.0))
    size = graph.add("Log", graph.add("Add", graph.add("Abs", x), root))
    return graph.add("Mul", graph.add("Sign", x), size)


def add_linear_model(graph: Graph, state: State, index: int, encoded: Value) -> Value:
    """Rows x outputs: the weighted sums of the numeric terms and of the category indicators."""
    columns, levels, scaling, weights = (
        state[f"linear/{index}/{name}"] for name in ("columns", "levels", "scaling", "weights")
    )
    widths = np.maximum(levels, 1).astype(np.int64)
    offsets, is_numeric, sums = widths.cumsum() - widths, levels == 0, []
    if is_numeric.any():
        center, scale, low, high, sentinel = scaling[is_numeric].T
        values = graph.take(encoded, columns[is_numeric])
        clipped = graph.add("Min", graph.add("Max", values, low), high)
        half = graph.add("Sub", graph.add("Mul", clipped, 0.5), 0.5 * center)
        scaled = graph.add("Clip", graph.add("Mul", half, 2 * scale), -MAX_INPUT, MAX_INPUT)
        is_missing = graph.add(
            "Or", graph.add("IsNaN", values), graph.add("Equal", values, sentinel)
        )
        terms = graph.add("Where", is_missing, 0.0, add_asinh(graph, scaled))
        sums.append(graph.add("MatMul", terms, weights[offsets[is_numeric]].astype(np.float64)))
    if not is_numeric.all():
        codes = graph.take(encoded, columns[~is_numeric])
        is_known = graph.add(
            "And",
            graph.add("GreaterOrEqual", codes, 0.0),
            graph.add("Less", codes, levels[~is_numeric].astype(np.float64)),
        )
        # Any other code selects an appended row of zeros.
        terms = graph.add("Add", codes, offsets[~is_numeric].astype(np.float64))
        terms = graph.cast(graph.add("Where", is_known, terms, float(len(weights))), np.int64)
        rows = graph.add("Gather", np.pad(weights, ((0, 1), (0, 0))), terms)
        sums.append(graph.add("ReduceSum", graph.cast(rows, np.float64), [1], keepdims=0))
    return graph.add("Sum", *sums)

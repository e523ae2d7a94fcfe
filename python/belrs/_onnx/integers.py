"""Python's integer arithmetic as ONNX nodes, so that one formula serves NumPy and the graph."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .graph import Graph, Value


class IntegerTensor(NamedTuple):
    graph: Graph
    value: Value

    def _apply(self, operator: str, operand: Self | int) -> Self:
        other = np.int64(operand) if isinstance(operand, int) else operand.value
        return type(self)(self.graph, self.graph.add(operator, self.value, other))

    def __add__(self, operand: Any) -> Self:
        return self._apply("Add", operand)

    def __mul__(self, operand: Any) -> Self:
        return self._apply("Mul", operand)

    def __mod__(self, operand: int) -> Self:
        return self._apply("Mod", operand)

    def __floordiv__(self, operand: int) -> Self:
        # Div truncates toward zero.
        return self._apply("Sub", self % operand)._apply("Div", operand)


def add_bisect_right(graph: Graph, edges: Sequence[float], column: Value) -> IntegerTensor:
    """For each row of `column`, rows x 1, the number of `edges` at or below it; 0 for NaN."""
    is_reached = graph.add("GreaterOrEqual", column, np.array(edges, np.float64))
    return IntegerTensor(graph, graph.add("ReduceSum", graph.cast(is_reached, np.int64), [1]))

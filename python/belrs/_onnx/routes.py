"""Selects each row's output from the network of its route."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .graph import Graph, State, Value
from .integers import add_bisect_right


class RouteState(NamedTuple):
    """A network for the rows whose `feature` is not between an even edge and the next."""

    feature: int
    edges: NDArray[np.float64]
    state: State


def add_routed_output(
    graph: Graph,
    encoded: Value,
    default: State,
    routes: Sequence[RouteState],
    add_output: Callable[[State], Value],
) -> Value:
    """`add_output` gives rows x outputs. A row takes the first route that it can."""
    output = add_output(default)
    for route in reversed(routes):
        edges: Any = route.edges
        n_edges = add_bisect_right(graph, edges, graph.take(encoded, [route.feature]))
        is_outside = graph.add("Equal", (n_edges % 2).value, np.int64(0))
        output = graph.add("Where", is_outside, add_output(route.state), output)
    return output

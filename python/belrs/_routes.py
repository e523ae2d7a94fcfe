"""Sends each row to the network that was validated for its kind: known, new subject or new time."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._encoders.features import read_feature
from ._model_file import SavedState

#: The prefix of the stimulus names of each plan's network.
ROUTE_LABELS = {"subject": "new subject", "time": "new time"}


class Route(NamedTuple):
    """A network for the rows whose `feature` is missing, or outside the training values."""

    #: A key of `ROUTE_LABELS`.
    plan: str
    feature: int
    #: The starts and exclusive ends of the intervals of training values, in ascending order.
    edges: NDArray[np.float64]
    network: _core.Network

    def select_rows(self, matrix: _core.Matrix) -> NDArray[np.bool_]:
        return self.edges.searchsorted(read_feature(matrix, self.feature), "right") & 1 == 0

    @classmethod
    def from_state(cls, saved: SavedState, index: int, default: _core.Network) -> Self:
        fields, prefix = saved.fields["routes"][index], f"routes/{index}"
        network = _core.Network(saved.get_arrays(f"{prefix}/network"))
        route = cls(
            fields["plan"], int(fields["feature"]), saved.arrays[f"{prefix}/edges"], network
        )
        if not (
            route.plan in ROUTE_LABELS
            and 0 <= route.feature < default.n_columns
            and route.edges.dtype == np.float64
            and route.edges.ndim == 1
            and (network.n_columns, network.n_classes) == (default.n_columns, default.n_classes)
        ):
            raise ValueError(f"its route {index} does not match its network")
        return route


def export_routes(routes: Sequence[Route]) -> SavedState:
    fields = [{"plan": route.plan, "feature": route.feature} for route in routes]
    arrays: dict[str, NDArray[Any]] = {}
    for index, route in enumerate(routes):
        state = {f"network/{name}": array for name, array in route.network.state().items()}
        state["edges"] = route.edges
        arrays |= {f"routes/{index}/{name}": array for name, array in state.items()}
    return SavedState({"routes": fields} if routes else {}, arrays)


def assign_rows(
    default: _core.Network, routes: Sequence[Route], matrix: _core.Matrix
) -> Iterator[tuple[_core.Network, NDArray[np.bool_]]]:
    """Each network with a mask of its rows, `default` last. A row takes the first route it can."""
    is_free: Any = np.True_
    for route in routes:
        is_selected = route.select_rows(matrix) & is_free
        is_free = is_free & ~is_selected
        yield route.network, is_selected
    yield default, is_free


def run_routed(
    default: _core.Network,
    routes: Sequence[Route],
    matrix: _core.Matrix,
    run: Callable[[_core.Network], NDArray[Any]],
) -> NDArray[Any]:
    """Each row of `run(network)`, which has one for each row of `matrix`, from its own network."""
    if not routes:
        return run(default)
    result = None
    for network, mask in assign_rows(default, routes, matrix):
        if result is None and mask.any():
            result = run(network)
        elif result is not None and mask.any():
            result[mask] = run(network)[mask]
    return run(default) if result is None else result


def compute_routed_stimuli(
    default: _core.Network, routes: Sequence[Route], matrix: _core.Matrix, n_jobs: int | None
) -> NDArray[np.float64]:
    """The stimuli of `default`, then each route's indicator and stimuli; 0 outside its own rows."""
    *assigned, (_, is_default) = assign_rows(default, routes, matrix)
    blocks = [default.stimuli(matrix, n_jobs) * is_default[:, None]]
    for network, mask in assigned:
        blocks += [mask[:, None] * 1.0, network.stimuli(matrix, n_jobs) * mask[:, None]]
    return np.hstack(blocks)


def join_routed_weights(
    name: str,
    get_weights: Callable[[_core.Network, str], NDArray[np.float64]],
    default: _core.Network,
    routes: Sequence[Route],
) -> NDArray[np.float64]:
    """The readout array `name` for `compute_routed_stimuli`. An indicator switches the bias."""
    weights = get_weights(default, name)
    if not routes or name.endswith("bias"):
        return weights
    # The last amygdala weight is that of A_th, which is 0 in every network that has routes.
    end, bias_name = -1 if name == "amygdala_weights" else None, name.replace("weights", "bias")
    blocks = [weights[:, :end]]
    for route in routes:
        shift = get_weights(route.network, bias_name) - get_weights(default, bias_name)
        blocks += [shift[:, None], get_weights(route.network, name)[:, :end]]
    return np.hstack([*blocks, weights[:, blocks[0].shape[1] :]])

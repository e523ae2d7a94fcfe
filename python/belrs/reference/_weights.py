"""GA-BEL as published, where a GA evolves the weights (Eq. 8 and 9), and its exact minimum."""

from functools import partial

import numpy as np

from ._equations import Fit, Weights, append_thalamic, encode_one_hot, outputs
from ._ga import PUBLISHED, Settings, evolve
from ._random import Random
from ._swarm import swarm
from ._types import Floats, Labels


def decode(genes: Floats) -> Weights:
    """Eq. 8: each row of `genes` is a chromosome [w, b_o, v, b_a]."""
    m = (genes.shape[1] - 3) // 2
    return Weights(w=genes[:, :m], b_o=genes[:, m], v=genes[:, m + 1 : -1], b_a=genes[:, -1])


def fitness(genes: Floats, S: Floats, T: Floats, row_weights: Floats | None = None) -> Floats:
    """Eq. 9 for each chromosome, against one class's targets T. Row weights average 1."""
    row_weights = np.ones(len(S)) if row_weights is None else row_weights
    E = outputs(S, decode(genes))
    root: Floats = np.sqrt(row_weights @ (E - T[:, None]) ** 2)
    return root / len(S)


def train_weights(
    S: Floats,
    labels: Labels,
    settings: Settings,
    *,
    seed: int,
    row_weights: Floats | None = None,
    with_swarm: bool = False,
) -> Fit:
    """`GABEL(evolve="weights")` or `"swarm"`: each class keeps its population's best chromosome."""
    n_genes, bests, histories = 2 * S.shape[1] + 3, [], []
    for stream, T in enumerate(encode_one_hot(labels).T):
        error = partial(fitness, S=S, T=T, row_weights=row_weights)
        operators = swarm() if with_swarm else PUBLISHED
        best, history = evolve(error, n_genes, settings, Random(seed, stream), operators)
        bests.append(best)
        histories.append(history)
    # A population that stopped early repeats its last generation.
    length = max(map(len, histories))
    padded = [np.pad(curve, [(0, length - len(curve)), (0, 0)], "edge") for curve in histories]
    return Fit(decode(np.array(bests)), np.array(padded))


def solve_weights(S: Floats, labels: Labels, row_weights: Floats | None = None) -> Weights:
    """`GABEL(n_units=0)`: the exact minimum of Eq. 9, with minimum norm if not unique.

    E is linear in [S, A_th, 1]. The amygdala takes A_th's weight and those that excite, and the
    orbitofrontal cortex those that inhibit.
    """
    scales = np.sqrt(np.ones(len(S)) if row_weights is None else row_weights)[:, None]
    design = np.column_stack([append_thalamic(S), np.ones(len(S))])
    net = np.linalg.lstsq(scales * design, scales * encode_one_hot(labels), rcond=1e-10)[0].T
    excitatory, inhibitory = np.maximum(net, 0), np.maximum(-net, 0)
    v = np.column_stack([excitatory[:, :-2], net[:, -2]])
    return Weights(v=v, b_a=excitatory[:, -1], w=inhibitory[:, :-2], b_o=inhibitory[:, -1])

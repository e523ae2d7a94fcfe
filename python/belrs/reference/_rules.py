"""The learning rules BELPR (Eq. 3) and BELC (its Eq. 9-21)."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from ._equations import Fit, Weights, append_thalamic, encode_one_hot
from ._random import Random
from ._types import Floats, Labels

ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "tanh": np.tanh,  # BELC's Eq. 10
    "sigmoid": lambda x: 2 / (1 + np.exp(-x)) - 1,  # BELC's Eq. 11
    "identity": lambda x: x,
}


def sample_epoch_order(row_weights: Floats, rng: Random) -> list[int]:
    """One epoch's rows, shuffled. On average each occurs in proportion to its weight."""
    ends = np.floor(rng.uniform() + row_weights.cumsum() / row_weights.mean()).astype(int)
    order: list[int] = np.arange(len(ends)).repeat(np.diff(ends, prepend=0)).tolist()
    rng.shuffle(order)
    return order


class Rule(NamedTuple):
    """`BELPR` or `BELC`, with their defaults."""

    rule: Literal["belpr", "belc"]
    alpha: float | None = None
    beta: float | None = None
    gamma: float | None = None
    activation: str = "tanh"
    thalamic: str = "max"

    def update_weights(self, v: Floats, w: Floats, p: Floats, T: Floats) -> tuple[Floats, Floats]:
        """The weights after a row p = [s, A_th] with targets T. A class is a row of `v` and `w`."""
        rate_scale = min(1, 64 / len(p))
        alpha = 0.02 * rate_scale if self.alpha is None else self.alpha
        beta = 0.01 * rate_scale if self.beta is None else self.beta
        gamma = {"belpr": 0.001, "belc": 0.0}[self.rule] if self.gamma is None else self.gamma
        f, s = ACTIVATIONS[self.activation], p[:-1]

        E_a, E_o = v @ p, w @ s
        # BELC's E' (its Eq. 21) leaves out the thalamic term.
        E = f(E_a - E_o) if self.rule == "belpr" else f(v[:, :-1] @ s - E_o)
        v = (1 - gamma) * v + alpha * np.maximum(T - E_a, 0)[:, None] * p  # Eq. 3
        return v, w + beta * (E - T)[:, None] * s


def train_rule(
    S: Floats,
    labels: Labels,
    *,
    seed: int,
    n_epochs: int = 100,
    row_weights: Floats | None = None,
    **parameters: Any,
) -> Fit:
    """A whole fit. `parameters` are those of `Rule`."""
    rule = Rule(**parameters)
    row_weights = np.ones(len(S)) if row_weights is None else row_weights
    f, P = ACTIVATIONS[rule.activation], append_thalamic(S, rule.thalamic)
    targets = 2 * encode_one_hot(labels) - 1

    n_classes = targets.shape[1]
    shuffle_rng, *class_rngs = (Random(seed, stream) for stream in range(n_classes + 1))
    v: Floats = np.zeros((n_classes, P.shape[1]))
    w: Floats = np.zeros((n_classes, S.shape[1]))
    v_best, w_best, best_error = v.copy(), w.copy(), np.full(n_classes, np.inf)
    curve = []
    for _ in range(n_epochs):
        for row in sample_epoch_order(row_weights, shuffle_rng):
            v, w = rule.update_weights(v, w, P[row], targets[row])

        error = np.average((f(P @ v.T - S @ w.T) - targets) ** 2, axis=0, weights=row_weights)
        curve.append(error)
        if rule.rule == "belc":  # Its Eq. 14-19: keep the best weights, and move toward them.
            is_improved = error < best_error
            v_best[is_improved], w_best[is_improved] = v[is_improved], w[is_improved]
            best_error[is_improved] = error[is_improved]
            r = np.array([[rng.uniform()] for rng in class_rngs])
            v, w = v + r * (v_best - v), w + r * (w_best - w)

    if rule.rule == "belc":
        v, w = v_best, w_best
    no_bias = np.zeros(n_classes)
    return Fit(Weights(v=v, b_a=no_bias, w=w, b_o=no_bias), np.transpose(curve))

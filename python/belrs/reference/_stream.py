"""`partial_fit`: the learning rules on batches, scaled by ranges that grow."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ._equations import Weights, append_thalamic, scale
from ._random import Random
from ._rules import Rule, sample_epoch_order
from ._types import Floats, Labels


def append_clipped(seen: list[float], x: float, growth: float) -> None:
    """Append `x` to `seen`, clipped so that `growth` limits the extension of their range."""
    if np.isnan(x):
        return
    if seen and x != 0 and np.ptp(seen) > 0:
        max_extension = np.ptp(seen) * growth / np.count_nonzero(seen)
        x = np.clip(x, min(seen) - max_extension, max(seen) + max_extension)
    seen.append(x)


def train_stream(
    batches: Iterable[tuple[Floats, Labels]], n_classes: int, *, seed: int, **parameters: Any
) -> Weights:
    """The weights after unscaled, unweighted batches. `parameters` are those of `Rule`."""
    rule, n_rows, batches = Rule(**parameters), 0, list(batches)
    columns: list[list[float]] = [[] for _ in batches[0][0].T]
    v: Floats = np.zeros((n_classes, len(columns) + 1))
    w: Floats = np.zeros((n_classes, len(columns)))
    for X, labels in batches:
        growth, S = 8 if any(columns) else np.inf, np.zeros(X.shape)
        for j, seen in enumerate(columns):
            for x in X[:, j]:
                append_clipped(seen, x, growth)
            S[:, [j]] = scale(X[:, [j]], np.array(seen)[:, None]).clip(-1, 1)
        P, targets = append_thalamic(S, rule.thalamic), 2 * np.eye(n_classes)[labels] - 1
        for row in sample_epoch_order(np.ones(len(X)), Random(seed, n_rows)):
            v, w = rule.update_weights(v, w, P[row], targets[row])
        n_rows += len(X)
    return Weights(v=v, b_a=np.zeros(n_classes), w=w, b_o=np.zeros(n_classes))

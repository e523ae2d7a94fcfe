"""The papers' network: its inputs, weights and outputs (Eq. 4-7)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ._types import Floats, Labels

#: The choices of A_th, in the order in which a network's state numbers them.
THALAMIC: dict[str, Callable[..., Floats]] = {"max": np.max, "min": np.min, "mean": np.mean}


class Weights(NamedTuple):
    """A row for each class. `v` has one more column than `w`: the last is A_th's."""

    v: Floats
    b_a: Floats
    w: Floats
    b_o: Floats


class Fit(NamedTuple):
    weights: Weights
    #: As an estimator's `fitness_history_` or `loss_curve_`.
    history: Floats


def scale(X: Floats, training: Floats | None = None, row_weights: Floats | None = None) -> Floats:
    """Map each column's range in `training`, which is X by default, to [-1, 1].

    NaN is replaced by the column's mean, and a column that varies only by rounding becomes 0.
    """
    training = X if training is None else training
    row_weights = np.ones(len(training)) if row_weights is None else row_weights
    S = np.zeros(X.shape)
    for j, column in enumerate(training.T):
        present = ~np.isnan(column)
        low, high = (column[present].min(), column[present].max()) if present.any() else (0, 0)
        if high - low > 8 * np.finfo(float).eps * abs(low):
            mean = np.average(column[present], weights=row_weights[present])
            S[:, j] = 2 * (np.nan_to_num(X[:, j], nan=mean) - low) / (high - low) - 1
    return S


def encode_one_hot(labels: Labels) -> Floats:
    """Rows x classes."""
    return np.eye(labels.max() + 1)[labels]


def append_thalamic(S: Floats, thalamic: str = "max") -> Floats:
    """The amygdala's input: each row of S, then its A_th (Eq. 4)."""
    return np.column_stack([S, THALAMIC[thalamic](S, axis=1)])


def outputs(S: Floats, weights: Weights, thalamic: str = "max") -> Floats:
    """E, rows x classes."""
    v, b_a, w, b_o = weights
    E_A = append_thalamic(S, thalamic) @ v.T + b_a  # Eq. 5
    E_O = S @ w.T + b_o  # Eq. 6
    return np.asarray(E_A - E_O)  # Eq. 7

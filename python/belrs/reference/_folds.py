"""Training rows, folds and losses, shared by the default trainer's base learners.

None of this is in the papers. Scores are rows x outputs, and weights are outputs x terms with the
bias first. Two classes share one output, which is the second's.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from ._equations import encode_one_hot
from ._types import Floats, Labels

#: The log loss, half the squared hinge loss, or half the squared error.
type Loss = Literal["logistic", "hinge", "squared"]
#: The maximum fraction of the total weight in one row, except in the smallest tables.
MAX_WEIGHT_FRACTION = 0.02


class Rows(NamedTuple):
    """Training rows, as `rows_of` prepares them."""

    #: Rows x outputs: 1 for a row's class and otherwise 0, or the standardized target.
    targets: Floats
    row_weights: Floats
    folds: Labels
    has_classes: bool

    @property
    def likelihood(self) -> Loss:
        return "logistic" if self.has_classes else "squared"

    @property
    def prior(self) -> Floats:
        """The scores of an intercept-only model."""
        means: Floats = np.average(self.targets, axis=0, weights=self.row_weights)
        if not self.has_classes:
            return means
        return np.log(means / (1 - means) if len(means) == 1 else means)

    def without(self, fold: int) -> Rows:
        """Zero the weights of `fold`, and rescale the other folds' to compensate."""
        n_folds = self.folds.max() + 1
        training_weights = self.row_weights * (self.folds != fold)
        return self._replace(row_weights=training_weights * n_folds / (n_folds - 1))


def rows_of(y: Floats | Labels, row_weights: Floats, folds: Labels) -> Rows:
    """Integer `y` is class labels, and float `y` is regression targets.

    The weights are scaled to add up to Kish's effective number of rows, so that a penalty means
    the same however uneven they are. That scale is computed from capped weights.
    """
    capped = row_weights.clip(0, row_weights.sum() * max(MAX_WEIGHT_FRACTION, 8 / len(y)))
    scaled = row_weights * capped.sum() / (capped @ capped)
    if y.dtype.kind == "f":
        deviations = y - np.average(y, weights=scaled)
        std = np.average(deviations**2, weights=scaled) ** 0.5
        return Rows(deviations[:, None] / std, scaled, folds, False)
    targets = encode_one_hot(y.astype(int))
    return Rows(targets[:, 1:] if targets.shape[1] == 2 else targets, scaled, folds, True)


def loss_and_slopes(loss: Loss, scores: Floats, rows: Rows) -> tuple[float, Floats]:
    """The weighted sum of the rows' losses, and its gradient with respect to the scores."""
    T, n_outputs = rows.targets, scores.shape[1]
    if loss == "logistic":
        if n_outputs == 1:
            scores, T = np.hstack([0 * scores, scores]), np.hstack([1 - T, T])
        log_probabilities = log_softmax(scores, axis=1)
        losses, gradients = -T * log_probabilities, (np.exp(log_probabilities) - T)[:, -n_outputs:]
    else:
        targets = 2 * T - 1 if rows.has_classes else T
        # The hinge loss is zero beyond the margin.
        gradients = (scores - targets) * (scores * targets < 1 if loss == "hinge" else 1)
        losses = gradients**2 / 2
    return float(rows.row_weights @ losses.sum(axis=1)), rows.row_weights[:, None] * gradients


def minimize_convex(
    objective: Callable[[Floats], tuple[float, Floats]], lower_bounds: Floats, start: Floats
) -> Floats:
    """The minimizer of a convex `objective`, which returns its value and gradient."""
    options = {"ftol": 1e-14, "gtol": 1e-9, "maxcor": 30}
    bounds = [(low, np.inf) for low in lower_bounds]
    result = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return np.asarray(result.x)

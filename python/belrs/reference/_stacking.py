"""Stacking of the base learners' out-of-fold scores."""

from typing import NamedTuple

import numpy as np

from ._folds import Rows, loss_and_slopes, minimize_convex
from ._types import Floats


class Belief(NamedTuple):
    """The stacking prior: each learner's prior weight, and the ridge penalties."""

    weight: float
    weight_ridge: float
    bias_ridge: float


def blend_objective(
    members: Floats, weights: Floats, shifts: Floats, belief: Belief, rows: Rows
) -> tuple[float, Floats]:
    """The loss of `prior + shifts + sum(weight * (member - prior))`, plus the penalty of `belief`.

    `members` are members x rows x outputs. The gradient is for the weights, then the shifts.
    """
    centered, deviations = members - rows.prior, weights - belief.weight
    scores = rows.prior + shifts + np.tensordot(weights, centered, 1)
    loss, gradients = loss_and_slopes(rows.likelihood, scores, rows)
    penalty = belief.weight_ridge * deviations @ deviations + belief.bias_ridge * shifts @ shifts
    weight_gradient = np.tensordot(centered, gradients) + belief.weight_ridge * deviations
    shift_gradient = gradients.sum(axis=0) + belief.bias_ridge * shifts
    return loss + float(penalty) / 2, np.hstack([weight_gradient, shift_gradient])


def blend(members: Floats, belief: Belief, rows: Rows) -> tuple[Floats, Floats]:
    """The non-negative weights and the shifts that minimize `blend_objective`."""
    n = len(members)
    lower_bounds = np.repeat([0, -np.inf], [n, members.shape[2]])
    best = minimize_convex(
        lambda x: blend_objective(members, x[:n], x[n:], belief, rows),
        lower_bounds,
        np.zeros(len(lower_bounds)),
    )
    return best[:n], best[n:]

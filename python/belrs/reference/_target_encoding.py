"""Target encoding: each level's mean target, shrunk by empirical Bayes."""

import numpy as np
from numpy.typing import NDArray

from ._folds import Rows
from ._types import Floats, Labels

#: The bounds on the prior's weight, in rows.
PRIOR_WEIGHT_RANGE = (1, 300)


def fit_prior_weight(weights: Floats, sums: Floats, variance: float) -> float:
    """The variance within levels over that between them, by one-way analysis of variance.

    Each level has its rows' weight, and their weighted targets minus the global mean.
    """
    between = variance + (sums**2 / weights.clip(1) - variance * weights.clip(0, 1)).sum()
    between /= max(weights.sum() - weights @ weights / weights.sum(), 1)
    return float(np.clip(variance / max(between, 1e-12), *PRIOR_WEIGHT_RANGE))


def category_means(
    codes: Labels, rows: Rows, seen: NDArray[np.bool_], smoothing: float = 1
) -> Floats:
    """Levels x outputs: a level's mean minus the global mean, estimated from the `seen` rows.

    The mean of all rows and the amount of shrinkage come from every row, seen or not.
    """

    def sum_by_level(values: Floats) -> Floats:
        return np.bincount(codes, rows.row_weights * values).astype(float)

    w, means = rows.row_weights, []
    for targets in rows.targets.T:
        deviations = targets - np.average(targets, weights=w)
        variance = float(np.average(deviations**2, weights=w))
        prior = fit_prior_weight(sum_by_level(np.ones(len(w))), sum_by_level(deviations), variance)
        weights, sums = sum_by_level(seen.astype(float)), sum_by_level(seen * deviations)
        means.append(sums / (weights + smoothing * prior))
    return np.column_stack(means)

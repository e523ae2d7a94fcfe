"""A tree's best split, by exhaustive search."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ._types import Floats, Labels

#: A split takes the bins up to a threshold, those except missing values (bin 0), or any one bin.
type Order = Literal["ordered", "without gaps", "unordered"]


def split_gain(
    moved: NDArray[np.bool_], curvatures: Floats, residuals: Floats, ridge: float
) -> float:
    """Twice the second-order loss reduction of a Newton step in two leaves over a step in one.

    `residuals` are rows x outputs, and the outputs share each row's hessian (`curvatures`).
    """

    def score_leaf(rows: NDArray[np.bool_]) -> float:
        return float((residuals[rows].sum(axis=0) ** 2).sum() / (curvatures[rows].sum() + ridge))

    return score_leaf(moved) + score_leaf(~moved) - score_leaf(moved | ~moved)


def best_gain(
    bins: Labels, order: Order, curvatures: Floats, residuals: Floats, ridge: float, least: float
) -> float:
    """One feature's maximum split gain with a hessian sum of `least` or more per side, or 0."""
    gains = [0.0]
    for high in np.unique(bins).tolist():
        low = {"ordered": 0, "without gaps": 1, "unordered": high}[order]
        moved = (low <= bins) & (bins <= high)
        if min(curvatures[moved].sum(), curvatures[~moved].sum()) >= least:
            gains.append(split_gain(moved, curvatures, residuals, ridge))
    return max(gains)

"""Select the most discriminative patches for each pair of classes."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

RIDGE = 3.0  # relative to the mean squared norm of a centered row


def select_salient_patches(
    histograms: NDArray[np.float32], codes: NDArray[np.uint32], patches_per_pair: int
) -> dict[tuple[int, int], list[int]]:
    """For each pair of class indices, the indices of its patches, best first."""
    salient = {}
    for first, second in combinations(np.unique(codes).tolist(), 2):
        rows = (codes == first) | (codes == second)
        is_first = codes[rows] == first
        errors = [_compute_loo_error(patch[rows], is_first) for patch in histograms.swapaxes(0, 1)]
        salient[first, second] = np.argsort(errors, kind="stable")[:patches_per_pair].tolist()
    return salient


def _compute_loo_error(patch: NDArray[np.float32], is_first: NDArray[np.bool_]) -> float:
    """The leave-one-out squared error of a ridge classifier that sees only this patch."""
    X, target = patch - patch.mean(axis=0, dtype=np.float64), is_first - is_first.mean()
    gram = X.T @ X
    gram[np.diag_indices_from(gram)] += RIDGE * np.trace(gram) / len(X) + 1e-12
    solved = np.linalg.solve(gram, X.T)
    leverage = np.einsum("ij,ji->i", X, solved) + 1 / len(X)
    return float(np.mean(((target - X @ (solved @ target)) / (1 - leverage)) ** 2))

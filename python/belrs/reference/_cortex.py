"""The linear and kernel ridge learners, and the fitness of `GABEL()`'s kernel search."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from ._folds import Loss, Rows, loss_and_slopes, minimize_convex
from ._network import compute_kernel
from ._types import Floats


class Kernel(NamedTuple):
    """The kernel hyperparameters that the GA searches."""

    #: Relevance weights, which multiply the inputs.
    gains: Floats
    #: 0 is Matern on Euclidean distance, and 1 is exponential on Manhattan distance.
    shape: int
    sharpness: float
    ridge: float


class Pathway(NamedTuple):
    """Scores `design @ u.T`, at a cost of `u @ penalty @ u / 2` for each output's weights u."""

    #: Rows x terms: 1 for the bias, and then the inputs or the units.
    design: Floats
    penalty: Floats
    loss: Loss


def direct_pathway(inputs: Floats, ridge: float, rows: Rows) -> Pathway:
    """Ridge logistic regression, or ridge regression."""
    penalty = block_diag(0, ridge * np.eye(inputs.shape[1]))
    return Pathway(np.insert(inputs, 0, 1, axis=1), penalty, rows.likelihood)


def radial_pathway(inputs: Floats, kernel: Kernel, centres: Floats, rows: Rows) -> Pathway:
    """Nystrom kernel ridge. The penalty is the kernel matrix of the centers."""
    gains, shape, sharpness, ridge = kernel
    units = compute_kernel(inputs * gains, centres, shape, sharpness)
    penalty = block_diag(0, ridge * compute_kernel(centres, centres, shape, sharpness))
    loss: Loss = "hinge" if rows.has_classes else "squared"
    return Pathway(np.insert(units, 0, 1, axis=1), penalty, loss)


def objective(pathway: Pathway, weights: Floats, rows: Rows) -> tuple[float, Floats]:
    """The loss plus the penalty, and its gradient with respect to the weights."""
    loss, gradients = loss_and_slopes(pathway.loss, pathway.design @ weights.T, rows)
    penalty_gradient = weights @ pathway.penalty
    return loss + float(
        (weights * penalty_gradient).sum()
    ) / 2, gradients.T @ pathway.design + penalty_gradient


def fit_weights(pathway: Pathway, rows: Rows) -> Floats:
    """Minimize `objective`, preconditioned by the hessian of least squares."""
    D, penalty, _ = pathway
    eigenvalues, eigenvectors = np.linalg.eigh(D.T * rows.row_weights @ D + penalty)
    basis = (eigenvectors / np.sqrt(eigenvalues.clip(1e-12))).T

    def evaluate_in_basis(flat: Floats) -> tuple[float, Floats]:
        value, gradient = objective(pathway, flat.reshape(-1, len(basis)) @ basis, rows)
        return value, (gradient @ basis.T).ravel()

    zeros = np.zeros(rows.targets.shape[1] * len(basis))
    solution = minimize_convex(evaluate_in_basis, zeros - np.inf, zeros)
    return np.asarray(solution.reshape(-1, len(basis)) @ basis)


def fold_weights(pathway: Pathway, rows: Rows) -> Floats:
    """Folds x outputs x terms: the best weights without each fold. A model holds their mean."""
    folds = np.unique(rows.folds).tolist()
    return np.array([fit_weights(pathway, rows.without(fold)) for fold in folds])


def held_out_scores(pathway: Pathway, weights: Floats, rows: Rows) -> Floats:
    """Each row's scores from the `fold_weights` that did not see it."""
    return np.asarray(np.einsum("rt,rot->ro", pathway.design, weights[rows.folds]))


def left_out_scores(pathway: Pathway, rows: Rows, *, is_grouped: bool = False) -> Floats:
    """Each row's least-squares scores with that row left out, or its fold if `is_grouped`."""
    D, penalty, _ = pathway
    targets, scores = 2 * rows.targets - 1 if rows.has_classes else rows.targets, []
    for row, fold in enumerate(rows.folds):
        others = rows.row_weights * (np.arange(len(D)) != row)
        weighted = D.T * (rows.without(fold).row_weights if is_grouped else others)
        scores.append(D[row] @ np.linalg.solve(weighted @ D + penalty, weighted @ targets))
    return np.array(scores)


def left_out_fitness(pathway: Pathway, scores: Floats, rows: Rows) -> float:
    """What the GA minimizes: the mean squared hinge loss, or error, of the `left_out_scores`."""
    return 2 * loss_and_slopes(pathway.loss, scores, rows)[0] / float(rows.row_weights.sum())

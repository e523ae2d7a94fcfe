"""The papers' one baseline that scikit-learn lacks."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics.pairwise import rbf_kernel


class LSSVM(ClassifierMixin, BaseEstimator):
    """The least-squares SVM with a Gaussian kernel, one-vs-rest.

    `C` and the kernel's width have `SVC`'s defaults. As with `SVC`, scale the columns first.
    """

    def __init__(self, C=1.0):
        self.C = C

    def fit(self, X, y):
        self.X_fit_ = np.asarray(X, dtype=float)
        self.gamma_ = 1 / (self.X_fit_.shape[1] * self.X_fit_.var())
        self.classes_, codes = np.unique(y, return_inverse=True)
        targets = 2 * np.eye(len(self.classes_))[codes] - 1

        system = rbf_kernel(self.X_fit_, gamma=self.gamma_)
        system[np.diag_indices_from(system)] += 1 / self.C
        # The matrix is symmetric, and LAPACK factors its transpose without a copy.
        factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
        solutions = cho_solve(factor, np.c_[np.ones(len(codes)), targets], check_finite=False)
        ones_solution, targets_solution = solutions[:, :1], solutions[:, 1:]
        # The intercept makes each class's dual coefficients sum to zero.
        self.intercept_ = targets_solution.sum(axis=0) / ones_solution.sum()
        self.dual_coef_ = targets_solution - ones_solution * self.intercept_
        return self

    def predict(self, X):
        scores = rbf_kernel(X, self.X_fit_, gamma=self.gamma_) @ self.dual_coef_ + self.intercept_
        return self.classes_[scores.argmax(axis=1)]

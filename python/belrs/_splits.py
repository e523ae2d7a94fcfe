"""The training and test indices of each trial of a comparison."""

from copy import copy
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import (
    GroupKFold,
    GroupShuffleSplit,
    ShuffleSplit,
    StratifiedGroupKFold,
    StratifiedShuffleSplit,
    check_cv,
)

from ._labels import read_labels


class TrialSplits:
    """`seeds` has one seed per trial, so `get_indices` is deterministic."""

    def __init__(
        self,
        X: Any,
        y: NDArray[Any],
        groups: NDArray[Any] | None,
        *,
        cv: Any,
        n_trials: int,
        test_size: float,
        has_classes: bool,
        seed: int,
    ) -> None:
        rng = np.random.default_rng(seed)
        self._y, self._groups, self._test_size = y, groups, test_size
        self._folds: list[Any] = []
        self._shuffle_class: Any = ShuffleSplit if groups is None else GroupShuffleSplit
        if cv is not None:
            splitter = _resolve_cv(cv, y, groups is not None, has_classes, rng.integers(2**31))
            self._folds = list(splitter.split(X, y, groups))
            if not (n_trials := len(self._folds)):
                raise ValueError(f"cv gave no splits: {cv!r}; a generator can be used only once")
        elif not isinstance(n_trials, Integral) or n_trials < 1:
            raise ValueError(f"n_trials must be an integer of at least 1; got {n_trials!r}")
        elif has_classes and groups is None:
            self._shuffle_class, self._y = StratifiedShuffleSplit, _compute_strata(y)
        self.seeds: list[int] = rng.integers(2**31, size=n_trials).tolist()

    def get_indices(self, trial: int) -> Any:
        """Non-negative training and test indices. Random splits are redrawn to save memory."""
        if self._folds:
            return [np.arange(len(self._y))[np.asarray(rows)] for rows in self._folds[trial]]
        shuffler = self._shuffle_class(1, test_size=self._test_size, random_state=self.seeds[trial])
        return next(shuffler.split(self._y, self._y, self._groups))


def _resolve_cv(cv: Any, y: NDArray[Any], has_groups: bool, has_classes: bool, seed: Any) -> Any:
    if has_groups and isinstance(cv, Integral):  # scikit-learn's default would split groups.
        return StratifiedGroupKFold(cv) if has_classes else GroupKFold(cv)
    splitter = copy(check_cv(cv, y, classifier=has_classes))
    if getattr(splitter, "random_state", seed) is None:
        splitter.random_state = int(seed)
    return splitter


def _compute_strata(y: NDArray[Any]) -> NDArray[np.uint32]:
    classes, codes = read_labels(y)
    if singletons := classes[np.bincount(codes) == 1].tolist():
        raise ValueError(f"stratification needs two rows per class of y; {singletons[0]!r} has one")
    return codes

"""Trials of any classifiers or regressors on shared splits; by default, the papers' protocol."""

from collections.abc import Mapping
from itertools import product
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context, metrics
from sklearn.base import clone, is_regressor
from sklearn.utils import _safe_indexing, check_consistent_length, indexable
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter
from tqdm import tqdm

from ._comparison import ClassifierTrials, Comparison, Trials
from ._groups import read_groups
from ._labels import read_labels
from ._parameters import RandomState, resolve_seed
from ._regression_targets import read_regression_targets
from ._splits import TrialSplits
from ._vectors import RowVectors, get_pandas_index, warn_if_index_reordered

_REGRESSION_SCORES = {
    "r2": metrics.r2_score,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
}


class _Dataset(NamedTuple):
    X: Any
    y: NDArray[Any]
    groups: NDArray[Any] | None

    def take_rows(self, rows: NDArray[Any]) -> _Dataset:
        groups = None if self.groups is None else self.groups[rows]
        return _Dataset(_safe_indexing(self.X, rows), self.y[rows], groups)


class _TrialResult(NamedTuple):
    scores: dict[str, float]
    fit_seconds: float
    predict_seconds: float
    confusion_matrix: NDArray[np.int64] | None


def compare(
    estimators: Mapping[str, Any],
    X: Any,
    y: Any,
    n_trials: int = 50,
    test_size: float = 0.3,
    random_state: RandomState = None,
    *,
    scoring: Any = None,
    cv: Any = None,
    groups: Any = None,
    verbose: bool = True,
) -> Comparison:
    """Fit and test copies of scikit-learn classifiers, or of regressors, on the same splits.

    Parameters
    ----------
    estimators
        The classifiers or the regressors, by name. They are not modified.
    X, y
        The table, in any form that all the estimators take, and its targets.
    n_trials, test_size
        Without `cv`: the number of random splits, and the fraction or count of the rows (or of the
        groups) that each holds out. Splits of rows are stratified by class.
    random_state
        Decides the splits, and a seed for each trial that goes to every `random_state`
        parameter that is None, inside pipelines too.
    scoring
        As for `cross_validate`: a scorer or its name, or a list or dict of them. None is accuracy,
        precision and recall, or R2, RMSE and MAE.
    cv
        As for `cross_validate`: a number of folds, a splitter, or pairs of row indices.
    groups
        Each row's group, for the splits and for every estimator whose `fit` takes groups.
    verbose
        Show a progress bar on standard error.
    """
    if not isinstance(estimators, Mapping) or not estimators:
        raise ValueError(f"estimators must be a dict of one or more estimators, got {estimators!r}")
    warn_if_index_reordered(get_pandas_index(X), RowVectors(y, groups=groups))
    if all(hasattr(est, "__sklearn_tags__") and is_regressor(est) for est in estimators.values()):
        classes, targets = None, read_regression_targets(y)
    else:
        classes, codes = read_labels(y)
        targets = classes[codes]
    check_consistent_length(X, targets)
    data = _Dataset(indexable(X)[0], targets, _validate_groups(groups, len(targets)))
    scorer = None if scoring is None else metrics.check_scoring(scoring=_normalize_scoring(scoring))
    splits = TrialSplits(
        *data,
        cv=cv,
        n_trials=n_trials,
        test_size=test_size,
        has_classes=classes is not None,
        seed=resolve_seed(random_state),
    )

    # Every estimator's first trial comes first, so that one that cannot run fails at once. Then
    # each runs on its own: threads that one library leaves spinning would slow the next one's.
    order = sorted(product(estimators, range(len(splits.seeds))), key=lambda run: run[1] > 0)
    results: dict[str, list[_TrialResult]] = {name: [] for name in estimators}
    with tqdm(order, unit="fit", leave=False, disable=not verbose) as runs:
        for name, trial in runs:
            runs.set_description(str(name), refresh=False)
            train, test = map(data.take_rows, splits.get_indices(trial))
            try:
                model = _clone_with_seed(estimators[name], splits.seeds[trial])
                results[name].append(_run_trial(model, train, test, scorer, classes))
            except Exception as error:
                error.add_note(f"in trial {trial + 1} of {name!r}")
                raise
    return Comparison({name: _collect_trials(trials) for name, trials in results.items()}, classes)


def _validate_groups(groups: Any, n_rows: int) -> NDArray[Any] | None:
    """The original values if splitters can sort them, so that folds match scikit-learn's."""
    if (keys := read_groups(groups, n_rows)) is None:
        return None
    values = np.asarray(groups)
    is_sortable = values.dtype != object or all(isinstance(value, str) for value in values.flat)
    return values.ravel() if is_sortable and values.size == n_rows else keys


def _normalize_scoring(scoring: Any) -> Any:
    """A set has no order, and the first score leads the table."""
    if isinstance(scoring, str):
        return [scoring]
    return sorted(scoring) if isinstance(scoring, set) else scoring


def _clone_with_seed(estimator: Any, seed: int) -> Any:
    model = clone(estimator)
    unset = {
        parameter: seed
        for parameter, value in model.get_params().items()
        if parameter.rpartition("__")[2] == "random_state" and value is None
    }
    return model.set_params(**unset)


def _run_trial(
    model: Any, train: _Dataset, test: _Dataset, scorer: Any, classes: NDArray[Any] | None
) -> _TrialResult:
    is_routed = train.groups is not None and _routes_groups(model)
    takes_groups = is_routed or (train.groups is not None and has_fit_parameter(model, "groups"))
    fit_parameters = {"groups": train.groups} if takes_groups else {}
    with config_context(enable_metadata_routing=is_routed or None):
        start_time = perf_counter()
        model.fit(train.X, train.y, **fit_parameters)
        fit_end_time = perf_counter()
        predicted = model.predict(test.X)
        predict_end_time = perf_counter()

    counts = None if classes is None else _count_confusions(classes, test.y, predicted)
    scores: dict[str, float] = {}
    if scorer is not None:
        scored = scorer(model, test.X, test.y)
        scores = scored if isinstance(scored, dict) else {"score": scored}
    elif classes is None:
        scores = {name: metric(test.y, predicted) for name, metric in _REGRESSION_SCORES.items()}
    return _TrialResult(scores, fit_end_time - start_time, predict_end_time - fit_end_time, counts)


def _routes_groups(model: Any) -> bool:
    """Whether `model`, or a nested step, splitter or estimator, requests `groups`."""
    try:
        return bool(get_routing_for_object(model).consumes("fit", ["groups"]))
    except NotImplementedError:  # AdaBoost has no routing.
        return False


def _count_confusions(classes: NDArray[Any], y: NDArray[Any], predicted: Any) -> NDArray[np.int64]:
    codes = {label: code for code, label in enumerate(classes.tolist())}
    try:  # confusion_matrix would silently drop unknown labels.
        encoded = [[codes[label] for label in np.ravel(item).tolist()] for item in (y, predicted)]
    except KeyError as label:
        raise ValueError(
            f"predicted {label}, which is not a label in y; is it a classifier? Regressors can be "
            "compared only with regressors"
        ) from None
    return np.asarray(metrics.confusion_matrix(*encoded, labels=np.arange(len(classes))))


def _collect_trials(trials: list[_TrialResult]) -> Trials:
    scores, fit, predict, counts = zip(*trials, strict=True)
    by_name = {name: np.array([item[name] for item in scores], float) for name in scores[0]}
    if counts[0] is None:
        return Trials(by_name, np.array(fit), np.array(predict))
    return ClassifierTrials(by_name, np.array(fit), np.array(predict), np.array(counts))

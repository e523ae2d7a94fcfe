"""The estimators in scikit-learn's own checks and tools."""

import numpy as np
import pandas as pd
from estimators import (
    CLASSIFIER_FACTORIES,
    assert_valid_output,
    create_regressor,
    every_estimator,
    make_separated_classes,
)
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks


def get_expected_failures(_):
    reason = "training is stochastic, so a weight is not a repeated row"
    return {
        f"check_sample_weight_equivalence_on_{storage}_data": reason
        for storage in ("dense", "sparse")
    }


@parametrize_with_checks(
    [make() for make in [*CLASSIFIER_FACTORIES.values(), create_regressor]],
    expected_failed_checks=get_expected_failures,
)
def test_estimator_passes_sklearn_checks(estimator, check):
    check(estimator)


@every_estimator
def test_pipeline_works_in_parallel_grid_search(make):
    pipeline = make_pipeline(StandardScaler(), make())
    grid = {f"{pipeline.steps[-1][0]}__class_weight": [{0: 0}, None]}
    search = GridSearchCV(pipeline, grid, cv=3, n_jobs=2, error_score="raise").fit(
        *make_separated_classes()
    )
    assert list(search.best_params_.values()) == [None]
    assert search.score(*make_separated_classes(seed=1)) > 0.95


@every_estimator
def test_cross_validation_and_calibration_accept_mixed_frame(make):
    X, y = make_separated_classes()
    X = pd.DataFrame(X, columns=list("abcd")).assign(shop=["north", None] * 75)
    y = pd.Series(np.array(["ant", "bee", "cat"])[y])
    assert cross_val_score(make(), X, y, cv=3, scoring="roc_auc_ovr").min() > 0.95
    calibrated = CalibratedClassifierCV(make(), cv=3).fit(X, y)
    assert calibrated.score(X, y) > 0.95
    assert_valid_output(calibrated.calibrated_classifiers_[0].estimator, X)

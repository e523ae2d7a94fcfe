"""Estimator factories, small data sets and assertions that the tests share."""

from functools import partial

import numpy as np
import pytest
from belrs import BELC, BELPR, GABEL, GABELRegressor

CLASSIFIER_FACTORIES = {
    "cortex": partial(GABEL, random_state=0),
    "weights": partial(GABEL, evolve="weights", random_state=0),
    "swarm": partial(GABEL, evolve="swarm", random_state=0),
    "belpr": partial(BELPR, random_state=0),
    "belc": partial(BELC, random_state=0),
}
create_regressor = partial(GABELRegressor, random_state=0)

every_estimator = pytest.mark.parametrize(
    "make", CLASSIFIER_FACTORIES.values(), ids=CLASSIFIER_FACTORIES
)
both_modes = pytest.mark.parametrize(
    "make",
    [CLASSIFIER_FACTORIES["cortex"], CLASSIFIER_FACTORIES["weights"]],
    ids=["cortex", "weights"],
)


def make_separated_classes(n_rows=150, n_classes=3, n_columns=4, seed=0):
    """Well separated classes, each shifted along its own axis."""
    y = np.arange(n_rows) % n_classes
    X = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    X[np.arange(n_rows), y] += 7
    return X, y


def make_smooth_regression(n_rows=400, seed=0):
    """A smooth function of two columns in three, with a little noise."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n_rows, 3))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] ** 2 / 2 + rng.normal(0, 0.05, n_rows)


def compute_reference_outputs(model, X, thalamic=np.max):
    S, v = model.stimuli(X), model.amygdala_weights_
    amygdala = S @ v[:, :-1].T + np.outer(thalamic(S, axis=1), v[:, -1]) + model.amygdala_bias_
    return amygdala - (S @ model.orbitofrontal_weights_.T + model.orbitofrontal_bias_)


def assert_same(actual, expected):
    """Exact equality, including dtype and shape."""
    np.testing.assert_array_equal(actual, expected, strict=True)


def assert_same_fit(make, data, other, **fit_parameters):
    """Two forms of the same (X, y) give the same model and the same scores."""
    first, second = make().fit(*data, **fit_parameters), make().fit(*other, **fit_parameters)
    assert_same(first.decision_function(data[0]), second.decision_function(other[0]))


def assert_valid_output(model, X):
    probabilities = model.predict_proba(X)
    assert np.isfinite(model.decision_function(X)).all()
    assert (probabilities >= 0).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert_same(model.classes_[probabilities.argmax(axis=1)], model.predict(X))

"""One seed gives one model for any thread count."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from belrs import GABEL, GABELRegressor
from estimators import CLASSIFIER_FACTORIES, assert_same
from hypothesis import given, settings
from reference_cases import at_every_simd_level, draw_problem, seeds, simd_level  # noqa: F401

FAST_FACTORIES = {
    "cortex": CLASSIFIER_FACTORIES["cortex"],
    "no units": partial(GABEL, n_units=0),
    "weights": partial(CLASSIFIER_FACTORIES["weights"], population_size=400, n_generations=10),
    "swarm": partial(CLASSIFIER_FACTORIES["swarm"], population_size=400, n_generations=10),
    "belpr": partial(CLASSIFIER_FACTORIES["belpr"], n_epochs=3),
    "belc": partial(CLASSIFIER_FACTORIES["belc"], n_epochs=3),
}


def export_arrays(model):
    return model._export_state().arrays


def assert_same_model(model, other):
    expected = export_arrays(other)
    assert export_arrays(model).keys() == expected.keys()
    for name, array in export_arrays(model).items():
        assert_same(array, expected[name])


@at_every_simd_level
@pytest.mark.parametrize("make", FAST_FACTORIES.values(), ids=FAST_FACTORIES)
@settings(max_examples=4)
@given(draw_problem(rows=(1500, 4000), columns=(15, 90), most_classes=10), seeds)
def test_saved_arrays_are_independent_of_n_jobs(make, problem, seed):
    serial, parallel = (problem.fit(make(n_jobs=n_jobs, random_state=seed)) for n_jobs in (1, 3))
    assert_same_model(parallel, serial)
    assert_same(parallel.predict_proba(problem.X), serial.predict_proba(problem.X))


@at_every_simd_level
@pytest.mark.parametrize("estimator_class", [GABEL, GABELRegressor])
def test_target_encodings_and_trees_are_independent_of_n_jobs(estimator_class):
    rng = np.random.default_rng(0)
    numbers, shops = rng.normal(size=(3000, 5)), rng.integers(200, size=3000)
    signal = np.sin(numbers[:, :2].sum(axis=1)) + 2 * (numbers[:, 2] > 0.3) * (shops % 2)
    X = pd.DataFrame(numbers, columns=list("abcde")).assign(shop=pd.Categorical(shops))
    y = np.digitize(signal, [0, 1]) if estimator_class is GABEL else signal
    serial, parallel = (
        estimator_class(n_jobs=n_jobs, random_state=0).fit(X, y) for n_jobs in (1, 3)
    )
    assert {"network/statistics", "network/trees/columns"} <= export_arrays(serial).keys()
    assert_same_model(parallel, serial)
    assert_same(parallel.stimuli(X), serial.stimuli(X))

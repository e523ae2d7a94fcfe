"""The scaling and the forward pass against `belrs.reference`."""

import numpy as np
import pytest
from belrs import BELPR, GABELRegressor, _core, reference
from estimators import assert_same, every_estimator
from generated_networks import PATHWAYS, any_network, draw_network
from hypothesis import given
from hypothesis import strategies as st
from reference_cases import (
    assert_close,
    at_every_simd_level,
    draw_problem,
    generators,
    simd_level,  # noqa: F401
)

pytestmark = at_every_simd_level

FLOAT32_TOLERANCE = 2e-5


@given(draw_problem(), generators)
def test_scaling_matches_reference(problem, rng):
    model = problem.fit(BELPR(n_epochs=1, random_state=0))
    assert_close(model.stimuli(problem.X), problem.S)
    assert np.abs(problem.S).max() <= 1 + 1e-12
    unseen = problem.X * rng.uniform(-3, 3, problem.X.shape)
    assert_close(model.stimuli(unseen), reference.scale(unseen, problem.X, problem.row_weights))


@pytest.mark.parametrize("pathways", PATHWAYS, ids="+".join)
@given(data=st.data())
def test_forward_pass_matches_reference(pathways, data):
    state, X = data.draw(draw_network(pathways))
    network, tolerance = (
        _core.Network(state),
        1e-11 if pathways == PATHWAYS[0] else FLOAT32_TOLERANCE,
    )
    assert_close(network.stimuli(X, None), reference.stimuli(state, X), tolerance)
    assert_close(network.scores(X, None), reference.scores(state, X), tolerance)
    if network.n_classes > 1:
        assert_close(network.probabilities(X, None), reference.probabilities(state, X), tolerance)
        assert_same(network.winners(X, None), network.scores(X, None).argmax(axis=1))


@given(any_network)
def test_scores_are_independent_of_batch(case):
    """Trees evaluate small batches row by row, and larger ones with SIMD."""
    state, X = case
    network = _core.Network(state)
    for size in (1, 7, 9):
        batches = [network.scores(X[row : row + size], None) for row in range(0, len(X), size)]
        assert_same(np.vstack(batches), network.scores(X, None))


@given(any_network, st.sampled_from([1e6, 1e30, -1e300]))
def test_stimuli_of_extreme_values_match_reference(case, factor):
    state, X = case
    assert_close(
        _core.Network(state).stimuli(factor * X, None),
        reference.stimuli(state, factor * X),
        FLOAT32_TOLERANCE,
    )


def make_mixed_data():
    """Numeric and categorical columns with NaN, and a target that needs every base learner."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(900, 4)), rng.integers([3, 40], size=(900, 2))])
    smooth = 2 * np.sin(X[:, 0] + X[:, 1] - X[:, 3])
    signal = smooth + 3 * (X[:, 2] > 0.3) * (X[:, 4] == 1) + X[:, 5] % 2
    X[rng.random(X.shape) < 0.03] = np.nan
    return X, [0, 0, 0, 0, 3, 40], signal + rng.normal(0, 0.2, 900)


def assert_matches_reference(estimator, X, rows):
    network = estimator._build_trainer()(rows, seed=0, n_jobs=None, progress=None).network
    state, X = network.state(), np.vstack([X[:150], 3 * X[150:200]])
    assert_close(network.stimuli(X, None), reference.stimuli(state, X), FLOAT32_TOLERANCE)
    assert_close(network.scores(X, None), reference.scores(state, X), 1e-3)
    if network.n_classes > 1:
        assert_close(network.probabilities(X, None), reference.probabilities(state, X), 1e-3)
    return state


@every_estimator
@pytest.mark.parametrize("thresholds", [[1], [0.3, 1.5]], ids=["two classes", "three classes"])
def test_fitted_classifier_matches_reference(make, thresholds):
    X, levels, signal = make_mixed_data()
    labels = np.uint32(np.digitize(signal, thresholds))
    rows = _core.Dataset(X, levels=levels, labels=labels, n_classes=len(thresholds) + 1)
    assert_matches_reference(make(), X, rows)


def test_fitted_regressor_with_all_learners_matches_reference():
    X, levels, signal = make_mixed_data()
    rows = _core.Dataset(X, levels=levels, labels=50 + 3 * signal, n_classes=1)
    state = assert_matches_reference(GABELRegressor(), X, rows)
    assert {"input_low", "statistics", "radial/0/centres", "trees/columns"} <= state.keys()

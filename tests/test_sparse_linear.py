"""The linear learners give the same results on a sparse table as on its dense copy."""

import numpy as np
import pytest
from belrs import BELC, BELPR, GABEL, _core
from estimators import assert_same
from hypothesis import given
from hypothesis import strategies as st
from reference_cases import (
    Problem,
    assert_close,
    assert_weights,
    at_every_simd_level,
    generators,
    get_weights,
    probes,
    seeds,
    simd_level,  # noqa: F401
)
from scipy import sparse

rules = st.builds(
    BELC,
    gamma=st.sampled_from([0, 0.001, 0.999, 1]),
    thalamic=st.sampled_from(["max", "min", "mean"]),
    n_epochs=st.just(3),
    random_state=seeds,
) | st.builds(BELPR, n_epochs=st.just(3), random_state=seeds)


@st.composite
def draw_sparse_problem(draw):
    """Signed and missing values, empty rows and columns, and a dense column with a large mean."""
    rng = draw(generators)
    shape = draw(st.integers(10, 150)), draw(st.integers(12, 100))
    X = rng.normal(rng.choice([-3, 0, 3], shape[1]), size=shape) * (rng.random(shape) < 0.08)
    X[rng.random(shape) < 0.01] = np.nan
    if draw(st.booleans()):
        X[:, 3] = rng.normal(draw(st.sampled_from([0, 10, 1e6])), size=shape[0])
    weights = rng.lognormal(size=shape[0]) * (np.arange(shape[0]) != 9)
    y = np.arange(shape[0]) % draw(st.integers(2, 6))
    return Problem(X, y, weights if draw(st.booleans()) else None)


def assert_same_model(train, X):
    dense = train(X)
    weights, probabilities = get_weights(dense), dense.predict_proba(X)
    model = train(sparse.csr_array(X))
    assert_weights(model, weights, 1e-8)
    assert_close(model.predict_proba(sparse.csr_array(X)), probabilities, 1e-6)
    assert_close(model.predict_proba(sparse.csr_array(3 * X)), model.predict_proba(3 * X), 1e-6)


@at_every_simd_level
@given(rules, draw_sparse_problem())
def test_sparse_fit_matches_dense(model, problem):
    assert_same_model(lambda X: model.fit(X, problem.y, problem.row_weights), problem.X)


@given(rules, draw_sparse_problem(), st.integers(1, 40))
def test_sparse_stream_matches_dense(prototype, problem, size):
    y, weights = problem.y, problem.row_weights

    def train(X):
        model = type(prototype)(**prototype.get_params())
        for rows in (slice(start, start + size) for start in range(0, len(y), size)):
            model.partial_fit(
                X[rows], y[rows], np.unique(y), weights if weights is None else weights[rows]
            )
        return model

    assert_same_model(train, problem.X)


@given(draw_sparse_problem())
def test_sparse_least_squares_matches_dense(problem):
    model, (X, y) = GABEL(n_units=0, random_state=0), (problem.X, problem.y)
    expected = model.fit(X, y, problem.row_weights).fitness_history_
    assert_close(
        model.fit(sparse.csr_array(X), y, problem.row_weights).fitness_history_, expected, 1e-8
    )


def test_fit_rejects_infinity():
    X = sparse.eye(20, format="lil")
    X[7, 5] = np.inf
    with pytest.raises(ValueError, match="column 5 contains infinity"):
        BELPR().fit(X, np.arange(20) % 2)


@given(draw_sparse_problem(), generators)
def test_sparse_fitness_matches_dense(problem, rng):
    problem.row_weights, genes = None, rng.uniform(-1, 1, (5, 2 * problem.X.shape[1] + 3))
    expected, rows = probes.fitness(problem.dataset, genes), sparse.csr_array(problem.X)
    parts = rows.data, rows.indices, rows.indptr, rows.shape[1]
    dataset = _core.Dataset(
        parts,
        levels=[0] * rows.shape[1],
        labels=problem.y.astype(np.uint32),
        n_classes=len(expected),
    )
    np.testing.assert_allclose(probes.fitness(dataset, genes), expected, rtol=1e-9)


@given(rules | st.just(GABEL("swarm", n_generations=2, random_state=0)), draw_sparse_problem())
def test_sparse_scores_match_dense_in_any_batch(model, problem):
    model.fit(np.tile(problem.X, 3), problem.y)
    X = np.tile(problem.X[::-1] * 3, 3)
    X[0], X[1] = 0, 5
    scores = model.decision_function(sparse.csr_array(X))
    assert_close(scores, model.decision_function(X), 1e-9)
    for row in range(3):
        assert_same(model.decision_function(sparse.csr_array(X[[row]])), scores[[row]])
    assert_same(model.stimuli(sparse.csr_array(X)), model.stimuli(X))

"""The default trainer on wide sparse tables, and with very many classes."""

import pickle

import dask.array as da
import numpy as np
import pytest
from belrs import GABEL, GABELRegressor
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

N_COLUMNS = 3000


def make_sparse_table(n_rows, n_columns=N_COLUMNS):
    """Sparse indicators with small additive effects, and two dense columns that interact."""
    rng = np.random.default_rng(0)
    X = sparse.random(n_rows, n_columns, 15 / n_columns, "lil", random_state=rng, data_rvs=np.ones)
    numbers = rng.normal(size=(n_rows, 2))
    sparse_effect = X @ rng.normal(0, 0.6, n_columns)
    X[:, [700, 1900]] = numbers + np.array([0, 2000])
    return sparse.csr_array(X), sparse_effect, 2 * numbers.prod(axis=1)


@pytest.fixture(scope="module")
def fitted():
    X, sparse_effect, dense_effect = make_sparse_table(8000)
    y = sparse_effect + dense_effect > 0
    X.data[::97] = np.nan
    return GABEL(random_state=0).fit(X[:6000], y[:6000]), X, y


def test_fit_learns_sparse_and_dense_columns(fitted):
    model, X, y = fitted
    _, sparse_effect, dense_effect = make_sparse_table(8000)
    scores = model.decision_function(X[6000:])
    assert np.corrcoef(scores, sparse_effect[6000:])[0, 1] > 0.4
    assert np.corrcoef(scores, dense_effect[6000:])[0, 1] > 0.4
    assert set(np.argsort(model.feature_importances_)[-2:]) == {700, 1900}
    loss = log_loss(y[6000:], model.predict_proba(X[6000:]))
    assert model.oob_loss_ == pytest.approx(loss, abs=0.05)


def test_scores_are_invariant_to_storage_batch_and_pickling(fitted):
    model, X, _ = fitted
    scores = model.decision_function(X[:300])
    np.testing.assert_allclose(model.decision_function(X[:300].toarray()), scores, atol=1e-9)
    np.testing.assert_array_equal(model.decision_function(X[[299]]), scores[299:])
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).decision_function(X[:300]), scores
    )
    explanation = model.explain(X[:5])
    np.testing.assert_allclose(explanation.values.sum(axis=1) + explanation.base_values, scores[:5])


def test_sparse_dense_and_dask_tables_give_same_model():
    X, sparse_effect, _ = make_sparse_table(600)
    y, weights = np.digitize(sparse_effect, [-1, 1]), 1.0 + np.arange(600) % 3

    def fit_and_score(table):
        return GABEL(random_state=0).fit(table, y, sample_weight=weights).decision_function(X)

    expected = fit_and_score(X)
    np.testing.assert_array_equal(fit_and_score(X.toarray()), expected)
    np.testing.assert_allclose(
        fit_and_score(da.from_array(X.toarray(), (170, -1))), expected, atol=1e-3
    )


def test_loss_matches_logistic_regression_on_linear_data():
    X, sparse_effect, _ = make_sparse_table(8000)
    X, y = X[:, np.diff(X.tocsc().indptr) < 8000], sparse_effect > 0
    losses = [
        log_loss(y[6000:], model.fit(X[:6000], y[:6000]).predict_proba(X[6000:]))
        for model in (GABEL(random_state=0), LogisticRegression())
    ]
    assert losses[0] < 1.05 * losses[1]


def test_regressor_learns_sparse_table():
    X, sparse_effect, dense_effect = make_sparse_table(8000)
    y = 1e6 + 50 * (sparse_effect + dense_effect)
    model = GABELRegressor(random_state=0).fit(X[:6000], y[:6000])
    assert model.score(X[6000:], y[6000:]) > 0.6


def test_oob_loss_is_not_optimistic_on_noise():
    X = make_sparse_table(500, 50_000)[0]
    y = np.random.default_rng(1).integers(2, size=500)
    assert GABEL(random_state=0).fit(X, y).oob_loss_ > 0.67


def test_oob_loss_is_not_optimistic_on_duplicates():
    X = make_sparse_table(500)[0][:, 2000:].toarray().repeat(3, axis=1)
    y, rows = np.random.default_rng(1).integers(2, size=500), np.arange(1500) % 500
    X = sparse.csr_array(X * np.random.default_rng(2).random(X.shape))
    assert GABEL(random_state=0).fit(X[rows], y[rows]).oob_loss_ > 0.66


def test_one_hot_high_cardinality_category_is_learned():
    levels = np.arange(8 * N_COLUMNS) % N_COLUMNS
    X = 3.7 * sparse.eye_array(N_COLUMNS, format="csr")
    y = np.random.default_rng(0).integers(2, size=N_COLUMNS)
    assert log_loss(y, GABEL(random_state=0).fit(X[levels], y[levels]).predict_proba(X)) < 0.1


def test_all_zero_table_gives_class_priors():
    X, y = sparse.csr_array((80, N_COLUMNS)), np.arange(80) % 4 == 0
    probabilities = GABEL(random_state=0).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(probabilities[:, 1], 0.25, atol=0.05)


@pytest.mark.parametrize(("n_classes", "n_columns"), [(300, 20), (4096, 20), (600, 700)])
def test_many_three_row_classes_are_learned(n_classes, n_columns):
    rng, y = np.random.default_rng(0), np.arange(3 * n_classes + 300) % n_classes
    X = rng.normal(size=(n_classes, n_columns))[y] + 0.5 * rng.normal(size=(len(y), n_columns))
    model = GABEL(random_state=0).fit(X[:-300], y[:-300])
    assert model.score(X[-300:], y[-300:]) > 0.9
    assert -np.log(model.predict_proba(X[-300:])[np.arange(300), y[-300:]]).mean() < 0.3


def test_many_random_classes_get_low_probabilities():
    X, y = np.random.default_rng(0).normal(size=(900, 20)), np.arange(900) % 300
    model = GABEL(random_state=0).fit(X, y)
    assert model.oob_score_ < 0.02
    assert model.predict_proba(X[:100]).max() < 0.05


def test_many_single_row_classes_are_learned():
    X, y = np.random.default_rng(0).normal(size=(600, 20)), np.arange(600).astype(str)
    assert GABEL(random_state=0).fit(X, y).score(X + 0.1, y) == 1


def test_n_units_is_rejected_for_too_many_classes():
    with pytest.raises(ValueError, match=r"classes.*512.*n_units"):
        GABEL(n_units=100).fit(np.arange(1200.0)[:, None], (np.arange(1200) % 600).astype(str))

"""Sparse columns stay sparse in any container, beside columns of other types."""

import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from belrs import BELPR, GABEL
from estimators import assert_same
from scipy import sparse


def make_frame(n_rows=400, n_sparse=30, density=0.1):
    """Sparse columns of several dtypes, interleaved with a numeric and a categorical one."""
    rng = np.random.default_rng(0)
    matrix = sparse.random_array((n_rows, n_sparse), density=density, rng=rng, format="csc")
    X = pd.DataFrame.sparse.from_spmatrix(matrix).add_prefix("term ")
    X.insert(2, "age", rng.normal(size=n_rows))
    X.insert(9, "color", rng.choice(["red", "green", "blue"], n_rows))
    X["flag"] = pd.arrays.SparseArray(rng.random(n_rows) < 0.1, kind="block")
    X["count"] = pd.arrays.SparseArray(rng.poisson(0.2, n_rows))
    X["score"] = pd.arrays.SparseArray(np.where(X.age > 1, X.age, np.nan))  # Its fill value is NaN.
    signal = 3 * matrix[:, :10].sum(axis=1) + X.age + (X.color == "red") + np.asarray(X.flag)
    return X, np.asarray(signal > 2)


def to_dense(X):
    return pd.DataFrame({name: np.asarray(column) for name, column in X.items()})


def make_classifier(**parameters):
    return GABEL(effort=0.2, random_state=0, n_jobs=1, **parameters)


def test_sparse_and_dense_columns_give_identical_scores():
    X, y = make_frame()
    model = make_classifier().fit(X, y)
    expected = model.decision_function(to_dense(X))
    for table in X, X[X.columns[::-1]], dict(X.items()), {name: X[name].array for name in X}:
        assert_same(model.decision_function(table), expected)
    assert_same(model.decision_function(X[:3]), expected[:3])
    assert model.oob_score_ > 0.8
    explanation = model.explain(X[:40])
    total = explanation.values.sum(axis=1) + explanation.base_values
    np.testing.assert_allclose(total, expected[:40], atol=1e-4)


def test_dask_frame_keeps_sparse_columns():
    X, y = make_frame()
    table = dd.from_pandas(X.assign(y=y), 3)
    model = make_classifier().fit(table[list(X)], table.y)
    assert model.oob_score_ > 0.8
    assert_same(model.decision_function(table[list(X)]).compute(), model.decision_function(X))


def test_partial_fit_adds_category_beside_sparse_columns():
    X, y = make_frame()
    batches = [X[:200], X[200:].assign(color="violet")]
    models = [BELPR(random_state=0), BELPR(random_state=0)]
    for batch, labels in zip(batches, [y[:200], y[200:]], strict=True):
        models[0].partial_fit(batch, labels, classes=[False, True])
        models[1].partial_fit(to_dense(batch), labels, classes=[False, True])
    assert "color=violet" in models[0].get_stimulus_names()
    np.testing.assert_allclose(*(model.decision_function(X) for model in models), atol=1e-6)


def test_infinity_error_names_sparse_column():
    X, y = make_frame()
    X["term 20"] = pd.arrays.SparseArray(np.where(X.index == 7, np.inf, 0), fill_value=0)
    with pytest.raises(ValueError, match="column 'term 20' contains infinity"):
        make_classifier().fit(X, y)


def test_categorical_features_select_column_of_sparse_matrix():
    rng = np.random.default_rng(0)
    codes = rng.integers(12, size=600)
    X = sparse.hstack([sparse.random_array((600, 20), rng=rng), codes[:, None]], "csr")
    model = make_classifier(categorical_features=[20]).fit(X, codes % 2)
    assert "x20=7" in model.get_stimulus_names()
    assert model.score(X, codes % 2) == 1
    assert_same(model.decision_function(X), model.decision_function(X.toarray()))


def test_sparse_columns_are_not_made_dense():
    X, y = make_frame(n_rows=10_000, n_sparse=600, density=0.002)
    tracemalloc.start()
    try:
        make_classifier().fit(X, y).predict(X)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 8 * X.size / 5

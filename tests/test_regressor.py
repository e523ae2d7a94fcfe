"""GABELRegressor: target scales and containers, and the features it shares with the classifier."""

import copy
from decimal import Decimal
from functools import partial

import belrs
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from estimators import (
    assert_same,
    compute_reference_outputs,
    create_regressor,
    make_smooth_regression,
)
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score, root_mean_squared_error
from sklearn.multioutput import MultiOutputRegressor


def make_houses(n_rows=600, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "area": rng.uniform(30, 200, n_rows),
            "town": rng.choice(["Ayr", "Bath", "Cork", None], n_rows),
            "sold": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(999, size=n_rows), "D"),
            "garden": np.where(rng.random(n_rows) < 0.3, np.nan, rng.random(n_rows)),
        }
    )
    price = X.area * np.where(X.town == "Bath", 5000, 3000) - 90_000 * X.garden.isna()
    return X, price + rng.normal(0, 20_000, n_rows)


def test_fit_learns_nonlinear_function():
    (X, y), test_data = make_smooth_regression(), make_smooth_regression(seed=1)
    assert LinearRegression().fit(X, y).score(*test_data) < 0.8
    model = create_regressor().fit(X, y)
    assert model.score(*test_data) > 0.95
    assert model.predict(X).shape == y.shape
    assert not any(hasattr(model, name) for name in ("classes_", "predict_proba"))


def test_oob_metrics_match_test_metrics_on_mixed_frame():
    model, (X, y) = create_regressor().fit(*make_houses()), make_houses(3000, seed=1)
    predicted = model.predict(X)
    assert model.score(X, y) == r2_score(y, predicted) > 0.97
    assert model.oob_score_ == pytest.approx(r2_score(y, predicted), abs=0.01)
    assert model.oob_loss_ == pytest.approx(root_mean_squared_error(y, predicted), rel=0.2)


@pytest.mark.parametrize("n_units", ["auto", 16])
def test_weights_and_stimuli_reproduce_predictions(n_units):
    X, y = make_houses()
    model = create_regressor(n_units=n_units).fit(X, y)
    outputs = compute_reference_outputs(model, X)
    assert outputs.shape == (len(X), 1)
    np.testing.assert_allclose(outputs[:, 0], model.predict(X), atol=1e-4 * y.std())


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1, 1.7e9), (1e140, 0)])
def test_fit_is_equivariant_to_target_scale_and_offset(scale, offset):
    X, y = make_smooth_regression()
    expected, model = create_regressor().fit(X, y), create_regressor().fit(X, y * scale + offset)
    np.testing.assert_allclose((model.predict(X) - offset) / scale, expected.predict(X), atol=0.02)
    assert model.oob_loss_ / scale == pytest.approx(expected.oob_loss_, rel=0.02)


@pytest.mark.parametrize("value", [0, 14.62, -1e30])
@pytest.mark.parametrize("n_rows", [1, 2, 100])
def test_constant_target_is_predicted(value, n_rows):
    X = make_smooth_regression()[0]
    model = create_regressor().fit(X[:n_rows], np.full(n_rows, value))
    np.testing.assert_allclose(model.predict(X), value, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize(
    "container",
    [
        list,
        partial(np.array, dtype=">i2"),
        lambda y: np.array(y, float)[::-1].copy()[::-1],
        lambda y: [Decimal(value) for value in y],
        partial(pd.Series, dtype="Int64"),
        partial(pd.Series, dtype="category"),
        partial(pd.Series, dtype=object),
        pl.Series,
        lambda y: pa.chunked_array([y]),
    ],
)
def test_fit_accepts_any_target_container(container):
    X, y = make_smooth_regression(100)
    y = np.rint(y * 100).astype(int)
    assert_same(
        create_regressor().fit(X, container(y.tolist())).predict(X),
        create_regressor().fit(X, y).predict(X),
    )


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 2, np.nan], "missing value .* row 2"),
        ([1, 2, None], "missing value .* row 2"),
        (pd.array([1, 2, None]), "missing value .* row 2"),
        (pl.Series([1, 2, None]), "missing value .* row 2"),
        (np.ma.masked_equal([1, 2, 3], 3), "missing value .* row 2"),
        ([1, -np.inf, 3], "infinity in row 1"),
        ([1, 2, "3,5"], "text, such as '3,5'"),
        (pd.Series(["low", "high", "low"], dtype="category"), "text.*use GABEL"),
        (pd.date_range("2024", periods=3), "y holds dates"),
        ([1j, 2, 3], "y holds complex"),
        (np.eye(3), "MultiOutputRegressor"),
        ([1, 2, 1e200], "between -1e150 and 1e150"),
        ([1, 2], "X has 3 rows and y has 2"),
    ],
)
def test_fit_rejects_invalid_targets(y, message):
    with pytest.raises(ValueError, match=message):
        create_regressor().fit(np.eye(3), y)


def test_multi_output_wrapper_fits_several_targets():
    X, y = make_smooth_regression()
    Y = np.c_[y, X[:, 0]]
    assert MultiOutputRegressor(create_regressor()).fit(X, Y).score(X, Y) > 0.95


def test_zero_weight_row_is_ignored():
    X, y = make_smooth_regression()
    weights = np.random.default_rng(0).choice([0, 0.5, 2], len(y))
    mask = weights > 0
    weighted = create_regressor().fit(X, np.where(mask, y, 1e30), weights)
    assert_same(
        weighted.predict(X), create_regressor().fit(X[mask], y[mask], weights[mask]).predict(X)
    )
    with pytest.raises(ValueError, match="every sample_weight is zero"):
        create_regressor().fit(X, y, 0)


def test_weights_give_weighted_mean():
    y = np.arange(400) % 2
    model = create_regressor().fit(np.zeros((400, 1)), y, 1 + 2 * y)
    assert model.predict([[0]])[0] == pytest.approx(0.75, abs=0.01)


def test_fit_supports_sparse_input_threads_and_progress(capsys):
    X, y = make_smooth_regression()
    expected = create_regressor(n_jobs=1).fit(X, y).predict(X)
    assert_same(create_regressor(n_jobs=3, verbose=True).fit(X, y).predict(X), expected)
    assert "GABELRegressor fitted: 100%" in capsys.readouterr().err
    assert create_regressor().fit(sparse.csr_array(X), y).score(sparse.csc_array(X), y) > 0.95


def test_copies_preserve_predictions_and_attributes(tmp_path):
    X, y = make_houses()
    model = create_regressor(effort=0.5).fit(X, y)
    model.save(tmp_path / "model")
    for other in (belrs.load(tmp_path / "model"), copy.deepcopy(model)):
        assert (type(other), other.get_params()) == (type(model), model.get_params())
        assert_same(other.predict(X), model.predict(X))
        for name in ("oob_score_", "oob_loss_", "pathway_weights_", "amygdala_bias_"):
            np.testing.assert_equal(getattr(other, name), getattr(model, name))


def test_fit_accepts_dask_frame_with_empty_partition(tmp_path):
    frame, price = make_houses(2000)
    dd.from_pandas(frame.assign(price=price, row=frame.index), 8).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path)
    table = table[table.row >= 250]
    X, y = table[list(frame)], table.price
    model, in_memory = (
        create_regressor().fit(X, y),
        create_regressor().fit(frame[250:], price[250:]),
    )
    assert model.oob_loss_ == pytest.approx(in_memory.oob_loss_, rel=0.01)
    assert model.score(X, y) == pytest.approx(model.score(frame[250:], price[250:]))
    errors = (model.predict(X) - y).compute()
    assert_same(errors.to_numpy(), model.predict(frame[250:]) - price[250:].to_numpy())


def test_fit_accepts_long_dask_array():
    X, y = make_smooth_regression(60_000)
    lazy = da.from_array(X, (7000, -1))
    model = create_regressor(effort=0.3).fit(lazy, y + 1e6)
    assert model.score(lazy, y + 1e6) > 0.98
    assert_same(model.predict(lazy).compute(), model.predict(X))

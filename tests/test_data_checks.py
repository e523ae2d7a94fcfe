"""The data checks of a fit."""

import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from belrs import GABEL, DataWarning, GABELRegressor
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris, make_blobs

pytestmark = pytest.mark.filterwarnings("error::belrs.DataWarning")
FAST = {"effort": 0.1, "n_jobs": 1, "random_state": 0}


def make_table(row_count=600, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "store": rng.choice(["east", "west", "south"], row_count),
            "units": rng.integers(1, 30, row_count),
            "price": rng.uniform(5, 90, row_count),
        }
    )
    y = X.units / 8 + X.price / 30 + (X.store == "west") + rng.normal(0, 0.5, row_count)
    return X, y.to_numpy(copy=True)


def fit_with_one_warning(model, pattern, *args, **kwargs):
    with pytest.warns(DataWarning, match=pattern) as records:
        model.fit(*args, **kwargs)
    assert [record.filename for record in records] == [__file__]
    return model


@pytest.mark.parametrize("row_count", [300, 5000])
@pytest.mark.parametrize("kind", ["amount", "missing", "category", "many categories"])
def test_column_that_gives_label_warns(kind, row_count):
    X, score = make_table(row_count)
    y, noise = score > 4.5, np.random.default_rng(1).random(row_count)
    leaks = {
        "amount": y * noise,
        "missing": np.where(y, noise, np.nan),
        "category": np.where(y, "closed", "open"),
        "many categories": np.char.add("reason ", list("abcdefghijkl"))[2 * (X.units % 6) + y],
    }
    fit_with_one_warning(GABEL(**FAST), "'outcome' alone", X.assign(outcome=leaks[kind]), y)


def test_column_that_gives_rare_label_warns():
    X, score = make_table(20_000)
    y = score > np.quantile(score, 0.997)
    fit_with_one_warning(GABEL(**FAST), "'refund'", X.assign(refund=y * X.price), y)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_column_that_gives_number_warns(convert):
    X, y = make_table()
    matrix = convert(np.column_stack([X.units, np.exp(y / 4), X.price]))
    fit_with_one_warning(GABELRegressor(**FAST), "'x1' alone", matrix, y)


def test_logarithm_of_heavy_tailed_target_warns():
    X, y = make_table()
    with pytest.warns(DataWarning) as records:
        GABELRegressor(**FAST).fit(X.assign(log_y=y), np.exp(3 * y))
    assert "'log_y' alone" in str(records[0].message)


@pytest.mark.parametrize("is_regression", [False, True])
@pytest.mark.parametrize("layout", ["sorted", "shuffled", "polars", "dask"])
def test_named_counter_of_sorted_table_is_ignored(layout, is_regression):
    (X, y), (X_test, y_test) = make_table(), make_table(seed=1)
    X, y = X.iloc[y.argsort()].assign(row_id=np.arange(600, 0, -1)), np.sort(y)
    X = X.reset_index(drop=True)
    if layout == "shuffled":
        X = X.sample(frac=0.8, random_state=0)
        y = y[X.index]
    if not is_regression:
        y, y_test = y > 4, y_test > 4
    X = {"polars": pl.from_pandas, "dask": lambda X: dd.from_pandas(X, 3)}.get(
        layout, pd.DataFrame
    )(X)
    model = (GABELRegressor if is_regression else GABEL)(**FAST)
    fit_with_one_warning(model, "'row_id' counts the rows.*ignores it", X, y)
    assert model.score(X_test.assign(row_id=np.arange(600)), y_test) > 0.8
    assert model.feature_importances_[-1] == 0


def test_counter_that_may_be_time_is_kept():
    X, _ = make_table()
    X["day"] = np.arange(600)
    model = fit_with_one_warning(GABEL(**FAST), "'day' counts.*Drop it", X, X.day > 200)
    assert model.score(X, X.day > 200) > 0.98


@pytest.mark.parametrize("row_count", [30, 5000])
@pytest.mark.parametrize(("position", "sign"), [(0, 1), (7, -1), (None, 1)])
def test_totals_row_is_ignored(position, sign, row_count):
    X, y = make_table(row_count)
    X.loc[3, "price"], y = np.nan, sign * y
    position = row_count if position is None else position
    total = pd.DataFrame([["Total", X.units.sum(), round(X.price.sum())]], columns=X.columns)
    X, y = pd.concat([X[:position], total, X[position:]]), np.insert(y, position, y.sum())
    model = fit_with_one_warning(GABELRegressor(**FAST), f"row {position} .*'price', y", X, y)
    expected = GABELRegressor(**FAST).fit(X, y, np.arange(row_count + 1) != position)
    assert_array_equal(model.predict(X[:9]), expected.predict(X[:9]))


def test_totals_row_of_classifier_and_dask_frame_warns():
    X, score = make_table()
    X.loc[600], y = [None, X.units.sum(), X.price.sum()], np.append(score > 4, True)
    weights = np.arange(601) > 0
    X.loc[0, ["units", "price"]], X.loc[600, ["units", "price"]] = 1000, X.iloc[1:600, 1:].sum()
    fit_with_one_warning(GABEL(**FAST), "row 600 .*ignores it", X, y, weights)
    fit_with_one_warning(GABEL(**FAST), "row 600 .*Drop it", dd.from_pandas(X, 4), y, weights)


@pytest.mark.parametrize("is_lazy", [False, True])
@pytest.mark.parametrize(("rows", "value"), [([400], 1e6), ([250, 251, 590], -999)])
def test_dominant_target_warns(rows, value, is_lazy):
    X, y = make_table()
    y[rows] = value
    X = dd.from_pandas(X, 4) if is_lazy else X
    fit_with_one_warning(GABELRegressor(**FAST), f"in row {rows[0]}, .*dominates", X, y)


def test_warning_as_error_leaves_model_unfitted():
    X, y = make_table()
    model = GABELRegressor(**FAST)
    with pytest.raises(DataWarning):
        model.fit(X.assign(copy=y), y)
    assert not model.__sklearn_is_fitted__()


def test_ordinary_tables_do_not_warn():
    (X, y), rng = make_table(), np.random.default_rng(2)
    repeated = make_blobs(100, 4, centers=2, cluster_std=3, random_state=0)
    cases = [
        (GABEL, *load_iris(return_X_y=True)),
        (GABEL, *load_breast_cancer(return_X_y=True)),
        (GABEL, *make_blobs(300, 4, centers=[[0] * 4, [20] * 4], random_state=0)),
        (GABEL, repeated[0].repeat(5, axis=0), repeated[1].repeat(5)),
        (GABEL, X.assign(constant=1.0).iloc[y.argsort()], np.sort(y) > 4),
        (GABEL, X.assign(id=np.arange(600)), y > 4),
        (GABELRegressor, *load_diabetes(return_X_y=True)),
        (GABELRegressor, X, np.exp(y)),
        (GABELRegressor, X, y > 6.5),
        (GABELRegressor, X.assign(a=np.eye(600)[0] + np.eye(600)[5]), rng.normal(size=600)),
    ]
    with warnings.catch_warnings(record=True, action="always") as records:
        for estimator_type, table, targets in cases:
            estimator_type(**FAST).fit(table, targets)
    assert [each.message for each in records if each.category is DataWarning] == []

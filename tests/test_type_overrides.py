"""`categorical_features` and `text_features` select columns by name, index or mask."""

import belrs
import dask.array as da
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from belrs import BELPR, GABEL, GABELRegressor
from sklearn.base import clone

rng = np.random.default_rng(0)
CODES = rng.integers(0, 12, 400)
X = pd.DataFrame({"x": rng.normal(size=400), "shop": CODES * 10})
y = rng.normal(size=12)[CODES] + X.x.to_numpy()


def fit_regressor(X, **parameters):
    return GABELRegressor(effort=0.1, random_state=0, n_jobs=1, **parameters).fit(X, y)


@pytest.fixture(scope="module")
def expected():
    return fit_regressor(X.astype({"shop": "category"})).predict(X)


@pytest.mark.parametrize(
    "selector",
    [["shop"], ("shop",), {"shop"}, X.columns[1:], [1], [-1], np.array([1]), X.dtypes == np.int64],
)
def test_selected_column_equals_category_dtype(selector, expected, tmp_path):
    model = fit_regressor(X, categorical_features=selector)
    np.testing.assert_array_equal(model.predict(X), expected)
    model.save(tmp_path / "model")
    refitted = clone(belrs.load(tmp_path / "model")).fit(X, y)
    np.testing.assert_array_equal(refitted.predict(X), expected)


@pytest.mark.parametrize(
    "table", [X.to_numpy(), pl.from_pandas(X), X.to_dict("records"), X.astype({"shop": str})]
)
def test_override_applies_to_every_container(table, expected):
    model = fit_regressor(table, categorical_features=[False, True])
    np.testing.assert_array_equal(model.predict(table), expected)


def test_override_applies_to_dask_array_and_partial_fit():
    array = da.from_array(X.to_numpy(), chunks=(150, 2))
    assert (
        "x1=30" in GABEL(n_units=0, categorical_features=[1]).fit(array, y > 0).get_stimulus_names()
    )
    model = BELPR(categorical_features=["shop"])
    model.partial_fit(X.assign(shop=np.nan), y > 0, classes=[False, True]).partial_fit(X, y > 0)
    assert "shop=30" in model.get_stimulus_names()


def test_onnx_takes_selected_column_as_text(expected):
    model = fit_regressor(X, categorical_features=["shop"])
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    inputs = {"x": X[["x"]].to_numpy(), "shop": X[["shop"]].astype(str).to_numpy(object)}
    np.testing.assert_allclose(session.run(None, inputs)[0], expected, atol=1e-3)


@pytest.mark.parametrize("parameter", ["categorical_features", "text_features"])
@pytest.mark.parametrize(
    ("table", "selector", "message"),
    [
        (X, ["store"], "'store', which is not a column"),
        (X, [2], "index 2, but X has 2 columns"),
        (X, [True], "mask of length 1"),
        (X, "shop", "must be a list"),
        (X, ["shop", 0], "must be a list"),
        (X, iter([1]), "must be a list"),
        (X.to_numpy(), ["shop"], "X has no column names"),
    ],
)
def test_invalid_selector_is_rejected(parameter, table, selector, message):
    with pytest.raises(ValueError, match=f"{parameter}.*{message}"):
        fit_regressor(table, **{parameter: selector})


def test_column_with_two_overrides_is_rejected():
    with pytest.raises(ValueError, match="'shop' is in both"):
        fit_regressor(X, categorical_features=[1], text_features=["shop"])

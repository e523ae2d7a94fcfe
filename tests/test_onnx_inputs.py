"""`make_onnx_inputs`, and the size limit of `to_onnx`."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from belrs import GABEL, GABELRegressor
from belrs._onnx import graph
from numpy.testing import assert_allclose
from scipy import sparse
from test_onnx import create_session

FAST = {"effort": 0.1, "n_jobs": 1, "random_state": 0}
DAYS = [dt.datetime(2024, 1, day) for day in (1, 2, 3, 4)]
#: For each kind of column: its levels in training, and other values to serve.
LEVELS = {
    "interval": (list(pd.interval_range(0, 80, 4)), [pd.Interval(80, 99)]),
    "large integer": ([2**60 + step for step in range(4)], [2**60 + 9]),
    "boolean": ([True, False], []),
    "date": (DAYS, [dt.datetime(2023, 1, 1)]),
    "duration": ([dt.timedelta(hours=hours) for hours in (1, 2, 3)], [dt.timedelta(days=9)]),
    "text": (["Red", "dark blue", "gr\udcffn"], [" red", "DARK  BLUE", "N/A", "pink"]),
}


def assert_onnx_matches(model, X):
    actual = create_session(model.to_onnx()).run(None, model.make_onnx_inputs(X))[-1]
    assert_allclose(actual, getattr(model, "predict_proba", model.predict)(X), atol=1e-4)


@pytest.mark.parametrize("has_missing", [False, True])
@pytest.mark.parametrize("is_ordered", [False, True])
@pytest.mark.parametrize("kind", LEVELS)
def test_category_inputs_match_predict(kind, is_ordered, has_missing):
    levels, others = LEVELS[kind]
    codes = np.arange(200) % (len(levels) + has_missing) - has_missing
    column = pd.Categorical.from_codes(codes, pd.Index(levels, object), is_ordered)
    model = GABELRegressor(**FAST).fit(pd.DataFrame({"prediction": column}), np.cos(2 * codes))
    assert_onnx_matches(model, pd.DataFrame({"prediction": column}))
    assert_onnx_matches(model, {"prediction": [*levels, *others, None]})


def make_frame(row_count, seed):
    rng = np.random.default_rng(seed)
    minutes, words = rng.integers(1, 400, row_count), ["late", "broken", "fine", "box", "refund"]
    frame = {
        "amount": [f"${value:,.2f}" for value in rng.uniform(1, 5000, row_count)],
        "length": [f"{value} min" if value > 40 else f"{value % 4} seasons" for value in minutes],
        "shipped": [f"{day}/03/2024" for day in rng.integers(13, 29, row_count)],
        "seen": pd.Timestamp("2024", tz="Asia/Tokyo") + pd.to_timedelta(minutes, "h"),
        "note": [" ".join(rng.choice(words, 8)) for _ in range(row_count)],
        "count": pd.array(np.where(minutes % 9, minutes % 7, None), "Int64"),
        "empty": np.nan,
    }
    y = (
        minutes / 100
        + rng.normal(size=row_count)
        + [("late box" in each) for each in frame["note"]]
    )
    return pd.DataFrame(frame), y > 2


def test_inputs_match_predict_for_every_container():
    model, X = GABEL(**FAST).fit(*make_frame(400, 0)), make_frame(60, 1)[0]
    records = X.to_dict("records")
    tables = X.iloc[:, ::-1], X[:0], pl.from_pandas(X), pa.table(X), records, records[0]
    for table in tables:
        assert_onnx_matches(model, table)
    with pytest.raises(ValueError, match="column 'count' should hold numbers"):
        model.make_onnx_inputs(X.assign(count="many"))


@pytest.mark.parametrize("convert", [np.float32, sparse.csr_array, np.ndarray.tolist])
def test_array_inputs_match_predict(convert):
    X = np.random.default_rng(0).normal(size=(100, 3))
    assert_onnx_matches(GABEL(n_units=0).fit(X, X[:, 0] > 0), convert(X))


def test_export_past_size_limit_is_rejected(monkeypatch):
    X = np.random.default_rng(0).normal(size=(300, 3))
    model = GABEL(**FAST).fit(X, X[:, 0] * X[:, 1] > 0)
    monkeypatch.setattr(graph, "MAX_BYTES", model.to_onnx().ByteSize() - 1)
    with pytest.raises(ValueError, match=r"bytes in ONNX, whose limit is .*save\(\)"):
        model.to_onnx()

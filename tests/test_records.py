"""Records: rows as dicts, such as parsed JSON."""

import datetime as dt
import json
import pickle
import subprocess
import sys
from collections import OrderedDict, defaultdict
from decimal import Decimal
from enum import Enum
from types import MappingProxyType

import numpy as np
import pandas as pd
import polars as pl
import pytest
from belrs import GABEL
from estimators import assert_same, every_estimator, make_separated_classes
from test_tables import make_orders


def to_json_records(frame):
    return json.loads(frame.to_json(orient="records", date_format="iso"))


@pytest.fixture(scope="module")
def model():
    return GABEL(random_state=0).fit(*make_orders())


@every_estimator
def test_records_match_frame(make):
    X, y = make_orders()
    model = make().fit(X, y)
    expected = model.predict_proba(X)
    for records in to_json_records(X), X.to_dict("records"):
        fitted = make().fit(records, y)
        assert fitted.feature_names_in_.tolist() == list(X)
        assert_same(fitted.predict_proba(X), expected)
        for n_rows in 1, 5, len(X):
            assert_same(model.predict_proba(records[:n_rows]), expected[:n_rows])


@pytest.mark.parametrize("n_rows", [2, 100])
def test_keys_match_by_name_and_absent_key_is_missing(model, n_rows):
    X = make_orders(n_rows)[0]
    records = [{"extra": [1], **dict(reversed(record.items()))} for record in to_json_records(X)]
    del records[0]["colour"], records[1]["count"]
    X = X.assign(colour=X.colour.mask(X.index == 0), count=X["count"].mask(X.index == 1))
    assert_same(model.predict_proba(records), model.predict_proba(X))


def test_other_row_containers_match_frame(model):
    X = make_orders(3)[0]
    records, expected = to_json_records(X), model.predict_proba(X)
    for container in [
        tuple(records),
        list(map(OrderedDict, records)),
        list(map(MappingProxyType, records)),
        X.to_dict("list"),
        X.to_dict("series"),
        {name: X[name].to_numpy() for name in reversed(X.columns)},
        X.iloc[:, ::-1].to_records(index=False),
        pl.DataFrame(records),
    ]:
        assert_same(model.predict_proba(container), expected)
    assert_same(model.predict_proba(records[0]), expected[:1])


class Color(str, Enum):  # noqa: UP042 (its str() is not its value)
    RED = "red"


@pytest.mark.parametrize(
    ("name", "value", "canonical"),
    [
        ("colour", " RED", "red"),
        ("colour", Color.RED, "red"),
        ("colour", np.str_("red"), "red"),
        ("size", "", None),
        ("size", float("nan"), None),
        ("price", "", None),
        ("price", pd.NA, None),
        ("price", Decimal("2.5"), 2.5),
        ("price", np.float32(2.5), 2.5),
        ("gift", np.True_, 1),
        ("day", dt.date(2024, 2, 1), "2024-02-01"),
        ("day", np.datetime64("2024-02-01"), "2024-02-01T00:00:00Z"),
    ],
)
@pytest.mark.parametrize("n_rows", [1, 50])
def test_equivalent_values_of_any_type_match(model, name, value, canonical, n_rows):
    record = to_json_records(make_orders(1)[0])[0]
    records, expected = [record | {name: value}] * n_rows, [record | {name: canonical}]
    assert_same(model.predict_proba(records)[-1:], model.predict_proba(expected))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"price": "3.5"}, ValueError, "column 'price' should hold numbers, but has text"),
        ({"price": float("inf")}, ValueError, "column 'price' contains infinity"),
        ({"price": 10**400}, ValueError, "column 'price' holds a number too large"),
        ({"price": [1.5]}, TypeError, "column 'price' holds nested"),
        ({"colour": {"name": "red"}}, TypeError, "column 'colour' holds nested"),
        ({"colour": 2}, ValueError, "column 'colour' should hold text, but has numbers"),
        ({"day": 1704067200000}, ValueError, "column 'day' should hold dates, but has numbers"),
        ({"day": "01/02/2024"}, ValueError, "column 'day' should hold dates, but has text"),
        ({"day": "2024-02-01T09:00+09:00"}, ValueError, "column 'day' had no time zone"),
    ],
)
@pytest.mark.parametrize("n_rows", [1, 50])
def test_invalid_value_error_names_column(model, change, error, message, n_rows):
    with pytest.raises(error, match=message):
        model.predict([record | change for record in to_json_records(make_orders(n_rows)[0])])


def test_predict_rejects_mismatched_records(model):
    record = to_json_records(make_orders(1)[0])[0]
    record["Price"] = record.pop("price")
    for X in record, [record], [record] * 50, [defaultdict(int, record)]:
        with pytest.raises(ValueError, match=r"lacks .*'price'; it has 'Price'"):
            model.predict(X)
    with pytest.raises(TypeError, match="row 1 is list"):
        model.predict([record, [1, 2]])
    with pytest.raises(ValueError, match="differ in length: 'a' has 1, 'b' has 2"):
        model.predict({"a": [1], "b": [1, 2]})
    with pytest.raises(ValueError, match="fitted without feature names"):
        GABEL().fit(*make_separated_classes()).predict([dict.fromkeys("abcd", 1.0)])


def test_predict_stores_no_input_in_model():
    X, y = make_orders()
    model = GABEL(random_state=0).fit(X, y)
    before = pickle.dumps(model)
    model.predict(to_json_records(X[:1].assign(colour="secret")))
    assert len(pickle.dumps(model)) == len(before)


def test_records_need_no_data_frame_library():
    program = """
        import sys
        sys.modules.update(pandas=None, polars=None, pyarrow=None)
        import belrs
        rows = [{"n": n, "side": "ab"[n % 2], "day": f"2024-01-{n + 1:02}"} for n in range(30)]
        print(*belrs.GABEL().fit(rows, [row["side"] for row in rows]).predict(rows[:2]))
    """
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "a b\n"

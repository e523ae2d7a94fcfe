"""Rows with field names, dicts of columns, exact integers, and inputs that are not tables."""

import array
import dataclasses
import io
import sqlite3
import uuid
from collections import deque, namedtuple
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from belrs import BELPR, GABEL
from belrs._encoders.categorical import CategoricalEncoder
from belrs._groups import read_groups
from estimators import assert_same

rng = np.random.default_rng(0)
X = pd.DataFrame({"income": rng.normal(size=60), "age": rng.integers(0, 9, 60)})
X["city"] = rng.choice(["Lyon", "Graz"], 60)
y = (X.income + (X.city == "Lyon") > 0.5).to_numpy()
REORDERED = X[["city", "age", "income"]]


@pytest.fixture(scope="module")
def model():
    return GABEL(n_units=0).fit(X, y)


def read_sqlite_rows(frame):
    connection = sqlite3.connect(":memory:")
    frame.to_sql("rows", connection, index=False)
    connection.row_factory = sqlite3.Row
    rows = connection.execute("select * from rows").fetchall()
    connection.close()
    return rows


def make_dataclass_rows(frame):
    row_type = dataclasses.make_dataclass("Row", list(frame), slots=True)
    return [row_type(**record) for record in frame.to_dict("records")]


@pytest.mark.parametrize(
    "make_rows",
    [
        lambda frame: list(frame.itertuples(index=False)),
        lambda frame: list(frame.to_records(index=False)),
        lambda frame: [SimpleNamespace(**record) for record in frame.to_dict("records")],
        make_dataclass_rows,
        read_sqlite_rows,
    ],
)
def test_rows_with_field_names_match_by_name(model, make_rows):
    rows, expected = make_rows(REORDERED), model.predict_proba(X)
    assert_same(model.predict_proba(rows), expected)
    assert_same(model.predict_proba(rows[0]), expected[:1])
    assert_same(GABEL(n_units=0).fit(make_rows(X), y).predict_proba(REORDERED), expected)
    with pytest.raises(ValueError, match=r"lacks .*'age'"):
        model.predict(make_rows(X.rename(columns={"age": "years"})))


def test_iterator_of_rows_is_rejected(model):
    with pytest.raises(TypeError, match="collect it first"):
        model.predict(X.itertuples())


def test_series_rows_match_by_name(model):
    rows = [row for _, row in REORDERED.iterrows()]
    assert_same(model.predict_proba(rows), model.predict_proba(X))


def test_named_tuples_with_placeholder_names_match_by_position():
    frame = X.rename(columns={"age": "age in years"})
    model = GABEL(n_units=0).fit(frame, y)
    assert_same(
        model.predict_proba(list(frame.itertuples(index=False))), model.predict_proba(frame)
    )
    with pytest.raises(ValueError, match="lacks"):
        model.predict(list(frame.iloc[:, ::-1].itertuples(index=False)))


def test_named_tuples_match_by_position_after_array_fit():
    model = GABEL(n_units=0).fit(X[["income", "age"]].to_numpy(), y)
    with pytest.warns(UserWarning, match="fitted without feature names"):
        actual = model.predict_proba([namedtuple("Row", "a b")(0.5, 3)])
    assert_same(actual, model.predict_proba([[0.5, 3]]))


@pytest.mark.parametrize("convert", [pa.array, pd.array, pd.Index, pl.Series, deque, tuple])
def test_dict_of_columns_equals_frame(model, convert):
    columns = {name: convert(column.tolist()) for name, column in REORDERED.items()}
    assert_same(model.predict_proba(columns), model.predict_proba(X))
    columns["income"] = array.array("d", X.income)
    assert_same(GABEL(n_units=0).fit(columns, y).predict(X), model.predict(X))


@pytest.mark.parametrize(
    "convert",
    [pd.Categorical, pd.CategoricalIndex, lambda ages: pa.array(ages).dictionary_encode()],
)
def test_dict_of_columns_keeps_category_dtype(convert):
    assert "age=3" in GABEL(n_units=0).fit({"age": convert(X.age)}, y).get_stimulus_names()


@pytest.mark.parametrize("path", ["train.csv", Path("train.csv"), io.StringIO("a,b\n1,2")])
def test_path_is_rejected(model, path):
    for call in lambda: GABEL().fit(path, y), lambda: model.predict(path):
        with pytest.raises(ValueError, match=r"X is a path.*read the file first"):
            call()


@pytest.mark.parametrize(
    "convert",
    [
        lambda values: pl.Series(values, dtype=pl.Int128),
        lambda values: pl.Series(values, dtype=pl.Decimal(30, 2)),
        lambda values: pl.Series(values, dtype=pl.Int128).to_frame(),
        lambda values: pa.array(values, pa.decimal128(30)),
        lambda values: list(map(Decimal, values)),
        lambda values: [value or 0.0 for value in values],
    ],
)
def test_large_labels_and_groups_are_exact(convert):
    values = [0, 2**60, 2**60 + 1] * 20
    assert GABEL(n_units=0).fit(X, convert(values)).classes_.tolist() == values[:3]
    assert read_groups(convert(values), 60).tolist() == values


def test_values_beyond_64_bits_are_distinct_groups_and_invalid_labels():
    for values in [2**70, 2**70 + 1], [Decimal("0.1"), Decimal("0.1000000000000000000001")]:
        assert len(set(read_groups(values, 2))) == 2
    with pytest.raises(ValueError, match="beyond 64 bits"):
        GABEL().fit(X, [-1, 2**63] * 30)


@pytest.mark.parametrize("label", ["nan", "NaN", "None", "<NA>", "NULL", "N/A", "?", b"nan"])
def test_label_spelling_missing_value_warns(label):
    labels = np.array(
        [label, *(type(label)(each) for each in ([b"a", b"b"] if label == b"nan" else "ab"))]
    )
    with pytest.warns(UserWarning, match="marks a missing label") as records:
        GABEL(n_units=0).fit(X, np.resize(labels, 60))
    assert records[0].filename == __file__
    with pytest.warns(UserWarning, match="marks a missing label"):
        BELPR().partial_fit(X, np.resize(labels, 60), classes=labels)


@pytest.mark.filterwarnings("error")
def test_ordinary_labels_do_not_warn():
    GABEL(n_units=0).fit(X, ["none", "-", "unknown", "nanny"] * 15)


def test_uuid_matches_as_object_bytes_and_text():
    ids = [uuid.UUID(bytes=rng.bytes(16)), uuid.UUID(int=5)] * 30
    forms = [ids, [each.bytes for each in ids], list(map(str, ids))]
    for fitted in forms:
        model = GABEL(n_units=0).fit({"shop": fitted}, [0, 1] * 30)
        assert all(model.score({"shop": served}, [0, 1] * 30) == 1 for served in forms)


def test_format_2_category_matches_as_in_release_0_2():
    raw = b"\xff" * 15 + b"a"
    categories = ["Porto", raw.decode(errors="backslashreplace")]
    state = {"categories": categories, "has_gaps": False, "has_rare": True, "lookalikes": []}
    encoder = CategoricalEncoder.from_state(CategoricalEncoder.from_state(state).export_state())
    assert [encoder.encode_value(value)[0] for value in ("porto", "Porto.", raw)] == [0, -1, 1]

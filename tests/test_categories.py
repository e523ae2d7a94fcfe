"""The codes that a schema assigns to categories."""

import json
import pickle
from decimal import Decimal
from functools import reduce

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from belrs._encoders import Schema
from belrs._tables import TableSummary, read_table
from belrs._tables.category_keys import normalize_key, normalize_keys
from estimators import assert_same
from hypothesis import given
from hypothesis import strategies as st


def make_frame(values, dtype=None):
    return pd.DataFrame({"it": pd.Series(values, dtype=dtype)})


def build_schema(*parts):
    summaries = [TableSummary.from_table(read_table(part), None) for part in parts]
    return Schema.from_summary(reduce(TableSummary.merge, summaries), one_hot=False)


def encode_frame(schema, X):
    encoded = schema.encode(read_table(X), "test")
    return encoded[0] if isinstance(encoded, list) else encoded[:, 0]


@pytest.mark.parametrize("dtype", ["category", "str", object])
def test_thousands_of_levels_are_sorted_by_frequency(dtype):
    shops = [f"shop {n:04}" for n in range(5000)]
    schema = build_schema(make_frame([*shops * 3, "shop 4999", "kiosk", "kiosk", None], dtype))
    assert schema.levels == [5001]
    served = encode_frame(
        schema, make_frame(["shop 4999", "shop 0000", "Shop 4998", None, "kiosk"], dtype)
    )
    assert served.tolist() == [0, 1, 4999, 5000, -1]
    assert encode_frame(schema, make_frame(shops, dtype)).dtype == np.int16


def test_rare_level_is_not_stored_and_matches_no_category():
    X = make_frame(
        [*[f"town {n}" for n in range(20)] * 3, "TOWN 0", "town 1 ", "secret"], "category"
    )
    schema = build_schema(X)
    assert encode_frame(schema, X)[-3:].tolist() == [-1, -1, -1]
    assert encode_frame(schema, make_frame(["town 0", "TOWN 0", "TOWN 10"])).tolist() == [0, -1, 2]
    for stored in pickle.dumps(schema), json.dumps(schema.export_state()).encode():
        assert not any(text in stored for text in [b"TOWN", b"town 1 ", b"secret"])
    assert_same(encode_frame(Schema.from_state(schema.export_state()), X), encode_frame(schema, X))


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.table])
def test_ordered_category_is_encoded_as_rank(convert):
    grades = pd.CategoricalDtype(["low", "fair", "good", "best"], ordered=True)
    schema = build_schema(convert(make_frame(["best", "low", "fair", None], grades)))
    assert schema.levels == [0]
    for dtype in "str", object, "category", pd.CategoricalDtype(ordered=True):
        served = convert(make_frame(["good", "low", "Best", None, "new"], dtype))
        np.testing.assert_array_equal(encode_frame(schema, served), [2, 0, 3, np.nan, np.nan])


@pytest.mark.parametrize("dtype", ["category", "str", pd.CategoricalDtype(ordered=True)])
def test_merged_partitions_give_same_schema_as_full_table(dtype):
    X = make_frame(
        [f"shop {n}" for n in np.random.default_rng(0).integers(6000, size=20_000)], dtype
    )
    parts = [X[start : start + 3000] for start in range(0, 24_000, 3000)]
    assert build_schema(*parts).export_state() == build_schema(X).export_state()


def test_summary_of_ids_is_bounded_and_keeps_repeated_values(monkeypatch):
    monkeypatch.setattr("belrs._tables.summary.MAX_CATEGORIES", 5000)
    X = make_frame([f"order-{n}" if n % 50 else "guest" for n in range(40_000)])
    for size in 4000, 40_000:
        parts = (read_table(X[start : start + size]) for start in range(0, 40_000, size))
        summary = reduce(
            TableSummary.merge, (TableSummary.from_table(part, None) for part in parts)
        )
        assert len(summary.columns[0].counts) <= 5000
        assert encode_frame(Schema.from_summary(summary, one_hot=False), X[:2]).tolist() == [0, -1]


def test_conflicting_level_orders_give_unordered_categories():
    parts = [
        make_frame(["a", "b"], pd.CategoricalDtype(list(order), True)) for order in ("ab", "ba")
    ]
    assert build_schema(*parts).levels == [2]


IDS = [10**18 + n for n in range(3)]
SPACED_IDS = [10**18 + 10**9 * n + 1 for n in range(3)]
DAYS = pd.date_range("2024-01-01", periods=3)
INTERVALS = pd.interval_range(0, 60, 3)


@pytest.mark.parametrize("n_others", [0, 30], ids=["few", "many"])
@pytest.mark.parametrize(
    ("fitted", "served"),
    [
        (np.float32([0.1, 0.2, 0.7]), np.float32([0.1, 0.2, 0.7])),
        (np.float32([0.1, 0.2, 0.7]), [0.1, 0.2, 0.7]),
        ([1 / 3, 0.2, 1e-7], np.float32([1 / 3, 0.2, 1e-7])),
        ([0.1, 0.2, 0.7], pd.array([0.1, 0.2, 0.7], "Float32")),
        ([0.1, 2.0, 0.7], [Decimal("0.10"), Decimal("2.00"), Decimal("0.70")]),
        ([0.1, 2.0, 1e-7], [".1", "+02", "0.0000001"]),
        ([True, False], [1.0, 0.0]),
        ([1, 0], [True, False]),
        ([1, 0], ["TRUE", "false"]),
        (["True", "False"], [1, 0]),
        (IDS, pd.array(IDS, "Int64")),
        (IDS, pd.array(IDS, "int64[pyarrow]")),
        (IDS, list(map(str, IDS))),
        (SPACED_IDS, np.float64(SPACED_IDS)),
        (np.float64(SPACED_IDS), pd.array(SPACED_IDS, "Int64")),
        (INTERVALS, INTERVALS.astype("interval[float64]")),
        (INTERVALS, ["(0,20]", "(20.0, 40.0]", "(40, 60]"]),
        (DAYS, DAYS.as_unit("s")),
        (DAYS, DAYS.date),
        (DAYS, DAYS.strftime("%Y-%m-%d")),
        (DAYS.strftime("%Y-%m-%d"), DAYS),
        (DAYS - DAYS[0], (DAYS - DAYS[0]).astype(str)),
        (DAYS - DAYS[0], ["P0DT0H0M0S", "P1DT0H0M0S", "P2DT0H0M0S"]),
        (pd.date_range("2024", periods=3, freq="MS"), ["2024-01", "2024-02", "2024-03"]),
    ],
)
def test_equal_values_are_one_category(fitted, served, n_others):
    fitted, served = make_frame(fitted).astype("category"), make_frame(served)
    schema = build_schema(fitted)
    expected = encode_frame(schema, fitted).tolist()
    assert len(set(expected)) == len(served)
    others = make_frame([f"other {n}" for n in range(n_others)], object)
    with_missing = served.reindex(range(len(served) + 1))
    variants = [served, served.astype("category"), pa.table(served), served.to_dict("records")]
    variants += [pd.concat([served.astype(object), others])]
    if served.it.dtype != bool:
        variants += [
            with_missing,
            pa.table(with_missing),
            pa.table(with_missing.astype("category")),
        ]
    if served.it.dtype.name != "interval":
        variants += [pl.from_pandas(served), pl.from_arrow(pa.table(with_missing))]
    variants += [pd.concat([served] * 20), served.to_dict("records") * 20]
    for X in variants:
        assert encode_frame(schema, X)[: len(expected)].tolist() == expected


def test_large_integers_stay_exact_in_any_container():
    schema = build_schema(make_frame(IDS, "category"))
    for X in [
        pl.DataFrame({"it": pl.Series([*IDS, None] * 20, dtype=pl.Int128)}),
        pl.DataFrame({"it": [*IDS, None] * 20}),
        pd.DataFrame({"it": IDS, "other": 0.5}),
        [{"it": each} for each in [*IDS, None] * 20],
    ]:
        assert encode_frame(schema, X)[:3].tolist() == [0, 1, 2]
    for X in [[each] for each in [*IDS, np.nan]], np.ma.masked_equal(np.c_[[*IDS, 0]], 0):
        with pytest.warns(UserWarning, match="feature names"):
            assert encode_frame(schema, X)[:3].tolist() == [0, 1, 2]


def test_integers_rounded_by_float32_match_their_categories():
    ids = [100_000_001, 200_000_001]
    assert encode_frame(
        build_schema(make_frame(ids, "category")), make_frame(ids, np.float32)
    ).tolist() == [0, 1]


@pytest.mark.parametrize("X", [make_frame([*IDS, np.nan], float), [{"it": 1e18}]])
def test_floats_matching_several_categories_are_rejected(X):
    with pytest.raises(ValueError, match=r"column 'it' has the float 1e\+18, which is too coarse"):
        encode_frame(build_schema(make_frame(IDS, "category")), X)


@pytest.mark.parametrize("spelling", ["nan", "None", "<NA>", "NULL", "NA", "n/a"])
def test_missing_spelling_is_missing_unless_training_had_both(spelling):
    served = make_frame([spelling, None, "a"])
    assert encode_frame(build_schema(make_frame(["a", "a", spelling])), served).tolist() == [
        1,
        1,
        0,
    ]
    assert encode_frame(build_schema(make_frame(["a", "a", None])), served).tolist() == [1, 1, 0]
    assert encode_frame(build_schema(make_frame(["a", "a", spelling, None])), served).tolist() == [
        1,
        2,
        0,
    ]


@given(st.lists(st.text("01 .-+e,:(]\0aATpd\u00df\u0301\u00a0") | st.sampled_from(["NaN", "True"])))
def test_vectorized_keys_equal_scalar_keys(names):
    assert normalize_keys(names) == list(map(normalize_key, names))


def test_only_short_polars_enum_is_ordered():
    grades = pl.Enum(["low", "fair", "good"])
    schema = build_schema(pl.DataFrame({"it": pl.Series(["good", "low"], dtype=grades)}))
    assert (schema.levels, encode_frame(schema, make_frame(["fair"])).tolist()) == ([0], [1])
    shops = [f"shop {n}" for n in range(100)]
    schema = build_schema(pl.DataFrame({"it": pl.Series(shops * 3, dtype=pl.Enum(shops))}))
    assert schema.levels == [100]


def test_each_code_has_category_name():
    encoder = build_schema(make_frame(["b", "b", None, "a"])).encoders[0]
    assert encoder.get_categories(0) == ["b", "a", None]


@pytest.mark.parametrize("n_others", [0, 30], ids=["few", "many"])
@pytest.mark.parametrize(
    ("fitted", "served", "expected"),
    [
        (["Porto", "St. Louis", "USA"], ["Porto.", "st louis", "U.S.A.", '"Porto"'], [0, 1, 2, 0]),
        (["Coca-Cola", "O'Brien", "line 3"], ["coca cola", "O\u2019Brien", "Line_3."], [0, 1, 2]),
        (["a.b", "ab"], ["A.B", "AB", "a-b"], [0, 1, np.nan]),
        (["15", "A", "C", "x 1"], ["1.5", "-15", "A-", "C#", "C++", "x -1", "?"], [np.nan] * 7),
    ],
)
def test_punctuation_is_ignored_unless_significant(fitted, served, expected, n_others):
    schema = build_schema(make_frame(fitted * 3, "category"))
    codes = encode_frame(schema, make_frame(served + [f"other {n}" for n in range(n_others)]))
    np.testing.assert_array_equal(codes[: len(served)], expected)


def test_long_run_of_punctuation_is_unknown_category():
    schema = build_schema(make_frame(["a", "b"] * 3))
    assert np.isnan(encode_frame(schema, make_frame([" ." * 100_000]))).all()


def test_rare_level_among_few_is_not_stored():
    X = make_frame(["red"] * 30 + ["Red ", "ann@example.org", "bob@example.org"] + [None] * 30)
    schema = build_schema(X[:33], X[33:])
    assert schema.encoders[0].get_categories(0) == ["red", None]
    assert encode_frame(schema, X)[29:34].tolist() == [0, 0, -1, -1, 1]

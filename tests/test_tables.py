"""Mixed-type data frames from pandas, polars and Arrow."""

import datetime as dt
import io
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
from belrs import GABEL
from estimators import (
    assert_same,
    assert_same_fit,
    assert_valid_output,
    every_estimator,
    make_separated_classes,
)

LIBRARIES = {"pandas": lambda frame: frame, "polars": pl.from_pandas, "arrow": pa.table}
every_library = pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)


def make_orders(n_rows=240, seed=0):
    """A mixed table whose label is its `colour` column."""
    rng = np.random.default_rng(seed)
    color = rng.choice(["red", "green", "blue"], n_rows)
    frame = pd.DataFrame(
        {
            "price": np.where(rng.random(n_rows) < 0.1, np.nan, rng.integers(400, size=n_rows) / 4),
            "count": rng.integers(9, size=n_rows),
            "colour": color,
            "size": rng.choice(np.array(["S", "M", None]), n_rows),
            "gift": rng.random(n_rows) < 0.5,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=n_rows), "D"),
        }
    )
    return frame, np.char.upper(color)


def make_column(values, **options):
    return pd.DataFrame({"it": pd.Series(values, **options)})


@every_estimator
@every_library
def test_mixed_table_needs_no_preprocessing(make, convert):
    (X, y), (X_test, y_test) = make_orders(), make_orders(seed=1)
    model = make().fit(convert(X), y)
    assert model.score(convert(X_test), y_test) > 0.95
    assert model.feature_names_in_.tolist() == list(X)
    assert model.feature_importances_.shape == (6,)
    assert model.feature_importances_.argmax() == 2
    assert_same(model.predict_proba(X_test), make().fit(X, y).predict_proba(convert(X_test)))
    pd.testing.assert_frame_equal(X, make_orders()[0])


READERS = {
    "pandas": pd.read_csv,
    "nullable": lambda file: pd.read_csv(file, dtype_backend="numpy_nullable"),
    "arrow-backed": lambda file: pd.read_csv(file, engine="pyarrow", dtype_backend="pyarrow"),
    "objects": lambda file: pd.read_csv(file, parse_dates=["day"]).astype(object),
    "categories": lambda file: pd.read_csv(file, dtype={"colour": "category", "size": "category"}),
    "polars": pl.read_csv,
    "polars categories": lambda file: pl.read_csv(
        file,
        try_parse_dates=True,
        schema_overrides={"colour": pl.Categorical, "size": pl.Categorical},
    ),
    "arrow": pyarrow.csv.read_csv,
    "arrow chunks": lambda file: pyarrow.csv.read_csv(
        file,
        pyarrow.csv.ReadOptions(block_size=1000),
        convert_options=pyarrow.csv.ConvertOptions(auto_dict_encode=True, strings_can_be_null=True),
    ),
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
@pytest.mark.parametrize("n_rows", [240, 2400])
def test_all_csv_readers_give_same_model(read, n_rows):
    def round_trip_csv(frame):
        return read(io.BytesIO(frame.to_csv(index=False).encode()))

    X, y = make_orders(n_rows)
    X = X.assign(gift=X.gift.astype("boolean").mask(X.index % 9 == 0), empty=np.nan)
    model = GABEL(random_state=0).fit(X, y)
    expected = model.predict_proba(X)
    assert_same(GABEL(random_state=0).fit(round_trip_csv(X), y).predict_proba(X), expected)
    assert_same(model.predict_proba(round_trip_csv(X)), expected)
    # A one-row file has other dtypes, since a missing value makes its column entirely null.
    for row in range(12):
        assert_same(model.predict_proba(round_trip_csv(X[row : row + 1])), expected[row : row + 1])
    assert model.predict(round_trip_csv(X)[:0]).shape == (0,)


@every_estimator
def test_lists_and_object_arrays_accept_text(make):
    X, y = make_orders()
    assert_same_fit(make, (X, y), (X.to_numpy(), y))
    assert_same_fit(make, (X.iloc[:, :4], y), (X.iloc[:, :4].to_numpy().tolist(), y))
    assert_same_fit(make, (X[["colour"]], y), (X[["colour"]].to_numpy(str), y))


@every_estimator
@every_library
def test_numeric_frame_matches_array(make, convert):
    X, y = make_separated_classes()
    assert_same_fit(make, (convert(pd.DataFrame(X, columns=list("abcd"))), y), (X, y))


@every_estimator
@pytest.mark.parametrize("missing_value", [None, np.nan, pd.NA, "", " "])
def test_missing_category_is_predictive(make, missing_value):
    X, y = (
        make_column(["a", "b", missing_value, missing_value] * 30, dtype=object),
        [0, 0, 1, 1] * 30,
    )
    assert make().fit(X, y).predict(make_column([None, "a", "b"])).tolist() == [1, 0, 0]


@every_library
def test_missing_number_is_predictive(convert):
    y = np.arange(200) % 2
    X = convert(make_column(np.where(y, np.nan, np.random.default_rng(0).normal(size=200))))
    assert GABEL(random_state=0).fit(X, y).score(X, y) == 1


@every_estimator
@every_library
@pytest.mark.parametrize("columns", [["count", "colour"], ["count", "price"]])
def test_column_empty_in_training_is_ignored(make, convert, columns):
    X, y = make_orders()
    X = X[columns].assign(notes=np.nan)
    model = make().fit(convert(X), y)
    assert model.feature_importances_[2] == 0
    for notes in ("urgent", 3.5, None):
        filled = convert(X.assign(notes=notes))
        assert_same(model.predict_proba(filled), model.predict_proba(convert(X)))


@every_estimator
@every_library
def test_predict_accepts_unseen_categories_and_new_missing_values(make, convert):
    X, y = make_orders()
    model = make().fit(X, y)
    changed = convert(X.assign(size="XXL", count=None, gift=None, day=pd.NaT))
    assert_valid_output(model, changed)
    assert model.score(changed, y) > 0.9
    assert_valid_output(model, convert(X.assign(colour=None)))


@every_estimator
@every_library
def test_category_order_and_dtype_do_not_matter(make, convert):
    X, y = make_orders()
    model = make().fit(X.astype({"colour": "category", "count": "category"}), y)
    expected = model.predict_proba(X)
    for dtypes in [
        {"colour": pd.CategoricalDtype(["red", "pink", "green", "blue"], ordered=True)},
        {"colour": object, "count": float, "gift": int},
        {"colour": "string", "count": str, "price": "Float32"},
        {"count": "category", "price": "category"},
    ]:
        # polars has no categories of numbers.
        frame = X.astype(dtypes)
        assert_same(model.predict_proba(frame if "price" in dtypes else convert(frame)), expected)


@every_estimator
@every_library
@pytest.mark.parametrize("columns", [slice(None), slice(2)], ids=["mixed", "numbers"])
def test_columns_are_matched_by_name(make, convert, columns):
    X, y = make_orders()
    X = X.iloc[:, columns]
    model = make().fit(X, y)
    shuffled = convert(X.assign(extra=1.0).iloc[:, ::-1])
    assert_same(model.predict_proba(shuffled), model.predict_proba(X))
    with pytest.raises(ValueError, match=r"lacks .*'count'; it has 'Count'"):
        model.predict(convert(X.rename(columns={"count": "Count"})))


def test_non_string_column_names_are_matched():
    X, y = make_separated_classes()
    model = GABEL(random_state=0).fit(pd.DataFrame(X), y)
    assert not hasattr(model, "feature_names_in_")
    assert_same(model.predict_proba(pd.DataFrame(X)[[2, 0, 3, 1]]), model.predict_proba(X))


def test_array_input_after_frame_fit_warns():
    X, y = make_orders()
    numbers, mixed = GABEL().fit(X[["price", "count"]], y), GABEL().fit(X[["colour", "count"]], y)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        predicted = numbers.predict(X[["price", "count"]].to_numpy())
    assert_same(predicted, numbers.predict(X))
    with (
        pytest.warns(UserWarning, match="feature names"),
        pytest.raises(ValueError, match="column 'colour' should hold text"),
    ):
        mixed.predict(np.ones((3, 2)))
    assert not hasattr(numbers.fit(*make_separated_classes()), "feature_names_in_")


@every_estimator
@every_library
def test_numbers_as_text_are_parsed_unless_categorical(make, convert):
    X, y = make_column(["3,5", "2,25", "7", "?"] * 12), np.arange(48) % 4 == 2
    assert_same_fit(make, (convert(X), y), (make_column([3.5, 2.25, 7, None] * 12), y))
    declared = convert(X.astype("category"))
    assert "it=3,5" in make().fit(declared, y).get_stimulus_names()


@pytest.mark.parametrize(
    "values",
    [
        ["1st", "2nd", "3rd"],
        ["10-19", "20-29", "30+"],
        ["36 months", "60 months"],
        ["A", "B", "C", "7"],
        ["may", "june"],
        [f"{prefix}{n}" for n in range(20) for prefix in ("", "1", "PC 1")],
    ],
)
def test_categories_may_contain_digits(values):
    X, y = make_column(values * 12), np.arange(len(values) * 12) % len(values) == 0
    assert GABEL(random_state=0).fit(X, y).score(X, y) == 1


@every_estimator
@every_library
def test_changed_column_type_error_names_column(make, convert):
    X, y = make_orders()
    model = make().fit(convert(X), y)
    for name, value in [("price", "cheap"), ("count", "3"), ("day", 5), ("price", X.day)]:
        with pytest.raises(ValueError, match=f"column '{name}' should hold"):
            model.predict(convert(X.assign(**{name: value})))


@every_estimator
@every_library
def test_infinity_error_names_column(make, convert):
    X, y = make_orders()
    invalid = convert(X.assign(count=np.inf))
    with pytest.raises(ValueError, match="column 'count' contains infinity"):
        make().fit(invalid, y)
    with pytest.raises(ValueError, match="column 'count' contains infinity"):
        make().fit(X.iloc[:, ::-1], y).predict(invalid)


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (
            make_column([dt.date(2024, 1, 5), "x"]),
            ValueError,
            "'it' mixes dates and text, such as 'x'",
        ),
        (make_column([1j, 2j]), ValueError, "'it' holds complex"),
        (make_column([[1], [2]]), TypeError, "'it' holds nested"),
        (pl.DataFrame({"it": [[1], [2]]}), TypeError, "'it' holds nested"),
        (pl.LazyFrame({"it": [1, 2]}), TypeError, "collect"),
        (pd.DataFrame([[1, 2], [3, 4]], columns=["it", "it"]), ValueError, "'it'"),
        (make_column(["01/02/2024", "03/02/2024"]), ValueError, "'it' holds dates.*'01/02/2024'"),
    ],
)
def test_fit_rejects_invalid_columns(X, error, message):
    with pytest.raises(error, match=message):
        GABEL().fit(X, [0, 1])


@every_estimator
@every_library
def test_case_and_whitespace_variants_match_category(make, convert):
    model = make().fit(*make_orders())
    row = make_orders(1)[0]
    scores = [
        model.decision_function(convert(row.assign(colour=spelling))).tolist()
        for spelling in ["red", " red", "Red", "RED\u00a0", "pink"]
    ]
    assert scores[0] == scores[1] == scores[2] == scores[3] != scores[4]


@every_estimator
def test_variants_seen_in_training_stay_distinct(make):
    model = make().fit(make_column(["ms", "Ms", "ms "] * 30), [0, 1, 2] * 30)
    assert model.predict(make_column(["ms", "Ms", "ms ", " Ms"])).tolist() == [0, 1, 2, 1]


def test_rare_variant_is_not_mapped_to_common_category():
    values = [*list("abcdefghijklmnopqrst") * 5, "A"]
    model = GABEL(n_units=0).fit(make_column(values), np.arange(101) % 2)
    common, rare, unknown = model.stimuli(make_column(["a", "A", "new"])).tolist()
    assert common != rare == unknown


@every_estimator
@every_library
def test_id_column_does_not_degrade_model(make, convert):
    (X, y), (X_test, y_test) = make_orders(5000), make_orders(seed=1)
    model = make().fit(convert(X.assign(id=[f"order-{n}" for n in range(5000)])), y)
    X_test = X_test.assign(id=[f"order-{n}" for n in range(4900, 5140)])
    assert sum(name.startswith("id") for name in model.get_stimulus_names()) <= 1
    assert model.score(X_test, y_test) > 0.95


def test_only_most_frequent_categories_get_inputs():
    values = [f"shop {n}" for n in range(1000)] * 3 + ["shop 999"] * 1000
    X, y = make_column(values), np.arange(4000) >= 3000
    model = GABEL(n_units=0, random_state=0).fit(X, y)
    assert model.stimuli(X[:1]).shape == (1, 256)
    assert model.score(X, y) > 0.99


@every_estimator
@every_library
def test_dates_work_at_any_resolution(make, convert):
    timestamps = pd.Series(pd.date_range("2024-03-01 12:00", periods=100, freq="250ms"))
    y = np.arange(100) >= 50
    model = make().fit(convert(make_column(timestamps)), y)
    assert model.score(make_column(timestamps), y) > 0.9
    zoned = timestamps.dt.tz_localize("UTC")
    expected = model.decision_function(make_column(timestamps))
    for equivalent in [*map(timestamps.dt.as_unit, ["ms", "us", "ns"]), zoned, zoned.astype(str)]:
        assert_same(model.decision_function(convert(make_column(equivalent))), expected)
    assert_same(model.decision_function(make_column(zoned, dtype=object)), expected)


@every_library
@pytest.mark.parametrize("form", [pd.Series, str, object, "category"])
def test_zoned_and_naive_times_are_not_interchangeable(convert, form):
    tokyo = pd.Series(pd.date_range("2024-03-01", periods=12, freq="h", tz="Asia/Tokyo").repeat(4))
    utc, naive, y = tokyo.dt.tz_convert("UTC"), tokyo.dt.tz_localize(None), np.arange(48) >= 24

    def make_table(times):
        return make_column(times.astype(form)) if form is not pd.Series else make_column(times)

    def convert_times(times):
        return make_table(times) if form == "category" else convert(make_table(times))

    model = GABEL(random_state=0).fit(convert_times(tokyo), y)
    for equivalent in utc, tokyo.dt.tz_convert("America/Lima"):
        assert_same(
            model.predict_proba(convert_times(equivalent)), model.predict_proba(make_column(tokyo))
        )
    for X in convert_times(naive), convert(make_column(naive)):
        with pytest.raises(ValueError, match="column 'it' had a time zone in training"):
            model.predict(X)
    assert_valid_output(model, make_column([pd.NaT]))
    with pytest.raises(ValueError, match="column 'it' had no time zone in training"):
        GABEL().fit(convert_times(naive), y).predict(convert_times(tokyo))
    assert GABEL().fit(convert_times(utc), y).score(convert_times(utc.dt.tz_localize(None)), y) == 1


def test_fit_rejects_mixed_zoned_and_naive_times():
    with pytest.raises(ValueError, match="column 'it' mixes times with a zone and times without"):
        GABEL().fit(make_column(["2024-03-01 10:00+09:00", "2024-03-01 10:00"]), [0, 1])


@pytest.mark.parametrize("n_rows", [240, 4800])
@pytest.mark.parametrize(
    "text_type",
    [
        pa.string(),
        pa.string_view(),
        pa.binary(),
        pa.dictionary(pa.int8(), pa.string()),
        pa.dictionary(pa.uint32(), pa.string_view()),
    ],
    ids=str,
)
def test_arrow_batches_and_chunks_accept_any_text_type(text_type, n_rows):
    def make_batch(part):
        size = pa.array(part["size"].tolist(), pa.string(), from_pandas=True)
        if pa.types.is_dictionary(text_type):
            # Each batch has its own dictionary, with the null in it.
            encoded = size.dictionary_encode("encode")
            parts = (
                encoded.indices.cast(text_type.index_type),
                encoded.dictionary.cast(text_type.value_type),
            )
            size = pa.DictionaryArray.from_arrays(*parts)
        rest = pa.RecordBatch.from_pandas(part.drop(columns="size"), preserve_index=False)
        return rest.add_column(3, "size", size if size.type == text_type else size.cast(text_type))

    X, y = make_orders(n_rows)
    chunked = pa.Table.from_batches(
        make_batch(X[start : start + 120]) for start in range(0, n_rows, 120)
    )
    model = GABEL(n_units=0, random_state=0).fit(X, y)
    expected = model.predict_proba(X)
    assert_same(GABEL(n_units=0, random_state=0).fit(chunked, y).predict_proba(X), expected)
    assert_same(model.predict_proba(make_batch(X).select([5, 4, 3, 2, 1, 0])), expected)
    assert_same(model.predict_proba(chunked.slice(7)), expected[7:])


def test_merged_arrow_dictionaries_may_exceed_index_type():
    parts = [
        make_column([f"{part}{n % 100}" for n in range(300)], dtype="category") for part in "xy"
    ]
    X, y = pa.concat_tables(map(pa.table, parts)), np.arange(600) >= 300
    assert GABEL(n_units=0, random_state=0).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    "X",
    [
        pl.DataFrame({"it": pl.Series([None, *range(1, 60)], dtype=pl.Int128)}),
        pl.DataFrame({"it": pl.Series([None, *range(1, 60)]).cast(pl.Decimal(30, 2))}),
        pa.table({"it": pa.array([None, *range(1, 60)], pa.uint64())}),
        pa.table({"it": pa.array(np.float16([np.nan, *range(1, 60)]))}),
        make_column([None, *range(1, 60)], dtype="UInt8"),
        make_column(["nan", *range(1, 60)], dtype=object),
        make_column([np.nan, *range(1, 60)], dtype="Sparse[float]"),
    ],
)
def test_numeric_dtypes_give_same_model(X):
    y = np.arange(60) > 30
    assert_same_fit(partial(GABEL, random_state=0), (X, y), (make_column([None, *range(1, 60)]), y))


@every_library
@pytest.mark.parametrize(
    "value",
    [
        lambda n: dt.date(1500 + 10 * n, 1, 1),
        lambda n: dt.time(n // 4, n % 4 * 15),
        lambda n: f"{n // 4:02}:{n % 4 * 15:02}",
        lambda n: dt.timedelta(milliseconds=n),
        lambda n: Decimal(n) / 4,
    ],
    ids=["date", "time", "time as text", "duration", "decimal"],
)
def test_other_ordered_types_are_numeric(convert, value):
    X = make_column([*map(value, range(0, 80, 2)), None])
    model = GABEL(random_state=0).fit(convert(X), np.arange(41) >= 20)
    X_test = make_column([value(5), value(71)])
    assert model.predict(convert(X_test)).tolist() == [False, True]
    assert_same(model.predict_proba(convert(X_test)), model.predict_proba(X_test))


def test_period_interval_and_sparse_columns_are_learned():
    y = np.arange(60) >= 30
    for values in [
        pd.period_range("2020-01", periods=60, freq="M"),
        pd.cut(np.arange(60), 4),
        pd.arrays.SparseArray(y * 2.0, fill_value=0),
    ]:
        assert (
            GABEL(random_state=0).fit(make_column(values), y).score(make_column(values), y) > 0.95
        )

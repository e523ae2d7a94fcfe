"""Arrays and sparse matrices, in every memory layout and with extreme values."""

import datetime as dt

import numpy as np
import pytest
from belrs import GABEL
from belrs._tables import read_table
from belrs._tables.values import to_seconds
from estimators import (
    assert_same,
    assert_same_fit,
    assert_valid_output,
    every_estimator,
    make_separated_classes,
)
from scipy import sparse


def make_unaligned(X):
    copy = np.frombuffer(bytearray(X.nbytes + 1), X.dtype, offset=1).reshape(X.shape)
    copy[:] = X
    assert not copy.flags.aligned
    return copy


def make_read_only(X):
    copy = X.copy()
    copy.flags.writeable = False
    return copy


def make_record_field(X):
    records = np.zeros(X.shape, [("flag", "u1"), ("value", "f8")])
    records["value"] = X
    return records["value"]


def make_sparse_with_duplicates(X):
    halves = sparse.csr_array(X / 2)
    parts = np.repeat(halves.data, 2), np.repeat(halves.indices, 2), halves.indptr * 2
    return sparse.csr_array(parts, shape=X.shape)


CONVERTERS = {
    "fortran": np.asfortranarray,
    "sliced": lambda X: np.repeat(np.repeat(X, 2, 0), 3, 1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": make_read_only,
    "unaligned": make_unaligned,
    "record field": make_record_field,
    "lists": np.ndarray.tolist,
    "masked": np.ma.masked_array,
    "duplicates": make_sparse_with_duplicates,
    **{
        dtype: lambda X, dtype=dtype: X.astype(dtype)
        for dtype in [">f8", ">i4", "f2", "f4", "longdouble", "i1", "u2", "i8", "u8", "object"]
    },
    **{
        name: getattr(sparse, name)
        for name in ["csr_array", "csr_matrix", "csc_array", "coo_matrix", "lil_array"]
    },
}


@every_estimator
@pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)
def test_any_layout_gives_same_result_and_is_not_modified(make, convert):
    X, y = make_separated_classes(60)
    X = np.abs(np.round(X))
    converted = convert(X)
    assert_same_fit(make, (X, y), (converted, y))
    assert_same(make().fit(X, y).predict(converted), make().fit(X, y).predict(X))
    np.testing.assert_array_equal(
        converted.toarray() if sparse.issparse(converted) else converted, X
    )


@every_estimator
def test_booleans_and_memory_maps_fit_as_floats(make, tmp_path):
    X, y = make_separated_classes()
    assert_same_fit(make, (X > 3, y), ((X > 3).astype(float), y))
    np.save(tmp_path / "X.npy", X)
    assert_same_fit(make, (np.load(tmp_path / "X.npy", mmap_mode="r"), y), (X, y))


@every_estimator
def test_none_and_masked_cells_are_missing(make):
    X, y = make_separated_classes()
    is_missing = np.random.default_rng(0).random(X.shape) < 0.1
    expected = np.where(is_missing, np.nan, X), y
    assert_same_fit(make, (np.ma.masked_array(X, is_missing), y), expected)
    assert_same_fit(make, (list(np.ma.masked_array(X, is_missing)), y), expected)
    assert_same_fit(make, (np.where(is_missing, None, X).tolist(), y), expected)


@pytest.mark.parametrize(
    ("dtype", "missing_value"), [("M8[ns]", "NaT"), ("m8[D]", "NaT"), ("U1", "")]
)
def test_masked_dates_and_text_are_missing(dtype, missing_value):
    X, y = make_separated_classes()
    X = np.where(X > 3, "a", "b") if dtype == "U1" else (X * 100).astype(int).astype(dtype)
    is_missing = np.random.default_rng(0).random(X.shape) < 0.1
    masked, plain = (
        np.ma.masked_array(X, is_missing),
        np.where(is_missing, np.array(missing_value, dtype), X),
    )
    assert_same(
        GABEL(random_state=0).fit(plain, y).stimuli(masked),
        GABEL(random_state=0).fit(masked, y).stimuli(plain),
    )


@pytest.mark.parametrize("kind", ["M", "m"])
@pytest.mark.parametrize("unit", ["Y", "M", "W", "D", "25s", "s", "7ms", "ns", "ps", "as"])
def test_dates_and_durations_convert_over_full_int64_range(kind, unit):
    ticks = np.array([-(2**63) + 1, -(2**40), 0, 2**40, 2**63 - 1, -(2**63)])
    X = ticks.view(f"{kind}8[{unit}]")[:, None]
    seconds = to_seconds(X[:, 0])
    assert np.isnan(seconds[-1])
    np.testing.assert_allclose(seconds[:-1], ticks[:-1] * (seconds[3] / 2**40), rtol=1e-9)
    model = GABEL(random_state=0).fit(X, [0, 0, 0, 1, 1, 1])
    assert_valid_output(model, X)
    assert model.explain(X).data.shape == X.shape


@pytest.mark.parametrize("unit", ["Y", "M", "3M", "W", "D", "h", "25s", "7ms", "us"])
def test_dates_convert_to_same_seconds_as_datetime(unit):
    dates = np.arange(-600, 600, 7).astype(f"M8[{unit}]")
    expected = [
        (date - dt.datetime(1970, 1, 1)).total_seconds() for date in dates.astype("M8[us]").tolist()
    ]
    np.testing.assert_allclose(to_seconds(dates), expected, rtol=0, atol=1e-15)
    assert_same(to_seconds(dates), to_seconds(dates.astype("M8[us]")))


def test_sparse_matrix_arrays_are_not_copied():
    X = sparse.csr_array(make_separated_classes()[0].astype(np.float32))
    assert X.indices.dtype == np.int32
    assert all(
        map(np.shares_memory, read_table(X).matrix, [X.data, X.indices, X.indptr], strict=False)
    )


@every_estimator
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_infinity_error_names_column(make, convert):
    X, y = make_separated_classes()
    model = make().fit(X, y)
    X[17, 2] = -np.inf
    with pytest.raises(ValueError, match="column 2 contains infinity"):
        make().fit(convert(X), y)
    with pytest.raises(ValueError, match="column 2 contains infinity"):
        model.predict(convert(X))


@every_estimator
@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1e300, 0), (1, 1.7e9)])
def test_accuracy_is_invariant_to_scale_and_offset(make, scale, offset):
    (X, y), (unseen, expected_labels) = make_separated_classes(), make_separated_classes(seed=1)
    factors, offsets = np.array([scale, 1, scale, 1]), np.array([offset, offset, 0, 0])
    model = make().fit(X * factors + offsets, y)
    baseline_score = make().fit(X, y).score(unseen, expected_labels)
    assert model.score(unseen * factors + offsets, expected_labels) == pytest.approx(
        baseline_score, abs=0.02
    )


@every_estimator
def test_constant_and_duplicate_columns_keep_accuracy(make):
    def pad_columns(X):
        return np.column_stack([X, np.full(len(X), 14.62), X[:, :2]])

    (X, y), (unseen, expected_labels) = make_separated_classes(), make_separated_classes(seed=1)
    model = make().fit(np.tile(pad_columns(X), (3, 1)), np.tile(y, 3))
    assert model.score(pad_columns(unseen), expected_labels) > 0.95
    assert model.feature_importances_[4] == 0
    shifted = pad_columns(unseen)
    shifted[:, 4] = 15
    assert_same(model.predict_proba(shifted), model.predict_proba(pad_columns(unseen)))


@every_estimator
def test_column_empty_in_training_is_ignored(make):
    X, y = make_separated_classes()
    emptied = np.where([False, False, False, True], np.nan, X)
    model = make().fit(emptied, y)
    assert_same(model.predict_proba(X), model.predict_proba(emptied))


@every_estimator
def test_extreme_and_missing_values_give_valid_output(make):
    model = make().fit(*make_separated_classes())
    values = [1e308, -1e308, 1e40, 5e-324, np.nan, 0]
    assert_valid_output(model, np.random.default_rng(0).choice(values, (300, 4)))


@every_estimator
def test_row_scores_are_identical_in_any_batch(make):
    model = make().fit(*make_separated_classes(400, n_columns=19))
    X = make_separated_classes(3000, n_columns=19, seed=1)[0]
    for method in (model.decision_function, model.predict_proba):
        batch_output = method(X)
        assert_same(np.vstack([method(row[None]) for row in X[:70]]), batch_output[:70])
        assert_same(method(X[13:1000]), batch_output[13:1000])


@every_estimator
def test_wrong_shapes_are_rejected(make):
    X, y = make_separated_classes()
    model = make().fit(X, y)
    assert model.predict(X[:0]).shape == (0,)
    with pytest.raises(ValueError, match="Reshape your data"):
        model.predict(X[0])
    with pytest.raises(ValueError, match=r"X has 3 features, but \w+ is expecting 4"):
        model.predict(X[:, :3])
    with pytest.raises(ValueError, match="X has 150 rows and y has 149"):
        model.fit(X, y[1:])
    with pytest.raises(ValueError, match="dim 3"):
        model.fit(X[:, :, None], y)

"""Label types and containers, sample weights and class weights."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from belrs import GABEL
from estimators import (
    CLASSIFIER_FACTORIES,
    assert_same,
    assert_valid_output,
    every_estimator,
    make_separated_classes,
)

STRING_LABELS = ["ant", "bee", "cat"]
CONTAINERS = {
    "list": list,
    "array": np.array,
    "objects": lambda labels: np.array(labels, object),
    "pandas": pd.Series,
    "nullable": lambda labels: pd.Series(labels).convert_dtypes(),
    "extension array": pd.array,
    "category": lambda labels: pd.Series(labels, dtype="category"),
    "polars": lambda labels: pl.Series(labels, strict=False),
    "xarray": lambda labels: xr.DataArray(np.array(labels, object)),
    "arrow": lambda labels: pa.chunked_array([labels]),
}
every_container = pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)


@every_estimator
@every_container
@pytest.mark.parametrize(
    "names",
    [STRING_LABELS, [False, True], [3, 10, 500], [-1, 1], [0, 2**62 + 1], [1.0, 4.0]],
    ids=str,
)
def test_predict_returns_original_labels(make, container, names):
    X, y = make_separated_classes(60, len(names))
    model = make().fit(X[::-1], container([names[label] for label in y[::-1]]))
    assert model.classes_.tolist() == names
    predicted = model.predict(X).tolist()
    assert predicted == [names[label] for label in make().fit(X[::-1], y[::-1]).predict(X)]
    assert model.score(X, container(predicted)) == 1
    assert isinstance(predicted[0], (int, float) if names == [1.0, 4.0] else type(names[0]))


@every_estimator
@pytest.mark.parametrize("variant", [" caf\u00e9 ", "CAF\u00c9", "cafe\u0301", "\uff43af\u00e9"])
def test_similar_labels_stay_distinct_with_warning(make, variant):
    X, y = make_separated_classes()
    labels = np.array(["caf\u00e9", variant, "tea"])[y]
    with pytest.warns(UserWarning, match="fitted as two classes") as warning_records:
        model = make().fit(X, labels)
    assert ascii(variant) in str(warning_records[0].message)
    assert warning_records[0].filename == __file__
    assert model.score(X, labels) > 0.95


@pytest.mark.filterwarnings("error")
def test_single_letter_labels_differing_in_case_do_not_warn():
    X, y = make_separated_classes()
    assert GABEL().fit(X, np.array(["A", "a", "b"])[y]).classes_.tolist() == ["A", "a", "b"]


@every_estimator
def test_unused_categories_are_not_classes(make):
    X, y = make_separated_classes()
    labels = pd.Categorical.from_codes(y + 1, ["unused", "z", "y", "x"])
    assert make().fit(X, pd.Series(labels)).classes_.tolist() == ["x", "y", "z"]


@every_estimator
@every_container
@pytest.mark.parametrize(
    "labels", [["a", "b", None], ["a", "b", ""], [1, 2, None], [True, False, None]]
)
def test_fit_rejects_missing_label(make, container, labels):
    with pytest.raises(ValueError, match=r"missing label .* row 2"):
        make().fit(np.eye(3), container(labels))


@every_estimator
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", "b", np.nan], "missing label"),
        (np.ma.masked_equal([1, 2, 3], 3), "missing label"),
        ([0.5, 1, 2], "continuous.*GABELRegressor"),
        ([np.inf, 1, 2], "continuous"),
        (["a", 1, 2], "Unknown label type: y holds int and str"),
        (["a", "a", "a"], "one class, 'a'"),
        (np.eye(3), "1d array.*MultiOutputClassifier"),
    ],
)
def test_fit_rejects_invalid_labels(make, y, message):
    with pytest.raises(ValueError, match=message):
        make().fit(np.eye(3), y)


@every_estimator
def test_fit_accepts_single_row_class(make):
    X, y = make_separated_classes()
    y[0] = 9
    model = make().fit(X, y)
    assert model.classes_.tolist() == [0, 1, 2, 9]
    assert model.score(*make_separated_classes(seed=1)) > 0.9
    assert_valid_output(make().fit([[0], [1]], [0, 1]), X[:, :1])


@every_estimator
def test_rare_class_at_end_of_sorted_table_is_learned(make):
    X, y = make_separated_classes(60_000)
    rows = np.concatenate([np.flatnonzero(y == 0), np.flatnonzero(y == 1), 2 + 3 * np.arange(8)])
    model = make(class_weight="balanced").fit(X[rows], y[rows])
    assert model.score(*make_separated_classes(seed=1)) > 0.9


@every_estimator
def test_zero_weight_row_is_ignored(make):
    X, y = make_separated_classes()
    X = pd.DataFrame(X).assign(shop=np.where(y == 0, "north", "south"))
    weights = np.random.default_rng(0).choice([0, 0.5, 2], 150)
    mask = weights > 0
    X.loc[~mask, [0, "shop"]] = [1e9, "closed"]
    y[~mask] = 1
    weighted = make().fit(X, y, weights)
    filtered = make().fit(X[mask], y[mask], weights[mask])
    assert_same(weighted.predict_proba(X), filtered.predict_proba(X))


@every_estimator
def test_binary_weights_select_rows(make):
    X, y = make_separated_classes()
    mask = np.arange(150) % 5 > 0
    selected, filtered = make().fit(X, y, mask), make().fit(X[mask], y[mask])
    np.testing.assert_allclose(selected.predict_proba(X), filtered.predict_proba(X), atol=1e-9)


@every_estimator
@pytest.mark.parametrize("zero_class", [0, 1, 2])
def test_zero_weight_class_keeps_probability_column(make, zero_class):
    X, y = make_separated_classes()
    mask = y != zero_class
    expected = make().fit(X[mask], y[mask], np.ones(100)).predict_proba(X)
    for model in (make().fit(X, y, mask), make(class_weight={zero_class: 0}).fit(X, y)):
        assert_valid_output(model, X)
        np.testing.assert_allclose(
            model.predict_proba(X), np.insert(expected, zero_class, 0, axis=1)
        )


@every_estimator
def test_weights_shift_boundary_and_are_scale_invariant(make):
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    X = np.column_stack([rng.normal(y), rng.normal(size=400)])
    weights = np.where(y, 8.0, 1.0)
    model = make().fit(X, y, weights)
    assert model.predict(X).mean() > make().fit(X, y).predict(X).mean() + 0.05
    for equivalent in (make().fit(X, y, weights * 2.0**-900), make(class_weight={1: 8}).fit(X, y)):
        assert_same(equivalent.predict_proba(X), model.predict_proba(X))


@every_estimator
def test_balanced_uses_weighted_class_totals(make):
    X, y = make_separated_classes(96, 2)
    weights = np.where(y, 4.0, 1.0) * np.tile([1, 1, 3, 3], 24)
    balanced = make(class_weight="balanced").fit(X, y, weights)
    manual = make().fit(X, y, weights / np.where(y, 4, 1))
    assert_same(balanced.predict_proba(X), manual.predict_proba(X))


@every_estimator
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1, -1, 1], "not negative"),
        ([1, 1, None, 1], "none missing"),
        (np.ma.masked_equal([1, 1, 2, 1], 2), "none missing"),
        ([1, 1, np.inf, 1], "finite"),
        ([1, 1, 1], "shape"),
        (list("abcd"), "must hold numbers"),
        ([0, 0, 0, 0], "zero in every class"),
        ([1, 0, 1, 0], "zero in all but one class"),
        ([1e308] * 4, "too large"),
    ],
)
def test_fit_rejects_invalid_weights(make, weights, message):
    with pytest.raises(ValueError, match=message):
        make().fit(np.eye(4), [0, 1, 0, 1], weights)


@every_estimator
@pytest.mark.parametrize("name", ["y", "sample_weight"])
def test_reordered_index_is_matched_by_position_with_warning(make, name):
    X, y = make_separated_classes()
    X, arrays = pd.DataFrame(X, index=np.arange(150)[::-1]), {"y": y, "sample_weight": y + 1}
    arguments, model = arrays | {name: pd.Series(arrays[name])}, make()
    for method in (model.fit, model.score):
        with pytest.warns(
            UserWarning, match=f"^{name} has the index of X in another"
        ) as warning_records:
            method(X, **arguments)
        assert warning_records[0].filename == __file__
    assert_same(model.predict_proba(X), make().fit(X, **arrays).predict_proba(X))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("index", [np.arange(150)[::-1], np.arange(150) + 9, list("abc") * 50])
def test_equal_or_unrelated_index_does_not_warn(index):
    X, y = make_separated_classes()
    X, y = pd.DataFrame(X, index=np.arange(150)[::-1]), pd.Series(y, index)
    assert GABEL().fit(X, y).score(X, y) > 0.95


def test_count_like_labels_suggest_regressor():
    rng = np.random.default_rng(0)
    X, make = rng.normal(size=(500, 2)), CLASSIFIER_FACTORIES["belpr"]
    with pytest.warns(UserWarning, match="counts.*GABELRegressor") as warning_records:
        make().fit(X, counts := rng.poisson(20, 500))
    assert warning_records[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        make().fit(X, counts.astype(str))
        make().fit(X, np.arange(500) % 50)


def test_score_rejects_masked_label():
    X, y = make_separated_classes()
    with pytest.raises(ValueError, match="missing label"):
        GABEL().fit(X, y).score(X, np.ma.masked_equal(y, 2))

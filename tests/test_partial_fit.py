"""BELPR and BELC on a stream of batches."""

import copy
import pickle

import belrs
import cloudpickle
import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from belrs import BELC, BELPR, reference
from estimators import assert_same, assert_valid_output, make_separated_classes
from hypothesis import given
from hypothesis import strategies as st
from reference_cases import assert_close, assert_weights, draw_problem, get_weights, seeds
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss

both_rules = pytest.mark.parametrize("rule", [BELPR, BELC])
CLASSES = [0, 1, 2]


def fit_in_batches(model, X, y, size=1, classes=None, weights=None):
    classes = np.unique(y) if classes is None else classes
    for start in range(0, len(y), size):
        rows = slice(start, start + size)
        model.partial_fit(X[rows], y[rows], classes, None if weights is None else weights[rows])
    return model


def assert_same_state(model, other):
    (fields, arrays), (other_fields, other_arrays) = model._export_state(), other._export_state()
    assert (fields, arrays.keys()) == (other_fields, other_arrays.keys())
    for name, array in arrays.items():
        assert_same(array, other_arrays[name])


@both_rules
@given(draw_problem(most_classes=9), st.integers(1, 20), seeds)
def test_stream_matches_reference(rule, problem, size, seed):
    X, y = problem.X, problem.y
    batches = [
        (X[start : start + size], y[start : start + size]) for start in range(0, len(y), size)
    ]
    expected = reference.train_stream(batches, y.max() + 1, rule=rule.__name__.lower(), seed=seed)
    assert_weights(fit_in_batches(rule(random_state=seed), X, y, size), expected, 1e-9)


@both_rules
@given(draw_problem(), seeds)
def test_first_batch_equals_one_epoch_of_fit(rule, problem, seed):
    X, y, weights = problem.X, problem.y, problem.row_weights
    fitted = problem.fit(rule(n_epochs=1, random_state=seed))
    model = rule(random_state=seed).partial_fit(X, y, np.unique(y), weights)
    assert_weights(model, get_weights(fitted))
    assert_close(model.feature_importances_, fitted.feature_importances_, 1e-6)


@both_rules
@pytest.mark.parametrize("size", [1, 500])
def test_stream_matches_fit_in_accuracy_and_calibration(rule, size):
    X, y = make_classification(8000, 8, n_clusters_per_class=1, flip_y=0.1, random_state=0)
    X, (train, test) = 1000 + 50 * X, (slice(6000), slice(6000, None))
    model = fit_in_batches(rule(random_state=0), X[train], y[train], size)
    fitted = rule(random_state=0).fit(X[train], y[train])
    assert_valid_output(model, X)
    assert model.score(X[test], y[test]) > fitted.score(X[test], y[test]) - 0.02
    stream_loss, fit_loss = (
        log_loss(y[test], estimator.predict_proba(X[test])) for estimator in (model, fitted)
    )
    assert stream_loss < 1.1 * fit_loss
    np.testing.assert_allclose(model.loss_curve_, fitted.loss_curve_[:, -1:], rtol=0.25)


@both_rules
@pytest.mark.parametrize("outlier", [1e4, -1e12, 1e308])
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_outlier_row_does_not_degrade_model(rule, outlier, start):
    X, y = make_separated_classes(600)
    model = rule(activation="identity", random_state=0)
    model.fit(X, y) if start == "fit" else model.partial_fit(X, y, CLASSES)
    model.partial_fit(np.full((1, 4), outlier), [0])
    assert model.score(X, y) > 0.97
    assert np.abs(model.stimuli(np.full((1, 4), outlier))).max() == pytest.approx(1)
    assert fit_in_batches(model, X, y, 50).score(X, y) > 0.97


@both_rules
def test_stream_adapts_to_scale_shift(rule):
    X, y = make_separated_classes(3000)
    model = rule(activation="identity", random_state=0).partial_fit(X[:100], y[:100], CLASSES)
    fit_in_batches(model, 1e6 * X, y, 10)
    assert np.quantile(np.abs(model.stimuli(1e6 * X)), 0.95) < 0.99
    assert model.score(1e6 * X, y) > 0.97


def make_shops(n_rows=1500):
    """`shop` and `size` determine the label. Shops appear gradually; early sizes are missing."""
    rng = np.random.default_rng(0)
    shop = rng.integers(0, np.minimum(1 + np.arange(n_rows) // 20, 5))
    names = np.array(["north", "south", "east", None, "west"], object)[shop]
    size = np.where(np.arange(n_rows) < 30, np.nan, rng.choice([1000.0, 1001.0], n_rows))
    late = np.where(np.arange(n_rows) < 50, None, rng.choice(["red", "blue"], n_rows))
    y = np.where(size == 1001, "large", np.where(shop % 2, "odd", "even"))
    return pd.DataFrame({"late": late, "shop": names, "size": size}), y


CONVERTERS = {
    "pandas": lambda frame: frame,
    "category": lambda frame: frame.astype({"shop": "category"}),
    "polars": pl.from_pandas,
    "records": lambda frame: frame.to_dict("records"),
}


@pytest.mark.parametrize("convert", CONVERTERS.values(), ids=CONVERTERS)
@pytest.mark.parametrize("size", [1, 25])
def test_late_categories_and_columns_are_learned(convert, size):
    frame, y = make_shops(600)
    model = fit_in_batches(BELPR(random_state=0), convert(frame), y, size)
    assert model.stimuli(frame).shape[1] == 2 + 5 + 1
    assert model.score(frame[100:], y[100:]) == 1
    assert model.feature_importances_.argmin() == 0
    assert list(model.feature_names_in_) == list(frame)


@pytest.mark.parametrize("start", ["fit", "partial_fit"])
@pytest.mark.parametrize("first", [["red", "blue"], ["red", "red"]])
def test_new_category_is_learned_from_single_category_batch(start, first):
    X, model = pd.DataFrame({"color": first}), BELPR(random_state=0)
    model.fit(X, [0, 1]) if start == "fit" else model.partial_fit(X, [0, 1], CLASSES[:2])
    model.partial_fit(pd.DataFrame({"color": ["pink"] * 3}), [1] * 3)
    assert model.stimuli(pd.DataFrame({"color": ["red", "pink"]}))[:, -1].tolist() == [-1, 1]
    assert model.orbitofrontal_weights_[1, -1] < 0


def test_id_column_gets_no_inputs():
    X, y = make_separated_classes(300)
    frame = pd.DataFrame(X).assign(id=[f"order {row}x" for row in range(300)])
    assert fit_in_batches(BELPR(), frame, y, 50).stimuli(frame).shape[1] == 5


@both_rules
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_copies_resume_identically(rule, start, tmp_path):
    frame, y = make_shops(300)
    model = rule(random_state=0)
    if start == "fit":
        model.fit(frame[:45], y[:45])
    else:
        fit_in_batches(model, frame[:45], y[:45], 5, np.unique(y))
    model.save(tmp_path / "model")
    copies = [belrs.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), copy.copy(model)]
    fit_in_batches(model, frame[45:], y[45:], 20)
    for other in copies:
        assert_same_state(fit_in_batches(other, frame[45:], y[45:], 20), model)


@both_rules
def test_partial_fit_continues_fit_and_fit_resets(rule):
    X, y = make_separated_classes()
    model = rule(random_state=0).fit(X, y)
    fitted = copy.deepcopy(model)
    model.partial_fit(X[:1], y[:1])
    assert 0 < np.abs(model.predict_proba(X) - fitted.predict_proba(X)).max() < 0.05
    assert_close(model.feature_importances_, fitted.feature_importances_, 0.05)
    assert_same_state(model.fit(X, y), fitted)


def test_invalid_batch_leaves_model_unchanged():
    X, y = make_separated_classes(30)
    model = BELPR(random_state=0).partial_fit(X, y, CLASSES)
    before = copy.deepcopy(model)
    for batch, message in [
        ((np.vstack([9 * X[1:], [0, 0, np.inf, 0]]), y), "column 2 contains infinity"),
        ((X[:, :3], y), "has 3 features, but BELPR is expecting 4"),
        ((X[0], y[:1]), "Expected 2D array"),
        ((X, y[1:]), "X has 30 rows and y has 29"),
        ((X[:0], y[:0]), "0 sample"),
        ((X, y + 1), "label 3, which is not among"),
        ((X, y.astype(str)), "label '0', which is not among"),
        ((X, np.where(y, y, np.nan)), "missing label"),
        ((X, y, [0, 1]), "not the same as the model's"),
        ((X, y, None, -y), "not negative"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*batch)
    for parameters, message in [
        ({"alpha": 1e6}, "diverged"),
        ({"gamma": 2}, "gamma must be between"),
        ({"beta": [1]}, "beta must be a float"),
        ({"class_weight": "balanced"}, "'balanced' is not supported for partial_fit"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.set_params(**parameters).partial_fit(X, y)
        model.set_params(**before.get_params())
    with pytest.raises(TypeError, match="each partition in turn"):
        model.partial_fit(da.from_array(X), y)
    assert_same_state(model, before)


def test_invalid_first_batch_leaves_estimator_unfitted():
    (X, y), model = make_separated_classes(30), BELC()
    for batch, message in [
        ((X, y), "classes must be passed on the first call"),
        ((X, 0 * y, [0]), "two or more classes"),
        ((X, y, 3), "classes must list every label"),
        ((X + np.inf, y, CLASSES), "infinity"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(*batch)
        assert not hasattr(model, "classes_")


@pytest.mark.parametrize("convert", [list, tuple, set, np.array, pd.Series])
def test_classes_accept_any_order_and_unseen_labels(convert):
    X, y = make_separated_classes(30, n_classes=2)
    model = fit_in_batches(
        BELPR(), X, np.array(["cat", "ant"])[y], 7, convert(["cat", "bee", "ant"])
    )
    assert model.classes_.tolist() == ["ant", "bee", "cat"]
    assert model.predict(X[:2]).tolist() == ["cat", "ant"]


@pytest.mark.parametrize("size", [1, 100])
def test_weights_are_normalized_across_batches(size):
    rng = np.random.default_rng(0)
    X, y = rng.choice([-1.0, 1.0], (3000, 1)), rng.integers(0, 2, 3000)
    model = BELPR(random_state=0)
    for favored in (0, 1):
        weights = np.where((X[:, 0] > 0) == (y == favored), 900.0, 100.0)
        assert fit_in_batches(clone(model), X, y, size, weights=weights).predict([[1]]) == favored
    by_class = fit_in_batches(clone(model).set_params(class_weight={1: 4}), X, y, size)
    assert_weights(fit_in_batches(model, X, y, size, weights=1.0 + 3 * y), get_weights(by_class))


def test_zero_weight_row_is_ignored():
    X, y = make_separated_classes(30)
    model = BELPR(random_state=0).partial_fit(X, y, CLASSES)
    assert_same_state(copy.deepcopy(model).partial_fit(9 * X, y, sample_weight=0 * y), model)


def test_class_excluded_from_fit_is_not_predicted_until_seen():
    X, y = make_separated_classes(600)
    model = BELPR(random_state=0).fit(X, y, sample_weight=y > 0)
    assert not model.partial_fit(X[1:3], y[1:3]).predict_proba(X)[:, 0].any()
    assert model.partial_fit(X, y).score(X, y) > 0.97


def test_streamed_model_predicts_on_dask():
    X, y = make_separated_classes()
    model = fit_in_batches(BELC(random_state=0), X, y, 50)
    lazy = pickle.loads(cloudpickle.dumps(model.predict_proba(da.from_array(X, (40, 4)))))
    assert_same(lazy.compute(), model.predict_proba(X))

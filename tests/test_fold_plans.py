"""Automatic fold plans, the networks for new subjects and times, `cv` and the `oob_` attributes."""

import pickle

import belrs
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dependent_tables import make_panel, make_series, make_visits
from estimators import (
    CLASSIFIER_FACTORIES,
    assert_same,
    compute_reference_outputs,
    create_regressor,
    make_separated_classes,
    make_smooth_regression,
)
from onnxruntime import InferenceSession
from sklearn.metrics import log_loss
from sklearn.metrics import root_mean_squared_error as rmse
from sklearn.model_selection import KFold, PredefinedSplit, TimeSeriesSplit

classifier = CLASSIFIER_FACTORIES["cortex"]
ID_FORMATS = {
    "text": lambda subjects: [f"P{subject:05d}" for subject in subjects],
    "integer": lambda subjects: subjects * 7919 % 10007,
}


def assert_calibrated(model, X, y, expected_loss):
    loss = log_loss(y, model.predict_proba(X))
    assert loss < 1.05 * expected_loss
    assert model.oob_loss_ == pytest.approx(loss, rel=0.15)


def compute_grouped_loss(X, y, subjects, train):
    model = classifier().fit(X[train], y[train], groups=subjects[train])
    assert model.cv_.plan == "groups"
    return log_loss(y[~train], model.predict_proba(X[~train]))


@pytest.mark.parametrize("n_visits", [3, 6])
@pytest.mark.parametrize("id_format", ID_FORMATS)
def test_new_subjects_are_calibrated_and_known_ones_recognized(id_format, n_visits):
    X, y, subjects = make_visits(1000, n_visits)
    is_later, is_known = np.arange(len(y)) % n_visits == 0, subjects < 400
    expected_loss = compute_grouped_loss(X, y, subjects, is_known)
    X["code"] = ID_FORMATS[id_format](subjects)
    train = np.random.default_rng(0).permutation(np.flatnonzero(is_known & ~is_later))
    model = classifier().fit(X.iloc[train], y[train])
    assert model.cv_[:2] == ("subject", "code")
    assert_calibrated(model, X[~is_known], y[~is_known], expected_loss)
    assert log_loss(y[is_known & is_later], model.predict_proba(X[is_known & is_later])) < 0.25


def test_rows_sorted_by_subject_are_held_out_in_blocks():
    X, y, subjects = make_visits(1000)
    train = subjects < 400
    model = classifier().fit(X[train].to_numpy(), y[train])
    assert model.cv_.plan == "row order"
    assert_calibrated(
        model, X[~train].to_numpy(), y[~train], compute_grouped_loss(X, y, subjects, train)
    )


def make_independent_tables():
    rng = np.random.default_rng(0)
    X, y = make_smooth_regression(1500)
    regions, ages = np.sort(rng.integers(6, size=1500)), rng.integers(18, 90, 1500)
    grid = np.indices((11, 11, 11)).reshape(3, -1).T
    return {
        "sorted by target": (X[y.argsort()], np.sort(y)),
        "sorted by feature": (X[X[:, 0].argsort()], y[X[:, 0].argsort()] + rng.normal(size=1500)),
        "sorted by category": (np.c_[X, regions], y + np.sin(5 * regions)),
        "integer measurement": (np.c_[X, ages], y + 2 * np.sin(ages / 8)),
        "grid": (grid, np.sin(grid[:, 0]) * grid[:, 1] + grid[:, 2]),
    }


@pytest.mark.parametrize("name", make_independent_tables())
def test_independent_rows_keep_random_folds(name):
    X, y = make_independent_tables()[name]
    model = create_regressor(effort=0.1).fit(X, y)
    assert model.cv_.plan == "random"
    assert_same(model.predict(X), create_regressor(effort=0.1, cv="random").fit(X, y).predict(X))


@pytest.mark.parametrize("has_groups", [False, True])
@pytest.mark.parametrize("noise", [0, 0.02])
def test_duplicates_with_own_ids_are_merged(noise, has_groups):
    X, y, _ = make_visits(3000, 1)
    rng = np.random.default_rng(1)
    rows = rng.permutation(2000) % 500
    copies = (X.iloc[rows] + rng.normal(0, noise, (2000, 6))).assign(row=np.arange(2000))
    model = classifier().fit(copies, y[rows], groups=np.arange(2000) // 2 if has_groups else None)
    expected_loss = log_loss(y[500:], classifier().fit(X[:500], y[:500]).predict_proba(X[500:]))
    assert_calibrated(model, X[500:].assign(row=0), y[500:], expected_loss)
    assert not np.isnan(model.oob_decision_function_).any()


def test_oob_loss_describes_forecasts_and_interpolation_stays_accurate():
    X, y = make_series(3000, memory=0.95)
    rows = np.random.default_rng(0).permutation(2400)
    train, inside = rows[:2000], rows[2000:]
    model = create_regressor().fit(X.iloc[train], y[train])
    assert model.cv_[:2] == ("time", "time")
    assert model.oob_loss_ == model.cv_.losses["time"] > 1.2 * model.cv_.losses["random"]
    assert model.oob_loss_ == pytest.approx(rmse(y[2400:], model.predict(X[2400:])), rel=0.25)
    inside = inside[(inside > train.min()) & (inside < train.max())]
    assert_same(
        model.predict(X.iloc[inside]),
        create_regressor(cv="random").fit(X.iloc[train], y[train]).predict(X.iloc[inside]),
    )


def test_gap_in_training_times_takes_forecast_network():
    X, y = make_series()
    is_gap = (X.index >= 800) & (X.index < 1200)
    model = create_regressor().fit(X[~is_gap], y[~is_gap])
    indicator = model.get_stimulus_names().tolist().index("new time")
    assert_same(model.stimuli(X)[:, indicator] == 1, is_gap)


def test_sorted_counter_is_time():
    X, y = make_series(memory=0.98)
    table = np.c_[X.x, X.time.dt.hour, X.time.dt.day_of_week, np.arange(len(y))]
    assert create_regressor().fit(table, y).cv_[:2] == ("time", "x3")


def test_forecast_carries_latest_level():
    X, y = make_series(3000, memory=0)
    y += 15 * (X.index > 1900)
    assert rmse(y[2400:], create_regressor().fit(X[:2400], y[:2400]).predict(X[2400:])) < 2


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "gamma"])
def test_validated_trend_continues_for_half_of_training_range(loss):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=2000), "x": rng.normal(size=2000)})
    y = 100 + 0.05 * X.index.to_numpy() + X.x + rng.normal(size=2000)
    model = create_regressor(loss=loss).fit(X[:300], y[:300])
    assert rmse(y[300:400], model.predict(X[300:400])) < 1.5
    assert model.predict(X[500:]).mean() == pytest.approx(100 + 0.05 * 450, abs=1.5)
    assert rmse(y[:300], model.oob_prediction_) < 1.3
    low, high = model.predict_interval(X[300:400]).T
    assert np.mean((low < y[300:400]) & (y[300:400] < high)) > 0.7


def test_trend_that_ended_is_not_continued():
    X, y = make_series(3000, memory=0)
    y += 0.01 * np.minimum(X.index, 1500)
    assert rmse(y[2400:], create_regressor().fit(X[:2400], y[:2400]).predict(X[2400:])) < 1.3


@pytest.mark.parametrize("has_groups", [False, True])
def test_shuffled_noisy_copies_do_not_leak(has_groups):
    X, y, subjects = make_visits(1500, noise=0.1)
    train = subjects < 400
    rows = np.random.default_rng(0).permutation(np.flatnonzero(train))
    model = classifier().fit(
        X.iloc[rows], y[rows], groups=np.arange(2000) // 4 if has_groups else None
    )
    assert model.cv_.plan == ("groups" if has_groups else "duplicates")
    assert_calibrated(model, X[~train], y[~train], compute_grouped_loss(X, y, subjects, train))


@pytest.fixture(scope="module")
def panel():
    """A table, the mask of its training rows, and a model that has both routes."""
    X, y = make_panel()
    y += 0.2 * X.date.dt.day_of_year.to_numpy() - 10
    train = ((X.date < "2024-03-25") & (X.store_id < 280)).to_numpy()
    return X, y, train, create_regressor().fit(X[train], y[train])


def test_panel_forecasts_each_series_and_reports_harder_case(panel):
    X, y, train, model = panel
    assert model.cv_[:2] == ("subject", "store_id")
    assert list(model.cv_.losses) == ["random", "subject", "time"]
    future = ~train & (X.store_id < 280)
    latest = pd.Series(y)[train & (X.date > "2024-03-10")].groupby(X.store_id).mean()
    assert (
        rmse(y[future], model.predict(X[future]))
        < rmse(y[future], latest[X.store_id[future]]) * 1.05
    )


@pytest.mark.parametrize("task", ["regression", "classes"])
def test_routed_model_keeps_its_identities(panel, task, tmp_path):
    X, y, train, model = panel
    if task == "classes":
        X = X.assign(store_id=X.store_id.map("store {}".format))
        model = classifier().fit(X[train], np.digitize(y[train], [-3, 3]))
    X = X[:300].assign(date=X.date.mask(X.index == 1), store_id=X.store_id.mask(X.index == 2))
    score = model.predict if task == "regression" else model.decision_function
    scores, names = score(X), model.get_stimulus_names().tolist()
    indicators = model.stimuli(X)[:, [names.index("new subject"), names.index("new time")]]
    assert len(np.unique(indicators, axis=0)) == 3
    np.testing.assert_allclose(compute_reference_outputs(model, X).squeeze(), scores, atol=1e-3)
    explanation = model.explain(X)
    np.testing.assert_allclose(
        explanation.values.sum(axis=1) + explanation.base_values, scores, atol=1e-3
    )
    assert_same(np.concatenate([score([row]) for row in X[:40].to_dict("records")]), scores[:40])
    assert len(score(X[:0])) == 0

    predict = "predict" if task == "regression" else "predict_proba"
    expected = getattr(model, predict)(X)
    session = InferenceSession(model.to_onnx().SerializeToString())
    np.testing.assert_allclose(
        session.run(None, model.make_onnx_inputs(X))[-1], expected, atol=1e-3
    )
    model.save(tmp_path / "model")
    for restored in belrs.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_same(getattr(restored, predict)(X), expected)
        assert restored.cv_ == model.cv_


def test_dask_and_threads_give_same_model(panel):
    X, y, train, model = panel
    frame = dd.from_pandas(X[train].assign(y=y[train]), 3)
    on_dask = create_regressor(n_jobs=1).fit(frame.drop(columns="y"), frame.y)
    assert on_dask.cv_ == model.cv_
    assert_same(on_dask.predict(X), model.predict(X))
    with pytest.raises(ValueError, match=r"cv=KFold.* needs a table in memory"):
        create_regressor(cv=KFold()).fit(frame.drop(columns="y"), frame.y)


def test_rows_of_zero_weight_are_ignored(panel):
    X, y, train, model = panel
    weighted = create_regressor().fit(X, y, sample_weight=train.astype(float))
    assert_same(weighted.predict(X), model.predict(X))
    assert_same(weighted.oob_prediction_[train], model.oob_prediction_)
    assert np.isnan(weighted.oob_prediction_[~train]).all()


def test_groups_and_random_turn_detection_off(panel):
    X, y, train, _ = panel
    model = create_regressor(cv=KFold(), effort=0.1).fit(
        X[train], y[train], groups=X.store_id[train]
    )
    assert list(model.cv_.losses) == ["groups"]
    assert list(create_regressor(cv="random", effort=0.1).fit(X[train], y[train]).cv_.losses) == [
        "random"
    ]


def test_splitter_sets_folds(tmp_path):
    X, y = make_series(memory=0.98)
    model = create_regressor(cv=TimeSeriesSplit()).fit(X, y)
    assert model.cv_.plan == "splitter"
    assert (
        model.oob_loss_
        > 1.5 * create_regressor(cv=KFold(shuffle=True, random_state=0)).fit(X, y).oob_loss_
    )
    model.save(tmp_path / "model")
    assert_same(belrs.load(tmp_path / "model").predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("cv", "message"),
    [
        (5, "cv must be 'auto', 'random' or a splitter .* got 5"),
        ("time", "got 'time'"),
        (KFold, "cv must be"),
        (PredefinedSplit(np.full(400, -1)), "has no test rows"),
        (PredefinedSplit(np.zeros(400)), r"cv=PredefinedSplit(.|\n)* is unusable"),
    ],
)
def test_invalid_cv_is_rejected(cv, message):
    with pytest.raises(ValueError, match=message):
        create_regressor(cv=cv).fit(*make_smooth_regression())


@pytest.mark.parametrize("n_classes", [1, 2, 3])
def test_oob_predictions_give_oob_loss_and_are_not_saved(n_classes, tmp_path):
    X, y = make_smooth_regression() if n_classes == 1 else make_separated_classes(300, n_classes)
    make, metric, name = (
        (create_regressor, rmse, "oob_prediction_")
        if n_classes == 1
        else (classifier, log_loss, "oob_decision_function_")
    )
    model = make().fit(X + np.random.default_rng(1).normal(0, 3 * (n_classes > 1), X.shape), y)
    predictions = getattr(model, name)
    assert metric(y, predictions) == pytest.approx(model.oob_loss_, rel=1e-3)
    model.save(tmp_path / "model")
    stored = model._get_model().oob_predictions.values[0].tobytes()
    assert stored not in pickle.dumps(model) + (tmp_path / "model").read_bytes()
    with pytest.raises(AttributeError, match="not saved or pickled"):
        getattr(pickle.loads(pickle.dumps(model)), name)

"""The regressor's losses and offsets, and predictions of a non-negative target."""

import pickle

import belrs
import dask.array as da
import dask.dataframe as dd
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import sklearn
from belrs import reference
from belrs._core import probes
from estimators import assert_same, create_regressor
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn import metrics
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}
LOSSES = ["squared_error", "absolute_error", "quantile", *POWERS]
every_loss = pytest.mark.parametrize("loss", LOSSES)


def make_regressor(loss, **parameters):
    return create_regressor(loss=loss, quantile=0.8, **parameters)


def make_policies(loss="poisson", n_rows=3000, seed=0):
    """A frame, targets of the loss's distribution, their log exposures and their means."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.normal(size=n_rows), "power": rng.normal(size=n_rows)})
    X["region"] = (regions := rng.integers(40, size=n_rows)).astype(str).astype(object) + "th town"
    offset = rng.uniform(-2, 1, n_rows)
    mean = np.exp(0.6 * X.age.abs() - 0.4 * X.power + np.sin(regions) / 2 + offset).to_numpy()
    if loss == "poisson":
        return X, rng.poisson(mean), offset, mean
    if loss == "tweedie":
        return X, rng.gamma(rng.poisson(np.sqrt(mean)), np.sqrt(mean)), offset, mean
    return X, rng.gamma(3, mean / 3), offset, mean


def compute_metric(loss, y, predicted):
    if loss in POWERS:
        return metrics.mean_tweedie_deviance(y, predicted, power=POWERS[loss])
    if loss == "quantile":
        return metrics.mean_pinball_loss(y, predicted, alpha=0.8)
    is_squared = loss == "squared_error"
    return (metrics.root_mean_squared_error if is_squared else metrics.mean_absolute_error)(
        y, predicted
    )


def run_onnx(model, X, **parameters):
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    return session.run(["prediction"], model.make_onnx_inputs(X, **parameters))[0]


@given(st.sampled_from([1, 1.01, 1.3, 1.5, 1.95, 2]), st.floats(0.01, 3), st.integers(0, 999))
def test_tweedie_loss_matches_reference(power, spread, seed):
    rng = np.random.default_rng(seed)
    scores, weights = spread * rng.normal(size=300), rng.uniform(0, 2, 300)
    y = np.exp(spread * rng.normal(size=300)) * (rng.random(300) < (1 if power == 2 else 0.7))
    losses, gradients, hessians = reference.tweedie_loss(y, scores, power)
    assert 2 * losses.mean() == pytest.approx(
        metrics.mean_tweedie_deviance(y, np.exp(scores), power=power)
    )
    actual = probes.evaluate_loss(("tweedie", None, power), scores, y, weights)
    assert actual[0] == pytest.approx(weights @ losses, rel=1e-4)
    np.testing.assert_allclose(actual[1], -weights * gradients, rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(actual[2], weights * hessians, rtol=1e-4)


@given(st.floats(0.01, 0.99), st.integers(0, 999))
def test_pinball_loss_matches_reference(quantile, seed):
    rng = np.random.default_rng(seed)
    (scores, y), weights = rng.integers(-9, 9, (2, 300)) / 4, rng.uniform(0.1, 2, 300)
    losses, gradients = reference.pinball_loss(y, scores, quantile)
    assert losses.mean() == pytest.approx(metrics.mean_pinball_loss(y, scores, alpha=quantile))
    actual = probes.evaluate_loss(("quantile", quantile, 1.5), scores, y, weights)
    assert actual[0] == pytest.approx(weights @ losses, rel=1e-5)
    np.testing.assert_allclose(actual[1], -weights * gradients, rtol=1e-4)
    assert min(actual[2]) > 0


@given(st.floats(1, 2).map(lambda power: round(power, 2)), st.integers(0, 999))
def test_absorbed_offset_keeps_tweedie_loss(power, seed):
    log_y, scores, offset = np.random.default_rng(seed).normal(size=(3, 20))
    rates, weights = reference.absorb_offset(np.exp(log_y), offset, power)
    expected = reference.tweedie_loss(np.exp(log_y), scores + offset, power)
    np.testing.assert_allclose(
        weights * np.array(reference.tweedie_loss(rates, scores, power)), expected, atol=1e-9
    )


@pytest.mark.parametrize("loss", POWERS)
def test_log_link_recovers_mean_and_total(loss):
    X, y, offset, _ = make_policies(loss)
    model = make_regressor(loss).fit(X, y, offset=offset)
    assert model.predict(X, offset=offset).sum() == pytest.approx(y.sum(), rel=0.03)
    X, y, offset, mean = make_policies(loss, seed=1)
    predicted = model.predict(X, offset=offset)
    assert compute_metric(loss, y, predicted) < 1.1 * compute_metric(loss, y, mean)
    np.testing.assert_allclose(model.predict(X, offset=offset + np.log(3)), 3 * predicted)


@every_loss
def test_oob_metrics_estimate_test_metrics(loss):
    X, y, offset, _ = make_policies(loss, 6000)
    model = make_regressor(loss, effort=0.3).fit(X, y, offset=offset)
    X, y, offset, _ = make_policies(loss, 20_000, seed=1)
    assert model.oob_loss_ == pytest.approx(
        compute_metric(loss, y, model.predict(X, offset=offset)), rel=0.15
    )
    assert model.oob_score_ == pytest.approx(model.score(X, y, offset=offset), abs=0.1)


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_quantile_loss_follows_spread(quantile):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (8000, 3))
    noise = stats.expon(scale=0.2 + 2 * X[:, 1])
    y, expected = 3 * X[:, 0] + noise.rvs(random_state=rng), 3 * X[:, 0] + noise.ppf(quantile)
    predicted = (
        create_regressor(loss="quantile", quantile=quantile).fit(X[:4000], y[:4000]).predict(X)
    )
    assert np.mean((y < predicted)[4000:]) == pytest.approx(quantile, abs=0.03)
    assert metrics.r2_score(expected, predicted) > 0.96


def test_absolute_error_ignores_outliers():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (2000, 2))
    expected = np.sin(2 * X[:, 0]) + X[:, 1]
    y = expected + rng.normal(0, 0.1, 2000) + 1000 * (rng.random(2000) < 0.05)
    assert (
        np.abs(create_regressor(loss="absolute_error").fit(X, y).predict(X) - expected).mean()
        < 0.08
    )


@pytest.mark.parametrize(("loss", "weights"), [("poisson", None), ("quantile", "weighted")])
def test_each_learner_fits_objective(loss, weights, monkeypatch):
    X, y, offset, _ = make_policies(loss)
    offset = offset if loss == "poisson" else None
    weights = weights and np.linspace(0.5, 1.5, len(y))
    baseline = make_regressor(loss).fit(X[["age"]] * 0, y, weights, offset=offset).oob_loss_
    fit_ga = belrs._core.fit_ga
    for pathways in np.eye(3, dtype=bool).tolist():
        monkeypatch.setattr(
            belrs._core, "fit_ga", lambda *a, p=pathways, **k: fit_ga(*a, pathways=p, **k)
        )
        assert make_regressor(loss).fit(X, y, weights, offset=offset).oob_loss_ < 0.95 * baseline


def test_offset_of_identity_link_is_subtracted():
    X, y, offset, _ = make_policies("gamma", 500)
    expected = create_regressor().fit(X, y - 50 - offset).predict(X) + offset
    np.testing.assert_allclose(
        create_regressor().fit(X, y - 50, offset=offset).predict(X, offset=offset), expected
    )


@every_loss
def test_saved_onnx_and_explained_predictions_agree(loss, tmp_path):
    X, y, offset, _ = make_policies(loss, 600)
    X = X.rename(columns={"power": "offset"})
    model = make_regressor(loss).fit(X, y, offset=offset)
    predicted = model.predict(X, offset=offset)
    model.save(tmp_path / "model")
    for restored in (belrs.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_same(restored.predict(X, offset=offset), predicted)
    assert model.predict(X[:1].to_dict("records"), offset=offset[0]) == predicted[0]
    np.testing.assert_allclose(run_onnx(model, X, offset=offset), predicted, rtol=1e-3, atol=1e-3)
    explanation = model.explain(X)
    scores = explanation.base_values + explanation.values.sum(axis=1) + offset
    np.testing.assert_allclose(
        np.exp(scores) if loss in POWERS else scores.clip(0), predicted, atol=1e-9
    )


def test_nonnegative_target_is_never_predicted_negative():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    y = rng.poisson(np.exp(X[:, 0] - 2))
    model, X = create_regressor().fit(X, y), 2 * rng.normal(size=(1000, 3))
    predicted, explanation = model.predict(X), model.explain(X)
    assert predicted.min() == run_onnx(model, X).min() == 0
    np.testing.assert_allclose(
        explanation.base_values + explanation.values.sum(axis=1), predicted, atol=1e-12
    )
    assert create_regressor().fit(X, X[:, 0].clip(0) - 1).predict(X).min() < 0


def test_sparse_columns_fit_counts_with_offset():
    rng = np.random.default_rng(0)
    X = sparse.random_array((4000, 1500), density=0.01, format="csr", rng=rng).sign()
    offset, effects = rng.uniform(-1, 1, 4000), rng.normal(0, 0.2, 1500)
    y = rng.poisson(np.exp(2 + X @ effects + offset))
    model = create_regressor(loss="poisson").fit(X[:3000], y[:3000], offset=offset[:3000])
    assert np.corrcoef(np.log(model.predict(X[3000:], offset=0)), X[3000:] @ effects)[0, 1] > 0.8


@pytest.mark.parametrize("loss", ["tweedie", "quantile"])
def test_subsampled_table_is_refitted_with_objective(loss):
    X, y, offset, mean = make_policies("gamma", 30_000)
    y, expected = (
        (y, mean) if loss == "tweedie" else (y / mean + offset + X.power, 1.426 + offset + X.power)
    )
    model = make_regressor(loss, effort=0.03).fit(X, y, offset=offset)
    assert compute_metric(loss, y, model.predict(X, offset=offset)) < 1.1 * compute_metric(
        loss, y, expected
    )


def test_dask_offsets_match_those_in_memory():
    X, y, offset, _ = make_policies(n_rows=600)
    X = X[["age", "power"]]
    model = create_regressor(loss="poisson").fit(X, y, offset=offset)
    frame = dd.from_pandas(X.assign(y=y, offset=offset), npartitions=3)
    lazy = create_regressor(loss="poisson").fit(frame[list(X)], frame.y, offset=frame.offset)
    for offsets in (frame.offset, offset, da.from_array(offset, 250)):
        assert_same(
            lazy.predict(frame[list(X)], offset=offsets).compute(), model.predict(X, offset=offset)
        )
    assert_same(
        lazy.predict_interval(frame[list(X)], offset=0.5).compute(),
        model.predict_interval(X, offset=0.5),
    )
    assert lazy.score(frame[list(X)], frame.y, offset=frame.offset) == model.score(
        X, y, offset=offset
    )


def test_offset_is_routed_as_metadata():
    X, y, offset, _ = make_policies(n_rows=900)
    X = X[["age", "power"]]
    pipeline = make_pipeline(StandardScaler(), create_regressor(loss="poisson"))
    with sklearn.config_context(enable_metadata_routing=True):
        assert (
            cross_validate(pipeline, X, y, cv=2, params={"offset": offset}, error_score="raise")[
                "test_score"
            ].min()
            > 0.5
        )
        assert pipeline.fit(X, y, offset=offset).predict(X, offset=offset).shape == y.shape


@pytest.mark.parametrize(
    ("parameters", "value", "offset", "message"),
    [
        ({"loss": "poisson"}, -2, None, "y must be non-negative .* row 7 has -2.0"),
        ({"loss": "gamma"}, 0, None, "y must be positive .* row 7 has 0.0"),
        ({"loss": "huber"}, 1, None, 'loss must be one of .*"tweedie".*got "huber"'),
        ({"loss": "quantile"}, 1, None, "quantile must be .* got None"),
        ({"loss": "quantile", "quantile": 1}, 1, None, "quantile must be .* got 1"),
        ({"loss": "tweedie", "tweedie_power": 0.5}, 1, None, "tweedie_power must be .* got 0.5"),
        ({"loss": "poisson"}, 1, [0] * 19 + [-np.inf], r"row 19 has -inf; pass log\(exposure\)"),
        ({"loss": "poisson"}, 1, 365, r"row 1 has 365.0; pass log\(exposure\)"),
        ({}, 1, [0] * 19 + [None], "offset must be .* row 19 has NaN"),
        ({}, 1, [0] * 19, r"offsets must have one entry per row \(20\), got 19"),
        ({}, 1, ["a"] * 20, "offset must hold numbers"),
    ],
)
def test_fit_rejects_invalid_input(parameters, value, offset, message):
    y, weights = np.where(np.arange(20) == 7, value, 1.0), np.arange(20) > 0
    with pytest.raises(ValueError, match=message):
        create_regressor(**parameters).fit(np.arange(20.0)[:, None], y, weights, offset=offset)


def test_predict_requires_offset_exactly_if_fit_had_one():
    X, y, offset, _ = make_policies(n_rows=100)
    model = create_regressor(loss="poisson").fit(X, y, offset=offset)
    for method in (model.predict, model.predict_interval, model.make_onnx_inputs):
        with pytest.raises(ValueError, match="offset is required"):
            method(X)
    with pytest.raises(ValueError, match=r"offset must have one entry per row \(100\), got 99"):
        model.predict(X, offset=offset[1:])
    with pytest.raises(ValueError, match="offset must be None"):
        model.fit(X, y).predict(X, offset=offset)


@every_loss
@pytest.mark.parametrize("value", [1e-30, 7.0, 1e30])
def test_constant_target_is_predicted(loss, value):
    X = np.random.default_rng(0).normal(size=(150, 2))
    model = make_regressor(loss).fit(X, np.full(150, value))
    np.testing.assert_allclose(np.c_[model.predict(X), model.predict_interval(X)], value, rtol=1e-5)

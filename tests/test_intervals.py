"""Prediction intervals, quantiles and sets."""

import belrs
import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from belrs import GABEL, plot
from estimators import assert_same, create_regressor, make_separated_classes
from scipy import sparse
from scipy.special import softmax


def make_heteroscedastic(n_rows, seed, n_columns=3):
    """The last column sets the noise, and has no effect on the mean."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, n_columns))
    return X, np.sin(3 * X[:, 0]) + (0.6 + 0.5 * X[:, -1]) * rng.normal(size=n_rows)


def is_covered(bounds, y):
    return (bounds[:, 0] <= y) & (y <= bounds[:, 1])


@pytest.fixture(scope="module")
def model():
    return create_regressor().fit(*make_heteroscedastic(4000, 0))


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_interval_has_requested_coverage(model, level):
    X, y = make_heteroscedastic(20_000, 1)
    coverage = is_covered(model.predict_interval(X, level), y).mean()
    assert coverage == pytest.approx(level, abs=0.05 * np.sqrt(level * (1 - level)))


@pytest.mark.parametrize("n_columns", [3, 60])
def test_width_follows_noise_of_row(n_columns):
    model = create_regressor().fit(*make_heteroscedastic(4000, 0, n_columns))
    X, y = make_heteroscedastic(10_000, 1, n_columns)
    bounds = model.predict_interval(X)
    assert np.corrcoef(np.diff(bounds)[:, 0], X[:, -1])[0, 1] > 0.9
    for rows in (X[:, -1] < -0.5, X[:, -1] > 0.5):
        assert is_covered(bounds, y)[rows].mean() == pytest.approx(0.9, abs=0.05)


def test_quantiles_never_cross_and_ignore_batch(model):
    X, levels = 5 * make_heteroscedastic(300, 1)[0], np.linspace(1e-6, 1 - 1e-6, 500)
    X[::7, 0] = np.nan
    quantiles = model.predict_quantiles(X, levels)
    assert (np.diff(quantiles) >= 0).all()
    assert_same(model.predict_quantiles(X[5:6], levels[::-1]), quantiles[5:6, ::-1])
    assert_same(model.predict_quantiles(sparse.csr_array(X), levels), quantiles)
    assert_same(model.predict_quantiles(da.from_array(X, (100, 3)), levels).compute(), quantiles)


def test_intervals_survive_saving_and_ignore_thread_count(model, tmp_path):
    X, y = make_heteroscedastic(4000, 0)
    create_regressor(n_jobs=1).fit(X, y).save(tmp_path / "model")
    assert_same(belrs.load(tmp_path / "model").predict_interval(X), model.predict_interval(X))


@pytest.mark.parametrize(
    ("transform", "low", "high"),
    [
        (np.exp, 0, np.inf),
        (lambda y: y.clip(-1, 0.5), -1, 0.5),
        (lambda y: 1 / (1 + 9.0**-y), 0, 1),
    ],
    ids=["positive", "capped", "proportion"],
)
def test_bounds_respect_range_of_target(transform, low, high):
    (X, y), (X_test, y_test) = make_heteroscedastic(2000, 0), make_heteroscedastic(5000, 1)
    model = create_regressor().fit(X, transform(y))
    bounds = model.predict_interval(X_test, 0.999)
    assert low <= bounds.min() <= bounds.max() <= high
    assert is_covered(model.predict_interval(X_test), transform(y_test)).mean() > 0.87


def test_count_interval_follows_exposure():
    rng = np.random.default_rng(0)
    X, offset = rng.normal(size=(12_000, 2)), rng.uniform(-4, 4, 12_000)
    y = rng.poisson(mean := np.exp(X[:, 0] / 2 + offset))
    model = create_regressor(loss="poisson").fit(X[:6000], y[:6000], offset=offset[:6000])
    bounds = model.predict_interval(X, offset=offset)
    assert (bounds[mean < 0.5, 0] == 0).all()
    assert is_covered(bounds, y)[mean < 0.5].mean() > 0.9
    assert 0.88 < is_covered(bounds, y)[mean > 10].mean() < 0.98


def test_grouped_intervals_cover_new_subjects():
    rng, subjects = np.random.default_rng(0), np.arange(12_000) // 10
    X = np.c_[rng.normal(size=(1200, 3))[subjects], rng.normal(size=12_000)]
    y = X[:, 3] + rng.normal(size=1200)[subjects] + rng.normal(0, 0.2, 12_000)
    model = create_regressor().fit(X[:4000], y[:4000], groups=subjects[:4000])
    assert is_covered(model.predict_interval(X[4000:]), y[4000:]).mean() == pytest.approx(
        0.9, abs=0.04
    )


def test_weights_set_distribution_of_residuals():
    rng = np.random.default_rng(0)
    X, is_noisy = rng.normal(size=(4000, 2)), rng.random(4000) < 0.5
    y = X[:, 0] + np.where(is_noisy, 5, 1) * rng.normal(size=4000)
    bounds = create_regressor().fit(X, y, np.where(is_noisy, 0.001, 1)).predict_interval(X)
    assert is_covered(bounds, y)[~is_noisy].mean() == pytest.approx(0.9, abs=0.03)


def test_small_tables_have_requested_mean_coverage():
    X, y = make_heteroscedastic(1000, 99)
    models = (create_regressor().fit(*make_heteroscedastic(30, seed)) for seed in range(40))
    coverages = [is_covered(model.predict_interval(X), y).mean() for model in models]
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("n_classes", [2, 6])
def test_prediction_set_has_requested_coverage(n_classes, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(14_000, n_classes))
    y = (softmax(X, axis=1).cumsum(axis=1) < rng.random((14_000, 1))).sum(axis=1)
    GABEL(random_state=0).fit(X[:4000], y[:4000]).save(tmp_path / "model")
    model, X, y = belrs.load(tmp_path / "model"), X[4000:], y[4000:]
    narrow, wide = model.predict_set(X), model.predict_set(X, 0.98)
    assert (narrow.dtype, narrow.shape) == (bool, X.shape)
    assert narrow[np.arange(len(y)), y].mean() == pytest.approx(0.9, abs=0.015)
    assert wide[np.arange(len(y)), y].mean() == pytest.approx(0.98, abs=0.007)
    assert (narrow <= wide).all()
    assert model.predict_set(X, 0.01)[np.arange(len(y)), model.predict(X)].all()


def test_unsupported_level_gives_every_trained_class():
    X, y = make_separated_classes(30)
    model = GABEL(class_weight={2: 0}, random_state=0).fit(X, y)
    assert (model.predict_set(X, 0.999) == [True, True, False]).all()


@pytest.mark.parametrize("level", [0, 1, 90, np.nan, "0.9"])
def test_invalid_level_is_rejected(model, level):
    with pytest.raises(ValueError, match="confidence_level must be"):
        model.predict_interval([[0, 0, 0]], level)
    with pytest.raises(ValueError, match="quantiles must be"):
        model.predict_quantiles([[0, 0, 0]], [level])


def test_published_network_has_no_sets():
    with pytest.raises(ValueError, match="holds no rows out"):
        GABEL(n_units=0).fit(*make_separated_classes()).predict_set(make_separated_classes()[0])


def test_plot_draws_predictions_band_and_targets(model):
    plt.switch_backend("agg")
    X, y = make_heteroscedastic(50, 1)
    days = pd.Series(pd.date_range("2024", periods=50)[::-1], name="$\\day{$")
    ax = plot.prediction_intervals(model, X, y, x=days, confidence_level=0.8)
    ax.figure.canvas.draw()
    assert_same(ax.lines[0].get_ydata(), model.predict(X)[::-1])
    band = ax.collections[1].get_paths()[0].vertices[:, 1]
    assert set(band) == set(model.predict_interval(X, 0.8).ravel())
    assert ax.get_xlabel() == days.name
    assert (np.diff(plot.prediction_intervals(model, X).lines[0].get_ydata()) >= 0).all()
    plt.close("all")

"""The default trainer with extreme values, folds, weights and sizes."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from estimators import (
    CLASSIFIER_FACTORIES,
    assert_same,
    assert_valid_output,
    create_regressor,
    make_smooth_regression,
)
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from reference_cases import at_every_simd_level, generators, simd_level  # noqa: F401
from test_generalization import compute_loss, fit_gabel, make_data

classifier = CLASSIFIER_FACTORIES["cortex"]
TEST_DATA = make_data(5000, seed=1)


@st.composite
def draw_extreme_fit_arguments(draw):
    """Draws a table, numeric targets, estimator parameters and keyword arguments of `fit`."""
    rng, n = draw(generators), draw(st.integers(2, 9) | st.integers(10, 500))
    columns = [
        rng.normal(size=n),
        rng.normal(size=n) * 10.0 ** rng.integers(-300, 300, n),
        np.where(rng.random(n) < 0.7, np.nan, rng.normal(size=n)),
        np.full(n, np.nan),
        np.full(n, 1e308),
        np.arange(n) == 0,
        *(pd.Categorical(rng.integers(levels, size=n)) for levels in (1, 6, 40, 60)),
    ]
    X = pd.DataFrame(dict(enumerate(draw(st.lists(st.sampled_from(columns), min_size=1)))))
    X = X.iloc[np.arange(n) // draw(st.sampled_from([1, 1, 4]))]
    values = columns[0] + rng.standard_cauchy(n) * draw(st.sampled_from([0, 1, 1e20]))
    parameters = {
        "effort": draw(st.sampled_from([0.01, 0.3, 1, 1, 4, 7])),
        "n_units": draw(st.just("auto") | st.integers(1, 40) | st.just(4096)),
    }
    fit_params = {
        "sample_weight": rng.lognormal(0, draw(st.sampled_from([0, 2, 40])), n),
        "groups": draw(st.sampled_from([None, np.arange(n) % 2, np.arange(n) % 5, np.arange(n)])),
    }
    return X, values, parameters, fit_params


def assert_finite_metrics(model):
    assert np.isfinite([model.oob_loss_, model.oob_score_, *model.pathway_weights_.values()]).all()


@at_every_simd_level
@settings(max_examples=30)
@given(draw_extreme_fit_arguments(), st.sampled_from([2, 3, 9, 33]), st.booleans())
def test_classifier_always_returns_valid_probabilities(case, n_classes, has_single_row_classes):
    X, values, parameters, fit_params = case
    ranks = values.argsort().argsort()
    y = np.minimum(ranks, n_classes - 1) if has_single_row_classes else ranks * n_classes // len(X)
    try:
        model = classifier(**parameters).fit(X, y.astype(str), **fit_params)
    except ValueError as error:
        # A class confined to one group cannot be cross-validated, so `fit` rejects it.
        if fit_params["groups"] is not None and "rows of a class in one group" in str(error):
            reject()
        raise
    assert_valid_output(model, X)
    assert_finite_metrics(model)


@at_every_simd_level
@settings(max_examples=50)
@given(draw_extreme_fit_arguments())
def test_regressor_predictions_stay_near_target_range(case):
    X, y, parameters, fit_params = case
    model = create_regressor(**parameters).fit(X, y, **fit_params)
    assert np.abs(model.predict(X) - np.median(y)).max() <= 3 * np.ptp(y)
    assert_finite_metrics(model)


@pytest.mark.parametrize(
    "y", [[0, 1], [0, 1, 1], [0, 1, 2], [0, 0, 1, 1], [0, 1, 1, 1, 1]], ids=str
)
def test_few_separable_rows_are_learned(y):
    X = 5 * np.eye(3)[y] + np.random.default_rng(0).normal(0, 0.1, (len(y), 3))
    assert fit_gabel(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("value", [0, np.nan])
def test_constant_columns_give_class_priors_and_mean(value):
    X, y = np.full((400, 3), value, float), np.arange(400) % 4 // 3
    np.testing.assert_allclose(fit_gabel(X, y).predict_proba(X[:1]), [[0.75, 0.25]], atol=0.01)
    assert create_regressor().fit(X, y).predict(X[:1]) == pytest.approx(0.25, abs=0.01)


def test_fitness_history_is_finite_when_no_tree_helps():
    model = classifier(effort=10).fit(np.zeros((100, 2)), np.arange(100) % 2)
    assert np.isfinite(model.fitness_history_).all()


def test_outlier_row_can_form_own_class():
    X, y = make_data(1500)
    X[0], y[0] = 8, 2
    assert fit_gabel(X, y).predict(X[:1]) == 2


def test_stacking_gives_little_weight_to_inferior_trees():
    X = np.random.default_rng(0).uniform(-1, 1, (600, 3))
    assert (
        create_regressor().fit(X[:100], np.sin(X[:100].sum(axis=1))).pathway_weights_["trees"]
        < 0.05
    )


@pytest.mark.parametrize("n_units", [1, 5])
def test_many_classes_are_learned_with_few_units(n_units):
    rng, y = np.random.default_rng(0), np.arange(600) % 100
    X = rng.normal(rng.normal(0, 5, (100, 6))[y], 0.2)
    assert classifier(n_units=n_units).fit(X, y).score(X, y) > 0.95


def test_single_row_classes_do_not_degrade_other_classes():
    X, y = make_data(1500)
    y[:3] = 2, 3, 4
    X_test, y_test = TEST_DATA
    assert -np.log(fit_gabel(X, y).predict_proba(X_test)[np.arange(5000), y_test]).mean() < 0.49


@pytest.mark.parametrize(("scale", "offset"), [(1e-290, 0), (1e300, 0), (1, 1e12)])
def test_loss_is_invariant_to_column_scale_and_offset(scale, offset):
    (X, y), (X_test, y_test) = make_data(1500), TEST_DATA
    scaled = compute_loss(fit_gabel(X * scale + offset, y), X_test * scale + offset, y_test)
    assert scaled == pytest.approx(compute_loss(fit_gabel(X, y), X_test, y_test), rel=0.01)


@pytest.mark.parametrize("n_groups", [2, 3, 5])
def test_fit_handles_few_large_groups(n_groups):
    assert (
        compute_loss(fit_gabel(*make_data(1500), groups=np.arange(1500) % n_groups), *TEST_DATA)
        < 0.49
    )


@pytest.mark.parametrize("kind", ["nearly every row", "nearly every row and ten", "a class"])
def test_dominant_group_is_learned_or_rejected(kind):
    (X, y), rows = make_data(1500), np.arange(1500)
    groups = {"nearly every row": rows.clip(0, 1), "a class": np.where(y, -1, rows)}
    try:
        outcome = compute_loss(
            fit_gabel(X, y, groups=groups.get(kind, rows.clip(0, 10))), *TEST_DATA
        )
    except ValueError as error:
        outcome = str(error)
    assert "group" in outcome if isinstance(outcome, str) else outcome < 0.53


def test_fit_rejects_single_group():
    with pytest.raises(ValueError, match="one group"):
        fit_gabel(*make_data(100), groups=np.zeros(100))


@pytest.mark.parametrize("heavy_row", range(4))
def test_one_large_weight_does_not_dominate_fit(heavy_row):
    model = fit_gabel(
        *make_data(2000), sample_weight=np.where(np.arange(2000) == heavy_row, 1000, 1)
    )
    assert model.score(*TEST_DATA) > 0.7


def test_outlier_target_with_negligible_weight_is_ignored():
    (X, y), test_data = make_smooth_regression(), make_smooth_regression(seed=1)
    model = create_regressor().fit(X, np.r_[1e9, y[1:]], sample_weight=np.r_[1e-30, np.ones(399)])
    assert model.score(*test_data) > 0.97


@pytest.mark.parametrize(
    "parameters",
    [
        *({"effort": effort} for effort in (0.01, 0.3, 6, 30)),
        *({"n_units": n} for n in (1, 2, 900)),
    ],
    ids=str,
)
def test_any_effort_and_size_is_accurate_and_thread_invariant(parameters):
    X, y = make_data(1000)
    serial, parallel = (classifier(**parameters, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert compute_loss(serial, *TEST_DATA) < 0.5
    assert_same(parallel.decision_function(X), serial.decision_function(X))
    assert_same(parallel.fitness_history_, serial.fitness_history_)


@pytest.mark.parametrize("chunks", [(1, 0, 6, 150_000, 149_993), (7500,) * 40], ids=len)
def test_sample_is_invariant_to_partitions_and_threads(chunks):
    X, y = make_data(300_000, 4)
    X[:, 3], y[[3, 200_000]], y[-1] = np.arange(len(X)) % 9000 == 0, 2, 3
    in_memory = classifier(n_jobs=1).fit(X, y)
    lazy = classifier(n_jobs=3).fit(da.from_array(X, (chunks, 4)), y)
    arrays = [
        model._export_state().arrays["network/background/cells"] for model in (lazy, in_memory)
    ]
    assert_same(*arrays)
    np.testing.assert_allclose(
        lazy.predict_proba(X[:999]), in_memory.predict_proba(X[:999]), atol=0.01
    )


@pytest.mark.parametrize("n_partitions", [1, 7])
def test_short_table_gives_same_model_on_dask(n_partitions):
    rng, (X, y) = np.random.default_rng(0), make_data(3000, 4)
    X = (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(shop=[chr(0x4E00 + code % 9000) for code in rng.zipf(1.3, 3000)])
    )
    y[[5, 2000]], y[-1] = 2, 3
    fit_params = {
        "sample_weight": rng.integers(3, size=3000) + y // 2,
        "groups": np.arange(3000) // 3,
    }
    lazy = fit_gabel(dd.from_pandas(X, npartitions=n_partitions), y, **fit_params)
    assert_same(lazy.predict_proba(X), fit_gabel(X, y, **fit_params).predict_proba(X))

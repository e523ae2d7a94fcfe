"""The fitted attributes, the parameters and the GA, through the public API."""

import subprocess
import sys

import numpy as np
import pytest
from belrs import BELC, BELPR, GABEL, GABELRegressor
from estimators import (
    assert_same,
    assert_valid_output,
    both_modes,
    compute_reference_outputs,
    every_estimator,
    make_separated_classes,
)
from sklearn.datasets import make_classification, make_moons
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted


@every_estimator
@pytest.mark.parametrize("n_classes", [2, 3])
def test_weights_and_stimuli_reproduce_scores(make, n_classes):
    X, y = make_classification(300, 6, n_informative=4, n_classes=n_classes, random_state=0)
    X[::7, 2] = np.nan
    model = make().fit(X, y)
    n_stimuli = model.stimuli(X).shape[1]
    assert n_stimuli >= 6 + model.n_units_
    assert model.amygdala_weights_.shape == (n_classes, n_stimuli + 1)
    assert model.orbitofrontal_weights_.shape == (n_classes, n_stimuli)
    assert model.amygdala_bias_.shape == model.orbitofrontal_bias_.shape == (n_classes,)
    E = compute_reference_outputs(model, X)
    expected = E[:, 1] - E[:, 0] if n_classes == 2 else E
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-4)


@pytest.mark.parametrize("thalamic", ["max", "min", "mean"])
def test_belc_applies_thalamic_function(thalamic):
    X, y = make_separated_classes()
    model = BELC(thalamic=thalamic, random_state=0).fit(X, y)
    expected = compute_reference_outputs(model, X, getattr(np, thalamic))
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-9)


@every_estimator
def test_fit_learns_classes_and_ranks_columns(make):
    model = make().fit(*make_separated_classes(600, n_columns=6))
    assert model.score(*make_separated_classes(n_columns=6, seed=1)) > 0.95
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_[:3].mean() > model.feature_importances_[3:].mean()


def test_kernel_units_learn_nonlinear_boundary():
    (X, y), test_data = (make_moons(400, noise=0.1, random_state=seed) for seed in (0, 1))
    linear, nonlinear = (GABEL(n_units=size, random_state=0).fit(X, y) for size in (0, 40))
    assert (linear.n_units_, nonlinear.n_units_) == (0, 40)
    assert linear.score(*test_data) < 0.93 < 0.97 < nonlinear.score(*test_data)


@every_estimator
def test_predict_agrees_with_predict_proba_on_noise(make):
    rng = np.random.default_rng(0)
    model = make().fit(rng.normal(size=(200, 3)), rng.integers(4, size=200))
    assert_valid_output(model, rng.normal(size=(5000, 3)))


@every_estimator
def test_unfitted_estimator_raises_not_fitted_error(make, tmp_path):
    model = make()
    for call in (model.predict, model.predict_proba, model.decision_function, model.stimuli):
        with pytest.raises(NotFittedError):
            call(np.zeros((1, 2)))
    with pytest.raises(NotFittedError):
        model.save(tmp_path / "model")
    assert not any(hasattr(model, name) for name in dir(model) if name.endswith("_weights_"))


@every_estimator
def test_failed_first_fit_leaves_estimator_unfitted(make):
    model = make()
    with pytest.raises(ValueError, match="infinity"):
        model.fit(np.full((4, 2), np.inf), ["a", "b", "a", "b"])
    with pytest.raises(NotFittedError):
        check_is_fitted(model)


@every_estimator
def test_failed_refit_keeps_previous_model(make):
    X, y = make_separated_classes()
    model = make().fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="infinity"):
        model.fit(np.full((4, 2), np.inf), ["a", "b", "a", "b"])
    assert_same(model.predict_proba(X), before)
    assert (model.n_features_in_, model.classes_.tolist()) == (4, [0, 1, 2])


@every_estimator
@pytest.mark.parametrize(
    "seed_type", [int, np.uint64, np.random.RandomState, np.random.default_rng]
)
def test_random_state_is_only_source_of_randomness(make, seed_type):
    X, y = make_classification(200, 5, random_state=0)
    global_state = np.random.get_state()[1:3]  # noqa: NPY002
    first, repeated, other = (
        make(random_state=seed_type(seed)).fit(X, y).decision_function(X) for seed in (1, 1, 2)
    )
    assert_same(first, repeated)
    assert not np.array_equal(first, other)
    np.testing.assert_equal(np.random.get_state()[1:3], global_state)  # noqa: NPY002


@every_estimator
def test_verbose_shows_progress_without_changing_model(make, capsys):
    X, y = make_separated_classes()
    quiet = make().fit(X, y)
    assert capsys.readouterr() == ("", "")
    assert_same(make(verbose=True).fit(X, y).predict_proba(X), quiet.predict_proba(X))
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("estimator_class", "name", "values"),
    [
        (GABEL, "evolve", ["genes", None, ["cortex"]]),
        (GABEL, "effort", [0, -1, np.nan, np.inf, "high", None, True]),
        (GABELRegressor, "effort", [0, "high"]),
        (GABELRegressor, "n_units", [0, -1]),
        (GABEL, "n_units", [-1, 2.5, "many", None, True, 10**9, 10**30]),
        (GABEL, "population_size", [0, -3, 20.0, True, 2 * 10**9, 10**30]),
        (GABEL, "n_generations", [0, -1, "5", 10**30]),
        (GABEL, "crossover_rate", [-0.1, 1.1, np.nan, "high", 10**400]),
        (GABEL, "mutation_rate", [-0.1, 2, np.inf, True]),
        (GABEL, "n_iter_no_change", [0, -1, 0.5]),
        (GABEL, "n_jobs", [0, 1.5, "all", True, 10**30]),
        (GABEL, "random_state", [-1, 2**64, 0.5, "seed"]),
        (GABEL, "class_weight", ["even", [1, 2], {0: -1}, {0: np.nan}, {0: "a"}, {"zero": 2}]),
        (BELPR, "alpha", [-1, np.nan, "fast"]),
        (BELPR, "beta", [-1, np.inf]),
        (BELPR, "gamma", [-0.1, 1.5, None]),
        (BELC, "n_epochs", [0, -1, 1.5, None, 10**30]),
        (BELC, "activation", ["relu", np.tanh]),
        (BELC, "thalamic", ["median", max]),
    ],
)
def test_invalid_parameter_error_names_parameter(estimator_class, name, values):
    for value in values:
        with pytest.raises(ValueError, match=name):
            estimator_class(**{name: value}).fit(*make_separated_classes())


@pytest.mark.parametrize("estimator_class", [BELPR, BELC])
def test_diverging_learning_rates_raise_error(estimator_class):
    with pytest.raises(ValueError, match="diverged"):
        estimator_class(alpha=50, beta=50, activation="identity", random_state=0).fit(
            *make_separated_classes()
        )


@pytest.mark.parametrize("estimator_class", [BELPR, BELC])
def test_loss_curve_covers_each_class_and_epoch(estimator_class):
    curve = estimator_class(n_epochs=7, random_state=0).fit(*make_separated_classes()).loss_curve_
    assert curve.shape == (3, 7)
    assert ((curve > 0) & (curve < 1)).all()


@both_modes
@pytest.mark.parametrize("population_size", [2, 3, 7])
@pytest.mark.parametrize(("crossover_rate", "mutation_rate"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_ga_handles_tiny_populations_and_extreme_rates(
    make, population_size, crossover_rate, mutation_rate
):
    X, y = make_separated_classes(60)
    model = make(
        population_size=population_size,
        n_generations=5,
        crossover_rate=crossover_rate,
        mutation_rate=mutation_rate,
    ).fit(X, y)
    assert_valid_output(model, X)
    best, mean = np.moveaxis(model.fitness_history_, 2, 0)
    assert (np.diff(best) <= 0).all()
    assert (best <= mean * (1 + 1e-12)).all()


@both_modes
def test_selection_handles_ties_and_perfect_fitness(make):
    y = np.arange(40) % 2
    assert_valid_output(make().fit(np.zeros((40, 2)), y), np.zeros((3, 2)))
    assert make().fit(y[:, None], y).score(y[:, None], y) == 1


def test_reported_best_fitness_matches_model():
    X, y = make_separated_classes()
    model = GABEL("weights", n_generations=30, random_state=0).fit(X, y)
    assert model.fitness_history_.shape == (3, 30, 2)
    errors = np.linalg.norm(model.decision_function(X) - np.eye(3)[y], axis=0) / len(y)
    np.testing.assert_allclose(model.fitness_history_[:, -1, 0], errors, rtol=1e-6)


@both_modes
def test_n_iter_no_change_stops_early(make):
    model = make(n_generations=500, n_iter_no_change=2, population_size=4).fit(
        *make_separated_classes(60)
    )
    assert model.fitness_history_.shape[1] < 500


def test_optional_modules_are_imported_lazily():
    script = """
import sys, belrs
assert not {"dask", "matplotlib", "cv2", "belrs.reference"} & set(sys.modules)
belrs.compare, belrs.plot, belrs.reference, belrs.faces
assert not hasattr(belrs, "nothing")
"""
    subprocess.run([sys.executable, "-c", script], check=True)

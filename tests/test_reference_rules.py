"""BELPR and BELC against `belrs.reference`, over whole seeded runs."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from belrs import BELC, BELPR, reference
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_cases import (
    Problem,
    assert_close,
    assert_weights,
    at_every_simd_level,
    draw_problem,
    get_weights,
    seeds,
    simd_level,  # noqa: F401
)

RULES = {"belpr": BELPR, "belc": BELC}
both_rules = pytest.mark.parametrize("rule", RULES)
ACTIVATIONS = ["tanh", "sigmoid", "identity"]

any_rates = st.fixed_dictionaries(
    {},
    optional={
        "alpha": st.just(0.0) | st.floats(1e-3, 0.05),
        "beta": st.just(0.0) | st.floats(1e-3, 0.05),
        "gamma": st.floats(0, 1) | st.floats(0, 0.01),
    },
)


def train_reference(problem, rule, seed, **parameters):
    return reference.train_rule(
        problem.S, problem.y, rule=rule, seed=seed, row_weights=problem.row_weights, **parameters
    )


def assert_same_run(problem, rule, seed, **parameters):
    model = problem.fit(RULES[rule](random_state=seed, **parameters))
    weights, curve = train_reference(problem, rule, seed, **parameters)
    assert_close(model.loss_curve_, curve, 1e-10)
    assert_weights(model, weights, 1e-10)


@at_every_simd_level
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(
    ("rule", "choices"),
    [("belpr", {}), *(("belc", {"thalamic": name}) for name in ["max", "min", "mean"])],
    ids=["belpr", "belc-max", "belc-min", "belc-mean"],
)
@settings(max_examples=15)
@given(draw_problem(rows=(2, 40), most_classes=17), any_rates, st.integers(1, 8), seeds)
def test_fit_matches_reference(rule, choices, activation, problem, rates, n_epochs, seed):
    assert_same_run(
        problem, rule, seed, n_epochs=n_epochs, activation=activation, **choices, **rates
    )


@at_every_simd_level
@both_rules
@settings(max_examples=5)
@given(draw_problem(rows=(10, 30), columns=(55, 150), most_classes=9), seeds)
def test_defaults_on_wide_tables_match_reference(rule, problem, seed):
    assert_same_run(problem, rule, seed)


@both_rules
def test_table_too_large_to_cache_matches_reference(rule):
    rng = np.random.default_rng(0)
    X, y = rng.random((8400, 2000), dtype=np.float32), np.arange(8400) % 2
    model = RULES[rule](n_epochs=2, random_state=0).fit(X, y)
    weights, curve = reference.train_rule(model.stimuli(X), y, rule=rule, n_epochs=2, seed=0)
    assert_close(model.loss_curve_, curve)
    assert_weights(model, weights)


@at_every_simd_level
@both_rules
@pytest.mark.parametrize("rates", [{"alpha": 30}, {"beta": 3}, {"alpha": 1e6, "beta": 1e6}])
def test_divergence_error_names_rates(rule, rates):
    problem = Problem(np.random.default_rng(0).normal(size=(200, 9)), np.arange(200) % 3, None)
    with np.errstate(all="ignore"):
        _, curve = train_reference(problem, rule, 0, n_epochs=5, activation="identity", **rates)
    assert not curve.max() < 1e12
    name, value = next(iter(rates.items()))
    with pytest.raises(ValueError, match=rf"diverged in epoch \d+ .*{name}={value:.0f}\b.*lower"):
        problem.fit(RULES[rule](activation="identity", random_state=0, **rates))


@both_rules
@given(draw_problem(), st.floats(-2, 6), st.floats(-2, 6), st.sampled_from(ACTIVATIONS))
def test_weights_are_finite_or_fit_raises(rule, problem, log_alpha, log_beta, activation):
    model = RULES[rule](alpha=10**log_alpha, beta=10**log_beta, activation=activation)
    try:
        problem.fit(model.set_params(random_state=0))
    except ValueError as error:
        assert "diverged" in str(error)  # noqa: PT017
    else:
        for values in [*get_weights(model), model.loss_curve_, model.predict_proba(problem.X)]:
            assert np.isfinite(values).all()


@both_rules
@pytest.mark.parametrize(("name", "target"), [("iris", 82), ("sonar", 72), ("pima", 74)])
def test_accuracy_on_published_datasets_meets_threshold(rule, name, target, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benches")
    common = import_module("common")
    X, y = common.read_matrix(common.DATA / f"{name}.csv.gz")
    assert import_module("rules").accuracy(RULES[rule], X, y) >= target

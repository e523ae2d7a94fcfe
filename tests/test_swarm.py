"""Convergence of the weight searches, and the ConvergenceWarning."""

import numpy as np
import pytest
from belrs import GABEL
from estimators import make_separated_classes
from hypothesis import given
from reference_cases import draw_problem
from sklearn.datasets import load_digits, load_iris
from sklearn.exceptions import ConvergenceWarning

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def make_wide_table():
    X, y = np.random.default_rng(0).normal(size=(400, 500)), np.arange(400) // 2 % 2
    X[:, :60] += y[:, None]
    return X, y


@pytest.mark.parametrize(
    "table", [make_wide_table(), load_digits(return_X_y=True)], ids=["wide", "digits"]
)
def test_swarm_learns_where_published_ga_warns(table):
    X, y = table
    with pytest.warns(ConvergenceWarning, match='evolve="swarm"') as warning_records:
        published = GABEL("weights", random_state=0).fit(X[::2], y[::2])
    assert warning_records[0].filename == __file__
    assert published.score(X[1::2], y[1::2]) < 0.7
    assert GABEL("swarm", random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9


def test_swarm_reaches_minimum():
    X, y = make_separated_classes(n_columns=12)
    minimum = GABEL(n_units=0).fit(X, y).fitness_history_[:, -1, 0]
    actual = GABEL("swarm", random_state=0).fit(X, y).fitness_history_[:, -1, 0]
    np.testing.assert_allclose(actual, minimum, rtol=0.01)


@pytest.mark.parametrize("is_noise", [False, True])
def test_converged_search_does_not_warn(is_noise, recwarn):
    X, y = load_iris(return_X_y=True)
    GABEL("weights", random_state=0).fit(X, np.arange(150) % 3 if is_noise else y)
    assert not recwarn


@given(draw_problem(columns=(1, 40)))
def test_excess_error_is_relative_to_exact_minimum(problem):
    search = GABEL("swarm", population_size=10, n_generations=3)._build_trainer()
    fit = search(problem.dataset, seed=0, n_jobs=1, progress=None)
    minimum = problem.fit(GABEL(n_units=0)).fitness_history_
    excess = len(problem.y) * (fit.history[:, -1, 0] ** 2 - minimum[:, -1, 0] ** 2).sum()
    priors = np.average(problem.targets, axis=1, weights=problem.row_weights)
    assert fit.excess_error == pytest.approx(excess / (priors @ (1 - priors)), rel=1e-3, abs=1e-3)

"""The GA's operators, its fitness and its whole runs against `belrs.reference`."""

from functools import partial

import numpy as np
import pytest
from belrs import GABEL, reference
from estimators import assert_same
from hypothesis import given
from hypothesis import strategies as st
from reference_cases import (
    Problem,
    assert_close,
    assert_weights,
    at_every_simd_level,
    draw_problem,
    generators,
    probes,
    rates,
    seeds,
    simd_level,  # noqa: F401
)
from scipy.stats import chisquare, kstest

pytestmark = at_every_simd_level

shapes = {
    "usual": draw_problem(),
    "wide": draw_problem(rows=(2, 12), columns=(10, 90)),
    "tall": draw_problem(rows=(600, 9000), columns=(1, 12)),
}
every_shape = pytest.mark.parametrize("shape", shapes)
both_searches = pytest.mark.parametrize("evolve", ["weights", "swarm"])
any_settings = st.builds(
    reference.Settings,
    population_size=st.integers(1, 30),
    n_generations=st.integers(1, 12),
    crossover_rate=rates,
    mutation_rate=rates,
    n_iter_no_change=st.none() | st.integers(1, 4),
)


@st.composite
def draw_population(draw):
    size = draw(st.integers(1, 120)), draw(st.integers(1, 12))
    return draw(generators).uniform(-1, 1, size)


@given(draw_population(), generators, st.sets(st.sampled_from([0, 1, 1e-200, 1e9, np.inf])), seeds)
def test_selection_matches_reference(genes, rng, extremes, seed):
    fitness = rng.lognormal(sigma=rng.uniform(0, 5), size=len(genes))
    for extreme in sorted(extremes):
        fitness[rng.random(len(genes)) < rng.random()] = extreme
    expected = reference.select(genes, fitness, reference.Random(seed))
    assert_same(probes.select(genes, fitness, seed), expected)


@given(draw_population(), rates, seeds)
def test_crossover_matches_reference(genes, rate, seed):
    expected = reference.cross(genes, rate, reference.Random(seed))
    assert_close(probes.cross(genes, rate, seed), expected, 1e-15)


@given(draw_population(), rates, rates, seeds)
def test_mutation_matches_reference(genes, rate, reach, seed):
    mutated = probes.mutate(genes, rate, reach, seed)
    assert_close(mutated, reference.mutate(genes, rate, reach, reference.Random(seed)), 1e-15)
    assert np.abs(mutated).max() <= 1


@pytest.mark.parametrize("rate", [0.03, 0.7])
def test_geometric_skips_mutate_genes_independently(rate):
    """Both implementations use geometric skips; the paper draws once per gene."""
    mutations = probes.mutate(np.zeros((100_000, 2)), rate, 0.5, 0)
    patterns = np.bincount((mutations != 0) @ [1, 2])
    assert chisquare(patterns, len(mutations) * np.kron(*[[1 - rate, rate]] * 2)).pvalue > 1e-3
    assert kstest(mutations[mutations != 0] + 0.5, "uniform").pvalue > 1e-3


@every_shape
@given(data=st.data(), size=st.integers(1, 230), rng=generators)
def test_fast_fitness_equals_sum_over_rows(shape, data, size, rng):
    problem = data.draw(shapes[shape])
    S = problem.S
    genes = rng.uniform(-1, 1, (size, 2 * S.shape[1] + 3))
    # The first, the last and a few between: summing every row for them all is slow.
    sampled_indices = np.linspace(0, size - 1, 12, dtype=int)
    expected = [
        reference.fitness(genes[sampled_indices], S, T, problem.row_weights)
        for T in problem.targets
    ]
    np.testing.assert_allclose(
        probes.fitness(problem.dataset, genes)[:, sampled_indices], expected, 1e-11
    )


@every_shape
@given(data=st.data())
def test_zero_units_gives_least_squares(shape, data):
    problem = data.draw(shapes[shape])
    model = problem.fit(GABEL(n_units=0, random_state=0))
    v, b_a, w, b_o = expected = reference.solve_weights(problem.S, problem.y, problem.row_weights)
    assert_weights(model, expected, 1e-7)
    pairs = zip(np.column_stack([w, b_o, v, b_a]), problem.targets, strict=True)
    minima = [reference.fitness(best[None], problem.S, T, problem.row_weights) for best, T in pairs]
    assert_close(model.fitness_history_[:, :, 0], minima)


def compare_runs(core_fitness, reference_fitness, n_genes, settings, seed, stream, swarm=False):
    """Compare a run generation by generation, and return the core's best and history.

    Rounding can break a near tie differently, so the reference continues with the core's fitness.
    """
    generations = []

    def record_fitness(genes):
        generations.append((genes, core_fitness(genes)))
        return generations[-1][1]

    def replay_fitness(genes):
        core_genes, fitness = generations.pop(0)
        assert_close(core_genes, genes)
        np.testing.assert_allclose(fitness, reference_fitness(genes), rtol=1e-9)
        return fitness

    best, history = probes.evolve(
        record_fitness, n_genes, settings, seed=seed, stream=stream, swarm=swarm
    )
    operators = reference.swarm() if swarm else reference.PUBLISHED
    rng = reference.Random(seed, stream)
    expected = reference.evolve(replay_fitness, n_genes, settings, rng, operators)
    assert not generations
    assert_close(best, expected[0])
    assert_close(history, expected[1])
    return np.array(best), np.array(history)


FITNESS_FUNCTIONS = {
    "ties and zeros": lambda genes: np.floor(2 * np.abs(genes).sum(axis=1)),
    "not finite": lambda genes: np.where(genes[:, 0] < 0.5, np.nan, genes[:, -1] ** 2),
}


@both_searches
@pytest.mark.parametrize("fitness", FITNESS_FUNCTIONS.values(), ids=FITNESS_FUNCTIONS)
@given(st.integers(1, 4), any_settings, seeds, st.integers(0, 4095))
def test_run_with_tied_or_nan_fitness_matches_reference(
    evolve, fitness, n_genes, settings, seed, stream
):
    _, history = compare_runs(
        fitness, fitness, n_genes, settings, seed, stream, swarm=evolve == "swarm"
    )
    assert (history[1:, 0] <= history[:-1, 0]).all()


@pytest.mark.parametrize("fitness", FITNESS_FUNCTIONS.values(), ids=FITNESS_FUNCTIONS)
@given(st.lists(st.tuples(*[st.floats(-1, 1)] * 4), max_size=5), any_settings, seeds)
def test_blend_operators_keep_best_individual(fitness, founders, settings, seed):
    rng = reference.Random(seed, 0)
    history = np.array(reference.evolve(fitness, 4, settings, rng, reference.BLEND, founders)[1])
    assert (history[1:, 0] <= history[:-1, 0]).all()


def assert_fit_matches_reference(problem, model, settings, seed):
    S, dataset, bests = problem.S, problem.dataset, []
    for label, T in enumerate(problem.targets):
        best, history = compare_runs(
            lambda genes, label=label: probes.fitness(dataset, genes)[label],
            partial(reference.fitness, S=S, T=T, row_weights=problem.row_weights),
            2 * S.shape[1] + 3,
            settings,
            seed,
            stream=label,
            swarm=model.evolve == "swarm",
        )
        assert_close(model.fitness_history_[label, : len(history)], history)
        bests.append(best)
    assert_weights(model, reference.decode(np.array(bests)), 0)


@both_searches
@given(draw_problem(columns=(1, 8), most_classes=3), any_settings, seeds)
def test_fit_matches_reference(evolve, problem, settings, seed):
    model = GABEL(evolve, random_state=seed, **settings._asdict())
    # Estimators rescale the weights, and a change in the last bit can break a tie.
    problem.row_weights = None
    assert_fit_matches_reference(problem, problem.fit(model), settings, seed)


@both_searches
def test_fit_with_published_settings_matches_reference(evolve):
    rng = np.random.default_rng(0)
    problem = Problem(rng.normal(size=(80, 4)), np.arange(80) % 2, None)
    model = problem.fit(GABEL(evolve, random_state=0))
    assert_fit_matches_reference(problem, model, reference.Settings(), 0)


@both_searches
@given(draw_problem(rows=(5, 60), columns=(1, 8), most_classes=3), any_settings, seeds)
def test_reference_reproduces_fit_independently(evolve, problem, settings, seed):
    settings = settings._replace(mutation_rate=1.0)  # No two children are alike, so none tie.
    model = problem.fit(GABEL(evolve, random_state=seed, **settings._asdict()))
    weights, history = reference.train_weights(
        problem.S,
        problem.y,
        settings,
        seed=seed,
        row_weights=problem.row_weights,
        with_swarm=evolve == "swarm",
    )
    assert_weights(model, weights)
    assert_close(model.fitness_history_, history)

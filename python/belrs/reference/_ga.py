"""The published genetic algorithm (Eq. 10-12). Genes lie in [-1, 1]; a lower fitness is better."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ._random import Random
from ._types import Floats

#: The core draws mutations this many at a time, and drops those that it does not need.
MUTATION_BATCH = 32


class Settings(NamedTuple):
    """The defaults are the paper's for Breast Cancer."""

    population_size: int = 200
    n_generations: int = 100
    crossover_rate: float = 0.8
    mutation_rate: float = 0.03
    n_iter_no_change: int | None = None


class Population(NamedTuple):
    #: Individuals x genes.
    genes: Floats
    fitness: Floats


class Operators(NamedTuple):
    """How one generation leads to the next."""

    #: The float argument is the fraction of the run that remains.
    breed: Callable[[Population, Settings, float, Random], Floats]
    survive: Callable[[Population, Population], Population]
    #: The maximum magnitude of an initial gene, given the number of genes.
    spread: Callable[[int], float] = lambda n_genes: 1.0


def select(genes: Floats, fitness: Floats, rng: Random) -> Floats:
    """Eq. 10: a roulette wheel whose slices are in proportion to 1 / fitness."""
    f = 1 / fitness.clip(1e-150, 1e300)  # 0 and infinity must work too
    p = f / f.sum()
    return genes[np.searchsorted(p.cumsum(), rng.uniforms(len(genes)), side="right")]


def cross(genes: Floats, rate: float, rng: Random) -> Floats:
    """Eq. 11: each pair of neighbors, with probability `rate`, blends one gene."""
    c = genes.copy()
    for i in range(0, len(genes) - 1, 2):
        j = i + 1
        is_crossed, k, alpha = rng.uniform() < rate, rng.below(genes.shape[1]), rng.uniform()
        if is_crossed:
            c[i, k] = alpha * genes[i, k] + (1 - alpha) * genes[j, k]
            c[j, k] = alpha * genes[j, k] + (1 - alpha) * genes[i, k]
    return c


def _sample_mutations(n_genes: int, rate: float, rng: Random) -> Iterator[tuple[int, float]]:
    """Select genes with probability `rate` by geometric skips, each with a number in [-1, 1)."""
    position = -1.0
    while rate > 0:
        for u, r in rng.uniforms(MUTATION_BATCH, 2):
            with np.errstate(divide="ignore", over="ignore"):
                position += 1 + np.floor(np.log(1 - u) / np.log1p(-rate))
            if position >= n_genes:
                return
            yield int(position), 2 * r - 1


def mutate(genes: Floats, rate: float, reach: float, rng: Random) -> Floats:
    """Eq. 12: each gene, with probability `rate`, moves toward a bound by up to `reach` of the way.

    As printed, both branches move down and can leave the range; here the first moves up.
    """
    c, c_min, c_max = genes.flatten(), -1, 1
    for j, r in _sample_mutations(c.size, rate, rng):
        f = abs(r) * reach  # The sign of r is the paper's r1, and its size is r2.
        c[j] += (c_max - c[j]) * f if r >= 0 else (c_min - c[j]) * f
    return c.reshape(genes.shape)


def breed(parents: Population, settings: Settings, remaining: float, rng: Random) -> Floats:
    """`remaining` is Eq. 12's 1 - g / G."""
    genes = select(*parents, rng)
    genes = cross(genes, settings.crossover_rate, rng)
    return mutate(genes, settings.mutation_rate, remaining**2, rng)


def survive(parents: Population, children: Population) -> Population:
    """Elitism: the best parent replaces the worst child. Ties go to the lower index."""
    best, worst = parents.fitness.argmin(), children.fitness.argmax()
    genes, fitness = children.genes.copy(), children.fitness.copy()
    if len(genes) > 1 or parents.fitness[best] < fitness[worst]:  # A lone child may be the best.
        genes[worst], fitness[worst] = parents.genes[best], parents.fitness[best]
    return Population(genes, fitness)


PUBLISHED = Operators(breed, survive)


def evolve(
    fitness: Callable[[Floats], Floats],
    n_genes: int,
    settings: Settings,
    rng: Random,
    operators: Operators = PUBLISHED,
    founders: Sequence[Sequence[float]] = (),
) -> tuple[Floats, Floats]:
    """The best chromosome, and each bred generation's best and mean fitness.

    The population starts as the `founders`, and then random individuals.
    """

    def evaluate_genes(genes: Floats) -> Population:
        return Population(genes, np.nan_to_num(fitness(genes), nan=np.inf, posinf=np.inf))

    founders = founders[: settings.population_size]
    random_genes = 2 * rng.uniforms(settings.population_size - len(founders), n_genes) - 1
    population = evaluate_genes(np.array([*founders, *operators.spread(n_genes) * random_genes]))
    history, n_stalled, G = [], 0, settings.n_generations
    for g in range(G):
        previous_best = population.fitness.min()
        children = evaluate_genes(operators.breed(population, settings, 1 - g / G, rng))
        population = operators.survive(population, children)

        best, finite = population.fitness.min(), population.fitness[population.fitness < np.inf]
        history.append([best, finite.mean() if finite.size else np.inf])
        n_stalled = 0 if best < previous_best else n_stalled + 1
        if n_stalled == settings.n_iter_no_change:
            break
    return population.genes[population.fitness.argmin()], np.array(history)

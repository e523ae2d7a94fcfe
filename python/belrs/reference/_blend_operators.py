"""GA operators for the kernel search: a small population and an expensive fitness function."""

import numpy as np

from ._ga import Operators, Population, Settings
from ._random import Random
from ._types import Floats

#: How far a child may lie beyond its parents, as a fraction of the distance between them.
BLEND_ALPHA = 0.3
#: The largest mutation, at the start of a run.
MAX_MUTATION_STEP = 0.6


def breed(parents: Population, settings: Settings, remaining: float, rng: Random) -> Floats:
    """Each parent wins a tournament against one of the better half. Every gene is blended."""
    ranked, size = parents.genes[parents.fitness.argsort(kind="stable")], len(parents.genes)
    children = np.empty_like(ranked)
    for child in children:
        first, second = (ranked[min(rng.below(size), rng.below(-(-size // 2)))] for _ in range(2))
        is_crossed = rng.uniform() < settings.crossover_rate
        for k, gene in enumerate(first):
            if is_crossed:
                gene += (rng.uniform() * (1 + 2 * BLEND_ALPHA) - BLEND_ALPHA) * (
                    second[k] - first[k]
                )
            if rng.uniform() < settings.mutation_rate:
                gene += MAX_MUTATION_STEP * remaining * (rng.uniform() - rng.uniform())
            child[k] = gene
    return children.clip(-1, 1)


def survive(parents: Population, children: Population) -> Population:
    """The best child replaces the worst parent, and so on while the fitness improves."""
    genes, fitness = parents.genes.copy(), parents.fitness.copy()
    worst_first = parents.fitness.argsort(kind="stable")[::-1]
    for index, child in zip(worst_first, children.fitness.argsort(kind="stable"), strict=True):
        if children.fitness[child] < fitness[index]:
            genes[index], fitness[index] = children.genes[child], children.fitness[child]
    return Population(genes, fitness)


BLEND = Operators(breed, survive)

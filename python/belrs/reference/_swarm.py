"""The GA with a particle swarm. The population is each particle's best position so far."""

import numpy as np

from ._ga import Operators, Population, Settings, mutate
from ._random import Random
from ._types import Floats


def compute_initial_range(n_genes: int) -> float:
    """The initial genes' magnitude, which gives initial outputs of about the targets' scale."""
    return float(1 / np.sqrt(n_genes))


def survive(bests: Population, positions: Population) -> Population:
    """Each particle remembers its best position."""
    improved = positions.fitness < bests.fitness
    return Population(
        np.where(improved[:, None], positions.genes, bests.genes),
        np.where(improved, positions.fitness, bests.fitness),
    )


def swarm() -> Operators:
    """The operators for one run, which hold its particles' positions x and velocities v."""
    x: Floats = np.empty((0, 0))
    v: Floats = np.empty((0, 0))

    def breed(bests: Population, settings: Settings, remaining: float, rng: Random) -> Floats:
        nonlocal x, v
        p_best, (size, n_genes) = bests.genes, bests.genes.shape
        x, v = (x.copy(), v) if x.size else (p_best.copy(), np.zeros_like(p_best))
        ranked = bests.fitness.argsort(kind="stable")
        g_best, better_half = p_best[ranked[0]], np.sort(ranked[: (size + 1) // 2])
        is_replaced = rng.uniforms(size) < settings.crossover_rate
        is_replaced[better_half] = False
        for i in np.flatnonzero(~is_replaced):
            r1, r2 = rng.uniforms(2)
            v[i] = 0.6 * v[i] + 1.5 * r1 * (p_best[i] - x[i]) + 1.5 * r2 * (g_best - x[i])
            x[i] += v[i]
        for i in np.flatnonzero(is_replaced):
            a, b = (p_best[better_half[rng.below(len(better_half))]] for _ in range(2))
            c, r = p_best[rng.below(size)], 0.3 + 0.7 * rng.uniform()
            x[i], v[i] = a + r * (b - c), 0
        x = x.clip(-1, 1)
        max_step = min(2 * compute_initial_range(n_genes), 1) * remaining**2
        x[is_replaced] = mutate(x[is_replaced], settings.mutation_rate, max_step, rng)
        return x

    return Operators(breed, survive, compute_initial_range)

//! A hybrid of the GA and particle swarm optimization, the GA-BEL paper's proposed extension.
//!
//! The population holds each particle's personal best, and the children hold the current positions.
//! The better half move by the swarm update; the worse half are replaced by offspring.

use itertools::izip;
use pulp::{Scalar, Simd};

use super::published_operators::mutate_genes;
use crate::optimize::{GaConfig, Operators, Population};
use crate::rng::Rng;
use crate::simd::kernel;

/// The fraction of its velocity that a particle keeps.
const INERTIA: f64 = 0.6;
/// The maximum acceleration coefficient, toward both the personal and the global best.
const ACCELERATION: f64 = 1.5;
/// The lower bound of `r` in `breed_offspring`.
const MIN_DIFFERENTIAL_WEIGHT: f64 = 0.3;
/// The maximum mutation step in the first generation, as a multiple of `initial_gene_bound`.
const STEP_SCALE: f64 = 2.0;

pub(crate) struct SwarmOperators {
    config: GaConfig,
    /// Empty until the first generation.
    velocities: Vec<f64>,
    /// Concatenated chromosomes.
    offspring: Vec<f64>,
}

impl SwarmOperators {
    pub fn new(config: &GaConfig) -> Self {
        Self { config: *config, velocities: Vec::new(), offspring: Vec::new() }
    }
}

impl Operators for SwarmOperators {
    /// An output is a sum over the genes, so its initial variance grows with `n_genes`. Without
    /// this scaling the search does not converge on hundreds of inputs.
    fn initial_gene_bound(&self, n_genes: usize) -> f64 {
        1.0 / (n_genes as f64).sqrt()
    }

    fn breed(&mut self, bests: &Population, positions: &mut [f64], remaining: f64, rng: &mut Rng) {
        let GaConfig { crossover_rate, mutation_rate, .. } = self.config;
        let n_genes = bests.n_genes;
        if self.velocities.is_empty() {
            self.velocities.resize(positions.len(), 0.0);
            positions.copy_from_slice(&bests.genes);
        }
        let is_better = mark_better_half(&bests.fitness);
        let is_replaced: Vec<_> =
            is_better.iter().map(|better| !better & (rng.next_f64() < crossover_rate)).collect();
        let (better, _) = partition(is_better.into_iter());
        let (replaced, moving) = partition(is_replaced.into_iter());
        move_particles(&moving, bests, positions, &mut self.velocities, rng);
        self.offspring.resize(replaced.len() * n_genes, 0.0);
        breed_offspring(&better, bests, &mut self.offspring, rng);
        let max_step =
            (STEP_SCALE * self.initial_gene_bound(n_genes)).min(1.0) * (remaining * remaining);
        mutate_genes(&mut self.offspring, mutation_rate, max_step, rng);
        for (particle, child) in replaced.iter().zip(self.offspring.chunks_exact(n_genes)) {
            positions[particle * n_genes..][..n_genes].copy_from_slice(child);
            self.velocities[particle * n_genes..][..n_genes].fill(0.0);
        }
    }

    fn select_survivors(&mut self, bests: &mut Population, positions: &mut Population) {
        let pairs = positions.fitness.iter().zip(&bests.fitness);
        let (improved, _) = partition(pairs.map(|(current, best)| current < best));
        improved.into_iter().for_each(|particle| bests.replace(particle, positions, particle));
    }
}

/// Ties go to the lower index, and the median of an odd count is in the better half.
fn mark_better_half(fitness: &[f64]) -> Vec<bool> {
    // Non-negative floats have the same order as their bit patterns, which compare faster.
    let mut keys: Vec<_> = fitness.iter().map(|fitness| fitness.to_bits()).collect();
    let (before, &mut middle, _) = keys.select_nth_unstable((fitness.len() - 1) / 2);
    let (max_ties, mut n_ties) = (1 + before.iter().filter(|&&key| key == middle).count(), 0);
    let is_better = |key: u64| {
        n_ties += usize::from(key == middle);
        (key < middle) | ((key == middle) & (n_ties <= max_ties))
    };
    fitness.iter().map(|fitness| fitness.to_bits()).map(is_better).collect()
}

/// The indices of the true and of the false flags. Branchless, since the flags are unpredictable.
fn partition(flags: impl ExactSizeIterator<Item = bool>) -> (Vec<usize>, Vec<usize>) {
    let (size, mut n_true) = (flags.len(), 0);
    let (mut true_indices, mut false_indices) = (vec![0; size], vec![0; size]);
    for (index, flag) in flags.enumerate() {
        (true_indices[n_true], false_indices[index - n_true]) = (index, index);
        n_true += usize::from(flag);
    }
    true_indices.truncate(n_true);
    false_indices.truncate(size - n_true);
    (true_indices, false_indices)
}

#[inline(always)]
fn clamp_genes<S: Simd>(simd: S, genes: S::f64s) -> S::f64s {
    simd.min_f64s(simd.max_f64s(genes, simd.splat_f64s(-1.0)), simd.splat_f64s(1.0))
}

/// `factor * (to - from)`.
#[inline(always)]
fn scale_difference<S: Simd>(simd: S, factor: f64, to: S::f64s, from: S::f64s) -> S::f64s {
    simd.mul_f64s(simd.splat_f64s(factor), simd.sub_f64s(to, from))
}

// The next two functions process whole SIMD vectors, and are called again with `Scalar` for the
// tail. Auto-vectorization would leave most of a short chromosome to a scalar loop.

#[inline(always)]
fn move_genes<S: Simd>(
    simd: S,
    [position, velocity]: [&mut [f64]; 2],
    [personal, global]: [&[f64]; 2],
    factors: [f64; 2],
) {
    let state = S::as_mut_simd_f64s(position).0.iter_mut().zip(S::as_mut_simd_f64s(velocity).0);
    let attractors = S::as_simd_f64s(personal).0.iter().zip(S::as_simd_f64s(global).0);
    for ((x, v), (personal, global)) in state.zip(attractors) {
        let momentum = simd.mul_f64s(simd.splat_f64s(INERTIA), *v);
        let partial = simd.add_f64s(momentum, scale_difference(simd, factors[0], *personal, *x));
        *v = simd.add_f64s(partial, scale_difference(simd, factors[1], *global, *x));
        *x = clamp_genes(simd, simd.add_f64s(*x, *v));
    }
}

#[inline(always)]
fn mix_genes<S: Simd>(simd: S, child: &mut [f64], [a, b, c]: [&[f64]; 3], weight: f64) {
    let (a, b, c) = (S::as_simd_f64s(a).0, S::as_simd_f64s(b).0, S::as_simd_f64s(c).0);
    for (genes, a, b, c) in izip!(S::as_mut_simd_f64s(child).0, a, b, c) {
        *genes = clamp_genes(simd, simd.add_f64s(*a, scale_difference(simd, weight, *b, *c)));
    }
}

kernel! {
    /// Moves each of `particles` toward its personal best and the global best.
    fn move_particles[simd: S](
        particles: &'a [usize],
        bests: &'a Population,
        positions: &'a mut [f64],
        velocities: &'a mut [f64],
        rng: &'a mut Rng,
    ) {
        let (n_genes, global) = (bests.n_genes, bests.chromosome(bests.best_index));
        for &particle in particles {
            // One draw for all genes, so that the update is invariant to rotation.
            let factors = [ACCELERATION * rng.next_f64(), ACCELERATION * rng.next_f64()];
            let personal = bests.chromosome(particle);
            let position = &mut positions[particle * n_genes..][..n_genes];
            let velocity = &mut velocities[particle * n_genes..][..n_genes];
            move_genes(simd, [position, velocity], [personal, global], factors);
            let tail = n_genes - n_genes % S::F64_LANES;
            let state = [&mut position[tail..], &mut velocity[tail..]];
            move_genes(Scalar, state, [&personal[tail..], &global[tail..]], factors);
        }
    }
}

kernel! {
    /// Fills `offspring` with `a + r (b - c)`, as in differential evolution. `a` and `b` are
    /// personal bests from `better`, and `c` is any personal best.
    fn breed_offspring[simd: S](
        better: &'a [usize], bests: &'a Population, offspring: &'a mut [f64], rng: &'a mut Rng,
    ) {
        for child in offspring.chunks_exact_mut(bests.n_genes) {
            let a = bests.chromosome(better[rng.next_index(better.len())]);
            let b = bests.chromosome(better[rng.next_index(better.len())]);
            let c = bests.chromosome(rng.next_index(bests.size()));
            let weight = MIN_DIFFERENTIAL_WEIGHT + (1.0 - MIN_DIFFERENTIAL_WEIGHT) * rng.next_f64();
            mix_genes(simd, child, [a, b, c], weight);
            let tail = child.len() - child.len() % S::F64_LANES;
            mix_genes(Scalar, &mut child[tail..], [&a[tail..], &b[tail..], &c[tail..]], weight);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn better_half_breaks_ties_by_index() {
        let is_better = mark_better_half(&[2.0, f64::INFINITY, 2.0, 2.0, 0.0]);
        assert_eq!(partition(is_better.into_iter()), (vec![0, 2, 4], vec![1, 3]));
    }
}

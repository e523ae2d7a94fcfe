//! The GA-BEL paper's operators: roulette, one-gene crossover, decaying mutation and elitism.

use crate::math::{ln, max, min};
use crate::optimize::{GaConfig, Operators, Population};
use crate::rng::Rng;
use crate::simd::kernel;

/// Mutations are drawn in batches, so that their logarithms vectorize.
const BATCH_SIZE: usize = 32;
/// Replaces a fitness of zero, so that the sum of the selection weights is finite.
const MIN_FITNESS: f64 = 1e-150;

/// Eq. 10. A guide table makes sampling take constant expected time.
#[derive(Default)]
pub(crate) struct Roulette {
    /// Cumulative selection weights, scaled so that their total is the population size.
    cumulative: Vec<f64>,
    /// For each unit interval of the cumulative weights, the first individual that overlaps it.
    guide_table: Vec<u32>,
}

impl Roulette {
    #[inline(always)]
    pub fn build_table(&mut self, fitness: &[f64]) {
        let size = fitness.len();
        self.cumulative.clear();
        // The lower bound gives equal weights when no fitness is finite.
        self.cumulative.extend(fitness.iter().map(|&f| max(1.0 / max(f, MIN_FITNESS), 1e-300)));
        let mut total = 0.0;
        for end in &mut self.cumulative {
            total += *end;
            *end = total;
        }
        self.guide_table.clear();
        self.guide_table.resize(size + 2, 0);
        let scale = size as f64 / total;
        for (individual, end) in self.cumulative[..size - 1].iter_mut().enumerate() {
            *end *= scale;
            self.guide_table[*end as u32 as usize + 1] = individual as u32 + 1;
        }
        self.cumulative[size - 1] = f64::INFINITY;
        let mut running_max = 0;
        for first in &mut self.guide_table {
            running_max = running_max.max(*first);
            *first = running_max;
        }
    }

    #[inline(always)]
    pub fn sample_index(&self, rng: &mut Rng) -> usize {
        let point = rng.next_f64() * self.cumulative.len() as f64;
        let mut individual = self.guide_table[point as u32 as usize] as usize;
        // Nearly every draw needs at most two steps, so these are branchless.
        individual += usize::from(self.cumulative[individual] <= point);
        individual += usize::from(self.cumulative[individual] <= point);
        while self.cumulative[individual] <= point {
            individual += 1;
        }
        individual
    }
}

kernel! {
    /// Fills `children` with copies of parents, chosen in proportion to 1 / fitness.
    pub(crate) fn select_parents[_simd: S](
        roulette: &'a mut Roulette,
        parents: &'a Population,
        children: &'a mut [f64],
        rng: &'a mut Rng,
    ) {
        roulette.build_table(&parents.fitness);
        for child in children.chunks_exact_mut(parents.n_genes) {
            child.copy_from_slice(parents.chromosome(roulette.sample_index(rng)));
        }
    }
}

/// Eq. 11: each adjacent pair of chromosomes blends one gene with probability `rate`.
pub(crate) fn apply_crossover(genes: &mut [f64], n_genes: usize, rate: f64, rng: &mut Rng) {
    for pair in genes.chunks_exact_mut(2 * n_genes) {
        let (is_crossed, gene, alpha) =
            (rng.next_f64() < rate, rng.next_index(n_genes), rng.next_f64());
        let shift = f64::from(is_crossed) * (1.0 - alpha) * (pair[n_genes + gene] - pair[gene]);
        pair[gene] += shift;
        pair[n_genes + gene] -= shift;
    }
}

kernel! {
    /// Eq. 12: with probability `rate`, each gene moves up to the fraction `max_step` of its
    /// distance to a bound. Draws geometric skips between mutations instead of one number per gene.
    pub(crate) fn mutate_genes[_simd: S](genes: &'a mut [f64], rate: f64, max_step: f64, rng: &'a mut Rng) {
        if rate == 0.0 {
            return;
        }
        let inverse_log = 1.0 / (-rate).ln_1p();
        let (mut position, end) = (0, genes.len() as f64);
        loop {
            let (mut skips, mut steps) = ([0.0; BATCH_SIZE], [0.0; BATCH_SIZE]);
            for (skip, step) in skips.iter_mut().zip(&mut steps) {
                (*skip, *step) = (1.0 - rng.next_f64(), rng.next_signed());
            }
            for skip in &mut skips {
                *skip = min(ln::<S>(*skip) * inverse_log, end);
            }
            for (skip, step) in skips.iter().zip(steps) {
                position += *skip as u32 as usize;
                let Some(gene) = genes.get_mut(position) else { return };
                // The sign of `step` is the paper's r1, and its magnitude is r2.
                *gene += (1f64.copysign(step) - *gene) * (step.abs() * max_step);
                position += 1;
            }
        }
    }
}

pub(crate) struct PublishedOperators {
    config: GaConfig,
    roulette: Roulette,
}

impl PublishedOperators {
    pub fn new(config: &GaConfig) -> Self {
        Self { config: *config, roulette: Roulette::default() }
    }
}

impl Operators for PublishedOperators {
    fn breed(&mut self, parents: &Population, children: &mut [f64], remaining: f64, rng: &mut Rng) {
        select_parents(&mut self.roulette, parents, children, rng);
        apply_crossover(children, parents.n_genes, self.config.crossover_rate, rng);
        mutate_genes(children, self.config.mutation_rate, remaining * remaining, rng);
    }

    /// The best parent replaces the first child with the highest fitness.
    fn select_survivors(&mut self, parents: &mut Population, children: &mut Population) {
        let (mut worst, mut max_fitness) = (0, f64::NEG_INFINITY);
        for (child, &fitness) in children.fitness.iter().enumerate() {
            if fitness > max_fitness {
                (worst, max_fitness) = (child, fitness);
            }
        }
        // In a population of one, keep a child that is at least as fit as its parent.
        if children.size() > 1 || max_fitness > parents.fitness[parents.best_index] {
            children.replace(worst, parents, parents.best_index);
        }
        std::mem::swap(parents, children);
    }
}

//! A real-coded genetic algorithm: minimizes a fitness function over genes in [-1, 1].

use crate::error::{Result, check_range, check_size};
use crate::parallel::Runner;
use crate::rng::Rng;

/// Maximum genes in one population; a few populations of f64 are allocated at a time.
pub(crate) const MAX_GENES: usize = 1 << 24;

/// Maximum generations in the fitness history, summed over all populations.
const MAX_HISTORY: usize = 1 << 24;

/// The function that the GA minimizes.
pub trait Fitness {
    /// The length of a chromosome.
    fn n_genes(&self) -> usize;
    /// Writes the fitness of each chromosome in `genes`; lower is better, and none is negative.
    fn evaluate(&mut self, genes: &[f64], fitness: &mut [f64]) -> Result<()>;
}

/// Selection, crossover, mutation and replacement.
pub(crate) trait Operators {
    /// The maximum absolute value of a gene in the random initial individuals.
    fn initial_gene_bound(&self, _n_genes: usize) -> f64 {
        1.0
    }
    /// Overwrites `children`, which holds the genes that `select_survivors` left in it. `remaining`
    /// falls from 1 toward 0 over the run.
    fn breed(&mut self, parents: &Population, children: &mut [f64], remaining: f64, rng: &mut Rng);
    /// Stores the next generation in `parents`. It must include the best individual so far.
    fn select_survivors(&mut self, parents: &mut Population, children: &mut Population);
}

/// The size and rates of a run.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct GaConfig {
    /// Individuals in a population.
    pub population_size: usize,
    /// Generations bred after the initial one.
    pub n_generations: usize,
    /// The probability of crossover for a pair of parents.
    pub crossover_rate: f64,
    /// The probability that a gene mutates.
    pub mutation_rate: f64,
    /// Stop when the best fitness has not improved for this many generations.
    pub n_iter_no_change: Option<usize>,
}

impl GaConfig {
    pub(crate) fn validate(&self, n_genes: usize, n_populations: usize) -> Result<()> {
        check_range("population_size", self.population_size, 1..=1_000_000)?;
        check_range("n_generations", self.n_generations, 1..=MAX_HISTORY / n_populations)?;
        check_range("crossover_rate", self.crossover_rate, 0.0..=1.0)?;
        check_range("mutation_rate", self.mutation_rate, 0.0..=1.0)?;
        check_range("n_iter_no_change", self.n_iter_no_change.unwrap_or(1), 1..=usize::MAX)?;
        let hint = "lower population_size or use fewer columns";
        check_size("population_size x genes", self.population_size * n_genes, MAX_GENES, hint)
    }
}

/// Concatenated chromosomes and their fitness.
pub(crate) struct Population {
    pub genes: Vec<f64>,
    /// Non-finite values are stored as infinity.
    pub fitness: Vec<f64>,
    pub n_genes: usize,
    /// The index of the first individual with the lowest fitness.
    pub best_index: usize,
}

impl Population {
    pub fn new(size: usize, n_genes: usize) -> Self {
        Self { genes: vec![0.0; size * n_genes], fitness: vec![0.0; size], n_genes, best_index: 0 }
    }

    pub fn size(&self) -> usize {
        self.fitness.len()
    }

    pub fn chromosome(&self, individual: usize) -> &[f64] {
        &self.genes[individual * self.n_genes..][..self.n_genes]
    }

    /// Overwrites individual `to` with `other`'s individual `from`.
    pub fn replace(&mut self, to: usize, other: &Self, from: usize) {
        self.genes[to * self.n_genes..][..self.n_genes].copy_from_slice(other.chromosome(from));
        self.fitness[to] = other.fitness[from];
    }

    fn evaluate(&mut self, fitness: &mut impl Fitness) -> Result<()> {
        fitness.evaluate(&self.genes, &mut self.fitness)?;
        for value in &mut self.fitness {
            *value = if value.is_finite() { *value } else { f64::INFINITY };
        }
        Ok(())
    }

    /// Updates the index of the best individual. Returns its fitness and the mean finite fitness.
    fn update_statistics(&mut self) -> [f64; 2] {
        let (mut best, mut sum, mut count) = (f64::INFINITY, 0.0, 0usize);
        self.best_index = 0;
        for (individual, &fitness) in self.fitness.iter().enumerate() {
            if fitness < best {
                (best, self.best_index) = (fitness, individual);
            }
            if fitness < f64::INFINITY {
                (sum, count) = (sum + fitness, count + 1);
            }
        }
        [best, if count > 0 { sum / count as f64 } else { best }]
    }
}

pub(crate) struct GaResult {
    pub best_chromosome: Vec<f64>,
    /// Each bred generation's best and mean fitness.
    pub history: Vec<[f64; 2]>,
}

/// Runs the GA from a random population.
pub(crate) fn evolve(
    fitness: &mut impl Fitness,
    operators: &mut impl Operators,
    config: &GaConfig,
    rng: &mut Rng,
    runner: &Runner,
) -> Result<GaResult> {
    let mut parents = Population::new(config.population_size, fitness.n_genes());
    let mut children = Population::new(config.population_size, fitness.n_genes());
    let bound = operators.initial_gene_bound(fitness.n_genes());
    parents.genes.fill_with(|| bound * rng.next_signed());
    parents.evaluate(fitness)?;
    let (mut best_fitness, mut n_stalled) = (parents.update_statistics()[0], 0);
    let mut history = Vec::with_capacity(config.n_generations.min(1024));
    for generation in 0..config.n_generations {
        let remaining = 1.0 - generation as f64 / config.n_generations as f64;
        operators.breed(&parents, &mut children.genes, remaining, rng);
        children.evaluate(fitness)?;
        operators.select_survivors(&mut parents, &mut children);
        let [best, mean] = parents.update_statistics();
        history.push([best, mean]);
        runner.add_progress(1)?;
        n_stalled = if best < best_fitness { 0 } else { n_stalled + 1 };
        best_fitness = best_fitness.min(best);
        if Some(n_stalled) == config.n_iter_no_change {
            break;
        }
    }
    Ok(GaResult { best_chromosome: parents.chromosome(parents.best_index).to_vec(), history })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bel::{PublishedOperators, SwarmOperators};

    const CONFIG: GaConfig = GaConfig {
        population_size: 41,
        n_generations: 60,
        crossover_rate: 0.8,
        mutation_rate: 0.2,
        n_iter_no_change: None,
    };

    struct Function(fn(&[f64]) -> f64);

    impl Fitness for Function {
        fn n_genes(&self) -> usize {
            3
        }

        fn evaluate(&mut self, genes: &[f64], fitness: &mut [f64]) -> Result<()> {
            genes.chunks(3).zip(fitness).for_each(|(genes, fitness)| *fitness = self.0(genes));
            Ok(())
        }
    }

    fn evolve_with_all_operators(function: fn(&[f64]) -> f64, config: &GaConfig) -> [GaResult; 2] {
        let (fitness, rng) = (&mut Function(function), &mut Rng::new(0, 0));
        let published = &mut PublishedOperators::new(config);
        let runner = &Runner::default();
        [
            evolve(fitness, published, config, rng, runner),
            evolve(fitness, &mut SwarmOperators::new(config), config, rng, runner),
        ]
        .map(Result::unwrap)
    }

    #[test]
    fn finds_minimum_despite_non_finite_fitness() {
        let distance = |genes: &[f64]| match genes[0] < 0.0 {
            true => f64::NAN,
            false => genes.iter().map(|gene| (gene - 0.5).abs()).sum(),
        };
        for outcome in evolve_with_all_operators(distance, &CONFIG) {
            assert!(distance(&outcome.best_chromosome) < 0.05);
            assert_eq!(outcome.history.last().unwrap()[0], distance(&outcome.best_chromosome));
            assert!(outcome.history.is_sorted_by(|earlier, later| later[0] <= earlier[0]));
            assert!(outcome.history.as_flattened().iter().all(|value| value.is_finite()));
        }
    }

    #[test]
    fn constant_fitness_stops_early() {
        let config = GaConfig { n_iter_no_change: Some(4), ..CONFIG };
        for outcome in evolve_with_all_operators(|_| 0.0, &config) {
            assert_eq!(outcome.history, [[0.0; 2]; 4]);
        }
        for outcome in evolve_with_all_operators(|_| f64::NAN, &config) {
            assert_eq!(outcome.history, [[f64::INFINITY; 2]; 4]);
        }
    }
}

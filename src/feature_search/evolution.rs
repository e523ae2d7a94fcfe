//! The genetic algorithm over formulas: tournament selection, and elitist replacement with niching.

use rustc_hash::FxHashSet;

use super::breeding::{Breeder, is_viable};
use super::config::FeatureSearchConfig;
use super::formula::hash_formula;
use super::params::{MIN_SIGNAL_FITNESS, NICHE_CAPACITY};
use super::scoring::{Individual, Scorer, sort_by_fitness};
use crate::error::Result;
use crate::parallel::Runner;
use crate::preprocess::Expression;

/// The attempts per child, since many give a formula that is invalid or already scored.
const MAX_ATTEMPTS: usize = 4;

/// Evolves `population`, which is not empty, and leaves it sorted by descending fitness. Returns
/// each generation's best and mean fitness, negated so that lower is better.
pub fn evolve_formulas(
    population: &mut Vec<Individual>,
    scorer: &Scorer,
    breeder: &mut Breeder,
    config: &FeatureSearchConfig,
    runner: &Runner,
) -> Result<Vec<[f64; 2]>> {
    let size = config.ga.population_size;
    let mut seen = FxHashSet::from_iter(population.iter().map(|each| hash_formula(&each.formula)));
    select_survivors(population, size);
    let (mut history, mut n_stalled) = (Vec::new(), 0);
    for _ in 0..config.ga.n_generations {
        let children = (0..MAX_ATTEMPTS * size)
            .filter_map(|_| breed_child(population, breeder, config))
            .filter(|child| is_viable(child) && seen.insert(hash_formula(child)));
        let (children, previous) = (children.take(size).collect(), population[0].fitness);
        population.extend(scorer.rank_formulas(breeder.columns, children, runner)?);
        select_survivors(population, size);
        let best = population[0].fitness;
        let mean =
            population.iter().map(|each| each.fitness).sum::<f32>() / population.len() as f32;
        history.push([best, mean.min(best)].map(|fitness| -f64::from(fitness)));
        runner.add_progress(1)?;
        n_stalled = if best > previous { 0 } else { n_stalled + 1 };
        if config.requires_signal && best < MIN_SIGNAL_FITNESS
            || Some(n_stalled) == config.ga.n_iter_no_change
        {
            break;
        }
    }
    Ok(history)
}

fn breed_child(
    population: &[Individual],
    breeder: &mut Breeder,
    config: &FeatureSearchConfig,
) -> Option<Expression> {
    if config.is_random {
        return breeder.draw_formula();
    }
    let [parent, mate] = [(); 2].map(|()| {
        let ranks = [(); 2].map(|()| breeder.rng.next_index(population.len()));
        &population[ranks[0].min(ranks[1])].formula
    });
    let child = match breeder.draw_chance(config.ga.crossover_rate) {
        true => breeder.cross(parent, mate)?,
        false => parent.clone(),
    };
    if breeder.draw_chance(config.ga.mutation_rate) { breeder.mutate(&child) } else { Some(child) }
}

/// Keeps the `size` fittest, but only a few of each niche: the formulas that share two columns.
/// Otherwise the variants of one formula would fill the population.
fn select_survivors(population: &mut Vec<Individual>, size: usize) {
    sort_by_fitness(population);
    let mut survivors = Vec::<Vec<usize>>::new();
    population.retain(|individual| {
        if survivors.len() == size {
            return false;
        }
        let columns = individual.formula.list_columns();
        let is_similar = |other: &&Vec<usize>| {
            other.iter().filter(|column| columns.contains(column)).count() > 1
        };
        let survives = survivors.iter().filter(is_similar).nth(NICHE_CAPACITY - 1).is_none();
        survivors.extend(survives.then_some(columns));
        survives
    });
}

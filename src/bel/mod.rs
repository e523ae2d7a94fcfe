//! The published algorithms: the weight GA, its swarm variant, BELPR and BELC.

mod factorization;
mod input_ranges;
mod linear_network;
mod published_operators;
pub mod rules;
mod sparse_factorization;
mod swarm_operators;
mod temperature;
#[cfg(test)]
mod tests;
pub mod weights;

pub(crate) use factorization::FactorizationPass;
pub(crate) use input_ranges::InputRangePass;
pub(crate) use weights::solve_least_squares;
#[cfg(test)]
pub(crate) use {published_operators::PublishedOperators, swarm_operators::SwarmOperators};
#[cfg(all(feature = "python", feature = "probes"))]
pub(crate) use {
    published_operators::{Roulette, apply_crossover, mutate_genes, select_parents},
    weights::{RootErrorFitness, compute_factor},
};

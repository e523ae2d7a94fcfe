//! The parameters of the feature search.

use super::params::{DEFAULT_MAX_FEATURES, MAX_FEATURES};
use crate::error::{Result, check_range};
use crate::optimize::GaConfig;

/// The configuration of the search for constructed features.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FeatureSearchConfig {
    /// The maximum number of constructed features. 0 disables the search.
    pub max_features: usize,
    /// The genetic algorithm. With both rates 0, only the pairs of columns are tried.
    pub ga: GaConfig,
    /// Whether to stop after one generation if no formula scores above noise.
    pub requires_signal: bool,
    /// Replaces each child by a random formula, for ablation studies.
    pub is_random: bool,
}

impl FeatureSearchConfig {
    /// The defaults for `effort`.
    pub fn with_effort(effort: f64) -> Self {
        let scale = |count: f64, exponent: f64| (count * effort.powf(exponent)).ceil() as usize;
        let ga = GaConfig {
            population_size: scale(40.0, 0.4),
            n_generations: scale(6.0, 0.4),
            crossover_rate: 0.25,
            mutation_rate: 0.8,
            n_iter_no_change: None,
        };
        Self {
            max_features: scale(DEFAULT_MAX_FEATURES, 0.3),
            ga,
            requires_signal: true,
            is_random: false,
        }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        check_range("max_constructed_features", self.max_features, 0..=MAX_FEATURES)?;
        self.ga.validate(1, MAX_FEATURES)
    }
}

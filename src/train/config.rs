//! The default trainer's parameters.

use crate::feature_search::FeatureSearchConfig;
use crate::objective::LossParameters;
use crate::validation::{BlockFolds, FoldPlanConfig};

/// Enables each base learner (linear, kernel ridge, GBDT), for ablation studies.
#[derive(Debug, Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub struct Pathways {
    pub direct: bool,
    pub radial: bool,
    pub trees: bool,
}

/// What the default trainer is asked to fit.
#[derive(Debug, Clone, Copy, Default)]
pub struct Task<'a> {
    /// The loss for numeric targets. Classes always have the log loss.
    pub loss: LossParameters<'a>,
    /// For each column, 1 if the prediction (or the second class's probability) may not decrease
    /// with it, -1 if it may not increase, and otherwise 0. Empty for no constraint.
    pub monotonic_directions: &'a [i8],
}

/// The configuration of the default trainer.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TrainingConfig {
    /// Scales the compute budget, which counts operations and never measures time.
    pub effort: f64,
    /// The number of kernel centers, or `None` to add centers while the loss improves.
    pub n_units: Option<usize>,
    /// The genetic search for constructed features.
    pub search: FeatureSearchConfig,
    /// All are enabled by default.
    pub pathways: Pathways,
    /// Whether the rows' groups number blocks, such as periods, which take the folds in turn.
    pub has_blocks: bool,
    /// Whether to hold out noisy copies of a row together. It is on by default.
    pub detects_clusters: bool,
}

impl TrainingConfig {
    /// The defaults, with the search sized for `effort`.
    pub fn with_effort(effort: f64) -> Self {
        let pathways = Pathways { direct: true, radial: true, trees: true };
        Self {
            effort,
            n_units: None,
            search: FeatureSearchConfig::with_effort(effort),
            pathways,
            has_blocks: false,
            detects_clusters: true,
        }
    }

    pub(super) fn make_fold_plan(&self, has_groups: bool, seed: u64) -> FoldPlanConfig {
        match has_groups && self.has_blocks {
            true => FoldPlanConfig::BlockFolds(BlockFolds),
            false => FoldPlanConfig::new(has_groups, seed),
        }
    }
}

impl Default for TrainingConfig {
    fn default() -> Self {
        Self::with_effort(1.0)
    }
}

//! The hyperparameters and budgets of boosting.

use super::params::{CONFIG_VARIANTS, MIN_SLOWDOWN_FOR_REFIT};

#[derive(Debug, Clone, Copy)]
pub struct BoostingConfig {
    pub learning_rate: f32,
    /// L2 regularization, added to a leaf's hessian sum.
    pub ridge: f32,
    /// The depth grows with each round, so early stopping on noisy data leaves shallow trees.
    pub initial_depth: f32,
    pub depth_per_round: f32,
    /// The fractions of the rows and of the features sampled for each tree.
    pub row_fraction: f32,
    pub feature_fraction: f32,
    /// The noise added to split gains, relative to the expected gain of a random split.
    pub gain_noise: f32,
    /// Multiplies the shrinkage of target encodings.
    pub smoothing: f32,
    pub max_rounds: usize,
    /// Limits on the features and on the outputs sampled for each tree.
    pub max_features: usize,
    pub max_outputs: usize,
    /// Whether leaf values are refitted at the end, on the validation rows too.
    pub refits_leaves: bool,
    pub max_bins: usize,
}

impl BoostingConfig {
    /// A leaf index must fit in a `u8`.
    const MAX_DEPTH: usize = 8;

    /// Takes `slowdown` times as many, proportionally smaller steps, which reduces variance.
    pub fn with_slowdown(&self, slowdown: f32) -> Self {
        Self {
            learning_rate: self.learning_rate / slowdown,
            depth_per_round: self.depth_per_round / slowdown,
            max_rounds: (self.max_rounds as f32 * slowdown) as usize,
            refits_leaves: slowdown >= MIN_SLOWDOWN_FOR_REFIT,
            ..*self
        }
    }

    pub fn get_max_depth(&self, round: usize) -> usize {
        let depth = self.initial_depth + self.depth_per_round * round as f32;
        (depth as usize).clamp(1, Self::MAX_DEPTH)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct GbdtPlan {
    pub base_config: BoostingConfig,
    /// The number of [`CONFIG_VARIANTS`] to fit and stack.
    pub n_variants: usize,
    /// The final fit multiplies the rounds and divides the learning rate by this.
    pub slowdown: f32,
}

impl GbdtPlan {
    /// Absolute residuals are mostly noise, so a few shallow trees capture their scale.
    pub fn for_scale_model(self) -> Self {
        let base_config = BoostingConfig {
            ridge: 10.0,
            depth_per_round: 0.0,
            max_rounds: 24,
            ..self.base_config
        };
        Self { base_config, n_variants: 1, slowdown: 1.0 }
    }

    pub fn list_configs(&self) -> Vec<BoostingConfig> {
        let base = self.base_config.with_slowdown(self.slowdown);
        let scale_config = |factors: &[f32; 7]| {
            let [ridge, depth, growth, rows, features, noise, smoothing] = *factors;
            BoostingConfig {
                ridge: base.ridge * ridge,
                initial_depth: base.initial_depth * depth,
                depth_per_round: base.depth_per_round * growth,
                row_fraction: base.row_fraction * rows,
                feature_fraction: base.feature_fraction * features,
                gain_noise: base.gain_noise * noise,
                smoothing: base.smoothing * smoothing,
                ..base
            }
        };
        CONFIG_VARIANTS.iter().take(self.n_variants).map(scale_config).collect()
    }
}

//! The learning rules' parameters.

use crate::error::{Result, check_range};
use crate::preprocess::Thalamic;

/// The papers' alpha and beta.
const DEFAULT_RATES: [f64; 2] = [0.02, 0.01];
/// An update's effect grows with the input count, so the default rates shrink above this count.
const MAX_UNSCALED_INPUTS: f64 = 64.0;
/// A weight above this magnitude has diverged: inputs lie in [-1, 1] and targets are -1 or 1.
pub const DIVERGENCE_LIMIT: f64 = 1e6;
/// Maximum classes x epochs.
pub const MAX_HISTORY: usize = 1 << 24;

/// The learning rule.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    /// Lotfi and Akbarzadeh's.
    Belpr,
    /// Hadi, Shokri and Sojodishijani's, which also moves toward its best weights after each epoch.
    Belc,
}

/// The function `f` on a unit's output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activation {
    /// The hyperbolic tangent.
    Tanh,
    /// The bipolar sigmoid, `(1 - exp(-x)) / (1 + exp(-x))`.
    Sigmoid,
    /// No change.
    Identity,
}

/// A rule and its parameters.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RuleConfig {
    /// The rule.
    pub rule: Rule,
    /// The amygdala's learning rate; `None` is 0.02, reduced above 63 inputs.
    pub alpha: Option<f64>,
    /// The orbitofrontal learning rate; `None` is half of `alpha`'s default.
    pub beta: Option<f64>,
    /// The fraction of the amygdala's weights that decays at each row.
    pub gamma: f64,
    /// Passes over the rows.
    pub n_epochs: usize,
    /// The activation function of each output.
    pub activation: Activation,
    /// How the thalamic input A_th is computed.
    pub thalamic: Thalamic,
}

impl RuleConfig {
    pub(crate) fn resolve_rates(&self, n_inputs: usize) -> [f64; 2] {
        let scale = (MAX_UNSCALED_INPUTS / (n_inputs + 1) as f64).min(1.0);
        let [alpha, beta] = DEFAULT_RATES.map(|rate| scale * rate);
        [self.alpha.unwrap_or(alpha), self.beta.unwrap_or(beta)]
    }

    pub(crate) fn validate_rates(&self, n_inputs: usize) -> Result<[f64; 2]> {
        let [alpha, beta] = self.resolve_rates(n_inputs);
        check_range("alpha", alpha, 0.0..=DIVERGENCE_LIMIT)?;
        check_range("beta", beta, 0.0..=DIVERGENCE_LIMIT)?;
        check_range("gamma", self.gamma, 0.0..=1.0)?;
        Ok([alpha, beta])
    }
}

//! What the learners and the stacking need of an objective.

use super::link::{InverseLink, Link};
use super::loss::{Loss, Targets};
use super::surrogate::Surrogate;
use crate::data::Dataset;
use crate::error::Result;

/// Selects the loss of a regression.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LossParameters<'a> {
    /// "squared_error", "absolute_error", "quantile", "poisson", "gamma" or "tweedie".
    pub name: &'a str,
    /// The level of "quantile", between 0 and 1.
    pub quantile: Option<f64>,
    /// The variance power of "tweedie", from 1 to 2.
    pub tweedie_power: f64,
}

impl Default for LossParameters<'_> {
    fn default() -> Self {
        Self { name: "squared_error", quantile: None, tweedie_power: 1.5 }
    }
}

/// An objective that users can select by name.
pub trait NamedObjective: Sized {
    const NAMES: &[&str];

    /// `parameters.name` is one of `NAMES`.
    fn from_parameters(parameters: &LossParameters) -> Result<Self>;
}

/// The defaults are those of a regression objective with one output and the identity link.
pub trait Objective: Loss {
    fn n_outputs(&self) -> usize {
        1
    }

    /// Whether targets are class indices, and the loss is a negative log-likelihood.
    fn is_classification(&self) -> bool {
        false
    }

    fn inverse_link(&self) -> InverseLink {
        InverseLink::Identity
    }

    /// The `p` for which the variance of a target is proportional to its mean to the power `p`.
    fn variance_power(&self) -> f64 {
        0.0
    }

    /// If `target` is outside the loss's domain, a description of that domain.
    fn check_target(&self, _target: f64) -> Option<&'static str> {
        None
    }

    /// The link for these raw targets. It also encodes them for the loss.
    fn fit_link(&self, values: &[f64], weights: &[f64]) -> Link;

    /// The scores of the intercept-only model.
    fn fit_intercepts(&self, _: Targets) -> Vec<f32> {
        vec![0.0]
    }

    /// Scales the loss for these encoded targets, so that one ridge suits every objective.
    fn fit_scale(&mut self, _: Targets) {}

    /// The mean hessian of one output per unit of weight, at `intercepts`.
    fn compute_mean_hessian(&self, intercepts: &[f32]) -> f32;

    /// One loss per output, which the least-squares solvers minimize instead of this one.
    fn make_surrogates(&self) -> Vec<Surrogate> {
        vec![Surrogate::SquaredError]
    }

    /// Converts a mean loss to the figure that users see.
    fn report_loss(&self, mean_loss: f64, link: Link) -> f64;
}

impl dyn Objective {
    /// The class index of `target`. Regression targets form one stratum, with index 0.
    #[inline(always)]
    pub fn class_index(&self, target: f32) -> usize {
        if self.is_classification() { target as usize } else { 0 }
    }

    /// Whether scores are logarithms. A hessian can then be near 0, and a Newton step overshoots.
    pub fn has_log_scores(&self) -> bool {
        self.is_classification() || self.inverse_link() == InverseLink::Exponential
    }

    /// A row's raw target and its weight, with any offset absorbed.
    #[inline]
    pub fn read_target(&self, data: &Dataset, row: usize) -> (f64, f64) {
        let target = data.target(row);
        let (target, factor) = if data.has_offsets() {
            self.absorb_offset(target, data.offset(row))
        } else {
            (target, 1.0)
        };
        (target, factor * data.weight(row))
    }

    /// The inverse of [`absorb_offset`](Self::absorb_offset), for the target.
    pub fn restore_offset(&self, target: f64, offset: f64) -> f64 {
        self.absorb_offset(target, -offset).0
    }

    /// The target and the weight factor of a row that has the same loss without an offset, for
    /// every score. The learners see only such rows.
    #[inline]
    pub fn absorb_offset(&self, target: f64, offset: f64) -> (f64, f64) {
        match self.inverse_link() {
            InverseLink::Exponential => {
                (target * (-offset).exp(), ((2.0 - self.variance_power()) * offset).exp())
            }
            _ => (target - offset, 1.0),
        }
    }
}

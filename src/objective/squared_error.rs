//! The squared error.

use serde::{Deserialize, Serialize};

use super::interface::{LossParameters, NamedObjective, Objective};
use super::link::Link;
use super::loss::{Loss, Targets};
use super::surrogate::Surrogate;
use crate::error::Result;

/// Half the squared error of standardized targets. It is reported as the RMSE.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct SquaredError;

impl NamedObjective for SquaredError {
    const NAMES: &[&str] = &["squared_error"];

    fn from_parameters(_: &LossParameters) -> Result<Self> {
        Ok(Self)
    }
}

impl Loss for SquaredError {
    fn compute_loss(&self, scores: &[f32], targets: Targets) -> f64 {
        Surrogate::SquaredError.compute_loss(scores, targets)
    }

    fn compute_derivatives(
        &self,
        scores: &[f32],
        targets: Targets,
        negative_gradients: &mut [f32],
        hessians: &mut [f32],
    ) {
        Surrogate::SquaredError.compute_derivatives(scores, targets, negative_gradients, hessians);
    }
}

impl Objective for SquaredError {
    fn fit_link(&self, values: &[f64], weights: &[f64]) -> Link {
        Link::fit_standardizing(values, weights)
    }

    fn compute_mean_hessian(&self, _: &[f32]) -> f32 {
        1.0
    }

    fn report_loss(&self, mean_loss: f64, link: Link) -> f64 {
        link.target_scale() * (2.0 * mean_loss).sqrt()
    }
}

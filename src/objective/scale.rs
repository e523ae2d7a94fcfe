//! Rescaled losses.

use itertools::izip;
use serde::{Deserialize, Serialize};

use super::loss::{Loss, Targets};

/// The sums from which a loss's dispersion is estimated.
#[derive(Clone, Copy, Default)]
pub struct CurvatureSums {
    pub squared_gradients: f64,
    pub hessians: f64,
    pub weights: f64,
}

impl CurvatureSums {
    /// Adds rows of a loss with one output.
    pub fn add_rows(mut self, loss: &dyn Loss, scores: &[f32], targets: Targets) -> Self {
        let [mut gradients, mut hessians] = [(); 2].map(|()| vec![0.0; scores.len()]);
        loss.compute_derivatives(scores, targets, &mut gradients, &mut hessians);
        for (gradient, hessian, &weight) in izip!(gradients, hessians, targets.weights) {
            self.squared_gradients += f64::from(gradient).powi(2) / f64::from(weight.max(1e-30));
            self.hessians += f64::from(hessian);
            self.weights += f64::from(weight);
        }
        self
    }

    /// The loss divided by this is a quasi-log-likelihood. For the squared error, it is the
    /// variance of the residuals.
    pub fn compute_dispersion(self) -> f64 {
        self.squared_gradients / self.hessians.max(f64::MIN_POSITIVE)
    }

    pub fn compute_mean_hessian(self) -> f64 {
        self.hessians / self.weights
    }
}

/// The factor that gives a loss dispersion 1 at the intercept, as the squared error of
/// standardized targets and the log loss have, and the mean hessian after it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct LossScale {
    pub factor: f32,
    pub mean_hessian: f32,
}

impl LossScale {
    pub const UNIT: Self = Self { factor: 1.0, mean_hessian: 1.0 };

    /// `loss` currently has this scale, and an intercept of 0.
    pub fn refit(self, loss: &dyn Loss, targets: Targets) -> Self {
        let scores = vec![0.0; targets.values.len()];
        let sums = CurvatureSums::default().add_rows(loss, &scores, targets);
        let ratio = 1.0 / sums.compute_dispersion().clamp(1e-12, 1e12);
        let mean_hessian = (ratio * sums.compute_mean_hessian()).max(1e-12) as f32;
        Self { factor: self.factor * ratio as f32, mean_hessian }
    }
}

/// `loss` times `factor`.
pub struct ScaledLoss<'a> {
    pub loss: &'a dyn Loss,
    pub factor: f32,
}

impl Loss for ScaledLoss<'_> {
    fn compute_loss(&self, scores: &[f32], targets: Targets) -> f64 {
        f64::from(self.factor) * self.loss.compute_loss(scores, targets)
    }

    fn compute_derivatives(
        &self,
        scores: &[f32],
        targets: Targets,
        negative_gradients: &mut [f32],
        hessians: &mut [f32],
    ) {
        self.loss.compute_derivatives(scores, targets, negative_gradients, hessians);
        for values in [negative_gradients, hessians] {
            values.iter_mut().for_each(|value| *value *= self.factor);
        }
    }
}

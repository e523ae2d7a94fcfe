//! The pinball loss, whose minimizer is a quantile. At 0.5 it is half the absolute error.

use itertools::izip;
use serde::{Deserialize, Serialize};

use super::interface::{LossParameters, NamedObjective, Objective};
use super::link::Link;
use super::loss::{Loss, Targets, sum_losses};
use super::scale::LossScale;
use crate::error::{Error, Result};
use crate::math::{max, sum, sum_zipped};
use crate::simd::kernel;

/// In units of the residuals' spread. A larger one overshoots where the noise is small.
const RELATIVE_BANDWIDTH: f32 = 0.35;

/// The pinball loss of robustly standardized targets.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Pinball {
    quantile: f64,
    /// 2 to report the absolute error, and otherwise 1.
    report_factor: f64,
    scale: LossScale,
}

impl NamedObjective for Pinball {
    const NAMES: &[&str] = &["absolute_error", "quantile"];

    fn from_parameters(parameters: &LossParameters) -> Result<Self> {
        let (quantile, report_factor) = match (parameters.name, parameters.quantile) {
            ("absolute_error", _) => (0.5, 2.0),
            (_, Some(quantile)) if 0.0 < quantile && quantile < 1.0 => (quantile, 1.0),
            (_, quantile) => {
                let expected = "above 0 and below 1 for loss=\"quantile\"".into();
                let value = quantile.map_or("None".into(), |value| value.to_string());
                return Err(Error::Parameter { name: "quantile", expected, value });
            }
        };
        Ok(Self { quantile, report_factor, scale: LossScale::UNIT })
    }
}

impl Loss for Pinball {
    fn compute_loss(&self, scores: &[f32], targets: Targets) -> f64 {
        f64::from(self.scale.factor) * sum_pinball_losses(self.quantile as f32, scores, targets)
    }

    fn compute_derivatives(
        &self,
        scores: &[f32],
        targets: Targets,
        negative_gradients: &mut [f32],
        hessians: &mut [f32],
    ) {
        differentiate(*self, scores, targets, negative_gradients, hessians);
    }
}

impl Objective for Pinball {
    /// The center is the quantile, and the scale is the median of the nonzero deviations from it.
    fn fit_link(&self, values: &[f64], weights: &[f64]) -> Link {
        let mut rows = Vec::from_iter(izip!(values.iter().copied(), weights.iter().copied()));
        let center = select_weighted_quantile(&mut rows, self.quantile);
        rows.iter_mut().for_each(|(value, _)| *value = (*value - center).abs());
        rows.retain(|(deviation, _)| *deviation > 0.0);
        let scale = if rows.is_empty() { 0.0 } else { select_weighted_quantile(&mut rows, 0.5) };
        Link::new_regression(self.inverse_link(), center, scale)
    }

    fn fit_scale(&mut self, targets: Targets) {
        self.scale = self.scale.refit(self, targets);
    }

    fn compute_mean_hessian(&self, _: &[f32]) -> f32 {
        self.scale.mean_hessian
    }

    fn report_loss(&self, mean_loss: f64, link: Link) -> f64 {
        self.report_factor * mean_loss / f64::from(self.scale.factor) * link.target_scale()
    }
}

/// The smallest value of `(value, weight)` pairs whose cumulative weight fraction reaches `level`.
fn select_weighted_quantile(mut rows: &mut [(f64, f64)], level: f64) -> f64 {
    let sum_weights = |rows: &[(f64, f64)]| rows.iter().map(|row| row.1).sum::<f64>();
    let mut remaining = level * sum_weights(rows);
    while rows.len() > 1 {
        let middle = rows.len() / 2;
        rows.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
        let (lower, upper) = rows.split_at_mut(middle);
        let weight = sum_weights(lower);
        (rows, remaining) =
            if weight >= remaining { (lower, remaining) } else { (upper, remaining - weight) };
    }
    rows[0].0
}

kernel! {
    fn sum_pinball_losses[_simd: S](quantile: f32, scores: &'a [f32], targets: Targets<'a>) -> f64 {
        sum_losses(scores, targets, #[inline(always)] |scores, values, losses| {
            for (loss, score, target) in izip!(losses, scores, values) {
                *loss = max(quantile * (target - score), (1.0 - quantile) * (score - target));
            }
        })
    }
}

kernel! {
    /// The second derivative is 0 almost everywhere, so the hessian is that of iteratively
    /// reweighted least squares, the mean absolute gradient over `|residual| + bandwidth`. Its mean
    /// is near the density of the residuals at 0, so Newton steps follow the local spread of the targets.
    fn differentiate[_simd: S](
        pinball: Pinball,

        scores: &'a [f32],
        targets: Targets<'a>,
        negative_gradients: &'a mut [f32],
        hessians: &'a mut [f32],
    ) {
        let (quantile, Targets { values, weights }) = (pinball.quantile as f32, targets);
        for (residual, target, score) in izip!(&mut *negative_gradients, values, scores) {
            *residual = target - score;
        }
        // The mean of square roots is robust to outliers, and is positive unless all are 0.
        let roots = sum_zipped(negative_gradients, weights, |residual, weight| weight * residual.abs().sqrt());
        let spread = max((roots / max(sum(weights), 1e-30)).powi(2), 1e-6);
        let curvature = 2.0 * quantile * (1.0 - quantile);
        for (negative_gradient, hessian, weight) in izip!(negative_gradients, hessians, weights) {
            let (residual, weight) = (*negative_gradient, pinball.scale.factor * weight);
            let slope = quantile * f32::from(residual > 0.0) - (1.0 - quantile) * f32::from(residual < 0.0);
            *negative_gradient = weight * slope;
            *hessian = weight * curvature / (residual.abs() + RELATIVE_BANDWIDTH * spread);
        }
    }
}

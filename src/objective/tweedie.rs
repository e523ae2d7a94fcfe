//! The Tweedie deviance with a log link, from Poisson (power 1) to gamma (power 2).

use std::f32::consts::LOG2_E;

use itertools::izip;
use pulp::Simd;
use serde::{Deserialize, Serialize};

use super::interface::{LossParameters, NamedObjective, Objective};
use super::link::{InverseLink, Link, compute_moments};
use super::loss::{Loss, Targets, sum_losses};
use super::scale::LossScale;

use super::surrogate::Surrogate;
use crate::error::{Result, check_range};
use crate::math::{ln_f32, max, min, precise_exp2_f32};
use crate::simd::kernel;

/// Scores are clipped to this magnitude, and positive targets to at least its negative
/// exponential, so that every term is finite in f32.
const MAX_SCORE: f32 = 25.0;

/// Half the deviance of targets with mean 1. It is reported as the mean deviance.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Tweedie {
    power: f64,
    scale: LossScale,
}

impl Tweedie {
    pub fn new(power: f64) -> Self {
        Self { power, scale: LossScale::UNIT }
    }
}

impl NamedObjective for Tweedie {
    const NAMES: &[&str] = &["poisson", "gamma", "tweedie"];

    fn from_parameters(parameters: &LossParameters) -> Result<Self> {
        let power = match parameters.name {
            "poisson" => 1.0,
            "gamma" => 2.0,
            _ => parameters.tweedie_power,
        };
        check_range("tweedie_power", power, 1.0..=2.0).map(|()| Self::new(power))
    }
}

impl Loss for Tweedie {
    fn compute_loss(&self, scores: &[f32], targets: Targets) -> f64 {
        f64::from(self.scale.factor) * sum_deviances(self.power as f32, scores, targets)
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

impl Objective for Tweedie {
    fn inverse_link(&self) -> InverseLink {
        InverseLink::Exponential
    }

    fn variance_power(&self) -> f64 {
        self.power
    }

    fn check_target(&self, target: f64) -> Option<&'static str> {
        match self.power {
            2.0 => (target <= 0.0).then_some("positive for the gamma deviance"),
            _ => (target < 0.0).then_some("non-negative for the Poisson or Tweedie deviance"),
        }
    }

    fn fit_link(&self, values: &[f64], weights: &[f64]) -> Link {
        let mean = compute_moments(values, weights).0.max(1e-300);
        Link::new_regression(self.inverse_link(), mean.ln(), 1.0)
    }

    fn fit_scale(&mut self, targets: Targets) {
        self.scale = self.scale.refit(self, targets);
    }

    fn compute_mean_hessian(&self, _: &[f32]) -> f32 {
        self.scale.mean_hessian
    }

    fn make_surrogates(&self) -> Vec<Surrogate> {
        vec![Surrogate::SquaredLogError]
    }

    fn report_loss(&self, mean_loss: f64, link: Link) -> f64 {
        2.0 * mean_loss / f64::from(self.scale.factor) * link.target_scale().powf(2.0 - self.power)
    }
}

#[inline(always)]
fn exp<S: Simd>(x: f32) -> f32 {
    precise_exp2_f32::<S>(x * LOG2_E)
}

/// `(e^x - 1) / x`, accurate near 0.
#[inline(always)]
fn exprel<S: Simd>(x: f32) -> f32 {
    let series = 1.0 + x * (0.5 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * (1.0 / 120.0))));
    if x.abs() < 0.2 { series } else { (exp::<S>(x) - 1.0) / x }
}

kernel! {
    /// In terms of `ln(target / mean)`, one formula serves every power without cancellation.
    fn sum_deviances[_simd: S](power: f32, scores: &'a [f32], targets: Targets<'a>) -> f64 {
        let (zero_deviance, min_target) = (1.0 / max(2.0 - power, 1e-6), (-MAX_SCORE).exp());
        sum_losses(scores, targets, #[inline(always)] |scores, values, losses| {
            for (loss, score, target) in izip!(losses, scores, values) {
                let score = min(max(*score, -MAX_SCORE), MAX_SCORE);
                let log_ratio = ln_f32::<S>(max(*target, min_target)) - score;
                let first = exp::<S>(log_ratio) * exprel::<S>((1.0 - power) * log_ratio);
                let deviance = log_ratio * (first - exprel::<S>((2.0 - power) * log_ratio));
                let deviance = if (*target > 0.0) | (power == 2.0) { deviance } else { zero_deviance };
                *loss = deviance * exp::<S>((2.0 - power) * score);
            }
        })
    }
}

kernel! {
    fn differentiate[_simd: S](
        tweedie: Tweedie,
        scores: &'a [f32],
        targets: Targets<'a>,
        negative_gradients: &'a mut [f32],
        hessians: &'a mut [f32],
    ) {
        let (power, factor) = (tweedie.power as f32, tweedie.scale.factor);
        let rows = izip!(negative_gradients, hessians, scores, targets.values, targets.weights);
        for (negative_gradient, hessian, score, target, weight) in rows {
            let score = min(max(*score, -MAX_SCORE), MAX_SCORE);
            let (mean, weight) = (exp::<S>(score), factor * weight * exp::<S>((1.0 - power) * score));
            *negative_gradient = weight * (target - mean);
            *hessian = weight * ((power - 1.0) * target + (2.0 - power) * mean);
        }
    }
}

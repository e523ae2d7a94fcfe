//! Piecewise quadratic losses, for which one preconditioner serves every output and fold.

use itertools::izip;

use super::loss::{Loss, Targets, sum_losses};
use crate::math::ln_f32;
use crate::simd::kernel;

/// Keeps the log of a count of 0 finite, and near that of the small counts.
const LOG_TARGET_SHIFT: f32 = 0.2;

#[derive(Debug, Clone, Copy, PartialEq)]
#[expect(clippy::enum_variant_names, reason = "they are the standard names")]
pub enum Surrogate {
    /// Half the squared hinge loss of this class against the rest.
    SquaredHinge(usize),
    /// Half the squared error.
    SquaredError,
    /// Half the squared error of the log of a target whose mean is 1.
    SquaredLogError,
}

impl Surrogate {
    #[inline(always)]
    pub fn is_hinge(self) -> bool {
        matches!(self, Self::SquaredHinge(_))
    }

    /// The score that least squares fits for `target`.
    #[inline(always)]
    pub fn regression_target(self, target: f32) -> f32 {
        match self {
            Self::SquaredHinge(class) => 2.0 * f32::from(target == class as f32) - 1.0,
            Self::SquaredError => target,
            Self::SquaredLogError => ln_f32::<pulp::Scalar>(target + LOG_TARGET_SHIFT),
        }
    }

    /// The regression target minus `score`; zero for a hinge loss if the margin exceeds 1.
    #[inline(always)]
    fn compute_residual(self, score: f32, target: f32) -> f32 {
        let expected = self.regression_target(target);
        if self.is_hinge() && score * expected > 1.0 { 0.0 } else { expected - score }
    }
}

impl Loss for Surrogate {
    fn compute_loss(&self, scores: &[f32], targets: Targets) -> f64 {
        sum_squared_residuals(*self, scores, targets)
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

kernel! {
    fn sum_squared_residuals[_simd: S](surrogate: Surrogate, scores: &'a [f32], targets: Targets<'a>) -> f64 {
        sum_losses(scores, targets, #[inline(always)] |scores, values, losses| {
            for (loss, score, target) in izip!(losses, scores, values) {
                *loss = 0.5 * surrogate.compute_residual(*score, *target).powi(2);
            }
        })
    }
}

kernel! {
    fn differentiate[_simd: S](
        surrogate: Surrogate,
        scores: &'a [f32],
        targets: Targets<'a>,
        negative_gradients: &'a mut [f32],
        hessians: &'a mut [f32],
    ) {
        let rows = izip!(negative_gradients, hessians, scores, targets.values, targets.weights);
        for (negative_gradient, hessian, score, target, weight) in rows {
            *negative_gradient = weight * surrogate.compute_residual(*score, *target);
            *hessian = *weight;
        }
    }
}

//! The losses that the centers' weights minimize.

use crate::objective::{Loss, Objective, ScaledLoss};
use crate::preprocess::{ScaledSample, Scores};

/// One loss per output. Each has a mean hessian near 1, so that the preconditioner and the ridge
/// of least squares suit it. `mean_hessian` is the objective's.
pub fn make_losses(objective: &dyn Objective, mean_hessian: f32) -> Vec<Box<dyn Loss + '_>> {
    if objective.is_classification() {
        return objective.make_surrogates().into_iter().map(|loss| Box::new(loss) as _).collect();
    }
    vec![Box::new(ScaledLoss { loss: objective, factor: mean_hessian.recip() })]
}

/// A regression objective's mean hessian at `scores`, or at the intercept if there are none yet.
pub fn estimate_mean_hessian(sample: &ScaledSample, scores: &Scores) -> f32 {
    let objective = sample.objective;
    if scores.is_empty() || objective.is_classification() {
        return objective.compute_mean_hessian(&[0.0]);
    }
    (sample.sum_curvatures(scores).compute_mean_hessian() as f32).max(1e-12)
}

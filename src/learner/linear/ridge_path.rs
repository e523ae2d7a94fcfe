//! The linear learner: ridge logistic regression, or ridge regression, on the scaled inputs.
//!
//! One model is fitted per validation fold, and the models are averaged. The ridge follows a
//! regularization path while the out-of-fold loss improves.

use itertools::izip;

use super::params::{
    INITIAL_SCORE_VARIANCES, LINEAR_STOPPING, MAX_NEWTON_ITERATIONS, MAX_NEWTON_WEIGHTS,
    MAX_PATH_STEPS, MIN_LOG_LOSS_IMPROVEMENT, MIN_NEWTON_SCORE_VARIANCE, MIN_RELATIVE_IMPROVEMENT,
    NEWTON_STOPPING, RARE_CLASS_FRACTION, VARIANCE_STEP,
};
use super::penalty::{InitialHessian, RidgePenalty, build_newton_penalty};

use crate::error::Result;
use crate::learner::fold_fit::{FoldProblem, compute_out_of_fold_scores, minimize_on_sample};
use crate::linalg::Block;
use crate::optimize::project_signs;
use crate::parallel::Runner;
use crate::preprocess::{ScaledSample, Scores};

pub struct LinearModel {
    /// (Folds x outputs) x terms with the bias first, or outputs x terms if the folds share them.
    pub weights: Block<f32>,
    pub scores: Scores,
    /// The selected ridge.
    pub strength: f32,
}

/// `scaled_sample` is drawn from a table of `n_table_rows` rows. See [`project_signs`] for `signs`.
pub fn fit_linear(
    scaled_sample: &ScaledSample,
    intercepts: &[f32],
    n_table_rows: usize,
    signs: &[(usize, i8)],
    runner: &Runner,
) -> Result<LinearModel> {
    let (objective, design, variances) =
        (scaled_sample.objective, &scaled_sample.inputs, scaled_sample.compute_variances());

    let hessian = InitialHessian::new(
        scaled_sample,
        &variances,
        objective.compute_mean_hessian(intercepts).max(1e-9),
        runner,
    )?;
    let problems = FoldProblem::for_each_fold(&[&*objective], scaled_sample.n_folds);
    let start =
        |output: usize, term| if term == 0 { intercepts[output % intercepts.len()] } else { 0.0 };
    let start = Block::from_fn(scaled_sample.n_folds * intercepts.len(), design.n_terms(), start);
    // The ridge is that of a Gaussian prior under which the scores have the given variance.
    let total_variance = variances.iter().sum::<f32>().max(1e-6);
    let data = (scaled_sample, design);
    let minimize = |ridge: &RidgePenalty, weights: &mut Block<f32>, stopping| {
        let scores = minimize_on_sample(data, ridge, &problems, weights, stopping, runner)?;
        if signs.is_empty() {
            return Ok(scores);
        }
        project_signs(ridge, signs, weights);
        compute_out_of_fold_scores(data, weights, runner)
    };
    let fit = |variance: f32, start: &Block<f32>| -> Result<_> {
        let (ridge, mut weights) = (hessian.with_ridge(total_variance / variance)?, start.clone());
        let scores = minimize(&ridge, &mut weights, LINEAR_STOPPING)?;
        Ok((scaled_sample.compute_loss(&scores), weights, scores, variance))
    };
    let initial_variance =
        INITIAL_SCORE_VARIANCES[usize::from(scaled_sample.n_inputs() > scaled_sample.n_rows())];
    let mut best = fit(initial_variance, &start)?;
    for (step, max_steps) in izip!([VARIANCE_STEP, VARIANCE_STEP.recip()], MAX_PATH_STEPS) {
        let previous_loss = best.0;
        for _ in 0..max_steps {
            let next = fit(best.3 * step, &best.1)?;
            let has_improved = next.0
                < (1.0 - MIN_RELATIVE_IMPROVEMENT) * best.0
                    - compute_min_improvement(scaled_sample);
            best = if next.0 < best.0 { next } else { best };
            if !has_improved {
                break;
            }
        }
        if best.0 < previous_loss {
            break;
        }
    }
    // A rare class converges slowly with a shared preconditioner, and is overpenalized in a sample.
    let min_log_fraction = match intercepts {
        [log_odds] => -log_odds.abs(),
        _ => intercepts.iter().copied().fold(0.0, f32::min),
    };
    let (mut best_loss, mut best_weights, mut best_scores, variance) = best;
    let (n_rows, n_weights) = (scaled_sample.n_rows(), intercepts.len() * design.n_terms());
    if min_log_fraction.exp() < RARE_CLASS_FRACTION && n_weights <= MAX_NEWTON_WEIGHTS {
        let variance = variance.max(MIN_NEWTON_SCORE_VARIANCE);
        let strength = total_variance / variance * n_rows as f32 / n_table_rows as f32;
        let (mut weights, mut scores) = (best_weights.clone(), best_scores.clone());
        let mut previous_loss = best_loss;
        for _ in 0..MAX_NEWTON_ITERATIONS {
            let ridge = build_newton_penalty(scaled_sample, &scores, strength, runner)?;
            scores = minimize(&ridge, &mut weights, NEWTON_STOPPING)?;
            let loss = scaled_sample.compute_loss(&scores);
            if loss < best_loss {
                (best_loss, best_weights, best_scores) = (loss, weights.clone(), scores.clone());
            }
            let improvement = std::mem::replace(&mut previous_loss, loss) - loss;
            if improvement * (n_table_rows as f64) < n_rows as f64 {
                break;
            }
        }
    }
    Ok(LinearModel {
        weights: best_weights,
        scores: best_scores,
        strength: total_variance / variance,
    })
}

/// The decrease of the summed loss that justifies one more fit.
pub fn compute_min_improvement(sample: &ScaledSample) -> f64 {
    let n_scores = sample.effective_rows * sample.n_outputs() as f64;
    f64::from(sample.objective.is_classification()) * MIN_LOG_LOSS_IMPROVEMENT * n_scores
}

//! Fits the stacking weights under a prior toward equal weights.

use super::params::{BIAS_RIDGE, EQUAL_WEIGHT_RIDGE, MIN_RELATIVE_WEIGHT, WIDE_TABLE_RIDGE_FACTOR};
use crate::error::Result;
use crate::learner::{StackingModel, StackingPrior};
use crate::parallel::Runner;
use crate::preprocess::{ScaledSample, Scores};

/// Stacks calibrated learners. `intercepts` are those of the intercept-only model.
pub fn fit_stacking(
    learners: &[&Scores],
    sample: &ScaledSample,
    intercepts: &[f32],
    initial: Option<&StackingModel>,
    runner: &Runner,
) -> Result<StackingModel> {
    let weight = 1.0 / learners.len().max(1) as f32;
    // A regression loss is a log-likelihood only after division by the noise variance.
    let variance = |learner: &&Scores| sample.sum_curvatures(learner).compute_dispersion();
    let noise_variance = if !sample.objective.is_classification() {
        learners.iter().map(variance).fold(1.0, f64::min).max(1e-9)
    } else {
        1.0
    };
    let is_wide = sample.n_inputs() > sample.n_rows();
    let weight_ridge =
        noise_variance * EQUAL_WEIGHT_RIDGE * if is_wide { WIDE_TABLE_RIDGE_FACTOR } else { 1.0 };
    let bias_ridge = noise_variance * BIAS_RIDGE;
    let prior = StackingPrior { base_scores: intercepts, weight, weight_ridge, bias_ridge };
    StackingModel::fit(learners, sample, &prior, initial, runner)
}

/// Like `fit_stacking`, but drops learners of negligible weight, which get a weight of 0.
pub fn fit_pruned_stacking(
    learners: &[&Scores],
    sample: &ScaledSample,
    intercepts: &[f32],
    runner: &Runner,
) -> Result<StackingModel> {
    let (mut kept, mut learners) = (Vec::from_iter(0..learners.len()), learners.to_vec());
    let mut weights = vec![0.0; kept.len()];
    let mut stacking = fit_stacking(&learners, sample, intercepts, None, runner)?;
    while let Some(index) =
        (0..kept.len()).min_by(|&a, &b| stacking.weights[a].total_cmp(&stacking.weights[b]))
        && stacking.weights[index] < MIN_RELATIVE_WEIGHT / kept.len() as f32
    {
        _ = (kept.remove(index), learners.remove(index), stacking.weights.remove(index));
        stacking = fit_stacking(&learners, sample, intercepts, Some(&stacking), runner)?;
    }
    kept.iter().zip(&stacking.weights).for_each(|(&index, weight)| weights[index] = *weight);
    Ok(StackingModel { weights, ..stacking })
}

//! Fits one weight matrix per fold to a design matrix.

use itertools::izip;
use ndarray::Array1;

use super::params::{HINGE_BIAS_RIDGES, HINGE_SCALE, HINGE_SCALE_RIDGE};
use super::stacking_model::{StackingModel, StackingPrior};
use crate::data::split_range;
use crate::error::Result;
use crate::linalg::Block;
use crate::objective::Loss;
use crate::optimize::{
    LossesAndGradients, PreconditionedPenalty, StoppingCriteria, minimize_lbfgs,
};
use crate::parallel::Runner;
use crate::preprocess::{DesignMatrix, ScaledSample, Scores};

/// Limits memory, since each task allocates a gradient.
const MAX_GRADIENT_TASKS: usize = 16;

/// A loss on the rows outside `validation_fold`. Jointly solved problems have equal output counts.
#[derive(Clone, Copy)]
pub struct FoldProblem<'a> {
    loss: &'a dyn Loss,
    validation_fold: usize,
}

impl<'a> FoldProblem<'a> {
    pub fn for_each_fold(losses: &[&'a dyn Loss], n_folds: usize) -> Vec<Self> {
        let pairs = itertools::iproduct!(0..n_folds, losses);
        pairs.map(|(validation_fold, &loss)| Self { loss, validation_fold }).collect()
    }
}

/// Each row's scores from its validation fold's `weights`, which are (folds x outputs) x terms.
pub fn compute_out_of_fold_scores(
    (scaled_sample, design): (&ScaledSample, &DesignMatrix),
    weights: &Block<f32>,
    runner: &Runner,
) -> Result<Scores> {
    let estimated_nanoseconds =
        scaled_sample.n_rows() * weights.width() * (weights.n_rows() + 4) / 60;
    runner.map(scaled_sample.chunks.iter().enumerate(), estimated_nanoseconds, |(index, chunk)| {
        Ok(chunk.select_out_of_fold(&design.compute_scores(index, weights)))
    })
}

/// Reduces (folds x outputs) x terms to outputs x terms.
pub fn average_fold_weights(weights: &Block<f32>, n_folds: usize) -> Block<f32> {
    let n_outputs = weights.n_rows() / n_folds;
    Block::from_fn(n_outputs, weights.width(), |output, term| {
        (0..n_folds).map(|fold| weights.row(fold * n_outputs + output)[term]).sum::<f32>()
            / n_folds as f32
    })
}

fn evaluate_losses(
    (scaled_sample, design): (&ScaledSample, &DesignMatrix),
    problems: &[FoldProblem],
    weights: &Block<f32>,
    runner: &Runner,
) -> Result<LossesAndGradients> {
    let (n_outputs, n_terms, n_chunks) =
        (weights.n_rows(), weights.width(), scaled_sample.chunks.len());
    let estimated_nanoseconds = scaled_sample.n_rows() * (n_terms + 30) * (n_outputs + 4) / 40;
    let tasks = split_range(0..n_chunks, n_chunks.div_ceil(MAX_GRADIENT_TASKS));
    let partial_sums = runner.map(tasks, estimated_nanoseconds, |chunks| {
        let (mut losses, mut sums) =
            (Array1::zeros(problems.len()), vec![0.0; n_terms * n_outputs]);
        for index in chunks {
            let (chunk, scores) =
                (&scaled_sample.chunks[index], design.compute_scores(index, weights));
            let mut negative_gradients = Block::zeros(n_outputs, chunk.rows.len());
            let size = scores.view().as_slice().len() / problems.len();
            let (scores, mut hessians) = (scores.view().as_slice().chunks(size), vec![0.0; size]);
            let outputs = negative_gradients.view_mut().into_slice().chunks_mut(size);
            for (problem, total, scores, out) in izip!(problems, &mut losses, scores, outputs) {
                let targets = chunk.get_targets(Some(problem.validation_fold));
                *total += problem.loss.compute_loss(scores, targets);
                problem.loss.compute_derivatives(scores, targets, out, &mut hessians);
            }
            design.add_gradient_sums(index, negative_gradients.view(), &mut sums);
            runner.check_cancelled()?;
        }
        Ok((losses, Array1::from(sums)))
    })?;
    let total = partial_sums.into_iter().reduce(|a, b| (a.0 + b.0, a.1 + b.1));
    let (losses, sums) = total.expect("the sample has at least one chunk");
    Ok((losses.to_vec(), design.transpose_sums(sums.as_slice().expect("sums is contiguous"))))
}

/// Optimizes `weights`, each problem's outputs x terms, and returns the out-of-fold scores. No
/// problem's objective increases.
pub fn minimize_on_sample(
    data: (&ScaledSample, &DesignMatrix),
    penalty: &impl PreconditionedPenalty,
    problems: &[FoldProblem],
    weights: &mut Block<f32>,
    stopping: StoppingCriteria,
    runner: &Runner,
) -> Result<Scores> {
    minimize_lbfgs(penalty, problems.len(), weights, stopping, |weights| {
        evaluate_losses(data, problems, weights, runner)
    })?;
    compute_out_of_fold_scores(data, weights, runner)
}

/// Maps margins to scores on the link scale.
pub fn calibrate_margins(
    margins: &Scores,
    sample: &ScaledSample,
    runner: &Runner,
) -> Result<StackingModel> {
    let base_scores = &vec![0.0; sample.n_outputs()];
    let weight = if sample.objective.is_classification() { HINGE_SCALE } else { 1.0 };
    let bias_ridge = HINGE_BIAS_RIDGES[usize::from(base_scores.len() > 1)];
    let prior = StackingPrior { base_scores, weight, weight_ridge: HINGE_SCALE_RIDGE, bias_ridge };
    StackingModel::fit(&[margins], sample, &prior, None, runner)
}

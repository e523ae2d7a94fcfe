//! Greedy growth: adds centers near the rows with large residuals while the stacked loss improves.
//!
//! One model is fitted per validation fold, and the models are averaged. Every loss has a hessian
//! near 1, so that one preconditioner serves every output and fold.

use itertools::izip;

use super::center_sampler::CenterSampler;
use super::config::{CenterGrowthConfig, KernelConfig};
use super::losses::{estimate_mean_hessian, make_losses};
use super::params::{
    FINAL_RIDGE_FACTOR, FULL_TABLE_STOPPING, KERNEL_REGRESSION_STOPPING, KERNEL_STOPPING,
    MAX_EXTRAPOLATED_DOUBLINGS, MIN_CENTERS_PER_OUTPUT, MIN_EXPLAINED_LOSS,
    MIN_LOG_LOSS_IMPROVEMENT, MIN_PRECONDITIONER_ROWS, PRECONDITIONER_ROWS_PER_CENTER,
};
use super::predictor::KernelPredictor;
use super::ridge::KernelRidge;
use crate::error::Result;
use crate::learner::base::StackingFn;
use crate::learner::fold_fit::{
    FoldProblem, average_fold_weights, calibrate_margins, compute_out_of_fold_scores,
    minimize_on_sample,
};
use crate::learner::stacking_model::StackingModel;
use crate::linalg::Block;

use crate::optimize::{LossesAndGradients, minimize_lbfgs};
use crate::parallel::Runner;
use crate::preprocess::{ScaledSample, Scores};
use crate::rng::Rng;
use crate::simd::sum_column_squares;

pub struct KernelRidgeTrainer<'a> {
    ridge: KernelRidge<'a>,
    center_sampler: CenterSampler<'a>,
    limits: CenterGrowthConfig,
    /// Whether each row has already seeded a center.
    has_center: Vec<bool>,
    /// (Folds x outputs) x terms.
    weights: Block<f32>,
    /// See [`make_losses`].
    pub mean_hessian: f32,
    /// The out-of-fold margins, their calibration to log-odds, and the calibrated scores.
    margins: Scores,
    calibration: StackingModel,
    pub scores: Scores,
}

impl<'a> KernelRidgeTrainer<'a> {
    /// Fits the first batch of centers.
    pub fn new(
        scaled_sample: &'a ScaledSample,
        config: &KernelConfig,
        limits: CenterGrowthConfig,
        rng: &mut Rng,
        runner: &Runner,
    ) -> Result<Self> {
        let n_rows =
            (PRECONDITIONER_ROWS_PER_CENTER * limits.max_centers).max(MIN_PRECONDITIONER_ROWS);
        let (row_weights, n_outputs) =
            (scaled_sample.compute_preconditioner_weights(n_rows), scaled_sample.n_outputs());
        let strength = config.ridge * FINAL_RIDGE_FACTOR;
        let mut trainer = Self {
            ridge: KernelRidge::new(scaled_sample, &config.kernel, strength, row_weights),
            center_sampler: CenterSampler::new(scaled_sample, &config.kernel),
            limits,
            has_center: vec![false; scaled_sample.n_rows()],
            weights: Block::zeros(scaled_sample.n_folds * n_outputs, 0),
            mean_hessian: 1.0,
            margins: Scores::new(),
            calibration: StackingModel {
                weights: vec![1.0],
                bias: vec![0.0; n_outputs],
                loss: 0.0,
            },
            scores: Scores::new(),
        };
        let rows = Vec::from_iter((0..scaled_sample.n_rows()).cycle().take(limits.initial_centers));
        trainer.add_centers(&rows, rng, runner)?;
        Ok(trainer)
    }

    /// Adds a center near each of `rows`, and refits all weights.
    fn add_centers(&mut self, rows: &[usize], rng: &mut Rng, runner: &Runner) -> Result<()> {
        rows.iter().for_each(|&row| self.has_center[row] = true);
        self.ridge.add_centers(&self.center_sampler.sample_centers(rows, rng), runner)?;
        let (scaled_sample, design) = (self.ridge.scaled_sample, &self.ridge.design);
        self.weights = self.weights.resized(self.weights.n_rows(), design.n_terms());
        self.mean_hessian = estimate_mean_hessian(scaled_sample, &self.margins);
        let losses = make_losses(&*scaled_sample.objective, self.mean_hessian);
        let problems = FoldProblem::for_each_fold(
            &Vec::from_iter(losses.iter().map(Box::as_ref)),
            scaled_sample.n_folds,
        );
        let is_regression = !scaled_sample.objective.is_classification();
        let stopping = if is_regression { KERNEL_REGRESSION_STOPPING } else { KERNEL_STOPPING };
        let (data, weights) = ((scaled_sample, design), &mut self.weights);
        self.margins = minimize_on_sample(data, &self.ridge, &problems, weights, stopping, runner)?;
        runner.add_progress(rows.len())?;
        self.calibrate_scores(runner)
    }

    fn calibrate_scores(&mut self, runner: &Runner) -> Result<()> {
        let scaled_sample = self.ridge.scaled_sample;
        if scaled_sample.objective.is_classification() {
            self.calibration = calibrate_margins(&self.margins, scaled_sample, runner)?;
        }
        self.scores = self.calibration.compute_scores(&[&self.margins], scaled_sample);
        Ok(())
    }

    /// Doubles the centers, sampling rows by squared error. Returns false if no row is eligible.
    fn double_centers(&mut self, rng: &mut Rng, runner: &Runner) -> Result<bool> {
        let (n_centers, max_centers) = (self.ridge.n_centers(), self.limits.max_centers);
        // The last batch absorbs a remainder that is too small for a batch of its own.
        let n_remaining = max_centers - n_centers;
        let is_last_batch = 5 * n_centers > 2 * max_centers;
        let count = if is_last_batch { n_remaining } else { n_remaining.min(n_centers + 1) };
        let errors = self.compute_squared_errors().into_iter().enumerate();
        let candidates = errors
            .filter(|&(row, error)| !self.has_center[row] && (error > 0.0 || self.limits.is_fixed));
        let mut keyed: Vec<_> =
            candidates.map(|(row, error)| (rng.next_f64() as f32 / (error + 1e-12), row)).collect();
        if keyed.len() > count {
            keyed.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0));
        }
        let rows: Vec<_> = keyed.iter().take(count).map(|&(_, row)| row).collect();
        if !rows.is_empty() {
            self.add_centers(&rows, rng, runner)?;
        }
        Ok(!rows.is_empty())
    }

    /// Each row's weighted squared out-of-fold residual.
    fn compute_squared_errors(&self) -> Vec<f32> {
        let (scaled_sample, mut errors) = (self.ridge.scaled_sample, Vec::new());
        for (chunk, scores) in scaled_sample.chunks.iter().zip(&self.margins) {
            let (mut gradients, mut hessians) = (scores.clone(), vec![0.0; chunk.targets.len()]);
            let losses = make_losses(&*scaled_sample.objective, self.mean_hessian);
            for (loss, scores, out) in
                izip!(losses, scores.view().iter(), gradients.view_mut().iter())
            {
                loss.compute_derivatives(scores, chunk.get_targets(None), out, &mut hessians);
            }
            let rows =
                izip!(sum_column_squares(gradients.view()), &chunk.weights[..chunk.rows.len()]);
            errors.extend(rows.map(|(square, weight)| square / weight));
        }
        errors
    }

    /// Adds centers while that lowers the loss when stacked with `other_scores`, so that it stops
    /// early if the other learners dominate. Returns this learner's stacking weight.
    pub fn grow_centers(
        &mut self,
        other_scores: &[&Scores],
        stack: StackingFn,
        rng: &mut Rng,
        runner: &Runner,
    ) -> Result<f32> {
        let scaled_sample = self.ridge.scaled_sample;
        let CenterGrowthConfig { max_centers, is_fixed, min_relative_improvement, .. } =
            self.limits;
        let min_improvement = f64::from(scaled_sample.objective.is_classification())
            * MIN_LOG_LOSS_IMPROVEMENT
            * scaled_sample.effective_rows;

        let (mut stacking, prior_loss) = (stack(other_scores, None)?, stack(&[], None)?.loss);
        // The first batch's improvement is measured from the loss of the worst other learner.
        let other_losses = other_scores.iter().map(|scores| scaled_sample.compute_loss(scores));
        let mut previous_loss = other_losses.fold(stacking.loss, f64::max);
        loop {
            let (loss, previous_stacked) =
                (scaled_sample.compute_loss(&self.scores), stacking.loss);
            let all_scores = [other_scores, &[&self.scores]].concat();
            stacking = stack(&all_scores, Some(&stacking))?;
            let threshold = min_relative_improvement * previous_stacked + min_improvement;
            let has_improved = previous_stacked - stacking.loss > threshold;
            let n_centers = self.ridge.n_centers();
            // Extrapolate the last doubling's loss ratio over the remaining doublings.
            let doublings = (max_centers as f64 / n_centers as f64).log2();
            let ratio = loss / std::mem::replace(&mut previous_loss, loss);
            let forecast = loss * ratio.powf(doublings.min(MAX_EXTRAPOLATED_DOUBLINGS));
            let may_improve =
                forecast * (1.0 + min_relative_improvement) + min_improvement < stacking.loss;
            let is_too_small = n_centers < MIN_CENTERS_PER_OUTPUT * scaled_sample.n_outputs()
                && loss < (1.0 - MIN_EXPLAINED_LOSS) * prior_loss
                && stacking.loss > MIN_EXPLAINED_LOSS * prior_loss;
            let should_grow = has_improved || may_improve || is_too_small || is_fixed;
            if !(n_centers < max_centers && should_grow && self.double_centers(rng, runner)?) {
                return Ok(stacking.weights[other_scores.len()]);
            }
        }
    }

    pub fn to_predictor(&self) -> KernelPredictor {
        self.ridge.to_predictor()
    }

    /// Optimizes the folds' mean weights on the rows that `evaluate` reads, and shifts every fold
    /// by the same delta. `evaluate` receives weights of raw kernel values.
    pub fn refit_weights(
        &mut self,
        runner: &Runner,
        mut evaluate: impl FnMut(&Block<f32>) -> Result<LossesAndGradients>,
    ) -> Result<()> {
        let KernelRidge { scaled_sample, design, .. } = &self.ridge;
        let before = average_fold_weights(&self.weights, scaled_sample.n_folds);
        let mut after = before.clone();
        let (ridge, n_problems) = (&self.ridge, before.n_rows());
        minimize_lbfgs(ridge, n_problems, &mut after, FULL_TABLE_STOPPING, |weights| {
            let (losses, mut gradients) = evaluate(&ridge.uncenter_weights(weights.clone()))?;
            ridge.center_gradients(&mut gradients);
            Ok((losses, gradients))
        })?;
        let deltas =
            izip!(after.view().as_slice(), before.view().as_slice()).map(|(new, old)| new - old);
        for (weight, delta) in izip!(self.weights.view_mut().into_slice(), deltas.cycle()) {
            *weight += delta;
        }
        self.margins = compute_out_of_fold_scores((scaled_sample, design), &self.weights, runner)?;
        self.calibrate_scores(runner)
    }

    /// The calibrated mean of the folds' weights, outputs x terms with the bias first.
    pub fn export_weights(&self) -> Block<f32> {
        let mut weights = average_fold_weights(&self.weights, self.ridge.scaled_sample.n_folds);
        for (weights, bias) in weights.view_mut().iter().zip(&self.calibration.bias) {
            weights.iter_mut().for_each(|weight| *weight *= self.calibration.weights[0]);
            weights[0] += bias;
        }
        self.ridge.uncenter_weights(weights)
    }
}

//! Refits the centers' weights by passes over all rows.

use std::ops::Range;

use itertools::izip;
use serde::{Deserialize, Serialize};

use super::losses::make_losses;
use super::predictor::KernelPredictor;
use super::trainer::KernelRidgeTrainer;
use crate::data::{Dataset, Pass, split_range};
use crate::error::Result;
use crate::learner::base::TrainingSet;
use crate::learner::gradient_pass::{GradientSums, LossContext, add_transposed};
use crate::learner::predictor::{FeatureBatch, Predictor};
use crate::linalg::Block;
use crate::parallel::Runner;
use crate::preprocess::{Preprocessor, cross_fit_preprocessors};
use crate::simd::{CoefficientView, add_dot_products, add_matrix_product};

pub fn refit_kernel_weights(
    trainer: &mut KernelRidgeTrainer,
    data: &TrainingSet,
    runner: &Runner,
) -> Result<()> {
    let mut pass = KernelGradientPass {
        loss_context: LossContext::new(data.sample),
        mean_hessian: trainer.mean_hessian,
        predictor: trainer.to_predictor(),
        preprocessors: cross_fit_preprocessors(data.preprocessor, data.target_encodings),
        weights: Vec::new(),
    };
    trainer.refit_weights(runner, |weights| {
        pass.weights =
            weights.view().iter().flat_map(|row| &row[..weights.width()]).copied().collect();
        let sums = data.source.run(&pass, runner)?;
        // Rescale to the sample's total weight, which the Cholesky factor was computed for.
        let (scale, n_outputs) =
            (data.scaled_sample.effective_rows / sums.weight, weights.n_rows());
        let negative_gradients = Block::from_fn(n_outputs, weights.width(), |output, term| {
            (scale * sums.negative_gradients[term * n_outputs + output]) as f32
        });
        Ok((sums.losses.iter().map(|loss| scale * loss).collect(), negative_gradients))
    })
}

/// Computes a kernel predictor's surrogate losses, and the negative gradients of its weights.
#[derive(Serialize, Deserialize)]
pub struct KernelGradientPass {
    pub loss_context: LossContext,
    pub mean_hessian: f32,
    pub predictor: KernelPredictor,
    /// One per subfold, or a single one if there are no target encodings.
    pub preprocessors: Vec<Preprocessor>,
    /// Outputs x terms, with the bias first.
    pub weights: Vec<f32>,
}

impl Pass for KernelGradientPass {
    const NAME: &str = "KernelGradient";
    type Statistic = GradientSums;

    fn estimate_cost(&self, _: &Dataset) -> (usize, usize) {
        let (n_inputs, n_centers) = (self.preprocessors[0].n_inputs(), self.predictor.n_centers());
        (20 + n_inputs + (n_centers * (n_inputs + 14) + n_inputs * 2) / 64, 2 * self.weights.len())
    }

    fn summarize(
        &self,
        data: &Dataset,
        rows: Range<usize>,
        runner: &Runner,
    ) -> Result<GradientSums> {
        let (kernel, surrogates) =
            (&self.predictor, make_losses(&*self.loss_context.objective, self.mean_hessian));
        let (n_outputs, n_centers) = (surrogates.len(), kernel.n_centers());
        let center_weights = Block::from_fn(n_outputs, n_centers, |output, center| {
            self.weights[output * (1 + n_centers) + 1 + center]
        });
        let (losses, negative_gradients) = (vec![0.0; n_outputs], vec![0.0; self.weights.len()]);
        let mut sums = GradientSums { weight: 0.0, losses, negative_gradients };
        // Small enough that the kernel values stay in cache between the scores and the gradients.
        const ROWS: usize = 32;
        let mut inputs = self.preprocessors[0].allocate_inputs(ROWS);
        let mut outputs = Block::zeros(ROWS, n_centers);
        let [mut scores, mut neg_gradients] = [(); 2].map(|()| Block::zeros(n_outputs, ROWS));
        let Self { loss_context, preprocessors, .. } = self;
        loss_context.for_each_batch(data, rows, preprocessors, |batch, preprocessor| {
            let mut weight_sums = Block::zeros(n_outputs, n_centers);
            for rows in split_range(0..batch.rows.len(), ROWS) {
                let targets = batch.get_targets(rows.start..rows.start + ROWS);
                preprocessor.transform_rows(batch, rows.clone(), inputs.view_mut())?;
                kernel.compute_outputs(
                    &FeatureBatch { table: batch, rows, inputs: inputs.view() },
                    outputs.view_mut(),
                );
                let biases = self.weights.iter().step_by(1 + n_centers);
                izip!(scores.view_mut().iter(), biases).for_each(|(row, &bias)| row.fill(bias));
                add_dot_products(
                    center_weights.view(),
                    outputs.view(),
                    scores.view_mut().into_slice(),
                    ROWS,
                );
                for (output, surrogate) in surrogates.iter().enumerate() {
                    let (scores, neg_gradients) =
                        (scores.row(output), neg_gradients.row_mut(output));
                    sums.losses[output] += surrogate.compute_loss(scores, targets);
                    surrogate.compute_derivatives(scores, targets, neg_gradients, &mut [0.0; ROWS]);
                    sums.negative_gradients[output] += f64::from(crate::math::sum(neg_gradients));
                }
                let coefficients = CoefficientView::from_sum_major(neg_gradients.view());
                add_matrix_product(coefficients, outputs.view(), weight_sums.view_mut());
            }
            add_transposed(weight_sums.view(), &mut sums.negative_gradients[n_outputs..]);
            sums.weight += f64::from(crate::math::sum(&batch.weights));
            runner.check_cancelled()
        })?;
        Ok(sums)
    }
}

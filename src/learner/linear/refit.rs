//! Refits the folds' linear models by passes over all rows.

use std::ops::Range;

use itertools::izip;
use serde::{Deserialize, Serialize};

use super::params::{FULL_TABLE_STOPPING, MIN_REFIT_WEIGHTS_PER_ROW};
use super::penalty::InitialHessian;
use super::ridge_path::LinearModel;

use crate::data::{Dataset, Pass, split_range};
use crate::error::Result;
use crate::learner::base::TrainingSet;
use crate::learner::fold_fit::compute_out_of_fold_scores;
use crate::learner::gradient_pass::{GradientSums, LossContext, add_transposed};
use crate::linalg::Block;
use crate::math::sum;
use crate::objective::Targets;
use crate::optimize::minimize_lbfgs;
use crate::optimize::project_signs;
use crate::parallel::Runner;
use crate::preprocess::{Preprocessor, ScaledSample, cross_fit_preprocessors};
use crate::simd::{CoefficientView, add_dot_products, add_matrix_product};
use crate::validation::Folds;

/// `sample` has the inputs that `preprocessor` gives, and `model` was fitted to them.
pub fn refit_linear(
    model: &mut LinearModel,
    (sample, preprocessor): (&ScaledSample, &Preprocessor),
    data: &TrainingSet,
    runner: &Runner,
) -> Result<()> {
    let (n_folds, n_terms) = (sample.n_folds, model.weights.width());
    if ((n_terms * sample.n_outputs()) as f64) < MIN_REFIT_WEIGHTS_PER_ROW * sample.effective_rows {
        return Ok(());
    }
    let mean_hessian = sample.objective.compute_mean_hessian(&data.sample.intercepts).max(1e-9);
    let strength = model.strength * sample.n_rows() as f32 / data.source.n_rows() as f32;
    let penalty = InitialHessian::new(sample, &sample.compute_variances(), mean_hessian, runner)?
        .with_ridge(strength)?;
    let mut pass = LinearGradientPass {
        loss_context: LossContext::new(data.sample),
        preprocessors: cross_fit_preprocessors(preprocessor, data.target_encodings),
        weights: Vec::new(),
    };
    let mut weights = model.weights.clone();
    minimize_lbfgs(&penalty, n_folds, &mut weights, FULL_TABLE_STOPPING, |weights| {
        pass.weights = weights.view().iter().flat_map(|row| &row[..n_terms]).copied().collect();
        let total_weight = sample.effective_rows * n_folds as f64 / (n_folds - 1) as f64;
        Ok(data.source.run(&pass, runner)?.rescale(total_weight, weights.n_rows()))
    })?;
    project_signs(&penalty, &data.list_constrained_inputs(), &mut weights);
    let scores = compute_out_of_fold_scores((sample, &sample.inputs), &weights, runner)?;
    if sample.compute_loss(&scores) < sample.compute_loss(&model.scores) {
        (model.weights, model.scores) = (weights, scores);
    }
    Ok(())
}

/// Computes each fold's training loss, and the negative gradients of its weights.
#[derive(Serialize, Deserialize)]
pub struct LinearGradientPass {
    loss_context: LossContext,
    /// One per subfold, or a single one if there are no target encodings.
    preprocessors: Vec<Preprocessor>,
    /// (Folds x outputs) x terms, with the bias first.
    weights: Vec<f32>,
}

impl Pass for LinearGradientPass {
    const NAME: &str = "LinearGradient";
    type Statistic = GradientSums;

    fn estimate_cost(&self, _: &Dataset) -> (usize, usize) {
        (3 * self.preprocessors[0].n_inputs() + self.weights.len() / 16, 4 * self.weights.len())
    }

    fn summarize(
        &self,
        data: &Dataset,
        rows: Range<usize>,
        runner: &Runner,
    ) -> Result<GradientSums> {
        // Small enough that the inputs stay in cache between the scores and the gradients.
        const ROWS: usize = 32;
        let LossContext { objective, fold_plan, .. } = self.loss_context;
        let n_terms = 1 + self.preprocessors[0].n_inputs();
        let (n_scores, fold_size) = (self.weights.len() / n_terms, objective.n_outputs() * ROWS);
        let weights =
            Block::from_fn(n_scores, n_terms, |score, term| self.weights[score * n_terms + term]);
        let losses = vec![0.0; n_scores / objective.n_outputs()];
        let mut sums =
            GradientSums { weight: 0.0, losses, negative_gradients: vec![0.0; self.weights.len()] };
        let (mut inputs, mut terms) =
            (self.preprocessors[0].allocate_inputs(ROWS), Block::zeros(ROWS, n_terms));
        let [mut scores, mut gradients, mut hessians] =
            [(); 3].map(|()| Block::zeros(n_scores, ROWS));
        self.loss_context.for_each_batch(
            data,
            rows,
            &self.preprocessors,
            |batch, preprocessor| {
                let mut batch_sums = Block::zeros(n_scores, n_terms);
                for rows in split_range(0..batch.rows.len(), ROWS) {
                    preprocessor.transform_rows(batch, rows.clone(), inputs.view_mut())?;
                    for (inputs, terms) in izip!(inputs.view().iter(), terms.view_mut().iter()) {
                        terms[0] = 1.0;
                        izip!(&mut terms[1..n_terms], inputs)
                            .for_each(|(term, input)| *term = *input as f32);
                    }
                    let scores = scores.view_mut().into_slice();
                    scores.fill(0.0);
                    add_dot_products(weights.view(), terms.view(), scores, ROWS);
                    let targets = batch.get_targets(rows.start..rows.start + ROWS);
                    let subfolds = batch.rows[rows]
                        .iter()
                        .map(|&row| fold_plan.assign_subfold(data.group(row)));
                    let outputs = gradients.view_mut().into_slice().chunks_mut(fold_size);
                    for (fold, loss, scores, out) in
                        izip!(0.., &mut sums.losses, scores.chunks(fold_size), outputs)
                    {
                        let mut weights = [0.0; ROWS];
                        for (out, weight, subfold) in
                            izip!(&mut weights, targets.weights, subfolds.clone())
                        {
                            *out =
                                weight * f32::from(Folds::fold_of_subfold(subfold.into()) != fold);
                        }
                        let targets = Targets { weights: &weights, ..targets };
                        *loss += objective.compute_loss(scores, targets);
                        objective.compute_derivatives(
                            scores,
                            targets,
                            out,
                            hessians.view_mut().into_slice(),
                        );
                    }
                    add_matrix_product(
                        CoefficientView::from_sum_major(gradients.view()),
                        terms.view(),
                        batch_sums.view_mut(),
                    );
                }
                add_transposed(batch_sums.view(), &mut sums.negative_gradients);
                sums.weight += f64::from(sum(&batch.weights));
                runner.check_cancelled()
            },
        )?;
        Ok(sums)
    }
}

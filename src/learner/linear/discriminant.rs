//! Linear discriminant analysis, which needs only the class means and one covariance matrix.

use itertools::izip;
use ndarray::{Array1, Array2, ArrayView1, Axis};

use super::params::{COVARIANCE_ROWS, MAX_COVARIANCE_INPUTS};
use super::ridge_path::LinearModel;
use crate::error::Result;
use crate::learner::base::TrainingSet;
use crate::learner::stacking_model::{StackingModel, StackingPrior};
use crate::linalg::{Block, Cholesky};
use crate::parallel::Runner;
use crate::preprocess::SampleRow;

struct ClassRows<'a> {
    scaled: &'a Block<f32>,
    by_class: Vec<Vec<SampleRow>>,
}

impl ClassRows<'_> {
    fn inputs(&self, row: &SampleRow) -> ArrayView1<'_, f32> {
        self.scaled.row(row.scaled_index as usize)[..self.scaled.width()].into()
    }

    /// The mean of the class's rows outside `validation_fold`, or 0 (the global mean) if none.
    fn compute_mean(&self, class: usize, validation_fold: Option<u8>) -> Array1<f32> {
        let rows = self.by_class[class].iter().filter(|row| Some(row.fold) != validation_fold);
        let total: f32 = rows.clone().map(|row| row.weight).sum();
        let mut mean = Array1::zeros(self.scaled.width());
        rows.for_each(|row| mean.scaled_add(row.weight / total, &self.inputs(row)));
        mean
    }
}

/// The within-class covariance, shrunk toward its diagonal.
enum Covariance {
    Cholesky(Cholesky),
    /// For more than `MAX_COVARIANCE_INPUTS` inputs.
    Diagonal(Array1<f32>),
}

impl Covariance {
    fn new(class_rows: &ClassRows, means: &Block<f32>, rows: &[SampleRow]) -> Result<Self> {
        let n_inputs = class_rows.scaled.width();
        let mut residuals = Array2::zeros((rows.len(), n_inputs));
        let mut degrees_of_freedom = 0.0;
        for (row, mut residual) in rows.iter().zip(residuals.outer_iter_mut()) {
            let class = row.target as usize;
            let mean = ArrayView1::from(&means.row(class)[..n_inputs]);
            residual.scaled_add(row.weight.sqrt(), &(&class_rows.inputs(row) - &mean));
            degrees_of_freedom +=
                row.weight * (1.0 - 1.0 / class_rows.by_class[class].len() as f32);
        }
        // Add one pseudo-row with unit variance, so that no variance is 0.
        let variances = (residuals.fold_axis(Axis(0), 0.0, |sum, value| sum + value * value) + 1.0)
            / (degrees_of_freedom + 1.0);
        if n_inputs > MAX_COVARIANCE_INPUTS {
            return Ok(Self::Diagonal(variances));
        }
        let (scatter, total) =
            (residuals.t().dot(&residuals), degrees_of_freedom + n_inputs as f32);
        let get_entry =
            |a: usize, b: usize| if a == b { variances[a] } else { scatter[[a, b]] / total };
        let mut factor = Cholesky::default();
        factor.extend(&Block::from_fn(n_inputs, n_inputs, get_entry))?;
        Ok(Self::Cholesky(factor))
    }

    /// For each of `means`, the bias and weights of the Gaussian log density, up to a shared term.
    fn compute_discriminants(&self, means: &Block<f32>) -> Block<f32> {
        let mut solved = means.clone();
        match self {
            Self::Cholesky(factor) => factor.solve(solved.view_mut()),
            Self::Diagonal(variances) => {
                for row in solved.view_mut().iter() {
                    izip!(row, variances).for_each(|(mean, variance)| *mean /= variance);
                }
            }
        }
        Block::from_fn(means.n_rows(), 1 + means.width(), |row, term| match term {
            0 => -0.5 * ArrayView1::from(solved.row(row)).dot(&ArrayView1::from(means.row(row))),
            _ => solved.row(row)[term - 1],
        })
    }
}

fn stack_rows(rows: impl ExactSizeIterator<Item = Array1<f32>>, width: usize) -> Block<f32> {
    let mut block = Block::zeros(rows.len(), width);
    for (out, row) in block.view_mut().iter().zip(rows) {
        out.iter_mut().zip(row).for_each(|(out, value)| *out = value);
    }
    block
}

/// `rows` are shuffled, and include those of the scaled sample.
pub fn fit_discriminant(
    data: &TrainingSet,
    rows: &[SampleRow],
    runner: &Runner,
) -> Result<LinearModel> {
    let (scaled_sample, scaled) = (data.scaled_sample, data.scaled_sample.scaled_inputs);
    let (prior, n_inputs) = (&data.sample.intercepts, scaled.width());
    let mut class_rows = ClassRows { scaled, by_class: vec![Vec::new(); prior.len()] };
    rows.iter().for_each(|row| class_rows.by_class[row.target as usize].push(*row));
    let means =
        stack_rows((0..prior.len()).map(|class| class_rows.compute_mean(class, None)), n_inputs);
    let covariance =
        Covariance::new(&class_rows, &means, &rows[rows.len().saturating_sub(COVARIANCE_ROWS)..])?;
    let mut weights = covariance.compute_discriminants(&means);
    weights.view_mut().iter().zip(prior).for_each(|(weights, prior)| weights[0] += prior);

    // Each row's own class mean excludes the row's fold.
    let score_chunk = |index: usize| {
        let rows = &scaled_sample.rows[scaled_sample.chunks[index].rows.clone()];
        let means = rows.iter().map(|row| {
            class_rows.compute_mean(row.target as usize, row.is_held_out.then_some(row.fold))
        });
        let fold_weights = covariance.compute_discriminants(&stack_rows(means, n_inputs));
        let mut scores = scaled_sample.inputs.compute_scores(index, &weights);
        for (index, row, weights) in izip!(0.., rows, fold_weights.view().iter()) {
            let product = ArrayView1::from(&weights[1..=n_inputs]).dot(&class_rows.inputs(row));
            let class = row.target as usize;
            scores.row_mut(class)[index] = prior[class] + weights[0] + product;
        }
        Ok(scores)
    };
    let estimated_nanoseconds = scaled_sample.n_rows() * prior.len() * n_inputs / 30;
    let scores = runner.map(0..scaled_sample.chunks.len(), estimated_nanoseconds, score_chunk)?;
    // Each class has too few rows to estimate its bias, hence the large `bias_ridge`.
    let stacking_prior =
        StackingPrior { base_scores: prior, weight: 0.5, weight_ridge: 1.0, bias_ridge: 1e4 };
    let stacking = StackingModel::fit(&[&scores], scaled_sample, &stacking_prior, None, runner)?;

    for (weights, bias) in izip!(weights.view_mut().iter(), &stacking.bias) {
        weights.iter_mut().for_each(|weight| *weight *= stacking.weights[0]);
        weights[0] += bias;
    }
    Ok(LinearModel {
        weights,
        scores: stacking.compute_scores(&[&scores], scaled_sample),
        strength: 0.0,
    })
}

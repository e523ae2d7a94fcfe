//! Exposes the default trainer's steps, for the tests that compare each with `belrs.reference`.

use ndarray::{Array2, ArrayView2, Axis, concatenate};

use super::base::TrainingSet;
use super::stacking_model::{StackingModel, StackingPrior};
use crate::error::Result;
use crate::linalg::Block;
use crate::optimize::StoppingCriteria;
use crate::parallel::Runner;
use crate::preprocess::{Scores, TrainingSample};
use crate::validation::SubfoldSet;

/// Strict enough for L-BFGS to converge.
pub const EXACT_STOPPING: StoppingCriteria = StoppingCriteria { max_steps: 300, tolerance: 1e-12 };

/// A table prepared for the base learners. Its values are used as scaled inputs, its rows keep
/// their order, and its folds do not depend on its targets.
#[derive(Clone, Copy)]
pub struct Probe<'a> {
    pub data: TrainingSet<'a>,
    pub runner: &'a Runner<'a>,
}

impl Probe<'_> {
    /// Each row's subfold, fold and weight.
    pub fn describe_rows(&self) -> Array2<f64> {
        let TrainingSample { folds, weights, .. } = self.data.sample;
        let row = |row: usize| {
            [folds.subfolds[row].into(), folds.fold_of_row(row) as f64, weights[row].into()]
        };
        Array2::from(Vec::from_iter((0..weights.len()).map(row)))
    }

    /// Levels x means of the first categorical column, computed without a `(subfold, fold)`.
    pub fn compute_category_means(
        &self,
        excluded: Option<(usize, usize)>,
        smoothing: f32,
    ) -> Array2<f64> {
        let subfolds = excluded.map_or(SubfoldSet::NONE, |(subfold, fold)| {
            SubfoldSet::NONE.with_subfold(subfold).with_fold(fold)
        });
        let encoding = &self.data.target_encodings[0];
        let means =
            (0..encoding.n_means()).map(|index| encoding.compute_means(index, subfolds, smoothing));
        let means: Vec<_> = means.collect();
        Array2::from_shape_fn((encoding.n_levels(), means.len()), |(level, index)| {
            means[index][2 + level].into()
        })
    }

    /// The stacking weights and biases for `learners`, each rows x outputs. `prior` is `[weight,
    /// weight_ridge, bias_ridge]`.
    pub fn fit_stacking(
        &self,
        learners: &[ArrayView2<f64>],
        prior: [f64; 3],
    ) -> Result<[Vec<f32>; 2]> {
        let split_chunks = |learner: &ArrayView2<f64>| -> Scores {
            let rows = self.data.scaled_sample.chunks.iter().map(|chunk| chunk.rows.clone());
            rows.map(|rows| to_block(learner.slice_axis(Axis(0), rows.into()).t())).collect()
        };
        let learners: Vec<_> = learners.iter().map(split_chunks).collect();
        let [weight, weight_ridge, bias_ridge] = prior;
        let prior = &StackingPrior {
            base_scores: &self.data.sample.intercepts,
            weight: weight as f32,
            weight_ridge,
            bias_ridge,
        };
        let stacking = StackingModel::fit(
            &Vec::from_iter(&learners),
            self.data.scaled_sample,
            prior,
            None,
            self.runner,
        )?;
        Ok([stacking.weights, stacking.bias])
    }
}

pub fn to_block(values: ArrayView2<f64>) -> Block<f32> {
    Block::from_fn(values.nrows(), values.ncols(), |row, column| values[[row, column]] as f32)
}

pub fn to_array(block: &Block<f32>) -> Array2<f64> {
    Array2::from_shape_fn((block.n_rows(), block.width()), |(i, j)| block.row(i)[j].into())
}

/// Rows x outputs.
pub fn to_row_major(scores: &Scores) -> Array2<f64> {
    let chunks: Vec<_> = scores.iter().map(to_array).collect();
    let chunks: Vec<_> = chunks.iter().map(|chunk| chunk.view()).collect();
    concatenate(Axis(1), &chunks).expect("chunks have the same outputs").reversed_axes()
}

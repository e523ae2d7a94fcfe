//! What the passes that refit a learner on all rows share.

use std::ops::Range;

use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::data::{Dataset, Statistic, Table, split_range};
use crate::error::Result;
use crate::linalg::{Block, Rows};
use crate::objective::{Link, ObjectiveConfig, Targets};
use crate::optimize::LossesAndGradients;
use crate::preprocess::TrainingSample;
use crate::simd::TILE_ROWS;
use crate::validation::FoldPlanConfig;

/// The number of rows that are grouped by subfold at a time.
const WINDOW_ROWS: usize = 44 * TILE_ROWS;
/// The number of rows that a predictor evaluates at a time.
pub const BATCH_ROWS: usize = 4 * TILE_ROWS;

/// What a pass needs to compute the loss of a row.
#[derive(Serialize, Deserialize)]
pub struct LossContext {
    pub objective: ObjectiveConfig,
    pub link: Link,
    pub fold_plan: FoldPlanConfig,
}

/// Rows of one subfold, with padded targets and weights.
pub struct Batch<'a> {
    pub data: &'a Dataset<'a>,
    pub rows: &'a [usize],
    pub targets: Vec<f32>,
    pub weights: Vec<f32>,
}

impl Table for Batch<'_> {
    fn n_rows(&self) -> usize {
        self.rows.len()
    }

    fn n_columns(&self) -> usize {
        self.data.n_columns()
    }

    fn copy_row(&self, row: usize, out: &mut [f64]) {
        self.data.copy_row(self.rows[row], out);
    }
}

impl Batch<'_> {
    pub fn get_targets(&self, rows: Range<usize>) -> Targets<'_> {
        Targets { values: &self.targets[rows.clone()], weights: &self.weights[rows] }
    }
}

impl LossContext {
    pub fn new(sample: &TrainingSample) -> Self {
        Self { objective: sample.objective, link: sample.link, fold_plan: sample.fold_plan }
    }

    /// Calls `visit` on each batch with its subfold's entry of `by_subfold`. Target encodings need
    /// one entry per subfold, fitted without that subfold; otherwise one entry is enough.
    pub fn for_each_batch<T>(
        &self,
        data: &Dataset,
        rows: Range<usize>,
        by_subfold: &[T],
        mut visit: impl FnMut(&Batch, &T) -> Result<()>,
    ) -> Result<()> {
        let mut subfolds = vec![Vec::new(); by_subfold.len()];
        for window in split_range(rows, WINDOW_ROWS) {
            for row in window {
                let subfold = usize::from(self.fold_plan.assign_subfold(data.group(row)));
                subfolds[subfold % by_subfold.len()].push(row);
            }
            for (subfold, entry) in subfolds.iter_mut().zip(by_subfold) {
                for rows in subfold.chunks(BATCH_ROWS) {
                    let [mut targets, mut weights] =
                        [(); 2].map(|()| vec![0.0; rows.len().next_multiple_of(TILE_ROWS)]);
                    for (&row, target, weight) in izip!(rows, &mut targets, &mut weights) {
                        let (value, row_weight) = self.objective.read_target(data, row);
                        (*target, *weight) = (self.link.encode_target(value), row_weight as f32);
                    }
                    visit(&Batch { data, rows, targets, weights }, entry)?;
                }
                subfold.clear();
            }
        }
        Ok(())
    }
}

/// Sums over the rows.
#[derive(Serialize, Deserialize)]
pub struct GradientSums {
    pub weight: f64,
    /// One for each surrogate loss.
    pub losses: Vec<f64>,
    /// Terms x outputs, or leaves x outputs.
    #[serde(with = "crate::data::floats")]
    pub negative_gradients: Vec<f64>,
}

impl GradientSums {
    /// The losses and negative gradients, outputs x terms, as if the weights summed to `total_weight`.
    pub fn rescale(self, total_weight: f64, n_outputs: usize) -> LossesAndGradients {
        let (scale, n_terms) =
            (total_weight / self.weight, self.negative_gradients.len() / n_outputs);
        let negative_gradients = Block::from_fn(n_outputs, n_terms, |output, term| {
            (scale * self.negative_gradients[term * n_outputs + output]) as f32
        });
        (self.losses.iter().map(|loss| scale * loss).collect(), negative_gradients)
    }
}

impl Statistic for GradientSums {
    fn merge(mut self, next: Self) -> Self {
        izip!(&mut self.losses, next.losses).for_each(|(a, b)| *a += b);
        izip!(&mut self.negative_gradients, next.negative_gradients).for_each(|(a, b)| *a += b);
        Self { weight: self.weight + next.weight, ..self }
    }
}

/// Adds outputs x terms to `sums`, terms x outputs.
pub fn add_transposed(negative_gradients: Rows<f32>, sums: &mut [f64]) {
    for (output, row) in negative_gradients.iter().enumerate() {
        let sums = sums[output..].iter_mut().step_by(negative_gradients.n_rows());
        sums.zip(row).for_each(|(sum, value)| *sum += f64::from(*value));
    }
}

//! The scaled training rows in column-major chunks, as the linear learner, the kernel ridge learner
//! and stacking read them.

use std::ops::Range;

use itertools::izip;

use super::design_matrix::{DesignMatrix, Panel};
use super::sample_rows::{SampleRow, subsample};
use crate::data::split_range;
use crate::error::Result;
use crate::linalg::{Block, LINE_LEN};
use crate::objective::{CurvatureSums, ObjectiveConfig, Targets};
use crate::parallel::Runner;
use crate::simd::{kernel, sum_squares};

/// The maximum number of rows in a chunk, which is the unit of parallel work.
const MAX_CHUNK_ROWS: usize = 752;
/// A sample of at most this many rows is a single chunk.
const SINGLE_CHUNK_ROWS: usize = 400;

/// For each chunk, outputs x rows.
pub type Scores = Vec<Block<f32>>;

/// Consecutive rows of a `ScaledSample`. Vectors are padded, and the padding has weight 0.
pub struct Chunk {
    pub rows: Range<usize>,
    pub targets: Vec<f32>,
    pub weights: Vec<f32>,
    /// Folds x rows: the weights with that fold zeroed, rescaled to about the same total.
    fold_weights: Block<f32>,
    folds: Vec<u8>,
}

impl Chunk {
    /// The weights with the validation `fold` excluded, or all weights for `None`.
    pub fn training_weights(&self, fold: Option<usize>) -> &[f32] {
        fold.map_or(&self.weights, |fold| self.fold_weights.row(fold))
    }

    /// The targets with their [`training_weights`](Self::training_weights).
    pub fn get_targets(&self, fold: Option<usize>) -> Targets<'_> {
        Targets { values: &self.targets, weights: self.training_weights(fold) }
    }

    /// Selects each row's out-of-fold scores from `scores`, which is (folds x outputs) x rows.
    pub fn select_out_of_fold(&self, scores: &Block<f32>) -> Block<f32> {
        let n_outputs = scores.n_rows() / self.fold_weights.n_rows();
        let mut out = Block::zeros(n_outputs, self.rows.len());
        for (index, scores) in scores.view().iter().enumerate() {
            let (fold, output) = (index / n_outputs, index % n_outputs);
            copy_fold(scores, &self.folds, fold as u8, out.row_mut(output));
        }
        out
    }
}

pub struct ScaledSample<'a> {
    /// Rows x inputs.
    pub scaled_inputs: &'a Block<f32>,
    pub rows: Vec<SampleRow>,
    pub objective: ObjectiveConfig,
    pub n_folds: usize,
    /// The sum of the weights.
    pub effective_rows: f64,
    pub chunks: Vec<Chunk>,
    /// The intercept term, then each input.
    pub inputs: DesignMatrix,
}

impl<'a> ScaledSample<'a> {
    pub fn new(
        scaled: &'a Block<f32>,
        rows: Vec<SampleRow>,
        objective: ObjectiveConfig,
        n_folds: usize,
        runner: &Runner,
    ) -> Result<Self> {
        let (n_rows, n_inputs) = (rows.len(), scaled.width());
        let n_chunks =
            if n_rows <= SINGLE_CHUNK_ROWS { 1 } else { n_rows.div_ceil(2 * MAX_CHUNK_ROWS) * 2 };
        // A stride of an odd number of cache lines avoids cache set conflicts between rows.
        let stride = LINE_LEN * (n_rows.div_ceil(LINE_LEN * n_chunks) | 1);
        let results =
            runner.map(split_range(0..n_rows, stride), n_rows * (n_inputs + 10), |range| {
                let rows = &rows[range.clone()];
                let collect_padded = |field: fn(&SampleRow) -> f32| {
                    let mut values: Vec<_> = rows.iter().map(field).collect();
                    values.resize(Block::<f32>::padded_width(rows.len()), 0.0);
                    values
                };
                let factor = n_folds as f32 / (n_folds - 1) as f32;
                let fold_weight = |fold, row: usize| {
                    let row = &rows[row];
                    f32::from(usize::from(row.fold) != fold || !row.is_held_out)
                        * factor
                        * row.weight
                };
                let chunk = Chunk {
                    rows: range,
                    targets: collect_padded(|row| row.target),
                    weights: collect_padded(|row| row.weight),
                    fold_weights: Block::from_fn(n_folds, rows.len(), fold_weight),
                    folds: rows.iter().map(|row| row.fold).collect(),
                };
                Ok((chunk, transpose_rows(scaled, rows)))
            })?;
        let (chunks, values) = results.into_iter().unzip();
        let inputs = DesignMatrix { panels: vec![Panel { terms: 0..1 + n_inputs, values }] };
        let effective_rows = rows.iter().map(|row| f64::from(row.weight)).sum();
        Ok(Self { scaled_inputs: scaled, rows, objective, n_folds, effective_rows, chunks, inputs })
    }

    /// See [`subsample`].
    pub fn subsample(&self, n_rows: usize, runner: &Runner) -> Result<Self> {
        let rows = subsample(&self.rows, self.objective, n_rows);
        Self::new(self.scaled_inputs, rows, self.objective, self.n_folds, runner)
    }

    pub fn n_rows(&self) -> usize {
        self.rows.len()
    }

    pub fn n_inputs(&self) -> usize {
        self.scaled_inputs.width()
    }

    pub fn n_outputs(&self) -> usize {
        self.objective.n_outputs()
    }

    /// One input of one chunk's rows, padded.
    pub fn input(&self, chunk: usize, input: usize) -> &[f32] {
        self.inputs.panels[0].values[chunk].row(1 + input)
    }

    /// Each input's variance over the first chunk.
    pub fn compute_variances(&self) -> Vec<f32> {
        let n_rows = self.chunks[0].rows.len() as f32;
        let variance = |input| {
            let values = self.input(0, input);
            (sum_squares(values) as f32 / n_rows - (crate::math::sum(values) / n_rows).powi(2))
                .max(0.0)
        };
        (0..self.n_inputs()).map(variance).collect()
    }

    /// The least-squares targets of one chunk, outputs x rows.
    pub fn compute_regression_targets(&self, chunk: usize) -> Block<f32> {
        let (chunk, margins) = (&self.chunks[chunk], self.objective.make_surrogates());
        let mut targets = Block::zeros(margins.len(), chunk.rows.len());
        for (targets, margin) in targets.view_mut().iter().zip(margins) {
            izip!(targets, &chunk.targets)
                .for_each(|(out, &target)| *out = margin.regression_target(target));
        }
        targets
    }

    /// Weights for the first chunks, about `n_rows` effective rows, scaled so that their Gram
    /// matrix estimates that of all rows.
    pub fn compute_preconditioner_weights(&self, n_rows: usize) -> Vec<Vec<f32>> {
        let design_effect =
            (self.n_rows() as f64 / self.effective_rows).round().clamp(1.0, 1000.0) as usize;
        let n_chunks = (n_rows * design_effect).div_ceil(self.chunks[0].rows.len());
        let chunks = &self.chunks[..n_chunks.min(self.chunks.len())];
        let scale = self.n_rows() as f32 / chunks[chunks.len() - 1].rows.end as f32;
        let rescale = |chunk: &Chunk| chunk.weights.iter().map(|weight| scale * weight).collect();
        chunks.iter().map(rescale).collect()
    }

    /// Builds scores from each output's value for each row.
    pub fn gather_scores(&self, get_score: impl Fn(usize, &SampleRow) -> f32) -> Scores {
        let gather = |rows: &[SampleRow]| {
            Block::from_fn(self.n_outputs(), rows.len(), |output, row| {
                get_score(output, &rows[row])
            })
        };
        self.chunks.iter().map(|chunk| gather(&self.rows[chunk.rows.clone()])).collect()
    }

    /// For a regression.
    pub fn sum_curvatures(&self, scores: &Scores) -> CurvatureSums {
        izip!(&self.chunks, scores).fold(CurvatureSums::default(), |sums, (chunk, scores)| {
            sums.add_rows(&*self.objective, scores.view().as_slice(), chunk.get_targets(None))
        })
    }

    /// The loss of out-of-fold scores, summed over the rows.
    pub fn compute_loss(&self, scores: &Scores) -> f64 {
        let chunk_loss = |(chunk, scores): (&Chunk, &Block<f32>)| {
            self.objective.compute_loss(scores.view().as_slice(), chunk.get_targets(None))
        };
        self.chunks.iter().zip(scores).map(chunk_loss).sum()
    }
}

/// The intercept term and the inputs of `rows`, as terms x rows.
fn transpose_rows(scaled: &Block<f32>, rows: &[SampleRow]) -> Block<f32> {
    let mut terms = Block::zeros(1 + scaled.width(), rows.len());
    terms.row_mut(0)[..rows.len()].fill(1.0);
    for (line, rows) in rows.chunks(LINE_LEN).enumerate() {
        let zeros = [0.0].repeat(if rows.len() < LINE_LEN { scaled.width() } else { 0 });
        let rows: [&[f32]; LINE_LEN] = std::array::from_fn(|lane| {
            rows.get(lane).map_or(&zeros[..], |row| scaled.row(row.scaled_index as usize))
        });
        for (input, values) in terms.view_mut().iter().skip(1).enumerate() {
            let lanes = &mut values.as_chunks_mut::<LINE_LEN>().0[line];
            lanes.iter_mut().zip(&rows).for_each(|(lane, row)| *lane = row[input]);
        }
    }
    terms
}

kernel! {
    fn copy_fold[_simd: S](scores: &'a [f32], folds: &'a [u8], fold: u8, out: &'a mut [f32]) {
        for (out, score, row_fold) in izip!(out, scores, folds) {
            *out += score * f32::from(*row_fold == fold);
        }
    }
}

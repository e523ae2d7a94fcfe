//! The rows of the search, with the gradients of the baseline fit.

use std::array;
use std::cmp::Reverse;

use itertools::{Itertools, izip};

use super::params::CLIPPED_GRADIENT_FRACTION;
use super::split::is_confirmation_row;
use crate::linalg::Block;
use crate::preprocess::{ColumnRange, ScaledSample, Scores, TrainingSample};
use crate::rng::Rng;

/// The search follows this many outputs, those with the largest gradients.
pub const MAX_OUTPUTS: usize = 5;
pub type Outputs = [f32; MAX_OUTPUTS];

/// A fit without constructed features.
#[derive(Clone, Copy)]
pub struct BaselineFit<'a> {
    pub sample: &'a TrainingSample<'a>,
    pub scaled_sample: &'a ScaledSample<'a>,
    /// The stacked out-of-fold scores.
    pub scores: &'a Scores,
    /// The same with boosting stopped early. Their gradients also show the structure that trees
    /// approximate only by many splits.
    pub early_scores: &'a Scores,
    pub column_ranges: &'a [ColumnRange],
}

/// One row's weighted derivatives at the baseline's early scores.
#[derive(Clone, Copy)]
pub struct SearchRow {
    /// The row's index in the `TrainingSample`.
    pub sample_index: usize,
    pub is_confirmation: bool,
    pub scores: Outputs,
    pub negative_gradients: Outputs,
    pub hessians: Outputs,
    /// The negative gradients at the baseline's final scores.
    pub final_gradients: Outputs,
    /// An estimate of the expected squared norm of the gradient.
    pub variance: f32,
}

pub fn sum_squares(values: &[f32]) -> f32 {
    values.iter().map(|value| value * value).sum()
}

/// Each chunk's negative gradients and hessians.
fn compute_derivatives(sample: &ScaledSample, scores: &Scores) -> Vec<[Block<f32>; 2]> {
    let derivatives = izip!(&sample.chunks, scores).map(|(chunk, scores)| {
        let (mut gradients, mut hessians) = (scores.clone(), scores.clone());
        sample.objective.compute_derivatives(
            scores.view().as_slice(),
            chunk.get_targets(None),
            gradients.view_mut().into_slice(),
            hessians.view_mut().into_slice(),
        );
        [gradients, hessians]
    });
    derivatives.collect()
}

/// One for each row that has out-of-fold scores.
pub fn compute_search_rows(baseline: BaselineFit) -> Vec<SearchRow> {
    let BaselineFit { scaled_sample: sample, scores, early_scores, .. } = baseline;
    let [early, last] = [early_scores, scores].map(|scores| compute_derivatives(sample, scores));
    let sum_output =
        |output| early.iter().map(|[gradients, _]| sum_squares(gradients.row(output))).sum::<f32>();
    let outputs = (0..sample.n_outputs())
        .sorted_by_cached_key(|&output| Reverse(sum_output(output).to_bits()));
    let outputs = outputs.take(MAX_OUTPUTS).collect_vec();

    let mut rows = Vec::with_capacity(sample.n_rows());
    for (chunk, scores, [gradients, hessians], [last, _]) in
        izip!(&sample.chunks, early_scores, &early, &last)
    {
        for (index, row) in sample.rows[chunk.rows.clone()].iter().enumerate() {
            let read = |block: &Block<f32>| -> Outputs {
                array::from_fn(|lane| outputs.get(lane).map_or(0.0, |&out| block.row(out)[index]))
            };
            rows.push(SearchRow {
                sample_index: row.sample_index as usize,
                is_confirmation: is_confirmation_row(row),
                scores: read(scores),
                negative_gradients: read(gradients),
                hessians: read(hessians),
                final_gradients: read(last),
                // Completed by `estimate_variances`.
                variance: row.weight * read(hessians).iter().sum::<f32>(),
            });
        }
    }
    if !sample.objective.is_classification() {
        clip_gradients(&mut rows);
    }
    estimate_variances(&mut rows);
    rows
}

/// Clips the gradients of the one output, then centers them again.
fn clip_gradients(rows: &mut [SearchRow]) {
    let mut sizes = Vec::from_iter(rows.iter().map(|row| row.negative_gradients[0].abs()));
    let n_clipped = (CLIPPED_GRADIENT_FRACTION * rows.len() as f64).ceil() as usize;
    let limit = *sizes.select_nth_unstable_by(n_clipped, |a, b| b.total_cmp(a)).1;
    let (mut gradient_sum, mut hessian_sum) = (0.0, 1e-20);
    for row in rows.iter_mut() {
        row.negative_gradients[0] = row.negative_gradients[0].min(limit).max(-limit);
        gradient_sum += row.negative_gradients[0];
        hessian_sum += row.hessians[0];
    }
    let step = gradient_sum / hessian_sum;
    rows.iter_mut().for_each(|row| row.negative_gradients[0] -= step * row.hessians[0]);
}

/// Averages the model's variance, which ignores heteroscedasticity, and the squared gradient, which
/// is too low in a bin without any row of a rare class.
fn estimate_variances(rows: &mut [SearchRow]) {
    let squares: f32 = rows.iter().map(|row| sum_squares(&row.negative_gradients)).sum();
    let dispersion =
        squares / rows.iter().map(|row| row.variance).sum::<f32>().max(f32::MIN_POSITIVE);
    for row in rows {
        row.variance = 0.5 * (dispersion * row.variance + sum_squares(&row.negative_gradients));
    }
}

/// Rows in the order of priority sampling by gradient size, so that each prefix is a sample that
/// has most of the information.
pub struct PrioritySample {
    pub rows: Vec<SearchRow>,
    /// For each row, and for the first one left out: its random number over its priority.
    thresholds: Vec<f32>,
}

impl PrioritySample {
    pub fn new(rows: impl Iterator<Item = SearchRow>, max_rows: usize, rng: &mut Rng) -> Self {
        let rows = Vec::from_iter(rows.filter(|row| row.variance > 1e-30));
        // Positive floats sort like their bit patterns.
        let mut keys = Vec::from_iter(izip!(&rows, 0..).map(|(row, index)| {
            u64::from((rng.next_f64() as f32 / row.variance.sqrt()).to_bits()) << 32 | index
        }));
        if max_rows < keys.len() {
            keys.select_nth_unstable(max_rows);
            keys.truncate(max_rows + 1);
        }
        keys.sort_unstable();
        Self {
            rows: keys.iter().take(max_rows).map(|&key| rows[key as u32 as usize]).collect(),
            thresholds: keys.iter().map(|&key| f32::from_bits((key >> 32) as u32)).collect(),
        }
    }

    /// The first `n_rows`, with their derivatives divided by their sampling probabilities.
    pub fn take_prefix(&self, n_rows: usize) -> Vec<SearchRow> {
        let threshold = self.thresholds.get(n_rows).copied().unwrap_or(f32::INFINITY);
        let reweight = |row: &SearchRow| {
            let weight = 1.0 / (threshold * row.variance.sqrt()).clamp(1e-12, 1.0);
            SearchRow {
                negative_gradients: row.negative_gradients.map(|value| value * weight),
                final_gradients: row.final_gradients.map(|value| value * weight),
                hessians: row.hessians.map(|value| value * weight),
                variance: row.variance * weight * weight,
                ..*row
            }
        };
        self.rows[..n_rows].iter().map(reweight).collect()
    }
}

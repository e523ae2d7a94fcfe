//! A summary of the training table, stored so that explanations do not need the table.
//!
//! A stratum is a few rows with similar targets. Within it, each column is sorted independently and
//! smoothed, so that no training row can be reconstructed.

use std::iter::{repeat_n, zip};

use ndarray::{Array2, Array3, ArrayView3, ArrayViewMut1, Axis};

use crate::data::Table;
use crate::math::{max, min};
use crate::rng::Rng;
use crate::simd::kernel;

const STRATUM_ROWS: usize = 16;
/// This and [`MAX_CELLS`] bound the fit time and the file size.
const MAX_STRATA: usize = 32;
const MAX_CELLS: usize = 1 << 16;
/// The minimum number of training rows per stratum, if there are more than two strata.
const ROWS_PER_STRATUM: usize = 2 * STRATUM_ROWS;

/// The strata follow the training set's size, so this keeps the importances faster than the fit.
const SAMPLED_ROWS_PER_STRATUM: u32 = 64;

/// A training row.
#[derive(Debug, Clone, Copy)]
pub struct BackgroundCandidate {
    /// The row index in the table.
    pub row: u32,
    /// 0 for regression.
    pub class: usize,
    pub target: f32,
    pub weight: f32,
}

#[derive(Debug, Clone)]
pub struct Background {
    /// Strata x ranks x columns, with infinity for a missing value.
    pub cells: Array3<f64>,
    /// The fraction of the training weight that each stratum represents.
    pub weights: Vec<f64>,
    /// The most rows to sample for the importances. Files of format 2 have no limit.
    pub max_rows: Option<u32>,
}

impl Background {
    /// `candidates` must be in random order, and at least one must have a positive weight.
    pub fn new(
        table: &dyn Table,
        levels: &[u32],
        candidates: impl Iterator<Item = BackgroundCandidate>,
    ) -> Self {
        let candidates: Vec<_> = candidates.filter(|row| row.weight > 0.0).collect();
        let (size, n_columns) = (STRATUM_ROWS.min(candidates.len()), table.n_columns());
        let requested = (candidates.len() / ROWS_PER_STRATUM).min(MAX_CELLS / (size * n_columns));
        let (mut rows, mut weights) = (Vec::new(), Vec::new());
        for group in allocate_strata(&candidates, size, requested.clamp(2, MAX_STRATA)) {
            let ClassGroup { mut keys, weight, n_strata } = group;
            // A row is sampled with probability `min(1, weight / min_weight)` (priority sampling).
            let mut min_weight = 0.0;
            if n_strata * size < keys.len() {
                let threshold = *keys.select_nth_unstable(n_strata * size).1;
                min_weight = candidates.len() as f32 / f32::from_bits((threshold >> 32) as u32);
            }
            let keys = keys[..n_strata * size].iter();
            let mut sampled = Vec::from_iter(keys.map(|&key| candidates[key as u32 as usize]));
            sampled.sort_by(|a, b| a.target.total_cmp(&b.target));
            rows.extend(sampled.iter().map(|sampled| sampled.row as usize));
            let sum_weights = |rows: &[BackgroundCandidate]| {
                rows.iter().map(|row| f64::from(row.weight.max(min_weight))).sum::<f64>()
            };
            let total = sum_weights(&sampled);
            weights.extend(sampled.chunks(size).map(|rows| weight * (sum_weights(rows) / total)));
        }
        let mut cells = vec![0.0; rows.len() * n_columns];
        for (&row, cells) in rows.iter().zip(cells.chunks_exact_mut(n_columns)) {
            table.copy_row(row, cells);
        }
        cells.chunks_exact_mut(size * n_columns).for_each(|cells| sort_columns(cells, n_columns));
        let cells = Array3::from_shape_vec((weights.len(), size, n_columns), cells);
        let mut cells = cells.expect("cells has size rows per stratum");
        for (mut column, &levels) in cells.axis_iter_mut(Axis(2)).zip(levels) {
            if levels == 0 {
                column.rows_mut().into_iter().for_each(smooth_values);
            }
        }
        Self { cells, max_rows: Some(SAMPLED_ROWS_PER_STRATUM * weights.len() as u32), weights }
    }

    /// Returns about `n_rows` synthetic rows and their weights, which sum to 1. Each stratum
    /// contributes a Latin hypercube sample of its values.
    pub fn sample_rows(&self, n_rows: usize) -> (Array2<f64>, Vec<f64>) {
        let n_samples = n_rows.div_ceil(self.weights.len());
        let total = self.weights.iter().sum::<f64>() * n_samples as f64;
        let weights = self.weights.iter().flat_map(|w| repeat_n(w / total, n_samples));
        (sample_hypercubes(self.cells.view(), n_samples), weights.collect())
    }
}

/// In correlated columns, values of equal rank would reveal a training row. So adjacent sorted
/// values are replaced by their mean, except for repeated values, such as those of an indicator.
fn smooth_values(mut sorted: ArrayViewMut1<f64>) {
    let is_repeated = |i: usize| {
        (i.saturating_sub(2)..=i).any(|first| sorted.get(first + 2) == Some(&sorted[first]))
    };
    let unique: Vec<_> =
        (0..sorted.len()).filter(|&i| sorted[i].is_finite() && !is_repeated(i)).collect();
    if let [only] = unique[..] {
        sorted[only] =
            if only > 0 { sorted[only - 1] } else { sorted.get(1).copied().unwrap_or(0.0) };
        return;
    }
    let (pairs, last) = unique.split_at(unique.len().saturating_sub(2 + unique.len() % 2));
    for indices in pairs.chunks(2).chain([last]) {
        let mean = indices.iter().map(|&i| sorted[i] / indices.len() as f64).sum();
        indices.iter().for_each(|&i| sorted[i] = mean);
    }
}

fn sample_hypercubes(strata: ArrayView3<f64>, n: usize) -> Array2<f64> {
    let (n_strata, size, n_columns) = strata.dim();
    let mut rows = Array2::zeros((n_strata * n, n_columns));
    let (rng, mut order) = (&mut Rng::new(0, 0), Vec::from_iter(0..n));
    for (stratum, mut rows) in zip(strata.outer_iter(), rows.axis_chunks_iter_mut(Axis(0), n)) {
        for (sorted, cells) in stratum.columns().into_iter().zip(rows.columns_mut()) {
            rng.shuffle(&mut order);
            for (cell, i) in cells.into_iter().zip(&order) {
                let value = sorted[(i * size + rng.next_index(size)) / n];
                *cell = if value.is_finite() { value } else { f64::NAN };
            }
        }
    }
    rows
}

/// One class, or the most frequent class merged with those too small for a stratum.
#[derive(Default, Clone)]
struct ClassGroup {
    /// Each row's sampling priority (high 32 bits) and candidate index (low 32 bits).
    keys: Vec<u64>,
    weight: f64,
    n_strata: usize,
}

/// Allocates about `n_strata` strata in proportion to the square root of each class's weight, since
/// a rare class has a larger fraction of the loss than of the rows.
fn allocate_strata(
    candidates: &[BackgroundCandidate],
    size: usize,
    n_strata: usize,
) -> Vec<ClassGroup> {
    let n_classes = 1 + candidates.iter().map(|row| row.class).max().unwrap_or(0);
    let mut classes = vec![ClassGroup::default(); n_classes];
    for (index, row) in candidates.iter().enumerate() {
        // The index is the row's random number. Positive floats sort in the order of their bits.
        let priority = ((index + 1) as f32 / row.weight).to_bits();
        classes[row.class].keys.push(u64::from(priority) << 32 | index as u64);
        classes[row.class].weight += f64::from(row.weight);
    }
    let sqrt_sum: f64 = classes.iter().map(|class| class.weight.sqrt()).sum();
    let quota = |class: &ClassGroup| class.weight.sqrt() / sqrt_sum * n_strata as f64;
    classes.sort_by_key(|class| class.keys.len());
    let mut rest = classes.pop().expect("n_classes is at least 1");
    let (mut groups, mut rest_quota) = (Vec::new(), quota(&rest));
    for mut class in classes {
        class.n_strata = (quota(&class).round() as usize).min(class.keys.len() / size);
        if class.n_strata > 0 {
            groups.push(class);
        } else {
            rest_quota += quota(&class);
            rest.weight += class.weight;
            rest.keys.append(&mut class.keys);
        }
    }
    rest.n_strata = (rest_quota.round() as usize).clamp(1, rest.keys.len() / size);
    groups.push(rest);
    let total: f64 = groups.iter().map(|group| group.weight).sum();
    groups.iter_mut().for_each(|group| group.weight /= total);
    groups
}

kernel! {
    /// Insertion sort of each column, vectorized over columns. NaN becomes infinity.
    fn sort_columns[_simd: S](cells: &'a mut [f64], n_columns: usize) {
        for cell in cells.iter_mut() {
            *cell = min(*cell, f64::INFINITY);
        }
        for first in (n_columns..cells.len()).step_by(n_columns) {
            let (sorted, rest) = cells.split_at_mut(first);
            let new = &mut rest[..n_columns];
            for row in sorted.chunks_exact_mut(n_columns) {
                for column in 0..n_columns {
                    let (old, other) = (row[column], new[column]);
                    (row[column], new[column]) = (min(other, old), max(old, other));
                }
            }
        }
    }
}

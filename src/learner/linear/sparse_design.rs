//! The sparse linear learner's terms and their values in the training rows.

use itertools::izip;
use ndarray::Array2;

use super::params::{
    DENSE_TERM_GAIN, DENSE_TERM_SPREAD, MAX_ONE_HOT_WEIGHTS, MIN_CENTERED_DENSITY,
    SHARED_SCALE_RATIO,
};
use super::terms::{LinearColumn, LinearTerms};
use crate::data::RowSample;

/// Compressed sparse rows. Term `terms.n_terms` is the bias.
pub struct SparseDesign {
    pub terms: LinearTerms,
    entries: Vec<(u32, f32)>,
    offsets: Vec<usize>,
    /// Terms x the mean and the variance.
    pub moments: Array2<f32>,
    /// Each term's factor in `entries`, terms x 1.
    pub gains: Array2<f32>,
}

impl SparseDesign {
    pub fn new(rows: &RowSample, levels: &[u32], n_outputs: usize) -> Self {
        let (columns, gains): (Vec<_>, Vec<_>) =
            fit_columns(rows, levels, n_outputs).into_iter().unzip();
        let gains = Vec::from_iter(
            izip!(&columns, gains).flat_map(|(column, gain)| vec![[gain as f32]; column.n_terms()]),
        );
        let terms = LinearTerms::new(columns, levels.len());
        let origins = Vec::from_iter(terms.origins.iter().filter(|origin| origin.1 != 0.0));
        let (mut entries, mut offsets) = (Vec::with_capacity(rows.values.len()), vec![0]);
        let (mut values, mut sums) = (vec![0.0; terms.n_terms], vec![[0.0; 2]; terms.n_terms]);
        let total_weight: f64 = rows.records.iter().map(|record| record.weight).sum();
        let mut touched = Vec::new();
        for (row, record) in rows.records.iter().enumerate() {
            let mut add = |term: usize, value: f64| {
                touched.push(term);
                values[term] += value;
            };
            origins.iter().for_each(|&&(term, origin)| add(term, origin));
            terms.visit_deltas(rows.iter_nonzeros(row), |_, term, delta| add(term, delta));
            for term in touched.drain(..) {
                if let value = std::mem::take(&mut values[term])
                    && value != 0.0
                {
                    let weighted = value * record.weight / total_weight;
                    sums[term] = [sums[term][0] + weighted, sums[term][1] + weighted * value];
                    entries.push((term as u32, value as f32 * gains[term][0]));
                }
            }
            entries.push((terms.n_terms as u32, 1.0));
            offsets.push(entries.len());
        }
        let moments = sums
            .iter()
            .map(|&[mean, square]| [mean as f32, (square - mean * mean).max(0.0) as f32]);
        Self {
            terms,
            entries,
            offsets,
            moments: Vec::from_iter(moments).into(),
            gains: gains.into(),
        }
    }

    pub fn n_entries(&self) -> usize {
        self.entries.len()
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[(u32, f32)] {
        &self.entries[self.offsets[row]..self.offsets[row + 1]]
    }
}

/// Running statistics of a column's nonzero values.
#[derive(Clone, Copy, Default)]
struct NonzeroSummary {
    count: f64,
    low: f64,
    high: f64,
    mean: f64,
    mean_magnitude: f64,
}

/// Sparse columns keep their zeros. Dense ones are centered, so that they do not act as a bias.
/// Each column comes with its gain.
fn fit_columns(rows: &RowSample, levels: &[u32], n_outputs: usize) -> Vec<(LinearColumn, f64)> {
    let (n_rows, mut summaries) =
        (rows.records.len() as f64, vec![NonzeroSummary::default(); levels.len()]);
    let entries = || izip!(&rows.columns, &rows.values).filter(|entry| !entry.1.is_nan());
    for (&column, &value) in entries() {
        let summary = &mut summaries[column as usize];
        summary.count += 1.0;
        (summary.low, summary.high) = (summary.low.min(value), summary.high.max(value));
        summary.mean += value / summary.count - summary.mean / summary.count;
        summary.mean_magnitude += (value.abs() - summary.mean_magnitude) / summary.count;
    }
    let is_dense = |summary: &NonzeroSummary| summary.count > MIN_CENTERED_DENSITY * n_rows;
    let mut deviations = vec![0.0; levels.len()];
    for (&column, &value) in entries() {
        let summary = &summaries[column as usize];
        deviations[column as usize] += (value / 2.0 - summary.mean / 2.0).abs() / summary.count;
    }
    let is_used =
        |column: &usize| levels[*column] == 0 && summaries[*column].mean_magnitude > 1e-300;
    let sparse = (0..levels.len()).filter(is_used).filter(|&column| !is_dense(&summaries[column]));
    let mut magnitudes = Vec::from_iter(sparse.map(|column| summaries[column].mean_magnitude));
    magnitudes.sort_unstable_by(f64::total_cmp);
    let shared = magnitudes.get(magnitudes.len() / 2).copied().unwrap_or(1.0);
    let n_categorical = levels.iter().filter(|&&count| count > 0).count();
    let max_codes = (MAX_ONE_HOT_WEIGHTS / (n_outputs * n_categorical.max(1))).max(1) as u32;
    let columns = (0..levels.len()).filter(|column| levels[*column] > 0 || is_used(column));
    columns
        .map(|column| {
            let summary = &summaries[column];
            let NonzeroSummary { count, low, high, mean, mean_magnitude, .. } = *summary;
            let (center, spread) = if is_dense(summary) {
                let zeros = (1.0 - count / n_rows).min(0.5);
                (
                    mean * (1.0 - zeros),
                    DENSE_TERM_GAIN
                        * DENSE_TERM_SPREAD
                        * deviations[column].max(zeros * mean.abs() / 2.0),
                )
            } else {
                (
                    0.0,
                    shared.clamp(
                        mean_magnitude / SHARED_SCALE_RATIO,
                        mean_magnitude * SHARED_SCALE_RATIO,
                    ),
                )
            };
            let scale = if spread > 1e-300 { spread.recip() } else { 0.0 };
            let (n_codes, sentinel) = (levels[column].min(max_codes), LinearColumn::NO_SENTINEL);
            let gain = if n_codes == 0 && is_dense(summary) { DENSE_TERM_GAIN } else { 1.0 };
            (LinearColumn { column, n_codes, center, scale, low, high, sentinel }, gain)
        })
        .collect()
}

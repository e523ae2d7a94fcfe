//! Computes each input's range and mean, for the papers' min-max scaling.

use std::ops::Range;

use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::data::{Dataset, Pass, Statistic, Table, rows_per_block, split_range};
use crate::error::Result;
use crate::linalg::Block;
use crate::math::{max, min};
use crate::parallel::Runner;
use crate::preprocess::{Affine, FeatureLayout, Preprocessor, compute_half_range};
use crate::simd::kernel;

/// Sums are scaled by this power of two, so that the largest numbers do not overflow them.
const SUM_SCALE: f64 = 1.0 / (1u64 << 60) as f64;

#[derive(Serialize, Deserialize)]
pub(crate) struct InputRangePass(pub FeatureLayout);

/// Missing values are ignored.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ranges {
    low: Vec<f64>,
    high: Vec<f64>,
    sum: Vec<f64>,
    weight: Vec<f64>,
}

impl Ranges {
    /// Scales each input to [-1, 1], and imputes missing values with its mean.
    pub fn to_preprocessor(&self, layout: FeatureLayout) -> Preprocessor {
        let summary = |input: usize| {
            let (low, high, weight) = (self.low[input], self.high[input], self.weight[input]);
            let mean = (self.sum[input] / weight / SUM_SCALE).max(low).min(high);
            if weight > 0.0 { (low, high, mean) } else { (0.0, 0.0, 0.0) }
        };
        build_min_max_scaling(layout, (0..self.low.len()).map(summary))
    }

    #[inline]
    fn add_value(&mut self, input: usize, value: f64, weight: f64) {
        if !value.is_nan() {
            self.low[input] = min(value, self.low[input]);
            self.high[input] = max(value, self.high[input]);
            self.sum[input] += value * (SUM_SCALE * weight);
            self.weight[input] += weight;
        }
    }
}

/// Builds the min-max scaling and mean imputation from each input's `(low, high, mean)`.
pub(crate) fn build_min_max_scaling(
    layout: FeatureLayout,
    inputs: impl Iterator<Item = (f64, f64, f64)> + Clone,
) -> Preprocessor {
    let center_and_radius =
        |(low, high, _)| (high / 2.0 + low / 2.0, compute_half_range(low, high));
    let scaling = Affine::from_spreads(inputs.clone().map(center_and_radius));
    let fill = inputs.map(|(.., mean)| mean).collect();
    Preprocessor { layout, fill_values: fill, clip_range: None, scaling, compression: None }
}

/// Calls `visit(input, value, weight)` for each input's values in row order. Consecutive implicit
/// zeros are passed as one zero with their total weight.
pub(crate) fn visit_sparse_values(
    data: &Dataset,
    rows: Range<usize>,
    runner: &Runner,
    mut visit: impl FnMut(usize, f64, f64),
) -> Result<()> {
    // For each input, the first unvisited row and the total weight before that row.
    let (mut cursors, mut cells) = (vec![(rows.start, 0.0); data.n_columns()], Vec::new());
    let mut total = 0.0;
    for row in rows.clone() {
        let weight = data.weight(row);
        data.read_stored(row, &mut cells)?;
        for &(input, value) in &cells {
            let (first, prefix) = std::mem::replace(&mut cursors[input], (row + 1, total + weight));
            if first < row {
                visit(input, 0.0, total - prefix);
            }
            visit(input, value, weight);
        }
        total += weight;
        if row % 4096 == 0 {
            runner.check_cancelled()?;
        }
    }
    for (input, (first, prefix)) in cursors.into_iter().enumerate() {
        if first < rows.end {
            visit(input, 0.0, total - prefix);
        }
    }
    Ok(())
}

kernel! {
    fn add_row[_simd: S](ranges: &'a mut Ranges, row: &'a [f64], weight: f64) {
        for (x, low, high) in izip!(row, &mut ranges.low, &mut ranges.high) {
            (*low, *high) = (min(*x, *low), max(*x, *high));
        }
        for (x, sum, total) in izip!(row, &mut ranges.sum, &mut ranges.weight) {
            *sum += if x.is_nan() { 0.0 } else { x * (SUM_SCALE * weight) };
            *total += if x.is_nan() { 0.0 } else { weight };
        }
    }
}

impl Statistic for Ranges {
    fn merge(mut self, other: Self) -> Self {
        for input in 0..self.low.len() {
            self.low[input] = self.low[input].min(other.low[input]);
            self.high[input] = self.high[input].max(other.high[input]);
            self.sum[input] += other.sum[input];
            self.weight[input] += other.weight[input];
        }
        self
    }
}

impl Pass for InputRangePass {
    const NAME: &str = "InputRange";
    type Statistic = Ranges;

    fn estimate_cost(&self, data: &Dataset) -> (usize, usize) {
        let n_inputs = self.0.n_inputs();
        if data.is_sparse() {
            let per_row = 10 + 4 * data.stored_per_row();
            // Each task also iterates over all inputs, so tasks are large.
            return (per_row, (8 * n_inputs).max(1 << 21));
        }
        (10 + n_inputs / 2, 8 * n_inputs)
    }

    fn summarize(&self, data: &Dataset, rows: Range<usize>, runner: &Runner) -> Result<Ranges> {
        let n_inputs = self.0.n_inputs();
        let [low, high, sum, weight] =
            [f64::INFINITY, f64::NEG_INFINITY, 0.0, 0.0].map(|start| vec![start; n_inputs]);
        let mut ranges = Ranges { low, high, sum, weight };
        if data.is_sparse() {
            visit_sparse_values(data, rows, runner, |input, value, weight| {
                ranges.add_value(input, value, weight)
            })?;
            return Ok(ranges);
        }
        let mut block = Block::zeros(rows_per_block(n_inputs), n_inputs);
        for rows in split_range(rows, block.n_rows()) {
            self.0.read_inputs(data, rows.clone(), block.rows_mut(0..rows.len()))?;
            for (row, inputs) in rows.zip(block.view().iter()) {
                add_row(&mut ranges, inputs, data.weight(row));
            }
            runner.check_cancelled()?;
        }
        Ok(ranges)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::TestData;

    #[test]
    fn merged_ranges_match_column_range_and_weighted_mean() {
        let (example, pass) =
            (TestData::new(90, 20), InputRangePass(FeatureLayout::from_levels(&[0; 20])));
        for table in [&example.dense as &dyn Table, &example.as_sparse()] {
            let run = |rows| {
                pass.summarize(&example.make_dataset(table), rows, &Runner::default()).unwrap()
            };
            let thalamus =
                run(0..1).merge(run(1..1)).merge(run(1..90)).to_preprocessor(pass.0.clone());
            for (input, column) in example.dense.columns().into_iter().enumerate() {
                let present = || column.iter().zip(&example.weights).filter(|(x, _)| !x.is_nan());
                let mean = present().map(|(x, w)| x * w).sum::<f64>()
                    / present().map(|(_, w)| w).sum::<f64>();
                let low = column.fold(9.0, |a, &b| b.min(a));
                let high = column.fold(-9.0, |a, &b| b.max(a));
                assert!((thalamus.fill_values[input] - mean).abs() < 1e-12);
                assert_eq!(thalamus.scaling.center[input], (low + high) / 2.0);
                assert_eq!(thalamus.scaling.scale[input], 2.0 / (high - low));
            }
        }
    }
}

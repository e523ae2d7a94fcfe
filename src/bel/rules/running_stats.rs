//! Running statistics of each input, which replace the input range pass when streaming.

use crate::bel::input_ranges::{build_min_max_scaling, visit_sparse_values};
use crate::bel::linear_network::Moments;
use crate::data::{Dataset, Table, rows_per_block, split_range};
use crate::error::Result;
use crate::linalg::Block;
use crate::math::{max, min};
use crate::parallel::Runner;
use crate::preprocess::{FeatureLayout, Preprocessor, compute_half_range};

/// One value widens a range by at most this many widths, divided by the count of earlier nonzero
/// values. This limits the effect of an outlier, but soon follows a distribution shift.
const MAX_GROWTH: f64 = 8.0;
/// A fitted network does not store its row count; its scaling is weighted as this many rows.
const ASSUMED_FIT_ROWS: f64 = 1000.0;

/// Statistics of the non-missing values of one input.
#[derive(Debug, Clone, Copy, Default)]
pub struct RunningStats {
    low: f64,
    high: f64,
    mean: f64,
    /// The variance of the scaled values, since that of the raw values could overflow.
    variance: f64,
    weight: f64,
    /// Zeros are excluded: in a sparse column they do not indicate the range of the other values.
    n_nonzero: f64,
}

impl RunningStats {
    pub const N_FIELDS: usize = 6;

    pub fn to_array(self) -> [f64; Self::N_FIELDS] {
        [self.low, self.high, self.mean, self.variance, self.weight, self.n_nonzero]
    }

    pub fn from_array(fields: [f64; Self::N_FIELDS]) -> Option<Self> {
        let [low, high, mean, variance, weight, n_nonzero] = fields;
        let is_valid = fields.iter().all(|field| field.is_finite())
            && (low..=high).contains(&mean)
            && variance.min(weight).min(n_nonzero) >= 0.0;
        is_valid.then_some(Self { low, high, mean, variance, weight, n_nonzero })
    }

    /// Estimates the statistics from one input's fitted scaling and fill value.
    pub fn from_scaling(center: f64, scale: f64, fill: f64, is_category: bool) -> Self {
        if scale <= 0.0 && !is_category {
            return Self::default();
        }
        let radius = if scale > 0.0 { 1.0 / scale } else { 0.0 };
        let (low, high) = ((center - radius).max(f64::MIN), (center + radius).min(f64::MAX));
        let (weight, n_nonzero) = (ASSUMED_FIT_ROWS, ASSUMED_FIT_ROWS);
        let estimate =
            Self { low, high, mean: fill.clamp(low, high), variance: 0.0, weight, n_nonzero };
        // An indicator takes only the two bounds of its range; a numeric input is assumed uniform.
        let max_variance = (1.0 - estimate.moments().mean.powi(2)).max(0.0);
        let variance = if is_category { max_variance } else { max_variance / 3.0 };
        Self { variance: if radius == 0.0 { 0.0 } else { variance }, ..estimate }
    }

    /// The statistics of an all-zero input with the same total weight.
    pub fn to_all_zeros(self) -> Self {
        Self { weight: self.weight, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.weight == 0.0
    }

    /// The mean and variance of the scaled values.
    fn moments(&self) -> Moments {
        let radius = compute_half_range(self.low, self.high);
        let offset = self.mean / 2.0 - self.low / 2.0;
        let mean = if radius > 0.0 { offset / radius * 2.0 - 1.0 } else { 0.0 };
        Moments { mean, variance: self.variance }
    }

    #[inline]
    fn add_value(&mut self, value: f64, weight: f64, growth: f64) {
        if value.is_nan() || weight == 0.0 {
            return;
        }
        if self.is_empty() {
            (self.low, self.high, self.mean) = (value, value, value);
        } else if value < self.low || value > self.high {
            self.widen_range(value, growth);
        }
        self.weight += weight;
        self.n_nonzero += f64::from(value != 0.0);
        // Welford's update, on halved values to avoid overflow.
        let (fraction, radius) = (weight / self.weight, compute_half_range(self.low, self.high));
        let step = min(max(value, self.low), self.high) / 2.0 - self.mean / 2.0;
        self.mean = min(max(self.mean + fraction * step + fraction * step, self.low), self.high);
        if radius > 0.0 {
            self.variance =
                (1.0 - fraction) * (self.variance + fraction * (step / radius * 2.0).powi(2));
        }
    }

    fn widen_range(&mut self, value: f64, growth: f64) {
        let radius = compute_half_range(self.low, self.high);
        // Zero is never clipped, so that consecutive zeros of a sparse column can be added at once.
        let is_unlimited = radius == 0.0 || value == 0.0;
        let max_growth =
            if is_unlimited { f64::INFINITY } else { 2.0 * radius * (growth / self.n_nonzero) };
        self.low = self.low.min(value.max(self.low - max_growth));
        self.high = self.high.max(value.min(self.high + max_growth));
        if radius > 0.0 {
            self.variance *= (radius / (self.high / 2.0 - self.low / 2.0)).powi(2);
        }
    }
}

/// Adds the rows of `data`, with their weights times `scale`. Range growth is unlimited in the
/// first batch, as in `fit`.
pub fn add_batch(
    stats: &mut [RunningStats],
    layout: &FeatureLayout,
    data: &Dataset,
    scale: f64,
    runner: &Runner,
) -> Result<()> {
    let growth = if stats.iter().all(RunningStats::is_empty) { f64::INFINITY } else { MAX_GROWTH };
    let (n_rows, n_inputs) = (data.n_rows(), stats.len());
    if data.is_sparse() {
        let add_value =
            |input: usize, value, weight| stats[input].add_value(value, scale * weight, growth);
        return visit_sparse_values(data, 0..n_rows, runner, add_value);
    }
    let n_block_rows = rows_per_block(n_inputs);
    let mut block = Block::zeros(n_block_rows.min(n_rows), n_inputs);
    for rows in split_range(0..n_rows, n_block_rows) {
        layout.read_inputs(data, rows.clone(), block.rows_mut(0..rows.len()))?;
        for (row, values) in rows.zip(block.view().iter()) {
            let weight = scale * data.weight(row);
            for (input, &value) in stats.iter_mut().zip(values) {
                input.add_value(value, weight, growth);
            }
        }
        runner.check_cancelled()?;
    }
    Ok(())
}

/// The moments of the scaled inputs, with missing numeric values imputed by the mean.
pub fn compute_moments(stats: &[RunningStats], layout: &FeatureLayout) -> Vec<Moments> {
    let max_weight = stats.iter().fold(f64::MIN_POSITIVE, |max, input| input.weight.max(max));
    let moments = |(input, column): (&RunningStats, usize)| {
        let present_fraction =
            if layout.levels[column] == 0 { input.weight / max_weight } else { 1.0 };
        Moments { variance: present_fraction * input.variance, ..input.moments() }
    };
    stats.iter().zip(layout.source_columns()).map(moments).collect()
}

/// The papers' min-max scaling from the current ranges. Values are clipped to the range, since the
/// learning rates are stable only on [-1, 1] and the weights extrapolate poorly.
pub fn build_preprocessor(stats: &[RunningStats], layout: FeatureLayout) -> Preprocessor {
    let inputs = stats.iter().map(|input| (input.low, input.high, input.mean));
    let (low, high) = inputs.clone().map(|(low, high, _)| (low, high)).unzip();
    Preprocessor { clip_range: Some([low, high]), ..build_min_max_scaling(layout, inputs) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summarize(values: impl IntoIterator<Item = f64>) -> RunningStats {
        let mut input = RunningStats::default();
        values.into_iter().for_each(|value| input.add_value(value, 1.0, MAX_GROWTH));
        input
    }

    #[test]
    fn range_resists_outlier_and_follows_shift() {
        let inliers = (0..1000).map(|row| f64::from(1 + row % 2));
        assert!(summarize(inliers.clone().chain([1e300])).high < 2.01);
        assert_eq!(summarize(inliers.chain([100.0; 1000])).high, 100.0);
    }

    #[test]
    fn moments_use_final_scaling() {
        for scale in [1.0, 8e307] {
            let Moments { mean, variance } =
                summarize([1.0, 2.0, f64::NAN, -2.0, 1.0].map(|x| x * scale)).moments();
            assert!((mean - 0.25).abs() < 1e-12 && (variance - 0.5625).abs() < 1e-12);
        }
    }
}

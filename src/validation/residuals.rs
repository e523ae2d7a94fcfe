//! The distribution of a target around its prediction, from out-of-fold residuals.
//!
//! Residuals are divided by a predicted scale. Their shape still depends on the prediction, as with
//! counts, so each of several ranges of predictions has its own quantiles.

use itertools::izip;
use ndarray::{Array2, ArrayView1};

use super::params::{MAX_RESIDUAL_BINS, MIN_BOUND_FRACTION, MIN_BOUND_ROWS, ROWS_PER_RESIDUAL_BIN};
use super::quantile_function::{N_LEVELS, QuantileFunction};
use crate::data::{State, StateReader, encode_array, encode_list, require};
use crate::error::Result;

/// A row with the prediction of a model that was not trained on it.
#[derive(Clone, Copy)]
pub struct ValidatedRow {
    /// The row's index in the training sample.
    pub index: usize,
    pub target: f64,
    pub prediction: f64,
    pub offset: f64,
    pub weight: f64,
}

#[derive(Debug, Clone)]
struct ResidualBin {
    mean_prediction: f64,
    /// The probability of a target on the lower bound, such as a claim cost of 0.
    bound_probability: f64,
    /// Of the other rows' scaled residuals.
    quantiles: QuantileFunction,
}

#[derive(Debug, Clone)]
pub struct ResidualDistribution {
    /// The range of the target; infinite if it has no known bound.
    bounds: [f64; 2],
    /// By ascending prediction.
    bins: Vec<ResidualBin>,
}

/// An extreme that many rows attain is a bound, as are 0 and 1 for proportions.
fn infer_bounds(rows: &[ValidatedRow], is_nonnegative: bool) -> [f64; 2] {
    let targets = || rows.iter().map(|row| row.target);
    let [low, high] = [f64::min, f64::max].map(|select| targets().fold(rows[0].target, select));
    let min_rows = MIN_BOUND_ROWS.max((MIN_BOUND_FRACTION * rows.len() as f64) as usize);
    // A new row's offset may move its target past any extreme.
    let has_offsets = rows.iter().any(|row| row.offset != 0.0);
    let is_bound = |value| !has_offsets && targets().filter(|&y| y == value).count() >= min_rows;
    let default_low = if is_nonnegative { 0.0 } else { f64::NEG_INFINITY };
    let is_proportion = is_nonnegative && high <= 1.0 && !has_offsets;
    let default_high = if is_proportion { 1.0 } else { f64::INFINITY };
    [
        if is_bound(low) { low } else { default_low },
        if is_bound(high) { high } else { default_high },
    ]
}

impl ResidualDistribution {
    /// `scales` has each row's out-of-fold prediction of its absolute residual, which is positive.
    pub fn new(rows: &[ValidatedRow], scales: &[f64], is_nonnegative: bool) -> Self {
        let bounds = infer_bounds(rows, is_nonnegative);
        let mut rows = Vec::from_iter(izip!(rows, scales));
        rows.sort_by(|a, b| a.0.prediction.total_cmp(&b.0.prediction));
        let scale_residuals = |rows: &[(&ValidatedRow, &f64)]| {
            let rows = rows.iter().filter(|(row, _)| row.target > bounds[0]);
            Vec::from_iter(
                rows.map(|&(row, scale)| ((row.target - row.prediction) / scale, row.weight)),
            )
        };
        let pooled = scale_residuals(&rows);
        let n_bins = (pooled.len() / ROWS_PER_RESIDUAL_BIN).clamp(1, MAX_RESIDUAL_BINS);
        let summarize_bin = |rows: &[(&ValidatedRow, &f64)]| {
            let total: f64 = rows.iter().map(|(row, _)| row.weight).sum();
            let compute_mean = |field: &dyn Fn(&ValidatedRow) -> f64| -> f64 {
                rows.iter().map(|(row, _)| field(row) * (row.weight / total)).sum()
            };
            let residuals = match scale_residuals(rows) {
                residuals if !residuals.is_empty() => residuals,
                _ => vec![(0.0, 1.0)],
            };
            ResidualBin {
                mean_prediction: compute_mean(&|row| row.prediction),
                bound_probability: compute_mean(&|row| f64::from(row.target == bounds[0])).min(1.0),
                quantiles: QuantileFunction::new(residuals),
            }
        };
        let mut bins = Vec::from_iter(rows.chunks(rows.len().div_ceil(n_bins)).map(summarize_bin));
        // Rounding can reorder the means of equal predictions.
        bins.sort_by(|a, b| a.mean_prediction.total_cmp(&b.mean_prediction));
        Self { bounds, bins }
    }

    /// Writes the target's quantile at each of `levels`. They never decrease with the level.
    pub fn compute_quantiles(&self, prediction: f64, scale: f64, levels: &[f64], out: &mut [f64]) {
        let (bins, [low, high]) = (&self.bins, self.bounds);
        let next = bins.partition_point(|bin| bin.mean_prediction < prediction);
        let (below, above) = (&bins[next.max(1) - 1], &bins[next.min(bins.len() - 1)]);
        let width = above.mean_prediction - below.mean_prediction;
        let fraction = if width > 0.0 { (prediction - below.mean_prediction) / width } else { 0.0 };
        let interpolate = |field: &dyn Fn(&ResidualBin) -> f64| {
            (1.0 - fraction) * field(below) + fraction * field(above)
        };
        let mut bound_probability = interpolate(&|bin| bin.bound_probability);
        if next == bins.len() && bound_probability > 0.0 && above.mean_prediction > low {
            // Past the last bin it decays as a Poisson count's probability of 0 does.
            bound_probability =
                bound_probability.powf((prediction - low) / (above.mean_prediction - low));
        }
        for (out, level) in izip!(out, levels) {
            let level = (level - bound_probability) / (1.0 - bound_probability);
            *out = match level > 0.0 {
                true => (prediction + scale * interpolate(&|bin| bin.quantiles.evaluate(level)))
                    .clamp(low, high),
                false => low,
            };
        }
    }

    pub fn export_state(&self, state: &mut State) {
        let get_quantile = |(bin, level): (usize, usize)| self.bins[bin].quantiles.values[level];
        state.extend([
            encode_list("target_bounds", self.bounds),
            encode_list("mean_predictions", self.bins.iter().map(|bin| bin.mean_prediction)),
            encode_list("bound_probabilities", self.bins.iter().map(|bin| bin.bound_probability)),
            encode_array(
                "residual_quantiles",
                Array2::from_shape_fn((self.bins.len(), N_LEVELS), get_quantile),
            ),
        ]);
    }

    pub fn read_state(reader: &mut StateReader) -> Result<Self> {
        let bounds: Vec<f64> = reader.read_vec("target_bounds", Some(2), f64::INFINITY)?;
        let means: Vec<f64> = reader.read_vec("mean_predictions", None, f64::MAX)?;
        let probabilities = reader.read_vec("bound_probabilities", Some(means.len()), 1.0)?;
        let quantiles: Array2<f64> = reader.read_array(
            "residual_quantiles",
            &[Some(means.len()), Some(N_LEVELS)],
            f64::MAX,
        )?;
        require!(bounds.is_sorted(), "target_bounds must be ascending, got {bounds:?}");
        require!(
            !means.is_empty() && means.is_sorted(),
            "mean_predictions must be ascending, got {means:?}"
        );
        let to_bin =
            |(mean_prediction, bound_probability, values): (_, _, ArrayView1<f64>)| ResidualBin {
                mean_prediction,
                bound_probability,
                quantiles: QuantileFunction { values: values.to_vec() },
            };
        let bins = izip!(means, probabilities, quantiles.rows()).map(to_bin).collect();
        Ok(Self { bounds: [bounds[0], bounds[1]], bins })
    }
}

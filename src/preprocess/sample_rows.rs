//! Shuffling and weighted subsampling of training rows.

use super::params::{MAX_ROW_WEIGHT_FRACTION, RARE_CLASS_OVERSAMPLING};
use crate::objective::ObjectiveConfig;
use crate::rng::Rng;

/// The factor that makes `weights` sum to Kish's effective sample size, so that a penalty has the
/// same strength however uneven they are.
pub fn compute_weight_scale(weights: impl ExactSizeIterator<Item = f64> + Clone) -> f64 {
    // Cap the weights, so that one outlier cannot collapse the effective sample size.
    let max_weight =
        weights.clone().sum::<f64>() * MAX_ROW_WEIGHT_FRACTION.max(8.0 / weights.len() as f64);
    let capped = weights.map(|weight| weight.min(max_weight));
    capped.clone().sum::<f64>()
        / capped.map(|weight| weight * weight).sum::<f64>().max(f64::MIN_POSITIVE)
}

#[derive(Clone, Copy)]
pub struct SampleRow {
    /// The row's index in the `TrainingSample`.
    pub sample_index: u32,
    /// The row's index in `ScaledSample::scaled_inputs`.
    pub scaled_index: u32,
    pub target: f32,
    pub weight: f32,
    pub fold: u8,
    /// Whether the row is excluded from training when its fold is the validation fold.
    pub is_held_out: bool,
}

/// Shuffles `rows`, then moves one row of each class to the front, so a prefix has every class.
pub fn shuffle(rows: &mut [SampleRow], objective: ObjectiveConfig, rng: &mut Rng) {
    rng.shuffle(rows);
    let (mut unseen, mut front) = (vec![true; objective.n_outputs() + 1], 0);
    for index in 0..rows.len() {
        if std::mem::take(&mut unseen[objective.class_index(rows[index].target)]) {
            rows.swap(front, index);
            front += 1;
        }
    }
}

/// Priority sampling of at most `n_rows` of the shuffled `rows`. Rows of high weight or of a rare
/// class are more likely to be selected, and are reweighted by the inverse probability.
pub fn subsample(rows: &[SampleRow], objective: ObjectiveConfig, n_rows: usize) -> Vec<SampleRow> {
    let mut totals = vec![0.0; objective.n_outputs() + 1];
    rows.iter().for_each(|row| totals[objective.class_index(row.target)] += f64::from(row.weight));
    let total: f64 = totals.iter().sum();
    let min_total = RARE_CLASS_OVERSAMPLING * total
        / totals.iter().filter(|&&total| total > 0.0).count() as f64;
    let class_factors: Vec<_> =
        totals.iter().map(|total| (min_total / total).max(1.0) as f32).collect();
    let priority = |row: &SampleRow| row.weight * class_factors[objective.class_index(row.target)];
    // The shuffled index is the random number. Positive floats sort like their bit patterns.
    let key = |(index, row)| {
        u64::from(((index + 1) as f32 / priority(row)).to_bits()) << 32 | index as u64
    };
    let mut keys: Vec<_> = rows.iter().enumerate().map(key).collect();
    let mut threshold = f32::INFINITY;
    if n_rows < keys.len() {
        let first_rejected = *keys.select_nth_unstable(n_rows).1;
        threshold = f32::from_bits((first_rejected >> 32) as u32) / rows.len() as f32;
        keys.truncate(n_rows);
    }
    keys.sort_unstable();
    let selected = keys.into_iter().map(|key| rows[key as u32 as usize]);
    let mut selected: Vec<_> = selected
        .map(|row| SampleRow { weight: row.weight / (threshold * priority(&row)).min(1.0), ..row })
        .collect();
    let scale = compute_weight_scale(selected.iter().map(|row| row.weight.into())) as f32;
    selected.iter_mut().for_each(|row| row.weight *= scale);
    selected
}

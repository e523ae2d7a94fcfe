//! Weights as counts of repeated rows.
//!
//! Holding out the row (x, 1) of an aggregated table would leave only (x, 0) to train on. So the
//! observations that a row counts are spread over the folds, unless they are duplicates of one.

use itertools::izip;
use ndarray::Array2;

use super::params::{
    ASSUMED_MEDIAN_COUNT, MAX_RELATIVE_REPEATS, MAX_REPEATED_ROWS, MAX_REPEATED_VALUES,
    MIN_REPEAT_FRACTION, MIN_SHARED_FRACTION, MIN_WEIGHT_LIMIT,
};
use crate::data::{NonzeroReader, RowRecord, Table};
use crate::rng::{Rng, hash_u64};
use crate::validation::find_duplicates;

/// The rows repeated by their counts, or `None` if the repeats would be merged again as duplicates.
pub fn expand_counts(
    table: &dyn Table,
    levels: &[u32],
    records: &[RowRecord],
    seed: u64,
) -> Option<(Array2<f64>, Vec<RowRecord>)> {
    if records.iter().all(|record| (record.count - 1.0).abs() < 1e-6) {
        return None;
    }
    let mut counts = Vec::from_iter(records.iter().map(|record| record.count));
    let mut median = *counts.clone().select_nth_unstable_by(records.len() / 2, f64::total_cmp).1;
    let is_fractional = counts.iter().any(|count| (count - count.round()).abs() > 1e-6 * count);
    let shared_fraction = compute_shared_fraction(table, records);
    let is_aggregated = shared_fraction > 0.5;
    // Repeats of a row that no new row can equal would only leak its target into validation.
    let can_coincide = || shared_fraction > MIN_SHARED_FRACTION || has_only_integers(table);
    if !is_aggregated && (is_fractional || !can_coincide()) {
        return None;
    }
    if is_fractional && median < ASSUMED_MEDIAN_COUNT {
        counts.iter_mut().for_each(|count| *count *= ASSUMED_MEDIAN_COUNT / median);
        median = ASSUMED_MEDIAN_COUNT;
    }
    let max_rows = MAX_REPEATED_ROWS.min(MAX_REPEATED_VALUES / levels.len()).max(2 * records.len());
    let list_repeats =
        |limit: f64| counts.iter().map(move |count| (count + 1e-6).clamp(1.0, limit) as usize);
    let mut limit = (MAX_RELATIVE_REPEATS * median).clamp(1.0, max_rows as f64);
    while list_repeats(limit).sum::<usize>() > max_rows {
        limit = (0.8 * limit).max(1.0);
    }
    let n_rows: usize = list_repeats(limit).sum();
    if (n_rows as f64) < (1.0 + MIN_REPEAT_FRACTION) * records.len() as f64 {
        return None;
    }
    let (mut values, mut repeated) = (vec![0.0; n_rows * levels.len()], Vec::new());
    let mut outputs = values.chunks_exact_mut(levels.len());
    for (row, record, n_repeats) in izip!(0.., records, list_repeats(limit)) {
        outputs.by_ref().take(n_repeats).for_each(|out| table.copy_row(row, out));
        let weight = record.weight / n_repeats as f64;
        repeated.extend(std::iter::repeat_n(RowRecord { weight, ..*record }, n_repeats));
    }
    let values = Array2::from_shape_vec((n_rows, levels.len()), values).expect("sized above");
    // Exact equality is enough to compare the targets of repeated rows.
    let targets = Vec::from_iter(
        repeated.iter().map(|record| (hash_u64(record.target.to_bits()) >> 40) as f32),
    );
    let is_independent = is_aggregated
        || find_duplicates(&values, levels, &targets, &mut Rng::new(seed, 0)).is_empty();
    is_independent.then_some((values, repeated))
}

fn has_only_integers(table: &dyn Table) -> bool {
    let mut reader = NonzeroReader::new(table);
    let is_integer = |&(_, value): &(usize, f64)| value.is_nan() || value.fract() == 0.0;
    (0..table.n_rows()).all(|row| reader.copy_row(row).iter().all(is_integer))
}

/// The fraction of rows that share their features with a row of another target, and none of their own.
fn compute_shared_fraction(table: &dyn Table, records: &[RowRecord]) -> f64 {
    let mut reader = NonzeroReader::new(table);
    let mut keys = Vec::from_iter(records.iter().enumerate().map(|(row, record)| {
        (hash_values(reader.copy_row(row).iter().copied()), record.target.to_bits())
    }));
    keys.sort_unstable();
    let sets = keys.chunk_by(|a, b| a.0 == b.0).filter(|set| set.len() > 1);
    let aggregated = sets.filter(|set| set.array_windows().all(|[a, b]| a != b));
    aggregated.map(<[_]>::len).sum::<usize>() as f64 / records.len() as f64
}

/// A hash of a row's columns and values.
pub fn hash_values(entries: impl Iterator<Item = (usize, f64)>) -> u64 {
    entries.fold(0, |hash, (column, value)| hash_u64(hash ^ column as u64) ^ value.to_bits())
}

/// Truncates each weight at its class's mean weight times the root of the class's size (Ionides,
/// 2008). A row is one observation, and its noise would otherwise decide the fit.
pub fn truncate_weights(weights: &mut [f64], classes: &[usize]) {
    let n_classes = classes.iter().max().map_or(0, |last| last + 1);
    // Each round lowers the means. A few remove an outlier of any realistic size.
    for _ in 0..8 {
        let mut sums = vec![(0.0, 0.0); n_classes];
        for (&weight, &class) in izip!(&*weights, classes) {
            sums[class] = (sums[class].0 + weight, sums[class].1 + f64::from(weight > 0.0));
        }
        let limits = Vec::from_iter(
            sums.iter()
                .map(|&(total, count)| total / count * f64::sqrt(count).max(MIN_WEIGHT_LIMIT)),
        );
        if izip!(&*weights, classes).all(|(&weight, &class)| weight <= limits[class]) {
            return;
        }
        izip!(&mut *weights, classes)
            .for_each(|(weight, &class)| *weight = weight.min(limits[class]));
    }
}

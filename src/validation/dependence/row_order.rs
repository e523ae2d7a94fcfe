//! Detects rows that are sorted by a subject or by time, when no column says so.

use itertools::{Itertools, izip};

use super::params::{
    MAX_CONTROL_LEVELS, MIN_LEAKED_VARIANCE, MIN_SERIAL_CORRELATION, N_BLOCKS, N_PROBES,
};
use super::residuals::{compute_residuals, list_terms};
use super::sample::{Column, Sample};
use super::statistics::{Correlation, compute_mean};

/// A neighbor counts only if its squared distance is below this fraction of all others'. Points
/// of a grid have ties, and are independent.
const MAX_DISTANCE_RATIO: f32 = 0.8;

/// The first rows of the blocks after the first, if consecutive rows leak each other's targets.
///
/// They do if their residuals correlate, and a learner can tell which rows are consecutive. A table
/// that is sorted by its target or by a category has only the first property.
pub fn find_block_starts(sample: &Sample) -> Option<Vec<u64>> {
    let correlate = |values: &[f64]| Correlation::from_pairs(values, sample.iter_adjacent_pairs());
    if !correlate(&sample.targets).exceeds(0.5 * MIN_SERIAL_CORRELATION) {
        return None;
    }
    let serial =
        correlate(&compute_residuals(sample, &list_terms(sample, None, MAX_CONTROL_LEVELS)));
    if !serial.exceeds(MIN_SERIAL_CORRELATION) {
        return None;
    }
    let columns = sample.columns.iter().map(Column::get_standardized).collect_vec();
    let fraction = measure_local_neighbors(sample, &columns);
    if fraction < 0.15 || serial.value * fraction < MIN_LEAKED_VARIANCE {
        return None;
    }
    // In a table that is sorted by class, each class needs a block in every fold.
    let n_changes = sample.targets.iter().dedup().count();
    let is_sorted_by_class = sample.n_classes > 1 && n_changes <= 2 * sample.n_classes;
    let n_blocks = if is_sorted_by_class { N_BLOCKS * sample.n_classes } else { N_BLOCKS };
    let block_rows = sample.n_rows() / n_blocks;
    let compute_jump = |row: usize| {
        columns.iter().map(|values| (values[row] - values[row - 1]).powi(2)).sum::<f64>()
    };
    // A block starts at the largest jump nearby, which is likely to be a new subject.
    let find_start = |block: usize| {
        let rows = block * block_rows - block_rows / 3..=block * block_rows + block_rows / 3;
        let jumps = rows.map(|row| (row, compute_jump(row)));
        jumps.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(row, _)| sample.indices[row])
    };
    (block_rows >= 3).then(|| (1..n_blocks).filter_map(find_start).collect())
}

/// The fraction of rows whose nearest neighbor is within a short window of the row order, less the
/// fraction for the next window of the same size.
fn measure_local_neighbors(sample: &Sample, columns: &[&[f64]]) -> f64 {
    let window = (sample.n_source_rows / (4 * N_BLOCKS)).max(2) as u64;
    let to_f32 = |values: &&[f64]| values.iter().map(|&value| value as f32).collect_vec();
    let (columns, n_probes) =
        (columns.iter().map(to_f32).collect_vec(), N_PROBES.min(sample.n_rows()));
    let mut distances = vec![0f32; sample.n_rows()];
    compute_mean((0..n_probes).map(|index| {
        let probe = index * sample.n_rows() / n_probes;
        distances.fill(0.0);
        for values in &columns {
            let center = values[probe];
            izip!(&mut distances, values).for_each(|(sum, value)| *sum += (value - center).powi(2));
        }
        let mut nearest = [f32::INFINITY; 3];
        for (&distance, index, &target) in izip!(&distances, &sample.indices, &sample.targets) {
            // `find_duplicates` merges equal rows.
            if distance > 0.0 || target != sample.targets[probe] {
                let gap = index.abs_diff(sample.indices[probe]);
                let band = usize::from(gap > window) + usize::from(gap > 2 * window);
                nearest[band] = nearest[band].min(distance);
            }
        }
        let [near, next, far] = nearest;
        f64::from(near < MAX_DISTANCE_RATIO * next.min(far))
            - f64::from(next < MAX_DISTANCE_RATIO * near.min(far))
    }))
}

//! Detects codes for missing values, such as -999: a repeated extreme far from all other values.

use itertools::{Itertools, izip};
use ndarray::{Array2, ArrayView1};

use super::column_statistics::ColumnRange;
use super::params::{MIN_DISTINCT_BESIDE_SENTINEL, MIN_SENTINEL_DISTANCE};
use super::training_sample::TrainingSample;
use crate::linalg::Block;

/// The rows of the test that rules out most columns.
const SCREENING_ROWS: usize = 256;

/// Each column that has a sentinel, with its value. Such a column's range is updated to count the
/// sentinel as missing.
pub fn find_sentinels(
    sample: &TrainingSample,
    shuffled: &[u32],
    ranges: &mut [ColumnRange],
) -> Vec<(u32, f64)> {
    let TrainingSample { table, levels, constraints, .. } = sample;
    // In a monotonic column, every number keeps its order.
    let is_eligible = |column: usize| levels[column] == 0 && constraints.get_direction(column) == 0;
    let mut screened = Array2::zeros((shuffled.len().min(SCREENING_ROWS), levels.len()));
    for (&row, mut out) in izip!(shuffled, screened.outer_iter_mut()) {
        table.copy_row(row as usize, out.as_slice_mut().expect("the array is contiguous"));
    }
    let mut sentinels = Vec::new();
    for (column, range) in ranges.iter_mut().enumerate().filter(|(column, _)| is_eligible(*column))
    {
        let ColumnRange { low, high, n_at_low, n_at_high, .. } = *range;
        for (sentinel, count, opposite) in [(low, n_at_low, high), (high, n_at_high, low)] {
            if count < 3 || find_bound(screened.column(column), sentinel, opposite).is_none() {
                continue;
            }
            let mut values = Block::zeros(1, table.n_rows());
            table.copy_columns(0..table.n_rows(), &[column], values.view_mut());
            if let Some(bound) =
                find_bound(values.row(0)[..table.n_rows()].into(), sentinel, opposite)
            {
                (range.low, range.high) = (bound.min(opposite), bound.max(opposite));
                range.n_missing += count;
                sentinels.push((column as u32, sentinel));
                break;
            }
        }
    }
    sentinels
}

/// The value nearest to `sentinel`, if the values from there to `opposite` are isolated from it.
fn find_bound(values: ArrayView1<f64>, sentinel: f64, opposite: f64) -> Option<f64> {
    let others = values.iter().filter(|value| **value != sentinel && !value.is_nan());
    let distance = |value: &f64| (value - sentinel).abs();
    let bound = *others.clone().min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
    let is_isolated = distance(&bound) > MIN_SENTINEL_DISTANCE * (opposite - bound).abs();
    let mut distinct = others.map(|value| value.to_bits()).unique();
    (is_isolated && bound != opposite && distinct.nth(MIN_DISTINCT_BESIDE_SENTINEL - 1).is_some())
        .then_some(bound)
}

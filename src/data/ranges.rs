//! Splitting rows into cache-sized ranges.

use std::ops::Range;

/// Splits `range` into consecutive ranges of at most `size`.
pub(crate) fn split_range(
    range: Range<usize>,
    size: usize,
) -> impl ExactSizeIterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(size).map(move |start| start..end.min(start + size))
}

/// The number of rows per column-major read.
pub(crate) fn rows_per_tile(n_columns: usize) -> usize {
    (32_768 / n_columns.max(1)).clamp(32, 1000)
}

/// The number of rows of `width` values per row-major read.
pub(crate) fn rows_per_block(width: usize) -> usize {
    (8192 / width).clamp(4, 256)
}

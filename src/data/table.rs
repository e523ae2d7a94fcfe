//! Tables that can be read row by row, whatever their layout and element type.

use std::ops::Range;

use itertools::izip;
use ndarray::{ArrayBase, ArrayView1, Axis, Data, Ix2};
use num_traits::{AsPrimitive, PrimInt};

use crate::error::{Error, Result};
use crate::linalg::RowsMut;

/// Maps a category code to an index below `n_indices`: 0 for NaN (unseen in training), 1 for an
/// infrequent category, and `code + 2` otherwise.
#[inline(always)]
pub fn to_category_index(cell: f64, n_indices: usize) -> usize {
    let index = (cell as i32).wrapping_add(2) as u32 as usize;
    if cell.is_nan() {
        0
    } else if (2..n_indices).contains(&index) {
        index
    } else {
        1
    }
}

/// A numeric table, with NaN for missing values. Implemented for every numeric 2-D ndarray.
pub trait Table: Sync {
    /// The number of rows.
    fn n_rows(&self) -> usize;
    /// The number of columns.
    fn n_columns(&self) -> usize;
    /// Writes one row into `out`, which has one element per column.
    fn copy_row(&self, row: usize, out: &mut [f64]);

    /// Writes `rows` of each of `columns` into a row of `out`.
    fn copy_columns(&self, rows: Range<usize>, columns: &[usize], out: RowsMut<f64>) {
        copy_columns_by_row(self, rows, columns, out);
    }

    /// Like [`copy_row`](Self::copy_row), but returns an error for an infinite value.
    #[inline(always)]
    fn read_row(&self, row: usize, out: &mut [f64]) -> Result<()> {
        self.copy_row(row, out);
        // A fold vectorizes; a short-circuiting search does not.
        if out.iter().fold(false, |found, value| found | value.is_infinite()) {
            let column = out.iter().take_while(|value| !value.is_infinite()).count();
            return Err(Error::Infinite { column });
        }
        Ok(())
    }

    /// For a sparse table, the fraction of entries that are stored; the others are zero.
    fn density(&self) -> Option<f64> {
        None
    }

    /// Appends the column and value of each stored entry of `row`. Duplicates are to be summed.
    fn copy_stored(&self, row: usize, out: &mut Vec<(usize, f64)>) {
        let mut values = vec![0.0; self.n_columns()];
        self.copy_row(row, &mut values);
        out.extend(values.into_iter().enumerate());
    }

    /// Sets `out` to the stored entries of `row`, sorted and with duplicates summed. Rejects
    /// infinity.
    fn read_stored(&self, row: usize, out: &mut Vec<(usize, f64)>) -> Result<()> {
        out.clear();
        self.copy_stored(row, out);
        if !out.is_sorted_by(|previous, next| previous.0 < next.0) {
            out.sort_by_key(|entry| entry.0);
            out.dedup_by(|next, previous| {
                (next.0 == previous.0).then(|| previous.1 += next.1).is_some()
            });
        }
        match out.iter().find(|entry| entry.1.is_infinite()) {
            Some(&(column, _)) => Err(Error::Infinite { column }),
            None => Ok(()),
        }
    }
}

pub fn copy_columns_by_row(
    table: &(impl Table + ?Sized),
    rows: Range<usize>,
    columns: &[usize],
    mut out: RowsMut<f64>,
) {
    let mut values = vec![0.0; table.n_columns()];
    for (index, row) in rows.enumerate() {
        table.copy_row(row, &mut values);
        out.reborrow().iter().zip(columns).for_each(|(out, &column)| out[index] = values[column]);
    }
}

/// [`Table::copy_columns`] for a sparse table, in time linear in its stored entries.
pub fn copy_stored_columns(
    table: &(impl Table + ?Sized),
    rows: Range<usize>,
    columns: &[usize],
    out: RowsMut<f64>,
) {
    let mut outputs = Vec::from_iter(izip!(columns.iter().copied(), out.iter()));
    outputs.sort_unstable_by_key(|(column, _)| *column);
    let mut is_requested = vec![0u64; table.n_columns().div_ceil(64)];
    for (column, out) in &mut outputs {
        is_requested[*column / 64] |= 1 << (*column % 64);
        out[..rows.len()].fill(0.0);
    }
    let mut entries = Vec::new();
    for (index, row) in rows.enumerate() {
        entries.clear();
        table.copy_stored(row, &mut entries);
        for &(column, value) in &entries {
            if is_requested[column / 64] >> (column % 64) & 1 == 1 {
                let start = outputs.partition_point(|(requested, _)| *requested < column);
                let matches = outputs[start..].iter_mut().take_while(|each| each.0 == column);
                matches.for_each(|(_, out)| out[index] += value);
            }
        }
    }
}

/// Writes `values` at the start of `out`.
pub fn copy_values<T: AsPrimitive<f64>>(values: ArrayView1<T>, out: &mut [f64]) {
    match values.as_slice() {
        Some(values) => out.iter_mut().zip(values).for_each(|(out, value)| *out = value.as_()),
        None => out.iter_mut().zip(0..values.len()).for_each(|(out, i)| *out = values[i].as_()),
    }
}

impl<T: AsPrimitive<f64>, S: Data<Elem = T> + Sync> Table for ArrayBase<S, Ix2, T>
where
    Self: Sync,
{
    fn n_rows(&self) -> usize {
        self.nrows()
    }

    fn n_columns(&self) -> usize {
        self.ncols()
    }

    fn copy_row(&self, row: usize, out: &mut [f64]) {
        copy_values(self.row(row), out);
    }

    fn copy_columns(&self, rows: Range<usize>, columns: &[usize], out: RowsMut<f64>) {
        let rows = self.slice_axis(Axis(0), rows.into());
        out.iter().zip(columns).for_each(|(out, &column)| copy_values(rows.column(column), out));
    }
}

/// A matrix in compressed sparse row (CSR) format. Unstored entries are zero, not missing.
#[derive(Debug, Clone, Copy)]
pub struct SparseTable<'a, T, Index> {
    values: &'a [T],
    columns: &'a [Index],
    row_starts: &'a [Index],
    n_columns: usize,
}

impl<'a, T, Index: PrimInt> SparseTable<'a, T, Index> {
    /// Row `i` has the `values` and `columns` from `row_starts[i]` up to `row_starts[i + 1]`.
    pub fn new(
        values: &'a [T],
        columns: &'a [Index],
        row_starts: &'a [Index],
        n_columns: usize,
    ) -> Result<Self> {
        let (n_values, n_indices) = (values.len(), columns.len());
        let is_below = |index: &Index, end| index.to_usize().is_some_and(|index| index < end);
        let cause = if n_values != n_indices {
            format!("{n_values} values and {n_indices} column indices")
        } else if row_starts.is_empty() || !row_starts.is_sorted() {
            "empty or unsorted row_starts".into()
        } else if let Some(row) = row_starts.iter().position(|i| !is_below(i, n_values + 1)) {
            format!("row_starts[{row}] out of range for {n_values} values")
        } else if let Some(entry) = columns.iter().position(|i| !is_below(i, n_columns)) {
            format!("columns[{entry}] out of range for {n_columns} columns")
        } else {
            return Ok(Self { values, columns, row_starts, n_columns });
        };
        Err(Error::Data(format!("the sparse matrix has {cause}")))
    }
}

impl<T: AsPrimitive<f64> + Sync, Index: AsPrimitive<usize> + Sync> Table
    for SparseTable<'_, T, Index>
{
    fn n_rows(&self) -> usize {
        self.row_starts.len() - 1
    }

    fn n_columns(&self) -> usize {
        self.n_columns
    }

    fn copy_row(&self, row: usize, out: &mut [f64]) {
        out.fill(0.0);
        for entry in self.row_starts[row].as_()..self.row_starts[row + 1].as_() {
            out[self.columns[entry].as_()] += self.values[entry].as_();
        }
    }

    fn copy_columns(&self, rows: Range<usize>, columns: &[usize], out: RowsMut<f64>) {
        copy_stored_columns(self, rows, columns, out);
    }

    fn density(&self) -> Option<f64> {
        Some(self.values.len() as f64 / (self.n_rows() as f64 * self.n_columns as f64).max(1.0))
    }

    fn copy_stored(&self, row: usize, out: &mut Vec<(usize, f64)>) {
        let entries = self.row_starts[row].as_()..self.row_starts[row + 1].as_();
        let pairs = self.columns[entries.clone()].iter().zip(&self.values[entries]);
        out.extend(pairs.map(|(column, value)| (column.as_(), value.as_())));
    }
}

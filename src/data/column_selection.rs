//! A subset of a table's columns.

use std::ops::Range;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::nonzeros::NonzeroReader;
use super::table::{Table, copy_columns_by_row};
use crate::error::Result;
use crate::linalg::RowsMut;

#[derive(Debug, Serialize, Deserialize)]
pub struct ColumnSelection {
    /// In ascending order.
    pub columns: Vec<usize>,
    /// For each column of the table, its index in `columns`.
    pub indices: Vec<Option<u32>>,
}

impl ColumnSelection {
    pub fn new(columns: Vec<usize>, n_columns: usize) -> Self {
        let mut indices = vec![None; n_columns];
        columns.iter().zip(0..).for_each(|(&column, index)| indices[column] = Some(index));
        Self { columns, indices }
    }

    /// The selection for a table with `count` more columns, which are all selected.
    pub fn extend(&self, count: usize) -> Self {
        let (start, end) = (self.indices.len(), self.indices.len() + count);
        Self::new(self.columns.iter().copied().chain(start..end).collect(), end)
    }

    /// The selected entries of `values`, which has one per column of the table.
    pub fn select<T: Copy>(&self, values: &[T]) -> Vec<T> {
        self.columns.iter().map(|&column| values[column]).collect()
    }

    /// The selected columns of `rows`. It fails on infinity in any column.
    pub fn read_rows(&self, table: &dyn Table, rows: Range<usize>) -> Result<Array2<f64>> {
        let mut dense = Array2::zeros((rows.len(), self.columns.len()));
        let mut reader = NonzeroReader::new(table);
        for (row, mut out) in rows.zip(dense.outer_iter_mut()) {
            for &(column, value) in reader.read_row(row)? {
                self.indices[column].inspect(|&index| out[index as usize] = value);
            }
        }
        Ok(dense)
    }
}

/// A view of the selected columns.
pub struct SelectedColumns<'a> {
    pub table: &'a dyn Table,
    pub selection: &'a ColumnSelection,
}

impl Table for SelectedColumns<'_> {
    fn n_rows(&self) -> usize {
        self.table.n_rows()
    }

    fn n_columns(&self) -> usize {
        self.selection.columns.len()
    }

    fn copy_row(&self, row: usize, out: &mut [f64]) {
        out.fill(0.0);
        for &(column, value) in NonzeroReader::new(self.table).copy_row(row) {
            self.selection.indices[column].inspect(|&index| out[index as usize] = value);
        }
    }

    fn copy_columns(&self, rows: Range<usize>, columns: &[usize], out: RowsMut<f64>) {
        if self.table.density().is_some() {
            return copy_columns_by_row(self, rows, columns, out);
        }
        let columns = Vec::from_iter(columns.iter().map(|&index| self.selection.columns[index]));
        self.table.copy_columns(rows, &columns, out);
    }
}

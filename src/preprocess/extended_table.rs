//! A table followed by its constructed columns.

use std::ops::Range;

use itertools::izip;

use super::expression::Expression;
use crate::data::Table;
use crate::linalg::{Block, RowsMut};

/// Evaluates the constructed columns as they are read.
pub struct ExtendedTable<'a> {
    pub table: &'a dyn Table,
    pub expressions: &'a [Expression],
    /// In training, the subfold of each row.
    pub get_subfold: Option<&'a (dyn Fn(usize) -> u8 + Sync)>,
}

/// The `levels` of a table's columns, then those of its constructed columns.
pub fn extend_levels(levels: &[u32], expressions: &[Expression]) -> Vec<u32> {
    levels.iter().copied().chain(expressions.iter().map(Expression::count_levels)).collect()
}

impl ExtendedTable<'_> {
    fn write_constructed(&self, expression: &Expression, rows: Range<usize>, out: &mut [f64]) {
        let columns = expression.list_columns();
        let mut cells = Block::zeros(columns.len(), rows.len());
        self.table.copy_columns(rows.clone(), &columns, cells.view_mut());
        for (index, (row, out)) in izip!(rows, out).enumerate() {
            let get_cell = |column| cells.row(columns.partition_point(|&c| c < column))[index];
            *out = expression.evaluate(&get_cell, self.get_subfold.map(|get| get(row)));
        }
    }
}

impl Table for ExtendedTable<'_> {
    fn n_rows(&self) -> usize {
        self.table.n_rows()
    }

    fn n_columns(&self) -> usize {
        self.table.n_columns() + self.expressions.len()
    }

    fn copy_row(&self, row: usize, out: &mut [f64]) {
        let (cells, constructed) = out.split_at_mut(self.table.n_columns());
        self.table.copy_row(row, cells);
        let subfold = self.get_subfold.map(|get| get(row));
        for (out, expression) in izip!(constructed, self.expressions) {
            *out = expression.evaluate(&|column| cells[column], subfold);
        }
    }

    fn density(&self) -> Option<f64> {
        let n_stored = self.table.density()? * self.table.n_columns() as f64;
        Some((n_stored + self.expressions.len() as f64) / self.n_columns() as f64)
    }

    fn copy_stored(&self, row: usize, out: &mut Vec<(usize, f64)>) {
        let start = out.len();
        self.table.copy_stored(row, out);
        let (end, subfold) = (out.len(), self.get_subfold.map(|get| get(row)));
        for (column, expression) in izip!(self.table.n_columns().., self.expressions) {
            let get_cell = |column| {
                out[start..end]
                    .iter()
                    .filter(|entry| entry.0 == column)
                    .fold(0.0, |sum, entry| sum + entry.1)
            };
            out.push((column, expression.evaluate(&get_cell, subfold)));
        }
    }

    fn copy_columns(&self, rows: Range<usize>, columns: &[usize], mut out: RowsMut<f64>) {
        let (n_original, mut start) = (self.table.n_columns(), 0);
        for run in columns.chunk_by(|&a, &b| a < n_original && b < n_original) {
            let out = out.rows_mut(start..start + run.len());
            match run[0].checked_sub(n_original) {
                None => self.table.copy_columns(rows.clone(), run, out),
                Some(index) => {
                    self.write_constructed(&self.expressions[index], rows.clone(), out.into_slice())
                }
            }
            start += run.len();
        }
    }
}

//! Dense and sparse tables side by side, as one table.

use std::ops::Range;

use super::table::Table;
use crate::error::{Error, Result};
use crate::linalg::RowsMut;

/// The columns of each of several tables, in order. It is sparse if any of them is.
pub struct JoinedTable<'a> {
    /// Each table, and its columns in this one.
    tables: Vec<(&'a dyn Table, Range<usize>)>,
    n_rows: usize,
    n_columns: usize,
}

impl<'a> JoinedTable<'a> {
    pub fn new(tables: impl IntoIterator<Item = &'a dyn Table>) -> Result<Self> {
        let mut n_columns = 0;
        let tables = Vec::from_iter(tables.into_iter().map(|table| {
            n_columns += table.n_columns();
            (table, n_columns - table.n_columns()..n_columns)
        }));
        let n_rows = tables.first().map_or(0, |(table, _)| table.n_rows());
        match tables.iter().find(|(table, _)| table.n_rows() != n_rows) {
            Some((table, _)) => Err(Error::Data(format!(
                "the columns of X differ in length: {n_rows} and {}",
                table.n_rows()
            ))),
            None => Ok(Self { tables, n_rows, n_columns }),
        }
    }

    fn find_table(&self, column: usize) -> usize {
        self.tables.partition_point(|(_, columns)| columns.end <= column)
    }
}

impl Table for JoinedTable<'_> {
    fn n_rows(&self) -> usize {
        self.n_rows
    }

    fn n_columns(&self) -> usize {
        self.n_columns
    }

    fn copy_row(&self, row: usize, out: &mut [f64]) {
        for (table, columns) in &self.tables {
            table.copy_row(row, &mut out[columns.clone()]);
        }
    }

    fn copy_columns(&self, rows: Range<usize>, columns: &[usize], mut out: RowsMut<f64>) {
        let mut start = 0;
        for run in columns.chunk_by(|&a, &b| self.find_table(a) == self.find_table(b)) {
            let (table, range) = &self.tables[self.find_table(run[0])];
            let local_columns = Vec::from_iter(run.iter().map(|column| column - range.start));
            table.copy_columns(
                rows.clone(),
                &local_columns,
                out.rows_mut(start..start + run.len()),
            );
            start += run.len();
        }
    }

    fn density(&self) -> Option<f64> {
        let is_sparse = self.tables.iter().any(|(table, _)| table.density().is_some());
        let widths = self
            .tables
            .iter()
            .map(|(table, columns)| table.density().unwrap_or(1.0) * columns.len() as f64);
        is_sparse.then(|| widths.sum::<f64>() / self.n_columns.max(1) as f64)
    }

    fn copy_stored(&self, row: usize, out: &mut Vec<(usize, f64)>) {
        for (table, columns) in &self.tables {
            let start = out.len();
            table.copy_stored(row, out);
            out[start..].iter_mut().for_each(|(column, _)| *column += columns.start);
        }
    }
}

//! Reads a row's nonzero values, whatever the table's storage.

use super::table::Table;
use crate::error::{Error, Result};

/// Missing values count as nonzero.
pub struct NonzeroReader<'a> {
    table: &'a dyn Table,
    dense: Vec<f64>,
    entries: Vec<(usize, f64)>,
}

impl<'a> NonzeroReader<'a> {
    pub fn new(table: &'a dyn Table) -> Self {
        let n_dense = if table.density().is_some() { 0 } else { table.n_columns() };
        Self { table, dense: vec![0.0; n_dense], entries: Vec::new() }
    }

    /// Each nonzero value with its column, in ascending order of columns.
    pub fn copy_row(&mut self, row: usize) -> &[(usize, f64)] {
        if self.dense.is_empty() {
            // `read_row` reports infinity.
            _ = self.table.read_stored(row, &mut self.entries);
            self.entries.retain(|entry| entry.1 != 0.0);
            return &self.entries;
        }
        self.table.copy_row(row, &mut self.dense);
        self.entries.resize(self.dense.len(), (0, 0.0));
        let mut count = 0;
        for entry in self.dense.iter().copied().enumerate() {
            // Written unconditionally, since the branch would be unpredictable.
            self.entries[count] = entry;
            count += usize::from(entry.1 != 0.0);
        }
        &self.entries[..count]
    }

    /// [`copy_row`](Self::copy_row), failing on infinity.
    pub fn read_row(&mut self, row: usize) -> Result<&[(usize, f64)]> {
        let entries = self.copy_row(row);
        match entries.iter().find(|entry| entry.1.is_infinite()) {
            Some(&(column, _)) => Err(Error::Infinite { column }),
            None => Ok(entries),
        }
    }
}

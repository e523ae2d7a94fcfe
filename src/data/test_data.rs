//! A unit test fixture, as both a dense and a sparse table.

use ndarray::Array2;

use super::dataset::Dataset;
use super::table::{SparseTable, Table};
use crate::rng::Rng;

/// Weighted rows of three classes, each with an indicator column. The other values are mostly zero,
/// with some noise and missing values.
pub struct TestData {
    pub dense: Array2<f64>,
    pub labels: Vec<u32>,
    pub weights: Vec<f64>,
    values: Vec<f64>,
    columns: Vec<usize>,
    row_starts: Vec<usize>,
}

impl TestData {
    pub fn new(n_rows: usize, n_columns: usize) -> Self {
        let rng = &mut Rng::new(0, 0);
        let dense =
            Array2::from_shape_fn((n_rows, n_columns), |(row, column)| match rng.next_index(100) {
                _ if column == row % 3 => 4.0,
                0 => f64::NAN,
                1..8 => rng.next_signed(),
                _ => 0.0,
            });
        let (mut values, mut columns, mut row_starts) = (Vec::new(), Vec::new(), vec![0]);
        for row in dense.rows() {
            for (column, &value) in row.iter().enumerate().filter(|(_, value)| **value != 0.0) {
                values.push(value);
                columns.push(column);
            }
            row_starts.push(values.len());
        }
        let labels = (0..n_rows as u32).map(|row| row % 3).collect();
        let weights = (0..n_rows).map(|row| [0.5, 1.5][row % 2]).collect();
        Self { dense, labels, weights, values, columns, row_starts }
    }

    pub fn as_sparse(&self) -> impl Table {
        SparseTable::new(&self.values, &self.columns, &self.row_starts, self.dense.ncols()).unwrap()
    }

    pub fn make_dataset<'a>(&'a self, table: &'a dyn Table) -> Dataset<'a> {
        Dataset::new(table, &self.labels, 3, Some(&self.weights)).unwrap()
    }
}

//! Unprocessed rows that were copied from a table.

use itertools::izip;
use ndarray::ArrayView2;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::dataset::Dataset;
use super::pass::Statistic;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct RowRecord {
    /// The row's index among the table's rows of positive weight.
    pub index: u64,
    /// See [`Dataset::group`].
    pub group: u64,
    pub label: u32,
    /// See [`Dataset::target`].
    pub target: f64,
    pub offset: f64,
    /// The row's weight over its sampling probability.
    pub weight: f64,
    /// See [`Dataset::count`].
    pub count: f64,
}

impl RowRecord {
    pub fn read(data: &Dataset, row: usize) -> Self {
        Self {
            index: data.first_row() + row as u64,
            group: data.group(row),
            label: data.label(row) as u32,
            target: data.target(row),
            offset: data.offset(row),
            weight: data.weight(row),
            count: data.count(row),
        }
    }
}

/// Dense rows, or compressed sparse ones.
#[derive(Default, Serialize, Deserialize)]
pub struct RowSample {
    pub records: Vec<RowRecord>,
    pub is_grouped: bool,
    pub n_columns: usize,
    /// Row-major.
    #[serde(with = "super::wire::floats")]
    pub values: Vec<f64>,
    /// If sparse, each value's column, and where each row starts and the last one ends.
    pub columns: Vec<u32>,
    pub offsets: Vec<usize>,
    /// The indices of the rows that were forced in as the first of their class. If an earlier
    /// partition has the class, `merge` gives the row this weight, or drops it for `None`.
    pub forced_rows: Vec<(usize, Option<f64>)>,
}

impl RowSample {
    /// The values of dense rows.
    pub fn table(&self) -> ArrayView2<'_, f64> {
        let shape = (self.records.len(), self.n_columns);
        ArrayView2::from_shape(shape, &self.values).expect("values holds whole rows")
    }

    /// The columns and values of a sparse row.
    pub fn iter_nonzeros(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let range = self.offsets[row]..self.offsets[row + 1];
        izip!(&self.columns[range.clone()], &self.values[range])
            .map(|(&column, &value)| (column as usize, value))
    }

    /// The position of the table's row `index`, which must have been sampled.
    pub fn find_row(&self, index: u64) -> usize {
        self.records.partition_point(|record| record.index < index)
    }

    fn push_row(&mut self, other: &Self, row: usize, weight: f64) {
        self.records.push(RowRecord { weight, ..other.records[row] });
        if other.offsets.is_empty() {
            return self.values.extend(&other.values[row * other.n_columns..][..other.n_columns]);
        }
        let range = other.offsets[row]..other.offsets[row + 1];
        self.columns.extend(&other.columns[range.clone()]);
        self.values.extend(&other.values[range]);
        self.offsets.push(self.values.len());
    }
}

impl Statistic for RowSample {
    fn merge(mut self, next: Self) -> Self {
        let seen =
            FxHashSet::from_iter(self.forced_rows.iter().map(|row| self.records[row.0].label));
        let mut forced_rows = next.forced_rows.iter().peekable();
        self.values.reserve(next.values.len());
        for (index, record) in next.records.iter().enumerate() {
            let weight = match forced_rows.next_if(|forced| forced.0 == index) {
                Some(&(_, fallback_weight)) if seen.contains(&record.label) => fallback_weight,
                Some(&(_, fallback_weight)) => {
                    self.forced_rows.push((self.records.len(), fallback_weight));
                    Some(record.weight)
                }
                None => Some(record.weight),
            };
            if let Some(weight) = weight {
                self.push_row(&next, index, weight);
            }
        }
        Self { is_grouped: self.is_grouped | next.is_grouped, ..self }
    }
}

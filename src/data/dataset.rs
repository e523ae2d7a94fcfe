//! A table in this process, with its rows' targets, weights and groups.

use std::ops::Range;

use super::column_selection::{ColumnSelection, SelectedColumns};
use super::table;
use super::table::Table;
use crate::error::{Error, Result, check_size};
use crate::linalg::RowsMut;

const MAX_CLASSES: usize = 4096;

#[derive(Clone, Copy)]
enum Targets<'a> {
    Classes(&'a [u32]),
    /// Regression targets. Every row has class index 0.
    Continuous(&'a [f64]),
}

/// An in-process table with targets. The table is read in place, in small batches of rows.
#[derive(Clone)]
pub struct Dataset<'a> {
    table: &'a dyn Table,
    levels: Vec<u32>,
    targets: Targets<'a>,
    weights: Option<&'a [f64]>,
    /// For each class, the weight of a row that occurs once; empty if weights are not counts.
    unit_weights: &'a [f64],
    groups: Option<&'a [u64]>,
    offsets: Option<&'a [f64]>,
    /// The indices of the rows with positive weight, if any weight is zero. Other rows are skipped.
    indices: Option<Vec<usize>>,
    class_counts: Vec<usize>,
    first_row: u64,
}

impl<'a> Dataset<'a> {
    /// A table of numeric columns, with one label below `n_classes` per row. `weights`, if given,
    /// should have mean 1; rows with weight 0 are ignored.
    pub fn new(
        table: &'a dyn Table,
        labels: &'a [u32],
        n_classes: usize,
        weights: Option<&'a [f64]>,
    ) -> Result<Self> {
        if n_classes < 2 {
            return Err(Error::Data(format!("a fit needs two or more classes, got {n_classes}")));
        }
        Self::from_targets(table, Targets::Classes(labels), n_classes, weights)
    }

    /// Like [`new`](Self::new), with one finite regression target per row.
    pub fn numeric(
        table: &'a dyn Table,
        values: &'a [f64],
        weights: Option<&'a [f64]>,
    ) -> Result<Self> {
        let data = Self::from_targets(table, Targets::Continuous(values), 1, weights)?;
        let mut targets = (0..data.n_rows()).map(|row| data.target(row));
        if let Some(target) = targets.find(|target| !(-1e150..=1e150).contains(target)) {
            let message = format!("targets must be between -1e150 and 1e150, got {target:?}");
            return Err(Error::Data(message));
        }
        Ok(data)
    }

    fn from_targets(
        table: &'a dyn Table,
        targets: Targets<'a>,
        n_classes: usize,
        weights: Option<&'a [f64]>,
    ) -> Result<Self> {
        let n_rows = table.n_rows();
        let n_targets = match targets {
            Targets::Classes(labels) => labels.len(),
            Targets::Continuous(values) => values.len(),
        };
        check_length("targets", n_targets, n_rows, "row")?;
        check_length("weights", weights.map_or(n_rows, <[f64]>::len), n_rows, "row")?;
        if let Some(weight) = weights.into_iter().flatten().find(|w| !(0.0..=1e15).contains(*w)) {
            return Err(Error::Data(format!("weights must be between 0 and 1e15, got {weight:?}")));
        }
        check_class_count(n_classes)?;
        let indices = weights
            .filter(|weights| weights.contains(&0.0))
            .map(|weights| (0..n_rows).filter(|&row| weights[row] > 0.0).collect());
        let (levels, class_counts) = (vec![0; table.n_columns()], vec![0; n_classes]);
        let mut data = Self {
            table,
            levels,
            targets,
            weights,
            unit_weights: &[],
            groups: None,
            offsets: None,
            indices,
            class_counts,
            first_row: 0,
        };
        for row in 0..data.n_rows() {
            let label = data.label(row);
            let error = || Error::Data(format!("label {label} is not below n_classes={n_classes}"));
            *data.class_counts.get_mut(label).ok_or_else(error)? += 1;
        }
        Ok(data)
    }

    /// Declares categorical columns: `levels` has each column's category count, or 0 if numeric.
    pub fn with_levels(self, levels: Vec<u32>) -> Result<Self> {
        check_length("levels", levels.len(), self.levels.len(), "column")?;
        Ok(Self { levels, ..self })
    }

    /// Rows of one group, such as a patient's visits, are always assigned to the same fold.
    pub fn with_groups(self, groups: &'a [u64]) -> Result<Self> {
        check_length("groups", groups.len(), self.table.n_rows(), "row")?;
        Ok(Self { groups: Some(groups), ..self })
    }

    /// Each row's offset is added to its regression score on the link scale, such as log exposure.
    pub fn with_offsets(self, offsets: &'a [f64]) -> Result<Self> {
        check_length("offsets", offsets.len(), self.table.n_rows(), "row")?;
        if self.n_classes() > 1 {
            return Err(Error::Data(format!(
                "offsets need numeric targets, got {} classes",
                self.n_classes()
            )));
        }
        Ok(Self { offsets: Some(offsets), ..self })
    }

    /// Marks this as one of several [`Partitions`](crate::Partitions), preceded by `first_row` rows
    /// of positive weight. The partitions then yield the same sample as the whole table.
    pub fn starting_at(self, first_row: u64) -> Self {
        Self { first_row, ..self }
    }

    /// Makes weights count as repeated rows. `unit_weights` has, for each class, the weight of a row
    /// that occurs once; regression has one class.
    pub fn with_unit_weights(self, unit_weights: &'a [f64]) -> Result<Self> {
        check_length("unit_weights", unit_weights.len(), self.n_classes(), "class")?;
        Ok(Self { unit_weights, ..self })
    }

    /// Calls `job` with a view of the selected columns.
    pub(crate) fn with_columns<T>(
        &self,
        selection: &ColumnSelection,
        job: impl FnOnce(&Dataset) -> T,
    ) -> T {
        let table = &SelectedColumns { table: self.table, selection };
        job(&self.with_table(table, selection.select(&self.levels)))
    }

    /// The table, including its rows of weight 0.
    pub(crate) fn get_table(&self) -> &'a dyn Table {
        self.table
    }

    /// The same rows with the columns of `table`, which replaces [`get_table`](Self::get_table).
    pub(crate) fn with_table(&self, table: &'a dyn Table, levels: Vec<u32>) -> Self {
        Self { table, levels, ..self.clone() }
    }

    /// The index among the rows of positive weight of a row of [`get_table`](Self::get_table).
    pub(crate) fn find_row(&self, table_row: usize) -> usize {
        self.indices.as_ref().map_or(table_row, |rows| rows.partition_point(|&row| row < table_row))
    }

    /// The number of times that the row occurs, which may be fractional.
    pub(crate) fn count(&self, row: usize) -> f64 {
        self.unit_weights.get(self.label(row)).map_or(1.0, |unit| self.weight(row) / unit)
    }

    pub(crate) fn first_row(&self) -> u64 {
        self.first_row
    }

    pub(crate) fn category_counts(&self) -> &[u32] {
        &self.levels
    }

    pub(crate) fn class_counts(&self) -> &[usize] {
        &self.class_counts
    }

    pub(crate) fn n_classes(&self) -> usize {
        self.class_counts.len()
    }

    /// Whether sparse algorithms apply: the density is low and every column is numeric.
    pub(crate) fn is_sparse(&self) -> bool {
        self.density().is_some_and(|density| density <= 0.25)
            && self.levels.iter().all(|&levels| levels == 0)
    }

    /// The mean number of stored entries per row, rounded down.
    pub(crate) fn stored_per_row(&self) -> usize {
        (self.density().unwrap_or(1.0) * self.levels.len() as f64) as usize
    }

    pub(crate) fn is_weighted(&self) -> bool {
        self.weights.is_some()
    }

    #[inline]
    fn table_row(&self, row: usize) -> usize {
        self.indices.as_ref().map_or(row, |indices| indices[row])
    }

    #[inline]
    pub(crate) fn label(&self, row: usize) -> usize {
        match self.targets {
            Targets::Classes(labels) => labels[self.table_row(row)] as usize,
            Targets::Continuous(_) => 0,
        }
    }

    /// The class index or the regression target.
    #[inline]
    pub(crate) fn target(&self, row: usize) -> f64 {
        match self.targets {
            Targets::Classes(labels) => labels[self.table_row(row)].into(),
            Targets::Continuous(values) => values[self.table_row(row)],
        }
    }

    pub(crate) fn has_offsets(&self) -> bool {
        self.offsets.is_some()
    }

    #[inline]
    pub(crate) fn offset(&self, row: usize) -> f64 {
        self.offsets.map_or(0.0, |offsets| offsets[self.table_row(row)])
    }

    /// The row's index for an error message, counting this table's rows of weight 0.
    pub(crate) fn get_user_index(&self, row: usize) -> u64 {
        self.first_row + self.table_row(row) as u64
    }

    pub(crate) fn is_grouped(&self) -> bool {
        self.groups.is_some()
    }

    /// Without groups, a row's group is its index in the whole table.
    #[inline]
    pub(crate) fn group(&self, row: usize) -> u64 {
        self.groups.map_or(self.first_row + row as u64, |groups| groups[self.table_row(row)])
    }

    #[inline]
    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[self.table_row(row)])
    }
}

/// The rows of positive weight.
impl Table for Dataset<'_> {
    fn n_rows(&self) -> usize {
        self.indices.as_ref().map_or(self.table.n_rows(), Vec::len)
    }

    fn n_columns(&self) -> usize {
        self.levels.len()
    }

    fn copy_row(&self, row: usize, out: &mut [f64]) {
        self.table.copy_row(self.table_row(row), out);
    }

    fn density(&self) -> Option<f64> {
        self.table.density()
    }

    fn copy_stored(&self, row: usize, out: &mut Vec<(usize, f64)>) {
        self.table.copy_stored(self.table_row(row), out);
    }

    fn copy_columns(&self, rows: Range<usize>, columns: &[usize], out: RowsMut<f64>) {
        match self.indices {
            None => self.table.copy_columns(rows, columns, out),
            Some(_) => table::copy_columns_by_row(self, rows, columns, out),
        }
    }
}

pub(crate) fn check_class_count(n_classes: usize) -> Result<()> {
    check_size("the number of classes", n_classes, MAX_CLASSES, "merge the rare classes")
}

pub(crate) fn check_length(name: &str, length: usize, expected: usize, axis: &str) -> Result<()> {
    let message = || format!("{name} must have one entry per {axis} ({expected}), got {length}");
    if length == expected { Ok(()) } else { Err(Error::Data(message())) }
}

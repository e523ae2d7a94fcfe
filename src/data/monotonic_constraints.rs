//! The columns in which a model must be monotonic.

use super::column_selection::ColumnSelection;
use super::dataset::check_length;
use super::source::Source;
use crate::error::{Error, Result};

/// For each column, 1 if the score may not decrease with it, -1 if it may not increase, or 0.
/// A learner that cannot guarantee that must not read the column, or anything derived from it.
#[derive(Debug, Clone, Default)]
pub struct MonotonicConstraints(Vec<i8>);

impl MonotonicConstraints {
    /// `directions` has one entry per column of `source`, or is empty.
    pub fn new(directions: &[i8], source: Source) -> Result<Self> {
        if directions.iter().all(|&direction| direction == 0) {
            return Ok(Self::default());
        }
        check_length("monotonic_cst", directions.len(), source.levels().len(), "column")?;
        let invalid = |expected: &str, value| {
            Err(Error::Parameter { name: "monotonic_cst", expected: expected.into(), value })
        };
        if source.n_classes() > 2 {
            return invalid(
                "used with two classes or numbers",
                format!("{} classes", source.n_classes()),
            );
        }
        for (column, (direction, &levels)) in directions.iter().zip(source.levels()).enumerate() {
            if !(-1..=1).contains(direction) || *direction != 0 && levels > 0 {
                return invalid(
                    "1, -1 or 0, and 0 for categories",
                    format!("{direction} for column {column}"),
                );
            }
        }
        Ok(Self(directions.to_vec()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The constraints of the selected columns.
    pub fn select_columns(&self, selection: Option<&ColumnSelection>) -> Self {
        let Some(selection) = selection.filter(|_| !self.is_empty()) else { return self.clone() };
        Self(selection.columns.iter().map(|&column| self.get_direction(column)).collect())
    }

    /// 0 for a column past the table's own.
    pub fn get_direction(&self, column: usize) -> i8 {
        self.0.get(column).copied().unwrap_or(0)
    }
}

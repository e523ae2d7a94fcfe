//! The source of the training rows: a local dataset, or remote partitions.

use super::column_selection::ColumnSelection;
use super::dataset::Dataset;
use super::pass::Pass;
use super::wire::{decode, encode};
use crate::error::{Error, Result};
use crate::parallel::Runner;

/// Names a request that wraps a [`ColumnSelection`] around another request.
pub(crate) const SELECTION_REQUEST: &str = "ColumnSelection";

/// Labeled rows in other processes.
pub struct Partitions<'a> {
    /// Sends a request to every partition's [`Dataset::answer`], and returns the
    /// [`merge`](crate::train::merge) of the responses. It is called on the thread that calls `fit`.
    pub run: &'a (dyn Fn(&[u8]) -> Result<Vec<u8>> + Sync),
    /// As for [`Dataset::with_levels`].
    pub levels: &'a [u32],
    /// Each class's number of rows of positive weight. Numeric targets count as one class.
    pub class_rows: &'a [usize],
}

/// The rows that a trainer makes its passes over.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// Rows in this process.
    Local(&'a Dataset<'a>),
    /// Rows in other processes.
    Remote(&'a Partitions<'a>),
}

impl<'a> From<&'a Dataset<'a>> for Source<'a> {
    fn from(data: &'a Dataset<'a>) -> Self {
        Self::Local(data)
    }
}

impl<'a> Source<'a> {
    pub(crate) fn levels(self) -> &'a [u32] {
        match self {
            Self::Local(data) => data.category_counts(),
            Self::Remote(partitions) => partitions.levels,
        }
    }

    pub(crate) fn class_rows(self) -> &'a [usize] {
        match self {
            Self::Local(data) => data.class_counts(),
            Self::Remote(partitions) => partitions.class_rows,
        }
    }

    pub(crate) fn n_classes(self) -> usize {
        self.class_rows().len()
    }

    pub(crate) fn n_rows(self) -> usize {
        self.class_rows().iter().sum()
    }

    /// Whether the targets are numbers, which [`Partitions`] reports as one class.
    pub(crate) fn is_regression(self) -> bool {
        self.n_classes() == 1
    }

    /// Fails unless every class has a row.
    pub(crate) fn check_class_rows(self) -> Result<()> {
        let counts = self.class_rows();
        if let Some(class) = counts.iter().position(|&n| n == 0).or(counts.is_empty().then_some(0))
        {
            let message =
                format!("each class needs a row of positive weight; class {class} has none");
            return Err(Error::Data(message));
        }
        Ok(())
    }

    /// Calls `job` with a source whose passes see only the selected columns.
    pub(crate) fn with_columns<T>(
        self,
        selection: &ColumnSelection,
        job: impl FnOnce(Source) -> T,
    ) -> T {
        match self {
            Self::Local(data) => data.with_columns(selection, |data| job(data.into())),
            Self::Remote(partitions) => job(Source::Remote(&Partitions {
                run: &|request| {
                    (partitions.run)(&[&encode(SELECTION_REQUEST, selection), request].concat())
                },
                levels: &selection.select(partitions.levels),
                class_rows: partitions.class_rows,
            })),
        }
    }

    /// Runs `pass` over every row.
    pub(crate) fn run<P: Pass>(self, pass: &P, runner: &Runner) -> Result<P::Statistic> {
        match self {
            Self::Local(data) => pass.run(data, runner),
            Self::Remote(partitions) => {
                runner.check_cancelled()?;
                decode(P::NAME, &(partitions.run)(&encode(P::NAME, pass))?)
            }
        }
    }
}

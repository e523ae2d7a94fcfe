//! Passes over the rows. Each returns a small mergeable statistic, so threads, memory maps and
//! cluster workers all run the same code.

use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::dataset::Dataset;
use super::ranges::split_range;
use super::table::Table;
use crate::error::Result;
use crate::parallel::Runner;

/// A mergeable summary of a range of rows.
pub(crate) trait Statistic: Serialize + DeserializeOwned + Send {
    /// The summary of these rows followed by those of `next`.
    fn merge(self, next: Self) -> Self;
}

/// One scan of all rows.
pub(crate) trait Pass: Serialize + DeserializeOwned + Sync {
    /// Identifies the pass in messages to remote partitions.
    const NAME: &str;
    type Statistic: Statistic;

    /// Summarizes `rows`, which may be empty.
    fn summarize(
        &self,
        data: &Dataset,
        rows: Range<usize>,
        runner: &Runner,
    ) -> Result<Self::Statistic>;

    /// The estimated nanoseconds per row, and the number of values that each task allocates.
    fn estimate_cost(&self, data: &Dataset) -> (usize, usize);

    /// Summarizes all rows. The tasks depend only on the data and are merged in order, so the
    /// result is independent of the thread count.
    fn run(&self, data: &Dataset, runner: &Runner) -> Result<Self::Statistic> {
        const TASK_NANOSECONDS: usize = 100_000;
        const MAX_TOTAL_VALUES: usize = 1 << 23;
        let (n_rows, (row_nanoseconds, task_values)) = (data.n_rows(), self.estimate_cost(data));
        let n_tasks = (n_rows * row_nanoseconds / TASK_NANOSECONDS)
            .min(MAX_TOTAL_VALUES / task_values)
            .clamp(1, 64);
        let tasks = split_range(0..n_rows, n_rows.div_ceil(1 << n_tasks.ilog2()).max(1));
        let results = runner
            .map(tasks, n_rows * row_nanoseconds, |rows| self.summarize(data, rows, runner))?;
        let merged = results.into_iter().reduce(Statistic::merge);
        merged.map_or_else(|| self.summarize(data, 0..0, runner), Ok)
    }
}

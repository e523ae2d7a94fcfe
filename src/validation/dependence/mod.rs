//! Detects dependence between rows, which makes random folds optimistic: a subject column, a time
//! order, or rows sorted by a subject that no column names.
//!
//! Each test correlates the residuals of a linear model over pairs of rows in a bounded sample.

mod cycles;
mod params;
mod residuals;
mod row_order;
mod sample;
mod statistics;
mod subject;
mod time_order;
mod trend;

pub use cycles::Cycle;
pub use sample::{Candidate, ColumnRole, RunSamplingPass};
pub use subject::Subject;
pub use time_order::TimeOrder;

use crate::data::Source;
use crate::error::Result;
use crate::parallel::Runner;
use sample::Sample;

/// Columns are identified by their index in the candidates.
#[derive(Debug, Default)]
pub struct Dependence {
    pub subject: Option<Subject>,
    pub time_order: Option<TimeOrder>,
    /// Without a subject or a time order, the first rows of blocks to hold out together.
    pub block_starts: Option<Vec<u64>>,
    /// The calendar cycles of each date or time column.
    pub cycles: Vec<(usize, Vec<Cycle>)>,
}

/// The result depends on neither the partitioning nor the thread count.
pub fn detect_dependence(
    source: Source,
    candidates: &[Candidate],
    runner: &Runner,
) -> Result<Dependence> {
    let sample = &Sample::draw(source, candidates, runner)?;
    let is_testable = sample.n_rows() >= params::MIN_ROWS;
    let subject = is_testable.then(|| subject::find_subject(sample)).flatten();
    let subject_column = subject.as_ref().map(|subject| subject.column);
    let time_order = (sample.n_rows() >= params::MIN_SERIES_ROWS)
        .then(|| time_order::find_time_order(sample, subject_column))
        .flatten();
    let block_starts = (is_testable && subject.is_none() && time_order.is_none())
        .then(|| row_order::find_block_starts(sample))
        .flatten();
    let time_column = time_order.as_ref().map(|order| order.column);
    let cycles = cycles::select_cycles(sample, time_column, subject_column);
    Ok(Dependence { subject, time_order, block_starts, cycles })
}

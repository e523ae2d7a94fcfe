//! Finds a column in whose order the residuals correlate: a date, or a number that rows are sorted by.

use itertools::Itertools;

use super::cycles::{Cycle, list_cycle_terms};
use super::params::{
    MIN_LEVEL_CORRELATION, MIN_PERIOD_VARIANCE, MIN_SERIAL_CORRELATION,
    MIN_SERIES_LEVEL_CORRELATION, MIN_UNNAMED_CORRELATION, MIN_Z_SCORE, N_BLOCKS, N_PERIODS,
};
use super::residuals::{Term, assign_levels, compute_residuals, list_time_controls};
use super::sample::{Column, ColumnRole, Sample};
use super::statistics::{Correlation, average_rows, compute_mean, iter_lagged_pairs, split_evenly};
use super::trend::{estimate_slope, isolate_levels};

/// The number of columns that are tried as the series of a panel.
const MAX_SERIES_COLUMNS: usize = 8;

#[derive(Debug)]
pub struct TimeOrder {
    pub column: usize,
    /// The times at which the validation blocks after the first begin.
    pub block_starts: Vec<f64>,
    /// The start of the last period, if forecasts should carry the level of that period.
    pub level_start: Option<f64>,
    /// The target's validated trend per unit of time, or 0.
    pub slope: f64,
    /// The target's level in the last period.
    pub last_level: f64,
}

pub fn find_time_order(sample: &Sample, subject: Option<usize>) -> Option<TimeOrder> {
    let score_column = |index| Some((index, measure_dependence(sample, index, subject)?));
    let find_best = |is_candidate: fn(&Column) -> bool| {
        let indices = sample.columns.iter().positions(is_candidate);
        let scores = indices.filter(|&index| Some(index) != subject).filter_map(score_column);
        scores.rev().max_by(|a, b| a.1.total_cmp(&b.1))
    };
    let (index, _) =
        find_best(|column| column.role == ColumnRole::Date).or_else(|| find_best(is_sort_key))?;
    let column = &sample.columns[index];
    let get_start = |rows: &[usize]| column.values[rows[0]];
    let block_starts = split_evenly(column.get_order(), N_BLOCKS).map(get_start).dedup().skip(1);

    let mut terms = list_time_controls(sample, index, subject);
    terms.extend(list_cycle_terms(column));
    let levels = isolate_levels(sample, column, terms);
    let is_persistent = |values: &[f64]| {
        let (overall, within_series) = correlate_in_time(sample, index, subject, values, N_BLOCKS);
        overall >= MIN_LEVEL_CORRELATION
            || within_series >= MIN_SERIES_LEVEL_CORRELATION
            || has_smooth_levels(column, values)
    };
    // Without a time of year, the latest period stands for the season, which other columns may
    // explain only in part.
    let carries_level = is_persistent(&levels)
        || !Cycle::Year.is_covered(column)
            && is_persistent(&compute_residuals(sample, &list_cycle_terms(column)));
    let last_period = split_evenly(column.get_order(), N_PERIODS).last()?;
    Some(TimeOrder {
        column: index,
        block_starts: block_starts.collect(),
        level_start: carries_level.then(|| get_start(last_period)),
        slope: estimate_slope(column, &levels) * sample.target_scale,
        last_level: sample.target_center + sample.target_scale * average_rows(&levels, last_period),
    })
}

fn is_sort_key(column: &Column) -> bool {
    let values = || column.values.iter();
    matches!(column.role, ColumnRole::Ordinary | ColumnRole::Identifier)
        && !column.is_categorical
        && (values().is_sorted() || values().rev().is_sorted())
        && values().dedup().count() >= 2 * N_PERIODS
}

/// Whether a sort key is an integer that advances in equal steps, as a day number does.
fn is_counter(sample: &Sample, column: &Column) -> bool {
    let steps = sample.iter_adjacent_pairs().map(|(a, b)| column.values[b] - column.values[a]);
    let steps = steps.filter(|&step| step != 0.0).map(f64::to_bits).counts();
    let n_equal = steps.values().copied().max().unwrap_or(0);
    column.is_discrete && 10 * n_equal > 9 * steps.values().sum::<usize>()
}

/// Whether the periods' means of centered `values` persist for a block. On a short or noisy series
/// this has more power than pairs of rows.
fn has_smooth_levels(column: &Column, values: &[f64]) -> bool {
    let periods = split_evenly(column.get_order(), N_PERIODS);
    let means = periods.map(|rows| average_rows(values, rows)).collect_vec();
    let compute_variance = |values: &[f64]| compute_mean(values.iter().map(|each| each * each));
    let lagged = means.iter().zip(means.iter().skip(N_PERIODS / N_BLOCKS));
    let covariance = compute_mean(lagged.map(|(mean, later)| mean * later));
    covariance > MIN_PERIOD_VARIANCE * compute_variance(values)
        && covariance > 0.5 * compute_variance(&means)
}

/// The fraction of the residual variance that neighbors in time share, if it is significant.
fn measure_dependence(sample: &Sample, index: usize, subject: Option<usize>) -> Option<f64> {
    let column = &sample.columns[index];
    let periods = split_evenly(column.get_order(), N_PERIODS);
    if periods.clone().map(|rows| column.values[rows[0]]).dedup().count() < N_BLOCKS / 2 {
        return None;
    }
    // An attribute of the subject is new only for new subjects.
    let is_constant =
        |rows: &[usize]| rows.iter().map(|&row| column.values[row].to_bits()).all_equal();
    if subject.is_some_and(|subject| sample.columns[subject].iter_levels().all(is_constant)) {
        return None;
    }
    let mut terms = list_time_controls(sample, index, subject);
    let is_time = column.role == ColumnRole::Date || is_counter(sample, column);
    if !is_time {
        // Any numeric column may have a smooth effect, and be the table's sort key.
        let mut bins = vec![0; sample.n_rows()];
        for (period, rows) in periods.clone().enumerate() {
            rows.iter().for_each(|&row| bins[row] = period);
        }
        terms.insert(0, Term::Linear(column.get_standardized().into()));
        terms.push(Term::Binned(bins, N_PERIODS));
    }
    let residuals = compute_residuals(sample, &terms);
    let (overall, within_series) =
        correlate_in_time(sample, index, subject, &residuals, usize::MAX);
    let serial = overall.max(within_series);
    if !is_time {
        return (serial >= MIN_UNNAMED_CORRELATION).then_some(serial);
    }

    let squares = column.get_order().iter().map(|&row| residuals[row].powi(2)).sum::<f64>() + 1e-9;
    let explained = periods.map(|rows| rows.len() as f64 * average_rows(&residuals, rows).powi(2));
    let (n_rows, degrees) = (column.get_order().len() as f64, N_PERIODS as f64);
    let period_variance = explained.sum::<f64>() / squares - degrees / n_rows;
    let has_levels = period_variance >= MIN_PERIOD_VARIANCE
        && period_variance * n_rows >= 1.5 * MIN_Z_SCORE * (2.0 * degrees).sqrt();
    (serial >= MIN_SERIAL_CORRELATION || has_levels).then_some(serial.max(period_variance))
}

/// The correlation of rows that are 1 / `n_chunks` of a series apart, and at least adjacent: among
/// all rows, and within the series of a panel. Each is 0 unless significant.
fn correlate_in_time(
    sample: &Sample,
    time: usize,
    subject: Option<usize>,
    residuals: &[f64],
    n_chunks: usize,
) -> (f64, f64) {
    let order = sample.columns[time].get_order();
    let is_series = |&index: &usize| {
        let column = &sample.columns[index];
        index != time
            && column.is_discrete
            && (2..order.len() / 8).contains(&column.iter_levels().count())
    };
    let others = (0..sample.columns.len()).filter(is_series).take(MAX_SERIES_COLUMNS);
    let correlate = |values: &[f64], series: &[&[usize]]| {
        let pairs =
            series.iter().flat_map(|rows| iter_lagged_pairs(rows, (rows.len() / n_chunks).max(1)));
        let correlation = Correlation::from_pairs(values, pairs);
        if correlation.exceeds(0.0) { correlation.value } else { 0.0 }
    };
    let correlate_series = |index: usize| {
        let column = &sample.columns[index];
        let mut centered = residuals.to_vec();
        let (bins, n_bins) = assign_levels(column);
        let mut series = vec![Vec::new(); n_bins];
        order.iter().for_each(|&row| series[bins[row]].push(row));
        Term::Binned(bins, n_bins).subtract_fit(&mut centered);
        correlate(&centered, &series[1..].iter().map(Vec::as_slice).collect_vec())
    };
    let within_series = subject.into_iter().chain(others).map(correlate_series).fold(0.0, f64::max);
    (correlate(residuals, &[order]), within_series)
}

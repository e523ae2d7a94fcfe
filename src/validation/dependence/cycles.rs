//! Selects the calendar cycles of each date or time column. Phases are in UTC here, which shifts
//! them but does not hide a cycle.

use std::f64::consts::TAU;

use itertools::{Itertools, izip};
use ndarray::Array2;

use super::params::{MIN_Z_SCORE, N_PERIODS};
use super::residuals::{Term, compute_residuals, list_time_controls};
use super::sample::{Column, ColumnRole, Sample};
use super::statistics::{split_evenly, standardize};

const DAY: f64 = 86_400.0;
const DAYS_PER_YEAR: f64 = 365.2425;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cycle {
    Day,
    Week,
    Month,
    Year,
}

impl Cycle {
    /// Whether `column` spans enough time to tell this cycle from a change of level.
    pub(super) fn is_covered(self, column: &Column) -> bool {
        let min_days = match self {
            Self::Day => 1.5,
            Self::Week => 10.0,
            Self::Month => 80.0,
            Self::Year => 0.9 * DAYS_PER_YEAR,
        };
        let (low, high) = column.range;
        match column.role {
            ColumnRole::Date => high - low >= min_days * DAY,
            role => role == ColumnRole::TimeOfDay && self == Self::Day,
        }
    }

    /// Each row's hour, weekday, day of month or month, and the number of such bins.
    fn assign_bins(self, column: &Column) -> (Vec<usize>, usize) {
        let (bin_seconds, n_bins) = match self {
            Self::Day => (DAY / 24.0, 24),
            Self::Week => (DAY, 7),
            Self::Month => (DAY, 31),
            Self::Year => (DAY * DAYS_PER_YEAR / 12.0, 12),
        };
        let to_bin = |&seconds: &f64| match (self, (seconds / bin_seconds).floor() as i32) {
            _ if seconds.is_nan() => n_bins,
            (Self::Month, days) => compute_day_of_month(days.into()),
            (_, count) => count.rem_euclid(n_bins as i32) as usize,
        };
        (column.values.iter().map(to_bin).collect(), n_bins + 1)
    }
}

/// From 0, for `days` since 1970. Years start on 1 March, so that a leap day is last.
fn compute_day_of_month(days: i64) -> usize {
    let day_of_century = (4 * (days + 719_468) + 3).rem_euclid(146_097) / 4;
    let day_of_year = (4 * day_of_century + 3) % 1461 / 4;
    ((5 * day_of_year + 2) % 153 / 5) as usize
}

/// The time of year has one harmonic, since monthly means would absorb a change of level.
pub(super) fn list_cycle_terms(column: &Column) -> Vec<Term<'static>> {
    let binned = [Cycle::Day, Cycle::Week].into_iter().filter(|cycle| cycle.is_covered(column));
    let binned =
        binned.map(|cycle| cycle.assign_bins(column)).map(|(bins, n)| Term::Binned(bins, n));
    let harmonics = [f64::sin, f64::cos].into_iter().filter(|_| Cycle::Year.is_covered(column));
    let to_term = |wave: fn(f64) -> f64| {
        let values = column.values.iter().map(|time| wave(TAU * time / (DAY * DAYS_PER_YEAR)));
        Term::Linear(standardize(&values.collect_vec()).0.into())
    };
    binned.chain(harmonics.map(to_term)).collect()
}

/// A cycle needs a significant effect, except for a day, week or year of the column `time`: those
/// are usual in a time series, and may act only through interactions.
pub(super) fn select_cycles(
    sample: &Sample,
    time: Option<usize>,
    subject: Option<usize>,
) -> Vec<(usize, Vec<Cycle>)> {
    let is_temporal = |each: &Column| matches!(each.role, ColumnRole::Date | ColumnRole::TimeOfDay);
    let select = |index: usize| {
        let column = &sample.columns[index];
        let mut terms = list_time_controls(sample, index, subject);
        terms.push(Term::Linear(column.get_standardized().into()));
        let mut residuals = compute_residuals(sample, &terms);
        let shuffled = (0..N_PERIODS).flat_map(|first| (first..sample.n_rows()).step_by(N_PERIODS));
        let order = time
            .map_or_else(|| shuffled.collect(), |time| sample.columns[time].get_order().to_vec());
        let is_kept = |cycle: &Cycle| {
            if !cycle.is_covered(column) {
                return false;
            }
            let (bins, n_bins) = cycle.assign_bins(column);
            // Daylight saving time gives local midnights two hours in UTC.
            let is_usual = time == Some(index) && *cycle != Cycle::Month;
            let is_kept = is_usual && bins.iter().unique().nth(2).is_some()
                || compute_z_score(&residuals, (&bins, n_bins), &order) >= 0.75 * MIN_Z_SCORE;
            if is_kept {
                Term::Binned(bins, n_bins).subtract_fit(&mut residuals);
            }
            is_kept
        };
        let cycles = [Cycle::Day, Cycle::Week, Cycle::Year, Cycle::Month];
        (index, cycles.into_iter().filter(is_kept).collect())
    };
    sample.columns.iter().positions(is_temporal).map(select).collect()
}

/// How well the bins' mean residuals agree between periods of `order`. Products within one period
/// are omitted, since serial correlation alone makes those positive.
fn compute_z_score(residuals: &[f64], (bins, n_bins): (&[usize], usize), order: &[usize]) -> f64 {
    let mut sums = Array2::<f64>::zeros((N_PERIODS, n_bins));
    for (mut sums, rows) in izip!(sums.outer_iter_mut(), split_evenly(order, N_PERIODS)) {
        rows.iter().for_each(|&row| sums[bins[row]] += residuals[row]);
    }
    let products = sums.outer_iter().array_combinations().map(|[a, b]| a.dot(&b)).collect_vec();
    products.iter().sum::<f64>()
        / (products.iter().map(|each| each * each).sum::<f64>() + 1e-18).sqrt()
}

//! A linear trend, kept only if it forecasts later levels better than the latest level does.

use itertools::{Itertools, izip};

use super::params::{MAX_TREND_ERROR_RATIO, N_PERIODS};
use super::residuals::Term;
use super::sample::{Column, Sample};
use super::statistics::{average_rows, compute_mean, split_evenly};

/// Time correlates with seasonal columns, so backfitting converges slowly.
const N_SWEEPS: usize = 12;

/// The targets less the effects of `terms`, which are fitted together with a slope in `time`.
pub fn isolate_levels(sample: &Sample, time: &Column, mut terms: Vec<Term>) -> Vec<f64> {
    let times = time.get_standardized();
    // A term that tells the time would absorb the changes of level, and leave a perfect line.
    terms.retain(|term| {
        let mut unexplained = times.to_vec();
        term.subtract_fit(&mut unexplained);
        matches!(term, Term::Linear(_)) || compute_mean(unexplained.iter().map(|x| x * x)) > 0.4
    });
    let (mut residuals, mut slope, linear) =
        (sample.targets.clone(), 0.0, Term::Linear(times.into()));
    for _ in 0..N_SWEEPS {
        terms.iter().for_each(|term| _ = term.subtract_fit(&mut residuals));
        slope += linear.subtract_fit(&mut residuals);
    }
    izip!(residuals, times).map(|(residual, time)| residual + slope * time).collect()
}

/// The validated slope of `row_levels` per unit of `time`, or 0.
pub fn estimate_slope(time: &Column, row_levels: &[f64]) -> f64 {
    let levels = split_evenly(time.get_order(), N_PERIODS)
        .map(|rows| (average_rows(&time.values, rows), average_rows(row_levels, rows)))
        .collect_vec();

    let (mut trend_error, mut carry_error) = (0.0, 0.0);
    for origin in levels.len() / 3..levels.len() {
        let (past, future) = levels.split_at(origin.max(1));
        let (slope, (last_time, last_level)) = (fit_recent_slope(past), past[past.len() - 1]);
        for (time, level) in future {
            trend_error += (level - last_level - slope * (time - last_time)).powi(2);
            carry_error += (level - last_level).powi(2);
        }
    }
    match trend_error < MAX_TREND_ERROR_RATIO * carry_error {
        true => fit_recent_slope(&levels),
        false => 0.0,
    }
}

/// The slope of the later half of `levels`, limited to between 0 and 1.5 times that of all.
fn fit_recent_slope(levels: &[(f64, f64)]) -> f64 {
    let (overall, recent) = (fit_slope(levels), fit_slope(&levels[levels.len() / 2..]));
    if overall * recent > 0.0 {
        (1.5 * overall).abs().min(recent.abs()).copysign(overall)
    } else {
        0.0
    }
}

fn fit_slope(points: &[(f64, f64)]) -> f64 {
    let center = compute_mean(points.iter().map(|point| point.0));
    compute_mean(points.iter().map(|(x, y)| (x - center) * y))
        / compute_mean(points.iter().map(|(x, _)| (x - center).powi(2)))
}

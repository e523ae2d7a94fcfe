//! Empirically tuned constants, each with its reason.

/// With fewer rows no test has power, and the folds of a grouped plan are too small.
pub const MIN_ROWS: usize = 60;
/// Three years of monthly rows can show a trend.
pub const MIN_SERIES_ROWS: usize = 36;
/// The sample is runs of this many consecutive rows, so that it has neighbors in the row order.
pub const RUN_ROWS: u64 = 64;
/// The sample has this many times sqrt(rows), which keeps 800 pairs of two-row subjects.
pub const SAMPLE_FACTOR: f64 = 40.0;
pub const SAMPLE_ROWS: std::ops::RangeInclusive<f64> = 6000.0..=65_536.0;
/// Standardized values are clipped here, so that one outlier cannot decide a test.
pub const MAX_DEVIATIONS: f64 = 4.0;
/// Gauss-Seidel sweeps of the linear model. The tests need only approximate residuals.
pub const N_SWEEPS: usize = 3;
/// The z-score at which a test passes. A table is tested about a hundred times.
pub const MIN_Z_SCORE: f64 = 4.0;

/// With fewer levels a column is an ordinary category: new rows do not bring new levels.
pub const MIN_SUBJECTS: f64 = 16.0;
/// From this many levels, a correlation within levels alone marks a subject, if they are small.
pub const MANY_SUBJECTS: f64 = 50.0;
/// Larger levels are more often products or postal codes, which new rows repeat.
pub const MAX_ROWS_PER_SUBJECT: f64 = 25.0;
/// Below this correlation within levels, random folds are optimistic by under 1%.
pub const MIN_SUBJECT_CORRELATION: f64 = 0.08;
/// Similar rows share a count or a sort key, so a plain number needs this much correlation.
pub const MIN_UNNAMED_CORRELATION: f64 = 0.25;
/// The mean correlation of the other columns within levels that marks a subject.
pub const MIN_FEATURE_CORRELATION: f64 = 0.4;
/// A category with more levels could absorb the effect of a subject that it contains.
pub const MAX_CONTROL_LEVELS: usize = 12;

/// One block for each subfold. Shorter blocks make the loss optimistic, and longer ones noisy.
pub const N_BLOCKS: usize = crate::validation::N_SUBFOLDS;
/// The number of periods in which the level of the target is estimated.
pub const N_PERIODS: usize = 24;
/// The correlation of neighbors in time above which random folds are optimistic by 1% or more.
pub const MIN_SERIAL_CORRELATION: f64 = 0.1;
/// The fraction of the variance between periods that counts as a changing level.
pub const MIN_PERIOD_VARIANCE: f64 = 0.02;
/// Below this correlation one block apart, carrying the latest level adds more noise than signal.
pub const MIN_LEVEL_CORRELATION: f64 = 0.05;
/// The same within the series of a panel, where interactions with a season add about 0.1.
pub const MIN_SERIES_LEVEL_CORRELATION: f64 = 0.15;
/// A trend must cut the squared forecast error of the level to this fraction. A random walk or
/// a part of a seasonal cycle seldom does.
pub const MAX_TREND_ERROR_RATIO: f64 = 0.4;

/// The number of rows whose nearest neighbor is searched.
pub const N_PROBES: usize = 160;
/// The fraction of the residual variance that a nearest neighbor must leak, for row blocks.
pub const MIN_LEAKED_VARIANCE: f64 = 0.06;

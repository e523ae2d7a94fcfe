//! Empirically tuned constants, each with its reason.

/// Memory limits, in values: the sample's features, its scores and its kernel matrix.
pub const MAX_SAMPLE_VALUES: usize = 12 << 20;
pub const MAX_SAMPLE_SCORES: usize = 2 << 20;
pub const MAX_KERNEL_VALUES: usize = 48 << 20;
/// Those limits never leave fewer rows than this, or than this many per output.
pub const MIN_SAMPLE_ROWS: usize = 2000;
pub const MIN_ROWS_PER_OUTPUT: usize = 8;
/// The limit on rows x outputs for learners that hold a score for each.
pub const MAX_DENSE_SCORES: usize = 10 << 20;
/// Limits of the sparse linear learner: its nonzero values, and its rows x outputs.
pub const MAX_NONZEROS: usize = 12 << 20;
pub const MAX_DUAL_VALUES: usize = 16 << 20;
/// Boosting's rounds x outputs, which bounds its time and the size of its leaves.
pub const MAX_OUTPUT_ROUNDS: f32 = 9000.0;

/// With more rows per category, a target encoding is as precise as a one-hot weight.
pub const MAX_ROWS_PER_RARE_CATEGORY: usize = 100;

/// A numeric column with a lower fraction of nonzero values is sparse.
pub const MAX_SPARSE_DENSITY: f64 = 0.1;
/// The dense learners' budget for sparse and categorical columns, in inputs. Past it, half is
/// always used, and the rest only by columns with a significant effect.
pub const DENSE_INPUT_BUDGET: f32 = 1024.0;
/// A sparse column counts as this many inputs, since it informs few rows.
pub const SPARSE_COLUMN_COST: usize = 4;
/// Rows with this many nonzero values are rarely equal by coincidence.
pub const MIN_NONZEROS_FOR_DUPLICATE: usize = 10;
/// Up to this fraction of duplicates, sparse rows are treated as independent.
pub const MAX_IGNORED_DUPLICATE_FRACTION: f64 = 0.01;

/// Up to this many rows, a classifier uses every row as a center, in the search and the final fit.
/// With regression's small ridges, L-BFGS would converge too slowly on that many.
pub const MAX_EXACT_KERNEL_ROWS: usize = 192;
/// Below this effort, a lower learning rate gains more than stacking several configs.
pub const MIN_GBDT_VARIANTS_EFFORT: f32 = 6.0;
/// More rows would not make a set's coverage visibly more accurate: its standard error is then 0.3%.
pub const MAX_CALIBRATION_ROWS: usize = 10_000;
/// Intervals use this many rows plus this fraction of all, which bounds their part of the fit time.
/// Twice the rows improve the interval score by only 0.5%.
pub const BASE_SCALE_ROWS: usize = 1500;
pub const SCALE_ROW_FRACTION: f64 = 0.2;
/// With fewer rows, trees cannot learn the scale of the residuals.
pub const MIN_SCALE_ROWS: usize = 100;
/// The prediction is the scale's best feature, so a few columns besides it are enough.
pub const MAX_SCALE_COLUMNS: usize = 16;
/// This fraction of the mean is added to each absolute residual, so that no scale is 0.
pub const MIN_RELATIVE_RESIDUAL: f64 = 1e-3;
/// The Poisson deviance gives intervals a 1% better score than the gamma deviance does.
pub const SCALE_TWEEDIE_POWER: f64 = 1.0;
/// The rows on which the scale's columns are selected.
pub const SCALE_SCREENING_ROWS: usize = 2000;
/// The error of the folds' mean lies this fraction of the way from their out-of-fold error to its
/// training error. Without the correction, 90% intervals cover up to 94%.
pub const AVERAGING_GAIN_PER_GAP: f64 = 0.15;
pub const AVERAGING_GAIN_ROWS: usize = 512;
/// A ratio of two predictions' totals varies little, so this many rows estimate it.
pub const TOTAL_MATCHING_ROWS: usize = 4096;

//! Empirically tuned constants, each with its reason.

use crate::optimize::StoppingCriteria;

pub const LINEAR_STOPPING: StoppingCriteria = StoppingCriteria { max_steps: 6, tolerance: 0.0005 };
/// With more inputs, the factorization costs more than the L-BFGS steps that it saves.
pub const MAX_CHOLESKY_INPUTS: usize = 384;
/// The factor is only a preconditioner, so this many rows per input are enough.
pub const PRECONDITIONER_ROWS_PER_INPUT: usize = 24;
/// The prior score variance of the first ridge, with more rows than inputs and with fewer. The
/// latter is linearly separable, so its scores have a larger variance.
pub const INITIAL_SCORE_VARIANCES: [f32; 2] = [1.0, 24.0];
/// Each step multiplies the variance by this, or divides it if the first step gains nothing.
pub const VARIANCE_STEP: f32 = 6.0;
/// The longest path in each direction. Only nearly noise-free targets reach the end of the first.
pub const MAX_PATH_STEPS: [usize; 2] = [10, 3];
/// The fraction of the loss that a path step must remove for the path to continue.
pub const MIN_RELATIVE_IMPROVEMENT: f64 = 0.005;
/// It must also remove this much log loss per row and output, since its time is linear in both.
pub const MIN_LOG_LOSS_IMPROVEMENT: f64 = 1e-4;
/// A rarer class triggers Newton iterations, up to `MAX_NEWTON_WEIGHTS` terms x outputs.
pub const RARE_CLASS_FRACTION: f32 = 0.005;
pub const MAX_NEWTON_WEIGHTS: usize = 512;
/// Each iteration moves a rare class's log-odds by a few units, from about -10.
pub const MAX_NEWTON_ITERATIONS: usize = 8;
pub const NEWTON_STOPPING: StoppingCriteria = StoppingCriteria { max_steps: 2, tolerance: 0.0 };
/// The frequent classes determine the ridge, and a rare class may need at least this variance.
pub const MIN_NEWTON_SCORE_VARIANCE: f32 = 6.0;

/// The score test's chi-square above which uncompressed inputs are fitted too.
pub const MIN_UNCOMPRESSED_SIGNIFICANCE: f32 = 25.0;
/// Uncompressed inputs extrapolate this many widths of their training range.
pub const EXTRAPOLATED_RANGES: f64 = 1.0;
/// Passes over all rows are worth their time from this ratio of weights to sample rows.
pub const MIN_REFIT_WEIGHTS_PER_ROW: f64 = 0.004;
pub const FULL_TABLE_STOPPING: StoppingCriteria =
    StoppingCriteria { max_steps: 5, tolerance: 0.001 };

/// The sparse solver's inverse ridges, relative to a row's mean squared norm, and epochs for each.
pub const COST_PATH: [f32; 9] = [0.025, 0.1, 0.4, 1.6, 6.4, 25.0, 100.0, 400.0, 1600.0];
pub const EPOCHS_PER_COST: usize = 3;
/// The fraction of the loss that a step must remove for that path to continue.
pub const MIN_SPARSE_IMPROVEMENT: f64 = 0.002;
/// Columns within this factor of the median magnitude share a scale, to preserve tf-idf weights.
pub const SHARED_SCALE_RATIO: f64 = 3.0;
/// A column with more nonzero values is centered, and divided by this many half mean deviations.
pub const MIN_CENTERED_DENSITY: f64 = 0.5;
pub const DENSE_TERM_SPREAD: f64 = 4.0;
/// It is further divided by this before asinh and multiplied after, so that only outliers bend.
pub const DENSE_TERM_GAIN: f64 = 4.0;
/// The limit on categories x outputs.
pub const MAX_ONE_HOT_WEIGHTS: usize = 4 << 20;

/// From this many classes, linear discriminant analysis is a candidate: it needs few rows per class.
pub const MIN_DISCRIMINANT_CLASSES: usize = 32;
/// Its covariance is diagonal for more inputs, and is estimated from this many rows.
pub const MAX_COVARIANCE_INPUTS: usize = 512;
pub const COVARIANCE_ROWS: usize = 16_384;

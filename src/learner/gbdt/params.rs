//! Empirically tuned constants, each with its reason.

/// Bin edges are quantiles of a sample with this many rows per bin.
pub const BINNING_ROWS_PER_BIN: usize = 12;
/// A target encoding is too noisy to gain from more bins.
pub const MAX_TARGET_ENCODING_BINS: usize = 64;
/// A leaf of a rare class has a small hessian, so an unclipped Newton step would overshoot.
pub const MAX_DELTA_STEP: f32 = 1.5;
/// A leaf's hessian sum is at least that of this many average rows of the table.
pub const MIN_ROWS_PER_LEAF: f32 = 4.0;
/// The fraction of a row's sampling probability set by its gradient; its weight sets the rest.
pub const GRADIENT_SAMPLING_FRACTION: f32 = 0.7;
/// The per-round decay of feature gains. Sampling features by gain lowers log loss by 1%.
pub const FEATURE_GAIN_DECAY: f32 = 0.9;
/// The maximum factor on a rare class's gradients in a split's gain.
pub const MAX_RARE_CLASS_SCALE: f32 = 3.0;
/// Boosting stops after this many consecutive checks that each improve by less than the
/// relative plus the absolute minimum. The learning rates between two checks sum to 1.
pub const EARLY_STOPPING_CHECKS: usize = 2;
pub const MIN_RELATIVE_IMPROVEMENT: f64 = 3e-4;
pub const MIN_LOG_LOSS_IMPROVEMENT: f64 = 2e-5;
/// The feature search reads the scores after this many checks. By then trees have fitted each column,
/// but not yet approximated a ratio or a diagonal boundary by many splits.
pub const EARLY_SCORES_CHECKS: usize = 3;
/// The boosters' average overfits later than each booster, so rounds past the best are kept.
pub const KEPT_ROUNDS_FACTOR: f32 = 1.25;
/// From this slowdown, leaf values are refitted on all rows, which takes 40% more time.
pub const MIN_SLOWDOWN_FOR_REFIT: f32 = 2.0;

/// Factors on the ridge, the initial depth, its growth, the row and feature fractions, the gain noise
/// and the smoothing: the default; deeper, less regularized trees; shallower, more regularized trees;
/// and deep, randomized trees. Stacking them is as accurate as a search for the best.
pub const CONFIG_VARIANTS: [[f32; 7]; 4] = [
    [1.0; 7],
    [0.3, 1.75, 2.5, 1.6, 1.6, 0.5, 1.0],
    [3.0, 0.6, 0.25, 1.0, 1.0, 1.0, 1.75],
    [3.0, 1.6, 1.0, 1.0, 0.5, 2.3, 1.0],
];

/// Split search scans every bin at every node, so a small table gets few bins.
pub fn compute_max_bins(n_rows: usize) -> usize {
    (1.4 * (n_rows as f32).sqrt()).clamp(16.0, MAX_BINS as f32) as usize
}
pub const MAX_BINS: usize = 256;
/// Trees whose loss is below this fraction of the linear learner's have a target with little noise,
/// so that the bins' width is a large part of their error. They are refitted with `MAX_BINS`.
pub const MAX_LOSS_RATIO_FOR_REBINNING: f64 = 0.35;

/// The learning rate of the leaf refit, and its ridge in units of sample rows.
pub const LEAF_LEARNING_RATE: f32 = 0.4;
pub const LEAF_RIDGE: f32 = 5.0;
/// The sweeps of a tree's isotonic regression. The result is exactly monotonic after any number.
pub const ISOTONIC_SWEEPS: usize = 6;

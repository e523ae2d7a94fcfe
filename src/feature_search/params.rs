//! Empirically tuned constants, each with its reason. Budgets are those of `effort` 1.

/// Few tables confirm more features than this, and each one slows prediction.
pub const DEFAULT_MAX_FEATURES: f64 = 12.0;
pub const MAX_FEATURES: usize = 256;
/// With fewer rows, no formula can be confirmed.
pub const MIN_ROWS: usize = 48;
/// The most selection rows, and confirmation rows. They are sampled by gradient size.
pub const MAX_ROWS: f64 = 6000.0;
/// The memory limit of the search's copy of the columns, in values.
pub const MAX_SAMPLE_VALUES: usize = 2 << 20;
/// This fraction of a regression's gradients is clipped, so that no outlier decides a score.
pub const CLIPPED_GRADIENT_FRACTION: f64 = 0.003;
/// A numeric column of at most this many consecutive integers, such as the hour, is also a key.
pub const MAX_INTEGER_KEY_VALUES: f64 = 32.0;
/// As for single categories, a model stores no group of fewer rows.
pub const MIN_GROUP_ROWS: u32 = 3;

/// The number of quantiles at which a formula's values are split into bins.
pub const N_EDGES: usize = 11;
/// The shrinkage of a bin's mean gradient, in average rows: in a fitness, and in a Newton step.
pub const FITNESS_PRIOR_ROWS: f32 = 5.0;
pub const STEP_PRIOR_ROWS: f32 = 20.0;
/// Each operand after the second multiplies the gain by the factor, and subtracts the penalty.
/// Otherwise formulas grow terms that fit noise.
pub const OPERAND_FACTOR: f32 = 0.95;
pub const OPERAND_PENALTY: f32 = 3.0;
/// Longer formulas are hard to read, and rarely pay their penalty.
pub const MAX_OPERANDS: f32 = 6.5;

/// The screen's formulas x rows, per row of a small table. This is about a tenth of a fit's time.
pub const SCREEN_WORK_PER_ROW: f64 = 450.0;
/// The fixed cost of scoring a formula, in rows.
pub const EVALUATION_OVERHEAD_ROWS: usize = 600;
/// The rows of the screen's first stage. Each later one has three times the rows.
pub const FIRST_STAGE_ROWS: usize = 768;
/// Each stage of the screen keeps one formula in this many.
pub const STAGE_REDUCTION: usize = 5;

/// The most survivors that share two columns.
pub const NICHE_CAPACITY: usize = 3;
/// On noise, the best formula's fitness is mostly below this.
pub const MIN_SIGNAL_FITNESS: f32 = 16.0;
/// A formula of lower fitness is not tested. Each test is a chance of a false positive.
pub const MIN_TESTED_FITNESS: f32 = 10.0;
/// A round ends after this many formulas pass, or this many fail.
pub const MAX_TESTS_PER_ROUND: usize = 4;
/// The z-score that confirms the first formula, and the later ones, which cost no further fit.
pub const MIN_Z_SCORES: [f32; 2] = [2.3, 1.6];
/// The target encoding of a cross or a slope is noisy, and harms a model that learns the effect
/// anyway. So it must also predict the final gradients: with this z-score, and with this fraction of
/// its z-score on the early ones.
pub const MIN_FINAL_Z_SCORE: f32 = 2.5;
pub const MIN_FINAL_Z_FRACTION: f32 = 0.35;
/// The fraction of a confirmed formula's effect that is subtracted from the gradients.
pub const STEP_SIZE: f32 = 0.8;
/// A smaller estimate of the relative decrease in the loss does not pay for a second fit.
pub const MIN_ESTIMATED_DECREASE: f64 = 0.008;
/// The loss of the second fit varies by about this fraction even if the features are useless.
pub const MIN_RELATIVE_DECREASE: f64 = 0.004;

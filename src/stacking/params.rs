//! Empirically tuned constants, each with its reason.

/// The ridge toward equal weights, which a small table cannot improve on.
pub const EQUAL_WEIGHT_RIDGE: f64 = 30.0;
/// With more inputs than rows, selection on all rows makes the out-of-fold scores optimistic,
/// so that ridge is multiplied by this.
pub const WIDE_TABLE_RIDGE_FACTOR: f64 = 4.0;
pub const BIAS_RIDGE: f64 = 2.0;
/// A learner whose weight is below this fraction of the equal weight is dropped.
pub const MIN_RELATIVE_WEIGHT: f32 = 0.12;

//! Empirically tuned constants, each with its reason.

/// A learner with a smaller stacking weight is not refitted.
pub const MIN_REFIT_WEIGHT: f32 = 0.25;
/// The prior ratio of log-odds to margin, and the weak ridge toward that prior.
pub const HINGE_SCALE: f32 = 3.0;
pub const HINGE_SCALE_RIDGE: f64 = 0.1;
/// The ridge on a margin's bias: for binary, and for multiclass, where a class may be small.
pub const HINGE_BIAS_RIDGES: [f64; 2] = [0.2, 2.0];

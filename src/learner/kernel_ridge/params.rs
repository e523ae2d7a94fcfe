//! Empirically tuned constants, each with its reason.

use super::kernel::KernelShape;
use crate::optimize::StoppingCriteria;

/// A shape with its inverse length scale, ridge and relevance exponent. A genetic search from these
/// did not lower the loss.
pub const KERNEL_CANDIDATES: [(KernelShape, [f32; 3]); 4] = [
    (KernelShape::Matern, [0.74, 0.082, 0.5]),
    (KernelShape::Exponential, [0.74, 0.082, 0.25]),
    (KernelShape::Matern, [1.35, 0.02, 0.05]),
    (KernelShape::Exponential, [0.41, 0.165, 0.8]),
];
/// After each batch of centers. Twice the steps did not lower the loss.
pub const KERNEL_STOPPING: StoppingCriteria = StoppingCriteria { max_steps: 4, tolerance: 0.003 };
/// Regression targets with little noise do gain from more steps.
pub const KERNEL_REGRESSION_STOPPING: StoppingCriteria =
    StoppingCriteria { max_steps: 16, ..KERNEL_STOPPING };
/// The factor is only a preconditioner, so it uses this many rows per center, with a minimum.
pub const PRECONDITIONER_ROWS_PER_CENTER: usize = 8;
pub const MIN_PRECONDITIONER_ROWS: usize = 3000;
/// The search's few centers need a larger ridge than the final model's many.
pub const FINAL_RIDGE_FACTOR: f32 = 0.7;

/// Regression shrinks ridges below 0.1 by this exponent, since its targets can be noise-free.
pub const SMALL_RIDGE_EXPONENT: f32 = 2.5;
/// A center's neighbors are searched among this many rows of its class.
pub const NEIGHBOR_CANDIDATES: usize = 512;
/// The mean weight of a center's seed row. A larger one gained nothing.
pub const SEED_ROW_WEIGHT: f32 = 0.5;
/// A smaller absolute improvement in log loss does not justify more centers.
pub const MIN_LOG_LOSS_IMPROVEMENT: f64 = 1e-4;
/// How far the loss trend is extrapolated, and the size below which growth never stops.
pub const MAX_EXTRAPOLATED_DOUBLINGS: f64 = 3.0;
pub const MIN_CENTERS_PER_OUTPUT: usize = 8;
/// That size applies only if the kernel removes, and the stack leaves, this fraction of the loss.
pub const MIN_EXPLAINED_LOSS: f64 = 0.005;
/// The pilot fit is smooth, since gradients are more sensitive to noise than scores are.
pub const PILOT_INVERSE_LENGTH_SCALE: f32 = 0.7;
pub const PILOT_RIDGE: f32 = 0.3;
/// Added to each stump gain, since an input with no univariate effect may still interact.
pub const STUMP_GAIN_OFFSET: f32 = 4.0;
/// The least relevant inputs, up to this fraction of the total distance, are dropped.
pub const PRUNED_DISTANCE_FRACTION: f32 = 0.01;
/// Each step costs a pass, and one removes most of the weights' sampling noise.
pub const FULL_TABLE_STOPPING: StoppingCriteria =
    StoppingCriteria { max_steps: 1, tolerance: 0.01 };
/// A squared gradient is significant above this multiple of the largest one for pure noise.
pub const NOISE_CEILING_FACTOR: f64 = 1.3;

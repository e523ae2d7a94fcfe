//! Optimizers. Each sees only a function to minimize.

pub mod ga;
mod lbfgs;
mod sign_projection;

pub use ga::GaConfig;
pub(crate) use ga::{Fitness, GaResult, Operators, Population};
pub(crate) use lbfgs::{
    LossesAndGradients, PreconditionedPenalty, StoppingCriteria, minimize_lbfgs,
};
pub(crate) use sign_projection::project_signs;

//! The base learners and their interfaces. The learners never import each other.

mod attribution;
mod base;
mod fold_fit;
pub mod gbdt;
mod gradient_pass;
pub mod kernel_ridge;
pub mod linear;
pub mod params;
mod predictor;
#[cfg(all(feature = "python", feature = "probes"))]
pub mod probes;
mod readout_builder;
mod sparse_linear;
mod stacking_model;

pub use attribution::{REFERENCE_ROWS, ReferenceRows};
pub use base::{BaseLearner, InitialModel, LearnerKind, TrainingSet};
pub use gbdt::{BoostingConfig, GbdtLearner, GbdtPlan, LeafGradientPass, read_forest};
pub use kernel_ridge::{
    CenterGrowthConfig, KernelGradientPass, KernelRidgeLearner, KernelRidgePlan, SubsampleFitSize,
    read_kernel,
};
pub use linear::{LinearGradientPass, LinearLearner, fit_sparse_linear, read_linear};
pub use predictor::{ExplainContext, FeatureBatch, Predictor, PredictorExplainer, PredictorInput};
pub use readout_builder::ReadoutBuilder;
pub use sparse_linear::SparseLinearLearner;
pub use stacking_model::{StackingModel, StackingPrior};

//! Histogram gradient boosting.

mod binned_sample;
mod booster;
mod boosting;
mod boosting_data;
mod config;
mod evaluator;
mod forest_builder;
mod grower;
mod learner;
mod monotonic;
pub mod params;
mod predictor;
#[cfg(all(feature = "python", feature = "probes"))]
pub mod probes;
mod refit;
mod score_updater;
mod state;
mod tree_shap;
mod trees;

pub use config::{BoostingConfig, GbdtPlan};
pub use learner::GbdtLearner;
pub use predictor::read_forest;
pub use refit::LeafGradientPass;
#[cfg(test)]
pub use {predictor::Forest, trees::Trees};

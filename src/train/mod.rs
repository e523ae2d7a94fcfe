//! The default trainer: base learners, stacked by their out-of-fold scores.

mod assembly;
mod column_storage;
mod config;
mod conformal;

mod ensemble;
mod extension;
mod loading;
mod oob_predictions;
mod out_of_fold;
mod params;
mod pipeline;
mod plan;
#[cfg(all(feature = "python", feature = "probes"))]
mod probes;

mod remote;
#[cfg(test)]
mod remote_tests;
#[cfg(test)]
mod tests;
mod trainer;

pub use config::{Pathways, Task, TrainingConfig};
pub use pipeline::{fit, fit_task};

pub use remote::merge;

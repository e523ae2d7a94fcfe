//! Nystrom kernel ridge. Pilot fits estimate the inputs' relevance, a GA selects the kernel and the
//! ridge, and centers are added where the residuals are large.

mod center_sampler;
mod config;
mod explanation;
mod kernel;
mod learner;
mod leave_one_out;
mod losses;
mod params;
mod predictor;
#[cfg(all(feature = "python", feature = "probes"))]
mod probes;
mod refit;
mod relevance;
mod ridge;
mod search;

mod trainer;

pub use config::{CenterGrowthConfig, KernelRidgePlan, SubsampleFitSize};
#[cfg(any(test, all(feature = "python", feature = "probes")))]
pub use kernel::{Kernel, KernelShape};
pub use learner::KernelRidgeLearner;
#[cfg(test)]
pub use predictor::KernelPredictor;
pub use predictor::read_kernel;
pub use refit::KernelGradientPass;

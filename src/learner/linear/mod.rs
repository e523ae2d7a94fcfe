//! Linear models of the scaled inputs, and of all columns of a sparse table.

mod discriminant;
mod dual_descent;
mod learner;
pub mod params;
mod penalty;
mod predictor;
#[cfg(all(feature = "python", feature = "probes"))]
mod probes;
mod refit;
mod ridge_path;
mod sparse_design;
mod sparse_solver;
mod terms;
mod uncompressed;

pub use learner::LinearLearner;
pub use predictor::read_linear;
pub use refit::LinearGradientPass;
pub use sparse_solver::fit_sparse_linear;

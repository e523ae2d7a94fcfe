//! The fitted model that every trainer returns.

mod background;

mod conformal;
mod constructed;
mod explain;
mod fit_result;
mod monotonicity;
mod network;
mod prediction;
mod readout;
mod sparse_readout;
mod state;
#[cfg(test)]
mod tests;
mod weights;

pub use background::{Background, BackgroundCandidate};

pub use conformal::{Conformal, ScaleModel};
pub use explain::Explanation;
pub use fit_result::{
    FitResult, OobPredictions, PathwayWeights, Validation, compute_column_importances,
    stack_histories,
};
pub use network::Network;
pub use weights::Weights;

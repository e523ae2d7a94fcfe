//! What a trainer returns.

use ndarray::{Array1, Array2, Array3};

use super::conformal::Conformal;
use super::network::Network;
use crate::preprocess::FeatureLayout;

/// A fitted network and its training diagnostics.
#[derive(Debug, Clone)]
pub struct FitResult {
    /// The model.
    pub network: Network,
    /// Each column's fraction of the effect on the scores; they sum to 1. `None` when
    /// [`Network::importances`] computes them on demand.
    pub importances: Option<Array1<f64>>,
    /// Populations x generations x [best, mean] fitness, or classes x epochs x [squared error].
    pub history: Array3<f64>,
    /// Validation metrics; only the default trainer computes them.
    pub validation: Option<Validation>,
    /// What `validation` was measured on. They reveal the training targets.
    pub oob_predictions: Option<OobPredictions>,
    /// Prediction intervals or sets; only the default trainer calibrates them.
    pub conformal: Option<Conformal>,
}

/// Out-of-fold predictions. A long table has them for a sample of its rows.
#[derive(Debug, Clone)]
pub struct OobPredictions {
    /// Indices among the table's rows of positive weight.
    pub rows: Vec<u64>,
    /// One row each: the prediction, the log-odds of two classes, or the score of each class.
    pub values: Array2<f64>,
}

/// Normalized column importances, from each input's mean squared effect on the scores.
pub fn compute_column_importances(
    layout: &FeatureLayout,
    squared_effects: impl IntoIterator<Item = f64>,
) -> Array1<f64> {
    let mut importances = Array1::<f64>::zeros(layout.levels.len());
    for (column, effect) in layout.source_columns().zip(squared_effects) {
        importances[column] += effect;
    }
    importances.mapv_inplace(|sum| sum.max(0.0).sqrt());
    if !importances.sum().is_normal() {
        importances.fill(1.0);
    }
    &importances / importances.sum()
}

/// Stacks histories, padding each shorter one with its last entry.
pub fn stack_histories<const N: usize>(histories: &[&[[f64; N]]]) -> Array3<f64> {
    let max_length = histories.iter().map(|history| history.len()).max().unwrap_or(0);
    Array3::from_shape_fn((histories.len(), max_length, N), |(index, step, field)| {
        histories[index][step.min(histories[index].len() - 1)][field]
    })
}

/// The out-of-fold performance of the stacked model.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Validation {
    /// The accuracy, or R squared.
    pub score: f64,
    /// The log loss, or the root mean squared error in the target's units.
    pub loss: f64,
    /// Each base learner's fraction of the stacking weight.
    pub pathways: PathwayWeights,
    /// Whether the fit detected noisy copies of rows, and held them out together.
    pub has_clusters: bool,
}

/// Each base learner's fraction of the total stacking weight.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct PathwayWeights {
    /// Ridge regression on the scaled inputs.
    pub direct: f64,
    /// The Nystrom kernel model.
    pub radial: f64,
    /// The boosted trees.
    pub trees: f64,
}

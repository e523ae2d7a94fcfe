//! The GBDT predictor: a sum of decision trees on `u8` bins of the raw columns.

use std::sync::OnceLock;

use ndarray::Array2;

use super::evaluator::ForestEvaluator;
use super::monotonic::{is_tree_monotonic, list_feature_directions};
use super::state::{read_features, read_trees, write_forest};
use super::tree_shap::TreeExplainer;
use super::trees::Trees;
use crate::data::{State, StateReader};
use crate::error::Result;
use crate::learner::predictor::{
    ExplainContext, FeatureBatch, Predictor, PredictorExplainer, PredictorInput,
};
use crate::linalg::RowsMut;
use crate::preprocess::BinnedFeature;

/// A tree ensemble. Each output is the sum of the leaf values over the trees.
#[derive(Debug, Clone)]
pub struct Forest {
    pub features: Vec<BinnedFeature>,
    pub trees: Trees,
    pub n_outputs: usize,
    /// Built on the first prediction.
    evaluator: OnceLock<ForestEvaluator>,
}

impl Forest {
    /// Each split must refer to one of `features`, and to a leaf that exists before the split.
    pub fn new(features: Vec<BinnedFeature>, trees: Trees, n_outputs: usize) -> Self {
        Self { features, trees, n_outputs, evaluator: OnceLock::new() }
    }
}

impl Predictor for Forest {
    fn input(&self) -> PredictorInput {
        PredictorInput::DenseColumns
    }

    fn n_outputs(&self) -> usize {
        self.n_outputs
    }

    fn estimated_nanoseconds_per_row(&self) -> usize {
        2 * self.features.len() + (self.trees.splits.len() / 32 + self.trees.split_ends.len()) / 3
    }

    fn compute_outputs(&self, batch: &FeatureBatch, out: RowsMut<f32>) {
        let build = || ForestEvaluator::new(&self.features, &self.trees, self.n_outputs);
        self.evaluator.get_or_init(build).compute_outputs(batch.table, batch.rows.clone(), out);
    }

    fn make_explainer(
        &self,
        weights: Array2<f64>,
        _: ExplainContext,
    ) -> Box<dyn PredictorExplainer + '_> {
        Box::new(TreeExplainer::new(&self.features, &self.trees, weights))
    }

    fn is_monotonic(&self, get_direction: &dyn Fn(usize) -> i8, weights: &[f64]) -> bool {
        let directions = list_feature_directions(&self.features, get_direction);
        directions.is_empty()
            || weights[0] >= 0.0
                && self.trees.iter().all(|(splits, leaves)| {
                    is_tree_monotonic(splits, &directions, &self.trees.leaf_values[leaves])
                })
    }

    fn export_state(&self, state: &mut State) {
        write_forest(state, &self.features, &self.trees, self.n_outputs);
    }
}

pub fn read_forest(reader: &mut StateReader, levels: &[u32]) -> Result<Forest> {
    let features = read_features(reader, levels)?;
    let (trees, n_outputs) = read_trees(reader, features.len())?;
    Ok(Forest::new(features, trees, n_outputs))
}

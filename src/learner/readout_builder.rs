//! Collects the stacked learners' predictors and readout weights.

use std::sync::Arc;

use itertools::izip;
use ndarray::{Array2, s};

use super::predictor::Predictor;
use super::stacking_model::StackingModel;
use crate::linalg::Block;

pub struct ReadoutBuilder {
    /// Outputs x scaled inputs.
    pub input_weights: Array2<f64>,
    pub bias: Vec<f64>,
    /// Each with its weights, outputs x its own outputs.
    pub predictors: Vec<(Arc<dyn Predictor>, Array2<f64>)>,
}

impl ReadoutBuilder {
    pub fn new(n_inputs: usize, stacking: &StackingModel) -> Self {
        Self {
            input_weights: Array2::zeros((stacking.bias.len(), n_inputs)),
            bias: stacking.bias.iter().map(|&bias| bias.into()).collect(),
            predictors: Vec::new(),
        }
    }

    pub fn add_bias(&mut self, bias: impl IntoIterator<Item = f32>, weight: f32) {
        for (sum, bias) in izip!(&mut self.bias, bias) {
            *sum += f64::from(weight) * f64::from(bias);
        }
    }

    /// Adds `weight` times a linear model of `predictor`'s outputs, or else of the first scaled
    /// inputs. `terms` is outputs x terms, with the bias first.
    pub fn add_terms(
        &mut self,
        predictor: Option<Arc<dyn Predictor>>,
        terms: &Block<f32>,
        weight: f32,
    ) {
        self.add_bias(terms.view().iter().map(|row| row[0]), weight);
        let weights =
            Array2::from_shape_fn((terms.n_rows(), terms.width() - 1), |(output, term)| {
                f64::from(weight) * f64::from(terms.row(output)[1 + term])
            });
        match predictor {
            Some(predictor) => self.predictors.push((predictor, weights)),
            None => {
                self.input_weights.slice_mut(s![.., ..weights.ncols()]).scaled_add(1.0, &weights)
            }
        }
    }

    /// Adds `weight` times a predictor whose outputs are scores.
    pub fn add_scores(&mut self, predictor: Arc<dyn Predictor>, weight: f64) {
        let weights = Array2::eye(self.bias.len()) * weight;
        match self.predictors.iter_mut().find(|(known, _)| Arc::ptr_eq(known, &predictor)) {
            Some((_, sum)) => *sum += &weights,
            None => self.predictors.push((predictor, weights)),
        }
    }
}

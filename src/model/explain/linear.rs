//! Shapley values of the linear term: `weight * (input - mean)` for each input.

use ndarray::{Array1, Array2, ArrayViewMut2};

use crate::learner::ReferenceRows;
use crate::preprocess::Preprocessor;

pub struct LinearExplainer {
    /// Inputs x outputs.
    weights: Array2<f64>,
    means: Array1<f64>,
    columns: Vec<usize>,
}

impl LinearExplainer {
    /// `weights` is outputs x inputs.
    pub fn new(
        preprocessor: &Preprocessor,
        weights: Array2<f64>,
        reference: Option<&ReferenceRows>,
    ) -> Self {
        let mut means = Array1::zeros(preprocessor.n_inputs());
        if let Some(ReferenceRows { inputs, weights }) = reference {
            for (inputs, weight) in inputs.view().iter().zip(weights) {
                means.iter_mut().zip(inputs).for_each(|(mean, input)| *mean += weight * input);
            }
        } else if preprocessor.compression.is_none() {
            // With compression the mean is 0. Without it, the mean is the fill value.
            let mut missing = preprocessor.allocate_inputs(1);
            missing.row_mut(0)[..means.len()].fill(f64::NAN);
            preprocessor.scale_inputs(missing.view_mut());
            means.iter_mut().zip(missing.row(0)).for_each(|(mean, value)| *mean = *value);
        }
        let weights = weights.t().as_standard_layout().into_owned();
        Self { weights, means, columns: preprocessor.layout.source_columns().collect() }
    }

    pub fn compute_base(&self) -> Array1<f64> {
        self.means.dot(&self.weights)
    }

    /// Adds one row's contributions to `values`, which is columns x outputs.
    pub fn add_contributions(&self, inputs: &[f64], mut values: ArrayViewMut2<f64>) {
        for (input, (&column, mean)) in self.columns.iter().zip(&self.means).enumerate() {
            let delta = inputs[input] - mean;
            for output in 0..values.ncols() {
                values[[column, output]] += delta * self.weights[[input, output]];
            }
        }
    }
}

//! The readout: the linear layer from the inputs and predictor outputs to the score of each class.

use std::sync::{Arc, OnceLock};

use itertools::izip;

use super::sparse_readout::SparseReadout;
use super::weights::Weights;
use crate::linalg::{Block, Rows, RowsMut};
use crate::preprocess::Thalamic;
use crate::simd::{add_dot_products, kernel};

/// [`Weights`] with the subtraction of Eq. 7 precomputed, in the layout of the SIMD kernels.
#[derive(Debug, Clone)]
pub struct Readout {
    pub weights: Weights,
    pub thalamic: Thalamic,
    /// Whether any input has a nonzero linear weight.
    pub uses_inputs: bool,
    /// The net weights of the inputs (if `uses_inputs`) and the predictor outputs. If two classes
    /// have opposite weights, only the first has a row. They are f64, since large weights may
    /// cancel.
    net: Block<f64>,
    /// Empty if all are zero, as in every network with predictors.
    thalamic_weights: Vec<f64>,
    bias: Vec<f64>,
    /// Built on the first prediction for a sparse table.
    pub sparse_readout: OnceLock<Option<Arc<SparseReadout>>>,
}

impl Readout {
    /// The first `n_inputs` columns of `weights` belong to the inputs.
    pub fn new(weights: Weights, thalamic: Thalamic, n_inputs: usize) -> Self {
        let (n_classes, readout_width) = weights.orbitofrontal.dim();
        let mut thalamic_weights = weights.amygdala.column(readout_width).to_vec();
        if thalamic_weights.iter().all(|&weight| weight == 0.0) {
            thalamic_weights.clear();
        }
        let has_weight = |class| (0..n_inputs).any(|input| weights.net_weight(class, input) != 0.0);
        let uses_inputs = readout_width == n_inputs || (0..n_classes).any(has_weight);
        let first = if uses_inputs { 0 } else { n_inputs };
        let is_opposite = |column| weights.net_weight(0, column) == -weights.net_weight(1, column);
        let is_symmetric =
            n_classes == 2 && thalamic_weights.is_empty() && (0..readout_width).all(is_opposite);
        let n_rows = n_classes - usize::from(is_symmetric);
        let get_weight = |class, column| weights.net_weight(class, first + column);
        let net = Block::from_fn(n_rows, readout_width - first, get_weight);
        let bias = (&weights.amygdala_bias - &weights.orbitofrontal_bias).to_vec();
        let sparse_readout = OnceLock::new();
        Self { weights, thalamic, uses_inputs, net, thalamic_weights, bias, sparse_readout }
    }

    pub fn n_classes(&self) -> usize {
        self.bias.len()
    }

    /// Allocates the `buffer` of [`compute_scores`](Self::compute_scores) for `n_rows` rows.
    pub fn allocate_buffer(&self, n_rows: usize) -> Block<f64> {
        Block::zeros(n_rows, self.net.width())
    }

    /// Writes the score of each row and class (Eq. 5-7).
    pub fn compute_scores(
        &self,
        inputs: Rows<f64>,
        outputs: &[Rows<f32>],
        buffer: &mut Block<f64>,
        scores: &mut [f64],
    ) {
        let (n_classes, is_symmetric) = (self.n_classes(), self.net.n_rows() < self.n_classes());
        for (row, scores) in inputs.iter().zip(scores.chunks_exact_mut(n_classes)) {
            for (score, bias) in scores.iter_mut().zip(&self.bias) {
                *score = if is_symmetric { 0.0 } else { *bias };
            }
            if !self.thalamic_weights.is_empty() {
                let value = self.thalamic.reduce_stimuli(&row[..inputs.width()]);
                izip!(scores, &self.thalamic_weights)
                    .for_each(|(score, weight)| *score += weight * value);
            }
        }
        let features = if outputs.is_empty() {
            inputs
        } else {
            concatenate(
                self.uses_inputs.then_some(inputs),
                outputs,
                buffer.rows_mut(0..inputs.n_rows()),
            );
            buffer.rows(0..inputs.n_rows())
        };
        add_dot_products(features, self.net.view(), scores, n_classes);
        if is_symmetric {
            for scores in scores.as_chunks_mut().0 {
                *scores = [self.bias[0] + scores[0], self.bias[1] - scores[0]];
            }
        }
    }
}

kernel! {
    /// Writes each row's `inputs` and `outputs` to one row of `out`.
    fn concatenate[_simd: S](inputs: Option<Rows<'a, f64>>, outputs: &'a [Rows<'a, f32>], out: RowsMut<'a, f64>) {
        for (row, mut out) in out.iter().enumerate() {
            if let Some(inputs) = inputs {
                let lines = inputs.row(row).as_chunks::<8>().0;
                out.as_chunks_mut().0.iter_mut().zip(lines).for_each(|(out, line)| *out = *line);
                out = &mut out[inputs.width()..];
            }
            for block in outputs {
                let (target, rest) = out.split_at_mut(block.width());
                for (out, value) in target.iter_mut().zip(block.row(row)) {
                    *out = f64::from(*value);
                }
                out = rest;
            }
        }
    }
}

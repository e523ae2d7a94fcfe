//! Scores a sparse table from its stored entries, for a network that is linear in all its inputs.

use std::ops::Range;

use itertools::izip;

use super::weights::Weights;
use crate::data::Table;
use crate::error::Result;
use crate::preprocess::{MAX_SCALED_INPUT, Preprocessor, SparseBaseline, Thalamic};

/// With fewer columns, the dense path is as fast.
const MIN_COLUMNS: usize = 64;
/// Stored entries cancel the baseline, so a larger baseline would lose too much precision.
const MAX_BASELINE: f64 = 1e3;

#[derive(Debug)]
pub struct SparseReadout {
    baseline: SparseBaseline,
    /// The scores of the baseline, without the thalamic term.
    scores: Vec<f64>,
    /// The net weights, classes x (inputs, then the thalamic value).
    weights: Vec<f64>,
}

impl SparseReadout {
    /// Returns `None` unless each column is one input that is only scaled, as in the papers.
    pub fn new(preprocessor: &Preprocessor, readout: &Weights, thalamic: Thalamic) -> Option<Self> {
        let (n_inputs, levels) = (readout.orbitofrontal.ncols(), &preprocessor.layout.levels);
        let is_plain = n_inputs == levels.len() && levels.iter().all(|&count| count == 0);
        if !is_plain || n_inputs < MIN_COLUMNS || preprocessor.compression.is_some() {
            return None;
        }
        let thalamic_weights = readout.amygdala.column(n_inputs);
        let uses_thalamic = thalamic_weights.iter().any(|&weight| weight != 0.0);
        let thalamic = if uses_thalamic { thalamic } else { Thalamic::Mean };
        let baseline = SparseBaseline::new(preprocessor, thalamic, MAX_SCALED_INPUT);
        let (mut scores, mut weights) = (Vec::new(), Vec::new());
        for (class, bias) in
            (&readout.amygdala_bias - &readout.orbitofrontal_bias).iter().enumerate()
        {
            let net = (0..n_inputs).map(|input| readout.net_weight(class, input));
            scores.push(
                bias + net
                    .clone()
                    .zip(&baseline.inputs)
                    .map(|(net, input)| net * input)
                    .sum::<f64>(),
            );
            weights.extend(net.chain([thalamic_weights[class]]));
        }
        let is_accurate = baseline.inputs.iter().all(|value| value.abs() <= MAX_BASELINE);
        is_accurate.then_some(Self { baseline, scores, weights })
    }

    pub fn estimated_nanoseconds_per_row(&self, table: &dyn Table) -> usize {
        let density = table.density().unwrap_or(1.0);
        20 + (density * (3 * self.baseline.inputs.len() + self.weights.len()) as f64) as usize
    }

    /// Rows x classes.
    pub fn compute_scores(&self, table: &dyn Table, rows: Range<usize>) -> Result<Vec<f64>> {
        let (n_inputs, mut deltas, mut scores) =
            (self.baseline.inputs.len(), Vec::new(), Vec::new());
        for row in rows {
            let thalamic = self.baseline.read_deltas(table, row, &mut deltas)?;
            for (start, weights) in izip!(&self.scores, self.weights.chunks_exact(n_inputs + 1)) {
                let add = |sum, &(input, delta): &(usize, f64)| sum + delta * weights[input];
                scores.push(deltas.iter().fold(start + thalamic * weights[n_inputs], add));
            }
        }
        Ok(scores)
    }
}

//! Exact Shapley values of A_th, the maximum or minimum input, against one reference row.

use ndarray::{Array1, Array2, ArrayView1, ArrayViewMut2, Axis};

use crate::error::Result;
use crate::math::max;
use crate::preprocess::{Preprocessor, Thalamic};

pub struct ExtremumExplainer {
    /// 1 for the maximum; -1 for the minimum, since `min(x) = -max(-x)`.
    sign: f64,
    /// One for each output.
    weights: Array1<f64>,
    columns: Vec<usize>,
    /// The [`compute_maxima`] of the reference row.
    reference: Vec<f64>,
}

impl ExtremumExplainer {
    /// Returns `None` if `weights` are zero, or for the mean, which is added to `input_weights`.
    pub fn new(
        preprocessor: &Preprocessor,
        thalamic: Thalamic,
        weights: ArrayView1<f64>,
        input_weights: &mut Array2<f64>,
    ) -> Result<Option<Self>> {
        let sign = match thalamic {
            _ if weights.iter().all(|&weight| weight == 0.0) => return Ok(None),
            Thalamic::Max => 1.0,
            Thalamic::Min => -1.0,
            Thalamic::Mean => {
                *input_weights += &(&weights / preprocessor.n_inputs() as f64).insert_axis(Axis(1));
                return Ok(None);
            }
        };
        let mut inputs = preprocessor.allocate_inputs(1);
        preprocessor.transform_rows(&make_reference_row(preprocessor), 0..1, inputs.view_mut())?;
        let columns: Vec<_> = preprocessor.layout.source_columns().collect();
        let reference =
            compute_maxima(sign, inputs.row(0), &columns, preprocessor.layout.levels.len());
        Ok(Some(Self { sign, weights: weights.to_owned(), columns, reference }))
    }

    pub fn compute_base(&self) -> Array1<f64> {
        &self.weights * (self.sign * self.reference.iter().copied().fold(f64::NEG_INFINITY, max))
    }

    /// Adds one row's contributions to `values`, which is columns x outputs.
    pub fn add_contributions(&self, inputs: &[f64], mut values: ArrayViewMut2<f64>) {
        let explained = compute_maxima(self.sign, inputs, &self.columns, self.reference.len());
        for (column, value) in compute_max_shapley_values(&explained, &self.reference) {
            values.row_mut(column).scaled_add(self.sign * value, &self.weights);
        }
    }
}

/// NaN (imputed as the mean) in each numeric column, and the mode of each categorical column.
fn make_reference_row(preprocessor: &Preprocessor) -> Array2<f64> {
    let cells = preprocessor.layout.levels.iter().scan(0, |offset, &levels| {
        let frequencies = &preprocessor.fill_values[*offset..][..levels as usize];
        *offset += levels.max(1) as usize;
        Some(if levels == 0 { f64::NAN } else { crate::math::argmax(frequencies) as f64 })
    });
    Array1::from_iter(cells).insert_axis(Axis(0))
}

/// The maximum of `sign * input` over each column's inputs.
fn compute_maxima(sign: f64, inputs: &[f64], columns: &[usize], n_columns: usize) -> Vec<f64> {
    let mut maxima = vec![f64::NEG_INFINITY; n_columns];
    for (input, &column) in inputs.iter().zip(columns) {
        maxima[column] = max(maxima[column], sign * input);
    }
    maxima
}

/// Returns the players that affect `max(explained) - max(reference)`, with their Shapley values.
///
/// A maximum is the integral over thresholds of whether any player exceeds the threshold. If `up`
/// players exceed it only with their `explained` value, and `down` only with their `reference`
/// value, the former divide `1 / binomial(up + down, up)` equally, and the latter its negative.
fn compute_max_shapley_values(explained: &[f64], reference: &[f64]) -> Vec<(usize, f64)> {
    let pairs = explained.iter().zip(reference);
    let lower_bound = pairs.clone().map(|(a, b)| a.min(*b)).fold(f64::NEG_INFINITY, max);
    let upper_bounds = pairs.map(|(a, b)| a.max(*b)).enumerate();
    let mut players: Vec<_> = upper_bounds.filter(|(_, upper)| *upper > lower_bound).collect();
    players.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
    let direction = |player: usize| usize::from(explained[player] > reference[player]);

    let (mut counts, mut fraction) = ([0.0f64; 2], 1.0);
    let mut increments = Vec::with_capacity(players.len());
    for (rank, &(player, upper)) in players.iter().enumerate() {
        counts[direction(player)] += 1.0;
        fraction *= counts[direction(player)] / (rank + 1) as f64;
        let area = fraction * (upper - players.get(rank + 1).map_or(lower_bound, |next| next.1));
        increments.push([-area / counts[0].max(1.0), area / counts[1].max(1.0)]);
    }
    let mut totals = [0.0; 2];
    for ((player, value), increment) in players.iter_mut().zip(increments).rev() {
        totals = [totals[0] + increment[0], totals[1] + increment[1]];
        *value = totals[direction(*player)];
    }
    players
}

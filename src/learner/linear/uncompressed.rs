//! Numeric inputs without tail compression or clipping, for targets that are linear in raw columns.

use itertools::izip;
use ndarray::{Array1, Array2};

use super::params::{EXTRAPOLATED_RANGES, MIN_UNCOMPRESSED_SIGNIFICANCE};
use super::predictor::LinearPredictor;
use super::terms::{LinearColumn, LinearTerms};
use crate::learner::base::TrainingSet;
use crate::linalg::Block;
use crate::math::exp_f32;
use crate::preprocess::{ColumnRange, Preprocessor, Scores, compute_half_range};
use crate::simd::{CoefficientView, add_matrix_product, kernel};

/// Scaling down by this factor makes asinh linear to within rounding.
const LINEAR_SCALE: f64 = 1e-5;
/// The number of chunks in the score test.
const TESTED_CHUNKS: usize = 3;

/// The inputs of numeric columns that have more than two values, each with its column.
pub fn list_continuous_inputs(data: &TrainingSet) -> Vec<(usize, usize)> {
    let layout = &data.preprocessor.layout;
    let n_own = layout.n_inputs() - layout.lookups.len() - layout.indicator_columns.len();
    let is_continuous = |&(input, column): &(usize, usize)| {
        let ColumnRange { n_at_low, n_at_high, n_missing, .. } = data.column_ranges[column];
        layout.levels[column] == 0
            && n_at_low + n_at_high + n_missing < data.source.n_rows()
            && data.preprocessor.scaling.scale[input] > 0.0
            && data
                .preprocessor
                .compression
                .as_ref()
                .is_some_and(|affine| affine.scale[input] > 0.0)
    };
    layout.source_columns().enumerate().take(n_own).filter(is_continuous).collect()
}

/// A score test of whether `model`'s mean `weights` would fit better on uncompressed `inputs`.
pub fn is_compression_harmful(
    data: &TrainingSet,
    inputs: &[(usize, usize)],
    weights: &Block<f32>,
    scores: &Scores,
) -> bool {
    let (sample, Some(compression)) = (data.scaled_sample, &data.preprocessor.compression) else {
        return false;
    };
    // For each output, sums over the rows of products of 1, the score and the uncompressed score.
    let mut sums =
        vec![(Array2::<f64>::zeros((3, 3)), Array1::<f64>::zeros(3)); sample.n_outputs()];
    let mut squares = 0.0;
    for (index, chunk, scores) in izip!(0..TESTED_CHUNKS, &sample.chunks, scores) {
        let mut values = Block::zeros(inputs.len(), chunk.rows.len());
        for (&(input, _), out) in izip!(inputs, values.view_mut().iter()) {
            let (center, scale) =
                (compression.center[input] as f32, compression.scale[input] as f32);
            decompress(sample.input(index, input), center, scale, out);
        }
        let selected = Block::from_fn(weights.n_rows(), inputs.len(), |output, at| {
            weights.row(output)[1 + inputs[at].0]
        });
        let mut uncompressed = Block::zeros(weights.n_rows(), chunk.rows.len());
        add_matrix_product(
            CoefficientView::from_sum_major(selected.view()),
            values.view(),
            uncompressed.view_mut(),
        );
        let (mut gradients, mut hessians) = (scores.clone(), scores.clone());
        sample.objective.compute_derivatives(
            scores.view().as_slice(),
            chunk.get_targets(None),
            gradients.view_mut().into_slice(),
            hessians.view_mut().into_slice(),
        );
        for (output, (gram, products)) in sums.iter_mut().enumerate() {
            let rows = izip!(
                scores.row(output),
                uncompressed.row(output),
                gradients.row(output),
                hessians.row(output)
            );
            for (&score, &other, &gradient, &hessian) in rows {
                let terms = [1.0, f64::from(score), f64::from(other)];
                for (a, b) in itertools::iproduct!(0..3, 0..3) {
                    gram[[a, b]] += f64::from(hessian) * terms[a] * terms[b];
                }
                izip!(&mut *products, terms)
                    .for_each(|(sum, term)| *sum += f64::from(gradient) * term);
                squares += f64::from(gradient * gradient);
            }
        }
    }
    let dispersion = squares / sums.iter().map(|(gram, _)| gram[[0, 0]]).sum::<f64>();
    let explained = sums.into_iter().map(|(mut gram, mut products)| {
        // Gaussian elimination leaves the part of the last term that the first two do not span.
        for (pivot, row) in [(0, 1), (0, 2), (1, 2)] {
            let factor = gram[[row, pivot]] / gram[[pivot, pivot]].max(1e-30);
            products[row] -= factor * products[pivot];
            (0..3).for_each(|column| gram[[row, column]] -= factor * gram[[pivot, column]]);
        }
        products[2].max(0.0).powi(2) / gram[[2, 2]].max(1e-30)
    });
    explained.sum::<f64>() / dispersion
        > f64::from(MIN_UNCOMPRESSED_SIGNIFICANCE) + sample.n_outputs() as f64
}

kernel! {
    /// Inverts the compression of one input, keeping its slope at the median.
    fn decompress[_simd: S](values: &'a [f32], center: f32, scale: f32, out: &'a mut [f32]) {
        for (out, value) in izip!(out, values) {
            let compressed = value / scale + center;
            let decay = exp_f32::<S>(-compressed.abs());
            *out = (0.5 * scale * (1.0 / decay - decay)).copysign(compressed);
        }
    }
}

/// The default preprocessor, with `inputs` standardized instead of compressed.
pub fn build_uncompressed_preprocessor(
    data: &TrainingSet,
    inputs: &[(usize, usize)],
) -> Preprocessor {
    let (sample, mut preprocessor) = (data.scaled_sample, data.preprocessor.clone());
    let Preprocessor {
        scaling,
        compression: Some(compression),
        clip_range: Some([lows, highs]),
        ..
    } = &mut preprocessor
    else {
        return preprocessor;
    };
    let n_rows = sample.chunks.iter().take(TESTED_CHUNKS).map(|chunk| chunk.rows.len()).sum();
    let weights = Array1::from_iter(sample.rows[..n_rows].iter().map(|row| f64::from(row.weight)));
    for &(input, _) in inputs {
        let (center, scale) = (compression.center[input], compression.scale[input]);
        let values = sample
            .chunks
            .iter()
            .enumerate()
            .take(TESTED_CHUNKS)
            .flat_map(|(index, chunk)| &sample.input(index, input)[..chunk.rows.len()]);
        let values =
            Array1::from_iter(values.map(|&value| (f64::from(value) / scale + center).sinh()));
        let deviation = values.std(0.0).max(1e-3);
        scaling.scale[input] *= LINEAR_SCALE / deviation;
        compression.center[input] =
            LINEAR_SCALE * values.dot(&weights) / weights.sum().max(f64::MIN_POSITIVE) / deviation;
        compression.scale[input] = LINEAR_SCALE.recip();
        let margin = 2.0 * EXTRAPOLATED_RANGES * compute_half_range(lows[input], highs[input]);
        (lows[input], highs[input]) =
            ((lows[input] - margin).max(f64::MIN), (highs[input] + margin).min(f64::MAX));
    }
    preprocessor
}

/// Moves the `weights` of `inputs`, outputs x terms, into a predictor of the raw columns.
pub fn extract_predictor(
    data: &TrainingSet,
    preprocessor: &Preprocessor,
    inputs: &[(usize, usize)],
    weights: &mut Block<f32>,
) -> LinearPredictor {
    let Preprocessor {
        layout,
        scaling,
        compression: Some(compression),
        clip_range: Some([lows, highs]),
        ..
    } = preprocessor
    else {
        unreachable!("the default preprocessor clips and compresses")
    };
    let columns = inputs.iter().map(|&(input, column)| LinearColumn {
        column: data.to_table_column(column),
        n_codes: 0,
        center: scaling.center[input],
        scale: scaling.scale[input],
        low: lows[input],
        high: highs[input],
        sentinel: layout
            .sentinels
            .iter()
            .find(|pair| pair.0 as usize == column)
            .map_or(LinearColumn::NO_SENTINEL, |pair| pair.1),
    });
    let n_columns = data.selection.map_or(layout.levels.len(), |selection| selection.indices.len());
    let mut own = Array2::zeros((inputs.len(), weights.n_rows()));
    for (weights, own) in izip!(weights.view_mut().iter(), own.columns_mut()) {
        for (&(input, _), own) in izip!(inputs, own) {
            *own = std::mem::take(&mut weights[1 + input]) / LINEAR_SCALE as f32;
            weights[0] -= *own * compression.center[input] as f32;
        }
    }
    let moments = inputs
        .iter()
        .map(|&(input, _)| [compression.center[input] as f32, LINEAR_SCALE.powi(2) as f32]);
    LinearPredictor::new(
        LinearTerms::new(columns.collect(), n_columns),
        own,
        Vec::from_iter(moments).into(),
    )
}

//! Automatic relevance determination: per-input kernel weights from the gradients of pilot fits.

use crate::rng::hash_u64;

use super::leave_one_out::compute_chunk_loo_scores;

use super::params::NOISE_CEILING_FACTOR;

use std::ops::Range;

use itertools::izip;

use super::kernel::{Kernel, KernelShape, apply_kernel};
use super::params::{
    PILOT_INVERSE_LENGTH_SCALE, PILOT_RIDGE, PRUNED_DISTANCE_FRACTION, STUMP_GAIN_OFFSET,
};
use super::ridge::KernelRidge;
use crate::data::split_range;
use crate::error::Result;
use crate::linalg::{Block, Rows};
use crate::math::{max, min};
use crate::parallel::Runner;
use crate::preprocess::ScaledSample;
use crate::simd::{CoefficientView, add_matrix_product, compute_distances, kernel, sum_squares};

/// Input gradients are computed on at most this many chunks.
const MAX_GRADIENT_CHUNKS: usize = 8;
/// The number of equal-width bins whose edges are a decision stump's candidate thresholds.
const N_STUMP_BINS: usize = 32;

pub struct InputRelevance {
    /// The root mean square gradient of the scores by each input; the largest is 1.
    gradient_norms: Vec<f32>,
    /// Each input's univariate relevance; the largest is 1.
    stump_scores: Vec<f32>,
    standard_deviations: Vec<f32>,
    /// The exponent of `gradient_norms` at full relevance. They depend on the targets, so with few
    /// rows per input they overfit in a way that leave-one-out cannot detect.
    max_exponent: f32,
}

impl InputRelevance {
    /// The initial estimate, for pilot fits with `n_centers` centers.
    pub fn new(scaled_sample: &ScaledSample, n_centers: usize, runner: &Runner) -> Result<Self> {
        let (n_rows, n_inputs) =
            (scaled_sample.effective_rows as f32, scaled_sample.n_inputs() as f32);
        let reliability = n_rows / (n_rows + 10.0 * n_inputs + 300.0);
        let power = (1.0 - reliability) * (n_rows / 1500.0).min(1.0);
        // With more inputs than centers, gradients alone would miss a few informative inputs.
        let stump_scores = match scaled_sample.n_inputs() > n_centers {
            true => compute_stump_scores(scaled_sample, power, runner)?,
            false => vec![1.0; scaled_sample.n_inputs()],
        };
        let standard_deviations =
            scaled_sample.compute_variances().into_iter().map(f32::sqrt).collect();
        let (gradient_norms, max_exponent) = (stump_scores.clone(), 1.2 * reliability);
        Ok(Self { gradient_norms, stump_scores, standard_deviations, max_exponent })
    }

    /// Fits a pilot model with the current `gradient_norms` as weights, then recomputes them.
    pub fn update_from_pilot(
        &mut self,
        scaled_sample: &ScaledSample,
        n_centers: usize,
        runner: &Runner,
    ) -> Result<()> {
        let weights = self.gradient_norms.clone();
        let kernel =
            self.build_weighted_kernel(weights, KernelShape::Matern, PILOT_INVERSE_LENGTH_SCALE);
        let parameters = (&kernel, PILOT_RIDGE);
        let ridge = KernelRidge::with_first_rows_as_centers(
            scaled_sample,
            parameters,
            n_centers,
            None,
            runner,
        )?;
        let weights = &ridge.solve_weights();
        let mut squares = sum_squared_gradients(&ridge, weights, runner)?;
        let null_squares =
            sum_squared_gradients(&ridge, &solve_for_noise(&ridge, weights), runner)?;
        self.pool_insignificant(&mut squares, &null_squares, &kernel);
        let largest = squares.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        self.gradient_norms =
            squares.iter().map(|square| (square / largest + 1e-8).sqrt() as f32).collect();
        Ok(())
    }

    /// Removes the differences among `squares` that noise could cause. A kernel that followed them
    /// would fit the noise of all rows, and its out-of-fold scores would be optimistic.
    fn pool_insignificant(&self, squares: &mut [f64], null_squares: &[f64], kernel: &Kernel) {
        // What each input's squared gradient is proportional to, if no input has an effect.
        let units = izip!(&kernel.relevance_weights, &self.standard_deviations)
            .map(|(&weight, &deviation)| f64::from(weight * weight * deviation).powi(2) + 1e-60);
        let units = Vec::from_iter(units);
        let null_ratios = izip!(null_squares, &units).map(|(square, unit)| square / unit);
        let ceiling = NOISE_CEILING_FACTOR * null_ratios.fold(0.0, f64::max);
        let clipped = izip!(&*squares, &units).map(|(square, unit)| (square / unit).min(ceiling));
        let pooled = clipped.sum::<f64>() / units.len() as f64;
        for (square, unit) in izip!(squares, units) {
            *square = pooled * unit + (*square - ceiling * unit).max(0.0);
        }
    }

    /// An `exponent` of 0 gives uniform input weights, and 1 applies the relevance fully.
    /// `inverse_length_scale` is for points with a total variance of 1.
    pub fn build_kernel(
        &self,
        exponent: f32,
        shape: KernelShape,
        inverse_length_scale: f32,
    ) -> Kernel {
        let weights = izip!(&self.gradient_norms, &self.stump_scores)
            .map(|(norm, score)| (norm.powf(self.max_exponent) * score).powf(exponent));
        let mut kernel = self.build_weighted_kernel(weights.collect(), shape, inverse_length_scale);
        // Prune inputs that contribute little to distances, since each costs the same time.
        let power = if shape == KernelShape::Matern { 2 } else { 1 };
        let contributions: Vec<_> = izip!(&kernel.relevance_weights, &self.standard_deviations)
            .map(|(weight, deviation)| (weight * deviation).powi(power))
            .collect();
        let mut sorted = contributions.clone();
        sorted.sort_unstable_by(f32::total_cmp);
        let mut remaining = PRUNED_DISTANCE_FRACTION * contributions.iter().sum::<f32>();
        let threshold = sorted.into_iter().find(|contribution| {
            remaining -= contribution;
            remaining < 0.0
        });
        kernel.inputs.retain(|&input| contributions[input as usize] >= threshold.unwrap_or(0.0));
        kernel.relevance_weights =
            kernel.inputs.iter().map(|&input| kernel.relevance_weights[input as usize]).collect();
        kernel
    }

    fn build_weighted_kernel(
        &self,
        mut weights: Vec<f32>,
        shape: KernelShape,
        inverse_length_scale: f32,
    ) -> Kernel {
        let pairs = izip!(&weights, &self.standard_deviations);
        let scaled_deviations = Vec::from_iter(pairs.map(|(weight, deviation)| weight * deviation));
        let norm = (sum_squares(&scaled_deviations) as f32).max(1e-12).sqrt();
        weights.iter_mut().for_each(|weight| *weight /= norm);
        // These factors give the two shapes similar effective widths.
        let shape_factor = match shape {
            KernelShape::Matern => 1.7,
            KernelShape::Exponential => {
                0.9 * norm / scaled_deviations.iter().sum::<f32>().max(1e-6)
            }
        };
        let inputs = (0..weights.len() as u32).collect();
        Kernel {
            inputs,
            relevance_weights: weights,
            shape,
            inverse_length_scale: inverse_length_scale * shape_factor,
        }
    }
}

/// The weights for targets of pure noise: the leave-one-out residuals, with random signs.
fn solve_for_noise(ridge: &KernelRidge, weights: &Block<f32>) -> Block<f32> {
    ridge.solve_for_targets(|chunk| {
        let targets = ridge.scaled_sample.compute_regression_targets(chunk);
        let scores = compute_chunk_loo_scores(ridge, chunk, weights);
        let rows = &ridge.scaled_sample.chunks[chunk].rows;
        Block::from_fn(targets.n_rows(), rows.len(), |output, row| {
            let sign = if hash_u64((rows.start + row) as u64) & 1 == 0 { 1.0 } else { -1.0 };
            sign * (targets.row(output)[row] - scores.row(output)[row])
        })
    })
}

/// Each input's stump gain in excess of noise, divided by the largest and raised to `power`.
fn compute_stump_scores(
    scaled_sample: &ScaledSample,
    power: f32,
    runner: &Runner,
) -> Result<Vec<f32>> {
    // The expected maximum gain among `n_inputs` inputs of pure noise.
    let (n_inputs, n_outputs) = (scaled_sample.n_inputs() as f32, scaled_sample.n_outputs() as f32);
    let noise_gain = 1.0 + (2.0 * n_inputs.ln() + 4.0) / n_outputs.powf(0.6);
    let mut gains = compute_stump_gains(scaled_sample, runner)?;
    gains.iter_mut().for_each(|gain| *gain = STUMP_GAIN_OFFSET + (*gain - noise_gain).max(0.0));
    let max_gain = gains.iter().copied().fold(0.0, f32::max);
    Ok(gains.iter().map(|gain| (gain / max_gain).powf(power)).collect())
}

/// The squared error that each input's best decision stump removes, in units of target variance.
fn compute_stump_gains(scaled_sample: &ScaledSample, runner: &Runner) -> Result<Vec<f32>> {
    // Each row's weight, followed by its weighted, centered targets.
    let (width, total) = (1 + scaled_sample.n_outputs(), scaled_sample.effective_rows as f32);
    let margins = scaled_sample.objective.make_surrogates();
    let means = Vec::from_iter(margins.iter().map(|margin| {
        let rows = scaled_sample.rows.iter();
        rows.map(|row| row.weight * margin.regression_target(row.target)).sum::<f32>() / total
    }));
    let (mut row_values, mut total_squares) = (Vec::new(), 1e-9);
    for row in &scaled_sample.rows {
        let targets = izip!(&margins, &means)
            .map(|(margin, mean)| margin.regression_target(row.target) - mean);
        total_squares += row.weight * targets.clone().map(|target| target * target).sum::<f32>();
        row_values.extend([1.0].into_iter().chain(targets).map(|target| row.weight * target));
    }
    let compute_best_gain = |input: usize| {
        let values = || {
            let chunks = scaled_sample.chunks.iter().enumerate();
            chunks.flat_map(|(index, chunk)| &scaled_sample.input(index, input)[..chunk.rows.len()])
        };
        let (low, high) = values()
            .fold((f32::MAX, f32::MIN), |(low, high), &value| (min(value, low), max(value, high)));
        let scale = 0.9999 * N_STUMP_BINS as f32 / (high - low).max(1e-4);
        let mut bins = vec![0.0; N_STUMP_BINS * width];
        let mut rows = row_values.chunks_exact(width);
        values().for_each(|value| {
            let sums = &mut bins[((value - low) * scale) as u32 as usize * width..][..width];
            izip!(sums, rows.next().unwrap_or_default()).for_each(|(sum, term)| *sum += term);
        });
        (width..bins.len()).for_each(|index| bins[index] += bins[index - width]);
        let compute_gain = |below: &[f32]| {
            below[1..].iter().map(|sum| sum * sum).sum::<f32>() * total
                / ((below[0] + 0.5) * (total - below[0] + 0.5).max(0.5))
        };
        bins.chunks_exact(width).map(compute_gain).fold(0.0, f32::max) * total / total_squares
    };
    let tasks = split_range(0..scaled_sample.n_inputs(), 1 + 20_000 / row_values.len());
    let estimated_nanoseconds = row_values.len() * scaled_sample.n_inputs();
    let run_task = |inputs: Range<usize>| Ok(Vec::from_iter(inputs.map(compute_best_gain)));
    Ok(runner.map(tasks, estimated_nanoseconds, run_task)?.concat())
}

/// For each input, the sum over rows of the squared gradient of the true class's score, up to a
/// common factor. The kernel must be [`KernelShape::Matern`], on all inputs.
fn sum_squared_gradients(
    ridge: &KernelRidge,
    weights: &Block<f32>,
    runner: &Runner,
) -> Result<Vec<f64>> {
    let (chunks, n_inputs) = (&ridge.scaled_sample.chunks, ridge.scaled_sample.n_inputs());
    let center_weights = Block::from_fn(weights.n_rows(), ridge.n_centers(), |output, center| {
        weights.row(output)[1 + center]
    });
    let n_chunks = MAX_GRADIENT_CHUNKS.min(chunks.len());
    let n_rows = chunks[n_chunks - 1].rows.end;
    let estimated_nanoseconds = n_rows * ridge.n_centers() * (n_inputs + 10) / 20;
    let chunk_sums = runner.map(0..n_chunks, estimated_nanoseconds, |chunk| {
        Ok(sum_chunk_squared_gradients(ridge, &center_weights, chunk))
    })?;
    Ok((0..n_inputs).map(|input| chunk_sums.iter().map(|sums| sums[input]).sum()).collect())
}

/// The Matern kernel's gradient by a point is proportional to `exp(-r) (center - point)`.
fn sum_chunk_squared_gradients(
    ridge: &KernelRidge,
    weights: &Block<f32>,
    chunk: usize,
) -> Vec<f64> {
    let KernelRidge { scaled_sample, kernel, centers, .. } = ridge;
    let (n_centers, n_inputs) = (centers.n_rows(), centers.width());
    let n_rows = scaled_sample.chunks[chunk].rows.len();
    let mut decay = Block::zeros(n_centers, n_rows);
    let points = &kernel.compute_chunk_points(scaled_sample, chunk);
    compute_distances(KernelShape::Matern.metric(), centers.view(), points, decay.view_mut());
    sqrt_in_place(decay.view_mut().into_slice());
    apply_kernel(
        KernelShape::Exponential,
        kernel.inverse_length_scale,
        decay.view_mut().into_slice(),
    );

    // Multiclass scores sum to a constant, so weighting them by a row's targets selects its class.
    let (mut coefficients, mut targets) =
        (Block::zeros(n_centers, n_rows), scaled_sample.compute_regression_targets(chunk));
    for targets in targets.view_mut().iter() {
        let rows = targets.iter_mut().zip(&scaled_sample.chunks[chunk].weights);
        rows.for_each(|(target, weight)| *target = weight.sqrt().copysign(*target));
    }
    add_matrix_product(
        CoefficientView::from_row_major(weights.view()),
        targets.view(),
        coefficients.view_mut(),
    );
    let totals = multiply_and_sum_columns(&mut coefficients, decay.view());
    let mut gradients = Block::zeros(n_inputs, n_rows);
    add_matrix_product(
        CoefficientView::from_row_major(centers.view()),
        coefficients.view(),
        gradients.view_mut(),
    );

    let sums = izip!(0.., &kernel.relevance_weights, gradients.view_mut().iter()).map(
        |(input, weight, row)| {
            for (gradient, value, total) in
                izip!(&mut *row, scaled_sample.input(chunk, input), &totals)
            {
                *gradient = (*gradient - total * value * weight) * weight;
            }
            sum_squares(row)
        },
    );
    sums.collect()
}

kernel! {
    fn sqrt_in_place[_simd: S](values: &'a mut [f32]) {
        for value in values {
            *value = value.sqrt();
        }
    }
}

kernel! {
    /// Multiplies `values` by `factors` elementwise, and returns the column sums.
    fn multiply_and_sum_columns[_simd: S](values: &'a mut Block<f32>, factors: Rows<'a, f32>) -> Vec<f32> {
        let mut totals = vec![0.0; factors.stride()];
        for (values, factors) in values.view_mut().iter().zip(factors.iter()) {
            for ((value, factor), total) in values.iter_mut().zip(factors).zip(&mut totals) {
                *value *= factor;
                *total += *value;
            }
        }
        totals
    }
}

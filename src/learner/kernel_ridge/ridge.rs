//! Nystrom kernel ridge on a [`DesignMatrix`], whose Cholesky factor grows as centers are added.

use itertools::izip;

use super::kernel::Kernel;
use super::predictor::KernelPredictor;
use crate::error::Result;
use crate::linalg::{Block, Cholesky, RowsMut};
use crate::optimize::PreconditionedPenalty;
use crate::parallel::Runner;
use crate::preprocess::{DesignMatrix, Panel, ScaledSample};
use crate::simd::{Centers, CoefficientView, add_matrix_product, kernel, sum_column_squares};

/// A design matrix F, a penalty matrix R, and the Cholesky factor of `F W F' + R`.
pub struct KernelRidge<'a> {
    pub scaled_sample: &'a ScaledSample<'a>,
    pub kernel: Kernel,
    /// The bias term, then one term per center.
    pub design: DesignMatrix,
    pub centers: Block<f32>,
    /// Approximate term means. Subtracting them keeps the f32 Gram matrix accurate.
    means: Vec<f32>,
    strength: f32,
    /// `strength` times the centers' kernel matrix, which penalizes the RKHS norm of the scores.
    penalty: Block<f32>,
    factor: Cholesky,
    /// W, for the leading chunks or all. Unless it equals the sample weights, the factor is only a
    /// preconditioner.
    row_weights: Vec<Vec<f32>>,
}

impl<'a> KernelRidge<'a> {
    /// Starts with no terms.
    pub fn new(
        scaled_sample: &'a ScaledSample,
        kernel: &Kernel,
        strength: f32,
        row_weights: Vec<Vec<f32>>,
    ) -> Self {
        let (kernel, centers) = (kernel.clone(), Block::zeros(0, kernel.inputs.len()));
        let ((design, means, factor), penalty) = (Default::default(), Block::zeros(0, 0));
        Self {
            scaled_sample,
            kernel,
            design,
            centers,
            means,
            strength,
            penalty,
            factor,
            row_weights,
        }
    }

    /// For least squares on all folds but `validation_fold`.
    pub fn with_first_rows_as_centers(
        scaled_sample: &'a ScaledSample,
        (kernel, strength): (&Kernel, f32),
        n_centers: usize,
        validation_fold: Option<usize>,
        runner: &Runner,
    ) -> Result<Self> {
        let chunks = scaled_sample.chunks.iter();
        let row_weights = chunks.map(|chunk| chunk.training_weights(validation_fold).to_vec());
        let mut ridge = Self::new(scaled_sample, kernel, strength, row_weights.collect());
        let centers =
            kernel.compute_points(scaled_sample, 0..n_centers.min(scaled_sample.n_rows()));
        ridge.add_centers(&centers, runner)?;
        Ok(ridge)
    }

    pub fn n_centers(&self) -> usize {
        self.centers.n_rows()
    }

    pub fn add_centers(&mut self, points: &Block<f32>, runner: &Runner) -> Result<()> {
        let (scaled_sample, kernel, n_old) = (self.scaled_sample, &self.kernel, self.n_centers());
        let n_centers = n_old + points.n_rows();
        self.centers = self.centers.resized(n_centers, points.width());
        self.centers
            .rows_mut(n_old..n_centers)
            .into_slice()
            .copy_from_slice(points.view().as_slice());
        let mut kernel_values = Block::zeros(points.n_rows(), n_centers);
        let packed_centers = Centers::new(points.width(), self.centers.view().iter());
        kernel.compute_matrix(points.view(), &packed_centers, kernel_values.view_mut());
        self.penalty = self.penalty.resized(1 + n_centers, 1 + n_centers);
        for (center, kernel_values) in (n_old..).zip(kernel_values.view().iter()) {
            self.means.push(crate::math::sum(&kernel_values[..n_centers]) / n_centers as f32);
            let row = &mut self.penalty.row_mut(1 + center)[1..=n_centers];
            izip!(row, kernel_values).for_each(|(out, value)| *out = self.strength * value);
        }
        for center in 0..n_old {
            let row = &mut self.penalty.row_mut(1 + center)[1 + n_old..];
            for (out, values) in izip!(row, kernel_values.view().iter()) {
                *out = self.strength * values[center];
            }
        }

        let (terms, means) = (self.design.n_terms()..1 + n_centers, &self.means[n_old..]);
        let estimated_nanoseconds =
            scaled_sample.n_rows() * terms.len() * (points.width() + 30) / 50;
        let chunks = scaled_sample.chunks.iter().enumerate();
        let values = runner.map(chunks, estimated_nanoseconds, |(index, chunk)| {
            let mut values = Block::zeros(terms.len(), chunk.rows.len());
            let center_terms = terms.len() - means.len()..terms.len();
            values.rows_mut(0..center_terms.start).into_slice().fill(1.0);
            let chunk_points = &kernel.compute_chunk_points(scaled_sample, index);
            kernel.compute_matrix(
                points.view(),
                chunk_points,
                values.rows_mut(center_terms.clone()),
            );
            subtract_means(means, values.rows_mut(center_terms));
            Ok(values)
        })?;
        self.design.panels.push(Panel { terms, values });
        let panel = self.design.panels.len() - 1;
        let border =
            self.design.compute_gram(panel, &self.row_weights, runner, |columns, gram| {
                for (gram, penalty) in gram.view_mut().iter().zip(self.penalty.view().iter()) {
                    izip!(gram, &penalty[columns.clone()])
                        .for_each(|(sum, penalty)| *sum += penalty);
                }
                self.factor.solve_lower_columns(gram.view_mut());
            })?;
        self.factor.extend(&border)
    }

    /// The least-squares weights, outputs x terms.
    pub fn solve_weights(&self) -> Block<f32> {
        self.solve_for_targets(|chunk| self.scaled_sample.compute_regression_targets(chunk))
    }

    /// Like `solve_weights`, for other targets: outputs x rows for each chunk.
    pub fn solve_for_targets(
        &self,
        mut get_targets: impl FnMut(usize) -> Block<f32>,
    ) -> Block<f32> {
        let mut sums = vec![0.0; self.design.n_terms() * self.scaled_sample.n_outputs()];
        for (chunk, row_weights) in self.row_weights.iter().enumerate() {
            let mut targets = get_targets(chunk);
            for targets in targets.view_mut().iter() {
                izip!(targets, row_weights).for_each(|(target, weight)| *target *= weight);
            }
            self.design.add_gradient_sums(chunk, targets.view(), &mut sums);
        }
        let mut weights = self.design.transpose_sums(&sums);
        self.factor.solve(weights.view_mut());
        weights
    }

    /// The hat matrix's diagonal for one chunk, from 0 to 1.
    pub fn compute_leverages(&self, chunk: usize) -> Vec<f32> {
        let mut whitened =
            Block::zeros(self.design.n_terms(), self.scaled_sample.chunks[chunk].rows.len());
        for panel in &self.design.panels {
            let out = whitened.rows_mut(panel.terms.clone()).into_slice();
            out.copy_from_slice(panel.values[chunk].view().as_slice());
        }
        self.factor.solve_lower_columns(whitened.view_mut());
        let squares = sum_column_squares(whitened.view());
        izip!(&squares, &self.row_weights[chunk]).map(|(square, weight)| square * weight).collect()
    }

    pub fn to_predictor(&self) -> KernelPredictor {
        let centers = Centers::new(self.centers.width(), self.centers.view().iter());
        KernelPredictor::new(self.kernel.clone(), centers)
    }

    /// Converts gradients by the weights of raw kernel values to those of the centered terms.
    pub fn center_gradients(&self, gradients: &mut Block<f32>) {
        for (bias, gradients) in gradients.view_mut().iter().filter_map(<[f32]>::split_first_mut) {
            izip!(gradients, &self.means).for_each(|(gradient, mean)| *gradient -= mean * *bias);
        }
    }

    /// Converts weights of the centered terms to weights of raw kernel values.
    pub fn uncenter_weights(&self, mut weights: Block<f32>) -> Block<f32> {
        for weights in weights.view_mut().iter() {
            let products = izip!(&weights[1..], &self.means)
                .map(|(&weight, &mean)| f64::from(weight) * f64::from(mean));
            weights[0] -= products.sum::<f64>() as f32;
        }
        weights
    }
}

impl PreconditionedPenalty for KernelRidge<'_> {
    fn compute_gradient(&self, weights: &Block<f32>) -> Block<f32> {
        let mut product = Block::zeros(weights.n_rows(), weights.width());
        add_matrix_product(
            CoefficientView::from_sum_major(weights.view()),
            self.penalty.view(),
            product.view_mut(),
        );
        product
    }

    fn solve_lower(&self, vectors: RowsMut<f32>) {
        self.factor.solve_lower(vectors);
    }

    fn solve_upper(&self, vectors: RowsMut<f32>) {
        self.factor.solve_upper(vectors);
    }
}

kernel! {
    fn subtract_means[_simd: S](means: &'a [f32], center_terms: RowsMut<'a, f32>) {
        for (kernel_values, mean) in center_terms.iter().zip(means) {
            for value in kernel_values {
                *value -= mean;
            }
        }
    }
}

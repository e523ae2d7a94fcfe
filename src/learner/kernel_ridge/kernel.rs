//! Kernel functions.

use std::f32::consts::{LN_2, LOG2_E};

use itertools::izip;

use crate::linalg::{Block, Rows, RowsMut};
use crate::math::{exp2_f32, fma, max, precise_exp2_f32};
use crate::preprocess::ScaledSample;
use crate::simd::{Centers, Metric, SimdFloat, compute_distances, kernel};

/// Lower bound on the base-2 exponent of a kernel value. It prevents subnormal products.
const MIN_EXPONENT: f32 = -40.0;

/// The kernel as a function of the scaled distance `r`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KernelShape {
    /// `(1 + r) exp(-r)` on Euclidean distance.
    Matern = 0,
    /// `exp(-r)` on Manhattan distance.
    Exponential = 1,
}

impl KernelShape {
    pub const ALL: [Self; 2] = [Self::Matern, Self::Exponential];

    pub fn metric(self) -> Metric {
        match self {
            Self::Matern => Metric::SquaredEuclidean,
            Self::Exponential => Metric::Manhattan,
        }
    }
}

kernel! {
    /// Replaces distances by kernel values, with `r = inverse_length_scale * distance`.
    pub fn apply_kernel[_simd: S](shape: KernelShape, inverse_length_scale: f32, cells: &'a mut [f32]) {
        let rate = -inverse_length_scale * LOG2_E;
        match shape {
            KernelShape::Matern => {
                for cell in cells {
                    let exponent = max(cell.sqrt() * rate, MIN_EXPONENT);
                    // Matern kernels get large weights that cancel, which amplifies rounding
                    // errors.
                    let decay = precise_exp2_f32::<S>(exponent);
                    *cell = fma::<S, _>(exponent * -LN_2, decay, decay);
                }
            }
            KernelShape::Exponential => {
                for cell in cells {
                    *cell = exp2_f32::<S>(max(*cell * rate, MIN_EXPONENT));
                }
            }
        }
    }
}

/// A kernel function on a subset of the inputs.
#[derive(Debug, Clone)]
pub struct Kernel {
    /// The input index of each coordinate of a point.
    pub inputs: Vec<u32>,
    /// ARD weights: a coordinate is its input times its weight.
    pub relevance_weights: Vec<f32>,
    pub shape: KernelShape,
    pub inverse_length_scale: f32,
}

impl Kernel {
    /// Writes the kernel matrix, `points` x `centers`.
    pub fn compute_matrix(&self, points: Rows<f32>, centers: &Centers, mut out: RowsMut<f32>) {
        compute_distances(self.shape.metric(), points, centers, out.reborrow());
        apply_kernel(self.shape, self.inverse_length_scale, out.into_slice());
    }

    /// The kernel-space coordinates of `rows`.
    pub fn compute_points(
        &self,
        sample: &ScaledSample,
        rows: impl ExactSizeIterator<Item = usize>,
    ) -> Block<f32> {
        let mut points = Block::zeros(rows.len(), self.inputs.len());
        for (row, point) in rows.zip(points.view_mut().iter()) {
            self.project_row(
                sample.scaled_inputs.row(sample.rows[row].scaled_index as usize),
                point,
            );
        }
        points
    }

    /// The kernel-space coordinates of one chunk, column-major.
    pub fn compute_chunk_points(&self, sample: &ScaledSample, chunk: usize) -> Centers {
        let inputs = self.inputs.iter().map(|&input| sample.input(chunk, input as usize));
        Centers::from_inputs(sample.chunks[chunk].rows.len(), inputs, &self.relevance_weights)
    }

    /// Writes the selected and weighted `inputs` of one row to `point`.
    #[inline(always)]
    pub fn project_row<T: SimdFloat>(&self, inputs: &[T], point: &mut [f32]) {
        for (coordinate, &input, weight) in izip!(point, &self.inputs, &self.relevance_weights) {
            *coordinate = inputs[input as usize].as_() as f32 * weight;
        }
    }
}

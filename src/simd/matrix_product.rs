//! Weighted sums of rows: a matrix product that reads its operands in place.
//!
//! A general matrix product packs them first, which at these sizes costs as much as the arithmetic.

use std::array::from_fn;

use pulp::Simd;

use super::kernel;
use crate::linalg::{Rows, RowsMut};

/// The number of rows accumulated per pass: as many streams as a hardware prefetcher tracks.
const ROWS_PER_PASS: usize = 16;
/// The most sums that fit in registers without spilling.
pub(super) const TILE_SUMS: usize = 6;

/// A strided view of the coefficient of each input row in each sum.
#[derive(Debug, Clone, Copy)]
pub struct CoefficientView<'a> {
    pub(super) data: &'a [f32],
    pub(super) sum_stride: usize,
    pub(super) row_stride: usize,
}

impl<'a> CoefficientView<'a> {
    /// From a matrix of sums x rows.
    pub fn from_sum_major(matrix: Rows<'a, f32>) -> Self {
        Self { data: matrix.as_slice(), sum_stride: matrix.stride(), row_stride: 1 }
    }

    /// From a matrix of rows x sums.
    pub fn from_row_major(matrix: Rows<'a, f32>) -> Self {
        Self { data: matrix.as_slice(), sum_stride: 1, row_stride: matrix.stride() }
    }

    /// Omits the coefficients of the first `n_rows` input rows.
    #[inline(always)]
    pub fn skip(self, n_rows: usize) -> Self {
        Self { data: &self.data[n_rows * self.row_stride..], ..self }
    }
}

/// `sums += scale * coefficients * rows`, on the first `width` of every `stride` elements.
pub(super) struct MatrixProduct<'a> {
    pub coefficients: CoefficientView<'a>,
    pub rows: &'a [f32],
    pub n_rows: usize,
    pub sums: &'a mut [f32],
    pub n_sums: usize,
    pub stride: usize,
    /// A multiple of the vector length.
    pub width: usize,
    pub scale: f32,
}

impl MatrixProduct<'_> {
    #[inline(always)]
    pub fn run<S: Simd>(mut self, simd: S) {
        if self.n_rows == 0 || self.n_sums == 0 {
            return;
        }
        let (last_row, last_sum) = (self.n_rows - 1, self.n_sums - 1);
        let CoefficientView { data, sum_stride, row_stride } = self.coefficients;
        assert!(last_sum * sum_stride + last_row * row_stride < data.len());
        assert!(last_row * self.stride + self.width <= self.rows.len());
        assert!(last_sum * self.stride + self.width <= self.sums.len());
        assert!(self.width.is_multiple_of(S::F32_LANES));
        let mut lane = 0;
        while lane < self.width {
            lane += match (self.width - lane) / S::F32_LANES {
                8.. if self.n_sums == 1 => self.add_tile::<S, 1, 8>(simd, 0, lane),
                4.. if S::REGISTER_COUNT >= 32 => self.add_strip::<S, 4>(simd, lane),
                2.. => self.add_strip::<S, 2>(simd, lane),
                _ => self.add_strip::<S, 1>(simd, lane),
            };
        }
    }

    /// Computes `V` vectors of every sum. Returns the number of lanes processed.
    #[inline(always)]
    fn add_strip<S: Simd, const V: usize>(&mut self, simd: S, lane: usize) -> usize {
        let n_tiled = self.n_sums / TILE_SUMS * TILE_SUMS;
        for sum in (0..n_tiled).step_by(TILE_SUMS) {
            self.add_tile::<S, TILE_SUMS, V>(simd, sum, lane);
        }
        match self.n_sums - n_tiled {
            5 => self.add_tile::<S, 5, V>(simd, n_tiled, lane),
            4 => self.add_tile::<S, 4, V>(simd, n_tiled, lane),
            3 => self.add_tile::<S, 3, V>(simd, n_tiled, lane),
            2 => self.add_tile::<S, 2, V>(simd, n_tiled, lane),
            1 => self.add_tile::<S, 1, V>(simd, n_tiled, lane),
            _ => V * S::F32_LANES,
        }
    }

    /// Computes `V` vectors of `R` sums. Returns the number of lanes processed.
    #[inline(always)]
    fn add_tile<S: Simd, const R: usize, const V: usize>(
        &mut self,
        simd: S,
        sum: usize,
        lane: usize,
    ) -> usize {
        let CoefficientView { data, sum_stride, row_stride } = self.coefficients;
        let mut partials = [[simd.splat_f32s(0.0); V]; R];
        // SAFETY: `run` checked the bounds of `coefficients`, `rows` and `sums`.
        unsafe {
            for row in 0..self.n_rows {
                let start = self.rows.as_ptr().add(row * self.stride + lane).cast::<S::f32s>();
                let values: [_; V] = from_fn(|v| start.add(v).read_unaligned());
                for (r, partials) in partials.iter_mut().enumerate() {
                    let offset = (sum + r) * sum_stride + row * row_stride;
                    let coefficient = simd.splat_f32s(*data.get_unchecked(offset));
                    for (partial, value) in partials.iter_mut().zip(values) {
                        *partial = simd.mul_add_e_f32s(coefficient, value, *partial);
                    }
                }
            }
            let scale = simd.splat_f32s(self.scale);
            for (r, partials) in partials.iter().enumerate() {
                let start = self.sums.as_mut_ptr().add((sum + r) * self.stride + lane);
                for (v, partial) in partials.iter().enumerate() {
                    let out = start.cast::<S::f32s>().add(v);
                    out.write_unaligned(simd.mul_add_e_f32s(scale, *partial, out.read_unaligned()));
                }
            }
        }
        V * S::F32_LANES
    }
}

kernel! {
    /// Adds `coefficients * rows` to `sums`. `rows` and `sums` must have the same stride.
    pub fn add_matrix_product[simd: S](coefficients: CoefficientView<'a>, rows: Rows<'a, f32>, sums: RowsMut<'a, f32>) {
        let (n_sums, stride) = (sums.as_view().n_rows(), sums.as_view().stride());
        assert_eq!(rows.stride(), stride);
        let (sums, pass_rows) = (sums.into_slice(), if n_sums > 8 { 2 * ROWS_PER_PASS } else { ROWS_PER_PASS });
        for (index, rows) in rows.as_slice().chunks(pass_rows * stride).enumerate() {
            let (coefficients, n_rows) = (coefficients.skip(index * pass_rows), rows.len() / stride);
            MatrixProduct { coefficients, rows, n_rows, sums, n_sums, stride, width: stride, scale: 1.0 }.run(simd);
        }
    }
}

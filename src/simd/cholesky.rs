//! Incremental Cholesky factorization and triangular solves.

use itertools::izip;
use pulp::Simd;

use super::matrix_product::{CoefficientView, MatrixProduct, TILE_SUMS};
use super::{as_vectors, kernel};
use crate::error::{Error, Result};
use crate::linalg::{Block, Cholesky, LINE_LEN, RowsMut};
use crate::math::fma;

/// Rounding can make an f32 Gram matrix indefinite, so its diagonal is increased by this fraction
/// per row of the matrix, and by more if the factorization still fails.
const JITTER: f32 = 3e-8;
const MIN_JITTER: f32 = 4e-6;
/// The number of columns solved together, so that they stay in cache.
const BLOCK_COLUMNS: usize = 8 * LINE_LEN;

impl Cholesky {
    /// Appends rows and columns. `columns` holds the new columns down to the diagonal; the caller
    /// has applied [`solve_lower_columns`](Self::solve_lower_columns) to its first `self.size()`
    /// rows.
    pub fn extend(&mut self, columns: &Block<f32>) -> Result<()> {
        let (old_size, size) = (self.size(), columns.n_rows());
        let jitter = MIN_JITTER.max(JITTER * size as f32);
        let try_factorize = |attempt| {
            let (mut border, jitter) = (columns.clone(), jitter * 4f32.powi(attempt));
            self.inverse_diagonal.truncate(old_size);
            factorize(border.view_mut(), jitter, &mut self.inverse_diagonal).then_some(border)
        };
        let border = (0..10).find_map(try_factorize).ok_or(Error::Unsolvable)?;
        if old_size == 0 {
            self.upper = border;
            return Ok(());
        }
        self.upper = self.upper.resized(size, size);
        for (row, border) in self.upper.view_mut().iter().zip(border.view().iter()) {
            row[old_size..size].copy_from_slice(&border[..size - old_size]);
        }
        Ok(())
    }

    /// Multiplies each column by the inverse of U'. Fastest for many right-hand sides.
    pub fn solve_lower_columns(&self, columns: RowsMut<f32>) {
        solve_lower_columns(self, columns);
    }

    /// Multiplies each row, as a vector, by the inverse of U'.
    pub fn solve_lower(&self, vectors: RowsMut<f32>) {
        substitute_forward(self, vectors);
    }

    /// Multiplies each row, as a vector, by the inverse of U.
    pub fn solve_upper(&self, vectors: RowsMut<f32>) {
        substitute_backward(self, vectors);
    }

    /// Multiplies each row, as a vector, by the inverse of `U'U`.
    pub fn solve(&self, mut vectors: RowsMut<f32>) {
        self.solve_lower(vectors.reborrow());
        self.solve_upper(vectors);
    }
}

#[inline(always)]
fn subtract_scaled<S: Simd>(out: &mut [f32], scale: f32, values: &[f32]) {
    for (out, values) in izip!(out.as_chunks_mut::<LINE_LEN>().0, values.as_chunks::<LINE_LEN>().0)
    {
        *out = std::array::from_fn(|lane| fma::<S, _>(-scale, values[lane], out[lane]));
    }
}

#[inline(always)]
fn scale_row(values: &mut [f32], scale: f32) {
    for line in values.as_chunks_mut::<LINE_LEN>().0 {
        *line = std::array::from_fn(|lane| line[lane] * scale);
    }
}

kernel! {
    /// Returns false if a pivot is NaN or below half of its jitter.
    fn factorize[simd: S](border: RowsMut<'a, f32>, relative_jitter: f32, inverse_diagonal: &'a mut Vec<f32>) -> bool {
        let (old_size, n_new, stride) = (inverse_diagonal.len(), border.as_view().width(), border.as_view().stride());
        let data = border.into_slice();
        for first in (0..n_new).step_by(TILE_SUMS) {
            let (n_rows, n_sums, lane) = (old_size + first, TILE_SUMS.min(n_new - first), first / LINE_LEN * LINE_LEN);
            let (factored, band) = data.split_at_mut(n_rows * stride);
            let band = &mut band[..n_sums * stride];
            let mut jitters = [0.0; TILE_SUMS];
            for (r, jitter) in jitters[..n_sums].iter_mut().enumerate() {
                *jitter = relative_jitter * (band[r * stride + first + r] + 1e-2);
            }
            if n_rows > 0 {
                let coefficients = CoefficientView { data: &factored[first..], sum_stride: 1, row_stride: stride };
                let (rows, sums, width) = (&factored[lane..], &mut band[lane..], stride - lane);
                MatrixProduct { coefficients, rows, n_rows, sums, n_sums, stride, width, scale: -1.0 }.run(simd);
            }
            for (r, jitter) in jitters[..n_sums].iter().enumerate() {
                let (row, later) = band[r * stride..].split_at_mut(stride);
                let pivot = row[first + r] + jitter;
                if pivot.is_nan() || pivot < 0.5 * jitter {
                    return false;
                }
                let inverse_pivot = pivot.sqrt().recip();
                inverse_diagonal.push(inverse_pivot);
                row[..=first + r].fill(0.0);
                scale_row(&mut row[lane..], inverse_pivot);
                for (later, scale) in later.chunks_exact_mut(stride).zip(&row[first + r + 1..]) {
                    subtract_scaled::<S>(&mut later[lane..], *scale, &row[lane..]);
                }
            }
        }
        true
    }
}

kernel! {
    fn solve_lower_columns[simd: S](factor: &'a Cholesky, columns: RowsMut<'a, f32>) {
        let (size, stride, upper) = (factor.size(), columns.as_view().stride(), factor.upper.view());
        let data = &mut columns.into_slice()[..size * stride];
        for lane in (0..stride).step_by(BLOCK_COLUMNS) {
            let width = BLOCK_COLUMNS.min(stride - lane);
            // Leading zero rows stay zero; skipping them halves the time to invert the factor.
            let is_zero = |row: &&[f32]| row[lane..][..width].iter().fold(0, |any, x| any | x.to_bits()) == 0;
            let n_zero_rows = data.chunks_exact(stride).take_while(is_zero).count();
            for first in (n_zero_rows..size).step_by(TILE_SUMS) {
                let (n_rows, n_sums) = (first - n_zero_rows, TILE_SUMS.min(size - first));
                let (rows, band) = data[n_zero_rows * stride + lane..].split_at_mut(n_rows * stride);
                let coefficients = CoefficientView::from_row_major(upper).skip(n_zero_rows);
                let coefficients = CoefficientView { data: &coefficients.data[first..], ..coefficients };
                MatrixProduct { coefficients, rows, n_rows, sums: band, n_sums, stride, width, scale: -1.0 }.run(simd);
                for r in 0..n_sums {
                    let (earlier, row) = band.split_at_mut(r * stride);
                    for e in 0..r {
                        subtract_scaled::<S>(&mut row[..width], upper.row(first + e)[first + r], &earlier[e * stride..]);
                    }
                    scale_row(&mut row[..width], factor.inverse_diagonal[first + r]);
                }
            }
        }
    }
}

kernel! {
    fn substitute_forward[simd: S](factor: &'a Cholesky, vectors: RowsMut<'a, f32>) {
        let (n_sums, stride, upper) = (vectors.as_view().n_rows(), vectors.as_view().stride(), factor.upper.view());
        let (data, mut solved) = (vectors.into_slice(), vec![0.0; n_sums * LINE_LEN]);
        assert_eq!(stride, upper.stride());
        for (line, inverse_diagonal) in factor.inverse_diagonal.chunks(LINE_LEN).enumerate() {
            let (lane, n_rows) = (line * LINE_LEN, inverse_diagonal.len());
            for (index, inverse_pivot) in inverse_diagonal.iter().enumerate() {
                let coefficients = &upper.row(lane + index)[lane..][..LINE_LEN];
                for (vector, solved) in data.chunks_exact_mut(stride).zip(solved.as_chunks_mut::<LINE_LEN>().0) {
                    solved[index] = vector[lane + index] * inverse_pivot;
                    subtract_scaled::<S>(&mut vector[lane..][..LINE_LEN], solved[index], coefficients);
                }
            }
            for (vector, solved) in data.chunks_exact_mut(stride).zip(solved.as_chunks::<LINE_LEN>().0) {
                vector[lane..][..n_rows].copy_from_slice(&solved[..n_rows]);
            }
            // Updates all later cache lines with one matrix product.
            if let width @ 1.. = stride - lane - LINE_LEN {
                let coefficients = CoefficientView { data: &solved, sum_stride: LINE_LEN, row_stride: 1 };
                let (rows, sums) = (&upper.as_slice()[lane * stride + lane + LINE_LEN..], &mut data[lane + LINE_LEN..]);
                MatrixProduct { coefficients, rows, n_rows, sums, n_sums, stride, width, scale: -1.0 }.run(simd);
            }
        }
    }
}

kernel! {
    fn substitute_backward[simd: S](factor: &'a Cholesky, vectors: RowsMut<'a, f32>) {
        let (mut vectors, upper, size) = (vectors, factor.upper.view(), factor.size());
        for lane in (0..size).step_by(LINE_LEN).rev() {
            let end = size.min(lane + LINE_LEN);
            for vector in vectors.reborrow().iter() {
                let (current, later) = vector[lane..].split_at_mut(LINE_LEN);
                let later = as_vectors::<S, f32>(later);
                // The later cache lines are already solved, so these dot products are independent.
                for index in lane..end {
                    let mut sum = simd.splat_f32s(0.0);
                    for (coefficient, value) in as_vectors::<S, f32>(&upper.row(index)[lane + LINE_LEN..]).iter().zip(later) {
                        sum = simd.mul_add_e_f32s(*coefficient, *value, sum);
                    }
                    current[index - lane] -= simd.reduce_sum_f32s(sum);
                }
                for index in (lane..end).rev() {
                    let solved = current[index - lane] * factor.inverse_diagonal[index];
                    current[index - lane] = solved;
                    for earlier in lane..index {
                        current[earlier - lane] -= solved * upper.row(earlier)[index];
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::Rng;
    use crate::simd::add_dot_products;

    fn compute_gram(design: &Block<f32>, columns: std::ops::Range<usize>) -> Block<f32> {
        let mut gram = Block::zeros(columns.end, columns.len());
        let stride = gram.view().stride();
        add_dot_products(
            design.rows(0..columns.end),
            design.rows(columns),
            gram.view_mut().into_slice(),
            stride,
        );
        gram
    }

    #[test]
    fn extended_factor_solves_full_system() {
        let mut rng = Rng::new(0, 0);
        for (old_size, size) in [(1, 2), (7, 20), (16, 33), (50, 131)] {
            let design = Block::from_fn(size, 3 * size, |_, _| rng.next_signed() as f32);
            let mut factor = Cholesky::default();
            for columns in [0..old_size, old_size..size] {
                let mut border = compute_gram(&design, columns);
                factor.solve_lower_columns(border.view_mut());
                factor.extend(&border).unwrap();
            }
            let mut identity = compute_gram(&design, 0..size);
            factor.solve(identity.view_mut());
            for (row, column) in ndarray::indices((size, size)) {
                assert!((identity.row(row)[column] - f32::from(row == column)).abs() < 1e-3);
            }
        }
    }
}

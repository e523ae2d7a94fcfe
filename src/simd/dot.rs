//! Dot products of rows, and weighted sums of selected rows.

use std::array::from_fn;

use bytemuck::Pod;
use num_traits::{AsPrimitive, Float};
use pulp::Simd;

use super::kernel;
use crate::linalg::{Block, Rows};

/// The SIMD operations common to f32 and f64.
pub trait SimdFloat: Pod + Float + AsPrimitive<f64> {
    /// A SIMD vector of this type.
    type Vector<S: Simd>: Pod;
    /// Broadcasts the value to every lane.
    fn splat<S: Simd>(self, simd: S) -> Self::Vector<S>;
    /// `a * b + c` in every lane.
    fn multiply_add<S: Simd>(simd: S, abc: [Self::Vector<S>; 3]) -> Self::Vector<S>;
    /// The sum of the lanes.
    fn reduce_sum<S: Simd>(simd: S, vector: Self::Vector<S>) -> Self;
}

macro_rules! impl_simd_float {
    ($float:ty, $vector:ident, $splat:ident, $multiply_add:ident, $reduce_sum:ident) => {
        impl SimdFloat for $float {
            type Vector<S: Simd> = S::$vector;
            #[inline(always)]
            fn splat<S: Simd>(self, simd: S) -> S::$vector {
                simd.$splat(self)
            }
            #[inline(always)]
            fn multiply_add<S: Simd>(simd: S, [a, b, c]: [S::$vector; 3]) -> S::$vector {
                simd.$multiply_add(a, b, c)
            }
            #[inline(always)]
            fn reduce_sum<S: Simd>(simd: S, vector: S::$vector) -> Self {
                simd.$reduce_sum(vector)
            }
        }
    };
}
impl_simd_float!(f32, f32s, splat_f32s, mul_add_e_f32s, reduce_sum_f32s);
impl_simd_float!(f64, f64s, splat_f64s, mul_add_e_f64s, reduce_sum_f64s);

/// Reinterprets a padded row of a [`Block`] as SIMD vectors.
#[inline(always)]
pub fn as_vectors<S: Simd, T: SimdFloat>(row: &[T]) -> &[T::Vector<S>] {
    bytemuck::cast_slice(row)
}

/// Reinterprets a padded row of a [`Block`] as SIMD vectors.
#[inline(always)]
pub fn as_vectors_mut<S: Simd, T: SimdFloat>(row: &mut [T]) -> &mut [T::Vector<S>] {
    bytemuck::cast_slice_mut(row)
}

/// Adds the dot products of `L` rows of `left` from `row` and `R` rows of `right` from `column`.
#[inline(always)]
fn add_tile<S: Simd, T: SimdFloat, const L: usize, const R: usize>(
    simd: S,
    (left, row): (Rows<T>, usize),
    (right, column): (Rows<T>, usize),
    (out, stride): (&mut [T], usize),
) -> usize {
    let len = as_vectors::<S, T>(left.row(row)).len();
    let left: [_; L] = from_fn(|l| &as_vectors::<S, T>(left.row(row + l))[..len]);
    let right: [_; R] = from_fn(|r| &as_vectors::<S, T>(right.row(column + r))[..len]);
    let mut sums = [[T::zero().splat(simd); R]; L];
    for index in 0..len {
        let values: [_; R] = from_fn(|r| right[r][index]);
        for l in 0..L {
            for r in 0..R {
                sums[l][r] = T::multiply_add(simd, [left[l][index], values[r], sums[l][r]]);
            }
        }
    }
    for (l, sums) in sums.iter().enumerate() {
        for (out, sum) in out[(row + l) * stride + column..][..R].iter_mut().zip(sums) {
            *out = *out + T::reduce_sum(simd, *sum);
        }
    }
    R
}

/// Adds the dot products of `L` rows of `left`, which stay in cache, and every row of `right`.
#[inline(always)]
fn add_strip<S: Simd, T: SimdFloat, const L: usize>(
    simd: S,
    left: (Rows<T>, usize),
    right: Rows<T>,
    (out, stride): (&mut [T], usize),
) {
    let mut column = 0;
    while column < right.n_rows() {
        let (remaining, right) = (right.n_rows() - column, (right, column));
        let out = (&mut *out, stride);
        column += match remaining {
            4.. if L * 4 < S::REGISTER_COUNT => add_tile::<S, T, L, 4>(simd, left, right, out),
            3 | 5.. => add_tile::<S, T, L, 3>(simd, left, right, out),
            2.. => add_tile::<S, T, L, 2>(simd, left, right, out),
            _ => add_tile::<S, T, L, 1>(simd, left, right, out),
        };
    }
}

kernel! {
    /// Adds the dot product of `left`'s row `l` and `right`'s row `r` to `out[l * stride + r]`.
    pub fn add_dot_products[simd: S, T: SimdFloat](
        left: Rows<'a, T>,
        right: Rows<'a, T>,
        out: &'a mut [T],
        stride: usize,
    ) {
        let n_tiled = left.n_rows() / 4 * 4;
        for row in (0..n_tiled).step_by(4) {
            add_strip::<S, T, 4>(simd, (left, row), right, (out, stride));
        }
        for row in n_tiled..left.n_rows() {
            add_strip::<S, T, 1>(simd, (left, row), right, (out, stride));
        }
    }
}

kernel! {
    /// Each column's sum of squares, as a padded row.
    pub(crate) fn sum_column_squares[_simd: S](rows: Rows<'a, f32>) -> Vec<f32> {
        let mut sums = vec![0.0; rows.stride()];
        for row in rows.iter() {
            for (sum, value) in sums.iter_mut().zip(row) {
                *sum += value * value;
            }
        }
        sums
    }
}

kernel! {
    pub(crate) fn sum_squares[simd: S](values: &'a [f32]) -> f64 {
        let (head, tail) = S::as_simd_f32s(values);
        let mut sum = simd.splat_f32s(0.0);
        for values in head {
            sum = simd.mul_add_e_f32s(*values, *values, sum);
        }
        tail.iter().fold(simd.reduce_sum_f32s(sum), |sum, value| sum + value * value).into()
    }
}

#[inline(always)]
fn add_rows<S: Simd, T: SimdFloat, const R: usize>(
    simd: S,
    rows: Rows<T>,
    terms: &[(usize, T); R],
    sum: &mut [T::Vector<S>],
) {
    let sources: [_; R] = from_fn(|r| &as_vectors::<S, T>(rows.row(terms[r].0))[..sum.len()]);
    for (index, sum) in sum.iter_mut().enumerate() {
        for r in 0..R {
            *sum = T::multiply_add(simd, [terms[r].1.splat(simd), sources[r][index], *sum]);
        }
    }
}

kernel! {
    /// Adds `factor * rows[index]` to the start of `sum`, for each `(index, factor)`.
    pub fn add_scaled_rows[simd: S, T: SimdFloat](
        rows: Rows<'a, T>,
        terms: &'a [(usize, T)],
        sum: &'a mut [T],
    ) {
        let sum = as_vectors_mut::<S, T>(&mut sum[..Block::<T>::padded_width(rows.width())]);
        let (chunks, remainder) = terms.as_chunks::<4>();
        for chunk in chunks {
            add_rows::<S, T, 4>(simd, rows, chunk, sum);
        }
        for term in remainder {
            add_rows::<S, T, 1>(simd, rows, &[*term], sum);
        }
    }
}

//! The triangular factor of a sparse table, by Cholesky decomposition of its Gram matrix. The cost
//! per row is quadratic in its stored values, where QR is quadratic in its width.

use std::ops::Range;

use faer::{Mat, Side};

use crate::data::Dataset;
use crate::error::Result;
use crate::parallel::Runner;
use crate::preprocess::{Preprocessor, SparseBaseline, Thalamic};

/// Added to the diagonal, as a fraction of the total weight, so that collinear columns factorize.
/// It barely changes a fitness, but masks the small singular values that an exact solution needs.
const RIDGE: f64 = 1e-12;

/// The row-major upper triangular factor of `[S, A_th, 1, one-hot targets]`; `None` if rounding
/// makes the Gram matrix indefinite.
pub fn factorize_sparse(
    thalamus: &Preprocessor,
    data: &Dataset,
    rows: Range<usize>,
    runner: &Runner,
) -> Result<Option<Vec<f64>>> {
    let baseline = SparseBaseline::new(thalamus, Thalamic::Max, 1.0);
    let (bias, width) = (thalamus.n_inputs() + 1, thalamus.n_inputs() + 2 + data.n_classes());
    // The upper triangle of the Gram matrix, with each input's baseline subtracted.
    let (mut sums, mut entries) = (vec![0.0; width * width], Vec::new());
    for row in rows {
        let a_th = baseline.read_deltas(data, row, &mut entries)?;
        entries.extend([(bias - 1, a_th), (bias, 1.0), (bias + 1 + data.label(row), 1.0)]);
        for (index, &(first, value)) in entries.iter().enumerate() {
            let (sums, value) = (&mut sums[first * width..][..width], value * data.weight(row));
            entries[index..].iter().for_each(|&(second, other)| sums[second] += value * other);
        }
        if row % 256 == 0 {
            runner.check_cancelled()?;
        }
    }
    let sum = |a: usize, b: usize| sums[a.min(b) * width + a.max(b)];
    let totals: Vec<_> = (0..width).map(|column| sum(bias, column)).collect();
    let shift = |column: usize| baseline.inputs.get(column).copied().unwrap_or(0.0);
    let gram = Mat::from_fn(width, width, |a, b| {
        let bias_coefficient = shift(a) * shift(b) + if a == b { RIDGE } else { 0.0 };
        sum(a, b) + shift(a) * totals[b] + shift(b) * totals[a] + bias_coefficient * totals[bias]
    });
    let cholesky = gram.llt(Side::Lower).ok();
    Ok(cholesky
        .map(|factor| factor.L().col_iter().flat_map(|column| column.iter().copied()).collect()))
}

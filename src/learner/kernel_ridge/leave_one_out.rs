//! Leave-one-out (LOO) scores of least-squares kernel ridge.

use itertools::izip;
use ndarray::ArrayView1;

use super::config::KernelConfig;
use super::ridge::KernelRidge;
use crate::error::Result;
use crate::linalg::{Block, Cholesky};
use crate::parallel::Runner;
use crate::preprocess::{ScaledSample, Scores};
use crate::simd::sum_column_squares;

/// Uses the first `n_centers` rows as centers. If `is_grouped`, leaves out whole folds instead.
pub fn compute_loo_scores(
    scaled_sample: &ScaledSample,
    config: &KernelConfig,
    n_centers: usize,
    is_grouped: bool,
    runner: &Runner,
) -> Result<Scores> {
    let (chunks, n_folds) = (&scaled_sample.chunks, scaled_sample.n_folds);
    let (n_outputs, parameters) = (scaled_sample.n_outputs(), (&config.kernel, config.ridge));
    let build_ridge = |fold| {
        KernelRidge::with_first_rows_as_centers(scaled_sample, parameters, n_centers, fold, runner)
    };
    if is_grouped {
        let mut scores: Scores = chunks
            .iter()
            .map(|chunk| Block::zeros(n_folds * n_outputs, chunk.rows.len()))
            .collect();
        for fold in 0..n_folds {
            let ridge = build_ridge(Some(fold))?;
            let weights = ridge.solve_weights();
            for (chunk, scores) in scores.iter_mut().enumerate() {
                let out = scores.rows_mut(fold * n_outputs..(fold + 1) * n_outputs).into_slice();
                out.copy_from_slice(ridge.design.compute_scores(chunk, &weights).view().as_slice());
            }
        }
        return Ok(izip!(chunks, &scores)
            .map(|(chunk, scores)| chunk.select_out_of_fold(scores))
            .collect());
    }
    if n_centers >= scaled_sample.n_rows() && chunks.len() == 1 {
        return Ok(vec![compute_dual_loo_scores(scaled_sample, config)?]);
    }
    let ridge = build_ridge(None)?;
    let weights = ridge.solve_weights();
    Ok((0..chunks.len()).map(|chunk| compute_chunk_loo_scores(&ridge, chunk, &weights)).collect())
}

/// Corrects one chunk's least-squares scores by each row's leverage.
pub fn compute_chunk_loo_scores(
    ridge: &KernelRidge,
    chunk: usize,
    weights: &Block<f32>,
) -> Block<f32> {
    let mut scores = ridge.design.compute_scores(chunk, weights);
    let (mut factors, targets) =
        (ridge.compute_leverages(chunk), ridge.scaled_sample.compute_regression_targets(chunk));
    factors.iter_mut().for_each(|leverage| *leverage = 1.0 / (1.0 - *leverage).max(1e-4));
    for (scores, targets) in scores.view_mut().iter().zip(targets.view().iter()) {
        for (score, target, factor) in izip!(scores, targets, &factors) {
            *score = target - (target - *score) * factor;
        }
    }
    scores
}

/// With every row as a center, the dual needs only the rows x rows kernel matrix.
fn compute_dual_loo_scores(
    scaled_sample: &ScaledSample,
    KernelConfig { kernel, ridge }: &KernelConfig,
) -> Result<Block<f32>> {
    let (n_rows, n_outputs) = (scaled_sample.n_rows(), scaled_sample.n_outputs());
    let (targets, weights) =
        (scaled_sample.compute_regression_targets(0), &scaled_sample.chunks[0].weights);
    let root_weights = Vec::from_iter(weights.iter().map(|weight| weight.sqrt()));
    let mut gram = Block::zeros(n_rows, n_rows);
    let points = kernel.compute_points(scaled_sample, 0..n_rows);
    kernel.compute_matrix(
        points.view(),
        &kernel.compute_chunk_points(scaled_sample, 0),
        gram.view_mut(),
    );
    for (row, values) in gram.view_mut().iter().enumerate() {
        izip!(&mut *values, &root_weights)
            .for_each(|(value, root)| *value *= root * root_weights[row]);
        values[row] += ridge;
    }
    let mut factor = Cholesky::default();
    factor.extend(&gram)?;
    let mut inverse = Block::zeros(n_rows, n_rows);
    (0..n_rows).for_each(|row| inverse.row_mut(row)[row] = 1.0);
    factor.solve_lower_columns(inverse.view_mut());
    let diagonal = sum_column_squares(inverse.view());

    // The bias is unpenalized, so a constant 1 is solved as an extra target and projected out.
    let get_target = |output, row| if output < n_outputs { targets.row(output)[row] } else { 1.0 };
    let mut solved = Block::from_fn(n_outputs + 1, n_rows, |output, row| {
        get_target(output, row) * root_weights[row]
    });
    factor.solve(solved.view_mut());
    let dot_weights = |row| ArrayView1::from(row).dot(&ArrayView1::from(&root_weights));
    let totals: Vec<f32> = solved.view().iter().map(dot_weights).collect();
    let (bias_solution, total) = (solved.row(n_outputs), totals[n_outputs]);
    let projected_diagonal: Vec<_> = izip!(&diagonal, bias_solution)
        .map(|(diagonal, bias)| (diagonal - bias * bias / total).max(1e-6 * diagonal))
        .collect();
    Ok(Block::from_fn(n_outputs, n_rows, |output, row| {
        let weight = solved.row(output)[row] - totals[output] / total * bias_solution[row];
        get_target(output, row) - weight / (projected_diagonal[row] * root_weights[row])
    }))
}

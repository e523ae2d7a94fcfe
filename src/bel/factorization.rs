//! Reduces the rows to a triangular factor, a sufficient statistic for Eq. 9.

use std::ops::Range;

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::qr::no_pivoting::factor as qr;
use faer::linalg::solvers::Solve;
use faer::{Mat, MatRef, Par, Scale, Side};
use serde::{Deserialize, Serialize};

use super::sparse_factorization::factorize_sparse;
use crate::data::{Dataset, Pass, Statistic, Table, rows_per_block, split_range};
use crate::error::{Error, Result};
use crate::parallel::Runner;
use crate::preprocess::{Preprocessor, Thalamic};

#[derive(Serialize, Deserialize)]
pub(crate) struct FactorizationPass {
    pub thalamus: Preprocessor,
    /// Whether the factor only evaluates weights, which needs less precision than solving for them.
    pub is_fitness_only: bool,
}

impl FactorizationPass {
    fn uses_gram_matrix(&self, data: &Dataset) -> bool {
        let width = self.thalamus.n_inputs() + 2 + data.n_classes();
        self.is_fitness_only && data.is_sparse() && data.n_rows() > width
    }
}

/// A matrix with the same Gram matrix as `[S, A_th, 1, one-hot targets]`, each row scaled by the
/// square root of its weight. Up to `n_terms` rows are stored unchanged; with more rows, it is
/// upper triangular.
#[derive(Serialize, Deserialize)]
pub(crate) struct TriangularFactor {
    /// Row-major.
    values: Vec<f64>,
    width: usize,
    /// The number of columns before the targets.
    n_terms: usize,
}

impl TriangularFactor {
    fn matrix(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.values, self.values.len() / self.width, self.width)
    }

    pub fn is_triangular(&self) -> bool {
        self.matrix().nrows() > self.n_terms
    }

    /// Returns the design and the targets in the first `n_terms` rows, and the targets in the
    /// remaining rows, where the design is zero.
    pub fn split_blocks(&self) -> [MatRef<'_, f64>; 3] {
        let matrix = self.matrix();
        let (design, targets, _, residual_targets) =
            matrix.split_at(matrix.nrows().min(self.n_terms), self.n_terms);
        [design, targets, residual_targets]
    }

    /// The squared error of the best constant outputs, summed over the classes.
    pub fn compute_baseline_error(&self) -> f64 {
        let (terms, targets) = self.matrix().split_at_col(self.n_terms);
        let ones = terms.subcols(self.n_terms - 1, 1);
        let means = ones.transpose() * targets * Scale(1.0 / ones.squared_norm_l2());
        (targets - ones * means).squared_norm_l2()
    }

    /// The minimum squared error, summed over the classes. With a small ridge penalty this is much
    /// cheaper than solving for the weights, at any rank of the design.
    pub fn compute_min_error(&self) -> Result<f64> {
        let [design, targets, residual_targets] = self.split_blocks();
        let ridge = 1e-11 * design.squared_norm_l2();
        let mut gram = design * design.transpose();
        gram.diagonal_mut().column_vector_mut().iter_mut().for_each(|cell| *cell += ridge);
        let solver = gram.llt(Side::Lower).map_err(|_| Error::Unsolvable)?;
        Ok((solver.solve(targets) * Scale(ridge)).squared_norm_l2()
            + residual_targets.squared_norm_l2())
    }

    /// Householder QR, which is stable for constant and duplicate columns. `matrix` is a reused
    /// buffer, since allocation is slow under Dask's allocator settings.
    fn reduce(&mut self, matrix: &mut Mat<f64>) {
        let (n_rows, width) = self.matrix().shape();
        if n_rows <= self.n_terms {
            return;
        }
        matrix.resize_with(n_rows, width, |_, _| 0.0);
        matrix.copy_from(self.matrix());
        let block_size = qr::recommended_block_size::<f64>(n_rows, width);
        let mut reflectors = Mat::zeros(block_size, n_rows.min(width));
        let params = Default::default();
        let buffer = qr::qr_in_place_scratch::<f64>(n_rows, width, block_size, Par::Seq, params);
        let mut buffer = MemBuffer::new(buffer);
        let stack = MemStack::new(&mut buffer);
        qr::qr_in_place(matrix.as_mut(), reflectors.as_mut(), Par::Seq, stack, params);
        self.values.truncate(n_rows.min(width) * width);
        for (row, values) in self.values.chunks_exact_mut(width).enumerate() {
            values[..row].fill(0.0);
            (row..width).for_each(|column| values[column] = matrix[(row, column)]);
        }
    }
}

impl Statistic for TriangularFactor {
    fn merge(mut self, other: Self) -> Self {
        self.values.extend(other.values);
        self.reduce(&mut Mat::new());
        self
    }
}

impl Pass for FactorizationPass {
    const NAME: &str = "Factorization";
    type Statistic = TriangularFactor;

    fn estimate_cost(&self, data: &Dataset) -> (usize, usize) {
        let width = self.thalamus.n_inputs() + 2 + data.n_classes();
        if self.uses_gram_matrix(data) {
            // One task, since a merge would cost more than all the rows.
            return (20 + data.stored_per_row().pow(2), usize::MAX);
        }
        // A merge costs as much as `width` rows, so each task has several times that many.
        let max_tasks = data.n_rows() / (8 * width) + 1;
        (4 * width + width * width / 40, (4 * width * width).max((1 << 23) / max_tasks))
    }

    fn summarize(
        &self,
        data: &Dataset,
        rows: Range<usize>,
        runner: &Runner,
    ) -> Result<TriangularFactor> {
        let n_inputs = self.thalamus.n_inputs();
        let (n_terms, width) = (n_inputs + 2, n_inputs + 2 + data.n_classes());
        if self.uses_gram_matrix(data)
            && let Some(values) = factorize_sparse(&self.thalamus, data, rows.clone(), runner)?
        {
            return Ok(TriangularFactor { values, width, n_terms });
        }
        let max_rows = width + width.max(512);
        let mut inputs = self.thalamus.allocate_inputs(rows_per_block(n_inputs));
        let values = Vec::with_capacity(rows.len().min(max_rows + inputs.n_rows()) * width);
        let (mut factor, buffer) = (TriangularFactor { values, width, n_terms }, &mut Mat::new());
        for rows in split_range(rows, inputs.n_rows()) {
            if factor.values.len() >= max_rows * width {
                factor.reduce(buffer);
            }
            self.thalamus.transform_rows(data, rows.clone(), inputs.rows_mut(0..rows.len()))?;
            for (row, inputs) in rows.zip(inputs.view().iter()) {
                let (sqrt_weight, inputs) = (data.weight(row).sqrt(), &inputs[..n_inputs]);
                let start = factor.values.len();
                factor.values.extend(inputs.iter().map(|input| input * sqrt_weight));
                factor
                    .values
                    .extend([Thalamic::Max.reduce_stimuli(inputs) * sqrt_weight, sqrt_weight]);
                factor.values.resize(start + width, 0.0);
                factor.values[start + n_terms + data.label(row)] = sqrt_weight;
            }
            runner.check_cancelled()?;
        }
        factor.reduce(buffer);
        Ok(factor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bel::InputRangePass;
    use crate::data::TestData;
    use crate::preprocess::FeatureLayout;

    #[test]
    fn factor_preserves_gram_matrix() {
        let runner = &Runner::default();
        for n_rows in [12, 900] {
            let (example, pass) =
                (TestData::new(n_rows, 20), InputRangePass(FeatureLayout::from_levels(&[0; 20])));
            let thalamus = pass
                .run(&example.make_dataset(&example.dense), runner)
                .unwrap()
                .to_preprocessor(pass.0);
            let mut inputs = thalamus.allocate_inputs(n_rows);
            thalamus.transform_rows(&example.dense, 0..n_rows, inputs.view_mut()).unwrap();
            let rows = Mat::from_fn(n_rows, 25, |row, column| {
                let cell = match column {
                    ..20 => inputs.row(row)[column],
                    20 => Thalamic::Max.reduce_stimuli(&inputs.row(row)[..20]),
                    _ => f64::from(column == 21 || column == 22 + row % 3),
                };
                cell * example.weights[row].sqrt()
            });
            let pass = FactorizationPass { thalamus, is_fitness_only: true };
            for table in [&example.dense as &dyn Table, &example.as_sparse()] {
                let factorize =
                    |rows| pass.summarize(&example.make_dataset(table), rows, runner).unwrap();
                for factor in [factorize(0..n_rows), factorize(0..5).merge(factorize(5..n_rows))] {
                    let gram = factor.matrix().transpose() * factor.matrix();
                    assert!((gram - rows.transpose() * &rows).norm_max() < 1e-8);
                    assert_eq!(factor.is_triangular(), n_rows > 22);
                    // Each class has a third of the weight.
                    let error = factor.compute_baseline_error() / n_rows as f64;
                    assert!((error - 2.0 / 3.0).abs() < 1e-9);
                }
            }
        }
    }
}

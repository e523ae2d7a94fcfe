//! Test hooks for the linear learner.

use ndarray::Array2;

use super::params::LINEAR_STOPPING;
use super::penalty::InitialHessian;
use super::ridge_path::fit_linear;
use crate::error::Result;
use crate::learner::fold_fit::{FoldProblem, minimize_on_sample};
use crate::learner::probes::{EXACT_STOPPING, Probe, to_array, to_row_major};
use crate::linalg::Block;

impl Probe<'_> {
    /// The linear learner's weights for one `ridge`, (folds x outputs) x terms, and its out-of-fold
    /// scores. Unless `is_exact`, L-BFGS uses its default stopping criteria.
    pub fn fit_linear_weights(&self, ridge: f32, is_exact: bool) -> Result<[Array2<f64>; 2]> {
        let (sample, scaled_sample, runner) =
            (self.data.sample, self.data.scaled_sample, self.runner);
        let hessian =
            InitialHessian::new(scaled_sample, &scaled_sample.compute_variances(), 0.25, runner)?;
        let (prior, design) = (&sample.intercepts, &scaled_sample.inputs);
        let start = |output, term| if term == 0 { prior[output % prior.len()] } else { 0.0 };
        let mut weights =
            Block::from_fn(scaled_sample.n_folds * prior.len(), design.n_terms(), start);
        let scores = minimize_on_sample(
            (scaled_sample, design),
            &hessian.with_ridge(ridge)?,
            &FoldProblem::for_each_fold(&[&*sample.objective], scaled_sample.n_folds),
            &mut weights,
            if is_exact { EXACT_STOPPING } else { LINEAR_STOPPING },
            runner,
        )?;
        Ok([to_array(&weights), to_row_major(&scores)])
    }

    /// The linear learner's out-of-fold scores after its ridge search.
    pub fn compute_linear_scores(&self) -> Result<Array2<f64>> {
        let (prior, n_rows) = (&self.data.sample.intercepts, self.data.sample.n_rows());
        Ok(to_row_major(
            &fit_linear(self.data.scaled_sample, prior, n_rows, &[], self.runner)?.scores,
        ))
    }
}

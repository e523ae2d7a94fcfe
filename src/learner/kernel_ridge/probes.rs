//! Test hooks for the kernel ridge learner.

use ndarray::{Array2, ArrayView2};

use super::config::KernelConfig;
use super::kernel::Kernel;
use super::losses::make_losses;
use super::params::{KERNEL_STOPPING, MIN_PRECONDITIONER_ROWS, PRECONDITIONER_ROWS_PER_CENTER};
use super::relevance::InputRelevance;
use super::ridge::KernelRidge;
use super::search::KernelSearch;
use crate::error::Result;
use crate::learner::base::TrainingSet;
use crate::learner::fold_fit::{FoldProblem, minimize_on_sample};
use crate::learner::probes::{EXACT_STOPPING, Probe, to_array, to_block, to_row_major};
use crate::linalg::Block;

impl Probe<'_> {
    /// The weights, (folds x outputs) x terms, and their out-of-fold scores after adding and
    /// fitting each batch of centers. Unless `is_exact`, L-BFGS uses the default criteria.
    pub fn fit_kernel_weights(
        &self,
        (kernel, ridge): (Kernel, f32),
        batches: &[ArrayView2<f64>],
        is_exact: bool,
    ) -> Result<[Array2<f64>; 2]> {
        let Self { data: TrainingSet { scaled_sample, .. }, runner } = *self;
        let n_centers: usize = batches.iter().map(ArrayView2::nrows).sum();
        let row_weights = scaled_sample.compute_preconditioner_weights(
            (PRECONDITIONER_ROWS_PER_CENTER * n_centers).max(MIN_PRECONDITIONER_ROWS),
        );
        let mut ridge = KernelRidge::new(scaled_sample, &kernel, ridge, row_weights);
        let losses = make_losses(&*scaled_sample.objective, 1.0);
        let problems = FoldProblem::for_each_fold(
            &Vec::from_iter(losses.iter().map(Box::as_ref)),
            scaled_sample.n_folds,
        );
        let (mut weights, mut scores) = (Block::zeros(problems.len(), 0), Vec::new());
        for centers in batches {
            ridge.add_centers(&to_block(*centers), runner)?;
            weights = weights.resized(problems.len(), ridge.design.n_terms());
            let (rows, stopping) = (
                (scaled_sample, &ridge.design),
                if is_exact { EXACT_STOPPING } else { KERNEL_STOPPING },
            );
            scores = minimize_on_sample(rows, &ridge, &problems, &mut weights, stopping, runner)?;
        }
        Ok([to_array(&ridge.uncenter_weights(weights)), to_row_major(&scores)])
    }

    /// The leave-one-out scores with the first rows as centers, and their loss.
    pub fn compute_leave_one_out(
        &self,
        (kernel, ridge): (Kernel, f32),
        n_centers: usize,
        is_grouped: bool,
    ) -> Result<(Array2<f64>, f64)> {
        let (scaled_sample, runner, config) =
            (self.data.scaled_sample, self.runner, &KernelConfig { kernel, ridge });
        let relevance = &InputRelevance::new(scaled_sample, n_centers, runner)?;
        let search = KernelSearch { scaled_sample, n_centers, is_grouped, relevance, runner };
        let scores = super::leave_one_out::compute_loo_scores(
            scaled_sample,
            config,
            n_centers,
            is_grouped,
            runner,
        )?;
        Ok((to_row_major(&scores), search.compute_loo_loss(config)?))
    }
}

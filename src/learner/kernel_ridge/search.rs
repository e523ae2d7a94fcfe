//! Selects the [`KernelConfig`] with the lowest leave-one-out loss among a few candidates.

use itertools::{Itertools, izip};

use super::config::{KernelConfig, KernelRidgePlan};
use super::kernel::KernelShape;
use super::leave_one_out::compute_loo_scores;
use super::params::{KERNEL_CANDIDATES, SMALL_RIDGE_EXPONENT};
use super::relevance::InputRelevance;
use crate::error::{Error, Result};
use crate::objective::Loss;
use crate::parallel::Runner;
use crate::preprocess::ScaledSample;

/// Estimates input relevance with pilot fits. Returns the best config, and with `uses_both_shapes`
/// the best of the other kernel shape too.
pub fn search_kernel_configs(
    scaled_sample: &ScaledSample,
    plan: &KernelRidgePlan,
    is_grouped: bool,
    runner: &Runner,
) -> Result<Vec<KernelConfig>> {
    let KernelRidgePlan { pilot, search, .. } = *plan;
    let subsample = &scaled_sample.subsample(search.n_rows, runner)?;
    let mut relevance = InputRelevance::new(subsample, pilot.n_centers, runner)?;
    let is_pilot_larger = pilot.n_rows > search.n_rows && scaled_sample.n_rows() > search.n_rows;
    let larger =
        is_pilot_larger.then(|| scaled_sample.subsample(pilot.n_rows, runner)).transpose()?;
    for _ in 0..plan.n_pilots {
        relevance.update_from_pilot(
            larger.as_ref().unwrap_or(subsample),
            pilot.n_centers,
            runner,
        )?;
    }
    let n_centers = search.n_centers;
    let search = KernelSearch {
        scaled_sample: subsample,
        n_centers,
        is_grouped,
        relevance: &relevance,
        runner,
    };
    let configs = KERNEL_CANDIDATES.map(|candidate| search.build_config(candidate));
    let per_center = subsample.n_rows() * (n_centers + subsample.n_inputs());
    let estimated_nanoseconds = (10_000 + n_centers * per_center / 30) * configs.len();
    let losses = runner.map(configs.iter(), estimated_nanoseconds, |config| {
        match search.compute_loo_loss(config) {
            Err(Error::Unsolvable) => Ok(f64::INFINITY),
            loss => Ok(loss?.min(f64::INFINITY)),
        }
    })?;
    let ranked = izip!(losses, configs, KERNEL_CANDIDATES).sorted_by(|a, b| a.0.total_cmp(&b.0));
    let best_by_shape = ranked.unique_by(|(.., (shape, _))| *shape as u8);
    Ok(best_by_shape.take(1 + usize::from(plan.uses_both_shapes)).map(|each| each.1).collect())
}

pub struct KernelSearch<'a> {
    pub scaled_sample: &'a ScaledSample<'a>,
    pub n_centers: usize,
    pub is_grouped: bool,
    pub relevance: &'a InputRelevance,
    pub runner: &'a Runner<'a>,
}

impl KernelSearch<'_> {
    fn build_config(&self, (shape, values): (KernelShape, [f32; 3])) -> KernelConfig {
        let [inverse_length_scale, mut ridge, relevance_exponent] = values;
        if !self.scaled_sample.objective.is_classification() && ridge < 0.1 {
            ridge = 0.1 * (10.0 * ridge).powf(SMALL_RIDGE_EXPONENT);
        }
        let kernel = self.relevance.build_kernel(relevance_exponent, shape, inverse_length_scale);
        KernelConfig { kernel, ridge }
    }

    /// The mean squared hinge loss, or squared error, of the leave-one-out scores.
    pub fn compute_loo_loss(&self, config: &KernelConfig) -> Result<f64> {
        let Self { scaled_sample, n_centers, is_grouped, runner, .. } = *self;
        let (mut total, surrogates) = (0.0, scaled_sample.objective.make_surrogates());
        let scores = compute_loo_scores(scaled_sample, config, n_centers, is_grouped, runner)?;
        for (scores, chunk) in scores.iter().zip(&self.scaled_sample.chunks) {
            for (scores, surrogate) in scores.view().iter().zip(&surrogates) {
                total += 2.0 * surrogate.compute_loss(scores, chunk.get_targets(None));
            }
        }
        Ok(total / self.scaled_sample.effective_rows)
    }
}

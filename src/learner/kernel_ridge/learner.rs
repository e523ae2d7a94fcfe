//! The kernel ridge learner: one candidate per selected kernel.

use std::sync::Arc;

use itertools::izip;

use super::config::KernelRidgePlan;
use super::refit::refit_kernel_weights;
use super::search::search_kernel_configs;
use super::trainer::KernelRidgeTrainer;
use crate::error::Result;
use crate::learner::base::{BaseLearner, LearnerKind, StackingFn, TrainingSet};
use crate::learner::params::MIN_REFIT_WEIGHT;
use crate::learner::readout_builder::ReadoutBuilder;
use crate::linalg::Block;
use crate::parallel::Runner;
use crate::preprocess::{ScaledSample, Scores};
use crate::rng::Rng;

pub struct KernelRidgeLearner<'a> {
    data: TrainingSet<'a>,
    plan: KernelRidgePlan,
    rng: Rng,
    trainers: Vec<KernelRidgeTrainer<'a>>,
}

impl<'a> KernelRidgeLearner<'a> {
    pub fn new(data: TrainingSet<'a>, plan: KernelRidgePlan, rng: Rng) -> Self {
        Self { data, plan, rng, trainers: Vec::new() }
    }
}

impl BaseLearner for KernelRidgeLearner<'_> {
    fn kind(&self) -> LearnerKind {
        LearnerKind::KernelRidge
    }

    /// Centers are expensive, so only the first batch is fitted before the other scores are known.
    fn fit_folds(&mut self, runner: &Runner) -> Result<()> {
        let Self { data, plan, rng, .. } = self;
        let (sample, is_grouped) = (data.scaled_sample, data.sample.folds.is_grouped);
        // A sum of kernels is not monotonic in any input.
        let omitted =
            Vec::from_iter(data.list_constrained_inputs().into_iter().map(|(input, _)| input));
        if omitted.len() == sample.n_inputs() {
            return Ok(());
        }
        let masked_inputs =
            (!omitted.is_empty()).then(|| mask_inputs(sample.scaled_inputs, &omitted));
        let build_sample = |inputs| {
            ScaledSample::new(inputs, sample.rows.clone(), sample.objective, sample.n_folds, runner)
        };
        let masked = masked_inputs.as_ref().map(build_sample).transpose()?;
        let mut configs =
            search_kernel_configs(masked.as_ref().unwrap_or(sample), plan, is_grouped, runner)?;
        for config in &mut configs {
            let kernel = &mut config.kernel;
            let pairs = izip!(&kernel.inputs, &kernel.relevance_weights);
            (kernel.inputs, kernel.relevance_weights) = pairs
                .filter(|pair| omitted.binary_search(&(*pair.0 as usize)).is_err())
                .map(|(input, weight)| (*input, *weight))
                .unzip();
            self.trainers.push(KernelRidgeTrainer::new(
                sample,
                config,
                plan.center_growth,
                rng,
                runner,
            )?);
        }
        Ok(())
    }

    fn extend_fit(
        &mut self,
        previous: &[&Scores],
        stack: StackingFn,
        runner: &Runner,
    ) -> Result<()> {
        let mut scores = previous.to_vec();
        for trainer in &mut self.trainers {
            runner.begin_stage("growing", self.plan.center_growth.max_centers);
            let weight = trainer.grow_centers(&scores, stack, &mut self.rng, runner)?;
            if self.data.is_subsampled && weight > MIN_REFIT_WEIGHT {
                runner.begin_stage("refining", 1);
                refit_kernel_weights(trainer, &self.data, runner)?;
            }
            scores.push(&trainer.scores);
        }
        Ok(())
    }

    fn get_scores(&self) -> Vec<&Scores> {
        self.trainers.iter().map(|trainer| &trainer.scores).collect()
    }

    fn export(self: Box<Self>, weights: &[f32], readout: &mut ReadoutBuilder) {
        for (trainer, &weight) in izip!(self.trainers, weights).filter(|(_, weight)| **weight > 0.0)
        {
            readout.add_terms(
                Some(Arc::new(trainer.to_predictor())),
                &trainer.export_weights(),
                weight,
            );
        }
    }
}

/// A copy of `inputs` in which the `omitted` ones are 0, so that the search finds them irrelevant.
fn mask_inputs(inputs: &Block<f32>, omitted: &[usize]) -> Block<f32> {
    let mut masked = inputs.clone();
    masked.view_mut().iter().for_each(|row| omitted.iter().for_each(|&input| row[input] = 0.0));
    masked
}

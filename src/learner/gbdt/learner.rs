//! The GBDT learner: one candidate, or several with different hyperparameters.

use crate::learner::base::StackingFn;

use super::params::MAX_LOSS_RATIO_FOR_REBINNING;

use super::params::MAX_BINS;

use super::config::BoostingConfig;

use crate::preprocess::Binning;

use std::sync::Arc;

use itertools::{chain, izip};

use super::boosting::{GbdtModel, fit_boosters};
use super::config::GbdtPlan;
use super::forest_builder::average_forests;
use super::refit::refit_leaves;
use crate::error::Result;
use crate::learner::base::{BaseLearner, InitialModel, LearnerKind, TrainingSet};
use crate::learner::readout_builder::ReadoutBuilder;
use crate::parallel::Runner;
use crate::preprocess::Scores;

pub struct GbdtLearner<'a> {
    data: TrainingSet<'a>,
    plan: GbdtPlan,
    seed: u64,
    initial: Option<&'a InitialModel>,
    /// Those that start from the intercepts.
    models: Vec<GbdtModel>,
    /// The one that starts from `initial`, and so adds what the dense columns explain beyond it.
    residual: Option<GbdtModel>,
}

impl<'a> GbdtLearner<'a> {
    pub fn new(
        data: TrainingSet<'a>,
        plan: GbdtPlan,
        seed: u64,
        initial: Option<&'a InitialModel>,
    ) -> Self {
        Self { data, plan, seed, initial, models: Vec::new(), residual: None }
    }
}

impl BaseLearner for GbdtLearner<'_> {
    fn kind(&self) -> LearnerKind {
        LearnerKind::Gbdt
    }

    fn fit_folds(&mut self, runner: &Runner) -> Result<()> {
        let configs = self.plan.list_configs().into_iter().enumerate();
        let models = runner.map(configs, usize::MAX, |(index, config)| {
            fit_boosters(&self.data, None, &config, self.seed.wrapping_add(index as u64), runner)
        })?;
        self.models = models.into_iter().flatten().collect();
        if self.initial.is_some() {
            let config = &self.plan.base_config.with_slowdown(self.plan.slowdown);
            self.residual = fit_boosters(&self.data, self.initial, config, self.seed, runner)?;
        }
        Ok(())
    }

    fn extend_fit(&mut self, previous: &[&Scores], _: StackingFn, runner: &Runner) -> Result<()> {
        let (config, [model]) = (self.plan.base_config, &mut self.models[..]) else {
            return Ok(());
        };
        let compute_loss = |scores: &Scores| self.data.scaled_sample.compute_loss(scores);
        let has_merged_values = model.forest.features.iter().any(|feature| {
        matches!(&feature.binning, Binning::Numeric(edges) if edges.values().len() + 2 >= config.max_bins)
    });
        let loss = compute_loss(&model.scores);
        let has_little_noise = !previous.is_empty()
            && previous
                .iter()
                .all(|scores| loss < MAX_LOSS_RATIO_FOR_REBINNING * compute_loss(scores));
        if has_little_noise && has_merged_values && 2 * config.max_bins <= MAX_BINS {
            let config =
                BoostingConfig { max_bins: MAX_BINS, ..config }.with_slowdown(self.plan.slowdown);
            let refined = fit_boosters(&self.data, None, &config, self.seed, runner)?;
            if let Some(refined) = refined.filter(|refined| compute_loss(&refined.scores) < loss) {
                *model = refined;
            }
        }
        Ok(())
    }

    fn refit_on_source(&mut self, candidate: usize, runner: &Runner) -> Result<()> {
        // `initial` has out-of-fold scores only for the sample.
        self.models
            .get_mut(candidate)
            .map_or(Ok(()), |model| refit_leaves(model, &self.data, runner))
    }

    fn get_scores(&self) -> Vec<&Scores> {
        chain!(&self.models, &self.residual).map(|model| &model.scores).collect()
    }

    fn get_early_scores(&self) -> Vec<&Scores> {
        let models = chain!(&self.models, &self.residual);
        models.map(|model| model.early_scores.as_ref().unwrap_or(&model.scores)).collect()
    }

    fn export(self: Box<Self>, weights: &[f32], readout: &mut ReadoutBuilder) {
        let (mut forests, n_models) = (Vec::new(), self.models.len());
        for (index, model, &weight) in
            izip!(0.., chain!(self.models, self.residual), weights).filter(|each| *each.2 > 0.0)
        {
            match self.initial.filter(|_| index == n_models) {
                Some(initial) => initial.export(weight, readout),
                None => readout.add_bias(self.data.sample.intercepts.iter().copied(), weight),
            }
            forests.push((model.forest, f64::from(weight)));
        }
        if let Some(forest) = average_forests(forests) {
            readout.add_scores(
                Arc::new(forest),
                weights.iter().map(|&weight| f64::from(weight)).sum(),
            );
        }
    }
}

//! Fits base learners and stacks them.

use itertools::izip;

use crate::error::Result;
use crate::learner::params::MIN_REFIT_WEIGHT;
use crate::learner::{BaseLearner, LearnerKind, ReadoutBuilder, StackingModel, TrainingSet};
use crate::model::PathwayWeights;
use crate::parallel::Runner;
use crate::preprocess::Scores;
use crate::stacking::{fit_pruned_stacking, fit_stacking};

pub struct Ensemble<'a> {
    learners: Vec<Box<dyn BaseLearner + 'a>>,
    /// One weight per candidate, in the order of `learners`.
    stacking: StackingModel,
}

fn collect_scores<'a>(learners: &'a [Box<dyn BaseLearner + '_>]) -> Vec<&'a Scores> {
    learners.iter().flat_map(|learner| learner.get_scores()).collect()
}

impl<'a> Ensemble<'a> {
    pub fn fit(
        mut learners: Vec<Box<dyn BaseLearner + 'a>>,
        data: &TrainingSet,
        runner: &Runner,
    ) -> Result<Self> {
        let (sample, intercepts) = (data.scaled_sample, &data.sample.intercepts);
        runner.map(learners.iter_mut(), usize::MAX, |learner| learner.fit_folds(runner))?;
        let stack = |scores: &[&Scores], initial: Option<&StackingModel>| {
            fit_stacking(scores, sample, intercepts, initial, runner)
        };
        for index in 0..learners.len() {
            let (previous, rest) = learners.split_at_mut(index);
            rest[0].extend_fit(&collect_scores(previous), &stack, runner)?;
        }
        let mut stacking =
            fit_pruned_stacking(&collect_scores(&learners), sample, intercepts, runner)?;
        if data.is_subsampled {
            let mut weights = stacking.weights.iter();
            for learner in &mut learners {
                for (candidate, &weight) in izip!(0..learner.get_scores().len(), &mut weights) {
                    if weight > MIN_REFIT_WEIGHT {
                        learner.refit_on_source(candidate, runner)?;
                    }
                }
            }
            stacking = fit_pruned_stacking(&collect_scores(&learners), sample, intercepts, runner)?;
        }
        Ok(Self { learners, stacking })
    }

    /// The stacked out-of-fold scores.
    pub fn compute_scores(&self, data: &TrainingSet) -> Scores {
        self.stacking.compute_scores(&collect_scores(&self.learners), data.scaled_sample)
    }

    pub fn shift_scores(&mut self, shift: f32) {
        self.stacking.bias.iter_mut().for_each(|bias| *bias += shift);
    }

    pub fn sum_pathway_weights(&self) -> PathwayWeights {
        let total: f64 = self.stacking.weights.iter().map(|&weight| f64::from(weight)).sum();
        let sum_fractions = |kind| {
            let kinds =
                self.learners.iter().flat_map(|each| vec![each.kind(); each.get_scores().len()]);
            let weights =
                izip!(kinds, &self.stacking.weights).filter(|pair| pair.0 == kind && *pair.1 > 0.0);
            weights.fold(0.0, |sum, (_, &weight)| sum + f64::from(weight) / total)
        };
        let [direct, radial, trees] =
            [LearnerKind::Linear, LearnerKind::KernelRidge, LearnerKind::Gbdt].map(sum_fractions);
        PathwayWeights { direct, radial, trees }
    }

    /// The out-of-fold scores of a stack of the learners' early scores.
    pub fn compute_early_scores(&self, data: &TrainingSet, runner: &Runner) -> Result<Scores> {
        let scores = Vec::from_iter(self.learners.iter().flat_map(|each| each.get_early_scores()));
        let stacking =
            fit_stacking(&scores, data.scaled_sample, &data.sample.intercepts, None, runner)?;
        Ok(stacking.compute_scores(&scores, data.scaled_sample))
    }

    pub fn export(self, n_inputs: usize) -> ReadoutBuilder {
        let mut readout = ReadoutBuilder::new(n_inputs, &self.stacking);
        let mut weights = &self.stacking.weights[..];
        for learner in self.learners {
            let own = weights.split_off(..learner.get_scores().len()).expect("one per candidate");
            learner.export(own, &mut readout);
        }
        readout
    }
}

//! The sparse linear model as a base learner.

use itertools::izip;

use super::base::TrainingSet;

use super::base::StackingFn;

use crate::preprocess::Scores;

use crate::preprocess::SampleRow;

use crate::parallel::Runner;

use crate::error::Result;

use super::readout_builder::ReadoutBuilder;

use super::base::LearnerKind;

use super::base::InitialModel;

use super::base::BaseLearner;

use std::borrow::Cow;

type FitFn<'a> = &'a (dyn Fn() -> Result<InitialModel> + Sync);

pub struct SparseLinearLearner<'a> {
    data: TrainingSet<'a>,
    model: Option<(Cow<'a, InitialModel>, Scores)>,
    deferred_fit: Option<FitFn<'a>>,
}

impl<'a> SparseLinearLearner<'a> {
    /// For a model that is already fitted, because the trees start from it.
    pub fn from_model(data: TrainingSet<'a>, model: &'a InitialModel) -> Self {
        let mut learner = Self { data, model: None, deferred_fit: None };
        learner.set_model(Cow::Borrowed(model));
        learner
    }

    /// Calls `fit` only if the first learner, the ridge model, leads the stack. The target is then
    /// additive, and one-hot weights that are fitted jointly are less noisy than target encodings.
    pub fn deferred(data: TrainingSet<'a>, fit: FitFn<'a>) -> Self {
        Self { data, model: None, deferred_fit: Some(fit) }
    }

    fn set_model(&mut self, model: Cow<'a, InitialModel>) {
        let get_score =
            |output, row: &SampleRow| model.scores.row(output)[row.sample_index as usize];
        let scores = self.data.scaled_sample.gather_scores(get_score);
        self.model = Some((model, scores));
    }
}

impl BaseLearner for SparseLinearLearner<'_> {
    fn kind(&self) -> LearnerKind {
        LearnerKind::Linear
    }

    fn fit_folds(&mut self, _: &Runner) -> Result<()> {
        Ok(())
    }

    fn extend_fit(&mut self, previous: &[&Scores], stack: StackingFn, _: &Runner) -> Result<()> {
        if let Some(fit) = self.deferred_fit
            && let [ridge, others @ ..] = &stack(previous, None)?.weights[..]
            && others.iter().all(|other| other <= ridge)
        {
            self.set_model(Cow::Owned(fit()?));
        }
        Ok(())
    }

    fn get_scores(&self) -> Vec<&Scores> {
        self.model.iter().map(|(_, scores)| scores).collect()
    }

    fn export(self: Box<Self>, weights: &[f32], readout: &mut ReadoutBuilder) {
        for ((model, _), &weight) in izip!(&self.model, weights).filter(|pair| *pair.1 > 0.0) {
            model.export(weight, readout);
        }
    }
}

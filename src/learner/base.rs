//! The interface of a base learner.

use std::sync::Arc;

use super::predictor::Predictor;
use super::readout_builder::ReadoutBuilder;
use super::stacking_model::StackingModel;
use crate::data::{ColumnSelection, Source};
use crate::error::Result;
use crate::linalg::Block;
use crate::parallel::Runner;
use crate::preprocess::{
    ColumnRange, Preprocessor, ScaledSample, Scores, TargetEncoding, TrainingSample,
};

/// What every learner is fitted to.
#[derive(Clone, Copy)]
pub struct TrainingSet<'a> {
    /// All rows of the table's dense columns.
    pub source: Source<'a>,
    /// The raw rows in memory.
    pub sample: &'a TrainingSample<'a>,
    /// The scaled rows of `sample` that get out-of-fold scores.
    pub scaled_sample: &'a ScaledSample<'a>,
    pub preprocessor: &'a Preprocessor,
    pub column_ranges: &'a [ColumnRange],
    pub target_encodings: &'a [TargetEncoding],
    /// The columns of the table that `source` and the samples have, unless they have all.
    pub selection: Option<&'a ColumnSelection>,
    /// Whether `sample` omits rows of `source`.
    pub is_subsampled: bool,
}

/// A fitted model that another learner can start from.
#[derive(Clone)]
pub struct InitialModel {
    pub predictor: Arc<dyn Predictor>,
    /// Added to the predictor's outputs.
    pub bias: Vec<f32>,
    /// Outputs x the rows of [`TrainingSet::sample`], out of fold.
    pub scores: Block<f32>,
}

impl InitialModel {
    pub fn export(&self, weight: f32, readout: &mut ReadoutBuilder) {
        readout.add_bias(self.bias.iter().copied(), weight);
        readout.add_scores(self.predictor.clone(), weight.into());
    }
}

impl TrainingSet<'_> {
    /// The index among all columns of a dense `column`.
    pub fn to_table_column(self, column: usize) -> usize {
        self.selection.map_or(column, |selection| selection.columns[column])
    }

    /// The scaled inputs that increase with a constrained column, each with its direction.
    pub fn list_constrained_inputs(&self) -> Vec<(usize, i8)> {
        self.preprocessor.layout.list_constrained_inputs(&self.sample.constraints)
    }
}

/// Stacks out-of-fold scores, optionally starting from a model of the first few.
pub type StackingFn<'a> = &'a dyn Fn(&[&Scores], Option<&StackingModel>) -> Result<StackingModel>;

/// The families that `pathway_weights_` reports.
#[derive(Clone, Copy, PartialEq)]
pub enum LearnerKind {
    Linear,
    KernelRidge,
    Gbdt,
}

/// Fits any number of candidate models, each with out-of-fold scores and one stacking weight.
pub trait BaseLearner: Send {
    fn kind(&self) -> LearnerKind;

    /// Fits one model per fold. Learners run this concurrently.
    fn fit_folds(&mut self, runner: &Runner) -> Result<()>;

    /// Adds capacity while that improves the stack with the `previous` learners' scores.
    fn extend_fit(&mut self, _previous: &[&Scores], _: StackingFn, _: &Runner) -> Result<()> {
        Ok(())
    }

    /// For a subsampled table, refits one candidate by passes over all rows.
    fn refit_on_source(&mut self, _candidate: usize, _: &Runner) -> Result<()> {
        Ok(())
    }

    /// Each candidate's out-of-fold scores, on the link scale.
    fn get_scores(&self) -> Vec<&Scores>;

    /// Like [`get_scores`](Self::get_scores), with boosting stopped after its first few rounds.
    fn get_early_scores(&self) -> Vec<&Scores> {
        self.get_scores()
    }

    /// Adds the candidates to `readout`. Those whose weight is 0 are omitted.
    fn export(self: Box<Self>, weights: &[f32], readout: &mut ReadoutBuilder);
}

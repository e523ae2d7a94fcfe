//! The linear learner. Its candidates are a ridge model of the scaled inputs, and linear
//! discriminant analysis for many classes.

use super::ridge_path::compute_min_improvement;

use std::sync::Arc;

use itertools::izip;

use super::discriminant::fit_discriminant;
use super::params::MIN_DISCRIMINANT_CLASSES;
use super::refit::refit_linear;
use super::ridge_path::{LinearModel, fit_linear};
use super::uncompressed::{
    build_uncompressed_preprocessor, extract_predictor, is_compression_harmful,
    list_continuous_inputs,
};
use crate::error::Result;
use crate::learner::base::{BaseLearner, LearnerKind, TrainingSet};
use crate::learner::fold_fit::average_fold_weights;
use crate::learner::readout_builder::ReadoutBuilder;
use crate::linalg::Block;
use crate::parallel::Runner;
use crate::preprocess::{Preprocessor, SampleRow, ScaledSample, Scores, rescale_rows};

/// The inputs of a ridge model that is linear in the raw numeric columns.
struct Uncompressed {
    preprocessor: Preprocessor,
    inputs: Vec<(usize, usize)>,
    rows: Vec<SampleRow>,
    values: Block<f32>,
}

impl Uncompressed {
    fn build_sample(&self, data: &TrainingSet, runner: &Runner) -> Result<ScaledSample<'_>> {
        let ScaledSample { objective, n_folds, .. } = *data.scaled_sample;
        ScaledSample::new(&self.values, self.rows.clone(), objective, n_folds, runner)
    }
}

pub struct LinearLearner<'a> {
    data: TrainingSet<'a>,
    /// The scaled rows, which may be more than the scaled sample can hold scores for.
    rows: &'a [SampleRow],
    fits_ridge: bool,
    /// The ridge model, if any, is first.
    models: Vec<LinearModel>,
    uncompressed: Option<Uncompressed>,
}

impl<'a> LinearLearner<'a> {
    pub fn new(data: TrainingSet<'a>, rows: &'a [SampleRow], fits_ridge: bool) -> Self {
        Self { data, rows, fits_ridge, models: Vec::new(), uncompressed: None }
    }

    /// Fits the compressed inputs, and keeps the uncompressed ones if they give a lower loss.
    fn fit_ridge(&mut self, runner: &Runner) -> Result<LinearModel> {
        let (data, sample) = (&self.data, self.data.scaled_sample);
        let fit = |sample: &ScaledSample| {
            fit_linear(
                sample,
                &data.sample.intercepts,
                data.source.n_rows(),
                &data.list_constrained_inputs(),
                runner,
            )
        };
        let (model, inputs) = (fit(sample)?, list_continuous_inputs(data));
        let weights = &average_fold_weights(&model.weights, sample.n_folds);
        if inputs.is_empty() || !is_compression_harmful(data, &inputs, weights, &model.scores) {
            return Ok(model);
        }
        let (preprocessor, mut rows) =
            (build_uncompressed_preprocessor(data, &inputs), sample.rows.clone());
        let values =
            rescale_rows(data.sample, &preprocessor, data.target_encodings, &mut rows, runner)?;
        let uncompressed = Uncompressed { preprocessor, inputs, rows, values };
        let other = fit(&uncompressed.build_sample(data, runner)?)?;
        if sample.compute_loss(&other.scores) >= sample.compute_loss(&model.scores) {
            return Ok(model);
        }
        self.uncompressed = Some(uncompressed);
        Ok(other)
    }
}

impl BaseLearner for LinearLearner<'_> {
    fn kind(&self) -> LearnerKind {
        LearnerKind::Linear
    }

    fn fit_folds(&mut self, runner: &Runner) -> Result<()> {
        let sample = self.data.scaled_sample;
        if sample.n_outputs() >= MIN_DISCRIMINANT_CLASSES {
            let model = fit_discriminant(&self.data, self.rows, runner)?;
            self.fits_ridge &= sample.compute_loss(&model.scores) > compute_min_improvement(sample);
            self.models.push(model);
        }
        if self.fits_ridge {
            let model = self.fit_ridge(runner)?;
            self.models.insert(0, model);
        }
        Ok(())
    }

    fn refit_on_source(&mut self, candidate: usize, runner: &Runner) -> Result<()> {
        if candidate > 0 || !self.fits_ridge {
            return Ok(());
        }
        let (data, model) = (&self.data, &mut self.models[0]);
        match &self.uncompressed {
            Some(inputs) => refit_linear(
                model,
                (&inputs.build_sample(data, runner)?, &inputs.preprocessor),
                data,
                runner,
            ),
            None => refit_linear(model, (data.scaled_sample, data.preprocessor), data, runner),
        }
    }

    fn get_scores(&self) -> Vec<&Scores> {
        self.models.iter().map(|model| &model.scores).collect()
    }

    fn export(self: Box<Self>, weights: &[f32], readout: &mut ReadoutBuilder) {
        for (index, model, &weight) in
            izip!(0.., &self.models, weights).filter(|each| *each.2 > 0.0)
        {
            let mut terms =
                average_fold_weights(&model.weights, model.weights.n_rows() / readout.bias.len());
            if let (0, Some(Uncompressed { preprocessor, inputs, .. })) =
                (index, &self.uncompressed)
            {
                let predictor = extract_predictor(&self.data, preprocessor, inputs, &mut terms);
                readout.add_scores(Arc::new(predictor), weight.into());
            }
            readout.add_terms(None, &terms, weight);
        }
    }
}

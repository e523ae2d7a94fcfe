//! Estimators that accept arbitrary label types and unnormalized weights.

use std::collections::BTreeSet;

use ndarray::Array2;

use crate::bel::{rules, weights};
use crate::data::{Dataset, Table, check_length};
use crate::error::{Error, Result};
use crate::model::FitResult;
use crate::optimize::ga;
use crate::parallel::Runner;
use crate::train::Task;

/// The training algorithm. Only the default supports regression.
#[derive(Debug, Clone, Copy)]
pub enum Trainer {
    /// The default: a stacked ensemble of linear, kernel ridge and gradient-boosted tree models.
    Cortex(crate::train::TrainingConfig),
    /// The published network, with weights from a genetic algorithm or a particle swarm.
    Weights(weights::SearchAlgorithm, ga::GaConfig),
    /// A learning rule: BELPR or BELC.
    Rule(rules::RuleConfig),
}

impl Default for Trainer {
    fn default() -> Self {
        Self::Cortex(crate::train::TrainingConfig::default())
    }
}

/// The parameters of a fit other than the table and the targets.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options<'a> {
    /// The training algorithm.
    pub trainer: Trainer,
    /// One weight per row, at any scale. Rows with weight 0 are ignored.
    pub weights: Option<&'a [f64]>,
    /// One group ID per row. Rows of one group, such as a patient's visits, are held out together.
    pub groups: Option<&'a [u64]>,
    /// Each column's number of zero-based category codes; 0 for a numeric column.
    pub levels: Option<&'a [u32]>,
    /// For regression, one offset per row on the link scale, such as log exposure.
    pub offsets: Option<&'a [f64]>,
    /// The loss of a regression and the monotonic constraints, for the default trainer.
    pub task: Task<'a>,
    /// The random seed. The model does not depend on the number of threads.
    pub seed: u64,
    /// The thread limit for fitting and prediction. `None` uses every core.
    pub threads: Option<usize>,
}

impl Options<'_> {
    /// Scales the weights so that the positive ones have mean 1.
    fn normalize_weights(&self, n_rows: usize) -> Result<Option<Vec<f64>>> {
        let Some(weights) = self.weights else { return Ok(None) };
        check_length("weights", weights.len(), n_rows, "row")?;
        if let Some(weight) = weights.iter().find(|w| !(0.0..f64::INFINITY).contains(*w)) {
            let message = format!("weights must be finite and non-negative, got {weight:?}");
            return Err(Error::Data(message));
        }
        let max_weight = weights.iter().copied().fold(0.0, f64::max);
        if max_weight == 0.0 {
            return Err(Error::Data(format!("weights must not all be zero, got {n_rows} zeros")));
        }
        // Dividing by the maximum first prevents overflow in the sum.
        let scaled = weights.iter().map(|weight| weight / max_weight);
        let mean = scaled.clone().sum::<f64>() / scaled.clone().filter(|&w| w > 0.0).count() as f64;
        Ok(Some(scaled.map(|weight| weight / mean).collect()))
    }

    fn fit<'a>(&'a self, mut data: Dataset<'a>) -> Result<FitResult> {
        if let Some(levels) = self.levels {
            data = data.with_levels(levels.to_vec())?;
        }
        if let Some(groups) = self.groups {
            data = data.with_groups(groups)?;
        }
        if let Some(offsets) = self.offsets {
            data = data.with_offsets(offsets)?;
        }
        if !matches!(self.trainer, Trainer::Cortex(_))
            && self.task.monotonic_directions.iter().any(|&sign| sign != 0)
        {
            return Err(Error::Data(format!(
                "monotonic_directions needs Trainer::Cortex, got {:?}",
                self.trainer
            )));
        }
        let (data, seed, runner) = (&data, self.seed, &Runner::new(self.threads)?);
        match &self.trainer {
            Trainer::Cortex(config) => {
                crate::train::fit_task(data.into(), &self.task, config, seed, runner)
            }
            Trainer::Weights(search, config) => {
                Ok(weights::fit(data.into(), *search, config, seed, runner)?.fit)
            }
            Trainer::Rule(config) => rules::fit(data, config, seed, runner),
        }
    }
}

/// A fitted model that predicts labels of any type.
#[derive(Debug, Clone)]
pub struct Classifier<L> {
    classes: Vec<L>,
    fit: FitResult,
    threads: Option<usize>,
}

impl<L: Ord + Clone> Classifier<L> {
    /// Fits a classifier to `labels`. NaN in `table` is a missing value.
    pub fn fit(table: &dyn Table, labels: &[L], options: &Options) -> Result<Self> {
        let weights = options.normalize_weights(labels.len())?;
        let has_weight = |&row: &usize| weights.as_ref().is_none_or(|weights| weights[row] > 0.0);
        let classes = (0..labels.len()).filter(has_weight).map(|row| &labels[row]);
        let classes = Vec::from_iter(BTreeSet::from_iter(classes).into_iter().cloned());
        // A label outside `classes` has zero weight, so its code is never read.
        let encode = |label| classes.binary_search(label).unwrap_or(0) as u32;
        let codes: Vec<_> = labels.iter().map(encode).collect();
        let fit = options.fit(Dataset::new(table, &codes, classes.len(), weights.as_deref())?)?;
        Ok(Self { classes, fit, threads: options.threads })
    }

    /// The sorted labels with positive weight in training.
    pub fn classes(&self) -> &[L] {
        &self.classes
    }

    /// The most probable label of each row.
    pub fn predict(&self, table: &dyn Table) -> Result<Vec<L>> {
        let indices = self.fit.network.predict(table, &Runner::new(self.threads)?)?;
        Ok(indices.into_iter().map(|class| self.classes[class].clone()).collect())
    }

    /// The class probabilities, as rows x [`classes`](Self::classes).
    pub fn probabilities(&self, table: &dyn Table) -> Result<Array2<f64>> {
        self.fit.network.probabilities(table, &Runner::new(self.threads)?)
    }

    /// The network and its training diagnostics.
    pub fn fitted(&self) -> &FitResult {
        &self.fit
    }
}

/// A fitted regression model.
#[derive(Debug, Clone)]
pub struct Regressor {
    fit: FitResult,
    threads: Option<usize>,
}

impl Regressor {
    /// Fits a regressor to `values`. NaN in `table` is a missing value.
    pub fn fit(table: &dyn Table, values: &[f64], options: &Options) -> Result<Self> {
        if !matches!(options.trainer, Trainer::Cortex(_)) {
            let message = format!("regression needs Trainer::Cortex, got {:?}", options.trainer);
            return Err(Error::Data(message));
        }
        let weights = options.normalize_weights(values.len())?;
        let fit = options.fit(Dataset::numeric(table, values, weights.as_deref())?)?;
        Ok(Self { fit, threads: options.threads })
    }

    /// The prediction for each row, in the units of the training targets.
    pub fn predict(&self, table: &dyn Table) -> Result<Vec<f64>> {
        self.fit.network.predict_values(table, None, &Runner::new(self.threads)?)
    }

    /// Like [`predict`](Self::predict), for a model that was fitted with offsets.
    pub fn predict_with_offsets(&self, table: &dyn Table, offsets: &[f64]) -> Result<Vec<f64>> {
        self.fit.network.predict_values(table, Some(offsets), &Runner::new(self.threads)?)
    }

    /// The network and its training diagnostics.
    pub fn fitted(&self) -> &FitResult {
        &self.fit
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::TestData;

    fn make_labels(data: &TestData) -> Vec<&'static str> {
        data.labels.iter().map(|&label| ["wren", "auk", "owl"][label as usize]).collect()
    }

    #[test]
    fn predict_returns_original_labels() {
        let data = TestData::new(90, 4);
        let published =
            Trainer::Weights(weights::SearchAlgorithm::Published, weights::DEFAULT_CONFIG);
        for trainer in [Trainer::default(), published] {
            let options = Options { trainer, ..Options::default() };
            let model = Classifier::fit(&data.dense, &make_labels(&data), &options).unwrap();
            assert_eq!(model.classes(), ["auk", "owl", "wren"]);
            assert_eq!(model.predict(&data.dense).unwrap(), make_labels(&data));
        }
    }

    #[test]
    fn fit_is_invariant_to_weight_scale() {
        let data = TestData::new(90, 4);
        let [tiny, unscaled, huge] = [-1000, 0, 1022].map(|exponent| {
            let weights = Vec::from_iter(data.weights.iter().map(|w| w * 2f64.powi(exponent)));
            let options = Options { weights: Some(&weights), ..Options::default() };
            let model = Classifier::fit(&data.dense, &data.labels, &options).unwrap();
            model.probabilities(&data.dense).unwrap()
        });
        assert_eq!((&tiny, &huge), (&unscaled, &unscaled));
    }

    #[test]
    fn classes_exclude_zero_weight_labels() {
        let data = TestData::new(90, 4);
        let weights =
            Vec::from_iter(make_labels(&data).iter().map(|&name| f64::from(name != "auk")));
        let options = Options { weights: Some(&weights), ..Options::default() };
        let model = Classifier::fit(&data.dense, &make_labels(&data), &options).unwrap();
        assert_eq!(model.classes(), ["owl", "wren"]);
        assert_eq!(model.predict(&data.dense).unwrap()[2..4], ["owl", "wren"]);
    }

    #[test]
    fn fit_rejects_invalid_weights() {
        let table = ndarray::array![[0.0], [1.0]];
        for (weights, expected) in [
            (&[1.0][..], "got 1"),
            (&[0.0; 2], "got 2 zeros"),
            (&[1.0, -1.0], "got -1.0"),
            (&[1.0, f64::NAN], "got NaN"),
            (&[1.0, f64::INFINITY], "got inf"),
        ] {
            let options = Options { weights: Some(weights), ..Options::default() };
            let error = Regressor::fit(&table, &[0.0, 1.0], &options).unwrap_err().to_string();
            assert!(error.starts_with("weights must") && error.ends_with(expected), "{error}");
        }
    }
}

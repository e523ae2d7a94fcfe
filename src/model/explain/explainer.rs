//! Each column's contribution to each row's score. The score is a sum over the base learners and
//! Shapley values are additive, so each base learner has its own explainer.

use std::ops::Range;

use itertools::izip;
use ndarray::{Array1, Array2, Array3, ArrayView2, ArrayViewMut3, Axis, s};

use super::extremum::ExtremumExplainer;
use super::linear::LinearExplainer;
use crate::data::{Table, check_length, split_range};
use crate::error::{Result, check_memory};
use crate::learner::{
    ExplainContext, FeatureBatch, PredictorExplainer, PredictorInput, REFERENCE_ROWS, ReferenceRows,
};
use crate::model::network::Network;
use crate::model::weights::Weights;
use crate::objective::{Link, RegressionLink};
use crate::parallel::Runner;
use crate::simd::TILE_ROWS;

/// An additive decomposition of scores. Two classes have one output: `score[1] - score[0]`.
#[derive(Debug, Clone)]
pub struct Explanation {
    /// Rows x columns x outputs.
    pub values: Array3<f64>,
    /// The expected value of each output. `base` plus the sum of a row's `values` is its score.
    pub base: Array1<f64>,
}

impl Network {
    /// Each column's contribution to each row's [`scores`](Self::scores).
    pub fn explain(&self, table: &dyn Table, runner: &Runner) -> Result<Explanation> {
        self.explain_groups(table, &Vec::from_iter(0..self.n_columns() as u32), runner)
    }

    /// The readout's weights without the thalamic term, outputs x stimuli.
    pub(crate) fn compute_net_weights(&self) -> Array2<f64> {
        let Weights { amygdala, orbitofrontal, .. } = self.weights();
        classes_to_outputs((&amygdala.slice(s![.., ..self.readout_width()]) - orbitofrontal).view())
    }

    /// Like [`explain`](Self::explain), with each column's contribution added to the group that
    /// `column_groups` gives it. Memory grows with the groups, not with the columns.
    pub fn explain_groups(
        &self,
        table: &dyn Table,
        column_groups: &[u32],
        runner: &Runner,
    ) -> Result<Explanation> {
        self.check_column_count(table)?;
        check_length("column_groups", column_groups.len(), self.n_columns(), "column")?;
        let n_groups = column_groups.iter().max().map_or(0, |&last| last as usize + 1);
        if let Some(extended) = self.extend_table(table) {
            let constructed = (n_groups as u32..).take(self.expressions.len());
            let groups = Vec::from_iter(column_groups.iter().copied().chain(constructed));
            let Explanation { values, base } =
                self.remove_expressions().explain_groups(&extended, &groups, runner)?;
            return Ok(Explanation {
                values: self.distribute_constructed(&values, Axis(1), column_groups),
                base,
            });
        }
        let (explainer, n_rows) = (Explainer::new(self, column_groups)?, table.n_rows());
        check_memory("the contributions", 8 * n_rows * n_groups * explainer.base.len())?;
        let mut values = Array3::zeros((n_rows, n_groups, explainer.base.len()));
        let tiles =
            split_range(0..n_rows, TILE_ROWS).zip(values.axis_chunks_iter_mut(Axis(0), TILE_ROWS));
        let cost_factor = if self.predictors.is_empty() { 4 } else { 40 };
        let estimated_nanoseconds = n_rows * cost_factor * self.estimated_nanoseconds_per_row();
        runner.map(tiles, estimated_nanoseconds, |(rows, mut values)| {
            let errors = explainer.explain_tile(table, rows, values.view_mut())?;
            distribute_errors(errors.view(), values);
            Ok(())
        })?;
        let mut base = explainer.base;
        if let Link::Regression(RegressionLink { center, scale, .. }) = self.link {
            values *= scale;
            base = base * scale + center;
        }
        Ok(Explanation { values, base })
    }
}

/// Converts a matrix with one row per class to one row per output.
pub fn classes_to_outputs(by_class: ArrayView2<f64>) -> Array2<f64> {
    match by_class.nrows() {
        2 => &by_class.slice(s![1.., ..]) - &by_class.slice(s![..1, ..]),
        _ => by_class.to_owned(),
    }
}

struct Explainer<'a> {
    network: &'a Network,
    linear: LinearExplainer,
    extremum: Option<ExtremumExplainer>,
    predictors: Vec<Box<dyn PredictorExplainer + 'a>>,
    /// The group of each dense column.
    dense_groups: Vec<u32>,
    base: Array1<f64>,
}

impl<'a> Explainer<'a> {
    fn new(network: &'a Network, column_groups: &[u32]) -> Result<Self> {
        let Network { preprocessor, predictors, readout, .. } = network;
        let reference = network.background.as_ref().map(|background| -> Result<_> {
            let (cells, weights) = background.sample_rows(REFERENCE_ROWS);
            let mut inputs = preprocessor.allocate_inputs(weights.len());
            preprocessor.transform_rows(&cells, 0..weights.len(), inputs.view_mut())?;
            Ok(ReferenceRows { inputs, weights })
        });
        let reference = reference.transpose()?;

        let (weights, readout_width) = (&readout.weights, network.readout_width());
        let net_weights = network.compute_net_weights();
        let thalamic_weights = classes_to_outputs(weights.amygdala.slice(s![.., readout_width..]));
        let bias = (&weights.amygdala_bias - &weights.orbitofrontal_bias).insert_axis(Axis(1));
        let mut base = classes_to_outputs(bias.view()).remove_axis(Axis(1));

        let mut rest = net_weights.view();
        let mut take_weights = |count| {
            let taken;
            (taken, rest) = rest.split_at(Axis(1), count);
            taken.to_owned()
        };
        let mut input_weights = take_weights(network.n_inputs());
        let (thalamic, column) = (readout.thalamic, thalamic_weights.column(0));
        let extremum = ExtremumExplainer::new(preprocessor, thalamic, column, &mut input_weights)?;
        let (layout, reference) = (&preprocessor.layout, reference.as_ref());
        let linear = LinearExplainer::new(preprocessor, input_weights, reference);
        let predictors = Vec::from_iter(predictors.iter().map(|predictor| {
            predictor.make_explainer(
                take_weights(predictor.n_outputs()),
                ExplainContext { layout, reference, column_groups },
            )
        }));

        base += &linear.compute_base();
        extremum.iter().for_each(|extremum| base += &extremum.compute_base());
        predictors.iter().for_each(|predictor| base += &predictor.compute_base());
        let dense_groups = network
            .selection
            .as_ref()
            .map_or_else(|| column_groups.to_vec(), |selection| selection.select(column_groups));
        Ok(Self { network, linear, extremum, predictors, dense_groups, base })
    }

    /// Adds the contributions of up to [`TILE_ROWS`] rows to `values`. Returns the rounding errors
    /// (the scores minus the sums of the contributions), rows x outputs.
    fn explain_tile(
        &self,
        table: &dyn Table,
        rows: Range<usize>,
        mut values: ArrayViewMut3<f64>,
    ) -> Result<Array2<f64>> {
        let mut tile_inputs = self.network.preprocessor.allocate_inputs(rows.len());
        let mut dense_values =
            Array3::zeros((rows.len(), self.dense_groups.len(), self.base.len()));
        let mut scores = Vec::with_capacity(rows.len() * self.network.n_classes());
        self.network.forward(table, rows.clone(), |batch| {
            scores.extend_from_slice(batch.scores);
            for (row, inputs) in (batch.rows.start - rows.start..).zip(batch.inputs.iter()) {
                let mut values = dense_values.index_axis_mut(Axis(0), row);
                self.linear.add_contributions(inputs, values.view_mut());
                if let Some(extremum) = &self.extremum {
                    extremum.add_contributions(inputs, values);
                }
                tile_inputs.row_mut(row).copy_from_slice(inputs);
            }
            Ok(())
        })?;
        let (inputs, selected) =
            (tile_inputs.view(), self.network.read_dense_columns(table, rows.clone())?);
        let batch = &FeatureBatch { table, rows: rows.clone(), inputs };
        let dense_batch =
            selected.as_ref().map(|table| FeatureBatch { table, rows: 0..rows.len(), inputs });
        for (predictor, explainer) in izip!(&self.network.predictors, &self.predictors) {
            match predictor.input() {
                PredictorInput::AllColumns => explainer.add_contributions(batch, values.view_mut()),
                _ => explainer.add_contributions(
                    dense_batch.as_ref().unwrap_or(batch),
                    dense_values.view_mut(),
                ),
            }
        }
        for (mut values, dense_values) in izip!(values.outer_iter_mut(), dense_values.outer_iter())
        {
            for (&group, contributions) in izip!(&self.dense_groups, dense_values.rows()) {
                izip!(values.row_mut(group as usize), contributions)
                    .for_each(|(sum, value)| *sum += value);
            }
        }
        if let Link::Regression(link) = self.network.link {
            scores.iter_mut().for_each(|score| *score = link.clip_score(*score));
        }
        let scores = Array2::from_shape_vec((rows.len(), self.network.n_classes()), scores);
        let scores = classes_to_outputs(scores.expect("a score for each row and class").t());
        Ok(scores.reversed_axes() - &self.base - values.sum_axis(Axis(1)))
    }
}

/// Distributes `errors`, from f32 rounding or a prediction's clipping at 0, over the columns, in proportion to their absolute
/// contributions. Otherwise the sums would visibly differ from the scores for large targets.
fn distribute_errors(errors: ArrayView2<f64>, mut values: ArrayViewMut3<f64>) {
    for (mut values, errors) in values.outer_iter_mut().zip(errors.outer_iter()) {
        for (mut values, error) in values.columns_mut().into_iter().zip(errors) {
            let total = values.fold(0.0, |total, value| total + value.abs());
            if total > 0.0 {
                values.mapv_inplace(|value| value + value.abs() / total * error);
            }
        }
    }
}

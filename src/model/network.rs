//! The network and its forward pass.

use std::ops::Range;
use std::sync::Arc;

use itertools::{Itertools, izip};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::background::Background;
use super::readout::Readout;
use super::weights::Weights;
use crate::data::{ColumnSelection, State, Table, split_range};
use crate::error::{Error, Result};
use crate::learner::{FeatureBatch, Predictor, PredictorInput};
use crate::linalg::{Block, Rows};
use crate::objective::Link;
use crate::preprocess::{Expression, FeatureLayout, Preprocessor, Thalamic};
use crate::simd::TILE_ROWS;

/// The `orbitofrontal_bias` of a class that is absent from training. It exceeds any score.
pub const ABSENT_CLASS_BIAS: f64 = 1e30;
/// The batch size of the predictors that read raw rows.
pub const RAW_BATCH_ROWS: usize = 4 * TILE_ROWS;

/// A fitted model: preprocessor, predictors, readout and link. It is immutable and thread-safe.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(into = "State", try_from = "State")]
pub struct Network {
    /// The constructed columns. The other fields treat them as the last columns of the table.
    pub(crate) expressions: Arc<[Expression]>,
    /// The dense columns, which the preprocessor and the trees read, unless they are all columns.
    pub(crate) selection: Option<Arc<ColumnSelection>>,
    pub(crate) preprocessor: Arc<Preprocessor>,
    /// In readout order. The readout also multiplies the scaled inputs.
    pub(crate) predictors: Vec<Arc<dyn Predictor>>,
    pub(crate) readout: Readout,
    pub(crate) link: Link,
    pub(crate) background: Option<Arc<Background>>,
}

/// The intermediate values and scores of the forward pass for one batch of rows.
pub struct ForwardBatch<'a> {
    pub rows: Range<usize>,
    pub inputs: Rows<'a, f64>,
    /// The outputs of each predictor.
    pub outputs: &'a [Rows<'a, f32>],
    /// Raw scores, rows x classes.
    pub scores: &'a mut [f64],
}

impl Network {
    pub(crate) fn new(
        preprocessor: Arc<Preprocessor>,
        predictors: Vec<Arc<dyn Predictor>>,
        weights: Weights,
        thalamic: Thalamic,
    ) -> Self {
        let readout = Readout::new(weights, thalamic, preprocessor.n_inputs());
        let link = Link::Softmax { temperature: 1.0 };
        Self {
            expressions: Arc::default(),
            selection: None,
            preprocessor,
            predictors,
            readout,
            link,
            background: None,
        }
    }

    pub(crate) fn with_temperature(self, temperature: f64) -> Self {
        self.with_link(Link::Softmax { temperature })
    }

    pub(crate) fn with_link(self, link: Link) -> Self {
        Self { link, ..self }
    }

    pub(crate) fn with_background(self, background: Option<Background>) -> Self {
        Self { background: background.map(Arc::new), ..self }
    }

    /// Returns a copy with a never-predicted class inserted at each `false` in `present`.
    pub fn with_classes(&self, present: &[bool]) -> Result<Self> {
        let indices = Vec::from_iter(present.iter().positions(|&is_present| is_present));
        let (n_present, n_classes) = (indices.len(), self.n_classes());
        if n_present != n_classes {
            let message = format!("present must have {n_classes} true values, got {n_present}");
            return Err(Error::Data(message));
        }
        let (old, mut new) = (self.weights(), Weights::zeros(present.len(), self.readout_width()));
        new.orbitofrontal_bias.fill(ABSENT_CLASS_BIAS);
        for (class, index) in indices.into_iter().enumerate() {
            let amygdala = (&old.amygdala.row(class).to_vec()[..], old.amygdala_bias[class]);
            let orbitofrontal = old.orbitofrontal.row(class).to_vec();
            new.set_class(index, amygdala, (&orbitofrontal, old.orbitofrontal_bias[class]));
        }
        let readout = Readout::new(new, self.readout.thalamic, self.n_inputs());
        Ok(Self { readout, ..self.clone() })
    }

    /// The number of columns expected in a table.
    pub fn n_columns(&self) -> usize {
        let selection = self.selection.as_ref();
        selection.map_or(self.layout().levels.len(), |selection| selection.indices.len())
            - self.expressions.len()
    }

    /// The number of inputs: numeric columns, one-hot categories, missing indicators and lookups.
    pub fn n_inputs(&self) -> usize {
        self.preprocessor.n_inputs()
    }

    /// The number of kernel centers.
    pub fn n_units(&self) -> usize {
        let kernels = self.predictors.iter().filter(|each| each.input() == PredictorInput::Scaled);
        kernels.map(|kernel| kernel.n_outputs()).sum()
    }

    /// The number of classes; 1 for regression.
    pub fn n_classes(&self) -> usize {
        self.readout.n_classes()
    }

    /// The readout weights of the [`stimuli`](Self::stimuli).
    pub fn weights(&self) -> &Weights {
        &self.readout.weights
    }

    pub(crate) fn readout_width(&self) -> usize {
        self.n_inputs() + self.predictors.iter().map(|each| each.n_outputs()).sum::<usize>()
    }

    pub(crate) fn layout(&self) -> &FeatureLayout {
        &self.preprocessor.layout
    }

    pub(crate) fn estimated_nanoseconds_per_row(&self) -> usize {
        let predictors = self.predictors.iter().map(|each| each.estimated_nanoseconds_per_row());
        20 + self.n_inputs()
            + 40 * self.expressions.len()
            + predictors.sum::<usize>()
            + self.readout_width() * self.n_classes() / 64
    }

    /// A copy of the dense columns of `rows`, unless they are all columns.
    pub(crate) fn read_dense_columns(
        &self,
        table: &dyn Table,
        rows: Range<usize>,
    ) -> Result<Option<Array2<f64>>> {
        self.selection.as_ref().map(|selection| selection.read_rows(table, rows)).transpose()
    }

    /// Runs the forward pass on `rows`, and calls `visit` with each batch.
    pub(crate) fn forward(
        &self,
        table: &dyn Table,
        rows: Range<usize>,
        mut visit: impl FnMut(ForwardBatch) -> Result<()>,
    ) -> Result<()> {
        // Large enough to reuse each center, and small enough to fit in the L1 cache.
        let batch_rows = 1 << (8192 / self.readout_width()).clamp(16, 64).ilog2();
        let capacity = batch_rows.min(rows.len());
        let mut inputs: Block<f64> = self.preprocessor.allocate_inputs(capacity);
        let is_raw = |predictor: &Arc<dyn Predictor>| predictor.input() != PredictorInput::Scaled;
        let mut outputs = Vec::from_iter(self.predictors.iter().map(|predictor| {
            let n_rows = if is_raw(predictor) { RAW_BATCH_ROWS.min(rows.len()) } else { capacity };
            Block::zeros(n_rows, predictor.n_outputs())
        }));
        let mut scores = vec![0.0; capacity * self.n_classes()];
        let has_predictors = self.readout_width() > self.n_inputs();
        let mut buffer = self.readout.allocate_buffer(if has_predictors { capacity } else { 0 });
        for tile in split_range(rows, RAW_BATCH_ROWS) {
            let selected = self.read_dense_columns(table, tile.clone())?;
            let dense = selected.as_ref().map_or(table, |selected| selected as _);
            let first = if selected.is_some() { tile.start } else { 0 };
            for (predictor, out) in
                izip!(&self.predictors, &mut outputs).filter(|pair| is_raw(pair.0))
            {
                let (table, rows) = match predictor.input() {
                    PredictorInput::AllColumns => (table, tile.clone()),
                    _ => (dense, tile.start - first..tile.end - first),
                };
                predictor.compute_outputs(
                    &FeatureBatch { table, rows, inputs: inputs.rows(0..0) },
                    out.view_mut(),
                );
            }
            for rows in split_range(tile.clone(), batch_rows) {
                let (n_rows, offset) = (rows.len(), rows.start - tile.start);
                self.preprocessor.transform_rows(
                    dense,
                    rows.start - first..rows.end - first,
                    inputs.rows_mut(0..n_rows),
                )?;
                let inputs = inputs.rows(0..n_rows);
                let batch = &FeatureBatch { table, rows: rows.clone(), inputs };
                let outputs = &Vec::from_iter(izip!(&self.predictors, &mut outputs).map(
                    |(predictor, out)| {
                        if is_raw(predictor) {
                            return out.rows(offset..offset + n_rows);
                        }
                        predictor.compute_outputs(batch, out.rows_mut(0..n_rows));
                        out.rows(0..n_rows)
                    },
                ));
                let scores = &mut scores[..n_rows * self.n_classes()];
                self.readout.compute_scores(inputs, outputs, &mut buffer, scores);
                visit(ForwardBatch { rows, inputs, outputs, scores })?;
            }
        }
        Ok(())
    }

    pub(crate) fn check_column_count(&self, table: &dyn Table) -> Result<()> {
        let (actual, expected) = (table.n_columns(), self.n_columns());
        if actual != expected {
            return Err(Error::Data(format!("X has {actual} columns, expected {expected}")));
        }
        Ok(())
    }
}

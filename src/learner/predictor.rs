//! The interface of a fitted predictor.

use std::fmt::Debug;
use std::ops::Range;

use ndarray::{Array1, Array2, ArrayViewMut3};

use super::attribution::ReferenceRows;
use crate::data::{State, Table};
use crate::linalg::{Rows, RowsMut};
use crate::preprocess::FeatureLayout;

/// What a predictor reads, which determines its batch size and its order in the readout.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PredictorInput {
    /// [`FeatureBatch::inputs`], in batches that fit in the L1 cache.
    Scaled,
    /// The dense columns in [`FeatureBatch::table`], in larger batches whose `inputs` are empty.
    DenseColumns,
    /// Likewise, with all columns.
    AllColumns,
}

/// Consecutive rows of a table, raw and scaled.
pub struct FeatureBatch<'a> {
    pub table: &'a dyn Table,
    pub rows: Range<usize>,
    pub inputs: Rows<'a, f64>,
}

/// Maps rows to outputs, which are its columns of `stimuli(X)`. The readout multiplies them.
pub trait Predictor: Debug + Send + Sync {
    fn input(&self) -> PredictorInput;

    fn n_outputs(&self) -> usize;

    fn estimated_nanoseconds_per_row(&self) -> usize;

    /// Writes rows x outputs. A row's outputs must not depend on the other rows.
    fn compute_outputs(&self, batch: &FeatureBatch, out: RowsMut<f32>);

    /// `weights` are the readout's, network outputs x this predictor's outputs.
    fn make_explainer(
        &self,
        weights: Array2<f64>,
        context: ExplainContext,
    ) -> Box<dyn PredictorExplainer + '_>;

    /// The variance of its contribution for each column that it reads, summed over the outputs.
    /// Only predictors of [`PredictorInput::AllColumns`] need this.
    fn compute_column_variances(&self) -> Vec<(usize, f64)> {
        Vec::new()
    }

    /// Whether its outputs times `weights` provably follow `get_direction`, which gives the monotonic
    /// direction of each index of its [`input`](Self::input), or 0.
    fn is_monotonic(&self, get_direction: &dyn Fn(usize) -> i8, weights: &[f64]) -> bool;

    fn export_state(&self, state: &mut State);
}

#[derive(Clone, Copy)]
pub struct ExplainContext<'a> {
    pub layout: &'a FeatureLayout,
    pub reference: Option<&'a ReferenceRows>,
    /// For each of all columns, the index that its contribution is added to.
    pub column_groups: &'a [u32],
}

/// Decomposes a predictor's weighted outputs into an expected value and column contributions.
pub trait PredictorExplainer: Sync {
    fn compute_base(&self) -> Array1<f64>;

    /// Adds to `values` for at most one tile of rows. It is rows x dense columns x outputs, or rows x
    /// column groups x outputs for [`PredictorInput::AllColumns`].
    fn add_contributions(&self, batch: &FeatureBatch, values: ArrayViewMut3<f64>);
}

//! Permutation importance without the training data: the loss increase from shuffling a column, on
//! rows sampled from the background, with the network's predictions as the targets.

use std::ops::Range;

use itertools::izip;
use ndarray::{Array1, Array2, ArrayView1, Axis, ShapeBuilder};

use super::explainer::classes_to_outputs;
use crate::data::{ColumnSelection, Table};
use crate::error::{Error, Result};
use crate::linalg::RowsMut;
use crate::model::network::Network;
use crate::objective::Link;
use crate::parallel::Runner;
use crate::rng::Rng;

const MAX_ROWS: usize = 2048;
const MIN_ROWS: usize = 32;

/// Limits rows x columns x classes. Contributions of few rows are shuffled more often.
const MAX_VALUES: usize = 1 << 17;
const FORMAT_2_MAX_VALUES: usize = 1 << 20;
const MAX_SHUFFLES: usize = 8;
/// One forward pass per column is quadratic in the column count. Above this count, the difference
/// of two rows' contributions approximates the score change.
const MAX_RESCORED_COLUMNS: usize = 128;
/// Changes of log-odds are clipped to this magnitude, so that their exponential is finite.
const MAX_LOGIT_CHANGE: f64 = 100.0;

impl Network {
    /// The permutation importance of each column, normalized to sum to 1. It requires the
    /// background, which only the default trainer stores.
    pub fn importances(&self, runner: &Runner) -> Result<Array1<f64>> {
        if !self.expressions.is_empty() {
            let (importances, columns) =
                (self.remove_expressions().importances(runner)?, 0..self.n_columns() as u32);
            return Ok(self.distribute_constructed(
                &importances,
                Axis(0),
                &Vec::from_iter(columns),
            ));
        }
        let missing = || Error::InvalidNetwork("importances require background/cells".into());
        let background = self.background.as_ref().ok_or_else(missing)?;
        let all_columns = ColumnSelection::new((0..self.n_columns()).collect(), self.n_columns());
        let selection = self.selection.as_deref().unwrap_or(&all_columns);
        let n_dense = selection.columns.len();
        let row_values = n_dense * self.n_classes();
        let n_rows = background.max_rows.map_or(FORMAT_2_MAX_VALUES / row_values, |limit| {
            (MAX_VALUES / row_values).min(limit as usize)
        });
        let (rows, weights) = background.sample_rows(n_rows.clamp(MIN_ROWS, MAX_ROWS));
        // Column-major, because trees read one column at a time.
        let mut shuffled = Array2::zeros(rows.dim().f());
        shuffled.assign(&rows);

        let compute_outputs = |values: &Array2<f64>| -> Result<_> {
            Ok(classes_to_outputs(self.scores(&ZeroPadded { values, selection }, runner)?.t())
                .reversed_axes())
        };
        let table = &ZeroPadded { values: &rows, selection };
        let (scores, expected_loss) =
            (compute_outputs(&rows)?, ExpectedLoss::new(self, table, runner)?);
        // The other columns' contributions are constant, so any group can take them.
        let groups = Vec::from_iter(selection.indices.iter().map(|index| index.unwrap_or(0)));
        let explanation = (n_dense > MAX_RESCORED_COLUMNS)
            .then(|| self.explain_groups(table, &groups, runner))
            .transpose()?;
        let (mut losses, rng) = (Array1::<f64>::zeros(self.n_columns()), &mut Rng::new(0, 1));
        let n_shuffles = match background.max_rows {
            None => MAX_ROWS / weights.len(),
            Some(_) if explanation.is_some() => MAX_VALUES / (weights.len() * row_values),
            Some(_) => 1,
        }
        .clamp(1, MAX_SHUFFLES);
        for _ in 0..n_shuffles {
            let indices = resample_rows(&weights, rng);
            for (index, &column) in selection.columns.iter().enumerate() {
                let changes = if let Some(explanation) = &explanation {
                    let original = explanation.values.index_axis(Axis(1), index);
                    original.select(Axis(0), &indices) - original
                } else {
                    let original = rows.column(index);
                    shuffled.column_mut(index).assign(&original.select(Axis(0), &indices));
                    let changes = compute_outputs(&shuffled)? - &scores;
                    shuffled.column_mut(index).assign(&original);
                    changes
                };
                for (row, (changes, weight)) in changes.outer_iter().zip(&weights).enumerate() {
                    losses[column] +=
                        weight * expected_loss.compute_increase(row, changes) / n_shuffles as f64;
                }
            }
        }
        // The background lacks the sparse columns. Their effect is linear, so to second order a shuffle
        // adds the loss of a change with twice the contribution's variance.
        let per_variance = 2.0 * expected_loss.compute_mean_curvature(&weights);
        let (net_weights, mut first) = (self.compute_net_weights(), self.n_inputs());
        for predictor in &self.predictors {
            let weight = net_weights.column(first).fold(0.0, |sum, weight| sum + weight * weight);
            for (column, variance) in predictor.compute_column_variances() {
                losses[column] += f64::from(selection.indices[column].is_none())
                    * per_variance
                    * weight
                    * variance;
            }
            first += predictor.n_outputs();
        }
        if !losses.sum().is_normal() {
            losses.fill(1.0);
        }
        Ok(&losses / losses.sum())
    }
}

/// Rows of the dense columns, as a table whose other columns are 0.
struct ZeroPadded<'a> {
    values: &'a Array2<f64>,
    selection: &'a ColumnSelection,
}

impl Table for ZeroPadded<'_> {
    fn n_rows(&self) -> usize {
        self.values.nrows()
    }

    fn n_columns(&self) -> usize {
        self.selection.indices.len()
    }

    fn copy_row(&self, row: usize, out: &mut [f64]) {
        out.fill(0.0);
        izip!(&self.selection.columns, self.values.row(row))
            .for_each(|(&column, &value)| out[column] = value);
    }

    fn copy_columns(&self, rows: Range<usize>, columns: &[usize], out: RowsMut<f64>) {
        // Only a network without a selection reads columns of the whole table.
        self.values.copy_columns(rows, columns, out);
    }

    fn density(&self) -> Option<f64> {
        (self.values.ncols() < self.n_columns())
            .then(|| self.values.ncols() as f64 / self.n_columns() as f64)
    }

    fn copy_stored(&self, row: usize, out: &mut Vec<(usize, f64)>) {
        out.extend(izip!(
            self.selection.columns.iter().copied(),
            self.values.row(row).iter().copied()
        ));
    }
}

/// Systematic resampling: `weights.len()` row indices in proportion to `weights`, shuffled.
fn resample_rows(weights: &[f64], rng: &mut Rng) -> Vec<usize> {
    let (mut rows, mut cumulative) = (Vec::new(), rng.next_f64());
    for (row, weight) in weights.iter().enumerate() {
        cumulative += weight * weights.len() as f64;
        rows.resize(cumulative as usize, row);
    }
    rows.resize(weights.len(), weights.len() - 1);
    rng.shuffle(&mut rows);
    rows
}

enum ExpectedLoss {
    SquaredError {
        scale: f64,
    },
    /// `probabilities` is rows x outputs. With two classes, the first is omitted and has score 0.
    LogLoss {
        temperature: f64,
        probabilities: Array2<f64>,
    },
}

impl ExpectedLoss {
    fn new(network: &Network, rows: &dyn Table, runner: &Runner) -> Result<Self> {
        Ok(match network.link {
            Link::Regression(link) => Self::SquaredError { scale: link.scale },
            Link::Softmax { temperature } => {
                let mut probabilities = network.probabilities(rows, runner)?;
                if probabilities.ncols() == 2 {
                    probabilities.remove_index(Axis(1), 0);
                }
                Self::LogLoss { temperature, probabilities }
            }
        })
    }

    /// The mean increase of the loss per squared change of one output, before the link.
    fn compute_mean_curvature(&self, weights: &[f64]) -> f64 {
        match self {
            Self::SquaredError { .. } => 1.0,
            Self::LogLoss { probabilities, .. } => {
                let hessians =
                    probabilities.mapv(|probability| 0.5 * probability * (1.0 - probability));
                ArrayView1::from(weights).dot(&hessians).mean().unwrap_or(0.0)
            }
        }
    }

    /// The increase in the expected loss of `row` when its outputs change by `changes`.
    fn compute_increase(&self, row: usize, changes: ArrayView1<f64>) -> f64 {
        match self {
            Self::SquaredError { scale } => (changes[0] / scale).powi(2),
            Self::LogLoss { temperature, probabilities } => {
                let (mut mean_exp_m1, mut mean_change) = (0.0, 0.0);
                for (probability, change) in probabilities.row(row).iter().zip(changes) {
                    let change = (change / temperature).clamp(-MAX_LOGIT_CHANGE, MAX_LOGIT_CHANGE);
                    mean_exp_m1 += probability * change.exp_m1();
                    mean_change += probability * change;
                }
                (mean_exp_m1.max(f64::EPSILON - 1.0).ln_1p() - mean_change).max(0.0)
            }
        }
    }
}

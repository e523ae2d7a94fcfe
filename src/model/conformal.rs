//! Conformal prediction: intervals for a regression, and sets for classes.

use itertools::izip;
use ndarray::{Array2, ArrayView1, ArrayView2, Axis, Ix0, ShapeBuilder, arr0, s};

use super::network::Network;
use crate::data::{
    State, StateReader, Table, check_length, encode_array, encode_list, require, split_range,
};
use crate::error::{Error, Result, check_range};
use crate::linalg::Block;
use crate::parallel::Runner;
use crate::validation::{N_LEVELS, QuantileFunction, ResidualDistribution};

/// The number of rows whose scale features are in memory at once.
const BLOCK_ROWS: usize = 1 << 15;
const PREFIX: &str = "conformal/";
const SCALE_PREFIX: &str = "scale/";

/// What the out-of-fold predictions of a fit say about its errors on new rows.
#[derive(Debug, Clone)]
pub struct Conformal(Calibration);

#[derive(Debug, Clone)]
enum Calibration {
    /// The distribution of the probability that is predicted for the true class.
    Sets(QuantileFunction),
    Intervals(Box<ScaleModel>, ResidualDistribution),
}

/// Predicts the absolute residual of a row.
#[derive(Debug, Clone)]
pub struct ScaleModel {
    /// `network` reads these columns, then the prediction.
    pub columns: Vec<usize>,
    /// `None` for too few rows. The scale is then the baseline.
    pub network: Option<Network>,
    /// The baseline, which the network multiplies, is the prediction to this power.
    pub exponent: f64,
}

impl ScaleModel {
    pub fn compute_baseline(&self, prediction: f64) -> f64 {
        prediction.max(1e-150).powf(self.exponent)
    }

    /// Column-major features for the rows from `start`, which have these `predictions`.
    pub fn read_features(
        table: &dyn Table,
        columns: &[usize],
        start: usize,
        predictions: &[f64],
    ) -> Array2<f64> {
        let mut cells = Block::zeros(columns.len(), predictions.len());
        table.copy_columns(start..start + predictions.len(), columns, cells.view_mut());
        let mut features = Array2::zeros((predictions.len(), columns.len() + 1).f());
        for (mut column, values) in
            izip!(features.columns_mut(), cells.view().iter().chain([predictions]))
        {
            column.assign(&ArrayView1::from(values).slice(s![..predictions.len()]));
        }
        features
    }
}

impl Conformal {
    pub(crate) fn for_sets(true_probabilities: QuantileFunction) -> Self {
        Self(Calibration::Sets(true_probabilities))
    }

    pub(crate) fn for_intervals(scale: ScaleModel, residuals: ResidualDistribution) -> Self {
        Self(Calibration::Intervals(scale.into(), residuals))
    }

    /// Rows x classes: sets that hold the true class with a probability of at least
    /// `confidence_level`, given the network's `probabilities`. Each holds the most probable class.
    pub fn predict_sets(
        &self,
        probabilities: ArrayView2<f64>,
        confidence_level: f64,
    ) -> Result<Array2<bool>> {
        let Calibration::Sets(true_probabilities) = &self.0 else {
            return Err(Error::Data("a regression has no prediction sets".into()));
        };
        check_range("confidence_level", confidence_level, 0.0..=1.0)?;
        let threshold = true_probabilities.evaluate(1.0 - confidence_level).max(f64::MIN_POSITIVE);
        let thresholds = probabilities
            .map_axis(Axis(1), |row| row.fold(0.0, |a: f64, &b| a.max(b)).min(threshold));
        Ok(Array2::from_shape_fn(probabilities.dim(), |(row, class)| {
            probabilities[[row, class]] >= thresholds[row]
        }))
    }

    /// Rows x `levels`: the quantiles of the targets of `table`, given the network's `predictions`.
    pub fn predict_quantiles(
        &self,
        table: &dyn Table,
        predictions: &[f64],
        levels: &[f64],
        runner: &Runner,
    ) -> Result<Array2<f64>> {
        let Calibration::Intervals(scale, residuals) = &self.0 else {
            return Err(Error::Data("a classifier has no quantiles".into()));
        };
        levels.iter().try_for_each(|&level| check_range("quantiles", level, 0.0..=1.0))?;
        check_length("predictions", predictions.len(), table.n_rows(), "row")?;
        if let Some(column) = scale.columns.iter().find(|&&column| column >= table.n_columns()) {
            return Err(Error::Data(format!(
                "X has {} columns, expected more than {column}",
                table.n_columns()
            )));
        }
        let mut quantiles = Array2::zeros((table.n_rows(), levels.len()));
        let blocks = split_range(0..table.n_rows(), BLOCK_ROWS);
        let tasks = blocks.zip(quantiles.axis_chunks_iter_mut(Axis(0), BLOCK_ROWS));
        runner.map(tasks, 100 * table.n_rows() * levels.len(), |(rows, mut out)| {
            let predictions = &predictions[rows.clone()];
            let factors = match &scale.network {
                Some(network) => network.predict_values(
                    &ScaleModel::read_features(table, &scale.columns, rows.start, predictions),
                    None,
                    runner,
                )?,
                None => vec![1.0; rows.len()],
            };
            for (&prediction, factor, mut out) in izip!(predictions, factors, out.rows_mut()) {
                let out = out.as_slice_mut().expect("the array has standard layout");
                residuals.compute_quantiles(
                    prediction,
                    factor * scale.compute_baseline(prediction),
                    levels,
                    out,
                );
            }
            Ok(())
        })?;
        Ok(quantiles)
    }
}

impl Conformal {
    /// Adds its arrays to the `state` of its network.
    pub fn export_state(&self, state: &mut State) {
        let mut own = State::new();
        match &self.0 {
            Calibration::Sets(function) => {
                own.extend([encode_list("probability_quantiles", function.values.clone())])
            }
            Calibration::Intervals(scale, residuals) => {
                own.extend([
                    encode_list("scale_columns", scale.columns.iter().map(|&column| column as u32)),
                    encode_array("scale_exponent", arr0(scale.exponent)),
                ]);
                residuals.export_state(&mut own);
                add_nested(
                    &mut own,
                    SCALE_PREFIX,
                    scale.network.clone().map_or_default(State::from),
                );
            }
        }
        add_nested(state, PREFIX, own);
    }

    /// Removes from `state` the arrays of [`export_state`](Self::export_state), if it has them.
    pub fn take_state(state: &mut State) -> Result<Option<Self>> {
        let Some(mut own) = take_nested(state, PREFIX) else { return Ok(None) };
        let network = take_nested(&mut own, SCALE_PREFIX).map(Network::try_from).transpose()?;
        let reader = &mut StateReader(own);
        let conformal = if reader.contains("probability_quantiles") {
            let values = reader.read_vec("probability_quantiles", Some(N_LEVELS), f64::MAX)?;
            Self::for_sets(QuantileFunction { values })
        } else {
            let columns = reader.read_indices("scale_columns", None, u32::MAX as usize)?;
            let columns = columns.into_iter().map(|column| column as usize).collect();
            let exponent = reader.read_array::<f64, Ix0>("scale_exponent", &[], 1.0)?.into_scalar();
            Self::for_intervals(
                ScaleModel { columns, network, exponent },
                ResidualDistribution::read_state(reader)?,
            )
        };
        require!(reader.0.is_empty(), "unknown arrays {:?} in {PREFIX}", reader.0.keys());
        Ok(Some(conformal))
    }
}

fn add_nested(state: &mut State, prefix: &str, nested: State) {
    state.extend(nested.into_iter().map(|(name, tensor)| (format!("{prefix}{name}"), tensor)));
}

fn take_nested(state: &mut State, prefix: &str) -> Option<State> {
    let nested = state.extract_if(.., |name, _| name.starts_with(prefix));
    Some(State::from_iter(nested.map(|(name, tensor)| (name[prefix.len()..].into(), tensor))))
        .filter(|nested| !nested.is_empty())
}

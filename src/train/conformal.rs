//! Calibrates prediction intervals and sets on the out-of-fold predictions.

use itertools::{Itertools, izip};
use ndarray::{Array2, Axis};

use super::out_of_fold::predict_training_rows;
use super::params::{
    AVERAGING_GAIN_PER_GAP, AVERAGING_GAIN_ROWS, BASE_SCALE_ROWS, MAX_CALIBRATION_ROWS,
    MAX_SCALE_COLUMNS, MIN_RELATIVE_RESIDUAL, MIN_SCALE_ROWS, SCALE_ROW_FRACTION,
    SCALE_SCREENING_ROWS,
};
use crate::data::Dataset;
use crate::error::Result;
use crate::learner::TrainingSet;
use crate::model::{Conformal, Network, ScaleModel};
use crate::objective::{InverseLink, RegressionLink};
use crate::parallel::Runner;
use crate::preprocess::{ScaledSample, Scores, TrainingSample};
use crate::validation::{QuantileFunction, ResidualDistribution, ValidatedRow};

pub fn calibrate_sets(sample: &ScaledSample, scores: &Scores) -> Conformal {
    let chunks = izip!(&sample.chunks, scores)
        .take_while(|(chunk, _)| chunk.rows.start < MAX_CALIBRATION_ROWS);
    let mut rows = Vec::new();
    for (chunk, scores) in chunks {
        for (index, row) in sample.rows[chunk.rows.clone()].iter().enumerate() {
            let get_score = |output: usize| scores.row(output)[index];
            let inverse_probability = match scores.n_rows() {
                1 => 1.0 + ((1.0 - 2.0 * row.target) * get_score(0)).exp(),
                n => (0..n)
                    .map(|class| (get_score(class) - get_score(row.target as usize)).exp())
                    .sum(),
            };
            rows.push((f64::from(inverse_probability).recip(), f64::from(row.weight)));
        }
    }
    // The new row may be the worst. So a level that the row count cannot support gives every class.
    rows.push((0.0, sample.effective_rows / sample.n_rows() as f64));
    Conformal::for_sets(QuantileFunction::new(rows))
}

/// Fits trees to positive targets, and returns them with their out-of-fold predictions.
pub type ScaleTrainer<'a> = &'a dyn Fn(&Dataset) -> Result<(Network, Vec<ValidatedRow>)>;

/// `rows` are in random order. The scale reads the first `n_columns`, which are not constructed.
pub fn calibrate_intervals(
    (data, n_columns): (&TrainingSet, usize),
    (network, link): (&Network, RegressionLink),
    rows: &[ValidatedRow],
    train_scale: ScaleTrainer,
    runner: &Runner,
) -> Result<Conformal> {
    let sample = data.sample;
    let mut scale = ScaleModel {
        columns: Vec::new(),
        network: None,
        exponent: sample.objective.variance_power() / 2.0,
    };

    let budget = BASE_SCALE_ROWS + (SCALE_ROW_FRACTION * rows.len() as f64) as usize;
    let mut rows = rows[..rows.len().min(budget)].to_vec();
    let mut scales = Vec::from_iter(rows.iter().map(|row| scale.compute_baseline(row.prediction)));
    let mut residuals = Vec::from_iter(
        izip!(&rows, &scales).map(|(row, scale)| (row.target - row.prediction).abs() / scale),
    );
    let mean_residual = residuals.iter().sum::<f64>() / rows.len() as f64;
    if rows.len() >= MIN_SCALE_ROWS && (1e-100..1e100).contains(&mean_residual) {
        residuals
            .iter_mut()
            .for_each(|residual| *residual += MIN_RELATIVE_RESIDUAL * mean_residual);
        let columns = select_columns(sample, n_columns, &rows, &residuals);
        scale.columns = columns.iter().map(|&column| data.to_table_column(column)).collect();
        let features = gather_features(sample, &columns, &rows);
        let weights = Vec::from_iter(rows.iter().map(|row| row.weight));
        let mean_weight = weights.iter().sum::<f64>() / weights.len() as f64;
        let weights = Vec::from_iter(weights.iter().map(|weight| weight / mean_weight));
        // The scale is validated on the same blocks of rows as the predictions were.
        let groups =
            Vec::from_iter(rows.iter().map(|row| u64::from(sample.folds.subfolds[row.index])));
        let levels = columns.iter().map(|&column| sample.levels[column]).chain([0]).collect();
        let data = Dataset::numeric(&features, &residuals, Some(&weights))?
            .with_levels(levels)?
            .with_groups(&groups)?;
        let (network, validated) = train_scale(&data)?;
        (rows, scales) = validated
            .iter()
            .map(|row| (rows[row.index], scales[row.index] * row.prediction))
            .unzip();
        scale.network = Some(network.with_background(None));
    }
    let gain = estimate_averaging_gain(data, network, &rows, &scales, runner)?;
    scales.iter_mut().for_each(|scale| *scale /= 1.0 - gain);
    let residuals =
        ResidualDistribution::new(&rows, &scales, link.inverse != InverseLink::Identity);
    Ok(Conformal::for_intervals(scale, residuals))
}

/// The fraction by which the network, a mean of the folds' models, has smaller errors than each of
/// them. It grows with their variance, which the gap to the errors on training rows reveals.
fn estimate_averaging_gain(
    data: &TrainingSet,
    network: &Network,
    rows: &[ValidatedRow],
    scales: &[f64],
    runner: &Runner,
) -> Result<f64> {
    // With dependent rows, the gap has other causes.
    if data.sample.folds.is_grouped {
        return Ok(0.0);
    }
    let rows = &rows[..rows.len().min(AVERAGING_GAIN_ROWS)];
    let Some(fitted) = predict_training_rows(data, network, rows, runner)? else { return Ok(0.0) };
    let (mut training_error, mut validation_error) = (0.0, f64::MIN_POSITIVE);
    for (row, scale, fitted) in izip!(rows, scales, fitted) {
        training_error += (row.target - fitted).abs() / scale;
        validation_error += (row.target - row.prediction).abs() / scale;
    }
    Ok(AVERAGING_GAIN_PER_GAP * (1.0 - training_error / validation_error).max(0.0))
}

fn gather_features(
    sample: &TrainingSample,
    columns: &[usize],
    rows: &[ValidatedRow],
) -> Array2<f64> {
    let mut predictions = vec![0.0; sample.n_rows()];
    rows.iter().for_each(|row| predictions[row.index] = row.prediction);
    let indices = Vec::from_iter(rows.iter().map(|row| row.index));
    ScaleModel::read_features(sample.table, columns, 0, &predictions).select(Axis(0), &indices)
}

/// The columns whose bins explain most of the log `residuals`.
fn select_columns(
    sample: &TrainingSample,
    n_columns: usize,
    rows: &[ValidatedRow],
    residuals: &[f64],
) -> Vec<usize> {
    const N_PIVOT_ROWS: usize = 7;
    if n_columns <= MAX_SCALE_COLUMNS {
        return (0..n_columns).collect();
    }
    let read_row = |row: &ValidatedRow| {
        let mut values = vec![0.0; sample.levels.len()];
        sample.table.copy_row(row.index, &mut values);
        values
    };
    // The values of a few random rows serve as bin edges.
    let pivots = Vec::from_iter(rows[..N_PIVOT_ROWS].iter().map(read_row));
    let mut bins = vec![[(0.0, 0.0); 2 * N_PIVOT_ROWS + 2]; n_columns];
    for (row, residual) in izip!(rows, residuals).take(SCALE_SCREENING_ROWS) {
        let log_residual = residual.ln();
        for (column, value, bins) in izip!(0.., read_row(row), &mut bins) {
            let rank = |pivot: &Vec<f64>| {
                usize::from(value > pivot[column]) + usize::from(value >= pivot[column])
            };
            let (count, sum) = &mut bins
                [if value.is_nan() { 0 } else { 1 + pivots.iter().map(rank).sum::<usize>() }];
            (*count, *sum) = (*count + 1.0, *sum + log_residual);
        }
    }
    let gains = Vec::from_iter(bins.iter().map(|bins| {
        bins.iter().map(|&(count, sum)| sum * sum / f64::max(count, 1.0)).sum::<f64>()
    }));
    (0..n_columns)
        .k_largest_by(MAX_SCALE_COLUMNS, |&a, &b| gains[a].total_cmp(&gains[b]))
        .sorted()
        .collect()
}

//! The stacked out-of-fold predictions, and their metrics.

use itertools::izip;
use ndarray::Array2;

use super::params::TOTAL_MATCHING_ROWS;
use crate::error::Result;
use crate::learner::TrainingSet;
use crate::model::Network;
use crate::objective::{InverseLink, Link, RegressionLink, TargetSummary, compute_moments};
use crate::parallel::Runner;
use crate::preprocess::{ScaledSample, Scores, TrainingSample};
use crate::validation::ValidatedRow;

/// The accuracy or R squared, and the reported loss.
pub fn compute_metrics(data: &TrainingSet, scores: &Scores) -> [f64; 2] {
    let TrainingSet { sample, scaled_sample, .. } = *data;
    if let Link::Regression(link) = sample.link {
        return compute_regression_metrics(sample, scaled_sample, link, scores);
    }
    let mut correct_weight = 0.0;
    for (chunk, scores) in scaled_sample.chunks.iter().zip(scores) {
        for (row, (target, weight)) in chunk.targets.iter().zip(&chunk.weights).enumerate() {
            let class = scaled_sample.objective.class_index(*target);
            let is_correct = match scores.n_rows() {
                1 => (scores.row(0)[row] > 0.0) == (class == 1),
                _ => scores.view().iter().all(|other| other[row] <= scores.row(class)[row]),
            };
            correct_weight += f64::from(is_correct) * f64::from(*weight);
        }
    }
    [correct_weight, scaled_sample.compute_loss(scores)]
        .map(|sum| sum / scaled_sample.effective_rows)
}

/// A regression's prediction for each row of `scaled_sample`, with its offset restored.
pub fn list_validated_rows(
    sample: &TrainingSample,
    scaled_sample: &ScaledSample,
    link: RegressionLink,
    scores: &Scores,
) -> Vec<ValidatedRow> {
    let scores = izip!(&scaled_sample.chunks, scores)
        .flat_map(|(chunk, scores)| &scores.row(0)[..chunk.rows.len()]);
    let rows = izip!(&scaled_sample.rows, scores).map(|(row, &score)| {
        let index = row.sample_index as usize;
        let offset = sample.offsets[index];
        let target = sample.objective.restore_offset(sample.raw_targets[index], offset);
        let exposure = sample.objective.absorb_offset(target, offset).1;
        let prediction = link.predict_value(score.into(), offset);
        ValidatedRow { index, target, prediction, offset, weight: f64::from(row.weight) / exposure }
    });
    rows.collect()
}

/// The shift of a log-link model's scores that makes its predictions add up to the targets of the
/// whole table. Only the Poisson deviance has that property at its minimum.
pub fn compute_balancing_shift(data: &TrainingSet, targets: TargetSummary, scores: &Scores) -> f32 {
    let Link::Regression(link) = data.sample.link else { return 0.0 };
    let rows = list_validated_rows(data.sample, data.scaled_sample, link, scores);
    let total_prediction: f64 = rows.iter().map(|row| row.weight * row.prediction).sum();
    let total_exposure: f64 = rows.iter().map(|row| row.weight * row.offset.exp()).sum();
    let shift =
        (targets.total_target / targets.total_exposure / (total_prediction / total_exposure)).ln();
    if shift.is_finite() { shift as f32 } else { 0.0 }
}

/// The `network`'s predictions of `rows`, or `None` if the sample lacks some of its columns.
pub fn predict_training_rows(
    data: &TrainingSet,
    network: &Network,
    rows: &[ValidatedRow],
    runner: &Runner,
) -> Result<Option<Vec<f64>>> {
    let (Link::Regression(link), None) = (network.link, data.selection) else { return Ok(None) };
    let mut table = Array2::zeros((rows.len(), data.sample.levels.len()));
    for (row, mut values) in izip!(rows, table.rows_mut()) {
        data.sample
            .table
            .copy_row(row.index, values.as_slice_mut().expect("the array is contiguous"));
    }
    let offsets = link.has_offset.then(|| Vec::from_iter(rows.iter().map(|row| row.offset)));
    network.predict_values(&table, offsets.as_deref(), runner).map(Some)
}

/// Rescales a log-link `network` to the total of the out-of-fold predictions in `rows`. It averages
/// the folds' scores, and the exponential of a mean is below the mean of the exponentials.
pub fn match_total(
    data: &TrainingSet,
    network: Network,
    rows: &[ValidatedRow],
    runner: &Runner,
) -> Result<Network> {
    let Link::Regression(link @ RegressionLink { inverse: InverseLink::Exponential, .. }) =
        network.link
    else {
        return Ok(network);
    };
    let rows = &rows[..rows.len().min(TOTAL_MATCHING_ROWS)];
    let Some(fitted) = predict_training_rows(data, &network, rows, runner)? else {
        return Ok(network);
    };
    let expected: f64 = rows.iter().map(|row| row.weight * row.prediction).sum();
    let actual: f64 = izip!(rows, fitted).map(|(row, value)| row.weight * value).sum();
    let shift = Some((expected / actual).ln()).filter(|shift| shift.is_finite()).unwrap_or(0.0);
    Ok(network.with_link(Link::Regression(RegressionLink { center: link.center + shift, ..link })))
}

fn compute_regression_metrics(
    sample: &TrainingSample,
    scaled_sample: &ScaledSample,
    link: RegressionLink,
    scores: &Scores,
) -> [f64; 2] {
    let (rows, mut scores) =
        (list_validated_rows(sample, scaled_sample, link, scores), scores.clone());
    for (chunk, scores) in izip!(&scaled_sample.chunks, &mut scores) {
        for (score, row) in izip!(scores.row_mut(0), &rows[chunk.rows.clone()]) {
            if link.inverse == InverseLink::NonNegative && row.prediction == 0.0 {
                *score = sample.link.encode_target(-row.offset);
            }
        }
    }
    let [targets, errors, weights] = [
        |row: &ValidatedRow| row.target,
        |row: &ValidatedRow| row.target - row.prediction,
        |row: &ValidatedRow| row.weight,
    ]
    .map(|field: fn(&ValidatedRow) -> f64| Vec::from_iter(rows.iter().map(field)));
    let mean_loss = scaled_sample.compute_loss(&scores) / weights.iter().sum::<f64>();
    let ((bias, error_std), target_std) =
        (compute_moments(&errors, &weights), compute_moments(&targets, &weights).1);
    let score =
        if target_std > 0.0 { 1.0 - (bias.hypot(error_std) / target_std).powi(2) } else { 1.0 };
    [score, sample.objective.report_loss(mean_loss, sample.link)]
}

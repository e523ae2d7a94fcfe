//! Code shared by the trainers of the published, linear network.

use itertools::izip;
use ndarray::Array3;

use super::input_ranges::InputRangePass;
use super::temperature::fit_temperature;
use crate::data::{SamplingPass, Source};
use crate::error::{Error, Result};
use crate::model::{FitResult, Network, Weights, compute_column_importances};
use crate::parallel::Runner;
use crate::preprocess::{FeatureLayout, Preprocessor, Thalamic};

/// The approximate sample size for the temperature and the importances.
const MAX_SAMPLE_ROWS: usize = 2048;
const MAX_SAMPLE_CELLS: usize = 1 << 22;

/// Fits the papers' min-max scaling of each input to [-1, 1].
pub fn fit_scaling(source: Source, layout: FeatureLayout, runner: &Runner) -> Result<Preprocessor> {
    if let n_classes @ ..2 = source.n_classes() {
        return Err(Error::Data(format!("expected two or more classes, got {n_classes}")));
    }
    runner.begin_stage("reading", 1);
    let pass = InputRangePass(layout);
    Ok(source.run(&pass, runner)?.to_preprocessor(pass.0))
}

/// The mean and variance of one scaled input.
#[derive(Debug, Clone, Copy)]
pub struct Moments {
    pub mean: f64,
    pub variance: f64,
}

pub fn build_network(thalamus: Preprocessor, weights: Weights, thalamic: Thalamic) -> Network {
    Network::new(thalamus.into(), Vec::new(), weights, thalamic)
}

/// Adds importances to a calibrated network.
pub fn build_result(network: Network, moments: &[Moments], history: Array3<f64>) -> FitResult {
    let importances =
        compute_column_importances(network.layout(), compute_squared_effects(&network, moments));
    FitResult {
        network,
        importances: Some(importances),
        history,
        validation: None,
        oob_predictions: None,
        conformal: None,
    }
}

/// Builds a network from trained weights, and calibrates it on a sample of the training rows.
pub fn calibrate_network(
    source: Source,
    (thalamus, weights, thalamic): (Preprocessor, Weights, Thalamic),
    history: Array3<f64>,
    seed: u64,
    runner: &Runner,
) -> Result<FitResult> {
    let network = build_network(thalamus, weights, thalamic);
    let (n_inputs, n_classes) = (network.n_inputs(), network.n_classes());
    let n_rows = MAX_SAMPLE_ROWS.min(MAX_SAMPLE_CELLS / (n_inputs + n_classes));
    let sample = source.run(&SamplingPass::new(source, n_rows, seed), runner)?;
    let (labels, weights): (Vec<_>, Vec<_>) =
        sample.records.iter().map(|record| (record.label, record.weight)).unzip();
    let mut scores = Vec::with_capacity(labels.len() * n_classes);
    let (mut sums, mut squares) = (vec![0.0; n_inputs], vec![0.0; n_inputs]);
    network.forward(&sample.table(), 0..labels.len(), |activity| {
        scores.extend_from_slice(activity.scores);
        for (inputs, weight) in activity.inputs.iter().zip(&weights[activity.rows]) {
            for (input, sum, square) in izip!(inputs, &mut sums, &mut squares) {
                (*sum, *square) = (*sum + weight * input, *square + weight * input * input);
            }
        }
        runner.check_cancelled()
    })?;
    let total: f64 = weights.iter().sum();
    let moments = |(sum, square): (&f64, &f64)| {
        let mean = sum / total;
        Moments { mean, variance: (square / total - mean * mean).max(0.0) }
    };
    let moments: Vec<_> = sums.iter().zip(&squares).map(moments).collect();
    // Overfitting grows with the number of weights per row.
    let optimism = 0.3 * n_inputs as f64 / (n_inputs + source.n_rows()) as f64;
    let temperature = fit_temperature(&scores, &labels, &weights, optimism);
    Ok(build_result(network.with_temperature(temperature), &moments, history))
}

/// Each input's contribution to the variance of its column's effect.
fn compute_squared_effects(network: &Network, moments: &[Moments]) -> Vec<f64> {
    // A column's indicators are mutually exclusive and are -1 when inactive, so the covariance of
    // two non-constant ones is `-delta(a) * delta(b)`.
    let delta =
        |input: usize| if moments[input].variance > 0.0 { moments[input].mean + 1.0 } else { 0.0 };
    let (mut effects, mut first) = (vec![0.0; moments.len()], 0);
    for &levels in &network.layout().levels {
        let inputs = first..first + levels.max(1) as usize;
        for class in 0..network.n_classes() {
            let net = |input| network.weights().net_weight(class, input);
            let total: f64 = inputs.clone().map(|input| delta(input) * net(input)).sum();
            for input in inputs.clone() {
                let term = delta(input) * net(input);
                effects[input] +=
                    moments[input].variance * net(input).powi(2) - term * (total - term);
            }
        }
        first = inputs.end;
    }
    effects
}

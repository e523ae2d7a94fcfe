//! Temperature scaling: calibrates the softmax of the scores.

use itertools::izip;

use crate::math::{argmax, exp};
use crate::simd::kernel;

/// The range of 1 / temperature, for logits (scores minus the row maximum) with an RMS of 1.
const INVERSE_TEMPERATURE_RANGE: [f64; 2] = [1e-3, 1e3];

/// The temperature that minimizes the log loss of `scores`, which is rows x classes.
///
/// Labels are smoothed as in Platt scaling, so that separable rows do not give probabilities of 0
/// and 1. `optimism` estimates how far the training error rate is below the true rate.
pub(crate) fn fit_temperature(
    scores: &[f64],
    labels: &[u32],
    weights: &[f64],
    optimism: f64,
) -> f64 {
    let (n_rows, n_classes) = (labels.len(), scores.len() / labels.len());
    let smoothing = optimism.max(0.5 / (n_rows + 2) as f64);
    // Classes x rows, to vectorize over the rows.
    let mut logits = vec![0.0; scores.len()];
    let mut observed = 0.0;
    for (row, scores) in scores.chunks_exact(n_classes).enumerate() {
        let (max_score, label_score) = (scores[argmax(scores)], scores[labels[row] as usize]);
        let other_mean = (scores.iter().sum::<f64>() - label_score) / (n_classes - 1) as f64;
        observed +=
            weights[row] * ((1.0 - smoothing) * label_score + smoothing * other_mean - max_score);
        (0..n_classes).for_each(|class| logits[class * n_rows + row] = scores[class] - max_score);
    }
    let scale =
        (logits.iter().map(|logit| logit * logit).sum::<f64>() / logits.len() as f64).sqrt();
    if !(1e-9..1e9).contains(&scale) {
        return 1.0;
    }
    // The loss is convex in the inverse temperature: Newton's method, safeguarded by bisection.
    let [mut low, mut high] = INVERSE_TEMPERATURE_RANGE.map(|bound| bound / scale);
    let mut inverse_temperature = 4.0 / scale;
    for _ in 0..40 {
        let (expected, variance) = compute_moments(&logits, weights, inverse_temperature);
        *if expected > observed { &mut high } else { &mut low } = inverse_temperature;
        // The expected logit decays about exponentially, so its logarithm is nearly linear.
        let newton = inverse_temperature + (observed / expected).ln() * expected / variance;
        let next = if (low..=high).contains(&newton) { newton } else { (low * high).sqrt() };
        if (std::mem::replace(&mut inverse_temperature, next) / next - 1.0).abs() < 1e-2 {
            break;
        }
    }
    1.0 / inverse_temperature
}

/// Online temperature scaling: one Fisher scoring step on the log temperature per row.
#[derive(Debug, Clone, Copy)]
pub(crate) struct TemperatureEstimator {
    pub temperature: f64,
    /// The Fisher information of the recent rows.
    pub information: f64,
}

impl Default for TemperatureEstimator {
    fn default() -> Self {
        Self { temperature: 1.0, information: 0.0 }
    }
}

impl TemperatureEstimator {
    /// Starts with enough information that a few rows change `temperature` little.
    pub fn from_fitted(temperature: f64) -> Self {
        Self { temperature, information: 100.0 }
    }

    /// Updates from one row's held-out `scores`. `n_recent` is the effective sample size.
    pub fn update(&mut self, scores: &[f64], label: usize, n_recent: f64) {
        /// The information decays by this fraction per row, since the weights keep changing.
        const DECAY: f64 = 0.002;
        const MAX_LOG_STEP: f64 = 0.25;
        let (max_score, inverse_temperature) = (scores[argmax(scores)], 1.0 / self.temperature);
        let [mut total, mut first, mut second, mut sum] = [0.0; 4];
        for logit in scores.iter().map(|score| (score - max_score) * inverse_temperature) {
            let mass = logit.exp();
            [total, first, second, sum] =
                [total + mass, first + mass * logit, second + mass * logit * logit, sum + logit];
        }
        let label_score = (scores[label] - max_score) * inverse_temperature;
        let smoothing = 0.5 / (n_recent + 2.0);
        let observed = (1.0 - smoothing) * label_score
            + smoothing * (sum - label_score) / (scores.len() - 1) as f64;
        let expected = first / total;
        self.information =
            (1.0 - DECAY) * self.information + (second / total - expected * expected).max(0.0);
        let step =
            ((expected - observed) / (self.information + 1.0)).clamp(-MAX_LOG_STEP, MAX_LOG_STEP);
        self.temperature = (self.temperature * step.exp()).clamp(1e-9, 1e9);
    }
}

kernel! {
    /// The weighted sums over rows of the mean and the variance of the logits under their softmax.
    fn compute_moments[_simd: S](
        logits: &'a [f64], weights: &'a [f64], inverse_temperature: f64,
    ) -> (f64, f64) {
        let [mut total, mut first, mut second] = [(); 3].map(|()| vec![0.0; weights.len()]);
        for logits in logits.chunks_exact(weights.len()) {
            let rows = izip!(logits, &mut total, &mut first, &mut second);
            for (logit, total, first, second) in rows {
                let mass = exp::<S>(logit * inverse_temperature);
                (*total, *first) = (*total + mass, *first + mass * logit);
                *second += mass * logit * logit;
            }
        }
        let (mut expected, mut variance) = (0.0, 0.0);
        for (row, weight) in weights.iter().enumerate() {
            let inverse_total = 1.0 / total[row];
            let mean = first[row] * inverse_total;
            expected += weight * mean;
            variance += weight * (second[row] * inverse_total - mean * mean);
        }
        (expected, variance)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::Rng;

    #[test]
    fn recovers_generating_temperature() {
        let mut rng = Rng::new(0, 0);
        for expected in [0.05, 0.3, 1.0] {
            let scores: Vec<f64> = (0..40_000).map(|_| rng.next_signed()).collect();
            let probability = |pair: &[f64]| 1.0 / (1.0 + ((pair[0] - pair[1]) / expected).exp());
            let labels: Vec<_> = scores
                .chunks(2)
                .map(|pair| u32::from(rng.next_f64() < probability(pair)))
                .collect();
            let actual = fit_temperature(&scores, &labels, &vec![1.0; labels.len()], 0.0);
            assert!((actual / expected - 1.0).abs() < 0.08, "{actual}, expected {expected}");

            let mut calibrator = TemperatureEstimator::default();
            for (pair, &label) in scores.chunks(2).zip(&labels) {
                calibrator.update(pair, label as usize, 1000.0);
            }
            let actual = calibrator.temperature;
            assert!((actual / expected - 1.0).abs() < 0.3, "{actual}, expected {expected}");
        }
    }
}

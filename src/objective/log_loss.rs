//! The log loss.

use itertools::izip;
use serde::{Deserialize, Serialize};

use super::interface::Objective;
use super::link::Link;
use super::loss::{Loss, TILE, Targets, sum_losses};
use super::surrogate::Surrogate;
use crate::math::{exp_f32, ln_f32, max};
use crate::simd::kernel;

/// The log loss of softmax probabilities.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct LogLoss {
    /// Two classes have one output: the log-odds of class 1.
    pub n_classes: usize,
}

impl Loss for LogLoss {
    fn compute_loss(&self, scores: &[f32], targets: Targets) -> f64 {
        let compute = if self.n_classes == 2 { sum_binary_losses } else { sum_softmax_losses };
        compute(scores, targets)
    }

    fn compute_derivatives(
        &self,
        scores: &[f32],
        targets: Targets,
        negative_gradients: &mut [f32],
        hessians: &mut [f32],
    ) {
        let compute =
            if self.n_classes == 2 { differentiate_binary } else { differentiate_softmax };
        compute(scores, targets, negative_gradients, hessians);
    }
}

impl Objective for LogLoss {
    fn n_outputs(&self) -> usize {
        if self.n_classes == 2 { 1 } else { self.n_classes }
    }

    fn is_classification(&self) -> bool {
        true
    }

    fn fit_link(&self, _: &[f64], _: &[f64]) -> Link {
        Link::Softmax { temperature: 1.0 }
    }

    fn fit_intercepts(&self, targets: Targets) -> Vec<f32> {
        let mut class_weights = vec![0.0; self.n_classes];
        for (&class, &weight) in izip!(targets.values, targets.weights) {
            class_weights[class as usize] += f64::from(weight);
        }
        let total: f64 = class_weights.iter().sum();
        let log_prior = |class: usize| (class_weights[class] / total).max(1e-12).ln() as f32;
        match self.n_classes {
            2 => vec![log_prior(1) - log_prior(0)],
            n_classes => (0..n_classes).map(log_prior).collect(),
        }
    }

    fn compute_mean_hessian(&self, intercepts: &[f32]) -> f32 {
        if let [log_odds] = intercepts {
            return 1.0 / (2.0 + 2.0 * log_odds.cosh());
        }
        let squared_priors = intercepts.iter().map(|log_prior| (2.0 * log_prior).exp());
        (1.0 - squared_priors.sum::<f32>()) / intercepts.len() as f32
    }

    fn make_surrogates(&self) -> Vec<Surrogate> {
        (self.n_classes - self.n_outputs()..self.n_classes).map(Surrogate::SquaredHinge).collect()
    }

    fn report_loss(&self, mean_loss: f64, _: Link) -> f64 {
        mean_loss
    }
}

kernel! {
    fn sum_binary_losses[_simd: S](scores: &'a [f32], targets: Targets<'a>) -> f64 {
        sum_losses(scores, targets, #[inline(always)] |scores, values, losses| {
            for (loss, score, target) in izip!(losses, scores, values) {
                let violation = max(score * (1.0 - 2.0 * target), 0.0);
                *loss = ln_f32::<S>(1.0 + exp_f32::<S>(-score.abs())) + violation;
            }
        })
    }
}

kernel! {
    fn sum_softmax_losses[_simd: S](scores: &'a [f32], targets: Targets<'a>) -> f64 {
        let stride = targets.values.len();
        sum_losses(scores, targets, #[inline(always)] |scores, values, losses| {
            let (maxima, mut sums) = (find_max_scores(scores, stride, losses.len()), [0.0; TILE]);
            for (class, scores) in scores.chunks(stride).enumerate() {
                let rows = izip!(&mut *losses, &mut sums, scores, &maxima, values);
                for (loss, sum, score, maximum, target) in rows {
                    *sum += exp_f32::<S>(score - maximum);
                    *loss += if *target == class as f32 { maximum - score } else { 0.0 };
                }
            }
            for (loss, sum) in losses.iter_mut().zip(&sums) {
                *loss += ln_f32::<S>(*sum);
            }
        })
    }
}

kernel! {
    fn differentiate_binary[_simd: S](
        scores: &'a [f32],
        targets: Targets<'a>,
        negative_gradients: &'a mut [f32],
        hessians: &'a mut [f32],
    ) {
        let rows = izip!(negative_gradients, hessians, scores, targets.values, targets.weights);
        for (negative_gradient, hessian, score, target, weight) in rows {
            let odds = exp_f32::<S>(-score.abs());
            let p_max = 1.0 / (1.0 + odds);
            let p_min = odds * p_max;
            let error = if *score > 0.0 { target - 1.0 + p_min } else { target - p_min };
            (*negative_gradient, *hessian) = (weight * error, weight * p_min * p_max);
        }
    }
}

/// The maximum score of each of the first `n_rows` rows.
#[inline(always)]
fn find_max_scores(scores: &[f32], stride: usize, n_rows: usize) -> [f32; TILE] {
    let mut maxima = [f32::MIN; TILE];
    for scores in scores.chunks(stride) {
        for (maximum, score) in maxima[..n_rows].iter_mut().zip(scores) {
            *maximum = max(*score, *maximum);
        }
    }
    maxima
}

kernel! {
    fn differentiate_softmax[_simd: S](
        scores: &'a [f32],
        targets: Targets<'a>,
        negative_gradients: &'a mut [f32],
        hessians: &'a mut [f32],
    ) {
        let Targets { values: targets, weights } = targets;
        let stride = targets.len();
        for (tile, targets, weights) in izip!(0.., targets.chunks(TILE), weights.chunks(TILE)) {
            let (scores, sums) = (&scores[tile * TILE..], &mut [0.0; TILE][..targets.len()]);
            let negative_gradients = &mut negative_gradients[tile * TILE..];
            let hessians = &mut hessians[tile * TILE..];
            let maxima = find_max_scores(scores, stride, targets.len());
            for (scores, odds) in scores.chunks(stride).zip(negative_gradients.chunks_mut(stride)) {
                for (sum, odds, score, maximum) in izip!(&mut *sums, odds, scores, &maxima) {
                    *odds = exp_f32::<S>(score - maximum);
                    *sum += *odds;
                }
            }
            for sum in sums.iter_mut() {
                *sum = 1.0 / *sum;
            }
            let outputs = negative_gradients.chunks_mut(stride).zip(hessians.chunks_mut(stride));
            for (class, (negative_gradients, hessians)) in outputs.enumerate() {
                let rows = izip!(negative_gradients, hessians, &*sums, targets, weights);
                for (negative_gradient, hessian, inverse_sum, target, weight) in rows {
                    let probability = *negative_gradient * inverse_sum;
                    *negative_gradient = weight * (f32::from(*target == class as f32) - probability);
                    *hessian = weight * probability * max(1.0 - probability, 0.0);
                }
            }
        }
    }
}

//! A non-negative combination of out-of-fold scores, fitted by Newton's method. With one input it
//! calibrates a learner.

use itertools::izip;
use ndarray::{Array1, Array2};

use crate::data::split_range;
use crate::error::Result;
use crate::linalg::Block;
use crate::math::{fma, sum, sum_zipped};
use crate::objective::Targets;
use crate::parallel::Runner;
use crate::preprocess::{ScaledSample, Scores};
use crate::simd::kernel;

const MAX_ITERATIONS: usize = 30;
/// Newton's method stops when the predicted decrease of the summed loss is below this.
const LOSS_TOLERANCE: f64 = 0.03;
const MAX_TASKS: usize = 8;

/// The stacked scores are `bias + sum(weight * learner_scores)`.
#[derive(Clone)]
pub struct StackingModel {
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
    /// Summed over the rows.
    pub loss: f64,
}

/// Gaussian prior: each weight is near `weight`, and the stacked scores are near `base_scores +
/// sum(weight * (learner_scores - base_scores))`.
pub struct StackingPrior<'a> {
    pub base_scores: &'a [f32],
    pub weight: f32,
    pub weight_ridge: f64,
    pub bias_ridge: f64,
}

impl StackingModel {
    /// Newton's method with non-negative weights. `initial` may omit the last learners.
    pub fn fit(
        learners: &[&Scores],
        sample: &ScaledSample,
        prior: &StackingPrior,
        initial: Option<&Self>,
        runner: &Runner,
    ) -> Result<Self> {
        let base = Array1::from_iter(prior.base_scores.iter().map(|&base| f64::from(base)));
        let evaluate = |weights: Array1<f64>, shifts: Array1<f64>| -> Result<_> {
            let bias = (&base * (1.0 - weights.sum()) + &shifts).mapv(|bias| bias as f32).to_vec();
            let mut stacking =
                Self { weights: weights.mapv(|weight| weight as f32).to_vec(), bias, loss: 0.0 };
            let mut model =
                QuadraticModel::new(&stacking, learners, sample, prior.base_scores, runner)?;
            stacking.loss = model.value;
            model.add_prior(prior, &weights, &shifts);
            Ok((stacking, model, weights, shifts))
        };
        let (mut weights, mut shifts) =
            (Array1::from_elem(learners.len(), f64::from(prior.weight)), Array1::zeros(base.len()));
        if let Some(initial) = initial {
            let weight = |index| initial.weights.get(index).map_or(0.0, |&w: &f32| w.into());
            weights = (0..learners.len()).map(weight).collect();
            shifts = Array1::from_iter(initial.bias.iter().map(|&bias| f64::from(bias)))
                - &base * (1.0 - weights.sum());
        }
        let (mut best, mut step_size) = (evaluate(weights, shifts)?, 1.0);
        for _ in 0..MAX_ITERATIONS {
            let (stacking, model, weights, shifts) = &best;
            let ((step, shift), decrease) = model.solve_step(weights);
            let tolerance =
                LOSS_TOLERANCE.min(1e-3 * stacking.loss).max(1e-5 * stacking.loss + 1e-12);
            if step_size * decrease < tolerance {
                break;
            }
            let trial = evaluate(weights + step * step_size, shifts + shift * step_size)?;
            (best, step_size) =
                if trial.1.value < model.value { (trial, 1.0) } else { (best, step_size / 3.0) };
        }
        Ok(best.0)
    }

    pub fn compute_scores(&self, learners: &[&Scores], sample: &ScaledSample) -> Scores {
        let chunks = 0..sample.chunks.len();
        chunks.map(|chunk| self.compute_chunk_scores(learners, sample, chunk)).collect()
    }

    fn compute_chunk_scores(
        &self,
        learners: &[&Scores],
        sample: &ScaledSample,
        chunk: usize,
    ) -> Block<f32> {
        let mut scores = Block::zeros(self.bias.len(), sample.chunks[chunk].rows.len());
        scores.view_mut().iter().zip(&self.bias).for_each(|(scores, bias)| scores.fill(*bias));
        for (learner, weight) in learners.iter().zip(&self.weights) {
            add_scaled(learner[chunk].view().as_slice(), *weight, scores.view_mut().into_slice());
        }
        scores
    }
}

kernel! {
    fn add_scaled[_simd: S](values: &'a [f32], factor: f32, sums: &'a mut [f32]) {
        for (sum, value) in sums.iter_mut().zip(values) {
            *sum = fma::<S, _>(*value, factor, *sum);
        }
    }
}

/// Second-order expansion of the loss. The Hessian is stored in blocks.
struct QuadraticModel {
    value: f64,
    /// The negative gradient with respect to the weights, then to the biases.
    weight_descent: Array1<f64>,
    bias_descent: Array1<f64>,
    weight_hessian: Array2<f64>,
    /// Learners x outputs.
    cross_hessian: Array2<f64>,
    bias_hessian: Array1<f64>,
}

impl QuadraticModel {
    fn new(
        stacking: &StackingModel,
        learners: &[&Scores],
        sample: &ScaledSample,
        base: &[f32],
        runner: &Runner,
    ) -> Result<Self> {
        let (n_learners, n_outputs, n_chunks) = (learners.len(), base.len(), sample.chunks.len());
        let estimated_nanoseconds = sample.n_rows() * n_outputs * (2 + n_learners) / 2;
        let tasks = split_range(0..n_chunks, n_chunks.div_ceil(MAX_TASKS));
        let partial_sums = runner.map(tasks, estimated_nanoseconds, |chunks| {
            let mut model = Self {
                value: 0.0,
                weight_descent: Array1::zeros(n_learners),
                bias_descent: Array1::zeros(n_outputs),
                weight_hessian: Array2::zeros((n_learners, n_learners)),
                cross_hessian: Array2::zeros((n_learners, n_outputs)),
                bias_hessian: Array1::zeros(n_outputs),
            };
            for index in chunks {
                let (targets, objective) =
                    (sample.chunks[index].get_targets(None), sample.objective);
                let scores = stacking.compute_chunk_scores(learners, sample, index);
                let scores = scores.view().as_slice();
                let [mut neg_gradients, mut hessians] = [(); 2].map(|()| vec![0.0; scores.len()]);
                model.value += objective.compute_loss(scores, targets);
                objective.compute_derivatives(scores, targets, &mut neg_gradients, &mut hessians);
                let mut terms: Vec<_> = learners
                    .iter()
                    .map(|learner| learner[index].view().as_slice().to_vec())
                    .collect();

                accumulate_chunk(
                    &mut model,
                    &mut terms,
                    base,
                    targets,
                    &neg_gradients,
                    &mut hessians,
                );
            }
            Ok(model)
        })?;
        let add = |a: Self, b: Self| Self {
            value: a.value + b.value,
            weight_descent: a.weight_descent + b.weight_descent,
            bias_descent: a.bias_descent + b.bias_descent,
            weight_hessian: a.weight_hessian + b.weight_hessian,
            cross_hessian: a.cross_hessian + b.cross_hessian,
            bias_hessian: a.bias_hessian + b.bias_hessian,
        };
        Ok(partial_sums.into_iter().reduce(add).expect("there is a chunk"))
    }

    /// Adds the negative log prior.
    fn add_prior(&mut self, prior: &StackingPrior, weights: &Array1<f64>, shifts: &Array1<f64>) {
        let deviations = weights - f64::from(prior.weight);
        self.value += 0.5
            * (prior.weight_ridge * deviations.dot(&deviations)
                + prior.bias_ridge * shifts.dot(shifts));
        self.weight_descent.scaled_add(-prior.weight_ridge, &deviations);
        self.bias_descent.scaled_add(-prior.bias_ridge, shifts);
        self.weight_hessian.diag_mut().mapv_inplace(|hessian| hessian + prior.weight_ridge);
        self.bias_hessian += prior.bias_ridge;
    }

    /// The Newton step in the weights and in the biases, and the predicted decrease of the loss.
    fn solve_step(&self, weights: &Array1<f64>) -> ((Array1<f64>, Array1<f64>), f64) {
        let per_bias = &self.cross_hessian / &self.bias_hessian;
        let hessian = &self.weight_hessian - per_bias.dot(&self.cross_hessian.t());
        let descent = &self.weight_descent - per_bias.dot(&self.bias_descent);
        let mut step = Array1::zeros(weights.len());
        // Learners are highly correlated, so coordinate descent needs many iterations.
        for _ in 0..500 {
            let mut max_delta = 0f64;
            for learner in 0..step.len() {
                let delta = (descent[learner] - hessian.row(learner).dot(&step))
                    / hessian[[learner, learner]].max(1e-9);
                let previous: f64 = step[learner];
                step[learner] = (previous + delta).max(-weights[learner]);
                max_delta = max_delta.max((step[learner] - previous).abs());
            }
            if max_delta < 1e-5 {
                break;
            }
        }
        let shift = (&self.bias_descent - self.cross_hessian.t().dot(&step)) / &self.bias_hessian;
        let decrease = 0.5 * (step.dot(&self.weight_descent) + shift.dot(&self.bias_descent));
        ((step, shift), decrease)
    }
}

kernel! {
    /// Adds one chunk to `model`. `terms` holds each learner's scores, and is overwritten.
    fn accumulate_chunk[_simd: S](
        model: &'a mut QuadraticModel,
        terms: &'a mut [Vec<f32>],
        base: &'a [f32],
        targets: Targets<'a>,
        neg_gradients: &'a [f32],
        hessians: &'a mut [f32],
    ) {
        let (Targets { values: targets, weights }, stride) = (targets, targets.values.len());
        for term in terms.iter_mut() {
            for (scores, base) in term.chunks_mut(stride).zip(base) {
                for score in scores {
                    *score -= base;
                }
            }
        }
        // For softmax, a learner's Hessian is the variance of its scores under the probabilities.
        if base.len() > 1 {
            for (class, probabilities, neg_gradients) in izip!(0usize.., hessians.chunks_mut(stride), neg_gradients.chunks(stride)) {
                for (probability, neg_gradient, target, weight) in izip!(probabilities, neg_gradients, targets, weights) {
                    *probability = f32::from(*target == class as f32) * weight - neg_gradient;
                }
            }
            for term in terms.iter_mut() {
                let mut means = vec![0.0; stride];
                for (scores, probabilities) in term.chunks(stride).zip(hessians.chunks(stride)) {
                    for (mean, score, probability) in izip!(&mut means, scores, probabilities) {
                        *mean += score * probability;
                    }
                }
                for (mean, weight) in means.iter_mut().zip(weights) {
                    *mean /= weight + 1e-30;
                }
                for scores in term.chunks_mut(stride) {
                    for (score, mean) in scores.iter_mut().zip(&means) {
                        *score -= mean;
                    }
                }
            }
        }
        for (output, neg_gradients, hessians) in izip!(0usize.., neg_gradients.chunks(stride), hessians.chunks(stride)) {
            model.bias_descent[output] += f64::from(sum(neg_gradients));
            model.bias_hessian[output] += f64::from(sum(hessians));
        }
        let mut products = vec![0.0; hessians.len()];
        for (learner, term) in terms.iter().enumerate() {
            for (product, score, hessian) in izip!(&mut products, term, &*hessians) {
                *product = score * hessian;
            }
            model.weight_descent[learner] += f64::from(sum_zipped(term, neg_gradients, |a, b| a * b));
            for (output, products) in products.chunks(stride).enumerate() {
                model.cross_hessian[[learner, output]] += f64::from(sum(products));
            }
            for (other, term) in terms.iter().enumerate() {
                model.weight_hessian[[learner, other]] += f64::from(sum_zipped(term, &products, |a, b| a * b));
            }
        }
    }
}

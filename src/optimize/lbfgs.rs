//! Preconditioned L-BFGS on several problems at once, which share each function evaluation.

use itertools::izip;
use ndarray::{Array1, ArrayView1, ArrayViewMut1};

use crate::error::Result;
use crate::linalg::{Block, RowsMut};

const LBFGS_HISTORY_SIZE: usize = 8;

/// A quadratic penalty, and the Cholesky factor U of an approximation to the objective's Hessian.
pub trait PreconditionedPenalty {
    /// The penalty's gradient. The penalty is half its dot product with `weights`.
    fn compute_gradient(&self, weights: &Block<f32>) -> Block<f32>;
    /// Multiplies each row by the inverse of U'.
    fn solve_lower(&self, vectors: RowsMut<f32>);
    /// Multiplies each row by the inverse of U.
    fn solve_upper(&self, vectors: RowsMut<f32>);
}

/// Each problem's loss, and the negative gradients, outputs x terms.
pub type LossesAndGradients = (Vec<f64>, Block<f32>);

/// One problem's state, in preconditioned coordinates.
struct LbfgsState {
    objective: f64,
    negative_gradient: Array1<f32>,
    /// Past steps s, gradient changes y, and their dot products.
    history: Vec<(Array1<f32>, Array1<f32>, f32)>,
    /// Halved after each rejected step.
    step_scale: f32,
}

impl LbfgsState {
    fn compute_step(&self) -> Array1<f32> {
        let mut step = self.negative_gradient.clone();
        let mut alphas = Vec::with_capacity(self.history.len());
        for (past_step, gradient_delta, curvature) in self.history.iter().rev() {
            alphas.push(past_step.dot(&step) / curvature);
            step.scaled_add(-alphas[alphas.len() - 1], gradient_delta);
        }
        if let Some((_, gradient_delta, curvature)) = self.history.last() {
            step *= curvature / gradient_delta.dot(gradient_delta);
        }
        for ((past_step, gradient_delta, curvature), alpha) in
            izip!(&self.history, alphas.into_iter().rev())
        {
            let beta = gradient_delta.dot(&step) / curvature;
            step.scaled_add(alpha - beta, past_step);
        }
        step * self.step_scale
    }

    /// Records a trial step, and returns whether it lowered the objective.
    fn update(
        &mut self,
        step: Array1<f32>,
        objective: f64,
        negative_gradient: Array1<f32>,
    ) -> bool {
        let gradient_delta = &self.negative_gradient - &negative_gradient;
        let curvature = step.dot(&gradient_delta);
        if curvature.is_normal()
            && curvature > 0.0
            && gradient_delta.dot(&gradient_delta).is_normal()
        {
            self.history.drain(..self.history.len().saturating_sub(LBFGS_HISTORY_SIZE - 1));
            self.history.push((step, gradient_delta, curvature));
        }
        let is_accepted = objective < self.objective;
        if is_accepted {
            (self.objective, self.step_scale) = (objective, 1.0);
            self.negative_gradient = negative_gradient;
        } else {
            self.step_scale *= 0.5;
        }
        is_accepted
    }
}

#[derive(Clone, Copy)]
pub struct StoppingCriteria {
    pub max_steps: usize,
    /// Stop when the predicted decrease is below this fraction of the objective.
    pub tolerance: f64,
}

/// Optimizes `weights` for the losses that `evaluate` computes.
pub fn minimize_lbfgs(
    penalty: &impl PreconditionedPenalty,
    n_problems: usize,
    weights: &mut Block<f32>,
    stopping: StoppingCriteria,
    mut evaluate: impl FnMut(&Block<f32>) -> Result<LossesAndGradients>,
) -> Result<()> {
    let size = weights.view().as_slice().len() / n_problems;
    let mut evaluate_objectives = |weights: &Block<f32>| -> Result<Vec<(f64, Array1<f32>)>> {
        let (mut objectives, mut gradients) = evaluate(weights)?;
        let penalties = penalty.compute_gradient(weights);
        let blocks =
            penalties.view().as_slice().chunks(size).zip(weights.view().as_slice().chunks(size));
        for (objective, (penalties, weights)) in objectives.iter_mut().zip(blocks) {
            // Rounding can make the penalty of huge weights negative, which must not count as a
            // gain.
            *objective +=
                0.5 * f64::from(ArrayView1::from(penalties).dot(&ArrayView1::from(weights))).abs();
        }
        ArrayViewMut1::from(gradients.view_mut().into_slice())
            .scaled_add(-1.0, &ArrayView1::from(penalties.view().as_slice()));
        penalty.solve_lower(gradients.view_mut());
        let gradients =
            gradients.view().as_slice().chunks(size).map(|values| values.to_vec().into());
        Ok(izip!(objectives, gradients).collect())
    };
    let create_state = |(objective, negative_gradient)| LbfgsState {
        objective,
        negative_gradient,
        history: Vec::new(),
        step_scale: 1.0,
    };
    let mut states: Vec<_> = evaluate_objectives(weights)?.into_iter().map(create_state).collect();
    for iteration in 0..stopping.max_steps {
        let steps: Vec<_> = states.iter().map(LbfgsState::compute_step).collect();
        let predicted_decrease: f32 = izip!(&steps, &states)
            .map(|(step, state)| 0.5 * step.dot(&state.negative_gradient) / state.step_scale)
            .sum();
        let threshold =
            stopping.tolerance * states.iter().map(|state| state.objective).sum::<f64>();
        // After a rejected step the tolerance is 10 times stricter, so that it can be retried.
        let factor = if states.iter().all(|state| state.step_scale == 1.0) { 1.0 } else { 10.0 };
        if iteration > 0 && factor * f64::from(predicted_decrease) < threshold {
            break;
        }
        let mut trial = Block::zeros(weights.n_rows(), weights.width());
        for (trial, step) in trial.view_mut().into_slice().chunks_mut(size).zip(&steps) {
            step.assign_to(trial);
        }
        penalty.solve_upper(trial.view_mut());
        ArrayViewMut1::from(trial.view_mut().into_slice())
            .scaled_add(1.0, &ArrayView1::from(weights.view().as_slice()));
        let blocks = weights
            .view_mut()
            .into_slice()
            .chunks_mut(size)
            .zip(trial.view().as_slice().chunks(size));
        for (state, step, (objective, negative_gradient), (weights, trial)) in
            izip!(&mut states, steps, evaluate_objectives(&trial)?, blocks)
        {
            if state.update(step, objective, negative_gradient) {
                weights.copy_from_slice(trial);
            }
        }
    }
    Ok(())
}

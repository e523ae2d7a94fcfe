//! The ridge penalty and its preconditioners.

use itertools::izip;

use super::params::{MAX_CHOLESKY_INPUTS, PRECONDITIONER_ROWS_PER_INPUT};
use crate::error::Result;
use crate::linalg::{Block, Cholesky, RowsMut};
use crate::optimize::PreconditionedPenalty;
use crate::parallel::Runner;
use crate::preprocess::{ScaledSample, Scores};

/// An L2 penalty on every weight but the bias, with its L-BFGS preconditioner.
pub struct RidgePenalty {
    strength: f32,
    preconditioner: Preconditioner,
}

enum Preconditioner {
    Shared(Cholesky),
    /// The inverse square root of the diagonal, for more than `MAX_CHOLESKY_INPUTS` inputs.
    Diagonal(Vec<f32>),
    PerOutput(Vec<Cholesky>),
}

/// Applies `solve` to each row of `vectors` with its output's factor.
fn solve_per_output(
    factors: &[Cholesky],
    vectors: RowsMut<f32>,
    solve: fn(&Cholesky, RowsMut<f32>),
) {
    let mut buffer = Block::zeros(1, vectors.as_view().width());
    for (vector, factor) in vectors.iter().zip(factors.iter().cycle()) {
        buffer.row_mut(0).copy_from_slice(vector);
        solve(factor, buffer.view_mut());
        vector.copy_from_slice(buffer.row(0));
    }
}

/// The Cholesky factor of `gram` with `diagonal_term(term)` added to its diagonal.
fn factorize(mut gram: Block<f32>, diagonal_term: impl Fn(usize) -> f32) -> Result<Cholesky> {
    (0..gram.n_rows()).for_each(|term| gram.row_mut(term)[term] += diagonal_term(term));
    let mut factor = Cholesky::default();
    factor.extend(&gram).map(|()| factor)
}

impl PreconditionedPenalty for RidgePenalty {
    fn compute_gradient(&self, weights: &Block<f32>) -> Block<f32> {
        let mut product = weights.clone();
        for row in product.view_mut().iter() {
            row.iter_mut().for_each(|weight| *weight *= self.strength);
            row[0] = 0.0;
        }
        product
    }

    fn solve_lower(&self, vectors: RowsMut<f32>) {
        match &self.preconditioner {
            Preconditioner::Shared(factor) => factor.solve_lower(vectors),
            Preconditioner::PerOutput(factors) => {
                solve_per_output(factors, vectors, Cholesky::solve_lower)
            }
            Preconditioner::Diagonal(scales) => {
                for row in vectors.iter() {
                    row.iter_mut().zip(scales).for_each(|(value, scale)| *value *= scale);
                }
            }
        }
    }

    fn solve_upper(&self, vectors: RowsMut<f32>) {
        match &self.preconditioner {
            Preconditioner::Shared(factor) => factor.solve_upper(vectors),
            Preconditioner::PerOutput(factors) => {
                solve_per_output(factors, vectors, Cholesky::solve_upper)
            }
            Preconditioner::Diagonal(_) => self.solve_lower(vectors),
        }
    }
}

/// The Hessian of the loss at the initial weights.
pub struct InitialHessian {
    gram: Option<Block<f32>>,
    diagonal: Vec<f32>,
}

impl InitialHessian {
    pub fn new(
        scaled_sample: &ScaledSample,
        variances: &[f32],
        hessian_per_weight: f32,
        runner: &Runner,
    ) -> Result<Self> {
        let (total, n_inputs) =
            (hessian_per_weight * scaled_sample.effective_rows as f32, scaled_sample.n_inputs());
        let diagonal = [1.0].iter().chain(variances).map(|variance| total * variance).collect();
        if n_inputs > MAX_CHOLESKY_INPUTS {
            return Ok(Self { gram: None, diagonal });
        }
        let weights =
            scaled_sample.compute_preconditioner_weights(PRECONDITIONER_ROWS_PER_INPUT * n_inputs);
        let gram = scaled_sample.inputs.compute_gram(0, &weights, runner, |_, gram| {
            gram.view_mut().into_slice().iter_mut().for_each(|value| *value *= hessian_per_weight)
        })?;
        Ok(Self { gram: Some(gram), diagonal })
    }

    pub fn with_ridge(&self, strength: f32) -> Result<RidgePenalty> {
        let penalty = |term| if term == 0 { 0.0 } else { strength };
        let Some(gram) = self.gram.clone() else {
            let diagonal = self.diagonal.iter().enumerate();
            let scales = diagonal.map(|(term, hessian)| (hessian + penalty(term)).sqrt().recip());
            let preconditioner = Preconditioner::Diagonal(scales.collect());
            return Ok(RidgePenalty { strength, preconditioner });
        };
        // A rare input may be constant in the preconditioner's rows but not in the others.
        let jitter = self.diagonal[0] / 1000.0;
        let factor = factorize(gram, |term| penalty(term) + jitter)?;
        Ok(RidgePenalty { strength, preconditioner: Preconditioner::Shared(factor) })
    }
}

/// Preconditions with each output's Hessian at `scores`, as in Newton's method. A badly wrong row's
/// hessian is near 0, so it is floored by the gradient, which bounds the step.
pub fn build_newton_penalty(
    scaled_sample: &ScaledSample,
    scores: &Scores,
    strength: f32,
    runner: &Runner,
) -> Result<RidgePenalty> {
    let n_outputs = scaled_sample.n_outputs();
    let mut row_weights = vec![Vec::new(); n_outputs];
    // Independent full Newton steps for all outputs would overshoot by a factor of 2.
    let hessian_scale = if n_outputs > 1 { 2.0 } else { 1.0 };
    for (chunk, scores) in scaled_sample.chunks.iter().zip(scores) {
        let (scores, stride) = (scores.view().as_slice(), chunk.targets.len());
        let (mut gradients, mut hessians) = (scores.to_vec(), scores.to_vec());
        let (objective, targets) = (scaled_sample.objective, chunk.get_targets(None));
        objective.compute_derivatives(scores, targets, &mut gradients, &mut hessians);
        for (row_weights, gradients, hessians) in
            izip!(&mut row_weights, gradients.chunks(stride), hessians.chunks(stride))
        {
            let floored = izip!(gradients, hessians)
                .map(|(gradient, hessian)| (hessian_scale * hessian).max(gradient.abs() / 4.0));
            row_weights.push(floored.collect());
        }
    }
    let factors = row_weights.iter().map(|weights| {
        let gram = scaled_sample.inputs.compute_gram(0, weights, runner, |_, _| ())?;
        factorize(gram, |term| if term == 0 { 1e-6 } else { strength })
    });
    let preconditioner = Preconditioner::PerOutput(factors.collect::<Result<_>>()?);
    Ok(RidgePenalty { strength, preconditioner })
}

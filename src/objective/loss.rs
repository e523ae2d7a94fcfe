//! A differentiable loss on blocks of rows.

use itertools::izip;

use crate::math::sum;

/// The number of rows processed together, so that intermediate values fit on the stack.
pub const TILE: usize = 256;

/// The targets of a block of rows.
#[derive(Clone, Copy)]
pub struct Targets<'a> {
    /// Class indices, or regression targets as their link encodes them.
    pub values: &'a [f32],
    /// One per row; 0 for padding.
    pub weights: &'a [f32],
}

/// Scores and derivatives are outputs x rows, so that the loops vectorize over rows.
pub trait Loss: Send + Sync {
    /// The weighted sum of the rows' losses.
    fn compute_loss(&self, scores: &[f32], targets: Targets) -> f64;

    /// Writes the weighted negative gradient and hessian of each score.
    fn compute_derivatives(
        &self,
        scores: &[f32],
        targets: Targets,
        negative_gradients: &mut [f32],
        hessians: &mut [f32],
    );
}

/// The weighted sum of the losses that `write` computes from each tile's scores and targets.
#[inline(always)]
pub fn sum_losses(
    scores: &[f32],
    Targets { values, weights }: Targets,
    write: impl Fn(&[f32], &[f32], &mut [f32]),
) -> f64 {
    let mut total = 0.0;
    for (tile, values, weights) in izip!(0.., values.chunks(TILE), weights.chunks(TILE)) {
        let losses = &mut [0.0; TILE][..values.len()];
        write(&scores[tile * TILE..], values, losses);
        for (loss, weight) in losses.iter_mut().zip(weights) {
            *loss *= weight;
        }
        total += f64::from(sum(losses));
    }
    total
}

//! Constrains the signs of a linear model's weights, which makes it monotonic.

use itertools::izip;

use super::lbfgs::PreconditionedPenalty;
use crate::linalg::Block;

/// Constrained inputs may be highly correlated, so the projection needs many sweeps.
const SIGN_PROJECTION_SWEEPS: usize = 30;

/// Moves each row of `weights` to the nearest point where each `(input, direction)` of `signs` has
/// that sign or is 0. Distance is that of the Hessian, so correlated terms compensate, and for the
/// squared error the result is the constrained minimum.
pub fn project_signs(
    penalty: &impl PreconditionedPenalty,
    signs: &[(usize, i8)],
    weights: &mut Block<f32>,
) {
    if signs.is_empty() {
        return;
    }
    let signs = &Vec::from_iter(signs.iter().map(|&(input, direction)| (1 + input, direction)));
    // The constrained terms' rows of the inverse Hessian.
    let mut inverse = Block::zeros(signs.len(), weights.width());
    izip!(inverse.view_mut().iter(), signs).for_each(|(row, &(term, _))| row[term] = 1.0);
    penalty.solve_lower(inverse.view_mut());
    penalty.solve_upper(inverse.view_mut());
    for weights in weights.view_mut().iter() {
        // Hildreth's algorithm: coordinate ascent on the constraints' Lagrange multipliers.
        let mut multipliers = vec![0f32; signs.len()];
        for _ in 0..SIGN_PROJECTION_SWEEPS {
            for (&(term, direction), row, multiplier) in
                izip!(signs, inverse.view().iter(), &mut multipliers)
            {
                let sign = f32::from(direction);
                let delta = (-sign * weights[term] / row[term]).max(-*multiplier);
                if delta.is_normal() {
                    *multiplier += delta;
                    izip!(&mut *weights, row)
                        .for_each(|(weight, entry)| *weight += sign * delta * entry);
                }
            }
        }
        for &(term, direction) in signs {
            weights[term] = f32::from(direction) * (f32::from(direction) * weights[term]).max(0.0);
        }
    }
}

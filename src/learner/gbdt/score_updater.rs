//! Updates the training scores as trees are added, and fits leaf values.

use itertools::izip;

use super::boosting_data::SharedBoostingState;
use super::monotonic::project_leaf_values;
use super::params::MAX_DELTA_STEP;
use crate::math::{max, min, sum, sum_zipped};
use crate::objective::Targets;
use crate::simd::histogram::{pack_word, unpack_word};
use crate::simd::{Split, TILE_ROWS, add_leaf_values, kernel, route_rows};

/// In fixed point, an output's absolute gradients and its hessians each sum to this.
const FIXED_POINT_TOTAL: f32 = (1 << 30) as f32;

/// One output's sums over the rows.
#[derive(Clone, Copy, Default)]
pub struct DerivativeSums {
    /// The sum of absolute values.
    pub negative_gradients: f32,
    pub hessians: f32,
}

/// Each vector is outputs x rows.
pub struct ScoreUpdater {
    pub scores: Vec<f32>,
    pub negative_gradients: Vec<f32>,
    pub hessians: Vec<f32>,
    pub totals: Vec<DerivativeSums>,
    /// Each row's leaf in the last tree.
    pub leaves: Vec<[u8; TILE_ROWS]>,
    max_delta_step: f32,
}

impl ScoreUpdater {
    pub fn new(shared: &SharedBoostingState) -> Self {
        let (scores, stride) = (shared.initial_scores.clone(), shared.targets.len());
        let (negative_gradients, hessians) = (vec![0.0; scores.len()], vec![0.0; scores.len()]);
        let (totals, leaves) = (
            vec![DerivativeSums::default(); shared.n_outputs],
            vec![[0; TILE_ROWS]; stride / TILE_ROWS],
        );
        Self { scores, negative_gradients, hessians, totals, leaves, max_delta_step: f32::MAX }
    }

    pub fn update_derivatives(&mut self, shared: &SharedBoostingState, weights: &[f32]) {
        let Self { scores, negative_gradients, hessians, totals, .. } = self;
        let targets = Targets { values: &shared.targets, weights };
        shared.objective.compute_derivatives(scores, targets, negative_gradients, hessians);
        let outputs = negative_gradients.chunks(weights.len()).zip(hessians.chunks(weights.len()));
        for (totals, (negative_gradients, hessians)) in totals.iter_mut().zip(outputs) {
            *totals = sum_derivatives(negative_gradients, hessians);
        }
        if shared.objective.has_log_scores() {
            self.max_delta_step = MAX_DELTA_STEP;
        }
    }

    /// Applies a Newton step times `learning_rate` per leaf. Returns the steps, leaves x outputs.
    pub fn fit_leaves(
        &mut self,
        splits: &[Split],
        directions: &[i8],
        tiles: &[[u8; TILE_ROWS]],
        learning_rate: f32,
        ridge: f32,
    ) -> Vec<f32> {
        route_rows(splits, tiles, &mut self.leaves);
        let (leaves, n_outputs) = (self.leaves.as_flattened(), self.totals.len());
        let mut values = vec![0.0; (splits.len() + 1) * n_outputs];
        let (mut steps, mut curvatures, mut sums) =
            ([0.0; 256], [0.0; 256], [[0; N_ACCUMULATORS]; 256]);
        for (output, scores) in self.scores.chunks_mut(leaves.len()).enumerate() {
            let rows = output * leaves.len()..(output + 1) * leaves.len();
            let DerivativeSums { hessians, negative_gradients } = self.totals[output];
            let scales =
                [hessians, negative_gradients].map(|total| FIXED_POINT_TOTAL / total.max(1e-20));
            let hessians = &self.hessians[rows.clone()];
            sum_by_leaf(hessians, &self.negative_gradients[rows], scales, leaves, &mut sums);
            let steps_of_tree = &mut steps[..=splits.len()];
            for (step, curvature, sums) in izip!(&mut *steps_of_tree, &mut curvatures, &mut sums) {
                let (hessian, gradient) = unpack_word(std::mem::take(sums).iter().sum());
                *curvature = hessian / scales[0] + ridge;
                *step = learning_rate * gradient / scales[1] / *curvature;
                *step = step.clamp(-self.max_delta_step, self.max_delta_step);
            }
            project_leaf_values(splits, directions, &curvatures, steps_of_tree);
            izip!(values[output..].iter_mut().step_by(n_outputs), steps_of_tree)
                .for_each(|(value, step)| *value = *step);
            add_leaf_values(&steps, leaves, scores);
        }
        values
    }
}

/// Rounds to the nearest integer, clamped to `FIXED_POINT_TOTAL` in magnitude.
#[inline(always)]
pub fn to_fixed_point(value: f32) -> i32 {
    // SAFETY: both bounds fit in an `i32`, and `max` returns its second argument for NaN.
    unsafe {
        min(max(value, -FIXED_POINT_TOTAL), FIXED_POINT_TOTAL).round_ties_even().to_int_unchecked()
    }
}

kernel! {
    fn sum_derivatives[_simd: S](negative_gradients: &'a [f32], hessians: &'a [f32]) -> DerivativeSums {
        let total = sum_zipped(negative_gradients, negative_gradients, |gradient, _| gradient.abs());
        DerivativeSums { negative_gradients: total, hessians: sum(hessians) }
    }
}

/// Adjacent rows add to different accumulators of a leaf, to avoid a store-to-load dependency.
const N_ACCUMULATORS: usize = 4;

kernel! {
    fn sum_by_leaf[_simd: S](
        hessians: &'a [f32],
        negative_gradients: &'a [f32],
        scales: [f32; 2],
        leaves: &'a [u8],
        sums: &'a mut [[i64; N_ACCUMULATORS]; 256],
    ) {
        let mut words = [0; TILE_ROWS];
        let tiles = hessians.chunks(TILE_ROWS).zip(negative_gradients.chunks(TILE_ROWS));
        for ((hessians, negative_gradients), leaves) in tiles.zip(leaves.chunks(TILE_ROWS)) {
            for ((packed, hessian), gradient) in words.iter_mut().zip(hessians).zip(negative_gradients) {
                *packed = pack_word(to_fixed_point(hessian * scales[0]), to_fixed_point(gradient * scales[1]));
            }
            let (words, leaves) = (words.as_chunks::<N_ACCUMULATORS>().0, leaves.as_chunks::<N_ACCUMULATORS>().0);
            for (words, leaves) in words.iter().zip(leaves) {
                for lane in 0..N_ACCUMULATORS {
                    let sum = &mut sums[usize::from(leaves[lane])][lane];
                    *sum = sum.wrapping_add(words[lane]);
                }
            }
        }
    }
}

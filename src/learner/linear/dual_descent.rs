//! Dual coordinate descent (Hsieh and others, 2008) on several problems at once.
//!
//! A problem is one output of one fold. All read the same rows, so each takes a SIMD lane.

use std::array::from_fn;

use super::sparse_design::SparseDesign;
use crate::objective::Surrogate;
use crate::rng::Rng;
use crate::simd::kernel;

pub const N_LANES: usize = 8;
pub type Lanes = [f32; N_LANES];

pub struct DualRow {
    /// The index in the design.
    pub index: usize,
    pub squared_norm: f32,
    pub target: f32,
    pub weight: f32,
    /// The fold that holds it out, or `NO_FOLD`.
    pub fold: u8,
}

pub const NO_FOLD: u8 = u8::MAX;

#[derive(Clone, Copy)]
pub struct Problem {
    pub surrogate: Surrogate,
    /// The fold whose rows it does not train on.
    pub held_out_fold: u8,
}

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct AlignedLanes(Lanes);

pub struct DualSolver {
    problems: [Problem; N_LANES],
    /// For each term, the sum of the rows' values times their duals.
    weights: Vec<AlignedLanes>,
    duals: Vec<AlignedLanes>,
    order: Vec<u32>,
    rng: Rng,
}

impl DualSolver {
    pub fn estimate_bytes(n_terms: usize, n_rows: usize) -> usize {
        size_of::<Lanes>() * (n_terms + n_rows) + size_of::<u32>() * n_rows
    }

    /// `n_terms` includes the bias.
    pub fn new(problems: [Problem; N_LANES], n_terms: usize, n_rows: usize, rng: Rng) -> Self {
        Self {
            problems,
            weights: vec![AlignedLanes::default(); n_terms],
            duals: vec![AlignedLanes::default(); n_rows],
            order: (0..n_rows as u32).collect(),
            rng,
        }
    }

    /// `cost` is the inverse ridge.
    pub fn run_epoch(&mut self, design: &SparseDesign, rows: &[DualRow], cost: f32) {
        self.rng.shuffle(&mut self.order);
        update_duals(self, design, rows, cost);
    }

    pub fn get_weight(&self, term: usize, lane: usize) -> f32 {
        self.weights[term].0[lane]
    }

    /// Each problem's margin for a row of the design.
    #[inline(always)]
    pub fn compute_margins(&self, entries: &[(u32, f32)]) -> Lanes {
        // Two sums hide the latency of addition.
        let (pairs, rest) = entries.as_chunks::<2>();
        let add_entry = |sum: Lanes, (term, value): (u32, f32)| {
            add_scaled(sum, value, self.weights[term as usize].0)
        };
        let mut sums = [[0.0; N_LANES]; 2];
        for &[first, second] in pairs {
            sums = [add_entry(sums[0], first), add_entry(sums[1], second)];
        }
        rest.iter().copied().fold(add_scaled(sums[0], 1.0, sums[1]), add_entry)
    }
}

#[inline(always)]
fn add_scaled(sum: Lanes, scale: f32, values: Lanes) -> Lanes {
    from_fn(|lane| sum[lane] + scale * values[lane])
}

kernel! {
    /// Minimizes over each row's duals in turn.
    fn update_duals[_simd: S](solver: &'a mut DualSolver, design: &'a SparseDesign, rows: &'a [DualRow], cost: f32) {
        let is_hinge = solver.problems[0].surrogate.is_hinge();
        for &position in &solver.order {
            let row = &rows[position as usize];
            let (entries, gain) = (design.row(row.index), cost * row.weight);
            let margins = solver.compute_margins(entries);
            let (duals, step_size) = (&mut solver.duals[position as usize].0, 1.0 / (gain * row.squared_norm + 1.0));
            let optimum: Lanes = from_fn(|lane| {
                let Problem { surrogate, held_out_fold } = solver.problems[lane];
                let target = surrogate.regression_target(row.target);
                let dual = duals[lane] + (gain * (target - margins[lane]) - duals[lane]) * step_size;
                if (held_out_fold == row.fold) | (is_hinge & (dual * target < 0.0)) { 0.0 } else { dual }
            });
            let steps = add_scaled(optimum, -1.0, std::mem::replace(duals, optimum));
            if steps != [0.0; N_LANES] {
                let weights = solver.weights.as_mut_slice();
                for &(term, value) in entries {
                    let weight = &mut weights[term as usize].0;
                    *weight = add_scaled(*weight, value, steps);
                }
            }
        }
    }
}

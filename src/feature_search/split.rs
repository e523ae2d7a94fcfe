//! The selection rows choose formulas, and the confirmation rows test them. The confirmation rows are
//! one fold, so the split respects groups and time blocks.

use itertools::izip;

use super::params::MIN_RELATIVE_DECREASE;
use crate::objective::Targets;
use crate::preprocess::{SampleRow, ScaledSample, Scores};

pub fn is_confirmation_row(row: &SampleRow) -> bool {
    row.fold == 0
}

/// The summed loss of a fit's out-of-fold scores.
pub struct Losses {
    pub total: f64,
    /// On the confirmation rows alone.
    pub confirmation: f64,
}

impl Losses {
    pub fn new(scaled_sample: &ScaledSample, scores: &Scores) -> Self {
        let losses = izip!(&scaled_sample.chunks, scores).map(|(chunk, scores)| {
            let mut weights = chunk.weights.clone();
            for (weight, row) in izip!(&mut weights, &scaled_sample.rows[chunk.rows.clone()]) {
                *weight *= f32::from(is_confirmation_row(row));
            }
            let targets = Targets { weights: &weights, ..chunk.get_targets(None) };
            scaled_sample.objective.compute_loss(scores.view().as_slice(), targets)
        });
        Self { confirmation: losses.sum(), total: scaled_sample.compute_loss(scores) }
    }

    /// Whether a fit with constructed features replaces the `baseline`.
    pub fn improves_on(&self, baseline: &Self) -> bool {
        self.confirmation < baseline.confirmation
            && self.total < (1.0 - MIN_RELATIVE_DECREASE) * baseline.total
    }
}

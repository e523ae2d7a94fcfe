//! The data that all boosters of a fit read.

use itertools::izip;

use super::monotonic::list_feature_directions;
use crate::learner::base::{InitialModel, TrainingSet};
use crate::objective::ObjectiveConfig;
use crate::preprocess::BinnedFeature;
use crate::rng::Rng;
use crate::simd::TILE_ROWS;

/// Set in `validation_folds` for a row that its booster both trains and validates on.
pub const ALWAYS_TRAINED_FLAG: u8 = 0x80;

/// Read-only inputs of all boosters. Rows are padded to whole tiles with zero weights.
pub struct SharedBoostingState {
    pub objective: ObjectiveConfig,
    pub n_outputs: usize,
    /// Outputs x rows.
    pub initial_scores: Vec<f32>,
    /// Each feature's monotonic direction; empty if none is constrained.
    pub directions: Vec<i8>,
    pub sample_fraction: f32,
    pub targets: Vec<f32>,
    pub weights: Vec<f32>,
    /// The index of the booster that validates on each row, or `u8::MAX` for none.
    pub validation_folds: Vec<u8>,
    /// More values than rows. Each round reads them from a random offset.
    pub uniform_samples: Vec<f32>,
}

impl SharedBoostingState {
    pub fn new(
        data: &TrainingSet,
        features: &[BinnedFeature],
        initial: Option<&InitialModel>,
        rng: &mut Rng,
    ) -> Self {
        fn pad_to_tiles<T: Default + Clone>(values: impl Iterator<Item = T>) -> Vec<T> {
            let mut values: Vec<_> = values.collect();
            values.resize(values.len().next_multiple_of(TILE_ROWS), T::default());
            values
        }
        let (sample, rows) = (data.sample, 0..data.sample.n_rows());
        let get_fold =
            |row| if data.is_subsampled { u8::MAX } else { sample.folds.fold_of_row(row) as u8 };
        let mut folds = pad_to_tiles(rows.clone().map(get_fold));
        // If subsampled, validate on the scaled sample only, unless whole groups must be held out.
        if data.is_subsampled {
            let mut assign =
                |row| folds[row] = (sample.folds.fold_of_row(row) % count_boosters(data)) as u8;
            match sample.folds.is_grouped {
                true => rows.clone().for_each(assign),
                false => {
                    data.scaled_sample.rows.iter().for_each(|row| assign(row.sample_index as usize))
                }
            }
        }
        for row in rows.clone().filter(|&row| !sample.is_held_out(row)) {
            folds[row] |= ALWAYS_TRAINED_FLAG;
        }
        let n_samples = rows.len().next_multiple_of(TILE_ROWS) + rows.len().clamp(512, 16_384);
        Self {
            objective: sample.objective,
            n_outputs: sample.intercepts.len(),
            initial_scores: izip!(0.., &sample.intercepts)
                .flat_map(|(output, &intercept)| {
                    pad_to_tiles(rows.clone().map(|row| {
                        initial.map_or(intercept, |model| model.scores.row(output)[row])
                    }))
                })
                .collect(),
            directions: list_feature_directions(features, &|column| {
                sample.constraints.get_direction(column)
            }),
            sample_fraction: sample.sampled_fraction(),
            targets: pad_to_tiles(sample.targets.iter().copied()),
            weights: pad_to_tiles(sample.weights.iter().copied()),
            validation_folds: folds,
            uniform_samples: (0..n_samples).map(|_| rng.next_f64() as f32).collect(),
        }
    }
}

/// On a subsampled table, more rows lower the loss more than more boosters do.
pub fn count_boosters(data: &TrainingSet) -> usize {
    if data.is_subsampled { 2 } else { data.sample.folds.n_folds }
}

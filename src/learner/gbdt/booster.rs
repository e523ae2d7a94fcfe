//! Gradient boosting on all folds but one, with gradient-based row sampling.

use std::borrow::Cow;

use super::binned_sample::{BinMatrix, SplitKind};
use super::boosting_data::{ALWAYS_TRAINED_FLAG, SharedBoostingState};
use super::config::BoostingConfig;
use super::grower::{GrowerInput, TreeConstraints, TreeGrower};
use super::params::{
    FEATURE_GAIN_DECAY, GRADIENT_SAMPLING_FRACTION, MAX_RARE_CLASS_SCALE, MIN_ROWS_PER_LEAF,
};
use super::score_updater::{DerivativeSums, ScoreUpdater, to_fixed_point};
use super::trees::Trees;
use crate::error::Result;
use crate::math::{max, min, sum, sum_zipped};
use crate::objective::Targets;
use crate::parallel::Runner;
use crate::rng::Rng;
use crate::simd::histogram::{GROUP_WIDTH, PackedGradient, pack_word};
use crate::simd::kernel;

/// The expected fixed-point sum of the sampled rows' cells, with 32x headroom against overflow.
const HISTOGRAM_TOTAL: f32 = (1 << 26) as f32;

pub struct Booster<'a, T> {
    shared: &'a SharedBoostingState,
    config: &'a BoostingConfig,
    feature_kinds: &'a [(SplitKind, usize)],
    pub matrix: Cow<'a, BinMatrix>,
    training_weights: Vec<f32>,
    validation_weights: Vec<f32>,
    total_training_weight: f32,
    n_training_rows: f32,
    pub updater: ScoreUpdater,
    pub trees: Trees,
    /// The scores after the best round so far.
    pub best_scores: Vec<f32>,
    /// Each feature's exponentially decayed split gain.
    feature_gain_averages: Vec<f32>,
    grower: TreeGrower,
    inverse_probabilities: Vec<f32>,
    sampled_rows: Vec<u32>,
    cells: Vec<T>,
    rng: Rng,
}

impl<'a, T: PackedGradient> Booster<'a, T> {
    pub fn new(
        shared: &'a SharedBoostingState,
        (matrix, feature_kinds): (Cow<'a, BinMatrix>, &'a [(SplitKind, usize)]),
        config: &'a BoostingConfig,
        fold: usize,
        rng: Rng,
    ) -> Self {
        let stride = shared.targets.len();
        let rows = || shared.weights.iter().zip(&shared.validation_folds);
        let mask = |weight: &f32, is_selected: bool| weight * f32::from(is_selected);
        let training_weights =
            Vec::from_iter(rows().map(|(weight, &code)| mask(weight, usize::from(code) != fold)));
        let validation_weights =
            Vec::from_iter(rows().map(|(weight, &code)| {
                mask(weight, usize::from(code & !ALWAYS_TRAINED_FLAG) == fold)
            }));
        Self {
            shared,
            config,
            feature_kinds,
            matrix,
            validation_weights,
            total_training_weight: sum(&training_weights),
            n_training_rows: training_weights.iter().filter(|&&weight| weight > 0.0).count() as f32,
            training_weights,
            updater: ScoreUpdater::new(shared),
            trees: Trees::default(),
            best_scores: Vec::new(),
            feature_gain_averages: vec![0.0; feature_kinds.len()],
            grower: TreeGrower::with_directions(shared.directions.clone()),
            inverse_probabilities: vec![0.0; stride],
            sampled_rows: vec![0; stride + 1],
            cells: vec![T::zeroed(); stride],
            rng,
        }
    }

    pub fn validation_weight(&self) -> f64 {
        sum(&self.validation_weights).into()
    }

    pub fn compute_validation_loss(&self) -> f64 {
        let Self { shared, updater, .. } = self;
        let targets = Targets { values: &shared.targets, weights: &self.validation_weights };
        shared.objective.compute_loss(&updater.scores, targets)
    }

    pub fn save_scores_if(&mut self, is_best: bool) {
        if is_best {
            self.best_scores.clone_from(&self.updater.scores);
        }
    }

    pub fn add_tree(&mut self) {
        let BoostingConfig { learning_rate, ridge, .. } = *self.config;
        self.updater.update_derivatives(self.shared, &self.training_weights);
        let (n_sampled, constraints) = self.sample_rows();
        let features = &mut self.sample_features();
        self.grower.set_features(features, self.feature_kinds, constraints, &mut self.rng);
        let (bins, rows) = (self.matrix.by_row(), &self.sampled_rows[..n_sampled]);
        let (cells, rng) = (&self.cells, &mut self.rng);
        self.grower.grow(&mut GrowerInput { bins, rows, cells, constraints, rng });
        let TreeGrower { splits, gains, .. } = &self.grower;
        self.feature_gain_averages.iter_mut().for_each(|gain| *gain *= FEATURE_GAIN_DECAY);
        for (split, gain) in splits.iter().zip(gains) {
            self.feature_gain_averages[split.feature as usize] +=
                gain / constraints.ridge.max(1e-9);
        }
        let values = self.updater.fit_leaves(
            splits,
            &self.shared.directions,
            self.matrix.tiles(),
            learning_rate,
            ridge,
        );
        self.trees.push(splits.iter().copied(), values.into_iter(), &[]);
    }

    /// Refits the leaf values of the first `n_trees` on all rows, validation rows included.
    pub fn refit_leaves(&mut self, n_trees: usize, runner: &Runner) -> Result<()> {
        let (BoostingConfig { learning_rate, ridge, .. }, mut values) = (*self.config, Vec::new());
        self.updater = ScoreUpdater::new(self.shared);
        let tiles = self.matrix.tiles();
        for (splits, _) in self.trees.iter().take(n_trees) {
            self.updater.update_derivatives(self.shared, &self.shared.weights);
            values.extend(self.updater.fit_leaves(
                splits,
                &self.shared.directions,
                tiles,
                learning_rate,
                ridge,
            ));
            runner.check_cancelled()?;
        }
        self.trees.leaf_values[..values.len()].copy_from_slice(&values);
        Ok(())
    }

    /// Selects the outputs that the next tree's splits use: all, or as many as fit in a cell,
    /// sampled in proportion to their absolute gradient sums.
    fn sample_outputs(&mut self) -> Vec<usize> {
        let (totals, max_outputs) = (&self.updater.totals, 2 * T::WORDS - 1);
        let mut outputs = Vec::from_iter(0..totals.len());
        if outputs.len() > max_outputs {
            let draw_key =
                |total: &DerivativeSums| self.rng.next_f64() as f32 / total.negative_gradients;
            let keys = Vec::from_iter(totals.iter().map(draw_key));
            outputs.sort_by(|&a, &b| keys[a].total_cmp(&keys[b]));
            outputs.truncate(max_outputs);
        }
        outputs
    }

    /// Samples rows by gradient norm, and packs their derivatives, weighted by inverse probability.
    /// Returns the row count and the tree's constraints.
    fn sample_rows(&mut self) -> (usize, TreeConstraints) {
        let (outputs, stride) = (self.sample_outputs(), self.inverse_probabilities.len());
        let starts: Vec<_> = outputs.iter().map(|output| output * stride).collect();
        let Self { shared, config, updater, inverse_probabilities, sampled_rows, .. } = self;
        let (norm_sum, square_sum) =
            compute_gradient_norms(&updater.negative_gradients, &starts, inverse_probabilities);
        let hessian_sum: f32 = outputs.iter().map(|&output| updater.totals[output].hessians).sum();
        let per_output = 1.0 / outputs.len() as f32;
        let hessian = hessian_sum * per_output;
        let n_requested = config.row_fraction * self.n_training_rows;
        let coefficients = [
            GRADIENT_SAMPLING_FRACTION * n_requested / norm_sum.max(1e-20),
            (1.0 - GRADIENT_SAMPLING_FRACTION) * n_requested
                / self.total_training_weight.max(1e-20),
        ];
        let offset = self.rng.next_index(shared.uniform_samples.len() - stride);
        let (weights, uniform) = (&self.training_weights, &shared.uniform_samples[offset..]);
        let n_sampled =
            sample_by_gradient(inverse_probabilities, weights, coefficients, uniform, sampled_rows);
        let scales = [hessian.max(norm_sum), norm_sum].map(|sum| HISTOGRAM_TOTAL / sum.max(1e-20));
        // The outputs share one hessian, which would underestimate the gains of a rare class.
        let mut cell_scales = [scales[0] * per_output; 8];
        for (scale, &output) in cell_scales[1..].iter_mut().zip(&outputs) {
            let rarity = hessian / updater.totals[output].hessians.max(1e-20);
            *scale = scales[1] * rarity.sqrt().clamp(1.0, MAX_RARE_CLASS_SCALE);
        }
        let (rows, cells) = (&sampled_rows[..n_sampled], &mut self.cells);
        pack_derivatives(updater, &starts, rows, inverse_probabilities, cell_scales, cells);

        // The expected gain of a random split.
        let random_gain = square_sum / hessian.max(1e-20) * (scales[1] / scales[0]) * scales[1];
        let row_hessian = hessian / self.n_training_rows.max(1.0) * shared.sample_fraction;
        let constraints = TreeConstraints {
            max_depth: config.get_max_depth(self.trees.split_ends.len()),
            ridge: config.ridge * scales[0],
            min_hessian: (MIN_ROWS_PER_LEAF * row_hessian * scales[0]).max(1.0),
            gain_noise: config.gain_noise * random_gain * per_output.sqrt(),
        };
        (n_sampled, constraints)
    }

    /// Samples a multiple of `GROUP` features, weighted by their recent gains.
    fn sample_features(&mut self) -> Vec<usize> {
        let n_features = self.feature_kinds.len();
        let BoostingConfig { feature_fraction, max_features, .. } = *self.config;
        let count = (feature_fraction * n_features as f32).min(max_features as f32);
        let n_requested = (count / GROUP_WIDTH as f32).round().max(1.0) as usize * GROUP_WIDTH;
        if n_requested >= n_features {
            return (0..n_features).collect();
        }
        let gain_scale = n_features as f32 / sum(&self.feature_gain_averages).max(1e-20);
        let draw_key = |(feature, gain): (usize, &f32)| {
            let key = self.rng.next_f64() as f32 / (1.0 + gain * gain_scale);
            u64::from(key.to_bits()) << 32 | feature as u64
        };
        let mut keys: Vec<_> =
            self.feature_gain_averages.iter().enumerate().map(draw_key).collect();
        let (selected, ..) = keys.select_nth_unstable(n_requested);
        selected.iter().map(|&key| key as u32 as usize).collect()
    }
}

kernel! {
    /// Writes each row's gradient norm. Returns the sum and the sum of squares of the norms.
    fn compute_gradient_norms[_simd: S](
        negative_gradients: &'a [f32], starts: &'a [usize], norms: &'a mut [f32],
    ) -> (f32, f32) {
        if let [start] = *starts {
            for (norm, gradient) in norms.iter_mut().zip(&negative_gradients[start..]) {
                *norm = gradient.abs();
            }
        } else {
            norms.fill(0.0);
            for &start in starts {
                for (norm, gradient) in norms.iter_mut().zip(&negative_gradients[start..]) {
                    *norm += max(gradient * gradient, 1e-30);
                }
            }
            for norm in norms.iter_mut() {
                *norm = norm.sqrt();
            }
        }
        (sum(norms), sum_zipped(norms, norms, |a, b| a * b))
    }
}

kernel! {
    /// Samples the rows whose uniform value is below their probability, and returns their count.
    /// Overwrites `norms` with the inverse probabilities.
    fn sample_by_gradient[_simd: S](
        norms: &'a mut [f32],
        weights: &'a [f32],
        coefficients: [f32; 2],
        uniform: &'a [f32],
        sampled_rows: &'a mut [u32],
    ) -> usize {
        let mut n_sampled = 0;
        let lines = norms.as_chunks_mut::<64>().0.iter_mut().zip(weights.as_chunks::<64>().0);
        for (line, ((norms, weights), uniform)) in lines.zip(uniform.as_chunks::<64>().0).enumerate() {
            let mut mask = 0u64;
            for lane in 0..64 {
                let probability = min(coefficients[0] * norms[lane] + coefficients[1] * weights[lane], 1.0);
                mask |= u64::from((uniform[lane] < probability) & (weights[lane] > 0.0)) << lane;
                norms[lane] = 1.0 / max(probability, 1e-9);
            }
            while mask != 0 {
                sampled_rows[n_sampled] = line as u32 * 64 + mask.trailing_zeros();
                (n_sampled, mask) = (n_sampled + 1, mask & (mask - 1));
            }
        }
        n_sampled
    }
}

kernel! {
    /// Packs one cell per sampled row: the outputs' summed hessian, then each negative gradient.
    fn pack_derivatives[_simd: S, T: PackedGradient](
        updater: &'a ScoreUpdater,
        starts: &'a [usize],
        rows: &'a [u32],
        row_scales: &'a [f32],
        scales: [f32; 8],
        cells: &'a mut [T],
    ) {
        for (&row, cell) in rows.iter().zip(cells) {
            let (row, mut values) = (row as usize, [0.0; 8]);
            for (output, start) in starts.iter().take(2 * T::WORDS - 1).enumerate() {
                values[0] += updater.hessians[start + row] * scales[0];
                values[1 + output] = updater.negative_gradients[start + row] * scales[1 + output];
            }
            let quantize = |value: f32| to_fixed_point(value * row_scales[row]);
            for (index, cell) in cell.words_mut().iter_mut().enumerate() {
                *cell = pack_word(quantize(values[2 * index]), quantize(values[2 * index + 1]));
            }
        }
    }
}

//! The work budget of each training stage, computed from the table size and `effort` alone.

use crate::learner::gbdt::params::compute_max_bins;

use super::config::TrainingConfig;
use super::params::{
    MAX_DENSE_SCORES, MAX_EXACT_KERNEL_ROWS, MAX_KERNEL_VALUES, MAX_OUTPUT_ROUNDS,
    MAX_SAMPLE_SCORES, MAX_SAMPLE_VALUES, MIN_GBDT_VARIANTS_EFFORT, MIN_ROWS_PER_OUTPUT,
    MIN_SAMPLE_ROWS,
};
use crate::learner::linear::params::MIN_DISCRIMINANT_CLASSES;
use crate::learner::{
    BoostingConfig, CenterGrowthConfig, GbdtPlan, KernelRidgePlan, SubsampleFitSize,
};
use crate::objective::ObjectiveConfig;
use crate::preprocess::TrainingSample;

/// The maximum number of rows in memory. A longer table needs extra passes for the rest.
pub fn compute_sample_size(
    n_rows: usize,
    n_columns: usize,
    n_outputs: usize,
    effort: f32,
) -> usize {
    let max_full_rows = 120_000.0 * effort.sqrt();
    let ratio = n_rows as f32 / max_full_rows;
    let rows = if ratio <= 1.0 { max_full_rows } else { 0.7 * max_full_rows * ratio.cbrt() };
    let limit = (MAX_SAMPLE_VALUES / n_columns).max(MIN_SAMPLE_ROWS);
    (rows as usize)
        .min(limit)
        .min((MAX_SAMPLE_SCORES / n_outputs).max(2 * MIN_ROWS_PER_OUTPUT * n_outputs))
}

#[derive(Debug, Clone, Copy)]
pub struct TrainingPlan {
    /// The number of rows to scale, and how many of them get out-of-fold scores.
    pub n_scaled_rows: usize,
    pub n_scored_rows: usize,
    /// Whether the scored rows have enough of each class for the learners that are fitted to them.
    pub can_fit_scored_rows: bool,
    /// The peak memory of the learners.
    pub estimated_bytes: usize,
    pub kernel_ridge: KernelRidgePlan,
    pub gbdt: GbdtPlan,
}

struct ProblemSize {
    /// With duplicates.
    n_sample_rows: usize,
    /// The distinct rows in memory.
    n_rows: usize,
    /// The table's row count, if it is subsampled.
    full_row_count: Option<f32>,
    n_inputs: usize,
    objective: ObjectiveConfig,
    effort: f32,
}

impl TrainingPlan {
    pub fn new(
        sample: &TrainingSample,
        n_table_rows: usize,
        n_inputs: usize,
        config: &TrainingConfig,
    ) -> Self {
        let (n_rows, n_outputs, effort) =
            (sample.n_distinct(), sample.objective.n_outputs(), config.effort as f32);
        let full_row_count = (n_table_rows > sample.n_rows()).then_some(n_table_rows as f32);
        let problem = ProblemSize {
            n_sample_rows: sample.n_rows(),
            n_rows,
            full_row_count,
            n_inputs,
            objective: sample.objective,
            effort,
        };
        let max_centers = config.n_units.unwrap_or(problem.compute_max_centers()).min(n_rows);

        // GBDT captures most of a large table's signal, so this row count grows slowly.
        let requested_rows =
            24_000.0 * effort.sqrt() * (n_table_rows as f32 / 240_000.0).powf(0.4).clamp(1.0, 5.5);
        let max_scaled_rows = (MAX_SAMPLE_VALUES / n_inputs).max(MIN_SAMPLE_ROWS);
        let min_class_rows = (MIN_ROWS_PER_OUTPUT * n_outputs).min(MAX_DENSE_SCORES / n_outputs);
        let can_fit_scored_rows = 2 * min_class_rows >= n_rows.min(MIN_ROWS_PER_OUTPUT * n_outputs)
            && n_rows >= 2 * n_outputs
            || n_outputs < MIN_DISCRIMINANT_CLASSES;
        let max_scored_rows = (MAX_SAMPLE_SCORES / n_outputs).max(if can_fit_scored_rows {
            min_class_rows
        } else {
            0
        });
        let row_limits =
            [max_scaled_rows, max_scored_rows, MAX_KERNEL_VALUES / (max_centers + 128)];

        // A large table justifies a larger search, and its many centers need an accurate kernel.
        let search_scale =
            ((n_table_rows as f32 / 100_000.0).sqrt().max(1.0) * effort.powf(0.4)).min(5.0);
        let search_centers =
            (1.5 * (n_rows as f32).sqrt() + 8.0).clamp(48.0, 96.0) * search_scale.sqrt();
        // A class without a center may never be predicted, so start with at least `n_outputs`.
        let mut search_centers = align_center_count(search_centers);
        let initial_centers = (64.0 * search_scale.max(1.0)).min(n_rows as f32 / 3.0);
        let mut initial_centers = align_center_count(initial_centers).max(n_outputs);
        if n_rows <= MAX_EXACT_KERNEL_ROWS && sample.objective.is_classification() {
            (search_centers, initial_centers) = (n_rows, max_centers);
        }
        let n_scored_rows = row_limits.into_iter().fold(requested_rows as usize, usize::min);
        // Linear discriminant analysis needs no scores for its training rows.
        let n_scaled_rows =
            n_scored_rows.max(max_scaled_rows.min(2 * MIN_ROWS_PER_OUTPUT * n_outputs));
        let gbdt = problem.plan_gbdt();
        let boosted_bytes = if gbdt.base_config.max_rounds > 0 {
            sample.n_rows() * (10 * n_inputs + 72 * n_outputs + 100)
        } else {
            0
        };
        let scored_bytes = 4
            * n_scored_rows.min(n_rows)
            * (2 * n_inputs + usize::from(can_fit_scored_rows) * max_centers + 8 * n_outputs);
        let weight_bytes =
            4 * n_outputs * (n_inputs + max_centers) * if can_fit_scored_rows { 80 } else { 0 };
        Self {
            n_scaled_rows,
            n_scored_rows,
            can_fit_scored_rows,
            estimated_bytes: boosted_bytes
                + scored_bytes
                + weight_bytes
                + 4 * n_scaled_rows.min(n_rows) * n_inputs,
            kernel_ridge: KernelRidgePlan {
                pilot: SubsampleFitSize {
                    n_rows: (1200.0 * search_scale * search_scale.max(1.0)) as usize,
                    n_centers: align_center_count(96.0 * search_scale.max(0.6)),
                },
                n_pilots: (2.0 * search_scale.powf(0.7)).round().max(1.0) as usize,
                search: SubsampleFitSize {
                    n_rows: (1200.0 * search_scale) as usize,
                    n_centers: search_centers.min(max_centers),
                },
                center_growth: CenterGrowthConfig {
                    initial_centers: initial_centers.min(max_centers),
                    max_centers,
                    is_fixed: config.n_units.is_some(),
                    min_relative_improvement: 0.003 / config.effort,
                },
                uses_both_shapes: effort >= 4.0 && config.n_units.is_none(),
            },
            gbdt,
        }
    }
}

impl ProblemSize {
    /// Fit time is quadratic in the centers. On a subsampled table they also slow each pass.
    fn compute_max_centers(&self) -> usize {
        let n_outputs = self.objective.n_outputs();
        let factor = if n_outputs > 8 { 8.5 } else { 6.0 };
        let limit =
            self.full_row_count.map_or(1024.0, |rows| (0.55 * rows.sqrt()).clamp(256.0, 1792.0));
        let n_centers = (factor * (self.n_rows as f32).sqrt()).clamp(256.0, limit);
        ((n_centers * self.effort.powf(0.3).min(2.0)) as usize).max(1536.min(2 * n_outputs))
    }

    fn plan_gbdt(&self) -> GbdtPlan {
        let Self { n_rows, effort, .. } = *self;
        let n_outputs = self.objective.n_outputs();
        let rounds =
            90.0 * self.full_row_count.map_or(1.0, |rows| (rows / 1e6).clamp(0.3, 10.0).powf(0.3));
        let base_config = BoostingConfig {
            // Averaging four boosters removes much of the variance of a high learning rate.
            learning_rate: 0.33,
            ridge: 3.0,
            initial_depth: 4.0,
            depth_per_round: 0.13,
            row_fraction: 0.35 * effort.min(1.0).powf(0.3),
            feature_fraction: 0.5,
            gain_noise: 1.0,
            smoothing: 1.0,
            // A round's time and memory are linear in the outputs.
            max_rounds: if n_rows * n_outputs <= MAX_DENSE_SCORES {
                rounds.min(MAX_OUTPUT_ROUNDS / n_outputs as f32) as usize
            } else {
                0
            },
            max_features: (0.35 * (n_rows as f32).sqrt())
                .max(self.n_inputs as f32 / 16.0)
                .clamp(16.0, 256.0) as usize,
            // On a small table, multi-output histograms cost more time than they gain.
            max_outputs: match n_rows {
                ..2000 if n_outputs > 3 => 1,
                ..20_000 => 3,
                _ => 7,
            },
            refits_leaves: false,
            max_bins: compute_max_bins(self.n_sample_rows),
        };
        let n_variants = if effort >= MIN_GBDT_VARIANTS_EFFORT { 4 } else { 1 };
        let slowdown = match effort {
            _ if n_variants > 1 => effort.sqrt(),
            1.0.. => effort.powf(0.9),
            _ => effort.powf(0.45).max(0.4),
        };
        // Regression targets are more informative, and a lower rate cuts their error by 1%.
        let regression_factor =
            if !self.objective.is_classification() && self.full_row_count.is_none() {
                1.8
            } else {
                1.0
            };
        GbdtPlan { base_config, n_variants, slowdown: slowdown * regression_factor }
    }
}

/// Rounds `count` so that the centers plus the bias term fill whole cache lines.
fn align_center_count(count: f32) -> usize {
    (count / 16.0).round().max(1.0) as usize * 16 - 1
}

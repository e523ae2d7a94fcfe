//! The in-memory training rows, with their targets, weights and folds.

use crate::validation::are_clusters_classes;

use itertools::izip;

use super::column_statistics::ColumnStatistics;
use super::counts::truncate_weights;
use super::rare_values::RareValueSampler;
use super::sample_rows::{SampleRow, compute_weight_scale, shuffle, subsample};
use crate::data::{MonotonicConstraints, Source, Table};
use crate::error::Result;
use crate::objective::{Link, ObjectiveConfig, Targets};
use crate::rng::Rng;
use crate::validation::{
    FoldPlanConfig, FoldRows, Folds, find_clusters, find_duplicates, list_leaking_copies,
};

/// Products of smaller weights would be subnormal in f32, which is slow.
const MIN_WEIGHT: f64 = 1e-12;

/// Unprocessed rows of the table, or of a sample of it.
pub struct RawSample<'a> {
    pub table: &'a dyn Table,
    /// Each row's index among the table's rows of positive weight. Repeated rows share one.
    pub table_rows: Vec<u64>,
    pub targets: Vec<f64>,
    pub weights: Vec<f64>,
    /// Already absorbed into the targets and the weights; 0 without offsets.
    pub offsets: Vec<f64>,
    /// User-supplied group IDs.
    pub groups: Option<Vec<u64>>,
    /// For a subsampled table, each row's key for [`FoldPlan::assign_subfold`].
    pub pass_keys: Option<Vec<u64>>,
    pub merges_duplicates: bool,
    pub detects_clusters: bool,
}

#[derive(Clone)]
pub struct TrainingSample<'a> {
    pub table: &'a dyn Table,
    /// Each column's number of codes; 0 for a numeric column.
    pub levels: &'a [u32],
    /// See [`RawSample::table_rows`].
    pub table_rows: Vec<u64>,
    pub objective: ObjectiveConfig,
    pub link: Link,
    /// Class indices, or standardized regression targets.
    pub targets: Vec<f32>,
    /// A duplicate row has weight 0; its weight is added to its first occurrence.
    pub weights: Vec<f32>,
    /// Each merged duplicate, with its first occurrence.
    pub duplicates: Vec<(usize, usize)>,
    /// See [`RawSample`].
    pub raw_targets: Vec<f64>,
    pub offsets: Vec<f64>,
    /// By column of `table`.
    pub constraints: MonotonicConstraints,
    /// Whether noisy copies were detected, and are held out as groups.
    pub has_clusters: bool,
    pub fold_plan: FoldPlanConfig,
    pub folds: Folds,
    /// The scores of the intercept-only model.
    pub intercepts: Vec<f32>,
    /// How the rows were sampled, and each row's weight multiplier for rare values.
    sampler: RareValueSampler<'a>,
    multipliers: Vec<f32>,
}

impl<'a> TrainingSample<'a> {
    pub fn new(
        raw_sample: RawSample<'a>,
        source: Source<'a>,
        statistics: &'a ColumnStatistics,
        (objective, mut fold_plan): (ObjectiveConfig, FoldPlanConfig),
        rng: &mut Rng,
    ) -> Result<Self> {
        let RawSample {
            table,
            table_rows,
            targets: raw_targets,
            offsets,
            mut weights,
            mut groups,
            pass_keys,
            merges_duplicates,
            detects_clusters,
        } = raw_sample;
        let classes: Vec<_> =
            raw_targets.iter().map(|&target| objective.class_index(target as f32)).collect();
        truncate_weights(&mut weights, &classes);
        let link = statistics.targets.restrict_link(objective.fit_link(&raw_targets, &weights));
        let levels = source.levels();
        let targets: Vec<_> =
            raw_targets.iter().map(|&target| link.encode_target(target)).collect();
        let mut duplicates = match merges_duplicates {
            true => find_duplicates(table, levels, &targets, rng),
            false => Vec::new(),
        };
        let leaders = detects_clusters
            .then(|| find_clusters(table, &duplicates, &targets))
            .flatten()
            .filter(|leaders| !are_clusters_classes(leaders, &classes));
        let has_clusters = leaders.is_some() && groups.is_none();
        match (leaders, &groups) {
            (Some(leaders), Some(groups)) => {
                duplicates.extend(list_leaking_copies(&leaders, groups, &targets));
            }
            (Some(leaders), None) => {
                groups = Some(leaders.into_iter().map(|leader| leader as u64).collect());
                fold_plan = FoldPlanConfig::new(true, 0);
            }
            (None, _) => {}
        }
        duplicates.retain(|&(a, b)| offsets[a] == offsets[b]);
        // Within one group, duplicates are held out together already.
        duplicates.retain(|&(a, b)| groups.as_ref().is_none_or(|groups| groups[a] != groups[b]));
        for &(duplicate, first) in &duplicates {
            weights[first] += std::mem::take(&mut weights[duplicate]);
        }
        let sampler =
            RareValueSampler { statistics, n_rows: source.n_rows(), n_sampled: table.n_rows() };
        let multipliers = sampler.compute_multipliers(table);
        izip!(&mut weights, &multipliers)
            .for_each(|(weight, factor)| *weight *= f64::from(*factor));
        let weight_scale = compute_weight_scale(weights.iter().copied());
        let scaled = |&weight: &f64| {
            if weight > 0.0 { (weight * weight_scale).max(MIN_WEIGHT) as f32 } else { 0.0 }
        };
        let weights: Vec<_> = weights.iter().map(scaled).collect();

        let rows = FoldRows { classes: &classes, weights: &weights, groups: groups.as_deref() };
        let folds = Folds::new(&*fold_plan, rows, pass_keys.as_deref(), rng)?;
        let encoded = Targets { values: &targets, weights: &weights };
        let (intercepts, objective) =
            (objective.fit_intercepts(encoded), objective.with_fitted_scale(encoded));
        Ok(Self {
            table,
            levels,
            table_rows,
            objective,
            link,
            targets,
            weights,
            duplicates,
            has_clusters,
            raw_targets,
            offsets,
            constraints: MonotonicConstraints::default(),
            fold_plan,
            folds,
            sampler,
            multipliers,
            intercepts,
        })
    }

    pub fn with_constraints(self, constraints: MonotonicConstraints) -> Self {
        Self { constraints, ..self }
    }

    /// The same rows, weights and folds, with further columns.
    pub fn with_table(&self, table: &'a dyn Table, levels: &'a [u32]) -> Self {
        Self { table, levels, ..self.clone() }
    }

    pub fn n_rows(&self) -> usize {
        self.targets.len()
    }

    /// The number of rows of positive weight.
    pub fn n_distinct(&self) -> usize {
        self.weights.iter().filter(|&&weight| weight > 0.0).count()
    }

    /// A shuffled, reweighted sample of at most `n_rows` rows. `scaled_index` is not set yet.
    pub fn draw_rows(&self, n_rows: usize, rng: &mut Rng) -> Vec<SampleRow> {
        let multipliers = RareValueSampler { n_sampled: n_rows.min(self.n_rows()), ..self.sampler }
            .compute_multipliers(self.table);
        let make_row = |row: usize| SampleRow {
            sample_index: row as u32,
            scaled_index: 0,
            target: self.targets[row],
            weight: self.weights[row] * multipliers[row] / self.multipliers[row],
            fold: self.folds.fold_of_row(row) as u8,
            is_held_out: self.is_held_out(row),
        };
        let mut rows: Vec<_> =
            (0..self.n_rows()).map(make_row).filter(|row| row.weight > 0.0).collect();
        shuffle(&mut rows, self.objective, rng);
        if rows.len() > n_rows {
            rows = subsample(&rows, self.objective, n_rows);
            shuffle(&mut rows, self.objective, rng);
        }
        rows
    }

    /// See [`Folds::is_class_held_out`].
    pub fn is_held_out(&self, row: usize) -> bool {
        self.folds.is_class_held_out(self.objective.class_index(self.targets[row]))
    }

    /// The fraction of the table's rows that are in this sample.
    pub fn sampled_fraction(&self) -> f32 {
        (self.n_rows() as f32 / self.sampler.n_rows as f32).min(1.0)
    }
}

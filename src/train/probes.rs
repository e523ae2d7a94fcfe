//! Prepares a table for the tests that compare the trainer's steps with `belrs.reference`.

use super::loading::SparseRowReader;

use ndarray::Array2;

use super::column_storage::ColumnStorage;
use super::loading::LoadedData;
use super::plan::TrainingPlan;
use crate::data::{Dataset, Source, Table};
use crate::error::Result;
use crate::learner::TrainingSet;
use crate::learner::probes::{Probe, to_block};
use crate::objective::ObjectiveConfig;
use crate::parallel::Runner;
use crate::preprocess::{
    ColumnStatisticsPass, RawSample, ScaledSample, TrainingSample, build_layout, fit_preprocessor,
    fit_target_encodings,
};
use crate::rng::Rng;
use crate::validation::FoldPlanConfig;

impl Probe<'_> {
    /// With `as_if_subsampled`, the statistics pass computes the category sums.
    pub fn run_on_dataset<T>(
        data: &Dataset,
        as_if_subsampled: bool,
        callback: impl FnOnce(&Probe) -> Result<T>,
    ) -> Result<T> {
        let (source, runner, rng) = (Source::from(data), &Runner::default(), &mut Rng::new(0, 0));
        let objective = ObjectiveConfig::from_source(source);
        let storage = &ColumnStorage { selection: None, nonzeros_per_row: data.n_columns() };
        let sparse_reader = SparseRowReader {
            source,
            storage,
            objective,
            constraints: &Default::default(),
            seed: 0,
        };
        let loaded =
            LoadedData::new(source, &sparse_reader, &super::TrainingConfig::default(), runner)?;
        let encoded_classes = as_if_subsampled.then(|| loaded.encoded_classes.clone());
        let fold_plan = FoldPlanConfig::new(true, 0);
        let statistics =
            &source.run(&ColumnStatisticsPass { objective, encoded_classes, fold_plan }, runner)?;
        let groups = Some(Vec::from_iter(0..data.n_rows() as u64));
        let raw_sample = RawSample {
            pass_keys: groups.clone(),
            groups,
            merges_duplicates: false,
            detects_clusters: false,
            ..loaded.to_raw_sample()
        };

        let sample =
            &TrainingSample::new(raw_sample, source, statistics, (objective, fold_plan), rng)?;
        let target_encodings =
            &fit_target_encodings(sample, statistics, &loaded.encoded_classes, runner)?;
        let mut rows = sample.draw_rows(usize::MAX, rng);
        rows.sort_by_key(|row| row.sample_index);
        rows.iter_mut().for_each(|row| row.scaled_index = row.sample_index);
        let mut values = Array2::zeros((data.n_rows(), data.n_columns()));
        for (row, mut values) in values.outer_iter_mut().enumerate() {
            data.copy_row(row, values.as_slice_mut().expect("the array is contiguous"));
        }
        let scaled = &to_block(values.view());
        let scaled_sample =
            &ScaledSample::new(scaled, rows, sample.objective, sample.folds.n_folds, runner)?;
        let (column_ranges, layout) = (&statistics.column_ranges, build_layout(source.levels()));
        let (preprocessor, _) = &fit_preprocessor(
            sample,
            (layout, column_ranges),
            target_encodings,
            &mut scaled_sample.rows.clone(),
            runner,
        )?;
        let data = TrainingSet {
            source,
            sample,
            scaled_sample,
            preprocessor,
            column_ranges,
            target_encodings,
            selection: None,
            is_subsampled: false,
        };
        callback(&Probe { data, runner })
    }

    /// The out-of-fold scores of GBDT with the default plan; see [`Self::fit_first_trees`].
    pub fn compute_gbdt_scores(&self) -> Result<Option<Array2<f64>>> {
        let TrainingSet { sample, scaled_sample, .. } = self.data;
        let plan = TrainingPlan::new(
            sample,
            sample.n_rows(),
            scaled_sample.n_inputs(),
            &Default::default(),
        );
        self.fit_first_trees(plan.gbdt.base_config)
    }
}

//! The first passes: column statistics of all rows, then the rows to keep in memory.

use itertools::{Itertools, izip};
use ndarray::Array2;
use rustc_hash::FxHashSet;

use super::column_storage::ColumnStorage;
use super::config::TrainingConfig;
use super::params::{
    MAX_DUAL_VALUES, MAX_IGNORED_DUPLICATE_FRACTION, MAX_NONZEROS, MIN_NONZEROS_FOR_DUPLICATE,
};
use super::plan::compute_sample_size;
use crate::data::{MonotonicConstraints, RowRecord, RowSample, SamplingPass, Source, Table};
use crate::error::{Result, check_memory};
use crate::objective::ObjectiveConfig;
use crate::parallel::Runner;
use crate::preprocess::params::MAX_ONE_HOT_CATEGORIES;
use crate::preprocess::{
    ColumnStatistics, ColumnStatisticsPass, EncodedClasses, RareValueSampler, RawSample,
    expand_counts, hash_values, select_encoded_classes,
};
use crate::validation::params::N_SUBFOLDS;

enum DenseValues<'a> {
    Borrowed(&'a dyn Table),
    Copied(Array2<f64>),
}

pub struct LoadedData<'a> {
    pub statistics: ColumnStatistics,
    pub statistics_pass: ColumnStatisticsPass,
    pub encoded_classes: EncodedClasses,
    /// Whether only a sample of the rows is in memory.
    pub is_subsampled: bool,
    /// All columns of the rows in memory and of further rows, if a learner reads them.
    pub sparse_rows: Option<RowSample>,
    values: DenseValues<'a>,
    records: Vec<RowRecord>,
    is_grouped: bool,
    /// Whether the dense columns are all columns, so that equal dense values mean equal rows.
    has_all_columns: bool,
    detects_clusters: bool,
}

impl<'a> LoadedData<'a> {
    /// `dense` has the columns that the storage of `sparse_reader` selects.
    pub fn new(
        dense: Source<'a>,
        sparse_reader: &SparseRowReader,
        config: &TrainingConfig,
        runner: &Runner,
    ) -> Result<Self> {
        let SparseRowReader { source, storage, objective, seed, .. } = *sparse_reader;
        let (n_outputs, has_all_columns) = (objective.n_outputs(), storage.selection.is_none());
        let n_rows = compute_sample_size(
            dense.n_rows(),
            dense.levels().len(),
            n_outputs,
            config.effort as f32,
        );
        let is_subsampled = dense.n_rows() > n_rows;
        let encoded_classes = select_encoded_classes(dense.class_rows());
        let statistics_pass = ColumnStatisticsPass {
            objective,
            encoded_classes: is_subsampled.then(|| encoded_classes.clone()),
            // In a pass, random and grouped folds hash a row's key alike.
            fold_plan: config.make_fold_plan(true, seed),
        };
        let statistics = dense.run(&statistics_pass, runner)?;
        let (values, records, is_grouped) = match dense {
            Source::Local(data) if !is_subsampled && has_all_columns => {
                let records = (0..data.n_rows()).map(|row| RowRecord::read(data, row)).collect();
                (DenseValues::Borrowed(data), records, data.is_grouped())
            }
            _ => {
                let sampler = RareValueSampler {
                    statistics: &statistics,
                    n_rows: dense.n_rows(),
                    n_sampled: n_rows,
                };
                let pass = SamplingPass::new(dense, n_rows, seed)
                    .with_rules(sampler.build_sampling_rules());
                let RowSample { records, values, n_columns, is_grouped, .. } =
                    dense.run(&pass, runner)?;
                let values = Array2::from_shape_vec((records.len(), n_columns), values);
                (DenseValues::Copied(values.expect("values holds whole rows")), records, is_grouped)
            }
        };
        let mut loaded = Self {
            statistics,
            statistics_pass,
            encoded_classes,
            is_subsampled,
            sparse_rows: None,
            values,
            records,
            is_grouped,
            has_all_columns,
            // Passes assign folds by row, so they could not keep clusters together.
            detects_clusters: config.detects_clusters && has_all_columns && !is_subsampled,
        };

        // Target encodings cover only the most frequent classes.
        let needs_one_hot = n_outputs > loaded.encoded_classes.len()
            && source.levels().iter().any(|&count| count > MAX_ONE_HOT_CATEGORIES);
        if needs_one_hot || !has_all_columns {
            let required = Vec::from_iter(loaded.records.iter().map(|record| record.index));
            loaded.sparse_rows = Some(sparse_reader.read_rows(&required, runner)?);
            if !has_all_columns && !is_grouped {
                loaded.group_sparse_duplicates();
            }
        }
        if !is_subsampled {
            loaded.expand_counts(dense.levels(), seed);
        }
        absorb_offsets(&mut loaded.records, objective, &loaded.statistics);
        if let Some(rows) = &mut loaded.sparse_rows {
            absorb_offsets(&mut rows.records, objective, &loaded.statistics);
        }
        Ok(loaded)
    }

    fn table(&self) -> &dyn Table {
        match &self.values {
            DenseValues::Borrowed(table) => *table,
            DenseValues::Copied(values) => values,
        }
    }

    /// Holds out equal rows together. Rows of a few indicators may be equal by coincidence.
    fn group_sparse_duplicates(&mut self) {
        let Some(rows) = &mut self.sparse_rows else { return };
        let groups = Vec::from_iter(rows.records.iter().enumerate().map(|(row, record)| {
            let n_nonzeros = rows.iter_nonzeros(row).count();
            let is_distinctive = n_nonzeros >= MIN_NONZEROS_FOR_DUPLICATE
                || n_nonzeros > 1
                    && rows.iter_nonzeros(row).any(|(_, value)| value.fract().abs() > 0.0);
            if is_distinctive { hash_values(rows.iter_nonzeros(row)) } else { record.group }
        }));
        let n_groups = FxHashSet::from_iter(&groups).len() as f64;
        let max_groups = (1.0 - MAX_IGNORED_DUPLICATE_FRACTION) * groups.len() as f64;
        if (4.0 * N_SUBFOLDS as f64..max_groups).contains(&n_groups) {
            izip!(&mut rows.records, groups).for_each(|(record, group)| record.group = group);
            for record in &mut self.records {
                record.group = rows.records[rows.find_row(record.index)].group;
            }
            self.is_grouped = true;
        }
    }

    /// Replaces weights that count independent observations by repeated rows.
    fn expand_counts(&mut self, levels: &[u32], seed: u64) {
        if !self.is_grouped
            && let Some((values, records)) =
                expand_counts(self.table(), levels, &self.records, seed)
        {
            (self.values, self.records) = (DenseValues::Copied(values), records);
        }
    }

    pub fn to_raw_sample(&self) -> RawSample<'_> {
        let groups = || Vec::from_iter(self.records.iter().map(|record| record.group));
        RawSample {
            table: self.table(),
            table_rows: self.records.iter().map(|record| record.index).collect(),
            targets: self.records.iter().map(|record| record.target).collect(),
            weights: self.records.iter().map(|record| record.weight).collect(),
            offsets: self.records.iter().map(|record| record.offset).collect(),
            groups: self.is_grouped.then(groups),
            pass_keys: self.is_subsampled.then(groups),
            merges_duplicates: self.has_all_columns,
            detects_clusters: self.detects_clusters,
        }
    }
}

/// Moves the offsets into the targets and the weights, so that no learner has to read them.
pub fn absorb_offsets(
    records: &mut [RowRecord],
    objective: ObjectiveConfig,
    statistics: &ColumnStatistics,
) {
    for record in records.iter_mut().filter(|_| statistics.targets.has_offsets) {
        let (target, exposure) = objective.absorb_offset(record.target, record.offset);
        (record.target, record.weight) = (target, record.weight * exposure);
    }
}

/// Reads the nonzero values of all columns, for the sparse linear learner.
pub struct SparseRowReader<'a> {
    pub source: Source<'a>,
    pub storage: &'a ColumnStorage,
    pub objective: ObjectiveConfig,
    pub constraints: &'a MonotonicConstraints,
    pub seed: u64,
}

impl SparseRowReader<'_> {
    /// The rows at the ascending indices `required`, and as many others as the limits allow.
    pub fn read_rows(&self, required: &[u64], runner: &Runner) -> Result<RowSample> {
        let Self { source, storage, objective, constraints, seed } = *self;
        let n_rows = (MAX_NONZEROS / storage.nonzeros_per_row)
            .min(MAX_DUAL_VALUES / objective.n_outputs())
            .max(required.len());
        check_memory("sparse rows", 32 * n_rows.min(source.n_rows()) * storage.nonzeros_per_row)?;
        let required = required.iter().copied().dedup().collect();
        let mut rows = source
            .run(&SamplingPass::new(source, n_rows, seed).with_sparse_storage(required), runner)?;
        // The learner cannot constrain signs, so it sees the constrained columns as missing.
        for (&column, value) in izip!(&rows.columns, &mut rows.values) {
            if !constraints.is_empty() && constraints.get_direction(column as usize) != 0 {
                *value = f64::NAN;
            }
        }
        Ok(rows)
    }
}

//! Draws a bounded row sample that covers every class and every rare value.

use std::ops::Range;

use itertools::izip;
use serde::{Deserialize, Serialize};

use super::dataset::Dataset;
use super::nonzeros::NonzeroReader;
use super::pass::Pass;
use super::ranges::{rows_per_tile, split_range};
use super::row_sample::{RowRecord, RowSample};
use super::source::Source;
use super::table::{Table, to_category_index};
use crate::error::{Result, check_memory};
use crate::linalg::Block;
use crate::parallel::Runner;
use crate::rng::Rng;

/// A class with this many expected rows is almost certain to be sampled.
const MIN_EXPECTED_ROWS: f64 = 32.0;

/// A row's minimum sampling probability, as a function of its value in one column.
#[derive(Serialize, Deserialize)]
pub(crate) enum RareValueRule {
    /// One probability for missing values, and one for all values other than `mode`.
    Numeric { mode: f64, other: f64, missing: f64 },
    /// One probability per category index.
    Categorical(Vec<f64>),
}

impl RareValueRule {
    #[inline]
    pub fn probability(&self, value: f64) -> f64 {
        match *self {
            Self::Numeric { missing, .. } if value.is_nan() => missing,
            Self::Numeric { mode, other, .. } => f64::from(value != mode) * other,
            Self::Categorical(ref probabilities) => {
                probabilities[to_category_index(value, probabilities.len())]
            }
        }
    }
}

/// Poisson sampling with probability proportional to weight, but at least the minimum for the row's
/// class and rare values. The sample is independent of the partitioning.
#[derive(Serialize, Deserialize)]
pub(crate) struct SamplingPass {
    sampling_rate: f64,
    min_probabilities: Vec<f64>,
    /// For each class, whether its first row is always sampled.
    force_first_row: Vec<bool>,
    /// By column.
    rules: Vec<(usize, RareValueRule)>,
    /// If given, rows are stored sparse, and these are included: with weight 0, unless sampled.
    required_rows: Option<Vec<u64>>,
    seed: u64,
}

impl SamplingPass {
    /// Samples about `n_rows` rows, plus up to `n_rows / 2` rows of rare classes.
    pub fn new(source: Source, n_rows: usize, seed: u64) -> Self {
        let sampling_rate = n_rows as f64 / source.n_rows() as f64;
        let rows_per_class = n_rows as f64 / (2 * source.n_classes().max(32)) as f64;
        let class_rows = source.class_rows().iter().map(|&rows| rows as f64);
        let min_probability =
            |rows: f64| if sampling_rate >= 1.0 { 1.0 } else { rows_per_class / rows };
        let is_scarce = |rows: f64| rows * min_probability(rows).min(1.0) < MIN_EXPECTED_ROWS;
        let force_first_row = class_rows.clone().map(is_scarce).collect();
        let min_probabilities = class_rows.map(min_probability).collect();
        Self {
            sampling_rate,
            min_probabilities,
            force_first_row,
            rules: Vec::new(),
            required_rows: None,
            seed,
        }
    }

    /// Stores only nonzero values, and includes `required_rows`, which are in ascending order.
    pub fn with_sparse_storage(self, required_rows: Vec<u64>) -> Self {
        Self { required_rows: Some(required_rows), ..self }
    }

    pub fn with_rules(self, rules: Vec<(usize, RareValueRule)>) -> Self {
        Self { rules, ..self }
    }
}

impl Pass for SamplingPass {
    const NAME: &str = "Sampling";
    type Statistic = RowSample;

    /// Mostly the selected rows are read, so one task is enough.
    fn estimate_cost(&self, _: &Dataset) -> (usize, usize) {
        (0, 1)
    }

    fn summarize(&self, data: &Dataset, rows: Range<usize>, runner: &Runner) -> Result<RowSample> {
        // The last stream, since the trainers number theirs from zero.
        let mut rng = Rng::new(self.seed, u64::MAX);
        rng.skip(data.first_row() + rows.start as u64);
        let mut is_pending = self.force_first_row.clone();
        let mut selected = Vec::new();
        let required = self.required_rows.as_deref().unwrap_or_default();
        let first_index = data.first_row() + rows.start as u64;
        let mut required =
            required[required.partition_point(|&index| index < first_index)..].iter().peekable();
        let mut sample = RowSample {
            is_grouped: data.is_grouped(),
            n_columns: data.n_columns(),
            ..RowSample::default()
        };
        let columns: Vec<_> = self.rules.iter().map(|(column, _)| *column).collect();
        let mut values = Block::zeros(columns.len(), rows_per_tile(columns.len()));
        for rows in split_range(rows, values.width()) {
            let mut min_probability = vec![0.0; rows.len()];
            if !columns.is_empty() {
                data.copy_columns(rows.clone(), &columns, values.view_mut());
                runner.check_cancelled()?;
            }
            for ((_, rule), values) in self.rules.iter().zip(values.view().iter()) {
                izip!(&mut min_probability, values)
                    .for_each(|(min, &value)| *min = rule.probability(value).max(*min));
            }
            for (row, min_probability) in rows.zip(min_probability) {
                let (label, weight) = (data.label(row), data.weight(row));
                let floor = min_probability.max(self.min_probabilities[label]);
                let probability = (self.sampling_rate * weight).max(floor).min(1.0);
                let mut sampled_weight =
                    (rng.next_f64() < probability).then(|| weight / probability);
                if required.next_if_eq(&&(data.first_row() + row as u64)).is_some() {
                    sampled_weight.get_or_insert(0.0);
                }
                if std::mem::take(&mut is_pending[label]) {
                    sample.forced_rows.push((selected.len(), sampled_weight.replace(weight)));
                }
                let Some(weight) = sampled_weight else { continue };
                selected.push(row);
                sample.records.push(RowRecord { weight, ..RowRecord::read(data, row) });
            }
        }
        if self.required_rows.is_some() {
            let mut reader = NonzeroReader::new(data);
            sample.offsets.push(0);
            for row in selected {
                for &(column, value) in reader.read_row(row)? {
                    sample.columns.push(column as u32);
                    sample.values.push(value);
                }
                sample.offsets.push(sample.values.len());
                runner.check_cancelled()?;
            }
            return Ok(sample);
        }
        check_memory("the row sample", 8 * selected.len() * data.n_columns())?;
        let (n_columns, task_rows) = (data.n_columns(), (1 << 15) / data.n_columns() + 1);
        sample.values = vec![0.0; selected.len() * n_columns];
        let tasks = selected.chunks(task_rows).zip(sample.values.chunks_mut(task_rows * n_columns));
        runner.map(tasks, selected.len() * n_columns, |(rows, values)| {
            let mut rows = rows.iter().zip(values.chunks_exact_mut(n_columns));
            rows.try_for_each(|(&row, values)| data.read_row(row, values))
        })?;
        Ok(sample)
    }
}

//! The rows and columns that the tests read.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use super::params::{RUN_ROWS, SAMPLE_FACTOR, SAMPLE_ROWS};
use super::statistics::{compute_mean, standardize};
use crate::data::{ColumnSelection, Dataset, Pass, SelectedColumns, Source, Statistic, Table};
use crate::error::Result;
use crate::linalg::Block;
use crate::parallel::Runner;
use crate::rng::{Rng, hash_u64};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ColumnRole {
    /// Only controlled for; never a subject or a time.
    Control,
    Ordinary,
    /// Its name suggests an id.
    Identifier,
    /// Seconds from 1970.
    Date,
    /// Seconds from midnight.
    TimeOfDay,
}

/// A column of the source that the tests read.
#[derive(Debug, Clone, Copy)]
pub struct Candidate {
    pub column: usize,
    pub role: ColumnRole,
}

/// Copies the first [`RUN_ROWS`] of every `period` rows.
#[derive(Serialize, Deserialize)]
pub struct RunSamplingPass {
    columns: Vec<usize>,
    period: u64,
}

#[derive(Serialize, Deserialize)]
pub struct SampledRuns {
    indices: Vec<u64>,
    targets: Vec<f64>,
    columns: Vec<Vec<f64>>,
}

impl Statistic for SampledRuns {
    fn merge(mut self, next: Self) -> Self {
        self.indices.extend(next.indices);
        self.targets.extend(next.targets);
        izip!(&mut self.columns, next.columns).for_each(|(values, next)| values.extend(next));
        self
    }
}

impl Pass for RunSamplingPass {
    const NAME: &str = "RunSampling";
    type Statistic = SampledRuns;

    /// Only the selected rows are read, so one task is enough.
    fn estimate_cost(&self, _: &Dataset) -> (usize, usize) {
        (0, 1)
    }

    fn summarize(&self, data: &Dataset, rows: Range<usize>, _: &Runner) -> Result<SampledRuns> {
        let (first, columns) = (data.first_row(), vec![Vec::new(); self.columns.len()]);
        let mut runs = SampledRuns { indices: Vec::new(), targets: Vec::new(), columns };
        let (start, end) = (first + rows.start as u64, first + rows.end as u64);
        let mut block = Block::zeros(self.columns.len(), RUN_ROWS as usize);
        // This view reads only the stored entries of a sparse table.
        let selection = &ColumnSelection::new(self.columns.clone(), data.n_columns());
        let selected = SelectedColumns { table: data, selection };
        let all_columns = Vec::from_iter(0..self.columns.len());
        for run_start in (start - start % self.period..end).step_by(self.period as usize) {
            let indices = run_start.max(start)..end.min(run_start + RUN_ROWS);
            if indices.is_empty() {
                continue;
            }
            let rows = (indices.start - first) as usize..(indices.end - first) as usize;
            selected.copy_columns(rows.clone(), &all_columns, block.view_mut());
            for (out, values) in izip!(&mut runs.columns, block.view().iter()) {
                // The fit rejects infinity later, with the column's name.
                let to_finite = |&value: &f64| if value.is_finite() { value } else { f64::NAN };
                out.extend(values[..rows.len()].iter().map(to_finite));
            }
            runs.targets.extend(rows.map(|row| data.target(row)));
            runs.indices.extend(indices);
        }
        Ok(runs)
    }
}

pub struct Column {
    pub role: ColumnRole,
    pub is_categorical: bool,
    /// NaN for a missing value or a rare category.
    pub values: Vec<f64>,
    /// Whether it is categorical or has only integers.
    pub is_discrete: bool,
    /// The minimum and the maximum.
    pub range: (f64, f64),
    shuffled_rows: Rc<[usize]>,
    standardized: OnceCell<Vec<f64>>,
    order: OnceCell<Vec<usize>>,
}

impl Column {
    fn new(
        role: ColumnRole,
        is_categorical: bool,
        mut values: Vec<f64>,
        shuffled_rows: Rc<[usize]>,
    ) -> Self {
        if is_categorical {
            values.iter_mut().filter(|code| **code < 0.0).for_each(|code| *code = f64::NAN);
        }
        // Larger floats are all integers, and may be rounded.
        let is_integer = |value: &f64| value.abs() < 9e15 && *value == *value as i64 as f64;
        let is_discrete = values.iter().all(|value| value.is_nan() || is_integer(value));
        let extend = |(low, high): (f64, f64), &value: &f64| {
            (if value < low { value } else { low }, if value > high { value } else { high })
        };
        let range = values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), extend);
        let (standardized, order) = (OnceCell::new(), OnceCell::new());
        Self {
            role,
            is_categorical,
            values,
            is_discrete,
            range,
            shuffled_rows,
            standardized,
            order,
        }
    }

    /// Zero for a missing value. A category gets a pseudorandom number.
    pub fn get_standardized(&self) -> &[f64] {
        self.standardized.get_or_init(|| match self.is_categorical {
            true => standardize(&self.values.iter().copied().map(hash_to_unit).collect_vec()).0,
            false => standardize(&self.values).0,
        })
    }

    /// The rows that have a value, by ascending value. Ties are in pseudorandom order.
    pub fn get_order(&self) -> &[usize] {
        self.order.get_or_init(|| {
            let (values, (low, high)) = (&self.values, self.range);
            let rows = self.shuffled_rows.iter().copied().filter(|&row| !values[row].is_nan());
            if !self.is_discrete || !(0.0..4.0 * values.len() as f64).contains(&(high - low)) {
                return rows.sorted_by(|&a, &b| values[a].total_cmp(&values[b])).collect();
            }
            // A counting sort, since most tables have several columns of small integers.
            let mut starts = vec![0; (high - low) as usize + 2];
            rows.clone().for_each(|row| starts[(values[row] - low) as usize + 1] += 1);
            (1..starts.len()).for_each(|level| starts[level] += starts[level - 1]);
            let mut order = vec![0; starts[starts.len() - 1]];
            for row in rows {
                let start = &mut starts[(values[row] - low) as usize];
                order[*start] = row;
                *start += 1;
            }
            order
        })
    }

    /// The rows of each distinct value, by ascending value.
    pub fn iter_levels(&self) -> impl Iterator<Item = &[usize]> + Clone {
        self.get_order().chunk_by(|&a, &b| self.values[a] == self.values[b])
    }
}

fn hash_to_unit(value: f64) -> f64 {
    let bits = if value.is_nan() { u64::MAX } else { value.to_bits() };
    (hash_u64(bits) >> 11) as f64 / (1u64 << 53) as f64
}

pub struct Sample {
    /// Each row's index among the source's rows of positive weight.
    pub indices: Vec<u64>,
    /// Standardized. Several classes are projected on one pseudorandom direction.
    pub targets: Vec<f64>,
    /// The mean and the standard deviation of the original targets.
    pub target_center: f64,
    pub target_scale: f64,
    pub columns: Vec<Column>,
    pub n_source_rows: usize,
    pub n_classes: usize,
}

impl Sample {
    pub fn draw(source: Source, candidates: &[Candidate], runner: &Runner) -> Result<Self> {
        let (n_source_rows, n_classes) = (source.n_rows(), source.n_classes());
        let n_rows = (SAMPLE_FACTOR * (n_source_rows as f64).sqrt())
            .clamp(*SAMPLE_ROWS.start(), *SAMPLE_ROWS.end());
        let period = (RUN_ROWS as f64 * n_source_rows as f64 / n_rows) as u64;
        let pass = RunSamplingPass {
            columns: candidates.iter().map(|candidate| candidate.column).collect(),
            // An odd period is seldom in phase with the days or the series of a table.
            period: if period > RUN_ROWS { period | 1 } else { RUN_ROWS },
        };
        let SampledRuns { indices, mut targets, columns } = source.run(&pass, runner)?;
        if n_classes > 2 {
            targets.iter_mut().for_each(|target| *target = hash_to_unit(*target));
        }
        let target_center = compute_mean(targets.iter().copied());
        let (targets, target_scale) = standardize(&targets);
        let mut rows = Vec::from_iter(0..indices.len());
        Rng::new(0, 0).shuffle(&mut rows);
        let rows = Rc::<[usize]>::from(rows);
        let make_column = |(&Candidate { column, role }, values)| {
            Column::new(role, source.levels()[column] > 0, values, rows.clone())
        };
        let columns = izip!(candidates, columns).map(make_column).collect();
        Ok(Self {
            indices,
            targets,
            target_center,
            target_scale,
            columns,
            n_source_rows,
            n_classes,
        })
    }

    pub fn n_rows(&self) -> usize {
        self.indices.len()
    }

    /// The pairs of rows that are consecutive in the source.
    pub fn iter_adjacent_pairs(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        let pairs = (1..self.n_rows()).map(|row| (row - 1, row));
        pairs.filter(|&(previous, row)| self.indices[previous] + 1 == self.indices[row])
    }
}

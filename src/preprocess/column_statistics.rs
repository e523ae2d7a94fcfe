//! The pass that computes each column's range, counts and per-category target sums.

use std::ops::Range;

use itertools::izip;
use serde::{Deserialize, Serialize};

use super::preprocessor::compute_half_range;
use crate::data::{Dataset, Pass, Statistic, Table, rows_per_tile, split_range, to_category_index};
use crate::error::{Error, Result};
use crate::linalg::Block;
use crate::math::{max, min};
use crate::objective::{ObjectiveConfig, TargetSummary};
use crate::parallel::Runner;
use crate::simd::kernel;
use crate::validation::{FoldPlanConfig, N_SUBFOLDS};

/// Computes each [`ColumnRange`], and with `encoded_classes` each column's [`CategorySums`].
#[derive(Serialize, Deserialize)]
pub struct ColumnStatisticsPass {
    pub encoded_classes: Option<EncodedClasses>,
    pub fold_plan: FoldPlanConfig,
    pub objective: ObjectiveConfig,
}

/// The classes that target encoding covers. Empty for regression, which sums the targets.
#[derive(Clone, Serialize, Deserialize)]
pub struct EncodedClasses(pub Vec<usize>);

impl EncodedClasses {
    /// The number of target sums, excluding the weight.
    pub fn len(&self) -> usize {
        self.0.len().max(1)
    }

    /// Each class's offset in a record of [`CategorySums`], or 0 if the class is not encoded.
    pub fn class_offsets(&self, n_classes: usize) -> Vec<usize> {
        let position = |class| self.0.iter().position(|&encoded| encoded == class);
        (0..n_classes).map(|class| position(class).map_or(0, |index| index + 1)).collect()
    }
}

/// For one column, categories x subfolds x (the weight, then the target sums).
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CategorySums {
    pub values: Vec<f64>,
    pub width: usize,
}

/// What one row adds to a record of [`CategorySums`]: `weight` at 0, and `amount` at `offset`.
#[derive(Clone, Copy)]
pub struct RowContribution {
    pub subfold: u8,
    pub offset: u8,
    pub weight: f64,
    pub amount: f64,
}

impl RowContribution {
    pub fn new(offsets: &[usize], subfold: u8, target: f64, weight: f64) -> Self {
        let (offset, amount) = match offsets {
            [_] => (1, weight * target),
            _ if offsets[target as usize] > 0 => (offsets[target as usize], weight),
            _ => (0, 0.0),
        };
        Self { subfold, offset: offset as u8, weight, amount }
    }
}

impl CategorySums {
    pub fn new(levels: u32, encoded_classes: &EncodedClasses) -> Self {
        let width = 1 + encoded_classes.len();
        Self { values: vec![0.0; (levels as usize + 2) * N_SUBFOLDS * width], width }
    }

    pub fn n_categories(&self) -> usize {
        self.values.len() / (N_SUBFOLDS * self.width).max(1)
    }

    #[inline]
    pub fn add(&mut self, category: usize, record: &RowContribution) {
        let start = (category * N_SUBFOLDS + usize::from(record.subfold)) * self.width;
        self.values[start] += record.weight;
        self.values[start + usize::from(record.offset)] += record.amount;
    }
}

/// One column's range, which is empty if all values are missing, and its value counts.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ColumnRange {
    pub low: f64,
    pub high: f64,
    pub n_at_low: usize,
    pub n_at_high: usize,
    pub n_zeros: usize,
    pub n_missing: usize,
}

impl ColumnRange {
    const EMPTY: Self = Self {
        low: f64::INFINITY,
        high: f64::NEG_INFINITY,
        n_at_low: 0,
        n_at_high: 0,
        n_zeros: 0,
        n_missing: 0,
    };

    /// Whether the column varies by more than rounding error, or is partly missing.
    pub fn is_informative(&self) -> bool {
        self.low <= self.high
            && (self.n_missing > 0 || compute_half_range(self.low, self.high) > 0.0)
    }

    fn merge(self, other: Self) -> Self {
        let (low, high) = (self.low.min(other.low), self.high.max(other.high));
        let n_at_low = |range: Self| if range.low == low { range.n_at_low } else { 0 };
        let n_at_high = |range: Self| if range.high == high { range.n_at_high } else { 0 };
        Self {
            low,
            high,
            n_at_low: n_at_low(self) + n_at_low(other),
            n_at_high: n_at_high(self) + n_at_high(other),
            n_zeros: self.n_zeros + other.n_zeros,
            n_missing: self.n_missing + other.n_missing,
        }
    }
}

kernel! {
    fn compute_range[_simd: S](values: &'a [f64]) -> ColumnRange {
        let (lines, rest) = values.as_chunks::<8>();
        let (mut lows, mut highs) = ([ColumnRange::EMPTY.low; 8], [ColumnRange::EMPTY.high; 8]);
        for line in lines {
            for lane in 0..8 {
                (lows[lane], highs[lane]) = (min(line[lane], lows[lane]), max(line[lane], highs[lane]));
            }
        }
        let low = lows.iter().chain(rest).fold(lows[0], |low, value| min(*value, low));
        let high = highs.iter().chain(rest).fold(highs[0], |high, value| max(*value, high));
        let mut range = ColumnRange { low, high, ..ColumnRange::EMPTY };
        for &value in values {
            range.n_at_low += usize::from(value == low);
            range.n_at_high += usize::from(value == high);
            range.n_zeros += usize::from(value == 0.0);
            range.n_missing += usize::from(value.is_nan());
        }
        range
    }
}

#[derive(Serialize, Deserialize)]
pub struct ColumnStatistics {
    pub column_ranges: Vec<ColumnRange>,
    /// One per column; empty if the column is numeric or `encoded_classes` is `None`.
    pub category_sums: Vec<CategorySums>,
    /// The sum of squared row weights, or 0 if there are no category sums.
    pub squared_weights: f64,
    pub targets: TargetSummary,
}

impl Statistic for ColumnStatistics {
    fn merge(mut self, next: Self) -> Self {
        izip!(&mut self.column_ranges, next.column_ranges).for_each(|(a, b)| *a = a.merge(b));
        for (sums, next) in self.category_sums.iter_mut().zip(next.category_sums) {
            izip!(&mut sums.values, next.values).for_each(|(a, b)| *a += b);
        }
        Self {
            targets: self.targets.merge(next.targets),
            squared_weights: self.squared_weights + next.squared_weights,
            ..self
        }
    }
}

impl Pass for ColumnStatisticsPass {
    const NAME: &str = "ColumnStatistics";
    type Statistic = ColumnStatistics;

    fn estimate_cost(&self, data: &Dataset) -> (usize, usize) {
        let levels: usize = data.category_counts().iter().map(|&levels| levels as usize).sum();
        let width = self.encoded_classes.as_ref().map_or(0, |classes| 1 + classes.len());
        (data.n_columns().div_ceil(2), 8 * data.n_columns() + 2 * levels * N_SUBFOLDS * width)
    }

    fn summarize(
        &self,
        data: &Dataset,
        rows: Range<usize>,
        runner: &Runner,
    ) -> Result<ColumnStatistics> {
        let columns = Vec::from_iter(0..data.n_columns());
        let new_sums = |&levels: &u32| match &self.encoded_classes {
            Some(encoded_classes) if levels > 0 => CategorySums::new(levels, encoded_classes),
            _ => CategorySums::default(),
        };
        let category_sums: Vec<_> = data.category_counts().iter().map(new_sums).collect();
        let has_sums = category_sums.iter().any(|sums| sums.width > 0);
        let classes = self.encoded_classes.as_ref().filter(|_| has_sums);
        let offsets = classes.map(|classes| classes.class_offsets(data.n_classes()));
        let column_ranges = vec![ColumnRange::EMPTY; columns.len()];
        let targets = TargetSummary::new(data, rows.clone(), &*self.objective)?;
        let mut result =
            ColumnStatistics { targets, column_ranges, category_sums, squared_weights: 0.0 };
        let mut block = Block::zeros(columns.len(), rows_per_tile(columns.len()).min(rows.len()));
        let mut records = Vec::new();
        for rows in split_range(rows, block.width().max(1)) {
            data.copy_columns(rows.clone(), &columns, block.view_mut());
            records.clear();
            if let Some(offsets) = &offsets {
                let record = |row| {
                    let subfold = self.fold_plan.assign_subfold(data.group(row));
                    let (target, weight) = self.objective.read_target(data, row);
                    RowContribution::new(offsets, subfold, target, weight)
                };
                records.extend(rows.clone().map(record));
                result.squared_weights += records.iter().map(|r| r.weight.powi(2)).sum::<f64>();
            }
            for (column, values) in block.view().iter().enumerate() {
                let range = compute_range(&values[..rows.len()]);
                if range.low == f64::NEG_INFINITY || range.high == f64::INFINITY {
                    return Err(Error::Infinite { column });
                }
                result.column_ranges[column] = result.column_ranges[column].merge(range);
                let sums = &mut result.category_sums[column];
                if let n_categories @ 1.. = sums.n_categories() {
                    for (value, record) in izip!(values, &records) {
                        sums.add(to_category_index(*value, n_categories), record);
                    }
                }
            }
            runner.check_cancelled()?;
        }
        Ok(result)
    }
}

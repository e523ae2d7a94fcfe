//! The search's copy of the columns, and the evaluation of formulas on its first rows.

use std::borrow::Cow;

use itertools::izip;
use rustc_hash::FxHashMap;

use super::params::{MAX_INTEGER_KEY_VALUES, N_EDGES};
use super::sample::{BaselineFit, SearchRow};
use crate::linalg::Block;
use crate::preprocess::{
    ColumnRange, Expression, GroupLookup, KeyColumn, LookupKind, MAX_KEY_VALUES, Operator,
};
use crate::simd::kernel;

/// The number of rows from which a center and a spread are estimated.
const SUMMARY_ROWS: usize = 128;
/// Standardized values are clipped to this magnitude.
const MAX_DEVIATIONS: f64 = 3.0;

/// Each row's bin. A formula's model is one constant per bin, times `multipliers` if present.
pub struct Bins {
    pub indices: Vec<u32>,
    pub count: usize,
    pub multipliers: Option<Vec<f32>>,
}

impl Bins {
    fn from_indices(indices: Vec<u32>) -> Self {
        let count = 1 + indices.iter().fold(0, |last, &index| last.max(index)) as usize;
        Self { indices, count, multipliers: None }
    }

    /// Numbers the distinct `keys` in order of first occurrence.
    fn from_keys(keys: impl ExactSizeIterator<Item = u64>, n_keys: u64) -> Self {
        let mut count = 0;
        let mut assign = |index: &mut u32| {
            if *index == u32::MAX {
                (*index, count) = (count, count + 1);
            }
            *index
        };
        Self::from_indices(if n_keys <= 16 * keys.len() as u64 {
            let mut indices = vec![u32::MAX; n_keys as usize];
            keys.map(|key| assign(&mut indices[key as usize])).collect()
        } else {
            let mut indices = FxHashMap::with_capacity_and_hasher(keys.len(), Default::default());
            keys.map(|key| assign(indices.entry(key).or_insert(u32::MAX))).collect()
        })
    }

    /// Quantile bins, with bin 0 for missing values.
    fn from_values(values: &[f64]) -> Self {
        let step = (values.len() / (values.len() / 24).clamp(48, 240)).max(1);
        let mut sample =
            Vec::from_iter(values.iter().step_by(step).copied().filter(|v| !v.is_nan()));
        sort_values(&mut sample);
        let edges = std::array::from_fn(|edge| {
            sample.get((edge + 1) * sample.len() / (N_EDGES + 1)).copied().unwrap_or(0.0)
        });
        let mut indices = vec![0; values.len()];
        count_edges_below(values, edges, &mut indices);
        Self { indices, count: N_EDGES + 2, multipliers: None }
    }
}

/// The mean and the standard deviation, after clipping the tails.
#[derive(Clone, Copy, Default)]
pub struct Summary {
    pub center: f64,
    pub spread: f64,
}

impl Summary {
    fn new(values: &[f64]) -> Self {
        let mut values =
            Vec::from_iter(values.iter().copied().filter(|v| !v.is_nan()).take(SUMMARY_ROWS));
        sort_values(&mut values);
        let Some(last) = values.len().checked_sub(1) else { return Self::default() };
        let tail = if values[last / 20] < values[last - last / 20] { last / 20 } else { 0 };
        let clipped = || values.iter().map(|value| value.clamp(values[tail], values[last - tail]));
        let center = clipped().sum::<f64>() / values.len() as f64;
        let squares: f64 = clipped().map(|value| (value - center).powi(2)).sum();
        let spread = (squares / values.len() as f64).sqrt();
        if spread.is_finite() { Self { center, spread } } else { Self::default() }
    }

    /// The clipped z-score of `value`, or 0 if it is missing.
    pub fn standardize(&self, value: f64) -> f32 {
        let score = ((value - self.center) / self.spread).clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS);
        if score.is_nan() { 0.0 } else { score as f32 }
    }
}

/// A column that formulas may read.
pub struct Candidate {
    pub column: usize,
    pub is_numeric: bool,
    /// Whether it has at most two values.
    pub is_binary: bool,
    pub key: Option<KeyColumn>,
}

pub struct SearchColumns<'a> {
    /// Columns x rows.
    values: Block<f64>,
    /// For each key column, each row's group.
    groups: Vec<Vec<u32>>,
    summaries: Vec<Summary>,
    pub ranges: &'a [ColumnRange],
    pub candidates: Vec<Candidate>,
}

impl<'a> SearchColumns<'a> {
    pub fn new(baseline: BaselineFit<'a>, rows: &[SearchRow]) -> Self {
        let (sample, ranges) = (baseline.sample, baseline.column_ranges);
        let mut values = Block::zeros(ranges.len(), rows.len());
        let mut cells = vec![0.0; ranges.len()];
        for (index, row) in rows.iter().enumerate() {
            sample.table.copy_row(row.sample_index, &mut cells);
            izip!(values.view_mut().iter(), &cells).for_each(|(out, cell)| out[index] = *cell);
        }
        let (mut groups, mut summaries) = (vec![vec![]; ranges.len()], Vec::new());
        let mut candidates = Vec::new();
        for (column, (range, &levels)) in izip!(ranges, sample.levels).enumerate() {
            let values = &values.row(column)[..rows.len()];
            summaries.push(if levels == 0 { Summary::new(values) } else { Summary::default() });
            let (is_numeric, key) =
                (summaries[column].spread > 0.0, make_key_column(column, range, levels, values));
            // A formula need not be monotonic in its columns.
            if sample.constraints.get_direction(column) != 0 || !is_numeric && key.is_none() {
                continue;
            }
            if let Some(key) = key {
                let keys = values.iter().map(|&v| key.find_index(v).unwrap_or(key.n_values).into());
                groups[column] = Bins::from_keys(keys, u64::from(key.n_values) + 1).indices;
            }
            let is_binary = values.iter().all(|&v| v == range.low || v == range.high || v.is_nan());
            candidates.push(Candidate { column, is_numeric, is_binary, key });
        }
        Self { values, groups, summaries, ranges, candidates }
    }

    /// `formula` must be numeric.
    pub fn summarize(&self, formula: &Expression) -> Summary {
        match formula {
            Expression::Column(column) => self.summaries[*column],
            _ => Summary::new(&self.evaluate(formula, SUMMARY_ROWS.min(self.values.width()))),
        }
    }

    /// A group's mean is that of these `n_rows`.
    pub fn evaluate(&self, formula: &Expression, n_rows: usize) -> Cow<'_, [f64]> {
        match formula {
            Expression::Column(column) => self.values.row(*column)[..n_rows].into(),
            Expression::Constant(value) => vec![*value; n_rows].into(),
            Expression::Binary(operator, operands) => {
                let mut left = self.evaluate(&operands[0], n_rows).into_owned();
                apply_operator(*operator, &mut left, &self.evaluate(&operands[1], n_rows));
                left.into()
            }
            Expression::Lookup(lookup) => {
                let LookupKind::Mean(column) = lookup.kind else {
                    unreachable!("a cross or a slope is never an operand")
                };
                self.compute_group_means(column, &self.assign_groups(&lookup.keys, n_rows)).into()
            }
        }
    }

    pub fn assign_bins(&self, formula: &Expression, n_rows: usize) -> Bins {
        let Expression::Lookup(lookup) = formula else {
            return Bins::from_values(&self.evaluate(formula, n_rows));
        };
        let GroupLookup { kind, keys, .. } = &**lookup;
        let groups = self.assign_groups(keys, n_rows);
        match *kind {
            LookupKind::Cross => groups,
            LookupKind::Mean(column) => {
                Bins::from_values(&self.compute_group_means(column, &groups))
            }
            LookupKind::Slope(column) => {
                let summary = Summary { center: 0.0, ..self.summaries[column] };
                let means = self.compute_group_means(column, &groups);
                let deviations = izip!(self.values.row(column), means)
                    .map(|(value, mean)| summary.standardize(value - mean));
                Bins { multipliers: Some(deviations.collect()), ..groups }
            }
        }
    }

    fn assign_groups(&self, keys: &[KeyColumn], n_rows: usize) -> Bins {
        let read = |key: &KeyColumn| Bins::from_indices(self.groups[key.column][..n_rows].to_vec());
        let cross = |left: Bins, right: Bins| {
            let count = right.count as u64;
            let keys = izip!(left.indices, right.indices).map(|(a, b)| a as u64 * count + b as u64);
            Bins::from_keys(keys, left.count as u64 * count)
        };
        keys.iter().map(read).reduce(cross).expect("a lookup has a key column")
    }

    /// For each row, the mean of `column` in its group.
    fn compute_group_means(&self, column: usize, groups: &Bins) -> Vec<f64> {
        let mut sums = vec![[0.0; 2]; groups.count];
        for (&group, &value) in izip!(&groups.indices, self.values.row(column)) {
            if !value.is_nan() {
                let [sum, count] = &mut sums[group as usize];
                (*sum, *count) = (*sum + value, *count + 1.0);
            }
        }
        let means = Vec::from_iter(sums.iter().map(|[sum, count]| sum / count));
        groups.indices.iter().map(|&group| means[group as usize]).collect()
    }
}

/// Sorts as integers, which is several times faster than with `total_cmp`.
fn sort_values(values: &mut [f64]) {
    let bits: &mut [i64] = bytemuck::cast_slice_mut(values);
    let flip_negatives =
        |bits: &mut [i64]| bits.iter_mut().for_each(|bits| *bits ^= (*bits >> 63) & i64::MAX);
    flip_negatives(bits);
    bits.sort_unstable();
    flip_negatives(bits);
}

fn make_key_column(
    column: usize,
    range: &ColumnRange,
    levels: u32,
    values: &[f64],
) -> Option<KeyColumn> {
    if levels > 0 {
        let key = KeyColumn { column, first_value: 0.0, n_values: levels.min(MAX_KEY_VALUES) };
        return (levels > 1).then_some(key);
    }
    let n_values = range.high - range.low + 1.0;
    let is_key = (2.0..=MAX_INTEGER_KEY_VALUES).contains(&n_values)
        && values.iter().all(|&value| value.is_nan() || value == value as i32 as f64);
    is_key.then_some(KeyColumn {
        column,
        first_value: range.low.floor(),
        n_values: n_values as u32,
    })
}

kernel! {
    fn apply_operator[_simd: S](operator: Operator, left: &'a mut [f64], right: &'a [f64]) {
        macro_rules! apply_to_all {
            ($($name:ident),*) => {
                match operator {
                    $(Operator::$name => for (left, right) in left.iter_mut().zip(right) {
                        *left = Operator::$name.apply(*left, *right);
                    })*
                }
            };
        }
        apply_to_all!(Add, Subtract, Multiply, Divide);
    }
}

kernel! {
    /// Compares in f32, relative to the median, which keeps the precision of large values.
    fn count_edges_below[_simd: S](values: &'a [f64], edges: [f64; N_EDGES], out: &'a mut [u32]) {
        let median = edges[N_EDGES / 2];
        let mut offsets = [0.0; N_EDGES];
        for (offset, edge) in offsets.iter_mut().zip(edges) {
            *offset = (edge - median) as f32;
        }
        for (out, value) in out.iter_mut().zip(values) {
            let value = (value - median) as f32;
            *out = u32::from(!value.is_nan());
            for offset in offsets {
                *out += u32::from(value > offset);
            }
        }
    }
}

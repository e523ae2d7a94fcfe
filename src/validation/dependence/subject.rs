//! Finds a column whose levels are subjects, such as patients or customers.

use itertools::{Itertools, izip};

use super::params::{
    MANY_SUBJECTS, MAX_CONTROL_LEVELS, MAX_ROWS_PER_SUBJECT, MIN_FEATURE_CORRELATION,
    MIN_SUBJECT_CORRELATION, MIN_SUBJECTS, MIN_UNNAMED_CORRELATION,
};
use super::residuals::{compute_residuals, list_terms};
use super::sample::{Column, ColumnRole, Sample};
use super::statistics::{Correlation, average_rows, compute_mean, iter_lagged_pairs, standardize};

#[derive(Debug)]
pub struct Subject {
    pub column: usize,
    /// Whether the column's number predicts the target of new subjects too, as an age would.
    pub is_number_informative: bool,
    correlation: f64,
    n_levels: f64,
}

pub fn find_subject(sample: &Sample) -> Option<Subject> {
    let subjects = (0..sample.columns.len()).filter_map(|index| test_column(sample, index));
    let subjects = subjects.collect_vec();
    let max_correlation = subjects.iter().map(|each| each.correlation).fold(0.0, f64::max);
    // An attribute of the subject correlates as much as its id, but has fewer levels.
    let get_rank = |subject: &Subject| {
        let is_identifier = sample.columns[subject.column].role == ColumnRole::Identifier;
        (is_identifier, subject.n_levels as u64, usize::MAX - subject.column)
    };
    subjects
        .into_iter()
        .filter(|each| each.correlation >= 0.8 * max_correlation)
        .max_by_key(get_rank)
}

fn test_column(sample: &Sample, index: usize) -> Option<Subject> {
    let column = &sample.columns[index];
    let is_identifier = column.role == ColumnRole::Identifier;
    if !(is_identifier || column.role == ColumnRole::Ordinary) || !column.is_discrete {
        return None;
    }
    let (low, high) = column.range;
    if high - low + 1.0 < MIN_SUBJECTS {
        return None;
    }
    let n_levels = count_effective_levels(sample, column).filter(|&count| count >= MIN_SUBJECTS)?;
    let pairs = column.iter_levels().flat_map(|rows| iter_lagged_pairs(rows, 1)).collect_vec();
    // The targets are a cheap first test, which almost every column fails.
    if !is_identifier && compute_level_effect(column, &pairs, &sample.targets) < 0.03 {
        return None;
    }
    let residuals = compute_residuals(sample, &list_terms(sample, Some(index), MAX_CONTROL_LEVELS));
    let correlation = compute_level_effect(column, &pairs, &residuals);
    let has_many_levels =
        n_levels >= MANY_SUBJECTS && sample.n_source_rows as f64 <= MAX_ROWS_PER_SUBJECT * n_levels;
    let is_subject = correlation >= MIN_SUBJECT_CORRELATION
        && !are_duplicates(sample, &pairs)
        && (is_identifier
            || has_many_levels
                && (column.is_categorical || correlation >= MIN_UNNAMED_CORRELATION)
            || has_subject_structure(sample, index, &pairs));
    is_subject.then(|| Subject {
        column: index,
        is_number_informative: !column.is_categorical && has_smooth_effect(column, &residuals),
        correlation,
        n_levels,
    })
}

/// The inverse of the probability that two rows share a level. `None` if few rows repeat one.
fn count_effective_levels(sample: &Sample, column: &Column) -> Option<f64> {
    let sizes = column.iter_levels().map(|rows| rows.len() as f64).filter(|&size| size > 1.0);
    let (n_rows, n_present) = (sample.n_rows() as f64, column.get_order().len() as f64);
    let sampled_fraction = n_rows / sample.n_source_rows as f64;
    (sizes.clone().sum::<f64>() >= 0.5 * sampled_fraction * n_rows)
        .then(|| n_present * n_present / sizes.map(|size| size * (size - 1.0)).sum::<f64>())
}

/// The correlation within levels, less that of adjacent levels, which a smooth effect also has.
/// It is 0 unless significant.
fn compute_level_effect(column: &Column, pairs: &[(usize, usize)], values: &[f64]) -> f64 {
    let within = Correlation::from_pairs(values, pairs.iter().copied());
    if !within.exceeds(0.0) {
        return 0.0;
    }
    if column.is_categorical {
        return within.value;
    }
    let adjacent = column
        .iter_levels()
        .tuple_windows()
        .flat_map(|(rows, next)| izip!(rows.iter().copied(), next.iter().copied()));
    within.value - Correlation::from_pairs(values, adjacent).value.max(0.0)
}

/// Whether almost all `pairs` are equal rows, which `find_duplicates` merges.
fn are_duplicates(sample: &Sample, pairs: &[(usize, usize)]) -> bool {
    let columns = sample.columns.iter().map(Column::get_standardized).collect_vec();
    let is_equal = |&(a, b): &(usize, usize)| {
        sample.targets[a] == sample.targets[b] && columns.iter().all(|each| each[a] == each[b])
    };
    compute_mean(pairs.iter().map(|pair| f64::from(is_equal(pair)))) > 0.9
}

/// Whether a level's rows are consecutive, or the other columns are constant or close in them.
fn has_subject_structure(sample: &Sample, index: usize, pairs: &[(usize, usize)]) -> bool {
    let column = &sample.columns[index];
    let is_same_level = |(a, b): (usize, usize)| f64::from(column.values[a] == column.values[b]);
    let others = sample.columns.iter().enumerate().filter(|(other, _)| *other != index);
    let effects = others
        .map(|(_, other)| compute_level_effect(column, pairs, other.get_standardized()))
        .collect_vec();
    let n_constant = (sample.columns.iter().map(Column::get_standardized).enumerate())
        .filter(|&(other, values)| {
            other != index
                && pairs.iter().all(|&(a, b)| values[a] == values[b])
                && values.iter().any(|&value| value != 0.0)
        })
        .count();
    compute_mean(sample.iter_adjacent_pairs().map(is_same_level)) >= 0.5
        || n_constant >= 2
        || compute_mean(effects.into_iter()) >= MIN_FEATURE_CORRELATION
}

/// Whether the levels' mean residuals correlate with their rank, or with those of the next level.
fn has_smooth_effect(column: &Column, residuals: &[f64]) -> bool {
    let means = column.iter_levels().map(|rows| average_rows(residuals, rows)).collect_vec();
    let (means, n_levels) = (standardize(&means).0, means.len());
    let ranks = standardize(&(0..n_levels).map(|rank| rank as f64).collect_vec()).0;
    let linear = compute_mean(izip!(&means, ranks).map(|(mean, rank)| mean * rank));
    let serial = compute_mean(means.array_windows().map(|[mean, next]| mean * next));
    linear.abs().max(serial) * (n_levels as f64).sqrt() > 3.0
}

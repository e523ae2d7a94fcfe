//! Selects and fits the target encodings of categorical columns, and of pairs of them, whose
//! interaction trees can hardly find from an encoding of each.

use itertools::izip;

use super::column_statistics::{CategorySums, ColumnStatistics, EncodedClasses, RowContribution};
use super::params::{
    MAX_ENCODED_CLASSES, MAX_ONE_HOT_CATEGORIES, MAX_PAIR_ENCODINGS, MAX_UNENCODED_CATEGORIES,
    MIN_PAIR_ROWS, PRIOR_ROWS,
};
use super::target_encoding::{CategoryPair, TargetEncoding};
use super::training_sample::TrainingSample;
use crate::data::to_category_index;
use crate::error::{Result, check_memory};
use crate::linalg::Block;
use crate::objective::compute_moments;
use crate::parallel::Runner;
use crate::validation::params::N_SUBFOLDS;

/// Selects pairs of the columns with the highest between-level variance.
pub fn select_pairs(columns: &[TargetEncoding]) -> Vec<[&TargetEncoding; 2]> {
    let is_informative = |encoding: &&TargetEncoding| {
        encoding.n_levels() > MAX_ONE_HOT_CATEGORIES as usize
            && encoding.min_prior_rows() < *PRIOR_ROWS.end()
    };
    let mut ranked: Vec<_> = columns.iter().filter(is_informative).collect();
    ranked.sort_by(|a, b| a.min_prior_rows().total_cmp(&b.min_prior_rows()));
    let max_pairs = MAX_PAIR_ENCODINGS / ranked.first().map_or(1, |encoding| encoding.n_means());
    let ranked = &ranked;
    let pairs = (1..ranked.len()).flat_map(|j| (0..j).map(move |i| [ranked[i], ranked[j]]));
    pairs.take(max_pairs).collect()
}

/// The cross and each row's category index. Rare pairs share index 1, so no key identifies a row.
pub fn index_pairs(
    [first, second]: [&TargetEncoding; 2],
    weights: &[f32],
) -> (CategoryPair, Vec<u32>) {
    // Counting sort of the rows by their category index in `first`.
    let mut starts = vec![0; first.n_levels() + 3];
    first.category_indices.iter().for_each(|&index| starts[index as usize + 1] += 1);
    (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
    let (mut order, mut next) = (vec![0; weights.len()], starts.clone());
    for (row, &index) in first.category_indices.iter().enumerate() {
        order[next[index as usize]] = row as u32;
        next[index as usize] += 1;
    }
    let (mut keys, mut indices) = (Vec::new(), vec![1; weights.len()]);
    // For each index in `second`: its row count and cross index, within one index of `first`.
    let mut crosses = vec![(0, 1); second.n_levels() + 2];
    for (index, &[start, end]) in starts.array_windows().enumerate() {
        let rows = || {
            order[start..end]
                .iter()
                .map(|&row| (row as usize, second.category_indices[row as usize]))
        };
        for (row, second_index) in rows() {
            let (count, cross_index) = &mut crosses[second_index as usize];
            *count += u32::from(weights[row] > 0.0);
            if *count == MIN_PAIR_ROWS && *cross_index == 1 {
                *cross_index = 2 + keys.len() as u32;
                keys.push([index as u32, second_index]);
            }
        }
        rows().for_each(|(row, second_index)| indices[row] = crosses[second_index as usize].1);
        rows().for_each(|(_, second_index)| crosses[second_index as usize] = (0, 1));
    }
    (CategoryPair { partner: second.column, keys }, indices)
}

/// The classes to encode: the most frequent ones, or only the positive class of a binary target.
pub fn select_encoded_classes(class_rows: &[usize]) -> EncodedClasses {
    let mut classes = Vec::from_iter(0..class_rows.len());
    if classes.len() <= 2 {
        return EncodedClasses(classes.split_off(1));
    }
    classes.sort_by_key(|&class| std::cmp::Reverse(class_rows[class]));
    classes.truncate(MAX_ENCODED_CLASSES);
    EncodedClasses(classes)
}

/// Encodes the columns that have enough levels. The sums come from `statistics` if it has them, and
/// otherwise from `sample`.
pub fn fit_target_encodings(
    sample: &TrainingSample,
    statistics: &ColumnStatistics,
    encoded_classes: &EncodedClasses,
    runner: &Runner,
) -> Result<Vec<TargetEncoding>> {
    let is_encoded = |&column: &usize| sample.levels[column] > MAX_UNENCODED_CATEGORIES;
    let columns: Vec<_> = (0..sample.levels.len()).filter(is_encoded).collect();
    if columns.is_empty() {
        return Ok(Vec::new());
    }
    let n_rows = sample.n_rows();
    // Sums by subfold, then encodings by fold, for each category; and an index for each row.
    let n_categories: usize = columns.iter().map(|&column| sample.levels[column] as usize).sum();
    check_memory(
        "the target encodings",
        16 * N_SUBFOLDS * n_categories * (1 + encoded_classes.len()) + 4 * n_rows * columns.len(),
    )?;
    let target_std = (!sample.objective.is_classification()).then(|| {
        let [targets, weights] = [&sample.targets, &sample.weights]
            .map(|values| Vec::from_iter(values.iter().map(|&value| f64::from(value))));
        compute_moments(&targets, &weights).1
    });
    let offsets = encoded_classes.class_offsets(sample.folds.n_classes());
    let rows: Vec<_> = izip!(&sample.folds.subfolds, &sample.targets, &sample.weights)
        .map(|(&subfold, &y, &w)| RowContribution::new(&offsets, subfold, y.into(), w.into()))
        .collect();
    let encode_sample = |column, n_levels, indices: Vec<u32>| {
        let mut raw_sums = CategorySums::new(n_levels, encoded_classes);
        izip!(&indices, &rows).for_each(|(&index, row)| raw_sums.add(index as usize, row));
        TargetEncoding::new(column, indices, &raw_sums, 1.0, target_std)
    };
    let mut encodings =
        runner.map(columns.iter().copied(), 4 * n_rows * columns.len(), |column| {
            let (levels, mut values) = (sample.levels[column], Block::zeros(1, n_rows));
            sample.table.copy_columns(0..n_rows, &[column], values.view_mut());
            let to_index = |&value: &f64| to_category_index(value, levels as usize + 2) as u32;
            let indices: Vec<_> = values.row(0)[..n_rows].iter().map(to_index).collect();
            if statistics.squared_weights == 0.0 {
                return Ok(encode_sample(column, levels, indices));
            }
            let raw_sums = &statistics.category_sums[column];
            let scale = raw_sums.values.iter().step_by(raw_sums.width).sum::<f64>()
                / statistics.squared_weights;
            Ok(TargetEncoding::new(
                column,
                indices,
                raw_sums,
                scale,
                target_std.map(|std| std * sample.link.target_scale()),
            ))
        })?;
    let selected = select_pairs(&encodings);
    let pairs = runner.map(selected.iter(), 10 * n_rows * selected.len(), |columns| {
        let (pair, indices) = index_pairs(*columns, &sample.weights);
        let encoding = encode_sample(columns[0].column, pair.keys.len() as u32, indices);
        Ok(TargetEncoding { pair: Some(pair), ..encoding })
    })?;
    encodings
        .extend(pairs.into_iter().filter(|pair| pair.n_levels() > MAX_ONE_HOT_CATEGORIES as usize));
    Ok(encodings)
}

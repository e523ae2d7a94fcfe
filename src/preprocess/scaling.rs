//! Fits the default preprocessor: clip to the training range, center on the median, compress the
//! tails with asinh, and standardize.

use itertools::izip;

use super::column_statistics::ColumnRange;
use super::layout::{CategoryLookup, FeatureLayout};
use super::params::{MAX_ONE_HOT_CATEGORIES, N_FREQUENT_CATEGORIES};
use super::preprocessor::{Affine, Preprocessor, compute_half_range};
use super::sample_rows::SampleRow;
use super::sentinels::find_sentinels;
use super::target_encoding::TargetEncoding;
use super::training_sample::TrainingSample;
use crate::data::{rows_per_block, split_range};
use crate::error::Result;
use crate::linalg::{Block, RowsMut};
use crate::math::{max, min};
use crate::parallel::Runner;
use crate::simd::kernel;
use crate::validation::{N_SUBFOLDS, SubfoldSet};

/// Quartiles and moments use this many rows; ranges and missing-value counts use all rows.
const QUANTILE_ROWS: usize = 512;
const QUANTILE_VALUES: usize = 1 << 22;

/// One-hot encodes all levels of a low-cardinality column, and the most frequent ones of the
/// others.
pub fn build_layout(levels: &[u32]) -> FeatureLayout {
    let n_one_hot =
        |&count: &u32| if count > MAX_ONE_HOT_CATEGORIES { N_FREQUENT_CATEGORIES } else { count };
    FeatureLayout::from_levels(&Vec::from_iter(levels.iter().map(n_one_hot)))
}

/// The encodings that become inputs: each target mean, then the log weight of the level.
fn filter_input_encodings(encodings: &[TargetEncoding]) -> impl Iterator<Item = &TargetEncoding> {
    encodings.iter().filter(|e| e.pair.is_none() && e.n_levels() > MAX_ONE_HOT_CATEGORIES as usize)
}

/// The number of inputs, excluding missing-value indicators.
pub fn count_inputs(layout: &FeatureLayout, encodings: &[TargetEncoding]) -> usize {
    layout.n_inputs()
        + filter_input_encodings(encodings).map(|encoding| encoding.n_means() + 1).sum::<usize>()
}

/// For each subfold, a preprocessor whose target encodings exclude it; only one if there are none.
pub fn cross_fit_preprocessors(
    preprocessor: &Preprocessor,
    encodings: &[TargetEncoding],
) -> Vec<Preprocessor> {
    let excluding = |subfold| {
        let mut preprocessor = preprocessor.clone();
        let mut lookups = preprocessor.layout.lookups.iter_mut();
        for encoding in filter_input_encodings(encodings) {
            for (mean_index, lookup) in lookups.by_ref().take(encoding.n_means() + 1).enumerate() {
                if mean_index < encoding.n_means() {
                    lookup.values = encoding.compute_means(
                        mean_index,
                        SubfoldSet::NONE.with_subfold(subfold),
                        1.0,
                    );
                }
            }
        }
        preprocessor
    };
    (0..if preprocessor.layout.lookups.is_empty() { 1 } else { N_SUBFOLDS })
        .map(excluding)
        .collect()
}

/// Reads the sample's inputs, with out-of-fold target encodings.
struct InputReader<'a> {
    sample: &'a TrainingSample<'a>,
    /// For each target mean: its input index, its encoding, and its lookup table for each fold.
    cross_fitted: Vec<(usize, &'a TargetEncoding, Vec<Vec<f32>>)>,
}

impl<'a> InputReader<'a> {
    fn new(
        sample: &'a TrainingSample,
        layout: &FeatureLayout,
        encodings: &'a [TargetEncoding],
    ) -> Self {
        let (mut first_input, mut cross_fitted) =
            (layout.n_inputs() - layout.lookups.len(), Vec::new());
        for encoding in filter_input_encodings(encodings) {
            for mean_index in 0..encoding.n_means() {
                let excluding = |fold| {
                    encoding.compute_means(mean_index, SubfoldSet::NONE.with_fold(fold), 1.0)
                };
                let by_fold = (0..sample.folds.n_folds).map(excluding).collect();
                cross_fitted.push((first_input + mean_index, encoding, by_fold));
            }
            first_input += encoding.n_means() + 1;
        }
        Self { sample, cross_fitted }
    }

    fn read_inputs(
        &self,
        layout: &FeatureLayout,
        rows: &[u32],
        mut out: RowsMut<f64>,
    ) -> Result<()> {
        layout.read_inputs(
            self.sample.table,
            rows.iter().map(|&row| row as usize),
            out.reborrow(),
        )?;
        for (&row, inputs) in rows.iter().zip(out.iter()) {
            let fold = self.sample.folds.fold_of_row(row as usize);
            for (input, encoding, values) in &self.cross_fitted {
                inputs[*input] =
                    values[fold][encoding.category_indices[row as usize] as usize].into();
            }
        }
        Ok(())
    }
}

/// Fits a preprocessor to the shuffled `rows`, and returns it with their scaled inputs.
pub fn fit_preprocessor(
    sample: &TrainingSample,
    (mut layout, column_ranges): (FeatureLayout, &[ColumnRange]),
    encodings: &[TargetEncoding],
    rows: &mut [SampleRow],
    runner: &Runner,
) -> Result<(Preprocessor, Block<f32>)> {
    let shuffled: Vec<_> = rows.iter().take(QUANTILE_ROWS).map(|row| row.sample_index).collect();
    let column_ranges = &mut column_ranges.to_vec();
    layout.sentinels = find_sentinels(sample, &shuffled, column_ranges);
    let needs_indicator = |&column: &u32| {
        matches!(column_ranges[column as usize], ColumnRange { n_missing: 1.., n_at_low: 1.., .. })
    };
    layout.indicator_columns = (0..column_ranges.len() as u32).filter(needs_indicator).collect();
    let first_indicator = layout.n_inputs() - layout.indicator_columns.len();
    let range = |(input, column): (usize, usize)| match column_ranges[column] {
        ColumnRange { low, high, .. } if input < first_indicator && sample.levels[column] == 0 => {
            if low <= high {
                (low, high)
            } else {
                (0.0, 0.0)
            }
        }
        _ => (0.0, 1.0),
    };
    let mut ranges: Vec<_> = layout.source_columns().enumerate().map(range).collect();

    for encoding in filter_input_encodings(encodings) {
        let mut add_lookup = |values: Vec<f32>| {
            let [low, high] = [f32::min, f32::max]
                .map(|extremum| f64::from(values.iter().copied().fold(values[0], extremum)));
            ranges.push((low, high));
            layout.lookups.push(CategoryLookup { column: encoding.column, values });
        };
        for mean_index in 0..encoding.n_means() {
            add_lookup(encoding.compute_means(mean_index, SubfoldSet::NONE, 1.0));
        }
        add_lookup(encoding.compute_log_weights());
    }

    let (n_inputs, reader) = (ranges.len(), InputReader::new(sample, &layout, encodings));
    let subset = &shuffled[..shuffled.len().min((QUANTILE_VALUES / n_inputs).max(16))];
    let mut unscaled = Block::zeros(subset.len(), n_inputs);
    reader.read_inputs(&layout, subset, unscaled.view_mut())?;
    let summaries =
        runner.map(split_range(0..n_inputs, 8), 6 * subset.len() * n_inputs, |inputs| {
            let mut values = Vec::with_capacity(subset.len());
            let summarize = |input: usize| {
                values.clear();
                values.extend(unscaled.view().iter().map(|row| row[input]).filter(|x| !x.is_nan()));
                InputSummary::new(&mut values, ranges[input])
            };
            Ok(inputs.map(summarize).collect::<Vec<_>>())
        })?;
    let summaries = || summaries.iter().flatten();
    let preprocessor = Preprocessor {
        layout,
        fill_values: summaries().map(|summary| summary.raw.0).collect(),
        clip_range: Some(<[_; 2]>::from(ranges.iter().copied().unzip::<_, _, Vec<_>, Vec<_>>())),
        scaling: Affine::from_spreads(summaries().map(|summary| summary.raw)),
        compression: Some(Affine::from_spreads(summaries().map(|summary| summary.compressed))),
    };
    let scaled = scale_rows(&reader, &preprocessor, rows, runner)?;
    Ok((preprocessor, scaled))
}

/// The inputs of `rows` under another `preprocessor` with the same layout.
pub fn rescale_rows(
    sample: &TrainingSample,
    preprocessor: &Preprocessor,
    encodings: &[TargetEncoding],
    rows: &mut [SampleRow],
    runner: &Runner,
) -> Result<Block<f32>> {
    scale_rows(
        &InputReader::new(sample, &preprocessor.layout, encodings),
        preprocessor,
        rows,
        runner,
    )
}

/// Scales `rows` in table order, which is the fastest to read, and sets their `scaled_index`.
fn scale_rows(
    reader: &InputReader,
    preprocessor: &Preprocessor,
    rows: &mut [SampleRow],
    runner: &Runner,
) -> Result<Block<f32>> {
    let mut indices = vec![0; reader.sample.n_rows()];
    rows.iter().for_each(|row| indices[row.sample_index as usize] = 1);
    let selected: Vec<_> =
        (0..indices.len() as u32).filter(|&row| indices[row as usize] == 1).collect();
    selected.iter().zip(0..).for_each(|(&row, index)| indices[row as usize] = index);
    rows.iter_mut().for_each(|row| row.scaled_index = indices[row.sample_index as usize]);

    let n_inputs = preprocessor.n_inputs();
    let mut scaled = Block::zeros(rows.len(), n_inputs);
    let estimated_nanoseconds = rows.len() * (10 + 2 * n_inputs);
    runner.map(
        scaled.chunks_mut(rows_per_block(n_inputs)),
        estimated_nanoseconds,
        |(rows, out)| {
            let mut inputs = preprocessor.allocate_inputs(rows.len());
            reader.read_inputs(&preprocessor.layout, &selected[rows], inputs.view_mut())?;
            preprocessor.scale_inputs(inputs.view_mut());
            for (inputs, out) in inputs.view().iter().zip(out.iter()) {
                izip!(out, &inputs[..n_inputs]).for_each(|(out, input)| *out = *input as f32);
            }
            Ok(())
        },
    )?;
    Ok(scaled)
}

/// One input's center and spread, before and after asinh.
struct InputSummary {
    raw: (f64, f64),
    compressed: (f64, f64),
}

impl InputSummary {
    fn new(values: &mut [f64], (low, high): (f64, f64)) -> Self {
        let half_range = compute_half_range(low, high);
        if half_range < 1e-300 {
            let center = if low.is_finite() { low } else { 0.0 };
            return Self { raw: (center, 0.0), compressed: (0.0, 0.0) };
        }
        if values.iter().all(|&value| value == low || value == high) {
            // The two values of an indicator are scaled 2 apart, whatever their frequencies.
            let fraction = values.iter().filter(|&&value| value == high).count() as f64
                / values.len().max(1) as f64;
            let (mode, step) = (if fraction > 0.5 { high } else { low }, 2f64.asinh());
            let mean = step * if fraction > 0.5 { fraction - 1.0 } else { fraction };
            return Self { raw: (mode, half_range), compressed: (mean, step / 2.0) };
        }
        let [lower, median, upper] = compute_quartiles(values);
        // Halving first prevents overflow in the differences.
        let max_abs = values.iter().fold(0.0, |a, x| max((x / 2.0 - median / 2.0).abs(), a));
        if max_abs < 1e-300 {
            return Self { raw: (median, half_range), compressed: (0.0, 0.5) };
        }
        values.iter_mut().for_each(|value| *value = (*value / 2.0 - median / 2.0) / max_abs);
        let (deviation, iqr) = (compute_moments(values).1, (upper / 2.0 - lower / 2.0) / max_abs);
        let spread = if iqr > 0.0 { (1.5 * iqr).min(2.0 * deviation) } else { deviation / 2.0 };
        compress_tails(values, 1.0 / spread);
        Self {
            raw: (median, (spread * max_abs * 2.0).min(f64::MAX)),
            compressed: compute_moments(values),
        }
    }
}

fn compute_quartiles(values: &mut [f64]) -> [f64; 3] {
    let (middle, quarter) = (values.len() / 2, values.len() / 4);
    let median = *values.select_nth_unstable_by(middle, f64::total_cmp).1;
    let lower = *values[..=middle].select_nth_unstable_by(quarter, f64::total_cmp).1;
    let above = &mut values[middle..];
    let upper =
        *above.select_nth_unstable_by((above.len() - 1).saturating_sub(quarter), f64::total_cmp).1;
    [lower, median, upper.max(median)]
}

/// The mean and the standard deviation.
fn compute_moments(values: &[f64]) -> (f64, f64) {
    let values = ndarray::ArrayView1::from(values);
    let mean = values.sum() / values.len() as f64;
    (mean, (values.dot(&values) / values.len() as f64 - mean * mean).max(0.0).sqrt())
}

kernel! {
    fn compress_tails[_simd: S](values: &'a mut [f64], scale: f64) {
        for value in values {
            *value = crate::math::asinh::<S>(min(max(*value * scale, -1e12), 1e12));
        }
    }
}

//! The training sample, quantized to one-byte bins per feature.

use super::config::BoostingConfig;

use std::borrow::Cow;

use itertools::izip;

use super::params::{BINNING_ROWS_PER_BIN, MAX_TARGET_ENCODING_BINS};
use crate::data::split_range;
use crate::error::Result;
use crate::linalg::Block;
use crate::parallel::Runner;
use crate::preprocess::params::MAX_ONE_HOT_CATEGORIES;
use crate::preprocess::{BinnedFeature, Binning, ColumnRange, TargetEncoding, TrainingSample};
use crate::simd::histogram::RowMajorBins;
use crate::simd::{BinEdges, TILE_ROWS};
use crate::validation::{N_SUBFOLDS, SubfoldSet};

#[derive(Clone, Copy, PartialEq)]
pub enum SplitKind {
    /// At a threshold.
    Ordered,
    /// At a threshold, with the missing values (bin 0) on either side.
    OrderedWithMissing,
    /// One bin against the rest.
    Unordered,
}

/// A target-encoded feature: its bins depend on each category's target mean.
struct CrossFittedFeature<'a> {
    feature: usize,
    encoding: &'a TargetEncoding,
    mean_index: usize,
    smoothing: f32,
    edges: BinEdges,
}

impl CrossFittedFeature<'_> {
    /// Each category's bin, estimated from the rows outside `excluded`.
    fn bin_categories(&self, excluded: SubfoldSet) -> Vec<u8> {
        assign_bins(
            &self.edges,
            &self.encoding.compute_means(self.mean_index, excluded, self.smoothing),
        )
    }
}

fn assign_bins(edges: &BinEdges, values: &[f32]) -> Vec<u8> {
    let values = Vec::from_iter(values.iter().map(|&value| f64::from(value)));
    let mut bins = vec![0; values.len()];
    crate::simd::find_bins(edges, &values, &mut bins);
    bins
}

/// The bins in two layouts: tiled by feature, and row-major.
#[derive(Clone)]
pub struct BinMatrix {
    /// For each tile of [`TILE_ROWS`] rows, one line per feature.
    tiles: Block<u8>,
    by_row: Vec<u8>,
    width: usize,
}

impl BinMatrix {
    pub fn tiles(&self) -> &[[u8; TILE_ROWS]] {
        self.tiles.view().as_slice().as_chunks().0
    }

    pub fn by_row(&self) -> RowMajorBins<'_> {
        RowMajorBins { indices: &self.by_row, width: self.width }
    }
}

pub struct BinnedSample<'a> {
    /// The bin mappers that the predictor applies to new rows.
    pub features: Vec<BinnedFeature>,
    /// Each feature's split kind and bin count.
    pub feature_kinds: Vec<(SplitKind, usize)>,
    cross_fitted: Vec<CrossFittedFeature<'a>>,
    /// Its target encodings use every row's target; train on [`Self::cross_fit`] instead.
    pub matrix: BinMatrix,
}

impl<'a> BinnedSample<'a> {
    pub fn new(
        sample: &TrainingSample,
        column_ranges: &[ColumnRange],
        encodings: &'a [TargetEncoding],
        config: &BoostingConfig,
        runner: &Runner,
    ) -> Result<Self> {
        let (n_rows, BoostingConfig { smoothing, max_bins, .. }) = (sample.n_rows(), *config);
        let n_binning_rows = n_rows.min(BINNING_ROWS_PER_BIN * max_bins);
        // A low-discrepancy (golden ratio) sequence does not alias with periodic row orders.
        let select_row = |index| match n_binning_rows == n_rows {
            true => index,
            false => ((index as f64 * 0.618_033_988_749_895).fract() * n_rows as f64) as usize,
        };
        let binning_rows = Vec::from_iter((0..n_binning_rows).map(select_row));
        let mut bins = Self {
            features: Vec::new(),
            feature_kinds: Vec::new(),
            cross_fitted: Vec::new(),
            matrix: BinMatrix { tiles: Block::zeros(0, TILE_ROWS), by_row: Vec::new(), width: 0 },
        };
        bins.add_numeric_features(sample, column_ranges, &binning_rows, max_bins, runner)?;
        for (column, &count) in sample.levels.iter().enumerate().filter(|(_, count)| **count > 0) {
            // Codes are sorted by descending frequency. Those past `n_binned` share bin 0.
            let n_binned = (count as usize).min(max_bins - 1).min(BinEdges::MAX_COUNT);
            let to_bin =
                |index| if (2..n_binned + 2).contains(&index) { index as u8 - 1 } else { 0 };
            let binning = Binning::Categorical((0..count as usize + 2).map(to_bin).collect());
            bins.add_feature(BinnedFeature { column, binning }, SplitKind::Unordered, n_binned + 1);
        }
        for encoding in encodings {
            let max_bins = max_bins.min(MAX_TARGET_ENCODING_BINS);
            let rows = &binning_rows[..n_binning_rows.min(BINNING_ROWS_PER_BIN * max_bins / 2)];
            let fit_edges = |values: &[f32]| {
                let get_value =
                    |&row: &usize| f64::from(values[encoding.category_indices[row] as usize]);
                let mut samples = Vec::from_iter(rows.iter().map(get_value));
                // Include the extremes, which may be all that separates a rare category.
                let extremes = [f32::min, f32::max]
                    .map(|select| values.iter().copied().fold(values[2], select));
                samples.extend(extremes.map(f64::from));
                BinEdges::new(&compute_bin_edges(&mut samples, max_bins), 0)
            };
            for mean_index in 0..encoding.n_means() {
                let edges =
                    fit_edges(&encoding.compute_means(mean_index, SubfoldSet::NONE, smoothing));
                let (feature, n_bins) = (bins.features.len(), edges.values().len() + 2);
                let encoded =
                    CrossFittedFeature { feature, encoding, mean_index, smoothing, edges };
                let feature = encoding.make_feature(encoded.bin_categories(SubfoldSet::NONE));
                bins.add_feature(feature, SplitKind::Ordered, n_bins);
                bins.cross_fitted.push(encoded);
            }
            if encoding.n_levels() > MAX_ONE_HOT_CATEGORIES as usize {
                let weights = encoding.compute_log_weights();
                let edges = fit_edges(&weights);
                let feature = encoding.make_feature(assign_bins(&edges, &weights));
                bins.add_feature(feature, SplitKind::Ordered, edges.values().len() + 2);
            }
        }
        bins.fill_matrix(sample, runner)?;
        Ok(bins)
    }

    fn add_feature(&mut self, feature: BinnedFeature, split_kind: SplitKind, n_bins: usize) {
        self.features.push(feature);
        self.feature_kinds.push((split_kind, n_bins));
    }

    fn add_numeric_features(
        &mut self,
        sample: &TrainingSample,
        column_ranges: &[ColumnRange],
        binning_rows: &[usize],
        max_bins: usize,
        runner: &Runner,
    ) -> Result<()> {
        let mut samples = Block::zeros(binning_rows.len(), column_ranges.len());
        for (&row, values) in binning_rows.iter().zip(samples.view_mut().iter()) {
            sample.table.copy_row(row, &mut values[..column_ranges.len()]);
        }
        let is_numeric_feature =
            |&column: &usize| sample.levels[column] == 0 && column_ranges[column].is_informative();
        let columns: Vec<_> = (0..column_ranges.len()).filter(is_numeric_feature).collect();
        let estimated_nanoseconds = 12 * binning_rows.len() * columns.len();
        let column_edges = runner.map(columns.chunks(4), estimated_nanoseconds, |columns| {
            let mut values = Vec::with_capacity(binning_rows.len() + 2);
            let fit_edges = |&column: &usize| {
                let ColumnRange { low, high, n_missing, .. } = column_ranges[column];
                let column_values = samples.view().iter().map(|row| row[column]);
                values.clear();
                values.extend(column_values.filter(|value| !value.is_nan()).chain([low, high]));
                let edges = match crate::preprocess::compute_half_range(low, high) > 0.0 {
                    true => compute_bin_edges(&mut values, max_bins),
                    false => Vec::new(),
                };
                // If training had no missing value, one gets the median's bin.
                let median = values[values.len() / 2];
                let median_bin = 1 + edges.partition_point(|edge| *edge < median) as u8;
                BinEdges::new(&edges, if n_missing > 0 { 0 } else { median_bin })
            };
            Ok(Vec::from_iter(columns.iter().map(fit_edges)))
        })?;
        for (column, edges) in izip!(columns, column_edges.into_iter().flatten()) {
            let kind = if edges.missing_bin == 0 {
                SplitKind::OrderedWithMissing
            } else {
                SplitKind::Ordered
            };
            let n_bins = edges.values().len() + 2;
            self.add_feature(
                BinnedFeature { column, binning: Binning::Numeric(edges) },
                kind,
                n_bins,
            );
        }
        Ok(())
    }

    fn fill_matrix(&mut self, sample: &TrainingSample, runner: &Runner) -> Result<()> {
        const TILES_PER_TASK: usize = 8;
        let (n_rows, width) = (sample.n_rows(), self.features.len().max(1));
        let n_tiles = n_rows.div_ceil(TILE_ROWS);
        let mut tiles = Block::zeros(n_tiles * width, TILE_ROWS);
        let mut by_row = vec![0; n_tiles * TILE_ROWS * width];
        let tasks = izip!(
            split_range(0..n_rows, TILES_PER_TASK * TILE_ROWS),
            tiles
                .view_mut()
                .into_slice()
                .as_chunks_mut::<TILE_ROWS>()
                .0
                .chunks_mut(TILES_PER_TASK * width),
            by_row.chunks_mut(TILES_PER_TASK * TILE_ROWS * width)
        );
        runner.map(tasks, 3 * n_rows * width, |(rows, tiles, by_row)| {
            let (tiles, by_row) = (tiles.chunks_mut(width), by_row.chunks_mut(TILE_ROWS * width));
            for (rows, tile, by_row) in izip!(split_range(rows, TILE_ROWS), tiles, by_row) {
                BinnedFeature::find_bins(&self.features, sample.table, rows, tile);
                for (feature, bins) in tile.iter().enumerate() {
                    for (row, bin) in by_row.chunks_exact_mut(width).zip(bins) {
                        row[feature] = *bin;
                    }
                }
            }
            Ok(())
        })?;
        self.matrix = BinMatrix { tiles, by_row, width };
        Ok(())
    }

    /// For each subfold, `used` with target encodings that exclude it. One list if there are none.
    pub fn cross_fit_features(&self, used: &[BinnedFeature]) -> Vec<Vec<BinnedFeature>> {
        let encoded = Vec::from_iter(used.iter().map(|feature| {
            self.cross_fitted.iter().find(|encoded| self.features[encoded.feature] == *feature)
        }));
        let exclude_subfold = |subfold| {
            let excluded = SubfoldSet::NONE.with_subfold(subfold);
            let features = used.iter().zip(&encoded).map(|(feature, encoded)| match encoded {
                Some(encoded) => encoded.encoding.make_feature(encoded.bin_categories(excluded)),
                None => feature.clone(),
            });
            features.collect()
        };
        let n_lists = if encoded.iter().any(Option::is_some) { N_SUBFOLDS } else { 1 };
        (0..n_lists).map(exclude_subfold).collect()
    }

    /// The bins for one booster. A row's target encodings exclude its own subfold and
    /// `validation_fold`.
    pub fn cross_fit(&self, validation_fold: Option<usize>, subfolds: &[u8]) -> Cow<'_, BinMatrix> {
        let mut matrix = Cow::Borrowed(&self.matrix);
        let excluded =
            validation_fold.map_or(SubfoldSet::NONE, |fold| SubfoldSet::NONE.with_fold(fold));
        for encoded in &self.cross_fitted {
            let BinMatrix { tiles, by_row, width } = matrix.to_mut();
            let tables: [_; N_SUBFOLDS] = std::array::from_fn(|subfold| {
                encoded.bin_categories(excluded.with_subfold(subfold))
            });
            for (categories, subfolds, tile, by_row) in izip!(
                encoded.encoding.category_indices.chunks(TILE_ROWS),
                subfolds.chunks(TILE_ROWS),
                tiles.view_mut().into_slice().as_chunks_mut::<TILE_ROWS>().0.chunks_mut(*width),
                by_row.chunks_mut(TILE_ROWS * *width)
            ) {
                let (bins, rows) = (&mut tile[encoded.feature], by_row.chunks_exact_mut(*width));
                for (bin, row, &category, &subfold) in izip!(bins, rows, categories, subfolds) {
                    *bin = tables[usize::from(subfold)][category as usize];
                    row[encoded.feature] = *bin;
                }
            }
        }
        matrix
    }
}

/// Quantile edges for fewer than `max_bins` bins, each midway between two values. Sorts `values`.
fn compute_bin_edges(values: &mut [f64], max_bins: usize) -> Vec<f64> {
    values.sort_unstable_by(f64::total_cmp);
    let boundaries = || values.windows(2).enumerate().filter(|(_, pair)| pair[0] < pair[1]);
    let (mut n_edges_left, mut n_boundaries_left) = (max_bins - 2, boundaries().count());
    let (mut edges, mut start) = (Vec::with_capacity(n_edges_left), 0);
    for (index, pair) in boundaries() {
        // A frequent value gets its own bin, and the other values share the remaining bins.
        let bin_size = (values.len() - start) / (n_edges_left + 1);
        let is_next_frequent = values.get(index + 1 + bin_size) == Some(&pair[1]);
        let is_full = index + 1 - start >= bin_size;
        if n_edges_left > 0 && (n_boundaries_left <= n_edges_left || is_full || is_next_frequent) {
            let middle = pair[0] / 2.0 + pair[1] / 2.0;
            edges.push(if middle < pair[1] { middle.max(pair[0]) } else { pair[0] });
            (n_edges_left, start) = (n_edges_left - 1, index + 1);
        }
        n_boundaries_left -= 1;
    }
    edges
}

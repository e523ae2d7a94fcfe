//! Grows one tree from histograms of the sampled rows and features.

use std::cmp::Reverse;
use std::ops::Range;

use itertools::izip;

use super::binned_sample::SplitKind;
use crate::linalg::Block;
use crate::rng::Rng;
use crate::simd::Split;
use crate::simd::histogram::{
    GROUP_WIDTH, PackedGradient, RowMajorBins, SplitScanConfig, accumulate_histogram,
    find_best_splits, gather_bins, subtract_histogram, unpack_word,
};

/// In the fixed-point units of the histogram cells.
#[derive(Clone, Copy)]
pub struct TreeConstraints {
    pub max_depth: usize,
    pub ridge: f32,
    /// The minimum hessian sum of a leaf.
    pub min_hessian: f32,
    /// The standard deviation of the noise added to each feature's gain.
    pub gain_noise: f32,
}

/// Features whose histograms are interleaved, and their line range in a node's histogram.
struct FeatureGroup {
    features: [usize; GROUP_WIDTH],
    /// Lanes past this count repeat the last feature.
    n_features: usize,
    lines: Range<usize>,
    scan: SplitScanConfig,
}

/// A leaf that may be split.
struct Node<T> {
    leaf: u8,
    depth: usize,
    rows: Range<usize>,
    total: T,
}

/// Reuses its buffers between trees.
#[derive(Default)]
pub struct TreeGrower {
    /// Each feature's monotonic direction; empty if none is constrained.
    directions: Vec<i8>,
    groups: Vec<FeatureGroup>,
    histogram_pool: Vec<Block<i64>>,
    /// Groups x sampled rows.
    bins: Vec<[u8; GROUP_WIDTH]>,
    /// Indices into the sampled rows, contiguous for each node.
    rows: Vec<u32>,
    row_buffer: Vec<u32>,
    /// The splits of the last tree, and their gains.
    pub splits: Vec<Split>,
    pub gains: Vec<f32>,
}

pub struct GrowerInput<'a, T> {
    pub bins: RowMajorBins<'a>,
    /// The sampled rows, and each one's packed hessian and negative gradients.
    pub rows: &'a [u32],
    pub cells: &'a [T],
    pub constraints: TreeConstraints,
    pub rng: &'a mut Rng,
}

fn cast_lines<T: PackedGradient>(histogram: &mut Block<i64>) -> &mut [[T; GROUP_WIDTH]] {
    bytemuck::cast_slice_mut(histogram.view_mut().into_slice())
}

fn sum_cells<'a, T: PackedGradient>(cells: impl Iterator<Item = &'a T>) -> T {
    let mut total = T::zeroed();
    for cell in cells {
        total.words_mut().iter_mut().zip(cell.words()).for_each(|(total, word)| *total += word);
    }
    total
}

impl TreeGrower {
    pub fn with_directions(directions: Vec<i8>) -> Self {
        Self { directions, ..Self::default() }
    }

    /// Sets the features of the next tree, grouped by similar bin count.
    pub fn set_features(
        &mut self,
        features: &mut [usize],
        feature_kinds: &[(SplitKind, usize)],
        constraints: TreeConstraints,
        rng: &mut Rng,
    ) {
        features.sort_unstable_by_key(|&feature| (Reverse(feature_kinds[feature].1), feature));
        self.groups.clear();
        for chosen in features.chunks(GROUP_WIDTH) {
            let features = std::array::from_fn(|lane| chosen[lane.min(chosen.len() - 1)]);
            let kinds = features.map(|feature| feature_kinds[feature].0);
            let ordered = kinds.map(|kind| -i64::from(kind != SplitKind::Unordered));
            // Missing values go to one random side per tree, at half the cost of scanning both.
            let with_first = kinds.map(|kind| {
                -i64::from(kind != SplitKind::OrderedWithMissing || rng.next_index(2) == 0)
            });
            let start = self.groups.last().map_or(0, |group| group.lines.end);
            let lines = start..start + feature_kinds[chosen[0]].1;
            let TreeConstraints { ridge, min_hessian, .. } = constraints;
            let directions = features
                .map(|feature| self.directions.get(feature).map_or(0.0, |&sign| sign.into()));
            let scan = SplitScanConfig {
                directions: (directions != [0.0; GROUP_WIDTH]).then_some(directions),
                ordered_mask: ordered,
                first_bin_mask: with_first,
                l2_penalty: ridge,
                min_hessian,
            };
            self.groups.push(FeatureGroup { features, n_features: chosen.len(), lines, scan });
        }
    }

    pub fn grow<T: PackedGradient>(&mut self, input: &mut GrowerInput<T>) {
        self.splits.clear();
        self.gains.clear();
        self.row_buffer.resize(self.row_buffer.len().max(input.rows.len()), 0);
        let rows = 0..input.rows.len();
        if rows.is_empty() {
            return;
        }
        self.rows.clear();
        self.rows.extend(0..rows.len() as u32);
        self.bins.resize(self.groups.len() * rows.len(), [0; GROUP_WIDTH]);
        for (group, bins) in self.groups.iter().zip(self.bins.chunks_mut(rows.len())) {
            gather_bins(input.bins, &group.features, input.rows, bins);
        }
        let mut histogram = self.build_histogram(input, rows.clone());
        let lines = &cast_lines::<T>(&mut histogram)[self.groups[0].lines.clone()];
        let total = sum_cells(lines.iter().map(|line| &line[0]));
        self.split_node(input, Node { leaf: 0, depth: 0, rows, total }, histogram);
    }

    fn n_words<T: PackedGradient>(&self) -> usize {
        self.groups.last().map_or(0, |group| group.lines.end) * GROUP_WIDTH * T::WORDS
    }

    fn build_histogram<T: PackedGradient>(
        &mut self,
        input: &GrowerInput<T>,
        rows: Range<usize>,
    ) -> Block<i64> {
        // Padding after the last group makes every `u8` bin valid, which avoids bounds checks.
        let (n_words, padding) = (self.n_words::<T>(), 256 * GROUP_WIDTH * T::WORDS);
        let pooled = self.histogram_pool.pop().filter(|block| block.width() >= n_words + padding);
        let mut histogram = pooled.unwrap_or_else(|| Block::zeros(1, 2 * n_words + padding));
        histogram.row_mut(0)[..n_words].fill(0);
        for (group, bins) in self.groups.iter().zip(self.bins.chunks(input.rows.len())) {
            let lines = &mut cast_lines(&mut histogram)[group.lines.start..];
            let window = lines.first_chunk_mut().expect("the histogram is padded by 256 lines");
            accumulate_histogram(bins, &self.rows[rows.clone()], input.cells, window);
        }
        histogram
    }

    /// Splits `node` recursively, depth first, so that few histograms are allocated at once.
    fn split_node<T: PackedGradient>(
        &mut self,
        input: &mut GrowerInput<T>,
        node: Node<T>,
        mut histogram: Block<i64>,
    ) {
        let best = self.find_best_split(input, &node, cast_lines(&mut histogram));
        let Some((split, index, right)) = best else {
            return self.histogram_pool.push(histogram);
        };
        self.splits.push(split);
        let depth = node.depth + 1;
        if depth == input.constraints.max_depth {
            return self.histogram_pool.push(histogram);
        }
        let bins = &self.bins.as_flattened()
            [index / GROUP_WIDTH * input.rows.len() * GROUP_WIDTH + index % GROUP_WIDTH..];
        let middle = node.rows.start
            + partition_rows(split, bins, &mut self.rows[node.rows.clone()], &mut self.row_buffer);
        let (mut left, right_leaf) = (node.total, self.splits.len() as u8);
        izip!(left.words_mut(), right.words()).for_each(|(left, right)| *left -= right);
        let mut children = [
            Node { leaf: node.leaf, depth, rows: node.rows.start..middle, total: left },
            Node { leaf: right_leaf, depth, rows: middle..node.rows.end, total: right },
        ];
        children.sort_by_key(|child| child.rows.len());
        let ([smaller, larger], min_hessian) = (children, input.constraints.min_hessian);
        let can_split = |node: &Node<T>| {
            node.rows.len() > 1 && unpack_word(node.total.words()[0]).0 >= 2.0 * min_hessian
        };
        if !can_split(&smaller) && !can_split(&larger) {
            return self.histogram_pool.push(histogram);
        }
        let smaller_histogram = self.build_histogram(input, smaller.rows.clone());
        let n_words = self.n_words::<T>();
        subtract_histogram(
            &mut histogram.row_mut(0)[..n_words],
            &smaller_histogram.row(0)[..n_words],
        );
        for (child, histogram) in [(smaller, smaller_histogram), (larger, histogram)] {
            match can_split(&child) {
                true => self.split_node(input, child, histogram),
                false => self.histogram_pool.push(histogram),
            }
        }
    }

    /// Returns the split with the highest noisy gain, its feature's index among all groups' lanes,
    /// and the total of its right child.
    fn find_best_split<T: PackedGradient>(
        &mut self,
        input: &mut GrowerInput<T>,
        node: &Node<T>,
        histogram: &[[T; GROUP_WIDTH]],
    ) -> Option<(Split, usize, T)> {
        let (gain_noise, mut best, mut best_gain) = (input.constraints.gain_noise, None, 0.0);
        for (group_index, group) in self.groups.iter().enumerate() {
            let (gains, bins) =
                find_best_splits(&histogram[group.lines.clone()], node.total, &group.scan);
            let noise = input.rng.next_bytes();
            // A uniform byte has mean 127.5 and standard deviation 73.9.
            let noisy_gains: [f32; GROUP_WIDTH] = std::array::from_fn(|lane| {
                let gain = gains[lane] + gain_noise * (f32::from(noise[lane]) - 127.5) / 73.9;
                if gains[lane] > 0.0 && lane < group.n_features { gain } else { 0.0 }
            });
            let max_gain = noisy_gains.into_iter().fold(best_gain, crate::math::max);
            if max_gain > best_gain {
                let lane = noisy_gains.iter().take_while(|&&gain| gain != max_gain).count();
                (best, best_gain) =
                    (Some((group_index, lane, bins[lane] as usize, gains[lane])), max_gain);
            }
        }
        let (group_index, lane, mut high, gain) = best?;
        let group = &self.groups[group_index];
        let (cells, mut low) = (&histogram[group.lines.clone()], high);
        if group.scan.ordered_mask[lane] != 0 {
            low = usize::from(group.scan.first_bin_mask[lane] == 0);
            // The middle of a run of empty bins maximizes the margin.
            if high > 0 {
                let is_empty = |line: &&[T; GROUP_WIDTH]| line[lane].words()[0] == 0;
                high += cells[high + 1..].iter().take_while(is_empty).count() / 2;
            }
        }
        self.gains.push(gain);
        let feature = group.features[lane] as u32;
        let split = Split { feature, leaf: node.leaf, low: low as u8, high: high as u8 };
        let right_total = sum_cells(cells[low..=high].iter().map(|line| &line[lane]));
        Some((split, group_index * GROUP_WIDTH + lane, right_total))
    }
}

/// Stable partition of `rows` into the left child, then the right. Returns the left row count.
fn partition_rows(split: Split, bins: &[u8], rows: &mut [u32], buffer: &mut [u32]) -> usize {
    let mut n_left = 0;
    for index in 0..rows.len() {
        // Branchless: write to both sides, since the comparison is unpredictable.
        let row = rows[index];
        (rows[n_left], buffer[index - n_left]) = (row, row);
        n_left += usize::from(!split.goes_right(bins[row as usize * GROUP_WIDTH]));
    }
    let n_right = rows.len() - n_left;
    rows[n_left..].copy_from_slice(&buffer[..n_right]);
    n_left
}

//! The memory layout of a forest for prediction. A multiclass tree has nonzero values for only a
//! few outputs, so trees with the same output range form a group that stores only that range.

use std::array::from_fn;
use std::collections::BTreeMap;
use std::ops::Range;

use itertools::izip;

use super::trees::Trees;
use crate::data::{Table, split_range};
use crate::linalg::{Block, RowsMut};
use crate::preprocess::{BinnedFeature, Binning};
use crate::simd::{
    BinEdges, RowRouter, Split, TILE_ROWS, has_float_permute, kernel, look_up_f32s, route_rows,
};

/// Smaller batches are evaluated row by row.
const MIN_TILED_ROWS: usize = 12;
/// The number of trees summed in one step.
const UNROLL: usize = 4;
/// Maximum number of outputs in a group.
const MAX_WIDTH: usize = 8;
/// Leaf values are read through a window of this length, so a `u8` index needs no bounds check.
const MAX_LEAVES: usize = 256;

#[derive(Debug, Clone)]
struct Tree {
    splits: Vec<Split>,
    /// The offset of this tree's leaves in its group.
    first_leaf: usize,
    /// The index of this tree in the [`RowRouter`].
    router_index: usize,
}

#[derive(Debug, Clone)]
struct TreeGroup {
    outputs: Range<usize>,
    /// The padded output count: 1, 4 or [`MAX_WIDTH`].
    width: usize,
    /// Padded to a multiple of [`UNROLL`] with zero-valued trees.
    trees: Vec<Tree>,
    /// Leaves x `width`, followed by padding for the last window.
    values: Vec<f32>,
}

#[derive(Debug, Clone)]
pub struct ForestEvaluator {
    features: Vec<BinnedFeature>,
    groups: Vec<TreeGroup>,
    router: RowRouter,
}

impl ForestEvaluator {
    pub fn new(features: &[BinnedFeature], trees: &Trees, n_outputs: usize) -> Self {
        let ((features, bin_maps), n_outputs) = (prune_edges(features, trees), n_outputs);
        let remap_split = |split: &Split| match &bin_maps[split.feature as usize] {
            Some(bins) => {
                let [low, high] = [split.low, split.high].map(|bin| bins[usize::from(bin)]);
                Split { low, high, ..*split }
            }
            None => *split,
        };
        let mut by_outputs = BTreeMap::new();
        for (splits, leaves) in trees.iter() {
            let values = trees.leaf_values[leaves.start * n_outputs..leaves.end * n_outputs]
                .chunks_exact(n_outputs);
            let is_used = |&output: &usize| values.clone().any(|leaf| leaf[output] != 0.0);
            let Some(first) = (0..n_outputs).find(is_used) else { continue };
            let last = (first..n_outputs).rfind(is_used).unwrap_or(first);
            for outputs in split_range(first..last + 1, MAX_WIDTH) {
                let key = (outputs.start, outputs.end);
                let group = by_outputs.entry(key).or_insert_with(|| TreeGroup::new(outputs));
                group.push(splits.iter().map(remap_split).collect(), values.clone());
            }
        }
        let mut groups = Vec::from_iter(by_outputs.into_values());
        for group in &mut groups {
            let empty = Tree { splits: Vec::new(), first_leaf: group.n_leaves(), router_index: 0 };
            group.trees.resize(group.trees.len().next_multiple_of(UNROLL), empty);
            group.values.resize(group.values.len() + MAX_LEAVES * group.width, 0.0);
        }
        let mut trees = Vec::from_iter(groups.iter_mut().flat_map(|group| &mut group.trees));
        trees.sort_by_key(|tree| std::cmp::Reverse(tree.splits.len()));
        trees.iter_mut().enumerate().for_each(|(index, tree)| tree.router_index = index);
        let splits = Vec::from_iter(trees.iter().map(|tree| &tree.splits[..]));
        let router = RowRouter::new(&splits, features.len());
        Self { features, groups, router }
    }

    /// Writes the outputs of `rows`. Both code paths sum the trees in the same order.
    pub fn compute_outputs(&self, table: &dyn Table, rows: Range<usize>, mut out: RowsMut<f32>) {
        out.reborrow().into_slice().fill(0.0);
        if rows.len() < MIN_TILED_ROWS {
            self.evaluate_rows(table, rows, out)
        } else {
            self.evaluate_tiles(table, rows, out)
        }
    }

    fn evaluate_rows(&self, table: &dyn Table, rows: Range<usize>, out: RowsMut<f32>) {
        let (mut cells, n_bins) =
            (vec![f64::NAN; table.n_columns()], self.features.len().next_multiple_of(16));
        let mut bytes = vec![u8::MAX; n_bins + self.router.n_leaves()];
        let (bins, leaves) = bytes.split_at_mut(n_bins);
        for (row, out) in rows.zip(out.iter()) {
            table.copy_row(row, &mut cells);
            izip!(&mut *bins, &self.features)
                .for_each(|(bin, feature)| *bin = feature.find_bin(&cells));
            self.router.find_leaves(bins, leaves);
            for group in &self.groups {
                match group.width {
                    1 => group.add_one_row::<1>(leaves, out),
                    4 => group.add_one_row::<4>(leaves, out),
                    _ => group.add_one_row::<MAX_WIDTH>(leaves, out),
                }
            }
        }
    }

    fn evaluate_tiles(&self, table: &dyn Table, rows: Range<usize>, mut out: RowsMut<f32>) {
        let (n_tiles, n_features) = (rows.len().div_ceil(TILE_ROWS), self.features.len());
        let mut buffer = Block::zeros(n_tiles * (n_features + UNROLL), TILE_ROWS);
        let (bins, leaves) =
            buffer.view_mut().into_slice().as_chunks_mut().0.split_at_mut(n_tiles * n_features);
        for (rows, bins) in
            split_range(rows.clone(), TILE_ROWS).zip(bins.chunks_exact_mut(n_features))
        {
            BinnedFeature::find_bins(&self.features, table, rows, bins);
        }
        let mut sums = Vec::new();
        for group in &self.groups {
            sums.clear();
            sums.resize(rows.len().next_multiple_of(16) * group.width, 0.0);
            for trees in group.trees.as_chunks().0 {
                add_leaves(group, trees, route_trees(trees, bins, leaves), &mut sums);
            }
            for (out, sums) in out.reborrow().iter().zip(sums.chunks_exact(group.width)) {
                group.add_sums(sums, out);
            }
        }
    }
}

fn route_trees<'a>(
    trees: &[Tree; UNROLL],
    bins: &[[u8; TILE_ROWS]],
    leaves: &'a mut [[u8; TILE_ROWS]],
) -> [&'a [u8]; UNROLL] {
    let n_tiles = leaves.len() / UNROLL;
    for (tree, leaves) in trees.iter().zip(leaves.chunks_exact_mut(n_tiles)) {
        route_rows(&tree.splits, bins, leaves);
    }
    from_fn(|tree| leaves[tree * n_tiles..][..n_tiles].as_flattened())
}

/// Defines the summation order of all code paths.
#[inline(always)]
fn add_leaf_values<const N: usize>(sums: &mut [f32; N], [a, b, c, d]: [[f32; N]; UNROLL]) {
    let mut total = *sums;
    for index in 0..N {
        total[index] += (a[index] + b[index]) + (c[index] + d[index]);
    }
    *sums = total;
}

impl TreeGroup {
    fn new(outputs: Range<usize>) -> Self {
        let width = if outputs.len() == 1 { 1 } else { outputs.len().next_multiple_of(4) };
        Self { outputs, width, trees: Vec::new(), values: Vec::new() }
    }

    fn n_leaves(&self) -> usize {
        self.values.len() / self.width
    }

    fn push<'a>(&mut self, splits: Vec<Split>, leaves: impl Iterator<Item = &'a [f32]>) {
        self.trees.push(Tree { splits, first_leaf: self.n_leaves(), router_index: 0 });
        for leaf in leaves {
            self.values.extend(&leaf[self.outputs.clone()]);
            self.values.resize(self.values.len().next_multiple_of(self.width), 0.0);
        }
    }

    #[inline(always)]
    fn add_sums(&self, sums: &[f32], out: &mut [f32]) {
        match sums {
            [sum] => out[self.outputs.start] += sum,
            _ => out[self.outputs.clone()].iter_mut().zip(sums).for_each(|(out, sum)| *out += sum),
        }
    }

    /// `leaves` is the output of the [`RowRouter`].
    fn add_one_row<const N: usize>(&self, leaves: &[u8], out: &mut [f32]) {
        let (values, mut sums) = (self.values.as_chunks::<N>().0, [0.0; N]);
        let leaf = |tree: &Tree| values[tree.first_leaf + usize::from(leaves[tree.router_index])];
        for [a, b, c, d] in self.trees.as_chunks().0 {
            add_leaf_values(&mut sums, [leaf(a), leaf(b), leaf(c), leaf(d)]);
        }
        self.add_sums(&sums, out);
    }

    /// Vectorized over outputs.
    #[inline(always)]
    fn add_rows<const N: usize>(
        &self,
        trees: &[Tree; UNROLL],
        leaves: [&[u8]; UNROLL],
        sums: &mut [f32],
    ) {
        let (values, sums) = (self.values.as_chunks::<N>().0, sums.as_chunks_mut::<N>().0);
        let windows: [&[_; MAX_LEAVES]; UNROLL] = from_fn(|tree| {
            values[trees[tree].first_leaf..].first_chunk().expect("values is padded")
        });
        let [a, b, c, d] = leaves;
        for (sums, a, b, c, d) in izip!(sums, a, b, c, d) {
            let leaf = |tree: usize, leaf: &u8| windows[tree][usize::from(*leaf)];
            add_leaf_values(sums, [leaf(0, a), leaf(1, b), leaf(2, c), leaf(3, d)]);
            // Prevents auto-vectorization over rows, which would use gather instructions.
            std::hint::black_box(());
        }
    }

    /// Vectorized over rows, for a single output.
    #[inline(always)]
    fn add_lanes(
        &self,
        simd: impl pulp::Simd,
        trees: &[Tree; UNROLL],
        leaves: [&[u8]; UNROLL],
        sums: &mut [f32],
    ) {
        let table =
            |tree: &Tree| &self.values[tree.first_leaf..].as_chunks().0[..=tree.splits.len() / 32];
        let tables = trees.each_ref().map(table);
        for (index, sums) in sums.as_chunks_mut().0.iter_mut().enumerate() {
            let mut leaf_values = [[0.0; 16]; UNROLL];
            for tree in 0..UNROLL {
                leaf_values[tree] =
                    look_up_f32s(simd, tables[tree], leaves[tree].as_chunks().0[index]);
            }
            add_leaf_values(sums, leaf_values);
        }
    }
}

/// Removes the bin edges that no split uses. Returns the new features, and for each numeric one the
/// map from old to new bins.
fn prune_edges(
    features: &[BinnedFeature],
    trees: &Trees,
) -> (Vec<BinnedFeature>, Vec<Option<[u8; 256]>>) {
    // Whether a split separates each bin from the previous one.
    let mut is_boundary = vec![[false; 257]; features.len()];
    for split in &trees.splits {
        is_boundary[split.feature as usize][usize::from(split.low)] = true;
        is_boundary[split.feature as usize][usize::from(split.high) + 1] = true;
    }
    let prune = |(feature, is_boundary): (&BinnedFeature, [bool; 257])| {
        let Binning::Numeric(edges) = &feature.binning else { return (feature.clone(), None) };
        let (old_edges, mut new_edges, mut bins) = (edges.values(), Vec::new(), [0; 256]);
        for bin in 1..256 {
            // Edge `i` separates bins `i + 1` and `i + 2`. The outer bins hold only missing values.
            let edge = old_edges.get(usize::wrapping_sub(bin, 2));
            new_edges.extend(edge.filter(|_| is_boundary[bin]));
            bins[bin] = bins[bin - 1] + u8::from(edge.is_none() || is_boundary[bin]);
        }
        let binning =
            Binning::Numeric(BinEdges::new(&new_edges, bins[usize::from(edges.missing_bin)]));
        (BinnedFeature { column: feature.column, binning }, Some(bins))
    };
    features.iter().zip(is_boundary).map(prune).unzip()
}

kernel! {
    /// Adds to each row's sums the values of its `leaves` in `trees`.
    fn add_leaves[simd: S](group: &'a TreeGroup, trees: &'a [Tree; UNROLL], leaves: [&'a [u8]; UNROLL], sums: &'a mut [f32]) {
        match group.width {
            1 if has_float_permute::<S>() => group.add_lanes(simd, trees, leaves, sums),
            1 => group.add_rows::<1>(trees, leaves, sums),
            4 => group.add_rows::<4>(trees, leaves, sums),
            _ => group.add_rows::<MAX_WIDTH>(trees, leaves, sums),
        }
    }
}

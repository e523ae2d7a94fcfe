//! Finds the leaf of a single row in each of many trees.

use std::array::from_fn;

use super::kernel;
use super::lookup::{BYTE_LANES, has_byte_permute, look_up_bytes};
use super::tree_traversal::{Split, apply_split};

/// The number of trees traversed in an interleaved loop, to hide load latency.
const INTERLEAVED: usize = 8;
/// The cost of one step in [`INTERLEAVED`] trees, in units of one 16-entry [`look_up_bytes`].
const TRAVERSAL_COST: usize = 10;

/// A tree node. Nodes 0 to 255 represent the leaves of every tree, and are their own children.
#[derive(Debug, Clone, Copy)]
struct Node {
    split: Split,
    /// The left and right child.
    children: [u32; 2],
}

/// The split with one index in each of [`BYTE_LANES`] trees.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
struct SplitVector {
    features: [u8; BYTE_LANES],
    leaves: [u8; BYTE_LANES],
    lows: [u8; BYTE_LANES],
    spans: [u8; BYTE_LANES],
}

/// Trees packed for single-row prediction. Fastest if the trees are sorted by size.
#[derive(Debug, Clone)]
pub struct RowRouter {
    nodes: Vec<Node>,
    /// The roots and maximum depth of each group of interleaved trees.
    groups: Vec<([u32; INTERLEAVED], u8)>,
    /// For evaluating every split, vectorized over trees. Empty if traversal is faster.
    vectors: Vec<Vec<SplitVector>>,
}

impl RowRouter {
    /// Every split's `feature` must be below `n_features`, and its `leaf` at most its own index.
    pub fn new(trees: &[&[Split]], n_features: usize) -> Self {
        let split = Split { feature: 0, leaf: 0, low: 0, high: 0 };
        let mut nodes = Vec::from_iter((0..256).map(|leaf| Node { split, children: [leaf; 2] }));
        let roots = Vec::from_iter(trees.iter().map(|splits| append_nodes(splits, &mut nodes)));
        let make_group = |roots: &[(u32, u8)]| {
            let depth = roots.iter().map(|root| root.1).max().unwrap_or(0);
            (from_fn(|i| roots.get(i).map_or(0, |root| root.0)), depth)
        };
        let groups = Vec::from_iter(roots.chunks(INTERLEAVED).map(make_group));
        let mut vectors = Vec::from_iter(trees.chunks(BYTE_LANES).map(pack_splits));
        let simd_cost = vectors.iter().map(Vec::len).sum::<usize>() * (2 + n_features.div_ceil(16));
        let traversal_cost =
            groups.iter().map(|group| usize::from(group.1)).sum::<usize>() * TRAVERSAL_COST;
        if n_features > 256 || traversal_cost < simd_cost {
            vectors.clear();
        }
        Self { nodes, groups, vectors }
    }

    /// The output length of [`find_leaves`](Self::find_leaves): one leaf per tree, plus padding.
    pub fn n_leaves(&self) -> usize {
        (self.groups.len() * INTERLEAVED).next_multiple_of(BYTE_LANES)
    }

    /// `bins` has one bin per feature, padded to a multiple of 16.
    pub fn find_leaves(&self, bins: &[u8], leaves: &mut [u8]) {
        if !self.vectors.is_empty()
            && route_vectorized(&self.vectors, bins.as_chunks().0, leaves.as_chunks_mut().0)
        {
            return;
        }
        // Not a `kernel!`, because the compiler would emit slow gather instructions.
        for (&(mut indices, depth), leaves) in self.groups.iter().zip(leaves.as_chunks_mut().0) {
            for _ in 0..depth {
                for index in &mut indices {
                    let Node { split, children } = &self.nodes[*index as usize];
                    *index = children[usize::from(split.goes_right(bins[split.feature as usize]))];
                }
            }
            *leaves = indices.map(|leaf| leaf as u8);
        }
    }
}

/// Appends a tree's nodes, and returns its root index and depth.
fn append_nodes(splits: &[Split], nodes: &mut Vec<Node>) -> (u32, u8) {
    // In reverse order, each split merges two subtrees.
    let mut subtrees = Vec::from_iter((0..=splits.len() as u32).map(|leaf| (leaf, 0u8)));
    for (index, &split) in splits.iter().enumerate().rev() {
        let (left, right) = (subtrees[usize::from(split.leaf)], subtrees[index + 1]);
        subtrees[usize::from(split.leaf)] = (nodes.len() as u32, 1 + left.1.max(right.1));
        nodes.push(Node { split, children: [left.0, right.0] });
    }
    subtrees[0]
}

fn pack_splits(trees: &[&[Split]]) -> Vec<SplitVector> {
    // Never matches: leaf 255 does not exist before a tree's last split.
    let no_op = Split { feature: 0, leaf: u8::MAX, low: 0, high: 0 };
    let pack_index = |index: usize| {
        let splits: [_; BYTE_LANES] =
            from_fn(|lane| *trees.get(lane).and_then(|tree| tree.get(index)).unwrap_or(&no_op));
        SplitVector {
            features: splits.map(|split| split.feature as u8),
            leaves: splits.map(|split| split.leaf),
            lows: splits.map(|split| split.low),
            spans: splits.map(|split| split.high.wrapping_sub(split.low)),
        }
    };
    (0..trees.iter().map(|tree| tree.len()).max().unwrap_or(0)).map(pack_index).collect()
}

kernel! {
    /// Returns false without writing if the SIMD level has no byte permute.
    fn route_vectorized[simd: S](vectors: &'a [Vec<SplitVector>], bins: &'a [[u8; 16]], leaves: &'a mut [[u8; BYTE_LANES]]) -> bool {
        if !has_byte_permute::<S>() {
            return false;
        }
        for (splits, leaves) in vectors.iter().zip(leaves) {
            let mut current = [0u8; BYTE_LANES];
            for (index, split) in splits.iter().enumerate() {
                let bins = look_up_bytes(simd, bins, split.features);
                current = apply_split(simd, current, bins, [split.leaves, split.lows, split.spans], index);
            }
            *leaves = current;
        }
        true
    }
}

//! Maps values to bins, and bins to a tree's leaves, vectorized over rows.

use std::hint::select_unpredictable;

use itertools::izip;

use super::kernel;
use super::lookup::{BYTE_LANES, has_float_permute, search_heap};

/// The number of rows routed through a tree together, so that their leaves stay in registers.
pub const TILE_ROWS: usize = 128;
/// Without register permutes, linear search beats binary search up to this many edges.
const MAX_LINEAR_SEARCH_EDGES: usize = 24;

/// Moves the rows of `leaf` whose bin of `feature` is in `low..=high` to a new leaf, the right
/// child. A tree is a list of splits: it starts as leaf 0, and split `i` creates leaf `i + 1`.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Split {
    /// The feature index.
    pub feature: u32,
    /// The leaf to split.
    pub leaf: u8,
    /// The first bin of the right child.
    pub low: u8,
    /// The last bin of the right child.
    pub high: u8,
}

impl Split {
    /// Whether a row with this bin moves to the new leaf.
    #[inline(always)]
    pub fn goes_right(self, bin: u8) -> bool {
        bin.wrapping_sub(self.low) <= self.high.wrapping_sub(self.low)
    }
}

kernel! {
    /// Writes each row's leaf. `bins` is tiles x features x [`TILE_ROWS`].
    pub fn route_rows[simd: S](
        splits: &'a [Split],
        bins: &'a [[u8; TILE_ROWS]],
        leaves: &'a mut [[u8; TILE_ROWS]],
    ) {
        let n_features = bins.len() / leaves.len();
        let (quads, rest) = leaves.as_chunks_mut::<4>();
        let (pairs, singles) = rest.as_chunks_mut::<2>();
        let mut bins = bins;
        for leaves in quads {
            bins = route_tiles(simd, splits, bins, n_features, leaves);
        }
        for leaves in pairs {
            bins = route_tiles(simd, splits, bins, n_features, leaves);
        }
        for leaves in singles {
            route_tiles(simd, splits, bins, n_features, std::array::from_mut(leaves));
        }
    }
}

/// Applies every split to every row, since a vector comparison costs less than a branch. Each split
/// depends on the previous one, so `N` tiles are interleaved. Returns the remaining tiles' bins.
#[inline(always)]
fn route_tiles<'a, const N: usize>(
    simd: impl pulp::Simd,
    splits: &[Split],
    bins: &'a [[u8; TILE_ROWS]],
    n_features: usize,
    leaves: &mut [[u8; TILE_ROWS]; N],
) -> &'a [[u8; TILE_ROWS]] {
    let mut tiles = [&bins[..n_features]; N];
    for (tile, tile_bins) in tiles.iter_mut().enumerate() {
        *tile_bins = &bins[tile * n_features..][..n_features];
    }
    let mut current = [[[0; BYTE_LANES]; TILE_ROWS / BYTE_LANES]; N];
    for (index, split) in splits.iter().enumerate() {
        let span = split.high.wrapping_sub(split.low);
        let operands = [[split.leaf; BYTE_LANES], [split.low; BYTE_LANES], [span; BYTE_LANES]];
        for tile in 0..N {
            let bins = tiles[tile][split.feature as usize].as_chunks().0;
            for i in 0..TILE_ROWS / BYTE_LANES {
                current[tile][i] = apply_split(simd, current[tile][i], bins[i], operands, index);
            }
        }
    }
    for tile in 0..N {
        leaves[tile] = pulp::cast(current[tile]);
    }
    &bins[N * n_features..]
}

/// Returns each lane's leaf after split `index`, given as its leaf, `low` and `high - low`.
#[inline(always)]
pub(super) fn apply_split(
    _simd: impl pulp::Simd,
    mut current: [u8; BYTE_LANES],
    bins: [u8; BYTE_LANES],
    [leaves, lows, spans]: [[u8; BYTE_LANES]; 3],
    index: usize,
) -> [u8; BYTE_LANES] {
    let new_leaf = index as u8 + 1;
    // Without intrinsics, the compiler keeps the leaves in memory and uses slow masked stores.
    #[cfg(target_arch = "x86_64")]
    if let Some(pulp::x86::V4 { avx512bw: bw, .. }) = super::lookup::downcast_level(_simd) {
        use pulp::cast;
        let offsets = bw._mm512_sub_epi8(cast(bins), cast(lows));
        let in_range = bw._mm512_cmple_epu8_mask(offsets, cast(spans));
        let goes_right = bw._mm512_mask_cmpeq_epi8_mask(in_range, cast(current), cast(leaves));
        let new_leaves = cast([new_leaf; BYTE_LANES]);
        return cast(bw._mm512_mask_mov_epi8(cast(current), goes_right, new_leaves));
    }
    for lane in 0..BYTE_LANES {
        let in_range = bins[lane].wrapping_sub(lows[lane]) <= spans[lane];
        let goes_right = (current[lane] == leaves[lane]) & in_range;
        // The new leaf has the highest index so far.
        current[lane] = current[lane].max(u8::from(goes_right).wrapping_neg() & new_leaf);
    }
    current
}

/// Up to 254 ascending bin edges. A value's bin is 1 plus the number of edges below it.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct BinEdges {
    values: Vec<f64>,
    /// The edges as an implicit binary search tree, padded with infinity; see [`search_heap`].
    heap: Vec<[f64; 16]>,
    depth: u32,
    /// The bin of NaN.
    pub missing_bin: u8,
}

impl BinEdges {
    /// The maximum number of edges.
    pub const MAX_COUNT: usize = 254;

    /// `edges` must be finite and ascending.
    pub fn new(edges: &[f64], missing_bin: u8) -> Self {
        let depth = (edges.len() + 1).next_power_of_two().ilog2();
        let mut heap = vec![[f64::INFINITY; 16]; (1usize << depth).div_ceil(16)];
        for (rank, edge) in (1usize..).zip(edges) {
            heap.as_flattened_mut()[((1 << depth) + rank) >> (1 + rank.trailing_zeros())] = *edge;
        }
        Self { values: edges.to_vec(), heap, depth, missing_bin }
    }

    /// The edges in ascending order.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// Returns the bin of `value`.
    #[inline(always)]
    pub fn find_bin(&self, value: f64) -> u8 {
        let (heap, mut node) = (self.heap.as_flattened(), 1);
        for _ in 0..self.depth {
            node = 2 * node + usize::from(heap[node] < value);
        }
        select_unpredictable(value.is_nan(), self.missing_bin, (node + 1 - (1 << self.depth)) as u8)
    }

    #[inline(always)]
    fn find_chunk_bins<S: pulp::Simd>(&self, simd: S, values: &[f64; 32]) -> [u8; 32] {
        let mut bins = [0; 32];
        if has_float_permute::<S>() || self.values.len() > MAX_LINEAR_SEARCH_EDGES {
            let nodes = search_heap(simd, &self.heap, self.depth, values);
            for (bin, node) in bins.iter_mut().zip(nodes) {
                *bin = node.wrapping_sub((1u32 << self.depth) as u8).wrapping_add(1);
            }
        } else {
            for (values, bins) in izip!(values.as_chunks::<16>().0, bins.as_chunks_mut::<16>().0) {
                let mut counts = [1u64; 16];
                for edge in &self.values {
                    for lane in 0..16 {
                        counts[lane] += u64::from(*edge < values[lane]);
                    }
                }
                *bins = counts.map(|count| count as u8);
            }
        }
        for lane in 0..32 {
            bins[lane] = if values[lane].is_nan() { self.missing_bin } else { bins[lane] };
        }
        bins
    }
}

kernel! {
    /// Writes the bin of each of `values`.
    pub fn find_bins[simd: S](edges: &'a BinEdges, values: &'a [f64], bins: &'a mut [u8]) {
        let (chunks, tail) = values.as_chunks::<32>();
        let (bin_chunks, bin_tail) = bins[..values.len()].as_chunks_mut::<32>();
        for (values, bins) in chunks.iter().zip(bin_chunks) {
            *bins = edges.find_chunk_bins(simd, values);
        }
        if !tail.is_empty() {
            let mut values = [0.0; 32];
            values[..tail.len()].copy_from_slice(tail);
            bin_tail.copy_from_slice(&edges.find_chunk_bins(simd, &values)[..tail.len()]);
        }
    }
}

kernel! {
    /// Adds to each row's score the value of its leaf.
    pub fn add_leaf_values[_simd: S](values: &'a [f32; 256], leaves: &'a [u8], scores: &'a mut [f32]) {
        for (score, leaf) in scores.iter_mut().zip(leaves) {
            *score += values[usize::from(*leaf)];
        }
    }
}

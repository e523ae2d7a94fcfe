//! One-byte bins of numeric columns, categorical columns and category pairs.

use std::ops::Range;

use itertools::izip;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::data::{Table, to_category_index};
use crate::linalg::Block;
use crate::simd::{BinEdges, TILE_ROWS, find_bins};

/// Maps a column's values to bins.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Binning {
    Numeric(BinEdges),
    /// The bin of each [category index](to_category_index).
    Categorical(Vec<u8>),
    /// Maps the category indices of this column and `partner` to `bins`, or else to `default_bin`.
    Pair {
        partner: usize,
        bins: FxHashMap<[u32; 2], u8>,
        default_bin: u8,
    },
}

/// The key of two category codes in [`Binning::Pair`].
#[inline(always)]
fn make_pair_key(cell: f64, partner: f64) -> [u32; 2] {
    [
        to_category_index(cell, i32::MAX as usize) as u32,
        to_category_index(partner, i32::MAX as usize) as u32,
    ]
}

/// One binning of a column. A column may have several.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BinnedFeature {
    pub column: usize,
    pub binning: Binning,
}

impl BinnedFeature {
    /// The other column of a pair.
    pub fn partner(&self) -> Option<usize> {
        if let Binning::Pair { partner, .. } = self.binning { Some(partner) } else { None }
    }

    #[inline(always)]
    pub fn find_bin(&self, cells: &[f64]) -> u8 {
        let cell = cells[self.column];
        match &self.binning {
            Binning::Numeric(edges) => edges.find_bin(cell),
            Binning::Categorical(table) => table[to_category_index(cell, table.len())],
            Binning::Pair { partner, bins, default_bin } => {
                *bins.get(&make_pair_key(cell, cells[*partner])).unwrap_or(default_bin)
            }
        }
    }

    /// Writes the bins of each feature for up to [`TILE_ROWS`] rows.
    pub fn find_bins(
        features: &[Self],
        table: &dyn Table,
        rows: Range<usize>,
        bins: &mut [[u8; TILE_ROWS]],
    ) {
        let partners = features.iter().filter_map(Self::partner);
        let columns: Vec<_> =
            features.iter().map(|feature| feature.column).chain(partners).collect();
        let mut cells = Block::zeros(columns.len(), rows.len());
        table.copy_columns(rows.clone(), &columns, cells.view_mut());
        let mut partners = cells.view().iter().skip(features.len());
        for (feature, cells, bins) in izip!(features, cells.view().iter(), bins) {
            match &feature.binning {
                Binning::Numeric(edges) => find_bins(edges, &cells[..rows.len()], bins),
                Binning::Pair { bins: pair_bins, default_bin, .. } => {
                    let partners = partners.next().expect("columns includes each partner");
                    for (bin, cell, partner) in izip!(bins, cells, partners) {
                        *bin =
                            *pair_bins.get(&make_pair_key(*cell, *partner)).unwrap_or(default_bin);
                    }
                }
                Binning::Categorical(table) => {
                    for (bin, cell) in bins.iter_mut().zip(cells) {
                        *bin = table[to_category_index(*cell, table.len())];
                    }
                }
            }
        }
    }
}

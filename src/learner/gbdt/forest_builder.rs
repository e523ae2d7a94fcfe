//! Merges boosters' trees into a [`Forest`].

use super::predictor::Forest;
use super::trees::Trees;
use crate::preprocess::BinnedFeature;
use crate::simd::{Split, TILE_ROWS, route_rows};

/// The approximate number of row tiles from which leaf fractions are estimated.
const LEAF_FRACTION_TILES: usize = 8;

/// Collects weighted trees, and deduplicates the features that they use.
#[derive(Default)]
pub struct ForestBuilder {
    features: Vec<BinnedFeature>,
    trees: Trees,
}

impl ForestBuilder {
    /// Adds the first `n_trees` of `trees`, scaled by `weight`. Their splits index into `features`.
    pub fn add_trees(
        &mut self,
        trees: &Trees,
        n_trees: usize,
        features: &[BinnedFeature],
        weight: f32,
    ) {
        let n_outputs =
            trees.leaf_values.len() / (trees.splits.len() + trees.split_ends.len()).max(1);
        let mut new_indices = vec![None; features.len()];
        for (splits, leaves) in trees.iter().take(n_trees) {
            let remapped = splits.iter().map(|split| {
                let feature = &features[split.feature as usize];
                let index = new_indices[split.feature as usize].get_or_insert_with(|| {
                    self.features.iter().position(|existing| existing == feature).unwrap_or_else(
                        || {
                            self.features.push(feature.clone());
                            self.features.len() - 1
                        },
                    )
                });
                Split { feature: *index as u32, ..*split }
            });
            let values = trees.leaf_values[leaves.start * n_outputs..leaves.end * n_outputs].iter();
            self.trees.push(
                remapped,
                values.map(|value| value * weight),
                &trees.leaf_fractions[leaves],
            );
        }
    }

    /// `None` if no tree has a split.
    pub fn build(self, n_outputs: usize) -> Option<Forest> {
        (!self.trees.splits.is_empty()).then(|| Forest::new(self.features, self.trees, n_outputs))
    }
}

/// Merges `forests` into one that predicts their weighted mean.
pub fn average_forests(mut forests: Vec<(Forest, f64)>) -> Option<Forest> {
    if forests.len() < 2 {
        return forests.pop().map(|(forest, _)| forest);
    }
    let (total, mut builder) =
        (forests.iter().map(|(_, weight)| weight).sum::<f64>(), ForestBuilder::default());
    for (forest, weight) in &forests {
        builder.add_trees(&forest.trees, usize::MAX, &forest.features, (weight / total) as f32);
    }
    builder.build(forests[0].0.n_outputs)
}

/// Estimates the fraction of rows in each leaf of the first `n_trees`. An empty leaf counts as a
/// quarter of a row.
pub fn compute_leaf_fractions(
    trees: &mut Trees,
    n_trees: usize,
    tiles: &[[u8; TILE_ROWS]],
    n_rows: usize,
) {
    let n_tiles = n_rows.div_ceil(TILE_ROWS);
    let sampled_tiles = tiles
        .chunks(tiles.len() / n_tiles)
        .enumerate()
        .step_by(n_tiles.div_ceil(LEAF_FRACTION_TILES));
    let (mut fractions, mut leaves) = (Vec::new(), [[0; TILE_ROWS]]);
    for (splits, _) in trees.iter().take(n_trees) {
        let mut counts = [0u16; 256];
        for (index, tile) in sampled_tiles.clone() {
            route_rows(splits, tile, &mut leaves);
            for &leaf in leaves[0].iter().take(n_rows - index * TILE_ROWS) {
                counts[usize::from(leaf)] += 4;
            }
        }
        let counts = counts[..=splits.len()].iter().map(|&count| f32::from(count.max(1)));
        let total: f32 = counts.clone().sum();
        fractions.extend(counts.map(|count| count / total));
    }
    trees.leaf_fractions = fractions;
}

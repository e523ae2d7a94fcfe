//! A forest's saved arrays. Their names are part of the file format.

use std::collections::BTreeMap;

use itertools::{chain, izip};
use ndarray::Array2;

use super::trees::Trees;
use crate::data::{
    MAX_VALUE, State, StateReader, encode_array, encode_list, encode_ragged, require,
};
use crate::error::{Error, Result};
use crate::preprocess::{BinnedFeature, Binning};
use crate::simd::{BinEdges, Split};

pub fn write_forest(
    state: &mut State,
    features: &[BinnedFeature],
    trees: &Trees,
    n_outputs: usize,
) {
    // Each feature's edges, pair keys and bins. A numeric feature has only its missing-value bin.
    let to_lists = |feature: &BinnedFeature| match &feature.binning {
        Binning::Numeric(edges) => (edges.values().to_vec(), Vec::new(), vec![edges.missing_bin]),
        Binning::Categorical(table) => (Vec::new(), Vec::new(), table.clone()),
        Binning::Pair { bins, default_bin, .. } => {
            let bins = BTreeMap::from_iter(bins);
            let keys = bins.keys().flat_map(|key| **key).collect();
            (Vec::new(), keys, chain!([default_bin], bins.into_values()).copied().collect())
        }
    };
    let lists: Vec<(Vec<f64>, Vec<u32>, Vec<u8>)> = features.iter().map(to_lists).collect();
    state.extend(encode_ragged("trees/edges", lists.iter().map(|lists| &lists.0[..])));
    state.extend(encode_ragged("trees/bins", lists.iter().map(|lists| &lists.2[..])));
    if features.iter().any(|feature| feature.partner().is_some()) {
        let partners =
            features.iter().map(|feature| feature.partner().unwrap_or(feature.column) as u32);
        state.extend([encode_list("trees/partners", partners)]);
        state.extend(encode_ragged("trees/pairs", lists.iter().map(|lists| &lists.1[..])));
    }
    let values =
        Array2::from_shape_vec((trees.leaf_fractions.len(), n_outputs), trees.leaf_values.clone());
    state.extend([
        encode_list("trees/columns", features.iter().map(|feature| feature.column as u32)),
        encode_list("trees/split_features", trees.splits.iter().map(|split| split.feature)),
        encode_list("trees/split_leaves", trees.splits.iter().map(|split| split.leaf)),
        encode_list("trees/split_lows", trees.splits.iter().map(|split| split.low)),
        encode_list("trees/split_highs", trees.splits.iter().map(|split| split.high)),
        encode_list("trees/split_ends", trees.split_ends.iter().copied()),
        encode_array("trees/leaf_values", values.expect("a value for each leaf and output")),
        encode_list("trees/leaf_shares", trees.leaf_fractions.iter().copied()),
    ]);
}

pub fn read_features(reader: &mut StateReader, levels: &[u32]) -> Result<Vec<BinnedFeature>> {
    let columns = reader.read_indices("trees/columns", None, levels.len())?;
    let edges: Vec<Vec<f64>> = reader.read_ragged("trees/edges", columns.len(), f64::MAX)?;
    let tables: Vec<Vec<u8>> = reader.read_ragged("trees/bins", columns.len(), MAX_VALUE)?;
    let (mut partners, mut pairs) = (columns.clone(), vec![Vec::new(); columns.len()]);
    if reader.contains("trees/partners") {
        partners = reader.read_indices("trees/partners", Some(columns.len()), levels.len())?;
        pairs = reader.read_ragged::<u32>("trees/pairs", columns.len(), MAX_VALUE)?;
    }
    let features = izip!(columns, partners, edges, tables, pairs);
    let features = features.map(|(column, partner, edges, table, keys)| {
        let (column, partner, is_pair) = (column as usize, partner as usize, partner != column);
        let binning = match (levels[column], &table[..]) {
            (1.., &[default_bin, ref bins @ ..])
                if is_pair && levels[partner] > 0 && keys.len() == 2 * bins.len() =>
            {
                let bins = keys.as_chunks().0.iter().copied().zip(bins.iter().copied());
                Binning::Pair { partner, bins: bins.collect(), default_bin }
            }
            (0, &[missing_bin])
                if !is_pair && edges.len() <= BinEdges::MAX_COUNT && edges.is_sorted() =>
            {
                Binning::Numeric(BinEdges::new(&edges, missing_bin))
            }
            (1.., [_, _, ..]) if !is_pair && edges.is_empty() => Binning::Categorical(table),
            _ => {
                return Err(Error::InvalidNetwork(format!("bad trees/bins of column {column}")));
            }
        };
        Ok(BinnedFeature { column, binning })
    });
    features.collect()
}

/// The trees, and their number of outputs.
pub fn read_trees(reader: &mut StateReader, n_features: usize) -> Result<(Trees, usize)> {
    let split_features = reader.read_indices("trees/split_features", None, n_features)?;
    let n_splits = split_features.len();
    let mut read_bytes = |name| reader.read_vec::<u8>(name, Some(n_splits), MAX_VALUE);
    let (leaves, lows) = (read_bytes("trees/split_leaves")?, read_bytes("trees/split_lows")?);
    let highs = read_bytes("trees/split_highs")?;
    let splits = izip!(split_features, leaves, lows, highs)
        .map(|(feature, leaf, low, high)| Split { feature, leaf, low, high });
    let ends = reader.read_offsets("trees/split_ends", None, n_splits)?;
    let n_leaves = Some(n_splits + ends.len());
    let values: Array2<f32> =
        reader.read_array("trees/leaf_values", &[n_leaves, None], MAX_VALUE)?;
    let (n_outputs, values) = (values.ncols(), values.into_iter().collect());
    let fractions = reader.read_vec("trees/leaf_shares", n_leaves, 1.0)?;
    let trees = Trees {
        splits: splits.collect(),
        split_ends: ends,
        leaf_values: values,
        leaf_fractions: fractions,
    };
    for (tree, (splits, _)) in trees.iter().enumerate() {
        require!(splits.len() < 256, "tree {tree} has {} splits, limit 255", splits.len());
        for (index, &Split { leaf, low, high, .. }) in splits.iter().enumerate() {
            let is_valid = usize::from(leaf) <= index && low <= high;
            require!(is_valid, "tree {tree}, split {index}: leaf {leaf}, bins {low}..={high}");
        }
    }
    Ok((trees, n_outputs))
}

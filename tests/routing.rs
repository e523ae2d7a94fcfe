//! Tests binning and routing at every SIMD level. The level is process-wide state, so this test has
//! its own binary.

#![cfg(feature = "probes")]

use belrs::simd::{
    BinEdges, RowRouter, Split, TILE_ROWS, available_levels, find_bins, route_rows, set_level,
};
use rand_pcg::Pcg64;
use rand_pcg::rand_core::{Rng, SeedableRng};

fn make_random_tree(n_splits: usize, n_features: usize, rng: &mut Pcg64) -> Vec<Split> {
    let make_split = |index: usize| {
        let [feature, leaf, a, b] =
            [n_features, index + 1, 256, 256].map(|end| rng.next_u32() as usize % end);
        let (low, high) = (a.min(b) as u8, a.max(b) as u8);
        Split { feature: feature as u32, leaf: leaf as u8, low, high }
    };
    (0..n_splits).map(make_split).collect()
}

fn check_bins() {
    let values = (-4..520).map(|half| f64::from(half) / 2.0);
    let values = Vec::from_iter(values.chain([f64::NAN, f64::MAX, f64::MIN]));
    for n_edges in 0..=BinEdges::MAX_COUNT {
        let edges = BinEdges::new(&Vec::from_iter((0..n_edges).map(|edge| edge as f64)), 7);
        let mut bins = vec![0; values.len()];
        find_bins(&edges, &values, &mut bins);
        for (&value, bin) in values.iter().zip(bins) {
            let n_below = edges.values().iter().filter(|&&edge| edge < value).count();
            let expected = if value.is_nan() { 7 } else { 1 + n_below as u8 };
            assert_eq!(
                (bin, edges.find_bin(value)),
                (expected, expected),
                "{value}, {n_edges} edges"
            );
        }
    }
}

fn check_leaves(n_features: usize, max_splits: usize) {
    let rng = &mut Pcg64::seed_from_u64(0);
    let trees =
        Vec::from_iter((0..70).map(|i| make_random_tree(max_splits * i / 69, n_features, rng)));
    let router = RowRouter::new(&Vec::from_iter(trees.iter().map(Vec::as_slice)), n_features);
    let bins =
        Vec::from_iter((0..7 * n_features).map(|_| [(); TILE_ROWS].map(|()| rng.next_u32() as u8)));
    let mut batch_leaves = vec![[[0; TILE_ROWS]; 7]; trees.len()];
    let mut row_leaves = vec![0; router.n_leaves()];
    trees
        .iter()
        .zip(&mut batch_leaves)
        .for_each(|(splits, leaves)| route_rows(splits, &bins, leaves));
    for (tile, row) in (0..7 * TILE_ROWS).step_by(13).map(|row| (row / TILE_ROWS, row % TILE_ROWS))
    {
        let mut row_bins =
            Vec::from_iter(bins[tile * n_features..][..n_features].iter().map(|bins| bins[row]));
        row_bins.resize(n_features.next_multiple_of(16), 0);
        router.find_leaves(&row_bins, &mut row_leaves);
        for (i, splits) in trees.iter().enumerate() {
            let expected = splits.iter().zip(1..=255).fold(0, |leaf, (split, new_leaf)| {
                let in_range = (split.low..=split.high).contains(&row_bins[split.feature as usize]);
                if leaf == split.leaf && in_range { new_leaf } else { leaf }
            });
            assert_eq!((batch_leaves[i][tile][row], row_leaves[i]), (expected, expected));
        }
    }
}

#[test]
fn bins_and_leaves_match_reference_at_every_simd_level() {
    for level in available_levels() {
        set_level(level).unwrap();
        check_bins();
        for (n_features, max_splits) in [(1, 3), (40, 30), (256, 6), (300, 6), (9, 255)] {
            check_leaves(n_features, max_splits);
        }
    }
}

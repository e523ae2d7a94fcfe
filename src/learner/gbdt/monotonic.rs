//! Makes a tree monotonic in the constrained features, by isotonic regression of its leaf values.
//!
//! Only leaves that differ in nothing but a constrained feature are ordered. That is exact, where
//! bounding whole subtrees would also limit the effects of the other features.

use itertools::izip;

use super::params::ISOTONIC_SWEEPS;
use crate::preprocess::BinnedFeature;
use crate::simd::Split;

#[derive(Clone, Copy)]
enum Node {
    Leaf(u8),
    Split(usize),
}

/// A set of bins.
type BinSet = [u128; 2];

/// The bins of the left child, and those of the right.
fn get_child_bins(split: Split) -> [BinSet; 2] {
    let below =
        |end: u32| [0, 128].map(|start| !u128::MAX.unbounded_shl(end.saturating_sub(start)));
    let (low, high) = (below(split.low.into()), below(u32::from(split.high) + 1));
    let right = [high[0] & !low[0], high[1] & !low[1]];
    [right.map(|word| !word), right]
}

struct LeafOrder<'a> {
    splits: &'a [Split],
    directions: &'a [i8],
    /// The left and right child of each split.
    children: Vec<[Node; 2]>,
    /// The features on the current path, each with the bins that remain possible.
    path: Vec<(u32, BinSet)>,
    /// `[a, b]` requires `values[a] <= values[b]`. A leaf's incoming pairs precede its outgoing.
    pairs: Vec<[u8; 2]>,
}

impl LeafOrder<'_> {
    fn add_subtree(&mut self, node: Node) {
        let Node::Split(index) = node else { return };
        let (split, [left, right]) = (self.splits[index], self.children[index]);
        let direction = self.directions[split.feature as usize];
        // The right child has the lower bins. If `high` is 0, it has only the missing values.
        let [lower, upper] = if direction > 0 { [right, left] } else { [left, right] };
        self.add_subtree(lower);
        if direction != 0 && split.high > 0 {
            self.add_pairs([lower, upper], split.feature);
        }
        self.add_subtree(upper);
    }

    /// Pairs the leaves of two subtrees that a row can move between by changing only `feature`.
    fn add_pairs(&mut self, nodes: [Node; 2], feature: u32) {
        let (side, index) = match nodes {
            [Node::Leaf(lower), Node::Leaf(upper)] => return self.pairs.push([lower, upper]),
            [Node::Split(index), _] => (0, index),
            [_, Node::Split(index)] => (1, index),
        };
        let split = self.splits[index];
        let possible = match self.path.iter().rfind(|entry| entry.0 == split.feature) {
            _ if split.feature == feature => [!1, !0],
            Some(entry) => entry.1,
            None => [!0; 2],
        };
        for (child, bins) in izip!(self.children[index], get_child_bins(split)) {
            let (bins, mut nodes) = ([bins[0] & possible[0], bins[1] & possible[1]], nodes);
            if bins != [0; 2] {
                nodes[side] = child;
                self.path.push((split.feature, bins));
                self.add_pairs(nodes, feature);
                self.path.pop();
            }
        }
    }
}

fn list_ordered_pairs(splits: &[Split], directions: &[i8]) -> Vec<[u8; 2]> {
    let mut nodes = Vec::from_iter((0..=splits.len()).map(|leaf| Node::Leaf(leaf as u8)));
    let mut children = vec![[nodes[0]; 2]; splits.len()];
    for (index, split) in splits.iter().enumerate().rev() {
        let left = std::mem::replace(&mut nodes[usize::from(split.leaf)], Node::Split(index));
        children[index] = [left, nodes[index + 1]];
    }
    let mut order = LeafOrder { splits, directions, children, path: Vec::new(), pairs: Vec::new() };
    order.add_subtree(nodes[0]);
    order.pairs
}

/// Each feature's direction, given each column's. Empty if no feature is constrained.
pub fn list_feature_directions(
    features: &[BinnedFeature],
    get_direction: &dyn Fn(usize) -> i8,
) -> Vec<i8> {
    let directions = Vec::from_iter(features.iter().map(|feature| get_direction(feature.column)));
    if directions.iter().any(|&direction| direction != 0) { directions } else { Vec::new() }
}

/// Whether a tree with one output follows `directions`, which has a sign or 0 for each feature.
pub fn is_tree_monotonic(splits: &[Split], directions: &[i8], values: &[f32]) -> bool {
    let pairs = list_ordered_pairs(splits, directions);
    pairs.iter().all(|&[lower, upper]| values[usize::from(lower)] <= values[usize::from(upper)])
}

/// Moves `values` as little as possible, in squared distance weighted by the positive `hessians`,
/// to where [`is_tree_monotonic`] holds. Empty `directions` constrain nothing.
pub fn project_leaf_values(
    splits: &[Split],
    directions: &[i8],
    hessians: &[f32],
    values: &mut [f32],
) {
    if directions.is_empty() {
        return;
    }
    let pairs = list_ordered_pairs(splits, directions);
    let pairs = || pairs.iter().map(|pair| pair.map(usize::from));
    // Hildreth's algorithm: coordinate ascent on the constraints' Lagrange multipliers.
    let mut multipliers = vec![0f32; pairs().len()];
    for _ in 0..ISOTONIC_SWEEPS {
        for ([lower, upper], multiplier) in izip!(pairs(), &mut multipliers) {
            let violation = values[lower] - values[upper];
            if violation > 0.0 || *multiplier > 0.0 {
                let mobilities = [hessians[lower].recip(), hessians[upper].recip()];
                let delta = (violation / (mobilities[0] + mobilities[1])).max(-*multiplier);
                *multiplier += delta;
                values[lower] -= delta * mobilities[0];
                values[upper] += delta * mobilities[1];
            }
        }
    }
    // The running maximum and minimum are both exactly monotonic, and so is their mean.
    let mut maxima = values.to_vec();
    pairs().for_each(|[lower, upper]| maxima[upper] = maxima[upper].max(maxima[lower]));
    pairs().rev().for_each(|[lower, upper]| values[lower] = values[lower].min(values[upper]));
    izip!(values, maxima).for_each(|(value, maximum)| *value = (*value + maximum) / 2.0);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::Rng;

    const N_BINS: u8 = 6;

    fn find_leaf(splits: &[Split], bins: [u8; 3]) -> usize {
        splits.iter().enumerate().fold(0, |leaf, (index, split)| {
            let moves =
                usize::from(split.leaf) == leaf && split.goes_right(bins[split.feature as usize]);
            if moves { index + 1 } else { leaf }
        })
    }

    #[test]
    fn projected_random_trees_are_monotonic_at_every_input() {
        let (rng, directions) = (&mut Rng::new(0, 0), [1, -1, 0]);
        for _ in 0..200 {
            let splits = Vec::from_iter((0..12).map(|index| {
                let (feature, high) =
                    (rng.next_index(3) as u32, rng.next_index(N_BINS.into()) as u8);
                let low = if feature == 2 { high } else { high.min(rng.next_index(2) as u8) };
                Split { feature, leaf: rng.next_index(index + 1) as u8, low, high }
            }));
            let mut values = Vec::from_iter((0..13).map(|_| rng.next_signed() as f32));
            let hessians = Vec::from_iter((0..13).map(|_| 0.01 + rng.next_f64() as f32));
            project_leaf_values(&splits, &directions, &hessians, &mut values);
            assert!(is_tree_monotonic(&splits, &directions, &values));
            let predict = |bins| values[find_leaf(&splits, bins)];
            for (bin, other, free) in itertools::iproduct!(1..N_BINS, 0..N_BINS, 0..N_BINS) {
                assert!(predict([bin, other, free]) <= predict([bin + 1, other, free]));
                assert!(predict([other, bin, free]) >= predict([other, bin + 1, free]));
            }
        }
    }

    #[test]
    fn projection_pools_only_violating_leaves() {
        let split = |feature, leaf| Split { feature, leaf, low: 0, high: 1 };
        let (splits, mut values) = ([split(0, 0), split(1, 0), split(1, 1)], [1.0, 0.0, 5.0, 9.0]);
        project_leaf_values(&splits, &[1, 0], &[1.0, 1.0, 3.0, 1.0], &mut values);
        assert_eq!(values, [1.0, 0.0, 6.0, 6.0]);
    }
}

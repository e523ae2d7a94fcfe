//! Decision trees as flat lists.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::simd::Split;

/// Trees stored in flat arrays.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Trees {
    /// The splits of all trees, concatenated.
    pub splits: Vec<Split>,
    /// The end offset of each tree in `splits`. A tree with `n` splits has `n + 1` leaves.
    pub split_ends: Vec<u32>,
    /// Leaves x outputs.
    pub leaf_values: Vec<f32>,
    /// The fraction of the training rows in each leaf.
    pub leaf_fractions: Vec<f32>,
}

impl Trees {
    /// Yields each tree's splits and its range of leaf indices.
    pub fn iter(&self) -> impl Iterator<Item = (&[Split], Range<usize>)> {
        self.split_ends.iter().enumerate().scan(0, |next, (tree, &end)| {
            let (start, end) = (std::mem::replace(next, end as usize), end as usize);
            Some((&self.splits[start..end], start + tree..end + tree + 1))
        })
    }

    pub fn push(
        &mut self,
        splits: impl Iterator<Item = Split>,
        values: impl Iterator<Item = f32>,
        leaf_fractions: &[f32],
    ) {
        self.splits.extend(splits);
        self.split_ends.push(self.splits.len() as u32);
        self.leaf_values.extend(values);
        self.leaf_fractions.extend(leaf_fractions);
    }
}

//! The interface of a fold plan. A fold consists of subfolds, so that a target encoding can leave
//! out a fold and also a training row's own subfold.

use super::params::N_SUBFOLDS;
use crate::rng::{Rng, hash_u64};

/// The rows in memory. Those of weight 0 are ignored.
#[derive(Clone, Copy)]
pub struct FoldRows<'a> {
    pub classes: &'a [usize],
    pub weights: &'a [f32],
    pub groups: Option<&'a [u64]>,
}

impl FoldRows<'_> {
    pub fn iter_indices(&self) -> impl Iterator<Item = usize> {
        (0..self.classes.len()).filter(|&row| self.weights[row] > 0.0)
    }

    pub fn n_classes(&self) -> usize {
        self.classes.iter().max().map_or(0, |last| last + 1)
    }

    /// Shuffles `rows` and assigns them to subfolds round-robin, stratified by class.
    pub fn assign_stratified_subfolds(&self, mut rows: Vec<usize>, rng: &mut Rng) -> Vec<u8> {
        let (classes, n_classes) = (self.classes, self.n_classes());
        rng.shuffle(&mut rows);
        let mut positions = vec![0; n_classes + 1];
        rows.iter().for_each(|&row| positions[classes[row] + 1] += 1);
        (1..n_classes).for_each(|class| positions[class] += positions[class - 1]);
        let mut subfolds = vec![0; classes.len()];
        for row in rows {
            subfolds[row] = (positions[classes[row]] % N_SUBFOLDS) as u8;
            positions[classes[row]] += 1;
        }
        subfolds
    }
}

pub trait FoldPlan: Send + Sync {
    /// Whether rows are held out in groups, which invalidates leave-one-out estimates.
    fn is_grouped(&self) -> bool;

    /// The subfold of each row, for a table that is wholly in memory.
    fn assign_subfolds(&self, rows: FoldRows, rng: &mut Rng) -> Vec<u8>;

    /// The subfold of one row in a pass. `key` is its group, or else its index in the table.
    fn assign_subfold(&self, key: u64) -> u8;
}

pub fn hash_to_subfold(key: u64, seed: u64) -> u8 {
    (hash_u64(key ^ hash_u64(seed)) % N_SUBFOLDS as u64) as u8
}

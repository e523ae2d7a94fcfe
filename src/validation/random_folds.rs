//! Stratified random folds, for independent rows.

use serde::{Deserialize, Serialize};

use super::fold_plan::{FoldPlan, FoldRows, hash_to_subfold};
use crate::rng::Rng;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct RandomFolds {
    pub seed: u64,
}

impl FoldPlan for RandomFolds {
    fn is_grouped(&self) -> bool {
        false
    }

    fn assign_subfolds(&self, rows: FoldRows, rng: &mut Rng) -> Vec<u8> {
        rows.assign_stratified_subfolds(rows.iter_indices().collect(), rng)
    }

    fn assign_subfold(&self, key: u64) -> u8 {
        hash_to_subfold(key, self.seed)
    }
}

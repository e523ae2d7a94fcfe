//! Folds of numbered blocks, such as consecutive periods. Each row's group is its block's number.

use serde::{Deserialize, Serialize};

use super::fold_plan::{FoldPlan, FoldRows};
use super::params::N_SUBFOLDS;
use crate::rng::Rng;

/// Blocks take the subfolds in turn, so each fold has early and late ones.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct BlockFolds;

impl FoldPlan for BlockFolds {
    fn is_grouped(&self) -> bool {
        true
    }

    fn assign_subfolds(&self, rows: FoldRows, _: &mut Rng) -> Vec<u8> {
        rows.groups.unwrap_or_default().iter().map(|&block| self.assign_subfold(block)).collect()
    }

    fn assign_subfold(&self, key: u64) -> u8 {
        (key % N_SUBFOLDS as u64) as u8
    }
}

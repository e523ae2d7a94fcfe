//! Folds that hold out each group's rows together.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::fold_plan::{FoldPlan, FoldRows, hash_to_subfold};
use crate::rng::Rng;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct GroupedFolds {
    pub seed: u64,
}

impl FoldPlan for GroupedFolds {
    fn is_grouped(&self) -> bool {
        true
    }

    fn assign_subfolds(&self, rows: FoldRows, rng: &mut Rng) -> Vec<u8> {
        let (groups, mut first_by_group) = (rows.groups.unwrap_or_default(), HashMap::new());
        let is_first = |&row: &usize| *first_by_group.entry(groups[row]).or_insert(row) == row;
        let first_rows = rows.iter_indices().filter(is_first).collect();
        let subfolds = rows.assign_stratified_subfolds(first_rows, rng);
        // A group has no first row if all its rows were merged into other groups as duplicates.
        groups
            .iter()
            .map(|group| first_by_group.get(group).map_or(0, |&row| subfolds[row]))
            .collect()
    }

    fn assign_subfold(&self, key: u64) -> u8 {
        hash_to_subfold(key, self.seed)
    }
}

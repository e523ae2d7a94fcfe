//! Cross-validation folds, and detection of duplicate and dependent rows.

mod block_folds;
mod clusters;
#[cfg_attr(not(feature = "python"), allow(unused, reason = "only the binding detects dependence"))]
pub mod dependence;
mod duplicates;
mod fold_plan;
mod folds;
mod grouped_folds;
pub mod params;
mod quantile_function;
mod random_folds;
mod residuals;

pub use clusters::{are_clusters_classes, find_clusters, list_leaking_copies};
pub use duplicates::find_duplicates;
pub use fold_plan::{FoldPlan, FoldRows};
pub use folds::{Folds, SubfoldSet};
pub use params::N_SUBFOLDS;
pub use quantile_function::{N_LEVELS, QuantileFunction};
pub use residuals::{ResidualDistribution, ValidatedRow};

crate::registry::register! {
    /// How a fit assigns its rows to folds.
    #[expect(clippy::enum_variant_names, reason = "each variant has its type's name")]
    FoldPlanConfig: FoldPlan {
        block_folds::BlockFolds,
        grouped_folds::GroupedFolds,
        random_folds::RandomFolds,
    }
}

impl FoldPlanConfig {
    /// Grouped folds if the rows have groups, and otherwise random ones.
    pub fn new(has_groups: bool, seed: u64) -> Self {
        match has_groups {
            true => Self::GroupedFolds(GroupedFolds { seed }),
            false => Self::RandomFolds(RandomFolds { seed }),
        }
    }
}

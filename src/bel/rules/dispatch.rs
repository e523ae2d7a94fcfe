//! Selects the dense or the sparse kernel for a block of rows.

use super::config::RuleConfig;
use super::group::Group;
use super::rows::{Inputs, ScaledRows};
use super::update::PerClass;
use super::{dense, sparse};

/// Applies the rule to `rows` in `order`. The first `scores.len()` rows also record their
/// output E before the update.
pub fn train_rows(
    group: &mut Group,
    rows: &ScaledRows,
    order: &[u32],
    config: &RuleConfig,
    scores: &mut [PerClass],
) {
    match &rows.inputs {
        Inputs::Dense(inputs) => {
            dense::train_rows(group, inputs, &rows.row_info, order, config, scores)
        }
        Inputs::Sparse(inputs) => {
            sparse::train_rows(group, inputs, &rows.row_info, order, config, scores)
        }
    }
}

/// Adds each class's weighted squared error to `errors`.
pub fn accumulate_errors(
    group: &Group,
    rows: &ScaledRows,
    order: &[u32],
    config: &RuleConfig,
    errors: &mut PerClass,
) {
    match &rows.inputs {
        Inputs::Dense(inputs) => {
            dense::accumulate_errors(group, inputs, &rows.row_info, order, config, errors)
        }
        Inputs::Sparse(inputs) => {
            sparse::accumulate_errors(group, inputs, &rows.row_info, order, config, errors)
        }
    }
}

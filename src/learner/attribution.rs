//! What the predictors' explanations share.

use itertools::Itertools;
use ndarray::{ArrayViewMut3, s};

use crate::linalg::Block;

/// The number of background rows to compare with. The kernel explainer's time is linear in it.
pub const REFERENCE_ROWS: usize = 128;

/// Scaled inputs that represent the training distribution.
pub struct ReferenceRows {
    pub inputs: Block<f64>,
    /// They sum to 1.
    pub weights: Vec<f64>,
}

/// The players of a Shapley game. A group is one column (listed twice), or two columns that each
/// get half of the contribution. Several features may belong to one group.
pub struct AttributionGroups {
    pub columns: Vec<[usize; 2]>,
    /// For each feature, the index of its group in `columns`.
    pub indices: Vec<usize>,
}

impl AttributionGroups {
    pub fn new(features: impl Iterator<Item = [usize; 2]>) -> Self {
        let features = Vec::from_iter(features.map(|[a, b]| [a.min(b), a.max(b)]));
        let columns = Vec::from_iter(features.iter().copied().sorted_unstable().dedup());
        let indices =
            features.iter().map(|pair| columns.partition_point(|other| other < pair)).collect();
        Self { columns, indices }
    }

    pub fn count(&self) -> usize {
        self.columns.len()
    }

    /// Adds `contributions`, which is (groups x outputs) x rows, to `values`.
    pub fn add_to_columns(&self, contributions: &Block<f32>, mut values: ArrayViewMut3<f64>) {
        let n_outputs = values.dim().2;
        for (index, lanes) in contributions.view().iter().enumerate() {
            for column in self.columns[index / n_outputs] {
                let values = values.slice_mut(s![.., column, index % n_outputs]).into_iter();
                values.zip(lanes).for_each(|(value, lane)| *value += f64::from(*lane) / 2.0);
            }
        }
    }
}

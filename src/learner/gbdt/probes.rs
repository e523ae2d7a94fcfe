//! Test hooks for the GBDT learner.

use ndarray::{Array2, ArrayView2};

use super::binned_sample::SplitKind;
use super::boosting::fit_boosters;
use super::config::BoostingConfig;
use super::grower::{GrowerInput, TreeConstraints, TreeGrower};
use crate::error::Result;
use crate::learner::probes::{Probe, to_row_major};
use crate::rng::Rng;
use crate::simd::histogram::{PackedGradient, RowMajorBins, pack_word};

impl Probe<'_> {
    /// Out-of-fold scores after one validation interval, so that early stopping cannot leak the
    /// validation targets. `None` if the trees do not lower the loss.
    pub fn fit_first_trees(&self, config: BoostingConfig) -> Result<Option<Array2<f64>>> {
        let config = &BoostingConfig { learning_rate: 0.1, max_rounds: 1, ..config };
        Ok(fit_boosters(&self.data, None, config, 0, self.runner)?
            .map(|model| to_row_major(&model.scores)))
    }
}

/// Grows one tree without gain noise. Returns each split's leaf, feature, bin range and gain. A row
/// of `sums` is a hessian, then negative gradients. `split_kinds` are 0 for ordered, 1 for ordered
/// with missing values and 2 for unordered.
pub fn grow_tree(
    bins: ArrayView2<u8>,
    split_kinds: &[usize],
    sums: ArrayView2<i32>,
    (max_depth, ridge, min_hessian): (usize, f32, f32),
) -> Vec<(u8, u32, u8, u8, f32)> {
    let get_kind = |(&kind, bins): (&usize, ndarray::ArrayView1<u8>)| {
        let n_bins = 1 + usize::from(bins.fold(0, |max_bin, &bin| bin.max(max_bin)));
        ([SplitKind::Ordered, SplitKind::OrderedWithMissing, SplitKind::Unordered][kind], n_bins)
    };
    let feature_kinds: Vec<_> = split_kinds.iter().zip(bins.columns()).map(get_kind).collect();
    let constraints = TreeConstraints { max_depth, ridge, min_hessian, gain_noise: 0.0 };
    let (mut grower, cells) = (TreeGrower::default(), Vec::from_iter(bins.iter().copied()));
    let features = &mut Vec::from_iter(0..feature_kinds.len());
    grower.set_features(features, &feature_kinds, constraints, &mut Rng::new(0, 0));
    let grow_from_sums = match sums.ncols() {
        ..=2 => grow_from_sums::<[i64; 1]>,
        3 | 4 => grow_from_sums::<[i64; 2]>,
        _ => grow_from_sums::<[i64; 4]>,
    };
    let bins = RowMajorBins { indices: &cells, width: feature_kinds.len() };
    grow_from_sums(&mut grower, bins, sums, constraints);
    let splits = grower.splits.iter().zip(&grower.gains);
    splits.map(|(split, &gain)| (split.leaf, split.feature, split.low, split.high, gain)).collect()
}

fn grow_from_sums<T: PackedGradient>(
    grower: &mut TreeGrower,
    bins: RowMajorBins,
    sums: ArrayView2<i32>,
    constraints: TreeConstraints,
) {
    let mut cells = vec![T::zeroed(); sums.nrows()];
    for (cell, sums) in cells.iter_mut().zip(sums.rows()) {
        let get_value = |index: usize| sums.get(index).copied().unwrap_or(0);
        for (index, packed) in cell.words_mut().iter_mut().enumerate() {
            *packed = pack_word(get_value(2 * index), get_value(2 * index + 1));
        }
    }
    let (rows, rng) = (&mut Vec::from_iter(0..cells.len() as u32), &mut Rng::new(0, 0));
    grower.grow(&mut GrowerInput { bins, rows, cells: &cells, constraints, rng });
}

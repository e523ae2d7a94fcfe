//! The fold of each row in memory.

use super::fold_plan::{FoldPlan, FoldRows};
use super::params::{MAX_FOLD_FRACTION, MAX_UNVALIDATED_FRACTION, N_FOLDS, N_SUBFOLDS};
use crate::error::{Error, Result};
use crate::rng::Rng;

#[derive(Clone)]
pub struct Folds {
    /// One per row.
    pub subfolds: Vec<u8>,
    pub n_folds: usize,
    /// Whether rows are grouped, which invalidates leave-one-out estimates.
    pub is_grouped: bool,
    /// For each class, a bit set of the folds that contain it.
    class_folds: Vec<u16>,
}

impl Folds {
    /// With `pass_keys`, rows get the subfolds that passes give them.
    pub fn new(
        plan: &dyn FoldPlan,
        data: FoldRows,
        pass_keys: Option<&[u64]>,
        rng: &mut Rng,
    ) -> Result<Self> {
        let (rows, classes, is_grouped) = (|| data.iter_indices(), data.classes, plan.is_grouped());
        // With few groups, hashing can leave a fold empty.
        let fills_every_fold = |subfolds: &Vec<u8>| {
            let folds = rows()
                .fold(0u16, |folds, row| folds | 1 << Self::fold_of_subfold(subfolds[row].into()));
            folds.count_ones() == N_FOLDS as u32
        };
        let hashed =
            pass_keys.map(|keys| keys.iter().map(|&key| plan.assign_subfold(key)).collect());
        let subfolds =
            hashed.filter(fills_every_fold).unwrap_or_else(|| plan.assign_subfolds(data, rng));
        let count = N_FOLDS.min(1 + usize::from(subfolds.iter().copied().max().unwrap_or(0)));
        let mut fold_sizes = [0.0; N_FOLDS];
        rows().for_each(|row| fold_sizes[Self::fold_of_subfold(subfolds[row].into())] += 1.0);
        let (n_rows, largest) = (rows().count() as f64, fold_sizes.into_iter().fold(0.0, f64::max));

        if is_grouped && largest > MAX_FOLD_FRACTION * n_rows {
            return Err(Error::Data(format!(
                "groups puts {largest} of {n_rows} rows in one group or fold, above the maximum \
                 fraction {}, which leaves too few to train on; omit groups, or use smaller groups",
                MAX_FOLD_FRACTION
            )));
        }
        let class_folds = vec![0; data.n_classes()];
        let mut folds = Self { subfolds, n_folds: count.max(2), is_grouped, class_folds };
        rows().for_each(|row| folds.class_folds[classes[row]] |= 1 << folds.fold_of_row(row));
        let excluded: Vec<_> =
            rows().filter(|&row| !folds.is_class_held_out(classes[row])).collect();
        if is_grouped && excluded.len() as f64 > MAX_UNVALIDATED_FRACTION * n_rows {
            return Err(Error::Data(format!(
                "groups puts all the rows of a class in one group or fold (class index {}), so {} \
                 of {n_rows} rows cannot be validated, above the maximum fraction {}; omit groups, \
                 or use smaller groups",
                classes[excluded[0]],
                excluded.len(),
                MAX_UNVALIDATED_FRACTION
            )));
        }
        Ok(folds)
    }

    pub fn n_classes(&self) -> usize {
        self.class_folds.len()
    }

    #[inline]
    pub fn fold_of_subfold(subfold: usize) -> usize {
        subfold % N_FOLDS
    }

    #[inline]
    pub fn fold_of_row(&self, row: usize) -> usize {
        Self::fold_of_subfold(self.subfolds[row].into())
    }

    /// A class that occurs in only one fold is never held out, since a model trained without it is
    /// not representative. Its rows get in-sample scores.
    #[inline]
    pub fn is_class_held_out(&self, class: usize) -> bool {
        self.class_folds[class].count_ones() > 1
    }
}

/// A bit set of subfolds.
#[derive(Clone, Copy, PartialEq)]
pub struct SubfoldSet(pub u16);

impl SubfoldSet {
    pub const NONE: Self = Self(0);

    pub fn with_subfold(self, subfold: usize) -> Self {
        Self(self.0 | 1 << subfold)
    }

    pub fn with_fold(self, fold: usize) -> Self {
        (0..N_SUBFOLDS)
            .filter(|&subfold| Folds::fold_of_subfold(subfold) == fold)
            .fold(self, Self::with_subfold)
    }
}

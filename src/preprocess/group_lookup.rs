//! A value for each group of rows, where a group is one combination of values of the key columns.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// With these limits, a group's key is exact as a float64.
pub const MAX_KEY_COLUMNS: usize = 3;
pub const MAX_KEY_VALUES: u32 = 1 << 17;

/// A categorical column, or a numeric column of a few consecutive integers.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct KeyColumn {
    pub column: usize,
    pub first_value: f64,
    pub n_values: u32,
}

impl KeyColumn {
    /// `None` if `cell` is missing or out of range.
    #[inline(always)]
    pub fn find_index(&self, cell: f64) -> Option<u32> {
        let offset = cell - self.first_value;
        (offset >= 0.0 && offset < f64::from(self.n_values)).then_some(offset as u32)
    }
}

/// The mixed-radix number of the key columns' indices, with the first as the highest digit.
#[inline(always)]
pub fn compute_group_key(keys: &[KeyColumn], get_cell: &impl Fn(usize) -> f64) -> Option<u64> {
    keys.iter().try_fold(0, |total, key| {
        Some(total * u64::from(key.n_values) + u64::from(key.find_index(get_cell(key.column))?))
    })
}

/// What a lookup's values are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum LookupKind {
    /// Category codes, by descending frequency.
    Cross,
    /// The mean of this column.
    Mean(usize),
    /// The slope of the target on this column.
    Slope(usize),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GroupLookup {
    pub kind: LookupKind,
    pub keys: Vec<KeyColumn>,
    /// Maps a [group key](compute_group_key) to an index in `values`. Empty until it is fitted.
    pub indices: FxHashMap<u64, u32>,
    pub values: Vec<f64>,
    /// If `values` depend on the targets: for each subfold, the values fitted without it. Not saved.
    pub cross_fitted: Vec<Vec<f64>>,
}

impl GroupLookup {
    /// A lookup without groups.
    pub fn new(kind: LookupKind, keys: Vec<KeyColumn>) -> Self {
        let (indices, values, cross_fitted) = Default::default();
        Self { kind, keys, indices, values, cross_fitted }
    }

    pub fn n_groups(&self) -> usize {
        self.values.len()
    }

    /// NaN for a row of no known group.
    pub fn evaluate(&self, get_cell: &impl Fn(usize) -> f64, subfold: Option<u8>) -> f64 {
        let values = subfold.and_then(|subfold| self.cross_fitted.get(usize::from(subfold)));
        compute_group_key(&self.keys, get_cell)
            .and_then(|key| self.indices.get(&key))
            .map_or(f64::NAN, |&index| values.unwrap_or(&self.values)[index as usize])
    }
}

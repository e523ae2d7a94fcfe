//! The inputs that each column expands to.

use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::data::{MonotonicConstraints, Source, Table, check_class_count, to_category_index};
use crate::error::{Error, Result, check_size};
use crate::linalg::RowsMut;

/// An input that maps each category of `column` to a number, such as its target encoding.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CategoryLookup {
    pub column: usize,
    /// One value per [category index](to_category_index).
    pub values: Vec<f32>,
}

/// The order of the inputs: the columns (numeric or one-hot encoded), then the missing indicators,
/// then the category lookups.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FeatureLayout {
    /// The number of one-hot inputs of each column; 0 for a numeric column.
    pub levels: Vec<u32>,
    /// The columns that have a missing indicator.
    pub indicator_columns: Vec<u32>,
    pub lookups: Vec<CategoryLookup>,
    /// Numeric columns, each with a value that counts as missing.
    pub sentinels: Vec<(u32, f64)>,
}

impl FeatureLayout {
    /// A layout without missing indicators or category lookups.
    pub fn from_levels(levels: &[u32]) -> Self {
        Self {
            levels: levels.to_vec(),
            indicator_columns: Vec::new(),
            lookups: Vec::new(),
            sentinels: Vec::new(),
        }
    }

    /// Returns this layout if every class of `source` has a row and the size limits hold.
    pub fn validate(self, source: Source) -> Result<Self> {
        source.check_class_rows()?;
        validate_layout_size(self, source.n_classes())
    }

    pub fn n_inputs(&self) -> usize {
        let base_inputs: usize = self.levels.iter().map(|&levels| levels.max(1) as usize).sum();
        base_inputs + self.indicator_columns.len() + self.lookups.len()
    }

    /// The source column of each input.
    pub fn source_columns(&self) -> impl Iterator<Item = usize> {
        let repeat = |(column, &levels): (usize, &u32)| (0..levels.max(1)).map(move |_| column);
        let indicators = self.indicator_columns.iter().map(|&column| column as usize);
        let lookups = self.lookups.iter().map(|lookup| lookup.column);
        self.levels.iter().enumerate().flat_map(repeat).chain(indicators).chain(lookups)
    }

    /// The inputs that are the value of a constrained column, each with its direction. Missing
    /// indicators are constant over a column's values, so they are free.
    pub fn list_constrained_inputs(&self, constraints: &MonotonicConstraints) -> Vec<(usize, i8)> {
        let n_values = self.n_inputs() - self.indicator_columns.len() - self.lookups.len();
        let directions =
            self.source_columns().take(n_values).map(|column| constraints.get_direction(column));
        directions.enumerate().filter(|&(_, direction)| direction != 0).collect()
    }

    /// Reads the rows at `indices` as unscaled inputs. Missing values stay NaN.
    pub fn read_inputs(
        &self,
        table: &dyn Table,
        indices: impl Iterator<Item = usize>,
        out: RowsMut<f64>,
    ) -> Result<()> {
        let (n_columns, n_inputs) = (self.levels.len(), out.as_view().width());
        let has_categories = self.levels.iter().fold(0, |any, levels| any | levels) > 0;
        let mut codes = vec![0.0; if has_categories { n_columns } else { 0 }];
        for (index, inputs) in indices.zip(out.iter()) {
            let (inputs, lookups) = inputs[..n_inputs].split_at_mut(n_inputs - self.lookups.len());
            let (inputs, indicators) =
                inputs.split_at_mut(inputs.len() - self.indicator_columns.len());
            let row = if has_categories { &mut codes[..] } else { &mut *inputs };
            table.read_row(index, row)?;
            for &(column, sentinel) in &self.sentinels {
                if row[column as usize] == sentinel {
                    row[column as usize] = f64::NAN;
                }
            }
            if has_categories {
                self.encode_one_hot(&codes, inputs);
            }
            let row = if has_categories { &codes[..] } else { &*inputs };
            for (indicator, &column) in indicators.iter_mut().zip(&self.indicator_columns) {
                *indicator = f64::from(row[column as usize].is_nan());
            }
            for (input, CategoryLookup { column, values }) in izip!(lookups, &self.lookups) {
                *input = values[to_category_index(row[*column], values.len())].into();
            }
        }
        Ok(())
    }

    fn encode_one_hot(&self, row: &[f64], inputs: &mut [f64]) {
        inputs.fill(0.0);
        let mut offset = 0;
        for (&value, &levels) in row.iter().zip(&self.levels) {
            if levels == 0 {
                inputs[offset] = value;
            } else if value.is_nan() {
                inputs[offset..][..levels as usize].fill(value);
            } else if (0.0..f64::from(levels)).contains(&value) {
                inputs[offset + value as usize] = 1.0;
            }
            offset += levels.max(1) as usize;
        }
    }
}

/// The maximum number of inputs after one-hot encoding.
pub const MAX_INPUTS: usize = 1 << 18;
/// The maximum of classes x inputs; the network holds three f64 matrices of this size.
const MAX_WEIGHTS: usize = 1 << 23;

/// Returns `layout` if it is within the size limits of a network.
pub fn validate_layout_size(layout: FeatureLayout, n_classes: usize) -> Result<FeatureLayout> {
    check_class_count(n_classes)?;
    let n_inputs = layout.n_inputs();
    if n_inputs == 0 {
        return Err(Error::Data("the table has no columns".into()));
    }
    let advice = "select or combine columns first";
    check_size("the number of inputs", n_inputs, MAX_INPUTS, advice)?;
    check_size("classes x inputs", n_classes * n_inputs, MAX_WEIGHTS, advice)?;
    Ok(layout)
}

//! The terms of a linear model of raw columns.

use crate::data::ColumnSelection;
use crate::math::{asinh, max, min};

/// How one column becomes terms.
#[derive(Debug, Clone, Copy)]
pub struct LinearColumn {
    pub column: usize,
    /// A categorical column has an indicator term for each of its first codes; 0 if numeric.
    pub n_codes: u32,
    /// A numeric column has one term, `asinh((value - center) * scale)`, with the value clipped to
    /// `low..=high`. The term is 0 for a missing value or the `sentinel`.
    pub center: f64,
    pub scale: f64,
    pub low: f64,
    pub high: f64,
    pub sentinel: f64,
}

impl LinearColumn {
    pub const NO_SENTINEL: f64 = f64::MAX;

    pub fn n_terms(&self) -> usize {
        self.n_codes.max(1) as usize
    }

    /// The offset and the value of the one term that may be nonzero.
    #[inline(always)]
    pub fn encode_value(&self, value: f64) -> (usize, f64) {
        if self.n_codes > 0 {
            let is_known = (0.0..f64::from(self.n_codes)).contains(&value);
            return if is_known { (value as usize, 1.0) } else { (0, 0.0) };
        }
        if value.is_nan() || value == self.sentinel {
            return (0, 0.0);
        }
        // Halving first prevents overflow in the difference.
        let half = 0.5 * min(max(value, self.low), self.high) - 0.5 * self.center;
        (0, asinh::<pulp::Scalar>((half * self.scale * 2.0).clamp(-1e12, 1e12)))
    }
}

/// The terms of some of a table's columns.
#[derive(Debug, Clone)]
pub struct LinearTerms {
    /// In ascending order.
    pub columns: Vec<LinearColumn>,
    /// For each of `columns`, its first term, and that term's value where the column is 0.
    pub origins: Vec<(usize, f64)>,
    /// For each column of the table, its index in `columns`.
    indices: Vec<Option<u32>>,
    pub n_terms: usize,
}

impl LinearTerms {
    pub fn new(columns: Vec<LinearColumn>, n_columns: usize) -> Self {
        let (mut origins, mut n_terms) = (Vec::new(), 0);
        for column in &columns {
            origins.push((n_terms, column.encode_value(0.0).1));
            n_terms += column.n_terms();
        }
        let indices =
            ColumnSelection::new(columns.iter().map(|each| each.column).collect(), n_columns)
                .indices;
        Self { columns, origins, indices, n_terms }
    }

    /// Calls `visit` with the column, the term and the change of each term that differs from its
    /// value in a row of zeros.
    #[inline(always)]
    pub fn visit_deltas(
        &self,
        nonzeros: impl Iterator<Item = (usize, f64)>,
        mut visit: impl FnMut(usize, usize, f64),
    ) {
        for (column, value) in nonzeros {
            // Constructed columns may follow those that the terms were fitted to.
            let Some(&Some(index)) = self.indices.get(column) else { continue };
            let (first, origin) = self.origins[index as usize];
            match self.columns[index as usize].encode_value(value) {
                (0, term) => visit(column, first, term - origin),
                (offset, term) => {
                    visit(column, first, -origin);
                    visit(column, first + offset, term);
                }
            }
        }
    }
}

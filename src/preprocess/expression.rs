//! The formula of a constructed feature.

use serde::{Deserialize, Serialize};

use super::group_lookup::{GroupLookup, LookupKind};

/// The discriminants are part of the file format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl Operator {
    pub const ALL: [Self; 4] = [Self::Add, Self::Subtract, Self::Multiply, Self::Divide];

    /// Division by zero and overflow give NaN, which is a missing value.
    #[inline(always)]
    pub fn apply(self, left: f64, right: f64) -> f64 {
        let value = match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
        };
        if value.abs() < f64::INFINITY { value } else { f64::NAN }
    }

    /// The expression `left self right`.
    pub fn combine(self, left: Expression, right: Expression) -> Expression {
        Expression::Binary(self, Box::new([left, right]))
    }
}

/// A function of one row. It is missing if any of its operands is.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Expression {
    Column(usize),
    Constant(f64),
    Binary(Operator, Box<[Self; 2]>),
    Lookup(Box<GroupLookup>),
}

impl Expression {
    /// `subfold` is that of a training row, whose cross-fitted lookups exclude it.
    pub fn evaluate(&self, get_cell: &impl Fn(usize) -> f64, subfold: Option<u8>) -> f64 {
        match self {
            Self::Column(column) => get_cell(*column),
            Self::Constant(value) => *value,
            Self::Binary(operator, operands) => operator.apply(
                operands[0].evaluate(get_cell, subfold),
                operands[1].evaluate(get_cell, subfold),
            ),
            Self::Lookup(lookup) => lookup.evaluate(get_cell, subfold),
        }
    }

    /// Calls `visit` on each node, in postfix order.
    pub fn visit_nodes<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        if let Self::Binary(_, operands) = self {
            operands.iter().for_each(|operand| operand.visit_nodes(visit));
        }
        visit(self);
    }

    /// The distinct columns that the value depends on, in ascending order.
    pub fn list_columns(&self) -> Vec<usize> {
        let mut columns = Vec::new();
        self.visit_nodes(&mut |node| match node {
            Self::Column(column) => columns.push(*column),
            Self::Lookup(lookup) => columns.extend(lookup.keys.iter().map(|key| key.column)),
            Self::Constant(_) | Self::Binary(..) => {}
        });
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// Replaces each column index by `map` of it.
    pub fn remap_columns(&mut self, map: &impl Fn(usize) -> usize) {
        match self {
            Self::Column(column) => *column = map(*column),
            Self::Constant(_) => {}
            Self::Binary(_, operands) => {
                operands.iter_mut().for_each(|each| each.remap_columns(map))
            }
            Self::Lookup(lookup) => {
                lookup.keys.iter_mut().for_each(|key| key.column = map(key.column));
                if let LookupKind::Mean(column) | LookupKind::Slope(column) = &mut lookup.kind {
                    *column = map(*column);
                }
            }
        }
    }

    /// The number of category codes of a cross, or 0 if the value is numeric.
    pub fn count_levels(&self) -> u32 {
        match self {
            Self::Lookup(lookup) if lookup.kind == LookupKind::Cross => lookup.n_groups() as u32,
            _ => 0,
        }
    }
}

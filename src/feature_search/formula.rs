//! Builds and compares formulas, which are expressions whose lookups are not fitted yet.

use super::columns::SearchColumns;
use crate::preprocess::Expression::{Binary, Column, Constant, Lookup};
use crate::preprocess::Operator::{Add, Divide, Multiply, Subtract};
use crate::preprocess::{Expression, GroupLookup, KeyColumn, LookupKind};
use crate::rng::hash_u64;

pub fn make_lookup(kind: LookupKind, mut keys: Vec<KeyColumn>) -> Expression {
    keys.sort_by_key(|key| key.column);
    keys.dedup();
    Lookup(GroupLookup::new(kind, keys).into())
}

/// `column - mean(column by keys)`.
pub fn make_deviation(column: usize, keys: Vec<KeyColumn>) -> Expression {
    Subtract.combine(Column(column), make_lookup(LookupKind::Mean(column), keys))
}

/// `left + coefficient * right`, with a positive constant of two significant digits, or none.
pub fn make_sum(left: Expression, coefficient: f64, right: Expression) -> Expression {
    let (operator, size) = (if coefficient < 0.0 { Subtract } else { Add }, coefficient.abs());
    match round_to_precision(size, size / 10.0) {
        size if size == 1.0 || !size.is_normal() => operator.combine(left, right),
        size => operator.combine(left, Multiply.combine(Constant(size), right)),
    }
}

/// `operand - center`, with `center` rounded to about a tenth of `spread`.
pub fn make_centered(operand: Expression, center: f64, spread: f64) -> Expression {
    match round_to_precision(center, spread / 3.0) {
        center if !center.is_normal() => operand,
        center if center < 0.0 => Add.combine(operand, Constant(-center)),
        center => Subtract.combine(operand, Constant(center)),
    }
}

/// The product of the operands' deviations from their centers.
pub fn make_interaction(columns: &SearchColumns, operands: [Expression; 2]) -> Expression {
    let [left, right] = operands.map(|operand| {
        let summary = columns.summarize(&operand);
        make_centered(operand, summary.center, summary.spread)
    });
    Multiply.combine(left, right)
}

/// Rounds to the largest power of ten up to `precision`, so that the result prints briefly.
fn round_to_precision(value: f64, precision: f64) -> f64 {
    let exponent = precision.log10().floor() as i32;
    let power = 10f64.powi(exponent.saturating_abs());
    if exponent < 0 { (value * power).round() / power } else { (value / power).round() * power }
}

/// Whether the formula can be an operand of arithmetic.
pub fn is_numeric(formula: &Expression) -> bool {
    !matches!(formula, Lookup(lookup) if !matches!(lookup.kind, LookupKind::Mean(_)))
}

/// The length of a formula. A constant counts as half a column.
pub fn count_operands(formula: &Expression) -> f32 {
    match formula {
        Column(_) => 1.0,
        Constant(_) => 0.5,
        Binary(_, operands) => operands.iter().map(count_operands).sum(),
        Lookup(lookup) => lookup.keys.len() as f32,
    }
}

/// A hash that ignores the order of commutative operands.
pub fn hash_formula(formula: &Expression) -> u64 {
    let mix = |hash: u64, value: u64| hash_u64(hash.wrapping_mul(31).wrapping_add(value));
    match formula {
        Column(column) => mix(1 << 40, *column as u64),
        Constant(value) => mix(2 << 40, value.to_bits()),
        Binary(operator, operands) => {
            let mut hashes = operands.each_ref().map(hash_formula);
            if !matches!(operator, Subtract | Divide) {
                hashes.sort_unstable();
            }
            hashes.into_iter().fold(*operator as u64, mix)
        }
        Lookup(lookup) => {
            let kind = match lookup.kind {
                LookupKind::Cross => 3 << 40,
                LookupKind::Mean(column) => mix(4 << 40, column as u64),
                LookupKind::Slope(column) => mix(5 << 40, column as u64),
            };
            lookup.keys.iter().map(|key| key.column as u64).fold(kind, mix)
        }
    }
}

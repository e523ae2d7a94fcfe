//! Crossover and mutation of formulas.

use itertools::Itertools;

use super::columns::SearchColumns;
use super::formula::{
    count_operands, is_numeric, make_centered, make_deviation, make_lookup, make_sum,
};
use super::params::MAX_OPERANDS;
use super::screen::{Vocabulary, is_far_from_zero};
use crate::preprocess::Expression::{Binary, Column, Constant, Lookup};
use crate::preprocess::Operator::{Add, Divide, Multiply, Subtract};
use crate::preprocess::{Expression, KeyColumn, LookupKind, MAX_KEY_COLUMNS};
use crate::rng::Rng;

/// Each method returns `None` if its random choices do not apply.
pub struct Breeder<'a> {
    pub columns: &'a SearchColumns<'a>,
    pub vocabulary: &'a Vocabulary,
    pub rng: &'a mut Rng,
}

/// Whether a formula is short enough, repeats no column, and is more than a function of one.
pub fn is_viable(formula: &Expression) -> bool {
    let is_valid = match formula {
        Lookup(lookup) => match lookup.kind {
            LookupKind::Cross => lookup.keys.len() > 1,
            LookupKind::Mean(column) | LookupKind::Slope(column) => {
                lookup.keys.iter().all(|key| key.column != column)
            }
        },
        _ => {
            let mut columns = Vec::new();
            formula.visit_nodes(&mut |node| {
                if let Column(column) = node {
                    columns.push(*column);
                }
            });
            columns.iter().all_unique() && formula.list_columns().len() > 1
        }
    };
    is_valid && count_operands(formula) <= MAX_OPERANDS
}

/// Splits `coefficient * operand`.
fn split_coefficient(formula: &Expression) -> (f64, &Expression) {
    match formula {
        Binary(Multiply, operands) if let [Constant(value), operand] = &**operands => {
            (*value, operand)
        }
        _ => (1.0, formula),
    }
}

impl Breeder<'_> {
    pub fn draw_chance(&mut self, probability: f64) -> bool {
        self.rng.next_f64() < probability
    }

    /// Prefers the first of `items`.
    fn draw_ranked<T: Copy>(&mut self, items: &[T]) -> Option<T> {
        items.get((self.rng.next_f64().powi(2) * items.len() as f64) as usize).copied()
    }

    fn draw_column(&mut self) -> Option<usize> {
        self.draw_ranked(&self.vocabulary.numeric)
    }

    fn draw_key(&mut self) -> Option<KeyColumn> {
        self.draw_ranked(&self.vocabulary.keys)
    }

    /// A column, or sometimes its group mean.
    fn draw_operand(&mut self) -> Option<Expression> {
        let column = self.draw_column()?;
        Some(match self.draw_key() {
            Some(key) if key.column != column && self.draw_chance(0.1) => {
                make_lookup(LookupKind::Mean(column), vec![key])
            }
            _ => Column(column),
        })
    }

    /// A formula that does not depend on the population.
    pub fn draw_formula(&mut self) -> Option<Expression> {
        let mut formula = match self.rng.next_index(8) {
            0 | 1 => make_lookup(LookupKind::Cross, vec![self.draw_key()?, self.draw_key()?]),
            2 => make_deviation(self.draw_column()?, vec![self.draw_key()?]),
            3 => make_lookup(LookupKind::Slope(self.draw_column()?), vec![self.draw_key()?]),
            _ => {
                let (left, right) = (self.draw_operand()?, self.draw_operand()?);
                self.combine(left, right)
            }
        };
        while self.draw_chance(0.5) {
            formula = self.extend(&formula)?;
        }
        Some(formula)
    }

    /// Joins two operands by a random operator.
    fn combine(&mut self, left: Expression, right: Expression) -> Expression {
        let has_zero = |operand: &Expression| match operand {
            Column(column) => !is_far_from_zero(&self.columns.ranges[*column]),
            _ => true,
        };
        let n_choices = if has_zero(&left) && has_zero(&right) { 10 } else { 6 };
        match self.rng.next_index(n_choices) {
            6 | 7 => Divide.combine(left, right),
            8 | 9 => Multiply.combine(left, right),
            choice => {
                let sign = if choice % 2 == 0 { 1.0 } else { -1.0 };
                let ratio =
                    self.columns.summarize(&left).spread / self.columns.summarize(&right).spread;
                let size = match choice < 2 && ratio.max(1.0 / ratio) < 8.0 {
                    true => 1.0,
                    false => ratio * 0.6 * 2f64.powf(self.rng.next_signed()),
                };
                make_sum(left, sign * size, right)
            }
        }
    }

    /// Replaces a random subtree, most often the whole formula, by `edit` of it.
    fn edit_subtree(
        &mut self,
        formula: &Expression,
        edit: impl FnOnce(&mut Self, &Expression) -> Option<Expression>,
    ) -> Option<Expression> {
        let Binary(operator, operands) = formula else { return edit(self, formula) };
        let has_coefficient = matches!(operands[0], Constant(_));
        if !has_coefficient && self.draw_chance(0.7) {
            return edit(self, formula);
        }
        let side = match &operands[1] {
            Constant(_) => 0,
            _ if has_coefficient => 1,
            _ => self.rng.next_index(2),
        };
        let mut operands = operands.clone();
        operands[side] = self.edit_subtree(&operands[side], edit)?;
        Some(Binary(*operator, operands))
    }

    /// Adds an operand, or a key column.
    fn extend(&mut self, formula: &Expression) -> Option<Expression> {
        self.edit_subtree(formula, |this, subtree| match subtree {
            Lookup(lookup) if !is_numeric(subtree) || this.draw_chance(0.5) => {
                let keys = [&lookup.keys[..], &[this.draw_key()?]].concat();
                (keys.len() <= MAX_KEY_COLUMNS).then(|| make_lookup(lookup.kind, keys))
            }
            _ => {
                let operand = this.draw_operand()?;
                Some(this.combine(subtree.clone(), operand))
            }
        })
    }

    /// Removes an operand, or a key column.
    fn prune(&mut self, formula: &Expression) -> Option<Expression> {
        self.edit_subtree(formula, |this, subtree| match subtree {
            Binary(_, operands) => {
                let side =
                    if matches!(operands[1], Constant(_)) { 0 } else { this.rng.next_index(2) };
                Some(split_coefficient(&operands[side]).1.clone())
            }
            Lookup(lookup) if lookup.keys.len() > 1 => {
                let mut keys = lookup.keys.clone();
                keys.remove(this.rng.next_index(keys.len()));
                Some(make_lookup(lookup.kind, keys))
            }
            _ => None,
        })
    }

    /// Changes the coefficient of a sum, or a center.
    fn perturb(&mut self, formula: &Expression) -> Option<Expression> {
        self.edit_subtree(formula, |this, subtree| {
            let Binary(operator @ (Add | Subtract), operands) = subtree else { return None };
            let (sign, noise) = (if *operator == Add { 1.0 } else { -1.0 }, this.rng.next_signed());
            let left = operands[0].clone();
            Some(match split_coefficient(&operands[1]) {
                (_, Constant(offset)) => {
                    let spread = this.columns.summarize(&left).spread;
                    make_centered(left, 0.3 * noise * spread - sign * offset, spread)
                }
                (size, right) => make_sum(left, sign * size * 1.7f64.powf(noise), right.clone()),
            })
        })
    }

    pub fn mutate(&mut self, formula: &Expression) -> Option<Expression> {
        match self.rng.next_index(10) {
            0..5 => self.extend(formula),
            5 => self.prune(formula),
            6 | 7 => self.prune(formula).and_then(|pruned| self.extend(&pruned)),
            _ => self.perturb(formula),
        }
    }

    /// Joins `parent` with a part of `mate`, or gives one parent's lookup the other's keys.
    pub fn cross(&mut self, parent: &Expression, mate: &Expression) -> Option<Expression> {
        match (parent, mate) {
            _ if is_numeric(parent) && is_numeric(mate) => {
                let part = if self.draw_chance(0.5) { self.prune(mate)? } else { mate.clone() };
                Some(self.combine(parent.clone(), part))
            }
            (Lookup(parent), Lookup(mate)) => {
                let keys = [&parent.keys[..], &[self.draw_ranked(&mate.keys)?]].concat();
                (keys.len() <= MAX_KEY_COLUMNS).then(|| make_lookup(parent.kind, keys))
            }
            (Lookup(lookup), other) | (other, Lookup(lookup)) => {
                let column = self.draw_ranked(&other.list_columns())?;
                let is_numeric = self.vocabulary.numeric.contains(&column);
                is_numeric.then(|| make_deviation(column, lookup.keys.clone()))
            }
            _ => None,
        }
    }
}

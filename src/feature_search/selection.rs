//! Greedy forward selection of the formulas that the confirmation rows confirm.

use rustc_hash::FxHashSet;

use super::columns::SearchColumns;
use super::formula::{hash_formula, is_numeric};
use super::params::{
    MAX_TESTS_PER_ROUND, MIN_FINAL_Z_FRACTION, MIN_FINAL_Z_SCORE, MIN_TESTED_FITNESS, MIN_Z_SCORES,
};
use super::sample::SearchRow;
use super::scoring::{BinModel, Individual, Scorer};
use crate::preprocess::Expression;

pub struct SelectedFormula {
    pub formula: Expression,
    /// On the confirmation rows.
    pub loss_decrease: f32,
}

pub struct Selector<'a> {
    columns: &'a SearchColumns<'a>,
    /// The selection rows, then the confirmation rows, less the confirmed formulas' effects.
    rows: Vec<SearchRow>,
    n_selection_rows: usize,
    /// The hashes of the formulas that have been tested.
    tested: FxHashSet<u64>,
    /// Scores on the selection rows.
    pub scorer: Scorer,
    pub selected: Vec<SelectedFormula>,
}

impl<'a> Selector<'a> {
    pub fn new(
        columns: &'a SearchColumns<'a>,
        rows: Vec<SearchRow>,
        n_selection_rows: usize,
    ) -> Self {
        let (scorer, tested) = (Scorer::new(&rows[..n_selection_rows]), FxHashSet::default());
        Self { columns, rows, n_selection_rows, tested, scorer, selected: Vec::new() }
    }

    /// Tests the fittest of the sorted `population`, and returns how many are confirmed.
    pub fn test_formulas(&mut self, population: &[Individual], max_selected: usize) -> usize {
        let (mut n_confirmed, mut n_failed) = (0, 0);
        for Individual { formula, fitness } in population {
            if self.selected.len() == max_selected
                || n_confirmed.max(n_failed) == MAX_TESTS_PER_ROUND
                || *fitness < MIN_TESTED_FITNESS
            {
                break;
            }
            let is_redundant = n_confirmed > 0
                && self.scorer.compute_fitness(self.columns, formula) < 0.5 * fitness;
            if !is_redundant && self.tested.insert(hash_formula(formula)) {
                *if self.test_formula(formula) { &mut n_confirmed } else { &mut n_failed } += 1;
            }
        }
        n_confirmed
    }

    /// If `formula` is confirmed, subtracts its effect, and selects it unless the baseline learns
    /// that effect better. Returns whether it is confirmed.
    fn test_formula(&mut self, formula: &Expression) -> bool {
        let (bins, start) =
            (&self.columns.assign_bins(formula, self.rows.len()), self.n_selection_rows);
        let model = BinModel::fit(bins, &self.rows[..start]);
        let early = model.confirm(&self.rows, start, |row| row.negative_gradients);
        let is_confirmed = early.z_score > MIN_Z_SCORES[self.selected.len().min(1)];
        if !is_confirmed {
            return false;
        }
        let min_final = MIN_FINAL_Z_SCORE.max(MIN_FINAL_Z_FRACTION * early.z_score);
        if is_numeric(formula)
            || model.confirm(&self.rows, start, |row| row.final_gradients).z_score > min_final
        {
            self.selected.push(SelectedFormula {
                formula: formula.clone(),
                loss_decrease: early.loss_decrease,
            });
        }
        BinModel::fit(bins, &self.rows).subtract_from(&mut self.rows);
        self.scorer = Scorer::new(&self.rows[..start]);
        true
    }
}

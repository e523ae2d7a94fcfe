//! The steps of the search: screen the pairs, then evolve and confirm formulas in rounds. Each round
//! sees the gradients that the formulas of the earlier rounds leave.

use itertools::Itertools;

use super::breeding::Breeder;
use super::columns::SearchColumns;
use super::config::FeatureSearchConfig;
use super::evolution::evolve_formulas;
use super::formula::hash_formula;
use super::lookups::fit_lookups;
use super::params::{
    FIRST_STAGE_ROWS, MAX_ROWS, MAX_SAMPLE_VALUES, MIN_ESTIMATED_DECREASE, MIN_ROWS,
    SCREEN_WORK_PER_ROW,
};
use super::sample::{BaselineFit, PrioritySample, compute_search_rows};
use super::screen::{ScreenBudget, Vocabulary, screen_pairs};
use super::selection::Selector;
use super::split::Losses;
use crate::error::Result;
use crate::parallel::Runner;
use crate::preprocess::Expression;
use crate::rng::Rng;

pub struct SearchResult {
    /// By descending decrease in the loss of the confirmation rows.
    pub expressions: Vec<Expression>,
    /// For each round, each generation's best and mean fitness.
    pub histories: Vec<Vec<[f64; 2]>>,
}

impl Default for SearchResult {
    /// The history of no search is one generation without any gain.
    fn default() -> Self {
        Self { expressions: Vec::new(), histories: vec![vec![[0.0; 2]]] }
    }
}

/// Finds formulas that predict the errors of `baseline`, also on rows that did not select them.
pub fn search_features(
    baseline: BaselineFit,
    config: &FeatureSearchConfig,
    effort: f64,
    seed: u64,
    runner: &Runner,
) -> Result<SearchResult> {
    let (n_rows, n_columns) = (baseline.scaled_sample.n_rows(), baseline.column_ranges.len());
    if n_rows < MIN_ROWS || n_columns < 2 {
        return Ok(SearchResult::default());
    }
    let (all_rows, rng) = (compute_search_rows(baseline), &mut Rng::new(seed, 2 << 32));
    let max_rows = ((MAX_ROWS * effort.sqrt()) as usize).min(MAX_SAMPLE_VALUES / (2 * n_columns));
    let [selection, confirmation] = [false, true].map(|is_confirmation| {
        let rows = all_rows.iter().filter(|row| row.is_confirmation == is_confirmation);
        PrioritySample::new(rows.copied(), max_rows, rng)
    });
    let n_selection_rows = selection.rows.len();
    if n_selection_rows.min(confirmation.rows.len()) < MIN_ROWS / 8 {
        return Ok(SearchResult::default());
    }
    let rows = [&selection, &confirmation].map(|each| each.take_prefix(each.rows.len())).concat();
    let columns = &SearchColumns::new(baseline, &rows);

    // A fit's time grows more slowly than its rows, and also with its columns.
    let size = n_rows as f64
        * (4000.0 / n_rows as f64).min(1.0).powf(0.4)
        * (1.0 + n_columns as f64 / 100.0).min(4.0);
    let budget = ScreenBudget {
        work: (SCREEN_WORK_PER_ROW * size * effort) as usize,
        n_first_rows: if n_selection_rows < 2 * FIRST_STAGE_ROWS {
            n_selection_rows
        } else {
            FIRST_STAGE_ROWS
        },
        n_survivors: config.ga.population_size,
    };
    let vocabulary = &Vocabulary::new(columns, &rows[..budget.n_first_rows]);
    let mut population = screen_pairs(columns, vocabulary, &selection, budget, runner)?;
    if population.is_empty() {
        return Ok(SearchResult::default());
    }
    let pairs = Vec::from_iter(population.iter().map(|each| each.formula.clone()));

    let mut selector = Selector::new(columns, rows, n_selection_rows);
    let (breeder, mut histories) = (&mut Breeder { columns, vocabulary, rng }, Vec::new());
    loop {
        runner.begin_stage("evolving", config.ga.n_generations);
        histories.push(evolve_formulas(
            &mut population,
            &selector.scorer,
            breeder,
            config,
            runner,
        )?);
        let n_confirmed = selector.test_formulas(&population, config.max_features);
        let is_complete = selector.selected.len() == config.max_features;
        if n_confirmed == 0 || is_complete || histories.len() > 1 + config.max_features / 3 {
            break;
        }
        let formulas = population.into_iter().map(|each| each.formula).chain(pairs.clone());
        let formulas = formulas.unique_by(hash_formula).collect();
        population = selector.scorer.rank_formulas(columns, formulas, runner)?;
    }

    let mut selected = selector.selected;
    let decrease: f64 = selected.iter().map(|each| f64::from(each.loss_decrease)).sum();
    let compute_loss = || Losses::new(baseline.scaled_sample, baseline.scores).confirmation;
    if !selected.is_empty() && decrease < MIN_ESTIMATED_DECREASE / effort * compute_loss() {
        selected.clear();
    }
    selected.sort_by(|a, b| b.loss_decrease.total_cmp(&a.loss_decrease));
    let expressions =
        selected.iter().filter_map(|each| fit_lookups(&each.formula, baseline.sample, &all_rows));
    Ok(SearchResult { expressions: expressions.collect(), histories })
}

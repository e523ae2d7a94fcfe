//! Oversamples and upweights rare values, such as a predictive flag, that uniform sampling misses.

use itertools::izip;

use super::column_statistics::{CategorySums, ColumnRange, ColumnStatistics};
use super::params::{
    MAX_ONE_HOT_CATEGORIES, MAX_RARE_VALUE_FRACTION, RARE_VALUE_SAMPLED_ROWS,
    RARE_VALUE_WEIGHT_ROWS,
};
use crate::data::{RareValueRule, Table, rows_per_tile, split_range};
use crate::linalg::Block;
use crate::validation::N_SUBFOLDS;

/// Describes a sample of `n_sampled` of a table's `n_rows`.
#[derive(Clone, Copy)]
pub struct RareValueSampler<'a> {
    pub statistics: &'a ColumnStatistics,
    pub n_rows: usize,
    pub n_sampled: usize,
}

impl RareValueSampler<'_> {
    /// By column, the minimum sampling probabilities that keep enough rows of each rare value.
    pub fn build_sampling_rules(self) -> Vec<(usize, RareValueRule)> {
        self.build_rules(RARE_VALUE_SAMPLED_ROWS)
    }

    /// Each row's weight multiplier, which gives rare values enough weight against regularization.
    /// It depends only on the features, so the conditional distribution of the target is unchanged.
    pub fn compute_multipliers(self, table: &dyn Table) -> Vec<f32> {
        let (rules, mut factors) =
            (self.build_rules(RARE_VALUE_WEIGHT_ROWS), vec![1.0; table.n_rows()]);
        let columns: Vec<_> = rules.iter().map(|(column, _)| *column).collect();
        let rate = self.sampled_fraction();
        let mut values = Block::zeros(columns.len(), rows_per_tile(columns.len()));
        for rows in
            split_range(0..if rules.is_empty() { 0 } else { table.n_rows() }, values.width())
        {
            table.copy_columns(rows.clone(), &columns, values.view_mut());
            for ((_, rule), values) in rules.iter().zip(values.view().iter()) {
                for (factor, value) in factors[rows.clone()].iter_mut().zip(values) {
                    *factor = f32::max(*factor, (rule.probability(*value) / rate) as f32);
                }
            }
        }
        factors
    }

    fn sampled_fraction(self) -> f64 {
        self.n_sampled as f64 / self.n_rows as f64
    }

    fn build_rules(self, min_rows: f64) -> Vec<(usize, RareValueRule)> {
        if self.n_sampled >= self.n_rows {
            return Vec::new();
        }
        let probability = |rows: f64| {
            let is_rare = rows > 0.0 && rows * self.sampled_fraction() < min_rows;
            if is_rare { (min_rows / rows).min(1.0) } else { 0.0 }
        };
        // Each column's rule, and the expected number of rows that it adds.
        let build_rule = |(range, sums): (&ColumnRange, &CategorySums)| match sums.n_categories() {
            0 => {
                let ColumnRange { low, high, n_zeros, n_at_low, n_at_high, .. } = *range;
                let candidates = [(n_zeros, 0.0), (n_at_low, low), (n_at_high, high)];
                let most_frequent = candidates.into_iter().max_by_key(|(rows, _)| *rows);
                let (n_mode, mode) = most_frequent.expect("the array is not empty");
                let (n_other, n_missing) =
                    ((self.n_rows - range.n_missing - n_mode) as f64, range.n_missing as f64);
                let (other, missing) = (probability(n_other), probability(n_missing));
                let added = other * n_other + missing * n_missing;
                (RareValueRule::Numeric { mode, other, missing }, added)
            }
            n_categories if n_categories <= 2 + MAX_ONE_HOT_CATEGORIES as usize => {
                let levels = sums.values.chunks(N_SUBFOLDS * sums.width);
                let rows = levels.map(|level| level.iter().step_by(sums.width).sum::<f64>());
                let added = rows.clone().map(|rows| rows * probability(rows)).sum();
                (RareValueRule::Categorical(rows.map(probability).collect()), added)
            }
            _ => (RareValueRule::Categorical(Vec::new()), 0.0),
        };
        let ColumnStatistics { column_ranges, category_sums, .. } = self.statistics;
        let columns = izip!(column_ranges, category_sums).map(build_rule).enumerate();
        let mut columns: Vec<_> = columns.filter(|(_, (_, added))| *added > 0.0).collect();
        // If the budget is too small, as in a sparse table, prefer columns that add the fewest
        // rows.
        columns.sort_by(|a, b| a.1.1.total_cmp(&b.1.1));
        let mut budget = MAX_RARE_VALUE_FRACTION * self.n_sampled as f64;
        let take_within_budget = |(column, (rule, added))| {
            budget -= added;
            (budget >= 0.0).then_some((column, rule))
        };
        columns.into_iter().map_while(take_within_budget).collect()
    }
}

//! Cross-fitted target encoding: each category's mean target, shrunk toward the overall mean by
//! empirical Bayes.

use itertools::izip;

use super::binning::{BinnedFeature, Binning};
use super::column_statistics::CategorySums;
use super::params::PRIOR_ROWS;
use crate::linalg::Block;
use crate::validation::{N_SUBFOLDS, SubfoldSet};

/// The level pairs frequent enough for their own category index, which is 2 + the index in `keys`.
pub struct CategoryPair {
    pub partner: usize,
    /// The category indices in the column and in its partner.
    pub keys: Vec<[u32; 2]>,
}

/// The target encoding of one categorical column, or of a pair of columns.
pub struct TargetEncoding {
    pub column: usize,
    pub pair: Option<CategoryPair>,
    /// One per row.
    pub category_indices: Vec<u32>,
    /// (The weight, then each target sum minus its expected value) x (each subfold, then the
    /// total), by category index.
    pub sums: Block<f32>,
    /// For each target sum, the smoothing: the number of pseudo-rows at the global mean per level.
    pub prior_rows: Vec<f32>,
}

impl TargetEncoding {
    /// `scale` multiplies the weights. `target_std` is `None` for classification.
    pub fn new(
        column: usize,
        indices: Vec<u32>,
        raw_sums: &CategorySums,
        scale: f64,
        target_std: Option<f64>,
    ) -> Self {
        let (n_categories, width) = (raw_sums.n_categories(), raw_sums.width);
        let mut totals = vec![0.0; width];
        for value in raw_sums.values.chunks_exact(width) {
            totals.iter_mut().zip(value).for_each(|(total, sum)| *total += sum);
        }
        let mut sums = Block::zeros(width * (N_SUBFOLDS + 1), n_categories);
        for (offset, total) in totals.iter().enumerate() {
            let (mean, scale) = match offset {
                0 => (0.0, scale),
                _ => (total / totals[0], scale / target_std.unwrap_or(1.0).max(f64::MIN_POSITIVE)),
            };
            let mut overall = vec![0.0; n_categories];
            for subfold in 0..N_SUBFOLDS {
                let values = raw_sums.values[subfold * width..].chunks(N_SUBFOLDS * width);
                let row = sums.row_mut(offset * (N_SUBFOLDS + 1) + subfold);
                for (sum, overall, value) in izip!(row, &mut overall, values) {
                    *sum = ((value[offset] - mean * value[0]) * scale).clamp(-1e12, 1e12) as f32;
                    *overall += *sum;
                }
            }
            sums.row_mut(offset * (N_SUBFOLDS + 1) + N_SUBFOLDS)[..n_categories]
                .copy_from_slice(&overall);
        }
        let overall =
            |offset: usize| &sums.row(offset * (N_SUBFOLDS + 1) + N_SUBFOLDS)[..n_categories];
        let prior_rows = |offset: usize| {
            let fraction = totals[offset] / totals[0];
            let variance = if target_std.is_some() { 1.0 } else { fraction * (1.0 - fraction) };
            estimate_prior_rows(overall(0), overall(offset), variance)
        };
        let prior_rows = (1..width).map(prior_rows).collect();
        Self { column, pair: None, category_indices: indices, prior_rows, sums }
    }

    pub fn n_levels(&self) -> usize {
        self.sums.width() - 2
    }

    /// The number of means that each level has.
    pub fn n_means(&self) -> usize {
        self.prior_rows.len()
    }

    /// Smaller values mean more variance between the levels.
    pub fn min_prior_rows(&self) -> f32 {
        self.prior_rows.iter().copied().fold(f32::MAX, f32::min)
    }

    /// A tree feature whose bin for each category index is given by `table`.
    pub fn make_feature(&self, table: Vec<u8>) -> BinnedFeature {
        let binning = match &self.pair {
            None => Binning::Categorical(table),
            Some(CategoryPair { partner, keys }) => {
                let bins = keys.iter().copied().zip(table[2..].iter().copied()).collect();
                Binning::Pair { partner: *partner, bins, default_bin: table[1] }
            }
        };
        BinnedFeature { column: self.column, binning }
    }

    fn sum_excluding(&self, offset: usize, excluded: SubfoldSet) -> Vec<f32> {
        let row =
            |subfold| &self.sums.row(offset * (N_SUBFOLDS + 1) + subfold)[..self.sums.width()];
        let mut sums = row(N_SUBFOLDS).to_vec();
        for subfold in (0..N_SUBFOLDS).filter(|subfold| excluded.0 >> subfold & 1 == 1) {
            sums.iter_mut().zip(row(subfold)).for_each(|(sum, value)| *sum -= value);
        }
        sums
    }

    /// For each category index, its smoothed mean minus the global mean, computed without the
    /// `excluded` subfolds. `smoothing` multiplies the shrinkage.
    pub fn compute_means(
        &self,
        mean_index: usize,
        excluded: SubfoldSet,
        smoothing: f32,
    ) -> Vec<f32> {
        let mut sums = self.sum_excluding(1 + mean_index, excluded);
        let prior_rows = smoothing * self.prior_rows[mean_index];
        for (sum, weight) in sums.iter_mut().zip(self.sum_excluding(0, excluded)) {
            *sum /= weight.max(0.0) + prior_rows;
        }
        sums
    }

    /// For each category index, `ln(1 + weight)`. The pooled rare levels count as weight 0.
    pub fn compute_log_weights(&self) -> Vec<f32> {
        let mut weights = self.sum_excluding(0, SubfoldSet::NONE);
        weights[1] = 0.0;
        weights.into_iter().map(f32::ln_1p).collect()
    }
}

/// The ratio of within-level to between-level variance, by one-way ANOVA.
fn estimate_prior_rows(weights: &[f32], sums: &[f32], variance: f64) -> f32 {
    let (mut between, mut total, mut squared_weights) = (variance, 0.0, 0.0);
    for (&weight, &sum) in weights.iter().zip(sums).filter(|(weight, _)| **weight > 0.0) {
        let (weight, sum) = (f64::from(weight), f64::from(sum));
        between += sum * sum / weight.max(1.0) - variance * weight.min(1.0);
        (total, squared_weights) = (total + weight, squared_weights + weight * weight);
    }
    let between = between / (total - squared_weights / total).max(1.0);
    ((variance / between.max(1e-12)) as f32).clamp(*PRIOR_ROWS.start(), *PRIOR_ROWS.end())
}

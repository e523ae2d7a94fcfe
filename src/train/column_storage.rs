//! Selects the columns that are stored densely, which every learner reads. The other sparse and
//! categorical columns reach only the sparse linear learner.

use std::ops::Range;
use std::sync::Arc;

use itertools::{chain, izip};
use serde::{Deserialize, Serialize};

use super::params::{DENSE_INPUT_BUDGET, MAX_SPARSE_DENSITY, SPARSE_COLUMN_COST};
use crate::data::{
    ColumnSelection, Dataset, MonotonicConstraints, NonzeroReader, Pass, Source, Statistic,
};
use crate::error::{Result, check_memory};
use crate::objective::ObjectiveConfig;
use crate::parallel::Runner;
use crate::preprocess::params::{MAX_ONE_HOT_CATEGORIES, N_FREQUENT_CATEGORIES};
use crate::preprocess::{EncodedClasses, RowContribution, select_encoded_classes};

pub struct ColumnStorage {
    /// `None` if every column is dense.
    pub selection: Option<Arc<ColumnSelection>>,
    pub nonzeros_per_row: usize,
}

impl ColumnStorage {
    /// The choice depends on the values and not on the container. A constrained column is dense,
    /// since the sparse learner omits it.
    pub fn select(
        source: Source,
        objective: ObjectiveConfig,
        constraints: &MonotonicConstraints,
        effort: f32,
        runner: &Runner,
    ) -> Result<Self> {
        let (levels, encoded_classes) =
            (source.levels(), select_encoded_classes(source.class_rows()));
        let width = 1 + encoded_classes.len();
        let get_cost = |column: usize| match levels[column] {
            0 => SPARSE_COLUMN_COST,
            count @ ..=MAX_ONE_HOT_CATEGORIES => count as usize,
            _ => N_FREQUENT_CATEGORIES as usize + width,
        };
        let budget = (DENSE_INPUT_BUDGET * effort.max(1.0).sqrt()) as usize;
        let mut storage = Self { selection: None, nonzeros_per_row: levels.len() };
        if (0..levels.len()).map(get_cost).sum::<usize>() <= budget {
            return Ok(storage);
        }
        let sums = source.run(&TermSumsPass { objective, encoded_classes }, runner)?;
        let columns = sums.summarize_columns(levels, source.n_classes());
        storage.nonzeros_per_row =
            columns.iter().map(|column| column.density).sum::<f64>() as usize + 1;
        let (mut dense, mut optional): (Vec<_>, Vec<_>) = (0..levels.len()).partition(|&column| {
            constraints.get_direction(column) != 0
                || levels[column] == 0 && columns[column].density >= MAX_SPARSE_DENSITY
        });
        if optional.iter().copied().map(get_cost).sum::<usize>() <= budget {
            return Ok(storage);
        }
        // A Bonferroni threshold, so that selection on all rows does not bias the validation.
        let threshold = 2.0 * ((optional.len() * width) as f64).ln() + 4.0;
        let rank = |&column: &usize| {
            let ColumnEffect { density, significance } = columns[column];
            if significance > threshold { significance } else { density }
        };
        optional.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
        let mut total_cost = 0;
        dense.extend(optional.into_iter().take_while(|column| {
            total_cost += get_cost(*column);
            total_cost <= if rank(column) > threshold { budget } else { budget / 2 }
        }));
        dense.sort_unstable();
        Ok(Self { selection: Some(ColumnSelection::new(dense, levels.len()).into()), ..storage })
    }
}

/// Sums the weights and targets of each term: a category, or a numeric column's nonzero rows.
#[derive(Serialize, Deserialize)]
pub struct TermSumsPass {
    objective: ObjectiveConfig,
    encoded_classes: EncodedClasses,
}

#[derive(Serialize, Deserialize)]
pub struct TermSums {
    /// Terms x (the weight, then the target sums). The last term is all rows.
    #[serde(with = "crate::data::floats")]
    sums: Vec<f64>,
    width: usize,
    squared_targets: f64,
    squared_weights: f64,
}

#[derive(Clone, Copy)]
struct ColumnEffect {
    /// The fraction of the weight in nonzero rows.
    density: f64,
    /// The squared z-score of the column's effect on the target, for the most affected class.
    significance: f64,
}

/// Each column's first term, and then the number of terms.
fn compute_term_offsets(levels: &[u32]) -> Vec<usize> {
    let ends = levels.iter().scan(0, |end, &count| {
        *end += count.max(1) as usize;
        Some(*end)
    });
    chain!([0], ends).collect()
}

impl TermSums {
    fn summarize_columns(&self, levels: &[u32], n_classes: usize) -> Vec<ColumnEffect> {
        let (width, totals) = (self.width, &self.sums[self.sums.len() - self.width..]);
        let weight_scale = totals[0] / self.squared_weights;
        let offsets = compute_term_offsets(levels);
        let summarize = |&[start, end]: &[usize; 2]| {
            let terms =
                self.sums[start * width..end * width].chunks(width).filter(|term| term[0] > 0.0);
            let compute_significance = |index: usize| {
                let mean = totals[index] / totals[0];
                let mean_square =
                    if n_classes == 1 { self.squared_targets / totals[0] } else { mean };
                let variance = (mean_square - mean * mean).max(f64::MIN_POSITIVE) / weight_scale;
                // A rare class's one row in a term must not look significant.
                let floor = if n_classes == 1 { 0.0 } else { 1.0 / weight_scale.powi(2) };
                let square = |term: &[f64]| {
                    (term[index] - mean * term[0]).powi(2) / (term[0] * variance + floor)
                };
                let (chi_square, degrees) =
                    (terms.clone().map(square).sum::<f64>(), terms.clone().count() as f64);
                2.0 * (chi_square.sqrt() - (degrees - 1.0).max(0.0).sqrt()).max(0.0).powi(2)
                    / (1.0 + degrees.max(1.0).recip())
            };
            ColumnEffect {
                density: terms.clone().map(|term| term[0]).sum::<f64>() / totals[0],
                significance: (1..width).map(compute_significance).fold(0.0, f64::max),
            }
        };
        offsets.array_windows().map(summarize).collect()
    }
}

impl Statistic for TermSums {
    fn merge(mut self, next: Self) -> Self {
        izip!(&mut self.sums, next.sums).for_each(|(sum, next)| *sum += next);
        self.squared_targets += next.squared_targets;
        self.squared_weights += next.squared_weights;
        self
    }
}

impl Pass for TermSumsPass {
    const NAME: &str = "TermSums";
    type Statistic = TermSums;

    fn estimate_cost(&self, data: &Dataset) -> (usize, usize) {
        let n_terms: usize =
            data.category_counts().iter().map(|&count| count.max(1) as usize).sum();
        // The number of tasks fixes the order of the sums, so it must not depend on the container.
        (200, 4 * n_terms * (1 + self.encoded_classes.len()))
    }

    fn summarize(&self, data: &Dataset, rows: Range<usize>, runner: &Runner) -> Result<TermSums> {
        let (levels, width) = (data.category_counts(), 1 + self.encoded_classes.len());
        let (offsets, classes) =
            (compute_term_offsets(levels), self.encoded_classes.class_offsets(data.n_classes()));
        let n_terms = offsets[levels.len()];
        check_memory("column statistics", 8 * n_terms * width)?;
        let sums = vec![0.0; (n_terms + 1) * width];
        let mut result = TermSums { sums, width, squared_targets: 0.0, squared_weights: 0.0 };
        let mut reader = NonzeroReader::new(data);
        for row in rows {
            let (target, weight) = self.objective.read_target(data, row);
            let RowContribution { offset, amount, .. } =
                RowContribution::new(&classes, 0, target, weight);
            let terms =
                reader.read_row(row)?.iter().filter_map(|&(column, value)| match levels[column] {
                    0 => Some(offsets[column]),
                    count => (0.0..f64::from(count))
                        .contains(&value)
                        .then(|| offsets[column] + value as usize),
                });
            for term in terms.chain([n_terms]) {
                result.sums[term * width] += weight;
                result.sums[term * width + usize::from(offset)] += amount;
            }
            result.squared_targets += weight * target * target;
            result.squared_weights += weight * weight;
            if row % 256 == 0 {
                runner.check_cancelled()?;
            }
        }
        Ok(result)
    }
}

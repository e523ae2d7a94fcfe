//! How much of the gradients a formula's bins predict.

use std::array;

use itertools::izip;

use super::columns::{Bins, SearchColumns};
use super::formula::count_operands;
use super::params::{
    EVALUATION_OVERHEAD_ROWS, FITNESS_PRIOR_ROWS, OPERAND_FACTOR, OPERAND_PENALTY, STEP_PRIOR_ROWS,
    STEP_SIZE,
};
use super::sample::{MAX_OUTPUTS, Outputs, SearchRow, sum_squares};
use crate::error::Result;
use crate::parallel::Runner;
use crate::preprocess::Expression;
use crate::simd::kernel;

/// One SIMD vector: each output's gradient, their squared norm, the variance and its square.
type Cell = [f32; MAX_OUTPUTS + 3];

/// A formula and its fitness; higher is better.
#[derive(Clone)]
pub struct Individual {
    pub formula: Expression,
    pub fitness: f32,
}

/// Scores formulas on the first rows of a [`SearchColumns`].
pub struct Scorer {
    /// Scaled to a mean variance of 1.
    cells: Vec<Cell>,
    /// The effective number of independent outputs.
    n_dimensions: f32,
}

impl Scorer {
    pub fn new(rows: &[SearchRow]) -> Self {
        let variance = rows.iter().map(|row| row.variance).sum::<f32>() / rows.len() as f32;
        let scale = 1.0 / variance.max(f32::MIN_POSITIVE);
        let mut covariance = [[0.0; MAX_OUTPUTS]; MAX_OUTPUTS];
        let cells = Vec::from_iter(rows.iter().map(|row| {
            let gradients = row.negative_gradients.map(|gradient| gradient * scale.sqrt());
            for (sums, gradient) in izip!(&mut covariance, gradients) {
                izip!(sums, gradients).for_each(|(sum, other)| *sum += gradient * other);
            }
            let ([a, b, c, d, e], variance) = (gradients, row.variance * scale);
            [a, b, c, d, e, sum_squares(&gradients), variance, variance * variance]
        }));
        let trace: f32 = (0..MAX_OUTPUTS).map(|output| covariance[output][output]).sum();
        let n_dimensions = (trace * trace / sum_squares(covariance.as_flattened())).max(1.0);
        Self { cells, n_dimensions }
    }

    pub fn n_rows(&self) -> usize {
        self.cells.len()
    }

    /// Estimates the chi-squared statistic that shrunk bin means would gain on new rows.
    pub fn estimate_gain(&self, bins: &Bins) -> f32 {
        let mut sums = vec![Cell::default(); bins.count];
        sum_by_bin(&self.cells, &bins.indices, bins.multipliers.as_deref(), &mut sums);
        let (mut statistic, mut n_degrees) = (0.0, 0.0);
        for &[ref gradients @ .., squares, variance, squared_variance] in &sums {
            // Only products of two different rows count, so the expected value for noise is 0.
            let weight = 1.0 / (variance + FITNESS_PRIOR_ROWS);
            statistic += weight * (sum_squares(gradients) - squares);
            n_degrees += weight * weight * (variance * variance - squared_variance).max(0.0);
        }
        let statistic = statistic * self.n_dimensions;
        let gain = statistic * statistic.abs() / (statistic.abs() + n_degrees * self.n_dimensions);
        if gain.is_finite() { gain } else { 0.0 }
    }

    /// The gain, less a penalty for each operand after the second.
    pub fn compute_fitness(&self, columns: &SearchColumns, formula: &Expression) -> f32 {
        let gain = self.estimate_gain(&columns.assign_bins(formula, self.n_rows()));
        let n_extra = (count_operands(formula) - 2.0).max(0.0);
        gain * OPERAND_FACTOR.powf(n_extra) - OPERAND_PENALTY * n_extra
    }

    /// Scores `formulas` in parallel, and sorts them by descending fitness.
    pub fn rank_formulas(
        &self,
        columns: &SearchColumns,
        formulas: Vec<Expression>,
        runner: &Runner,
    ) -> Result<Vec<Individual>> {
        let cost = self.n_rows() + EVALUATION_OVERHEAD_ROWS;
        let tasks = formulas.chunks(30_000usize.div_ceil(cost));
        let fitness = runner.map(tasks, formulas.len() * cost, |formulas| {
            Ok(Vec::from_iter(formulas.iter().map(|each| self.compute_fitness(columns, each))))
        })?;
        let pairs = izip!(formulas, fitness.into_iter().flatten());
        let mut ranked =
            Vec::from_iter(pairs.map(|(formula, fitness)| Individual { formula, fitness }));
        sort_by_fitness(&mut ranked);
        Ok(ranked)
    }
}

pub fn sort_by_fitness(individuals: &mut [Individual]) {
    individuals.sort_by(|a, b| b.fitness.total_cmp(&a.fitness));
}

/// One Newton step for each bin, which models the gradients.
pub struct BinModel<'a> {
    bins: &'a Bins,
    steps: Vec<Outputs>,
}

/// How well a [`BinModel`] predicts rows that it was not fitted to.
pub struct Confirmation {
    /// Standard normal if the model predicts nothing.
    pub z_score: f32,
    /// The decrease in the loss, at the best step size.
    pub loss_decrease: f32,
}

impl Bins {
    fn get_multiplier(&self, row: usize) -> f32 {
        self.multipliers.as_ref().map_or(1.0, |multipliers| multipliers[row])
    }
}

impl<'a> BinModel<'a> {
    /// `rows` are the first rows of `bins`.
    pub fn fit(bins: &'a Bins, rows: &[SearchRow]) -> Self {
        let (mut sums, mut ridges) =
            (vec![[Outputs::default(); 2]; bins.count], [1e-20; MAX_OUTPUTS]);
        for (index, (row, &bin)) in izip!(rows, &bins.indices).enumerate() {
            let ([gradients, hessians], factor) =
                (&mut sums[bin as usize], bins.get_multiplier(index));
            for output in 0..MAX_OUTPUTS {
                gradients[output] += factor * row.negative_gradients[output];
                hessians[output] += factor * factor * row.hessians[output];
                ridges[output] += row.hessians[output];
            }
        }
        let ridges = ridges.map(|sum| sum * STEP_PRIOR_ROWS / rows.len() as f32);
        let solve = |[gradients, hessians]: [Outputs; 2]| {
            array::from_fn(|output| gradients[output] / (hessians[output] + ridges[output]))
        };
        Self { bins, steps: sums.into_iter().map(solve).collect() }
    }

    fn predict_step(&self, row: usize) -> Outputs {
        self.steps[self.bins.indices[row] as usize].map(|step| step * self.bins.get_multiplier(row))
    }

    /// Tests the model on the gradients that `get_gradients` gives for the `rows` from `start`.
    pub fn confirm(
        &self,
        rows: &[SearchRow],
        start: usize,
        get_gradients: fn(&SearchRow) -> Outputs,
    ) -> Confirmation {
        let (mut slope, mut squares, mut curvature) = (0.0, f32::MIN_POSITIVE, f32::MIN_POSITIVE);
        for (index, row) in rows.iter().enumerate().skip(start) {
            let steps = self.predict_step(index);
            let term: f32 = izip!(steps, get_gradients(row)).map(|(s, g)| s * g).sum();
            (slope, squares) = (slope + term, squares + term * term);
            curvature += izip!(steps, row.hessians).map(|(s, h)| s * s * h).sum::<f32>();
        }
        Confirmation {
            z_score: slope / squares.sqrt(),
            loss_decrease: 0.5 * slope * slope / curvature,
        }
    }

    /// Updates the gradients as if the step were taken, so that a similar formula scores nothing.
    pub fn subtract_from(&self, rows: &mut [SearchRow]) {
        for (index, row) in rows.iter_mut().enumerate() {
            let steps = self.predict_step(index);
            for (gradient, hessian, step) in izip!(&mut row.negative_gradients, row.hessians, steps)
            {
                *gradient -= STEP_SIZE * hessian * step;
            }
        }
    }
}

kernel! {
    fn sum_by_bin[_simd: S](
        cells: &'a [Cell], bins: &'a [u32], multipliers: Option<&'a [f32]>, sums: &'a mut [Cell],
    ) {
        let Some(multipliers) = multipliers else {
            for (cell, &bin) in cells.iter().zip(bins) {
                let mut sum = sums[bin as usize];
                for lane in 0..cell.len() {
                    sum[lane] += cell[lane];
                }
                sums[bin as usize] = sum;
            }
            return;
        };
        for ((cell, &bin), &x) in cells.iter().zip(bins).zip(multipliers) {
            let (mut sum, square) = (sums[bin as usize], x * x);
            let factors = [x, x, x, x, x, square, square, square * square];
            for lane in 0..cell.len() {
                sum[lane] += cell[lane] * factors[lane];
            }
            sums[bin as usize] = sum;
        }
    }
}

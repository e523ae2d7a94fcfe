//! The residuals of an additive model, fitted by backfitting.

use std::borrow::Cow;

use itertools::izip;

use super::params::N_SWEEPS;
use super::sample::{Column, Sample};

pub enum Term<'a> {
    /// A slope on standardized values.
    Linear(Cow<'a, [f64]>),
    /// One mean for each bin. It holds each row's bin, and the number of bins.
    Binned(Vec<usize>, usize),
}

impl<'a> Term<'a> {
    /// `None` for a categorical column with more than `max_levels`.
    fn from_column(column: &'a Column, max_levels: usize) -> Option<Self> {
        if !column.is_categorical {
            return Some(Self::Linear(column.get_standardized().into()));
        }
        let n_levels = (column.range.1 + 1.0) as usize;
        let to_bin = |code: &f64| (code + 1.0) as usize;
        (n_levels <= max_levels)
            .then(|| Self::Binned(column.values.iter().map(to_bin).collect(), n_levels + 1))
    }

    /// Subtracts the least-squares fit from `residuals`, and returns its slope.
    pub fn subtract_fit(&self, residuals: &mut [f64]) -> f64 {
        match self {
            Self::Linear(values) => {
                let add = |(products, squares), (x, residual): (&f64, &f64)| {
                    (products + x * residual, squares + x * x)
                };
                let (products, squares) = izip!(&**values, &*residuals).fold((0.0, 1e-9), add);
                let slope = products / squares;
                izip!(residuals, &**values).for_each(|(residual, x)| *residual -= slope * x);
                slope
            }
            Self::Binned(bins, n_bins) => {
                let mut sums = vec![(0.0, 0.0); *n_bins];
                for (&bin, residual) in izip!(bins, &*residuals) {
                    sums[bin] = (sums[bin].0 + residual, sums[bin].1 + 1.0);
                }
                izip!(residuals, bins).for_each(|(out, &bin)| *out -= sums[bin].0 / sums[bin].1);
                0.0
            }
        }
    }
}

/// A term for each column but `excluded`, omitting categories with more than `max_levels`.
pub fn list_terms(sample: &Sample, excluded: Option<usize>, max_levels: usize) -> Vec<Term<'_>> {
    let columns = sample.columns.iter().enumerate().filter(|(index, _)| Some(*index) != excluded);
    let intercept = Term::Binned(vec![0; sample.n_rows()], 1);
    columns
        .filter_map(|(_, column)| Term::from_column(column, max_levels))
        .chain([intercept])
        .collect()
}

/// The terms that a test of the column `time` controls for, which include each subject's mean.
pub fn list_time_controls(sample: &Sample, time: usize, subject: Option<usize>) -> Vec<Term<'_>> {
    let mut terms = list_terms(sample, Some(time), sample.n_rows() / 8);
    let levels = subject.map(|subject| assign_levels(&sample.columns[subject]));
    terms.extend(levels.map(|(bins, n_bins)| Term::Binned(bins, n_bins)));
    terms
}

pub fn compute_residuals(sample: &Sample, terms: &[Term]) -> Vec<f64> {
    let mut residuals = sample.targets.clone();
    for term in terms.iter().cycle().take(N_SWEEPS * terms.len()) {
        term.subtract_fit(&mut residuals);
    }
    residuals
}

/// Each row's bin, and the number of bins: one for each repeated value, and bin 0 for the rest.
pub fn assign_levels(column: &Column) -> (Vec<usize>, usize) {
    let (mut bins, mut n_bins) = (vec![0; column.values.len()], 1);
    for rows in column.iter_levels().filter(|rows| rows.len() > 1) {
        rows.iter().for_each(|&row| bins[row] = n_bins);
        n_bins += 1;
    }
    (bins, n_bins)
}

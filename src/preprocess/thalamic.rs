//! The papers' extra input A_th, a reduction of a row's inputs.

use crate::math::{max, min};

/// The reduction of a row's stimuli that gives A_th, the amygdala's extra input in the papers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Thalamic {
    /// The largest stimulus (Eq. 4).
    #[default]
    Max = 0,
    /// The smallest stimulus.
    Min = 1,
    /// The mean stimulus.
    Mean = 2,
}

impl Thalamic {
    pub(crate) const ALL: [Self; 3] = [Self::Max, Self::Min, Self::Mean];

    /// A_th for one row of stimuli.
    pub(crate) fn reduce_stimuli(self, stimuli: &[f64]) -> f64 {
        match self {
            Self::Max => fold_unrolled(stimuli, f64::NEG_INFINITY, max),
            Self::Min => fold_unrolled(stimuli, f64::INFINITY, min),
            Self::Mean => fold_unrolled(stimuli, 0.0, |a, b| a + b) / stimuli.len() as f64,
        }
    }
}

/// Folds with four independent accumulators, since the compiler cannot reorder float operations.
#[inline(always)]
fn fold_unrolled(values: &[f64], start: f64, combine: impl Fn(f64, f64) -> f64) -> f64 {
    let (chunks, rest) = values.as_chunks::<4>();
    let step =
        |totals: [f64; 4], chunk: &[f64; 4]| std::array::from_fn(|i| combine(totals[i], chunk[i]));
    chunks.iter().fold([start; 4], step).iter().chain(rest).fold(start, |a, b| combine(a, *b))
}

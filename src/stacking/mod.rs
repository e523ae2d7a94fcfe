//! Stacking: one non-negative weight per learner and one bias per output.

mod fit;
mod params;

pub use fit::{fit_pruned_stacking, fit_stacking};

//! Per-column contributions and importances.

mod explainer;
mod extremum;
mod importances;
mod linear;

pub use explainer::Explanation;

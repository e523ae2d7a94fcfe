//! Brain Emotional Learning estimators for tables.
//!
//! A [`Classifier`] or a [`Regressor`] is fitted to any [`Table`], such as a numeric `ndarray`.
//! [`Options`] selects the [`Trainer`] and specifies weights, groups and categorical columns.
//!
//! ```
//! use belrs::{Classifier, Options, Regressor};
//! use ndarray::{Array2, array};
//!
//! // Points on a grid, and whether each is inside a circle.
//! let grid = |row: usize, axis: usize| [row / 21, row % 21][axis] as f64 / 10.0 - 1.0;
//! let table = Array2::from_shape_fn((441, 2), |(row, axis)| grid(row, axis));
//! let radii: Vec<_> = table.outer_iter().map(|point| point.dot(&point).sqrt()).collect();
//! let labels: Vec<_> = radii.iter().map(|&radius| if radius < 0.7 { "in" } else { "out" }).collect();
//!
//! let classifier = Classifier::fit(&table, &labels, &Options::default())?;
//! assert_eq!(classifier.predict(&array![[0.1, -0.2], [0.9, 0.8]])?, ["in", "out"]);
//!
//! // Weights may have any scale.
//! let weights: Vec<_> = radii.iter().map(|radius| 1000.0 * (1.0 + radius)).collect();
//! let options = Options { weights: Some(&weights), seed: 1, ..Options::default() };
//! let radius = Regressor::fit(&table, &radii, &options)?.predict(&array![[0.3, 0.4]])?[0];
//! assert!((radius - 0.5).abs() < 0.02);
//! # Ok::<(), belrs::Error>(())
//! ```
//!
//! The lower-level [`train`] module fits a [`Network`] to class indices. Use it for progress
//! reports and for tables in [`Partitions`].

#![warn(missing_docs)]

pub mod bel;
mod data;
mod error;
mod estimators;
mod feature_search;
mod learner;
pub mod linalg;
mod math;
mod model;
mod objective;
pub mod optimize;
mod parallel;
mod preprocess;
#[cfg(feature = "python")]
mod python;
mod registry;
mod rng;
pub mod simd;
mod stacking;
pub mod train;
mod validation;

pub use data::{Dataset, Partitions, Source, SparseTable, State, Table, Tensor};
pub use error::{Error, Result};
pub use estimators::{Classifier, Options, Regressor, Trainer};
pub use feature_search::FeatureSearchConfig;
pub use model::{
    Conformal, Explanation, FitResult, Network, OobPredictions, PathwayWeights, Validation, Weights,
};
pub use objective::LossParameters;
#[cfg(feature = "probes")]
pub use objective::{LogLoss, Loss, SquaredError, Targets};
pub use parallel::{Callback, Report, Runner, available_threads};
pub use preprocess::Thalamic;
pub use train::merge;

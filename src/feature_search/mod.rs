//! The search for constructed features: formulas that predict a model's out-of-fold gradients.

mod breeding;
mod columns;
mod config;
mod evolution;
mod formula;
mod lookups;
mod params;
mod sample;
mod scoring;
mod screen;
mod search;
mod selection;
mod split;

pub use config::FeatureSearchConfig;
pub use sample::BaselineFit;
pub use search::{SearchResult, search_features};
pub use split::Losses;

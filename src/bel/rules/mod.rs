//! The learning rules BELPR and BELC.

mod config;
mod dense;
mod dispatch;
mod group;
mod rows;
mod running_stats;
mod sparse;
mod sparse_rows;
mod stream;
mod trainer;
mod update;

pub use config::{Activation, Rule, RuleConfig};
pub use stream::{Stream, StreamState};
pub use trainer::fit;

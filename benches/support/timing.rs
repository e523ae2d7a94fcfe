//! The measurement duration of the criterion benchmarks.

use std::time::Duration;

use criterion::Criterion;

/// Measures each case for about one second.
pub fn configure_criterion() -> Criterion {
    Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
}

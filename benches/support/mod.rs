//! Shared by the criterion benchmarks: synthetic problems and the measurement configuration.

mod timing;

use belrs::Dataset;
use ndarray::Array2;
use rand_pcg::Pcg64;
use rand_pcg::rand_core::{Rng, SeedableRng};
pub use timing::configure_criterion;

/// Overlapping classes of two clusters each, so that a linear network cannot separate them.
pub struct Problem {
    pub table: Array2<f64>,
    labels: Vec<u32>,
    n_classes: usize,
}

impl Problem {
    pub fn new([n_rows, n_columns, n_classes]: [usize; 3]) -> Self {
        let mut rng = Pcg64::seed_from_u64(0);
        let mut uniform = || f64::from(rng.next_u32()) / f64::from(u32::MAX);
        let n_clusters = 2 * n_classes;
        let centers = Array2::from_shape_simple_fn((n_clusters, n_columns), &mut uniform);
        // More columns would otherwise make the problem easier.
        let noise = 0.5 * (n_columns as f64).sqrt();
        let table = Array2::from_shape_fn((n_rows, n_columns), |(row, column)| {
            centers[[row % n_clusters, column]] + noise * uniform()
        });
        Self { table, labels: (0..n_rows).map(|row| (row % n_classes) as u32).collect(), n_classes }
    }

    pub fn dataset(&self) -> Dataset<'_> {
        Dataset::new(&self.table, &self.labels, self.n_classes, None).unwrap()
    }

    pub fn name(&self) -> String {
        let (n_rows, n_columns) = self.table.dim();
        format!("{n_rows} rows, {n_columns} columns, {} classes", self.n_classes)
    }
}

//! Samples kernel centers as convex combinations of nearby rows, so that no model stores a row.

use itertools::izip;

use super::kernel::Kernel;
use super::params::{NEIGHBOR_CANDIDATES, SEED_ROW_WEIGHT};
use crate::linalg::Block;
use crate::preprocess::ScaledSample;
use crate::rng::Rng;
use crate::simd::{Centers, Metric, compute_distances};

/// Candidate neighbors, row-major and packed for SIMD.
struct NeighborPool {
    points: Block<f32>,
    packed_points: Centers,
}

use crate::preprocess::SampleRow;
pub struct CenterSampler<'a> {
    scaled_sample: &'a ScaledSample<'a>,
    kernel: Kernel,
    /// One per class and fold, then one with rows of any class.
    pools: Vec<NeighborPool>,
}

impl<'a> CenterSampler<'a> {
    pub fn new(scaled_sample: &'a ScaledSample, kernel: &Kernel) -> Self {
        let n_pools_per_class =
            if scaled_sample.objective.is_classification() { scaled_sample.n_folds } else { 1 };
        let max_pool_rows = NEIGHBOR_CANDIDATES / n_pools_per_class;
        let mut class_rows =
            vec![Vec::new(); (scaled_sample.n_outputs() + 1) * scaled_sample.n_folds];
        for (row, sample_row) in scaled_sample.rows.iter().enumerate() {
            let class_rows = &mut class_rows[get_pool_index(scaled_sample, sample_row)];
            if class_rows.len() < max_pool_rows {
                class_rows.push(row);
            }
        }
        class_rows.push((0..scaled_sample.n_rows().min(NEIGHBOR_CANDIDATES / 4)).collect());
        let build_pool = |rows: Vec<usize>| {
            let points = kernel.compute_points(scaled_sample, rows.into_iter());
            let packed_points = Centers::new(points.width(), points.view().iter());
            NeighborPool { points, packed_points }
        };
        let pools = class_rows.into_iter().map(build_pool).collect();
        Self { scaled_sample, kernel: kernel.clone(), pools }
    }

    /// For each of `rows`, a random convex combination of it and its two nearest distinct neighbors
    /// of the same class and fold, or of any if there are too few. The weights are never stored.
    pub fn sample_centers(&self, rows: &[usize], rng: &mut Rng) -> Block<f32> {
        let mut points = self.kernel.compute_points(self.scaled_sample, rows.iter().copied());
        let mut squared_distances = Block::zeros(1, NEIGHBOR_CANDIDATES);
        for (index, &row) in rows.iter().enumerate() {
            let mut find_neighbors = |pool: &'_ NeighborPool| {
                let (point, out) = (points.rows(index..index + 1), squared_distances.view_mut());
                compute_distances(Metric::SquaredEuclidean, point, &pool.packed_points, out);
                find_two_nearest(&squared_distances.row(0)[..pool.packed_points.count()])
            };
            let class = get_pool_index(self.scaled_sample, &self.scaled_sample.rows[row]);
            let (class_pool, fallback) = (&self.pools[class], &self.pools[self.pools.len() - 1]);
            let (pool, [first, second]) = match find_neighbors(class_pool) {
                both @ [_, Some(_)] => (class_pool, both),
                _ => (fallback, find_neighbors(fallback)),
            };
            let Some(first) = first else { continue };
            let weights =
                [(); 2].map(|()| (1.0 - SEED_ROW_WEIGHT) * (0.5 + 0.25 * rng.next_signed() as f32));
            let (first, second) =
                (pool.points.row(first), pool.points.row(second.unwrap_or(first)));
            for (value, first, second) in izip!(points.row_mut(index), first, second) {
                *value += weights[0] * (first - *value) + weights[1] * (second - *value);
            }
        }
        points
    }
}

/// A center that mixed a class's rows across folds would reveal held-out labels to the fit.
fn get_pool_index(sample: &ScaledSample, row: &SampleRow) -> usize {
    let fold = usize::from(sample.objective.is_classification()) * usize::from(row.fold);
    sample.objective.class_index(row.target) * sample.n_folds + fold % sample.n_folds
}

/// The indices of the two smallest nonzero distances.
fn find_two_nearest(squared_distances: &[f32]) -> [Option<usize>; 2] {
    let (mut indices, mut smallest) = ([None; 2], [f32::INFINITY; 2]);
    for (index, &distance) in squared_distances.iter().enumerate() {
        if distance < smallest[1] && distance > 1e-8 {
            (indices[1], smallest[1]) = (Some(index), distance);
            if distance < smallest[0] {
                indices.swap(0, 1);
                smallest.swap(0, 1);
            }
        }
    }
    indices
}

//! Distances for data in which most inputs equal their mode, as in sparse or one-hot tables.

use super::{Centers, Metric, compute_distances, kernel};
use crate::linalg::{Block, Rows, RowsMut};
use crate::math::{fma, max};

/// The cost of an input that differs from its mode, relative to one input in the dense kernel.
const SPARSE_INPUT_COST: usize = 5;

/// Centers with precomputed distances to the mode vector. A point's distances are these plus a
/// correction for each input that differs from its mode.
#[derive(Debug, Clone)]
pub struct SparseCenters {
    metric: Metric,
    /// One row: each input's most common value.
    modes: Block<f32>,
    /// One row.
    mode_distances: Block<f32>,
    /// Inputs x centers.
    transposed: Block<f32>,
}

impl SparseCenters {
    /// Returns `None` if `centers` are too dense for the sparse kernel to be faster.
    pub fn new(metric: Metric, centers: &Centers) -> Option<Self> {
        let (n_inputs, count) = (centers.n_inputs(), centers.count());
        let (mut modes, mut transposed) =
            (Block::zeros(1, n_inputs), Block::zeros(n_inputs, count));
        let mut budget = n_inputs * count / (SPARSE_INPUT_COST + 1);
        for (input, values) in transposed.view_mut().iter().enumerate() {
            centers.copy_input(input, values);
            let mode = find_majority(&values[..count]);
            let n_different = values[..count].iter().filter(|&&value| value != mode).count();
            budget = budget.checked_sub(n_different)?;
            modes.row_mut(0)[input] = mode;
        }
        let mut mode_distances = Block::zeros(1, count);
        compute_distances(metric, modes.view(), centers, mode_distances.view_mut());
        Some(Self { metric, modes, mode_distances, transposed })
    }

    /// Equals [`compute_distances`] up to rounding.
    pub fn compute_distances(&self, points: Rows<f32>, out: RowsMut<f32>) {
        correct_distances(self, points, out);
    }
}

/// Returns the majority value if there is one (Boyer-Moore majority vote).
fn find_majority(values: &[f32]) -> f32 {
    let vote = |(candidate, votes): (f32, usize), &value: &f32| match votes {
        0 => (value, 1),
        _ => (candidate, if value == candidate { votes + 1 } else { votes - 1 }),
    };
    values.iter().fold((0.0, 0), vote).0
}

kernel! {
    fn correct_distances[_simd: S](sparse: &'a SparseCenters, points: Rows<'a, f32>, out: RowsMut<'a, f32>) {
        let (modes, baseline) = (sparse.modes.row(0), sparse.mode_distances.row(0));
        let mut indices = vec![0; modes.len()];
        for (point, out) in points.iter().zip(out.iter()) {
            // Branchless, because the comparison is unpredictable.
            let mut count = 0;
            for (input, (value, mode)) in point.iter().zip(modes).enumerate() {
                indices[count] = input;
                count += usize::from(value != mode);
            }
            let out = &mut out[..baseline.len()];
            out.copy_from_slice(baseline);
            for &input in &indices[..count] {
                let (value, mode) = (point[input], modes[input]);
                let pairs = out.iter_mut().zip(sparse.transposed.row(input));
                if sparse.metric == Metric::Manhattan {
                    for (out, center) in pairs {
                        *out += (value - center).abs() - (mode - center).abs();
                    }
                } else {
                    let (slope, midpoint) = (2.0 * (value - mode), (value + mode) / 2.0);
                    for (out, center) in pairs {
                        *out = fma::<S, _>(slope, midpoint - center, *out);
                    }
                }
            }
            for out in out {
                *out = max(*out, 0.0);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::Rng;

    #[test]
    fn sparse_distances_match_dense_distances() {
        let mut rng = Rng::new(0, 0);
        let mut make_table = |n_rows, density| {
            Block::from_fn(n_rows, 70, |_, input| match rng.next_f64() < density {
                true => rng.next_signed() as f32,
                false => input as f32 / 100.0,
            })
        };
        let (points, dense) = (make_table(37, 0.05), make_table(9, 0.9));
        let centers = Centers::new(70, points.view().iter());
        for metric in [Metric::SquaredEuclidean, Metric::Manhattan] {
            assert!(SparseCenters::new(metric, &Centers::new(70, dense.view().iter())).is_none());
            let sparse = SparseCenters::new(metric, &centers).unwrap();
            for rows in [&points, &dense] {
                let [mut expected, mut actual] = [(); 2].map(|()| Block::zeros(rows.n_rows(), 37));
                compute_distances(metric, rows.view(), &centers, expected.view_mut());
                sparse.compute_distances(rows.view(), actual.view_mut());
                for (row, center) in ndarray::indices((rows.n_rows(), 37)) {
                    assert!((expected.row(row)[center] - actual.row(row)[center]).abs() < 1e-4);
                }
            }
        }
    }
}

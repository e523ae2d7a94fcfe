//! Explains a kernel predictor with DeepLIFT's rescale rule.
//!
//! The distance to a center is a sum over the columns. The change in the kernel value from a
//! reference row to the explained row is divided in proportion to each column's change in distance.

use itertools::izip;
use ndarray::{Array1, Array2, ArrayView1, ArrayViewMut3};

use super::kernel::{Kernel, apply_kernel};
use crate::learner::attribution::{AttributionGroups, REFERENCE_ROWS, ReferenceRows};
use crate::learner::predictor::{ExplainContext, FeatureBatch, PredictorExplainer};
use crate::linalg::{Block, Rows, RowsMut};
use crate::math::fma;
use crate::simd::{Centers, CoefficientView, Metric, add_matrix_product, kernel};

/// The minimum relative step of a secant. Rounding errors dominate smaller steps.
const RELATIVE_STEP: f32 = 1.0 / 512.0;
/// The minimum absolute step, for distances near zero.
const ABSOLUTE_STEP: f32 = 1e-12;

pub struct KernelExplainer<'a> {
    kernel: &'a Kernel,
    centers: &'a Centers,
    pub groups: AttributionGroups,
    /// Outputs x centers.
    weights: Array2<f64>,
    /// Coordinates x reference rows.
    references: Block<f32>,
    reference_weights: Vec<f32>,
}

/// The distances and kernel values between one center and some points, one point per SIMD lane.
struct Evaluation {
    /// Each column's term in the distances.
    terms: Block<f32>,
    distances: Vec<f32>,
    outputs: Vec<f32>,
}

impl<'a> KernelExplainer<'a> {
    /// If `reference` is `None`, the centers are the reference rows.
    pub fn new(
        kernel: &'a Kernel,
        centers: &'a Centers,
        weights: Array2<f64>,
        ExplainContext { layout, reference, .. }: ExplainContext,
    ) -> Self {
        let (inputs, columns) = (&kernel.inputs, Vec::from_iter(layout.source_columns()));
        let groups =
            AttributionGroups::new(inputs.iter().map(|&input| [columns[input as usize]; 2]));
        let (references, reference_weights) = match reference {
            Some(ReferenceRows { inputs: rows, weights }) => {
                let mut points = Block::zeros(inputs.len(), weights.len());
                for (lane, row) in rows.view().iter().enumerate() {
                    write_point(kernel, row, lane, &mut points);
                }
                (points, weights.iter().map(|&weight| weight as f32).collect())
            }
            None => {
                let count = centers.count().min(REFERENCE_ROWS);
                let get_coordinate =
                    |input, lane| centers.get(lane * centers.count() / count, input);
                let points = Block::from_fn(inputs.len(), count, get_coordinate);
                (points, vec![1.0 / count as f32; count])
            }
        };
        Self { kernel, centers, groups, weights, references, reference_weights }
    }

    /// Returns (groups x outputs) x rows.
    pub fn compute_contributions(&self, points: &Block<f32>) -> Block<f32> {
        let (n_rows, n_columns) = (points.width(), self.groups.count());
        let (mut explained, mut baseline) =
            (self.allocate_evaluation(points), self.allocate_evaluation(&self.references));
        let mut shifted = baseline.distances.clone();
        let mut slopes = Block::zeros(self.reference_weights.len(), n_rows);
        let mut total_slope = explained.distances.clone();
        let mut subtracted = Block::zeros(n_columns, n_rows);
        let mut values = Block::zeros(n_columns * self.weights.nrows(), n_rows);
        for (center, weights) in self.weights.columns().into_iter().enumerate() {
            self.evaluate_center(center, points, &mut explained);
            self.evaluate_center(center, &self.references, &mut baseline);
            izip!(&mut shifted, &baseline.distances).for_each(|(out, x)| *out = x + min_step(*x));
            self.apply_kernel(&mut shifted);
            let (row_weights, out) = (&self.reference_weights, slopes.view_mut());
            compute_slopes(&explained, &baseline, &shifted, row_weights, out, &mut total_slope);
            subtracted.view_mut().into_slice().fill(0.0);
            add_matrix_product(
                CoefficientView::from_sum_major(baseline.terms.view()),
                slopes.view(),
                subtracted.view_mut(),
            );
            let (terms, subtracted) = (explained.terms.view(), subtracted.view());
            add_center_contributions(terms, &total_slope, subtracted, weights, values.view_mut());
        }
        values
    }

    fn allocate_evaluation(&self, points: &Block<f32>) -> Evaluation {
        let lanes = vec![0.0; points.view().stride()];
        let terms = Block::zeros(self.groups.count(), points.width());
        Evaluation { terms, distances: lanes.clone(), outputs: lanes }
    }

    fn evaluate_center(&self, center: usize, points: &Block<f32>, evaluation: &mut Evaluation) {
        let Evaluation { terms, distances, outputs } = evaluation;
        let groups = &self.groups.indices;
        compute_distance_terms(self, center, groups, points.view(), terms, distances);
        outputs.copy_from_slice(distances);
        self.apply_kernel(outputs);
    }

    fn apply_kernel(&self, distances: &mut [f32]) {
        let kernel = &self.kernel;
        apply_kernel(kernel.shape, kernel.inverse_length_scale, distances);
    }
}

fn write_point(kernel: &Kernel, inputs: &[f64], lane: usize, points: &mut Block<f32>) {
    let mut point = vec![0.0; points.n_rows()];
    kernel.project_row(inputs, &mut point);
    points.view_mut().iter().zip(point).for_each(|(lanes, coordinate)| lanes[lane] = coordinate);
}

/// The minimum step of a finite difference at `distance`.
#[inline(always)]
fn min_step(distance: f32) -> f32 {
    RELATIVE_STEP * distance + ABSOLUTE_STEP
}

impl PredictorExplainer for KernelExplainer<'_> {
    fn compute_base(&self) -> Array1<f64> {
        let mut evaluation = self.allocate_evaluation(&self.references);
        let compute_mean = |center| {
            self.evaluate_center(center, &self.references, &mut evaluation);
            let outputs = ArrayView1::from(&evaluation.outputs[..self.reference_weights.len()]);
            f64::from(outputs.dot(&ArrayView1::from(&self.reference_weights)))
        };
        self.weights.dot(&Array1::from_iter((0..self.centers.count()).map(compute_mean)))
    }

    fn add_contributions(&self, batch: &FeatureBatch, values: ArrayViewMut3<f64>) {
        let mut points = Block::zeros(self.kernel.inputs.len(), batch.rows.len());
        for (lane, inputs) in batch.inputs.iter().enumerate() {
            write_point(self.kernel, inputs, lane, &mut points);
        }
        self.groups.add_to_columns(&self.compute_contributions(&points), values);
    }
}

kernel! {
    /// Writes the distances from one center to `points`, and each column's term in them.
    fn compute_distance_terms[_simd: S](
        explainer: &'a KernelExplainer<'a>,
        center: usize,
        group_indices: &'a [usize],
        points: Rows<'a, f32>,
        terms: &'a mut Block<f32>,
        distances: &'a mut [f32],
    ) {
        terms.view_mut().into_slice().fill(0.0);
        distances.fill(0.0);
        let is_squared = explainer.kernel.shape.metric() == Metric::SquaredEuclidean;
        for (input, &group) in group_indices.iter().enumerate() {
            let (coordinate, values) = (explainer.centers.get(center, input), points.row(input));
            let terms = &mut terms.row_mut(group)[..values.len()];
            let distances = &mut distances[..values.len()];
            for lane in 0..values.len() {
                let difference = (values[lane] - coordinate).abs();
                let term = if is_squared { difference * difference } else { difference };
                terms[lane] += term;
                distances[lane] += term;
            }
        }
    }
}

kernel! {
    /// Writes the weighted secant slope of the kernel from each reference row to each row, and each
    /// row's sum in `total`. `shifted` has the kernel values one [`min_step`] past `baseline`.
    fn compute_slopes[_simd: S](
        explained: &'a Evaluation,
        baseline: &'a Evaluation,
        shifted: &'a [f32],
        weights: &'a [f32],
        slopes: RowsMut<'a, f32>,
        total: &'a mut [f32],
    ) {
        total.fill(0.0);
        let n_lanes = total.len();
        let (distances, outputs) = (&explained.distances[..n_lanes], &explained.outputs[..n_lanes]);
        for (reference, slopes) in slopes.iter().enumerate() {
            let (distance, output) = (baseline.distances[reference], baseline.outputs[reference]);
            let (step, slopes) = (min_step(distance), &mut slopes[..n_lanes]);
            let (step_dy, weight) = (shifted[reference] - output, weights[reference]);
            for lane in 0..n_lanes {
                let (dx, dy) = (distances[lane] - distance, outputs[lane] - output);
                let is_close = dx.abs() < step;
                let dx = if is_close { step } else { dx };
                let slope = weight * if is_close { step_dy } else { dy } / dx;
                slopes[lane] = slope;
                total[lane] += slope;
            }
        }
    }
}

kernel! {
    /// Adds one center's contributions, `terms * total_slope - subtracted`, to each output.
    fn add_center_contributions[_simd: S](
        terms: Rows<'a, f32>,
        total_slope: &'a [f32],
        subtracted: Rows<'a, f32>,
        weights: ArrayView1<'a, f64>,
        values: RowsMut<'a, f32>,
    ) {
        let (n_lanes, values) = (total_slope.len(), values.into_slice());
        for column in 0..terms.n_rows() {
            let terms = &terms.row(column)[..n_lanes];
            let subtracted = &subtracted.row(column)[..n_lanes];
            for output in 0..weights.len() {
                let values = &mut values[(column * weights.len() + output) * n_lanes..][..n_lanes];
                let weight = weights[output] as f32;
                for lane in 0..n_lanes {
                    let change = fma::<S, _>(terms[lane], total_slope[lane], -subtracted[lane]);
                    values[lane] = fma::<S, _>(weight, change, values[lane]);
                }
            }
        }
    }
}

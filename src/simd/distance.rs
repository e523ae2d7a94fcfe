//! Distances from points to centers, vectorized over the centers.

use std::array::from_fn;

use itertools::izip;
use pulp::Simd;

use super::{as_vectors, as_vectors_mut, kernel};
use crate::linalg::{Block, LINE_LEN, Rows, RowsMut};

/// The distance function.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Metric {
    /// The sum of squared differences, computed directly: expanding the square causes catastrophic
    /// cancellation for near neighbors.
    SquaredEuclidean,
    /// The sum of absolute differences, computed as `2 max(a, b) - a - b`. That is twice as fast,
    /// but rounding can make the result slightly negative.
    Manhattan,
}

/// Points packed for [`compute_distances`]: one row per group of 16 points, ordered by input.
#[derive(Debug, Clone)]
pub struct Centers {
    groups: Block<f32>,
    /// One row: the sum of each center's inputs.
    input_sums: Block<f32>,
    count: usize,
}

impl Centers {
    /// Packs `points`, each of at least `n_inputs` values.
    pub fn new<'a>(n_inputs: usize, points: impl ExactSizeIterator<Item = &'a [f32]>) -> Self {
        let count = points.len();
        let mut groups = Block::zeros(count.div_ceil(LINE_LEN), n_inputs * LINE_LEN);
        for (index, point) in points.enumerate() {
            let lines = groups.row_mut(index / LINE_LEN).as_chunks_mut::<LINE_LEN>().0;
            for (line, value) in lines.iter_mut().zip(point) {
                line[index % LINE_LEN] = *value;
            }
        }
        Self::from_groups(groups, count)
    }

    fn from_groups(groups: Block<f32>, count: usize) -> Self {
        let mut input_sums = Block::zeros(1, count);
        sum_groups(groups.view(), input_sums.row_mut(0));
        Self { groups, input_sums, count }
    }

    /// The number of centers.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The number of inputs per center.
    pub fn n_inputs(&self) -> usize {
        self.groups.width() / LINE_LEN
    }

    /// Packs `count` points from one padded row per input, multiplied by its entry in `scales`.
    pub fn from_inputs<'a>(
        count: usize,
        inputs: impl Iterator<Item = &'a [f32]>,
        scales: &[f32],
    ) -> Self {
        let mut groups = Block::zeros(count.div_ceil(LINE_LEN), scales.len() * LINE_LEN);
        for (input, (values, scale)) in inputs.zip(scales).enumerate() {
            scale_into_groups(values, *scale, input, groups.view_mut());
        }
        Self::from_groups(groups, count)
    }

    /// Writes one input of every center into the padded row `out`.
    #[inline(always)]
    pub fn copy_input(&self, input: usize, out: &mut [f32]) {
        for (out, group) in
            out.as_chunks_mut::<LINE_LEN>().0.iter_mut().zip(self.groups.view().iter())
        {
            out.copy_from_slice(&group[input * LINE_LEN..][..LINE_LEN]);
        }
    }

    /// One coordinate of one center.
    pub fn get(&self, center: usize, input: usize) -> f32 {
        self.groups.row(center / LINE_LEN)[input * LINE_LEN + center % LINE_LEN]
    }
}

kernel! {
    fn scale_into_groups[_simd: S](values: &'a [f32], scale: f32, input: usize, groups: RowsMut<'a, f32>) {
        for (line, group) in values.as_chunks::<LINE_LEN>().0.iter().zip(groups.iter()) {
            group.as_chunks_mut::<LINE_LEN>().0[input] = from_fn(|lane| line[lane] * scale);
        }
    }
}

kernel! {
    fn sum_groups[_simd: S](groups: Rows<'a, f32>, input_sums: &'a mut [f32]) {
        for (group, input_sum) in groups.iter().zip(input_sums.as_chunks_mut::<LINE_LEN>().0) {
            let add = |sum: [f32; LINE_LEN], line: &[f32; LINE_LEN]| from_fn(|lane| sum[lane] + line[lane]);
            *input_sum = group.as_chunks::<LINE_LEN>().0.iter().fold([0.0; LINE_LEN], add);
        }
    }
}

/// The operands of one distance computation.
struct DistanceTask<'a, const MANHATTAN: bool> {
    points: Rows<'a, f32>,
    /// The sum of each point's inputs, for the Manhattan distance.
    input_sums: &'a [f32],
    centers: &'a Centers,
    out: &'a mut [f32],
    stride: usize,
}

impl<const MANHATTAN: bool> DistanceTask<'_, MANHATTAN> {
    #[inline(always)]
    fn run<S: Simd>(mut self, simd: S) {
        assert_eq!(self.centers.groups.width(), self.points.width() * LINE_LEN);
        let n_vectors = self.centers.groups.n_rows() * LINE_LEN / S::F32_LANES;
        let mut first = 0;
        while first < n_vectors {
            first += match n_vectors - first {
                4.. if S::REGISTER_COUNT >= 32 || self.points.n_rows() < 4 => {
                    self.fill_strip::<S, 4>(simd, first)
                }
                2.. => self.fill_strip::<S, 2>(simd, first),
                _ => self.fill_strip::<S, 1>(simd, first),
            };
        }
    }

    /// Processes all points for `V` vectors of centers, which stay in cache. Returns `V`.
    #[inline(always)]
    fn fill_strip<S: Simd, const V: usize>(&mut self, simd: S, first: usize) -> usize {
        let (per_line, mut centers) = (LINE_LEN / S::F32_LANES, [&[][..]; V]);
        for (vector, centers) in (first..).zip(&mut centers) {
            let group = self.centers.groups.row(vector / per_line);
            *centers = &as_vectors::<S, f32>(group)[vector % per_line..];
        }
        let n_tiled = self.points.n_rows() / 4 * 4;
        for row in (0..n_tiled).step_by(4) {
            self.fill_tile::<S, 4, V>(simd, row, centers, first);
        }
        for row in n_tiled..self.points.n_rows() {
            self.fill_tile::<S, 1, V>(simd, row, centers, first);
        }
        V
    }

    /// Processes `R` points from index `row` for the `centers` from vector index `first`.
    #[inline(always)]
    fn fill_tile<S: Simd, const R: usize, const V: usize>(
        &mut self,
        simd: S,
        row: usize,
        centers: [&[S::f32s]; V],
        first: usize,
    ) {
        let (points, stride) = (self.points.as_slice(), self.points.stride());
        let points = &points[row * stride..][..R * stride];
        let mut sums = [[simd.splat_f32s(0.0); V]; R];
        for input in 0..self.points.width() {
            for (r, sums) in sums.iter_mut().enumerate() {
                // SAFETY: `points` has `R` rows, and `input` is below the row width.
                let value = simd.splat_f32s(unsafe { *points.get_unchecked(r * stride + input) });
                for (sum, centers) in sums.iter_mut().zip(centers) {
                    // SAFETY: `run` checked that a group has one cache line per input.
                    let center =
                        unsafe { *centers.get_unchecked(input * (LINE_LEN / S::F32_LANES)) };
                    *sum = if MANHATTAN {
                        simd.add_f32s(simd.max_f32s(value, center), *sum)
                    } else {
                        let delta = simd.sub_f32s(value, center);
                        simd.mul_add_e_f32s(delta, delta, *sum)
                    };
                }
            }
        }
        let lanes = first * S::F32_LANES..(first + V) * S::F32_LANES;
        let input_sums = as_vectors::<S, f32>(&self.centers.input_sums.row(0)[lanes.clone()]);
        for (row, sums) in (row..).zip(sums) {
            let out = as_vectors_mut::<S, f32>(&mut self.out[row * self.stride..][lanes.clone()]);
            for (out, sum, input_sum) in izip!(out, sums, input_sums) {
                *out = if MANHATTAN {
                    let offset = simd.add_f32s(*input_sum, simd.splat_f32s(self.input_sums[row]));
                    simd.sub_f32s(simd.add_f32s(sum, sum), offset)
                } else {
                    sum
                };
            }
        }
    }
}

kernel! {
    /// Writes the points x centers distance matrix to `out`. The padding of `points` must be zero.
    pub fn compute_distances[simd: S](
        metric: Metric,
        points: Rows<'a, f32>,
        centers: &'a Centers,
        out: RowsMut<'a, f32>,
    ) {
        let (stride, out) = (out.as_view().stride(), out.into_slice());
        if metric == Metric::SquaredEuclidean {
            return DistanceTask::<false> { points, input_sums: &[], centers, out, stride }.run(simd);
        }
        let mut input_sums = vec![0.0; points.n_rows()];
        for (input_sum, point) in input_sums.iter_mut().zip(points.iter()) {
            let mut sum = simd.splat_f32s(0.0);
            for values in as_vectors::<S, f32>(point) {
                sum = simd.add_f32s(sum, *values);
            }
            *input_sum = simd.reduce_sum_f32s(sum);
        }
        DistanceTask::<true> { points, input_sums: &input_sums, centers, out, stride }.run(simd);
    }
}

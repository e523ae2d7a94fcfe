//! Exact path-dependent TreeSHAP by Gauss-Legendre quadrature, vectorized over rows.
//!
//! On the path to a leaf, let `z` be the fraction of the training rows that satisfy one column's
//! splits, and `o` be 1 if the explained row does, or else 0. If each column is known with
//! probability `t`, the leaf's weight is the product of `f = z (1 - t) + o t` over the columns. A
//! column's Shapley value is the integral over `t` of that product times `(o - z) / f`. This is a
//! polynomial, so a few points are exact. Products propagate down the tree, and sums up.
//!
//! The column pair of a pair feature counts as one additional column.

use std::ops::Range;

use gauss_quad::GaussLegendre;
use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut3};
use pulp::Simd;

use super::trees::Trees;
use crate::data::Table;
use crate::learner::attribution::AttributionGroups;
use crate::learner::predictor::{FeatureBatch, PredictorExplainer};
use crate::linalg::Block;
use crate::preprocess::BinnedFeature;
use crate::simd::{Split, TILE_ROWS, as_vectors, as_vectors_mut, kernel};

/// Quadrature points per tree traversal. `n` points are exact for `2 n` columns on a path.
const POINTS: usize = 4;
/// Lower bound on leaf fractions. It prevents 0 / 0 at a split that no training row reached.
const MIN_FRACTION: f32 = 1e-9;

/// The edge from a split to one of its children.
#[derive(Clone, Copy)]
struct Branch {
    split: Split,
    is_right: bool,
    /// The depth of the child; the root has level 0.
    level: u8,
    /// The level of the nearest ancestor branch on the same column, or 0.
    ancestor_level: u8,
    /// The fraction of the split's training rows that take this branch.
    fraction: f32,
    /// The column's `z` above this branch.
    z_above: f32,
}

/// One step of a depth-first traversal.
#[derive(Clone, Copy)]
enum Step {
    Down(Branch),
    /// Visits the leaf with this index in the forest.
    Leaf(Branch, u32),
    Up(Branch),
}

#[derive(Clone, Copy)]
enum Node {
    Leaf(u32),
    /// The index of a split in its tree.
    Split(usize),
}

/// A subtree and its fraction of the training rows.
type Subtree = (Node, f32);

/// Quadrature points, as `(t, weight)`.
type Points = [(f32, f32); POINTS];

pub struct TreeExplainer<'a> {
    features: &'a [BinnedFeature],
    trees: &'a Trees,
    pub groups: AttributionGroups,
    /// Leaves x outputs.
    leaves: Vec<f32>,
    steps: Vec<Step>,
    /// Each tree's range in `steps`, and the index in `rules` of its smallest exact rule.
    traversals: Vec<(Range<usize>, usize)>,
    rules: Vec<Vec<Points>>,
    depth: usize,
    /// Each output's mean.
    pub base: Array1<f64>,
}

impl<'a> TreeExplainer<'a> {
    /// `weights` is outputs x forest outputs.
    pub fn new(features: &'a [BinnedFeature], trees: &'a Trees, weights: Array2<f64>) -> Self {
        let shape = (trees.leaf_fractions.len(), weights.ncols());
        let leaf_values =
            ArrayView2::from_shape(shape, &trees.leaf_values).expect("leaves x outputs");
        let leaves = leaf_values.dot(&weights.t().mapv(|weight| weight as f32));
        let columns =
            |feature: &BinnedFeature| [feature.column, feature.partner().unwrap_or(feature.column)];
        let mut explainer = Self {
            features,
            trees,
            groups: AttributionGroups::new(features.iter().map(columns)),
            leaves: leaves.into_iter().collect(),
            steps: Vec::with_capacity(3 * trees.splits.len()),
            traversals: Vec::new(),
            rules: Vec::new(),
            depth: 0,
            base: Array1::zeros(weights.nrows()),
        };
        trees.iter().for_each(|(splits, leaves)| explainer.add_tree(splits, leaves));
        explainer
    }

    fn add_tree(&mut self, splits: &[Split], leaves: Range<usize>) {
        let (trees, n_outputs) = (&self.trees, self.base.len());
        let fraction = |leaf: usize| trees.leaf_fractions[leaf].max(MIN_FRACTION);
        let total: f64 = leaves.clone().map(|leaf| f64::from(fraction(leaf))).sum();
        for leaf in leaves.clone() {
            for (mean, value) in self.base.iter_mut().zip(&self.leaves[leaf * n_outputs..]) {
                *mean += f64::from(*value) * f64::from(fraction(leaf)) / total;
            }
        }
        // In reverse order, each split merges two subtrees.
        let mut subtrees =
            Vec::from_iter(leaves.map(|leaf| (Node::Leaf(leaf as u32), fraction(leaf))));
        let mut children = vec![[subtrees[0]; 2]; splits.len()];
        for (index, split) in splits.iter().enumerate().rev() {
            let (left, right) = (subtrees[usize::from(split.leaf)], subtrees[index + 1]);
            children[index] = [left, right];
            subtrees[usize::from(split.leaf)] = (Node::Split(index), left.1 + right.1);
        }
        let Node::Split(root) = subtrees[0].0 else { return };
        let first = self.steps.len();
        let max_columns = self.add_steps(splits, &children, root, &mut Vec::new());
        let n_traversals = max_columns.div_ceil(2 * POINTS);
        while self.rules.len() < n_traversals {
            let n_points = POINTS * (self.rules.len() + 1);
            let rule = GaussLegendre::new(n_points.try_into().expect("POINTS is positive"));
            // Maps the ascending nodes from [-1, 1] to [0, 1].
            let points = rule.iter().map(|(x, w)| (((1.0 + x) / 2.0) as f32, (w / 2.0) as f32));
            self.rules.push(Vec::from_iter(points).as_chunks().0.to_vec());
        }
        self.traversals.push((first..self.steps.len(), n_traversals - 1));
    }

    /// Appends the steps below split `index`, which `path` leads to. Returns the maximum number of
    /// columns that a path from there to a leaf adds to those on `path`.
    fn add_steps(
        &mut self,
        splits: &[Split],
        children: &[[Subtree; 2]],
        index: usize,
        path: &mut Vec<Branch>,
    ) -> usize {
        let (split, [left, right]) = (splits[index], children[index]);
        let column = |split: Split| self.groups.indices[split.feature as usize];
        let above = path.iter().rfind(|branch| column(branch.split) == column(split));
        let (ancestor_level, z_above) =
            above.map_or((0, 1.0), |above| (above.level, above.z_above * above.fraction));
        self.depth = self.depth.max(path.len() + 1);
        let mut max_below = 0;
        for (is_right, (node, fraction)) in [(false, left), (true, right)] {
            let (level, fraction) = (path.len() as u8 + 1, fraction / (left.1 + right.1));
            let branch = Branch { split, is_right, level, ancestor_level, fraction, z_above };
            match node {
                Node::Leaf(leaf) => self.steps.push(Step::Leaf(branch, leaf)),
                Node::Split(index) => {
                    self.steps.push(Step::Down(branch));
                    path.push(branch);
                    max_below = max_below.max(self.add_steps(splits, children, index, path));
                    path.pop();
                    self.steps.push(Step::Up(branch));
                }
            }
        }
        max_below + usize::from(ancestor_level == 0)
    }

    /// Returns (groups x outputs) x rows, for up to [`TILE_ROWS`] rows.
    pub fn compute_contributions(&self, table: &dyn Table, rows: Range<usize>) -> Block<f32> {
        let (n_rows, n_groups, n_outputs) = (rows.len(), self.groups.count(), self.base.len());
        let mut bins = vec![[0; TILE_ROWS]; self.features.len()];
        BinnedFeature::find_bins(self.features, table, rows, &mut bins);
        let levels = self.depth + 1;
        let mut state = PathState {
            indicators: Block::from_fn(levels, n_rows, |_, _| 1.0),
            products: Block::zeros(levels * POINTS, n_rows),
            sums: Block::zeros(levels * n_outputs * POINTS, n_rows),
        };
        state.products.view_mut().into_slice().fill(1.0);
        let mut values = Block::zeros(n_groups * n_outputs, n_rows);
        for (steps, rule) in &self.traversals {
            let steps = &self.steps[steps.clone()];
            for points in &self.rules[*rule] {
                traverse_tree(self, steps, points, &bins, &mut state, &mut values);
            }
        }
        values
    }
}

/// The values for each level of the current path; the root is level 0.
struct PathState {
    /// `o` of the column that the level's branch tests.
    indicators: Block<f32>,
    /// The product of `f`, as registers x points.
    products: Block<f32>,
    /// The sum of value times product over the visited leaves, as outputs x registers x points.
    sums: Block<f32>,
}

/// For each point, an affine function of a column's `o` above and below a branch.
struct BranchFunction<S: Simd> {
    constant: S::f32s,
    above: [S::f32s; POINTS],
    below: [S::f32s; POINTS],
}

impl<S: Simd> BranchFunction<S> {
    #[inline(always)]
    fn new(simd: S, constant: f32, above: [f32; POINTS], below: [f32; POINTS]) -> Self {
        let constant = simd.splat_f32s(constant);
        let mut affine = Self { constant, above: [constant; POINTS], below: [constant; POINTS] };
        for point in 0..POINTS {
            affine.above[point] = simd.splat_f32s(above[point]);
            affine.below[point] = simd.splat_f32s(below[point]);
        }
        affine
    }

    /// The branch's factor in the product: its column's new `f` divided by the old one.
    #[inline(always)]
    fn from_ratio(simd: S, branch: Branch, points: &Points) -> Self {
        let (Branch { fraction, z_above, .. }, [mut above, mut below]) = (branch, [[0.0; _]; 2]);
        for (point, (t, _)) in points.iter().enumerate() {
            below[point] = t / (z_above * (1.0 - t) + t);
            above[point] = -fraction * below[point];
        }
        Self::new(simd, fraction, above, below)
    }

    /// The branch's increment of its column's `(o - z) / f`, times the quadrature weight.
    #[inline(always)]
    fn from_increment(simd: S, branch: Branch, points: &Points) -> Self {
        let (Branch { fraction, z_above, .. }, [mut above, mut below]) = (branch, [[0.0; _]; 2]);
        for (point, (t, weight)) in points.iter().enumerate() {
            above[point] = -weight / ((1.0 - t) * (z_above * (1.0 - t) + t));
            below[point] = weight / ((1.0 - t) * (z_above * fraction * (1.0 - t) + t));
        }
        Self::new(simd, 0.0, above, below)
    }

    #[inline(always)]
    fn evaluate(&self, simd: S, point: usize, above: S::f32s, below: S::f32s) -> S::f32s {
        let partial = simd.mul_add_e_f32s(above, self.above[point], self.constant);
        simd.mul_add_e_f32s(below, self.below[point], partial)
    }
}

impl Branch {
    /// Writes each row's `o` below this branch.
    #[inline(always)]
    fn write_indicators(self, bins: &[u8; TILE_ROWS], indicators: &mut Block<f32>) {
        let n_lanes = indicators.view().stride();
        let (upper, lower) =
            indicators.view_mut().into_slice().split_at_mut(self.level as usize * n_lanes);
        let above = &upper[self.ancestor_level as usize * n_lanes..][..n_lanes];
        let (below, bins) = (&mut lower[..n_lanes], &bins[..n_lanes]);
        for lane in 0..n_lanes {
            let above = above[lane];
            below[lane] =
                if self.split.goes_right(bins[lane]) == self.is_right { above } else { 0.0 };
        }
    }
}

/// Returns the `size` entries of `level - 1` and those of `level`.
#[inline(always)]
fn split_levels<T>(entries: &mut [T], level: u8, size: usize) -> (&mut [T], &mut [T]) {
    entries[(level as usize - 1) * size..][..2 * size].split_at_mut(size)
}

kernel! {
    /// Adds one tree's quadrature terms at `points` to `values`, (groups x outputs) x rows.
    fn traverse_tree[simd: S](
        explainer: &'a TreeExplainer<'a>,
        steps: &'a [Step],
        points: &'a Points,
        bins: &'a [[u8; TILE_ROWS]],
        state: &'a mut PathState,
        values: &'a mut Block<f32>,
    ) {
        let PathState { indicators, products, sums } = state;
        let (n, n_outputs) = (indicators.view().stride() / S::F32_LANES, explainer.base.len());
        let products = as_vectors_mut::<S, f32>(products.view_mut().into_slice()).as_chunks_mut::<POINTS>().0;
        let sums = as_vectors_mut::<S, f32>(sums.view_mut().into_slice()).as_chunks_mut::<POINTS>().0;
        let (values, zero) = (as_vectors_mut::<S, f32>(values.view_mut().into_slice()), simd.splat_f32s(0.0));
        for &step in steps {
            let (Step::Down(branch) | Step::Leaf(branch, _) | Step::Up(branch)) = step;
            let feature = branch.split.feature as usize;
            if !matches!(step, Step::Up(_)) {
                branch.write_indicators(&bins[feature], indicators);
            }
            let above = &as_vectors::<S, f32>(indicators.row(branch.ancestor_level.into()))[..n];
            let below = &as_vectors::<S, f32>(indicators.row(branch.level.into()))[..n];
            let (upper_products, products) = split_levels(products, branch.level, n);
            let (upper_sums, sums) = split_levels(sums, branch.level, n_outputs * n);
            let values = &mut values[explainer.groups.indices[feature] * n_outputs * n..];
            match step {
                Step::Down(_) => {
                    let ratio = BranchFunction::from_ratio(simd, branch, points);
                    for i in 0..n {
                        for point in 0..POINTS {
                            let ratio = ratio.evaluate(simd, point, above[i], below[i]);
                            products[i][point] = simd.mul_f32s(upper_products[i][point], ratio);
                        }
                    }
                    sums.fill([zero; POINTS]);
                }
                Step::Leaf(_, leaf) => {
                    let ratio = BranchFunction::from_ratio(simd, branch, points);
                    let increment = BranchFunction::from_increment(simd, branch, points);
                    let leaf = &explainer.leaves[leaf as usize * n_outputs..][..n_outputs];
                    for i in 0..n {
                        let (mut product, mut integral) = (upper_products[i], zero);
                        for (point, product) in product.iter_mut().enumerate() {
                            let ratio = ratio.evaluate(simd, point, above[i], below[i]);
                            *product = simd.mul_f32s(*product, ratio);
                            let increment = increment.evaluate(simd, point, above[i], below[i]);
                            integral = simd.mul_add_e_f32s(*product, increment, integral);
                        }
                        for (output, &value) in leaf.iter().enumerate() {
                            let (value, i) = (simd.splat_f32s(value), output * n + i);
                            values[i] = simd.mul_add_e_f32s(value, integral, values[i]);
                            for (sum, product) in upper_sums[i].iter_mut().zip(&product) {
                                *sum = simd.mul_add_e_f32s(value, *product, *sum);
                            }
                        }
                    }
                }
                Step::Up(_) => {
                    let increment = BranchFunction::from_increment(simd, branch, points);
                    for i in 0..n {
                        let mut increments = [zero; POINTS];
                        for (point, value) in increments.iter_mut().enumerate() {
                            *value = increment.evaluate(simd, point, above[i], below[i]);
                        }
                        for output in 0..n_outputs {
                            let i = output * n + i;
                            let mut value = values[i];
                            for point in 0..POINTS {
                                let sum = sums[i][point];
                                value = simd.mul_add_e_f32s(sum, increments[point], value);
                                upper_sums[i][point] = simd.add_f32s(upper_sums[i][point], sum);
                            }
                            values[i] = value;
                        }
                    }
                }
            }
        }
    }
}

impl PredictorExplainer for TreeExplainer<'_> {
    fn compute_base(&self) -> Array1<f64> {
        self.base.clone()
    }

    fn add_contributions(&self, batch: &FeatureBatch, values: ArrayViewMut3<f64>) {
        let contributions = self.compute_contributions(batch.table, batch.rows.clone());
        self.groups.add_to_columns(&contributions, values);
    }
}

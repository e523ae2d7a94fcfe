"""The default trainer's float32 steps against the exact ones in `belrs.reference`."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from belrs import _core, reference
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_cases import (
    assert_close,
    at_every_simd_level,
    generators,
    probes,
    simd_level,  # noqa: F401
)

pytestmark = at_every_simd_level


@dataclass
class Case:
    X: np.ndarray
    y: np.ndarray
    row_weights: np.ndarray
    kernel: reference.Kernel | None = None
    #: Of the last column, if it is a category.
    n_levels: int = 0

    def make_probe(self, **options):
        has_classes = self.y.dtype.kind == "i"
        data = _core.Dataset(
            self.X,
            levels=[0] * (self.X.shape[1] - 1) + [self.n_levels],
            labels=np.uint32(self.y) if has_classes else self.y,
            n_classes=self.y.max() + 1 if has_classes else 1,
            weights=self.row_weights,
        )
        return probes.Cortex(data, **options)

    @property
    def rows(self):
        return reference.rows_of(
            self.y, self.row_weights, self.make_probe().rows()[:, 1].astype(int)
        )

    def make_kernel_learner(self, centers):
        return reference.radial_pathway(self.X, self.kernel, centers, self.rows)


@st.composite
def draw_case(draw, rows, columns=(4, 20), ridge=(0.1, 3)):
    """Classification or regression cases, conditioned well enough for float32."""
    rng = draw(generators)
    n_rows, n_inputs = draw(st.integers(*rows)), draw(st.integers(*columns))
    X = np.float64(rng.standard_normal((n_rows, n_inputs), np.float32))
    y = X[:, 0] + np.sin(2 * X[:, -1]) + rng.normal(0, 0.7, n_rows)
    # Every class has rows in several folds.
    if (n_classes := min(draw(st.sampled_from([1, 2, 3, 6])), n_rows // 15)) > 1:
        y = y.argsort().argsort() * n_classes // n_rows
    row_weights = rng.lognormal(sigma=draw(st.sampled_from([0, 0.7])), size=n_rows)
    shape = draw(st.integers(0, 1))
    # Distances stay near 1, whether Euclidean or Manhattan.
    gains = rng.uniform(0.5, 1, n_inputs) / n_inputs ** [0.5, 1][shape]
    kernel = reference.Kernel(gains, shape, draw(st.floats(1, 3)), draw(st.floats(*ridge)))
    return Case(X, y, row_weights / row_weights.mean(), kernel)


#: More than 400 rows are split into chunks.
small_and_large_cases = draw_case(rows=(40, 150)) | draw_case(rows=(401, 900))


def compute_suboptimality(pathway, rows, weights):
    """The relative excess of the folds' objectives over the minimum, and the exact scores."""
    exact = reference.fold_weights(pathway, rows)
    actual, minimum = (
        sum(reference.objective(pathway, u, rows.without(fold))[0] for fold, u in enumerate(item))
        for item in (weights.reshape(exact.shape), exact)
    )
    return actual / minimum - 1, reference.held_out_scores(pathway, exact, rows)


@settings(max_examples=12)
@given(small_and_large_cases)
def test_linear_weights_match_reference(case):
    rows, ridge = case.rows, 10 * case.kernel.ridge
    pathway = reference.direct_pathway(case.X, ridge, rows)
    weights, scores = case.make_probe().direct_weights(ridge, True)
    suboptimality, expected = compute_suboptimality(pathway, rows, weights)
    assert abs(suboptimality) < 1e-5
    # The softmax is invariant to a per-row offset.
    offset = (scores - expected).mean(axis=1, keepdims=True) if scores.shape[1] > 1 else 0
    assert_close(scores - offset, expected, 1e-2)
    assert (
        compute_suboptimality(pathway, rows, case.make_probe().direct_weights(ridge, False)[0])[0]
        < 0.01
    )


@settings(max_examples=6)
@given(draw_case(rows=(200, 900)))
def test_linear_learner_is_close_to_best_ridge(case):
    rows = case.rows

    def compute_loss(scores):
        return reference.loss_and_slopes(rows.likelihood, scores, rows)[0]

    pathways = [reference.direct_pathway(case.X, 4.0**power, rows) for power in range(-1, 5)]
    scores = [
        reference.held_out_scores(item, reference.fold_weights(item, rows), rows)
        for item in pathways
    ]
    assert compute_loss(case.make_probe().direct_scores()) < 1.03 * min(map(compute_loss, scores))


def sample_centers(case, sizes, rng):
    return [rng.normal(size=(size, case.X.shape[1])) * case.kernel.gains for size in sizes]


@settings(max_examples=12)
@given(small_and_large_cases, st.lists(st.integers(1, 30), min_size=1, max_size=3), generators)
def test_kernel_ridge_weights_match_reference(case, sizes, rng):
    batches = sample_centers(case, sizes, rng)
    weights, scores = case.make_probe().radial_weights(case.kernel, batches, True)
    suboptimality, expected = compute_suboptimality(
        case.make_kernel_learner(np.vstack(batches)), case.rows, weights
    )
    assert abs(suboptimality) < 1e-4
    assert_close(scores, expected, 2e-2)


@settings(max_examples=5)
@given(draw_case(rows=(400, 900)) | draw_case(rows=(4500, 5000), columns=(4, 8)), generators)
def test_default_kernel_ridge_budget_ends_near_optimum(case, rng):
    batches = sample_centers(case, [31, 32], rng)
    weights = case.make_probe().radial_weights(case.kernel, batches, False)[0]
    assert (
        compute_suboptimality(case.make_kernel_learner(np.vstack(batches)), case.rows, weights)[0]
        < 0.02
    )


def assert_left_out_matches_reference(case, n_units, is_grouped=False):
    scores, fitness = case.make_probe().left_out(case.kernel, n_units, is_grouped)
    pathway, rows = case.make_kernel_learner(case.X[:n_units] * case.kernel.gains), case.rows
    expected = reference.left_out_scores(pathway, rows, is_grouped=is_grouped)
    assert_close(scores, expected, 5e-3)
    assert fitness == pytest.approx(reference.left_out_fitness(pathway, expected, rows), rel=2e-3)


@settings(max_examples=12)
@given(draw_case(rows=(31, 70)) | draw_case(rows=(401, 450)), st.integers(1, 30), st.booleans())
def test_left_out_scores_match_reference(case, n_units, is_grouped):
    assert_left_out_matches_reference(case, n_units, is_grouped)


@settings(max_examples=12)
@given(draw_case(rows=(10, 60), columns=(2, 20), ridge=(0.01, 3)))
def test_dual_left_out_scores_match_reference(case):
    assert_left_out_matches_reference(case, len(case.y))


@settings(max_examples=20)
@given(small_and_large_cases, st.integers(1, 5), st.floats(0.1, 30), generators)
def test_stacking_matches_reference(case, n_members, weight_ridge, rng):
    rows, belief = case.rows, reference.Belief(1 / n_members, weight_ridge, 2)
    # Some learners are uninformative, and some are anticorrelated with the target.
    signal_strengths = rng.choice([-0.5, 0, 1, 2], (n_members, 1, 1))
    members = signal_strengths * rows.targets + rng.normal(size=(n_members, *rows.targets.shape))
    weights, bias = map(np.array, case.make_probe().blend(list(members), belief))
    shifts = bias - rows.prior * (1 - weights.sum())
    actual, minimum = (
        reference.blend_objective(members, *item, belief, rows)[0]
        for item in ((weights, shifts), reference.blend(members, belief, rows))
    )
    assert weights.min() >= 0
    # In nats, summed over all rows. A weight that is one standard error off would cost 0.5.
    assert minimum - 1e-3 < actual < minimum + 0.25


def add_category(case, n_levels, rng):
    """Discretize the last column into unordered levels of unequal size."""
    ranks = case.X[:, -1].argsort().argsort() / len(case.y)
    codes = np.unique((n_levels * ranks**2).astype(int), return_inverse=True)[1]
    codes = rng.permutation(codes.max() + 1)[codes]
    return replace(case, X=np.column_stack([case.X[:, :-1], codes]), n_levels=codes.max() + 1)


@pytest.mark.parametrize("as_if_long", [False, True], ids=["sampled rows", "statistics pass"])
@settings(max_examples=15)
@given(
    small_and_large_cases,
    st.integers(8, 200),
    st.none() | st.tuples(st.integers(0, 11), st.integers(0, 3)),
    st.floats(0.25, 4),
    generators,
)
def test_target_encoding_matches_reference(as_if_long, case, n_levels, without, smoothing, rng):
    case = add_category(case, n_levels, rng)
    subfolds_and_folds = case.make_probe().rows()[:, :2]
    seen = (subfolds_and_folds != (without or (-1, -1))).all(axis=1)
    expected = reference.category_means(case.X[:, -1].astype(int), case.rows, seen, smoothing)
    if expected.shape[1] > 1:
        expected = expected[:, np.argsort(-np.bincount(case.y), kind="stable")]
    assert_close(
        case.make_probe(as_if_long=as_if_long).category_means(without, smoothing), expected, 1e-4
    )


#: Each tree tries a feature's missing values on one side.
ORDERS = [["ordered"], ["ordered", "without gaps"], ["unordered"]]


@settings(max_examples=25)
@given(st.integers(2, 300), st.integers(1, 20), st.integers(1, 7), st.integers(1, 4), generators)
def test_each_tree_split_maximizes_gain(n_rows, n_features, n_outputs, depth, rng):
    bins = rng.integers(rng.choice([1, 2, 7, 30, 256], n_features), size=(n_rows, n_features))
    orders = rng.integers(3, size=n_features)
    hessians = rng.integers(10_000, 100_000, n_rows)
    residuals = rng.integers(-100_000, 100_000, (n_rows, n_outputs))
    ridge, min_hessian = rng.choice([1, 300_000], 2)
    sums = np.int32(np.column_stack([hessians, residuals]))
    splits = probes.grow_tree(np.uint8(bins), orders.tolist(), sums, (depth, ridge, min_hessian))

    def compute_gain_bounds(rows):
        """Bounds on the best gain, with missing values on their worse and better side."""
        leaf_arguments = hessians[rows], 1.0 * residuals[rows], ridge, min_hessian
        gains = [
            [reference.best_gain(column, item, *leaf_arguments) for item in ORDERS[order]]
            for column, order in zip(bins[rows].T, orders, strict=True)
        ]
        return 0.999 * max(map(min, gains)) - 5, 1.001 * max(map(max, gains)) + 5

    leaves, depths = np.zeros(n_rows, int), np.zeros(n_rows, int)
    for new_leaf, (leaf, feature, low, high, gain) in enumerate(splits, 1):
        rows, moved = leaves == leaf, (low <= bins[:, feature]) & (bins[:, feature] <= high)
        actual_gain = reference.split_gain(
            moved[rows], hessians[rows], 1.0 * residuals[rows], ridge
        )
        lowest, highest = compute_gain_bounds(rows)
        assert lowest < actual_gain < highest
        assert gain == pytest.approx(actual_gain, rel=1e-3, abs=5)
        leaves[rows & moved], depths[rows] = new_leaf, depths[rows] + 1
    assert depths.max() <= depth
    assert all(
        compute_gain_bounds(leaves == leaf)[0] <= 0 for leaf in np.unique(leaves[depths < depth])
    )


def permute_fold_labels(case, rng):
    """The first fold's indices, and the case with that fold's labels permuted."""
    fold, y = np.flatnonzero(case.rows.folds == 0), case.y.copy()
    y[fold] = rng.permutation(y[fold])
    return fold, replace(case, y=y)


def make_informative_case(n_rows, n_classes, rng):
    X = rng.normal(size=(n_rows, 4))
    y = X[:, 0] + 0.5 * X[:, -1] + rng.normal(0, 0.5, n_rows)
    return Case(X, y if n_classes == 1 else y.argsort().argsort() * n_classes // n_rows, None)


@pytest.mark.parametrize("n_classes", [1, 2, 4])
def test_out_of_fold_tree_scores_are_independent_of_fold_labels(n_classes):
    rng = np.random.default_rng(0)
    case = replace(make_informative_case(1500, n_classes, rng), row_weights=np.ones(1500))
    fold, other = permute_fold_labels(case, rng)
    before, after = case.make_probe().tree_scores(), other.make_probe().tree_scores()
    np.testing.assert_array_equal(after[fold], before[fold])
    assert not np.allclose(after, before)


@pytest.mark.parametrize("n_levels", [30, 600])
def test_target_encoding_does_not_leak_fold_labels(n_levels):
    """Shrinkage and bin edges use all rows, so scores change, but not toward the labels."""
    rng = np.random.default_rng(0)
    case = add_category(
        replace(make_informative_case(3000, 2, rng), row_weights=np.ones(3000)), n_levels, rng
    )
    label_effects = []
    for _ in range(10):
        (fold, first), (_, other) = permute_fold_labels(case, rng), permute_fold_labels(case, rng)
        score_changes = (other.make_probe().tree_scores() - first.make_probe().tree_scores())[
            fold, 0
        ]
        label_changes = (other.y - first.y)[fold]
        label_effects.append(score_changes @ label_changes / (label_changes @ label_changes))
    # The log-odds that a row gains from its own label.
    assert abs(np.mean(label_effects)) < 0.005

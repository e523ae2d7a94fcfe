import itertools
from functools import partial
from math import comb
from pathlib import Path

import belrs
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
import shap
from belrs import GABEL, GABELRegressor, _core, plot
from estimators import CLASSIFIER_FACTORIES, assert_same, make_separated_classes
from frozen_models import read_rows
from generated_networks import any_network, encode_ragged
from hypothesis import given
from numpy.testing import assert_allclose
from reference_cases import at_every_simd_level, simd_level  # noqa: F401
from scipy import sparse
from scipy.stats import spearmanr
from sklearn.exceptions import NotFittedError
from sklearn.inspection import permutation_importance

plt.switch_backend("agg")

ALL_MAKERS = CLASSIFIER_FACTORIES | {
    "exact": partial(GABEL, n_units=0, random_state=0),
    "regressor": partial(GABELRegressor, random_state=0),
}
every_estimator = pytest.mark.parametrize("make", ALL_MAKERS.values(), ids=ALL_MAKERS)


def make_customers(n_rows=600, seed=0):
    """A mixed frame with missing values; the score has a threshold, a sine and an interaction."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=["age", "debt", "income", "noise"])
    X["plan"] = rng.choice(["basic", "plus", "gold"], n_rows)
    score = 2 * X.age + 2 * (X.debt > 0.5) + np.sin(2 * X.income) + X.age * (X.plan == "gold")
    X.loc[::17, "income"] = np.nan
    return X, score.to_numpy() + rng.normal(0, 0.5, n_rows)


def compute_scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def assert_additive(model, X):
    explanation = model.explain(X)
    assert_allclose(
        explanation.values.sum(axis=1) + explanation.base_values,
        compute_scores(model, X),
        atol=1e-6,
    )
    return explanation


def compute_shapley_values(coalition_value, n_players):
    """Enumerates all coalitions. `coalition_value` takes a mask of the included players."""
    masks = itertools.product([False, True], repeat=n_players)
    coalition_values = {mask: coalition_value(np.array(mask)) for mask in masks}
    values = [0.0] * n_players
    for (mask, without), player in itertools.product(coalition_values.items(), range(n_players)):
        if not mask[player]:
            gain = coalition_values[(*mask[:player], True, *mask[player + 1 :])] - without
            values[player] += gain / (n_players * comb(n_players - 1, sum(mask)))
    return np.stack(values, axis=1)


def compute_interventional_values(model, rows, background):
    def coalition_value(known):
        mixed = rows.iloc[np.repeat(np.arange(len(rows)), len(background))].copy()
        for name in rows.columns[~known]:
            mixed[name] = np.tile(background[name], len(rows))
        return compute_scores(model, mixed).reshape(len(rows), len(background), -1).mean(axis=1)

    return compute_shapley_values(coalition_value, rows.shape[1])


@every_estimator
@pytest.mark.parametrize("n_classes", [2, 3])
def test_contributions_are_additive_and_approximate_shapley_values(make, n_classes):
    X, score = make_customers()
    model = make().fit(X, pd.qcut(score, n_classes, labels=False))
    explanation = assert_additive(model, X)
    assert explanation.values.shape == X.shape + compute_scores(model, X).shape[1:]
    assert explanation.feature_names == list(X)
    exact = compute_interventional_values(model, X[:30], X[:200])
    assert np.corrcoef(explanation.values[:30].ravel(), exact.ravel())[0, 1] > 0.97


def test_regressor_contributions_are_additive_for_large_targets():
    X, score = make_customers()
    y = 1e6 * (score + 20)
    explanation = assert_additive(GABELRegressor(random_state=0).fit(X, y), X)
    assert abs(explanation.base_values[0] - y.mean()) < 0.1 * y.std()


def make_network_state(n_columns, net, n_outputs):
    """A network whose inputs are its columns, with these weights on the stimuli and A_th."""
    return {
        "levels": np.zeros(n_columns, np.uint32),
        "flagged_columns": np.zeros(0, np.uint32),
        "fill": np.linspace(-0.5, 0.5, n_columns),
        "input_centre": np.zeros(n_columns),
        "input_scale": np.ones(n_columns),
        "thalamic": np.array(0, np.uint32),
        "temperature": np.array(1.0),
        "amygdala_weights": net,
        "amygdala_bias": np.arange(n_outputs, dtype=float),
        "orbitofrontal_weights": np.zeros_like(net[:, 1:]),
        "orbitofrontal_bias": np.zeros(n_outputs),
    }


@pytest.mark.parametrize("thalamic", [0, 1, 2], ids=["max", "min", "mean"])
def test_published_network_has_exact_shapley_values(thalamic):
    rng = np.random.default_rng(0)
    state = make_network_state(6, rng.normal(size=(3, 7)), 3) | {
        "thalamic": np.array(thalamic, np.uint32)
    }
    network, X = _core.Network(state), rng.normal(0, 0.6, size=(40, 6)).round(1)
    values, base = network.explain(X, 1)
    exact = compute_shapley_values(
        lambda known: network.scores(np.where(known, X, state["fill"]), 1), 6
    )
    assert_allclose(values, exact, atol=1e-12)
    assert_allclose(base, network.scores(state["fill"][None], 1)[0])


@at_every_simd_level
@pytest.mark.parametrize("is_chain", [False, True], ids=["random tree", "chain"])
def test_trees_have_exact_path_dependent_values(is_chain):
    rng, n_columns, n_splits = np.random.default_rng(0), 10, 24
    columns = np.r_[np.arange(n_columns), 0, 1].astype(
        np.uint32
    )  # Columns 0 and 1 have two features.
    edges = np.sort(rng.normal(size=(len(columns), 3)))
    features = np.arange(n_splits) % 12 if is_chain else rng.integers(12, size=n_splits)
    parents = np.zeros(n_splits, int) if is_chain else rng.integers(np.arange(n_splits) + 1)
    lows = rng.integers(3, 5, size=n_splits)
    leaves, fractions = rng.normal(size=(n_splits + 1, 3)), rng.dirichlet(np.ones(n_splits + 1))
    mixing = rng.normal(size=(3, 3))
    state = make_network_state(
        n_columns, np.c_[np.zeros((3, n_columns)), mixing, np.zeros(3)], 3
    ) | {
        "trees/columns": columns,
        "trees/edges": edges.ravel(),
        "trees/edges_ends": 3 * np.arange(1, 13, dtype=np.uint32),
        "trees/bins": np.zeros(12, np.uint8),
        "trees/bins_ends": np.arange(1, 13, dtype=np.uint32),
        "trees/split_features": features.astype(np.uint32),
        "trees/split_leaves": parents.astype(np.uint8),
        "trees/split_lows": lows.astype(np.uint8),
        "trees/split_highs": np.full(n_splits, 4, np.uint8),
        "trees/split_ends": np.array([n_splits], np.uint32),
        "trees/leaf_values": leaves.astype(np.float32),
        "trees/leaf_shares": fractions.astype(np.float32),
    }
    X = rng.normal(-0.5, size=(20, n_columns))
    bins = 1 + (edges < X[:, columns, None]).sum(axis=2)

    def coalition_value(known):
        means, covers = [np.tile(leaf, (len(X), 1)) for leaf in leaves], fractions.copy()
        for split in reversed(range(n_splits)):
            feature, parent, child = features[split], parents[split], split + 1
            covers[parent] += covers[child]
            is_in_child = bins[:, [feature]] >= lows[split]
            fraction = is_in_child if known[columns[feature]] else covers[child] / covers[parent]
            means[parent] = fraction * means[child] + (1 - fraction) * means[parent]
        return means[0] @ mixing.T + state["amygdala_bias"]

    values, base = _core.Network(state).explain(X, 1)
    assert_allclose(values, compute_shapley_values(coalition_value, n_columns), atol=1e-5)
    assert_allclose(base, coalition_value(np.zeros(n_columns, bool))[0], atol=1e-5)


def test_column_pair_splits_contribution_equally():
    state = make_network_state(3, np.array([[0, 0, 0, 0, 0], [0, 0, 0, 1.0, 0]]), 2) | {
        "levels": np.uint32([1, 0, 1]),
        "trees/columns": np.uint32([2]),
        "trees/partners": np.uint32([0]),
        **encode_ragged("trees/pairs", [[2, 3]], np.uint32),
        **encode_ragged("trees/edges", [[]], np.float64),
        **encode_ragged("trees/bins", [[0, 1]], np.uint8),
        "trees/split_features": np.uint32([0]),
        "trees/split_leaves": np.uint8([0]),
        "trees/split_lows": np.uint8([1]),
        "trees/split_highs": np.uint8([1]),
        "trees/split_ends": np.uint32([1]),
        "trees/leaf_values": np.float32([[0], [8]]),
        "trees/leaf_shares": np.float32([0.75, 0.25]),
    }
    values, _ = _core.Network(state).explain(np.array([[1.0, 5, 0], [0, 5, 0]]), 1)
    assert_allclose(values[..., 0], [[3, 0, 3], [-1, 0, -1]], atol=1e-6)


@at_every_simd_level
@pytest.mark.parametrize("shape", [0, 1], ids=["matern", "exponential"])
def test_kernel_layers_follow_rescale_rule_at_equal_distances(shape):
    rng = np.random.default_rng(0)
    weights, state = rng.normal(size=(3, 2, 9)), {}
    X, centers = rng.integers(3, size=(30, 4)).astype(float), rng.integers(3, size=(2, 9, 4))
    expected = np.zeros((30, 4, 3))
    for layer in range(2):
        state |= {
            f"radial/{layer}/inputs": np.arange(4, dtype=np.uint32),
            f"radial/{layer}/gains": np.ones(4, np.float32),
            f"radial/{layer}/centres": centers[layer].astype(np.float32),
            f"radial/{layer}/shape": np.array(shape, np.uint32),
            f"radial/{layer}/sharpness": np.array(1, np.float32),
        }
        # Without a background, the centers are the reference rows.
        row_terms = abs(X[:, None, None] - centers[layer]) ** (2 - shape)
        reference_terms = abs(centers[layer][:, None] - centers[layer]) ** (2 - shape)
        row_distances, reference_distances = (
            row_terms.sum(axis=-1),
            reference_terms.sum(axis=-1) + 1e-7,
        )
        kernels = [
            np.exp(-d) if shape else (1 + d**0.5) * np.exp(-(d**0.5))
            for d in (row_distances, reference_distances)
        ]
        slopes = (kernels[0] - kernels[1]) / (row_distances - reference_distances)
        expected += (
            np.einsum("rbu,rbuc,ou->rco", slopes, row_terms - reference_terms, weights[:, layer])
            / 9
        )
    state |= make_network_state(4, np.c_[np.zeros((3, 4)), weights.reshape(3, -1), np.zeros(3)], 3)
    assert_allclose(_core.Network(state).explain(X, 1)[0], expected, atol=5e-4)


@given(any_network)
def test_contributions_are_additive_for_generated_networks(case):
    network, X = _core.Network(case[0]), case[1]
    scores, (values, base) = network.scores(X, 1), network.explain(X, 1)
    scores = np.diff(scores) if network.n_classes == 2 else scores
    assert_allclose(values.sum(axis=1) + base, scores, atol=1e-4, equal_nan=False)


@every_estimator
def test_explanation_is_invariant_to_reload_batch_and_threads(make, tmp_path):
    X, score = make_customers()
    model = make(n_jobs=2).fit(X, (score > 1).astype(int))
    model.save(tmp_path / "model.belrs")
    loaded, full_batch = belrs.load(tmp_path / "model.belrs").set_params(n_jobs=1), model.explain(X)
    for rows in (slice(None), slice(5, 6), slice(100, 250)):
        assert_same(loaded.explain(X[rows]).values, full_batch.values[rows])
    assert_same(loaded.feature_importances_, model.feature_importances_)


@pytest.mark.parametrize("name", ["gabel", "gabel-frame", "gabel-weights", "belpr", "belc"])
def test_explain_supports_format_1_models(name):
    path = Path(__file__).parent / "frozen" / "format-1" / f"{name}.belrs"
    assert assert_additive(belrs.load(path), read_rows(path)).values.std() > 0


def test_explain_supports_streamed_model():
    X, y = make_separated_classes()
    model = belrs.BELPR(random_state=0).partial_fit(X, y, classes=[0, 1, 2])
    magnitudes = abs(assert_additive(model, X).values).mean(axis=0)
    assert magnitudes.argmax(axis=0).tolist() == [0, 1, 2]


def test_zero_weight_class_has_no_contributions():
    X, y = make_separated_classes()
    model = GABEL(random_state=0).fit(X, y, sample_weight=y != 1)
    assert not assert_additive(model, X).values[..., 1].any()
    assert model.feature_importances_.argmax() in (0, 2)


def test_data_holds_input_values_in_fitted_column_order():
    X, score = make_customers()
    X["joined"] = pd.date_range("2020-01-01", periods=len(X))
    model = GABEL(random_state=0).fit(X, score > 1)
    rows = X[1:4]
    expected = model.explain(rows)
    assert expected.data.tolist() == rows.to_numpy(object).tolist()
    for table in (rows.iloc[:, ::-1].assign(id=1), pl.from_pandas(rows), rows.to_dict("records")):
        explanation = model.explain(table)
        assert_same(explanation.values, expected.values)
        assert explanation.data.tolist() == expected.data.tolist()
    assert model.explain(X[:0]).values.shape == (0, 6)


@every_estimator
def test_sparse_explanation_matches_dense(make):
    X, y = make_separated_classes()
    X[X < 1] = 0
    model = make().fit(X, y)
    explanation = assert_additive(model, sparse.csr_array(X))
    assert_allclose(explanation.values, model.explain(X).values, atol=1e-9)
    assert_same(explanation.data, X)
    assert explanation.feature_names == ["x0", "x1", "x2", "x3"]


def test_explain_errors_name_invalid_column():
    X, score = make_customers()
    with pytest.raises(NotFittedError):
        GABEL().explain(X)
    model = GABEL(random_state=0).fit(X, score > 1)
    with pytest.raises(ValueError, match="'debt'"):
        model.explain(X.assign(debt=np.inf))
    with pytest.raises(ValueError, match=r"lacks.*'plan'"):
        model.explain(X.drop(columns="plan"))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_plots_accept_explanation(n_classes):
    X, score = make_customers()
    explanation = (
        GABEL(random_state=0).fit(X, pd.qcut(score, n_classes, labels=False)).explain(X[:50])
    )
    labels = [label.get_text() for label in plot.contributions(explanation, 1).get_yticklabels()]
    assert f"plan = {X.plan[1]}" in labels
    shap_explanation = shap.Explanation(**vars(explanation))
    shap_explanation = shap_explanation if n_classes == 2 else shap_explanation[..., 0]
    for plot_function, plot_input in [
        (shap.plots.waterfall, shap_explanation[1]),
        (shap.plots.beeswarm, shap_explanation),
        (shap.plots.bar, shap_explanation),
        (shap.plots.scatter, shap_explanation[:, "age"]),
    ]:
        plt.close("all")
        plot_function(plot_input, show=False)
        assert any("age" in text.get_text() for text in plt.gcf().findobj(plt.Text))
    plt.close("all")


@pytest.mark.parametrize("is_regression", [False, True])
@pytest.mark.parametrize("n_levels", [3, 40, 1000])
def test_importances_match_permutation_ranking_and_ignore_noise(is_regression, n_levels):
    X, score = make_customers(4000)
    X["shop"] = [f"shop {n}" for n in np.random.default_rng(1).integers(n_levels, size=len(X))]
    y = score if is_regression else score > 1
    estimator = GABELRegressor if is_regression else GABEL
    # A formula is shuffled apart from its columns, which understates a column that acts both ways.
    model = estimator(random_state=0, max_constructed_features=0).fit(X[:3000], y[:3000])
    importances = pd.Series(model.feature_importances_, X.columns)
    assert importances.sum() == pytest.approx(1)
    assert importances[["noise", "shop"]].max() < 0.01
    scoring = "r2" if is_regression else "neg_log_loss"
    permuted = permutation_importance(model, X[3000:], y[3000:], scoring=scoring, random_state=0)
    assert spearmanr(importances[:3], permuted.importances_mean[:3]).statistic == 1


def test_group_key_of_formula_gets_little_of_its_importance():
    rng = np.random.default_rng(0)
    codes, x = rng.integers(60, size=6000), rng.normal(size=6000)
    X = pd.DataFrame({"x": x, "store": pd.Categorical(codes.astype(str))})
    y = x * rng.normal(3, 0.7, 60)[codes] + rng.normal(0, 0.3, 6000)
    model = GABELRegressor(random_state=0).fit(X, y)
    assert "by store" in model.constructed_features_[0]
    assert model.feature_importances_[0] > 0.85


@pytest.mark.parametrize("n_columns", [10, 300], ids=["rescored", "by contributions"])
def test_importances_are_fractions_of_added_squared_error(n_columns):
    X = np.random.default_rng(0).normal(size=(3000, n_columns))
    y = X[:, :3] @ [3, 2, 1] + np.random.default_rng(1).normal(0, 0.1, 3000)
    model = GABELRegressor(random_state=0).fit(X, y)
    # A wide table's background has only about 200 rows, so its variance estimates are noisier.
    tolerance = 0.05 if n_columns == 10 else 0.1
    assert_allclose(model.feature_importances_[:3], np.array([9, 4, 1]) / 14, atol=tolerance)


def test_background_does_not_reveal_training_rows():
    X, y = make_separated_classes(600)
    background = GABEL(random_state=0).fit(X, y)._model.network.state()["background/cells"]
    assert_same(background, np.sort(background, axis=1))
    assert not np.isin(background, X).any()
    columns = background[..., : X.shape[1]]  # Any others are constructed features.
    assert ((X.min(axis=0) < columns) & (columns < X.max(axis=0))).all()

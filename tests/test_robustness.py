"""Tables on which a simple method does well, and so must the default trainer."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from belrs import GABEL, GABELRegressor, reference
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit_classifier(X, y, **fit_parameters):
    return GABEL(random_state=0).fit(X, y, **fit_parameters)


def fit_regressor(X, y):
    return GABELRegressor(random_state=0).fit(X, y)


def make_categories(codes):
    return pd.Categorical([f"level {chr(97 + code % 26)}{code // 26}" for code in codes])


def make_counts(column_indices, n_columns):
    rows = np.indices(column_indices.shape)[0].ravel()
    shape = (len(column_indices), n_columns)
    return sparse.csr_array((np.ones(len(rows)), (rows, column_indices.ravel())), shape)


@pytest.mark.parametrize(("distribution", "n_columns"), [("normal", 80), ("lognormal", 12)])
def test_linear_target_reaches_noise_level(distribution, n_columns, rng):
    X = getattr(rng, distribution)(size=(3000, n_columns))
    y = X.sum(axis=1) + rng.normal(0, 0.2, 3000)
    assert (
        root_mean_squared_error(y[2000:], fit_regressor(X[:2000], y[:2000]).predict(X[2000:]))
        < 0.25
    )


def test_rare_categories_are_fitted_jointly_with_numbers(rng):
    codes, numbers = rng.integers(600, size=5000), rng.normal(size=(5000, 4))
    y = 2 * numbers.sum(axis=1) + rng.normal(size=600)[codes] + rng.normal(0, 0.3, 5000)
    X = pd.DataFrame(numbers).add_prefix("x").assign(product=make_categories(codes))
    model = fit_regressor(X[:4000], y[:4000])
    assert root_mean_squared_error(y[4000:], model.predict(X[4000:])) < 0.5


def test_category_determines_many_classes(rng):
    codes = rng.integers(200, size=4000)
    X, y = pd.DataFrame({"product": make_categories(codes)}), rng.permutation(200)[codes] % 25
    assert fit_classifier(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.97


def test_sparse_terms_determine_600_classes(rng):
    y = np.arange(600 * 9) % 600
    X = make_counts(
        np.c_[2 * y + rng.integers(2, size=len(y)), rng.integers(1200, 3000, (len(y), 3))], 3000
    )
    assert fit_classifier(X[:-600], y[:-600]).score(X[-600:], y[-600:]) > 0.85


def test_two_clusters_per_class_are_learned_for_300_classes(rng):
    y = np.arange(300 * 9) % 300
    X = rng.normal(0, 3, (300, 2, 8))[y, rng.integers(2, size=len(y))] + rng.normal(
        0, 0.4, (len(y), 8)
    )
    assert fit_classifier(X[:-300], y[:-300]).score(X[-300:], y[-300:]) > 0.85


def test_threshold_rules_are_learned_for_81_classes(rng):
    X = rng.random((5000, 10))
    y = 9 * (9 * X[:, 0]).astype(int) + (9 * X[:, 1]).astype(int)
    assert fit_classifier(X[:4000], y[:4000]).score(X[4000:], y[4000:]) > 0.92


@pytest.mark.parametrize("scale", [1, 1 / 40], ids=["counts", "fractions"])
def test_weights_of_aggregated_rows_give_their_frequencies(scale, rng):
    probabilities = rng.permutation(np.linspace(0.1, 0.9, 10))
    positives = rng.binomial(80, probabilities)
    X = pd.DataFrame({"branch": make_categories(np.arange(20) % 10)})
    weights = scale * np.r_[positives, 80 - positives]
    model = fit_classifier(X, np.repeat([1, 0], 10), sample_weight=weights)
    assert root_mean_squared_error(probabilities, model.predict_proba(X[:10])[:, 1]) < 0.12


@pytest.mark.parametrize("weighting", ["one large", "lognormal", "class"])
def test_uneven_weights_keep_the_ranking(weighting, rng):
    X = rng.normal(size=(5000, 6))
    y = rng.random(5000) < expit(2 * np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3])
    weights = {
        "one large": np.r_[1e5, np.ones(2999)],
        "lognormal": rng.lognormal(0, 2, 3000),
        "class": np.where(y[:3000], 200.0, 1.0),
    }[weighting]
    unweighted, weighted = (
        roc_auc_score(
            y[3000:],
            fit_classifier(X[:3000], y[:3000], sample_weight=each).decision_function(X[3000:]),
        )
        for each in (None, weights)
    )
    assert weighted > unweighted - 0.06


@pytest.mark.parametrize(("n_rows", "n_columns"), [(100, 10), (100, 600), (300, 300)])
def test_oob_metrics_are_at_chance_on_random_labels(n_rows, n_columns, rng):
    tables = rng.normal(size=(12, n_rows, n_columns))
    models = [fit_classifier(X, np.arange(n_rows) % 2) for X in tables]
    assert np.mean([model.oob_score_ for model in models]) < 0.56
    assert np.mean([model.oob_loss_ for model in models]) > 0.675


@pytest.mark.parametrize("n_columns", [1, 2, 5])
@pytest.mark.parametrize("distribution", ["uniform", "integers"])
def test_weights_do_not_leak_random_labels(distribution, n_columns, rng):
    X, y = rng.normal(size=(3000, n_columns)), rng.integers(2, size=3000)
    model = fit_classifier(X, y, sample_weight=getattr(rng, distribution)(1, 6, 3000))
    assert model.oob_loss_ > 0.685


def test_base_value_is_the_weighted_mean_prediction(rng):
    X = rng.normal(size=(2000, 4))
    y, weights = 2 * X[:, 0] + X[:, 1] + rng.normal(0, 0.5, 2000), np.where(X[:, 0] > 1, 20, 1)
    model = GABELRegressor(random_state=0).fit(X, y, sample_weight=weights)
    expected = np.average(model.predict(X), weights=weights)
    assert model.explain(X[:1]).base_values[0] == pytest.approx(expected, abs=0.3)


def test_sentinel_counts_as_missing(rng):
    X = rng.normal(size=(3000, 3))
    expected = 2 * X[:, 0] + X[:, 1]
    y, errors = expected[:2000] + rng.normal(0, 0.5, 2000), []
    is_missing = rng.random((2000, 3)) < [0.5, 0, 0]
    for code in (np.nan, 99_999):
        predictions = fit_regressor(np.where(is_missing, code, X[:2000]), y).predict(X[2000:])
        errors.append(root_mean_squared_error(expected[2000:], predictions))
    assert errors[1] < 1.4 * errors[0]


def test_selected_columns_sentinels_and_linear_models_agree_with_onnx_and_reference(rng):
    onnxruntime = pytest.importorskip("onnxruntime")
    counts, numbers = (
        make_counts(rng.integers(900, size=(4000, 10)), 900),
        rng.lognormal(size=(4000, 4)),
    )
    y = counts @ rng.normal(size=900) + 2 * numbers.sum(axis=1) + 3 * (numbers[:, 1] > 1)
    numbers[::3, 0] = -999
    X = np.c_[counts.toarray(), numbers]
    model = fit_regressor(X, y)
    state, expected = model._model.network.state(), model.predict(X[:200])
    assert {"dense_columns", "sentinels", "linear/0/weights"} <= state.keys()
    np.testing.assert_allclose(reference.scores(state, X[:200])[:, 0], expected, atol=1e-3)
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    np.testing.assert_allclose(session.run(None, {"X": X[:200]})[0].ravel(), expected, atol=1e-3)
    assert len(model.get_stimulus_names()) == model.stimuli(X[:1]).shape[1]


def test_category_beside_sparse_columns_costs_no_accuracy(rng):
    counts = make_counts(rng.integers(1200, size=(6000, 15)), 1200)
    y = rng.random(6000) < expit(counts @ rng.normal(0, 0.8, 1200))
    frame = pd.DataFrame.sparse.from_spmatrix(counts.astype(int)).add_prefix("term_")
    frame["channel"] = make_categories(rng.integers(2, size=6000))
    losses = [
        log_loss(y[5000:], fit_classifier(X[:5000], y[:5000]).predict_proba(X[5000:]))
        for X in (counts, frame)
    ]
    assert losses[1] < 1.03 * losses[0] < 0.55


MEMORY_LIMIT_SCRIPT = """
import resource
import belrs, numpy as np

X = np.random.default_rng(0).random((20_000, 500), np.float32)
model = belrs.GABEL(n_jobs=1)
model.fit(X[:50], np.arange(50) % 2)
with open("/proc/self/statm") as file:
    limit = int(file.read().split()[0]) * resource.getpagesize() + (60 << 20)
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
try:
    model.fit(X, np.arange(20_000) % 100)
except MemoryError:
    print("MemoryError")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_address_space_limit_raises_memory_error():
    command = [sys.executable, "-c", MEMORY_LIMIT_SCRIPT]
    assert subprocess.check_output(command, text=True).strip() == "MemoryError"

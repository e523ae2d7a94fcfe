"""Overfitting and calibration of the default GABEL: duplicates, rare events and noise columns."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from belrs import BELPR, GABEL
from estimators import create_regressor, every_estimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, log_loss, roc_auc_score

in_memory_and_on_dask = pytest.mark.parametrize(
    "convert", [np.asarray, lambda X: da.from_array(X, (170_000, -1))], ids=["in memory", "on Dask"]
)


def make_data(n_rows, n_columns=10, offset=0, seed=0):
    """Three columns set the odds. The optimal accuracy is about 0.78, and log loss 0.46."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    odds = np.exp(2 * X[:, :3].sum(axis=1) / 3**0.5 + offset)
    return X, (rng.random(n_rows) < odds / (1 + odds)).astype(int)


def compute_loss(model, X, y):
    return log_loss(y, model.predict_proba(X))


def fit_gabel(X, y, **fit_params):
    return GABEL(random_state=0).fit(X, y, **fit_params)


@pytest.mark.parametrize("noise_scale", [0, 1e-7, 1e-4, 1e-2])
def test_duplicate_rows_do_not_cause_overconfidence(noise_scale):
    X, y = (np.repeat(array, 5, axis=0) for array in make_data(300))
    X += noise_scale * np.random.default_rng(2).normal(size=X.shape)
    assert compute_loss(fit_gabel(X, y), *make_data(4000, seed=1)) < 0.55


@pytest.mark.parametrize("kind", ["three noisy columns", "integers"])
def test_duplicates_are_detected_among_coincidentally_similar_rows(kind):
    is_integer, rng = kind == "integers", np.random.default_rng(2)
    (X, y), (X_test, y_test) = (make_data(n, 6 if is_integer else 3, seed=n) for n in (500, 4000))
    X, y = np.repeat(X, 5, axis=0), np.repeat(y, 5)
    X, X_test = (X.round(), X_test.round()) if is_integer else (rng.normal(X, 0.01), X_test)
    assert compute_loss(fit_gabel(X, y), X_test, y_test) < 0.55


def test_rounded_duplicates_do_not_cause_overconfidence():
    X, y = make_data(600)
    X, y = np.vstack([X, X[:300].round(2), np.float32(X[:300])]), np.r_[y, y[:300], y[:300]]
    assert compute_loss(fit_gabel(X, y), *make_data(4000, seed=1)) < 0.53


def test_duplicate_rows_do_not_overfit_regressor():
    X, X_test = make_data(300)[0], make_data(4000, seed=1)[0]
    y = X[:, 0] + np.random.default_rng(2).normal(size=300)
    model = create_regressor().fit(np.repeat(X, 5, axis=0), np.repeat(y, 5))
    assert np.std(model.predict(X_test) - X_test[:, 0]) < 0.35
    assert model.oob_loss_ > 0.9


@pytest.mark.parametrize("n_subjects", [400, 2000])
def test_grouped_noisy_repeats_match_one_clean_row(n_subjects):
    (X, y), test_data = make_data(n_subjects), make_data(10_000, seed=1)
    rng = np.random.default_rng(2)
    subject = rng.permutation(5 * n_subjects) % n_subjects
    visits = X[subject] + rng.normal(0, 0.2, (len(subject), 10))
    assert compute_loss(
        fit_gabel(visits, y[subject], groups=subject), *test_data
    ) < 1.05 * compute_loss(fit_gabel(X, y), *test_data)


def test_subject_id_does_not_leak_with_groups():
    (X, y), (X_test, y_test) = make_data(600), make_data(5000, seed=1)
    subject = np.arange(3000) // 5
    visits = pd.DataFrame(X[subject]).add_prefix("x").assign(id=pd.Categorical(subject))
    X_new = pd.DataFrame(X_test).add_prefix("x").assign(id=pd.Categorical(600 + np.arange(5000)))
    assert compute_loss(fit_gabel(visits, y[subject], groups=subject), X_new, y_test) < 0.51


@pytest.mark.parametrize("priors", [[0.99, 0.01], [0.6, 0.3, 0.08, 0.015, 0.005]], ids=len)
def test_random_labels_give_class_priors(priors):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20_000, 8)), rng.choice(len(priors), 20_000, p=priors)
    ratios = fit_gabel(X, y).predict_proba(rng.normal(size=(4000, 8))) / (np.bincount(y) / len(y))
    np.testing.assert_allclose(ratios.mean(axis=0), 1, atol=0.1)
    assert np.quantile(ratios, 0.99) < 2


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("n_rows", "offset"), [(5000, -6), (150_000, -8.5)])
def test_rare_event_auc_and_loss_match_logistic_regression(n_rows, offset, seed):
    (X, y), (X_test, y_test) = make_data(n_rows, 6, offset), make_data(200_000, 6, offset, seed=1)
    gabel, logistic = (
        model.fit(X, y).predict_proba(X_test)[:, 1]
        for model in (GABEL(random_state=seed), LogisticRegression())
    )
    assert roc_auc_score(y_test, gabel) > roc_auc_score(y_test, logistic) - 0.03
    assert log_loss(y_test, gabel) < 1.08 * log_loss(y_test, logistic)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_are_calibrated(n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(44_000, 6))
    logits = [
        0 * X[:, 0],
        2 * np.sin(2 * X[:, 0]) + 2 * (X[:, 1] > 1),
        X[:, 2] * X[:, 3],
        X[:, 4] - 3,
    ]
    y = np.argmax(logits[:n_classes] + rng.gumbel(size=(n_classes, len(X))), axis=0)
    probabilities = fit_gabel(X[:4000], y[:4000]).predict_proba(X[4000:])
    errors = [
        abs(np.mean(y[4000:][rows] == label) - predicted[rows].mean())
        for label, predicted in enumerate(probabilities.T)
        for rows in np.array_split(predicted.argsort(), 5)
    ]
    assert np.mean(errors) < 0.02
    assert max(errors) < 0.07


@in_memory_and_on_dask
def test_rare_class_is_learned_in_long_table(convert):
    X, y = make_data(1_000_000, 5)
    rare_rows = np.random.default_rng(2).normal([0, 0, 0, -4, 4], 0.3, (540, 5))
    X[-40:], y[-40:] = rare_rows[:40], 2
    model = fit_gabel(convert(X), y)
    assert np.mean(model.predict(rare_rows[40:]) == 2) > 0.9
    assert model.predict_proba(make_data(20_000, 5, seed=1)[0])[:, 2].mean() < 3 * 40e-6


@in_memory_and_on_dask
def test_rare_indicator_is_learned_in_long_table(convert):
    (X, y), X_test = make_data(1_000_000, 4, -2), make_data(1000, 4, seed=1)[0]
    X[:, 3], X_test[:, 3] = 0, 1
    X[::33_333, 3] = y[::33_333] = 1
    assert fit_gabel(convert(X), y).predict(X_test).mean() > 0.7


@pytest.mark.parametrize(
    ("n_columns", "n_levels", "n_rows"), [(1, 1500, 45_000), (30, 300, 15_000)]
)
def test_high_cardinality_categories_are_learned(n_columns, n_levels, n_rows):
    rng = np.random.default_rng(0)
    codes = rng.integers(n_levels, size=(n_rows + 3000, n_columns))
    X = pd.DataFrame(codes).add_prefix("c").astype("category")
    y = rng.integers(2, size=n_levels)[codes[:, -1]]
    model = fit_gabel(X[:n_rows], y[:n_rows])
    assert model.score(X[n_rows:], y[n_rows:]) > 0.98
    assert model.stimuli(X[:1]).shape[1] - model.n_units_ < 20 * n_columns


@pytest.mark.parametrize("n_columns", [1, 6])
def test_uninformative_categories_do_not_overfit(n_columns):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(400, size=(8000, n_columns))).add_prefix("c").astype("category")
    y = rng.integers(2, size=8000)
    model = fit_gabel(X[:3000], y[:3000])
    assert compute_loss(model, X[3000:], y[3000:]) < 0.7
    assert model.oob_loss_ > 0.68


def test_threshold_interaction_is_learned_among_noise_columns():
    X = np.random.default_rng(0).normal(size=(25_000, 80))
    y = (X[:, 17] > -0.6) != (X[:, 52] > 0.4)
    assert fit_gabel(X[:20_000], y[:20_000]).score(X[20_000:], y[20_000:]) > 0.985


@pytest.mark.parametrize("make", [GABEL, create_regressor], ids=["classifier", "regressor"])
def test_out_of_range_value_is_clipped_to_training_range(make):
    rng = np.random.default_rng(0)
    days = np.datetime64("2021-03-01", "s") + 86_400 * rng.integers(200, size=1000)
    X = pd.DataFrame({"a": rng.normal(size=1000), "b": rng.normal(size=1000), "day": days})
    model = make(random_state=0).fit(X, (np.hypot(X.a, X.b) > 1.2).astype(int))
    scores = getattr(model, "decision_function", model.predict)
    for column, outside, bound in [
        ("day", np.datetime64("9000-01-01", "s"), days.max()),
        ("day", np.datetime64("1900-01-01", "s"), days.min()),
        ("a", 1e300, X.a.max()),
    ]:
        np.testing.assert_array_equal(
            *(scores(X.assign(**{column: value})) for value in (outside, bound))
        )


def test_unseen_ordinal_level_lies_between_neighbors():
    sizes = pd.CategoricalDtype(["XS", "S", "M", "L", "XL", "XXL", "3XL"], ordered=True)
    seen = np.random.default_rng(0).choice([0, 2, 3, 4, 6], 300)
    X, unseen = (
        pd.DataFrame({"size": pd.Categorical.from_codes(codes, dtype=sizes)})
        for codes in (seen, [1, 5])
    )
    assert fit_gabel(X, seen >= 4).predict(unseen).tolist() == [False, True]


def test_coincidentally_equal_rows_are_not_deduplicated():
    rng = np.random.default_rng(0)
    product = rng.integers(100, size=2000)
    X, y = np.eye(100)[product], rng.integers(2, size=100)[product]
    assert compute_loss(GABEL(random_state=0).fit(X, y), X, y) < 0.1


def test_balanced_weights_recover_rare_class():
    model = GABEL(class_weight="balanced", random_state=0).fit(*make_data(20_000, offset=-7))
    X, y = make_data(50_000, offset=-7, seed=1)
    assert balanced_accuracy_score(y, model.predict(X)) > 0.76


@pytest.mark.parametrize("n_rows", [20_000, 100_000])
def test_concentrated_sample_weights_do_not_overfit(n_rows):
    recency = np.exp(-np.arange(n_rows) / 500)
    model = GABEL(random_state=0).fit(*make_data(n_rows), sample_weight=recency)
    assert compute_loss(model, *make_data(4000, seed=1)) < 0.51


def test_wide_noise_does_not_cause_overconfidence():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 2000)), rng.integers(2, size=1500)
    assert compute_loss(GABEL(random_state=0).fit(X[:500], y[:500]), X[500:], y[500:]) < 0.75


def test_linear_network_is_not_overconfident_on_few_rows():
    assert (
        compute_loss(BELPR(random_state=0).fit(*make_data(100, 90)), *make_data(2000, 90, seed=1))
        < 1.1
    )


def test_informative_columns_are_found_among_many():
    model = GABEL(random_state=0).fit(*make_data(1000, 1000))
    assert model.score(*make_data(2000, 1000, seed=1)) > 0.72
    assert set(np.argsort(model.feature_importances_)[-3:]) == {0, 1, 2}


def test_many_weak_columns_are_combined():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 600))
    y = X @ rng.normal(size=600) > 0
    assert GABEL(random_state=0).fit(X[:4000], y[:4000]).score(X[4000:], y[4000:]) > 0.87


def test_hundreds_of_single_row_classes_are_learned():
    X, y = np.random.default_rng(0).normal(size=(500, 20)), np.arange(500)
    assert GABEL(random_state=0).fit(X, y).score(X, y) > 0.99


@every_estimator
def test_column_constant_up_to_rounding_is_ignored(make):
    X, y = make_data(400)
    X[:, -1] = np.resize([0.3, 0.1 + 0.2], 400)
    model, X_shifted = make().fit(X, y), X.copy()
    X_shifted[:, -1] = 0.31
    np.testing.assert_array_equal(model.predict_proba(X_shifted), model.predict_proba(X))

from xml.etree import ElementTree

import belrs
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import kruskal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import accuracy_score, confusion_matrix, precision_recall_fscore_support
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TimeSeriesSplit, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

X, y = load_iris(return_X_y=True)
NAMES = np.array(["setosa", "versicolor", "virginica"])
MODELS = {"Bayes": GaussianNB(), "guess": DummyClassifier(strategy="uniform")}


def compare(models=MODELS, X=X, y=y, n_trials=4, random_state=0, **options):
    return belrs.compare(models, X, y, n_trials, random_state=random_state, **options)


def make_spy(predictions):
    """A classifier of row indices with fixed `predictions`, and a log of its input rows."""
    log = []

    class Spy(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.train_ = X[:, 0]
            return self

        def predict(self, X):
            log.append((self.train_, X[:, 0]))
            return predictions[X[:, 0]]

    return Spy(), log


@given(st.lists(st.integers(2, 30), min_size=2, max_size=4), st.integers(0, 2**32 - 1))
def test_scores_match_scikit_learn(class_sizes, seed):
    labels = np.repeat(np.arange(len(class_sizes) + 1), [*class_sizes, 40])
    rng = np.random.default_rng(seed)
    predictions = np.where(rng.random(len(labels)) < 0.5, labels, rng.choice(labels, len(labels)))
    model, log = make_spy(predictions)
    result = compare({"spy": model}, np.arange(len(labels))[:, None], labels, test_size=0.15)

    trials = result["spy"]
    assert len(log) == len(trials.accuracy) == 4
    for trial, (_, rows) in enumerate(log):
        pair = labels[rows], predictions[rows]
        precision, recall, *_ = precision_recall_fscore_support(
            *pair, average="macro", zero_division=0
        )
        assert trials.accuracy[trial] == pytest.approx(accuracy_score(*pair))
        assert trials.precision[trial] == pytest.approx(precision)
        assert trials.recall[trial] == pytest.approx(recall)
        expected = confusion_matrix(*pair, labels=result.classes)
        np.testing.assert_array_equal(trials.confusion_matrices[trial], expected)


def test_estimators_share_distinct_stratified_splits():
    (first, log), (second, other_log) = make_spy(y), make_spy(y)
    compare({"first": first, "second": second}, np.arange(150)[:, None])
    assert len({frozenset(test) for _, test in log}) == 4
    for (train, test), (other_train, other_test) in zip(log, other_log, strict=True):
        assert sorted([*train, *test]) == list(range(150))
        assert np.bincount(y[test]).tolist() == [15, 15, 15]
        assert [*train, *test] == [*other_train, *other_test]


@pytest.mark.parametrize("source", [int, np.random.RandomState, np.random.default_rng])
def test_random_state_seeds_splits_and_unseeded_steps(source):
    models = {"nested": make_pipeline(DummyClassifier(strategy="uniform"))}
    first, repeated, other = (
        compare(models, random_state=source(seed))["nested"].confusion_matrices
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)
    assert models["nested"][0].random_state is None
    assert not hasattr(models["nested"][0], "classes_")


def test_explicit_estimator_seed_is_kept():
    models = {"own": DummyClassifier(strategy="uniform", random_state=5), "none": MODELS["guess"]}
    prediction_counts = {
        name: t.confusion_matrices.sum(axis=1) for name, t in compare(models).items()
    }
    assert len(np.unique(prediction_counts["own"], axis=0)) == 1
    assert len(np.unique(prediction_counts["none"], axis=0)) > 1


COLUMNS = dict(zip("abcd", X.T, strict=True))


@pytest.mark.parametrize(
    ("table", "labels"),
    [
        (X.tolist(), NAMES[y].tolist()),
        (sparse.coo_matrix(X), NAMES[y]),
        (pd.DataFrame(COLUMNS, index=range(150, 0, -1)), pd.Series(NAMES[y], dtype="category")),
        (pl.DataFrame(COLUMNS), pl.Series(NAMES[y])),
        (pa.table(COLUMNS), pa.chunked_array([NAMES[y]])),
    ],
    ids=["lists", "sparse", "pandas", "polars", "arrow"],
)
def test_table_types_give_same_result(table, labels):
    models = {"BELC": belrs.BELC()}
    result = compare(models, table, labels)
    assert result.classes.tolist() == NAMES.tolist()
    expected = compare(models)["BELC"].confusion_matrices
    np.testing.assert_array_equal(result["BELC"].confusion_matrices, expected)


PERMUTATION = np.random.default_rng(0).permutation(150)
GROUPS = np.array([f"person {row % 17}" for row in range(150)])


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": ["neg_log_loss", "roc_auc_ovr"], "cv": 3},
        {"scoring": {"F1": "f1_macro"}, "cv": TimeSeriesSplit(3)},
        {"scoring": lambda model, X, y: model.predict_proba(X).max(axis=1).mean(), "cv": KFold(3)},
        {
            "scoring": lambda model, X, y: {"rows": len(y)},
            "cv": [(PERMUTATION[:99], PERMUTATION[99:])],
        },
        {"scoring": ["accuracy"], "cv": GroupKFold(4), "groups": pd.Series(GROUPS)},
    ],
)
def test_scoring_cv_and_groups_match_cross_validate(options):
    data = X[PERMUTATION], NAMES[y[PERMUTATION]]
    expected = cross_validate(GaussianNB(), *data, **options)
    result = compare({"Bayes": GaussianNB()}, *data, **options)
    scores = {f"test_{name}": list(values) for name, values in result["Bayes"].scores.items()}
    assert scores == {name: list(values) for name, values in expected.items() if "test_" in name}


def test_primary_score_determines_table_and_p_value():
    result = compare(scoring="neg_log_loss")
    losses = [trials.scores["neg_log_loss"] for trials in result.values()]
    assert result.p_value() == kruskal(*losses).pvalue
    assert result.summary()[0]["best_neg_log_loss"] == losses[0].max()
    _, header, _, guess, _ = repr(result).splitlines()
    assert header.split() == ["neg_log_loss", "std", "best", "fit", "predict"]
    assert guess.split()[1] == "-1.099"
    np.testing.assert_array_equal(result["Bayes"].accuracy, compare()["Bayes"].accuracy)


def test_unseeded_splitter_gives_shared_seeded_folds():
    (first, log), (second, other_log), cv = make_spy(y), make_spy(y), KFold(3, shuffle=True)
    for _ in range(2):
        compare({"first": first, "second": second}, np.arange(150)[:, None], cv=cv)
    folds = [test.tolist() for _, test in log + other_log]
    assert folds == folds[:3] * 4
    assert cv.random_state is None


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize(
    "groups", [GROUPS, pl.Series(GROUPS), pd.Categorical(GROUPS), [(name, 1) for name in GROUPS]]
)
def test_train_and_test_groups_are_disjoint(cv, groups):
    model, log = make_spy(y)
    compare({"spy": model}, np.arange(150)[:, None], cv=cv, groups=groups)
    assert len({frozenset(test) for _, test in log}) == (cv or 4)
    assert all(set(GROUPS[train]).isdisjoint(GROUPS[test]) for train, test in log)


def test_groups_reach_every_estimator_that_accepts_them(monkeypatch):
    group_checks = []

    class Grouped(DummyClassifier):
        def fit(self, X, y, groups=None):
            group_checks.append(np.array_equal(groups, GROUPS[X[:, 0]]))
            return super().fit(X, y)

    def network_fit(self, X, y, sample_weight=None, groups=None, fit=belrs.BELC.fit):
        group_checks.append(np.array_equal(groups, GROUPS[X[:, 0]]))
        return fit(self, X, y)

    monkeypatch.setattr(belrs.BELC, "fit", network_fit)
    models = {
        "plain": Grouped(),
        "pipeline": make_pipeline(FunctionTransformer(), belrs.BELC()),
        "search": GridSearchCV(belrs.BELC(), {"n_epochs": [2]}, cv=GroupKFold(2)),
        "takes none": make_pipeline(LogisticRegression(max_iter=1000)),
        "has no routing": AdaBoostClassifier(n_estimators=2),
    }
    compare(models, np.arange(150)[:, None], n_trials=1, groups=GROUPS)
    assert group_checks == [True] * 5


@pytest.mark.parametrize("target", [X[:, 0], (10 * X[:, 0]).astype(int)], ids=["floats", "counts"])
def test_regressors_are_scored_by_r2_rmse_and_mae(target):
    scoring = ["r2", "neg_root_mean_squared_error", "neg_mean_absolute_error"]
    expected = cross_validate(LinearRegression(), X[:, 1:], target, scoring=scoring, cv=3)
    result = compare({"line": LinearRegression()}, X[:, 1:], target, cv=3)
    assert result.score_names == ["r2", "rmse", "mae"]
    for scores, name, sign in zip(
        result["line"].scores.values(), scoring, [1, -1, -1], strict=True
    ):
        np.testing.assert_allclose(sign * scores, expected[f"test_{name}"])
    shuffled = compare({"line": LinearRegression()}, X[:, 1:], target)["line"].scores["r2"]
    assert len(set(shuffled)) == 4
    assert shuffled.min() > 0.7


def test_fit_and_predict_are_timed_separately(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("belrs._compare.perf_counter", lambda: now[0])

    class Slow(GaussianNB):
        def fit(self, X, y):
            now[0] += 3
            return super().fit(X, y)

        def predict(self, X):
            now[0] += 1
            return super().predict(X)

    trials = compare({"slow": Slow()}, n_trials=2)["slow"]
    times = [trials.fit_seconds, trials.predict_seconds, trials.seconds]
    np.testing.assert_array_equal(times, [[3, 3], [1, 1], [4, 4]])


def test_p_values_match_kruskal():
    result = compare(MODELS | {"Bayes again": GaussianNB()}, n_trials=8)
    assert result.p_value() == kruskal(*(trials.accuracy for trials in result.values())).pvalue
    pair = kruskal(result["Bayes"].recall, result["guess"].recall).pvalue
    assert result.p_value("recall", "Bayes", "guess") == pair < 0.01
    assert result.p_value("accuracy", "Bayes", "Bayes again") == pytest.approx(1)
    with pytest.raises(ValueError, match="at least two"):
        result.p_value("accuracy", "Bayes")
    with pytest.raises(ValueError, match="measure must be one of"):
        result.p_value("Bayes", "guess")


def test_constant_scores_have_p_value_one():
    assert compare({"a": DummyClassifier(), "b": DummyClassifier()}).p_value() == 1


def test_text_html_and_summary_agree():
    name = "<b>R&D</b>"
    result = compare({name: GaussianNB(), "guess": MODELS["guess"]})
    trials = result[name]
    scores = [trials.accuracy.mean(), trials.accuracy.std(), trials.accuracy.max()]
    scores += [trials.precision.mean(), trials.recall.mean()]
    expected = [name, *(f"{100 * score:.1f}" for score in scores)]

    _, *lines = repr(result).splitlines()
    assert lines[1].split()[:6] == expected
    assert lines[-1].split()[2] == f"{result.p_value():.2g}"
    assert len(set(map(len, lines))) == 1
    first_row = ElementTree.fromstring(result._repr_html_()).find("tbody/tr")
    assert [cell.text for cell in first_row][:6] == expected
    assert pd.DataFrame(result.summary()).iloc[0].tolist()[:6] == [name, *scores]


def test_single_estimator_table_omits_p_value():
    assert len(repr(compare({"Bayes": GaussianNB()}, n_trials=1)).splitlines()) == 3


def test_progress_goes_to_stderr_only_if_verbose(capsys):
    compare()
    captured = capsys.readouterr()
    assert "0/8" in captured.err
    assert not captured.out
    compare(verbose=False)
    assert capsys.readouterr() == ("", "")


def test_failing_estimator_is_named_in_first_trial():
    model, log = make_spy(y)
    with pytest.raises(ValueError, match="is it a classifier") as caught:
        compare({"spy": model, "line": LinearRegression()}, np.arange(150)[:, None], n_trials=50)
    assert caught.value.__notes__ == ["in trial 1 of 'line'"]
    assert len(log) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": {}}, "estimators must be a dict"),
        ({"models": [GaussianNB()]}, "estimators must be a dict"),
        ({"n_trials": 0}, "n_trials"),
        ({"n_trials": 2.5}, "n_trials"),
        ({"test_size": 1.5}, "test_size"),
        ({"scoring": "auc"}, "'auc' is not a valid scoring"),
        ({"cv": iter([])}, "cv gave no splits"),
        ({"cv": GroupKFold(2)}, "groups"),
        ({"groups": y[:-1]}, "groups has 149 rows"),
        ({"groups": [*y[:-1], None]}, "groups has a missing value"),
        ({"models": {"line": LinearRegression()}, "y": NAMES[y]}, "regressor needs numbers"),
        ({"y": y[:-1]}, "149"),
        ({"y": X[:, 0]}, "continuous"),
        ({"y": [*NAMES[y[:-1]], None]}, "missing"),
        ({"y": [*NAMES[y[:-1]], "rare"]}, "'rare' has one"),
    ],
)
def test_errors_name_invalid_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        compare(**arguments)

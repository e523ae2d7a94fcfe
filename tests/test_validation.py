"""Out-of-fold metrics, grouped folds, and the `effort` parameter."""

import belrs
import dask.array as da
import numpy as np
import pytest
import sklearn
from belrs import GABEL
from estimators import CLASSIFIER_FACTORIES, assert_same, create_regressor, make_separated_classes
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

classifier = CLASSIFIER_FACTORIES["cortex"]
VALIDATION_ATTRIBUTES = ["oob_score_", "oob_loss_", "pathway_weights_"]


def make_patients(n_patients, n_visits=1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_patients, 10))
    y = (rng.logistic(size=n_patients) < 1.15 * X[:, :3].sum(axis=1)).astype(int)
    patient = np.repeat(np.arange(n_patients), n_visits)
    return X[patient] + rng.normal(0, 0.2, (len(patient), 10)), y[patient], patient


def test_oob_metrics_match_test_metrics():
    model, (X, y, _) = classifier().fit(*make_patients(3000)[:2]), make_patients(20_000, seed=1)
    assert model.oob_score_ == pytest.approx(model.score(X, y), abs=0.025)
    assert model.oob_loss_ == pytest.approx(log_loss(y, model.predict_proba(X)), rel=0.05)
    assert list(model.pathway_weights_) == ["direct", "radial", "trees"]
    assert sum(model.pathway_weights_.values()) == pytest.approx(1)
    assert min(model.pathway_weights_.values()) >= 0
    # The true log odds are linear in the columns.
    assert max(model.pathway_weights_, key=model.pathway_weights_.get) == "direct"


def test_validation_attributes_are_saved(tmp_path):
    model = classifier().fit(*make_separated_classes())
    model.save(tmp_path / "model")
    loaded = belrs.load(tmp_path / "model")
    for name in VALIDATION_ATTRIBUTES:
        assert getattr(loaded, name) == getattr(model, name)


@pytest.mark.parametrize("model", [GABEL("weights"), GABEL(n_units=0)], ids=str)
@pytest.mark.parametrize("name", VALIDATION_ATTRIBUTES)
def test_published_network_has_no_validation_attributes(model, name):
    with pytest.raises(AttributeError, match="holds no rows out"):
        getattr(model.fit(*make_separated_classes()), name)


@pytest.mark.parametrize("lazy", [False, True], ids=["in memory", "on Dask"])
def test_groups_prevent_leakage_from_repeated_visits(lazy):
    X, y, patient = make_patients(600, n_visits=5)
    order = np.random.default_rng(0).permutation(len(y))
    X, y, names = X[order], y[order], np.char.add("patient ", patient[order].astype(str))
    if lazy:
        X, names = da.from_array(X, (700, 10)), da.from_array(names, 1100)
    model, (X_test, y_test, _) = classifier().fit(X, y, groups=names), make_patients(20_000, seed=1)
    loss = log_loss(y_test, model.predict_proba(X_test))
    assert loss < 0.53
    assert model.oob_loss_ == pytest.approx(loss, rel=0.12)


@pytest.mark.parametrize("make", [classifier, create_regressor], ids=["classifier", "regressor"])
def test_metadata_routing_passes_groups_to_fit(make):
    X, y, patient = make_patients(80, n_visits=5)
    expected, cv = make().fit(X, y, groups=patient), GroupKFold(2)
    assert expected.oob_loss_ != make().fit(X, y).oob_loss_
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(make(), {"effort": [1]}, cv=cv).fit(X, y, groups=patient)
        pipeline = make_pipeline(FunctionTransformer(), make()).fit(X, y, groups=patient)
        folds = cross_validate(
            make(), X, y, cv=cv, params={"groups": patient}, return_estimator=True
        )
    assert search.best_estimator_.oob_loss_ == pipeline[-1].oob_loss_ == expected.oob_loss_
    rows = next(cv.split(X, y, patient))[0]
    manual = make().fit(X[rows], y[rows], groups=patient[rows])
    assert_same(folds["estimator"][0].predict(X), manual.predict(X))


@pytest.mark.parametrize("make", [classifier, create_regressor], ids=["classifier", "regressor"])
def test_effort_extends_search_unless_n_generations_is_set(make):
    # Only a formula predicts y. A search that finds no signal stops early.
    start, duration = np.random.default_rng(0).random((2, 400))
    X, y = np.c_[1000 * start, 1000 * start + duration], (abs(duration - 0.5) < 0.25).astype(int)
    low, default, high = (make(effort=effort).fit(X, y) for effort in (0.3, 1, 10))
    assert low.fitness_history_.size <= default.fitness_history_.size < high.fitness_history_.size
    models = (make(effort=effort, n_generations=3).fit(X, y) for effort in (1, 10))
    assert len({model.fitness_history_.shape[1] for model in models}) == 1


def test_verbose_shows_best_loss(capsys):
    classifier(verbose=True).fit(*make_patients(300)[:2])
    assert "best loss 0." in capsys.readouterr().err

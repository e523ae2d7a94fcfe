"""MLflow's scikit-learn flavor, in its default format, on local files."""

import numpy as np
import pandas as pd
import pytest
from belrs.faces import ExpressionClassifier
from drawn_faces import drawn_set
from estimators import (
    CLASSIFIER_FACTORIES,
    assert_same,
    create_regressor,
    make_separated_classes,
    make_smooth_regression,
)


@pytest.fixture
def round_trip(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    import mlflow.pyfunc
    import mlflow.sklearn

    def save_and_load(model, *components):
        trusted = [
            f"{type(part).__module__}.{type(part).__name__}" for part in (model, *components)
        ]
        mlflow.sklearn.save_model(model, "model", skops_trusted_types=trusted, pip_requirements=[])
        assert list(tmp_path.glob("model/*.skops"))
        return mlflow.sklearn.load_model("model"), mlflow.pyfunc.load_model("model")

    return save_and_load


@pytest.mark.parametrize("make", CLASSIFIER_FACTORIES.values(), ids=CLASSIFIER_FACTORIES)
def test_round_trip_trusts_only_estimator_type(make, round_trip):
    X, y = make_separated_classes()
    X = pd.DataFrame(X, columns=list("abcd")).assign(
        shop=["north", "south", None] * 50, day=pd.date_range("2024", periods=150)
    )
    model = make(class_weight={"ant": 2}).fit(X, pd.Series(np.array(["ant", "bee", "cat"])[y]))
    loaded, served = round_trip(model)
    assert loaded.get_params() == model.get_params()
    assert_same(loaded.predict_proba(X), model.predict_proba(X))
    assert_same(served.predict(X), model.predict(X))


def test_expression_classifier_round_trips(round_trip):
    images, labels = drawn_set(range(3))
    model = ExpressionClassifier(random_state=0).fit(images, labels)
    loaded, _ = round_trip(model, model.features_, model.classifier_)
    assert loaded.features_.salient_patches_ == model.features_.salient_patches_
    assert_same(loaded.predict_proba(images[:3]), model.predict_proba(images[:3]))


def test_regressor_round_trips(round_trip):
    X, y = make_smooth_regression()
    model = create_regressor().fit(X, y)
    loaded, served = round_trip(model)
    assert loaded.oob_loss_ == model.oob_loss_
    assert_same(served.predict(X), model.predict(X))

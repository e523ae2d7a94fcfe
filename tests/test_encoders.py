"""A registered encoder that gives several features for one column works in every code path."""

from dataclasses import dataclass

import belrs
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from belrs import BELPR, GABEL, GABELRegressor
from belrs._encoders import registry
from belrs._encoders.base import ColumnEncoder


@dataclass(frozen=True)
class SignMagnitudeEncoder(ColumnEncoder):
    """Encodes a duration as its sign, which is a category, and its magnitude."""

    state_kinds = ("sign_magnitude",)
    levels = (2, 0)

    @classmethod
    def from_summary(cls, summary, one_hot):
        return cls() if "duration" in summary.kinds else None

    @classmethod
    def from_state(cls, state):
        return cls()

    def export_state(self):
        return {"kind": "sign_magnitude"}

    def encode_column(self, data):
        return [data.values > 0, np.abs(data.values)]

    def encode_value(self, value):
        return value.total_seconds() > 0, abs(value.total_seconds())

    def add_onnx_nodes(self, graph, column):
        sign = graph.cast(graph.add("Greater", column, 0.0), np.float64)
        return graph.join([sign, graph.add("Abs", column)])

    def get_feature_names(self, column_name):
        return [f"sign({column_name})", f"abs({column_name})"]

    def get_categories(self, feature_index):
        return ["-", "+"] if feature_index == 0 else None


@pytest.fixture(autouse=True)
def register_encoder(monkeypatch):
    monkeypatch.setattr(registry, "ENCODER_TYPES", [SignMagnitudeEncoder, *registry.ENCODER_TYPES])


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    seconds = rng.integers(-100, 100, 300)
    X = pd.DataFrame(
        {
            "delay": pd.to_timedelta(seconds, "s"),
            "price": rng.normal(size=300),
            "color": rng.choice(["red", "blue"], 300),
        }
    )
    return X, np.abs(seconds) + 50.0 * (seconds > 0)


def test_explanations_and_importances_are_summed_by_column(data):
    X, y = data
    model = GABELRegressor(random_state=0).fit(X, y)
    explanation = model.explain(X)
    assert explanation.feature_names == list(X)
    assert explanation.values.shape == explanation.data.shape == X.shape
    total = explanation.values.sum(axis=1) + explanation.base_values
    np.testing.assert_allclose(total, model.predict(X), atol=1e-2)
    assert model.n_features_in_ == 3
    np.testing.assert_allclose(model.feature_importances_, [1, 0, 0], atol=0.05)


def test_stimulus_names_use_feature_names(data):
    X, y = data
    names = GABEL(n_units=0).fit(X, y > 70).get_stimulus_names().tolist()
    assert names[:4] == ["sign(delay)=-", "sign(delay)=+", "abs(delay)", "price"]


def test_core_error_names_user_column(data):
    X, y = data
    X.loc[3, "price"] = np.inf
    with pytest.raises(ValueError, match="column 'price' contains infinity"):
        GABELRegressor().fit(X, y)


def test_records_saved_file_and_onnx_match_frame(data, tmp_path):
    X, y = data
    model = GABELRegressor(random_state=0).fit(X, y)
    expected = model.predict(X)
    np.testing.assert_array_equal(model.predict(X[:3].to_dict("records")), expected[:3])
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(belrs.load(tmp_path / "model").predict(X), expected)
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    columns = X.assign(delay=X.delay.dt.total_seconds()).items()
    actual = session.run(None, {name: column.to_numpy()[:, None] for name, column in columns})[0]
    np.testing.assert_allclose(actual, expected, atol=1e-2)


def test_partial_fit_extends_categories_of_later_column(data):
    X, y = data
    model = BELPR().partial_fit(X, y > 70, classes=[False, True])
    model.partial_fit(X.assign(color="green"), y > 70)
    assert "color=green" in model.get_stimulus_names()
    assert model.feature_importances_.shape == (3,)

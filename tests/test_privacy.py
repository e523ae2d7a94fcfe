"""A default model must not leak its training rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from estimators import CLASSIFIER_FACTORIES, create_regressor

classifier_and_regressor = pytest.mark.parametrize(
    "make", [CLASSIFIER_FACTORIES["cortex"], create_regressor], ids=["classifier", "regressor"]
)


def serialize_model(model, directory):
    """Returns the bytes of the model file followed by those of the pickle."""
    model.save(directory / "model")
    return (directory / "model").read_bytes() + pickle.dumps(model)


def make_rings(n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 8))
    return X, (np.linalg.norm(X[:, :3], axis=1) > 1.5).astype(int)


@classifier_and_regressor
@pytest.mark.parametrize("n_rows", [12, 150, 2000])
@pytest.mark.parametrize("kind", ["plain", "duplicates", "single-row class"])
def test_no_kernel_center_equals_training_row(make, n_rows, kind):
    X, y = make_rings(n_rows)
    if kind == "duplicates":
        X, y = np.repeat(X, 3, axis=0), np.repeat(y, 3)
    y[0] = 2 if kind == "single-row class" else y[0]
    model = make().fit(X, y)
    state = model._get_model().network.state()
    points = model.stimuli(X)[:, state["radial/0/inputs"]] * state["radial/0/gains"]
    for center in state["radial/0/centres"]:
        assert np.abs(points - center).max(axis=1).min() > 1e-4


@classifier_and_regressor
@pytest.mark.parametrize("n_rows", [12, 150, 2000])
def test_no_raw_or_scaled_row_is_stored(make, n_rows, tmp_path):
    X, y = make_rings(n_rows)
    model = make().fit(X, y)
    serialized = serialize_model(model, tmp_path)
    for rows in X[:150], model.stimuli(X[:150])[:, :8]:
        assert not any(row.tobytes() in serialized for row in [*rows, *np.float32(rows)])


@classifier_and_regressor
def test_correlated_columns_do_not_reconstruct_rows(make, tmp_path):
    rng = np.random.default_rng(0)
    gross = rng.lognormal(10, 1, 500)
    X = np.column_stack([gross, 0.3 * gross + rng.normal(0, 100, 500), 0.7 * gross])
    serialized = serialize_model(make().fit(X, (gross > 22_000).astype(int)), tmp_path)
    # The stored column minima and maxima may all come from one row.
    inner = X[gross.argsort()[1:-1]]
    assert sum(row.tobytes() in serialized for row in inner) == 0


@classifier_and_regressor
def test_no_level_or_pair_with_fewer_than_three_rows_is_stored(make, tmp_path):
    rng = np.random.default_rng(0)
    codes = rng.zipf(1.2, (6000, 2)) % 3000
    X = pd.DataFrame(np.char.mod("person-%04d", codes), columns=["buyer", "seller"])
    model = make().fit(X, (codes % 3).sum(axis=1) // 3)
    serialized, counts = serialize_model(model, tmp_path), [X[name].value_counts() for name in X]
    max_counts = pd.concat(counts, axis=1).max(axis=1)
    for encoding in "utf-8", "utf-32-le":
        assert not any(
            name.encode(encoding) in serialized for name in max_counts.index[max_counts < 3][:300]
        )
    assert max_counts.idxmax().encode() in serialized

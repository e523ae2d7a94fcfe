"""Freeze a model file of each estimator, with rows to score and their scores.

Run this once for each new format. It writes tests/frozen/format-N and its face features.
"""

import json
from contextlib import suppress
from pathlib import Path

import belrs
import numpy as np
import pandas as pd
from belrs._model_file import FORMAT_VERSION
from belrs.faces import ExpressionClassifier
from drawn_faces import drawn_set
from sklearn.base import is_classifier
from sklearn.datasets import make_classification

FROZEN = Path(__file__).parent / "frozen"
#: For each format, the face model's features of its frozen images, which depend on OpenCV.
FACE_FEATURES = FROZEN / "face-features"


def make_numeric_data():
    X, y = make_classification(160, 5, n_informative=3, n_classes=3, random_state=0)
    X[::7, 1] = np.nan
    return X[:140], y[:140], X[140:]


def make_mixed_frame():
    """Every column type, and test rows with values unseen in training."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "price": np.where(rng.random(160) < 0.1, np.nan, rng.lognormal(3, 1, 160)),
            "colour": rng.choice(["red", "gr\u00fcn", "blue"], 160),
            "size": rng.choice(["S", "M", None], 160),
            "shop": ["North", *(f"shop {n}" for n in range(20)), *["north"] * 139],
            "gift": rng.random(160) < 0.5,
            "day": pd.date_range("2024-01-01", periods=160),
            "hour": [f"{hour:02}:30" for hour in rng.integers(24, size=160)],
            "wait": pd.to_timedelta(rng.integers(9999, size=160), "s"),
            "notes": np.nan,
        }
    )
    y = pd.Series(np.where(X.colour == "red", "returned", np.where(X.price > 20, "kept", "lost")))
    unseen = X[140:].assign(
        colour=["pink", None, " Red", *X.colour[143:]],
        shop=[*X.shop[140:157], "North", "NORTH", "new"],
    )
    return X[:140], y[:140], unseen


def make_price_data():
    X, _, unseen = make_mixed_frame()
    return X.drop(columns="price"), X.price.fillna(0) + 30 * (X.colour == "red"), unseen


def make_sales_data():
    """Subjects, a weekly cycle, free text, amounts as text, and a ratio that decides the target."""
    rng, n_rows = np.random.default_rng(0), 2400
    stores, days = rng.integers(120, size=n_rows), np.sort(rng.integers(400, size=n_rows))
    words = rng.choice(["red", "blue", "large", "chair", "oak"], (n_rows, 7))
    price, budget = rng.lognormal(3, 1, (2, n_rows)).round(2) + 1
    X = pd.DataFrame(
        {
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"),
            "store_id": stores,
            "description": list(map(" ".join, words)),
            "price": [f"${value:.2f}" for value in price],
            "budget": budget,
        }
    )
    log_rate = (
        rng.normal(0, 0.6, 120)[stores] + 0.6 * (days % 7 == 5) + 0.5 * (words == "oak").any(1)
    )
    y = rng.poisson(np.exp(2 + log_rate + (price < budget)))
    return X[:-20], y[:-20], X[-20:].assign(store_id=[*stores[-20:-5], *range(500, 505)])


def make_sparse_data():
    """More sparse columns than are stored densely, and a number with a missing-value code."""
    rng = np.random.default_rng(0)
    X = np.c_[rng.random((1020, 300)) < 0.02, rng.normal(size=1020)]
    y = X @ rng.normal(size=301) + 2 * (X[:, -1] > 0) > 1
    X[::3, -1] = -999
    return X[:1000], y[:1000], X[1000:]


def make_face_data():
    return *drawn_set(range(4)), np.array(drawn_set([4])[0])


MODELS = {
    "gabel": (belrs.GABEL(), make_numeric_data),
    "gabel-weights": (belrs.GABEL("weights", n_generations=20), make_numeric_data),
    "gabel-frame": (belrs.GABEL(n_units=40, class_weight={"lost": 2}), make_mixed_frame),
    "regressor": (belrs.GABELRegressor(), make_price_data),
    "sales": (belrs.GABELRegressor(loss="poisson", n_units=16), make_sales_data),
    "sparse": (belrs.GABEL(n_units=16), make_sparse_data),
    "belpr": (belrs.BELPR(n_epochs=20, class_weight={1: 0}), make_numeric_data),
    "belc": (belrs.BELC(n_epochs=20, thalamic="mean"), make_numeric_data),
    "faces": (ExpressionClassifier(), make_face_data),
}


def write_rows(X, path):
    if isinstance(X, pd.DataFrame):
        X.to_parquet(path.with_suffix(".parquet"))
    else:
        np.savez_compressed(path.with_suffix(".npz"), X=X)


def read_rows(path):
    if path.with_suffix(".parquet").exists():
        return pd.read_parquet(path.with_suffix(".parquet"))
    with np.load(path.with_suffix(".npz")) as arrays:
        return arrays["X"]


def describe_model(model, X):
    """A model's public state as JSON: values that must be equal, and values that must be close."""
    network = getattr(model, "classifier_", model)
    equal = {
        "estimator": type(model).__name__,
        "columns": list(getattr(network, "feature_names_in_", range(network.n_features_in_))),
        "units": network.n_units_,
    }
    history = network.loss_curve_ if hasattr(network, "loss_curve_") else network.fitness_history_
    close = {"importances": network.feature_importances_.tolist(), "history": history.tolist()}
    if is_classifier(model):
        equal |= {"classes": model.classes_.tolist(), "labels": model.predict(X).tolist()}
        close["scores"] = model.decision_function(X).tolist()
        close["probabilities"] = model.predict_proba(X).tolist()
    else:
        close["predictions"] = model.predict(X).tolist()
        # A file of format 2 has no intervals.
        with suppress(ValueError):
            close["intervals"] = model.predict_interval(X).tolist()
    if hasattr(network, "oob_loss_"):
        equal["out of fold"] = [network.oob_score_, network.oob_loss_, network.pathway_weights_]
    parameters = {name: repr(value) for name, value in model.get_params().items()}
    return {"parameters": parameters, "equal": equal, "close": close}


def main():
    directory = FROZEN / f"format-{FORMAT_VERSION}"
    if directory.exists():
        raise SystemExit(
            f"{directory} is frozen. Delete it first, if that format was never released."
        )
    directory.mkdir(parents=True)
    for name, (model, make_data) in MODELS.items():
        path, (X, y, unseen) = directory / f"{name}.belrs", make_data()
        model.set_params(random_state=0).fit(X, y).save(path)
        write_rows(unseen, path)
        path.with_suffix(".json").write_text(json.dumps(describe_model(model, unseen)) + "\n")
        if name == "faces":
            write_rows(model.features_.transform(unseen), FACE_FEATURES / directory.name)


if __name__ == "__main__":
    main()

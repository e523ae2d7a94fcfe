"""`monotonic_cst` holds for the whole model, at every input."""

from functools import cache

import belrs
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from belrs import GABEL
from estimators import assert_same, create_regressor, make_separated_classes
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

CONSTRAINTS = {"debt": 1, "income": -1, "late": 1}
CASES = {
    "classes": (3000, {}),
    "squared_error": (3000, {}),
    "poisson": (2000, {}),
    "quantile": (2000, {"quantile": 0.7}),
    "tuned": (300, {"effort": 8}),
    "subsampled": (30_000, {"effort": 0.03}),
}


def make_loans(n_rows, seed=0):
    """The risk partly contradicts each constraint, and `debt` has a sentinel."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["debt", "income", "age"])
    X["late"], X["shop"] = rng.poisson(0.3, n_rows), rng.choice(list("abcdef"), n_rows)
    risk = X.debt + np.sin(3 * X.debt) - X.income * X.age - X.income / 2 - X.late + (X.shop == "a")
    risk += np.tanh(X.debt / X.age) + rng.normal(0, 0.3, n_rows)
    X["income"] = X.income.mask(rng.random(n_rows) < 0.1)
    X["debt"] = X.debt.mask(risk > 4, -999)
    return X, risk.to_numpy()


@cache
def fit_case(name):
    n_rows, parameters = CASES[name]
    (X, risk), parameters = make_loans(n_rows), parameters | {"monotonic_cst": CONSTRAINTS}
    if name == "classes":
        model = GABEL(random_state=0, **parameters).fit(X, risk > 0)
        return lambda X: model.predict_proba(X)[:, 1]
    loss = name if name in ("poisson", "quantile") else "squared_error"
    return create_regressor(loss=loss, **parameters).fit(X, risk.clip(0)).predict


values = st.floats(-3, 3) | st.floats(-1e9, 1e9) | st.sampled_from([np.nan, -999.0, 0.0, 1.0])
GRID = np.sort(np.r_[-1e300, -1e4, -999, np.linspace(-5, 5, 201), 1e4, 1e300])


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=15)
@given(st.lists(values, min_size=4, max_size=4), st.sampled_from(["a", "b", "new", None]))
def test_prediction_is_monotonic_for_any_other_values(name, numbers, shop):
    row = dict(zip(["debt", "income", "age", "late"], numbers, strict=True)) | {"shop": shop}
    sweeps = pd.concat(pd.DataFrame(row | {column: GRID}) for column in CONSTRAINTS)
    curves = fit_case(name)(sweeps.astype({"shop": "category"})).reshape(3, -1)
    assert (np.diff(curves) * np.c_[list(CONSTRAINTS.values())] >= 0).all()


def test_constraint_holds_with_subjects_and_time_order():
    rng, subjects = np.random.default_rng(0), np.arange(3000) % 150
    X = pd.DataFrame(
        {"patient_id": subjects, "dose": subjects // 3, "noise": rng.normal(size=3000)}
    )
    X["day"] = pd.Timestamp("2024") + pd.to_timedelta(np.arange(3000) // 5, "D")
    y = rng.normal(size=150)[subjects] + rng.normal(0, 0.1, 3000).cumsum() + X.dose / 30
    for column in ("dose", "day", "patient_id"):
        model = create_regressor(monotonic_cst={column: 1}, effort=0.3).fit(X, y)
        assert model.cv_.plan != "random"
        step = pd.Timedelta(days=6) if column == "day" else 1
        for row in (
            X.iloc[[7] * 200],
            X.iloc[[7] * 200].assign(patient_id=999, day=pd.Timestamp("2027")),
        ):
            sweep = row.assign(**{column: X[column].min() + step * np.arange(-10, 190)})
            assert (np.diff(model.predict(sweep)) >= 0).all()


def test_true_constraints_keep_interactions():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 1, (6000, 3))
    expected = X[:, 0] * np.sin(6 * X[:, 2]) ** 2 - X[:, 1] ** 3 + np.cos(6 * X[:, 2])
    y = expected + rng.normal(0, 0.2, 6000)
    model = create_regressor(monotonic_cst=[1, -1, 0]).fit(X[:3000], y[:3000])
    assert model.score(X[3000:], expected[3000:]) > 0.99


def test_contradicted_constraint_gives_constant_model():
    X = np.linspace(0, 1, 200)[:, None]
    assert np.ptp(create_regressor(monotonic_cst=[-1]).fit(X, X[:, 0]).predict(X)) == 0


def test_linear_target_is_fitted_under_constraints():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(1000, 5))
    model = create_regressor(monotonic_cst=[1, -1, 1, 0, 0]).fit(X, X @ [1, -2, -0.01, 3, 1])
    assert model.score(X, X @ [1, -2, 0, 3, 1]) > 0.999
    assert (model.predict(X + np.eye(5)[2]) >= model.predict(X)).all()


def test_sparse_column_is_constrained():
    rng = np.random.default_rng(0)
    X = sparse.random_array((2000, 1500), density=0.01, format="csr", rng=rng)
    y = X @ np.r_[-5, 5, rng.normal(size=1498)]
    model = create_regressor(monotonic_cst=[1, 1] + [0] * 1498).fit(X, y)
    rows = X[:200].toarray()
    changes = [model.predict(rows + step) - model.predict(rows) for step in np.eye(2, 1500)]
    assert np.min(changes) >= 0
    assert np.mean(changes[1]) > 1


def test_forms_of_constraints_give_one_model(tmp_path):
    X, y = make_loans(300)
    X = X.drop(columns="shop")
    model = create_regressor(monotonic_cst=CONSTRAINTS).fit(X, y)
    for constraints in ([1, -1, 0, 1], np.array([1.0, -1, 0, 1]), pd.Series(CONSTRAINTS)):
        assert_same(
            create_regressor(monotonic_cst=constraints).fit(X, y).predict(X), model.predict(X)
        )
    lazy = create_regressor(monotonic_cst=[1, -1, 0, 1]).fit(
        da.from_array(X.to_numpy(), (100, 4)), y
    )
    assert_same(lazy.predict(X.to_numpy()), model.predict(X))
    model.save(tmp_path / "model")
    assert belrs.load(tmp_path / "model").monotonic_cst == CONSTRAINTS


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ({"loan": 1}, "has 'loan', which is not a column"),
        ({"debt": 2}, "got 2 for column 'debt'"),
        ({"debt": "up"}, "got 'up' for column 'debt'"),
        ({"shop": 1}, "'shop', which is not read as one number"),
        ([1, 0], "has 2 values, but X has 5 columns"),
        (1, "must be a dict or a list, got 1"),
    ],
)
def test_invalid_constraints_are_rejected(constraints, message):
    with pytest.raises(ValueError, match=f"monotonic_cst .*{message}"):
        create_regressor(monotonic_cst=constraints).fit(*make_loans(50))


@pytest.mark.parametrize(
    ("parameters", "n_classes", "message"),
    [({}, 3, "y has 3"), ({"evolve": "swarm"}, 2, "cortex"), ({"n_units": 0}, 2, "n_units")],
)
def test_unsupported_classifier_is_rejected(parameters, n_classes, message):
    with pytest.raises(ValueError, match=f"monotonic_cst .*{message}"):
        GABEL(monotonic_cst=[1, 0, 0, 0], **parameters).fit(
            *make_separated_classes(n_classes=n_classes)
        )

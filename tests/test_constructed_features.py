"""The search for constructed features, and the models that have them."""

import pickle

import belrs
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from belrs import GABEL, _core, reference
from belrs._expressions import format_expressions
from estimators import assert_same, create_regressor
from scipy import sparse
from sklearn.metrics import root_mean_squared_error
from test_onnx import run_onnx


def make_loans(n_rows, seed=0):
    """The target depends on a ratio, on a cross of two categories, and on a slope per shop."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(99).normal(size=(3, 20, 20))
    shop, origin, day = rng.integers([[20], [15], [7]], size=(3, n_rows))
    income = rng.lognormal(0, 2, n_rows)
    X = pd.DataFrame(
        {
            "debt": income * rng.uniform(1, 2, n_rows),
            "net income": income,
            "price": rng.normal(size=n_rows),
            "shop": np.char.add("shop ", shop.astype(str)),
            "origin": np.char.add("port ", origin.astype(str)),
            "day": day,
        }
    )
    y = 4 * X.debt / income + effects[0, origin, day] + effects[1, 0, shop] * X.price
    return X, y.to_numpy() + rng.normal(0, 0.2, n_rows)


def make_unusual_rows():
    """Zero denominators, missing operands, unseen groups and overflow."""
    X = make_loans(40, seed=2)[0].astype({"day": float})
    X.loc[0, "net income"], X.loc[1, ["debt", "net income"]], X.loc[2, "debt"] = 0, 0, np.nan
    X.loc[3, "shop"], X.loc[4, "origin"], X.loc[5, "price"] = "new", None, np.nan
    X.loc[6:9, "day"] = [-1, 7, np.nan, 2.5]
    X.loc[10, ["debt", "net income"]] = 1e300, 1e-300
    return X


@pytest.fixture(scope="module")
def model():
    return create_regressor().fit(*make_loans(3000))


def test_search_finds_ratio_cross_and_slope(model):
    formulas = " ; ".join(model.constructed_features_)
    assert "debt / `net income`" in formulas or "`net income` / debt" in formulas
    assert "origin x day" in formulas
    assert "slope(price by shop) * (price - mean(price by shop))" in formulas


def test_features_lower_loss_and_oob_loss_estimates_it(model):
    plain = create_regressor(max_constructed_features=0).fit(*make_loans(3000))
    X, y = make_loans(3000, seed=1)
    rmse, plain_rmse = (root_mean_squared_error(y, each.predict(X)) for each in (model, plain))
    assert plain.constructed_features_ == []
    assert rmse < 0.7 * plain_rmse
    assert model.oob_loss_ > 0.95 * rmse


def test_summary_lists_features(model):
    assert model.get_summary().constructed_features == model.constructed_features_


def test_max_constructed_features_limits_count():
    model = create_regressor(max_constructed_features=1).fit(*make_loans(1500))
    assert len(model.constructed_features_) == 1


@pytest.mark.parametrize("value", [-1, 1.5, None, "all", True, 257])
def test_invalid_max_constructed_features_is_rejected(value):
    with pytest.raises(ValueError, match="max_constructed_features"):
        create_regressor(max_constructed_features=value).fit(*make_loans(50))


def test_noise_gives_no_features():
    rng = np.random.default_rng(0)
    for _ in range(5):
        X, y = rng.normal(size=(600, 20)), rng.integers(2, size=600)
        assert GABEL(random_state=0).fit(X, y).constructed_features_ == []


@pytest.mark.parametrize("center", [0, 5])
def test_search_finds_xor_among_noise_columns(center):
    X = np.random.default_rng(0).normal(center, 1, (4000, 80))
    y = (X[:, 17] > center) ^ (X[:, 60] > center)
    assert GABEL(random_state=0).fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.9


def test_search_finds_difference_of_dates():
    rng = np.random.default_rng(0)
    start = pd.Timestamp("2015") + pd.to_timedelta(rng.uniform(0, 2000, 1000), "D")
    minutes = rng.uniform(5, 300, 1000)
    X = pd.DataFrame({"start": start, "end": start + pd.to_timedelta(minutes, "min")})
    model = create_regressor().fit(X[:700], np.sqrt(minutes[:700]))
    assert model.constructed_features_[0] in ("end - start", "start - end")
    assert model.score(X[700:], np.sqrt(minutes[700:])) > 0.99


def test_evolution_finds_formula_that_pairs_cannot():
    X = np.random.default_rng(0).lognormal(size=(4000, 8))
    y = np.sin(2 * np.log(X[:, 0] * X[:, 1] / X[:, 2]).clip(-3, 3) / 3)
    evolved, paired = (
        create_regressor(**rates).fit(X[:3000], y[:3000])
        for rates in ({}, {"crossover_rate": 0, "mutation_rate": 0})
    )
    assert all(name in evolved.constructed_features_[0] for name in ("x0", "x1", "x2"))
    assert evolved.oob_loss_ < 0.85 * paired.oob_loss_
    assert evolved.fitness_history_[0, -1, 0] < paired.fitness_history_[0, -1, 0]


def test_model_is_independent_of_thread_count(model):
    serial, X = create_regressor(n_jobs=1).fit(*make_loans(3000)), make_unusual_rows()
    assert serial.constructed_features_ == model.constructed_features_
    assert_same(serial.fitness_history_, model.fitness_history_)
    assert_same(serial.predict(X), model.predict(X))


def test_records_match_frame(model):
    X = make_unusual_rows()
    predictions = np.concatenate([model.predict([record]) for record in X.to_dict("records")])
    assert np.isfinite(predictions).all()
    assert_same(predictions, model.predict(X))


def test_zero_denominator_and_missing_operand_give_missing_value(model):
    names = list(model.get_stimulus_names())
    assert len(names) == model.stimuli(make_unusual_rows()).shape[1]
    ratio = next(name for name in names if " / " in name and name in model.constructed_features_)
    values = model.stimuli(make_unusual_rows())[:, names.index(ratio)]
    assert values[1] == values[2] != values[20]


def test_explanation_is_additive_over_original_columns(model):
    X = make_unusual_rows()
    explanation = model.explain(X)
    assert explanation.values.shape == X.shape
    totals = explanation.base_values + explanation.values.sum(axis=1)
    np.testing.assert_allclose(totals, model.predict(X), atol=1e-9)
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert (model.feature_importances_ > 0.03).all()


def test_onnx_and_reference_match_core(model):
    X, fitted = make_unusual_rows(), model._model
    np.testing.assert_allclose(run_onnx(model, X)[0], model.predict(X), atol=1e-3)
    features = np.column_stack(fitted.schema.encode(belrs._tables.read_table(X), ""))
    expected = reference.scores(fitted.network.state(), features)[:, 0]
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-3)


def test_saved_model_keeps_features(model, tmp_path):
    model.save(tmp_path / "model.belrs")
    for loaded in (belrs.load(tmp_path / "model.belrs"), pickle.loads(pickle.dumps(model))):
        assert loaded.constructed_features_ == model.constructed_features_
        assert_same(loaded.predict(make_unusual_rows()), model.predict(make_unusual_rows()))


@pytest.mark.parametrize(
    "program", [[[0, 6]], [[2, 0]], [[0, 0], [0, 1]], [[0, 0], [0, 1], [2, 4]], [[9, 0]], [[1, 0]]]
)
def test_invalid_program_is_rejected(model, program):
    state = model._model.network.state() | {"expressions/0/program": np.uint32(program)}
    with pytest.raises(ValueError, match="expressions/0"):
        _core.Network(state)


def test_formula_has_only_necessary_parentheses():
    a, b, c, subtract, multiply = [0, 0], [0, 1], [0, 2], [2, 1], [2, 2]
    programs = [
        [a, b, subtract, c, subtract],
        [a, b, c, subtract, subtract],
        [a, b, subtract, c, multiply],
        [a, b, c, multiply, subtract],
    ]
    state = {f"expressions/{i}/program": np.array(each) for i, each in enumerate(programs)}
    expected = ["a - b - c", "a - (b - c)", "(a - b) * c", "a - b * c"]
    assert format_expressions(state, "abc") == expected


def test_formulas_omit_constrained_column():
    X, y = make_loans(1500)
    model = create_regressor(monotonic_cst={"debt": 1}).fit(X, y)
    assert model.constructed_features_
    assert not any("debt" in formula for formula in model.constructed_features_)
    assert (model.predict(X.assign(debt=1.5 * X.debt)) >= model.predict(X)).all()


def test_intervals_cover_with_features(model):
    X, y = make_loans(2000, seed=1)
    low, high = model.predict_interval(X, 0.9).T
    assert 0.86 < np.mean((low <= y) & (y <= high)) < 0.97


def test_poisson_loss_finds_ratio():
    X, rng = make_loans(4000)[0], np.random.default_rng(0)
    counts = rng.poisson(np.exp(2 * X.debt / X["net income"] - 3))
    formula = create_regressor(loss="poisson").fit(X, counts).constructed_features_[0]
    assert "debt" in formula
    assert "net income" in formula


def test_long_partitioned_table_matches_memory():
    (X, y), (X_test, y_test) = make_loans(30_000), make_loans(1000, seed=1)
    weights = np.arange(len(y)) % 10 > 0
    # At this effort only a sample is in memory, so passes evaluate the features on the other rows.
    in_memory = create_regressor(effort=0.05).fit(X, y, weights)
    lazy = create_regressor(effort=0.05).fit(dd.from_pandas(X, npartitions=3), y, weights)
    assert lazy.constructed_features_ == in_memory.constructed_features_ != []
    assert lazy.score(X_test, y_test) == pytest.approx(in_memory.score(X_test, y_test), abs=0.01)
    assert lazy.score(X_test, y_test) > 0.8


def test_features_read_dense_columns_beside_sparse_ones():
    rng = np.random.default_rng(0)
    start = rng.uniform(0, 1e4, 2000)
    dense = np.c_[start, start + rng.uniform(0, 4, 2000)]
    X = sparse.hstack([sparse.random_array((2000, 3000), density=0.003, rng=rng), dense]).tocsr()
    y = np.sin(dense[:, 1] - dense[:, 0])
    model = create_regressor().fit(X[:1500], y[:1500])
    assert model.constructed_features_[0] in ("x3001 - x3000", "x3000 - x3001")
    assert model.score(X[1500:], y[1500:]) > 0.95
    rows, explanation = X[:5].toarray(), model.explain(X[:5])
    assert_same(model.predict(rows), model.predict(X[:5]))
    np.testing.assert_allclose(run_onnx(model, rows)[0], model.predict(rows), atol=1e-3)
    totals = explanation.base_values + explanation.values.sum(axis=1)
    np.testing.assert_allclose(totals, model.predict(rows), atol=1e-9)
    assert model.feature_importances_[3000:].sum() > 0.9

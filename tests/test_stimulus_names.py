"""Each name from `get_stimulus_names` describes its column of `stimuli`."""

import datetime as dt

import belrs
import numpy as np
import pandas as pd
import pytest
from belrs import BELPR, GABEL, GABELRegressor
from estimators import every_estimator, make_separated_classes
from frozen_models import FROZEN, read_rows
from scipy.stats import spearmanr
from sklearn.exceptions import NotFittedError


def make_orders(n_rows=1500):
    rng = np.random.default_rng(0)
    shops = rng.geometric(0.05, n_rows).clip(max=40)
    X = pd.DataFrame(
        {
            "price": rng.normal(size=n_rows),
            "color": rng.choice(["red", "$blue$", None], n_rows, p=[0.5, 0.3, 0.2]),
            "size": pd.Categorical.from_codes(rng.integers(3, size=n_rows), list("SML"), True),
            "shop": pd.Categorical(shops),
        }
    )
    signal = 2 * (X.price > 0.3) * (X.color == "red") + shops % 2 + rng.normal(0, 0.1, n_rows)
    return X.assign(price=X.price.mask(rng.random(n_rows) < 0.1)), signal


def get_named_stimuli(model, X):
    names = model.get_stimulus_names()
    assert len(set(names)) == len(names)
    return pd.DataFrame(model.stimuli(X), columns=names)


def assert_rank_correlated(stimulus, values, min_correlation=0.999):
    assert spearmanr(stimulus, values.astype(float), nan_policy="omit").statistic > min_correlation


@every_estimator
def test_numeric_and_category_stimuli_are_named(make):
    X, signal = make_orders()
    S = get_named_stimuli(make().fit(X, signal > 1.5), X)
    assert list(S)[:4] == ["price", "color=red", "color=$blue$", "color is missing"]
    assert_rank_correlated(S["price"], X.price)
    assert_rank_correlated(S["color=$blue$"], X.color == "$blue$")
    assert_rank_correlated(S["color is missing"], X.color.isna())
    assert_rank_correlated(S["shop=1"], X.shop == 1)


def test_regressor_indicators_encodings_and_trees_are_named():
    X, signal = make_orders()
    S = get_named_stimuli(GABELRegressor(random_state=0).fit(X, signal), X)
    shops = signal.groupby(X.shop, observed=True)
    assert_rank_correlated(S["size"], X["size"].cat.codes)
    assert_rank_correlated(S["price is missing"], X.price.isna())
    assert_rank_correlated(S["shop: target mean"], shops.transform("mean"), 0.9)
    assert_rank_correlated(S["shop: log count"], shops.transform("size"), 0.99)
    assert_rank_correlated(S["trees"], signal, 0.7)


@pytest.mark.parametrize("class_weight", [None, {"ant": 0}])
def test_tree_outputs_are_named_by_class(class_weight):
    X, signal = make_orders()
    y = np.array(["ant", "bee", "cat", "dog"])[signal.round().clip(0, 3).astype(int)]
    S = get_named_stimuli(GABEL(class_weight=class_weight, random_state=0).fit(X, y), X)
    assert ("trees: ant" in S) == (class_weight is None)
    for label in ["bee", "cat", "dog"]:
        assert S[f"trees: {label}"].groupby(y).mean().drop("ant").idxmax() == label


def test_array_columns_and_kernel_units_are_named():
    X, _ = make_separated_classes(400)
    model = GABEL(random_state=0).fit(X, np.sin(X[:, 0] / 2 + X[:, 3]) > 0)
    assert model.n_units_ > 0
    expected = ["x0", "x1", "x2", "x3", *(f"radial unit {n}" for n in range(model.n_units_))]
    assert list(get_named_stimuli(model, X))[: len(expected)] == expected


def test_id_and_empty_columns_are_named():
    X = pd.DataFrame({"id": [f"{n:x}-{n * 7919:x}q" for n in range(60)], "notes": np.nan})
    X["x"] = np.arange(60)
    assert list(get_named_stimuli(GABEL(n_units=0).fit(X, X.x > 30), X)) == [
        "id=(none)",
        "notes",
        "x",
    ]


@pytest.mark.parametrize(
    ("levels", "names"),
    [
        (pd.to_datetime(["2024-01-31", "2024-02-01"]), ["2024-01-31", "2024-02-01"]),
        ([dt.time(0), dt.time(9, 30)], ["00:00:00", "09:30:00"]),
    ],
)
def test_date_and_time_categories_are_named(levels, names):
    X = pd.DataFrame({"at": pd.Categorical([levels[0], levels[0], levels[1], None] * 5)})
    model = GABEL(n_units=0).fit(X, [0, 1] * 10)
    assert list(get_named_stimuli(model, X)) == [*(f"at={name}" for name in names), "at is missing"]


def test_stream_names_late_categories():
    first, second = (pd.DataFrame({"color": ["red", new]}) for new in ("blue", "pink"))
    model = BELPR().partial_fit(first, [0, 1], classes=[0, 1]).partial_fit(second, [0, 1])
    S = get_named_stimuli(model, pd.concat([first, second]))
    assert S["color=pink"].gt(0).tolist() == [False, False, False, True]


def test_format_1_step_units_are_named():
    path = FROZEN / "format-1-steps" / "gabel.belrs"
    model = belrs.load(path)
    units = get_named_stimuli(model, read_rows(path)).iloc[:, -model.n_units_ :]
    steps = units.filter(regex=r"^step \d+: ")
    assert set(np.unique(steps)) == {0, 1}
    assert units.filter(like="radial unit").shape[1] + steps.shape[1] == model.n_units_


def test_unfitted_model_raises_not_fitted_error():
    with pytest.raises(NotFittedError):
        GABEL().get_stimulus_names()

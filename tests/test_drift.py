"""`measure_drift`, and the warning of `predict` about unseen categories."""

import pickle

import belrs
import dask.array as da
import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from belrs import BELPR, GABEL, DataWarning, GABELRegressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

pytestmark = pytest.mark.filterwarnings("error::belrs.DataWarning", "error::RuntimeWarning")
FAST = {"effort": 0.1, "n_jobs": 1, "random_state": 0}


def make_table(row_count, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "score": rng.normal(size=row_count),
            "income": rng.lognormal(10, 1, row_count),
            "rate": rng.choice([0.1, 0.2, 0.7, np.nan], row_count),
            "is_active": rng.random(row_count) < 0.96,
            "term": rng.choice(["short", "long"], row_count),
            "region": rng.choice(["north", "south", None], row_count),
            "grade": pd.Categorical(rng.choice(list("ABC"), row_count), list("ABC"), ordered=True),
            "shop": np.char.mod("shop-%d", rng.integers(1000, size=row_count)),
            "joined": pd.Timestamp("2020")
            + pd.to_timedelta(rng.integers(900, size=row_count), "D"),
            "constant": 5.0,
            "empty": np.nan,
        }
    )


def make_targets(X):
    return X.score + (X.term == "long") + np.random.default_rng(9).normal(size=len(X))


@pytest.fixture(scope="module")
def model():
    X = make_table(3000, 0)
    return GABEL(**FAST).fit(X, make_targets(X) > 0)


@pytest.mark.parametrize("row_count", [1, 10, 100, 5000])
def test_same_distribution_has_no_drift(model, row_count):
    for seed in range(1, 6):
        assert model.measure_drift(make_table(row_count, seed)).drifted_columns == []


def test_small_training_table_has_no_drift():
    X = make_table(40, 0)
    model = GABELRegressor(**FAST).fit(X, make_targets(X))
    assert model.measure_drift(make_table(2000, 1)).drifted_columns == []


def test_float32_values_have_no_drift(model):
    X = make_table(1000, 1).astype(dict.fromkeys(["score", "income", "rate"], np.float32))
    assert model.measure_drift(X).psi.max() < 0.05


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("income", lambda column: column / 1000),
        ("score", lambda column: column.mask(column.index % 5 == 0)),
        ("score", lambda column: column.mask(column.index % 12 == 0, 999)),
        ("rate", lambda column: column * 100),
        ("is_active", lambda column: column & (column.index % 2 == 0)),
        ("term", lambda column: column.mask(column.index % 10 == 0, "medium")),
        ("region", lambda column: column.fillna("north")),
        ("grade", lambda column: column.clip(lower="B")),
        ("joined", lambda column: column + pd.Timedelta(days=500)),
        ("constant", lambda column: column + 1),
    ],
)
def test_changed_column_is_the_only_drift(model, name, change):
    X = make_table(1000, 1)
    assert model.measure_drift(X.assign(**{name: change(X[name])})).drifted_columns == [name]


def test_report_matches_definitions(model):
    X = make_table(20_000, 1)
    X["score"] += 0.7
    X.loc[:1999, "term"], X.loc[2000:2999, "term"], X.loc[:3999, "income"] = "new", None, -1
    report = model.measure_drift(X)
    actual = np.diff(stats.norm.cdf(stats.norm.ppf(np.linspace(0, 1, 11)), 0.7))
    assert_allclose(report.psi[0], ((actual - 0.1) * np.log(actual / 0.1)).sum(), rtol=0.15)
    assert_allclose(report.missing_fraction, X.isna().mean())
    assert_allclose(report.training_missing_fraction, make_table(3000, 0).isna().mean(), atol=0.02)
    assert_allclose(report.unseen_fraction[[1, 4, 5]], [0.2, 0.1, 0], atol=0.005)
    assert str(report).startswith("3 of 11 columns drifted in 20,000 rows\ncolumn")


def test_containers_and_saved_models_give_same_report(model, tmp_path):
    X = make_table(300, 1).assign(income=1.0)
    expected = model.measure_drift(X)
    model.save(tmp_path / "model")
    tables = pl.from_pandas(X), X.to_dict("records"), X.iloc[:, ::-1], dd.from_pandas(X, 9)
    copies = belrs.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    for report in [*map(model.measure_drift, tables), *(each.measure_drift(X) for each in copies)]:
        assert_array_equal(report.psi, expected.psi)
        assert_array_equal(report.missing_fraction, expected.missing_fraction)
        assert report.drifted_columns == ["income"]


@pytest.mark.parametrize(
    "convert", [sparse.csr_array, lambda X: da.from_array(X, ((700, 0, 2300), 3))]
)
def test_sparse_and_dask_fits_record_same_histograms(convert):
    rng = np.random.default_rng(0)
    X, X_test = np.maximum(rng.normal(size=(2, 3000, 3)), 0)
    y, weights = X[:, 0] + rng.normal(size=3000), np.arange(3000) % 7 > 0
    X[~weights, 1], X_test[:, 2] = 99, X_test[:, 2] * 4
    expected = GABELRegressor(**FAST).fit(X, y, weights).measure_drift(X_test)
    report = GABELRegressor(**FAST).fit(convert(X), y, weights).measure_drift(convert(X_test))
    assert_array_equal(report.psi, expected.psi)
    assert_array_equal(report.unseen_fraction, expected.unseen_fraction)
    assert report.drifted_columns == ["x2"]


def test_measure_drift_rejects_empty_table_and_published_model(model):
    X = make_table(50, 0)
    with pytest.raises(ValueError, match="0 rows"):
        model.measure_drift(X[:0])
    with pytest.raises(ValueError, match="BELPR has no histograms"):
        BELPR().fit(X, X.score > 0).measure_drift(X)


@pytest.mark.parametrize("name", ["term", "region", "grade"])
@pytest.mark.parametrize("convert", [lambda X: X.iloc[:, ::-1], lambda X: X.to_dict("records")])
def test_predict_warns_of_recoded_column(model, name, convert):
    X = make_table(100, 1)
    with pytest.warns(DataWarning, match=f"column '{name}' .* such as 'is ") as records:
        model.predict(convert(X.assign(**{name: "is " + X[name].astype("str")})))
    assert [record.filename for record in records] == [__file__]


def test_predict_accepts_expected_or_few_unseen_values(model):
    X = make_table(100, 1)
    partly_new = X.term.mask(X.index % 2 == 0, "new")
    for table in X.assign(shop="new", term=None), X.assign(term=partly_new), X[:5].assign(term="S"):
        assert len(model.predict(table)) == len(table)


def test_plot_shows_drifted_columns_first(model):
    plt.switch_backend("agg")
    report = model.measure_drift(make_table(500, 1).assign(income=1.0))
    ax = belrs.plot.drift(report, max_columns=4)
    assert ax.get_yticklabels()[0].get_text() == "income"
    assert [bar.get_width() for bar in ax.patches] == sorted(report.psi)[:-5:-1]
    plt.close("all")

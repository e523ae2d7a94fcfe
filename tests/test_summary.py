"""`get_summary`: its data, its text, and its HTML in a parser and in a browser."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import asdict
from html import unescape
from html.parser import HTMLParser

import belrs
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from belrs import GABEL, DataWarning, GABELRegressor
from estimators import every_estimator, make_separated_classes
from frozen_models import FROZEN
from PIL import Image
from sklearn.exceptions import NotFittedError

FAST = {"effort": 0.1, "n_jobs": 1, "random_state": 0}
MARKUP = '</td><script>document.title = "$x$"</script><img src=x> \u4ef7\x1b'
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")


def make_table(row_count=800):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            MARKUP: rng.normal(size=row_count),
            "price": [f"${value:.2f}" for value in rng.uniform(1, 99, row_count)],
            "plan": rng.choice(["basic", "gold"], row_count),
            "joined": pd.Timestamp("2020") + pd.to_timedelta(rng.permutation(row_count), "D"),
            "key": [f"{value:x}" for value in rng.integers(2**62, size=row_count)],
            "version": 2,
            "notes": None,
        }
    )
    return X, (2 * X[MARKUP] + (X.plan == "gold") + rng.logistic(size=row_count)).to_numpy()


@pytest.fixture(scope="module")
def model():
    X, score = make_table()
    X = X.iloc[score.argsort()].assign(index=range(len(X)))
    with pytest.warns(DataWarning, match="'index'"):
        return GABEL(**FAST).fit(X, np.where(np.sort(score) > 1.5, MARKUP, "<b>"))


def list_tags(html):
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(html)
    return tags


def test_summary_describes_columns_and_findings(model):
    summary = model.get_summary()
    descriptions = [(each.description, each.is_ignored) for each in summary.columns]
    assert descriptions[:3] == [
        ("number", False),
        ("number written as '$#'", False),
        ("category, 2 levels", False),
    ]
    assert descriptions[3][0].startswith("date")
    assert descriptions[4:] == [
        ("no value has 3 rows or more, as in a column of ids", True),
        ("it has one value", True),
        ("it has only missing values", True),
        ("it counts the rows of a table that was sorted by y", True),
    ]
    assert [each.importance for each in summary.columns] == model.feature_importances_.tolist()
    assert [(each.kind, each.column) for each in summary.findings] == [("row_counter", "index")]
    assert (summary.n_rows, summary.learner_weights) == (800, model.pathway_weights_)
    assert json.loads(json.dumps(asdict(summary)))["estimator"] == "GABEL"


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_baselines_equal_metrics_of_uninformative_table(class_weight):
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(3000, 2)), rng.exponential(5, 3000), rng.uniform(0, 0.5, 3000)
    classifier = GABEL(class_weight=class_weight, **FAST).fit(X, y > 7, weights * (1 + (y > 7)))
    for model in classifier, GABELRegressor(**FAST).fit(X, y, weights):
        score, loss = model.get_summary().metrics
        assert (score.out_of_fold, loss.out_of_fold) == (model.oob_score_, model.oob_loss_)
        assert score.baseline == pytest.approx(score.out_of_fold, abs=0.03)
        assert loss.baseline == pytest.approx(loss.out_of_fold, rel=0.01)
    assert loss.baseline == pytest.approx(np.sqrt(np.cov(y, aweights=weights)), rel=0.01)


@pytest.mark.parametrize("loss", ["absolute_error", "quantile", "poisson", "gamma", "tweedie"])
def test_baseline_equals_other_loss_of_uninformative_table(loss):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 2)), rng.exponential(5, 2000)
    model = GABELRegressor(loss=loss, quantile=0.8 if loss == "quantile" else None, **FAST)
    metric = model.fit(X, y).get_summary().metrics[1]
    assert (metric.name, metric.out_of_fold) == (f"{loss} loss", model.oob_loss_)
    assert metric.baseline == pytest.approx(metric.out_of_fold, rel=0.01)


def test_loaded_model_has_same_summary(model, tmp_path):
    model.save(tmp_path / "model")
    summary = belrs.load(tmp_path / "model").get_summary()
    assert summary == model.get_summary()
    assert summary.to_html() == model.get_summary().to_html()


@pytest.mark.parametrize("name", ["format-1/gabel-frame", "format-2/regressor"])
def test_older_file_has_summary_without_checks(name):
    summary = belrs.load(FROZEN / f"{name}.belrs").get_summary()
    assert summary.findings is None
    assert "were not run" in str(summary)
    assert summary.columns[0].name in summary.to_html()


@every_estimator
def test_notebook_shows_summary_once_fitted(make):
    model = make()
    assert "belrs-summary" not in model._repr_mimebundle_()["text/html"]
    with pytest.raises(NotFittedError):
        model.get_summary()
    assert "<td>x3</td>" in model.fit(*make_separated_classes())._repr_mimebundle_()["text/html"]


def test_user_text_is_escaped(model):
    summary, printable = model.get_summary(), MARKUP.replace("\x1b", r"\x1b")
    html = summary.to_html()
    assert html.isascii()
    assert not {"script", "img", "b", "link"} & set(list_tags(html))
    assert printable in unescape(html)
    assert printable in str(summary)
    assert not re.search(r'(href=|url\()"?[^#"]', html)


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium")
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_browser_renders_readable_page(model, scheme, tmp_path):
    page, screenshot = tmp_path / "summary.html", tmp_path / "summary.png"
    page.write_text(model.get_summary().to_html())
    options = [
        *["--headless", "--no-sandbox", "--disable-gpu", "--window-size=1000,1000"],
        *["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"],
        f"--blink-settings=preferredColorScheme={int(scheme == 'light')}",
        f"--user-data-dir={tmp_path / 'profile'}",
        f"--screenshot={screenshot}",
    ]
    command = [BROWSER, *options, "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    assert "<title>GABEL summary</title>" in dom
    pixels = np.asarray(Image.open(screenshot).convert("L"), int)
    background = np.median(pixels)
    assert (background > 128) == (scheme == "light")
    assert (abs(pixels - background) > 150).mean() > 0.005


@pytest.mark.parametrize("row_count", [300, 3000])
@pytest.mark.parametrize("class_count", [1, 2, 3])
def test_calibration_bins_out_of_fold_predictions(class_count, row_count):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(row_count, 2)), np.arange(row_count) % 5 > 0
    y = 2 * X[:, 0] + rng.logistic(size=row_count)
    if class_count > 1:
        y = np.where(weights, np.digitize(y, [0, 2][: class_count - 1]), -1)
    model = (GABEL if class_count > 1 else GABELRegressor)(**FAST).fit(X, y, weights)
    predicted, observed, stds, counts = np.array(model.get_summary().calibration).T
    assert counts.sum() == weights.sum()
    assert (np.diff(predicted) > 0).all()
    assert (abs(observed - predicted) < 4 * stds / np.sqrt(counts) + 0.1).all()
    expected = model.oob_score_ if class_count == 3 else y[weights].mean()
    assert np.average(observed, weights=counts) == pytest.approx(expected, abs=1e-4)


def test_calibration_of_sampled_table_has_rare_class_frequency():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 2))
    y = X[:, 0] + rng.logistic(size=len(X)) > 4
    predicted, observed = np.array(GABEL(**FAST).fit(X, y).get_summary().calibration).T[:2]
    assert observed.mean() == pytest.approx(predicted.mean(), rel=0.15)


def test_dask_fit_has_same_calibration():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 2))
    y = X[:, 0] + rng.logistic(size=len(X)) > 0
    tables = X, da.from_array(X, (7001, 2))
    expected, actual = (GABEL(**FAST).fit(each, y).get_summary().calibration for each in tables)
    np.testing.assert_allclose(actual, expected, atol=0.02)
    assert actual[0].observed < 0.25 < 0.75 < actual[-1].observed


def test_page_has_table_for_plot_without_matplotlib(model, monkeypatch):
    assert list_tags(html := model.get_summary().to_html()).count("svg") == 1
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    tags = list_tags(model.get_summary().to_html())
    assert (tags.count("svg"), tags.count("table")) == (0, list_tags(html).count("table") + 1)


def test_summary_names_fold_plan(model):
    X, score = make_table()
    grouped = GABELRegressor(**FAST).fit(X, score, groups=np.arange(len(X)) // 4)
    assert "groups" in grouped.get_summary().fold_plan
    assert "Fold plan: random" in str(model.get_summary())
    rng, subjects = np.random.default_rng(0), np.arange(len(X)) % 80
    X = X[["plan"]].assign(patient=np.char.mod("p%d", subjects))
    fitted = GABELRegressor(**FAST).fit(X, 9 * rng.normal(size=80)[subjects] + score)
    assert "subjects, by the column 'patient' (the loss is" in fitted.get_summary().fold_plan

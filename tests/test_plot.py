import sys
from itertools import combinations
from types import SimpleNamespace

import belrs
import numpy as np
import pandas as pd
import pytest
from belrs import plot
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

pytest.importorskip("matplotlib").use("agg")
plt = pytest.importorskip("matplotlib.pyplot")

X, y = load_iris(return_X_y=True)
# Drawing this as mathtext raises an error.
INVALID_MATHTEXT = r"_from $5 \to{ $9"


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("evolve", ["weights", "cortex"])
def test_fitness_curve_shows_best_and_mean_per_population(evolve):
    model = belrs.GABEL(evolve, n_generations=5, random_state=0).fit(X, y)
    _, ax = plt.subplots()
    assert plot.fitness_curve(model, ax=ax) is ax
    expected = np.concatenate([population.T for population in model.fitness_history_])
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], expected)
    assert [line.get_linestyle() for line in ax.lines[:2]] == ["-", "--"]
    classes = ["class 0", "class 1", "class 2"] if evolve == "weights" else []
    assert get_legend_labels(ax) == ["best", "mean", *classes]


def test_legend_omits_classes_when_colors_repeat():
    model = belrs.GABEL("weights", n_generations=2).fit(X, np.arange(150) % 11)
    assert get_legend_labels(plot.fitness_curve(model)) == ["best", "mean"]


@pytest.mark.parametrize("rule", [belrs.BELPR, belrs.BELC])
def test_rule_curves_show_loss_per_class(rule):
    model = rule(n_epochs=7, random_state=0).fit(X, y)
    ax = plot.fitness_curve(model)
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], model.loss_curve_)
    assert get_legend_labels(ax) == ["class 0", "class 1", "class 2"]
    assert ax.get_xlabel() == "epoch"


def test_regressor_has_fitness_curve_and_importances():
    model = belrs.GABELRegressor(n_generations=3, random_state=0).fit(X[:, 1:], X[:, 0])
    ax = plot.fitness_curve(model)
    expected = np.concatenate([population.T for population in model.fitness_history_])
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], expected)
    assert get_legend_labels(ax) == ["best", "mean"]
    assert dict(get_bars(plot.importances(model)))["x1"] == model.feature_importances_[1]


def test_fitness_curve_requires_fitted_network():
    with pytest.raises(NotFittedError):
        plot.fitness_curve(belrs.GABEL())
    with pytest.raises(TypeError, match="not a GaussianNB"):
        plot.fitness_curve(GaussianNB().fit(X, y))
    assert not plt.get_fignums()


def test_comparison_plot_has_labeled_points_and_error_bars():
    models = {"Bayes": GaussianNB(), "guess": DummyClassifier(strategy="uniform")}
    result = belrs.compare(models, X, y, n_trials=5, random_state=0)
    ax = plot.accuracy_against_time(result)
    for (name, trials), label, drawn in zip(result.items(), ax.texts, ax.containers, strict=True):
        point = 1e3 * np.median(trials.seconds), 100 * trials.accuracy.mean()
        assert (label.get_text(), tuple(label.xy)) == (name, pytest.approx(point))
        marker, _, (bar,) = drawn
        assert marker.get_xydata()[0] == pytest.approx(point)
        assert np.ptp(bar.get_segments()[0][:, 1]) == pytest.approx(200 * trials.accuracy.std())


@pytest.mark.parametrize(("measure", "drawn"), [(None, "r2"), ("rmse", "rmse")])
def test_scores_are_plotted_in_original_units(measure, drawn):
    result = belrs.compare({"line": Ridge()}, X[:, 1:], X[:, 0], n_trials=3, random_state=0)
    ax = plot.accuracy_against_time(result, measure)
    assert ax.get_ylabel() == drawn
    assert ax.texts[0].xy[1] == pytest.approx(result["line"].scores[drawn].mean())


def get_bars(ax):
    """Each bar's label and width, from top to bottom."""
    ax.figure.canvas.draw()
    assert ax.yaxis_inverted()
    labels = [label.get_text() for label in ax.get_yticklabels()]
    return list(zip(labels, [bar.get_width() for bar in ax.patches], strict=True))


def make_explanation(values, base_values):
    data = np.array([[0, "", 0, 0], [41.0, INVALID_MATHTEXT, np.nan, 52000.0]], object)
    names = ["age", INVALID_MATHTEXT, "debt", "pay"]
    return SimpleNamespace(values=values, base_values=base_values, data=data, feature_names=names)


def test_contributions_are_sorted_and_sum_to_score():
    explanation = make_explanation(np.array([[9, 9, 9, 9], [0.25, -2, 1, 0.5]]), np.array([3, 3]))
    ax = plot.contributions(explanation, 1)
    largest = [(f"{INVALID_MATHTEXT} = {INVALID_MATHTEXT}", -2), ("debt = missing", 1)]
    assert get_bars(ax) == [*largest, ("pay = 52000", 0.5), ("age = 41", 0.25)]
    assert ax.get_title() == "Row 1: from a base of 3.00 to 2.75"
    truncated = plot.contributions(explanation, -1, max_columns=2)
    assert get_bars(truncated) == [*largest, ("2 other columns", 0.75)]


def test_contributions_default_to_predicted_class():
    explanation = make_explanation(np.ones((2, 4, 3)) * [3, 1, 2], np.array([[0, 9, 0]] * 2))
    for class_index, drawn, size in (None, 1, 1), (0, 0, 3):
        ax = plot.contributions(explanation, class_index=class_index)
        assert {width for _, width in get_bars(ax)} == {size}
        assert f"classes_[{drawn}]" in ax.get_xlabel()


@pytest.mark.parametrize(
    "arguments", [{"row": 2}, {"row": "a"}, {"class_index": 0}, {"max_columns": -1}]
)
def test_contributions_names_invalid_argument(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        plot.contributions(make_explanation(np.ones((2, 4)), np.ones(2)), **arguments)
    assert not plt.get_fignums()


@pytest.mark.parametrize("names", [None, ["a", INVALID_MATHTEXT, "c", "d"]])
def test_importances_are_named_and_sorted(names):
    model = belrs.GABEL(random_state=0).fit(pd.DataFrame(X, columns=names), y)
    pairs = zip(names or ["x0", "x1", "x2", "x3"], model.feature_importances_, strict=True)
    assert get_bars(plot.importances(model)) == sorted(pairs, key=lambda pair: -pair[1])


def test_point_labels_do_not_overlap_or_leave_axes():
    names = ["random forest", "extra trees", "SVC, grid search", "a long name at the edge", "SVC"]
    ax = plot.labelled_points(
        names, seconds=[0.16, 0.13, 0.2, 2, 0.02], accuracy=[0.9, 0.9, 0.9001, 0.91, 0.85]
    )
    ax.figure.canvas.draw()
    boxes = [label.get_window_extent() for label in ax.texts]
    assert len(boxes) == len(names)
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(ax.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_user_text_is_not_parsed_as_mathtext():
    model = belrs.GABEL("weights", n_generations=2).fit(X, np.where(y, "other", INVALID_MATHTEXT))
    curves = plot.fitness_curve(model)
    points = plot.labelled_points([INVALID_MATHTEXT], seconds=[1], accuracy=[0.5])
    for ax in (curves, points):
        ax.figure.canvas.draw()
    assert f"class {INVALID_MATHTEXT}" in get_legend_labels(curves)
    assert points.texts[0].get_text() == INVALID_MATHTEXT


def test_missing_extra_reports_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
        plot.labelled_points(["one"], seconds=[1], accuracy=[0.5])

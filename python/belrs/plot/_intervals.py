"""Predictions with their intervals."""

from typing import TYPE_CHECKING, Any

import numpy as np

from belrs.plot._axes import PLAIN_TEXT, prepare_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def prediction_intervals(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    x: Any = None,
    confidence_level: float = 0.9,
    offset: Any = None,
    ax: "Axes | None" = None,  # noqa: UP037 (inspect.signature must work without matplotlib)
) -> "Axes":  # noqa: UP037
    """A regressor's predictions and their band, with the targets `y` if they are given.

    `x` has each row's horizontal position, such as its time. By default, rows are sorted by their
    prediction.
    """
    if not hasattr(model, "predict_interval"):
        raise TypeError(f"model must be a GABELRegressor, got a {type(model).__name__}")
    bounds = np.asarray(model.predict_interval(X, confidence_level, offset=offset))
    predicted = np.asarray(model.predict(X, offset=offset))
    for name, values in (("x", x), ("y", y)):
        if values is not None and np.shape(values) != predicted.shape:
            raise ValueError(f"{name} has shape {np.shape(values)}, but X has {len(bounds)} rows")
    order = np.argsort(predicted if x is None else np.asarray(x), kind="stable")
    positions = np.arange(len(order)) if x is None else np.asarray(x)[order]
    low, high = bounds[order].T

    ax, label = prepare_axes(ax), f"{100 * confidence_level:g}% interval"
    if y is not None:
        targets = np.asarray(y, np.float64)[order]
        label += f", covers {np.mean((low <= targets) & (targets <= high)):.1%}"
        ax.scatter(positions, targets, s=6, color="0.3", linewidths=0, label="target", zorder=2)
    ax.fill_between(positions, low, high, color="C0", alpha=0.3, linewidth=0, label=label)
    ax.plot(positions, predicted[order], color="C0", label="prediction", zorder=3)
    for text in ax.legend(loc="upper left").get_texts():
        text.set(**PLAIN_TEXT)
    default_xlabel = "rows, by prediction" if x is None else ""
    ax.set_xlabel(str(getattr(x, "name", None) or default_xlabel), **PLAIN_TEXT)
    ax.set_ylabel(str(getattr(y, "name", None) or "target"), **PLAIN_TEXT)
    return ax

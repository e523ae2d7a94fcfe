"""Training curves."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from belrs._extras import require
from belrs.plot._axes import PLAIN_TEXT, prepare_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Past this many populations the colors repeat, and a legend would mislead.
_N_COLORS = 10
_BEST_STYLE: dict[str, Any] = {"linestyle": "-"}
_MEAN_STYLE: dict[str, Any] = {"linestyle": "--", "linewidth": 1}


def fitness_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """The best and mean fitness of each generation of a GA, or a learning rule's loss by epoch.

    The first are the GA-BEL paper's Figures 7a and 8a. A class that has its own population or its
    own loss has its own color.
    """
    check_is_fitted(model)
    if hasattr(model, "fitness_history_"):
        curves, styles = model.fitness_history_, {"best": _BEST_STYLE, "mean": _MEAN_STYLE}
        xlabel, ylabel = "generation", "fitness (lower is better)"
    elif np.ndim(getattr(model, "loss_curve_", ())) == 2:
        curves, styles = model.loss_curve_[:, :, None], {"loss": _BEST_STYLE}
        xlabel, ylabel = "epoch", "mean squared error"
    else:
        raise TypeError(
            f"model must be a belrs network, not a {type(model).__name__}; for a "
            "pipeline, a search or an ExpressionClassifier, pass the inner network"
        )
    ax = prepare_axes(ax)
    steps = np.arange(1, curves.shape[1] + 1)
    marker = "o" if len(steps) < 20 else ""
    for index, curve in enumerate(curves):
        for values, style in zip(curve.T, styles.values(), strict=True):
            ax.plot(steps, values, color=f"C{index}", marker=marker, markersize=3, **style)

    color = "C0" if len(curves) == 1 else "0.3"
    entries = [
        (name, style | {"color": color}) for name, style in styles.items() if len(styles) > 1
    ]
    classes = getattr(model, "classes_", ())
    if 1 < len(curves) == len(classes) <= _N_COLORS:
        entries += [(f"class {label}", {"color": f"C{i}"}) for i, label in enumerate(classes)]
    if entries:
        line_class = require("matplotlib.lines", "plot").Line2D
        handles = [line_class([], [], label=name, **style) for name, style in entries]
        for text in ax.legend(handles=handles, loc="upper right").get_texts():
            text.set(**PLAIN_TEXT)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    return ax

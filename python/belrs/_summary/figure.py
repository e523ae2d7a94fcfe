"""The calibration plot or the residual plot, as inline SVG."""

import io
from typing import Any

import numpy as np

from .._diagnostics import CalibrationBin
from .._extras import require

_ACCENT = "#3d8bd4"
#: Replaced by the page's text color, so that the figure suits light and dark pages.
_FOREGROUND = "#010203"
_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "belrs",
    "axes.spines.top": False,
    "axes.spines.right": False,
    **dict.fromkeys(["text.color", "axes.edgecolor", "axes.labelcolor"], _FOREGROUND),
    **dict.fromkeys(["xtick.color", "ytick.color"], _FOREGROUND),
}


def draw_calibration_svg(bins: list[CalibrationBin], is_regression: bool) -> str | None:
    """None without matplotlib. The figure holds none of the user's text."""
    try:
        style, figures = require("matplotlib.style", "plot"), require("matplotlib.figure", "plot")
    except ImportError:
        return None
    predicted, observed, stds, n_rows = np.array(bins).T
    with style.context(["default", _STYLE]):
        figure = figures.Figure((4.3, 2.7), layout="constrained")
        ax = figure.subplots()
        if is_regression:
            ax.axhline(0, color="0.5", linestyle="--", linewidth=1)
            ax.errorbar(predicted, observed - predicted, stds, fmt="o-", color=_ACCENT)
            ax.set(xlabel="prediction", ylabel="target - prediction")
            ax.locator_params(nbins=5)
        else:
            ends = [predicted.min(), predicted.max()]
            ax.plot(ends, ends, color="0.5", linestyle="--", linewidth=1)
            ax.errorbar(predicted, observed, 2 * stds / np.sqrt(n_rows), fmt="o-", color=_ACCENT)
            ax.set(xlabel="predicted probability", ylabel="observed frequency")
        buffer, metadata = io.StringIO(), dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(buffer, format="svg", transparent=True, metadata=metadata)
    attributes = buffer.getvalue().partition("<svg")[2].replace(_FOREGROUND, "currentColor")
    # matplotlib's style rule would otherwise apply to the whole page.
    attributes = attributes.replace("*{", ".belrs-summary svg *{")
    return f'<svg role="img" aria-label="Out-of-fold predictions against targets"{attributes}'

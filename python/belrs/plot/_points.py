"""Scores against time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from belrs._extras import require
from belrs.plot._axes import PLAIN_TEXT, prepare_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from belrs._comparison import Comparison

# Label placements in order of preference: the offset from the point, and the alignment.
_LABEL_PLACEMENTS = [
    ((distance * x, distance * y), horizontal, vertical)
    for distance in (1, 3)
    for x, y, horizontal, vertical in [
        (7, 0, "left", "center"),
        (-7, 0, "right", "center"),
        (4, 4, "left", "bottom"),
        (4, -4, "left", "top"),
        (-4, 4, "right", "bottom"),
        (-4, -4, "right", "top"),
    ]
]


def accuracy_against_time(
    comparison: Comparison, measure: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Each estimator's mean score, with its standard deviation, against its median time.

    `measure` names the score. None is the table's first: by default accuracy, or R2.
    """
    measure = measure or comparison.score_names[0]
    scores = np.array(list(comparison.measured(measure).values()))
    seconds = [np.median(trials.seconds) for trials in comparison.values()]
    if measure == "accuracy":
        scores, measure = 100 * scores, "accuracy (%)"
    means, stds = scores.mean(axis=1), scores.std(axis=1)
    return _draw_points(list(comparison), seconds, means, stds, measure, ax)


def labelled_points(
    names: Sequence[str],
    *,
    seconds: ArrayLike,
    accuracy: ArrayLike,
    spread: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Accuracy (0 to 1) against time, from given measurements: one labeled point per model."""
    errors = [None] * len(names) if spread is None else 100 * np.asarray(spread)
    return _draw_points(names, seconds, 100 * np.asarray(accuracy), errors, "accuracy (%)", ax)


def _draw_points(
    names: Sequence[str], seconds: Any, scores: Any, errors: Any, ylabel: str, ax: Axes | None
) -> Axes:
    points = np.column_stack([1e3 * np.asarray(seconds), scores])
    ax = prepare_axes(ax)
    for index, (_, (x, y), error) in enumerate(zip(names, points, errors, strict=True)):
        ax.errorbar(x, y, error, fmt="o", color=f"C{index}", elinewidth=1, capsize=2)
    ax.set(xscale="log", xlabel="fit plus predict (ms)")
    ax.set_ylabel(ylabel, **PLAIN_TEXT)
    ticker = require("matplotlib.ticker", "plot")
    decades = np.ptp(np.log10(points[:, 0]))
    ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if decades < 2.5 else (1,)))
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.xaxis.set_minor_formatter("")
    margin = 10 ** max(0.3, 0.2 * decades)
    ax.set_xlim(points[:, 0].min() / margin, points[:, 0].max() * margin)
    ax.margins(y=0.1)
    _annotate_points(ax, names, points)
    return ax


def _annotate_points(ax: Axes, names: Sequence[str], points: Any) -> None:
    """Label each point at the placement that overlaps the fewest points and other labels."""
    ax.figure.canvas.draw()  # Computes the layout, so that extents can be measured.
    bbox_class = require("matplotlib.transforms", "plot").Bbox
    pixels = ax.transData.transform(points)
    occupied = [bbox_class([pixel, pixel]).padded(ax.figure.dpi / 20) for pixel in pixels]
    for index, (name, point) in enumerate(zip(names, points, strict=True)):
        label = ax.annotate(str(name), point, (0, 0), textcoords="offset points")
        label.set(color=f"C{index}", in_layout=False, **PLAIN_TEXT)

        def move_label(placement: Any, label: Any = label) -> Any:
            label.set(position=placement[0], ha=placement[1], va=placement[2])
            return label.get_window_extent()

        def count_collisions(placement: Any) -> int:
            extent = move_label(placement)
            is_inside = all(ax.bbox.contains(*corner) for corner in extent.corners())
            return int(extent.count_overlaps(occupied)) + (not is_inside)

        occupied.append(move_label(min(_LABEL_PLACEMENTS, key=count_collisions)))

"""The plot of a drift report."""

from __future__ import annotations

from typing import TYPE_CHECKING

from belrs._diagnostics.drift import MAX_PSI, DriftReport
from belrs._parameters import check_count
from belrs.plot._axes import draw_bars, shorten_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def drift(report: DriftReport, *, max_columns: int = 20, ax: Axes | None = None) -> Axes:
    """Each column's population stability index. Drifted columns are first, and red.

    `report` is from `model.measure_drift(X)`.
    """
    if not isinstance(report, DriftReport):
        raise TypeError(f"report must be from measure_drift(X), not {type(report).__name__}")
    shown = report.rank_columns()[: check_count("max_columns", max_columns)]
    labels = [shorten_text(report.columns[index]) for index in shown]
    colors = ["C3" if rank < len(report.drifted_columns) else "C0" for rank in range(len(shown))]
    ax = draw_bars(ax, labels, report.psi[shown], colors, ".3f")
    ax.axvline(MAX_PSI, color="0.5", linestyle="--", linewidth=0.8)
    ax.set_xlabel("population stability index")
    ax.set_title(report.format_title())
    return ax

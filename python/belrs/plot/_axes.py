"""Axes setup, labels and bars that the plots share."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from belrs._extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Disables mathtext and TeX, since user text may contain dollar signs and backslashes.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
_MAX_LENGTH = 32  # characters; longer labels leave no space for the bars


def prepare_axes(ax: Axes | None, height: float | None = None) -> Axes:
    """`ax`, or a new figure's, which is `height` inches high."""
    if ax is None:
        figure, ax = require("matplotlib.pyplot", "plot").subplots(layout="constrained")
        figure.set_figheight(height or figure.get_figheight())
    ax.grid(alpha=0.25)
    return ax


def shorten_text(text: object) -> str:
    """Collapse whitespace and elide the middle, since similar names often differ at the end."""
    line, half = " ".join(str(text).split()), _MAX_LENGTH // 2
    return line if len(line) <= _MAX_LENGTH else f"{line[: half - 1]}…{line[-half:]}"


def draw_bars(
    ax: Axes | None, labels: list[str], widths: NDArray[Any], colors: list[str], spec: str
) -> Axes:
    ax = prepare_axes(ax, height=1.2 + 0.3 * len(labels))
    positions = np.arange(len(labels))
    bars = ax.barh(positions, widths, color=colors, zorder=2)
    ax.bar_label(bars, [format(value, spec) for value in widths], padding=3, fontsize="small")
    ax.set_yticks(positions, labels, **PLAIN_TEXT)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.grid(False, axis="y")
    ax.margins(x=0.25)
    return ax

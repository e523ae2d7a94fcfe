"""Bar charts of per-row contributions and of feature importances."""

from __future__ import annotations

from math import floor, log10
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from belrs._parameters import check_count
from belrs.plot._axes import PLAIN_TEXT, draw_bars, shorten_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def contributions(
    explanation: Any,
    row: int = 0,
    *,
    class_index: int | None = None,
    max_columns: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """How each column moves one row's score from the base value, largest first.

    `explanation` is from `model.explain(X)`, and `row` an index in it. With more than two
    classes, `class_index` is an index in `classes_`; None is the predicted class.
    """
    if not hasattr(explanation, "base_values"):
        raise TypeError(f"explanation must be from explain(X), not {type(explanation).__name__}")
    row = _validate_index("row", row, len(explanation.values))
    values, base = np.asarray(explanation.values[row], float), explanation.base_values[row]
    score_name = "score"
    if values.ndim == 2:
        if class_index is None:
            class_index = int(np.argmax(base + values.sum(axis=0)))
        class_index = _validate_index("class_index", class_index, values.shape[1])
        values, base = values[:, class_index], base[class_index]
        score_name = f"score of classes_[{class_index}]"
    elif class_index is not None:
        raise ValueError(f"class_index must be None with a single score, got {class_index!r}")

    names, cells = explanation.feature_names, _get_row(explanation.data, row)
    shown, widths, other_labels = _select_largest(values, max_columns)
    labels = [f"{shorten_text(names[i])} = {shorten_text(_format_cell(cells[i]))}" for i in shown]
    colors = ["C3" if value > 0 else "C0" for value in widths]
    # As many decimals as show the largest bar to three digits, whatever the target's units.
    decimals = 2 - floor(log10(abs(widths).max() or 1))
    spec = f",.{max(0, decimals)}f" if abs(decimals) < 7 else ".4g"
    ax = draw_bars(ax, labels + other_labels, widths, colors, f"+{spec}")
    ax.axvline(0, color="0.3", linewidth=0.8)
    ax.set_xlabel(f"contribution to the {score_name}", **PLAIN_TEXT)
    ax.set_title(f"Row {row}: from a base of {base:{spec}} to {base + values.sum():{spec}}")
    return ax


def importances(model: Any, *, max_columns: int = 20, ax: Axes | None = None) -> Axes:
    """A fitted model's `feature_importances_`, largest first."""
    check_is_fitted(model)
    values = np.asarray(model.feature_importances_)
    names = getattr(model, "feature_names_in_", None)
    shown, widths, other_labels = _select_largest(values, max_columns)
    labels = [f"x{i}" if names is None else shorten_text(names[i]) for i in shown]
    colors = ["C0"] * len(shown) + ["0.6"] * len(other_labels)
    ax = draw_bars(ax, labels + other_labels, widths, colors, ".3f")
    ax.set_xlabel("importance")
    return ax


def _validate_index(name: str, value: Any, length: int) -> int:
    if not isinstance(value, int | np.integer) or not -length <= value < length:
        raise ValueError(f"{name} must be an index from 0 to {length - 1}, got {value!r}")
    return int(value) % length


def _select_largest(
    values: NDArray[Any], max_columns: int
) -> tuple[list[int], NDArray[Any], list[str]]:
    """The columns to show; their values, then any others' sum; and the label of that sum."""
    n_shown = check_count("max_columns", max_columns)
    order = np.argsort(-abs(values), kind="stable")
    shown, others = order[:n_shown], order[n_shown:]
    if not len(others):
        return shown.tolist(), values[shown], []
    label = f"{len(others):,} other columns" if len(others) > 1 else "1 other column"
    return shown.tolist(), np.append(values[shown], values[others].sum()), [label]


def _get_row(data: Any, row: int) -> Any:
    return data.tocsr()[[row]].toarray()[0] if sparse.issparse(data) else np.asarray(data)[row]


def _format_cell(cell: Any) -> str:
    if cell is None or (isinstance(cell, float | np.floating) and np.isnan(cell)):
        return "missing"
    if isinstance(cell, float | np.floating):
        return f"{cell:.0f}" if 1e3 <= abs(float(cell)) < 1e15 else f"{cell:.4g}"
    return str(cell)

"""The data checks of a fit."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._tables.user_warnings import warn_user
from .profile import Peak, TableProfile, get_random_numbers

#: No column gives the target alone unless the model leaves at most this fraction of a constant's
#: out-of-fold errors, or of its squared error.
_MAX_MODEL_ERROR = 0.05
#: A column gives the target if it leaves less than this fraction of the error of a constant. That
#: is 0.5% wrong labels of two equal classes, or a rank correlation of 0.9975.
_MAX_CLASS_ERROR, _MAX_RANK_ERROR = 0.02, 0.005
#: Random neighbors must differ this often, or one of many columns could sort the target by chance.
_MIN_TARGET_CHANGES = 40
_MAX_REPORTED_COLUMNS = 3
_COUNTER_NAME = re.compile(
    r"(?i:unnamed: \d+|_*index(_level_\d+_*)?|level_0|idx|(.*[ _.])?id|#|no\.?|nr|column_?[01]|"
    r"(row|line|record|serial)[ _.]?(id|index|idx|n|no\.?|nr|num|number)?)|.*[a-z](Id|ID)|"
)
#: A total may be rounded, and so may its terms.
_TOTAL_TOLERANCE = 1e-3
#: A target dominates if it is this many times as far from the median as any other value.
_MIN_DISTANCE_RATIO = 4
_MAX_DOMINANT_FRACTION = 0.05
#: Among fewer rows, or distinct targets, one value is often dominant or a sum by chance.
_MIN_ROWS, _MIN_DISTINCT_TARGETS = 10, 20


class DataWarning(UserWarning):
    """A column or a row of the table is probably a mistake."""


class Finding(NamedTuple):
    kind: Literal["target_leak", "row_counter", "totals_row", "dominant_target"]
    message: str
    column: str | None = None
    #: The row's position in the table.
    row: int | None = None
    #: Whether the model was fitted without the column or the row.
    is_excluded: bool = False


def warn_about_data(message: str) -> None:
    warn_user(message, DataWarning)


def check_data(
    profile: TableProfile,
    score: float,
    is_squared_error: bool,
    can_exclude_rows: bool,
) -> list[Finding]:
    """`score` is the out-of-fold accuracy or R2 of a fit to the profiled rows."""
    if len(profile.targets) < _MIN_ROWS:
        return []
    with np.errstate(all="ignore"):
        finding = _check_totals_row(profile, can_exclude_rows)
        if finding is None and is_squared_error and profile.target_peaks:
            finding = _check_dominant_target(profile)
        return [*_check_columns(profile, score), *filter(None, [finding])]


def _check_columns(profile: TableProfile, score: float) -> Iterator[Finding]:
    plan, names, targets = profile.plan, profile.plan.names, profile.targets
    is_regression = targets.dtype.kind == "f"
    weights = plan.class_weights
    baseline_error = 1 if is_regression else 1 - weights.max() / weights.sum()
    if 1 - score <= _MAX_MODEL_ERROR * baseline_error + 1 / len(targets):
        candidates = list(range(len(names)))
    else:
        # Validation may not reward a counter, and heavy tails lower R2.
        candidates = _list_counter_candidates(profile)
        if is_regression:
            candidates = sorted({*candidates, *_list_monotonic_columns(profile)})
    if not candidates or len(names) == 1:
        return
    is_leak = _find_leaks(profile.sample[candidates], targets)
    leaks = [candidates[index] for index in np.flatnonzero(is_leak)]
    counters = [i for i in leaks if plan.is_plain[i]]
    counters = [i for i in counters if _is_counter(profile.sample[i], names[i])]
    for name in (names[index] for index in counters[:_MAX_REPORTED_COLUMNS]):
        is_excluded = _is_counter_name(name) and len(counters) < len(names)
        advice = "The model ignores it" if is_excluded else "Drop it, unless it measures time"
        yield Finding(
            "row_counter",
            f"column {name!r} counts the rows of a table that was sorted by y, so it gives y for "
            f"these rows and no others. {advice}",
            name,
            is_excluded=is_excluded,
        )
    leaks = [index for index in leaks if index not in counters]
    # If many columns each give the target, the task is easy.
    if len(leaks) <= min(_MAX_REPORTED_COLUMNS, len(names) // 2):
        for name in (names[index] for index in leaks):
            yield Finding(
                "target_leak",
                f"column {name!r} alone gives y. If it is not known at the time of a prediction, "
                "or identifies a subject, drop it: the out-of-fold score is then too optimistic",
                name,
            )


def _list_counter_candidates(profile: TableProfile) -> list[int]:
    """Columns that start with distinct integers, which are in order or have an index's name."""
    start, names = profile.sample[:, :_MIN_ROWS], profile.plan.names
    is_candidate = ((start[:, 1:] % 1 == 0) & (start[:, 1:] != start[:, :-1])).all(axis=1)
    return [
        index
        for index in is_candidate.nonzero()[0].tolist()
        if _is_counter_name(names[index]) or _is_monotonic(start[index])
    ]


def _list_monotonic_columns(profile: TableProfile) -> list[int]:
    """Columns that rise or fall with a numeric target, at a few of its quantiles."""
    rows = profile.targets.argsort()[:: len(profile.targets) // _MIN_ROWS]
    steps = np.sign(np.diff(profile.sample[:, rows]))
    return np.flatnonzero(abs(steps.sum(axis=1)) >= len(rows) - 3).tolist()


def _is_monotonic(values: NDArray[Any]) -> bool:
    return bool((values[1:] >= values[:-1]).all() or (values[1:] <= values[:-1]).all())


def _is_counter_name(name: str) -> bool:
    return _COUNTER_NAME.fullmatch(name) is not None


def _is_counter(values: NDArray[np.float64], name: str) -> bool:
    """Distinct integers, which are in row order or have the name of an index."""
    is_distinct = (values == values.round()).all() and np.diff(np.sort(values)).all()
    return bool(is_distinct) and (_is_counter_name(name) or _is_monotonic(values))


def _find_leaks(sample: NDArray[np.float64], targets: NDArray[Any]) -> NDArray[np.bool_]:
    """For each column, whether rows that are neighbors in its order have nearly equal targets."""
    # Equal values must be in random order, also if the table is sorted by the target.
    shuffled = get_random_numbers(np.arange(len(targets))).argsort()
    sample, targets = np.fmin(sample[:, shuffled], np.inf), targets[shuffled]
    if is_regression := targets.dtype.kind == "f":
        targets = np.sort(targets).searchsorted(targets)

    def compute_errors(ordered: NDArray[Any]) -> Any:
        left, right = ordered[..., :-1], ordered[..., 1:]
        return (right - left) ** 2 if is_regression else right != left

    baseline_errors = compute_errors(targets)
    if np.count_nonzero(baseline_errors) < _MIN_TARGET_CHANGES:
        return np.zeros(len(sample), bool)
    errors = compute_errors(targets[sample.argsort(axis=1)])
    # Between two levels of a column that has few, the target may change freely.
    sample.sort(axis=1)
    is_tied = sample[:, 1:] == sample[:, :-1]
    has_levels = is_tied.sum(axis=1, keepdims=True) > 0.9 * len(targets)
    errors[:, 1:-1][has_levels & is_tied[:, :-2] & ~is_tied[:, 1:-1] & is_tied[:, 2:]] = 0
    # Even a column that gives the target has a step, or a boundary between each two classes.
    allowance = errors.max(axis=1) if is_regression else len(np.unique(targets)) - 1
    limit = (_MAX_RANK_ERROR if is_regression else _MAX_CLASS_ERROR) * baseline_errors.sum()
    return np.asarray(errors.sum(axis=1) - np.where(has_levels[:, 0], 0, allowance) <= limit)


def _check_totals_row(profile: TableProfile, is_excluded: bool) -> Finding | None:
    columns, matches = profile.plan.summed_columns, dict[int, list[str]]()
    for index, (value, row, _) in profile.sum_peaks:
        if abs(2 * value - profile.sums[index]) > _TOTAL_TOLERANCE * abs(value):
            continue
        is_target = index == len(columns)
        values = profile.targets if is_target else profile.sample[columns[index]]
        # Each of two equal values is the sum of the others too.
        n_terms = np.count_nonzero((values != 0) & (abs(values) < abs(value)))
        if n_terms >= _MIN_ROWS - 1 and np.count_nonzero(abs(values) >= abs(value)) <= 1:
            name = "y" if is_target else repr(profile.plan.names[columns[index]])
            matches.setdefault(row, []).append(name)
    for row, names in matches.items():
        if len(names) > 1 or row in (0, profile.n_rows - 1):
            # One column can match by chance, so the user decides.
            is_excluded = is_excluded and len(names) > 1
            return Finding(
                "totals_row",
                f"row {row} holds the sum of the other rows in {', '.join(names)}. "
                + ("The model ignores it" if is_excluded else "Drop it if it is a totals row"),
                row=row,
                is_excluded=is_excluded,
            )
    return None


def _check_dominant_target(profile: TableProfile) -> Finding | None:
    """One value, in few rows, that has more of a constant's squared error than all the others."""
    targets = np.sort(profile.targets)
    if np.count_nonzero(np.diff(targets)) < _MIN_DISTINCT_TARGETS:
        return None
    median, weights, rows = targets[len(targets) // 2], Counter[float](), dict[float, int]()
    for peak in profile.target_peaks:
        weights[peak.value] += peak.weight  # type: ignore[assignment]
        rows.setdefault(peak.value, peak.row)
    *_, second, first = sorted(weights, key=lambda value: abs(value - median))
    peak, distance = Peak(first, rows[first], weights[first]), abs(first - median)
    fraction = peak.weight / profile.total_weight
    if distance < _MIN_DISTANCE_RATIO * abs(second - median) or fraction > _MAX_DOMINANT_FRACTION:
        return None
    others = (1 - fraction) * np.mean(((targets[targets != first] - median) / distance) ** 2)
    if fraction < others:
        return None
    return Finding(
        "dominant_target",
        f"y is {first:.6g} in row {peak.row}, and that value has "
        f"{fraction / (fraction + others):.0%} of the squared error around the median, so it "
        "dominates the fit. Correct or drop it if it is a mistake or a code for a missing value",
        row=peak.row,
    )

"""Out-of-fold predictions against their targets, in bins too large to reveal a row."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from .profile import TableProfile

_MAX_BINS, _MIN_BIN_ROWS = 10, 20


class CalibrationBin(NamedTuple):
    """Rows with similar predictions. With more than two classes, those of the predicted class."""

    #: The mean probability, or a regressor's mean prediction.
    predicted: float
    #: The frequency of the class, or the mean target.
    observed: float
    #: The standard deviation of a row's residual.
    residual_std: float
    n_rows: int


def compute_calibration(
    profile: TableProfile, rows: NDArray[np.uint64], scores: NDArray[np.float64]
) -> list[CalibrationBin]:
    """`rows` and `scores` are a fit's `oob_predictions`."""
    plan = profile.plan
    is_present = plan.class_weights > 0
    if plan.class_rows[~is_present].any():
        return []  # With a `class_weight` of 0, the core numbers the rows differently.
    indices, remainders = np.divmod(rows.astype(np.intp), plan.target_stride)
    is_kept = remainders == 0
    indices, scores = indices[is_kept], scores[is_kept]
    targets, weights = profile.strided_targets[indices], profile.strided_weights[indices]
    if len(is_present) == 1:
        return _bin_predictions(scores[:, 0], targets, weights)
    # The sample of a long table may have more than its fraction of a rare class.
    weights = weights * plan.class_rows[targets] / np.bincount(targets)[targets]
    classes = is_present.nonzero()[0]
    if len(classes) == 2:
        return _bin_predictions(expit(scores[:, 0]), targets == classes[1], weights)
    is_correct = classes[scores.argmax(axis=1)] == targets
    return _bin_predictions(softmax(scores, axis=1).max(axis=1), is_correct, weights)


def _bin_predictions(
    predictions: NDArray[Any], targets: NDArray[Any], weights: NDArray[Any]
) -> list[CalibrationBin]:
    if not (n_bins := min(_MAX_BINS, len(targets) // _MIN_BIN_ROWS)):
        return []
    values = np.array([np.ones(len(targets)), predictions, targets, (targets - predictions) ** 2])
    values *= weights / weights.max()
    bounds = np.arange(n_bins + 1) * len(targets) // n_bins
    sums = np.add.reduceat(values.take(predictions.argsort(), axis=1), bounds[:-1], axis=1)
    predicted, observed, squares = sums[1:] / sums[0]
    stds = np.sqrt(np.maximum(squares - (observed - predicted) ** 2, 0))
    columns = (each.tolist() for each in (predicted, observed, stds, bounds[1:] - bounds[:-1]))
    return list(map(CalibrationBin, *columns, strict=True))

"""Plots of a fit, a comparison, an explanation and drift. Needs the extra `plot`.

Each function draws on `ax`, or on a new figure, and returns the axes.
"""

from belrs.plot._columns import contributions, importances
from belrs.plot._curves import fitness_curve
from belrs.plot._drift import drift
from belrs.plot._intervals import prediction_intervals
from belrs.plot._points import accuracy_against_time, labelled_points

__all__ = [
    "accuracy_against_time",
    "contributions",
    "drift",
    "fitness_curve",
    "importances",
    "labelled_points",
    "prediction_intervals",
]

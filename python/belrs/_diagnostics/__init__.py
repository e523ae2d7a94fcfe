"""What a default fit records of its table: data checks, and histograms for measuring drift.

`profile` reads the `columns` of a table or a partition once. `checks` and `histograms` use that
profile, and `drift` compares a later table with the histograms. `record` is what a model saves.
"""

from .calibration import CalibrationBin
from .checks import DataWarning, Finding, warn_about_data
from .columns import ColumnMatrix
from .drift import DriftReport, build_drift_report
from .histograms import BatchCounts, Histograms
from .profile import MAX_COLUMNS, ProfilePlan, TableProfile
from .record import Diagnostics

__all__ = [
    "MAX_COLUMNS",
    "BatchCounts",
    "CalibrationBin",
    "ColumnMatrix",
    "DataWarning",
    "Diagnostics",
    "DriftReport",
    "Finding",
    "Histograms",
    "ProfilePlan",
    "TableProfile",
    "build_drift_report",
    "warn_about_data",
]

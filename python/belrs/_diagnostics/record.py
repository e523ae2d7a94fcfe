"""The diagnostics that are saved with a model."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from numpy.typing import NDArray

from .. import _core
from .calibration import CalibrationBin, compute_calibration
from .checks import Finding, check_data
from .histograms import Histograms
from .profile import TableProfile


class Diagnostics(NamedTuple):
    #: Of positive weight.
    n_rows: int
    #: Each class's fraction of the training weight. Numeric targets are one class.
    class_fractions: list[float]
    #: The best constant's loss, for a regressor with no offset whose loss is not squared error.
    baseline_loss: float | None
    calibration: list[CalibrationBin]
    findings: list[Finding]
    histograms: Histograms

    @classmethod
    def from_profile(
        cls,
        profile: TableProfile,
        fit: _core.Fit,
        exclusions: Sequence[Finding],
        baseline_loss: float | None,
        *,
        is_squared_error: bool,
        can_exclude_rows: bool,
    ) -> Self:
        assert fit.validation is not None  # Only the default trainer's tables are profiled.
        oob_predictions, score = fit.oob_predictions, fit.validation[0]
        findings = check_data(profile, score, is_squared_error, can_exclude_rows)
        weights = profile.plan.class_weights
        return cls(
            int(profile.plan.class_rows.sum()),
            (weights / weights.sum()).tolist(),
            baseline_loss,
            [] if oob_predictions is None else compute_calibration(profile, *oob_predictions),
            [*exclusions, *findings],
            Histograms.from_profile(profile),
        )

    @classmethod
    def from_state(
        cls, fields: dict[str, Any], arrays: dict[str, NDArray[Any]], n_columns: int
    ) -> Self:
        return cls(
            int(fields["n_rows"]),
            list(map(float, fields["class_fractions"])),
            fields.get("baseline_loss"),
            [CalibrationBin(**each) for each in fields["calibration"]],
            [Finding(**each) for each in fields["findings"]],
            Histograms.from_state(arrays, n_columns),
        )

    def export_state(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        fields = {
            "n_rows": self.n_rows,
            "class_fractions": list(self.class_fractions),
            "baseline_loss": self.baseline_loss,
            "calibration": [each._asdict() for each in self.calibration],
            "findings": [each._asdict() for each in self.findings],
        }
        return fields, self.histograms.export_state()

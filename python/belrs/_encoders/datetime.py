"""The encoder of a column of dates, times of day or durations, each in seconds."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._tables.column_data import ColumnData, NumericData
from .._tables.date_formats import DateFormat, is_date
from .._tables.summary import ColumnSummary
from .._tables.time_zones import check_zone, get_zone
from .._tables.values import to_number
from .base import OnnxInput
from .numeric import ScalarEncoder

ONNX_SECONDS = {
    "date": OnnxInput(
        np.float64, "seconds from 1970-01-01 00:00 UTC (from midnight for a time of day), or NaN"
    ),
    "time": OnnxInput(np.float64, "seconds from midnight, or NaN"),
    "duration": OnnxInput(np.float64, "seconds, or NaN"),
}


@dataclass(frozen=True)
class DatetimeEncoder(ScalarEncoder):
    date_format: DateFormat = field(default_factory=DateFormat)

    state_kinds = ("date", "time", "duration")

    @classmethod
    def from_summary(cls, summary: ColumnSummary, one_hot: bool) -> Self | None:
        inferred = summary.inferred_type
        if inferred.kind not in cls.state_kinds:
            return None
        return cls(inferred.kind, inferred.zone, inferred.date_format or DateFormat())

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        saved = state.get("date_format")
        date_format = DateFormat.from_state(saved) if saved else DateFormat()
        return cls(state["kind"], state.get("zone"), date_format)

    def export_state(self) -> dict[str, Any]:
        if self.date_format == DateFormat():
            return super().export_state()
        return super().export_state() | {"date_format": self.date_format.export_state()}

    def encode_column(self, data: ColumnData) -> list[NDArray[Any]]:
        features = super().encode_column(data)
        if (
            isinstance(data, NumericData)
            and data.zone != self.zone
            and not np.isnan(data.values).all()
        ):
            check_zone(self.zone, data.zone)
        return features

    @property
    def onnx_input(self) -> OnnxInput:
        return ONNX_SECONDS[self.kind]

    def describe_type(self) -> str:
        name = "time of day" if self.kind == "time" else self.kind
        patterns = " or ".join(map(repr, self.date_format.patterns))
        return name + (patterns and f" written as {patterns}")

    def _convert_parsed(self, value: Any) -> float:
        if self.zone:
            check_zone(self.zone, get_zone(value))
        return to_number(value)

    def _parse_text(self, text: str) -> float | None:
        if (value := self.date_format.parse(text, self.kind)) is not None:
            return self._convert_parsed(value)
        return np.nan if self.date_format.allows_invalid and not is_date(text, self.kind) else None

    def _describe_expected(self) -> str:
        patterns = " or ".join(map(repr, self.date_format.patterns))
        return super()._describe_expected() + (patterns and f" in ISO 8601 or as {patterns}")

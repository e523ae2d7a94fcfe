"""The encoder of a date or time with calendar features, in the column's own time zone."""

import datetime as dt
import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._tables.column_data import ColumnData, NumericData
from .._tables.summary import ColumnSummary
from .._tables.utc_offsets import UtcOffsets, tabulate_offsets
from .datetime import DatetimeEncoder

if TYPE_CHECKING:
    from .._onnx.graph import Graph, Value

#: Beyond 30 million years a time has no calendar features, so that int64 cannot overflow.
_MAX_SECONDS = 1e15


class _Cycle(NamedTuple):
    #: Maps integer seconds from 1970 in local time, of any array type, to a row of `features`.
    compute_phase: Callable[[Any], Any]
    names: tuple[str, ...]
    #: Phases x features. A table gives the same bits in any batch and runtime.
    features: NDArray[np.float64]


def _count_days_from_march(seconds: Any) -> Any:
    """The days since 1 March, which puts a leap day last (Neri and Schneider, 2023)."""
    day_of_century = ((seconds // 86_400 + 719_468) * 4 + 3) % 146_097 // 4
    return (day_of_century * 4 + 3) % 1461 // 4


def _build_cycle(
    compute_phase: Callable[[Any], Any], name: str, values: NDArray[Any], n_harmonics: int = 0
) -> _Cycle:
    features, angles = {name: values}, 2 * np.pi * np.arange(len(values)) / len(values)
    for order in range(1, n_harmonics + 1):
        suffix = "" if order == 1 else f" {order}"
        features[f"{name} sine{suffix}"] = np.sin(order * angles).round(6)
        features[f"{name} cosine{suffix}"] = np.cos(order * angles).round(6)
    return _Cycle(compute_phase, tuple(features), np.array(list(features.values()), np.float64).T)


_CYCLES = {
    "day": _build_cycle(lambda seconds: seconds // 60 % 1440, "hour", np.arange(1440) / 60, 2),
    "week": _Cycle(
        lambda seconds: (seconds // 86_400 + 3) % 7,
        ("weekday", "weekend"),
        np.array([(weekday, weekday >= 5) for weekday in range(7)], np.float64),
    ),
    "month": _build_cycle(
        lambda seconds: (_count_days_from_march(seconds) * 5 + 2) % 153 // 5,
        "day of month",
        np.arange(1, 32),
    ),
    # Numbered as in a leap year, so that a holiday has one number.
    "year": _build_cycle(
        lambda seconds: (_count_days_from_march(seconds) + 60) % 366,
        "day of year",
        np.arange(1, 367),
        1,
    ),
}


@dataclass(frozen=True)
class CalendarEncoder(DatetimeEncoder):
    """The features are the time in seconds, then those of each of `cycles`."""

    cycles: tuple[str, ...] = ()
    utc_offsets: UtcOffsets = field(default_factory=UtcOffsets)

    state_kinds = ("calendar",)  # type: ignore[assignment]

    @classmethod
    def from_summary(cls, summary: ColumnSummary, one_hot: bool) -> None:
        """The cycles depend on the targets, so a fit calls `from_base`."""

    @classmethod
    def from_base(cls, base: DatetimeEncoder, cycles: Sequence[str], offsets: UtcOffsets) -> Self:
        return cls(base.kind, base.zone, base.date_format, tuple(cycles), offsets)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        offsets = UtcOffsets(*(tuple(map(int, state[key])) for key in ("offsets", "transitions")))
        if len(offsets.offsets) != len(offsets.transitions) + 1:
            raise ValueError("a calendar column's offsets and transitions do not match")
        if unknown := set(state["cycles"]) - _CYCLES.keys():
            raise ValueError(f"unknown calendar cycle {unknown.pop()!r}")
        return cls.from_base(DatetimeEncoder.from_state(state["base"]), state["cycles"], offsets)

    def export_state(self) -> dict[str, Any]:
        return {
            "kind": "calendar",
            "base": super().export_state(),
            "cycles": list(self.cycles),
            "offsets": list(self.utc_offsets.offsets),
            "transitions": list(self.utc_offsets.transitions),
        }

    @property
    def levels(self) -> Sequence[int]:
        return [0] * len(self.get_feature_names(""))

    def describe_type(self) -> str:
        return f"{super().describe_type()}, with cycles of a {', '.join(self.cycles)}"

    def get_feature_names(self, column_name: str) -> list[str]:
        names = (name for cycle in self.cycles for name in _CYCLES[cycle].names)
        return [column_name, *(f"{column_name}: {name}" for name in names)]

    def encode_column(self, data: ColumnData) -> list[NDArray[Any]]:
        [times], (offsets, transitions) = super().encode_column(data), self.utc_offsets
        is_valid = np.abs(times) < _MAX_SECONDS
        seconds = np.floor(np.where(is_valid, times, 0)).astype(np.int64)
        seconds += np.take(offsets, np.searchsorted(transitions, seconds, "right"))
        features = [times]
        for name in self.cycles:
            block = _CYCLES[name].features.T.take(_CYCLES[name].compute_phase(seconds), axis=1)
            block[:, ~is_valid] = np.nan
            features += list(block)
        return features

    def encode_value(self, value: Any) -> Sequence[float]:
        time, (offsets, transitions) = self._convert_value(value), self.utc_offsets
        if not abs(time) < _MAX_SECONDS:
            return [time, *[np.nan] * (len(self.levels) - 1)]
        features, seconds = [time], math.floor(time) + offsets[bisect_right(transitions, time)]
        for name in self.cycles:
            features += _CYCLES[name].features[_CYCLES[name].compute_phase(seconds)].tolist()
        return features

    def add_onnx_nodes(self, graph: Graph, column: Value) -> Value:
        from .._onnx.integers import IntegerTensor, add_bisect_right

        offsets, transitions = self.utc_offsets
        is_valid = graph.add("Less", graph.add("Abs", column), _MAX_SECONDS)
        times = graph.add("Floor", graph.add("Where", is_valid, column, 0.0))
        indices = add_bisect_right(graph, [*transitions, np.inf], times).value
        local = graph.add("Add", times, graph.add("Gather", np.array(offsets, np.float64), indices))
        seconds = IntegerTensor(graph, graph.cast(graph.add("Squeeze", local, [1]), np.int64))
        blocks = [
            graph.add("Gather", _CYCLES[name].features, _CYCLES[name].compute_phase(seconds).value)
            for name in self.cycles
        ]
        return graph.join([column, graph.add("Where", is_valid, graph.join(blocks), np.nan)])


def find_utc_offsets(encoder: DatetimeEncoder, data: ColumnData) -> set[UtcOffsets]:
    """The time zones of a column's values. Text has only fixed offsets."""
    if isinstance(data, NumericData):
        return set() if data.time_zone is None else {tabulate_offsets(data.time_zone)}
    values = (data.values[code] for code in np.unique(data.codes).tolist())
    parsed = (
        encoder.date_format.parse(value, encoder.kind) if isinstance(value, str) else value
        for value in values
    )
    zones = (
        zone for value in parsed if isinstance(zone := getattr(value, "tzinfo", None), dt.tzinfo)
    )
    return set(map(tabulate_offsets, {repr(zone): zone for zone in zones}.values()))

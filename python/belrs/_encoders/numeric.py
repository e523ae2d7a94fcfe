"""The encoders of a numeric column, and of a column that had only missing values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from .._tables.column_data import ColumnData, DictionaryData
from .._tables.parsing import is_missing_marker
from .._tables.summary import ColumnSummary
from .._tables.time_zones import ZoneKind
from .._tables.values import KIND_NAMES, ValueKind, get_kind, to_number, to_text
from .base import ColumnEncoder, OnnxInput

if TYPE_CHECKING:
    from .._onnx.graph import Graph, Value

_MAX_EXAMPLE_LENGTH = 100


@dataclass(frozen=True)
class ScalarEncoder(ColumnEncoder):
    """A column whose values are all of one `kind`, each of which converts to a float."""

    kind: ValueKind
    #: The time zone of the training values, if they are dates or times and it is known.
    zone: ZoneKind | None = None

    @classmethod
    def from_summary(cls, summary: ColumnSummary, one_hot: bool) -> Self | None:
        inferred = summary.inferred_type
        return cls(inferred.kind, inferred.zone) if inferred.kind in cls.state_kinds else None

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(state["kind"], state.get("zone"))

    def export_state(self) -> dict[str, Any]:
        return {"kind": self.kind, "zone": self.zone}

    def encode_column(self, data: ColumnData) -> list[NDArray[Any]]:
        if isinstance(data, DictionaryData):
            counts = np.bincount(data.codes, minlength=len(data.values)).tolist()
            pairs = zip(data.values, counts, strict=True)
            numbers = [self._convert_value(value) if n_rows else np.nan for value, n_rows in pairs]
            return [np.array(numbers, np.float64).take(data.codes)]
        if data.kind != self.kind and not np.isnan(data.values).all():
            raise ValueError(self._describe_mismatch(data.kind))
        return [data.values]

    def encode_value(self, value: Any) -> Sequence[float]:
        return (self._convert_value(value),)

    def add_onnx_nodes(self, graph: Graph, column: Value) -> Value:
        return column

    def describe_type(self) -> str:
        return self.kind

    def _convert_value(self, value: Any) -> float:
        kind = get_kind(value)
        if kind == self.kind:
            return self._convert_parsed(value)
        if kind == "text" and (number := self._parse_text(to_text(value))) is not None:
            return number
        if kind == "empty" or (kind == "text" and is_missing_marker(to_text(value))):
            return np.nan
        raise ValueError(
            f"{self._describe_mismatch(kind)}, such as {repr(value)[:_MAX_EXAMPLE_LENGTH]}"
        )

    def _parse_text(self, text: str) -> float | None:
        """None if `text` is not in the column's format."""
        return None

    def _convert_parsed(self, value: Any) -> float:
        return to_number(value)

    def _describe_mismatch(self, kind: ValueKind) -> str:
        return f"should hold {self._describe_expected()}, but has {KIND_NAMES[kind]}"

    def _describe_expected(self) -> str:
        return KIND_NAMES[self.kind]


class NumericEncoder(ScalarEncoder):
    state_kinds = ("number",)
    is_identity = True


class EmptyEncoder(ScalarEncoder):
    """Encodes every value as NaN."""

    state_kinds = ("empty",)
    is_extensible = True

    def encode_column(self, data: ColumnData) -> list[NDArray[Any]]:
        return [np.broadcast_to(np.nan, len(data[0]))]

    def encode_value(self, value: Any) -> Sequence[float]:
        get_kind(value)  # Rejects nested and complex values.
        return (np.nan,)

    @property
    def onnx_input(self) -> OnnxInput:
        return OnnxInput(np.float64, "ignored")

    @property
    def reason_ignored(self) -> str:
        return "it has only missing values"

    def add_onnx_nodes(self, graph: Graph, column: Value) -> Value:
        return graph.add("Mul", column, np.nan)

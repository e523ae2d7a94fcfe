"""The encoders of numbers written as text."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from .._tables.column_data import ColumnData, NumericData, factorize_numbers
from .._tables.quantities import NumberFormat
from .._tables.summary import MAX_ONE_HOT, ColumnSummary
from .._tables.values import get_kind, to_number, to_text
from .base import ColumnEncoder, OnnxInput
from .categorical import CategoricalEncoder
from .numeric import ScalarEncoder

if TYPE_CHECKING:
    from .._onnx.graph import Graph, Value


@dataclass(frozen=True)
class QuantityEncoder(ScalarEncoder):
    """Numbers in one unit. A value without a unit is in that unit, unless it is a percentage."""

    number_format: NumberFormat = field(kw_only=True)

    state_kinds = ("quantity",)

    @classmethod
    def from_summary(cls, summary: ColumnSummary, one_hot: bool) -> Self | None:
        kind, number_format = summary.inferred_type.kind, summary.inferred_type.number_format
        return (
            cls(kind, number_format=number_format) if kind == "number" and number_format else None
        )

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls("number", number_format=NumberFormat.from_state(state["number_format"]))

    def export_state(self) -> dict[str, Any]:
        return {"kind": "quantity", "number_format": self.number_format.export_state()}

    def encode_column(self, data: ColumnData) -> list[NDArray[Any]]:
        features = super().encode_column(data)
        if isinstance(data, NumericData) and not np.isnan(data.values).all():
            self._convert_parsed(np.nanmax(data.values).item())
        return features

    @property
    def onnx_input(self) -> OnnxInput:
        return OnnxInput(np.float64, f"the number in {self.number_format.template!r}, or NaN")

    def describe_type(self) -> str:
        return f"number written as {self.number_format.template!r}"

    def _convert_parsed(self, value: Any) -> float:
        if not self.number_format.accepts_bare_numbers:
            raise ValueError(f"{self._describe_mismatch('number')}, such as {value!r}")
        return to_number(value)

    def _parse_text(self, text: str) -> float | None:
        parsed = self.number_format.parse(text, self.number_format.accepts_bare_numbers)
        return parsed and parsed[1]

    def _describe_expected(self) -> str:
        decimal, template = self.number_format.decimal, self.number_format.template
        separator = f"{decimal!r} as the" if decimal else "an unambiguous"
        return f"numbers like {template!r}, with {separator} decimal separator"


@dataclass(frozen=True, eq=False)
class NumberedCategoryEncoder(ColumnEncoder):
    """A category, and for each unit the value's number, which is NaN for a word or another unit."""

    category: CategoricalEncoder
    number_format: NumberFormat

    state_kinds = ("numbered_category",)
    is_extensible = True
    onnx_opset = 20

    def __getstate__(self) -> dict[str, Any]:
        return {"category": self.category, "number_format": self.number_format}

    @classmethod
    def from_summary(cls, summary: ColumnSummary, one_hot: bool) -> Self | None:
        number_format = summary.inferred_type.number_format
        if number_format and (category := CategoricalEncoder.from_summary(summary, one_hot)):
            return cls(category, number_format)
        return None

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        category = CategoricalEncoder.from_state(state["category"])
        return cls(category, NumberFormat.from_state(state["number_format"]))

    def export_state(self) -> dict[str, Any]:
        return {
            "kind": "numbered_category",
            "category": self.category.export_state(),
            "number_format": self.number_format.export_state(),
        }

    @property
    def levels(self) -> Sequence[int]:
        return [*self.category.levels, *[0] * len(self.number_format.units)]

    def get_feature_names(self, column_name: str) -> list[str]:
        units = self.number_format.units
        return [column_name, *(f"{column_name}: number {unit}".rstrip() for unit in units)]

    def get_categories(self, feature_index: int) -> list[str | None] | None:
        return None if feature_index else self.category.get_categories(0)

    def extend(self, data: ColumnData, is_new: NDArray[np.bool_]) -> Self:
        category = self.category.extend(data, is_new)
        return self if category is self.category else replace(self, category=category)

    def encode_column(self, data: ColumnData) -> list[NDArray[Any]]:
        codes = self.category.encode_column(data)
        dictionary = factorize_numbers(data) if isinstance(data, NumericData) else data
        numbers = np.array(list(map(self._parse_numbers, dictionary.values)), np.float64)
        by_unit = numbers.reshape(-1, len(self.number_format.units)).T
        return [*codes, *(each.take(dictionary.codes) for each in by_unit)]

    def encode_value(self, value: Any) -> Sequence[float]:
        if type(value) is str and (features := self._features_by_name.get(value)):
            return features
        return [*self.category.encode_value(value), *self._parse_numbers(value)]

    @cached_property
    def _features_by_name(self) -> dict[str, list[float]]:
        """A fast path for the most frequent categories."""
        names = self.category.categories[:MAX_ONE_HOT]
        return {name: [code, *self._parse_numbers(name)] for code, name in enumerate(names)}

    def _parse_numbers(self, value: Any) -> list[float]:
        units, kind = self.number_format.units, get_kind(value)
        numbers = [np.nan] * len(units)
        if kind == "number" and "" in units:
            numbers[units.index("")] = to_number(value)
        elif kind == "number" and len(units) == 1 and self.number_format.accepts_bare_numbers:
            numbers[0] = to_number(value)
        elif kind == "text" and (parsed := self.number_format.parse(to_text(value))):
            numbers[parsed[0]] = parsed[1]
        return numbers

    @property
    def onnx_input(self) -> OnnxInput:
        return self.category.onnx_input

    def make_onnx_input(self, data: ColumnData) -> NDArray[Any]:
        """A value that is no category gets its unit's usual spelling, which the graph parses."""
        names, (codes, *by_unit) = self.category.make_onnx_input(data), self.encode_column(data)
        for index, numbers in enumerate(by_unit):
            affixes, decimal = self.number_format.affixes[index], self.number_format.decimal or "."
            scale = self._parse_numbers("1".join(affixes))[index]
            for row in np.flatnonzero(~(codes >= 0) & np.isfinite(numbers)):
                number = numbers[row] / scale
                digits = np.format_float_positional(abs(number), trim="-").replace(".", decimal)
                # The leading zero keeps it distinct from every category.
                names[row] = f"{'-' * bool(number < 0)}0{digits}".join(affixes)
        return names

    def describe_type(self) -> str:
        return f"{self.category.describe_type()}, and the number in {self.number_format.template!r}"

    def add_onnx_nodes(self, graph: Graph, column: Value) -> Value:
        names = ["", *self.category.categories]
        indices = graph.map_labels(column, dict(zip(names, range(len(names)), strict=True)), 0)
        indices = graph.cast(graph.add("Squeeze", indices, [1]), np.int64)
        numbers = graph.add("Gather", np.array(list(map(self._parse_numbers, names))), indices)
        units = range(len(self.number_format.units))
        parsed = graph.join([self._add_parser(graph, column, index) for index in units])
        numbers = graph.add("Where", graph.add("IsNaN", numbers), parsed, numbers)
        return graph.join([self.category.add_onnx_nodes(graph, column), numbers])

    def _add_parser(self, graph: Graph, column: Value, unit_index: int) -> Value:
        """The number of a value that is not a category, if it has the unit's usual spelling."""
        from .._onnx.numerals import add_number_parser

        affixes, decimal = self.number_format.affixes[unit_index], self.number_format.decimal
        # The affixes may hold a sign or a bound.
        scale, negated = (self._parse_numbers(one.join(affixes))[unit_index] for one in ("1", "-1"))
        numbers = add_number_parser(graph, column, affixes, decimal, negated == -1)
        return numbers if scale == 1 else graph.add("Mul", numbers, scale)

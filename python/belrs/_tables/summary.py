"""Summaries of a table's columns, which merge across partitions, and their inferred types."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .column_data import ColumnData, NumericData, factorize_numbers
from .overrides import DeclaredType, TypeOverrides
from .parsing import is_missing_marker
from .table import Table, label_column_error
from .time_zones import ZoneKind, get_zone, merge_zones
from .type_inference import ColumnType, infer_text_type
from .values import KIND_NAMES, ValueKind, get_kind, to_category_names

#: The maximum number of categories in a one-hot encoded column.
MAX_ONE_HOT = 256
#: The maximum number of distinct values in a column's summary.
MAX_CATEGORIES = 1 << 20
#: The minimum row count of a category, except in a column of low cardinality.
MIN_CATEGORY_ROWS = 3
#: The size of a sample of a column's values.
SAMPLE_SIZE = 2048
#: The values of one row each that a truncated summary keeps: enough to count a vocabulary on.
_MAX_UNIQUE_VALUES = 1 << 17
#: Above this fraction of rows with rare values, a categorical encoding loses much of a column.
_MAX_RARE_FRACTION = 0.1


@dataclass
class ColumnSummary:
    #: Each kind of value found, with an example if one is available.
    kinds: dict[ValueKind, Any] = field(default_factory=dict)
    #: The row count of each category.
    counts: dict[str, int] = field(default_factory=dict)
    #: Whether the column has a category dtype or a `declared_type`, so that no value is parsed.
    is_category: bool = False
    #: Each order of levels that a partition declares.
    orders: set[tuple[str, ...]] = field(default_factory=set)
    zones: set[ZoneKind] = field(default_factory=set)
    #: Set if `categorical_features` or `text_features` selects the column.
    declared_type: DeclaredType | None = None
    #: With the rows that have a missing value.
    n_rows: int = 0

    @classmethod
    def from_declared(
        cls, data: ColumnData, row_mask: NDArray[np.bool_] | None, declared_type: DeclaredType
    ) -> Self:
        """Count the values by name, whatever their type."""
        dictionary = factorize_numbers(data) if isinstance(data, NumericData) else data
        summary = cls.from_data(dictionary._replace(is_category=True), row_mask)
        if isinstance(data, NumericData) and data.zone:
            summary.zones = {data.zone}
        summary.declared_type = declared_type
        return summary

    @classmethod
    def from_data(cls, data: ColumnData, row_mask: NDArray[np.bool_] | None) -> Self:
        rows = data[0] if row_mask is None else data[0][row_mask]
        if isinstance(data, NumericData):
            if len(rows) == 0 or (rows[0] != rows[0] and np.isnan(rows).all()):
                # Another partition may have text here, with these as its missing values.
                return cls({"empty": None} if len(rows) else {}, n_rows=len(rows))
            return cls({data.kind: None}, zones={data.zone} if data.zone else set())
        row_counts = np.bincount(rows)
        is_counted = _select_counted(row_counts, MAX_CATEGORIES)
        values = list(compress(data.values, is_counted.tolist()))
        others = _sample_non_text(values)
        summary = cls({get_kind(value): value for value in reversed(others)}, {}, data.is_category)
        summary.n_rows = len(rows)
        summary.zones = {get_zone(value) for value in others if get_kind(value) in ("date", "time")}
        if summary.kinds.keys() - {"empty", "text"} and not data.is_category:
            if not (text := next(filter(_is_non_missing_text, values), None)):
                return summary
            if summary.kinds.keys() - {"empty", "text"} != {"number"}:
                summary.kinds["text"] = text
                return summary
            del summary.kinds["number"]  # Numbers among text are counted by name.
        names = data.get_names() if data.is_category else None
        names = list(compress(names, is_counted.tolist())) if names else to_category_names(values)
        summary.counts = counts = _sum_counts(names, row_counts[is_counted].tolist())
        if counts.pop("", 0):
            summary.kinds["empty"] = None
        if counts:
            summary.kinds["text"] = next(filter(_is_non_missing_text, counts), None)
        for order in data.orders:
            summary.orders.add(tuple(dict.fromkeys(filter(None, to_category_names(order)))))
        return summary

    def merge(self, other: Self) -> Self:
        counts = self.counts | other.counts
        for name in self.counts.keys() & other.counts.keys():
            counts[name] += self.counts[name]
        return type(self)(
            other.kinds | self.kinds | _filter_examples(other.kinds) | _filter_examples(self.kinds),
            keep_most_frequent(counts, MAX_CATEGORIES),
            self.is_category or other.is_category,
            self.orders | other.orders,
            self.zones | other.zones,
            self.declared_type or other.declared_type,
            self.n_rows + other.n_rows,
        )

    @cached_property
    def inferred_type(self) -> ColumnType:
        """Raises `ValueError` for mixed types, and for ambiguous numbers or dates as text."""
        kinds: list[ValueKind] = sorted(kind for kind in self.kinds if kind != "empty")
        if not kinds and not self.declared_type:
            return ColumnType("empty")
        if self.is_category:
            return ColumnType("text")
        if len(kinds) > 1 and "text" in kinds and self.kinds["text"] is None:
            kinds.remove("text")  # Its only strings are spellings of a missing value.
        # A partition with only plain numbers has no counts, which categories would need.
        if kinds == ["number", "text"] and (inferred := self._infer_text_type()).kind == "number":
            return inferred
        if len(kinds) > 1:
            example = f", such as {self.kinds['text']!r}" if "text" in kinds else ""
            raise ValueError(
                f"mixes {' and '.join(KIND_NAMES[kind] for kind in kinds)}{example}. "
                "Convert it to one type"
            )
        if kinds == ["text"]:
            return self._infer_text_type()
        return ColumnType(kinds[0], merge_zones(self.zones))

    def _infer_text_type(self) -> ColumnType:
        row_counts = self.counts.values()
        n_rare = sum(n_rows for n_rows in row_counts if n_rows < MIN_CATEGORY_ROWS)
        return infer_text_type(self.counts, n_rare > _MAX_RARE_FRACTION * sum(row_counts))

    def find_level_order(self) -> list[str]:
        """The declared order of the levels; empty if there is none or the partitions disagree."""
        longest = max(self.orders, key=len, default=())
        for order in self.orders:
            if tuple(filter(set(order).__contains__, longest)) != order:
                return []
        return list(longest) if longest and self.counts.keys() <= set(longest) else []


def _sample_non_text(values: list[Any]) -> list[Any]:
    """A sample of the non-string `values` that covers their kinds."""
    types = set(map(type, values)) - {str, type(None)}
    if types <= {int, bool}:
        return [kind() for kind in types]
    others = [value for value in values if not isinstance(value, str)]
    non_missing = (value for value in others if get_kind(value) != "empty")
    return [
        *islice(non_missing, SAMPLE_SIZE),
        *dict(zip(map(type, others), others, strict=True)).values(),
    ]


def _is_non_missing_text(value: Any) -> bool:
    """Whether `value` is a string that is neither blank nor a spelling of a missing value."""
    return isinstance(value, str) and not is_missing_marker(value)


def _filter_examples(kinds: dict[ValueKind, Any]) -> dict[ValueKind, Any]:
    return {kind: example for kind, example in kinds.items() if example is not None}


def _sum_counts(names: list[str], row_counts: list[int]) -> dict[str, int]:
    counts = dict(zip(names, row_counts, strict=True))
    if len(counts) < len(names):
        counts = dict.fromkeys(counts, 0)
        for name, n_rows in zip(names, row_counts, strict=True):
            counts[name] += n_rows
    return counts


def keep_most_frequent(counts: dict[str, int], limit: int) -> dict[str, int]:
    if len(counts) <= limit:
        return counts
    row_counts = np.fromiter(counts.values(), np.int64, len(counts))
    return dict(compress(counts.items(), _select_counted(row_counts, limit).tolist()))


def _select_counted(row_counts: NDArray[Any], limit: int) -> NDArray[np.bool_]:
    """A mask of the values in use; above `limit`, the most frequent and a sample of the rest."""
    if np.count_nonzero(row_counts) <= limit:
        return row_counts > 0
    is_kept = np.zeros(len(row_counts), bool)
    n_repeated = min(limit, int(np.count_nonzero(row_counts > 1)))
    is_kept[np.argsort(-row_counts, kind="stable")[:n_repeated]] = True
    if n_sampled := min(limit - n_repeated, _MAX_UNIQUE_VALUES):
        unique = np.flatnonzero(row_counts == 1)
        is_kept[unique[np.arange(n_sampled) * len(unique) // n_sampled]] = True
    return is_kept


def sort_by_frequency(counts: dict[str, int], min_count: int) -> list[str]:
    """The names with at least `min_count` rows, by descending count and then alphabetically."""
    names = sorted([name for name, n_rows in counts.items() if n_rows >= min_count])
    return sorted(names, key=counts.__getitem__, reverse=True)


@dataclass
class TableSummary:
    labels: list[Any] | None
    n_columns: int
    #: By column index. An absent column is numeric.
    columns: dict[int, ColumnSummary]

    @classmethod
    def from_table(
        cls,
        table: Table,
        weights: NDArray[np.float64] | None,
        overrides: TypeOverrides | None = None,
    ) -> Self:
        """Summarize the rows of positive weight."""
        labels = None if table.labels is None else list(table.labels)
        summary = cls(labels, table.n_columns, {})
        declared = overrides.resolve_types(table) if overrides else {}
        if table.matrix is None or (labels and not table.n_rows):
            numeric = table.sparse.positions if table.sparse else ()
            untyped = [position for position in range(table.n_columns) if position not in numeric]
        elif labels and isinstance(table.matrix, np.ndarray):
            # An empty column of a frame has no type yet, and may have text in another batch.
            untyped = np.flatnonzero(np.isnan(table.matrix[0])).tolist()
        elif declared:
            untyped = []
        else:
            return summary
        row_mask = None if weights is None else weights > 0
        for position in sorted({*untyped, *declared}):
            try:
                data = table.read_column(position)
                summary.columns[position] = (
                    ColumnSummary.from_declared(data, row_mask, declared[position])
                    if position in declared
                    else ColumnSummary.from_data(data, row_mask)
                )
            except (TypeError, ValueError) as error:
                raise label_column_error(labels, position, error) from None
        return summary

    def merge(self, other: Self) -> Self:
        if (self.labels, self.n_columns) != (other.labels, other.n_columns):
            first, second = self.labels or self.n_columns, other.labels or other.n_columns
            raise ValueError(
                f"partitions of X must have the same columns, got {first} and {second}"
            )
        numbers = ColumnSummary({"number": None})
        columns = {
            position: self.columns.get(position, numbers).merge(
                other.columns.get(position, numbers)
            )
            for position in self.columns | other.columns
        }
        return type(self)(self.labels, self.n_columns, columns)

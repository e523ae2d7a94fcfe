"""The encoder of a categorical column."""

import datetime as dt
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import compress, count, repeat
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from .._tables.category_keys import (
    MISSING_KEY,
    get_exact_integer_limit,
    group_by_rounded_value,
    normalize_key,
    normalize_keys,
    strip_punctuation,
)
from .._tables.column_data import (
    ColumnData,
    DictionaryData,
    Levels,
    NumericData,
    factorize_numbers,
    read_names,
)
from .._tables.parsing import MISSING_SPELLINGS, parse_temporal
from .._tables.quantities import is_number
from .._tables.summary import (
    MAX_ONE_HOT,
    MIN_CATEGORY_ROWS,
    SAMPLE_SIZE,
    ColumnSummary,
    keep_most_frequent,
    sort_by_frequency,
)
from .._tables.time_zones import ZoneKind, check_zone, get_zone, merge_zones
from .._tables.type_inference import LOW_CARDINALITY
from .._tables.values import EPOCH, KIND_NAMES, get_kind, to_category_name, to_text
from .base import ColumnEncoder, OnnxInput
from .datetime import ONNX_SECONDS

if TYPE_CHECKING:
    from .._onnx.graph import Graph, Value

#: The code of a value that is too rare to be a category.
RARE = -1
#: Passed to the core as NaN, which it imputes.
_UNKNOWN = -2
#: Up to this many values, scalar lookups are faster than a vectorized one.
_MAX_SCALAR_LOOKUPS = 16
#: In a table this short, `LOW_CARDINALITY` levels cannot all be frequent, so all are kept.
_MAX_TINY_TABLE_ROWS = LOW_CARDINALITY * MIN_CATEGORY_ROWS
_FLOAT64 = np.dtype(np.float64)
_FLOAT64_LIMIT = get_exact_integer_limit(_FLOAT64)
_WIDE_NUMBER_TYPES = (int, float, np.int64, np.uint64)
_ONNX_MISSING_KEY = -(2**62)
_ONNX_SPELLINGS = ["", "NA", "N/A", *sorted(MISSING_SPELLINGS)]
_ONNX_SPELLINGS += ["True", "False", "true", "false", "1", "0", "1.0", "0.0"]


@dataclass(frozen=True, eq=False)
class CategoricalEncoder(ColumnEncoder):
    """A code for each category, and one for missing values if training had any.

    A value is matched by its name, by its normalized key, and then without punctuation. Failing
    those, it is `RARE` if training had rare values, and otherwise NaN.
    """

    #: By descending frequency, or by ascending rank if `is_ordered`.
    categories: list[str]
    has_missing: bool = False
    has_rare: bool = False
    #: Rare values that have a category's key, and must not match that category.
    rare_collisions: list[str] = field(default_factory=list)
    #: Categories that match by name only. Replaces `rare_collisions` without storing rare values.
    exact_only: list[str] = field(default_factory=list)
    #: Whether the core reads the code as a number: the category's rank.
    is_ordered: bool = False
    #: The time zone of the categories, if they are dates or times.
    zone: ZoneKind | None = None
    #: False for a model from a file of format 1 or 2, whose scores must not change.
    ignores_punctuation: bool = True

    kind = "text"
    state_kinds = ("text",)
    is_extensible = True

    def __post_init__(self) -> None:
        names = self.categories + self.rare_collisions + self.exact_only
        if not set(map(type, names)) <= {str}:
            invalid = next(name for name in names if type(name) is not str)
            raise ValueError(f"a category must be text, got {invalid!r}")

    def __getstate__(self) -> dict[str, Any]:
        """Omit the lookup tables, which are rebuilt on demand."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @classmethod
    def from_summary(cls, summary: ColumnSummary, one_hot: bool) -> Self | None:
        """Rare values get no code, so a column of ids adds no inputs."""
        if summary.inferred_type.kind != "text":
            return None
        zone = merge_zones(summary.zones)
        if not one_hot and (order := summary.find_level_order()):
            return cls(order, is_ordered=True, zone=zone)
        counts = keep_most_frequent(summary.counts, SAMPLE_SIZE) if one_hot else summary.counts
        has_few_levels = len(counts) <= LOW_CARDINALITY
        keeps_rare = has_few_levels and (one_hot or summary.n_rows <= _MAX_TINY_TABLE_ROWS)
        min_count = 1 if keeps_rare else MIN_CATEGORY_ROWS
        categories = sort_by_frequency(counts, min_count)[: MAX_ONE_HOT if one_hot else None]
        has_rare = len(categories) < len(counts)
        # Among a few levels, a rare spelling of a category is a typo, and so matches it.
        may_collide = categories and has_rare and not has_few_levels
        rare_collisions, exact_only = (
            _find_key_collisions(list(counts), categories) if may_collide else ([], [])
        )
        return cls(
            categories,
            has_missing="empty" in summary.kinds,
            has_rare=has_rare,
            rare_collisions=rare_collisions if one_hot else [],
            exact_only=[] if one_hot else exact_only,
            zone=zone,
        )

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        is_current = "ignores_punctuation" in state
        return cls(
            state["categories"] if is_current else list(map(_upgrade_name, state["categories"])),
            has_missing=state["has_gaps"],
            has_rare=state["has_rare"],
            rare_collisions=state["lookalikes"],
            exact_only=state.get("strict", []),
            is_ordered=state.get("is_ordered", False),
            zone=state.get("zone"),
            ignores_punctuation=state.get("ignores_punctuation", False),
        )

    def export_state(self) -> dict[str, Any]:
        return {
            "categories": list(self.categories),
            "lookalikes": list(self.rare_collisions),
            "has_gaps": self.has_missing,
            "has_rare": self.has_rare,
            "kind": self.kind,
            "strict": list(self.exact_only),
            "is_ordered": self.is_ordered,
            "zone": self.zone,
            "ignores_punctuation": self.ignores_punctuation,
        }

    @property
    def levels(self) -> Sequence[int]:
        return (0 if self.is_ordered else max(1, len(self.categories) + self.has_missing),)

    def get_categories(self, feature_index: int) -> list[str | None]:
        return [*self.categories, *[None] * self.has_missing]

    def format_categories(self, feature_index: int) -> list[str | None]:
        """Dates and times, which are stored in seconds, are shown in ISO 8601 and UTC."""
        try:
            times = [EPOCH + dt.timedelta(0, each) for each in self._timestamps or []]
        except OverflowError, ValueError:
            times = []
        if all(each.date() == EPOCH.date() for each in times):
            names = [str(each.time()) for each in times]
        else:
            names = [str(each).removesuffix(" 00:00:00") for each in times]
        return [*names, *self.get_categories(feature_index)[len(names) :]]

    def extend(self, data: ColumnData, is_new: NDArray[np.bool_]) -> Self:
        values = data[0][is_new].tolist()
        if isinstance(data, DictionaryData):
            values = [data.values[code] for code in values]
        counts = Counter(map(to_category_name, values))
        has_missing = bool(counts.pop("", 0)) or self.has_missing
        # As in `from_summary`, a column of ids gets no codes.
        min_count = MIN_CATEGORY_ROWS if self.has_rare or len(counts) > LOW_CARDINALITY else 1
        frequent = [name for name, n_rows in counts.most_common() if n_rows >= min_count]
        added = frequent[: max(0, MAX_ONE_HOT - len(self.categories))]
        has_rare = self.has_rare or len(added) < len(counts)
        if not added and (has_missing, has_rare) == (self.has_missing, self.has_rare):
            return self
        return replace(
            self,
            categories=self.categories + added,
            rare_collisions=[name for name in self.rare_collisions if name not in added],
            has_missing=has_missing,
            has_rare=has_rare,
        )

    @property
    def onnx_input(self) -> OnnxInput:
        """Categories of dates are passed in seconds, since a date has too many spellings."""
        if self._timestamps is None:
            return OnnxInput(object, "a category's name, or an empty string")
        return ONNX_SECONDS["date"]

    def make_onnx_input(self, data: ColumnData) -> NDArray[Any]:
        """Each value as training spelled it, since the graph matches text exactly."""
        codes = self.encode_column(data)[0]
        is_known = codes >= 0
        known_codes = codes[is_known].astype(np.intp)
        if self._timestamps is not None:
            seconds = np.full(len(codes), min(self._timestamps, default=0) - 1.0)  # No category.
            seconds[is_known] = np.array([*self._timestamps, np.nan])[known_codes]
            return seconds
        names = read_names(data)
        names[is_known] = np.array([*self.categories, ""], object)[known_codes]
        return names

    def describe_type(self) -> str:
        n_levels = len(self.categories)
        if self.is_ordered:
            return f"ordered category, {n_levels:,} levels"
        suffix = " and rare values" if self.has_rare else ""
        return f"category, {n_levels:,} level{'s' * (n_levels != 1)}{suffix}"

    @property
    def reason_ignored(self) -> str | None:
        if self.categories or self.has_missing:
            return None
        return f"no value has {MIN_CATEGORY_ROWS} rows or more, as in a column of ids"

    def add_onnx_nodes(self, graph: Graph, column: Value) -> Value:
        default = RARE if self.has_rare else np.nan
        if self._timestamps is None:
            return graph.cast(graph.map_labels(column, self._list_spellings(), default), np.float64)
        # Keys are microseconds, since LabelEncoder has no float64 keys.
        codes = {_ONNX_MISSING_KEY: self.encode_value(None)[0]}
        for code, timestamp in enumerate(self._timestamps):
            if abs(timestamp * 1e6) < 2**63:
                codes.setdefault(round(timestamp * 1e6), code)
        keys = graph.add("Round", graph.add("Mul", column, 1e6))
        keys = graph.add("Where", graph.add("IsNaN", column), float(_ONNX_MISSING_KEY), keys)
        return graph.cast(graph.map_labels(graph.cast(keys, np.int64), codes, default), np.float64)

    def _list_spellings(self) -> dict[str, float]:
        """The code of each category and of its usual spellings, since ONNX matches text exactly."""
        codes: dict[str, float] = dict(zip(self.categories, count()))
        for spelling in _generate_spellings(self.categories):
            if spelling not in codes:
                with suppress(ValueError):  # `encode_value` rejects this spelling too.
                    codes[spelling] = self.encode_value(spelling)[0]
        # Rare values need no entry, so the graph omits their text. "" is always listed.
        return {name: code for name, code in codes.items() if code >= 0 or not name}

    @cached_property
    def _timestamps(self) -> list[float] | None:
        """Each category in seconds, if all are dates or times."""
        try:
            return list(map(float, self.categories)) if self.zone else None
        except ValueError:
            return None

    @cached_property
    def codes_by_name(self) -> dict[str, int]:
        return dict(zip(self.categories, count())) | dict.fromkeys(self.rare_collisions, RARE)

    @cached_property
    def _codes_by_key(self) -> dict[str, int]:
        keys = normalize_keys(self.categories)
        if keys is self.categories and not self.rare_collisions:
            codes = self.codes_by_name.copy()
        else:
            codes = dict(zip(reversed(keys), reversed(range(len(keys))), strict=True))
        for key in normalize_keys(self.exact_only):
            codes.pop(key, None)
        return codes | {MISSING_KEY: len(self.categories)} if self.has_missing else codes

    @cached_property
    def _codes_by_stripped_key(self) -> dict[str, int]:
        """Omits a key that two categories share, since training distinguished them."""
        keys = list(self._codes_by_key)
        stripped = strip_punctuation(keys) if self.ignores_punctuation else keys
        if stripped is keys:
            return self._codes_by_key
        codes = dict(zip(stripped, self._codes_by_key.values(), strict=True))
        if len(codes) == len(keys):
            return codes
        counts = Counter(stripped)
        return {key: code for key, code in codes.items() if counts[key] == 1}

    @cached_property
    def _is_text_only(self) -> bool:
        keys = self._codes_by_key
        has_numbers = any(map(is_number, [*keys, *self.categories]))
        return bool(self.categories) and not self.has_rare and not has_numbers

    @cached_property
    def _large_integers(self) -> dict[float, list[str]]:
        return group_by_rounded_value(self.categories, _FLOAT64)

    @cached_property
    def _was_rounded(self) -> bool:
        """Whether training had large integers only as floats, as pandas stores them with NaN."""
        groups = self._large_integers.items()
        return bool(groups) and all(names == [to_text(number)] for number, names in groups)

    def encode_column(self, data: ColumnData) -> list[NDArray[Any]]:
        if isinstance(data, NumericData):
            data = self._factorize_numbers(data)
        lookups = data.values.lookups if isinstance(data.values, Levels) else {}
        if (lookup := lookups.get(self)) is None:
            lookup = lookups[self] = self._build_lookup(data)
        codes = lookup.take(data.codes)
        if self.has_rare or not len(codes) or codes[codes.argmin()] > _UNKNOWN:
            return [codes]
        # `values` starts with at most one missing value, so its first two show its type.
        if any(map(self._is_non_text, data.values[:2])) and self._is_text_only:
            self._reject_non_text([data.values[code] for code in np.unique(data.codes).tolist()])
        return [np.where(codes == _UNKNOWN, np.float32(np.nan), codes.astype(np.float32))]

    def encode_value(self, value: Any) -> Sequence[float]:
        code = self._find_code(value)
        if code == _UNKNOWN and self._is_non_text(value) and self._is_text_only:
            self._reject_non_text([value])
        return (np.nan if code == _UNKNOWN else code,)

    @staticmethod
    def _is_non_text(value: Any) -> bool:
        return get_kind(value) not in ("text", "empty")

    @staticmethod
    def _reject_non_text(values: list[Any]) -> None:
        """A text column with no text in it is the wrong column, or is already encoded."""
        kinds = set(map(get_kind, values)) - {"empty"}
        if kinds and "text" not in kinds:
            raise ValueError(f"should hold text, but has {KIND_NAMES[min(kinds)]}")

    def _factorize_numbers(self, data: NumericData) -> DictionaryData:
        numbers = data.values
        if not np.isnan(numbers).all():
            if self._is_text_only:
                raise ValueError(f"should hold text, but has {KIND_NAMES[data.kind]}")
            check_zone(self.zone, data.zone)
        codes, values, *_ = factorize_numbers(data)
        limit = get_exact_integer_limit(numbers.dtype)
        if numbers.dtype == np.float32 and (np.abs(numbers) >= limit).any():
            groups = group_by_rounded_value(self.categories, numbers.dtype)
            values = [_recover_integer(value, groups) for value in values]
        return DictionaryData(codes, values)

    def _build_lookup(self, data: DictionaryData) -> NDArray[Any]:
        values, dtype = data.values, np.min_scalar_type(min(_UNKNOWN, -len(self.categories) - 1))
        if len(values) <= _MAX_SCALAR_LOOKUPS or self.zone:
            return np.array(list(map(self._find_code, values)), dtype)
        names = data.get_names()
        codes = np.fromiter(map(self.codes_by_name.get, names, repeat(_UNKNOWN)), dtype, len(names))
        if not set(map(type, values)) <= {str, type(None)} and self._large_integers:
            return np.array(list(map(self._find_code, values)), dtype)
        is_new = codes == _UNKNOWN
        keys = normalize_keys(list(compress(names, is_new.tolist())))
        is_known = np.fromiter(map(self._codes_by_key.__contains__, keys), bool, len(keys))
        if keys and self.categories:
            stripped, by_stripped = strip_punctuation(keys), self._codes_by_stripped_key
            if stripped is not keys or by_stripped is not self._codes_by_key:
                is_known |= np.fromiter(map(by_stripped.__contains__, stripped), bool, len(keys))
        if self.has_rare:
            codes[is_new] = RARE
        known = np.flatnonzero(is_new)[is_known]
        codes[known] = [self._find_code(values[index]) for index in known.tolist()]
        return codes

    def _find_code(self, value: Any) -> int:
        if type(value) is str:
            name = value
        elif isinstance(value, _WIDE_NUMBER_TYPES) and not -_FLOAT64_LIMIT < value < _FLOAT64_LIMIT:
            name = self._format_large_number(value)
        else:
            name = to_category_name(value)
        if self.zone:
            if type(value) is str:
                value = parse_temporal(name, "date") or parse_temporal(name, "time")
            if get_kind(value) in ("date", "time"):
                check_zone(self.zone, get_zone(value))
        if name in self.codes_by_name:
            return self.codes_by_name[name]
        code = self._codes_by_key.get(key := normalize_key(name))
        if code is None and self.ignores_punctuation:
            code = self._codes_by_stripped_key.get(strip_punctuation([key])[0])
        if code is None:
            return RARE if self.has_rare else _UNKNOWN
        return self.codes_by_name.get(name.strip(), code)

    def _format_large_number(self, number: Any) -> str:
        if isinstance(number, float):
            return to_category_name(_recover_integer(float(number), self._large_integers))
        should_round = self._was_rounded and abs(number) < 1e39
        return to_category_name(float(number) if should_round else number)


def _upgrade_name(name: Any) -> Any:
    """Files of formats 1 and 2 name a binary UUID by its escaped bytes."""
    if not isinstance(name, str) or "\\x" not in name:
        return name
    escaped = name.encode(errors="replace")
    raw = re.sub(rb"\\x([89a-f][\da-f])", lambda match: bytes([int(match[1], 16)]), escaped)
    return to_text(raw) if len(raw) == 16 else name


def _recover_integer(number: float, groups: dict[float, list[str]]) -> float | str:
    names = groups.get(number)
    if names and len(names) > 1:
        raise ValueError(
            f"has the float {number!r}, which is too coarse to distinguish {names[0]} from "
            f"{names[1]}; keep it as integers (in pandas, Int64 allows missing values)"
        )
    return names[0] if names else number


def _find_key_collisions(names: list[str], categories: list[str]) -> tuple[list[str], list[str]]:
    """The rare `names` that have the key of one of `categories`, and those categories."""
    keys = strip_punctuation(normalize_keys(names))
    if keys is names or len(set(keys)) == len(keys):
        return [], []
    key_by_name, frequent = dict(zip(names, keys, strict=True)), set(categories)
    rare = [name for name in names if name not in frequent]
    shared = {key_by_name[name] for name in rare} & {key_by_name[name] for name in frequent}
    collisions = sorted(name for name in rare if key_by_name[name] in shared)
    return collisions, [name for name in categories if key_by_name[name] in shared]


def _generate_spellings(categories: list[str]) -> Iterator[str]:
    yield from _ONNX_SPELLINGS
    for name in categories:
        if name.isascii() and name.removeprefix("-").isdecimal():
            yield str(float(name))
        else:
            text = name.strip()
            yield from (text, text.lower(), text.upper(), text.title(), text.capitalize())

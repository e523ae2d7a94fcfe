"""Infers the `strptime` patterns of a column of dates or times of day."""

import datetime as dt
import re
import unicodedata
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple, Self

from .parsing import MAX_PARSED_LENGTH, Temporal, parse_temporal
from .values import ValueKind

#: The orders of day, month and year in a date of three numbers.
_FIELD_ORDERS = ("dmy", "mdy", "ymd")
#: In a column of dates, the minimum fraction of the values with digits that are valid dates.
_MIN_VALID_FRACTION = 0.9

_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_SHORT_MONTHS = "|".join(name[:3] for name in _MONTHS.split("|"))
#: Applied to lower case. They remove the variation that one `strptime` pattern cannot match.
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\b(?:mon|tues?|wed(?:nes)?|thur?s?|fri|sat(?:ur)?|sun)(?:day)?\b[.,]*", ""),
        (rf"(?<![a-z])(?=({_SHORT_MONTHS}))(?:{_MONTHS}|sept|\1)(?![a-z])\.?", r"\1"),
        (r"(?<=\d)(?:st|nd|rd|th)\b|\b(?:at|of)\b|(?<=\.\d{6})\d+|(?<= [ap])\.(?=m)", ""),
        (r"(?:(?<= )|(?<=\d))(?:(?:utc|gmt) ?(?=[-+])|(?:utc|gmt|z)\b(?!.*[-+]\d{4}))", "z"),
        (r"z(?=[-+])|(?<=m)\.$| (?:[ecmp][sd]t|[cew]es?t|[bijk]st|a[ecw][sd]t|utc)\b", ""),
        (r" ?z\b", " +0000"),
    ]
]
_REWRITABLE = re.compile(r"[a-z]|\.\d{7}")
_CLOCK = re.compile(
    r"(?<![\d+])\d\d?(?=[:h]\d\d(?!\d{1,2}:)| ?[ap]m)(?P<minutes>[:h]\d\d)?"
    r"(?:(?P<seconds>:\d\d)(?P<fraction>[.,]\d+)?)?(?P<period> ?[ap]m)?"
    r"(?P<offset> ?[-+]\d\d:?\d\d)?"
)
_COMPACT = re.compile(r"(?:19|20)\d{6}([-_ ])\d{4}(\d\d)?")
_DATE_FIELD = re.compile(rf"(%.|\d+|{_SHORT_MONTHS})")
_SEPARATOR = re.compile(r"[-/.,_: t'\[\]\u5e74\u6708\u65e5\ub144\uc6d4\uc77c]*")
_YEAR = re.compile(r"(?:1[6-9]|2[01])\d\d")


class DateFormat(NamedTuple):
    """How a column writes its dates or times. ISO 8601 is always accepted."""

    #: For `strptime`, after `_normalize_date`.
    patterns: tuple[str, ...] = ()
    #: A two-digit year is the latest such year up to this one.
    max_year: int = 2068
    #: Whether text that is no date in any format is a missing value, as it was in training.
    allows_invalid: bool = False

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        patterns = tuple(map(str, state["patterns"]))
        return cls(patterns, int(state["max_year"]), bool(state["allows_invalid"]))

    def export_state(self) -> dict[str, Any]:
        return {
            "patterns": list(self.patterns),
            "max_year": self.max_year,
            "allows_invalid": self.allows_invalid,
        }

    def parse(self, text: str, kind: ValueKind) -> Temporal | None:
        if (value := parse_temporal(text, kind)) is not None or not self.patterns:
            return value
        text = _normalize_date(text)
        for pattern in self.patterns:
            if (value := _parse_pattern(text, pattern, self.max_year)) is not None:
                return value if kind == "date" else value.timetz()
        return None


def is_date(text: str, kind: ValueKind) -> bool:
    """Whether `text` is a valid date, or time of day, in any format."""
    return parse_temporal(text, kind) is not None or bool(_find_readings(text, kind))


def infer_date_format(
    sample: list[str], texts: Iterable[str], kind: ValueKind
) -> DateFormat | None:
    """The format of the distinct `texts`, or None if they are not of this `kind`.

    Each has a digit. Those beyond `sample` are read only to decide the order of day and month.
    Raises `ValueError` if no order fits every date, or if two do.
    """
    readings: dict[str, dict[str, _Reading]] = {}
    n_invalid, n_years = 0, 0
    for text in sample:
        if parse_temporal(text, kind) is None:
            readings[text] = _find_readings(text, kind)
            if kind == "date" and _YEAR.fullmatch(text.strip()):
                n_years += 1
            elif not readings[text]:
                n_invalid += 1
                if n_invalid > (1 - _MIN_VALID_FRACTION) * len(sample):
                    return None
    if n_years > len(sample) / 2:
        return None
    readings = {text: by_order for text, by_order in readings.items() if by_order}
    order = _select_order(readings, texts, kind)
    selected = [by_order[order] for by_order in readings.values()]
    patterns = tuple(sorted({reading.pattern for reading in selected}))
    if kind == "time" and {"%H:%M", "%H:%M:%S"} <= set(patterns):
        return None  # Durations, such as "4:35" and "1:02:03".
    years = {reading.value.year for reading in selected if "%y" in reading.pattern}
    return DateFormat(patterns, _find_max_year(years), n_invalid > 0)


class _Reading(NamedTuple):
    pattern: str
    value: dt.datetime


def _select_order(
    readings: dict[str, dict[str, _Reading]], texts: Iterable[str], kind: ValueKind
) -> str:
    orders = list(_FIELD_ORDERS)

    def narrow_orders(text: str, by_order: dict[str, _Reading]) -> None:
        if by_order and by_order.keys().isdisjoint(orders):
            raise ValueError(
                f"holds dates with day and month in both orders, such as {text!r}. Convert each "
                "format separately (pandas.to_datetime with a format)"
            )
        orders[:] = [order for order in orders if order in by_order or not by_order]

    def find_ambiguous() -> str | None:
        for text, by_order in readings.items():
            if len({by_order[order].pattern for order in orders}) > 1:
                return text
        return None

    for text, by_order in readings.items():
        narrow_orders(text, by_order)
    # Days that are read as two-digit years scatter the dates over three decades.
    n_years = {key: len({each[key].value.year for each in readings.values()}) for key in orders}
    orders[:] = [order for order in orders if n_years[order] <= 2 * min(n_years.values())]
    if find_ambiguous():
        for text in texts:
            narrow_orders(text, _find_readings(text, kind))
            if len(orders) == 1:
                break
    if example := find_ambiguous():
        raise ValueError(
            f"holds dates that have two readings, such as {example!r}. Convert it "
            "(pandas.to_datetime with a format)"
        )
    return orders[0]


def _find_max_year(years: set[int]) -> int:
    """Change century in the middle of the longest run of two-digit years that does not occur."""
    if not years:
        return DateFormat().max_year
    ordered = sorted(years)
    gap, last = max((high - low, low) for low, high in pairwise([*ordered, ordered[0] + 100]))
    return last + gap // 2


def _find_readings(text: str, kind: ValueKind) -> dict[str, _Reading]:
    """The reading of `text` in each field order in which it is valid."""
    text = _normalize_date(text)
    patterns = _derive_patterns(text, kind)
    values = {pattern: _parse_pattern(text, pattern) for pattern in set(patterns.values())}
    return {
        order: _Reading(pattern, value)
        for order, pattern in patterns.items()
        if (value := values[pattern]) is not None
    }


def _normalize_date(text: str) -> str:
    if len(text) > MAX_PARSED_LENGTH:
        return ""
    text = unicodedata.normalize("NFKC", text).lower()
    if _REWRITABLE.search(text):
        for pattern, replacement in _REWRITES:
            text = pattern.sub(replacement, text)
    return " ".join(text.split())


def _parse_pattern(text: str, pattern: str, max_year: int | None = None) -> dt.datetime | None:
    try:
        value = dt.datetime.strptime(text, pattern)
        if max_year and "%y" in pattern:
            return value.replace(year=max_year - (max_year - value.year) % 100)
    except ValueError, re.PatternError:
        return None
    return value


def _derive_patterns(text: str, kind: ValueKind) -> dict[str, str]:
    """The candidate pattern of `text` for each field order."""
    if kind == "date" and (match := _COMPACT.fullmatch(text)):
        return dict.fromkeys(_FIELD_ORDERS, f"%Y%m%d{match[1]}%H%M{'%S' if match[2] else ''}")
    if "%" in text:
        return {}
    parts = _DATE_FIELD.split(_CLOCK.sub(_format_clock, text, count=1))
    indices = [index for index in range(1, len(parts), 2) if parts[index][0] != "%"]
    if not all(part == "h" or _SEPARATOR.fullmatch(part) for part in parts[::2]):
        return {}
    if kind == "time":
        is_clock = len(parts) > 1 and not indices and not parts[0] and "h" not in parts
        return dict.fromkeys(_FIELD_ORDERS, "".join(parts)) if is_clock else {}
    fields, separators = [parts[i] for i in indices], [parts[i - 1] for i in indices[1:]]
    patterns = {}
    for order in _FIELD_ORDERS:
        if directives := _assign_directives(fields, separators, order):
            for index, directive in zip(indices, directives, strict=True):
                parts[index] = f"%{directive}"
            patterns[order] = "".join(parts)
    return patterns


def _format_clock(match: re.Match[str]) -> str:
    directives = {
        "minutes": "%M",
        "seconds": "%S",
        "fraction": "%f",
        "period": "%p",
        "offset": "%z",
    }
    pattern = "%I" if match["period"] else "%H"
    for name, directive in directives.items():
        if field := match[name]:
            pattern += field[0] + directive if field[0] in ":h., " else directive
    return pattern


def _assign_directives(fields: list[str], separators: list[str], order: str) -> str | None:
    """The `strptime` directive of each of a date's `fields`."""
    layout = "".join(
        "b" if field.isalpha() else "Y" if _YEAR.fullmatch(field) else "n" for field in fields
    )
    is_dotted = "." in separators
    match layout:
        case "Y" | "bY" | "Yb" | "bnY" | "nbY" | "Ybn":
            return layout.replace("n", "d")
        case "nbn" | "bnn":
            return layout.replace("n", "d", 1).replace("n", "y")
        case "bn" if separators[0].strip() in ("-", "'"):
            return "by"
        case "Yn" | "nY" if not is_dotted and separators != [" "]:
            return layout.replace("n", "m")
        case "Ynn":
            return "Ymd"
        case "nnY" if order != "ymd":
            return order.replace("y", "Y")
        # A version number, such as "1.2.10", is not a date.
        case "nnn" if separators[0] == separators[1] != " ":
            return None if is_dotted and set(map(len, fields)) != {2} else order
    return None

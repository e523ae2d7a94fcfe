"""Parses unambiguous text: a missing value, an ISO 8601 date or time, or a duration."""

import datetime as dt
import re
import unicodedata

from .values import SECONDS_PER_TICK, ValueKind

type Temporal = dt.datetime | dt.time | dt.timedelta

#: How `str` and JSON write a missing value.
MISSING_SPELLINGS = frozenset({"nan", "NaN", "NaT", "None", "<NA>", "null"})
#: A longer string is not parsed as a number or a date.
MAX_PARSED_LENGTH = 64

_MISSING_MARKER = re.compile(
    r"[\W_]*(?:(?:n[./]?[ad]|na[nt]|none|null|missing|unknown|not (?:available|applicable))\W*)?"
    r"|\\n|#(?:div/0|value|ref|num|name)[!?]"
)
_ISO_DATE = re.compile(r"\d{4}-(?:\d\d-\d\d|W\d\d)|\d{4}W\d\d|\d{8}T\d{4}")
_MONTH_OR_QUARTER = re.compile(r"((?:1[89]|2[01])\d\d)(?:-(\d\d)|[- ]?Q([1-4]))")
_QUARTER_FIRST = re.compile(r"Q([1-4])[- /]?((?:1[89]|2[01])\d\d)")
_ISO_TIME = re.compile(r"\d\d:\d\d")
#: As pandas, Python and .NET write a duration. The sign of the days does not apply to the clock.
_CLOCK_DURATION = re.compile(
    r"(?:(-?\d{1,8})(?: days?,? ?|\.(?=\d\d:\d\d:)))?"
    r"(?:\+?(?:(\d{1,6}):(?=[0-5]\d:))?(\d{1,6}):([0-5]\d(?:\.\d+)?))?",
    re.ASCII,
)
_AMOUNT = r"(\d{1,9}(?:\.\d+)?)"
_ISO_DURATION = re.compile(
    r"(-?)P(?=.*\d)(?:{0}Y)?(?:{0}M)?(?:{0}W)?(?:{0}D)?(?:T(?:{0}H)?(?:{0}M)?(?:{0}S)?)?".format(
        r"(-?\d{1,9}(?:\.\d+)?)"
    )
)
#: "y" is absent, because "m" would then be either months or minutes.
_UNIT_NAMES = (
    *("(?:yr|year)s?", "(?:mo|month)s?", "(?:w|wk|week)s?", "(?:d|days?)"),
    *("(?:h|hrs?|hours?)", "(?:m|mins?|minutes?)", "(?:s|secs?|seconds?)"),
)
_WORDED_DURATION = re.compile(
    r"(-?)(?=\d)" + "".join(rf"(?:{_AMOUNT} ?{name}\.?,? ?(?:and )?)?" for name in _UNIT_NAMES),
    re.IGNORECASE,
)
_UNIT_SECONDS = [*map(SECONDS_PER_TICK.__getitem__, "YMWDhm"), 1]


def is_missing_marker(text: str) -> bool:
    """Whether `text` denotes a missing value among numbers or dates: "?", "N/A", "#DIV/0!"."""
    return len(text) <= MAX_PARSED_LENGTH and bool(_MISSING_MARKER.fullmatch(text.strip().lower()))


def parse_temporal(text: str, kind: ValueKind) -> Temporal | None:
    """A date or a time of day in ISO 8601, or a duration. A period is read as its first day."""
    text = text.strip()
    try:
        if kind == "date" and _ISO_DATE.match(text):
            return dt.datetime.fromisoformat(text)
        if kind == "date" and (match := _MONTH_OR_QUARTER.fullmatch(text)):
            return dt.datetime(int(match[1]), int(match[2] or 3 * int(match[3]) - 2), 1)
        if kind == "date" and (match := _QUARTER_FIRST.fullmatch(text)):
            return dt.datetime(int(match[2]), 3 * int(match[1]) - 2, 1)
        if kind == "time" and _ISO_TIME.match(text):
            return dt.time.fromisoformat(text)
        return _parse_duration(text) if kind == "duration" and text else None
    except OverflowError, ValueError:
        return None


def _parse_duration(text: str) -> dt.timedelta | None:
    if match := _CLOCK_DURATION.fullmatch(text):
        days, hours, minutes, seconds = map(float, match.groups("0"))
        return dt.timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
    if match := _ISO_DURATION.fullmatch(text) or _WORDED_DURATION.fullmatch(text):
        sign, *amounts = match.groups("0")
        seconds = sum(map(float.__mul__, map(float, amounts), _UNIT_SECONDS, strict=True))
        return dt.timedelta(seconds=-seconds if sign else seconds)
    return None


def normalize_text(text: str) -> str:
    """Apply NFKC and case folding, and collapse whitespace."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())

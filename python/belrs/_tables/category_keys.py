"""Normalized keys for category names: equal values have one key in any notation."""

import datetime as dt
import re
from collections.abc import Iterable

import numpy as np

from .parsing import MISSING_SPELLINGS, normalize_text, parse_temporal
from .values import to_number, to_text

#: The key of a missing value, in every spelling.
MISSING_KEY = ""
_SYNONYMS = dict.fromkeys(
    [*map(normalize_text, MISSING_SPELLINGS), "na", "n/a", "#n/a"], MISSING_KEY
)
_SYNONYMS |= {"true": "1", "false": "0"}

_NUMBER = re.compile(r"([-+]?)(?=\.?\d)(\d*)(?:\.(\d*))?(e[-+]\d{1,3})?", re.ASCII)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
#: A clock, days, a month or a quarter, or a duration as pandas writes it in JSON.
_TEMPORAL = re.compile(r"^(?:[^p].*(?::|day)|\d{4}(?:-\d\d|q\d)$|p\d+dt)", re.ASCII)
_EPOCH_DAY = dt.date(1970, 1, 1).toordinal()
_INTERVAL = re.compile(r"([(\[])([^,]+), ?([^,]+)([)\]])")
#: A name that may be a number, an interval or a time, and is not a plain integer.
_NON_CANONICAL = re.compile(r"\0(?:[-+0.(\[]|\d++[^\0]|p\d+dt)[^\0]*", re.ASCII)
_LETTER, _MARKS = r"[^\W\d_]", r"[ _.,;:!?'\"()/\u2018-\u201d\u3001\u3002]"
#: Punctuation and spaces beside a letter, and a period after a number. Signs, symbols and marks
#: between digits are significant, as in "A-", "C#", "-1" and "1.5". The first class is for speed,
#: and the bounded repeats keep the time linear.
_PUNCTUATION = re.compile(
    rf"[- _.,;:!?'\"()/\u2010-\u201d\u3001\u3002](?:(?:{_MARKS}|-){{0,8}}(?={_LETTER})"
    rf"|(?<={_LETTER}.)(?=\d)|(?<={_LETTER}{_MARKS}){_MARKS}{{0,8}}(?![^\0])|(?<=\d[.,;])(?![^\0]))"
)


def normalize_key(name: str) -> str:
    key = normalize_text(name).replace("\0", "\ufffd")
    return _SYNONYMS[key] if key in _SYNONYMS else _canonicalize(key)


def normalize_keys(names: list[str]) -> list[str]:
    """`normalize_key` of each name, or `names` itself if each is its own key.

    It processes one joined string, which is ten times as fast for thousands of names.
    """
    joined = "\0".join(["", *names, ""])
    if joined.count("\0") > len(names) + 1:
        return list(map(normalize_key, names))
    keys = normalize_text(joined).replace(" \0", "\0").replace("\0 ", "\0")
    keys = _NON_CANONICAL.sub(lambda match: "\0" + _canonicalize(match[0][1:]), keys)
    canonical = names if keys == joined else keys.split("\0")[1:-1]
    return (
        canonical
        if _SYNONYMS.keys().isdisjoint(canonical)
        else list(map(_SYNONYMS.get, canonical, canonical, strict=True))
    )


def strip_punctuation(keys: list[str]) -> list[str]:
    """Each of the normalized `keys` without punctuation, or `keys` itself if none has any."""
    joined, n_removed = _PUNCTUATION.subn("", "\0".join(keys))
    return joined.split("\0") if n_removed else keys


def _canonicalize(key: str) -> str:
    if not key or key[0] not in "0123456789-+.([p":
        return key
    if _DATE.fullmatch(key):
        return _canonicalize_date(key)
    if number := _NUMBER.fullmatch(key):
        return _canonicalize_number(*number.groups(""))
    if interval := _INTERVAL.fullmatch(key):
        return (
            f"{interval[1]}{_canonicalize(interval[2])}, {_canonicalize(interval[3])}{interval[4]}"
        )
    if _TEMPORAL.search(key):
        text = key.upper()
        time = (
            parse_temporal(text, "date")
            or parse_temporal(text, "time")
            or parse_temporal(text if key[0] == "p" else key, "duration")
        )
        if time is not None:
            return _canonicalize(to_text(to_number(time)))
    return key


def _canonicalize_date(key: str) -> str:
    """A fast path, since a categorical column may have thousands of dates."""
    try:
        return str((dt.date.fromisoformat(key).toordinal() - _EPOCH_DAY) * 86_400)
    except ValueError:
        return key


def _canonicalize_number(sign: str, whole: str, fraction: str, exponent: str) -> str:
    if not exponent and not fraction.strip("0"):
        digits = whole.lstrip("0")
        return f"-{digits}" if sign == "-" and digits else digits or "0"
    number = float(f"{sign}{whole}.{fraction}{exponent}")
    # A fraction that was rounded to float32 is still the same category.
    rounded = float(np.float32(number)) if abs(number) < 2**23 else number
    return to_text(number if rounded.is_integer() else rounded)


def group_by_rounded_value(
    names: Iterable[str], dtype: np.dtype[np.floating]
) -> dict[float, list[str]]:
    """The integers in `names` that `dtype` cannot hold exactly, by their rounded value."""
    limit, groups = get_exact_integer_limit(dtype), dict[float, list[str]]()
    for name in names:
        digits = name.removeprefix("-")
        if 8 <= len(digits) < 39 and digits.isdecimal() and int(digits) >= limit:
            groups.setdefault(float(dtype.type(int(name))), []).append(name)
    return groups


def get_exact_integer_limit(dtype: np.dtype[np.floating]) -> int:
    """Below this limit, `dtype` represents every integer exactly."""
    return 2**24 if dtype.itemsize <= 4 else 2**53

"""Scalar values: the kind of each, and its conversion to a number or to text."""

import datetime as dt
from collections.abc import Iterable
from decimal import Decimal
from numbers import Real
from typing import Any, Literal
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

type ValueKind = Literal["empty", "number", "date", "time", "duration", "text"]

KIND_NAMES: dict[ValueKind, str] = {
    "empty": "missing values",
    "number": "numbers",
    "date": "dates",
    "time": "times of day",
    "duration": "durations",
    "text": "text",
}
#: The types that NumPy converts to the correct float.
PLAIN_NUMBER_TYPES = frozenset({float, int, bool, type(None)})
EPOCH = dt.datetime(1970, 1, 1)
_UTC_EPOCH = EPOCH.replace(tzinfo=dt.UTC)
_TICKS_PER_SECOND = {
    "ms": 10**3,
    "us": 10**6,
    "ns": 10**9,
    "ps": 10**12,
    "fs": 10**15,
    "as": 10**18,
}
#: As in NumPy, a duration's year and month are averages of the Gregorian calendar.
SECONDS_PER_TICK = {"Y": 31_556_952, "M": 2_629_746, "W": 604_800, "D": 86_400, "h": 3600, "m": 60}
#: The Gregorian calendar repeats every 400 years.
_TICKS_PER_CYCLE = {"Y": 400, "M": 4800}


def get_kind(value: Any) -> ValueKind:
    """Blank text is a missing value, because CSV readers differ on an empty cell."""
    if isinstance(value, (str, bytes)):
        return "text" if value.strip() else "empty"
    if isinstance(value, (list, dict, set, np.ndarray)) and value is not np.ma.masked:
        raise make_nested_values_error()
    # pandas.NA cannot be compared, and pandas may be absent.
    if value is None or type(value).__name__ in ("NAType", "MaskedConstant") or value != value:
        return "empty"
    if isinstance(value, (dt.timedelta, np.timedelta64)):
        return "duration"
    if isinstance(value, (dt.date, np.datetime64)) or hasattr(value, "to_timestamp"):
        return "date"
    if isinstance(value, (int, float, np.bool_, Decimal, Real)):
        return "number"
    if isinstance(value, (complex, np.complexfloating)):
        raise ValueError(f"holds complex numbers, such as {value!r}. Complex data not supported")
    return "time" if isinstance(value, dt.time) else "text"


def make_nested_values_error() -> TypeError:
    return TypeError("holds nested values; each argument must be a string, a number or a date")


def to_text(value: Any) -> str:
    """A category's name: the same for 3 and 3.0, and for a date in any container."""
    if isinstance(value, str):
        # Not str(value), which for a member of an enum is the member's name.
        return str.__str__(value)
    if isinstance(value, bytes):
        text = value.decode(errors="backslashreplace")
        # polars reads a UUID as its 16 bytes.
        is_uuid = len(value) == 16 and ("\\x" in text or not text.isprintable())
        return str(UUID(bytes=value)) if is_uuid else text
    if isinstance(value, (float, np.floating)) and float(value).is_integer():
        return str(int(value))
    if get_kind(value) in ("date", "time", "duration"):
        return to_text(to_number(value))
    return str(value)


def to_category_name(value: Any) -> str:
    """`to_text`, or "" for a missing value."""
    if type(value) is int:
        return str(value)
    return "" if get_kind(value) == "empty" else to_text(value)


def to_category_names(values: Iterable[Any]) -> list[str]:
    return [
        value if type(value) is str and value.strip() else to_category_name(value)
        for value in values
    ]


def to_number(value: Any) -> float:
    """A number itself, and anything temporal in seconds. A date without a zone counts as UTC."""
    if hasattr(value, "to_timestamp"):
        value = value.to_timestamp()
    if hasattr(value, "to_numpy"):
        value = value.to_numpy()  # keeps the nanoseconds of pandas' scalars
    if isinstance(value, dt.date) and not isinstance(value, dt.datetime):
        value = dt.datetime(value.year, value.month, value.day)
    elif isinstance(value, dt.time):
        value = dt.datetime.combine(EPOCH, value)
    if isinstance(value, dt.datetime):
        value -= EPOCH if value.utcoffset() is None else _UTC_EPOCH
    if isinstance(value, dt.timedelta):
        return value.days * 86_400 + value.seconds + value.microseconds / 1e6
    if isinstance(value, (np.datetime64, np.timedelta64)):
        return float(to_seconds(np.asarray(value)))
    try:
        return float(value)
    except OverflowError:
        raise ValueError("holds a number too large for a float") from None


def to_seconds(times: NDArray[Any]) -> NDArray[np.float64]:
    """Durations in seconds, or dates in seconds from 1970, bit-identical from any resolution.

    NumPy's own unit conversion raises `OverflowError` outside the int64 range of either unit.
    """
    unit, step = np.datetime_data(times.dtype)
    ticks, scale = times.astype(np.int64), float(step)
    if unit in _TICKS_PER_SECOND:
        quotient, remainder = np.divmod(ticks, rate := _TICKS_PER_SECOND[unit])
        carry, subsecond = np.divmod(remainder * scale, rate) if step > 1 else (0, remainder)
        result = quotient * scale + carry + subsecond / rate
    elif times.dtype.kind == "M" and unit in _TICKS_PER_CYCLE:
        remainder = ticks % _TICKS_PER_CYCLE[unit]
        days = np.asarray(remainder * step).astype(f"M8[{unit}]").astype("M8[D]").astype(np.int64)
        result = (ticks * scale - remainder * scale) * SECONDS_PER_TICK[unit] + days * 86_400.0
    else:
        result = ticks * (scale * SECONDS_PER_TICK.get(unit, 1))
    return np.where(np.isnat(times), np.nan, result)

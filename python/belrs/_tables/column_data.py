"""One column's values, numeric or dictionary-encoded, independent of their source library."""

import datetime as dt
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, count
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from .time_zones import ZoneKind
from .values import (
    PLAIN_NUMBER_TYPES,
    ValueKind,
    make_nested_values_error,
    to_category_names,
    to_seconds,
)

#: The dtypes that the core reads without a copy.
NATIVE_DTYPES = frozenset(map(np.dtype, "?bBhHiIlLqQfd"))
_BLOCK_ROWS = 1 << 16


class NumericData(NamedTuple):
    """Numbers, or dates or durations in seconds. NaN is a missing value."""

    values: NDArray[Any]
    kind: ValueKind
    zone: ZoneKind | None = None
    #: Returns the column as Python values, where `values` may hold rounded large integers.
    get_exact: Callable[[], list[Any]] | None = None
    #: The column's own time zone, or its name.
    time_zone: dt.tzinfo | str | None = None


class DictionaryData(NamedTuple):
    """Each row's index into a list of Python values, which may be missing, unused or repeated."""

    codes: NDArray[np.integer[Any]]
    values: list[Any]
    is_category: bool = False
    #: The levels in ascending order, as each chunk of an ordered column declares them.
    orders: Sequence[list[Any]] = ()

    def get_names(self) -> list[str]:
        values = self.values
        return values.names if isinstance(values, Levels) else to_category_names(values)


type ColumnData = NumericData | DictionaryData


class Levels(list[Any]):
    """A category dtype's values. Tables share a dtype, so each encoder's lookup is cached."""

    def __init__(self, values: Iterable[Any]) -> None:
        super().__init__(values)
        self.lookups: WeakKeyDictionary[Any, NDArray[Any]] = WeakKeyDictionary()

    @cached_property
    def names(self) -> list[str]:
        return to_category_names(self)


def to_native(numbers: NDArray[Any]) -> NDArray[Any]:
    """The same array if the core can read it, or else a copy that it can."""
    if numbers.dtype in NATIVE_DTYPES and numbers.flags.aligned:
        return numbers
    if numbers.dtype.kind in "iu":
        return numbers.astype(numbers.dtype.newbyteorder("="))
    return numbers.astype(np.float32 if numbers.itemsize <= 4 else np.float64)


def pack_codes(codes: NDArray[Any], values: list[Any]) -> DictionaryData:
    """Use the narrowest dtype, since all columns' codes are in memory until encoding."""
    return DictionaryData(codes.astype(np.min_scalar_type(len(values))), values)


def read_vector(vector: NDArray[Any]) -> ColumnData:
    kind = vector.dtype.kind
    if kind in "biuf":
        return NumericData(to_native(vector), "number")
    if kind == "M":
        return NumericData(to_seconds(vector), "date", "none")
    if kind == "m":
        return NumericData(to_seconds(vector), "duration")
    if kind == "O" and set(map(type, vector)) <= {float, type(None)}:
        return NumericData(vector.astype(np.float64), "number")
    return factorize_vector(vector)


def read_values(values: list[Any]) -> ColumnData:
    if PLAIN_NUMBER_TYPES.issuperset(map(type, values)):
        with suppress(OverflowError):
            return NumericData(np.array(values, np.float64), "number", get_exact=lambda: values)
    return factorize_values(values, len(values))


def factorize_numbers(data: NumericData) -> DictionaryData:
    if data.get_exact:
        return factorize_values(data.get_exact(), len(data.values))
    distinct, indices = np.unique(data.values, return_inverse=True)
    return DictionaryData(indices, distinct.tolist())


def read_names(data: ColumnData) -> NDArray[np.object_]:
    """Each row's value as text, or "" if it is missing."""
    dictionary = factorize_numbers(data) if isinstance(data, NumericData) else data
    return np.asarray(np.array(dictionary.get_names(), object)[dictionary.codes])


def factorize_vector(vector: NDArray[Any]) -> DictionaryData:
    starts = range(0, len(vector), _BLOCK_ROWS)
    blocks = (vector[start : start + _BLOCK_ROWS].tolist() for start in starts)
    return factorize_values(chain.from_iterable(blocks), len(vector))


def factorize_values(values: Iterable[Any], n_rows: int) -> DictionaryData:
    indices: defaultdict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(indices.__getitem__, values), np.min_scalar_type(n_rows), n_rows)
    except TypeError:
        raise make_nested_values_error() from None
    return (DictionaryData if n_rows < 256 else pack_codes)(codes, list(indices))

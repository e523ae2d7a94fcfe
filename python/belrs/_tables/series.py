"""Reads a pandas, polars or Arrow column.

Each library is read through its own API. Through narwhals a short column takes three times as long.
"""

import sys
import weakref
from typing import Any

import narwhals as nw
import numpy as np

from .column_data import (
    ColumnData,
    DictionaryData,
    Levels,
    NumericData,
    factorize_values,
    pack_codes,
    read_vector,
)
from .time_zones import classify_zone
from .values import to_seconds

#: From this length, a library's own dictionary encoding is worth its call overhead.
_MIN_NATIVE_ENCODING_ROWS = 2000
#: polars orders every Enum, but one with more levels than this is treated as nominal.
_MAX_ORDINAL_LEVELS = 32
#: Keyed by the id of a live pandas index, which is immutable but not hashable.
_levels_cache: dict[int, Levels] = {}


def try_read_series(vector: Any) -> ColumnData | None:
    """The data of a pandas, polars or Arrow column; None for anything else."""
    if pd := sys.modules.get("pandas"):
        if isinstance(vector, pd.Series):
            return read_pandas(vector)
        is_index = isinstance(vector, pd.Index) and vector.nlevels == 1
        if is_index or isinstance(vector, pd.api.extensions.ExtensionArray):
            return read_pandas(pd.Series(vector, dtype=vector.dtype, copy=False))
    if is_arrow_array(vector):
        return read_arrow(vector)
    series = nw.from_native(vector, pass_through=True, allow_series=True)
    return read_series(series) if isinstance(series, nw.Series) else None


def is_arrow_array(values: Any) -> bool:
    pa = sys.modules.get("pyarrow")
    return pa is not None and isinstance(values, (pa.Array, pa.ChunkedArray))


def read_series(series: nw.Series[Any]) -> ColumnData:
    if series.implementation.is_polars():
        return read_polars(series.to_native())
    if series.implementation.is_pandas():
        return read_pandas(series.to_native())
    is_arrow = series.implementation.is_pyarrow()
    return read_arrow(series.to_native() if is_arrow else series.to_arrow())


def read_pandas(series: Any) -> ColumnData:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return read_vector(series.values)
    array = series.array
    if dtype.name == "category":
        levels, codes = _get_levels(dtype.categories), array.codes
        # The code of a missing value, -1, wraps around to 0.
        codes = codes.view(f"u{codes.itemsize}") + 1
        return DictionaryData(codes, levels, True, [levels] if dtype.ordered else ())
    if getattr(dtype, "storage", None) == "pyarrow":
        return read_arrow(array.__arrow_array__())
    if hasattr(dtype, "tz"):
        return _read_dates(array.tz_convert(None).to_numpy(), dtype.tz)
    if dtype.kind in "iuf" and hasattr(dtype, "numpy_dtype"):
        if not array.isna().any():
            return read_vector(array.to_numpy(dtype.numpy_dtype))
        numbers = array.to_numpy(dtype.numpy_dtype if dtype.kind == "f" else float, na_value=np.nan)
        return NumericData(numbers, "number", get_exact=None if dtype.kind == "f" else array.tolist)
    return read_vector(array.to_numpy())


def _read_dates(times: Any, time_zone: Any) -> NumericData:
    return NumericData(to_seconds(times), "date", classify_zone(time_zone), time_zone=time_zone)


def _get_levels(index: Any) -> Levels:
    key = id(index)
    if key not in _levels_cache:
        # An index of Arrow strings is ten times slower by its own `tolist`.
        values = np.asarray(index) if index.dtype.type is str else index
        _levels_cache[key] = Levels([None, *values.tolist()])
        weakref.finalize(index, _levels_cache.pop, key, None)
    return _levels_cache[key]


def read_polars(series: Any) -> ColumnData:
    pl, dtype = sys.modules["polars"], series.dtype
    kind = type(dtype)
    if dtype.is_integer():
        if kind in (pl.Int128, pl.UInt128) or series.has_nulls():
            return NumericData(
                series.cast(pl.Float64).to_numpy(), "number", get_exact=series.to_list
            )
        return read_vector(series.to_numpy())
    if kind is pl.Datetime:
        return _read_dates(series.to_numpy(), dtype.time_zone)
    if dtype.is_float() or kind in (pl.Boolean, pl.Date, pl.Duration):
        return read_vector(series.to_numpy())
    is_category = kind in (pl.Categorical, pl.Enum)
    if len(series) >= _MIN_NATIVE_ENCODING_ROWS and (is_category or kind is pl.String):
        text = series.cast(str)
        distinct = text.drop_nulls().unique(maintain_order=True)
        codes = text.cast(pl.Enum(distinct)).to_physical().cast(int).fill_null(len(distinct))
        data = pack_codes(codes.to_numpy(), [*distinct.to_list(), None])
    else:
        data = factorize_values(series.to_list(), len(series))
    is_ordinal = kind is pl.Enum and len(dtype.categories) <= _MAX_ORDINAL_LEVELS
    return DictionaryData(
        *data[:2], is_category, [dtype.categories.to_list()] if is_ordinal else ()
    )


def read_arrow(column: Any) -> ColumnData:
    pa, dtype = sys.modules["pyarrow"], column.type
    types = pa.types
    if types.is_string(dtype) or types.is_large_string(dtype) or types.is_string_view(dtype):
        if len(column) < _MIN_NATIVE_ENCODING_ROWS:
            return factorize_values(column.to_pylist(), len(column))
        return _read_dictionary(column.dictionary_encode())
    if types.is_dictionary(dtype):
        return _read_dictionary(column)._replace(is_category=True)
    if types.is_timestamp(dtype):
        return _read_dates(np.asarray(column), dtype.tz)
    if types.is_integer(dtype) and column.null_count:
        return NumericData(np.asarray(column), "number", get_exact=column.to_pylist)
    if types.is_primitive(dtype) and not types.is_time(dtype):
        return read_vector(np.asarray(column))
    return factorize_values(_read_arrow_values(column), len(column))


def _read_dictionary(column: Any) -> DictionaryData:
    """By chunk: Arrow cannot unify dictionaries that hold a null or overflow their indices."""
    values: list[Any] = [None]
    codes, orders, last, first = [np.empty(0, np.int64)], [], None, 0
    for chunk in getattr(column, "chunks", [column]):
        if last is None or not chunk.dictionary.equals(last):
            last, first = chunk.dictionary, len(values)
            orders.append(_read_arrow_values(last))
            values += orders[-1]
        codes.append(np.asarray(chunk.indices.cast("int64").fill_null(-first)) + first)
    return pack_codes(np.concatenate(codes), values)._replace(orders=orders * column.type.ordered)


def _read_arrow_values(array: Any) -> list[Any]:
    """pandas' periods and intervals are plain numbers and dicts unless pandas converts them."""
    is_from_pandas = getattr(array.type, "extension_name", "").startswith("pandas.")
    return array.to_pandas().tolist() if is_from_pandas else array.to_pylist()  # type: ignore[no-any-return]

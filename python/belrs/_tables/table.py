"""Arrays, sparse matrices, data frames and records behind one interface."""

import io
import os
import reprlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence, ValuesView
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from .column_data import NATIVE_DTYPES, ColumnData, read_values, read_vector, to_native
from .named_rows import to_records
from .series import (
    is_arrow_array,
    read_arrow,
    read_pandas,
    read_polars,
    read_series,
    try_read_series,
)
from .sparse_columns import SparseColumns, find_sparse_columns, to_core_matrix

if TYPE_CHECKING:
    from .._core import Matrix

#: Up to this many cells, copying a frame's numbers is faster than reading each column.
_MAX_COPIED_CELLS = 1 << 21
#: Up to this many rows, reading by row is faster than making an array for each column.
_MAX_RECORD_ROWS = 32


class Table(NamedTuple):
    n_rows: int
    n_columns: int
    #: A data frame's column labels, or the keys of records.
    labels: Sequence[Any] | None
    #: The whole table as the core reads it, if it is one numeric matrix.
    matrix: Matrix | None
    #: Reads the column at an index.
    read_column: Callable[[int], ColumnData]
    #: The rows as mappings, if there are few and they are cheap to get.
    records: Sequence[Mapping[Any, Any]] | None = None
    #: Whether columns can be matched by position. Dictionary keys cannot.
    has_order: bool = True
    #: The numeric columns that can be read without making them dense.
    sparse: SparseColumns | None = None


def label_column_error(labels: Sequence[Any] | None, index: int, error: Exception) -> Exception:
    """`error` with the column's label, or else its `index`, as a prefix."""
    error_type = TypeError if isinstance(error, TypeError) else ValueError
    return error_type(f"column {index if labels is None else labels[index]!r} {error}")


def read_table(X: Any) -> Table:
    if type(X) is list and X and type(X[0]) is dict:
        return _read_records(X)
    if isinstance(X, np.ndarray):
        return _read_array(X)
    if nw.dependencies.is_pandas_dataframe(X):
        return _read_pandas_frame(X)
    if nw.dependencies.is_polars_dataframe(X):
        return _read_polars_frame(X)
    if (pa := sys.modules.get("pyarrow")) and isinstance(X, (pa.Table, pa.RecordBatch)):
        return _build_table(X.column_names, X.num_rows, lambda index: read_arrow(X.column(index)))
    if sparse.issparse(X):
        return _read_sparse(X)
    if isinstance(X, Mapping):
        return _read_mapping(X)
    if isinstance(X, (list, tuple)) and X and isinstance(X[0], Mapping):
        return _read_records(X)
    if isinstance(X, (str, bytes, os.PathLike, io.IOBase)):
        raise ValueError(
            f"X is a path, a file or text ({reprlib.repr(X)}), not a table; read the file first, "
            "as with pandas.read_csv"
        )
    if records := _convert_named_rows(X):
        return _read_records(records)._replace(has_order=True)
    if (dd := sys.modules.get("dask.dataframe")) and isinstance(X, (dd.DataFrame, dd.Series)):
        raise TypeError(f"X is a Dask {type(X).__name__}, and must be in memory; call compute()")
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return _build_table(frame.columns, len(frame), lambda index: read_series(frame[:, index]))
    if isinstance(frame, (nw.LazyFrame, Iterator)) or hasattr(X, "read_next_batch"):
        raise TypeError(f"X is a lazy frame or a stream ({type(X).__name__}); collect it first")
    return _read_array(as_array(X))


def _convert_named_rows(X: Any) -> list[Mapping[Any, Any]] | None:
    """The records of a list of rows with field names, or of one such row."""
    if type(X) in (list, tuple):
        return to_records(X) if X else None
    return None if hasattr(X, "columns") or nw.dependencies.is_pandas_series(X) else to_records([X])


def as_array(values: Any) -> NDArray[Any]:
    """`np.asarray`, except that masked cells become missing and list values keep their types."""
    if isinstance(values, np.ndarray):
        return _fill_masked(values) if np.ma.is_masked(values) else np.asarray(values)
    if nw.dependencies.is_polars_dataframe(values) and "Int128" in str(values.dtypes):
        return np.array(values.rows(), object)  # NumPy has no such dtype.
    if not isinstance(values, (list, tuple)):
        return np.asarray(values)
    if np.ma.MaskedArray in set(map(type, values)):
        return as_array(np.ma.stack(values))
    try:
        array = np.asarray(values)
    except OverflowError:  # Dates of different units may have no common unit.
        return np.asarray(values, dtype=object)
    # NumPy converts numbers mixed with text to text, and rounds large integers mixed with floats.
    if array.dtype.kind in "SU" or (array.dtype == float and (np.abs(array) >= 2**53).any()):
        exact = np.asarray(values, dtype=object)
        if array.dtype != float or int in set(map(type, exact.flat)):
            return exact
    return array


def _fill_masked(values: Any) -> NDArray[Any]:
    data, kind = np.asarray(values), values.dtype.kind
    if kind in "iu" and max(int(data.max()), -int(data.min())) >= 2**53:
        data, kind = data.astype(object), "O"
    missing_value: Any = (
        np.nan if kind in "biufc" else np.array("NaT", data.dtype) if kind in "Mm" else None
    )
    return np.where(np.ma.getmaskarray(values), missing_value, data)


def _read_array(X: NDArray[Any]) -> Table:
    if X.dtype.names and X.ndim == 1:
        return _read_mapping({name: X[name] for name in X.dtype.names})
    if type(X) is not np.ndarray:
        X = as_array(X)
    kind = X.dtype.kind
    if X.ndim != 2 or kind == "c":
        # Raises scikit-learn's standard error messages.
        check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    if kind in "biuf":
        return Table(
            X.shape[0], X.shape[1], None, to_native(X), lambda index: read_vector(X[:, index])
        )
    return _build_table(None, len(X), lambda index: _read_sequence(X[:, index]), X.shape[1])


def _read_sparse(X: Any) -> Table:
    if X.ndim != 2 or X.dtype.kind == "c":
        raise ValueError(f"a sparse X must be 2-D and real, got {X.dtype} of shape {X.shape}")
    matrix = to_core_matrix(X)
    get_columns = cache(X.tocsc)

    def read_column(column: int) -> ColumnData:
        return read_vector(get_columns()[:, [column]].toarray().ravel())

    columns = SparseColumns(
        range(X.shape[1]), lambda selected: to_core_matrix(get_columns()[:, selected])
    )
    return Table(X.shape[0], X.shape[1], None, matrix, read_column, sparse=columns)


def _read_pandas_frame(frame: Any) -> Table:
    labels, dtypes, columns = frame.columns.tolist(), frame.dtypes.tolist(), list[Any]()

    def get_column(index: int) -> Any:
        if not columns:
            columns[:] = [series for _, series in frame.items()]
        return columns[index]

    table = _build_table(labels, len(frame), lambda index: read_pandas(get_column(index)))
    if frame.size <= _MAX_COPIED_CELLS and _is_one_matrix(dtypes):
        # `read_column` does not use this copy, in which large integers may be rounded.
        return table._replace(matrix=to_native(frame.to_numpy()))
    if (
        len(frame) <= _MAX_RECORD_ROWS
        and len(set(labels)) == len(labels)
        and all(map(_is_record_dtype, dtypes))
    ):
        rows = frame.to_numpy(object).tolist()
        return table._replace(records=[dict(zip(labels, row, strict=True)) for row in rows])
    return table._replace(sparse=find_sparse_columns(dtypes, get_column))


def _is_one_matrix(dtypes: list[Any]) -> bool:
    # Hashing a category dtype would hash all its levels.
    if not all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return False
    distinct = set(dtypes)
    # Booleans mixed with numbers would give an object array.
    return distinct <= NATIVE_DTYPES and (len(distinct) == 1 or np.dtype(bool) not in distinct)


def _is_record_dtype(dtype: Any) -> bool:
    """Whether pandas converts a column of `dtype` to objects fast and losslessly."""
    if dtype.name == "category":
        return False  # For one cell it would convert every level.
    return bool(dtype.kind in "ObiuMm" or (dtype.kind == "f" and dtype.type is np.float64))


def _read_polars_frame(frame: Any) -> Table:
    labels = frame.columns
    table = _build_table(labels, frame.height, lambda index: read_polars(frame.to_series(index)))
    # Python's datetime has a smaller range and no nanoseconds.
    if frame.height > _MAX_RECORD_ROWS or any(dtype.is_temporal() for dtype in frame.dtypes):
        return table
    return table._replace(records=frame.rows(named=True))


def _read_records(records: Sequence[Any]) -> Table:
    if len(records) == 1:
        labels = list(records[0])
    elif all(issubclass(kind, Mapping) for kind in set(map(type, records))):
        labels = list(dict.fromkeys(chain.from_iterable(records)))
    else:
        row = next(row for row, record in enumerate(records) if not isinstance(record, Mapping))
        raise TypeError(f"X is a list of dicts, but row {row} is {type(records[row]).__name__}")

    def read_column(index: int) -> ColumnData:
        return read_values([record.get(labels[index]) for record in records])

    if len(records) > _MAX_RECORD_ROWS:
        return _build_table(labels, len(records), read_column)._replace(has_order=False)
    return Table(len(records), len(labels), labels, None, read_column, records, False)


def _read_mapping(X: Mapping[Any, Any]) -> Table:
    """One record, or if every value is a sequence, columns by name."""
    columns = list(X.values())
    if not columns or not all(map(_is_column, columns)):
        return _read_records([X])
    lengths = dict(zip(map(len, columns), X, strict=True))
    if len(lengths) > 1:
        sizes = ", ".join(f"{label!r} has {length}" for length, label in lengths.items())
        raise ValueError(f"the columns of X differ in length: {sizes}")
    table = _build_table(list(X), len(columns[0]), lambda index: _read_sequence(columns[index]))
    dtypes = [getattr(column, "dtype", None) for column in columns]
    return table._replace(has_order=False, sparse=find_sparse_columns(dtypes, columns.__getitem__))


def _is_column(values: Any) -> bool:
    if isinstance(values, (str, bytes, bytearray, float, int)):
        return False
    is_sequence = isinstance(values, (Sequence, ValuesView)) or is_arrow_array(values)
    return is_sequence or len(getattr(values, "shape", ())) == 1


def _read_sequence(values: Any) -> ColumnData:
    if isinstance(values, (Sequence, ValuesView)):
        return read_values(list(values))
    if not isinstance(values, np.ndarray) and (data := try_read_series(values)):
        return data
    vector = as_array(values)
    return read_values(vector.tolist()) if vector.dtype == object else read_vector(vector)


def _build_table(
    labels: Sequence[Any] | None, n_rows: int, read: Callable[[int], ColumnData], n_columns: int = 0
) -> Table:
    """Cache the columns, since a fit reads each twice: to summarize it and to encode it."""
    columns: dict[int, ColumnData] = {}

    def read_column(index: int) -> ColumnData:
        if index not in columns:
            columns[index] = read(index)
        return columns[index]

    return Table(n_rows, n_columns if labels is None else len(labels), labels, None, read_column)

"""The columns of a table that store only their nonzero values, read as CSR matrices."""

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

if TYPE_CHECKING:
    from .._core import Sparse


class SparseColumns(NamedTuple):
    positions: Collection[int]
    #: Reads some of `positions` as one matrix.
    read: Callable[[Sequence[int]], Sparse]


def to_core_matrix(matrix: Any) -> Sparse:
    """A SciPy sparse matrix as the core reads it, without a copy if possible."""
    rows = matrix.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    index = np.int32 if rows.indices.dtype == rows.indptr.dtype == np.int32 else np.int64
    return (
        np.require(rows.data, np.float32 if rows.dtype == np.float32 else np.float64, ["C", "A"]),
        np.require(rows.indices, index, ["C", "A"]),
        np.require(rows.indptr, index, ["C", "A"]),
        rows.shape[1],
    )


def find_sparse_columns(
    dtypes: Sequence[Any], get_column: Callable[[int], Any]
) -> SparseColumns | None:
    """The numeric columns of pandas' `SparseDtype` whose fill value is 0, if there are any."""
    positions = {position for position, dtype in enumerate(dtypes) if _is_zero_filled(dtype)}

    def read(selected: Sequence[int]) -> Sparse:
        arrays = [getattr(column, "array", column) for column in map(get_column, selected)]
        columns = (
            np.concatenate([array.sp_values for array in arrays]),
            np.concatenate([array.sp_index.to_int_index().indices for array in arrays]),
            np.cumsum([0, *(array.npoints for array in arrays)]),
        )
        return to_core_matrix(sparse.csc_array(columns, (len(arrays[0]), len(arrays))))

    return SparseColumns(positions, read) if positions else None


def _is_zero_filled(dtype: Any) -> bool:
    if type(dtype).__name__ != "SparseDtype" or dtype.kind not in "biuf":
        return False
    return (dtype.fill_value == 0) is True or (dtype.fill_value == 0) is np.True_

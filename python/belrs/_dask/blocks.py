"""A collection's partitions, and the targets, weights and groups of each."""

import re
from itertools import accumulate, pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.task_spec import Alias, TaskRef
from numpy.typing import NDArray

from .._tables.table import as_array
from .._vectors import RowVectors, get_pandas_index, is_dask, warn_if_index_reordered
from .objects import restore_object_columns

#: Matches the names of the tasks that move a frame's rows between partitions.
_SHUFFLE = re.compile("(disk|task|simple|p2p)shuffle|hashjoin|broadcastjoin")
ORDER_ADVICE = "persist() the frame first, or take both from it without computing either"


def partition_by_rows(X: Any) -> Any:
    """`X` as a Dask array or data frame that is partitioned by rows only."""
    X = restore_object_columns(_unwrap_xarray(X))
    if getattr(X, "ndim", None) != 2:
        raise ValueError(f"a Dask X must be a 2-D array or a data frame, got {X!r}")
    if not isinstance(X, da.Array):
        return X
    if np.isnan(X.shape[1]):
        raise ValueError("X has an unknown number of columns; call compute_chunk_sizes() first")
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1})


def get_blocks(collection: Any) -> list[Any]:
    # Optimized separately, X and y would each read their common source, and partition it anew.
    blocks = collection.to_delayed(optimize_graph=False)
    return blocks.ravel().tolist() if isinstance(blocks, np.ndarray) else list(blocks)


def check_order(X: Any, vectors: RowVectors) -> None:
    """Rows that Dask has shuffled align only with rows from the same shuffle."""
    shuffles = _find_shuffles(X)
    for name, vector in zip(RowVectors._fields, vectors, strict=True):
        if not (vector is None or np.isscalar(vector)) and _find_shuffles(vector) != shuffles:
            raise ValueError(
                f"X and {name} may have their rows in different orders, because Dask orders them "
                f"anew each time that it computes a merge, a sort or a shuffle; {ORDER_ADVICE}"
            )


def align_vectors(X: Any, vectors: RowVectors) -> list[RowVectors]:
    """The vectors' blocks for each partition of `X`."""
    check_order(X, vectors)
    columns, sizes = [], None
    if not isinstance(X, da.Array) and any(get_pandas_index(v) is not None for v in vectors):
        first, *others = indexes = dask.compute(*(block.index for block in get_blocks(X)))
        sizes = tuple(map(len, indexes))
        warn_if_index_reordered(first.append(others), vectors)
    for name, vector in zip(RowVectors._fields, vectors, strict=True):
        if vector is None or np.isscalar(vector):
            columns.append([vector] * X.npartitions)
            continue
        is_lazy = is_dask(vector)
        vector = restore_object_columns(_unwrap_xarray(vector)) if is_lazy else vector
        if is_lazy and vector.ndim == 2 and vector.shape[1] != 1:
            raise ValueError(f"{name} must be one column, got {vector.shape[1]}")
        is_unsized = is_lazy and not (_has_sizes(X) or _has_sizes(vector))
        if is_unsized and vector.npartitions == X.npartitions:
            # They have one source, or else the tasks report that their lengths differ.
            columns.append(get_blocks(vector))
            continue
        sizes = sizes or _compute_sizes(X)
        vector_sizes = _compute_sizes(vector) if is_lazy else (len(vector),)
        if sum(vector_sizes) != sum(sizes):
            raise ValueError(f"X has {sum(sizes)} rows, but {name} has {sum(vector_sizes)}")
        columns.append(
            _repartition_vector(vector, vector_sizes, sizes)
            if is_lazy
            else _split_vector(vector, sizes)
        )
    return list(map(RowVectors, *columns, strict=True))


def concatenate_blocks(*blocks: Any) -> NDArray[Any]:
    # An empty block may have any dtype.
    non_empty = [block for block in blocks if len(block)] or list(blocks)
    return np.concatenate(list(map(as_array, non_empty)))


def _unwrap_xarray(collection: Any) -> Any:
    """The Dask array inside a lazy xarray array."""
    return collection.data if hasattr(type(collection), "dims") else collection


def _find_shuffles(collection: Any) -> set[str]:
    graph = collection.__dask_graph__() if is_dask(collection) else {}
    # A persisted partition keeps the name of its shuffle, but is a future or an alias of one.
    keys = (key for key, node in graph.items() if not isinstance(node, (Alias, TaskRef)))
    names = {key[0] if isinstance(key, tuple) else key for key in keys}
    return {name for name in map(str, names) if _SHUFFLE.search(name)}


def _has_sizes(collection: Any) -> bool:
    return isinstance(collection, da.Array) and not np.isnan(collection.shape[0])


def _compute_sizes(collection: Any) -> tuple[int, ...]:
    """Each partition's row count, which costs a pass if Dask does not know it."""
    if _has_sizes(collection):
        return tuple(collection.chunks[0])
    return tuple(dask.compute(*map(dask.delayed(len), get_blocks(collection))))


def _split_vector(vector: Any, sizes: tuple[int, ...]) -> list[Any]:
    rows = vector if isinstance(vector, (list, tuple)) else as_array(vector)
    bounds = pairwise([0, *accumulate(sizes)])
    return [dask.delayed(rows[start:end], traverse=False) for start, end in bounds]


def _repartition_vector(
    vector: Any, vector_sizes: tuple[int, ...], sizes: tuple[int, ...]
) -> list[Any]:
    if vector_sizes == sizes:
        return get_blocks(vector)
    # Not rechunk, which drops empty blocks that `X` may have.
    blocks, ends, pieces = get_blocks(vector), np.cumsum(vector_sizes), []
    for size, end in zip(sizes, np.cumsum(sizes), strict=True):
        first = min(int(ends.searchsorted(end - size, "right")), len(vector_sizes) - 1)
        last = max(first, int(ends.searchsorted(end)))
        skipped = int(end - size - (ends[first] - vector_sizes[first]))
        pieces.append(
            dask.delayed(concatenate_blocks)(*blocks[first : last + 1])[skipped : skipped + size]
        )
    return pieces

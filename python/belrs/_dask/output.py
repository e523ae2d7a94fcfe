"""A fitted model's outputs on a Dask collection."""

import operator
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from numpy.typing import NDArray

from .._vectors import RowVectors, is_dask
from .blocks import align_vectors, concatenate_blocks, get_blocks, partition_by_rows
from .training import TASK_THREADS

#: Computes a fitted model's output on one partition, given the keywords `n_jobs` and `offset`.
type OutputFunction = Callable[..., NDArray[Any]]


def compute_lazy_output(compute_output: OutputFunction, X: Any, kind: str, offset: Any) -> Any:
    """A Dask array with a block for each partition of `X`."""
    X = partition_by_rows(X)
    is_array = isinstance(X, da.Array)
    is_aligned = offset is not None and not np.isscalar(offset)
    output = partial(compute_output, n_jobs=TASK_THREADS, offset=0 if is_aligned else offset)
    # An empty table gives the result's type, and rejects wrong columns before any compute.
    meta = output(np.empty((0, X.shape[1]), X.dtype) if is_array else X._meta)
    widths = tuple((width,) for width in meta.shape[1:])
    if is_aligned:
        results = _delay_outputs(
            compute_output, X, align_vectors(X, RowVectors(None, offset=offset))
        )
        sizes = X.chunks[0] if is_array else [np.nan] * len(results)
        shapes = [(size, *meta.shape[1:]) for size in sizes]
        return da.concatenate(
            list(map(partial(da.from_delayed, meta=meta), results, shapes, strict=True))
        )
    if is_array:
        dropped = [1] if meta.ndim == 1 else []
        return X.map_blocks(output, chunks=(X.chunks[0], *widths), drop_axis=dropped, meta=meta)
    # Not map_partitions, which would fuse the partitions and misalign them with the frame's.
    blocks, name, origin = get_blocks(X), f"{kind}-{uuid.uuid4().hex}", (0,) * len(widths)
    tasks = {(name, index, *origin): (output, block.key) for index, block in enumerate(blocks)}
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=blocks[:1])
    array = _FrameOutput(graph, name, ((np.nan,) * len(blocks), *widths), meta=meta)
    array.frame, array.compute_output = X, output
    return array


def compute_aligned_predictions(
    compute_output: OutputFunction, X: Any, vectors: RowVectors
) -> tuple[NDArray[Any], RowVectors]:
    """All predictions and `vectors` in memory, from one pass so that their rows align."""
    X = partition_by_rows(X)
    aligned = align_vectors(X, vectors)
    columns = zip(*aligned, strict=True)
    predicted, *blocks = dask.compute(
        _delay_outputs(compute_output, X, aligned), *map(list, columns), optimize_graph=False
    )
    for vector_blocks in blocks:
        if np.ndim(vector_blocks[0]) and list(map(len, vector_blocks)) != list(map(len, predicted)):
            raise ValueError(
                "inconsistent numbers of samples in the partitions of X and y: "
                f"{list(map(len, predicted))} and {list(map(len, vector_blocks))}"
            )
    return concatenate_blocks(*predicted), RowVectors(
        *(
            concatenate_blocks(*vector_blocks) if np.ndim(vector_blocks[0]) else vector_blocks[0]
            for vector_blocks in blocks
        )
    )


def _delay_outputs(compute_output: OutputFunction, X: Any, aligned: list[RowVectors]) -> list[Any]:
    output = dask.delayed(partial(compute_output, n_jobs=TASK_THREADS))
    pairs = zip(get_blocks(X), aligned, strict=True)
    return [output(block, offset=vectors.offset) for block, vectors in pairs]


def _freeze_partitions(frame: Any) -> Any:
    """The same frame, with partitions that Dask will not fuse as it does those of Parquet files."""
    from dask.dataframe import from_graph

    keys, name = frame.__dask_keys__(), "partitions"
    return from_graph(frame.__dask_graph__(), frame._meta, frame.divisions, keys, name)


def _wrap_operator(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def method(self: Any, other: Any) -> Any:
        is_series = is_dask(other) and hasattr(other, "divisions")
        plain = da.Array(self.dask, self.name, self.chunks, meta=self._meta)
        return operation(plain, _freeze_partitions(other) if is_series else other)

    return method


class _FrameOutput(da.Array):
    """An array that aligns with a column of its frame, as in `predict(X) == y`.

    Dask would fuse the column's partitions, and then fail to pair them with the array's blocks.
    """

    __slots__ = ("compute_output", "frame")
    compute_output: OutputFunction
    frame: Any

    __eq__, __ne__ = _wrap_operator(operator.eq), _wrap_operator(operator.ne)
    __lt__, __le__ = _wrap_operator(operator.lt), _wrap_operator(operator.le)
    __gt__, __ge__ = _wrap_operator(operator.gt), _wrap_operator(operator.ge)
    __add__, __sub__ = _wrap_operator(operator.add), _wrap_operator(operator.sub)
    __mul__, __truediv__ = _wrap_operator(operator.mul), _wrap_operator(operator.truediv)

    def __call__(self, frame: Any) -> Any:
        """The column for `frame.assign`, which calls a callable value.

        Dask cannot assign any array to a frame that is repartitioned, merged or sorted.
        """
        from dask.dataframe import from_dask_array
        from dask.dataframe.dask_expr._expr import Blockwise, are_co_aligned

        if not is_dask(frame):
            return self.compute()
        if self.ndim != 1:
            raise ValueError(f"only a 1-D array can be a column, got shape {self.shape}")
        # Without such a step, Dask may fuse the files of the frame and of a series differently.
        is_blockwise = all(isinstance(step, Blockwise) for step in frame.expr.walk())
        if is_blockwise or not are_co_aligned(frame.expr, self.frame.expr):
            return from_dask_array(self, index=frame.index)
        compute_series = partial(_compute_series, self.compute_output)
        meta = compute_series(self.frame._meta)
        return self.frame.map_partitions(compute_series, meta=meta, enforce_metadata=False)


def _compute_series(compute_output: OutputFunction, partition: Any) -> Any:
    return partition[[]].assign(output=compute_output(partition))["output"]

"""The per-row arguments of a fit: targets, weights, groups and offsets, as the user passed them."""

from typing import Any, NamedTuple

import narwhals as nw

from ._tables.user_warnings import warn_user


class RowVectors(NamedTuple):
    y: Any
    sample_weight: Any = None
    groups: Any = None
    offset: Any = None


def is_dask(values: Any) -> bool:
    # An xarray array in memory has the method too, and None for its chunks.
    return hasattr(type(values), "__dask_graph__") and getattr(values, "chunks", ()) is not None


def get_pandas_index(values: Any) -> Any:
    """The index of a pandas frame or series; None for anything else."""
    is_frame = nw.dependencies.is_pandas_dataframe(values)
    return values.index if is_frame or nw.dependencies.is_pandas_series(values) else None


def warn_if_index_reordered(index: Any, vectors: RowVectors) -> None:
    """Rows are paired by position, where users of pandas may expect alignment by index."""
    if index is None:
        return
    for name, vector_index in zip(RowVectors._fields, map(get_pandas_index, vectors), strict=True):
        if vector_index is None or len(vector_index) != len(index) or vector_index.equals(index):
            continue
        if (
            vector_index.nlevels == index.nlevels
            and vector_index.isin(index).all()
            and index.isin(vector_index).all()
        ):
            warn_user(
                f"{name} has the index of X in another order. Rows are paired by position, not by "
                f"index; to pair them by index, pass {name}.loc[X.index]",
            )

"""One number for each cell of the user's table, read from the encoded features."""

from bisect import bisect_left, bisect_right
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import _core
from .._encoders import Schema


class ColumnMatrix:
    """Each column's first feature: its number, its category code, or the length of its text."""

    def __init__(self, matrix: _core.Matrix, schema: Schema) -> None:
        #: Vectors, and dense or sparse matrices of two or more columns.
        self._blocks: list[Any] = []
        self._starts: list[int] = []
        starts, first_feature = schema.feature_starts, 0
        for encoded in matrix if isinstance(matrix, list) else [matrix]:
            block, n_features = _read_block(encoded)
            start = bisect_left(starts, first_feature)
            end = bisect_left(starts, first_feature + n_features, start)
            if end > start:
                if block.ndim == 2 and end - start < n_features:
                    block = block[:, np.subtract(starts[start:end], first_feature)]
                self._blocks.append(block)
                self._starts.append(start)
            first_feature += n_features
        self.n_columns = len(starts)

    def get_column(self, index: int) -> NDArray[Any]:
        block_index = bisect_right(self._starts, index) - 1
        block, offset = self._blocks[block_index], index - self._starts[block_index]
        if not isinstance(block, np.ndarray):
            block = self._blocks[block_index] = block.tocsc()
            return np.asarray(block[:, [offset]].toarray().ravel())
        return block if block.ndim == 1 else block[:, offset]

    def take_rows(self, rows: NDArray[np.intp] | slice, n_rows: int) -> NDArray[np.float64]:
        """Columns x `n_rows`, which is the number of `rows`."""
        result = np.empty((self.n_columns, n_rows))
        for start, block in zip(self._starts, self._blocks, strict=True):
            if block.ndim == 1:
                result[start] = block[rows]
            else:
                values = block[rows] if isinstance(block, np.ndarray) else block[rows].toarray()
                result[start : start + block.shape[1]] = values.T
        return result

    def compute_ranges(self, mask: NDArray[np.bool_] | None) -> NDArray[np.float64]:
        """The minima and the maxima of the rows in `mask`, of which there is at least one."""
        ranges = np.empty((2, self.n_columns))
        for start, block in zip(self._starts, self._blocks, strict=True):
            bounds = ranges[:, start : start + (block.shape[1] if block.ndim == 2 else 1)]
            for bound, function in zip(bounds, (np.fmin, np.fmax), strict=True):
                bound[:] = _reduce_rows(function, block, mask)
        return ranges


def _read_block(block: _core.Block) -> tuple[Any, int]:
    """The block as an array, and its number of features."""
    if not isinstance(block, tuple):
        return block, 1 if block.ndim == 1 else block.shape[1]
    if len(block) == 4:
        return sparse.csr_array(block[:3], (len(block[2]) - 1, block[3])), block[3]
    vocabulary, texts, indices = block
    lengths = np.fromiter(map(len, texts), np.float64, len(texts))
    lengths[lengths == 0] = np.nan
    return lengths if indices is None else lengths[indices], len(vocabulary) + 1


def _reduce_rows(function: np.ufunc, block: Any, mask: NDArray[np.bool_] | None) -> Any:
    if not isinstance(block, np.ndarray):
        block = block if mask is None else block[mask]
        has_zero = np.bincount(block.indices, minlength=block.shape[1]) < block.shape[0]
        result = np.where(has_zero, 0.0, np.nan)
        function.at(result, block.indices, block.data.astype(np.float64, copy=False))
        return result
    if mask is None:
        return function.reduce(block)
    where = mask if block.ndim == 1 else mask[:, None]
    return function.reduce(block, dtype=np.float64, where=where, initial=np.nan)

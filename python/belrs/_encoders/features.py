"""Reads and replaces one feature of an encoded matrix."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import _core


def _locate_feature(matrix: _core.Matrix, feature: int) -> tuple[list[Any], int, int]:
    """The matrix's blocks, the index of the block that has `feature`, and its offset there."""
    blocks, index = matrix if isinstance(matrix, list) else [matrix], 0
    while feature >= (width := count_features(blocks[index])):
        feature, index = feature - width, index + 1
    return blocks, index, feature


def count_features(block: _core.Block) -> int:
    if isinstance(block, tuple):
        return block[3] if len(block) == 4 else len(block[0]) + 1
    return int(block.shape[1]) if block.ndim == 2 else 1


def is_sparse_block(block: _core.Block) -> bool:
    return isinstance(block, tuple) and len(block) == 4


def read_feature(matrix: _core.Matrix, feature: int) -> NDArray[np.float64]:
    """`feature` must not be a token of a text."""
    blocks, index, offset = _locate_feature(matrix, feature)
    block = blocks[index]
    if is_sparse_block(block):
        rows = sparse.csr_array(block[:3], (len(block[2]) - 1, block[3]))
        return np.asarray(rows[:, [offset]].toarray().ravel(), np.float64)
    return np.asarray(block[:, offset] if block.ndim == 2 else block, np.float64)


def replace_feature(matrix: _core.Matrix, feature: int, values: NDArray[Any]) -> _core.Matrix:
    """A matrix that shares the other features' memory. `feature` must be in a dense block."""
    blocks, index, offset = _locate_feature(matrix, feature)
    block, pieces = blocks[index], [values]
    if block.ndim == 2:
        pieces = [block[:, :offset], values, block[:, offset + 1 :]]
    return [*blocks[:index], *filter(count_features, pieces), *blocks[index + 1 :]]

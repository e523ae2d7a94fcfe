"""Assembles and reads a matrix that is a list of dense, sparse and text blocks."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import _core
from .._tables.values import to_category_name


class TextField(NamedTuple):
    """A text column of records."""

    name: str
    vocabulary: _core.Vocabulary
    #: The number of dense features that precede its tokens.
    n_preceding: int


def insert_text_blocks(
    dense: NDArray[Any], fields: list[TextField], records: Sequence[Mapping[Any, Any]]
) -> list[_core.Block]:
    """The `dense` features of `records`, with the tokens of each of `fields` among them."""
    blocks: list[_core.Block] = []
    start = 0
    for name, vocabulary, end in fields:
        if end > start:
            blocks.append(dense[:, start:end])
        values = [record[name] for record in records]
        texts = [value if type(value) is str else to_category_name(value) for value in values]
        blocks.append((vocabulary, texts, None))
        start = end
    return [*blocks, dense[:, start:]] if start < dense.shape[1] else blocks


def index_dense_features(matrix: _core.Matrix) -> Mapping[int, NDArray[Any]]:
    """The features of `matrix` that are stored as dense vectors, by index."""
    features, start = dict[int, NDArray[Any]](), 0
    for block in matrix if isinstance(matrix, list) else [matrix]:
        if isinstance(block, tuple):
            start += block[3] if len(block) == 4 else len(block[0]) + 1
        else:
            vectors = block.T if block.ndim == 2 else [block]
            features.update(enumerate(vectors, start))
            start += len(vectors)
    return features


def summarize_rows(block: _core.Block) -> NDArray[Any]:
    """A number for each row that depends only on its values in `block`."""
    if not isinstance(block, tuple):
        return block
    if len(block) == 4:
        return np.asarray(sparse.csr_array(block[:3], (len(block[2]) - 1, block[3])).sum(axis=1))
    _, texts, indices = block
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    return lengths if indices is None else lengths[indices]

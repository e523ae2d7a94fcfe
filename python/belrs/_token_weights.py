"""The effect of each token of a text column on a fitted model's scores."""

from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from . import _core
from ._encoders.text import TextEncoder
from ._model import Model
from ._parameters import check_count
from ._tables.sparse_columns import to_core_matrix


def compute_token_weights(
    model: Model, column: str | int, n_tokens: int | None, n_jobs: int | None
) -> dict[str, Any]:
    """Score one row for each token, in which only that token is known, and one row with none."""
    limit = None if n_tokens is None else check_count("n_tokens", n_tokens)
    column_index, encoder = _find_text_encoder(model, column)
    groups = _group_tokens(encoder.vocabulary.tokens)
    n_rows = len(groups) + 1
    blocks: list[_core.Block] = []
    for index, each in enumerate(model.schema.encoders):
        n_dense = each.first_token_index if isinstance(each, TextEncoder) else len(each.levels)
        blocks += [np.broadcast_to(np.nan, n_rows)] * n_dense
        if isinstance(each, TextEncoder):
            rows = [*groups.values(), []] if index == column_index else [[]] * n_rows
            blocks += _build_token_blocks(each.vocabulary, rows)
    scores = model.network.scores(blocks, n_jobs)
    weights = scores[:-1] - scores[-1]
    if model.classes is not None and len(model.classes) == 2:
        weights = weights[:, 1:] - weights[:, :1]
    order = np.argsort(-np.abs(weights).max(axis=1), kind="stable")[:limit].tolist()
    names, values = list(groups), weights[:, 0].tolist() if weights.shape[1] == 1 else weights
    return {names[index]: values[index] for index in order}


def _find_text_encoder(model: Model, column: str | int) -> tuple[int, TextEncoder]:
    names, candidates = model.schema.column_names, enumerate(model.schema.encoders)
    encoders = {index: each for index, each in candidates if isinstance(each, TextEncoder)}
    for index, encoder in encoders.items():
        if column in (index, names[index]):
            return index, encoder
    raise ValueError(
        f"column must be the name or index of a column that was read as free text, one of "
        f"{[names[index] for index in encoders]}, got {column!r}"
    )


def _group_tokens(tokens: list[str]) -> dict[str, list[int]]:
    """The indices of each word with its n-grams, of each pair, and of each n-gram of no word."""
    indices = {token: index for index, token in enumerate(tokens)}
    ngram_lengths = {len(token) for token in tokens if token[0] != " " or token[-1] != " "}
    groups = {}
    for token in tokens:
        if token[0] == token[-1] == " ":
            lengths = () if " " in token[1:-1] else ngram_lengths
            parts = {token[i : i + n] for n in lengths for i in range(len(token) - n + 1)}
            groups[token[1:-1]] = [indices[part] for part in {token, *parts} if part in indices]
    grouped = set(chain.from_iterable(groups.values()))
    return groups | {
        f"*{token}*".removeprefix("* ").removesuffix(" *"): [index]
        for token, index in indices.items()
        if index not in grouped
    }


def _build_token_blocks(vocabulary: _core.Vocabulary, rows: list[list[int]]) -> list[_core.Block]:
    """The features of `rows` of token indices, as in a text of the mean length in training."""
    weights = np.array(vocabulary.weights, float)
    frequencies = np.array(vocabulary.estimate_frequencies())
    indices = np.fromiter(chain.from_iterable(rows), np.int64)
    values = weights[indices] / np.sqrt(frequencies @ weights**2)
    arrays = values, indices, np.cumsum([0, *map(len, rows)])
    matrix = sparse.csr_array(arrays, (len(rows), len(weights)))
    return [to_core_matrix(matrix), np.broadcast_to(frequencies.sum(), len(rows))]

"""Parses numbers from strings with standard operators, which have no replacement of substrings."""

import re
from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray

from .graph import Graph, Value, escape_surrogates

_MAX_DIGIT_GROUPS = 5


def add_number_parser(
    graph: Graph, column: Value, affixes: tuple[str, str], decimal: str | None, is_signed: bool
) -> Value:
    """The number between `affixes` in each of rows x 1 strings, as float64, or else NaN."""
    prefix, suffix = map(escape_surrogates, affixes)
    group = "." if decimal == "," else ","
    numeral = r"\d{1,15}"
    if decimal:
        grouped = rf"[1-9]\d{{0,2}}(?:\{group}\d{{3}}){{1,{_MAX_DIGIT_GROUPS - 1}}}"
        numeral = rf"(?:{numeral}|{grouped})(?:\{decimal}\d+)?"
    pattern = f"{re.escape(prefix)}{'-?' * is_signed}{numeral}{re.escape(suffix)}"
    # An extra row keeps every tensor non-empty.
    placeholder = _to_tensor(f"{prefix}0{suffix}")
    text = graph.add("Concat", placeholder, column, axis=0)
    is_valid = graph.add("RegexFullMatch", text, pattern=pattern)
    text = graph.add("Where", is_valid, text, placeholder)
    concatenate = partial(graph.add, "StringConcat")
    if prefix:
        text = _add_split(graph, text, prefix, 2)[1]
    if suffix:
        text = _add_split(graph, text, suffix, 2)[0]
    if decimal:
        # A trailing separator for each absent group gives every row the same number of pieces.
        text = concatenate(text, _to_tensor(group * _MAX_DIGIT_GROUPS))
        text = reduce(concatenate, _add_split(graph, text, group, _MAX_DIGIT_GROUPS + 1)[:-1])
    if decimal == ",":
        whole, fraction, _ = _add_split(graph, concatenate(text, _to_tensor(",,")), ",", 3)
        text = reduce(concatenate, [_to_tensor("."), fraction], whole)
    numbers = graph.add("Where", is_valid, graph.cast(text, np.float64), np.nan)
    return graph.add("Slice", numbers, [1], [np.iinfo(np.int64).max], [0])


def _add_split(graph: Graph, text: Value, delimiter: str, n_pieces: int) -> list[Value]:
    """The pieces of rows x 1 strings, each of which has `delimiter` often enough."""
    outputs = [graph.generate_name(), graph.generate_name()]
    graph.add_node(
        "StringSplit", [text], outputs, {"delimiter": delimiter, "maxsplit": n_pieces - 1}
    )
    return [graph.add("Gather", outputs[0], index, axis=2) for index in range(n_pieces)]


def _to_tensor(text: str) -> NDArray[np.object_]:
    return np.array([[text]], object)

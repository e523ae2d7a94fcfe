"""The core's tokenizer in standard operators.

No operator splits a string into characters. So the text is split at each character of the
vocabulary, regular expressions measure the pieces, and their lengths give the character's
positions. Every token is then a run of code points, which `TfIdfVectorizer` finds.
"""

import math

import numpy as np

from .._core import Vocabulary
from .graph import Graph, Value, declare_tensor

_MAX_CHARACTERS = Vocabulary.MAX_TEXT_CHARACTERS
#: Coprime, with a product of 19 million. RE2 logs an error for a pattern that counts to thousands.
_LENGTH_MODULI = (25, 27, 29, 31, 32)
_SPACE, _PADDING = ord(" "), -1


def add_token_features(graph: Graph, vocabulary: Vocabulary, column: Value) -> Value:
    """Rows x (tokens + 1) as float64, from rows x 1 strings. The last is the token count."""
    if not len(vocabulary):
        return graph.cast(graph.map_labels(column, {"": 0}, 0), np.float64)
    body, text = graph.create_subgraph(), graph.generate_name()
    # A row at a time, since each character's split copies the text.
    has_token = _add_token_search(
        body, vocabulary.tokens, _add_normalization(body, vocabulary, text)
    )
    signature = (
        [declare_tensor(text, object, [1])],
        [declare_tensor(has_token, np.bool_, [len(vocabulary)])],
    )
    present = graph.scan_rows(column, np.array([""], object), body.build("tokens", *signature))
    present = graph.cast(present, np.float64)
    weights = np.array(vocabulary.weights, np.float64)
    norms = graph.add("Sqrt", graph.add("MatMul", present, weights[:, None] ** 2))
    values = graph.add("Div", graph.add("Mul", present, weights), graph.add("Max", norms, 1.0))
    return graph.join([values, graph.add("ReduceSum", present, [1])])


def _add_normalization(graph: Graph, vocabulary: Vocabulary, text: Value) -> Value:
    """The code points of the normalized text: lowercase words between single spaces."""
    characters, replacements = zip((" ", " "), *vocabulary.list_replacements(), strict=True)
    # The space keeps every tensor non-empty.
    text = graph.add("StringConcat", text, np.array([" "], object))
    positions, character_indices = _add_positions(graph, text, characters)
    # Other characters keep index 0, the space. The last element takes those past the limit.
    indices = graph.add(
        "ScatterElements",
        graph.add("Expand", [0], [_MAX_CHARACTERS + 1]),
        graph.add("Min", positions, _MAX_CHARACTERS),
        character_indices,
    )
    table = [[*map(ord, each), _PADDING, _PADDING][:3] for each in replacements]
    codes = graph.add("Gather", table, graph.add("Slice", indices, [0], [-1]))
    codes = graph.add("Concat", [_SPACE], graph.add("Reshape", codes, [-1]), [_SPACE], axis=0)
    codes = graph.add("Compress", codes, graph.add("Greater", codes, _PADDING))
    previous = graph.add("Concat", [_SPACE + 1], graph.add("Slice", codes, [0], [-1]), axis=0)
    return graph.add(
        "Compress", codes, graph.add("Greater", graph.add("Max", codes, previous), _SPACE)
    )


def _add_positions(graph: Graph, text: Value, characters: tuple[str, ...]) -> tuple[Value, Value]:
    """The position of each occurrence of `characters` in `text`, and its index in `characters`."""
    splits = [[graph.generate_name(), graph.generate_name()] for _ in characters]
    for character, outputs in zip(characters, splits, strict=True):
        graph.add_node("StringSplit", [text], outputs, {"delimiter": character})
    pieces = graph.add("Reshape", graph.join([pieces for pieces, _ in splits]), [-1])
    piece_counts = graph.add("Concat", *(count for _, count in splits), axis=0)
    # An occurrence follows each piece of a split but the last.
    is_last = graph.add(
        "ScatterElements",
        graph.add("Expand", [0], graph.add("Shape", pieces)),
        graph.add("Sub", graph.add("CumSum", piece_counts, 0), 1),
        np.ones(len(characters), np.int64),
    )
    is_followed = graph.add("Equal", is_last, 0)
    indices = graph.add("Compress", graph.add("CumSum", is_last, 0), is_followed)
    lengths = _add_lengths(graph, graph.add("Compress", pieces, is_followed))
    steps = graph.add("Add", lengths, 1)
    offsets = graph.add("CumSum", steps, 0, exclusive=1)
    first_pieces = graph.add("CumSum", graph.add("Sub", piece_counts, 1), 0, exclusive=1)
    origins = graph.add("Gather", offsets, graph.add("Gather", first_pieces, indices))
    return graph.add("Add", graph.add("Sub", offsets, origins), lengths), indices


def _add_lengths(graph: Graph, strings: Value) -> Value:
    """Each string's length, from the bits of its remainders by the Chinese remainder theorem."""
    product, total = math.prod(_LENGTH_MODULI), graph.add("Identity", 0)
    for modulus in _LENGTH_MODULI:
        coefficient = product // modulus * pow(product // modulus, -1, modulus)
        for bit in (1 << exponent for exponent in range((modulus - 1).bit_length())):
            starts = range(bit, modulus, 2 * bit)
            remainders = "|".join(
                f".{{{start},{min(start + bit, modulus) - 1}}}" for start in starts
            )
            pattern = f"(?s)(?:.{{{modulus}}})*(?:{remainders})"
            is_set = graph.add("RegexFullMatch", strings, pattern=pattern)
            total = graph.add("Add", total, graph.add("Where", is_set, bit * coefficient, 0))
    return graph.add("Mod", total, product)


def _add_token_search(graph: Graph, tokens: list[str], codes: Value) -> Value:
    """Whether each of `tokens` occurs in the code points `codes`."""
    order = sorted(range(len(tokens)), key=lambda index: len(tokens[index]))
    token_counts = np.bincount(list(map(len, tokens)))
    pool_offsets = np.cumsum(token_counts * np.arange(len(token_counts)))
    counts = graph.add(
        "TfIdfVectorizer",
        codes,
        mode="TF",
        min_gram_length=1,
        max_gram_length=len(token_counts) - 1,
        max_skip_count=0,
        ngram_counts=pool_offsets[:-1].tolist(),
        ngram_indexes=order,
        pool_int64s=[ord(character) for index in order for character in tokens[index]],
    )
    return graph.cast(counts, np.bool_)

"""The encoder of free text: the tokens of a vocabulary, and a category if whole values repeat."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._tables.column_data import ColumnData, NumericData, factorize_numbers, read_names
from .._tables.summary import MIN_CATEGORY_ROWS, ColumnSummary
from .base import ColumnEncoder, OnnxInput
from .categorical import CategoricalEncoder
from .quantity import NumberedCategoryEncoder

if TYPE_CHECKING:
    from .._onnx.graph import Graph, Value

#: Below this fraction of rows with a repeated value, a category adds only time.
_MIN_REPEATED_FRACTION = 0.05


@dataclass(frozen=True, eq=False)
class TextEncoder(ColumnEncoder):
    """The features are the category if there is one, each token, and the number of tokens."""

    vocabulary: _core.Vocabulary
    category: ColumnEncoder | None

    state_kinds = ("free_text",)
    onnx_opset = 20

    @classmethod
    def from_summary(cls, summary: ColumnSummary, one_hot: bool) -> Self | None:
        counts = summary.counts
        if summary.declared_type != "text":
            is_string = not summary.is_category and summary.inferred_type.kind == "text"
            if one_hot or not is_string or not _core.is_free_text(counts):
                return None
        elif one_hot:
            raise ValueError(
                "is in text_features, which only GABELRegressor and GABEL with evolve='cortex' read"
            )
        return cls(_core.Vocabulary.fit(counts), _build_category_encoder(summary))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        category = state["category"]
        if category is not None:
            is_numbered = category["kind"] in NumberedCategoryEncoder.state_kinds
            encoder_type = NumberedCategoryEncoder if is_numbered else CategoricalEncoder
            category = encoder_type.from_state(category)
        return cls(_core.Vocabulary(state["tokens"], state["token_weights"]), category)

    def export_state(self) -> dict[str, Any]:
        return {
            "kind": "free_text",
            "tokens": self.vocabulary.tokens,
            "token_weights": self.vocabulary.weights,
            "category": None if self.category is None else self.category.export_state(),
        }

    @property
    def first_token_index(self) -> int:
        """The index of the first token among this column's features."""
        return len(self.category.levels) if self.category else 0

    @property
    def levels(self) -> Sequence[int]:
        return [*(self.category.levels if self.category else ()), *[0] * (len(self.vocabulary) + 1)]

    def get_feature_names(self, column_name: str) -> list[str]:
        return [
            *(self.category.get_feature_names(column_name) if self.category else ()),
            *(f"{column_name} has {token!r}" for token in self.vocabulary.tokens),
            f"{column_name}: token count",
        ]

    def get_categories(self, feature_index: int) -> list[str | None] | None:
        if self.category and feature_index < self.first_token_index:
            return self.category.get_categories(feature_index)
        return None

    def encode_column(self, data: ColumnData) -> list[_core.Block]:
        texts = factorize_numbers(data) if isinstance(data, NumericData) else data
        tokens = (self.vocabulary, texts.get_names(), texts.codes.astype(np.uint32))
        return [*(self.category.encode_column(data) if self.category else ()), tokens]

    def encode_value(self, value: Any) -> Sequence[float]:
        """The features before the tokens, which `Schema` passes to the core as text."""
        return self.category.encode_value(value) if self.category else ()

    @property
    def onnx_input(self) -> OnnxInput:
        return OnnxInput(object, "free text, or an empty string")

    def make_onnx_input(self, data: ColumnData) -> NDArray[Any]:
        if self.category is None:
            return read_names(data)
        # A spelling of a missing value, such as "N/A", still has tokens.
        names = self.category.make_onnx_input(data)
        return np.where(names == "", read_names(data), names)

    def describe_type(self) -> str:
        suffix = f", and {self.category.describe_type()}" if self.category else ""
        return f"free text, {len(self.vocabulary):,} tokens{suffix}"

    def add_onnx_nodes(self, graph: Graph, column: Value) -> Value:
        from .._onnx.text import add_token_features

        tokens = add_token_features(graph, self.vocabulary, column)
        if self.category is None:
            return tokens
        return graph.join([self.category.add_onnx_nodes(graph, column), tokens])


def _build_category_encoder(summary: ColumnSummary) -> ColumnEncoder | None:
    """The encoder of the column's whole values, if they repeat or hold numbers."""
    if numbered := NumberedCategoryEncoder.from_summary(summary, one_hot=False):
        return numbered
    row_counts = summary.counts.values()
    n_repeated = sum(n_rows for n_rows in row_counts if n_rows >= MIN_CATEGORY_ROWS)
    # A category of dates would need an ONNX input in seconds.
    if summary.zones or n_repeated <= _MIN_REPEATED_FRACTION * sum(row_counts):
        return None
    return CategoricalEncoder.from_summary(summary, one_hot=False)

"""The encoders of a column whose values identify subjects, such as patients or customers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from .._tables.column_data import ColumnData
from .._tables.summary import MIN_CATEGORY_ROWS, ColumnSummary
from .base import ColumnEncoder, OnnxInput
from .categorical import RARE, CategoricalEncoder
from .numeric import NumericEncoder, ScalarEncoder
from .quantity import QuantityEncoder

if TYPE_CHECKING:
    from .._onnx.graph import Graph, Value

#: A subject with fewer training rows is not stored, and counts as new.
MIN_SUBJECT_ROWS = 2


@dataclass(frozen=True, eq=False)
class IntegerSubjectEncoder(ColumnEncoder):
    """The features are the id's number, and its code, which is `RARE` for a new or missing id."""

    base: ScalarEncoder
    #: By descending frequency, as the core expects of codes.
    ids: NDArray[np.float64]
    #: The indices that sort `ids`.
    order: NDArray[np.intp]

    state_kinds = ("subject",)

    @classmethod
    def from_summary(cls, summary: ColumnSummary, one_hot: bool) -> None:
        """A subject column depends on the targets, so a fit calls `from_ids`."""

    @classmethod
    def from_ids(cls, base: ScalarEncoder, ids: NDArray[np.float64]) -> Self:
        return cls(base, ids, ids.argsort())

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        base_type = QuantityEncoder if state["base"]["kind"] == "quantity" else NumericEncoder
        if not state["ids"]:
            raise ValueError("a subject column has no ids")
        ids = np.array(list(map(int, state["ids"])), np.float64)
        return cls.from_ids(base_type.from_state(state["base"]), ids)

    def export_state(self) -> dict[str, Any]:
        return {"kind": "subject", "base": self.base.export_state(), "ids": self._list_ids()}

    def _list_ids(self) -> list[int]:
        return list(self.ids.astype(np.int64).tolist())

    @property
    def levels(self) -> Sequence[int]:
        return (0, len(self.ids))

    @property
    def onnx_input(self) -> OnnxInput:
        return self.base.onnx_input

    def describe_type(self) -> str:
        return f"{self.base.describe_type()}, and the id of {len(self.ids):,} subjects"

    def get_feature_names(self, column_name: str) -> list[str]:
        return [column_name, f"{column_name}: id"]

    def get_categories(self, feature_index: int) -> list[str | None] | None:
        return list(map(str, self._list_ids())) if feature_index else None

    def _find_codes(self, numbers: Any) -> Any:
        codes = self.order.take(self.ids.searchsorted(numbers, sorter=self.order), mode="clip")
        return np.where(self.ids[codes] == numbers, codes, RARE)

    def encode_column(self, data: ColumnData) -> list[NDArray[Any]]:
        [numbers] = self.base.encode_column(data)
        return [numbers, self._find_codes(numbers)]

    def encode_value(self, value: Any) -> Sequence[float]:
        [number] = self.base.encode_value(value)
        return (number, float(self._find_codes(number)))

    def add_onnx_nodes(self, graph: Graph, column: Value) -> Value:
        keys = graph.cast(graph.add("Clip", column, -(2.0**62), 2.0**62), np.int64)
        codes = graph.map_labels(
            keys, dict(zip(self._list_ids(), range(len(self.ids)), strict=True)), RARE
        )
        is_integer = graph.add("Equal", graph.cast(keys, np.float64), column)
        codes = graph.add("Where", is_integer, graph.cast(codes, np.float64), float(RARE))
        return graph.join([column, codes])


def get_category_encoder(encoder: ColumnEncoder | None) -> CategoricalEncoder | None:
    """The unordered `CategoricalEncoder` that gives `encoder`'s first feature, if there is one."""
    if isinstance(encoder, CategoricalEncoder):
        return None if encoder.is_ordered else encoder
    return None if encoder is None else get_category_encoder(getattr(encoder, "category", None))


def add_subject_categories(encoder: Any, summary: ColumnSummary) -> ColumnEncoder:
    """`encoder`, with a category for each value that has `MIN_SUBJECT_ROWS` rows."""
    if not isinstance(encoder, CategoricalEncoder):
        return replace(encoder, category=add_subject_categories(encoder.category, summary))  # type: ignore[no-any-return]
    margin = MIN_CATEGORY_ROWS - MIN_SUBJECT_ROWS
    counts = {name: n_rows + margin for name, n_rows in summary.counts.items()}
    widened = replace(summary, counts=counts, is_category=True)
    return CategoricalEncoder.from_summary(widened, one_hot=False) or encoder

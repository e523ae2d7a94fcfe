"""The interface between one column of the user's table and the features that the core reads."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._tables.column_data import ColumnData
from .._tables.summary import ColumnSummary

if TYPE_CHECKING:  # onnx is an optional dependency.
    from .._onnx.graph import Graph, Value


class OnnxInput(NamedTuple):
    dtype: type
    description: str


class ColumnEncoder(ABC):
    """Encodes one column as one or more features, each a number or a category code. Immutable.

    `Schema` prefixes the message of a `TypeError` or `ValueError` with "column 'name'".
    """

    #: The values of "kind" in the saved states that `from_state` reads.
    state_kinds: ClassVar[tuple[str, ...]]
    #: Whether the only feature is the column's own number, so that it can skip the encoder.
    is_identity: ClassVar[bool] = False
    #: Whether `partial_fit` calls `extend` on rows whose first feature is negative or NaN.
    is_extensible: ClassVar[bool] = False
    #: The oldest ONNX opset that has the operators of `add_onnx_nodes`.
    onnx_opset: ClassVar[int] = 17

    @classmethod
    @abstractmethod
    def from_summary(cls, summary: ColumnSummary, one_hot: bool) -> Self | None:
        """The encoder of the summarized column, or None if the column is of another type.

        With `one_hot`, the trainer gives each category an input, so their number must be small.
        """

    @classmethod
    @abstractmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of `export_state`."""

    @abstractmethod
    def export_state(self) -> dict[str, Any]:
        """JSON values under explicit keys, including "kind". The keys are the file format."""

    @abstractmethod
    def encode_column(self, data: ColumnData) -> Sequence[_core.Block]:
        """One array for each feature, except that a text's tokens are one block."""

    @abstractmethod
    def encode_value(self, value: Any) -> Sequence[float]:
        """The features of one value, equal to those from `encode_column`."""

    @abstractmethod
    def add_onnx_nodes(self, graph: Graph, column: Value) -> Value:
        """Rows x features as float64, from `column`, which is rows x 1 of `onnx_input`."""

    @property
    def onnx_input(self) -> OnnxInput:
        return OnnxInput(np.float64, "a number, or NaN")

    def make_onnx_input(self, data: ColumnData) -> NDArray[Any]:
        """The vector of `onnx_input` from which the graph computes `encode_column(data)`."""
        return np.asarray(self.encode_column(data)[0], np.float64)

    def describe_type(self) -> str:
        """How the column is read, for the model's summary."""
        return self.state_kinds[0].replace("_", " ")

    @property
    def reason_ignored(self) -> str | None:
        """Why no value of the column can affect a prediction, if that is so."""
        return None

    @property
    def levels(self) -> Sequence[int]:
        """For each feature, its number of category codes, or 0 if it is numeric."""
        return (0,)

    @property
    def codes_by_name(self) -> Mapping[str, int]:
        """A fast path for `encode_value`, if there is one feature: the codes of known strings."""
        return {}

    def get_feature_names(self, column_name: str) -> list[str]:
        return [column_name]

    def get_categories(self, feature_index: int) -> list[str | None] | None:
        """The name of each code (None for missing), or None if the feature is not categorical."""
        return None

    def format_categories(self, feature_index: int) -> list[str | None] | None:
        """`get_categories` for display."""
        return self.get_categories(feature_index)

    def extend(self, data: ColumnData, is_new: NDArray[np.bool_]) -> Self:
        """An encoder that also has codes for the rows `is_new`, or `self` if none is added."""
        return self

"""The encoders of a fitted model's columns, and the mapping between columns and features."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, groupby
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._tables import Table, TableSummary
from .._tables.csv_layout import check_csv_layout
from .._tables.table import label_column_error
from .._tables.user_warnings import warn_user
from .._tables.values import KIND_NAMES, PLAIN_NUMBER_TYPES
from .base import ColumnEncoder
from .blocks import TextField, insert_text_blocks
from .numeric import NumericEncoder, ScalarEncoder
from .registry import build_encoder, load_encoder
from .subject import IntegerSubjectEncoder
from .text import TextEncoder

if TYPE_CHECKING:
    from .._onnx.graph import Graph, Value

#: A column's name, the codes of its strings (None if it is numeric), and its `encode_value`.
type _FieldReader = tuple[str, Mapping[str, int] | None, Callable[[Any], Sequence[float]]]


class Schema:
    """A *column* is the user's. A *feature* is a column of the matrix that the core reads."""

    def __init__(
        self, encoders: list[ColumnEncoder], names: list[str] | None, has_feature_names: bool
    ) -> None:
        self.encoders = encoders
        self.names = names
        #: Whether all column labels were strings, which is scikit-learn's condition for names.
        self.has_feature_names = has_feature_names
        self.levels = [n_codes for encoder in encoders for n_codes in encoder.levels]
        self.is_numeric = all(encoder.is_identity for encoder in encoders)

    @classmethod
    def from_summary(cls, summary: TableSummary, *, one_hot: bool = True) -> Self:
        """With `one_hot`, a column keeps only its most frequent categories.

        Without it, a column keeps all but the rare ones, and an ordered one is encoded as its rank.
        """
        labels = summary.labels
        encoders: list[ColumnEncoder] = [NumericEncoder("number")] * summary.n_columns
        errors = []
        for index, column in sorted(summary.columns.items()):
            try:
                encoders[index] = build_encoder(column, one_hot)
            except ValueError as error:
                errors.append(str(label_column_error(labels, index, error)))
                continue
            if example := column.inferred_type.invalid_example:
                warn_user(
                    f"column {labels[index] if labels else index!r} holds "
                    f"{KIND_NAMES[column.inferred_type.kind]}, and its other values, such as "
                    f"{example!r}, are read as missing",
                )
        if errors:
            advice = "To read a column as categories instead, list it in categorical_features"
            raise ValueError(".\n".join([*errors, advice]))
        check_csv_layout(summary)
        if labels is None:
            return cls(encoders, names=None, has_feature_names=False)
        names = list(map(str, labels))
        _check_distinct(names)
        return cls(encoders, names, all(isinstance(label, str) for label in labels))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        encoders, names = list(map(load_encoder, state["columns"])), state["names"]
        if names is not None:
            names = list(map(str, names))
        n_names = len(set(names or ()))
        if (names is not None or state["has_feature_names"]) and n_names != len(encoders):
            raise ValueError(f"{len(encoders)} columns and {n_names} distinct names do not match")
        return cls(encoders, names, bool(state["has_feature_names"]))

    def export_state(self) -> dict[str, Any]:
        return {
            "columns": [encoder.export_state() for encoder in self.encoders],
            "names": self.names,
            "has_feature_names": self.has_feature_names,
        }

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_field_readers"}

    @property
    def column_names(self) -> list[str]:
        """An array's columns are x0, x1 and so on, as in scikit-learn."""
        return self.names or [f"x{index}" for index in range(len(self.encoders))]

    @cached_property
    def feature_starts(self) -> list[int]:
        """The index of each column's first feature."""
        return [0, *accumulate(len(encoder.levels) for encoder in self.encoders[:-1])]

    def list_features(self) -> list[tuple[int, int]]:
        """For each feature, the index of its column and its index within that column."""
        return [
            (column_index, feature_index)
            for column_index, encoder in enumerate(self.encoders)
            for feature_index in range(len(encoder.levels))
        ]

    def get_feature_names(self) -> list[str]:
        pairs = zip(self.encoders, self.column_names, strict=True)
        return [name for encoder, column in pairs for name in encoder.get_feature_names(column)]

    def sum_by_column(self, values: NDArray[np.float64], axis: int) -> NDArray[np.float64]:
        """Sum `values`, whose `axis` runs over features, within each column."""
        if len(self.levels) == len(self.encoders):
            return values
        return np.add.reduceat(values, self.feature_starts, axis=axis)

    def label_core_error(self, error: ValueError) -> None:
        """Replace the feature index in an error from the core with its column's label."""
        if isinstance(error, _core.ColumnError):
            index = self.list_features()[error.column][0]
            error.args = label_column_error(self.names, index, ValueError(error.cause)).args

    def encode(self, table: Table, estimator_name: str) -> _core.Matrix:
        """The features of `table`, without a copy if possible. Errors name `estimator_name`."""
        if table.records and self.names:
            try:
                return self._encode_records(table.records)
            except KeyError, OverflowError, TypeError, ValueError:
                pass  # The columnar path fills in absent keys, or raises a descriptive error.
        positions = self._match_columns(table, estimator_name)
        if self.is_numeric and table.matrix is not None and isinstance(positions, range):
            return table.matrix
        sparse_positions = table.sparse.positions if table.sparse else ()

        def is_sparse(index: int) -> bool:
            return positions[index] in sparse_positions and self.encoders[index].is_identity

        blocks: list[_core.Block] = []
        for is_sparse_run, indices in groupby(range(len(positions)), is_sparse):
            if table.sparse and is_sparse_run:
                blocks.append(table.sparse.read([positions[index] for index in indices]))
                continue
            for index in indices:
                try:
                    data = table.read_column(positions[index])
                    blocks += self.encoders[index].encode_column(data)
                except (TypeError, ValueError) as error:
                    raise label_column_error(self.names or table.labels, index, error) from None
        return blocks

    def select_columns(self, table: Table, estimator_name: str) -> Table:
        """The fitted columns of `table`, in the fitted order."""
        positions = self._match_columns(table, estimator_name)
        matrix = table.matrix if isinstance(positions, range) else None
        return Table(
            table.n_rows,
            len(positions),
            self.names,
            matrix,
            lambda index: table.read_column(positions[index]),
        )

    @property
    def onnx_opset(self) -> int:
        return max(encoder.onnx_opset for encoder in self.encoders)

    def list_onnx_inputs(self) -> list[tuple[str, type, int, str]]:
        """Each input's name, dtype, width and description: one matrix, or one for each column."""
        if self._has_one_onnx_input:
            return [("X", np.float64, len(self.encoders), "")]
        return [
            (name, encoder.onnx_input.dtype, 1, encoder.onnx_input.description)
            for name, encoder in zip(self.column_names, self.encoders, strict=True)
        ]

    def make_onnx_inputs(self, table: Table, estimator_name: str) -> list[NDArray[Any]]:
        """The arrays of `list_onnx_inputs`."""
        table = self.select_columns(table, estimator_name)
        if self._has_one_onnx_input and self.is_numeric and isinstance(table.matrix, np.ndarray):
            return [np.ascontiguousarray(table.matrix, np.float64)]
        columns = []
        for index, encoder in enumerate(self.encoders):
            try:
                columns.append(encoder.make_onnx_input(table.read_column(index)).reshape(-1, 1))
            except (TypeError, ValueError) as error:
                raise label_column_error(self.names, index, error) from None
        return [np.hstack(columns)] if self._has_one_onnx_input else columns

    @property
    def _has_one_onnx_input(self) -> bool:
        return self.names is None and all(
            isinstance(each, (ScalarEncoder, IntegerSubjectEncoder)) for each in self.encoders
        )

    def add_onnx_nodes(self, graph: Graph, inputs: list[Value]) -> Value:
        """Rows x features, as from `encode`, from the `inputs` of `list_onnx_inputs`."""
        if self.is_numeric:
            return graph.join(inputs)
        if len(inputs) < len(self.encoders):
            inputs = [graph.take(inputs[0], [index]) for index in range(len(self.encoders))]
        pairs = zip(self.encoders, inputs, strict=True)
        return graph.join([encoder.add_onnx_nodes(graph, column) for encoder, column in pairs])

    @cached_property
    def _field_readers(self) -> list[_FieldReader]:
        return [
            (name, None if encoder.is_identity else encoder.codes_by_name, encoder.encode_value)
            for name, encoder in zip(self.names or [], self.encoders, strict=True)
        ]

    @cached_property
    def _text_fields(self) -> list[TextField]:
        fields, n_dense = [], 0
        for name, encoder in zip(self.column_names, self.encoders, strict=True):
            if isinstance(encoder, TextEncoder):
                n_dense += encoder.first_token_index
                fields.append(TextField(name, encoder.vocabulary, n_dense))
            else:
                n_dense += len(encoder.levels)
        return fields

    def _encode_records(self, records: Sequence[Mapping[Any, Any]]) -> _core.Matrix:
        """A few rows, by row. A plain number or a known string needs no function call."""
        rows = []
        for record in records:
            if type(record) is not dict:
                record = dict(record)  # A defaultdict would create absent keys.
            row = []
            for name, codes, encode_value in self._field_readers:
                value = record[name]
                if codes is None and type(value) in PLAIN_NUMBER_TYPES:
                    row.append(value)
                elif codes and type(value) is str and value in codes:
                    row.append(codes[value])
                else:
                    row += encode_value(value)
            rows.append(row)
        dense = np.array(rows, np.float64)
        return insert_text_blocks(dense, self._text_fields, records) if self._text_fields else dense

    def _match_columns(self, table: Table, estimator_name: str) -> Sequence[int]:
        """The position of each fitted column in `table`: by name if both have names."""
        if self.names is not None and table.labels is not None:
            names = list(map(str, table.labels))
            if names == self.names or _are_placeholders(self.names, names):
                return range(len(names))
            return _find_names(self.names, names)
        if not table.has_order:
            raise ValueError(
                f"X has its columns by name only, but {estimator_name} was fitted without "
                "feature names; pass an array"
            )
        if table.n_columns != len(self.encoders):
            raise ValueError(
                f"X has {table.n_columns} features, but {estimator_name} is expecting "
                f"{len(self.encoders)} features as input"
            )
        # These are scikit-learn's messages, which users' warning filters match.
        if self.has_feature_names:
            warn_user(
                f"X does not have valid feature names, but {estimator_name} was fitted with "
                "feature names",
            )
        elif table.labels is not None and all(isinstance(label, str) for label in table.labels):
            warn_user(
                f"X has feature names, but {estimator_name} was fitted without feature names",
            )
        return range(table.n_columns)


def _check_distinct(names: list[str]) -> None:
    if len(set(names)) < len(names):
        raise ValueError(f"X has two columns named {Counter(names).most_common(1)[0][0]!r}")


def _are_placeholders(expected: list[str], actual: list[str]) -> bool:
    """Whether `actual` is `expected` as a named tuple has it, with "_3" for an invalid name."""
    return len(actual) == len(expected) and all(
        found in (name, f"_{index}")
        for index, (name, found) in enumerate(zip(expected, actual, strict=True))
    )


def _find_names(expected: list[str], actual: list[str]) -> list[int]:
    _check_distinct(actual)
    indices = {name: index for index, name in enumerate(actual)}
    if missing := [name for name in expected if name not in indices]:
        known = set(expected)
        extra = [name for name in actual if name not in known]
        suffix = f"; it has {_format_names(extra)}, which the fit did not" if extra else ""
        raise ValueError(f"X lacks columns that the fit had: {_format_names(missing)}{suffix}")
    return [indices[name] for name in expected]


def _format_names(names: list[str]) -> str:
    suffix = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return ", ".join(map(repr, names[:5])) + suffix

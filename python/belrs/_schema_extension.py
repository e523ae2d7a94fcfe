"""Extends a stream's schema: an empty column gets a type, and new categories get codes."""

from . import _core
from ._encoders import Schema
from ._encoders.blocks import index_dense_features
from ._encoders.numeric import EmptyEncoder
from ._encoders.registry import build_encoder
from ._tables import Table
from ._tables.summary import ColumnSummary
from ._tables.table import label_column_error
from ._weights import Weights


def find_extensible_columns(schema: Schema) -> dict[int, int]:
    """The index of each extensible column, and the index of its first feature."""
    starts = enumerate(schema.feature_starts)
    return {index: start for index, start in starts if schema.encoders[index].is_extensible}


def has_unknown_values(matrix: _core.Matrix, columns: dict[int, int]) -> bool:
    """Whether the encoded batch `matrix` has a value without a code in one of `columns`."""
    features = index_dense_features(matrix) if columns else {}
    return not all(features[start].min(initial=0) >= 0 for start in columns.values())


def extend_schema(
    schema: Schema, table: Table, matrix: _core.Matrix, weights: Weights
) -> tuple[Schema, list[int | None]]:
    """`schema` with the new values of `table`, which it encodes as `matrix`; and for each input
    of the network, its previous index, or None if it is new."""
    encoders, names = list(schema.encoders), schema.names
    labels = list(map(str, table.labels)) if names and table.labels is not None else None
    features = index_dense_features(matrix)
    for index, start in find_extensible_columns(schema).items():
        is_new = ~(features[start] >= 0) & (True if weights is None else weights > 0)
        if not is_new.any():
            continue
        data = table.read_column(labels.index(names[index]) if names and labels else index)
        try:
            if isinstance(encoders[index], EmptyEncoder):
                encoders[index] = build_encoder(ColumnSummary.from_data(data, is_new), one_hot=True)
            else:
                encoders[index] = encoders[index].extend(data, is_new)
        except (TypeError, ValueError) as error:
            raise label_column_error(names, index, error) from None
    extended = Schema(encoders, names, schema.has_feature_names)
    previous = {key: index for index, key in enumerate(_list_input_keys(schema))}
    return extended, list(map(previous.get, _list_input_keys(extended)))


def _list_input_keys(schema: Schema) -> list[tuple[int, int, str | None]]:
    return [
        (column_index, feature_index, category)
        for column_index, feature_index in schema.list_features()
        for category in schema.encoders[column_index].get_categories(feature_index) or [""]
    ]

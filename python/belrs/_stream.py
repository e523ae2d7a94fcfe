"""The model of `partial_fit`: a rule's state between batches."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._encoders import Schema
from ._model import Model
from ._model_file import SavedState
from ._schema_extension import extend_schema, find_extensible_columns, has_unknown_values
from ._tables import Table, read_table
from ._vectors import is_dask
from ._weights import Weights

_STATE_ARRAYS = ("inputs", "errors", "totals")


def read_batch_table(X: Any) -> Table:
    if is_dask(X):
        raise TypeError("partial_fit takes one batch in memory; give it each partition in turn")
    return read_table(X)


@dataclass(frozen=True)
class StreamContext:
    """The state that all batches share."""

    estimator_name: str
    schema: Schema
    classes: NDArray[Any]
    seed: int

    @cached_property
    def codes(self) -> dict[Any, int]:
        return {label: code for code, label in enumerate(self.classes.tolist())}

    @cached_property
    def extensible_columns(self) -> dict[int, int]:
        return find_extensible_columns(self.schema)

    @cached_property
    def accepts_arrays(self) -> bool:
        return self.schema.is_numeric and not self.schema.has_feature_names


class StreamModel(Model):
    """Builds the fields of a `Model` on demand, since that is slower than learning one row."""

    context: StreamContext
    stream: _core.Stream

    def __init__(self, context: StreamContext, stream: _core.Stream) -> None:
        attributes = self.__dict__
        attributes["context"], attributes["stream"] = context, stream

    @classmethod
    def resume(cls, model: Model, seed: int, memory: _core.Memory | None = None) -> Self:
        context = StreamContext(
            model.estimator_name, model.schema, cast("NDArray[Any]", model.classes), seed
        )
        return cls(context, _core.Stream.resume(model.network, memory, seed=seed))

    def learn_batch(
        self, rule: _core.Rule, X: Any, codes: Any, weights: Weights = None
    ) -> StreamModel:
        """The model after one more batch, whose labels have these `codes`."""
        context = self.context
        if type(X) is np.ndarray and context.accepts_arrays:
            try:
                return StreamModel(context, self.stream.learn(rule, X, codes, weights))
            except TypeError, ValueError:
                pass  # The general path converts the array, or raises a descriptive error.
        table = read_batch_table(X)
        matrix = context.schema.encode(table, context.estimator_name)
        if table.n_rows != len(codes):
            raise ValueError(
                f"inconsistent numbers of samples: X has {table.n_rows} rows and y has {len(codes)}"
            )
        model = self
        if has_unknown_values(matrix, context.extensible_columns):
            model = self._extend_schema(table, matrix, weights)
        if model is not self:
            matrix = model.schema.encode(table, context.estimator_name)
        try:
            return StreamModel(model.context, model.stream.learn(rule, matrix, codes, weights))
        except ValueError as error:
            context.schema.label_core_error(error)
            raise

    def _extend_schema(self, table: Table, matrix: _core.Matrix, weights: Weights) -> StreamModel:
        schema, sources = extend_schema(self.schema, table, matrix, weights)
        if schema.encoders == self.schema.encoders:
            return self
        stream = self.stream.with_inputs(schema.levels, sources)
        return StreamModel(replace(self.context, schema=schema), stream)

    @property
    def estimator_name(self) -> str:
        return self.context.estimator_name

    @property
    def schema(self) -> Schema:
        return self.context.schema

    @property
    def classes(self) -> NDArray[Any]:
        return self.context.classes

    @cached_property
    def network(self) -> _core.Network:
        return self.stream.network()

    @property
    def importances(self) -> NDArray[np.float64] | None:
        return self.stream.fit().importances

    @property
    def history(self) -> NDArray[np.float64]:
        return self.stream.fit().history

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask's workers only predict, so they get a plain model."""
        return Model, tuple(getattr(self, field.name) for field in fields(Model))

    def export_state(self) -> SavedState:
        header, arrays = super().export_state()
        memory = zip(_STATE_ARRAYS, self.stream.memory(), strict=True)
        arrays |= {f"stream/{name}": array for name, array in memory}
        return SavedState(header | {"stream_seed": self.context.seed}, arrays)


def restore_stream(model: Model, saved: SavedState) -> Model:
    """A loaded model that resumes its stream exactly, if `partial_fit` made it."""
    if "stream_seed" not in saved.fields:
        return model
    inputs, errors, totals = (np.array(saved.arrays[f"stream/{name}"]) for name in _STATE_ARRAYS)
    return StreamModel.resume(model, saved.fields["stream_seed"], (inputs, errors, totals))

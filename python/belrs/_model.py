"""A fitted model: the schema of the columns, the core's network and the class labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from operator import methodcaller
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._cross_validation import CrossValidation, OobPredictions
from ._diagnostics import MAX_COLUMNS, BatchCounts, Diagnostics, Histograms
from ._encoders import Schema
from ._expressions import count_levels, format_expressions, read_expressions
from ._model_file import SavedState
from ._regression_targets import read_offsets
from ._routes import Route, compute_routed_stimuli, export_routes, join_routed_weights, run_routed
from ._tables import read_table

type OutputKind = Literal[
    "winners", "numbers", "quantiles", "probabilities", "sets", "scores", "stimuli"
]

#: A column of fewer categories is unlikely to be an id.
_MIN_ID_LEVELS = 16


class ValidationResult(NamedTuple):
    """The out-of-fold metrics of a fit, and the stacking weight of each base learner."""

    score: float
    loss: float
    learner_weights: dict[str, float]
    #: A regressor's parameter `loss`. Format 2 records none, and had only the squared error.
    loss_name: str

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        weights = {name: float(weight) for name, weight in state["pathway_weights"].items()}
        return cls(
            float(state["score"]),
            float(state["loss"]),
            weights,
            str(state.get("loss_name", "squared_error")),
        )

    def export_state(self) -> dict[str, Any]:
        return {
            "score": self.score,
            "loss": self.loss,
            "loss_name": self.loss_name,
            "pathway_weights": self.learner_weights,
        }


@dataclass(frozen=True)
class Model:
    """All the fitted state. It is immutable, so a refit cannot affect a call in progress."""

    #: The estimator's name, for messages.
    estimator_name: str
    schema: Schema
    network: _core.Network
    #: None for a regressor.
    classes: NDArray[Any] | None
    #: By feature. None if the network computes them on demand, which keeps a fit fast.
    importances: NDArray[np.float64] | None
    history: NDArray[np.float64]
    validation: ValidationResult | None = None
    #: A model from format 1 counts these trees of one split among its units.
    step_units: int = 0
    #: None unless the default trainer fitted at most `MAX_COLUMNS` columns.
    diagnostics: Diagnostics | None = None
    #: The networks that replace `network` for new subjects and new times.
    routes: tuple[Route, ...] = ()
    cv: CrossValidation | None = None
    oob_predictions: OobPredictions | None = None

    def compute_output(
        self, X: Any, kind: OutputKind, n_jobs: int | None, offset: Any = None, **options: Any
    ) -> NDArray[Any]:
        if offset is not None:
            options["offset"] = read_offsets(offset)
        schema = self.schema
        run = partial(self._run_routes, kind) if self.routes else getattr(self.network, kind)
        result: NDArray[Any] | None = None
        if (
            type(X) is np.ndarray
            and schema.is_numeric
            and not (schema.has_feature_names or self.routes)
        ):
            try:  # noqa: SIM105 (suppress takes as long as a small network)
                result = run(X, n_jobs, **options)
            except TypeError, ValueError:
                pass  # The general path converts the array, or raises a descriptive error.
        if result is None:
            table = read_table(X)
            matrix = schema.encode(table, self.estimator_name)
            if table.n_rows > 1 and self.diagnostics is not None:
                histograms = self.diagnostics.histograms
                histograms.warn_if_unseen(schema, table, matrix, self._open_features)
            try:
                result = run(matrix, n_jobs, **options)
            except ValueError as error:
                schema.label_core_error(error)
                raise
        if kind == "winners" and self.classes is not None:
            return np.asarray(self.classes.take(result))
        return result

    @cached_property
    def _open_features(self) -> set[int]:
        """The features in which new values are expected. With `groups`, any may be their id."""
        if self.cv is not None and self.cv.plan == "groups":
            return {index for index, n in enumerate(self.schema.levels) if n >= _MIN_ID_LEVELS}
        return {route.feature for route in self.routes}

    def _run_routes(
        self, method: str, matrix: _core.Matrix, n_jobs: int | None, **options: Any
    ) -> NDArray[Any]:
        if method == "stimuli":
            return compute_routed_stimuli(self.network, self.routes, matrix, n_jobs)
        run = methodcaller(method, matrix, n_jobs, **options)
        return run_routed(self.network, self.routes, matrix, run)

    def get_histograms(self) -> Histograms:
        if self.diagnostics is None:
            raise ValueError(
                f"this {self.estimator_name} has no histograms to measure drift with. Only "
                f"GABELRegressor and the default GABEL record them, for up to {MAX_COLUMNS:,} "
                "columns, and a model file of format 1 or 2 has none"
            )
        return self.diagnostics.histograms

    def count_bins(self, X: Any) -> BatchCounts:
        table = self.schema.select_columns(read_table(X), self.estimator_name)
        matrix = self.schema.encode(table, self.estimator_name)
        return self.get_histograms().count_batch(self.schema, table, matrix)

    def list_constructed_features(self) -> list[str]:
        """The distinct formulas of the default network, then those of the routes."""
        names = self.schema.get_feature_names()
        networks = [self.network, *(route.network for route in self.routes)]
        formulas = (text for each in networks for text in format_expressions(each.state(), names))
        return list(dict.fromkeys(formulas))

    def compute_column_importances(self) -> NDArray[np.float64]:
        stored = self.importances
        importances = self._computed_importances if stored is None else stored
        return self.schema.sum_by_column(importances, axis=0)

    @cached_property
    def _computed_importances(self) -> NDArray[np.float64]:
        return self.network.importances()

    def get_weights(self, name: str) -> NDArray[np.float64]:
        """One of the readout's four arrays; a regressor's is in the units of its targets."""
        return join_routed_weights(name, self._read_weights, self.network, self.routes)

    def _read_weights(self, network: _core.Network, name: str) -> NDArray[np.float64]:
        state = network.state()
        if self.classes is not None:
            return state[name]
        center = state["target_centre"] if name == "amygdala_bias" else 0.0
        return np.asarray(state[name] * state["target_scale"] + center)

    def export_state(self) -> SavedState:
        fields: dict[str, Any] = {"schema": self.schema.export_state()}
        arrays = {f"network/{name}": array for name, array in self.network.state().items()}
        arrays["history"] = self.history
        if (importances := self.importances) is not None:
            arrays["importances"] = importances
        if self.step_units:
            fields["step_units"] = self.step_units
        if self.validation is not None:
            fields["validation"] = self.validation.export_state()
        if self.cv is not None:
            fields["cv"] = self.cv.export_state()
        routes = export_routes(self.routes)
        fields, arrays = fields | routes.fields, arrays | routes.arrays
        if self.diagnostics is not None:
            fields["diagnostics"], histograms = self.diagnostics.export_state()
            arrays |= {f"histograms/{name}": array for name, array in histograms.items()}
        if self.classes is None:
            return SavedState(fields, arrays)
        if self.classes.dtype == object:
            return SavedState(fields | {"classes": self.classes.tolist()}, arrays)
        return SavedState(fields, arrays | {"classes": self.classes})

    @classmethod
    def from_state(cls, estimator_name: str, saved: SavedState, has_classes: bool) -> Self:
        fields, arrays = saved
        schema, state = Schema.from_state(fields["schema"]), saved.get_arrays("network")
        network = _core.Network(state)
        classes = _read_classes(saved) if has_classes else None
        importances = None if "background/cells" in state else arrays["importances"]
        history = arrays["history"]
        if not (
            len(schema.levels) == network.n_columns
            and _are_levels_compatible(schema.levels, state)
            and has_classes == (network.n_classes > 1)
            and (classes is None or classes.shape == (network.n_classes,))
            and (importances is None or importances.shape == (network.n_columns,))
            and history.ndim == 3
        ):
            raise ValueError("its columns, classes and network do not match")
        step_units = int(fields.get("step_units", 0))
        validation = (
            ValidationResult.from_state(fields["validation"]) if "validation" in fields else None
        )
        diagnostics = None
        if "diagnostics" in fields:
            histograms, n_columns = saved.get_arrays("histograms"), len(schema.encoders)
            diagnostics = Diagnostics.from_state(fields["diagnostics"], histograms, n_columns)
        return cls(
            estimator_name,
            schema,
            network,
            classes,
            importances,
            history,
            validation,
            step_units,
            diagnostics,
            routes=tuple(
                Route.from_state(saved, index, network)
                for index in range(len(fields.get("routes", ())))
            ),
            cv=CrossValidation.from_state(fields["cv"]) if "cv" in fields else None,
        )


def list_dense_columns(state: Mapping[str, NDArray[Any]]) -> list[int]:
    """The features that the scaled inputs and the trees read; their indices refer to this list."""
    return list(state.get("dense_columns", range(len(state["levels"]))))


def _are_levels_compatible(n_codes: list[int], state: Mapping[str, NDArray[Any]]) -> bool:
    """A network may have inputs for only the first codes of a categorical feature."""
    n_codes = n_codes + [count_levels(each) for each in read_expressions(state)]
    return all(
        min(n_codes[column], 1) <= n_inputs <= n_codes[column]
        for column, n_inputs in zip(list_dense_columns(state), state["levels"], strict=True)
    )


def _read_classes(saved: SavedState) -> NDArray[Any]:
    fields, arrays = saved
    return np.array(fields["classes"], object) if "classes" in fields else arrays["classes"]

"""The base class of every estimator. Subclasses supply the trainer and the kind of target."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_html_repr
from sklearn.utils.metadata_routing import AutoRequestMixin

from . import _core
from ._diagnostics import Diagnostics, DriftReport, Finding, build_drift_report, warn_about_data
from ._explain import Explanation, explain
from ._extras import require
from ._fold_plans import PlannedFit, Trainer, fit_without_plan
from ._model import Model, OutputKind, ValidationResult
from ._model_file import Savable, SavedState
from ._parameters import RandomState, resolve_n_jobs, resolve_seed
from ._progress import ProgressBar
from ._regression_targets import read_offsets
from ._stimulus_names import build_stimulus_names
from ._summary import ModelSummary, build_summary
from ._tables import ColumnSelector, TypeOverrides, read_table
from ._threads import get_default_thread_count
from ._training_data import DataConfig, EncodedTargets, TrainingData, prepare_in_memory
from ._vectors import RowVectors, get_pandas_index, is_dask, warn_if_index_reordered

if TYPE_CHECKING:
    from onnx import ModelProto


def _check_lazy_vectors(X: Any, vectors: RowVectors) -> None:
    if any(map(is_dask, vectors)):
        from ._dask import check_order

        check_order(X, vectors)


class BELEstimator(Savable, AutoRequestMixin, BaseEstimator, ABC):
    """Fits, scores and saves a network of amygdala and orbitofrontal units."""

    categorical_features: ColumnSelector
    text_features: ColumnSelector
    n_jobs: int | None
    random_state: RandomState
    verbose: bool

    # Request `groups` by default in metadata routing, as scikit-learn's group splitters do.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}
    _supports_dask: ClassVar[bool] = False
    #: All the fitted state. A fit replaces it atomically, and each call reads it once.
    _model: Model | None = None

    @abstractmethod
    def _build_trainer(self) -> Callable[..., _core.Fit]:
        """The core's trainer, with this estimator's own parameters checked and bound."""

    @abstractmethod
    def _get_data_config(self) -> DataConfig:
        """How the table and the targets are read for the trainer."""

    def _get_loss_name(self) -> str:
        return "log_loss"

    def _get_type_overrides(self) -> TypeOverrides:
        return TypeOverrides(self.categorical_features, self.text_features)

    def _prepare_data(self, X: Any, vectors: RowVectors, config: DataConfig) -> TrainingData:
        if not is_dask(X):
            _check_lazy_vectors(X, vectors)
            return prepare_in_memory(X, vectors, config)
        if not self._supports_dask:
            raise TypeError(
                f"{type(self).__name__} learns one row after another, so it cannot fit a Dask "
                "collection; use GABEL, or call compute() first"
            )
        from ._dask import prepare_partitions

        return prepare_partitions(X, vectors, config)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit to a table and its targets. If this fails, any earlier model is unchanged.

        `X` is an array, a sparse matrix, or a pandas, polars or Arrow table, and may have missing
        values. A row whose `sample_weight` is 0 is ignored. Rows with equal `groups`, such as one
        patient's visits, are in the same fold of the internal cross-validation. A suspect column or
        row is reported as a `DataWarning`.
        """
        return self._fit_vectors(X, RowVectors(y, sample_weight, groups))

    def _fit_vectors(self, X: Any, vectors: RowVectors) -> Self:
        exclusions = list[Finding]()
        while True:
            model = self._train_model(X, vectors, exclusions)
            findings = [] if model.diagnostics is None else model.diagnostics.findings
            n_excluded, exclusions = (
                len(exclusions),
                [each for each in findings if each.is_excluded],
            )
            if len(exclusions) == n_excluded:
                break
        for finding in findings:
            warn_about_data(finding.message)
        self._model = model
        return self

    def _train_model(self, X: Any, vectors: RowVectors, exclusions: Sequence[Finding]) -> Model:
        train, n_jobs, name = (
            self._build_trainer(),
            resolve_n_jobs(self.n_jobs),
            type(self).__name__,
        )
        seed = resolve_seed(self.random_state)
        with ProgressBar(name) if self.verbose else nullcontext() as progress:
            config = self._get_data_config()._replace(exclusions=exclusions)
            data = self._prepare_data(X, vectors, config)
            train = partial(train, seed=seed, n_jobs=n_jobs, progress=progress)
            planned = self._fit_networks(
                lambda data, **options: train(data.rows, **options), data, X, vectors
            )
            data, fit = planned.data, planned.hardest
            validation = (
                None
                if fit.validation is None
                else ValidationResult(*fit.validation, self._get_loss_name())
            )
            if progress is not None and validation is not None:
                progress("fitted", 1.0, validation.loss)
        classes = data.classes if is_classifier(self) else None
        diagnostics = None
        if data.get_profile is not None and validation is not None:
            profile, baseline_loss = data.get_profile(), None
            if vectors.offset is None:
                baseline_loss = self._compute_baseline_loss(
                    profile.strided_targets, profile.strided_weights
                )
            diagnostics = Diagnostics.from_profile(
                profile,
                fit,
                exclusions,
                baseline_loss,
                is_squared_error=validation.loss_name == "squared_error",
                can_exclude_rows=not is_dask(X),
            )
        return Model(
            name,
            data.schema,
            data.get_network(planned.default),
            classes,
            fit.importances,
            fit.history,
            validation,
            diagnostics=diagnostics,
            routes=planned.routes,
            cv=planned.cv,
            oob_predictions=planned.get_oob_predictions(),
        )

    def _compute_baseline_loss(self, y: NDArray[Any], weights: NDArray[Any]) -> float | None:
        """The loss of the best constant, if the summary cannot derive it from other fields."""
        return None

    def _fit_networks(
        self, train: Trainer, data: TrainingData, X: Any, vectors: RowVectors
    ) -> PlannedFit:
        return fit_without_plan(train, data)

    def __sklearn_is_fitted__(self) -> bool:
        return self._model is not None

    def _get_model(self) -> Model:
        model = self._model
        if model is None:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first")
        return model

    def _compute_output(self, X: Any, kind: OutputKind, offset: Any = None, **options: Any) -> Any:
        model = self._get_model()
        n_jobs = get_default_thread_count() if self.n_jobs is None else resolve_n_jobs(self.n_jobs)
        if type(X) is not np.ndarray and is_dask(X):
            from ._dask import compute_lazy_output

            compute_output = partial(model.compute_output, kind=kind, **options)
            return compute_lazy_output(compute_output, X, kind, offset)
        if offset is not None:
            vectors = RowVectors(None, offset=offset)
            _check_lazy_vectors(X, vectors)
            warn_if_index_reordered(get_pandas_index(X), vectors)
        return model.compute_output(X, kind, n_jobs, offset, **options)

    def _compute_score(
        self, metric: Callable[..., float], kind: OutputKind, X: Any, vectors: RowVectors
    ) -> float:
        if is_dask(X):
            from ._dask import compute_aligned_predictions

            compute_output = partial(self._get_model().compute_output, kind=kind)
            predicted, vectors = compute_aligned_predictions(compute_output, X, vectors)
        else:
            _check_lazy_vectors(X, vectors)
            predicted = self._compute_output(X, kind, vectors.offset)
            vectors = vectors._replace(offset=None)
            warn_if_index_reordered(get_pandas_index(X), vectors)
        targets = EncodedTargets.read(vectors, self._get_data_config(), None)
        return float(metric(targets.decode_targets(), predicted, sample_weight=targets.weights))

    def explain(self, X: Any) -> Explanation:
        """Each column's contribution to each row's score, in the shape that shap's plots take.

        With `base_values`, a row's `values` add up to `decision_function`, or to a regressor's
        `predict`: to its logarithm for a log link, and without any offset. It needs no training
        rows.
        """
        return explain(self._get_model(), X, resolve_n_jobs(self.n_jobs))

    def get_summary(self) -> ModelSummary:
        """How the columns were read, how the model was validated, and what the checks found."""
        return build_summary(self._get_model())

    def _html_repr(self) -> str:
        """scikit-learn calls this in a notebook. A fitted model shows its summary."""
        html: str = (
            estimator_html_repr(self) if self._model is None else self.get_summary()._repr_html_()
        )
        return html

    def measure_drift(self, X: Any) -> DriftReport:
        """How each column of `X` differs from the training table, by its saved histogram."""
        model = self._get_model()
        histograms = model.get_histograms()
        if is_dask(X):
            from ._dask import count_partition_bins

            counts = count_partition_bins(model.count_bins, X)
        else:
            counts = model.count_bins(X)
        return build_drift_report(histograms, counts, list(model.schema.column_names))

    def stimuli(self, X: Any) -> Any:
        """The matrix S that the weights multiply: the scaled inputs, then any cortex units."""
        return self._compute_output(X, "stimuli")

    def get_stimulus_names(self) -> NDArray[np.object_]:
        """A name for each column of `stimuli(X)`, such as "price" or "color=red"."""
        return build_stimulus_names(self._get_model())

    def to_onnx(self) -> "ModelProto":  # noqa: UP037 (inspect.signature must work without onnx)
        """The model as an ONNX graph, with the outputs "label" and "probabilities" or "prediction".

        `make_onnx_inputs` converts a table to the graph's inputs.
        """
        model = self._get_model()
        require("onnx", "onnx")
        from ._onnx import RouteState, export_model

        routes = [
            RouteState(each.feature, each.edges, each.network.state()) for each in model.routes
        ]
        return export_model(
            model.estimator_name, model.schema, model.network.state(), model.classes, routes
        )

    def make_onnx_inputs(self, X: Any, *, offset: Any = None) -> dict[str, NDArray[Any]]:
        """The inputs of `to_onnx`'s graph for a table in memory, as ONNX Runtime takes them."""
        model = self._get_model()
        require("onnx", "onnx")
        from ._onnx import name_inputs

        table = read_table(X)
        arrays = model.schema.make_onnx_inputs(table, model.estimator_name)
        if (offsets := read_offsets(offset)) is not None or model.network.state().get("has_offset"):
            model.compute_output(X, "numbers", 1, offset)  # Rejects an offset that does not match.
        if offsets is not None:
            arrays = [*arrays, np.broadcast_to(offsets, table.n_rows)[:, None]]
        return name_inputs(
            model.schema,
            arrays,
            has_classes=model.classes is not None,
            has_offset=offsets is not None,
        )

    @property
    def n_features_in_(self) -> int:
        """The number of columns."""
        return len(self._get_model().schema.encoders)

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's fraction of the effect on the scores. They sum to 1."""
        return self._get_model().compute_column_importances()

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The columns' names, after a fit to a data frame whose names are all strings."""
        schema = self._get_model().schema
        if not schema.has_feature_names:
            raise AttributeError(f"This {type(self).__name__} was fitted without feature names")
        return np.array(schema.names, dtype=object)

    @property
    def n_units_(self) -> int:
        """The number of radial units; 0 for a linear network."""
        model = self._get_model()
        return model.network.n_units + model.step_units

    @property
    def amygdala_weights_(self) -> NDArray[np.float64]:
        """Outputs x (stimuli + 1), with the weight of A_th last."""
        return self._get_model().get_weights("amygdala_weights")

    @property
    def amygdala_bias_(self) -> NDArray[np.float64]:
        """One for each output."""
        return self._get_model().get_weights("amygdala_bias")

    @property
    def orbitofrontal_weights_(self) -> NDArray[np.float64]:
        """Outputs x stimuli."""
        return self._get_model().get_weights("orbitofrontal_weights")

    @property
    def orbitofrontal_bias_(self) -> NDArray[np.float64]:
        """One for each output."""
        return self._get_model().get_weights("orbitofrontal_bias")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _export_state(self) -> SavedState:
        return self._get_model().export_state()

    def _restore_state(self, saved: SavedState) -> None:
        self._model = Model.from_state(type(self).__name__, saved, is_classifier(self))

    def __getstate__(self) -> dict[str, Any]:
        """Plain values and arrays, so that skops needs to trust no type but the estimator's."""
        state = dict(super().__getstate__())
        if (model := state.get("_model")) is not None:
            state["_model"] = model.export_state()._asdict()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        saved = state.get("_model")
        super().__setstate__(state | {"_model": None})
        if saved is not None:
            self._restore_state(SavedState(**saved))

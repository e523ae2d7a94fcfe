"""The base class of `GABEL` and `GABELRegressor`."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._base import BELEstimator
from ._cross_validation import CrossValidation, CrossValidationChoice, OobPredictions, check_cv
from ._fold_plans import PlannedFit, Trainer, fit_with_plans
from ._model import ValidationResult
from ._monotonic import MonotonicConstraints, list_feature_directions, resolve_directions
from ._parameters import (
    check_auto_count,
    check_optional_count,
    check_optional_real,
    check_real,
    resolve_n_jobs,
)
from ._token_weights import compute_token_weights
from ._training_data import TrainingData
from ._vectors import RowVectors


class EvolvedEstimator(BELEstimator):
    """The parameters and the fitted attributes of the genetic search."""

    cv: CrossValidationChoice
    effort: float
    n_units: int | Literal["auto"]
    max_constructed_features: int | Literal["auto"]
    population_size: int | None
    n_generations: int | None
    crossover_rate: float | None
    mutation_rate: float | None
    n_iter_no_change: int | None
    monotonic_cst: MonotonicConstraints

    _supports_dask = True

    def _build_search(self, evolve: Any) -> Callable[..., _core.Fit]:
        return partial(
            _core.fit_ga,
            evolve=evolve,
            effort=check_real("effort", self.effort),
            n_units=self._check_n_units(),
            max_constructed_features=check_auto_count(
                "max_constructed_features", self.max_constructed_features
            ),
            population_size=check_optional_count("population_size", self.population_size),
            n_generations=check_optional_count("n_generations", self.n_generations),
            crossover_rate=check_optional_real("crossover_rate", self.crossover_rate),
            mutation_rate=check_optional_real("mutation_rate", self.mutation_rate),
            n_iter_no_change=check_optional_count("n_iter_no_change", self.n_iter_no_change),
        )

    def _fit_networks(
        self, train: Trainer, data: TrainingData, X: Any, vectors: RowVectors
    ) -> PlannedFit:
        check_cv(self.cv)
        directions = resolve_directions(self.monotonic_cst, data.schema, len(data.classes))
        if self._get_data_config().one_hot:
            if directions:
                raise ValueError('monotonic_cst needs evolve="cortex" and n_units other than 0')
            return super()._fit_networks(train, data, X, vectors)

        def train_constrained(data: TrainingData, **options: Any) -> _core.Fit:
            by_feature = list_feature_directions(directions, data.schema) if directions else []
            return train(data, monotonic_directions=by_feature, **options)

        # A constrained column must not choose between networks, or get calendar features.
        return fit_with_plans(train_constrained, data, self.cv, X, vectors, directions.keys())

    def _check_n_units(self) -> int | None:
        return check_auto_count("n_units", self.n_units)

    @property
    def constructed_features_(self) -> list[str]:
        """The formulas that the search added as features, the most useful first."""
        return self._get_model().list_constructed_features()

    def get_token_weights(self, column: str | int, n_tokens: int | None = 20) -> dict[str, Any]:
        """The `n_tokens` tokens of a free-text column that change the score most, largest first.

        Each maps to its change of `decision_function`, or of a regressor's `predict`, in a row
        where nothing else is known. With more than two classes, that is an array.
        """
        n_jobs = resolve_n_jobs(self.n_jobs)
        return compute_token_weights(self._get_model(), column, n_tokens, n_jobs)

    @property
    def fitness_history_(self) -> NDArray[np.float64]:
        """Populations x generations x [best, mean]; lower is better."""
        return self._get_model().history

    @property
    def oob_score_(self) -> float:
        """The out-of-fold accuracy, or a regressor's R2, of the training rows."""
        return self._get_validation().score

    @property
    def oob_loss_(self) -> float:
        """The out-of-fold log loss, or a regressor's RMSE or other `loss`, on `cv_`'s folds."""
        return self._get_validation().loss

    @property
    def cv_(self) -> CrossValidation:
        """The `plan` and the `column` of the folds that `oob_loss_` was measured on."""
        if (cv := self._get_model().cv) is None:
            raise AttributeError(
                f"This {type(self).__name__} has no cv_: the published network holds no rows out, "
                "and a model file of format 1 or 2 does not record its folds"
            )
        return cv

    def _get_oob_predictions(self) -> OobPredictions:
        if (predictions := self._get_model().oob_predictions) is None:
            raise AttributeError(
                f"This {type(self).__name__} has no out-of-fold predictions. Only a default fit to "
                "a table in memory has them, and they are not saved or pickled"
            )
        return predictions

    @property
    def pathway_weights_(self) -> dict[str, float]:
        """The stacking weight of each base learner: "direct", "radial" and "trees"."""
        return dict(self._get_validation().learner_weights)

    def _get_validation(self) -> ValidationResult:
        validation = self._get_model().validation
        if validation is None:
            raise AttributeError(
                f"This {type(self).__name__} has no out-of-fold metrics: the published network "
                "holds no rows out, and a model file of format 1 does not record any"
            )
        return validation

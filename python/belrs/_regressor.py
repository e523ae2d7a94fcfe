"""GA-BEL for numeric targets."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance, r2_score

from . import _core
from ._cross_validation import CrossValidationChoice
from ._evolved import EvolvedEstimator
from ._monotonic import MonotonicConstraints
from ._parameters import RandomState, check_level, check_optional_real, check_real
from ._tables import ColumnSelector
from ._training_data import DataConfig
from ._vectors import RowVectors


class GABELRegressor(RegressorMixin, EvolvedEstimator):
    """The network of `GABEL` with one output, fitted to numbers.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "quantile", "poisson", "gamma", "tweedie"}
        The last three have a log link, and need `y >= 0` (`y > 0` for "gamma").
    quantile : float or None
        The level that "quantile" predicts, above 0 and below 1.
    tweedie_power : float
        The variance power of "tweedie", from 1 (Poisson) to 2 (gamma).
    monotonic_cst : dict by column name, list by column, or None
        1 if the prediction may never fall as the column increases, -1 if it may never rise, and 0
        for no constraint.
    effort, n_units, population_size, n_generations, crossover_rate, mutation_rate, n_iter_no_change
        As for `GABEL` with `evolve="cortex"`, but `n_units` may not be 0.
    max_constructed_features, cv, categorical_features, text_features, n_jobs, random_state, verbose
        As for `GABEL`.
    """

    # An offset has only one use, so metadata routing passes it without a request.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True, "offset": True}
    __metadata_request__predict: ClassVar[dict[str, bool]] = {"offset": True}
    __metadata_request__score: ClassVar[dict[str, bool]] = {"offset": True}

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        quantile: float | None = None,
        tweedie_power: float = 1.5,
        effort: float = 1,
        n_units: int | Literal["auto"] = "auto",
        max_constructed_features: int | Literal["auto"] = "auto",
        population_size: int | None = None,
        n_generations: int | None = None,
        crossover_rate: float | None = None,
        mutation_rate: float | None = None,
        n_iter_no_change: int | None = None,
        cv: CrossValidationChoice = "auto",
        monotonic_cst: MonotonicConstraints = None,
        categorical_features: ColumnSelector = None,
        text_features: ColumnSelector = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.quantile = quantile
        self.tweedie_power = tweedie_power
        self.effort = effort
        self.n_units = n_units
        self.max_constructed_features = max_constructed_features
        self.population_size = population_size
        self.n_generations = n_generations
        self.crossover_rate = crossover_rate
        self.mutation_rate = mutation_rate
        self.n_iter_no_change = n_iter_no_change
        self.cv = cv
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _build_trainer(self) -> Callable[..., _core.Fit]:
        if self._check_n_units() == 0:
            raise ValueError(
                "n_units=0 is the published network, which only classifies; give GABELRegressor "
                "'auto' or a positive number"
            )
        quantile = check_optional_real("quantile", self.quantile)
        loss = (str(self.loss), quantile, check_real("tweedie_power", self.tweedie_power))
        return partial(self._build_search("cortex"), loss=loss)

    def _get_loss_name(self) -> str:
        return str(self.loss)

    def _compute_baseline_loss(self, y: NDArray[Any], weights: NDArray[Any]) -> float | None:
        if self.loss == "squared_error":
            return None
        if self.loss in ("absolute_error", "quantile"):
            level = self.quantile if self.loss == "quantile" and self.quantile else 0.5
            constant = np.quantile(y, level, method="inverted_cdf", weights=weights)
            loss = mean_pinball_loss(
                y, np.full(len(y), constant), sample_weight=weights, alpha=level
            )
            return float(loss if self.loss == "quantile" else 2 * loss)
        if (mean := np.average(y, weights=weights)) <= 0:
            return None  # `y` is a sample, which may have only zeros.
        power = {"poisson": 1, "gamma": 2}.get(self.loss, self.tweedie_power)
        return float(
            mean_tweedie_deviance(y, np.full(len(y), mean), sample_weight=weights, power=power)
        )

    def _get_data_config(self) -> DataConfig:
        return DataConfig(has_classes=False, one_hot=False, overrides=self._get_type_overrides())

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, offset: Any = None
    ) -> Self:
        """As `GABEL.fit`. `offset` is added to each row's score on the link scale.

        With a log link, `offset=np.log(exposure)` makes predictions proportional to the exposure.
        A model that is fitted with an offset requires one to predict.
        """
        return self._fit_vectors(X, RowVectors(y, sample_weight, groups, offset))

    def predict(self, X: Any, *, offset: Any = None) -> Any:
        """Each row's number, in the units of `y`. It is negative only if a training target was."""
        return self._compute_output(X, "numbers", offset)

    def predict_quantiles(self, X: Any, quantiles: Any, *, offset: Any = None) -> Any:
        """Rows x `quantiles`: the quantiles of each row's target, which never cross.

        They come from the out-of-fold residuals of the fit, and a model of their scale.
        """
        levels = [check_level("quantiles", level) for level in np.atleast_1d(quantiles).tolist()]
        return self._compute_output(X, "quantiles", offset, levels=levels)

    def predict_interval(self, X: Any, confidence_level: float = 0.9, *, offset: Any = None) -> Any:
        """Rows x 2: the bounds of a central interval that holds that fraction of new targets."""
        tail = (1 - check_level("confidence_level", confidence_level)) / 2
        return self.predict_quantiles(X, [tail, 1 - tail], offset=offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The coefficient of determination, R2."""
        vectors = RowVectors(y, sample_weight, offset=offset)
        return self._compute_score(r2_score, "numbers", X, vectors)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss in ("poisson", "gamma", "tweedie")
        return tags

    @property
    def oob_prediction_(self) -> NDArray[np.float64]:
        """Each training row's out-of-fold prediction; NaN for a row that was not validated."""
        return self._get_oob_predictions().to_predictions()

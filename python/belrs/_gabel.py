"""GA-BEL: a brain emotional learning network shaped by a genetic algorithm."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from . import _core
from ._classifier import BELClassifier
from ._cross_validation import CrossValidationChoice
from ._evolved import EvolvedEstimator
from ._monotonic import MonotonicConstraints
from ._parameters import RandomState, check_choice, check_level
from ._tables import ColumnSelector
from ._tables.user_warnings import warn_user
from ._training_data import DataConfig
from ._weights import ClassWeight

#: Relative to the squared error of constant outputs. Above this, accuracy tends to fall by five
#: points or more.
_MAX_EXCESS_ERROR = 0.1


def _warn_if_not_converged(train: Callable[..., _core.Fit], *args: Any, **kwargs: Any) -> _core.Fit:
    """Run the unmodified published GA, and warn if its weights are far from the optimum."""
    fit = train(*args, **kwargs)
    if (fit.excess_error or 0) > _MAX_EXCESS_ERROR:
        warn_user(
            'The published GA, evolve="weights", ended far from the minimum of its fitness, so '
            'the model is likely to be poor. Use evolve="swarm" for the same network with a '
            "better search, or the default GABEL()",
            ConvergenceWarning,
        )
    return fit


class GABEL(BELClassifier, EvolvedEstimator):
    """A brain emotional learning classifier shaped by a genetic algorithm.

    Parameters
    ----------
    evolve : {"cortex", "weights", "swarm"}
        "cortex" evolves formulas of the columns and fits a hidden layer. "weights" is the linear
        network and the GA of Mei, Tan and Liu (2017), as published. "swarm" searches for the
        same weights with a GA and a particle swarm, and gets much closer to the optimum.
    effort : float
        Scales the work of "cortex": 10 takes about ten times as long, and 0.3 is a fast, rough fit.
    n_units : "auto" or int
        The number of radial units; "auto" adds units while the validation loss improves. 0 gives
        the published network, solved exactly.
    max_constructed_features : "auto" or int
        The most formulas, such as `debt / income`, that "cortex" adds as features. 0 turns its
        search off.
    population_size, n_generations : int or None
        The size of the search. None is the mode's own default, as for the next three.
    crossover_rate, mutation_rate : float or None
        The probability that a pair is crossed, and that a gene or a formula mutates.
    n_iter_no_change : int or None
        Stop after this many generations without a better individual.
    class_weight : "balanced", dict or None
        Multiplies `sample_weight`. "balanced" gives every class the same total weight.
    cv : "auto", "random" or a scikit-learn splitter
        The internal folds, unless `fit` has `groups`. "auto" detects a time order or repeated
        subjects, and then also trains a network for future times or new subjects.
    monotonic_cst : dict by column name, list by column, or None
        For two classes: 1 if the second's probability may never fall as the column increases, -1
        if it may never rise, and 0 for no constraint.
    categorical_features, text_features : list of names, list of indices, boolean mask or None
        Columns to read as categories, such as integer codes, or as free text. The types of the
        other columns are inferred.
    n_jobs : int or None
        Threads; None is every core that the process may use. The model does not depend on it.
    random_state : int, RandomState, Generator or None
        The only source of randomness.
    verbose : bool
        Show a progress bar, with the best out-of-fold loss so far.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> GABEL(random_state=0).fit(X, y).predict(X[:2])
    array([0, 0])
    """

    def __init__(
        self,
        evolve: Literal["cortex", "weights", "swarm"] = "cortex",
        *,
        effort: float = 1,
        n_units: int | Literal["auto"] = "auto",
        max_constructed_features: int | Literal["auto"] = "auto",
        population_size: int | None = None,
        n_generations: int | None = None,
        crossover_rate: float | None = None,
        mutation_rate: float | None = None,
        n_iter_no_change: int | None = None,
        class_weight: ClassWeight = None,
        cv: CrossValidationChoice = "auto",
        monotonic_cst: MonotonicConstraints = None,
        categorical_features: ColumnSelector = None,
        text_features: ColumnSelector = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.evolve = evolve
        self.effort = effort
        self.n_units = n_units
        self.max_constructed_features = max_constructed_features
        self.population_size = population_size
        self.n_generations = n_generations
        self.crossover_rate = crossover_rate
        self.mutation_rate = mutation_rate
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.cv = cv
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _build_trainer(self) -> Callable[..., _core.Fit]:
        train = self._build_search(
            check_choice("evolve", self.evolve, ("cortex", "weights", "swarm"))
        )
        return partial(_warn_if_not_converged, train) if self.evolve == "weights" else train

    def _get_data_config(self) -> DataConfig:
        is_published = self.evolve != "cortex" or self._check_n_units() == 0
        return super()._get_data_config()._replace(one_hot=is_published)

    def predict_set(self, X: Any, confidence_level: float = 0.9) -> Any:
        """Boolean rows x classes: sets that hold the true class of at least that fraction of rows.

        They are calibrated on the out-of-fold probabilities, and always hold `predict`'s class.
        """
        level = check_level("confidence_level", confidence_level)
        return self._compute_output(X, "sets", confidence_level=level)

    @property
    def oob_decision_function_(self) -> NDArray[np.float64]:
        """Each training row's out-of-fold probabilities; NaN for a row that was not validated."""
        return self._get_oob_predictions().to_probabilities()

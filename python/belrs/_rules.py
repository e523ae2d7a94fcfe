"""BELPR and BELC: linear networks that learn by a rule, one row at a time."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._batches import check_same_classes, create_stream_model, read_batch, try_encode_labels
from ._classifier import BELClassifier
from ._model_file import SavedState
from ._parameters import (
    RandomState,
    check_choice,
    check_count,
    check_optional_real,
    check_real,
    resolve_seed,
)
from ._stream import StreamModel, restore_stream
from ._tables import ColumnSelector
from ._weights import ClassWeight

type Activation = Literal["tanh", "sigmoid", "identity"]
type Thalamic = Literal["max", "min", "mean"]


@lru_cache(typed=True)  # Validation takes as long as learning one row.
def _build_rule(
    name: Literal["belpr", "belc"],
    alpha: Any,
    beta: Any,
    gamma: Any,
    n_epochs: Any,
    activation: Any,
    thalamic: Any,
) -> _core.Rule:
    return _core.Rule(
        name,
        alpha=check_optional_real("alpha", alpha),
        beta=check_optional_real("beta", beta),
        gamma=check_real("gamma", gamma),
        n_epochs=check_count("n_epochs", n_epochs),
        activation=check_choice("activation", activation, ("tanh", "sigmoid", "identity")),
        thalamic=check_choice("thalamic", thalamic, ("max", "min", "mean")),
    )


class RuleClassifier(BELClassifier):
    alpha: float | None
    beta: float | None
    gamma: float
    n_epochs: int
    activation: Activation

    _name: ClassVar[Literal["belpr", "belc"]]

    def _get_rule(self) -> _core.Rule:
        thalamic = getattr(self, "thalamic", "max")
        parameters = (
            self._name,
            self.alpha,
            self.beta,
            self.gamma,
            self.n_epochs,
            self.activation,
            thalamic,
        )
        try:
            return _build_rule(*parameters)
        except TypeError:  # An unhashable parameter; validation raises the descriptive error.
            return _build_rule.__wrapped__(*parameters)

    def _build_trainer(self) -> Callable[..., _core.Fit]:
        return self._get_rule().fit

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch, of any size. If this fails, the model is unchanged.

        It makes one pass over the shuffled batch, and continues from any earlier `fit` or
        `partial_fit`. The first call needs `classes`: every label that can occur. The columns'
        ranges and categories are extended with each batch.
        """
        rule, model = self._get_rule(), self._model
        if model is None:
            name, seed = type(self).__name__, resolve_seed(self.random_state)
            overrides = self._get_type_overrides()
            model = create_stream_model(name, X, classes, sample_weight, overrides, seed)
        else:
            if type(model) is not StreamModel:
                model = StreamModel.resume(model, resolve_seed(self.random_state))
            if classes is not None:
                check_same_classes(model.context, classes)
        is_unweighted = sample_weight is None and self.class_weight is None
        if is_unweighted and (codes := try_encode_labels(model.context, y)):
            self._model = model.learn_batch(rule, X, codes)
        else:
            batch = read_batch(model.context, X, y, sample_weight, self.class_weight)
            self._model = model.learn_batch(rule, X, *batch)
        return self

    @property
    def loss_curve_(self) -> NDArray[np.float64]:
        """Classes x epochs: the mean squared error on the training rows.

        After `partial_fit` it has one column: the error on about the last thousand rows, each
        scored just before it was learned.
        """
        return self._get_model().history[:, :, 0]

    def _restore_state(self, saved: SavedState) -> None:
        super()._restore_state(saved)
        self._model = restore_stream(self._get_model(), saved)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # the rules have no biases
        return tags


class BELPR(RuleClassifier):
    """Lotfi and Akbarzadeh's brain emotional learning pattern recognizer.

    Parameters
    ----------
    alpha, beta : float or None
        The amygdala's and the orbitofrontal cortex's learning rates. None is 0.02 and 0.01,
        times min(1, 64 / (inputs + 1)) so that wide tables stay stable.
    gamma : float
        The decay of the amygdala's weights at each row.
    n_epochs : int
        Passes over the shuffled rows.
    activation : {"tanh", "sigmoid", "identity"}
        Applied to the output while learning. "sigmoid" is the bipolar one.
    class_weight, categorical_features, text_features, n_jobs, random_state, verbose
        As for `GABEL`.
    """

    _name = "belpr"

    def __init__(
        self,
        *,
        alpha: float | None = None,
        beta: float | None = None,
        gamma: float = 0.001,
        n_epochs: int = 100,
        activation: Activation = "tanh",
        class_weight: ClassWeight = None,
        categorical_features: ColumnSelector = None,
        text_features: ColumnSelector = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.gamma = gamma
        self.n_epochs = n_epochs
        self.activation = activation
        self.class_weight = class_weight
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose


class BELC(RuleClassifier):
    """Hadi, Shokri and Sojodishijani's brain emotional learning classifier.

    After each epoch the weights are pulled toward the best so far, and the best are the model.
    `partial_fit` has no epochs to compare, so it goes without that pull.

    Parameters
    ----------
    alpha, beta, gamma, n_epochs, activation
        As for `BELPR`, but without decay by default, as published.
    thalamic : {"max", "min", "mean"}
        How the thalamus aggregates the inputs for the amygdala.
    class_weight, categorical_features, text_features, n_jobs, random_state, verbose
        As for `GABEL`.
    """

    _name = "belc"

    def __init__(
        self,
        *,
        alpha: float | None = None,
        beta: float | None = None,
        gamma: float = 0.0,
        n_epochs: int = 100,
        activation: Activation = "tanh",
        thalamic: Thalamic = "max",
        class_weight: ClassWeight = None,
        categorical_features: ColumnSelector = None,
        text_features: ColumnSelector = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.gamma = gamma
        self.n_epochs = n_epochs
        self.activation = activation
        self.thalamic = thalamic
        self.class_weight = class_weight
        self.categorical_features = categorical_features
        self.text_features = text_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

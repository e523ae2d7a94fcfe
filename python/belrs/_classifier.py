"""The base class of the classifiers."""

from typing import Any, cast

from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from ._base import BELEstimator
from ._training_data import DataConfig
from ._vectors import RowVectors
from ._weights import ClassWeight


class BELClassifier(ClassifierMixin, BELEstimator):
    """A network with one amygdala and one orbitofrontal unit for each class."""

    class_weight: ClassWeight

    def _get_data_config(self) -> DataConfig:
        return DataConfig(
            has_classes=True, class_weight=self.class_weight, overrides=self._get_type_overrides()
        )

    def predict(self, X: Any) -> Any:
        """Each row's label: the class with the largest output."""
        return self._compute_output(X, "winners")

    def predict_proba(self, X: Any) -> Any:
        """Calibrated probabilities, rows x classes. The largest is always `predict`'s class."""
        return self._compute_output(X, "probabilities")

    def decision_function(self, X: Any) -> Any:
        """The outputs E, rows x classes; for two classes, the second's minus the first's."""
        scores = self._compute_output(X, "scores")
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        return self._compute_score(accuracy_score, "winners", X, RowVectors(y, sample_weight))

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, sorted."""
        return cast("NDArray[Any]", self._get_model().classes)

"""The estimator from images to expressions."""

import os
from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.validation import check_is_fitted

from belrs._gabel import GABEL
from belrs._groups import read_groups
from belrs._model_file import Savable, SavedState
from belrs._parameters import RandomState
from belrs._weights import ClassWeight
from belrs.faces._alignment import TEMPLATE_SHAPE
from belrs.faces._features import PatchFeatures, set_image_input_tags
from belrs.faces._images import AnyImage, list_images
from belrs.faces._patches import N_FEATURES
from belrs.faces._recognition import Face, FaceRecognizer, Frame
from belrs.faces._video import open_video


class ExpressionClassifier(Savable, ClassifierMixin, AutoRequestMixin, BaseEstimator):
    """`PatchFeatures`, then `GABEL`, over a list of image paths or arrays.

    `patches_per_pair` and `detect` are `PatchFeatures`'s parameters, and the others `GABEL`'s.
    An image that cannot be read or shows no face raises `PictureError`.

    Attributes
    ----------
    classes_ : the labels, in the order of `predict_proba`'s columns.
    features_ : the fitted `PatchFeatures`.
    classifier_ : the fitted `GABEL`.
    """

    classes_: NDArray[Any]
    features_: PatchFeatures
    classifier_: GABEL

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(
        self,
        *,
        patches_per_pair: int = 6,
        detect: bool = True,
        class_weight: ClassWeight = None,
        n_jobs: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.patches_per_pair = patches_per_pair
        self.detect = detect
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self, X: Iterable[AnyImage], y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Fit to images and their labels. If this fails, the previous fit is unchanged.

        `groups` has each image's subject, so that `GABEL` validates on unseen subjects.
        """
        images = list_images(X)
        read_groups(groups, len(images))  # Validate before the slow face detection.
        features = self._make_features()
        classifier = GABEL(
            class_weight=self.class_weight, n_jobs=self.n_jobs, random_state=self.random_state
        )
        classifier.fit(features.fit_transform(images, y, sample_weight), y, sample_weight, groups)
        self._set_fitted_state(features, classifier)
        return self

    def predict(self, X: Iterable[AnyImage]) -> Any:
        """Each image's label."""
        features, classifier = self._get_fitted_steps()
        return classifier.predict(features.transform(X))

    def predict_proba(self, X: Iterable[AnyImage]) -> Any:
        """Probabilities, images x classes. The largest is always `predict`'s class."""
        features, classifier = self._get_fitted_steps()
        return classifier.predict_proba(features.transform(X))

    def decision_function(self, X: Iterable[AnyImage]) -> Any:
        """The network's outputs; for two classes, the second minus the first."""
        features, classifier = self._get_fitted_steps()
        return classifier.decision_function(features.transform(X))

    def read_faces(self, pictures: Iterable[AnyImage]) -> list[list[Face]]:
        """Each image's faces, largest first; an empty list if it shows none."""
        return FaceRecognizer(*self._get_fitted_steps()).read_images(list_images(pictures))

    def read_video(
        self, path: str | os.PathLike[str], *, thorough: bool = False
    ) -> Iterator[Frame]:
        """Yield the time and the faces of each frame of a video file.

        A face keeps its number from frame to frame, and its label is smoothed. Unless `thorough`,
        detection runs less often for tilted faces and for those much smaller than the tracked ones.
        """
        return FaceRecognizer(*self._get_fitted_steps()).read_frames(open_video(path), thorough)

    def _make_features(self) -> PatchFeatures:
        return PatchFeatures(
            patches_per_pair=self.patches_per_pair, detect=self.detect, n_jobs=self.n_jobs
        )

    def _set_fitted_state(self, features: PatchFeatures, classifier: GABEL) -> None:
        self.__dict__.update(
            features_=features, classifier_=classifier, classes_=classifier.classes_
        )

    def _get_fitted_steps(self) -> tuple[PatchFeatures, GABEL]:
        """Both steps from the same fit, even if another thread is refitting."""
        check_is_fitted(self)
        fitted = copy(self)
        # `detect` and `n_jobs` may have been set since the fit.
        features = copy(fitted.features_)
        features.detect, features.n_jobs = self.detect, self.n_jobs
        return features, fitted.classifier_

    def __sklearn_tags__(self) -> Any:
        return set_image_input_tags(super().__sklearn_tags__())

    def _export_state(self) -> SavedState:
        features, classifier = self._get_fitted_steps()
        get_class_index = classifier.classes_.tolist().index
        salient = [
            [get_class_index(first), get_class_index(second), names]
            for (first, second), names in features.salient_patches_.items()
        ]
        saved = SavedState({"salient_patches": salient}, {"template": features.template_})
        return saved.add_nested("classifier", classifier)

    def _restore_state(self, saved: SavedState) -> None:
        classifier, template = saved.restore_nested("classifier", GABEL), saved.arrays["template"]
        labels, features = classifier.classes_.tolist(), self._make_features()
        salient = {(labels[a], labels[b]): best for a, b, best in saved.fields["salient_patches"]}
        features._set_fitted_state(template, salient)
        if not (
            template.shape == TEMPLATE_SHAPE
            and template.dtype == np.float32
            and np.isfinite(template).all()
            and classifier.n_features_in_ == len(features.patches_) * N_FEATURES
        ):
            raise ValueError(f"template {template.shape}, patches and network do not match")
        self._set_fitted_state(features, classifier)

"""The transformer from images to the histograms of their salient patches."""

from collections.abc import Iterable
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from belrs._labels import read_labels
from belrs._parameters import check_count
from belrs._weights import read_weights
from belrs.faces._alignment import Edges, align_to_template, extract_template
from belrs.faces._batch import map_faces, map_threads
from belrs.faces._geometry import Pyramid, Square
from belrs.faces._images import AnyImage, list_images
from belrs.faces._patches import N_FEATURES, PATCHES, SIDE, compute_histograms
from belrs.faces._salience import select_salient_patches

HEAD_SIDE = 144  # a face plus an alignment margin: the only part of an image that `fit` retains
MAX_TEMPLATE_FACES = 300
TEMPLATE_ITERATIONS = 3


class PatchFeatures(TransformerMixin, BaseEstimator):
    """LBP histograms of the salient patches of each image's largest face.

    Parameters
    ----------
    patches_per_pair : how many patches each pair of classes keeps.
    detect : False skips detection; each image must then be one cropped face.
    n_jobs : threads; None is every core that this process may use.

    Attributes
    ----------
    patches_ : the names of the kept patches, in the order of the columns.
    salient_patches_ : for each pair of labels, the names of its patches, best first.
    template_ : the training faces' mean edges, to which every face is aligned.
    """

    patches_: list[str]
    salient_patches_: dict[tuple[Any, Any], list[str]]
    template_: Edges

    def __init__(
        self, *, patches_per_pair: int = 6, detect: bool = True, n_jobs: int | None = None
    ) -> None:
        self.patches_per_pair = patches_per_pair
        self.detect = detect
        self.n_jobs = n_jobs

    def fit(self, X: Iterable[AnyImage], y: Any = None, sample_weight: Any = None) -> Self:
        """Learn the template and choose the patches. Without labels, every patch is kept.

        Images whose `sample_weight` is 0 are ignored; the others have equal weight.
        """
        self.fit_transform(X, y, sample_weight)
        return self

    def fit_transform(
        self, X: Iterable[AnyImage], y: Any = None, sample_weight: Any = None
    ) -> NDArray[np.float32]:
        """`fit` and `transform`, reading each image once."""
        if check_count("patches_per_pair", self.patches_per_pair) < 1:
            raise ValueError(f"patches_per_pair must be at least 1, got {self.patches_per_pair!r}")
        if not isinstance(self.detect, bool | np.bool_):
            raise ValueError(f"detect must be True or False, got {self.detect!r}")
        images = list_images(X)
        classes, codes = read_labels([0] * len(images) if y is None else y)
        if len(codes) != len(images):
            raise ValueError(f"X has {len(images)} images and y has {len(codes)} labels")
        weights = read_weights(sample_weight, len(images))
        used = np.arange(len(images)) if weights is None else np.flatnonzero(weights)
        if not len(used):
            raise ValueError(f"sample_weight is zero for all {len(images)} images")

        heads = map_faces(crop_head, images, detect=self.detect, n_jobs=self.n_jobs)
        template = _learn_template([heads[i] for i in used], self.n_jobs)
        describe_head = partial(_describe_head, template=template)
        histograms = np.array(map_threads(describe_head, heads, self.n_jobs))
        salient = select_salient_patches(histograms[used], codes[used], self.patches_per_pair)
        labels, names = classes.tolist(), list(PATCHES)
        self._set_fitted_state(
            template,
            {(labels[a], labels[b]): [names[i] for i in best] for (a, b), best in salient.items()},
        )
        return self._select_patches(histograms)

    def _set_fitted_state(self, template: Edges, salient: dict[tuple[Any, Any], list[str]]) -> None:
        selected = set().union(*salient.values()) or PATCHES
        patches = [name for name in PATCHES if name in selected]
        self.__dict__.update(template_=template, salient_patches_=salient, patches_=patches)

    def transform(self, X: Iterable[AnyImage]) -> NDArray[np.float32]:
        """Images x features."""
        check_is_fitted(self)
        fitted = copy(self)  # Another thread may refit meanwhile.
        images = list_images(X)
        rows = map_faces(fitted._describe_face, images, detect=self.detect, n_jobs=self.n_jobs)
        return np.array(rows)

    def _describe_face(self, image: Pyramid, face: Square) -> NDArray[np.float32]:
        return self._extract_features(crop_head(image, face))

    def _extract_features(self, head: Pyramid) -> NDArray[np.float32]:
        return self._select_patches(_describe_head(head, self.template_))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Each column's patch, and its index within the patch."""
        check_is_fitted(self)
        names = [f"{name} {i}" for name in self.patches_ for i in range(N_FEATURES)]
        return np.array(names, object)

    def _select_patches(self, histograms: NDArray[np.float32]) -> NDArray[np.float32]:
        selected = histograms[..., [name in self.patches_ for name in PATCHES], :]
        return selected.reshape(*selected.shape[:-2], -1)

    def __sklearn_tags__(self) -> Any:
        return set_image_input_tags(super().__sklearn_tags__())

    # skops, which MLflow saves with, cannot write a dict whose keys are pairs.
    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "salient_patches_" in state:
            state["salient_patches_"] = list(state["salient_patches_"].items())
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(dict(state))
        if "salient_patches_" in state:
            self.salient_patches_ = dict(state["salient_patches_"])


def set_image_input_tags(tags: Any) -> Any:
    tags.input_tags.two_d_array = False
    tags.input_tags.one_d_array = tags.input_tags.three_d_array = tags.input_tags.string = True
    return tags


def crop_head(image: Pyramid, face: Square) -> Pyramid:
    return Pyramid(image.crop(face.transform(side=HEAD_SIDE / SIDE), HEAD_SIDE))


def _align_head(head: Pyramid, template: Edges) -> Square:
    return align_to_template(head, head.get_center_square(SIDE), template)


def _describe_head(head: Pyramid, template: Edges) -> NDArray[np.float32]:
    return compute_histograms(head.crop(_align_head(head, template), SIDE))


def _learn_template(heads: list[Pyramid], n_jobs: int | None) -> Edges:
    """Iteratively average the faces and align them to the average."""
    heads = heads[:: -(-len(heads) // MAX_TEMPLATE_FACES)]
    edges = [extract_template(head, head.get_center_square(SIDE)) for head in heads]
    for _ in range(TEMPLATE_ITERATIONS):
        boxes = map_threads(partial(_align_head, template=np.mean(edges, axis=0)), heads, n_jobs)
        edges = list(map(extract_template, heads, boxes, strict=True))
    return np.asarray(np.mean(edges, axis=0))

"""The arguments of `partial_fit`, by scikit-learn's conventions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._encoders import Schema
from ._labels import read_labels, warn_if_label_missing, warn_if_labels_similar
from ._stream import StreamContext, StreamModel, read_batch_table
from ._tables import TableSummary, TypeOverrides
from ._training_data import DataConfig, EncodedTargets
from ._vectors import RowVectors, get_pandas_index, warn_if_index_reordered
from ._weights import ClassCounts, ClassWeight, Weighting, Weights, read_weights

#: Up to this many labels, scalar lookups are faster than a vectorized one.
_MAX_SCALAR_LOOKUPS = 64


def _read_classes(classes: Any) -> NDArray[Any]:
    is_unordered = isinstance(classes, (set, frozenset))
    try:
        return read_labels(list(classes) if is_unordered else classes)[0]
    except (TypeError, ValueError) as error:
        raise ValueError(f"classes must list every label that y can hold: {error}") from None


def create_stream_model(
    estimator_name: str,
    X: Any,
    classes: Any,
    sample_weight: Any,
    overrides: TypeOverrides,
    seed: int,
) -> StreamModel:
    """An untrained model with the columns of the first batch."""
    if classes is None:
        raise ValueError("classes must be passed on the first call to partial_fit.")
    labels = _read_classes(classes)
    warn_if_label_missing(labels)
    warn_if_labels_similar(labels)
    table = read_batch_table(X)
    summary = TableSummary.from_table(table, read_weights(sample_weight, table.n_rows), overrides)
    schema = Schema.from_summary(summary)
    stream = _core.Stream(schema.levels, n_classes=len(labels), seed=seed)
    return StreamModel(StreamContext(estimator_name, schema, labels, seed), stream)


def check_same_classes(context: StreamContext, classes: Any) -> None:
    known, actual = (
        list(context.codes),
        classes.tolist() if type(classes) is np.ndarray else classes,
    )
    if not (type(actual) is list and actual == known) and _read_classes(classes).tolist() != known:
        raise ValueError(f"classes={classes!r} is not the same as the model's, {known!r}")


def try_encode_labels(context: StreamContext, y: Any) -> list[int] | None:
    """The codes of a few known labels, or None if `y` needs `read_batch`."""
    labels = y.tolist() if type(y) is np.ndarray and y.size <= _MAX_SCALAR_LOOKUPS else y
    if type(labels) is not list:
        return None
    try:
        codes = context.codes
        return [codes[labels[0]]] if len(labels) == 1 else [codes[label] for label in labels]
    except KeyError, TypeError:
        return None


def read_batch(
    context: StreamContext, X: Any, y: Any, sample_weight: Any, class_weight: ClassWeight
) -> tuple[NDArray[np.uint32], Weights]:
    """Each row's index into the model's classes, and its weight."""
    vectors = RowVectors(y, sample_weight)
    targets = EncodedTargets.read(vectors, DataConfig(has_classes=True), None)
    if not len(targets.codes):
        raise ValueError("y has 0 sample(s) while a minimum of 1 is required.")
    warn_if_index_reordered(get_pandas_index(X), vectors)
    labels = targets.classes.tolist()
    if unknown := [label for label in labels if label not in context.codes]:
        raise ValueError(
            f"y has the label {unknown[0]!r}, which is not among the model's classes; pass every "
            "label as classes in the first call to partial_fit"
        )
    codes = np.array([context.codes[label] for label in labels], np.uint32)[targets.codes]
    weights = None if targets.weights is None else np.ascontiguousarray(targets.weights)
    if class_weight is None:
        return codes, weights
    if isinstance(class_weight, str) and class_weight == "balanced":
        raise ValueError(
            "class_weight 'balanced' is not supported for partial_fit, since a batch does not show "
            "each class's frequency; pass a dict, as from sklearn.utils.compute_class_weight"
        )
    ones = np.ones(len(context.classes))
    weighting = Weighting(ClassCounts(context.classes, ones, ones), class_weight)
    return codes, weighting.apply(codes, weights)[1]

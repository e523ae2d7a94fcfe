"""Combines sample weights and class weights into one weight for each row."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ._parameters import check_real

type ClassWeight = Literal["balanced"] | Mapping[Any, float] | None
type Weights = NDArray[np.float64] | None


def read_weights(sample_weight: Any, n_rows: int) -> Weights:
    if sample_weight is None:
        return None
    try:
        weights = np.ma.asarray(sample_weight, dtype=np.float64).filled(np.nan)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"sample_weight must hold numbers: {error}") from None
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(f"sample_weight has shape {weights.shape}, but y has {n_rows} rows")
    if n_rows and not 0 <= weights.min() <= weights.max() < np.inf:
        row = np.argmin((weights >= 0) & (weights < np.inf))
        raise ValueError(
            "sample_weight must be finite and not negative, with none missing; "
            f"row {row} has {weights.flat[row]}"
        )
    return np.broadcast_to(weights, n_rows)


class ClassCounts(NamedTuple):
    """Each class's count of rows with positive weight, and their total weight."""

    classes: NDArray[Any]
    rows: NDArray[Any]
    totals: NDArray[Any]

    @classmethod
    def from_codes(cls, classes: NDArray[Any], codes: NDArray[np.uint32], weights: Weights) -> Self:
        totals = np.bincount(codes, weights, len(classes))
        rows = totals if weights is None else np.bincount(codes[weights > 0], None, len(classes))
        return cls(classes, rows, totals)

    def merge(self, other: Self) -> Self:
        # An empty partition's labels may have any dtype.
        if not (len(self.classes) and len(other.classes)):
            return self if len(self.classes) else other
        classes, indices = np.unique(np.hstack([self.classes, other.classes]), return_inverse=True)
        rows = np.bincount(indices, np.hstack([self.rows, other.rows])).astype(np.int64)
        return type(self)(
            classes, rows, np.bincount(indices, np.hstack([self.totals, other.totals]))
        )


class Weighting:
    """The classes that a fit includes, and the weight factor of each."""

    def __init__(self, counts: ClassCounts, class_weight: ClassWeight) -> None:
        factors = _compute_class_factors(counts, class_weight)
        #: The classes that have a row of positive weight.
        self.present: NDArray[np.bool_] = (counts.rows > 0) & (factors > 0)
        self.class_rows: list[int] = counts.rows[self.present].tolist()
        if len(counts.classes) == 1 and not self.class_rows:
            raise ValueError("every sample_weight is zero; a fit needs a row of positive weight")
        if len(self.class_rows) < min(2, len(counts.classes)):
            raise ValueError(
                f"the weights are zero in {'all but one' if self.class_rows else 'every'} class; "
                "a fit needs two or more classes"
            )
        with np.errstate(all="ignore"):
            factors = factors / factors[self.present].max()
            mean = factors[self.present] @ counts.totals[self.present] / sum(self.class_rows)
            self._scales = np.where(self.present, factors / mean, 0.0)
            #: Each class's total weight, up to a common factor.
            self.class_weights = self._scales * counts.totals
        if not (np.isfinite(self._scales).all() and self._scales[self.present].all()):
            raise ValueError(
                "the weights are too large or too small to add up; rescale sample_weight and "
                f"class_weight (the class totals of sample_weight are {counts.totals})"
            )

    def get_unit_weights(self) -> list[float]:
        """For each present class, what `apply` makes of a sample weight of 1."""
        return list(self._scales[self.present])

    def apply(
        self, codes: NDArray[np.uint32], weights: Weights
    ) -> tuple[NDArray[np.uint32], Weights]:
        """Labels numbered among the present classes, and weights that average 1 where positive."""
        scaled = self._scales[codes]
        if weights is not None:
            scaled *= weights
        if not self.present.all():
            codes = (self.present.cumsum() - self.present).astype(np.uint32)[codes]
        return codes, scaled


def _compute_class_factors(counts: ClassCounts, class_weight: ClassWeight) -> NDArray[np.float64]:
    if class_weight is None:
        return np.ones(len(counts.classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        with np.errstate(all="ignore"):
            return np.asarray(np.where(counts.rows > 0, counts.totals.max() / counts.totals, 0.0))
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, got {class_weight!r}")
    labels = counts.classes.tolist()
    # A fold may lack a class, so an unknown key is an error only if some label has no key.
    if (unknown := set(class_weight) - set(labels)) and not set(labels) <= set(class_weight):
        raise ValueError(f"class_weight names {unknown.pop()!r}, which is not a label in y")
    factors = np.array(
        [check_real("each class_weight", class_weight.get(label, 1)) for label in labels]
    )
    if not 0 <= factors.min() <= factors.max() < np.inf:
        raise ValueError(f"class_weight must be finite and not negative, got {class_weight!r}")
    return factors

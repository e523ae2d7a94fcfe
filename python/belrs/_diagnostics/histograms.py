"""Coarse histograms of the training columns, and the counts of a later table in their bins."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._encoders import Schema
from .._tables import Table
from .._tables.column_data import ColumnData, DictionaryData
from .._tables.summary import MIN_CATEGORY_ROWS
from .checks import warn_about_data
from .columns import ColumnMatrix
from .profile import TableProfile

#: Deciles, as is usual for the population stability index.
_N_EDGES = 9
#: A bin for each edge, the bins around them, and one for missing values.
_N_BINS = 2 * _N_EDGES + 2
#: Each saved array's shape, after its first axis.
_SAVED_SHAPES: dict[str, list[int]] = {
    "ranges": [2],
    "n_categories": [],
    "unseen_rates": [],
    "edges": [_N_EDGES],
    "counts": [_N_BINS],
}
#: Edges are at least this many rows apart, so that they do not reveal a small table's values.
_MIN_BIN_ROWS = 5
#: A category with fewer rows shares a bin, since its count overstates its frequency.
_MIN_CATEGORY_BIN_ROWS = 10
#: A smaller batch is not checked for unseen categories, so serving a few rows costs nothing.
_MIN_CHECKED_ROWS = 20
#: `predict` warns above the first fraction of unseen values if training expects below the second.
_MIN_UNSEEN_FRACTION, _MAX_EXPECTED_UNSEEN_FRACTION = 0.9, 0.05


class BatchCounts(NamedTuple):
    """The counts of a table or a partition, by column."""

    bins: NDArray[np.int64]
    #: Unseen categories, or numbers outside the training range.
    unseen: NDArray[np.int64]

    def merge(self, other: Self) -> Self:
        return type(self)(self.bins + other.bins, self.unseen + other.unseen)


class Bins(NamedTuple):
    #: Columns x deciles, or the codes of the most frequent categories.
    edges: NDArray[np.float64]
    counts: NDArray[Any]


@dataclass(eq=False)
class Histograms:
    """The first axis of each array is the columns."""

    #: The minimum and the maximum.
    ranges: NDArray[np.float64]
    #: -1 for a numeric column.
    n_categories: NDArray[np.int64]
    #: The fraction of unseen values that new rows from the same distribution would have, or more.
    unseen_rates: NDArray[np.float64]
    #: Computed on first use, which keeps a small fit fast.
    _bins: Bins | Callable[[], Bins]

    @classmethod
    def from_profile(cls, profile: TableProfile) -> Self:
        n_rows, ranges = int(profile.plan.class_rows.sum()), profile.ranges.T
        rates = np.full(len(ranges), 2 / (n_rows + 1))
        for index, counts in profile.category_counts.items():
            # Good and Turing's estimate: the rows whose value would be no category without them.
            by_category = counts[1:-1]
            rates[index] = (counts[0] + by_category @ (by_category <= MIN_CATEGORY_ROWS)) / n_rows
        # Each column is sorted on its own, so that the model holds no row.
        sample = profile.sample.compress(profile.is_uniform, axis=1)
        sample.sort(axis=1)
        compute_bins = partial(_compute_bins, sample, ranges, profile.category_counts)
        return cls(ranges, np.array(profile.plan.n_categories, np.int64), rates, compute_bins)

    @classmethod
    def from_state(cls, arrays: Mapping[str, NDArray[Any]], n_columns: int) -> Self:
        for name, shape in _SAVED_SHAPES.items():
            if arrays[name].shape != (n_columns, *shape):
                raise ValueError(f"histograms/{name} has the wrong shape, {arrays[name].shape}")
        bins = Bins(arrays["edges"], arrays["counts"])
        return cls(arrays["ranges"], arrays["n_categories"], arrays["unseen_rates"], bins)

    def export_state(self) -> dict[str, NDArray[Any]]:
        edges, counts = self.get_bins()
        return {
            "ranges": self.ranges,
            "n_categories": self.n_categories,
            "unseen_rates": self.unseen_rates,
            "edges": edges,
            "counts": counts.astype(np.min_scalar_type(counts.max())),
        }

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask's workers get the bins, and not the sample."""
        return type(self), (self.ranges, self.n_categories, self.unseen_rates, self.get_bins())

    def get_bins(self) -> Bins:
        if callable(bins := self._bins):
            bins = self._bins = bins()
        return bins

    def list_constant_columns(self) -> list[int]:
        """The columns that had one value, and no missing value."""
        has_missing = self.get_bins().counts[:, -1] > 0
        return np.flatnonzero((self.ranges[:, 0] == self.ranges[:, 1]) & ~has_missing).tolist()

    def count_batch(self, schema: Schema, table: Table, matrix: _core.Matrix) -> BatchCounts:
        """`table` has the fitted columns in order, and `matrix` is its encoding."""
        columns, n_columns = ColumnMatrix(matrix, schema), len(self.ranges)
        bins, unseen = np.zeros((n_columns, _N_BINS), np.int64), np.zeros(n_columns, np.int64)
        edges = self.get_bins().edges
        thresholds = _compute_thresholds(edges, self.ranges)
        lows, highs = (self.ranges + _compute_tolerances(self.ranges, self.ranges) * [-1, 1]).T
        for index, n_categories in enumerate(self.n_categories.tolist()):
            values = columns.get_column(index).astype(np.float64)
            if n_categories < 0:
                is_missing = np.isnan(values)
                is_unseen = ~(is_missing | (values >= lows[index]) & (values <= highs[index]))
                indices = thresholds[index].searchsorted(values)
            else:
                is_missing, is_unseen = _classify_codes(
                    values, n_categories, table.read_column(index)
                )
                indices = _bin_codes(edges[index], np.where(is_unseen, np.inf, values))
            indices[is_missing] = _N_BINS - 1
            bins[index], unseen[index] = np.bincount(indices, None, _N_BINS), is_unseen.sum()
        return BatchCounts(bins, unseen)

    @cached_property
    def _closed_columns(self) -> list[tuple[int, int]]:
        """The index and category count of each column in which training rarely met a new level."""
        is_closed = (self.n_categories > 0) & (self.unseen_rates < _MAX_EXPECTED_UNSEEN_FRACTION)
        return [(i, int(self.n_categories[i])) for i in np.flatnonzero(is_closed).tolist()]

    def warn_if_unseen(
        self, schema: Schema, table: Table, matrix: _core.Matrix, open_features: Container[int]
    ) -> None:
        """Warn of a closed column whose values in `table` are nearly all unseen.

        New values are expected in `open_features`.
        """
        if table.n_rows < _MIN_CHECKED_ROWS or not self._closed_columns:
            return
        columns = ColumnMatrix(matrix, schema)
        for index, n_categories in self._closed_columns:
            codes = columns.get_column(index)
            n_known = np.count_nonzero((codes >= 0) & (codes < n_categories))
            is_open = schema.feature_starts[index] in open_features
            if is_open or n_known > (1 - _MIN_UNSEEN_FRACTION) * table.n_rows:
                continue
            is_named = schema.names is not None and table.labels is not None
            labels = list(map(str, table.labels or []))
            data = table.read_column(
                labels.index(schema.column_names[index]) if is_named else index
            )
            is_unseen = _classify_codes(codes, n_categories, data)[1]
            n_unseen = np.count_nonzero(is_unseen)
            if n_unseen >= max(_MIN_CHECKED_ROWS, _MIN_UNSEEN_FRACTION * (n_unseen + n_known)):
                value = data[0][is_unseen.argmax()].item()
                value = data.values[value] if isinstance(data, DictionaryData) else value
                known = (schema.encoders[index].format_categories(0) or [])[0]
                warn_about_data(
                    f"column {schema.column_names[index]!r} has almost only categories that the "
                    f"fit did not see, such as {value!r}; it saw {known!r}, for example. If the "
                    "column was recoded, restore the spelling of the training table"
                )


def _compute_tolerances(
    values: NDArray[np.float64], ranges: NDArray[np.float64]
) -> NDArray[np.float64]:
    """A value that is served in float32 is still equal to the training value."""
    half_widths = ranges[:, 1:] / 2 - ranges[:, :1] / 2
    limits = np.where(half_widths > 0, 1e-3 * half_widths, np.inf)
    return np.asarray(np.fmin(1.2e-7 * abs(values), limits))


def _compute_thresholds(
    edges: NDArray[np.float64], ranges: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The inclusive upper bounds of the bins. Each edge has a bin, since it may be a point mass."""
    tolerances = _compute_tolerances(edges, ranges)
    with np.errstate(over="ignore"):
        return np.sort(np.hstack([np.nextafter(edges - tolerances, -np.inf), edges + tolerances]))


def _compute_bins(
    sample: NDArray[np.float64],
    ranges: NDArray[np.float64],
    category_counts: dict[int, NDArray[np.int64]],
) -> Bins:
    """Each column of `sample`, which is columns x rows, is sorted."""
    n_columns, n_rows = sample.shape
    cumulative = np.zeros((n_columns, _N_BINS + 1), np.int64)
    cumulative[:, -2:] = n_rows
    has_missing = np.isnan(sample[:, -1])
    cumulative[has_missing, -2] = np.isnan(sample[has_missing]).argmax(axis=1)
    n_groups = cumulative[:, -2:-1] // _MIN_BIN_ROWS
    ranks = np.arange(1, _N_EDGES + 1) * n_groups // (_N_EDGES + 1) * _MIN_BIN_ROWS
    columns = np.arange(n_columns)[:, None]
    below, above = sample[columns, np.maximum(ranks - 1, 0)], sample[columns, ranks]
    edges = below / 2 + above / 2
    edges[np.isnan(edges)] = 0
    thresholds = _compute_thresholds(edges, ranges)
    cumulative[:, 1:-2] = ranks.repeat(2, axis=1)
    is_tied = (below > thresholds[:, ::2]) | (above <= thresholds[:, 1::2])
    for index in np.flatnonzero(is_tied.any(axis=1)).tolist():
        cumulative[index, 1:-2] = sample[index].searchsorted(thresholds[index], "right")
    counts = np.diff(cumulative)
    for index, code_counts in category_counts.items():
        edges[index], counts[index] = _bin_categories(code_counts)
    return Bins(edges, counts)


def _bin_categories(code_counts: NDArray[np.int64]) -> Bins:
    by_category = code_counts[1:-1]
    frequent = (-by_category).argsort(kind="stable")[:_N_EDGES]
    frequent = np.sort(frequent[by_category[frequent] >= _MIN_CATEGORY_BIN_ROWS])
    edges = np.append(np.full(_N_EDGES - len(frequent), -1.0), frequent)
    counts = np.bincount(_bin_codes(edges, np.arange(len(by_category))), by_category, _N_BINS)
    counts[-2:] += code_counts[[0, -1]]  # Rare values, and missing values.
    return Bins(edges, counts)


def _bin_codes(edges: NDArray[np.float64], codes: NDArray[Any]) -> NDArray[np.intp]:
    return np.asarray(edges.searchsorted(codes) + edges.searchsorted(codes, "right"))


def _classify_codes(
    codes: NDArray[Any], n_categories: int, data: ColumnData
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The missing values and the unseen values, which share a code if training had none missing."""
    if isinstance(data, DictionaryData):
        is_missing = np.array([not name for name in data.get_names()], bool)[data.codes]
    else:
        is_missing = np.isnan(data.values)
    is_missing |= codes == n_categories
    return is_missing, ~(is_missing | (codes >= 0))

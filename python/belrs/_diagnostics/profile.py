"""A bounded sample and a few exact statistics of the training rows, which merge in row order."""

from itertools import compress, count, islice
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._encoders import Schema
from .columns import ColumnMatrix

#: A wider table has no profile, since its histograms would be larger than its model.
MAX_COLUMNS = 4096
#: With this many rows, sampling adds about 0.005 to a population stability index.
_MAX_SAMPLE_ROWS = 2048
_MIN_SAMPLE_ROWS = 256
_MAX_SAMPLE_CELLS = 1 << 17
#: The calibration plot uses at most this many rows, which bounds the time of its sort.
_MAX_STRIDED_ROWS = 1 << 14
#: A rare class gets about this many more rows, for the checks only.
_MIN_CLASS_ROWS = 64
#: The number of numeric columns in which a totals row is searched.
_MAX_SUMMED_COLUMNS = 8
_RANDOM_NUMBERS = np.random.default_rng(0).random(2 * _MAX_SAMPLE_ROWS)


def get_random_numbers(indices: NDArray[np.intp]) -> NDArray[np.float64]:
    """From a fixed table, so that the diagnostics do not depend on `random_state`."""
    return _RANDOM_NUMBERS[indices % len(_RANDOM_NUMBERS)]


class ProfilePlan(NamedTuple):
    """What all partitions of a table share."""

    names: list[str]
    #: For each column, whether it holds plain numbers.
    is_plain: list[bool]
    #: For each column, its number of categories, or -1 if it is numeric.
    n_categories: list[int]
    #: Each class's number of rows with positive weight. Numeric targets are one class.
    class_rows: NDArray[Any]
    #: Each class's total weight, with `class_weight`.
    class_weights: NDArray[Any]

    @classmethod
    def from_schema(
        cls, schema: Schema, class_rows: NDArray[Any], class_weights: NDArray[Any]
    ) -> Self | None:
        """None for a table of more than `MAX_COLUMNS`."""
        if len(schema.encoders) > MAX_COLUMNS:
            return None
        n_categories = [-1] * len(schema.encoders)
        for index, encoder in enumerate([] if schema.is_numeric else schema.encoders):
            if (categories := encoder.get_categories(0)) is not None:
                n_categories[index] = len(categories) - (categories[-1:] == [None])
        is_plain = [encoder.is_identity for encoder in schema.encoders]
        return cls(
            schema.column_names,
            is_plain,
            n_categories,
            class_rows,
            class_weights,
        )

    @property
    def target_stride(self) -> int:
        """Odd, so that it does not skip a class in a table whose classes alternate."""
        return -(-int(self.class_rows.sum()) // _MAX_STRIDED_ROWS) | 1

    @property
    def summed_columns(self) -> list[int]:
        return list(islice(compress(count(), self.is_plain), _MAX_SUMMED_COLUMNS))

    def select_rows(
        self, codes: NDArray[np.uint32], first_row: int
    ) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """A partition's sampled rows in order, and which of them are in the uniform sample."""
        n_total = int(self.class_rows.sum())
        size = max(_MAX_SAMPLE_CELLS // len(self.n_categories), _MIN_SAMPLE_ROWS)
        size = min(size, _MAX_SAMPLE_ROWS)
        if n_total <= size:
            return np.arange(len(codes)), np.ones(len(codes), bool)
        # One row from each of `size` equal ranges, so the sample is the same for any partitions.
        starts = np.arange(size + 1) * n_total // size
        rows = starts[:-1] + (_RANDOM_NUMBERS[:size] * np.diff(starts)).astype(np.intp) - first_row
        rows = rows[slice(*rows.searchsorted([0, len(codes)]))]
        quota = min(_MIN_CLASS_ROWS, size / len(self.class_rows))
        is_rare = self.class_rows * (size / n_total) < quota
        if not is_rare.any():
            return rows, np.ones(len(rows), bool)
        rare = np.flatnonzero(is_rare[codes])
        rare = rare[get_random_numbers(rare + first_row) * self.class_rows[codes[rare]] < quota]
        selected = np.union1d(rows, rare)
        return selected, np.isin(selected, rows)


class Peak(NamedTuple):
    """A value of a column or of the targets, its first row, and its weight in all its rows."""

    value: float
    row: int
    weight: float = 1.0


class TableProfile(NamedTuple):
    plan: ProfilePlan
    #: This includes rows of zero weight, as does each `Peak.row`. No other field does.
    n_rows: int
    #: Columns x sampled rows.
    sample: NDArray[np.float64]
    #: The class index or the number of each sampled row.
    targets: NDArray[Any]
    is_uniform: NDArray[np.bool_]
    #: The minimum and the maximum of each column.
    ranges: NDArray[np.float64]
    #: By column index: the row count of rare values, each category, and missing values.
    category_counts: dict[int, NDArray[np.int64]]
    #: The sum of each of `summed_columns`, and then of numeric targets.
    sums: NDArray[np.float64]
    #: By index in `sums`, values that are about half their partition's sum, or more.
    sum_peaks: list[tuple[int, Peak]]
    #: Each partition's two lowest and two highest distinct numeric targets.
    target_peaks: list[Peak]
    total_weight: float
    #: Of every `target_stride`-th row.
    strided_targets: NDArray[Any]
    strided_weights: NDArray[np.float64]

    @classmethod
    def from_partition(
        cls,
        plan: ProfilePlan,
        columns: ColumnMatrix,
        codes: NDArray[np.uint32],
        numbers: NDArray[np.float64] | None,
        weights: NDArray[np.float64] | None,
        first_row: int = 0,
    ) -> Self:
        """`first_row` is the number of rows with positive weight in the earlier partitions."""
        n_rows = len(codes)
        mask = None if weights is None or weights.all() else weights > 0
        used: Any = slice(None) if mask is None else np.flatnonzero(mask)
        codes, weights = codes[used], None if weights is None else weights[used]
        rows, is_uniform = plan.select_rows(codes, first_row)
        is_whole = len(rows) == len(codes)
        sample = columns.take_rows(used if is_whole else _map_rows(rows, used), len(rows))
        if is_whole:
            ranges = np.array([f.reduce(sample, 1, initial=np.nan) for f in (np.fmin, np.fmax)])
        else:
            ranges = columns.compute_ranges(mask)

        def get_column(index: int) -> Any:
            return sample[index] if is_whole else columns.get_column(index)[used]

        category_counts = {
            index: _count_codes(columns.get_column(index)[used], n_categories)
            for index, n_categories in enumerate(plan.n_categories)
            if n_categories >= 0
        }
        summed, target_peaks = plan.summed_columns, []
        vectors, bounds = list(map(get_column, summed)), ranges.T.take(summed, 0).tolist()
        if numbers is not None:
            vectors.append(numbers := numbers[used])
            target_peaks = _find_extremes(numbers, weights, used) if len(numbers) else []
            bounds.append([peak.value for peak in target_peaks])
        sums, sum_peaks = _sum_vectors(vectors), []
        for index, total in enumerate(sums.tolist()):
            if max(map(abs, bounds[index]), default=0) > 0.4 * abs(total):
                row = np.fmax(np.abs(vectors[index], dtype=np.float64), 0).argmax()
                peak = Peak(float(vectors[index][row]), int(_map_rows(row, used)))
                sum_peaks.append((index, peak))
        targets, stride = codes if numbers is None else numbers, plan.target_stride
        strided = slice(-first_row % stride, None, stride)
        return cls(
            plan,
            n_rows,
            sample,
            targets[rows],
            is_uniform,
            ranges,
            category_counts,
            sums,
            sum_peaks,
            target_peaks,
            len(codes) if weights is None else float(weights.sum()),
            targets[strided],
            np.ones(len(targets[strided])) if weights is None else weights[strided],
        )

    def merge(self, other: Self) -> Self:
        """The profile of these rows followed by those of `other`."""

        def shift_row(peak: Peak) -> Peak:
            return peak._replace(row=peak.row + self.n_rows)

        (low, high), (other_low, other_high) = self.ranges, other.ranges
        return type(self)(
            self.plan,
            self.n_rows + other.n_rows,
            np.hstack([self.sample, other.sample]),
            np.hstack([self.targets, other.targets]),
            np.hstack([self.is_uniform, other.is_uniform]),
            np.array([np.fmin(low, other_low), np.fmax(high, other_high)]),
            {key: each + other.category_counts[key] for key, each in self.category_counts.items()},
            self.sums + other.sums,
            self.sum_peaks + [(index, shift_row(peak)) for index, peak in other.sum_peaks],
            self.target_peaks + list(map(shift_row, other.target_peaks)),
            self.total_weight + other.total_weight,
            np.hstack([self.strided_targets, other.strided_targets]),
            np.hstack([self.strided_weights, other.strided_weights]),
        )


def _map_rows(rows: Any, used: NDArray[np.intp] | slice) -> Any:
    """Indices among the `used` rows as indices among all rows."""
    return rows if isinstance(used, slice) else used[rows]


@np.errstate(all="ignore")
def _sum_vectors(vectors: list[NDArray[Any]]) -> NDArray[np.float64]:
    sums = np.array([np.add.reduce(vector, dtype=np.float64) for vector in vectors])
    for index in np.isnan(sums).nonzero()[0]:
        sums[index] = np.add.reduce(vectors[index], dtype=float, where=~np.isnan(vectors[index]))
    return sums


def _count_codes(codes: NDArray[Any], n_categories: int) -> NDArray[np.int64]:
    if codes.dtype.kind == "f":
        codes = np.fmin(codes, n_categories)  # NaN becomes the code of a missing value.
    return np.bincount(np.add(codes, 1, dtype=np.intp, casting="unsafe"), None, n_categories + 2)


def _find_extremes(
    numbers: NDArray[np.float64], weights: NDArray[np.float64] | None, used: Any
) -> list[Peak]:
    peaks = {}
    for values in numbers.copy(), -numbers:
        for _ in range(2):
            if values[row := values.argmax()] == -np.inf:
                break
            is_equal = values == values[row]
            weight = np.count_nonzero(is_equal) if weights is None else weights[is_equal].sum()
            peaks[row] = Peak(float(numbers[row]), int(_map_rows(row, used)), float(weight))
            values[is_equal] = -np.inf
    return list(peaks.values())

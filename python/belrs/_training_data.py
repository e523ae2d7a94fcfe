"""A table with its targets, weights and groups, prepared for a trainer."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._diagnostics import ColumnMatrix, Finding, ProfilePlan, TableProfile
from ._encoders import Schema
from ._groups import read_groups
from ._labels import (
    read_labels,
    warn_if_label_missing,
    warn_if_labels_numeric,
    warn_if_labels_similar,
)
from ._regression_targets import read_offsets, read_regression_targets
from ._tables import Table, TableSummary, TypeOverrides, read_table
from ._tables.summary import ColumnSummary
from ._training_view import TrainingView
from ._vectors import RowVectors, get_pandas_index, warn_if_index_reordered
from ._weights import ClassCounts, ClassWeight, Weighting, Weights, read_weights


class DataConfig(NamedTuple):
    """How an estimator's training data is read."""

    #: Whether the targets are labels, or else numbers.
    has_classes: bool
    class_weight: ClassWeight = None
    #: Whether the trainer one-hot encodes categories.
    one_hot: bool = True
    overrides: TypeOverrides = TypeOverrides()
    #: The findings of an earlier fit, whose columns and rows are left out.
    exclusions: Sequence[Finding] = ()

    def build_schema(self, summary: TableSummary) -> Schema:
        for finding in self.exclusions:
            if finding.column is not None:
                index = list(map(str, summary.labels or [])).index(finding.column)
                summary.columns[index] = ColumnSummary({"empty": None})
        return Schema.from_summary(summary, one_hot=self.one_hot)

    def plan_profile(self, schema: Schema, counts: ClassCounts) -> ProfilePlan | None:
        """The published algorithms have no diagnostics."""
        if self.one_hot:
            return None
        weights = counts.totals
        if self.class_weight is not None:
            weights = Weighting(counts, self.class_weight).class_weights
        return ProfilePlan.from_schema(schema, counts.rows, weights)

    def check_targets(self, counts: ClassCounts) -> None:
        """Reject targets that cannot be learned, and warn of likely mistakes."""
        if not len(counts.classes):
            raise ValueError("y has no rows")
        if not self.has_classes:
            return
        if len(counts.classes) == 1:
            raise ValueError(
                f"y has one class, {counts.classes.tolist()[0]!r}; a fit needs two or more classes"
            )
        warn_if_label_missing(counts.classes)
        warn_if_labels_similar(counts.classes)
        warn_if_labels_numeric(counts.classes, counts.rows)


class EncodedTargets(NamedTuple):
    """The validated `RowVectors` of a table or a partition. Numeric targets are one class."""

    classes: NDArray[Any]
    codes: NDArray[np.uint32]
    numbers: NDArray[np.float64] | None
    weights: Weights
    groups: NDArray[np.uint64] | None
    offsets: NDArray[np.float64] | None

    @classmethod
    def read(cls, vectors: RowVectors, config: DataConfig, table: Table | None) -> Self:
        y, sample_weight, groups, offset = vectors
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None")
        if config.has_classes:
            (classes, codes), numbers = read_labels(y), None
        else:
            numbers = read_regression_targets(y)
            classes, codes = np.zeros(min(len(numbers), 1)), np.zeros(len(numbers), np.uint32)
        n_rows = len(codes)
        if table is not None and table.n_rows != n_rows:
            raise ValueError(
                f"inconsistent numbers of samples: X has {table.n_rows} rows and y has {n_rows}"
            )
        weights = read_weights(sample_weight, n_rows)
        if (offsets := read_offsets(offset)) is not None and not offsets.ndim:
            offsets = np.full(n_rows, offsets)
        return cls(classes, codes, numbers, weights, read_groups(groups, n_rows), offsets)

    def decode_targets(self) -> NDArray[Any]:
        return self.classes.take(self.codes) if self.numbers is None else self.numbers

    def count_classes(self) -> ClassCounts:
        return ClassCounts.from_codes(self.classes, self.codes, self.weights)

    def exclude_rows(self, rows: list[int]) -> Self:
        weights = np.ones(len(self.codes)) if self.weights is None else self.weights.copy()
        weights[rows] = 0
        return self._replace(weights=weights)

    def build_profile(
        self, plan: ProfilePlan, matrix: _core.Matrix, schema: Schema, first_row: int = 0
    ) -> TableProfile:
        return TableProfile.from_partition(
            plan, ColumnMatrix(matrix, schema), self.codes, self.numbers, self.weights, first_row
        )

    def get_row_mask(self, weighting: Weighting | None) -> NDArray[np.bool_]:
        """Which rows have positive weight."""
        weights = None if weighting is None else weighting.apply(self.codes, self.weights)[1]
        return np.ones(len(self.codes), bool) if weights is None else weights > 0

    def build_dataset(
        self,
        matrix: _core.Matrix,
        view: TrainingView,
        weighting: Weighting | None,
        first_row: int = 0,
    ) -> _core.Dataset:
        groups, offsets = self.groups, self.offsets
        if view.trend is not None and view.trend.slope:
            offsets = view.trend.compute_offsets(matrix)
        if view.assign_groups is not None:
            positions = first_row + np.maximum(self.get_row_mask(weighting).cumsum() - 1, 0)
            groups = view.assign_groups(matrix, positions).astype(np.uint64)
        codes, weights, n_classes = self.codes, self.weights, len(self.classes)
        if weighting is not None:
            (codes, weights), n_classes = weighting.apply(codes, weights), len(weighting.class_rows)
        return _core.Dataset(
            view.transform_matrix(matrix, len(codes)),
            levels=view.levels,
            labels=codes if self.numbers is None else self.numbers,
            n_classes=n_classes,
            weights=weights,
            groups=groups,
            offsets=offsets,
            unit_weights=None if weighting is None else weighting.get_unit_weights(),
        )


class TrainingData(NamedTuple):
    rows: _core.Dataset | _core.Partitions
    schema: Schema
    classes: NDArray[Any]
    #: Which classes `rows` has, since zero weights may exclude some.
    present: list[bool] | None
    #: Call it after training. None if the fit has no diagnostics.
    get_profile: Callable[[], TableProfile] | None
    summary: TableSummary
    #: Whether any column is in a sparse block.
    is_sparse: bool
    #: Which rows have positive weight. None for a table that is not in memory.
    row_mask: NDArray[np.bool_] | None
    #: The same table, as another network sees it.
    apply_view: Callable[[TrainingView], TrainingData]
    #: Calls a function with each partition and its row mask, and lists the results.
    scan: Callable[[Callable[[Table, NDArray[np.bool_]], Any]], list[Any]]

    def get_network(self, fit: _core.Fit) -> _core.Network:
        """With an output for each of `classes`."""
        if self.present is None or all(self.present):
            return fit.network
        return fit.network.with_classes(self.present)


def prepare_in_memory(X: Any, vectors: RowVectors, config: DataConfig) -> TrainingData:
    table = read_table(X)
    if not (table.n_rows and table.n_columns):
        raise ValueError(
            f"X has 0 {'feature' if table.n_rows else 'sample'}(s) "
            f"(shape={table.n_rows, table.n_columns}) while a minimum of 1 is required."
        )
    targets = EncodedTargets.read(vectors, config, table)
    warn_if_index_reordered(get_pandas_index(X), vectors)
    if excluded_rows := [each.row for each in config.exclusions if each.row is not None]:
        targets = targets.exclude_rows(excluded_rows)
    counts = targets.count_classes()
    config.check_targets(counts)
    weighting, weights = None, None
    if targets.weights is not None or config.class_weight is not None:
        weighting = Weighting(counts, config.class_weight)
        weights = weighting.apply(targets.codes, targets.weights)[1]
    summary = TableSummary.from_table(table, weights, config.overrides)
    encode = cache(partial(Schema.encode, table=table, estimator_name="fit"))
    source = _MemorySource(table, encode, config, summary, targets, counts, weighting)
    return source.apply_view(TrainingView(config.build_schema(summary)))


class _MemorySource(NamedTuple):
    table: Table
    encode: Callable[[Schema], _core.Matrix]
    config: DataConfig
    summary: TableSummary
    targets: EncodedTargets
    counts: ClassCounts
    weighting: Weighting | None

    def apply_view(self, view: TrainingView) -> TrainingData:
        table, encode, config, summary, targets, counts, weighting = self
        schema, matrix = view.schema, encode(view.schema)
        plan, row_mask = config.plan_profile(schema, counts), targets.get_row_mask(weighting)
        return TrainingData(
            targets.build_dataset(matrix, view, weighting),
            schema,
            targets.classes,
            None if weighting is None else weighting.present.tolist(),
            plan and partial(targets.build_profile, plan, matrix, schema),
            summary,
            table.sparse is not None or isinstance(table.matrix, tuple),
            row_mask,
            self.apply_view,
            lambda function: [function(table, row_mask)],
        )

"""Each pass of a fit is one task for each partition, and a tree of merges."""

import operator
from collections.abc import Callable, Iterable
from functools import partial, reduce
from itertools import accumulate
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from .. import _core
from .._diagnostics import BatchCounts, ProfilePlan, TableProfile
from .._encoders.blocks import summarize_rows
from .._tables import Table, TableSummary, read_table
from .._training_data import DataConfig, EncodedTargets, TrainingData
from .._training_view import TrainingView
from .._vectors import RowVectors, get_pandas_index, is_dask, warn_if_index_reordered
from .._weights import ClassCounts, Weighting
from .blocks import ORDER_ADVICE, align_vectors, get_blocks, partition_by_rows

#: Dask runs a task on each core already.
TASK_THREADS = 1
#: How many results one task merges.
_FAN_IN = 8
#: How many columns are sampled to check that X and y are aligned alike on every pass.
_N_CHECKSUM_COLUMNS = 8

#: The class counts, the table's summary, and each partition's count of rows with weight.
type _Summary = tuple[ClassCounts, Any, list[int]]
#: The core's result, each partition's alignment checksum, and the first pass's profile.
type _PassResult = tuple[bytes, list[float], Any]


class _SharedConfig(NamedTuple):
    """The settings that all partitions share."""

    config: DataConfig
    classes: NDArray[Any]
    weighting: Weighting | None


def prepare_partitions(X: Any, vectors: RowVectors, config: DataConfig) -> TrainingData:
    X = partition_by_rows(X)
    tables, columns = get_blocks(X), list(zip(*align_vectors(X, vectors), strict=True))
    is_array = isinstance(X, da.Array)
    # The column types of a numeric array are known without reading it.
    is_numeric = is_array and X.dtype.kind in "biuf" and config.overrides.is_empty
    needs_workers = not is_numeric or any(map(is_dask, vectors))
    counts, summary, sizes = _map_reduce(
        partial(_summarize_partition, config),
        _merge_summaries,
        [None] * len(tables) if is_numeric else tables,
        *columns,
        scheduler=None if needs_workers else "synchronous",
    )
    config.check_targets(counts)
    summary = summary or TableSummary(None, X.shape[1], {})
    weighting = Weighting(counts, config.class_weight)
    is_weighted = vectors.sample_weight is not None or config.class_weight is not None
    shared = _SharedConfig(config, counts.classes, weighting if is_weighted else None)
    first_rows = [0, *accumulate(sizes[:-1])]
    is_sparse = issparse(X._meta) if is_array else any("Sparse" in str(each) for each in X.dtypes)

    def scan(function: Callable[[Table, NDArray[np.bool_]], Any]) -> list[Any]:
        task = partial(_scan_partition, shared, function)
        return list(_map_reduce(task, _concatenate_lists, tables, *columns))

    def apply_view(view: TrainingView) -> TrainingData:
        checksums: list[list[float]] = []
        plan, profiles = config.plan_profile(view.schema, counts), list[TableProfile]()

        def run(request: bytes) -> bytes:
            needs_checksum = not is_array and len(checksums) < 2
            task = partial(
                _run_pass, shared, view, request, needs_checksum, None if profiles else plan
            )
            answer, checksum, profile = _map_reduce(
                task, _merge_results, first_rows, tables, *columns
            )
            if profile is not None:
                profiles.append(profile)
            if needs_checksum:
                checksums.append(checksum)
                if not np.allclose(checksum, checksums[0], rtol=0, atol=1e-3, equal_nan=True):
                    raise ValueError(
                        "the rows of X and y paired up differently on a second pass; "
                        + ORDER_ADVICE
                    )
            return answer  # type: ignore[no-any-return]

        return TrainingData(
            _core.Partitions(run, levels=view.levels, class_rows=weighting.class_rows),
            view.schema,
            counts.classes,
            weighting.present.tolist(),
            plan and profiles.pop,
            summary,
            is_sparse,
            None,
            apply_view,
            scan,
        )

    return apply_view(TrainingView(config.build_schema(summary)))


def count_partition_bins(count_bins: Callable[[Any], BatchCounts], X: Any) -> BatchCounts:
    """The sum of `count_bins` over the partitions of `X`, from one pass."""
    blocks = get_blocks(partition_by_rows(X))
    counts: BatchCounts = _map_reduce(count_bins, _merge_bin_counts, blocks)
    return counts


def _merge_bin_counts(*parts: BatchCounts) -> BatchCounts:
    return reduce(BatchCounts.merge, parts)


def _summarize_partition(config: DataConfig, X: Any, *blocks: Any) -> _Summary:
    vectors, table = RowVectors(*blocks), None if X is None else read_table(X)
    targets = EncodedTargets.read(vectors, config, table)
    warn_if_index_reordered(get_pandas_index(X), vectors)
    weights = targets.weights
    size = len(targets.codes) if weights is None else int(np.count_nonzero(weights))
    summary = None if table is None else TableSummary.from_table(table, weights, config.overrides)
    return targets.count_classes(), summary, [size]


def _merge_summaries(*parts: _Summary) -> _Summary:
    counts, summaries, sizes = zip(*parts, strict=True)
    summary = summaries[0] and reduce(TableSummary.merge, summaries)
    return (reduce(ClassCounts.merge, counts), summary, [size for group in sizes for size in group])


def _read_partition(shared: _SharedConfig, X: Any, *blocks: Any) -> tuple[Table, EncodedTargets]:
    table = read_table(X)
    targets = EncodedTargets.read(RowVectors(*blocks), shared.config, table)
    classes, codes = targets.classes, targets.codes
    if len(codes) and not np.array_equal(classes, shared.classes):
        if not np.isin(classes, shared.classes).all():
            raise ValueError("y changed between passes; persist() a collection that is random")
        codes = shared.classes.searchsorted(classes).astype(np.uint32)[codes]
    return table, targets._replace(classes=shared.classes, codes=codes)


def _scan_partition(
    shared: _SharedConfig, function: Callable[[Table, NDArray[np.bool_]], Any], *blocks: Any
) -> list[Any]:
    table, targets = _read_partition(shared, *blocks)
    return [function(table, targets.get_row_mask(shared.weighting))]


def _concatenate_lists(*parts: list[Any]) -> list[Any]:
    return [each for part in parts for each in part]


def _run_pass(
    shared: _SharedConfig,
    view: TrainingView,
    request: bytes,
    needs_checksum: bool,
    plan: ProfilePlan | None,
    first_row: int,
    X: Any,
    *blocks: Any,
) -> _PassResult:
    table, targets = _read_partition(shared, X, *blocks)
    matrix = view.schema.encode(table, "fit")
    rows = targets.build_dataset(matrix, view, shared.weighting, first_row)
    answer = rows.answer(request, first_row=first_row, n_jobs=TASK_THREADS)
    checksum = _compute_alignment_checksum(matrix, targets) if needs_checksum else []
    return answer, checksum, plan and targets.build_profile(plan, matrix, view.schema, first_row)


def _merge_results(*parts: _PassResult) -> _PassResult:
    answers, checksums, profiles = zip(*parts, strict=True)
    profile = profiles[0] and reduce(TableProfile.merge, profiles)
    return _core.merge(answers), [score for group in checksums for score in group], profile


def _compute_alignment_checksum(matrix: Any, targets: EncodedTargets) -> list[float]:
    """The z-scores of some columns' correlations with the targets.

    They are unchanged if X and y are reordered together, and move by about 1 otherwise.
    """
    columns = matrix if isinstance(matrix, list) else matrix.T
    sampled = map(summarize_rows, columns[:: -(-len(columns) // _N_CHECKSUM_COLUMNS)])
    y = targets.codes if targets.numbers is None else targets.numbers
    with np.errstate(all="ignore"):  # A constant or empty column gives NaN on every pass.
        rows = np.array([y, *sampled], np.float64)
        rows[np.isnan(rows)] = 0
        rows -= rows.sum(axis=1, keepdims=True) / len(y)
        squares, products = np.einsum("ij,ij->i", rows, rows), np.einsum("ij,j", rows, rows[0])
        scores = products * np.sqrt(len(y) / squares[0]) / np.sqrt(squares)
    return list(scores[1:].tolist())


def _map_reduce(
    task: Callable[..., Any],
    merge: Callable[..., Any],
    *arguments: Iterable[Any],
    scheduler: str | None = None,
) -> Any:
    """Run `task` on each partition's arguments, and merge the results in order."""
    partitions = list(zip(*arguments, strict=True))
    if len(partitions) > _FAN_IN:
        # As a separate graph node, the task's data is sent once to each worker.
        task_node = dask.delayed(task, traverse=False)
        results = [dask.delayed(operator.call)(task_node, *each) for each in partitions]
    else:
        results = [dask.delayed(task)(*each) for each in partitions]
    while len(results) > _FAN_IN:
        # Given a list of results, Dask would optimize the whole graph once for each merge.
        starts = range(0, len(results), _FAN_IN)
        results = [dask.delayed(merge)(*results[start : start + _FAN_IN]) for start in starts]
    # The last merge runs locally, which saves a round trip to the workers.
    return merge(*dask.compute(*results, optimize_graph=False, scheduler=scheduler))

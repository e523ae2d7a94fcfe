"""Finds the subject column, the time order and the calendar cycles, and encodes them."""

import re
from collections.abc import Collection
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._encoders import Schema
from ._encoders.base import ColumnEncoder
from ._encoders.calendar import CalendarEncoder, find_utc_offsets
from ._encoders.datetime import DatetimeEncoder
from ._encoders.numeric import ScalarEncoder
from ._encoders.subject import (
    MIN_SUBJECT_ROWS,
    IntegerSubjectEncoder,
    add_subject_categories,
    get_category_encoder,
)
from ._tables import Table
from ._tables.summary import MAX_CATEGORIES
from ._tables.utc_offsets import UtcOffsets
from ._training_data import TrainingData
from ._training_view import TrainingView

#: The number of columns that are tested, which bounds the time on a wide table.
_MAX_CANDIDATES = 48
#: A gap in the training times counts as unseen if it is longer than this fraction of their range.
_MIN_GAP_FRACTION = 0.05
#: With this fraction of its rows in values too rare to have a code, a text column gets more codes.
_MIN_PAIRED_FRACTION = 0.25
#: Matches a name that suggests an id, such as "patient", "customer no" or "storeId".
_IDENTIFIER = re.compile(
    r"(?i:(?:^|[^a-z])(?:u?uid|guid|id)$)|[a-z](?:Id|ID)$|(?i:^(?:subject|patient|participant|person"
    r"|customer|client|user|member|account|student|employee|device|session|household|group)"
    r"[^a-z]*(?:id|key|no|nr|number|code|name)?$)"
)


class Subject(NamedTuple):
    column: int
    #: The feature whose values below `n_subjects` are the training subjects.
    feature: int
    n_subjects: int
    #: The features that say nothing about a new subject.
    masked: tuple[int, ...]


class TimeOrder(NamedTuple):
    column: int
    feature: int
    block_starts: list[float]
    #: Forecasts carry the level of the rows from this time on; None if they ignore the time.
    level_start: float | None
    #: Of the target, per unit of time; 0 unless validated.
    slope: float
    last_level: float
    #: The starts and exclusive ends of the intervals that the training times cover.
    edges: NDArray[np.float64]


class Dependence(NamedTuple):
    #: With calendar features, and codes for the subjects.
    schema: Schema
    subject: Subject | None = None
    time_order: TimeOrder | None = None
    #: Row indices, if consecutive rows are dependent and no column says why.
    block_starts: list[int] | None = None


def detect_dependence(
    data: TrainingData, fixed_columns: Collection[int], *, is_calendar_only: bool
) -> Dependence:
    """The encoders of `fixed_columns` are kept, and they are never a subject or a time."""
    schema, roles = data.schema, _assign_roles(data, fixed_columns)
    if is_calendar_only and not {"date", "time"} & set(roles.values()):
        return Dependence(schema)
    paired = {} if is_calendar_only else _encode_paired_values(data, roles)
    rows = (
        data.apply_view(TrainingView(_replace_encoders(schema, paired))).rows
        if paired
        else data.rows
    )
    columns = list(roles)
    found = _core.detect_dependence(rows, [(schema.feature_starts[c], roles[c]) for c in columns])
    encoders: dict[int, ColumnEncoder] = {
        columns[index]: _build_calendar_encoder(data, columns[index], cycles)
        for index, cycles in found.cycles
        if cycles
    }
    if is_calendar_only:
        return Dependence(_replace_encoders(schema, encoders))
    if found.subject is not None:
        column = columns[found.subject[0]]
        encoders[column] = paired.get(column) or _build_subject_encoder(data, column)
    schema, subject, time_order = _replace_encoders(schema, encoders), None, None
    if found.subject is not None:
        subject = _describe_subject(schema, columns[found.subject[0]], found.subject[1])
    if found.time_order is not None:
        index, block_starts, level_start, slope = found.time_order
        edges = _find_covered_times(data, columns[index], block_starts[-1] - block_starts[0])
        feature = schema.feature_starts[columns[index]]
        time_order = TimeOrder(
            columns[index],
            feature,
            block_starts,
            level_start,
            slope,
            found.last_level or 0.0,
            edges,
        )
    return Dependence(schema, subject, time_order, found.block_starts)


def _assign_roles(data: TrainingData, fixed_columns: Collection[int]) -> dict[int, str]:
    """The columns to test, in ascending order, each with its role."""
    schema = data.schema

    def assign_role(column: int) -> str:
        encoder = schema.encoders[column]
        if column in fixed_columns:
            return "control"
        if isinstance(encoder, DatetimeEncoder):
            return "control" if encoder.kind == "duration" else encoder.kind
        # A number in a sparse block cannot get another encoder without making the block dense.
        is_number = isinstance(encoder, ScalarEncoder) and not data.is_sparse
        if not is_number and get_category_encoder(encoder) is None:
            return "control"
        is_identifier = schema.names and _IDENTIFIER.search(schema.names[column])
        return "identifier" if is_identifier else "ordinary"

    n_columns = len(schema.encoders)
    is_plain = schema.is_numeric and schema.names is None
    roles = {
        c: assign_role(c) for c in range(min(n_columns, _MAX_CANDIDATES) if is_plain else n_columns)
    }
    if len(roles) <= _MAX_CANDIDATES:
        return roles
    ranked = sorted(
        roles, key=lambda c: (roles[c] in ("control", "ordinary"), schema.encoders[c].is_identity)
    )
    return {column: roles[column] for column in sorted(islice(ranked, _MAX_CANDIDATES))}


def _replace_encoders(schema: Schema, encoders: dict[int, ColumnEncoder]) -> Schema:
    if all(encoder is schema.encoders[column] for column, encoder in encoders.items()):
        return schema
    replaced = [encoders.get(column, encoder) for column, encoder in enumerate(schema.encoders)]
    return Schema(replaced, schema.names, schema.has_feature_names)


def _encode_paired_values(data: TrainingData, roles: dict[int, str]) -> dict[int, ColumnEncoder]:
    """An encoder for each text column whose values often have just `MIN_SUBJECT_ROWS` rows."""
    encoders = {}
    for column, role in roles.items():
        category = get_category_encoder(encoder := data.schema.encoders[column])
        if role != "control" and category is not None and category.has_rare:
            counts = list((summary := data.summary.columns[column]).counts.values())
            if MIN_SUBJECT_ROWS * counts.count(MIN_SUBJECT_ROWS) > _MIN_PAIRED_FRACTION * sum(
                counts
            ):
                encoders[column] = add_subject_categories(encoder, summary)
    return encoders


def _build_calendar_encoder(data: TrainingData, column: int, cycles: list[str]) -> CalendarEncoder:
    base: Any = data.schema.encoders[column]
    zones = data.scan(partial(_scan_zones, base, column)) if base.zone == "local" else []
    # Of several fixed offsets, as in text with daylight saving time, the lowest is standard time.
    return CalendarEncoder.from_base(base, cycles, min(set().union(*zones), default=UtcOffsets()))


def _scan_zones(encoder: DatetimeEncoder, column: int, table: Table, _: Any) -> set[UtcOffsets]:
    return find_utc_offsets(encoder, table.read_column(column))


def _build_subject_encoder(data: TrainingData, column: int) -> ColumnEncoder:
    base = data.schema.encoders[column]
    if not isinstance(base, ScalarEncoder):
        return add_subject_categories(base, data.summary.columns[column])
    values, counts = map(
        np.concatenate, zip(*data.scan(partial(_count_values, base, column)), strict=True)
    )
    ids, indices = np.unique(values, return_inverse=True)
    n_rows = np.bincount(indices, counts) * (ids == ids.round()) * (np.abs(ids) < 2**53)
    frequent = np.argsort(-n_rows, kind="stable")[:MAX_CATEGORIES]
    return IntegerSubjectEncoder.from_ids(base, ids[frequent[n_rows[frequent] >= MIN_SUBJECT_ROWS]])


def _count_values(
    encoder: ScalarEncoder, column: int, table: Table, row_mask: NDArray[np.bool_]
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """The distinct finite values in ascending order, and the number of rows of each."""
    values = np.asarray(encoder.encode_column(table.read_column(column))[0], np.float64)
    return np.unique(values[row_mask & np.isfinite(values)], return_counts=True)


def _describe_subject(schema: Schema, column: int, is_number_informative: bool) -> Subject:
    encoder, first = schema.encoders[column], schema.feature_starts[column]
    if (category := get_category_encoder(encoder)) is not None:
        return Subject(column, first, len(category.categories), (first,))
    masked = (first + 1,) if is_number_informative else (first, first + 1)
    return Subject(column, first + 1, encoder.levels[1], masked)


def _find_covered_times(data: TrainingData, column: int, span: float) -> NDArray[np.float64]:
    encoder, min_gap = data.schema.encoders[column], _MIN_GAP_FRACTION * span
    intervals = np.concatenate(data.scan(partial(_scan_intervals, encoder, column, min_gap)))
    starts, ends = intervals[intervals[:, 0].argsort()].T
    starts, ends = _merge_intervals(starts, ends, min_gap).T
    return np.column_stack([starts, np.nextafter(ends, np.inf)]).ravel()


def _scan_intervals(
    encoder: Any, column: int, min_gap: float, table: Table, row_mask: NDArray[np.bool_]
) -> NDArray[np.float64]:
    times = _count_values(encoder, column, table, row_mask)[0]
    return _merge_intervals(times, times, min_gap)


def _merge_intervals(
    starts: NDArray[np.float64], ends: NDArray[np.float64], min_gap: float
) -> NDArray[np.float64]:
    """Intervals x (start, end), from intervals in ascending order of their starts."""
    ends = np.maximum.accumulate(ends)
    is_gap = starts[1:] - ends[:-1] > min_gap
    return np.column_stack(
        [np.r_[starts[:1], starts[1:][is_gap]], np.r_[ends[:-1][is_gap], ends[-1:]]]
    )

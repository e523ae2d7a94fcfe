"""The column types. To add one, subclass `ColumnEncoder` and list the class here."""

from typing import Any

from .._tables.summary import ColumnSummary
from .base import ColumnEncoder
from .calendar import CalendarEncoder
from .categorical import CategoricalEncoder
from .datetime import DatetimeEncoder
from .numeric import EmptyEncoder, NumericEncoder
from .quantity import NumberedCategoryEncoder, QuantityEncoder
from .subject import IntegerSubjectEncoder
from .text import TextEncoder

#: The first class that accepts a column's summary encodes it.
ENCODER_TYPES: list[type[ColumnEncoder]] = [
    TextEncoder,
    QuantityEncoder,
    NumericEncoder,
    EmptyEncoder,
    DatetimeEncoder,
    NumberedCategoryEncoder,
    CategoricalEncoder,
    CalendarEncoder,
    IntegerSubjectEncoder,
]


def build_encoder(summary: ColumnSummary, one_hot: bool) -> ColumnEncoder:
    return next(filter(None, (each.from_summary(summary, one_hot) for each in ENCODER_TYPES)))


def load_encoder(state: dict[str, Any]) -> ColumnEncoder:
    for encoder_type in ENCODER_TYPES:
        if state["kind"] in encoder_type.state_kinds:
            return encoder_type.from_state(state)
    raise ValueError(f"unknown kind of column {state['kind']!r}")

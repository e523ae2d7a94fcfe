"""Detects a frame that was read from a CSV file with the wrong separator or header row."""

import re

from .parsing import is_missing_marker
from .summary import ColumnSummary, TableSummary

#: The names that pandas and polars give to a column with an empty header cell.
_GENERATED_NAME = re.compile(r"Unnamed: \d+|_duplicated_\d+|")
_SEPARATORS = ";\t|,"


def check_csv_layout(table: TableSummary) -> None:
    if table.labels is None:
        return
    if str(table.labels[0]).startswith("sep="):
        raise ValueError(
            f"X has a column named {table.labels[0]!r}, which is a spreadsheet's separator line; "
            "skip that line (read_csv has skiprows=)"
        )
    for index, column in table.columns.items():
        if not column.counts or column.is_category:
            continue
        label = str(table.labels[index])
        if table.n_columns == 1 and (separator := _find_separator(label, column)):
            raise ValueError(
                f"X has one column, {label!r}, whose name and values contain {separator!r}; read "
                "the file with that separator (read_csv has sep=)"
            )
        if name := _find_header_cell(label, column):
            raise ValueError(
                f"column {label!r} has {name!r} among its numbers or dates, so X has a header row "
                "among its data; skip the rows above the header (read_csv has skiprows=), and "
                "drop any repeated header"
            )


def _find_separator(label: str, column: ColumnSummary) -> str | None:
    for separator in filter(label.__contains__, _SEPARATORS):
        if all(value.count(separator) >= label.count(separator) for value in column.counts):
            return separator
    return None


def _find_header_cell(label: str, column: ColumnSummary) -> str | None:
    name = label if label in column.counts else None
    if _GENERATED_NAME.fullmatch(label):
        words = (value for value, n_rows in column.counts.items() if n_rows == 1)
        name = next(
            (each for each in words if each[0].isalpha() and not is_missing_marker(each)), None
        )
    if name is None or not name[0].isalpha():
        return None
    inferred = column.inferred_type
    if inferred.number_format:
        return None if inferred.number_format.parse(name) else name
    return name if inferred.invalid_example else None

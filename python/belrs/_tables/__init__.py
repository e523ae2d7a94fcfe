"""Arrays, frames and records behind one interface, and inference of each column's type.

`table` and `series` read any container as `column_data`. A `summary` of each column merges across
partitions, and `type_inference` finds the numbers and dates that are written as text.
"""

from .overrides import ColumnSelector, TypeOverrides
from .summary import TableSummary
from .table import Table, read_table

__all__ = ["ColumnSelector", "Table", "TableSummary", "TypeOverrides", "read_table"]

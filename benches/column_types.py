"""The features that each text column of raw CSV files gives, and the CPU time to read the table.

    python benches/column_types.py DIRECTORY...

The last column of a file is its target. A table that belrs rejects prints its error.
"""

import sys
import time
from pathlib import Path

import pandas as pd
from belrs._encoders import Schema
from belrs._tables import TableSummary, read_table


def report_table(path):
    X = pd.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False).iloc[:, :-1]
    start = time.process_time()
    table = read_table(X)
    try:
        schema = Schema.from_summary(TableSummary.from_table(table, None), one_hot=False)
        schema.encode(table, "fit")
    except ValueError as error:
        print(f"{path.name}: rejected: {error}")
        return
    print(f"{path.name}: {len(X):,} rows in {1000 * (time.process_time() - start):.0f} ms")
    for name, encoder in zip(X, schema.encoders, strict=True):
        if not encoder.is_identity:
            example = str(X[name].get(X[name].first_valid_index()))[:30]
            print(f"  {name:30.30} {example!r:34} {type(encoder).__name__}")


if __name__ == "__main__":
    for directory in sys.argv[1:]:
        for path in sorted(Path(directory).glob("*.csv*")):
            report_table(path)

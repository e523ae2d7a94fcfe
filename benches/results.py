"""Benchmark results, saved after each measurement so that a run can be resumed or extended."""

import sys
from pathlib import Path

import pandas as pd

KEY = ("suite", "table", "model")


def add_arguments(parser, models, choices=None):
    parser.add_argument(
        "--models",
        nargs="*",
        default=models,
        choices=choices,
        help="run only these; with no name, only report the CSV file",
    )
    parser.add_argument(
        "--csv",
        type=Path,
        help="save the results here; existing rows are kept and reported unless replaced",
    )
    parser.add_argument("--resume", action="store_true", help="skip the runs in the CSV file")


class ResultStore:
    """One row for each suite, table and model."""

    def __init__(self, path=None, resume=False):
        self.path, self.resume = path, resume
        saved = []
        if path and path.exists():
            saved = pd.read_csv(path, dtype=dict.fromkeys(KEY, str)).to_dict("records")
        self.rows = {tuple(row[part] for part in KEY): row for row in saved}

    def is_pending(self, *key):
        return not (self.resume and key in self.rows)

    def add(self, *key, **metrics):
        self.rows[key] = dict(zip(KEY, key, strict=True)) | metrics
        print(*key, f"{metrics['loss']:.5g}, {metrics['seconds']:.3g} s", file=sys.stderr)
        if self.path:
            pd.DataFrame(self.rows.values()).to_csv(self.path, index=False, float_format="%.6g")

    def get_suite(self, suite):
        rows = [row for row in self.rows.values() if row["suite"] == suite]
        return pd.DataFrame(rows) if rows else pd.DataFrame(columns=KEY)


def pivot_metric(rows, metric):
    """A table-by-model frame of `metric`, in the order of `rows`, without empty columns."""
    rows = rows.reindex(columns=["table", "model", metric])
    table = rows.pivot(index="table", columns="model", values=metric).astype(float)
    return table.loc[rows["table"].unique(), rows["model"].unique()].dropna(axis=1, how="all")

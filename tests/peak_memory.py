"""Prints the increase in peak resident memory of several jobs, including native allocations."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from belrs import GABEL
from estimators import make_separated_classes
from scipy import sparse

N_ROWS, N_COLUMNS = 400_000, 50
N_VALUES = N_ROWS * N_COLUMNS


def to_memory_map(X, directory):
    np.save(directory / "X.npy", X)
    X = np.load(directory / "X.npy", mmap_mode="r")
    X.sum()  # Loads the mapped pages, so that they do not count toward the increase.
    return X


CONVERTERS = {
    "float32": lambda X, _: X.astype("float32"),
    "float64": lambda X, _: X,
    "memory map": to_memory_map,
    "pandas": lambda X, _: pd.DataFrame(X).astype({0: "float32"}).assign(shop="north"),
    "polars": lambda X, _: pl.DataFrame(X),
    "sparse": lambda X, _: sparse.csr_array(X * (X > 2.5)),
}


def measure_peak_bytes(call, *arguments):
    def read_peak_rss():
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM to the current RSS.
    before = read_peak_rss()
    call(*arguments)
    return read_peak_rss() - before


def main(directory):
    (X, y), peaks = make_separated_classes(N_ROWS, n_columns=N_COLUMNS), {}
    model = GABEL(n_units=0, class_weight="balanced", n_jobs=2, random_state=0)
    for name, convert in CONVERTERS.items():
        table = convert(X, directory)
        model.fit(table[:3000], y[:3000])  # Imports and threads start on first use.
        peaks[name] = measure_peak_bytes(lambda table: model.fit(table, y).predict(table), table)
        assert model.score(table[:3000], y[:3000]) > 0.95
    peaks["stimuli"] = measure_peak_bytes(model.stimuli, X[: N_ROWS // 2])

    # Overlapping windows give a 1 GB table without allocating it.
    series = np.random.default_rng(0).normal(size=3_000_039)
    long_table = np.lib.stride_tricks.sliding_window_view(series, 40)
    labels = long_table[:, 0] + np.roll(long_table[:, 0], 100) > 0
    peaks["long"] = measure_peak_bytes(GABEL(n_jobs=2, random_state=0).fit, long_table, labels)
    print(json.dumps(peaks))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

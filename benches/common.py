"""Shared helpers of the Python benchmarks: data, splits, peers, timing and Markdown tables."""

import argparse
import os
import platform
import re
import statistics
import time
from functools import partial
from importlib.metadata import packages_distributions, version
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

DATA = Path(__file__).parent / "data"


def create_parser(description):
    """An argument parser that preserves the formatting of `description`."""
    return argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )


def describe_environment(*packages):
    """Describe the CPU, the versions of `packages` and the thread settings."""
    cpu_info = Path("/proc/cpuinfo")
    cpu_name = (
        re.search(r"model name\s*: (.+)", cpu_info.read_text()) if cpu_info.exists() else None
    )
    parts = [f"{joblib.cpu_count()} cores of {cpu_name[1] if cpu_name else platform.machine()}"]
    parts += [f"Python {platform.python_version()}"]
    distributions = packages_distributions()  # XGBoost has two distribution names.
    for name in dict.fromkeys(["numpy", "scikit-learn", *packages]):
        parts.append(f"{name} {version(distributions.get(name, [name])[0])}")
    parts += [f"{k}={v}" for k, v in os.environ.items() if k.startswith(("OMP_", "OPENBLAS_"))]
    return ", ".join(parts)


def add_data_arguments(parser):
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        default=[DATA],
        help="CSV files with the label last, or directories of them",
    )
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="run only these sets")


def find_sets(paths, names=None):
    """Map each set's name to its file."""
    files_by_name = {}
    for path in paths:
        files = sorted(path.glob("*.csv*")) if path.is_dir() else [path]
        if not files or not path.exists():
            raise SystemExit(f"no CSV files at {path}")
        for file in files:
            name = file.name.partition(".csv")[0]
            if files_by_name.setdefault(name, file) != file:
                raise SystemExit(f"two sets are named {name}: {files_by_name[name]} and {file}")
    if unknown := set(names or ()) - set(files_by_name):
        raise SystemExit(f"no set named {', '.join(sorted(unknown))}")
    return {name: files_by_name[name] for name in names or files_by_name}


def read_frame(file):
    """The feature columns as `read_csv` returns them, and the labels encoded from 0."""
    table = pd.read_csv(file)
    return table.iloc[:, :-1], np.unique(table.iloc[:, -1], return_inverse=True)[1]


def encode_one_hot(frame):
    """A numeric matrix, with text one-hot encoded and missing values imputed by the median."""
    numbers = pd.get_dummies(frame).astype(float)
    return np.ascontiguousarray(numbers.fillna(numbers.median()).fillna(0))


def read_matrix(file):
    frame, y = read_frame(file)
    return encode_one_hot(frame), y


def make_mixed_frame(n_rows, seed=0):
    """A generated frame of 14 numeric and 6 text columns, with 2% missing values."""
    X, y = make_classification(n_rows, n_informative=8, n_classes=3, random_state=seed)
    frame = pd.DataFrame(X).add_prefix("x")
    for name in frame.columns[:6]:
        frame[name] = pd.qcut(frame[name], 5, labels=list("abcde")).astype(str)
    return frame.mask(np.random.default_rng(seed).random(X.shape) < 0.02), y


def convert_text_to_categories(frame):
    """Convert text columns to the category dtype, which LightGBM and XGBoost require."""
    text = frame.select_dtypes(exclude=["number", "bool"]).columns
    return frame.astype(dict.fromkeys(text, "category"))


def scale_to_unit_range(X):
    """The papers' scaling: each column to [-1, 1], and a constant column to 0."""
    low, high = X.min(axis=0), X.max(axis=0)
    return (2 * X - low - high) / np.where(high > low, high - low, 1)


def make_splits(X, y, max_splits=None):
    """Stratified 70/30 splits with seeds from 0; smaller data sets get more splits."""
    counts = {1_000: 20, 3_000: 5, 10_000: 3}
    n_splits = next((count for limit, count in counts.items() if len(y) < limit), 1)
    return [
        train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
        for seed in range(n_splits)[:max_splits]
    ]


def add_scaler(estimator):
    return make_pipeline(StandardScaler(), estimator)


def create_svc():
    return add_scaler(SVC())


def create_sgd(n_jobs=None):
    """A linear classifier that runs 100 epochs, as the learning rules do."""
    return SGDClassifier(max_iter=100, tol=None, n_jobs=n_jobs, random_state=0)


# These peers are imported lazily, so that a benchmark requires only those that it runs.
def create_xgboost(kind="Classifier"):
    import xgboost

    return getattr(xgboost, f"XGB{kind}")(enable_categorical=True)


def create_lightgbm(kind="Classifier"):
    import lightgbm

    # Its default counts physical cores, which on many virtual machines leaves half unused.
    return getattr(lightgbm, f"LGBM{kind}")(n_jobs=-1, verbose=-1)


def wait_for_idle_threads():
    """Wait for OpenMP and BLAS threads to stop spinning, or they slow whatever is timed next."""
    time.sleep(0.25)


def time_call(call):
    """Return the elapsed seconds and the result of `call`."""
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def measure_median_seconds(call, duration=0.5, wait=True):
    """The median time of warm calls over about `duration` seconds.

    If the first call takes over a second, its time is returned, since warm-up is then negligible.
    """
    if wait:
        wait_for_idle_threads()
    first_seconds, _ = time_call(call)
    if first_seconds > 1:
        return first_seconds
    times = []
    deadline = time.perf_counter() + duration
    while len(times) < 3 or time.perf_counter() < deadline:
        times.append(time_call(call)[0])
    return statistics.median(times)


def fit_predict(model, X_train, y_train, X_test):
    return model.fit(X_train, y_train).predict(X_test)


def warm_up(make_model):
    """Load imports and start thread pools before timing. `make_model` takes `X`."""
    X, y = make_classification(300, random_state=0)
    wait_for_idle_threads()
    fit_predict(make_model(X), X, y, X)


def run_trials(make_model, data_splits):
    """After a warm-up, yield each split's fitted model, predictions and elapsed seconds.

    `make_model` takes the split's seed.
    """
    wait_for_idle_threads()
    X_train, X_test, y_train, _ = data_splits[0]
    warm_up_rows = np.union1d(
        np.arange(min(len(y_train), 500)), np.unique(y_train, return_index=True)[1]
    )
    rows = (
        X_train.iloc[warm_up_rows] if isinstance(X_train, pd.DataFrame) else X_train[warm_up_rows]
    )
    fit_predict(make_model(0), rows, y_train[warm_up_rows], rows)
    for seed, (X_train, X_test, y_train, _) in enumerate(data_splits):
        model = make_model(seed)
        seconds, predicted = time_call(partial(fit_predict, model, X_train, y_train, X_test))
        yield model, predicted, seconds


def format_number(value):
    """Three significant digits, without an exponent."""
    return (
        f"{value:,.0f}"
        if value >= 1000
        else np.format_float_positional(value, precision=3, fractional=False, trim="-")
    )


def format_table(header, rows):
    """A table, aligned so that it also reads as plain text. Floats use `format_number`."""
    cells = [
        [
            format_number(cell) if isinstance(cell, float) else str(cell).replace("|", r"\|")
            for cell in row
        ]
        for row in [header, *rows]
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["| " + " | ".join(map(str.ljust, row, widths, strict=True)) + " |" for row in cells]
    lines.insert(1, "|" + "|".join("-" * (width + 2) for width in widths) + "|")
    return "\n".join(lines)


def make_geometric_mean_row(rows):
    """The summary row for `rows`, each of which is a name followed by positive values."""
    _, *columns = zip(*rows, strict=True)
    return ["geometric mean", *map(statistics.geometric_mean, columns)]


def print_table(title, header, rows):
    print(f"\n### {title}\n\n{format_table(header, rows)}", flush=True)


def print_frame(title, index_title, frame, format_float=format_number):
    """Print a frame without its empty columns. `format_float` formats its floats."""

    def format_cell(value):
        return "" if pd.isna(value) else format_float(value) if isinstance(value, float) else value

    frame = frame.dropna(axis=1, how="all")
    if frame.size:
        print_table(title, [index_title, *frame], frame.map(format_cell).itertuples())

"""Generated tables that differ from one base table along one axis at a time."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse, stats

TARGET_KINDS = ("linear", "smooth", "rule")
N_TEST_ROWS = 3000


@dataclass(frozen=True)
class TableConfig:
    n_rows: int = 2000
    #: The informative columns, and the columns of pure noise.
    n_columns: int = 8
    n_irrelevant: int = 0
    density: float = 1.0
    #: 1 for regression.
    n_classes: int = 1
    #: The levels of one extra categorical column, if positive.
    n_levels: int = 0
    #: The noise's standard deviation, relative to the signal's.
    noise: float = 0.4
    #: The standard deviation of the log weights, which are independent of the targets.
    weight_skew: float = 0.0


AXES = {
    "rows": {n: {"n_rows": n} for n in (20, 100, 1000, 30_000, 1_000_000)},
    "columns": {n: {"n_columns": n} for n in (1, 3, 30, 100, 1000)}
    | {50_000: {"n_columns": 50_000, "n_rows": 200}},
    "density": {d: {"density": d, "n_columns": 2000, "n_rows": 6000} for d in (0.2, 0.02, 0.002)},
    "classes": {
        n: {"n_classes": n, "n_rows": max(2000, 10 * n), "noise": 0.1}
        for n in (3, 10, 100, 500, 2000)
    },
    "levels": {n: {"n_levels": n, "n_rows": 6000} for n in (5, 50, 500, 5000)},
    "noise": {noise: {"noise": noise} for noise in (0.01, 0.1, 1, 3)},
    "irrelevant": {n: {"n_irrelevant": n} for n in (10, 100, 1000)},
    "weight_skew": {skew: {"weight_skew": skew} for skew in (1, 2, 4)},
}


def list_cells(axes):
    """Yield each cell's axis, name, target kind and config."""
    for axis in axes:
        for value, overrides in AXES[axis].items():
            config = TableConfig(**overrides)
            tasks = {"regression": config, "binary": replace(config, n_classes=2)}
            for task, variant in ({"multiclass": config} if axis == "classes" else tasks).items():
                for kind in TARGET_KINDS:
                    yield axis, f"{axis}={value} {kind} {task}", kind, variant


def compute_signal(X, kind, rng):
    """A random function of the columns, with variance 1."""
    n_columns = X.shape[1]

    def draw_column():
        # Later columns matter less, so that a wide table has a learnable part.
        column = X[:, [int((n_columns + 1) ** rng.random() ** 2) - 1]]
        return (column.toarray() if sparse.issparse(column) else column)[:, 0]

    def project():
        values = X @ (rng.normal(size=n_columns) / np.arange(1, n_columns + 1) ** 0.4)
        return values / values.std()

    match kind:
        case "linear":
            signal = project()
        case "smooth":
            signal = np.sin(1.5 * project()) + np.tanh(project()) * project()
        case _:
            signal = sum(
                rng.normal()
                * (draw_column() > rng.normal(0, 0.5))
                * (draw_column() > rng.normal(0, 0.5))
                for _ in range(12)
            )
    return (signal - signal.mean()) / (signal.std() or 1.0)


def assign_classes(signals, n_classes):
    """Cut the signals into a grid of about equally frequent classes."""
    labels, n_bins = 0, int(np.ceil(n_classes ** (1 / len(signals)) - 1e-9))
    for signal in signals:
        labels = labels * n_bins + (stats.rankdata(signal, "ordinal") - 1) * n_bins // len(signal)
    return (labels * n_classes // n_bins ** len(signals)).astype(int)


def generate_table(config, kind, seed):
    """The training rows, targets and weights, then the test rows and targets."""
    rng, n_rows = np.random.default_rng(seed), config.n_rows + N_TEST_ROWS
    shape = (n_rows, config.n_columns)
    if config.density < 1:
        X = sparse.random_array(
            shape, density=config.density, rng=rng, data_sampler=rng.standard_normal
        )
        X = sparse.csr_matrix(X)
    else:
        X = rng.standard_normal(shape, np.float32)
    signals = [compute_signal(X, kind, rng) for _ in range(1 if config.n_classes <= 3 else 3)]
    if config.n_irrelevant:
        X = np.c_[X, rng.standard_normal((n_rows, config.n_irrelevant), np.float32)]
    if config.n_levels:
        codes = rng.integers(config.n_levels, size=n_rows)
        signals = [signal + rng.normal(size=config.n_levels)[codes] for signal in signals]
        X = pd.DataFrame(X).add_prefix("x").assign(category=pd.Categorical(codes.astype(str)))
    signals = [signal + rng.normal(0, config.noise, n_rows) for signal in signals]
    y = signals[0] if config.n_classes == 1 else assign_classes(signals, config.n_classes)
    weights = rng.lognormal(0, config.weight_skew, config.n_rows) if config.weight_skew else None
    return X[: config.n_rows], y[: config.n_rows], weights, X[config.n_rows :], y[config.n_rows :]

"""Parallel execution, and its cancellation on all threads."""

import sys
from pathlib import Path

import numpy as np
import pytest
from belrs import GABEL, GABELRegressor, _core
from sklearn.datasets import make_classification
from test_processes import assert_interruptible

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or _core.available_threads() < 2, reason="needs /proc and two cores"
)


def read_cpu_ticks():
    """Returns each thread's user CPU time, in clock ticks."""
    stats = {task.name: (task / "stat").read_text() for task in Path("/proc/self/task").iterdir()}
    return {name: int(stat.rpartition(")")[2].split()[11]) for name, stat in stats.items()}


def measure_second_thread_fraction(call):
    before = read_cpu_ticks()
    call()
    spent = sorted([0, *(count - before.get(name, 0) for name, count in read_cpu_ticks().items())])
    return spent[-2] / sum(spent)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_fit_and_predict_use_n_jobs_threads(n_jobs):
    X, y = make_classification(30_000, 20, n_informative=8, n_classes=4, random_state=0)
    model, X_large = GABEL(n_jobs=n_jobs, random_state=0), np.broadcast_to(X[0], (300_000, 20))
    for call in lambda: model.fit(X, y), lambda: model.predict(X_large):
        assert (measure_second_thread_fraction(call) > 0.15) == (n_jobs == 2)


@pytest.mark.parametrize(
    "model",
    [GABEL(effort=1000), GABELRegressor(effort=1000), GABELRegressor(n_units=4096)],
    ids=str,
)
def test_sigint_stops_all_threads_of_long_fit(model):
    X, y = make_classification(30_000, 20, n_informative=8, n_classes=4, random_state=0)
    with assert_interruptible():
        model.fit(X, y)

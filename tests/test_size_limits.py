"""Wide tables, many classes, long tables, memory use and size limits."""

import json
import os
import subprocess
import sys

import numpy as np
import peak_memory
import pytest
from estimators import assert_valid_output, every_estimator


@every_estimator
def test_fit_handles_wide_table(make):
    y = np.arange(400) % 2
    X = np.random.default_rng(0).standard_normal((400, 20_000), np.float32)
    X[:, :2000] += y[:, None]
    model = make().fit(X[:300], y[:300])
    assert_valid_output(model, X[300:])
    # In 100 generations the published GA cannot tune 40,003 genes, and the swarm only roughly.
    if (evolve := model.get_params().get("evolve")) != "weights":
        assert model.score(X[300:], y[300:]) > (0.8 if evolve == "swarm" else 0.9)


@every_estimator
def test_fit_handles_five_hundred_classes(make):
    rng = np.random.default_rng(0)
    y = np.arange(3000) % 500
    X = rng.normal(size=(500, 20))[y] + rng.normal(scale=0.1, size=(3000, 20))
    model = make().fit(X[:2500], y[:2500])
    assert_valid_output(model, X[2500:])
    assert model.predict_proba(X[:1]).shape == (1, 500)
    if model.get_params().get("evolve") == "cortex":
        assert model.score(X[2500:], y[2500:]) > 0.95


#: The size of the table in float32. A fit stores only a sample, and a few values per row.
FLOAT32_COPY_BYTES = 4 * peak_memory.N_VALUES


@pytest.fixture(scope="module")
def peaks(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("reads /proc")
    # Freed large blocks are unmapped, so that reusing one also raises the RSS.
    environment = os.environ | {"MALLOC_MMAP_THRESHOLD_": "65536"}
    command = [sys.executable, peak_memory.__file__, tmp_path_factory.mktemp("tables")]
    return json.loads(subprocess.check_output(command, env=environment))


def test_peak_memory_includes_native_allocations(peaks):
    assert peaks["stimuli"] > FLOAT32_COPY_BYTES * 0.9


@pytest.mark.parametrize("table_type", peak_memory.CONVERTERS)
def test_table_is_not_copied(peaks, table_type):
    assert peaks[table_type] < FLOAT32_COPY_BYTES * 0.7


def test_default_trainer_subsamples_long_table(peaks):
    assert peaks["long"] < 500e6


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address space limit")
def test_oversized_jobs_are_rejected_within_memory_limit():
    script = """
import resource, numpy as np, pytest
from scipy import sparse
from belrs import BELC, BELPR, GABEL

with open("/proc/self/statm") as sizes:
    limit = int(sizes.read().split()[0]) * resource.getpagesize() + 2**30
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))

def assert_rejected(model, n_rows, n_columns, n_classes, message):
    X, y = sparse.eye(n_rows, n_columns, format="csr"), np.arange(n_rows) % n_classes
    with pytest.raises(ValueError, match=message):
        model.set_params(n_jobs=2).fit(X, y)

for model in (GABEL(), GABEL("weights"), BELPR(), BELC()):
    assert_rejected(model, 100, 5_000_000, 2, "number of inputs")
    assert_rejected(model, 100_000, 4, 100_000, "number of classes")
    assert_rejected(model, 4000, 100_000, 4000, "classes x inputs")
for evolve in ("cortex", "weights"):
    assert_rejected(GABEL(evolve, population_size=10**9), 100, 4, 2, "population")
    assert_rejected(GABEL(evolve, n_generations=2 * 10**9), 100, 4, 2, "generations")
assert_rejected(GABEL(n_units=10**6), 10**6, 4, 2, "n_units")
assert_rejected(BELC(n_epochs=2 * 10**9), 100, 4, 2, "epochs")
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)

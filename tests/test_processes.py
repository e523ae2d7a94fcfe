"""Threads, forks, Ctrl-C and limits on cores."""

import copy
import itertools
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import joblib
import numpy as np
import pandas as pd
import pytest
from belrs import GABEL, _core
from estimators import CLASSIFIER_FACTORIES, assert_same, every_estimator, make_separated_classes
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def make_problem(n_rows=4000):
    return make_classification(n_rows, 20, n_informative=8, n_classes=4, random_state=0)


def broadcast_rows(X, n_rows):
    """Repeats the first row `n_rows` times without allocating."""
    return np.broadcast_to(X[0], (n_rows, X.shape[1]))


@every_estimator
def test_model_does_not_depend_on_n_jobs(make):
    X, y = make_problem()
    first, *others = (make(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2, 5, -1))
    for model in others:
        assert_same(model.amygdala_weights_, first.amygdala_weights_)
        assert_same(model.feature_importances_, first.feature_importances_)
        assert_same(model.predict_proba(X), first.predict_proba(X))


@posix_only
@every_estimator
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_child_fits_and_predicts(make):
    X, y = make_problem()
    large = np.tile(X, (20, 1))
    model = make(n_jobs=2).fit(X, y)
    expected = model.predict(large)

    def fit_and_predict():
        assert_same(model.predict(large), expected)
        assert_same(make(n_jobs=2).fit(X, y).predict(large), expected)

    child = multiprocessing.get_context("fork").Process(target=fit_and_predict)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


@every_estimator
def test_concurrent_predictions_match_serial(make):
    X, y = make_problem()
    model = make().fit(X, y)
    batches = [X[start::7] for start in range(7)] * 4
    with ThreadPoolExecutor(4) as pool:
        for batch, result in zip(batches, pool.map(model.predict_proba, batches), strict=True):
            assert_same(result, model.predict_proba(batch))


@every_estimator
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_refit_during_prediction_is_atomic(make, container):
    X, y = make_separated_classes(30)
    X, labels = container(X), [np.array(["a", "b"])[y % 2], np.array(["x", "y", "z"])[y]]
    old, new = (make().fit(X, target) for target in labels)
    predictions = [old.predict(X).tolist(), new.predict(X).tolist()]

    def predict_with_refit_at(step):
        model, steps = copy.copy(old), itertools.count()
        sys.setprofile(lambda *_: next(steps) == step and vars(model).update(vars(new)))
        try:
            return model.predict(X).tolist(), next(steps)
        finally:
            sys.setprofile(None)

    n_steps = predict_with_refit_at(None)[1]
    model_indices = {predictions.index(predict_with_refit_at(step)[0]) for step in range(n_steps)}
    assert model_indices == {0, 1}


@pytest.mark.parametrize("method", ["fit", "predict"])
def test_fit_and_predict_release_gil(method):
    X, y = make_problem()
    model = GABEL(n_jobs=1, random_state=0).fit(X, y)
    arguments = (X, y) if method == "fit" else (broadcast_rows(X, 300_000),)
    worker = threading.Thread(target=getattr(model, method), args=arguments)
    # With this interval, threads switch only when one releases the GIL.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        worker.start()
        n_switches = 0
        while worker.is_alive() and n_switches < 20:
            n_switches += 1
            time.sleep(1e-5)
    finally:
        sys.setswitchinterval(interval)
    worker.join()
    assert n_switches == 20


@contextmanager
def assert_interruptible():
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    # A background process starts with SIGINT ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    start = time.monotonic()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    assert time.monotonic() - start < 1.2


@posix_only
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize(
    ("name", "slow_params"),
    [
        ("cortex", {"population_size": 200, "n_generations": 1000}),
        ("weights", {"population_size": 5000, "n_generations": 50_000}),
        ("belpr", {"n_epochs": 100_000}),
        ("belc", {"n_epochs": 100_000}),
    ],
)
def test_sigint_stops_fit_and_keeps_previous_model(name, slow_params, n_jobs):
    X, y = make_separated_classes()
    model = CLASSIFIER_FACTORIES[name](n_jobs=n_jobs).fit(X, y)
    before, large = model.predict_proba(X), make_problem()
    with assert_interruptible():
        model.set_params(**slow_params).fit(*large)
    assert_same(model.predict_proba(X), before)


@posix_only
def test_sigint_stops_prediction():
    X, y = make_problem()
    model = GABEL(n_units=500, n_jobs=2, random_state=0).fit(X, y)
    with assert_interruptible():
        model.predict(broadcast_rows(X, 50_000_000))


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
@pytest.mark.parametrize(
    "limit",
    [
        "os.environ['OMP_NUM_THREADS'] = '1'",
        "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])",
    ],
)
def test_one_core_limit_starts_no_threads(limit):
    script = f"""
import os
{limit}
import numpy as np, belrs
X, y = np.random.default_rng(0).normal(size=(5000, 20)), np.arange(5000) % 3
def count_new_threads(n_jobs):
    before = len(os.listdir("/proc/self/task"))
    belrs.GABEL(n_jobs=n_jobs).fit(X, y).predict(X)
    return len(os.listdir("/proc/self/task")) - before
assert count_new_threads(None) == count_new_threads(-1) == 0
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_parallel_search_workers_share_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    search = GridSearchCV(
        GABEL(), {"n_units": [4]}, scoring=lambda *_: _core.available_threads(), cv=2, n_jobs=2
    )
    assert search.fit(*make_separated_classes()).best_score_ == max(1, joblib.cpu_count() // 2)

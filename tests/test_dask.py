"""Dask collections, on the local scheduler and on a cluster of processes."""

import os
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from belrs import BELPR, GABEL
from distributed import Client, LocalCluster
from estimators import (
    CLASSIFIER_FACTORIES,
    assert_same,
    both_modes,
    every_estimator,
    make_separated_classes,
)
from sklearn.datasets import make_classification

WORKER_BYTES = 500_000_000


def start_cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": WORKER_BYTES}
    return LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options)


@pytest.fixture(scope="module")
def cluster():
    with start_cluster() as workers:
        yield workers


@pytest.fixture
def disposable_client():
    """Dask does not always restart a crashed worker, so no other test may share this cluster."""
    with start_cluster() as workers, Client(workers) as client:
        yield client


@pytest.fixture
def cluster_client(cluster):
    with Client(cluster) as client:
        yield client


def make_sorted_frame(n_rows=3000):
    """Sorted by label, so that most partitions have one class and lack some categories."""
    X, y = make_separated_classes(n_rows)
    X[::11, 1] = np.nan
    frame = pd.DataFrame(X, columns=list("abcd")).assign(
        shop=np.array(["north", "south", None])[y], label=np.array(["ant", "bee", "cat"])[y]
    )
    return frame.sort_values("label", ignore_index=True)


@both_modes
def test_local_scheduler_fit_matches_in_memory_fit(make):
    X, y = make_classification(12_000, 10, n_informative=6, n_classes=3, random_state=0)
    lazy = make().fit(da.from_array(X[:8000], (400, 4)), da.from_array(y[:8000], 3000))
    in_memory = make().fit(X[:8000], y[:8000])
    expected = in_memory.score(X[8000:], y[8000:])
    assert lazy.score(X[8000:], y[8000:]) == pytest.approx(expected, abs=0.015)


def test_partitioned_sample_matches_in_memory_sample():
    X, y = make_classification(60_000, 6, n_informative=4, n_classes=3, random_state=0)
    in_memory = GABEL(n_units=40, random_state=0).fit(X, y)
    lazy = GABEL(n_units=40, random_state=0).fit(da.from_array(X, (7000, 6)), y)
    assert_same(lazy.stimuli(X[:100]), in_memory.stimuli(X[:100]))
    np.testing.assert_allclose(lazy.predict_proba(X), in_memory.predict_proba(X), atol=0.01)


def test_rare_class_is_sampled_as_in_memory():
    X, y = make_separated_classes(150_000, 2)
    y[::30_000] = 2
    make = partial(GABEL, effort=0.3, n_units=20, random_state=0)
    lazy, in_memory = make().fit(da.from_array(X, (7000, 4)), y), make().fit(X, y)
    np.testing.assert_allclose(lazy.predict_proba(X[:99]), in_memory.predict_proba(X[:99]), 0, 1e-3)
    assert lazy.oob_loss_ == pytest.approx(in_memory.oob_loss_, rel=0.005)


@every_estimator
def test_results_are_lazy_and_exact(make):
    frame = make_sorted_frame(300)
    X, y = frame.drop(columns="label"), frame.label
    numbers = X.iloc[:, :4].to_numpy()
    for table, lazy in [(X, dd.from_pandas(X, 3)), (numbers, da.from_array(numbers, (70, 3)))]:
        for labels in (y, y == "ant"):
            model = make().fit(table, labels)
            for method in ("predict", "predict_proba", "decision_function", "stimuli"):
                result = getattr(model, method)(lazy)
                assert isinstance(result, da.Array)
                assert_same(result.compute(), getattr(model, method)(table))


def test_lazy_result_reads_no_data_and_ignores_refit():
    X, y = make_separated_classes()
    reads = []
    block = dask.delayed(lambda: reads.append(1) or X)()
    model = GABEL(random_state=0).fit(X, y)
    expected, lazy = model.predict(X), model.predict(da.from_delayed(block, X.shape, float))
    model.fit(X, y[::-1])
    assert not reads
    assert_same(lazy.compute(), expected)
    with pytest.raises(ValueError, match="X has 2 features"):
        model.predict(da.zeros((5, 2)))


@both_modes
def test_labels_and_weights_accept_any_chunking(make):
    X, y = make_separated_classes(600)
    weights = np.where(y == 2, 0, np.random.default_rng(0).random(600))
    lazy = da.from_array(X, ((0, 250, 0, 350, 0), 4))
    aligned = (da.from_array(vector, lazy.chunks[:1]) for vector in (y, weights))
    expected = make(class_weight="balanced").fit(lazy, *aligned).predict_proba(X)
    assert (expected[:, 2] == 0).all()
    for convert in (
        list,
        partial(da.from_array, chunks=77),
        lambda v: dd.from_pandas(pd.Series(v), 5),
    ):
        model = make(class_weight="balanced").fit(lazy, convert(y), convert(weights))
        assert_same(model.predict_proba(X), expected)


@pytest.mark.parametrize("evolve", ["weights", "swarm"])
def test_sample_weights_match_in_memory_fit(evolve):
    X, y = make_classification(2000, 5, flip_y=0.2, weights=[0.8], random_state=0)
    weights = np.linspace(0, 50, 2000)
    make = partial(GABEL, evolve, class_weight="balanced", random_state=0)
    lazy = make().fit(da.from_array(X, (300, 5)), y, weights)
    in_memory = make().fit(X, y, weights)
    np.testing.assert_allclose(lazy.fitness_history_[:, 0], in_memory.fitness_history_[:, 0])


def test_fit_rejects_invalid_input():
    frame = make_sorted_frame(300)
    X, y = dd.from_pandas(frame.drop(columns="label"), 3), dd.from_pandas(frame.label, 3)
    for table, labels, message in [
        (X, frame.label[1:], "X has 300 rows, but y has 299"),
        (X[X.a > 0], y, "inconsistent numbers of samples"),
        (X, y.where(X.a > 0), "missing label"),
        (X[y == "ant"], y[y == "ant"], "one class"),
        (X[X.a > 99], y[X.a > 99], "no rows"),
        (X.assign(c=np.inf), y, "column 'c' contains infinity"),
        (X.assign(c="1,200"), y, "column 'c' holds numbers that have two readings"),
        (X.a, y, "2-D"),
    ]:
        with pytest.raises(ValueError, match=message):
            GABEL().fit(table, labels)
    with pytest.raises(TypeError, match="use GABEL"):
        BELPR().fit(X, y)


def test_xarray_input_stays_lazy():
    X, y = make_separated_classes()
    table, labels = xr.DataArray(X, dims=["row", "column"]), xr.DataArray(y, dims="row")
    assert_same(BELPR(random_state=0).fit(table, labels).predict(table), y)
    lazy = table.chunk(row=40)
    model = GABEL(random_state=0).fit(lazy, labels.chunk(row=70))
    assert_same(model.predict(lazy).compute(), model.predict(X))
    assert model.score(lazy, labels) > 0.95


@pytest.mark.parametrize("chunks", [None, 50, 70])
def test_fit_rejects_masked_label_or_weight(chunks):
    X, y = make_separated_classes()
    masked = np.ma.masked_array(y, np.arange(150) == 99)
    X, masked = da.from_array(X, (50, 4)), da.from_array(masked, chunks) if chunks else masked
    with pytest.raises(ValueError, match="missing label"):
        GABEL().fit(X, masked)
    with pytest.raises(ValueError, match="none missing"):
        GABEL().fit(X, y, masked)


@pytest.mark.parametrize("columns", [["a", "b", "c", "d", "shop"], ["a", "b"]])
@pytest.mark.parametrize("divisions", [False, True])
def test_results_align_with_parquet_columns(columns, divisions, tmp_path):
    frame = make_sorted_frame(800)
    dd.from_pandas(frame, 8).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path, calculate_divisions=divisions)
    X, y = table[columns], table.label
    assert y.optimize().npartitions < 8, "Dask fuses these partitions"
    model = GABEL(random_state=0).fit(X, y)
    expected, weights = model.predict(frame), frame.a.abs()
    accuracy = np.mean(expected == frame.label)
    assert model.score(X, y) == (model.predict(X) == y).mean().compute() == accuracy
    assert model.score(X, y, table.a.abs()) == model.score(frame, frame.label, weights)
    scored = table.assign(prediction=model.predict(X), probability=model.predict_proba(X)[:, 1])
    assert scored.prediction.compute().tolist() == expected.tolist()
    assert_same(scored.compute().probability.to_numpy(), model.predict_proba(frame)[:, 1])


@pytest.mark.parametrize("method", ["disk", "tasks"])
def test_labels_after_merge_are_aligned_or_rejected(method):
    frame, make = make_sorted_frame(600).reset_index(), CLASSIFIER_FACTORIES["weights"]
    left, right = frame.drop(columns="label"), frame[["index", "label"]]
    with dask.config.set({"dataframe.shuffle.method": method}):
        merged = dd.from_pandas(left, 3).merge(dd.from_pandas(right, 3), on="index")
        X = merged[list("abcd")]
        model = make().fit(X, merged.label)
        assert model.score(X, merged.label) == model.score(frame, frame.label) > 0.9
        for detached in (merged.label.compute(), merged.label.persist(), merged.a.values > 3):
            for call in (make().fit, model.score):
                with pytest.raises(ValueError, match=r"different orders.*persist"):
                    call(X, detached)
        with pytest.raises(ValueError, match="different orders"):
            make().fit(X.compute(), merged.label)
        merged = merged.persist()
        model = make().fit(merged[list("abcd")], merged.label.compute())
    assert model.score(frame, frame.label) > 0.9


def test_nondeterministic_row_order_requires_labels_from_same_source():
    frame, rng = make_sorted_frame(600).sample(frac=1, random_state=0), np.random.default_rng(0)

    def read_partition(start):
        return frame[start : start + 300].sample(frac=1, random_state=rng, ignore_index=True)

    table = dd.from_map(read_partition, [0, 300], meta=frame[:0])
    X, make = table.drop(columns="label"), CLASSIFIER_FACTORIES["weights"]
    assert make().fit(X, table.label).score(frame, frame.label) > 0.9
    with pytest.raises(ValueError, match="paired up differently"):
        make().fit(X, table.label.compute().to_numpy())


def test_fit_warns_if_dask_sorted_rows_but_not_labels():
    frame = make_sorted_frame(300).sample(frac=1, random_state=0)
    with pytest.warns(UserWarning, match="index of X in another order") as warning_records:
        CLASSIFIER_FACTORIES["weights"]().fit(dd.from_pandas(frame[list("abcd")], 3), frame.label)
    assert warning_records[0].filename == __file__


@both_modes
def test_cluster_accepts_empty_unsized_and_single_class_partitions(make, cluster_client):
    frame = make_sorted_frame()
    lazy = dd.from_pandas(frame.assign(row=frame.index), 12)
    lazy = lazy[(lazy.row >= 500) & (lazy.row % 7 > 0)].drop(columns="row")
    assert 0 in lazy.map_partitions(len).compute().tolist()
    X = lazy.drop(columns="label")
    model = make().fit(X, lazy.label)
    assert model.classes_.tolist() == ["ant", "bee", "cat"]
    assert model.score(frame, frame.label) > 0.98
    assert_same(model.predict(X).compute(), model.predict(X.compute()))
    with dask.config.set(scheduler="synchronous"):
        assert_same(make().fit(X, lazy.label).predict_proba(frame), model.predict_proba(frame))
    unsized = X[list("abcd")].to_dask_array()
    model = make().fit(unsized, lazy.label.to_dask_array())
    assert (model.predict(unsized).compute() == lazy.label.compute()).mean() > 0.9


@both_modes
def test_worker_crash_during_fit_does_not_change_model(make, disposable_client, tmp_path):
    def exit_on_second_read(block, block_id=None):
        if block_id[0] == 3:
            with open(tmp_path / "reads", "ab") as reads:
                reads.write(b".")
                is_second = reads.tell() == 2
            if is_second:
                os._exit(1)
        return block

    X, y = make_classification(60_000, 8, n_informative=5, random_state=0)
    lazy = da.from_array(X, (10_000, 8))
    recovered = make().fit(lazy.map_blocks(exit_on_second_read, meta=X[:0]), y)
    assert (tmp_path / "reads").stat().st_size > 2
    assert_same(recovered.predict_proba(X[:500]), make().fit(lazy, y).predict_proba(X[:500]))


def test_fit_handles_table_larger_than_worker_memory(cluster_client):
    def make_partition(block_id=None):
        X = np.random.default_rng(block_id[0]).random((1000, 40))
        X[:, 0] = np.arange(1000) % 2
        return np.tile(X, (100, 1))

    X = da.map_blocks(make_partition, chunks=((100_000,) * 64, (40,)), meta=np.empty((0, 0)))
    assert X.nbytes > 4 * WORKER_BYTES
    workers = set(cluster_client.nthreads())
    model = GABEL(n_units=8, random_state=0).fit(X, da.arange(len(X), chunks=100_000) % 2)
    assert model.score(make_partition([99]), np.arange(100_000) % 2) == 1
    assert set(cluster_client.nthreads()) == workers

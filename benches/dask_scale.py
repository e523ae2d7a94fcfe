"""GABEL on a local Dask cluster against GABEL in memory, on the same cores.

    python benches/dask_scale.py --rows 1e6 3e6
    python benches/dask_scale.py --larger-than-memory 3

The tables are those of scale.py, and the time is fit plus predict. With --larger-than-memory it
instead fits a table on disk that is several times the workers' memory.
"""

import tempfile
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import common
import dask
import dask.array as da
import dask.dataframe as dd
import generated
import numpy as np
import pandas as pd
import results
from belrs import GABEL, _core
from distributed import Client, LocalCluster, wait
from scale import TEST_ROWS, make_long_split
from suites import log_loss

MODES = {"default": "cortex", "published": "weights"}


@contextmanager
def start_cluster(n_workers, memory_limit="auto"):
    with (
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address=None,
        ) as workers,
        Client(workers) as client,
    ):
        # Warm up, so that neither timing includes imports.
        X, y = da.eye(64, chunks=8), np.arange(64) % 2
        GABEL().fit(X, y).predict(X).compute()
        yield client


def persist_on_workers(client, array, partition_rows):
    if isinstance(array, pd.DataFrame):
        lazy = dd.from_pandas(array, chunksize=partition_rows).persist()
        wait(lazy)
        return lazy
    blocks = np.split(array, range(partition_rows, len(array), partition_rows))
    scattered = zip(client.scatter(blocks, hash=False), blocks, strict=True)
    parts = [
        da.from_delayed(dask.delayed(future), block.shape, block.dtype)
        for future, block in scattered
    ]
    lazy = da.concatenate(parts).persist()
    wait(lazy)
    return lazy


def measure_mode(mode, n_jobs, X, X_test, y, y_test):
    model = GABEL(MODES[mode], n_jobs=n_jobs, random_state=0)
    common.wait_for_idle_threads()
    seconds, probabilities = common.time_call(
        lambda: np.asarray(model.fit(X, y).predict_proba(X_test))
    )
    return {"loss": log_loss(y_test, probabilities), "seconds": seconds}


def compare_with_in_memory(args, store):
    with start_cluster(args.workers) as client:
        for kind, n_rows in product(args.only, map(int, args.rows)):
            # The published network has an input for each level, so it cannot take the category.
            modes = [mode for mode in args.models if mode == "default" or kind == "clusters"]
            table = f"{kind}, {n_rows:,} rows"
            if not (modes := [mode for mode in modes if store.is_pending("dask", table, mode)]):
                continue
            X, X_test, y, y_test = make_long_split(kind, n_rows)
            lazy_X, lazy_y = (
                persist_on_workers(client, part, args.partition_rows) for part in (X, y)
            )
            lazy_test = persist_on_workers(client, X_test, TEST_ROWS // args.workers)
            for mode in modes:
                local = measure_mode(mode, args.workers, X, X_test, y, y_test)
                lazy = measure_mode(mode, args.workers, lazy_X, lazy_test, lazy_y, y_test)
                in_memory = {f"{name}_in_memory": value for name, value in local.items()}
                store.add("dask", table, mode, **lazy, **in_memory)
    common.print_table(
        f"On {args.workers} workers of one thread, and in memory on as many threads",
        ["table", "mode", "log loss", "in memory", "ratio", "seconds", "in memory", "ratio"],
        [
            [
                row.table,
                row.model,
                *map("{:.4f}".format, append_ratio(row.loss, row.loss_in_memory)),
                *append_ratio(row.seconds, row.seconds_in_memory),
            ]
            for row in store.get_suite("dask").itertuples()
        ],
    )


def append_ratio(first, second):
    return first, second, first / second


def write_partition(directory, index, n_rows):
    for name, part in zip("Xy", generated.make_clusters(n_rows, seed=[3, index]), strict=True):
        np.save(directory / f"{name}{index}.npy", part)


def load_partitions(directory, name, n_files):
    files = [directory / f"{name}{index}.npy" for index in range(n_files)]
    first = np.load(files[0], mmap_mode="r")
    loads = map(dask.delayed(np.load), files)
    return da.concatenate([da.from_delayed(load, first.shape, first.dtype) for load in loads])


def measure_larger_than_memory(args, store):
    X, X_test, _, y_test = make_long_split("clusters", args.partition_rows)
    memory_limit = args.worker_mb * 10**6
    n_files = -(-args.larger_than_memory * args.workers * memory_limit // X.nbytes)
    table = f"{n_files * len(X):,} rows, {n_files * X.nbytes / 1e9:.1f} GB, "
    table += f"{args.workers} workers of {args.worker_mb} MB"
    if modes := [mode for mode in args.models if store.is_pending("disk", table, mode)]:
        with tempfile.TemporaryDirectory() as name, start_cluster(args.workers, memory_limit):
            directory, write = Path(name), dask.delayed(write_partition)
            dask.compute([write(directory, index, len(X)) for index in range(n_files)])
            X, y = (load_partitions(directory, part, n_files) for part in "Xy")
            for mode in modes:
                store.add("disk", table, mode, **measure_mode(mode, None, X, X_test, y, y_test))
    common.print_table(
        "A table on disk",
        ["table", "mode", "log loss", "seconds"],
        [
            [r.table, r.model, f"{r.loss:.4f}", r.seconds]
            for r in store.get_suite("disk").itertuples()
        ],
    )


def main():
    parser = common.create_parser(__doc__)
    results.add_arguments(parser, list(MODES), choices=MODES)
    parser.add_argument("--only", nargs="+", choices=generated.LONG, default=list(generated.LONG))
    parser.add_argument("--rows", nargs="+", type=float, default=[1e6])
    parser.add_argument("--partition-rows", type=int, default=250_000)
    parser.add_argument("--workers", type=int, default=_core.available_threads())
    parser.add_argument(
        "--larger-than-memory",
        type=int,
        metavar="TIMES",
        help="the table's size as a multiple of the workers' total memory",
    )
    parser.add_argument("--worker-mb", type=int, default=600, help="for --larger-than-memory")
    args = parser.parse_args()
    print(common.describe_environment("dask"))
    run_benchmark = (
        measure_larger_than_memory if args.larger_than_memory else compare_with_in_memory
    )
    run_benchmark(args, results.ResultStore(args.csv, args.resume))


if __name__ == "__main__":
    main()

"""Log loss, time and peak memory on large generated tables, against LightGBM and XGBoost.

    python benches/scale.py --only clusters rules --rows 3e5 1e6 3e6 1e7 --csv scale.csv
    python benches/scale.py --only shapes --models belrs

clusters: 32 columns, in which each class is a few smooth clusters.
rules:    31 columns under threshold rules, and a category of 20,000 levels.
shapes:   a wide table, a sparse one and some of many classes, with as many rows to predict.

The time is fit plus predict, of 200,000 rows for the long tables. Each run has its own process,
and its memory is that process's peak RSS minus the input. It needs Linux and 8 GB.
"""

import resource
from functools import partial
from multiprocessing import get_context

import common
import generated
import model_factory
import psutil
import results
from sklearn.model_selection import train_test_split
from suites import log_loss

TEST_ROWS = 200_000
SHAPES = {
    "300 x 20,000": partial(generated.make_blobs, 600, 20_000, 2),
    "20,000 x 200,000, sparse": partial(generated.make_word_counts, 40_000, 200_000),
    "100 classes of 100 rows": partial(generated.make_blobs, 20_000, 32, 100),
    "512 classes of 3 rows": partial(generated.make_blobs, 6 * 512, 32, 512),
    "1,024 classes of 3 rows": partial(generated.make_blobs, 6 * 1_024, 32, 1_024),
    "4,096 classes of 3 rows": partial(generated.make_blobs, 6 * 4_096, 32, 4_096),
}
# The boosters grow a tree for each class in each round, so these are for belrs alone.
BELRS_ONLY = [name for name in SHAPES if name.endswith("of 3 rows")]
TITLES = {"loss": "log loss", "seconds": "fit plus predict, s", "megabytes": "memory, MB"}


def measure_model(name, X, X_test, y, y_test):
    common.warm_up(partial(model_factory.create_model, name))
    model, initial_rss = model_factory.create_model(name, X), psutil.Process().memory_info().rss
    seconds, probabilities = common.time_call(lambda: model.fit(X, y).predict_proba(X_test))
    # The kernel's peak RSS, which includes native allocations.
    peak_rss = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    loss = log_loss(y_test, probabilities)
    return {"loss": loss, "seconds": seconds, "megabytes": (peak_rss - initial_rss) / 1e6}


def run_in_subprocess(call):
    """Run `call` in a forked process, which shares the input and has its own peak RSS."""
    context = get_context("fork")
    result_queue = context.SimpleQueue()
    child = context.Process(target=lambda: result_queue.put(call()))
    child.start()
    child.join()
    if child.exitcode:
        raise SystemExit(f"a run ended with status {child.exitcode}")
    return result_queue.get()


def make_long_split(kind, n_rows):
    """Every size has the same test rows."""
    make_data = generated.LONG[kind]
    (X, y), (X_test, y_test) = make_data(n_rows, seed=1), make_data(TEST_ROWS, seed=2)
    return X, X_test, y, y_test


def split_in_half(make_data):
    X, y = make_data()
    return train_test_split(X, y, test_size=0.5, stratify=y, random_state=0)


def get_split_factories(suite, args):
    if suite == "shapes":
        return {name: partial(split_in_half, SHAPES[name]) for name in args.shapes}
    return {f"{int(n):,} rows": partial(make_long_split, suite, int(n)) for n in args.rows}


def print_report(suite, rows):
    for column, title in TITLES.items():
        table = results.pivot_metric(rows, column)
        if column == "seconds" and "belrs" in table:
            peers = [name for name in table if not model_factory.is_belrs(name)]
            table["fastest peer / belrs"] = table[peers].min(axis=1) / table["belrs"]
        format_float = "{:.4f}".format if column == "loss" else common.format_number
        common.print_frame(f"{suite.capitalize()}: {title}", "table", table, format_float)


def main():
    suites = [*generated.LONG, "shapes"]
    parser = common.create_parser(__doc__)
    results.add_arguments(parser, ["belrs", "lightgbm", "xgboost"])
    parser.add_argument("--only", nargs="+", choices=suites, default=suites)
    parser.add_argument("--rows", nargs="+", type=float, default=[3e5, 1e6, 3e6, 1e7])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    args = parser.parse_args()
    store = results.ResultStore(args.csv, args.resume)
    print(common.describe_environment("lightgbm", "xgboost"), flush=True)
    for suite in args.only:
        for table, make_split in get_split_factories(suite, args).items():
            models = (
                filter(model_factory.is_belrs, args.models) if table in BELRS_ONLY else args.models
            )
            if pending := [name for name in models if store.is_pending(suite, table, name)]:
                split = make_split()
                for name in pending:
                    store.add(
                        suite,
                        table,
                        name,
                        **run_in_subprocess(partial(measure_model, name, *split)),
                    )
                del split
        print_report(suite, store.get_suite(suite))


if __name__ == "__main__":
    main()

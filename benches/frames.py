"""Accuracy and time on raw data frames, and the Python layer's overhead on a NumPy array.

    python benches/frames.py [DIRECTORY ... --sets adult credit_approval soybean labor]

With no files, it uses generated tables with text columns and missing values. GABEL takes the raw
frame, the frame with the category columns that LightGBM needs, and the one-hot matrix.
"""

import sys
from functools import partial

import belrs
import common
import numpy as np
from belrs import _core
from sklearn.datasets import make_classification


def create_gabel(seed):
    return belrs.GABEL(random_state=seed)


def measure_model(make_model, X, y):
    """Mean accuracy, and the median milliseconds of fit plus predict."""
    data_splits = common.make_splits(X, y)
    _, predictions, seconds = zip(*common.run_trials(make_model, data_splits), strict=True)
    accuracies = [
        np.mean(predicted == split[-1])
        for predicted, split in zip(predictions, data_splits, strict=True)
    ]
    return 100 * np.mean(accuracies), 1e3 * np.median(seconds)


def measure_frames(sets):
    accuracies, times = {}, []
    for name, (frame, y) in sets.items():
        print(name, file=sys.stderr)
        categories = common.convert_text_to_categories(frame)
        runs = [
            (create_gabel, frame),
            (create_gabel, categories),
            (create_gabel, common.encode_one_hot(frame)),
        ]
        runs.append((lambda _: common.create_lightgbm(), categories))
        accuracies[name], ms = zip(*(measure_model(*run, y) for run in runs), strict=True)
        times.append([name, *ms, ms[-1] / ms[0], ms[-1] / ms[1]])
    accuracies["mean"] = np.mean(list(accuracies.values()), axis=0)

    header = ["set", "raw frame", "category frame", "one-hot matrix", "LightGBM"]
    rows = [[name, *(f"{a:.2f}" for a in row)] for name, row in accuracies.items()]
    common.print_table("Accuracy", header, rows)
    common.print_table(
        "Fit plus predict, ms",
        [*header, "LightGBM / raw frame", "LightGBM / category frame"],
        [*times, common.make_geometric_mean_row(times)],
    )


def fit_core(X, labels):
    """Call the Rust core directly, with the default settings."""
    rows = _core.Dataset(X, levels=[0] * X.shape[1], labels=labels, n_classes=2)
    unset = "n_units population_size n_generations crossover_rate mutation_rate n_iter_no_change"
    defaults = dict.fromkeys([*unset.split(), "n_jobs", "progress"])
    return _core.fit_ga(rows, evolve="cortex", effort=1.0, seed=0, **defaults).network


def time_interleaved(calls):
    """Median microseconds of each call. They alternate, so that drift affects both equally."""
    common.wait_for_idle_threads()
    repeats = int(np.clip(0.5 / common.time_call(calls[0])[0], 5, 2_000))
    times = [[common.time_call(call)[0] for call in calls] for _ in range(repeats)]
    return 1e6 * np.median(times, axis=0)


def measure_arrays():
    rows = []
    for n_rows in (100, 1_000, 10_000):
        X, y = make_classification(n_rows, n_informative=8, random_state=0)
        labels = y.astype(np.uint32)
        model, network = create_gabel(0).fit(X, y), fit_core(X, labels)
        pairs = {
            "fit": (partial(model.fit, X, y), partial(fit_core, X, labels)),
            "predict": (partial(model.predict, X), partial(network.winners, X, None)),
        }
        for call, pair in pairs.items():
            total_time, core_time = time_interleaved(pair)
            rows.append(
                [f"{n_rows:,} x 20", call, total_time, core_time, f"{total_time / core_time:.3f}"]
            )
    header = ["array", "call", "GABEL", "the core alone", "GABEL / core"]
    common.print_table("A plain array, microseconds", header, rows)


def main():
    parser = common.create_parser(__doc__)
    common.add_data_arguments(parser)
    parser.set_defaults(paths=[])
    args = parser.parse_args()
    files = common.find_sets(args.paths, args.sets)
    sets = {name: common.read_frame(file) for name, file in files.items()}
    print(common.describe_environment("lightgbm", "pandas"))
    measure_frames(
        sets or {f"{n:,} generated rows": common.make_mixed_frame(n) for n in (300, 10_000)}
    )
    measure_arrays()


if __name__ == "__main__":
    main()

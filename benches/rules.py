"""BELPR and BELC: accuracy, and fit time against their NumPy reference and SGDClassifier.

    python benches/rules.py
    python benches/rules.py --sets iris

Accuracy is the mean over stratified 70/30 splits. Times are for 100 epochs over all of a set's
rows. The reference and SGDClassifier are given the scaled matrix, and SGDClassifier the faster of
one thread and all of them.
"""

import sys
from functools import partial

import belrs
import common
import numpy as np
from belrs import reference

RULES = {"BELPR": belrs.BELPR, "BELC": belrs.BELC}


def accuracy(rule, X, y):
    scores = [
        rule(random_state=seed).fit(X_train, y_train).score(X_test, y_test)
        for seed, (X_train, X_test, y_train, y_test) in enumerate(common.make_splits(X, y))
    ]
    return 100 * np.mean(scores)


def measure_milliseconds(call, *args, **kwargs):
    return 1e3 * common.measure_median_seconds(partial(call, *args, **kwargs), duration=0.2)


def main():
    parser = common.create_parser(__doc__)
    common.add_data_arguments(parser)
    args = parser.parse_args()
    print(common.describe_environment())

    accuracies, times = [], {title: [] for title in RULES}
    for name, file in common.find_sets(args.paths, args.sets).items():
        print(name, file=sys.stderr)
        X, y = common.read_matrix(file)
        S = common.scale_to_unit_range(X)
        accuracies.append([name, *(f"{accuracy(rule, X, y):.1f}" for rule in RULES.values())])
        sgd_ms = min(
            measure_milliseconds(common.create_sgd(n_jobs).fit, S, y) for n_jobs in (1, -1)
        )
        for title, rule in RULES.items():
            belrs_ms = measure_milliseconds(rule(n_epochs=100, random_state=0).fit, X, y)
            reference_ms = measure_milliseconds(
                reference.train_rule, S, y, rule=title.lower(), n_epochs=100, seed=0
            )
            times[title].append(
                [name, belrs_ms, reference_ms, sgd_ms, reference_ms / belrs_ms, sgd_ms / belrs_ms]
            )

    common.print_table("Mean accuracy", ["set", *RULES], accuracies)
    for title, rows in times.items():
        header = ["set", title, "reference", "SGD", f"reference / {title}", f"SGD / {title}"]
        common.print_table(
            f"{title}: fit in ms", header, [*rows, common.make_geometric_mean_row(rows)]
        )


if __name__ == "__main__":
    main()

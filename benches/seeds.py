"""The variation of predicted probabilities between seeds.

    python benches/seeds.py --real DIRECTORY --sets NAME ...

Each model is fitted to a table's first split once for each seed. It reports the standard deviation
over seeds of the probability of a test row's true class, averaged over the rows.
"""

from functools import partial
from itertools import combinations

import common
import model_factory
import numpy as np
import results
import suites


def measure_model(name, table, n_seeds):
    X_train, X_test, y_train, y_test = table.splits[0]

    def fit_predict_proba(seed):
        model = model_factory.create_model(name, X_train, seed=seed)
        return model.fit(X_train, y_train).predict_proba(X_test)

    times, runs = zip(
        *(common.time_call(partial(fit_predict_proba, s)) for s in range(n_seeds)), strict=True
    )
    true_class_probabilities = np.array(runs)[:, np.arange(len(y_test)), y_test]
    decisions = np.argmax(runs, axis=2)
    return {
        "loss": np.mean([suites.log_loss(y_test, run) for run in runs]),
        "seconds": np.median(times),
        "std": 100 * true_class_probabilities.std(axis=0, ddof=1).mean(),
        "disagreement": 100 * np.mean([a != b for a, b in combinations(decisions, 2)]),
    }


def main():
    parser = common.create_parser(__doc__)
    suites.add_arguments(parser)
    results.add_arguments(parser, ["belrs", "catboost"])
    parser.add_argument("--seeds", type=int, default=4)
    args = parser.parse_args()
    if args.regression:
        parser.error("--regression is not supported: a regressor has no probabilities")
    store = results.ResultStore(args.csv, args.resume)
    titles = {
        "std": "Standard deviation, points",
        "disagreement": "Decisions that differ between two seeds, %",
    }
    for suite, tables in suites.select_tables(args).items():
        for table in tables:
            for name in args.models:
                if store.is_pending(suite, table.name, name):
                    store.add(suite, table.name, name, **measure_model(name, table, args.seeds))
        for column, title in titles.items():
            values = results.pivot_metric(store.get_suite(suite), column)
            values.loc["mean"] = values.mean(skipna=False)
            common.print_frame(title, "table", values)


if __name__ == "__main__":
    main()

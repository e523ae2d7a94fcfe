"""`partial_fit` against SGDClassifier's and river's logistic regression, one row at a time.

    python benches/rules_stream.py
    python benches/rules_stream.py --sets iris

Each learner is given rows in its own form: belrs raw arrays, SGDClassifier scaled ones, and river
scaled dictionaries, one-vs-rest if there are more than two classes. Accuracy is on 30% held
out, after at least 5,000 shuffled rows, and is compared with that of `fit`.
"""

import time
from functools import partial

import belrs
import common
import numpy as np
from river.linear_model import LogisticRegression
from river.multiclass import OneVsRestClassifier
from sklearn.linear_model import SGDClassifier

RULES = {"BELPR": belrs.BELPR, "BELC": belrs.BELC}


def measure_microseconds(learn, rows):
    """CPU time per row, in the fastest of five passes."""
    times = []
    for _ in range(5):
        start = time.process_time()
        for x, label in rows:
            learn(x, label)
        times.append(time.process_time() - start)
    return 1e6 * min(times) / len(rows)


def measure_speeds(X, y):
    indices, classes = np.random.default_rng(0).choice(len(y), 2_000), np.unique(y)
    X, S, y = X[indices], common.scale_to_unit_range(X)[indices], y[indices]
    belpr, sgd = (model.partial_fit(S, y, classes) for model in (belrs.BELPR(), SGDClassifier()))
    river = LogisticRegression() if len(classes) == 2 else OneVsRestClassifier(LogisticRegression())
    records = [(dict(enumerate(x)), label) for x, label in zip(S.tolist(), y.tolist(), strict=True)]
    return [
        measure_microseconds(belpr.partial_fit, list(zip(X[:, None], y[:, None], strict=True))),
        measure_microseconds(sgd.partial_fit, list(zip(S[:50, None], y[:50, None], strict=True))),
        measure_microseconds(river.learn_one, records),
    ]


def fit_stream(model, X, y):
    classes, rng = np.unique(y), np.random.default_rng(0)
    for _ in range(-(-5_000 // len(y))):
        for row in rng.permutation(len(y)):
            model.partial_fit(X[row : row + 1], y[row : row + 1], classes)
    return model


def measure_accuracies(X, y):
    scores = []
    for seed, (X_train, X_test, y_train, y_test) in enumerate(
        common.make_splits(X, y, max_splits=5)
    ):
        models = [rule(random_state=seed) for rule in RULES.values()]
        trainers = [train for model in models for train in (partial(fit_stream, model), model.fit)]
        scores.append([train(X_train, y_train).score(X_test, y_test) for train in trainers])
    return 100 * np.mean(scores, axis=0)


def main():
    parser = common.create_parser(__doc__)
    common.add_data_arguments(parser)
    args = parser.parse_args()
    print(common.describe_environment("river"))

    times, scores = [], {}
    for name, file in common.find_sets(args.paths, args.sets).items():
        X, y = common.read_matrix(file)
        belpr, sgd, river = measure_speeds(X, y)
        times.append([name, belpr, sgd, river, sgd / belpr, river / belpr])
        scores[name] = measure_accuracies(X, y)

    header = ["set", "BELPR", "SGD", "river", "SGD / BELPR", "river / BELPR"]
    common.print_table(
        "One row in microseconds", header, [*times, common.make_geometric_mean_row(times)]
    )
    scores["mean"] = np.mean(list(scores.values()), axis=0)
    header = ["set", *(f"{rule}, {mode}" for rule in RULES for mode in ("stream", "fit"))]
    rows = [[name, *(f"{score:.1f}" for score in row)] for name, row in scores.items()]
    common.print_table("Mean accuracy", header, rows)


if __name__ == "__main__":
    main()

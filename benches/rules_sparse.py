"""The linear learners on sparse tables, against SGDClassifier.

    python benches/rules_sparse.py

The rules and SGDClassifier run 100 epochs, on one thread. Times are CPU times in ms.
"""

import time
import warnings

import belrs
import common
import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

#: Rows, columns, nonzeros per row, and classes.
SHAPES = [(1_000, 500, 10, 2), (20_000, 500, 10, 2), (20_000, 500, 10, 8), (10_000, 50_000, 80, 4)]


def make_table(n_rows, n_columns, nonzeros_per_row, n_classes):
    rng = np.random.default_rng(0)
    X = sparse.random(
        n_rows, n_columns, nonzeros_per_row / n_columns, format="csr", random_state=rng
    )
    return X, (X @ rng.normal(size=(n_columns, n_classes))).argmax(axis=1)


def measure_milliseconds(call, *args):
    times = []
    while len(times) < 5 and sum(times) < 1:
        start = time.process_time()
        call(*args)
        times.append(time.process_time() - start)
    return 1e3 * min(times)


def main():
    common.create_parser(__doc__).parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    print(common.describe_environment())
    for shape in SHAPES:
        X, y = make_table(*shape)
        models = {
            "SGD": common.create_sgd(),
            "BELPR": belrs.BELPR(n_jobs=1),
            "BELC": belrs.BELC(n_jobs=1),
        }
        if X.shape[1] <= 1_000:  # The published network's QR factor is columns x columns.
            models["published GA"] = belrs.GABEL("weights", n_jobs=1)
            models["n_units=0"] = belrs.GABEL(n_units=0, n_jobs=1)
        rows = []
        for name, model in models.items():
            fit, predict = (
                measure_milliseconds(model.fit, X, y),
                measure_milliseconds(model.predict, X),
            )
            batch = (
                measure_milliseconds(model.partial_fit, X, y)
                if hasattr(model, "partial_fit")
                else "-"
            )
            rows.append([name, fit, predict, batch])
        title = "{:,} x {:,}, {} nonzeros per row, {} classes".format(*shape)
        common.print_table(title, ["model", "fit", "predict", "partial_fit"], rows)


if __name__ == "__main__":
    main()

"""The warnings, the false alarms of drift and the CPU time of the diagnostics, on a random split.

A table whose last column is named "target" is fitted with GABELRegressor.
"""

import time
import warnings
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import pandas as pd
from belrs import GABEL, DataWarning, GABELRegressor
from belrs._diagnostics import Diagnostics, ProfilePlan
from belrs._training_data import EncodedTargets
from common import add_data_arguments, create_parser, find_sets, print_table
from sklearn.model_selection import train_test_split

TIMED_METHODS = [
    (ProfilePlan, "from_schema"),
    (EncodedTargets, "build_profile"),
    (Diagnostics, "from_profile"),
]


def measure_diagnostics_fraction(model, X, y):
    """Fit, and return the fit's CPU seconds and the diagnostics' seconds over the others."""
    durations = []

    def add_timer(function):
        def call(*args, **kwargs):
            start = time.process_time()
            result = function(*args, **kwargs)
            durations.append(time.process_time() - start)
            return result

        return call

    with ExitStack() as stack:
        for owner, name in TIMED_METHODS:
            stack.enter_context(patch.object(owner, name, add_timer(getattr(owner, name))))
        start = time.process_time()
        model.fit(X, y)
        seconds = time.process_time() - start
    return seconds, sum(durations) / (seconds - sum(durations))


def evaluate_table(name, file):
    X = pd.read_csv(file, keep_default_na=False, na_values=[""], low_memory=False)
    y = X.pop(X.columns[-1])
    estimator_type = GABELRegressor if y.name == "target" else GABEL
    model = estimator_type(n_jobs=1, random_state=0)
    X_train, X_test, y_train, _ = train_test_split(X, y, test_size=0.3, random_state=0)
    with warnings.catch_warnings(record=True, action="always") as records:
        seconds, fraction = measure_diagnostics_fraction(model, X_train, y_train)
        if seconds < 0.1:  # The first calls of a function are slower.
            seconds, fraction = measure_diagnostics_fraction(model, X_train, y_train)
        model.predict(X_test)
        if len(X) < 20_000:  # The file's row order may reveal a counter or a totals row.
            estimator_type(effort=0.1, n_jobs=1, random_state=0).fit(X, y)
    for message in {str(each.message) for each in records if each.category is DataWarning}:
        print(f"{name}: {message}", flush=True)
    try:
        drifted = ", ".join(model.measure_drift(X_test).drifted_columns)
    except ValueError:
        drifted = "(too many columns)"
    return [name, f"{len(X_train):,} x {X.shape[1]:,}", 1000 * seconds, 100 * fraction, drifted]


def main():
    parser = create_parser(__doc__)
    add_data_arguments(parser)
    arguments = parser.parse_args()
    rows = [evaluate_table(*each) for each in find_sets(arguments.paths, arguments.sets).items()]
    header = ["table", "size", "fit, CPU ms", "diagnostics, %", "drifted columns"]
    print_table("Diagnostics", header, rows)
    percentages = [row[3] for row in rows]
    print(f"median {np.median(percentages):.1f}%, maximum {max(percentages):.1f}%")


if __name__ == "__main__":
    main()

"""The accuracy and speed of `explain`, and how well the importances rank the columns.

For each table, a default GABEL is fitted to 70% of the rows and explained on the others.

  sum error    the largest difference between a row's summed contributions and its score
  shapley      the correlation with sampled Shapley values of the whole model, whose masked
               columns come from training rows
  us per row   explain, against LightGBM's pred_contrib, both from the frame
  importances  the rank correlation with permutation importance, by held-out log loss
  repeat       the same between two runs of permutation importance, which bounds it
"""

import time
from functools import partial

import belrs
import numpy as np
import pandas as pd
from common import (
    add_data_arguments,
    convert_text_to_categories,
    create_lightgbm,
    create_parser,
    describe_environment,
    find_sets,
    make_splits,
    measure_median_seconds,
    print_table,
)
from scipy.stats import spearmanr

MODELS = {
    "default": belrs.GABEL,
    "exact": partial(belrs.GABEL, n_units=0),
    "weights": partial(belrs.GABEL, evolve="weights"),
    "belpr": belrs.BELPR,
    "belc": belrs.BELC,
}
SHAPLEY_ROWS, N_PERMUTATIONS, TIMED_ROWS, PERMUTED_ROWS, N_REPEATS = 30, 100, 1000, 10_000, 5


def read_table(file):
    table = pd.read_csv(file, keep_default_na=False, na_values=[""], low_memory=False)
    frame = convert_text_to_categories(table.iloc[:, :-1])
    return frame, np.unique(table.iloc[:, -1], return_inverse=True)[1]


def sample_shapley_values(model, rows, background, rng):
    """Estimate Shapley values from antithetic column permutations, one background row each."""
    combined, (n_rows, n_columns) = pd.concat([rows, background]), rows.shape
    values = []
    for row in range(n_rows):
        ranks = rng.permuted(np.tile(np.arange(n_columns), (N_PERMUTATIONS, 1)), axis=1)
        ranks = np.r_[ranks, n_columns - 1 - ranks]
        background_indices = np.tile(n_rows + rng.integers(len(background), size=N_PERMUTATIONS), 2)
        is_known = ranks[:, None] < np.arange(n_columns + 1)[:, None]
        sources = np.where(is_known, row, background_indices[:, None, None]).reshape(-1, n_columns)
        mixed = {
            name: combined[name].array.take(sources[:, index])
            for index, name in enumerate(combined)
        }
        scores = model.decision_function(pd.DataFrame(mixed))
        marginal_contributions = np.diff(scores.reshape(len(ranks), n_columns + 1, -1), axis=1)
        values.append(
            np.take_along_axis(marginal_contributions, ranks[..., None], axis=1).mean(axis=0)
        )
    return np.array(values)


def compute_permutation_importance(model, X, y, rng):
    def compute_loss(frame):
        return -np.log(model.predict_proba(frame)[np.arange(len(y)), y].clip(1e-6)).mean()

    def permute_column(name):
        return X.assign(**{name: X[name].array.take(rng.permutation(len(X)))})

    return [
        np.mean([compute_loss(permute_column(name)) for _ in range(N_REPEATS)]) - compute_loss(X)
        for name in X
    ]


def measure_cpu_seconds(call):
    call()
    start = time.process_time()
    call()
    return time.process_time() - start


def measure_microseconds(model, X_train, y_train, rows, use_cpu_time):
    column_names = [f"x{index}" for index in range(rows.shape[1])]  # LightGBM rejects some names.
    peer = create_lightgbm().set_params(n_jobs=1 if use_cpu_time else -1)
    peer.fit(X_train.set_axis(column_names, axis=1), y_train)
    explain_peer = partial(peer.predict, rows.set_axis(column_names, axis=1), pred_contrib=True)
    measure_seconds = measure_cpu_seconds if use_cpu_time else measure_median_seconds
    return [
        1e6 * measure_seconds(call) / len(rows)
        for call in (partial(model.explain, rows), explain_peer)
    ]


def measure_table(file, options):
    X_train, X_test, y_train, y_test = make_splits(*read_table(file), max_splits=1)[0]
    model = MODELS[options.model](random_state=0, n_jobs=1 if options.cpu else None)
    model.fit(X_train, y_train)
    X_test, y_test, rng = X_test[:PERMUTED_ROWS], y_test[:PERMUTED_ROWS], np.random.default_rng(0)

    explanation = model.explain(X_test)
    sum_error = abs(
        explanation.values.sum(axis=1) + explanation.base_values - model.decision_function(X_test)
    ).max()
    sampled = sample_shapley_values(model, X_test[:SHAPLEY_ROWS], X_train, rng)
    metrics = {
        "sum error": sum_error,
        "shapley": np.corrcoef(explanation.values[:SHAPLEY_ROWS].ravel(), sampled.ravel())[0, 1],
    }
    first, second = (compute_permutation_importance(model, X_test, y_test, rng) for _ in range(2))
    metrics["importances"] = spearmanr(model.feature_importances_, first).statistic
    metrics["repeat"] = spearmanr(second, first).statistic
    if not options.untimed:
        belrs_time, peer_time = measure_microseconds(
            model, X_train, y_train, X_test[:TIMED_ROWS], options.cpu
        )
        metrics |= {
            "us per row": belrs_time,
            "LightGBM": peer_time,
            "speedup": peer_time / belrs_time,
        }
    return metrics


def main():
    parser = create_parser(__doc__)
    add_data_arguments(parser)
    parser.add_argument("--model", choices=MODELS, default="default")
    parser.add_argument("--cpu", action="store_true", help="one thread, timed by its CPU time")
    parser.add_argument("--untimed", action="store_true", help="skip the timings")
    options = parser.parse_args()
    sets = find_sets(options.paths, options.sets)
    table = pd.DataFrame({name: measure_table(file, options) for name, file in sets.items()}).T
    table = pd.concat([table, table.agg(["median", "min", "max"])])
    table["sum error"] = table["sum error"].map("{:.0e}".format)
    print(describe_environment("lightgbm"))
    print_table("Explanations", ["table", *table], [list(row) for row in table.itertuples()])


if __name__ == "__main__":
    main()

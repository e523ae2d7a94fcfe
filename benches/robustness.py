"""Loss on generated tables that sweep one axis at a time, beside three simple peers.

The peers are a cross-validated linear model, cross-validated k-nearest neighbors and early-stopped
LightGBM. A cell's ratio is belrs's test loss over the lowest of theirs. The loss is the RMSE or the
log loss, and a cell of few rows is the mean over several tables.
"""

import statistics
import time
import warnings
import zlib
from functools import partial

import belrs
import common
import numpy as np
import pandas as pd
import results
from robustness_peers import PEERS, compute_loss, predict_all_labels
from robustness_tables import AXES, generate_table, list_cells


def predict_belrs(X, y, weights, X_test, n_classes, seed):
    model = (belrs.GABELRegressor if n_classes == 1 else belrs.GABEL)(random_state=seed)
    return predict_all_labels(model.fit(X, y, sample_weight=weights), X_test, n_classes)


def measure_cell(name, kind, config, models, seed):
    """Each model's mean loss and seconds."""
    n_tables = min(10, max(1, 1000 // config.n_rows)) if config.n_columns < 1000 else 1
    measurements = {model: [] for model in models}
    for index in range(n_tables):
        table_seed = [seed, index, zlib.crc32(name.encode())]
        X, y, weights, X_test, y_test = generate_table(config, kind, table_seed)
        mean_one_weights = np.ones(len(y)) if weights is None else weights / weights.mean()
        for model in models:
            if model == "belrs":
                predict = partial(predict_belrs, X, y, weights, seed=index)
            else:
                predict = partial(PEERS[model], X, y, mean_one_weights)
            start = time.perf_counter()
            loss = compute_loss(y_test, predict(X_test, config.n_classes))
            measurements[model].append((loss, time.perf_counter() - start))
    return {model: np.mean(values, axis=0) for model, values in measurements.items()}


def print_report(store, n_worst):
    rows = pd.DataFrame(store.rows.values())
    losses = results.pivot_metric(rows, "loss")
    if "belrs" not in losses or losses.shape[1] < 2:
        return
    losses["ratio"] = losses["belrs"] / losses.drop(columns="belrs").min(axis=1)
    ratios = losses["ratio"].dropna()
    by_axis = [*ratios.groupby(rows.groupby("table")["suite"].first()), ("all", ratios)]
    common.print_table(
        "Loss over the best peer's",
        ["axis", "cells", "geometric mean", "worst", "cells above 1.1"],
        [
            [axis, len(cells), statistics.geometric_mean(cells), cells.max(), (cells > 1.1).sum()]
            for axis, cells in by_axis
        ],
    )
    common.print_frame("The worst cells", "cell", losses.nlargest(n_worst, "ratio"))


def main():
    parser = common.create_parser(__doc__)
    results.add_arguments(parser, ["belrs", *PEERS], ["belrs", *PEERS])
    parser.add_argument("--axes", nargs="+", choices=AXES, default=list(AXES))
    parser.add_argument("--cells", nargs="+", default=[""], help="parts of the cells' names")
    parser.add_argument("--seed", type=int, default=0, help="selects the generated tables")
    parser.add_argument("--worst", type=int, default=5, help="the number of cells to list")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    store = results.ResultStore(args.csv, args.resume)
    for axis, name, kind, config in list_cells(args.axes):
        models = [model for model in args.models if store.is_pending(axis, name, model)]
        if models and any(part in name for part in args.cells):
            for model, (loss, seconds) in measure_cell(
                name, kind, config, models, args.seed
            ).items():
                store.add(axis, name, model, loss=loss, seconds=seconds)
    print_report(store, args.worst)


if __name__ == "__main__":
    main()

"""Loss and time of belrs and its peers, on directories of CSV files with the target last.

    python benches/accuracy.py --sets iris glass
    python benches/accuracy.py --real DIRECTORY --regression DIRECTORY --csv results.csv
    python benches/accuracy.py --real DIRECTORY --csv results.csv --models belrs:effort=10

Every model gets the same tables and splits. A table's scores are means over its splits, and its
time is the median of fit plus predict. Probabilities are clipped below at 1e-6.
"""

import warnings
from functools import partial
from pathlib import Path

import accuracy_report
import common
import model_factory
import numpy as np
import pandas as pd
import results
import suites
from sklearn.metrics import root_mean_squared_error

# This run takes about a minute, which is longer than all other textbook sets together.
SLOW_RUN = ("adult", "svc")


def compute_metrics(table, model, predicted, X_test, y_test):
    if not table.is_classification:
        metrics = {"loss": root_mean_squared_error(y_test, predicted)}
    else:
        metrics = {"loss": np.nan, "accuracy": 100 * np.mean(predicted == y_test)}
        if hasattr(model, "predict_proba"):
            probabilities = model.predict_proba(X_test)
            metrics["loss"] = suites.log_loss(y_test, probabilities)
            if table.suite != "textbook":
                metrics["auc"] = 100 * suites.auc(y_test, probabilities)
    if hasattr(model, "oob_loss_"):
        metrics["oob_loss"] = model.oob_loss_
    return metrics


def create_model(name, table, seed, store):
    if not name.startswith("optuna"):
        return model_factory.create_model(name, table.splits[0][0], table.is_classification, seed)
    from tuned_lightgbm import TunedLightGBM

    budget_model = name.replace("optuna", "belrs")
    if (row := store.rows.get((table.suite, table.name, budget_model))) is None:
        raise SystemExit(
            f"{name} takes its time budget from {budget_model}, so run that model first"
        )
    return TunedLightGBM(row["seconds"], table.is_classification, seed)


def measure_model(name, table, store):
    fits, times = [], []
    for seed, (X_train, X_test, y_train, y_test) in enumerate(table.splits):
        model = create_model(name, table, seed, store)
        seconds, predicted = common.time_call(
            partial(common.fit_predict, model, X_train, y_train, X_test)
        )
        fits.append((model, predicted, X_test, y_test))
        times.append(seconds)
    # Score after all splits are timed, so that scoring cannot affect the timing.
    means = pd.DataFrame([compute_metrics(table, *fit) for fit in fits]).mean()
    return {**means, "seconds": np.median(times), "is_holdout": table.is_holdout}


def run_model(name, tables, store):
    if not tables:
        return
    family = model_factory.parse_name(name)[0].replace("optuna", "lightgbm")
    common.warm_up(
        partial(model_factory.create_model, family, is_classification=tables[0].is_classification)
    )
    for table in tables:
        store.add(table.suite, table.name, name, **measure_model(name, table, store))


def read_recorded(files):
    """Recorded results: set, model, accuracy and fit_predict_ms, or a table-by-model loss."""
    rows = [pd.DataFrame(columns=["table", "model"])]
    for frame in map(pd.read_csv, files):
        if "model" in frame:
            frame["seconds"] = frame.pop("fit_predict_ms") / 1e3
            rows.append(frame.rename(columns={"set": "table"}))
        else:
            rows.append(frame.melt("table", var_name="model", value_name="loss").dropna())
    rows = pd.concat(rows, ignore_index=True)
    known = [
        name
        for name in rows["model"]
        if name in model_factory.PEERS or model_factory.is_belrs(name)
    ]
    return rows[rows["model"].isin(known)]


def merge_recorded(measured, recorded, tables):
    """This run's rows for `tables`, plus recorded rows for each model and table that has none."""
    rows = pd.concat([measured.assign(is_recorded=False), recorded.assign(is_recorded=True)])
    is_holdout = {table.name: table.is_holdout for table in tables}
    rows = rows[rows["table"].isin(is_holdout)].drop_duplicates(["table", "model"])
    return rows.assign(is_holdout=rows["table"].map(is_holdout))


def main():
    parser = common.create_parser(f"{__doc__}\n{model_factory.__doc__}")
    suites.add_arguments(parser)
    results.add_arguments(parser, ["belrs", "lightgbm", "xgboost", "svc"])
    parser.add_argument("--recorded", nargs="+", type=Path, default=[], help=read_recorded.__doc__)
    parser.add_argument("--slow", action="store_true", help="run SVC on adult, even if recorded")
    parser.add_argument("--brief", action="store_true", help="omit the per-table results")
    parser.add_argument("--plot", type=Path, help="plot the textbook sets' accuracy and time")
    args = parser.parse_args()

    # scikit-learn warns on every split about rare classes.
    warnings.filterwarnings("ignore", module="sklearn")
    store, recorded = results.ResultStore(args.csv, args.resume), read_recorded(args.recorded)
    skip_slow = not args.slow and SLOW_RUN in zip(recorded["table"], recorded["model"], strict=True)
    print(common.describe_environment("lightgbm", "xgboost"))
    for suite, tables in suites.select_tables(args).items():
        for name in args.models:
            if suite == "textbook" or not name.startswith("svc"):
                pending = [table for table in tables if store.is_pending(suite, table.name, name)]
                run_model(
                    name,
                    [t for t in pending if not (skip_slow and (t.name, name) == SLOW_RUN)],
                    store,
                )
        rows = merge_recorded(store.get_suite(suite), recorded, tables)
        accuracy_report.print_report(suite, rows, args.brief)
        if args.plot and suite == "textbook":
            accuracy_report.plot_accuracy(rows, args.plot)


if __name__ == "__main__":
    main()

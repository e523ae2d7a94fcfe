"""Time series and repeated subjects: belrs on the raw frame, against peers with an expert's help.

    python benches/dependent_rows.py DIRECTORY... [--models belrs lightgbm catboost]

A table has a `timestamp` or a `group` column, and ends in `target` (a number) or `class`. The test
rows are the next 15% of a series, or 30% of the groups, in three splits. With `--known` they are a
random 30% of the rows. The peers get calendar features, no `timestamp` and no `group`, and LightGBM
stops early on time-ordered or grouped folds. Times are CPU seconds on one thread.
"""

import time

import belrs
import common
import numpy as np
import pandas as pd
import results
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GroupKFold, GroupShuffleSplit, ShuffleSplit, TimeSeriesSplit
from suites import log_loss


def read_table(path):
    X = pd.read_csv(path, keep_default_na=False, na_values=[""])
    if "timestamp" in X:
        X["timestamp"] = pd.to_datetime(X.timestamp)
    if "target" in X:
        return X.drop(columns="target"), X.target.to_numpy(float)
    return X.drop(columns="class"), np.unique(X["class"], return_inverse=True)[1]


def list_splits(X, is_known):
    if is_known:
        return ShuffleSplit(3, test_size=0.3, random_state=0).split(X)
    if "group" in X:
        return GroupShuffleSplit(3, test_size=0.3, random_state=0).split(X, groups=X.group)
    return TimeSeriesSplit(3, test_size=int(0.15 * len(X))).split(X)


def add_expert_features(X):
    if "timestamp" in X:
        clock = X.timestamp.dt
        phases = {"day": (clock.hour + clock.minute / 60) / 24, "year": clock.day_of_year / 365.25}
        X = X.assign(weekday=clock.day_of_week, **phases)
        for name, phase in phases.items():
            X[f"{name} sine"], X[f"{name} cosine"] = (
                np.sin(2 * np.pi * phase),
                np.cos(2 * np.pi * phase),
            )
    X = X.drop(columns=["timestamp", "group"], errors="ignore")
    text = X.select_dtypes("str").fillna("missing").astype("category")
    return X.assign(**text).set_axis(range(X.shape[1]), axis=1)


def predict_scores(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


def run_belrs(X, y, train, test, **parameters):
    estimator_type = belrs.GABELRegressor if y.dtype == float else belrs.GABEL
    model = estimator_type(random_state=0, n_jobs=1, **parameters).fit(X.iloc[train], y[train])
    return predict_scores(model, X.iloc[test]), model.oob_loss_


def run_lightgbm(X, y, train, test):
    import lightgbm

    groups = X.group.iloc[train] if "group" in X else None
    folds = list(
        (TimeSeriesSplit(4) if groups is None else GroupKFold(4)).split(train, groups=groups)
    )
    X, is_regression = add_expert_features(X), y.dtype == float
    parameters = {"learning_rate": 0.05, "num_leaves": 15, "feature_fraction": 0.8, "verbose": -1}
    parameters |= {"objective": "l2" if is_regression else "binary", "num_threads": 1}
    data = lightgbm.Dataset(X.iloc[train], y[train], free_raw_data=False)
    stopping = lightgbm.early_stopping(50, verbose=False)
    [means, _] = lightgbm.cv(parameters, data, 2000, folds=folds, callbacks=[stopping]).values()
    scores = lightgbm.train(parameters, data, len(means)).predict(X.iloc[test], num_threads=1)
    return (scores if is_regression else np.c_[1 - scores, scores]), np.nan


def run_catboost(X, y, train, test):
    import catboost

    X = add_expert_features(X)
    estimator_type = catboost.CatBoostRegressor if y.dtype == float else catboost.CatBoostClassifier
    model = estimator_type(verbose=0, allow_writing_files=False, thread_count=1)
    model.fit(X.iloc[train], y[train], cat_features=list(X.select_dtypes("category")))
    return predict_scores(model, X.iloc[test]), np.nan


MODELS = {
    "belrs": run_belrs,
    "belrs, random folds": lambda *arguments: run_belrs(*arguments, cv="random"),
    "lightgbm": run_lightgbm,
    "catboost": run_catboost,
}


def measure_split(run_model, X, y, train, test):
    start = time.process_time()
    scores, oob_loss = run_model(X, y, train, test)
    seconds = time.process_time() - start
    loss = (root_mean_squared_error if y.dtype == float else log_loss)(y[test], scores)
    return {"loss": loss, "oob_loss": oob_loss, "seconds": seconds}


def main():
    parser = common.create_parser(__doc__)
    common.add_data_arguments(parser)
    results.add_arguments(parser, ["belrs", "lightgbm"], choices=MODELS)
    parser.add_argument("--known", action="store_true", help="test on random rows")
    args = parser.parse_args()
    store, suite = results.ResultStore(args.csv, args.resume), "known" if args.known else "new"
    for name, path in common.find_sets(args.paths, args.sets).items():
        X, y = read_table(path)
        for model in args.models:
            if store.is_pending(suite, name, model):
                runs = [
                    measure_split(MODELS[model], X, y, *split)
                    for split in list_splits(X, args.known)
                ]
                store.add(suite, name, model, **pd.DataFrame(runs).mean())
    loss, oob_loss, seconds = (
        results.pivot_metric(store.get_suite(suite), metric)
        for metric in ("loss", "oob_loss", "seconds")
    )
    tables = {
        "Test loss / the last model's": loss.div(loss.iloc[:, -1], axis=0),
        "Test loss / `oob_loss_`": loss / oob_loss,
        "CPU time / the first model's": seconds.div(seconds.iloc[:, 0], axis=0),
    }
    for title, table in tables.items():
        summary = {"geometric mean": np.exp(np.log(table).mean()), "median": table.median()}
        common.print_frame(
            title, "table", pd.concat([table, pd.DataFrame(summary).T]), "{:.3f}".format
        )


if __name__ == "__main__":
    main()

"""Count and quantile losses, prediction intervals and monotonic constraints, beside LightGBM.

counts      deviance, with log(exposure) as the offset; Tweedie for a table named *_cost, otherwise
            Poisson. LightGBM's rounds are chosen by 4-fold cross-validation.
intervals   coverage and interval score at 90%, beside two default LightGBM quantile models.
quantiles   pinball loss at 0.1, 0.5 and 0.9, beside default LightGBM.
monotonic   log loss or RMSE, with the three numeric columns of highest rank correlation
            constrained, beside default LightGBM with the same constraints.

Each table has three splits. One with a `timestamp` column is tested on the next 15% of its rows,
and one with a `group` column on new groups. Times are CPU seconds on one thread.
"""

import time
from functools import partial
from pathlib import Path

import belrs
import common
import joblib
import lightgbm
import numpy as np
import pandas as pd
import suites
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance, root_mean_squared_error
from sklearn.model_selection import GroupShuffleSplit, KFold, ShuffleSplit

CONFIDENCE_LEVEL = 0.9
TAIL = (1 - CONFIDENCE_LEVEL) / 2
LIGHTGBM_OPTIONS = {"n_jobs": 1, "verbose": -1}


def read_table(file):
    X = pd.read_csv(file, keep_default_na=False, na_values=[""], low_memory=False)
    y = pd.factorize(X.pop("class"), sort=True)[0] if "class" in X else X.pop("target") * 1.0
    if "timestamp" in X:
        X["timestamp"] = pd.to_datetime(X["timestamp"])
    return X, np.asarray(y)


def make_splits(X):
    if "timestamp" in X:
        bounds = (len(X) * np.array([[0.55, 0.7], [0.7, 0.85], [0.85, 1]])).astype(int)
        return [(np.arange(start), np.arange(start, stop)) for start, stop in bounds]
    if "group" in X:
        return list(GroupShuffleSplit(3, test_size=0.3, random_state=0).split(X, None, X["group"]))
    return list(ShuffleSplit(3, test_size=0.3, random_state=0).split(X))


def prepare_for_lightgbm(X):
    if "timestamp" in X:
        X = X.assign(timestamp=X["timestamp"].astype("int64"))
    return suites.normalize_frame(X.drop(columns="group", errors="ignore"))


def create_belrs(y, **parameters):
    estimator = belrs.GABELRegressor if y.dtype == float else belrs.GABEL
    return estimator(random_state=0, n_jobs=1, **parameters)


def evaluate_counts(name, X, y, is_peer):
    power, offset = 1.5 if name.endswith("_cost") else 1, np.log(X.pop("exposure").to_numpy(float))
    loss, X = "poisson" if power == 1 else "tweedie", prepare_for_lightgbm(X) if is_peer else X

    def evaluate_split(train, test):
        if is_peer:
            start = offset + np.log(y[train].sum() / np.exp(offset[train]).sum())
            data = lightgbm.Dataset(
                X.iloc[train], y[train], init_score=start[train], free_raw_data=False
            )
            parameters = LIGHTGBM_OPTIONS | {"objective": loss, "learning_rate": 0.05}
            parameters |= {"num_leaves": 15, "feature_fraction": 0.8}
            folds = KFold(4, shuffle=True, random_state=0)
            stop = lightgbm.early_stopping(50, verbose=False)
            (history, _) = lightgbm.cv(parameters, data, 2000, folds, callbacks=[stop]).values()
            predicted = lightgbm.train(parameters, data, len(history)).predict(X) * np.exp(start)
        else:
            model = create_belrs(y, loss=loss).fit(X.iloc[train], y[train], offset=offset[train])
            predicted = model.predict(X, offset=offset)
        return {
            "loss": mean_tweedie_deviance(y[test], predicted[test], power=power),
            "total": predicted[train].sum() / y[train].sum(),
        }

    return evaluate_split


def fit_lightgbm_quantile(X, y, quantile):
    return lightgbm.LGBMRegressor(objective="quantile", alpha=quantile, **LIGHTGBM_OPTIONS).fit(
        X, y
    )


def evaluate_intervals(name, X, y, is_peer):
    X = prepare_for_lightgbm(X) if is_peer else X

    def evaluate_split(train, test):
        if is_peer:
            models = [fit_lightgbm_quantile(X.iloc[train], y[train], q) for q in (TAIL, 1 - TAIL)]
            low, high = np.sort([model.predict(X.iloc[test]) for model in models], axis=0)
        else:
            model = create_belrs(y).fit(X.iloc[train], y[train])
            low, high = model.predict_interval(X.iloc[test], CONFIDENCE_LEVEL).T
        distance = np.abs(y[test] - np.clip(y[test], low, high))
        return {"loss": np.mean(high - low + distance / TAIL), "coverage": np.mean(distance == 0)}

    return evaluate_split


def evaluate_quantile(quantile, name, X, y, is_peer):
    X = prepare_for_lightgbm(X) if is_peer else X

    def evaluate_split(train, test):
        if is_peer:
            model = fit_lightgbm_quantile(X.iloc[train], y[train], quantile)
        else:
            model = create_belrs(y, loss="quantile", quantile=quantile).fit(X.iloc[train], y[train])
        predicted = model.predict(X.iloc[test])
        loss = mean_pinball_loss(y[test], predicted, alpha=quantile)
        return {"loss": loss, "coverage": np.mean(y[test] <= predicted)}

    return evaluate_split


def evaluate_monotonic(name, X, y, is_peer):
    X = prepare_for_lightgbm(X)
    numeric = X.select_dtypes("number").loc[:, lambda frame: frame.nunique() > 2]
    correlations = numeric.rank().corrwith(pd.Series(y).rank())
    signs = np.sign(correlations[correlations.abs().nlargest(3).index]).astype(int)
    constraints = signs.reindex(X.columns, fill_value=0).tolist()
    is_regression = y.dtype == float

    def evaluate_split(train, test):
        if is_peer:
            estimator = lightgbm.LGBMRegressor if is_regression else lightgbm.LGBMClassifier
            model = estimator(monotone_constraints=constraints, **LIGHTGBM_OPTIONS)
        else:
            model = create_belrs(y, monotonic_cst=constraints)
        model.fit(X.iloc[train], y[train])
        predict = model.predict if is_regression else model.predict_proba
        compute_loss = root_mean_squared_error if is_regression else suites.log_loss
        n_violations = 0
        for column, sign in signs.items():
            grid = X[column].quantile(np.linspace(0, 1, 20)).to_numpy()
            rows = X.iloc[test[:50].repeat(len(grid))].assign(**{column: np.tile(grid, 50)})
            curves = predict(rows).reshape(50, len(grid), -1)[..., -1]
            n_violations += (sign * np.diff(curves) < 0).sum()
        return {"loss": compute_loss(y[test], predict(X.iloc[test])), "violations": n_violations}

    return evaluate_split


TASKS = {
    "counts": {"deviance": evaluate_counts},
    "intervals": {"interval score": evaluate_intervals},
    "quantiles": {f"pinball loss at {q}": partial(evaluate_quantile, q) for q in (0.1, 0.5, 0.9)},
    "monotonic": {"constrained loss": evaluate_monotonic},
}


def evaluate_table(task, metric, name, file, n_splits, is_peer):
    """The mean of each figure over the splits."""
    X, y = read_table(file)
    splits, evaluate_split = make_splits(X)[:n_splits], TASKS[task][metric](name, X, y, is_peer)
    start = time.process_time()
    figures = pd.DataFrame([evaluate_split(*split) for split in splits]).mean()
    return dict(figures) | {"seconds": (time.process_time() - start) / len(splits)}


def main():
    parser = common.create_parser(__doc__)
    parser.add_argument("task", choices=TASKS)
    common.add_data_arguments(parser)
    parser.add_argument("--splits", type=int, default=3, help="use only the first splits")
    parser.add_argument("--cache", type=Path, help="a directory for LightGBM's results")
    args = parser.parse_args()
    evaluate_peer = joblib.Memory(args.cache, verbose=0).cache(evaluate_table)
    for metric in TASKS[args.task]:
        rows = {}
        for name, file in common.find_sets(args.paths, args.sets).items():
            arguments = (args.task, metric, name, file, args.splits)
            peer, own = evaluate_peer(*arguments, True), evaluate_table(*arguments, False)
            rows[name] = {
                "loss over LightGBM's": own.pop("loss") / peer.pop("loss"),
                "speed over LightGBM's": peer.pop("seconds") / own.pop("seconds"),
                **own,
                **{f"LightGBM's {key}": value for key, value in peer.items()},
            }
        frame = pd.DataFrame(rows).T
        frame.loc["geometric mean"] = np.exp(np.log(frame.iloc[:, :2]).mean())
        common.print_frame(metric, "table", frame, "{:.3f}".format)


if __name__ == "__main__":
    main()

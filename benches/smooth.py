"""The regressor on smooth functions, against CatBoost and an SVR tuned by grid search.

    python benches/smooth.py

Friedman's three functions have 1,000 noisy rows to fit, and the error is against the function
itself. The Mackey-Glass series is forecast 24 steps ahead from four lags, and split by time.
"""

from functools import partial

import common
import model_factory
import numpy as np
import results
from sklearn import datasets
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

N_TRAIN = 1_000


def make_friedman(generator, noise, seed):
    X, y = generator(N_TRAIN + 5_000, random_state=seed)
    noisy = y[:N_TRAIN] + np.random.default_rng(seed).normal(0, noise, N_TRAIN)
    return X[:N_TRAIN], X[N_TRAIN:], noisy, y[N_TRAIN:]


def make_mackey_glass(seed, delay=17, steps=10, horizon=24):
    """Euler's method from a random initial value, without the first 500 time units."""
    x = [np.random.default_rng(seed).uniform(0.8, 1.3)] * (delay * steps + 1)
    for _ in range((N_TRAIN + 1_500) * steps):
        delayed = x[-1 - delay * steps]
        x.append(x[-1] + (0.2 * delayed / (1 + delayed**10) - 0.1 * x[-1]) / steps)
    series = np.array(x[::steps])
    time_indices = np.arange(500, len(series) - horizon)
    X, y = series[time_indices[:, None] - [0, 6, 12, 18]], series[time_indices + horizon]
    return X[:N_TRAIN], X[N_TRAIN + horizon :], y[:N_TRAIN], y[N_TRAIN + horizon :]


# The usual noise levels: for Friedman 2 and 3, a third of the function's standard deviation.
FUNCTIONS = {
    "Friedman 1": partial(make_friedman, datasets.make_friedman1, 1.0),
    "Friedman 2": partial(make_friedman, datasets.make_friedman2, 125.0),
    "Friedman 3": partial(make_friedman, datasets.make_friedman3, 0.1),
    "Mackey-Glass": make_mackey_glass,
}


def create_model(name, X, seed=0):
    if name != "svr_grid":
        return model_factory.create_model(name, X, is_classification=False, seed=seed)
    gammas = [factor / X.shape[1] for factor in (1 / 16, 1 / 4, 1, 4)]
    grid = {"svr__C": [1, 10, 100], "svr__gamma": gammas, "svr__epsilon": [0.01, 0.1]}
    search = GridSearchCV(common.add_scaler(SVR()), grid, cv=3, n_jobs=-1)
    return TransformedTargetRegressor(search, transformer=StandardScaler())


def measure_model(name, function, seed):
    X_train, X_test, y_train, y_test = function(seed)
    model = create_model(name, X_train, seed)
    seconds, predicted = common.time_call(
        lambda: common.fit_predict(model, X_train, y_train, X_test)
    )
    return root_mean_squared_error(y_test, predicted), seconds


def main():
    parser = common.create_parser(__doc__)
    results.add_arguments(parser, ["belrs", "catboost", "svr_grid"])
    parser.add_argument("--sets", nargs="+", choices=FUNCTIONS, default=list(FUNCTIONS))
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    store = results.ResultStore(args.csv, args.resume)
    print(common.describe_environment("catboost"))
    for name in args.models:
        common.wait_for_idle_threads()
        for table in args.sets:
            if store.is_pending("smooth", table, name):
                runs = [measure_model(name, FUNCTIONS[table], seed) for seed in range(args.seeds)]
                errors, times = zip(*runs, strict=True)
                store.add("smooth", table, name, loss=np.mean(errors), seconds=np.median(times))
    for column, title in {"loss": "RMSE", "seconds": "Fit plus predict, s"}.items():
        common.print_frame(
            title, "function", results.pivot_metric(store.get_suite("smooth"), column)
        )


if __name__ == "__main__":
    main()

"""One row of 15 mixed columns, from the user's container to probabilities.

    python benches/records.py

Each peer is timed on several input formats built from the same dict, and its fastest is compared.
LightGBM's raw booster gets category codes from dict lookups, which are included in its time.
"""

from functools import partial
from timeit import Timer

import belrs
import common
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from catboost import CatBoostClassifier, FeaturesData

N_NUMERIC_COLUMNS = 10
CARDINALITIES = [2, 4, 12, 50, 400]


def make_customers(n_rows=10_000):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(n_rows, N_NUMERIC_COLUMNS))
    logits = numbers[:, 0] + numbers[:, 1] * numbers[:, 2] + (numbers[:, 3] > 1)
    X = pd.DataFrame(numbers).add_prefix("number ")
    X[X.columns[-3:]] = (X.iloc[:, -3:] * 10).astype(int)
    for size in CARDINALITIES:
        codes = rng.integers(size, size=n_rows)
        logits += rng.normal(0, 0.5, size)[codes]
        X[f"one of {size}"] = pd.Categorical([f"level-{code}" for code in codes])
    return X, rng.logistic(size=n_rows) < logits


def measure_microseconds(call):
    common.wait_for_idle_threads()
    timer = Timer(call)
    calls = max(1, timer.autorange()[0] // 10)
    return float(np.median(timer.repeat(15, calls))) / calls * 1e6


def create_lightgbm_calls(X, y, record):
    model = common.create_lightgbm().fit(X, y)
    numbers, text_columns = list(X)[:N_NUMERIC_COLUMNS], list(X)[N_NUMERIC_COLUMNS:]
    codes = {
        name: {text: n for n, text in enumerate(X[name].cat.categories)} for name in text_columns
    }

    def predict_codes():
        row = [record[name] for name in numbers] + [
            codes[name][record[name]] for name in text_columns
        ]
        return model.booster_.predict(np.array([row]), num_threads=1)

    def predict_frame():
        return model.predict_proba(
            pd.DataFrame([record]).astype(dict.fromkeys(text_columns, "category"))
        )

    return {"booster, category codes": predict_codes, "data frame": predict_frame}


def create_catboost_calls(X, y, record):
    names = list(X)
    numbers, text_columns = names[:N_NUMERIC_COLUMNS], names[N_NUMERIC_COLUMNS:]
    model = CatBoostClassifier(cat_features=text_columns, verbose=False, allow_writing_files=False)
    model.fit(X, y)

    def predict_list():
        return model.predict_proba([record[name] for name in names], thread_count=1)

    def predict_features_data():
        row = FeaturesData(
            np.array([[record[name] for name in numbers]], np.float32),
            np.array([[record[name] for name in text_columns]], object),
            numbers,
            text_columns,
        )
        return model.predict_proba(row, thread_count=1)

    return {"list": predict_list, "FeaturesData": predict_features_data}


def main():
    common.create_parser(__doc__).parse_args()
    print(common.describe_environment("belrs", "lightgbm", "catboost", "pandas", "polars"))
    X, y = make_customers()
    record = X[:1].to_dict("records")[0]
    predict = belrs.GABEL(random_state=0).fit(X, y).predict_proba
    containers = {
        "list of one dict": [record],
        "polars frame": pl.DataFrame([record]),
        "pandas frame": pd.DataFrame([record]),
        "pandas frame, category dtypes": X[:1],
        "Arrow table": pa.Table.from_pylist([record]),
    }
    calls_by_library = {
        "belrs": {name: partial(predict, row) for name, row in containers.items()},
        "LightGBM": create_lightgbm_calls(X, y, record),
        "CatBoost": create_catboost_calls(X, y, record),
    }
    rows = [
        [library, input_format, measure_microseconds(call)]
        for library, calls in calls_by_library.items()
        for input_format, call in calls.items()
    ]
    common.print_table("One record", ["library", "input format", "microseconds"], rows)
    best_peer_time = min(time for library, _, time in rows if library != "belrs")
    print(
        f"\nFrom a dict, belrs is {best_peer_time / rows[0][2]:.1f}x as fast as the fastest peer."
    )


if __name__ == "__main__":
    main()

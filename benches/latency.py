"""Prediction latency and throughput, and every public call against its fastest peer.

    python benches/latency.py [--textbook DIRECTORY ...] [--real DIRECTORY ...]
    python benches/latency.py --calls
    python benches/latency.py --quick --sets iris

On the textbook sets, one row goes through `predict` against LightGBM in ONNX Runtime and as a
raw booster, and a batch of 20,000 against XGBoost. On the real tables the held-out rows go through
`predict_proba` as a frame, against XGBoost and LightGBM. Models are fitted to at most 20,000 rows.

With --calls, each estimator's calls are timed on generated arrays, frames and sparse matrices of
three sizes. GABEL's peers are SVC, XGBoost and LightGBM; the linear learners' is SGDClassifier.
Peers are saved with pickle, which neither checks the file nor waits for the disk.
"""

import pickle
import sys
from functools import partial
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory

import belrs
import common
import numpy as np
import pandas as pd
import suites
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import make_classification
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

MAX_TRAINING_ROWS = 20_000
TIMING_SECONDS = 0.06
SIZES = [50, 2_000, 20_000]
CALLS = ["fit", "predict", "predict_proba", "decision_function", "score", "stimuli", "save", "load"]
LINEAR = {
    "GABEL, published": partial(belrs.GABEL, evolve="weights"),
    "BELPR": belrs.BELPR,
    "BELC": belrs.BELC,
}


def create_onnx_session(lightgbm):
    """A fitted LightGBM model in ONNX Runtime, on one thread, which is fastest for one row."""
    import onnxruntime
    from onnxmltools import convert_lightgbm
    from onnxmltools.convert.common.data_types import FloatTensorType

    inputs = [("X", FloatTensorType([1, lightgbm.n_features_in_]))]
    graph = convert_lightgbm(lightgbm, initial_types=inputs, zipmap=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph.SerializeToString(), options)


def get_first_split(table):
    """Return `X_train`, `y_train` and `X_test`. Truncation keeps a row of every class."""
    X_train, X_test, y_train, _ = table.splits[0]
    is_kept = np.arange(len(y_train)) < MAX_TRAINING_ROWS
    is_kept[np.unique(y_train, return_index=True)[1]] = True
    return X_train[is_kept], y_train[is_kept], X_test


def fit_models(X, y):
    models = belrs.GABEL(random_state=0), common.create_xgboost(), common.create_lightgbm()
    return [model.fit(X, y) for model in models]


def measure_seconds(*calls):
    """Median seconds per call. belrs is timed first, once the peers' threads are idle."""
    common.wait_for_idle_threads()
    return np.array(
        [common.measure_median_seconds(call, TIMING_SECONDS, wait=False) for call in calls]
    )


def print_times(title, models, times):
    rows = [
        [name, *model_times, min(model_times[1:]) / model_times[0]]
        for name, model_times in times.items()
    ]
    header = ["table", *models, "fastest peer / GABEL"]
    common.print_table(title, header, [*rows, common.make_geometric_mean_row(rows)])


def measure_textbook(tables, quick):
    n_rows, by_row, by_batch = 2_000 if quick else 20_000, {}, {}
    for table in tables:
        X, y, X_test = get_first_split(table)
        gabel, xgboost, lightgbm = fit_models(X, y)
        session = create_onnx_session(lightgbm)
        row, batch = X_test[:1], np.random.default_rng(0).choice(X_test, n_rows)
        times = measure_seconds(
            partial(gabel.predict, row),
            partial(session.run, ["label"], {"X": row.astype(np.float32)}),
            partial(lightgbm.booster_.predict, row, num_threads=1),
            partial(gabel.predict, batch),
            partial(xgboost.predict, batch),
        )
        by_row[table.name], by_batch[table.name] = 1e6 * times[:3], 1e3 * times[3:]
    models = ["GABEL", "LightGBM in ONNX Runtime", "LightGBM booster"]
    print_times("Textbook sets: one row, microseconds", models, by_row)
    print_times(f"Textbook sets: {n_rows:,} rows, ms", ["GABEL", "XGBoost"], by_batch)


def measure_real(tables, _):
    times = {}
    for table in tables:
        X, y, X_test = get_first_split(table)
        calls = (partial(model.predict_proba, X_test) for model in fit_models(X, y))
        times[table.name] = 1e3 * measure_seconds(*calls)
    print_times("Real tables: the held-out rows, ms", ["GABEL", "XGBoost", "LightGBM"], times)


def make_array(n_rows):
    return make_classification(n_rows, n_informative=8, n_classes=3, random_state=0)


def make_frame(n_rows):
    X, y = common.make_mixed_frame(n_rows)
    return common.convert_text_to_categories(X), y


def make_sparse_matrix(n_rows):
    """500 columns at a density of 2%."""
    rng = np.random.default_rng(0)
    X = sparse.random(n_rows, 500, density=0.02, format="csr", random_state=rng)
    return X, (X @ rng.normal(size=(500, 3))).argmax(axis=1)


INPUTS = {"array": make_array, "frame": make_frame, "sparse matrix": make_sparse_matrix}


def add_preprocessing(estimator, X):
    """A pipeline of the preprocessing that `X` needs, and `estimator`."""
    if isinstance(X, pd.DataFrame):
        step = make_column_transformer(
            (OneHotEncoder(sparse_output=False), make_column_selector(dtype_include="category")),
            remainder=common.add_scaler(SimpleImputer()),
        )
    else:
        step = MaxAbsScaler() if sparse.issparse(X) else StandardScaler()
    return make_pipeline(step, estimator)


def time_calls(model, X, y, duration):
    """Milliseconds for each call that the model has."""
    with TemporaryDirectory() as directory:
        # Every save goes to a new file, since overwriting one can wait for the disk.
        paths, first_path = (Path(directory, str(n)) for n in count()), Path(directory, "0")
        calls = {call: partial(getattr(model, call), X) for call in CALLS if hasattr(model, call)}
        calls |= {"fit": partial(model.fit, X, y), "score": partial(model.score, X, y)}
        if hasattr(model, "stimuli"):
            calls |= {
                "save": lambda: model.save(next(paths)),
                "load": lambda: belrs.load(first_path),
            }
        else:
            calls["save"] = lambda: next(paths).write_bytes(pickle.dumps(model))
            calls["load"] = lambda: pickle.loads(first_path.read_bytes())
        common.wait_for_idle_threads()
        return {
            k: 1e3 * common.measure_median_seconds(v, duration, wait=False)
            for k, v in calls.items()
        }


def measure_calls(quick):
    rows, comparisons = [], []
    for input_type, make_data in INPUTS.items():
        for n_rows in SIZES[:1] if quick else SIZES:
            X, y = make_data(n_rows)
            input_cells = [input_type, f"{n_rows:,}"]
            print(*input_cells, file=sys.stderr)
            time_model = partial(time_calls, X=X, y=y, duration=0.01 if quick else 0.05)
            nonlinear_peers = {
                "XGBoost": time_model(common.create_xgboost()),
                "LightGBM": time_model(common.create_lightgbm()),
            }
            if n_rows < SIZES[-1]:  # On more rows SVC is far slower than the boosters.
                nonlinear_peers["SVC"] = time_model(add_preprocessing(SVC(), X))
            linear_peers = {"SGD": time_model(add_preprocessing(common.create_sgd(), X))}
            for title, estimator in ({"GABEL": belrs.GABEL} | LINEAR).items():
                peers = linear_peers if title in LINEAR else nonlinear_peers
                cells = []
                for call, ms in time_model(estimator(random_state=0)).items():
                    # A peer that lacks a call is timed on `predict`, the closest equivalent.
                    peer_times = {k: v.get(call, v["predict"]) for k, v in peers.items()}
                    peer = min(peer_times, key=peer_times.get)
                    cells.append(f"{common.format_number(ms)} ({peer_times[peer] / ms:.1f})")
                    comparisons.append(
                        [
                            *input_cells,
                            title,
                            call,
                            ms,
                            peer,
                            peer_times[peer],
                            peer_times[peer] / ms,
                        ]
                    )
                rows.append([*input_cells, title, *cells])
    header = ["input", "rows", "estimator"]
    common.print_table("Every call, ms (fastest peer / belrs)", header + CALLS, rows)
    comparisons.sort(key=lambda comparison: comparison[-1])
    worst = [
        [comparison for comparison in comparisons if comparison[3] == call][:3] for call in CALLS
    ]
    common.print_table(
        "Each call's three lowest speedups",
        [*header, "call", "ms", "fastest peer", "its ms", "peer / belrs"],
        list(chain.from_iterable(worst)),
    )


SECTIONS = {"textbook": measure_textbook, "real": measure_real}


def main():
    parser = common.create_parser(__doc__)
    suites.add_arguments(parser)
    parser.add_argument("--calls", action="store_true", help="time every public call instead")
    parser.add_argument("--quick", action="store_true", help="small batches and tiny tables")
    args = parser.parse_args()
    print(common.describe_environment("lightgbm", "onnxruntime", "xgboost"))
    if args.calls:
        measure_calls(args.quick)
        return
    tables_by_suite = suites.select_tables(args)
    if unsupported := tables_by_suite.keys() - SECTIONS:
        parser.error(f"prediction is timed on --textbook and --real, not --{min(unsupported)}")
    for suite, tables in tables_by_suite.items():
        SECTIONS[suite](tables, args.quick)


if __name__ == "__main__":
    main()

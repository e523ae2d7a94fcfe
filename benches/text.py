"""Free text: loss and time against skrub, and the vectorizer against TfidfVectorizer.

    python benches/text.py [PATH ...] [--sets NAME ...] [--catboost] [--rows N]

Each table at PATH is a CSV file whose last column is "class" or a numeric target. Every model gets
the frame as `read_csv` returns it, on three 70/30 splits. CatBoost gets the columns that belrs
reads as text as its `text_features`, and takes minutes for each split. Times are CPU seconds on
one thread.

Without PATH, it measures generated texts of 30 words. belrs fits a vocabulary and predicts, which
includes the whole model; TfidfVectorizer only runs `fit_transform`.
"""

import re
import time
from collections import Counter
from functools import partial
from pathlib import Path
from timeit import Timer

import belrs
import common
import numpy as np
import pandas as pd
from belrs import _core
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_union
from threadpoolctl import threadpool_limits

N_SPEED_ROWS = 50_000


def measure_cpu_seconds(call):
    start = time.process_time()
    result = call()
    return time.process_time() - start, result


def measure_peak_megabytes(call):
    """The increase in peak resident memory, on Linux."""

    def read_peak():
        return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024

    Path("/proc/self/clear_refs").write_text("5")
    before = read_peak()
    call()
    return read_peak() - before


def fit_belrs(X, y, has_classes):
    estimator_type = belrs.GABEL if has_classes else belrs.GABELRegressor
    return estimator_type(random_state=0, n_jobs=1).fit(X, y)


def fit_skrub(X, y, has_classes):
    import skrub

    return skrub.tabular_pipeline("classifier" if has_classes else "regressor").fit(X, y)


def fit_catboost(X, y, has_classes):
    import catboost
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    strings = list(X.select_dtypes("str"))
    # CatBoost fails on a text column without word pairs.
    text = [name for name in strings if X[name].str.count(" ").mean() > 1]
    text = [name for name in text if _core.is_free_text(X[name].value_counts().to_dict())]
    estimator_type = catboost.CatBoostClassifier if has_classes else catboost.CatBoostRegressor
    estimator = estimator_type(
        cat_features=[name for name in strings if name not in text],
        text_features=text,
        thread_count=1,
        verbose=0,
        allow_writing_files=False,
    )
    imputer = FunctionTransformer(lambda frame: frame.fillna(dict.fromkeys(strings, "missing")))
    return make_pipeline(imputer, estimator).fit(X, y)


def evaluate_table(file, fit):
    """The mean log loss or RMSE, and the median seconds of fit plus predict."""
    X = pd.read_csv(file, keep_default_na=False, na_values=[""])
    has_classes, y = X.columns[-1] == "class", X.pop(X.columns[-1]).to_numpy()

    def fit_predict(train, test):
        model = fit(X.iloc[train], y[train], has_classes)
        return (model.predict_proba if has_classes else model.predict)(X.iloc[test])

    losses, times = [], []
    for train, test in ShuffleSplit(3, test_size=0.3, random_state=0).split(X):
        seconds, predictions = measure_cpu_seconds(partial(fit_predict, train, test))
        losses.append((log_loss if has_classes else root_mean_squared_error)(y[test], predictions))
        times.append(seconds)
    return np.mean(losses), np.median(times)


def report_tables(files, peers):
    rows = []
    for name, file in files.items():
        loss, seconds = evaluate_table(file, fit_belrs)
        rows.append([name, seconds])
        for peer_loss, peer_seconds in (evaluate_table(file, fit) for fit in peers.values()):
            rows[-1] += [loss / peer_loss, peer_seconds / seconds]
    header = [
        f"{measure} {peer}" for peer in peers for measure in ("loss over", "times as fast as")
    ]
    rows.append(common.make_geometric_mean_row(rows))
    common.print_table("Tables with text", ["table", "seconds", *header], rows)


def make_texts(n_rows, n_words=50_000, length=30):
    """Words of 2 to 10 random letters with Zipf frequencies, and a label that they determine."""
    rng = np.random.default_rng(0)
    letters = [rng.integers(97, 123, size) for size in rng.integers(2, 11, n_words)]
    words = np.array(["".join(map(chr, codes)) for codes in letters], object)
    frequencies = 1 / np.arange(10, n_words + 10)
    indices = rng.choice(n_words, (n_rows, length), p=frequencies / frequencies.sum())
    texts = [" ".join(words[row]) for row in indices]
    return pd.DataFrame({"text": texts}), rng.normal(size=n_words)[indices].sum(axis=1) > 0


def report_vectorizer(n_rows):
    X, y = make_texts(max(n_rows, N_SPEED_ROWS))
    sample = X[:N_SPEED_ROWS]
    texts, model = sample.text.tolist(), fit_belrs(sample, y[:N_SPEED_ROWS], True)
    words = partial(TfidfVectorizer, min_df=3)
    ngrams = words(analyzer="char_wb", ngram_range=(4, 4))
    calls = {
        "belrs": lambda: (_core.Vocabulary.fit(dict(Counter(texts))), model.predict(sample)),
        "words": lambda: words().fit_transform(texts),
        "words, pairs and 4-grams": lambda: make_union(
            words(ngram_range=(1, 2)), ngrams
        ).fit_transform(texts),
    }
    seconds = {name: measure_cpu_seconds(call)[0] for name, call in calls.items()}
    rows = [
        [name, 1e6 * each / len(texts), each / seconds["belrs"]] for name, each in seconds.items()
    ]
    common.print_table("Vectorizing", ["tokens", "µs per row", "time over belrs"], rows)

    record = {"text": " ".join(texts[0].split()[:15])}
    timer = Timer(partial(model.predict_proba, record), timer=time.process_time)
    rows = [
        ["one record of 15 words, µs", min(timer.repeat(10, 1000)) * 1e3],
        [f"predict on {len(X):,} rows, MB", measure_peak_megabytes(partial(model.predict, X))],
        [f"fit on {len(X):,} rows, MB", measure_peak_megabytes(partial(fit_belrs, X, y, True))],
    ]
    common.print_table("Latency and memory", ["measure", "value"], rows)


def main():
    parser = common.create_parser(__doc__)
    common.add_data_arguments(parser)
    parser.set_defaults(paths=[])
    parser.add_argument("--catboost", action="store_true", help="also run CatBoost")
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows for the memory figures")
    arguments = parser.parse_args()
    print(common.describe_environment("belrs"))
    with threadpool_limits(1):
        if arguments.paths:
            peers = {"skrub": fit_skrub} | (
                {"CatBoost": fit_catboost} if arguments.catboost else {}
            )
            report_tables(common.find_sets(arguments.paths, arguments.sets), peers)
        else:
            report_vectorizer(arguments.rows)


if __name__ == "__main__":
    main()

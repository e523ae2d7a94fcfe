"""Wide tables and many classes, against LogisticRegression: time, test loss and accuracy.

    python benches/wide.py [--only NAME ...]

LogisticRegression runs with C=1 and C=100, and the lower test loss is reported.
"""

from functools import partial

import belrs
import common
import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss


def make_word_counts(n_rows, n_classes=2, n_words=200_000, length=50):
    """Word counts with Zipf frequencies. A fifth of the words have an effect for each class."""
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % n_classes
    word_indices = np.empty((n_rows, length), int)
    for label in range(n_classes):
        class_effects = rng.normal(size=n_words) * (rng.random(n_words) < 0.2)
        probabilities = np.exp(class_effects) / np.arange(20, n_words + 20)
        word_indices[y == label] = rng.choice(
            n_words, word_indices[y == label].shape, p=probabilities / probabilities.sum()
        )
    indices = (np.arange(n_rows).repeat(length), word_indices.ravel())
    return sparse.csr_array((np.ones(word_indices.size), indices), (n_rows, n_words)), y


def make_tf_idf(n_rows):
    X, y = make_word_counts(n_rows)
    return TfidfTransformer().fit_transform(X), y


def make_one_hot_and_numeric(n_rows):
    """Five categories of 2,000 levels, and six numeric columns with a pairwise interaction."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(n_rows, 6))
    codes = rng.integers(2000, size=(n_rows, 5)) + 2000 * np.arange(5)
    logits = 0.6 * rng.normal(size=10_000)[codes].sum(axis=1) + 2 * numbers[:, 0] * numbers[:, 1]
    indices = (np.arange(n_rows).repeat(5), codes.ravel())
    levels = sparse.csr_array((np.ones(codes.size), indices), (n_rows, 10_000))
    return sparse.hstack([levels, numbers], "csr"), rng.logistic(size=n_rows) < logits


def make_random_sparse(n_rows):
    rng = np.random.default_rng(0)
    X = sparse.random(n_rows, 500, density=0.02, format="csr", random_state=rng)
    return X, rng.logistic(size=n_rows) < X @ rng.normal(size=500)


def make_genes(n_rows):
    """20,000 columns of noise, of which 100 shift with the class."""
    rng, y = np.random.default_rng(0), np.arange(n_rows) % 2
    X = rng.normal(size=(n_rows, 20_000))
    X[:, :100] += 0.5 * y[:, None]
    return X, y


def make_clusters(n_rows, n_classes):
    rng, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    return rng.normal(size=(n_classes, 20))[y] + 0.5 * rng.normal(size=(n_rows, 20)), y


# Each generator with its number of training rows. The test set is a third of that size.
TABLES = {
    "words": (make_word_counts, 20_000),
    "tf-idf": (make_tf_idf, 20_000),
    "words-20-classes": (partial(make_word_counts, n_classes=20), 20_000),
    "one-hot": (make_one_hot_and_numeric, 20_000),
    "scattered": (make_random_sparse, 20_000),
    "genes": (make_genes, 300),
} | {f"{n}-classes": (partial(make_clusters, n_classes=n), 3 * n) for n in (512, 1024, 4096)}


def measure_model(model, X, y, n_rows):
    """Seconds to fit and to predict, the log loss and the accuracy."""
    fit_seconds, _ = common.time_call(partial(model.fit, X[:n_rows], y[:n_rows]))
    predict_seconds, probabilities = common.time_call(partial(model.predict_proba, X[n_rows:]))
    accuracy = np.mean(probabilities.argmax(axis=1) == y[n_rows:])
    return [fit_seconds, predict_seconds, log_loss(y[n_rows:], probabilities), float(accuracy)]


def main():
    parser = common.create_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
    names, rows = parser.parse_args().only, []
    print(common.describe_environment("belrs"))
    for name in names:
        make_data, n_rows = TABLES[name]
        X, y = make_data(n_rows * 4 // 3)
        belrs_metrics = measure_model(belrs.GABEL(random_state=0), X, y, n_rows)
        peers = [
            measure_model(LogisticRegression(C=C, max_iter=300), X, y, n_rows) for C in (1, 100)
        ]
        peer_metrics = min(peers, key=lambda metrics: metrics[2])
        rows.append([name, f"{n_rows:,} x {X.shape[1]:,}", "GABEL", *belrs_metrics])
        rows.append(["", "", "LogisticRegression", *peer_metrics])
    header = ["table", "size", "model", "fit, s", "predict, s", "log loss", "accuracy"]
    common.print_table("Wide tables and many classes", header, rows)


if __name__ == "__main__":
    main()

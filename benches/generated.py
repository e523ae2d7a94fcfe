"""Generated tables. Each generator in LONG is one fixed distribution, and `seed` samples rows."""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import make_classification

PROBLEM_SEED = 2718


def make_clusters(n_rows, seed, n_classes=2):
    """32 columns, of which 12 hold eight sheared Gaussian clusters for each class."""
    problem_rng, rng = np.random.default_rng(PROBLEM_SEED), np.random.default_rng(seed)
    n_clusters = 8 * n_classes
    centers = problem_rng.choice([-1, 1], (n_clusters, 12)).astype(np.float32)
    shears = problem_rng.uniform(-1, 1, (n_clusters, 12, 12)).astype(np.float32)
    cluster = rng.integers(n_clusters, size=n_rows)
    X = rng.standard_normal((n_rows, 32), dtype=np.float32)
    for index, (center, shear) in enumerate(zip(centers, shears, strict=True)):
        rows = np.flatnonzero(cluster == index)
        X[rows, :12] = X[rows, :12] @ shear + center
    return X, cluster % n_classes


def make_rules(n_rows, seed, n_levels=20_000):
    """A frame of 31 numbers and a category. The logit sums a level's effect and 40 rules."""
    problem_rng, rng = np.random.default_rng(PROBLEM_SEED), np.random.default_rng(seed)
    columns = rng.standard_normal((31, n_rows), dtype=np.float32)
    level = rng.integers(n_levels, size=n_rows)
    logit = problem_rng.normal(size=n_levels)[level]
    for weight in problem_rng.normal(0, 1.3, 40):
        features = problem_rng.choice(20, 3, replace=False)
        thresholds, sides = (
            problem_rng.normal(0, 0.7, 3).astype(np.float32),
            problem_rng.random(3) < 0.5,
        )
        conditions = zip(features, thresholds, sides, strict=True)
        is_satisfied = np.all(
            [(columns[index] > threshold) == side for index, threshold, side in conditions], axis=0
        )
        logit += weight * (is_satisfied - 1 / 8)  # A rule holds on about an eighth of the rows.
    frame = pd.DataFrame(columns.T, copy=False).add_prefix("x")
    frame["level"] = pd.Categorical.from_codes(level, range(n_levels))
    return frame, (logit > rng.logistic(size=n_rows)).astype(int)


LONG = {"clusters": make_clusters, "rules": make_rules}


def make_blobs(n_rows, n_columns, n_classes):
    """One cluster for each class in 20 of the columns."""
    settings = {"n_informative": 20, "n_clusters_per_class": 1, "class_sep": 2.0, "flip_y": 0}
    X, y = make_classification(
        n_rows, n_columns, n_classes=n_classes, random_state=PROBLEM_SEED, **settings
    )
    return X.astype(np.float32), y


def make_word_counts(n_rows, n_columns, words_per_row=50):
    """Sparse word counts with log-uniform word ranks. The logit is linear in the counts."""
    rng = np.random.default_rng(PROBLEM_SEED)
    word = (n_columns ** rng.random(n_rows * words_per_row)).astype(np.int32)
    row = np.repeat(np.arange(n_rows, dtype=np.int32), words_per_row)
    X = sparse.csr_matrix((np.ones(len(word), np.float32), (row, word)), (n_rows, n_columns))
    logit = X @ rng.normal(0, 0.5, n_columns)
    return X, (logit - np.median(logit) > rng.logistic(size=n_rows)).astype(int)

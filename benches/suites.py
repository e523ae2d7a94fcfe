"""The suites of tables: how each is read and split, and how predictions on it are scored."""

from functools import cached_property
from pathlib import Path

import common
import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

SUITES = {
    "real": "classes, as raw frames",
    "textbook": "classes, as one matrix with text one-hot and missing values imputed by the median",
    "wide": "classes, with far more columns than rows",
    "regression": "a numeric target, as raw frames",
}
MIN_PROBABILITY = 1e-6


def add_arguments(parser):
    for suite, description in SUITES.items():
        parser.add_argument(
            f"--{suite}",
            nargs="+",
            type=Path,
            metavar="DIRECTORY",
            help=f"CSV files of {description}",
        )
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="only these tables")
    parser.add_argument("--holdout", action="store_true", help="only the third not used in tuning")


def select_tables(args):
    """Each suite's tables, as `args` selects them. The default is the papers' data sets."""
    directories = {suite: paths for suite in SUITES if (paths := getattr(args, suite))}
    tables_by_suite, unknown = {}, set(args.sets or ())
    for suite, paths in (directories or {"textbook": [common.DATA]}).items():
        files = sorted(common.find_sets(paths).items(), key=lambda item: item[1].name)
        tables = [
            Table(suite, *item, is_holdout=index % 3 == 2) for index, item in enumerate(files)
        ]
        unknown -= {table.name for table in tables}
        tables = [table for table in tables if not args.sets or table.name in args.sets]
        tables_by_suite[suite] = [table for table in tables if table.is_holdout or not args.holdout]
    if unknown:
        raise SystemExit(f"no set named {', '.join(sorted(unknown))}")
    return {suite: tables for suite, tables in tables_by_suite.items() if tables}


class Table:
    def __init__(self, suite, name, file, is_holdout):
        self.suite, self.name, self.file, self.is_holdout = suite, name, file, is_holdout
        self.is_classification = suite != "regression"

    @cached_property
    def splits(self):
        """70/30 splits with seeds from 0; smaller tables get more splits."""
        if self.suite == "textbook":
            return common.make_splits(*common.read_matrix(self.file))
        X = pd.read_csv(self.file, keep_default_na=False, na_values=[""], low_memory=False)
        y = X.pop(X.columns[-1]).to_numpy()
        y = np.unique(y, return_inverse=True)[1] if self.is_classification else y.astype(float)
        X, strata = normalize_frame(X), y if self.is_classification else None
        return [
            train_test_split(X, y, test_size=0.3, stratify=strata, random_state=seed)
            for seed in range(5 if len(y) < 1_000 else 3 if len(y) < 3_000 else 1)
        ]


def normalize_frame(frame):
    """Dates as seconds, text as categories, and the plain column names that LightGBM needs."""
    frame = common.convert_text_to_categories(frame)
    for name in frame.select_dtypes("category"):
        if frame[name].cat.categories.astype(str).str.match(r"\d{4}-\d\d-\d\d").all():
            dates = pd.to_datetime(frame[name].astype(object))
            frame[name] = (dates - pd.Timestamp(0)).dt.total_seconds()
    return frame.set_axis([f"x{index}" for index in range(frame.shape[1])], axis=1).copy()


def log_loss(y, probabilities):
    true_class_probabilities = probabilities[np.arange(len(y)), y].astype(float)
    return -np.log(np.maximum(true_class_probabilities, MIN_PROBABILITY)).mean()


def auc(y, probabilities):
    """ROC AUC; the one-vs-rest macro average if there are more than two classes."""
    classes = [1] if probabilities.shape[1] == 2 else np.unique(y)
    return np.mean([roc_auc_score(y == label, probabilities[:, label]) for label in classes])

"""The peers of robustness.py. Each returns its predictions: numbers, or probabilities by label."""

import time

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.neighbors import NearestNeighbors

#: LightGBM keeps its best round so far after this many CPU seconds.
LIGHTGBM_TIMEOUT = 40
#: A larger table is validated on one fold, of at most this many rows.
MAX_VALIDATION_ROWS = 2000


def compute_loss(y, predictions, weights=None):
    """The RMSE or the log loss."""
    if predictions.ndim == 1:
        return np.sqrt(np.average((predictions - y) ** 2, weights=weights))
    return -np.average(np.log(predictions[np.arange(len(y)), y].clip(1e-6)), weights=weights)


def predict_all_labels(model, X, n_classes):
    if n_classes == 1:
        return model.predict(X)
    probabilities = np.zeros((X.shape[0], n_classes))
    probabilities[:, model.classes_] = model.predict_proba(X)
    return probabilities


def encode_one_hot(X):
    if not isinstance(X, pd.DataFrame):
        return X
    codes, n_levels = X["category"].cat.codes, len(X["category"].cat.categories)
    one_hot = sparse.csr_matrix((np.ones(len(X)), (np.arange(len(X)), codes)), (len(X), n_levels))
    return sparse.hstack([X.drop(columns="category").to_numpy(), one_hot], "csr")


def list_folds(n_rows):
    folds = list(KFold(4, shuffle=True, random_state=0).split(range(n_rows)))
    if n_rows <= MAX_VALIDATION_ROWS:
        return folds
    return [(train, validation[:MAX_VALIDATION_ROWS]) for train, validation in folds[:1]]


def predict_with_best_value(predict, values, X, y, weights, X_test):
    """Cross-validate `values` in order until the loss rises twice, and refit with the best."""
    losses, folds = [], list_folds(len(y))
    for value in values:
        losses.append(
            sum(
                compute_loss(
                    y[held_out],
                    predict(value, X[train], y[train], weights[train], X[held_out]),
                    weights[held_out],
                )
                for train, held_out in folds
            )
        )
        if np.argmin(losses) < len(losses) - 2:
            break
    return predict(values[np.argmin(losses)], X, y, weights, X_test)


def predict_linear(X, y, weights, X_test, n_classes):
    def predict(ridge, X, y, weights, X_test):
        model = Ridge(ridge) if n_classes == 1 else LogisticRegression(C=1 / ridge)
        return predict_all_labels(model.fit(X, y, sample_weight=weights), X_test, n_classes)

    X, X_test = encode_one_hot(X), encode_one_hot(X_test)
    squared_norm = (X.power(2) if sparse.issparse(X) else X**2).sum() / len(y)
    ridges = squared_norm * 5.0 ** np.arange(2, -6, -1)
    return predict_with_best_value(predict, ridges, X, y, weights, X_test)


def predict_neighbors(X, y, weights, X_test, n_classes):
    def predict(n_neighbors, X, y, weights, X_test):
        index = NearestNeighbors(n_neighbors=min(n_neighbors, len(y))).fit(X)
        neighbors = index.kneighbors(X_test, return_distance=False)
        if n_classes == 1:
            return np.average(y[neighbors], axis=1, weights=weights[neighbors])
        # Half a pseudo-row, so that no probability is 0.
        votes = np.full((len(neighbors), n_classes), 0.5 / n_classes)
        row_weights = weights[neighbors] / weights[neighbors].mean(axis=1, keepdims=True)
        np.add.at(votes, (np.arange(len(neighbors))[:, None], y[neighbors]), row_weights)
        return votes / votes.sum(axis=1, keepdims=True)

    X, X_test = encode_one_hot(X), encode_one_hot(X_test)
    return predict_with_best_value(predict, [3, 10, 30, 100], X, y, weights, X_test)


def predict_lightgbm(X, y, weights, X_test, n_classes):
    import lightgbm

    deadline, losses = time.process_time() + LIGHTGBM_TIMEOUT, []

    def stop_early(state):
        losses.append(state.evaluation_result_list[0][2])
        if len(losses) > np.argmin(losses) + 20 or time.process_time() > deadline:
            raise lightgbm.EarlyStopException(int(np.argmin(losses)), state.evaluation_result_list)

    n_train = int(0.85 * len(y))
    parameters = {"objective": {1: "l2", 2: "binary"}.get(n_classes, "multiclass"), "verbose": -1}
    parameters |= {"min_data_in_leaf": min(20, max(2, len(y) // 20))}
    if n_classes > 2:
        # Without a ridge, the leaves of rare classes diverge.
        parameters |= {"num_class": n_classes, "lambda_l2": 1.0}
    train = lightgbm.Dataset(X[:n_train], y[:n_train], weight=weights[:n_train])
    validation = train.create_valid(X[n_train:], y[n_train:], weight=weights[n_train:])
    model = lightgbm.train(parameters, train, 2000, [validation], callbacks=[stop_early])
    predictions = model.predict(X_test)
    return np.c_[1 - predictions, predictions] if n_classes == 2 else predictions


PEERS = {"linear": predict_linear, "neighbors": predict_neighbors, "lightgbm": predict_lightgbm}

"""The forward pass of any fitted network, from the named arrays that a model file holds."""

from collections.abc import Mapping
from itertools import count, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._equations import THALAMIC, Weights, outputs
from ._expressions import append_constructed_features
from ._types import Floats

type State = Mapping[str, NDArray[Any]]

MAX_INPUT = 1e12


def read_ragged(state: State, name: str) -> list[NDArray[Any]]:
    """Lists of different lengths are stored as all their values, and where each list ends."""
    return np.split(state[name], state[f"{name}_ends"][:-1])


def compute_slots(codes: Floats, n_slots: int) -> NDArray[Any]:
    """Slot 0 is for an unseen value (NaN), slot 1 for a rare value, and then each code has one."""
    is_known = (codes >= 0) & (codes < n_slots - 2)
    return np.select([np.isnan(codes), is_known], [0, codes + 2], 1).astype(int)


def look_up_codes(table: NDArray[Any], codes: Floats) -> NDArray[Any]:
    return np.asarray(table.take(compute_slots(codes, len(table))))


def compute_unscaled_inputs(state: State, X: Floats) -> Floats:
    """Numeric values and one-hot codes, then missing-value indicators, then target encodings."""
    inputs = [
        np.where(np.isnan(column), np.nan, column == np.arange(n_codes)) if n_codes else column
        for column, n_codes in zip(X.T[:, :, None], state["levels"], strict=True)
    ]
    inputs.append(np.isnan(X[:, state["flagged_columns"]]))
    if "statistics" in state:
        tables = zip(read_ragged(state, "statistics"), state["statistic_columns"], strict=True)
        inputs += [look_up_codes(table, X[:, [column]]) for table, column in tables]
    return np.hstack(inputs)


def thalamus(state: State, X: Floats) -> Floats:
    """The scaled inputs. A value outside the training range is clipped to it."""
    X = X.copy()
    for column, sentinel in zip(
        state.get("sentinel_columns", ()), state.get("sentinels", ()), strict=True
    ):
        X[X[:, column] == sentinel, column] = np.nan
    inputs = compute_unscaled_inputs(state, X)
    if "input_low" in state:
        inputs = inputs.clip(state["input_low"], state["input_high"])
    inputs = np.where(np.isnan(inputs), state["fill"], inputs)
    inputs = (inputs - state["input_centre"]) * state["input_scale"]
    inputs = inputs.clip(-MAX_INPUT, MAX_INPUT)
    if "compressed_centre" in state:
        inputs = (np.arcsinh(inputs) - state["compressed_centre"]) * state["compressed_scale"]
    return np.asarray(inputs)


def compute_kernel(points: Floats, centers: Floats, shape: int, sharpness: float) -> Floats:
    """Points x centers. `shape` 0 is the Matern kernel, and 1 is the exponential kernel."""
    differences = sharpness * (points[:, None] - centers)
    euclidean, manhattan = np.linalg.norm(differences, axis=2), np.abs(differences).sum(axis=2)
    shapes: list[Floats] = [(1 + euclidean) * np.exp(-euclidean), np.exp(-manhattan)]
    return shapes[shape]


def radial_layer(state: State, layer: int, inputs: Floats) -> Floats:
    """The outputs of the units that share one kernel."""
    indices, gains, centers, shape, sharpness = (
        state[f"radial/{layer}/{name}"]
        for name in ("inputs", "gains", "centres", "shape", "sharpness")
    )
    return compute_kernel(inputs[:, indices] * gains, centers, int(shape), float(sharpness))


def look_up_pairs(table: NDArray[Any], pairs: NDArray[Any], codes: Floats) -> NDArray[Any]:
    """The first entry is for any pair that is not listed. A pair is two slots."""
    entries = dict(zip(map(tuple, pairs.reshape(-1, 2).tolist()), table[1:], strict=True))
    keys = map(tuple, compute_slots(codes, 2**31 - 1).tolist())
    return np.array([entries.get(key, table[0]) for key in keys])


def compute_bins(state: State, X: Floats) -> NDArray[Any]:
    """Rows x the trees' features, each of a number, a category or a pair of categories.

    A number's bin is 1 more than the number of edges below it.
    """
    columns, features = state["trees/columns"], []
    edges, tables = read_ragged(state, "trees/edges"), read_ragged(state, "trees/bins")
    for feature, (column, table) in enumerate(zip(columns, tables, strict=True)):
        cells, partner = X[:, column], state.get("trees/partners", columns)[feature]
        if partner != column:
            pairs = read_ragged(state, "trees/pairs")[feature]
            features.append(look_up_pairs(table, pairs, X[:, [column, partner]]))
        elif state["levels"][column]:
            features.append(look_up_codes(table, cells))
        else:
            n_edges_below = (edges[feature] < cells[:, None]).sum(axis=1)
            features.append(np.where(np.isnan(cells), table[0], 1 + n_edges_below))
    return np.column_stack(features)


def forest(state: State, X: Floats) -> Floats:
    """Rows x the trees' stimuli: the sum, over the trees, of the values of each row's leaf.

    Every row starts in leaf 0. A tree's split number i takes the rows of one leaf whose bin is from
    `low` to `high`, and moves them to leaf i + 1.
    """
    binned, values = compute_bins(state, X), state["trees/leaf_values"]
    parts = ("features", "leaves", "lows", "highs")
    splits = np.column_stack([state[f"trees/split_{part}"] for part in parts])
    sums, first_leaf = np.zeros((len(X), values.shape[1])), 0
    for tree in np.split(splits, state["trees/split_ends"][:-1]):
        leaves = np.zeros(len(X), int)
        for i, (feature, leaf, low, high) in enumerate(tree):
            is_moved = (leaves == leaf) & (low <= binned[:, feature]) & (binned[:, feature] <= high)
            leaves[is_moved] = i + 1
        sums += values[first_leaf + leaves]
        first_leaf += len(tree) + 1
    return sums


def compute_linear_model(state: State, index: int, X: Floats) -> Floats:
    """Rows x outputs. A number is one compressed term, and a category is one-hot encoded."""
    columns, levels, scaling, weights = (
        state[f"linear/{index}/{name}"] for name in ("columns", "levels", "scaling", "weights")
    )
    terms = []
    for values, n_codes, (center, scale, low, high, sentinel) in zip(
        X.T[columns, :, None], levels, scaling, strict=True
    ):
        scaled = ((values.clip(low, high) - center) * scale).clip(-MAX_INPUT, MAX_INPUT)
        number = np.where(np.isnan(values) | (values == sentinel), 0, np.arcsinh(scaled))
        terms.append(values == np.arange(n_codes) if n_codes else number)
    return np.asarray(np.hstack(terms) @ weights.astype(np.float64))


def stimuli(state: State, X: Floats) -> Floats:
    """S: the scaled inputs, then any kernel values, sums of trees and linear models."""
    X = append_constructed_features(state, X)
    dense = X[:, state.get("dense_columns", slice(None))]
    S = [thalamus(state, dense)]
    while f"radial/{len(S) - 1}/inputs" in state:
        S.append(radial_layer(state, len(S) - 1, S[0]))
    if "trees/columns" in state:
        S.append(forest(state, dense))
    indices = takewhile(lambda index: f"linear/{index}/weights" in state, count())
    return np.hstack(S + [compute_linear_model(state, index, X) for index in indices])


def scores(state: State, X: Floats) -> Floats:
    """E, rows x classes; or one column, with a regressor's score on the link scale."""
    weights = Weights(
        v=state["amygdala_weights"],
        b_a=state["amygdala_bias"],
        w=state["orbitofrontal_weights"],
        b_o=state["orbitofrontal_bias"],
    )
    E = outputs(stimuli(state, X), weights, list(THALAMIC)[int(state["thalamic"])])
    if "target_scale" not in state:
        return E
    values = state["target_centre"] + state["target_scale"] * E
    is_clipped = state.get("inverse_link") == 1 and not state["has_offset"]
    return np.asarray(values.clip(min=0) if is_clipped else values)


def probabilities(state: State, X: Floats) -> Floats:
    """The softmax of the scores, at the network's temperature."""
    E = scores(state, X)
    exponentials = np.exp((E - E.max(axis=1, keepdims=True)) / state["temperature"])
    return np.asarray(exponentials / exponentials.sum(axis=1, keepdims=True))

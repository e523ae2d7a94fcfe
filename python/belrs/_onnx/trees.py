"""The trees as two ONNX ensembles: one bins the numeric features, and one finds the leaves.

Only the first needs float64, and neither has a node that compares twice.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import numpy_helper

from .graph import Graph, State, Value, split_ragged

_BINS = 256
_NUMBER, _CATEGORY, _PAIR = range(3)


class _BinView(NamedTuple):
    feature: int
    bins: NDArray[np.int64]


class _Node(NamedTuple):
    mode: str = "LEAF"
    feature: int = 0
    threshold: float = 0
    if_true: int = 0
    if_false: int = 0
    is_true_for_missing: int = 0


@dataclass
class _Ensemble:
    """A node is (tree, node id, *_Node), and a value is (tree, leaf id, target, weight)."""

    nodes: list[tuple[Any, ...]] = field(default_factory=list)
    values: list[tuple[int, int, int, float]] = field(default_factory=list)

    def add_to(self, graph: Graph, features: Value, dtype: type, n_targets: int) -> Value:
        trees, numbers, modes, feature_ids, thresholds, if_true, if_false, missing_branches = zip(
            *self.nodes, strict=True
        )
        leaf_trees, leaves, targets, weights = zip(*self.values, strict=True)
        return graph.add(
            "TreeEnsembleRegressor",
            features,
            n_targets=n_targets,
            nodes_treeids=trees,
            nodes_nodeids=numbers,
            nodes_modes=modes,
            nodes_featureids=feature_ids,
            nodes_values_as_tensor=numpy_helper.from_array(np.array(thresholds, dtype)),
            nodes_truenodeids=if_true,
            nodes_falsenodeids=if_false,
            nodes_missing_value_tracks_true=missing_branches,
            target_treeids=leaf_trees,
            target_nodeids=leaves,
            target_ids=targets,
            target_weights_as_tensor=numpy_helper.from_array(np.array(weights, dtype)),
        )


def add_trees(graph: Graph, state: State, encoded: Value) -> Value:
    """Rows x tree outputs."""
    columns = state["trees/columns"]
    is_pair = state.get("trees/partners", columns) != columns
    kinds = np.select([is_pair, state["levels"][columns] > 0], [_PAIR, _CATEGORY], _NUMBER)
    # A numeric feature's table has only the bin of NaN; append the bins between its edges.
    tables = [
        np.r_[table, 1 : len(edges) + 2] if kind == _NUMBER else table.astype(np.int64)
        for kind, table, edges in zip(
            kinds,
            split_ragged(state, "trees/bins"),
            split_ragged(state, "trees/edges"),
            strict=True,
        )
    ]
    features, lows, highs = (
        state[f"trees/split_{name}"].astype(np.int64) for name in ("features", "lows", "highs")
    )

    # A split moves the bins from low to high. Where that needs two comparisons, it reads a view of
    # its feature whose bins start at low and wrap around.
    max_bins = np.take([table.max() for table in tables], features)
    is_single, is_upper = lows == highs, (lows > 0) & (highs >= max_bins)
    shifts = np.where(is_single | is_upper, 0, lows)
    views, feature_ids = np.unique(
        np.c_[kinds[features], features, shifts], axis=0, return_inverse=True
    )
    parts = []
    for kind, add_bins in enumerate([_add_numeric_bins, _add_category_bins, _add_pair_bins]):
        chosen = views[views[:, 0] == kind, 1:].tolist()
        if shifted := [_BinView(each, (tables[each] - shift) % _BINS) for each, shift in chosen]:
            parts.append(add_bins(graph, state, encoded, shifted))

    # Not BRANCH_EQ: ONNX Runtime may merge adjacent such nodes though their leaf values differ.
    modes = np.where(is_single & (lows > 0) & ~is_upper, "BRANCH_NEQ", "BRANCH_LEQ")
    thresholds = np.where(is_upper, lows - 1, highs - shifts)
    moves_if_true = (modes == "BRANCH_LEQ") & ~is_upper
    tests = (modes, feature_ids, thresholds, moves_if_true, state["trees/split_leaves"])
    splits = list(zip(*(each.tolist() for each in tests), strict=True))
    values, ensemble, start = state["trees/leaf_values"], _Ensemble(), 0
    for tree, end in enumerate(state["trees/split_ends"].tolist()):
        _add_tree(ensemble, tree, splits[start:end], values[start + tree : end + tree + 1])
        start = end
    sums = ensemble.add_to(graph, graph.join(parts), np.float32, values.shape[1])
    return graph.cast(sums, np.float64)


def _add_numeric_bins(graph: Graph, state: State, encoded: Value, views: list[_BinView]) -> Value:
    searches, columns, edges = (
        _Ensemble(),
        state["trees/columns"],
        split_ragged(state, "trees/edges"),
    )
    for target, (feature, bins) in enumerate(views):
        _add_binary_search(searches, target, int(columns[feature]), edges[feature], bins.tolist())
    return searches.add_to(graph, encoded, np.float64, len(views))


def _add_category_bins(graph: Graph, state: State, encoded: Value, views: list[_BinView]) -> Value:
    codes = graph.take(encoded, [state["trees/columns"][view.feature] for view in views])
    bins = graph.look_up(codes, [view.bins.astype(np.uint8) for view in views])
    return graph.cast(bins, np.float32)


def _add_pair_bins(graph: Graph, state: State, encoded: Value, views: list[_BinView]) -> Value:
    """Two slots, as in `Graph.look_up`, form one key. The first bin is for unlisted pairs."""
    slots = graph.add("Where", graph.add("IsNaN", encoded), 0.0, graph.add("Add", encoded, 2.0))
    parts, pairs, radix = [], split_ragged(state, "trees/pairs"), np.array([[2**32], [1]])
    for feature, bins in views:
        columns = [state["trees/columns"][feature], state["trees/partners"][feature]]
        keys = graph.add("MatMul", graph.cast(graph.take(slots, columns), np.int64), radix)
        listed = (pairs[feature].reshape(-1, 2) @ radix).ravel().tolist()
        # No pair has the key -1, which keeps the mapping from being empty.
        mapping = dict(zip([-1, *listed], bins.tolist(), strict=True))
        parts.append(graph.map_labels(keys, mapping, default=bins[0]))
    return graph.join(parts)


def _add_binary_search(
    ensemble: _Ensemble, tree: int, column: int, edges: NDArray[Any], bins: list[int]
) -> None:
    """A tree that gives `bins[0]` for NaN, and `bins[1 + n]` for a number above n edges."""
    # Every number fails a comparison with NaN, so that node separates the missing values.
    thresholds, spans = [np.nan, *edges.tolist()], [(0, len(bins) - 1)]
    for number, (first, last) in enumerate(spans):
        if first == last:
            ensemble.nodes.append((tree, number, *_Node()))
            ensemble.values.append((tree, number, tree, bins[first]))
            continue
        middle = (first + last) // 2
        node = _Node("BRANCH_LEQ", column, thresholds[middle], len(spans), len(spans) + 1, 1)
        ensemble.nodes.append((tree, number, *node))
        spans += [(first, middle), (middle + 1, last)]


def _add_tree(
    ensemble: _Ensemble, tree: int, splits: Sequence[tuple[Any, ...]], values: NDArray[Any]
) -> None:
    """Split number i divides a leaf, and the rows that move make leaf i + 1."""
    nodes, leaf_nodes = [_Node()], [0]
    for mode, feature, threshold, moves_if_true, leaf in splits:
        stays, moves = len(nodes), len(nodes) + 1
        branches = (moves, stays) if moves_if_true else (stays, moves)
        nodes[leaf_nodes[leaf]] = _Node(mode, feature, threshold, *branches)
        nodes += [_Node()] * 2
        leaf_nodes[leaf] = stays
        leaf_nodes.append(moves)
    ensemble.nodes += [(tree, number, *node) for number, node in enumerate(nodes)]
    for number, row in zip(leaf_nodes, values.tolist(), strict=True):
        ensemble.values += [
            (tree, number, target, value) for target, value in enumerate(row) if value or not target
        ]

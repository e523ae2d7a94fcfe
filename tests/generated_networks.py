"""Randomly generated network states, covering every optional component, and input rows."""

import numpy as np
from belrs import reference
from hypothesis import strategies as st
from reference_cases import generators

PATHWAYS = [("direct",), ("direct", "radial"), ("direct", "trees"), ("direct", "radial", "trees")]


def encode_ragged(name, lists, dtype):
    ends = np.cumsum(list(map(len, lists)), dtype=np.uint32)
    return {name: np.concatenate(lists).astype(dtype), f"{name}_ends": ends}


def generate_preprocessor(draw, rng):
    """A target encoding may have more codes than the one-hot encoding."""
    levels = draw(st.lists(st.sampled_from([0, 0, 0, 1, 2, 5]), min_size=1, max_size=24))
    flagged = np.flatnonzero(rng.random(len(levels)) < 0.2)
    state = {"levels": np.uint32(levels), "flagged_columns": np.uint32(flagged)}
    encoded_columns = np.repeat(
        np.flatnonzero(levels), rng.integers(3, size=np.count_nonzero(levels))
    )
    if len(encoded_columns):
        tables = [
            rng.normal(size=2 + levels[column] + rng.integers(3)) for column in encoded_columns
        ]
        state |= {"statistic_columns": np.uint32(encoded_columns)} | encode_ragged(
            "statistics", tables, "f4"
        )
    n_inputs = np.maximum(levels, 1).sum() + len(flagged) + len(encoded_columns)
    state["fill"] = rng.normal(size=n_inputs)
    if draw(st.booleans()):
        state["input_low"], state["input_high"] = np.sort(rng.normal(size=(2, n_inputs)), axis=0)
    for stage in ["input", "compressed"][: draw(st.integers(1, 2))]:
        state[f"{stage}_centre"] = rng.normal(size=n_inputs)
        state[f"{stage}_scale"] = rng.uniform(0, 2, n_inputs)
    return state


def generate_rows(draw, rng, levels):
    """Numbers and codes, with missing values and unseen codes.

    Some tables are nearly all zeros, which selects the sparse distance kernel.
    """
    size = draw(st.sampled_from([1, 7, 8, 40, 129, 150])), len(levels)
    codes = rng.integers(-1, levels.astype(int) + 3, size)
    X = np.where(levels > 0, codes, rng.normal(size=size))
    X[rng.random(size) < 0.1] = np.nan
    return np.where(rng.random(size) < draw(st.sampled_from([0, 0.93])), 0, X)


def generate_kernel_layer(draw, rng, layer, inputs):
    """The centers are rows, so that some distances are 0."""
    input_indices = rng.permutation(inputs.shape[1])[: rng.integers(inputs.shape[1]) + 1]
    gains = rng.uniform(0, 1, len(input_indices)) / np.sqrt(len(input_indices))
    arrays = {
        "inputs": np.uint32(input_indices),
        "gains": np.float32(gains),
        "centres": np.float32(
            gains * rng.choice(inputs[:, input_indices], draw(st.integers(1, 150)))
        ),
        "shape": np.array(draw(st.integers(0, 1)), np.uint32),
        "sharpness": np.array(draw(st.floats(0.05, 8)), np.float32),
    }
    return {f"radial/{layer}/{name}": array for name, array in arrays.items()}


def generate_tree_feature(rng, cells, n_codes):
    """Bin edges, the bin table and the last bin. Edges lie on values and just below them."""
    if n_codes:
        max_bin = rng.choice([3, 255])
        return [], rng.integers(max_bin + 1, size=2 + n_codes + rng.integers(3)), max_bin
    cells = cells[~np.isnan(cells)]
    candidates = np.r_[cells, np.nextafter(cells, -np.inf), rng.normal(size=254)]
    edges = np.sort(rng.choice(candidates, rng.choice([0, 1, 5, 16, 17, 254]), replace=False))
    return edges, [rng.choice([0, rng.integers(len(edges) + 2)])], len(edges) + 1


def generate_category_pairs(rng, levels, columns, tables, max_bins):
    """Gives some features of categories a partner, and replaces their `tables`."""
    partners, pairs = columns.copy(), [[]] * len(columns)
    for feature, column in enumerate(columns):
        others = np.setdiff1d(np.flatnonzero(levels), column)
        if levels[column] and len(others) and rng.random() < 0.4:
            partner = rng.choice(others)
            slot_pairs = np.argwhere(rng.random(levels[[column, partner]] + 3) < 0.6)
            partners[feature], pairs[feature] = partner, slot_pairs.ravel()
            tables[feature] = rng.integers(max_bins[feature] + 1, size=1 + len(slot_pairs))
    if (partners == columns).all():
        return {}
    return {"trees/partners": np.uint32(partners), **encode_ragged("trees/pairs", pairs, np.uint32)}


def generate_forest(draw, rng, levels, X):
    """A column may have several features, and a tree may have no split."""
    columns = rng.integers(len(levels), size=draw(st.integers(1, 12)))
    features = [generate_tree_feature(rng, X[:, column], int(levels[column])) for column in columns]
    edges, tables, max_bins = map(list, zip(*features, strict=True))
    pairs = generate_category_pairs(rng, levels, columns, tables, max_bins)
    sizes = rng.permutation([draw(st.sampled_from([1, 30, 255])), *rng.integers(8, size=19)])
    sizes = np.r_[sizes[: draw(st.integers(0, 20))], 1]
    split_features = rng.integers(len(columns), size=sizes.sum())
    lows, highs = np.sort(
        rng.integers(np.take(max_bins, split_features) + 1, size=(2, sizes.sum())), 0
    )
    n_leaves, n_stimuli = sizes.sum() + len(sizes), draw(st.sampled_from([1, 2, 4, 7, 11]))
    leaves = np.concatenate([rng.integers(np.arange(size) + 1) for size in sizes])
    return {
        "trees/columns": np.uint32(columns),
        **pairs,
        **encode_ragged("trees/edges", edges, np.float64),
        **encode_ragged("trees/bins", tables, np.uint8),
        "trees/split_features": np.uint32(split_features),
        "trees/split_leaves": np.uint8(leaves),
        "trees/split_lows": np.uint8(lows),
        "trees/split_highs": np.uint8(highs),
        "trees/split_ends": np.cumsum(sizes, dtype=np.uint32),
        "trees/leaf_values": np.float32(rng.normal(size=(n_leaves, n_stimuli))),
        "trees/leaf_shares": np.float32(np.repeat(1 / (sizes + 1), sizes + 1)),
    }


def generate_readout(draw, rng, n_stimuli):
    """With one output, the network is a regressor."""
    n_outputs = draw(st.sampled_from([1, 2, 3, 5, 11]))
    state = {
        "amygdala_weights": rng.uniform(-1, 1, (n_outputs, n_stimuli + 1)),
        "amygdala_bias": rng.uniform(-1, 1, n_outputs),
        "orbitofrontal_weights": rng.uniform(-1, 1, (n_outputs, n_stimuli)),
        "orbitofrontal_bias": rng.uniform(-1, 1, n_outputs),
        "thalamic": np.array(draw(st.integers(0, 2)), np.uint32),
    }
    link_keys = ["temperature"] if n_outputs > 1 else ["target_centre", "target_scale"]
    return state | {name: np.array(rng.uniform(0.5, 3)) for name in link_keys}


@st.composite
def draw_network(draw, pathways):
    """A network's state, and rows for it."""
    rng = draw(generators)
    state = generate_preprocessor(draw, rng)
    X = generate_rows(draw, rng, state["levels"])
    for layer in range(draw(st.integers(1, 3)) if "radial" in pathways else 0):
        state |= generate_kernel_layer(draw, rng, layer, reference.thalamus(state, X))
    if "trees" in pathways:
        state |= generate_forest(draw, rng, state["levels"], X)
    state |= generate_readout(draw, rng, reference.stimuli(state, X[:1]).shape[1])
    if len(pathways) > 1:
        state["amygdala_weights"][:, -1] = 0
    return state, X


any_network = st.sampled_from(PATHWAYS).flatmap(draw_network)

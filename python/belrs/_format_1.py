"""A model file of format 1 becomes one of format 2 that gives the same results.

The radial units become one layer. Each step unit becomes a tree of one split with a stimulus of its
own, so the stimuli and the weights stay as they were.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core

type Arrays = dict[str, NDArray[Any]]

_RADIAL = ("gains", "centres", "shape", "sharpness")
_SCALING = ("fill", "input_centre", "input_scale", "compressed_centre", "compressed_scale")
_MAX_STEPS = 4096
#: The bins of a value for which a step unit is off and on.
_OFF, _ON = 1, 2
_MAX_FLOAT = np.finfo(np.float64).max


def upgrade_format(header: dict[str, Any], arrays: Arrays) -> None:
    """Change a file's header and arrays in place."""
    fitted, directory = header["fitted"], "network/"
    if header["estimator"] == "ExpressionClassifier":
        fitted, directory = fitted["classifier"]["fitted"], "classifier/network/"
    if f"{directory}gains" not in arrays:
        return
    names = [name for name in arrays if name.startswith(directory)]
    network = {name.removeprefix(directory): arrays.pop(name) for name in names}
    network |= {f"radial/0/{name}": network.pop(name) for name in _RADIAL}
    network["radial/0/inputs"] = np.arange(len(network["fill"]), dtype=np.uint32)
    inputs, thresholds = network.pop("step_inputs"), network.pop("step_thresholds")
    if len(inputs):
        network |= _build_stumps(network, inputs, thresholds)
        fitted["step_units"] = len(inputs)
    arrays |= {directory + name: array for name, array in network.items()}


def _build_stumps(network: Arrays, inputs: NDArray[Any], thresholds: NDArray[Any]) -> Arrays:
    """Step units read scaled inputs, and trees read unscaled features."""
    levels, flagged, n_steps = network["levels"], network["flagged_columns"], len(inputs)
    widths = np.maximum(levels, 1).astype(np.int64)
    n_unflagged = int(widths.sum())
    if n_unflagged + len(flagged) != len(network["fill"]) or n_steps > _MAX_STEPS:
        raise ValueError(f"its {len(levels)} columns and {n_steps} step units do not match")
    columns = np.r_[np.repeat(np.arange(len(levels)), widths), flagged][inputs]
    codes = inputs - (widths.cumsum() - widths)[columns]
    is_on = _build_step_function(network, inputs, thresholds)
    at_missing, at_0, at_1 = (
        np.where(is_on(np.full(n_steps, x)), _ON, _OFF) for x in (np.nan, 0, 1)
    )
    last_off = _find_last_off(is_on, n_steps)

    edges: list[list[float]] = []
    bins: list[list[int]] = []
    for step, column in enumerate(columns):
        is_flag = inputs[step] >= n_unflagged
        table = [at_1[step] if is_flag else at_missing[step]]
        if levels[column]:
            table += [at_0[step]] * (1 + int(levels[column]))
            if not is_flag:
                table[2 + codes[step]] = at_1[step]
            edges.append([])
        elif is_flag:
            edges.append([-_MAX_FLOAT if at_0[step] == _ON else _MAX_FLOAT])
        else:
            edges.append([last_off[step]])
        bins.append(table)

    values = np.zeros((2 * n_steps, n_steps), np.float32)
    values[1::2] = np.eye(n_steps)
    return {
        "trees/columns": columns.astype(np.uint32),
        **_flatten_ragged("trees/edges", edges, np.float64),
        **_flatten_ragged("trees/bins", bins, np.uint8),
        "trees/split_features": np.arange(n_steps, dtype=np.uint32),
        "trees/split_leaves": np.zeros(n_steps, np.uint8),
        "trees/split_lows": np.full(n_steps, _ON, np.uint8),
        "trees/split_highs": np.full(n_steps, _ON, np.uint8),
        "trees/split_ends": np.arange(1, n_steps + 1, dtype=np.uint32),
        "trees/leaf_values": values,
        # Format 1 does not record how many rows were on either side.
        "trees/leaf_shares": np.full(2 * n_steps, 0.5, np.float32),
    }


def _build_step_function(
    network: Arrays, inputs: NDArray[Any], thresholds: NDArray[Any]
) -> Callable[[NDArray[Any]], NDArray[np.bool_]]:
    """Whether each step is on, given an unscaled value for each. The core does the scaling."""
    n_steps = len(inputs)
    scaler = _core.Network(
        {name: network[name][inputs] for name in _SCALING if name in network}
        | {name: network[name] for name in ("thalamic", "temperature")}
        | {
            "levels": np.zeros(n_steps, np.uint32),
            "flagged_columns": np.zeros(0, np.uint32),
            "amygdala_weights": np.zeros((2, n_steps + 1)),
            "amygdala_bias": np.zeros(2),
            "orbitofrontal_weights": np.zeros((2, n_steps)),
            "orbitofrontal_bias": np.zeros(2),
        }
    )
    return lambda values: scaler.stimuli(values[None], 1)[0].astype(np.float32) > thresholds


def _find_last_off(
    is_on: Callable[[NDArray[Any]], NDArray[np.bool_]], n_steps: int
) -> NDArray[Any]:
    """The largest float at which each step is off, found one bit at a time."""
    sign = np.where(is_on(np.zeros(n_steps)), -1.0, 1.0)
    # A positive float's bits increase with it. Find the furthest from 0 that behaves as 0 does.
    bits, largest = np.zeros(n_steps, np.int64), _MAX_FLOAT.view(np.int64)
    for bit in reversed(range(63)):
        further = np.minimum(bits | (1 << bit), largest)
        bits = np.where(is_on(sign * further.view(np.float64)) == (sign < 0), further, bits)
    return sign * np.minimum(bits + (sign < 0), largest).view(np.float64)


def _flatten_ragged(name: str, rows: list[list[Any]], dtype: type) -> Arrays:
    values: NDArray[Any] = np.array([value for row in rows for value in row], dtype)
    return {name: values, f"{name}_ends": np.cumsum(list(map(len, rows)), dtype=np.uint32)}

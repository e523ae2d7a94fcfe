"""A readable name for each of a model's stimuli, in the order of `stimuli(X)`."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import count, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._encoders import Schema
from ._expressions import format_expressions, format_groups, read_expressions
from ._model import Model, list_dense_columns
from ._routes import ROUTE_LABELS


def build_stimulus_names(model: Model) -> NDArray[np.object_]:
    names = _name_network_stimuli(model, model.network)
    for route in model.routes:
        label = ROUTE_LABELS[route.plan]
        names += [
            label,
            *(f"{label}: {name}" for name in _name_network_stimuli(model, route.network)),
        ]
    return np.array(names, object)


def _name_network_stimuli(model: Model, network: _core.Network) -> list[str]:
    state, units = network.state(), (f"radial unit {unit}" for unit in range(network.n_units))
    return [*_name_inputs(model.schema, state), *units, *_name_score_outputs(model, state)]


def _name_inputs(schema: Schema, state: Mapping[str, NDArray[Any]]) -> Iterator[str]:
    all_names = schema.get_feature_names()
    all_names += format_expressions(state, all_names)
    features, expressions = schema.list_features(), read_expressions(state)

    def format_categories(index: int) -> list[str | None] | None:
        if index < len(features):
            column_index, feature_index = features[index]
            return schema.encoders[column_index].format_categories(feature_index)
        return format_groups(expressions[index - len(features)], format_categories)

    columns = list_dense_columns(state)
    names = [all_names[column] for column in columns]
    categories = list(map(format_categories, columns))
    for name, levels, n_codes in zip(names, categories, state["levels"], strict=True):
        if n_codes and levels is not None:
            # A feature with only rare levels still has one input, which is always 0.
            for level in levels[:n_codes] or ["(none)"]:
                yield f"{name} is missing" if level is None else f"{name}={level}"
        else:
            yield name
    for index in state["flagged_columns"]:
        yield f"{names[index]} is {'missing' if categories[index] is None else 'unknown'}"
    for index, n_statistics in Counter(map(int, state.get("statistic_columns", []))).items():
        frequencies = [f"class share {n}" for n in range(n_statistics - 1)]
        means = ["target mean"] if n_statistics == 2 else frequencies
        yield from (f"{names[index]}: {statistic}" for statistic in [*means, "log count"])


def _name_score_outputs(model: Model, state: Mapping[str, NDArray[Any]]) -> list[str]:
    """The outputs of the trees, and then of each linear model of raw features."""
    if model.step_units:
        names = model.schema.get_feature_names()
        return [f"step {step}: {names[index]}" for step, index in enumerate(state["trees/columns"])]
    linear = takewhile(state.__contains__, (f"linear/{index}/weights" for index in count()))
    arrays = {"trees": "trees/leaf_values"} if "trees/columns" in state else {}
    arrays |= {f"linear {index}": name for index, name in enumerate(linear)}
    sizes = {name: state[array].shape[1] for name, array in arrays.items()}
    prefixes = [name for name, size in sizes.items() for _ in range(size)]
    if model.classes is None:
        return prefixes
    # A class of zero weight has no output, so each output is named by its largest weight.
    labels = model.classes[state["amygdala_weights"][:, -1 - len(prefixes) : -1].argmax(axis=0)]
    return [
        name if sizes[name] == 1 else f"{name}: {label}"
        for name, label in zip(prefixes, labels, strict=True)
    ]

"""The whole graph: inputs, network and outputs."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper

from .._core import __version__
from .graph import OPSETS, Graph, State, Value, declare_tensor, escape_surrogates
from .network import add_scores
from .routes import RouteState, add_routed_output

_ROWS = "rows"
#: Codes of the array "inverse_link".
_NON_NEGATIVE, _EXPONENTIAL = 1, 2
_MAX_LOG_PREDICTION = 700.0


class InputEncoding(Protocol):
    """The graph's inputs, and the nodes that encode them as the network's features."""

    @property
    def column_names(self) -> list[str]: ...
    @property
    def onnx_opset(self) -> int: ...
    def list_onnx_inputs(self) -> list[tuple[str, type, int, str]]: ...
    def add_onnx_nodes(self, graph: Graph, inputs: list[Value]) -> Value: ...


def export_model(
    graph_name: str,
    encoding: InputEncoding,
    state: State,
    classes: NDArray[Any] | None,
    routes: Sequence[RouteState] = (),
) -> onnx.ModelProto:
    labels = None if classes is None else _convert_labels(classes)
    if labels is None:
        outputs = [declare_tensor("prediction", np.float64, [_ROWS])]
    else:
        outputs = [
            declare_tensor("label", labels.dtype, [_ROWS]),
            declare_tensor("probabilities", np.float64, [_ROWS, len(labels)]),
        ]
    specifications = encoding.list_onnx_inputs()
    n_columns, has_offset = len(specifications), bool(state.get("has_offset", 0))
    specifications = specifications + [("offset", np.float64, 1, "on the link scale")] * has_offset
    names = _list_input_names(encoding, labels is not None, has_offset)
    inputs = [
        declare_tensor(name, dtype, [_ROWS, width], description)
        for name, (_, dtype, width, description) in zip(names, specifications, strict=True)
    ]

    graph = Graph.excluding_names(names, encoding.onnx_opset)
    encoded = encoding.add_onnx_nodes(graph, names[:n_columns])

    def add_output(state: State) -> Value:
        scores = add_scores(graph, state, encoded)
        return scores if labels is not None else _add_inverse_link(graph, state, scores)

    scores = add_routed_output(graph, encoded, state, routes, add_output)
    metadata: dict[str, Any] = {"columns": encoding.column_names}
    if labels is None:
        graph.add("Squeeze", scores, [1], output="prediction")
    else:
        graph.add("Gather", labels, graph.add("ArgMax", scores, axis=1, keepdims=0), output="label")
        graph.add("Softmax", graph.add("Div", scores, state["temperature"]), output="probabilities")
        metadata["classes"] = labels.tolist()

    opsets = [helper.make_opsetid(*each) for each in (OPSETS | {"": graph.opset}).items()]
    proto = helper.make_model(
        graph.build(graph_name, inputs, outputs),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name="belrs",
        producer_version=__version__,
    )
    helper.set_model_props(proto, {name: json.dumps(value) for name, value in metadata.items()})
    return proto


def name_inputs(
    encoding: InputEncoding, arrays: list[NDArray[Any]], *, has_classes: bool, has_offset: bool
) -> dict[str, NDArray[Any]]:
    """The `arrays` of the graph's inputs, by name, with text that ONNX can store."""
    escape = np.frompyfunc(escape_surrogates, 1, 1)
    return {
        name: escape(array) if array.dtype == object else np.ascontiguousarray(array)
        for name, array in zip(
            _list_input_names(encoding, has_classes, has_offset), arrays, strict=True
        )
    }


def _list_input_names(encoding: InputEncoding, has_classes: bool, has_offset: bool) -> list[str]:
    names = [escape_surrogates(name) for name, *_ in encoding.list_onnx_inputs()]
    output_names = ["label", "probabilities"] if has_classes else ["prediction"]
    offset_names = ["offset"] * has_offset
    return [*_rename_reserved(names, output_names + offset_names), *offset_names]


def _add_inverse_link(graph: Graph, state: State, scores: Value) -> Value:
    values = graph.add(
        "Add", graph.add("Mul", scores, state["target_scale"]), state["target_centre"]
    )
    if state["has_offset"]:
        values = graph.add("Add", values, "offset")
    if state["inverse_link"] == _EXPONENTIAL:
        return graph.add("Exp", graph.add("Min", values, _MAX_LOG_PREDICTION))
    return graph.add("Max", values, 0.0) if state["inverse_link"] == _NON_NEGATIVE else values


def _rename_reserved(names: list[str], reserved: list[str]) -> Iterator[str]:
    """Append underscores to an input name that is empty or is in `reserved`."""
    taken = {"", *reserved, *names}
    for name in names:
        if not name or name in reserved:
            while name in taken:
                name += "_"
        yield name


def _convert_labels(classes: NDArray[Any]) -> NDArray[Any]:
    """`classes` as booleans, int64, uint64, float64, or else text."""
    for dtype in (np.bool_, np.int64):
        if np.can_cast(classes.dtype, dtype):
            return classes.astype(dtype)
    if classes.dtype.kind in "uf":
        return classes.astype(f"{classes.dtype.kind}8")
    text = (
        label.decode(errors="surrogateescape") if isinstance(label, bytes) else str(label)
        for label in classes
    )
    return np.array(list(map(escape_surrogates, text)), object)

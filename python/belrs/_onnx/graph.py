"""A builder of ONNX graphs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Self

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

#: A network's named arrays.
type State = Mapping[str, NDArray[Any]]
#: The name of a tensor in the graph.
type Value = str

#: Versions that most runtimes support.
OPSETS = {"": 17, "ai.onnx.ml": 3}
_MIN_FLOAT32 = float(np.finfo(np.float32).smallest_normal)
#: From this opset, every reduction takes its axes as an input.
_AXES_INPUT_OPSET = 18
#: Protocol Buffers' limit on a message.
MAX_BYTES = onnx.checker.MAXIMUM_PROTOBUF
#: An allowance for the names and headers of a node or a constant.
_BYTES_PER_ENTRY = 256
_ML_OPERATORS = ("LabelEncoder", "TreeEnsembleRegressor")


@dataclass
class Graph:
    _tensor_names: Iterator[str]
    opset: int
    _nodes: list[onnx.NodeProto] = field(default_factory=list)
    _constants: list[TensorProto] = field(default_factory=list)
    _n_bytes: int = 0

    @classmethod
    def excluding_names(cls, names: Iterable[str], opset: int = OPSETS[""]) -> Self:
        """A graph whose generated tensor names exclude `names`."""
        taken = set(names)
        return cls((name for number in count() if (name := f"_{number}") not in taken), opset)

    def create_subgraph(self) -> Self:
        """An empty subgraph, for the body of one of this graph's nodes."""
        return type(self)(self._tensor_names, self.opset)

    def generate_name(self) -> Value:
        return next(self._tensor_names)

    def add(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> Value:
        """Add a node. An input that is not a name is a constant, typed as NumPy types it."""
        output = output or self.generate_name()
        self.add_node(operator, inputs, [output], attributes)
        return output

    def add_node(
        self, operator: str, inputs: Sequence[Any], outputs: list[Value], attributes: dict[str, Any]
    ) -> None:
        if operator in ("Add", "Sub") and _is_zero_in_float32(inputs[1]):
            # ONNX Runtime's optimizer would remove the node.
            operator, inputs = "Sum", (inputs[0], inputs[1] if operator == "Add" else -inputs[1])
        if (
            self.opset >= _AXES_INPUT_OPSET
            and operator.startswith("Reduce")
            and "axes" in attributes
        ):
            inputs = [*inputs, attributes.pop("axes")]
        names = [each if isinstance(each, str) else self._add_constant(each) for each in inputs]
        domain = "ai.onnx.ml" * (operator in _ML_OPERATORS)
        node = helper.make_node(operator, names, outputs, domain=domain, **attributes)
        self._reserve_bytes(sum(attribute.ByteSize() for attribute in node.attribute))
        self._nodes.append(node)

    def _add_constant(self, value: Any) -> Value:
        name, array = self.generate_name(), np.asarray(value)
        self._reserve_bytes(array.nbytes)
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def _reserve_bytes(self, n_bytes: int) -> None:
        self._n_bytes += n_bytes + _BYTES_PER_ENTRY
        if self._n_bytes > MAX_BYTES:
            raise ValueError(
                f"the model needs at least {self._n_bytes:,} bytes in ONNX, whose limit is "
                f"{MAX_BYTES:,} (2 GB). Serve a file from save(), or fit fewer classes, columns "
                "or n_units"
            )

    def cast(self, value: Value, dtype: type) -> Value:
        return self.add("Cast", value, to=_get_element_type(dtype))

    def take(self, matrix: Value, columns: Any) -> Value:
        return self.add("Gather", matrix, np.asarray(columns, np.int64), axis=1)

    def join(self, matrices: Sequence[Value]) -> Value:
        return self.add("Concat", *matrices, axis=1) if len(matrices) > 1 else matrices[0]

    def map_labels(self, labels: Value, mapping: Mapping[Any, float], default: float) -> Value:
        """A float32 for each of `labels`. The keys of `mapping` are all strings or all integers."""
        key_attribute = "keys_int64s"
        if isinstance(next(iter(mapping)), str):
            key_attribute = "keys_strings"
            mapping = {escape_surrogates(key): value for key, value in mapping.items()}
        entries: dict[str, Any] = {
            key_attribute: list(mapping),
            "values_floats": list(map(float, mapping.values())),
        }
        return self.add("LabelEncoder", labels, default_float=float(default), **entries)

    def look_up(self, codes: Value, tables: Sequence[NDArray[Any]]) -> Value:
        """Index each column's table, whose entries are for NaN, a rare value, then each code."""
        sizes = np.array(list(map(len, tables)), np.float64)
        starts = sizes.cumsum() - sizes
        slots = self.add("Add", codes, starts + 2)
        slots = self.add("Where", self.add("Less", codes, sizes - 2), slots, starts + 1)
        slots = self.add("Where", self.add("IsNaN", codes), starts, slots)
        return self.add("Gather", np.concatenate(tables), self.cast(slots, np.int64))

    def scan_rows(self, rows: Value, padding: NDArray[Any], body: onnx.GraphProto) -> Value:
        """The output of `body` for each of `rows`.

        ONNX Runtime cannot scan zero rows, so the row `padding` is added and then removed.
        """
        padded = self.add("Concat", padding[None], rows, axis=0)
        outputs = self.add("Scan", padded, body=body, num_scan_inputs=1)
        return self.add("Slice", outputs, [1], [np.iinfo(np.int64).max])

    def build(
        self, name: str, inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]
    ) -> onnx.GraphProto:
        return helper.make_graph(self._nodes, name, inputs, outputs, self._constants)


def declare_tensor(name: str, dtype: Any, shape: list[int | str], description: str = "") -> Any:
    """An input or output of a graph."""
    return helper.make_tensor_value_info(name, _get_element_type(dtype), shape, description)


def _is_zero_in_float32(value: Any) -> bool:
    return not isinstance(value, str) and np.size(value) == 1 and 0 < abs(value) < _MIN_FLOAT32


def _get_element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def escape_surrogates(text: str) -> str:
    """ONNX cannot store the lone surrogates that represent undecodable bytes."""
    return text.encode(errors="backslashreplace").decode()


def split_ragged(state: State, name: str) -> list[NDArray[Any]]:
    """The rows of the ragged array `name`."""
    return np.split(state[name], state[f"{name}_ends"][:-1])

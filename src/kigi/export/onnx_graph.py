"""A small builder of ONNX graphs, in which a value is its name."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from kigi.errors import InputError

try:
    from onnx import TensorProto, ValueInfoProto, helper, numpy_helper
except ImportError as error:
    raise InputError("export.no_onnx") from error

DOUBLE, INTEGER, STRING = TensorProto.DOUBLE, TensorProto.INT64, TensorProto.STRING
_COLUMN_TYPES: dict[int, Any] = {
    kind: helper.make_tensor_type_proto(kind, ["rows"]) for kind in (DOUBLE, STRING)
}
ML = "ai.onnx.ml"
# The first versions with the string operators, and with trees in double precision.
_OPSETS = {"": 20, ML: 5}
_IR_VERSION = 10


class Graph:
    def __init__(self, input_names: Iterable[str]) -> None:
        self.taken = set(input_names)
        self.nodes: list[Any] = []
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self.constants: list[Any] = []

    def _free(self, name: str) -> str:
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        return name

    def constant(self, values: Any) -> str:
        name = self._free(f"kigi/{len(self.taken)}")
        self.constants.append(numpy_helper.from_array(as_tensor(values), name))
        return name

    def apply(self, operator: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> str:
        """The first output. An input that is not a name is a constant."""
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        results = [self._free(f"kigi/{len(self.taken)}") for _ in range(outputs)]
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = numpy_helper.from_array(value)
        self.nodes.append(helper.make_node(operator, names, results, **attributes))
        return results[0]

    def add_input(self, name: str, element: int) -> None:
        self.inputs.append(ValueInfoProto(name=name, type=_COLUMN_TYPES[element]))

    def add_output(self, name: str, value: str, dtype: Any, *width: int) -> None:
        name, element = self._free(name), helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, element, ["rows", *width]))

    def serialized(self, version: str, metadata: dict[str, str]) -> bytes:
        model = helper.make_model(
            helper.make_graph(self.nodes, "kigi", self.inputs, self.outputs, self.constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="kigi",
            producer_version=version,
        )
        helper.set_model_props(model, metadata)
        return bytes(model.SerializeToString())


def as_tensor(values: Any) -> np.ndarray:
    array = np.asarray(values)
    return array.astype(object) if array.dtype.kind == "U" else array

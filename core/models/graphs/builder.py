"""Writes ONNX nodes as function calls."""

from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

# A tensor's name, or a constant: whole numbers become int64, others float32.
Operand = str | np.ndarray | float | list[int] | list[float]

OPSET, IR_VERSION = 17, 8  # old enough for the runtimes that devices ship with


class GraphBuilder:
    def __init__(self, prefix: str = "") -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self._prefix, self._numbers = prefix, count()

    def __call__(self, op: str, *operands: Operand, out: str = "", **attributes: Any) -> str:
        """Add a node, and return the name of its output."""
        return self.with_outputs(op, [out or self.fresh(op)], *operands, **attributes)[0]

    def with_outputs(
        self, op: str, outputs: list[str], *operands: Operand, **attributes: Any
    ) -> list[str]:
        inputs = [one if isinstance(one, str) else self.constant(one) for one in operands]
        self.nodes.append(helper.make_node(op, inputs, outputs, self.fresh(op), **attributes))
        return outputs

    def constant(self, value: Operand) -> str:
        array = np.asarray(value)
        if not isinstance(value, np.ndarray | np.generic):
            array = array.astype(np.int64 if array.dtype.kind == "i" else np.float32)
        self.constants.append(numpy_helper.from_array(array, self.fresh("constant")))
        return self.constants[-1].name

    def fresh(self, stem: str) -> str:
        return f"{self._prefix}{stem}_{next(self._numbers)}"

    def model(
        self, inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]
    ) -> onnx.ModelProto:
        return helper.make_model(
            helper.make_graph(self.nodes, "framegauge", inputs, outputs, self.constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="framegauge",
        )


def port(name: str, shape: list[int | str], dtype: type = np.float32) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, shape)

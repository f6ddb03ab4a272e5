"""Rebuilds a TensorFlow Lite graph as ONNX: channels first, with a free batch size.

It knows the operators that BlazePose uses, and refuses any other.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
import tflite

from ...base.errors import FramegaugeError, reason
from .builder import GraphBuilder, port

_TYPES = {
    tflite.TensorType.FLOAT32: np.float32,
    tflite.TensorType.FLOAT16: np.float16,
    tflite.TensorType.INT32: np.int32,
}
_INDEX_VECTORS = {
    tflite.SparseIndexVector.Int32Vector: tflite.Int32Vector,
    tflite.SparseIndexVector.Uint16Vector: tflite.Uint16Vector,
    tflite.SparseIndexVector.Uint8Vector: tflite.Uint8Vector,
}
_CHANNELS_FIRST = [0, 3, 1, 2]


def import_tflite(content: bytes, outputs: Mapping[str, str], name: str) -> onnx.ModelProto:
    """`outputs` gives a new name to each output to keep; what only the others need is cut."""
    try:
        if not tflite.Model.ModelBufferHasIdentifier(content, 0):
            raise ValueError("it is not a TensorFlow Lite file")
        return _Importer(tflite.Model.GetRootAs(content)).build(outputs)
    except Exception as error:  # a flatbuffer is read lazily, and fails anywhere if damaged
        raise FramegaugeError(f"{name} cannot be imported: {reason(error)}.") from error


class _Importer:
    def __init__(self, model: Any) -> None:
        self.model, self.graph = model, model.Subgraphs(0)
        self.add = GraphBuilder()
        self.names: dict[int, str] = {}
        self.arrays: dict[int, np.ndarray] = {}
        # Padding is held back, so that a convolution can take it as its own.
        self.padded: dict[int, tuple[int, np.ndarray]] = {}

    def build(self, outputs: Mapping[str, str]) -> onnx.ModelProto:
        by_name = {self.graph.Tensors(i).Name().decode(): i for i in self.graph.OutputsAsNumpy()}
        wanted = {by_name[old]: new for old, new in outputs.items()}
        self.names[self.graph.Inputs(0)] = "image"
        for operator in self._needed(set(wanted)):
            code = self.model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode()
            kind = tflite.opcode2name(code)
            if not hasattr(self, f"on_{kind.lower()}"):
                raise ValueError(f"the operator {kind} is not supported")
            if made := getattr(self, f"on_{kind.lower()}")(operator, *operator.InputsAsNumpy()):
                self.names[operator.Outputs(0)] = made
        for tensor, new in wanted.items():
            self.add("Identity", self._name(tensor), out=new)
        return self.add.model(
            [self._port(self.graph.Inputs(0), "image")],
            [self._port(tensor, new) for tensor, new in wanted.items()],
        )

    def _needed(self, tensors: set[int]) -> list[Any]:
        needed = []
        for operator in map(self.graph.Operators, reversed(range(self.graph.OperatorsLength()))):
            if operator.Outputs(0) in tensors:
                tensors.update(operator.InputsAsNumpy())
                needed.append(operator)
        return needed[::-1]

    def _shape(self, tensor: int) -> list[int]:
        return [int(side) for side in self.graph.Tensors(tensor).ShapeAsNumpy()]

    def _port(self, tensor: int, name: str) -> onnx.ValueInfoProto:
        shape = self._shape(tensor)
        sides = [shape[axis] for axis in _CHANNELS_FIRST] if len(shape) == 4 else shape
        return port(name, ["batch", *sides[1:]])

    def _name(self, tensor: int) -> str:
        if tensor not in self.names:
            source, amounts = self.padded[tensor]
            pads = amounts[_CHANNELS_FIRST].T.ravel().tolist()
            self.names[tensor] = self.add("Pad", self._name(source), pads)
        return self.names[tensor]

    def _stored(self, tensor: int) -> np.ndarray:
        entry = self.graph.Tensors(tensor)
        data = self.model.Buffers(entry.Buffer()).DataAsNumpy()
        return np.frombuffer(data, _TYPES[entry.Type()])

    def _array(self, tensor: int) -> np.ndarray:
        if tensor in self.arrays:
            return self.arrays[tensor]
        return self._stored(tensor).reshape(self._shape(tensor))

    def on_dequantize(self, operator: Any, source: int) -> None:
        self.arrays[operator.Outputs(0)] = self._array(source).astype(np.float32)

    def on_densify(self, operator: Any, source: int) -> None:
        sparsity, shape = self.graph.Tensors(source).Sparsity(), self._shape(source)
        *outer, last = map(sparsity.DimMetadata, range(sparsity.DimMetadataLength()))
        in_order = sparsity.TraversalOrderAsNumpy().tolist() == list(range(len(shape)))
        if not in_order or any(axis.Format() != tflite.DimensionType.DENSE for axis in outer):
            raise ValueError("only weights that are sparse in their last axis are supported")
        ends = _indices(last.ArraySegmentsType(), last.ArraySegments())
        columns = _indices(last.ArrayIndicesType(), last.ArrayIndices())
        dense = np.zeros((math.prod(shape[:-1]), shape[-1]), np.float32)
        dense[np.repeat(np.arange(len(dense)), np.diff(ends)), columns] = self._stored(source)
        self.arrays[operator.Outputs(0)] = dense.reshape(shape)

    def on_pad(self, operator: Any, source: int, amounts: int) -> None:
        self.padded[operator.Outputs(0)] = source, self._array(amounts)

    def on_conv_2d(self, operator: Any, source: int, kernel: int, bias: int) -> str:
        weights = self._array(kernel).transpose(0, 3, 1, 2)
        return self._convolved(source, weights, bias, _options(operator, tflite.Conv2DOptions))

    def on_depthwise_conv_2d(self, operator: Any, source: int, kernel: int, bias: int) -> str:
        options = _options(operator, tflite.DepthwiseConv2DOptions)
        return self._convolved(source, self._array(kernel).transpose(3, 0, 1, 2), bias, options)

    def _convolved(self, source: int, weights: np.ndarray, bias: int, options: Any) -> str:
        if (options.DilationHFactor(), options.DilationWFactor()) != (1, 1):
            raise ValueError("dilated convolutions are not supported")
        window = self._window(source, list(weights.shape[2:]), options)
        group = self._shape(source)[3] // weights.shape[1]
        if source in self.padded and not self.padded[source][1][[0, 3]].any():
            source, amounts = self.padded[source]
            window["pads"] = (window["pads"] + amounts[1:3].T.ravel()).tolist()
        operands = self._name(source), np.ascontiguousarray(weights), self._array(bias)
        return self._activated(self.add("Conv", *operands, group=group, **window), options)

    def on_max_pool_2d(self, operator: Any, source: int) -> str:
        options = _options(operator, tflite.Pool2DOptions)
        window = self._window(source, [options.FilterHeight(), options.FilterWidth()], options)
        return self._activated(self.add("MaxPool", self._name(source), **window), options)

    def _window(self, source: int, kernel: list[int], options: Any) -> dict[str, Any]:
        """TensorFlow's SAME puts the odd pixel at the end."""
        strides, is_same = [options.StrideH(), options.StrideW()], options.Padding() == 0
        totals = [
            max(0, (math.ceil(side / stride) - 1) * stride + span - side) if is_same else 0
            for side, span, stride in zip(self._shape(source)[1:3], kernel, strides, strict=True)
        ]
        pads = [total // 2 for total in totals] + [total - total // 2 for total in totals]
        return {"kernel_shape": kernel, "strides": strides, "pads": pads}

    def _activated(self, name: str, options: Any) -> str:
        match options.FusedActivationFunction():
            case tflite.ActivationFunctionType.NONE:
                return name
            case tflite.ActivationFunctionType.RELU:
                return self.add("Relu", name)
            case tflite.ActivationFunctionType.RELU6:
                return self.add("Clip", name, 0.0, 6.0)
        raise ValueError("only ReLU and ReLU6 are supported as activations")

    def on_add(self, operator: Any, one: int, other: int) -> str:
        total = self.add("Add", self._name(one), self._name(other))
        return self._activated(total, _options(operator, tflite.AddOptions))

    def on_logistic(self, operator: Any, source: int) -> str:
        return self.add("Sigmoid", self._name(source))

    def on_resize_bilinear(self, operator: Any, source: int, size: int) -> str:
        if not _options(operator, tflite.ResizeBilinearOptions).HalfPixelCenters():
            raise ValueError("only resizing with half-pixel centres is supported")
        scales = [1.0, 1.0, *(self._array(size) / self._shape(source)[1:3]).tolist()]
        return self.add("Resize", self._name(source), "", scales, mode="linear")

    def on_depth_to_space(self, operator: Any, source: int) -> str:
        block = _options(operator, tflite.DepthToSpaceOptions).BlockSize()
        return self.add("DepthToSpace", self._name(source), blocksize=block, mode="DCR")

    def on_reshape(self, operator: Any, source: int, *_: int) -> str:
        name, shape = self._name(source), self._shape(operator.Outputs(0))
        if len(self._shape(source)) == 4:
            name = self.add("Transpose", name, perm=[0, 2, 3, 1])
        name = self.add("Reshape", name, [-1, *shape[1:]])
        return self.add("Transpose", name, perm=_CHANNELS_FIRST) if len(shape) == 4 else name

    def on_concatenation(self, operator: Any, *sources: int) -> str:
        options, rank = (
            _options(operator, tflite.ConcatenationOptions),
            len(self._shape(sources[0])),
        )
        axis = options.Axis() % rank
        axis = _CHANNELS_FIRST.index(axis) if rank == 4 else axis
        return self._activated(self.add("Concat", *map(self._name, sources), axis=axis), options)


def _options(operator: Any, kind: Any) -> Any:
    table, options = operator.BuiltinOptions(), kind()
    options.Init(table.Bytes, table.Pos)
    return options


def _indices(kind: int, table: Any) -> np.ndarray:
    vector = _INDEX_VECTORS[kind]()
    vector.Init(table.Bytes, table.Pos)
    return np.asarray(vector.ValuesAsNumpy(), np.int64)

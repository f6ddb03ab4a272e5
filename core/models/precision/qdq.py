"""Writes a graph in which chosen layers are 8-bit, as standard QuantizeLinear pairs."""

import math
from collections.abc import Collection

import numpy as np
import onnx

from ..graphs import walking
from ..graphs.builder import GraphBuilder
from .calibration import Calibration
from .layers import Layer, LayerGraph

_HALF_LIMIT = float(np.finfo(np.float16).max)


def quantized(
    layer_graph: LayerGraph, calibration: Calibration, chosen: Collection[str]
) -> onnx.ModelProto:
    """The other layers compute in FP32, from weights stored as FP16."""
    return _Writer(layer_graph, calibration, chosen).write()


class _Writer:
    def __init__(
        self, layer_graph: LayerGraph, calibration: Calibration, chosen: Collection[str]
    ) -> None:
        self.layer_graph, self.calibration, self.chosen = layer_graph, calibration, set(chosen)
        self.add = GraphBuilder(f"q{len(layer_graph.model.graph.node)}/")
        layers = [layer_graph.layers[name] for name in self.chosen]
        # ONNX Runtime computes a layer in integers only if its result is 8-bit too.
        self.grids = {
            name: _grid(*calibration.ranges[name])
            for layer in layers
            for name in (layer.source, layer.result)
        }
        in_use = {id(calibration.channel_scales.get(name)) for name in self.grids}
        self.scales = {n: s for n, s in calibration.channel_scales.items() if id(s) in in_use}
        self.renamed: dict[str, str] = {}

    def write(self) -> onnx.ModelProto:
        model = onnx.ModelProto()
        model.CopyFrom(self.layer_graph.model)
        for image in model.graph.input:
            if image.name in self.grids:
                self.renamed[image.name] = self._rounded(image.name, image.name, out="")
        activations = {one.result for one in self.layer_graph.layers.values() if one.activation}
        for node in model.graph.node:
            if layer := self.layer_graph.layers.get(node.output[0]):
                self._layer(layer)
            elif node.output[0] not in activations:
                self._other(node)
        model.graph.initializer.extend(self.add.constants)
        del model.graph.value_info[:]
        walking.set_nodes(model.graph, self.add.nodes)
        return model

    def _rounded(self, raw: str, tensor: str, out: str) -> str:
        scale, zero = map(self.add.constant, self.grids[tensor])
        whole = self.add("QuantizeLinear", raw, scale, zero)
        return self.add("DequantizeLinear", whole, scale, zero, out=out)

    def _other(self, node: onnx.NodeProto) -> None:
        if node.op_type == "MaxPool" and {node.input[0], node.output[0]} <= self.grids.keys():
            self.grids[node.output[0]] = self.grids[node.input[0]]  # so that it stays 8-bit
        rounded = {name: self.add.fresh("raw") for name in node.output if name in self.grids}
        copy = onnx.NodeProto.FromString(node.SerializeToString())
        copy.input[:] = [self.renamed.get(name, name) for name in node.input]
        copy.output[:] = [rounded.get(name, name) for name in node.output]
        self.add.nodes.append(copy)
        for name, raw in rounded.items():
            self._rounded(raw, name, out=name)

    def _layer(self, layer: Layer) -> None:
        weights, bias = self._rescaled(layer)
        if layer.name in self.chosen:
            operands = self._in_8_bits(layer, weights, bias)
        else:
            operands = [self._in_16_bits(weights), *([] if bias is None else [bias])]
        source, is_rounded = (
            self.renamed.get(layer.source, layer.source),
            layer.result in self.grids,
        )
        raw = self.add(layer.node.op_type, source, *operands)
        self.add.nodes[-1].attribute.extend(layer.node.attribute)
        if is_rounded and layer.source in self.grids and layer.name not in self.chosen:
            # ONNX Runtime would round the weights of a float layer between two pairs by itself.
            raw = self.add("Min", raw, self.calibration.ranges[layer.result][1])
        if is_rounded:  # its range starts at 0 and ends within the ceiling: that is the activation
            self._rounded(raw, layer.result, out=layer.result)
        elif layer.activation is None:
            self.add.nodes[-1].output[0] = layer.result
        elif math.isinf(layer.ceiling):
            self.add("Relu", raw, out=layer.result)
        elif layer.result in self.scales:
            ceilings = layer.ceiling / self.scales[layer.result][:, None, None]
            self.add("Min", self.add("Relu", raw), ceilings, out=layer.result)
        else:
            self.add("Clip", raw, 0.0, layer.ceiling, out=layer.result)

    def _rescaled(self, layer: Layer) -> tuple[np.ndarray, np.ndarray | None]:
        weights, bias = layer.weights, layer.bias
        if (before := self.scales.get(layer.source)) is not None:
            weights = weights * _by_weight(layer, before[:, None, None])
        if (after := self.scales.get(layer.result)) is not None:
            weights = weights / after[:, None, None, None]
            bias = None if bias is None else bias / after
        return weights, bias

    def _in_16_bits(self, weights: np.ndarray) -> str | np.ndarray:
        if np.abs(weights).max() > _HALF_LIMIT:
            return weights
        return self.add("Cast", weights.astype(np.float16), to=onnx.TensorProto.FLOAT)

    def _in_8_bits(
        self, layer: Layer, weights: np.ndarray, bias: np.ndarray | None
    ) -> list[str | np.ndarray]:
        axis, source_step = layer.output_axis, self.grids[layer.source][0]
        steps = _weight_steps(layer, weights)
        if bias is not None:  # which must fit 32 bits on the same grid
            steps = np.maximum(steps, np.abs(bias) / source_step / 2**29)
        spread = steps.reshape([-1 if one == axis else 1 for one in range(weights.ndim)])
        whole = np.rint(weights / spread).astype(np.int8)
        if layer.is_convolution:  # rounding shifts each channel's mean; the bias shifts it back
            means = self.calibration.tap_means[layer.name]
            means = means / self.scales.get(layer.source, np.ones(1))[:, None, None]
            shift = ((whole * spread - weights) * _by_weight(layer, means)).sum(axis=(1, 2, 3))
            bias = (0 if bias is None else bias) - shift
        zeros = np.zeros(len(steps), np.int8)
        operands: list[str | np.ndarray] = [
            self.add("DequantizeLinear", whole, steps, zeros, axis=axis)
        ]
        if bias is not None:
            steps = steps * source_step
            whole = np.rint(bias / steps).astype(np.int32)
            operands.append(self.add("DequantizeLinear", whole, steps, axis=0))
        return operands


def _grid(low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """The step and the zero point of uint8."""
    step = max(high - low, 1e-6) / 255
    return np.array(step, np.float32), np.array(round(-low / step), np.uint8)


def _by_weight(layer: Layer, by_input_channel: np.ndarray) -> np.ndarray:
    """Lines up [input channels, …] with the weights [outputs, inputs of the group, …]."""
    grouped = by_input_channel.reshape(layer.groups, -1, *by_input_channel.shape[1:])
    return np.repeat(grouped, len(layer.weights) // layer.groups, axis=0)


def _weight_steps(layer: Layer, weights: np.ndarray) -> np.ndarray:
    """One for each output channel.

    Without VNNI, x86 adds two neighbouring products in 16 bits, and saturates. So no two
    neighbours may sum past 127, which costs far less than the usual cure of 7-bit weights.
    """
    if layer.is_convolution:
        rows = weights.transpose(0, 2, 3, 1).reshape(len(weights), -1)
    else:
        rows = weights.T if layer.output_axis else weights
    largest = np.abs(rows).max(axis=1)
    if not layer.kind.startswith("depthwise"):
        pairs = np.add.reduceat(rows, np.arange(0, rows.shape[1], 2), axis=1)
        largest = np.maximum(largest, np.abs(pairs).max(axis=1))
    return np.asarray(np.maximum(largest / 127, 1e-12), np.float32)

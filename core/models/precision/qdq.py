"""Writes a graph in which chosen layers are 8-bit, as standard QuantizeLinear pairs."""

import math
from collections.abc import Collection, Sequence

import numpy as np
import onnx

from ..graphs.builder import GraphBuilder, Operand
from .calibration import HALF_LIMIT, Calibration, grid
from .layers import Layer, LayerGraph
from .scaling import rescaled


def quantized(
    layer_graph: LayerGraph, calibration: Calibration, chosen: Collection[str]
) -> onnx.ModelProto:
    """The other layers compute in FP32, from weights stored as FP16."""
    add, graph = _Whole(layer_graph, calibration, chosen).write(), layer_graph.model.graph
    return layer_graph.assembled(add.nodes, graph.input, graph.output, add.constants)


def each_by_itself(
    layer_graph: LayerGraph,
    calibration: Calibration,
    chosen: Collection[str],
    nodes: Sequence[onnx.NodeProto],
) -> GraphBuilder:
    """`nodes`, with the chosen layers in 8 bits, and every tensor meaning what it did."""
    writer = _Writer(layer_graph, calibration, calibration.folded | calibration.smoothed)
    add, layers = writer.add, {name: layer_graph.layers[name] for name in chosen}
    results = {layer.result for layer in layers.values()}
    for node in nodes:
        if layer := layers.get(node.output[0]):
            scales = calibration.folded.get(layer.result)
            found = writer.in_8_bits(layer, layer.result if scales is None else "")
            if scales is not None:
                add("Mul", found, scales, out=layer.result)
        elif node.output[0] not in results:
            add.nodes.append(node)
    return add


class _Writer:
    def __init__(
        self, layer_graph: LayerGraph, calibration: Calibration, divided: dict[str, np.ndarray]
    ) -> None:
        self.calibration, self.divided = calibration, divided  # by a node, on the way to 8 bits
        self.add = GraphBuilder(f"q{len(layer_graph.nodes)}/")
        self.ranges = dict(calibration.ranges)
        self.twins: dict[str, str] = {}  # each tensor's rounded one

    def twin(self, name: str) -> str:
        if name not in self.twins:
            raw = self.add("Mul", name, 1 / self.divided[name]) if name in self.divided else name
            self.twins[name] = self._rounded(raw, name)
        return self.twins[name]

    def _rounded(self, raw: str, tensor: str, out: str = "") -> str:
        step, zero = map(self.add.constant, grid(*self.ranges[tensor]))
        whole = self.add("QuantizeLinear", raw, step, zero)
        return self.add("DequantizeLinear", whole, step, zero, out=out)

    def in_8_bits(self, layer: Layer, out: str) -> str:
        sources = list(map(self.twin, layer.sources))
        if layer.is_attention:
            return self.add("MatMul", *sources, out=out)
        whole, steps, bias = self.calibration.weights[layer.name]
        zeros = np.zeros(len(steps), np.int8)
        weights = self.add("DequantizeLinear", whole, steps, zeros, axis=layer.output_axis)
        # ONNX Runtime computes in integers only with an integer bias, even one added afterwards.
        steps = steps * grid(*self.ranges[layer.source])[0]
        whole = np.rint(bias / steps).astype(np.int32)
        offsets = self.add("DequantizeLinear", whole, steps, axis=0)
        if not layer.is_convolution:
            return self.product(layer, sources[0], weights, offsets, out)
        # A convolution's result must be 8-bit too. After a ReLU or ReLU6 its range starts at 0 and
        # ends within the ceiling, so rounding is the activation.
        return self._rounded(self.product(layer, sources[0], weights, offsets), layer.result, out)

    def product(
        self, layer: Layer, source: str, weights: Operand, bias: Operand | None, out: str = ""
    ) -> str:
        if bias is not None and layer.node.op_type == "MatMul":
            return self.add("Add", self.add("MatMul", source, weights), bias, out=out)
        operands = [weights] if bias is None else [weights, bias]
        found = self.add(layer.node.op_type, source, *operands, out=out)
        self.add.nodes[-1].attribute.extend(layer.node.attribute)
        return found


class _Whole(_Writer):
    """What computes in float reads a tensor before its rounding, wherever that exists."""

    def __init__(
        self, layer_graph: LayerGraph, calibration: Calibration, chosen: Collection[str]
    ) -> None:
        super().__init__(layer_graph, calibration, calibration.smoothed)
        self.layer_graph, self.chosen = layer_graph, set(chosen)
        layers = [layer_graph.layers[name] for name in self.chosen]
        self.sources = {name for layer in layers for name in layer.sources}
        convolutions = [layer for layer in layers if layer.is_convolution]
        self.maps = {name for layer in convolutions for name in (layer.source, layer.result)}
        self.twins = {layer.result: layer.result for layer in convolutions}
        in_use = {id(calibration.folded.get(name)) for name in self.maps}
        self.folded = {name: one for name, one in calibration.folded.items() if id(one) in in_use}

    def write(self) -> GraphBuilder:
        layers = self.layer_graph.layers
        results = {layer.result for layer in layers.values()}
        for node in self.layer_graph.nodes:
            name = node.output[0]
            if name in self.chosen:
                self.in_8_bits(layers[name], layers[name].result)
            elif name in layers:
                self._in_float(layers[name])
            elif name not in results:
                self._other(node)
        return self.add

    def _other(self, node: onnx.NodeProto) -> None:
        """One between rounded maps, such as a shortcut's Add, can be computed in integers."""
        live = {name for name in node.input if name} - self.layer_graph.constants.keys()
        copy = onnx.NodeProto.FromString(node.SerializeToString())
        if live <= self.maps:
            copy.input[:] = [self.twin(name) if name in live else name for name in node.input]
            if node.op_type == "MaxPool" and node.output[0] in self.maps:
                self.ranges[node.output[0]] = self.ranges[node.input[0]]
        self.add.nodes.append(copy)

    def _in_float(self, layer: Layer) -> None:
        add, scales = self.add, self.folded.get(layer.result)
        if layer.is_attention:
            add.nodes.append(layer.node)
            return
        weights, bias = rescaled(layer, self.folded.get(layer.source), scales)
        stored: Operand = weights
        if np.abs(weights).max() <= HALF_LIMIT:
            stored = add("Cast", weights.astype(np.float16), to=onnx.TensorProto.FLOAT)
        found = self.product(layer, layer.source, stored, bias)
        if layer.is_rectified and scales is None and math.isfinite(layer.ceiling):
            add("Clip", found, 0.0, layer.ceiling)
        elif layer.is_rectified:
            found = add("Relu", found)
            if scales is not None and math.isfinite(layer.ceiling):
                add("Min", found, layer.ceiling / scales)
        if layer.result in self.sources:
            # ONNX Runtime would round the weights of a float layer between two pairs by itself.
            add("Min", add.nodes[-1].output[0], HALF_LIMIT + self.ranges[layer.result][1])
        add.nodes[-1].output[0] = layer.result

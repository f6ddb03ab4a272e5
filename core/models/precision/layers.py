"""The layers of a graph that can be 8-bit, and the tensors around them."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import onnx

from ..graphs import walking
from ..graphs.opsets import raised
from ..network import Network
from ..runtime import Runtime

_LEAST_WEIGHTS = 32  # fewer make a fixed formula, such as the mean of a distribution
# Scaling a channel on the way in scales it alike on the way out.
_SCALE_KEEPING = ("Add", "Relu", "MaxPool", "AveragePool", "Resize", "Identity")


@dataclass(frozen=True, eq=False)
class Layer:
    node: onnx.NodeProto
    weights: np.ndarray
    bias: np.ndarray | None
    activation: onnx.NodeProto | None  # a ReLU or ReLU6 that alone reads the node
    ceiling: float  # of that activation

    @property
    def name(self) -> str:
        return str(self.node.output[0])

    @property
    def source(self) -> str:
        return str(self.node.input[0])

    @property
    def result(self) -> str:
        return str((self.activation or self.node).output[0])

    @property
    def is_convolution(self) -> bool:
        return bool(self.node.op_type == "Conv")

    @property
    def groups(self) -> int:
        return walking.attribute(self.node, "group", 1)

    @property
    def output_axis(self) -> int:
        """Of the weights."""
        return int(not (self.is_convolution or walking.attribute(self.node, "transB", 0)))

    @property
    def kind(self) -> str:
        if not self.is_convolution:
            return "linear {}×{}".format(*self.weights.shape)
        outputs, inputs, height, width = self.weights.shape
        name = "depthwise" if inputs == 1 and self.groups > 1 else "conv"
        return f"{name} {height}×{width}, {inputs * self.groups}→{outputs}"


class LayerGraph:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = raised(model, 13)  # for a scale in each channel
        graph = self.model.graph
        self.constants = walking.constants(graph)
        self.readers: dict[str, list[onnx.NodeProto]] = defaultdict(list)
        for node in graph.node:
            for name in walking.reads(node):
                self.readers[name].append(node)
        self.outputs = {output.name for output in graph.output}
        # Layers after NMS, as in RTMO, belong to the decoding: their rows cannot be compared.
        late = walking.after_selection(graph)
        early = (node for node in graph.node if node.output[0] not in late)
        self.layers = {one.name: one for one in filter(None, map(self._layer, early))}
        self.tensors = list(
            dict.fromkeys(name for one in self.layers.values() for name in (one.source, one.result))
        )

    def _constant(self, node: onnx.NodeProto, place: int) -> np.ndarray | None:
        name = node.input[place] if place < len(node.input) else ""
        return walking.array_of(self.constants[name]) if name in self.constants else None

    def _layer(self, node: onnx.NodeProto) -> Layer | None:
        rank = {"Conv": 4, "Gemm": 2, "MatMul": 2}.get(node.op_type)
        weights = self._constant(node, 1) if rank else None
        if weights is None or weights.ndim != rank or weights.dtype != np.float32:
            return None
        bias = self._constant(node, 2)
        has_odd_bias = any(node.input[2:]) and (bias is None or bias.ndim != 1)
        is_scaled = any(one.name in ("alpha", "beta") and one.f != 1 for one in node.attribute)
        if has_odd_bias or is_scaled or weights.size < _LEAST_WEIGHTS:
            return None
        readers = self.readers[node.output[0]]
        if len(readers) == 1 and node.output[0] not in self.outputs:
            (after,) = readers
            if after.op_type == "Relu":
                return Layer(node, weights, bias, after, math.inf)
            low, high = (self._constant(after, place) for place in (1, 2))
            if after.op_type == "Clip" and low == 0 and high is not None:
                return Layer(node, weights, bias, after, float(high))
        return Layer(node, weights, bias, None, math.inf)

    def heads(self) -> list[Layer]:
        """The layers that no other follows."""
        feeding: set[str] = set()
        for node in reversed(self.model.graph.node):
            if node.output[0] in self.layers or feeding.intersection(node.output):
                feeding.update(walking.reads(node))
        return [layer for layer in self.layers.values() if layer.name not in feeding]

    def scalable_groups(self) -> list[set[str]]:
        """Sets of tensors whose channels can be scaled together by changing only weights."""
        convolutions = [layer for layer in self.layers.values() if layer.is_convolution]
        made = {layer.result: layer for layer in convolutions}
        fused = {layer.result for layer in convolutions if layer.activation}
        groups = {name: {name} for name in made}
        inner: set[str] = set()  # the outputs of the nodes that a scale passes through
        for node in self.model.graph.node:
            data = node.input[: 2 if node.op_type == "Add" else 1]
            passes = node.op_type in _SCALE_KEEPING and node.output[0] not in fused
            if passes and len(node.output) == 1 and all(name in groups for name in data):
                joined = {node.output[0]}.union(*(groups[name] for name in data))
                groups |= dict.fromkeys(joined, joined)
                inner.add(node.output[0])
        undoing = inner | {layer.name for layer in convolutions}
        return [
            group
            for group in {id(group): group for group in groups.values()}.values()
            if not group & self.outputs
            and all(node.output[0] in undoing for name in group for node in self.readers[name])
            and len({len(made[name].weights) for name in group & made.keys()}) == 1
        ]


def exposing(model: onnx.ModelProto, names: Iterable[str], runtime: Runtime) -> Network:
    """The graph with those tensors as its only outputs."""
    copy = walking.copied(model)
    del copy.graph.output[:]
    copy.graph.output.extend(onnx.ValueInfoProto(name=name) for name in dict.fromkeys(names))
    walking.set_nodes(copy.graph, list(copy.graph.node))
    return Network(copy.SerializeToString(), runtime)


def convolution_work(model: onnx.ModelProto, sample: np.ndarray) -> tuple[int, int]:
    """Multiply-adds on `sample`: those with 8-bit weights and inputs, and all."""
    nodes = [node for node in model.graph.node if node.op_type in ("Conv", "ConvTranspose")]
    if not nodes:
        return 0, 0
    makers = {name: node.op_type for node in model.graph.node for name in node.output}
    sized = [node.output[0] if node.op_type == "Conv" else node.input[0] for node in nodes]
    kernels = [node.input[1] for node in nodes]
    values = exposing(model, sized + kernels, Runtime("cpu")).run(sample)
    work = [values[at].size * values[by][0].size for at, by in zip(sized, kernels, strict=True)]
    is_8_bit = [all(makers.get(one) == "DequantizeLinear" for one in n.input[:2]) for n in nodes]
    return int(np.dot(work, is_8_bit)), sum(work)

"""FP16 for a network's body. Inputs, outputs and the decoding of its results stay in FP32.

ONNX Runtime's converter also halves the decoding, where a coordinate above 512 is half a pixel off.
"""

import numpy as np
import onnx

from ...base.errors import FramegaugeError
from ..graphs import walking
from ..graphs.builder import GraphBuilder
from ..graphs.opsets import OLDEST, raised

WEIGHTED = ("Conv", "ConvTranspose", "Gemm", "MatMul")
# Operators that may follow a half tensor, and how many of their inputs are data; None for all.
_FOLLOWERS: dict[str, int | None] = {
    **dict.fromkeys(("Add", "Sub", "Mul", "Concat", "Clip", "PRelu", "MatMul")),
    **dict.fromkeys(("Relu", "LeakyRelu", "Sigmoid", "HardSigmoid", "HardSwish", "Tanh"), 1),
    **dict.fromkeys(("MaxPool", "AveragePool", "GlobalAveragePool", "Resize", "DepthToSpace"), 1),
    **dict.fromkeys(("Reshape", "Flatten", "Transpose", "Slice", "Split", "Identity"), 1),
}
_LARGEST = float(np.finfo(np.float16).max)


def to_fp16(model: onnx.ModelProto) -> onnx.ModelProto:
    model = raised(model, OLDEST)
    graph, add = model.graph, GraphBuilder(f"fp16_{len(model.graph.node)}/")
    known, body = walking.constants(graph), body_tensors(graph)
    # Layers after NMS decode, as RTMO's do, unless they are an R-CNN's second look at the image.
    decoding = walking.after(graph, "NonMaxSuppression") - walking.after(graph, "RoiAlign")
    halves: dict[str, str] = {}  # each tensor's FP16 twin
    computed_in_half: set[str] = set()

    def fits(name: str) -> bool:
        values = walking.array_of(known[name])
        return values.dtype == np.float32 and np.abs(values).max(initial=0) <= _LARGEST

    def half_of(name: str) -> str:
        if name not in halves and name in known:
            halves[name] = add.constant(walking.array_of(known[name]).astype(np.float16))
        elif name not in halves:
            halves[name] = add("Cast", name, to=onnx.TensorProto.FLOAT16)
        return halves[name]

    for node in graph.node:
        data = [name for name in node.input[: _FOLLOWERS.get(node.op_type)] if name]
        live = set(data) - known.keys()
        is_layer = node.op_type in WEIGHTED and node.input[1] in known
        follows = node.op_type in _FOLLOWERS and live and live <= computed_in_half
        is_layer = is_layer and node.output[0] not in decoding
        is_wanted = is_layer or (follows and body.intersection(node.output))
        has_indices = node.op_type == "MaxPool" and len(node.output) > 1
        if not is_wanted or has_indices or not all(map(fits, set(data) - live)):
            add.nodes.append(node)
            continue
        twin = onnx.NodeProto.FromString(node.SerializeToString())
        twin.input[:] = [half_of(name) if name in data else name for name in node.input]
        twin.output[:] = [halves.setdefault(name, add.fresh("half")) for name in node.output]
        add.nodes.append(twin)
        computed_in_half.update(node.output)
        for name in node.output:  # those that nothing reads are dropped below
            add("Cast", halves[name], out=name, to=onnx.TensorProto.FLOAT)
    if not computed_in_half:
        raise FramegaugeError(
            "The model has no FP32 weights to halve; it may be FP16 or INT8 already."
        )
    graph.initializer.extend(add.constants)
    walking.set_nodes(graph, add.nodes)
    return model


def body_tensors(graph: onnx.GraphProto) -> set[str]:
    """Those from which some layer with weights is still to come, before any NMS."""
    body: set[str] = set()
    late = walking.after_selection(graph)
    for node in reversed(graph.node):
        is_early_layer = node.op_type in WEIGHTED and node.output[0] not in late
        if is_early_layer or body.intersection(node.output):
            body.update(walking.reads(node))
    return body

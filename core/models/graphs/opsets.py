"""Raises an old graph to a later opset, with the cases that ONNX's converter leaves out."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper, version_converter

from ...base.errors import FramegaugeError, reason
from . import walking
from .builder import GraphBuilder

OLDEST = 7  # that ONNX Runtime runs
Constants = Mapping[str, onnx.TensorProto]


def opset_of(model: onnx.ModelProto) -> int:
    return max(
        (one.version for one in model.opset_import if one.domain in ("", "ai.onnx")), default=0
    )


def runnable(model: onnx.ModelProto, name: str) -> onnx.ModelProto:
    """The graph itself, unless ONNX Runtime would refuse it for its age."""
    is_refused = 0 < opset_of(model) < OLDEST or any(
        (node.op_type == "BatchNormalization" and _settings(node).get("spatial") == 0)
        or (node.op_type == "Upsample" and _settings(node).get("mode") == b"bilinear")
        for node in _nodes(model)
    )
    return raised(model, OLDEST, name) if is_refused else model


def raised(model: onnx.ModelProto, least: int, name: str = "The graph") -> onnx.ModelProto:
    """A copy in at least that opset, whose only inputs are the real ones."""
    opset, model = opset_of(model), walking.copied(model)
    known, add = walking.constants(model.graph), GraphBuilder(f"opset{opset}/")
    for graph in list(walking.all_graphs(model.graph))[::-1]:  # a body before the node that has it
        if any(node.op_type in _REWRITES for node in graph.node):
            for node in graph.node:
                _REWRITES.get(node.op_type, _kept)(add, node, known)
            graph.initializer.extend(add.constants)
            walking.set_nodes(graph, add.nodes)
            add.nodes, add.constants = [], []
    if opset >= least:
        return model
    try:
        if opset < OLDEST:
            _align_operands(model)
        model = version_converter.convert_version(model, least)
    except Exception as error:
        blamed = [node.op_type for node in _nodes(model) if node.op_type in str(error)]
        cause = f"its {max(blamed, key=len)} has no later form" if blamed else reason(error)
        raise FramegaugeError(
            f"{name} has opset {opset} and cannot be raised to {least}: {cause}. Export it again "
            "with a later opset."
        ) from error
    del model.graph.value_info[:]  # the converter leaves some without a type
    if opset < 11 <= least:
        _keep_old_resizing(model)
    return walking.copied(model)


def _nodes(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    return [node for graph in walking.all_graphs(model.graph) for node in graph.node]


def _settings(node: onnx.NodeProto) -> dict[str, Any]:
    return {one.name: helper.get_attribute_value(one) for one in node.attribute}


def _set(node: onnx.NodeProto, **values: Any) -> None:
    """None removes an attribute."""
    settings = {key: one for key, one in (_settings(node) | values).items() if one is not None}
    del node.attribute[:]
    node.attribute.extend(helper.make_attribute(*pair) for pair in settings.items())


def _kept(add: GraphBuilder, node: onnx.NodeProto, known: Constants) -> None:
    add.nodes.append(node)


def _batch_norm(add: GraphBuilder, node: onnx.NodeProto, known: Constants) -> None:
    """`spatial=0` means statistics for each pixel, but MXNet writes it for those of channels."""
    settings, names = _settings(node), node.input[1:]
    if settings.get("spatial") == 0 and all(name in known for name in names):
        scale, bias, mean, variance = (walking.array_of(known[name]) for name in names)
        if scale.ndim > 1:
            factor = scale / np.sqrt(variance + settings.get("epsilon", 1e-5))
            add("Add", add("Mul", node.input[0], factor), bias - mean * factor, out=node.output[0])
            return
        _set(node, spatial=1)
    add.nodes.append(node)


def _upsample(add: GraphBuilder, node: onnx.NodeProto, known: Constants) -> None:
    if _settings(node).get("mode") == b"bilinear":  # its name before opset 7, which exporters kept
        _set(node, mode="linear")
    add.nodes.append(node)


def _resize(add: GraphBuilder, node: onnx.NodeProto, known: Constants) -> None:
    """TensorFlow's mode, which opset 13 dropped, rounds down what lies half a pixel further."""
    settings = _settings(node)
    modes = settings.get("coordinate_transformation_mode"), settings.get("nearest_mode")
    if (
        modes == (b"tf_half_pixel_for_nn", b"floor")
        and settings.get("mode", b"nearest") == b"nearest"
    ):
        _set(node, coordinate_transformation_mode="half_pixel", nearest_mode="round_prefer_ceil")
    add.nodes.append(node)


def _scaler(add: GraphBuilder, node: onnx.NodeProto, known: Constants) -> None:
    """Experimental operators, which Core ML's converter wrote."""
    settings = _settings(node)
    if node.op_type == "Affine":
        factor, offset = settings.get("alpha", 1.0), settings.get("beta", 0.0)
    else:
        factor = settings.get("scale", 1.0)
        offset = np.array(settings.get("bias", [0]), np.float32)[:, None, None]
    add("Add", add("Mul", node.input[0], factor), offset, out=node.output[0])


_REWRITES: dict[str, Callable[[GraphBuilder, onnx.NodeProto, Constants], None]] = {
    "BatchNormalization": _batch_norm,
    "Upsample": _upsample,
    "Resize": _resize,
    "ImageScaler": _scaler,
    "Affine": _scaler,
}


def _align_operands(model: onnx.ModelProto) -> None:
    """Before opset 7, a second operand was lined up at a stated axis, and PRelu's at the channels.

    The converter lines them up wrongly, without an error.
    """
    typed, add = onnx.shape_inference.infer_shapes(model).graph, GraphBuilder("aligned/")
    ranks = {name: len(tensor.dims) for name, tensor in walking.constants(model.graph).items()}
    for one in (*typed.input, *typed.value_info):
        if one.type.tensor_type.HasField("shape"):
            ranks[one.name] = len(one.type.tensor_type.shape.dim)
    for node in model.graph.node:
        axis = 1 if node.op_type == "PRelu" else _settings(node).get("axis")
        if axis is not None and node.op_type in ("Add", "Sub", "Mul", "Div", "Pow", "PRelu"):
            if not ranks.keys() >= set(node.input):
                raise ValueError(node.op_type)
            first, second = (ranks[name] for name in node.input)
            if axes := list(range(second, first - axis % first)):
                node.input[1] = add("Unsqueeze", node.input[1], axes=axes)
            _set(node, axis=None)
        add.nodes.append(node)
    walking.set_nodes(model.graph, add.nodes)


def _keep_old_resizing(model: onnx.ModelProto) -> None:
    """Opset 11 changed the defaults. Before it, the nearest pixel was rounded up when shrinking."""
    known = walking.constants(model.graph)
    for node in _nodes(model):
        if node.op_type == "Resize":
            scales = known.get(node.input[2])
            shrinks = scales is not None and walking.array_of(scales).min() < 1
            rounding = "ceil" if shrinks else "floor"
            _set(node, coordinate_transformation_mode="asymmetric", nearest_mode=rounding)

"""Thresholds that a graph applies by itself, and that nobody can loosen afterwards."""

import math

import onnx

from ...graphs.walking import all_graphs, array_of, constants
from ...options import Thresholds

# By the name of the threshold.
Baked = dict[str, float]
_NMS_INPUTS = {"people": 2, "nms": 3, "confidence": 4}
_UNLIMITED = 100_000
# The inputs of an operator that its result is no larger than, where it computes a k.
_BOUNDING = {
    **dict.fromkeys(("Cast", "Identity", "Reshape", "Squeeze", "Unsqueeze", "ReduceMin"), slice(1)),
    **dict.fromkeys(("Min", "Concat"), slice(None)),
    "Where": slice(1, None),
}


def baked_thresholds(model: onnx.ModelProto) -> Baked:
    nodes = [node for graph in all_graphs(model.graph) for node in graph.node]
    known, makers = constants(model.graph), {name: node for node in nodes for name in node.output}

    def most(name: str) -> float:
        """Exporters write a TopK's k as the lesser of a constant and the number of rows."""
        if name in known:
            return round(float(array_of(known[name]).flat[0]), 6)
        node = makers.get(name, onnx.NodeProto())
        return min(map(most, node.input[_BOUNDING.get(node.op_type, slice(0))]), default=math.inf)

    ranked: list[float] = []  # the k of each TopK since the last NMS
    baked: Baked = {}
    for node in nodes:
        if node.op_type == "TopK" and len(node.input) > 1:
            ranked += [k] if 1 < (k := most(node.input[1])) < _UNLIMITED else []
        elif node.op_type == "NonMaxSuppression":
            given = {key: node.input[at] for key, at in _NMS_INPUTS.items() if at < len(node.input)}
            found = {key: most(name) for key, name in given.items() if name in known}
            first_ranking = {"candidates": max(ranked)} if ranked and not baked else {}
            baked, ranked = tightest(baked, found | first_ranking), []
    if baked and ranked:  # as in RTMO, which keeps the best 50 of the 200 that its NMS leaves
        baked = tightest(baked, {"people": max(ranked)})
    return {name: value for name, value in baked.items() if 0 < value < _UNLIMITED}


def tightest(one: Baked, other: Baked) -> Baked:
    return one | {
        name: (max if name == "confidence" else min)(value, one.get(name, value))
        for name, value in other.items()
    }


def overruled(baked: Baked, thresholds: Thresholds) -> Baked:
    """Those that are tighter than what the user asks for."""
    asked = {name: getattr(thresholds, name) for name in baked}
    return {name: value for name, value in tightest(asked, baked).items() if value != asked[name]}

"""Thresholds that a graph applies by itself, and that nobody can loosen afterwards."""

import onnx

from ..people import Thresholds
from .walking import all_graphs, array_of, constants

# By the name of the threshold.
Baked = dict[str, float]
_NMS_INPUTS = {"people": 2, "nms": 3, "confidence": 4}
_UNLIMITED = 100_000


def baked_thresholds(model: onnx.ModelProto) -> Baked:
    known, ranked = constants(model.graph), []
    baked: Baked = {}
    for node in (node for graph in all_graphs(model.graph) for node in graph.node):
        values = {
            place: round(float(array_of(known[name]).flat[0]), 6)
            for place, name in enumerate(node.input)
            if node.op_type in ("TopK", "NonMaxSuppression") and place and name in known
        }
        if node.op_type == "TopK" and 1 in values:
            ranked.append(values[1])
        elif node.op_type == "NonMaxSuppression":
            found = {name: values[at] for name, at in _NMS_INPUTS.items() if at in values}
            first_ranking = {"candidates": max(ranked)} if ranked and not baked else {}
            baked = tightest(baked, found | first_ranking)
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

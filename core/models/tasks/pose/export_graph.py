"""Wraps a one-stage network so that uint8 images go in and people come out, as in YOLO-NAS-Pose."""

import json
from functools import partial, reduce

import numpy as np
import onnx

from ...conventions import BOXES, ROWS
from ...graphs import walking
from ...graphs.builder import GraphBuilder, port
from ...graphs.opsets import raised
from ...options import Thresholds
from .one_stage import CORNERS, SIZES, Layout, OneStage
from .people import JOINTS, ROW

_NET, _INPUT = "net/", "input"
_FLOAT, _INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64
_N = len(JOINTS)
# The conventions of each format.
SHIPPED = {"flat": {BOXES: "xyxy", ROWS: "image-box-score"}, "batch": {BOXES: "xyxy"}}


def wrapped(
    graph: onnx.ModelProto,
    model: OneStage,
    layout: Layout,
    size_wh: tuple[int, int],
    form: str,
    thresholds: Thresholds,
) -> onnx.ModelProto:
    """Uses only operators that have stayed the same since opset 11."""
    whole = onnx.compose.add_prefix(raised(graph, 11, model.name), _NET)
    net, add = whole.graph, GraphBuilder()
    _prepare(add, model, size_wh, out=net.input[0].name)
    add.nodes += net.node
    rows = _chosen(add, _candidates(add, layout, size_wh), thresholds)
    outputs = _flat(add, rows) if form == "flat" else _batch(add, rows, thresholds.people)
    for entries in (net.input, net.output, net.value_info, whole.metadata_props):
        del entries[:]
    net.input.append(port(_INPUT, [1, 3, size_wh[1], size_wh[0]], np.uint8))
    net.output.extend(outputs)
    net.initializer.extend(add.constants)
    walking.set_nodes(net, add.nodes)
    walking.set_metadata(whole, fit=json.dumps(model.fit), **SHIPPED[form])
    return whole


def _prepare(add: GraphBuilder, model: OneStage, size_wh: tuple[int, int], out: str) -> None:
    picked, offsets, divisors = model.colours.channels()
    values = add("Gather", add("Cast", _INPUT, to=_FLOAT), picked, axis=1)
    values = add("Div", add("Sub", values, offsets[:, None, None]), divisors[:, None, None])
    if model.input.channels_last:
        values = add("Transpose", values, perm=[0, 2, 3, 1])
    if not model.input.has_batch:
        values = add("Gather", values, 0)
    elif (model.input.batch or 1) > 1:
        values = add("Tile", values, [model.input.batch or 1, 1, 1, 1])
    add("Cast", values, out=out, to=onnx.helper.np_dtype_to_tensor_dtype(model.input.dtype))


def _candidates(add: GraphBuilder, layout: Layout, size_wh: tuple[int, int]) -> str:
    """What `Layout.people` does, as a table [N, 56]."""
    parts = []
    for name, columns in layout.parts.items():
        part = add("Cast", _NET + name, to=_FLOAT)
        part = add("Gather", part, 0) if layout.batched else part
        part = add("Transpose", part, perm=[1, 0]) if layout.transposed else part
        parts.append(add("Reshape", part, [-1, columns]))
    table = add("Concat", *parts, axis=1)
    if layout.counter:
        counts = add("Reshape", add("Cast", _NET + layout.counter, to=_INT64), [-1])
        table = add("Slice", table, [0], add("Gather", counts, [0]), [0])

    def columns_of(numbers: list[int]) -> str:
        return add("Gather", table, numbers, axis=1)

    xs, ys, confidences = (columns_of(layout.joints[axis::3]) for axis in range(3))
    confidences = add("Sigmoid", confidences) if layout.logits else confidences
    if not layout.head:
        lows = (add("Neg", _pooled(add, "Max", add("Neg", values))) for values in (xs, ys))
        head = [*lows, *(_pooled(add, "Max", values) for values in (xs, ys))]
        head.append(_pooled(add, "Average", confidences))
    else:
        places, shares = CORNERS[layout.box]
        box, sizes = (columns_of([layout.head[at] for at in some]) for some in (places, SIZES))
        score = reduce(partial(add, "Mul"), (columns_of([at]) for at in layout.head[4:]))
        head = [add("Add", box, add("Mul", sizes, shares)), score]
    order = [*range(5), *(5 + axis * _N + joint for joint in range(_N) for axis in range(3))]
    rows = add("Gather", add("Concat", *head, xs, ys, confidences, axis=1), order, axis=1)
    scale = np.array([*size_wh, *size_wh, 1, *(*size_wh, 1) * _N], np.float32)
    return add("Mul", rows, scale) if layout.normalised else rows


def _pooled(add: GraphBuilder, kind: str, values: str) -> str:
    pooled = add(f"Global{kind}Pool", add("Reshape", values, [-1, 1, _N, 1]))
    return add("Reshape", pooled, [-1, 1])


def _chosen(add: GraphBuilder, rows: str, thresholds: Thresholds) -> str:
    # Rows that never pass fill the table, since TopK cannot take more than there are.
    filler = add("Expand", -1.0, [thresholds.candidates, ROW])
    rows = add("Concat", rows, filler, axis=0)
    scores, places = add.with_outputs(
        "TopK",
        ["best_scores", "best_places"],
        add("Gather", rows, 4, axis=1),
        [thresholds.candidates],
    )
    rows = add("Gather", rows, places)
    kept = add(
        "NonMaxSuppression",
        add("Reshape", add("Gather", rows, [0, 1, 2, 3], axis=1), [1, -1, 4]),
        add("Reshape", scores, [1, 1, -1]),
        [thresholds.people],
        [float(thresholds.nms)],
        np.nextafter(np.array([thresholds.confidence], np.float32), np.float32(-1)),  # it wants >
    )
    return add("Gather", rows, add("Gather", kept, 2, axis=1))


def _flat(add: GraphBuilder, rows: str) -> list[onnx.ValueInfoProto]:
    name = add("Pad", rows, [0, 1, 0, 0], out="graph2_flat_predictions")
    return [port(name, ["people", 1 + ROW])]


def _batch(add: GraphBuilder, rows: str, most: int) -> list[onnx.ValueInfoProto]:
    count = add(
        "Reshape", add("Gather", add("Shape", rows), 0), [1, 1], out="graph2_num_predictions"
    )
    filled = add("Concat", rows, add("Expand", 0.0, [most, ROW]), axis=0)
    outputs = [port(count, [1, 1], np.int64)]
    parts = {"boxes": (0, 4, [4]), "scores": (4, 5, []), "joints": (5, ROW, [_N, 3])}
    for name, (start, stop, sides) in parts.items():
        part, shape = add("Slice", filled, [0, start], [most, stop]), [1, most, *sides]
        outputs.append(port(add("Reshape", part, shape, out=f"graph2_post_nms_{name}"), [*shape]))
    return outputs

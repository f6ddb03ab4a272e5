"""Small real ONNX graphs with each family's inputs and outputs, whose answers are known.

A marker model sees a red square as a person, so only the right resizing, padding, channel order,
scaling and decoding give back the square's place.
"""

import numpy as np
import onnx

from framegauge.core.models.graphs.builder import GraphBuilder, port

SIZE = 128
IMAGENET = ([123.675, 116.28, 103.53], [58.395, 57.12, 57.375])
CONFIDENCES = np.linspace(0.5, 0.98, 17)


def marked(size_wh, centre_xy, half=None):
    """A blue image with a red square."""
    half = half or max(size_wh) // 25
    image = np.full((size_wh[1], size_wh[0], 3), (30, 40, 220), np.uint8)
    x, y = centre_xy
    image[y - half : y + half, x - half : x + half] = 250, 20, 20
    return image


def _person(x, y, seen):
    """The box, the score and the joints, which step to the right one input pixel at a time."""
    joints = np.column_stack([x + np.arange(17), np.full(17, y), CONFIDENCES])
    return np.array([x - 10, y - 20, x + 10, y + 20]), 0.9 * seen, joints


def _yolo(x, y, seen):
    _, score, joints = _person(x, y, seen)
    best, twin = ([x + shift, y, 20, 40, score - shift / 10, *joints.ravel()] for shift in (0, 1))
    return {"output0": np.array([twin, best, *np.zeros((300, 56))]).T[None]}


def _movenet(x, y, seen, several):
    box, score, joints = _person(x, y, seen)
    flipped = np.column_stack([joints[:, 1] / SIZE, joints[:, 0] / SIZE, CONFIDENCES * seen])
    if not several:
        return {"out": flipped[None, None]}
    return {
        "out": np.array(
            [[[*flipped.ravel(), *box[[1, 0, 3, 2]] / SIZE, score], *np.zeros((5, 56))]]
        )
    }


def _of_person(layout):
    return lambda x, y, seen: layout(*_person(x, y, seen))


# By name: the family, the input's type and layout, its red channel's (index, full value), and its
# outputs as a linear function of the marker's x, y and presence.
ONE_STAGE = {
    "yolo-nas flat": (
        *("yolo-nas", np.uint8, "NCHW", (0, 255)),
        _of_person(
            lambda box, score, joints: {"flat": np.array([[0, *box, score, *joints.ravel()]])}
        ),
    ),
    "yolo-nas batch": (
        *("yolo-nas", np.uint8, "NCHW", (0, 255)),
        _of_person(
            lambda box, score, joints: {
                "count": np.array([[1]]),
                "boxes": np.array([[box, box + 50]]),  # the second is a leftover
                "scores": np.array([[score, 0.8]]),
                "joints": np.array([[joints, joints]]),
            }
        ),
    ),
    "yolo": ("yolo", np.float32, "NCHW", (0, 1), _yolo),
    "yolo half": ("yolo", np.float16, "NCHW", (0, 1), _yolo),
    "yolo26": (
        *("yolo", np.float32, "NCHW", (0, 1)),
        _of_person(
            lambda box, score, joints: {
                "out": np.array([[[*box, score, 0, *joints.ravel()], *np.zeros((299, 57))]])
            }
        ),
    ),
    "rtmo": (
        *("rtmo", np.float32, "NCHW", (2, 255)),
        _of_person(
            lambda box, score, joints: {
                "dets": np.array([[[*box, score]]]),
                "keypoints": joints[None, None],
            }
        ),
    ),
    "movenet": ("movenet", np.int32, "NHWC", (0, 255), lambda *at: _movenet(*at, several=False)),
    "movenet multipose": (
        "movenet",
        np.float32,
        "NHWC",
        (0, 255),
        lambda *at: _movenet(*at, several=True),
    ),
    "keypoint-rcnn": (
        *("keypoint-rcnn", np.float32, "CHW", (0, 1)),
        _of_person(
            lambda box, score, joints: {
                "boxes": box[None],
                "labels": np.array([1]),
                "scores": np.array([score]),
                "keypoints": np.column_stack([joints[:, :2], np.ones(17)])[None],
                "keypoints_scores": np.log(CONFIDENCES / (1 - CONFIDENCES))[None],
            }
        ),
    ),
}


def _mask(add, red, low, high):
    """1 where red is within its top quarter, and not above it."""
    level = add("Div", add("Sub", red, float(low)), float(high - low))
    is_red = add("And", add("Greater", level, 0.75), add("Less", level, 1.01))
    return add("Cast", is_red, to=onnx.TensorProto.FLOAT)


def marker_model(name, free_size=False, outputs_at=None):
    _, dtype, order, (channel, full), usual_outputs = ONE_STAGE[name]
    outputs_at = outputs_at or usual_outputs
    sides = {"N": 1, "C": 3} | {axis: axis if free_size else SIZE for axis in "HW"}
    add = GraphBuilder()
    red = add(
        "Gather", add("Cast", "image", to=onnx.TensorProto.FLOAT), channel, axis=order.index("C")
    )
    mask = _mask(add, add("Gather", red, 0) if "N" in order else red, 0, full)
    ones, area = add("Add", add("Mul", mask, 0.0), 1.0), add("ReduceSum", mask, keepdims=0)
    places = (add("Sub", add("CumSum", ones, axis), 0.5) for axis in (1, 0))
    sums = (add("ReduceSum", add("Mul", mask, place), keepdims=0) for place in places)
    terms = [*(add("Div", total, add("Max", area, 1.0)) for total in sums), add("Min", area, 1.0)]
    ports = []
    for output, base in outputs_at(0, 0, 0).items():
        whole = output in ("count", "labels")
        slopes = (np.float32(outputs_at(*unit)[output] - base) for unit in np.eye(3))
        value = add(
            "Sum",
            np.float32(base),
            *(add("Mul", *pair) for pair in zip(terms, slopes, strict=True)),
        )
        add(
            "Cast",
            value,
            out=output,
            to=onnx.TensorProto.INT64 if whole else onnx.TensorProto.FLOAT,
        )
        ports.append(port(output, list(base.shape), np.int64 if whole else np.float32))
    return add.model([port("image", [sides[axis] for axis in order], dtype)], ports)


def top_down_model(family, cells="align_corners"):
    """Every joint peaks at the marker's middle. `cells` is how Resize places a heatmap's."""
    add, (mean, deviation) = GraphBuilder(), (one[0] for one in IMAGENET)
    mask = _mask(
        add, add("Gather", "image", [0], axis=1), -mean / deviation, (255 - mean) / deviation
    )
    bump = np.outer(*[np.hanning(41)] * 2).astype(np.float32)[None, None]
    heat = add("Conv", mask, bump, pads=[20] * 4)
    heat = add("Div", heat, add("Max", add("ReduceMax", heat), 1e-6))
    heat = add("Mul", heat, CONFIDENCES.astype(np.float32)[:, None, None])
    if family == "heatmap":
        add(
            "Resize",
            heat,
            "",
            "",
            [1, 17, 64, 48],
            out="heat",
            mode="linear",
            coordinate_transformation_mode=cells,
        )
        ports = [port("heat", [1, 17, 64, 48])]
    else:
        doubled = add("Resize", heat, "", [1.0, 1.0, 2.0, 2.0])
        add("ReduceMax", doubled, out="b", axes=[3], keepdims=0)
        add("ReduceMax", doubled, out="a", axes=[2], keepdims=0)
        ports = [port("b", [1, 17, 512]), port("a", [1, 17, 384])]
    return add.model([port("image", [1, 3, 256, 192])], ports)


def fixed_model(**outputs):
    """The same answer for every image."""
    add = GraphBuilder()
    nothing = add("Mul", add("ReduceMean", "image", keepdims=0), 0.0)
    for name, value in outputs.items():
        add("Add", np.float32(value), nothing, out=name)
    ports = [port(name, list(value.shape)) for name, value in outputs.items()]
    return add.model([port("image", [1, 3, 512, 512])], ports)


def encoder_model(seed=0, side=32):
    """A small random feature network with branches, depthwise layers, ReLU6."""
    random, add = np.random.default_rng(seed), GraphBuilder()

    def conv(source, inputs, outputs, kernel, group=1, **window):
        shape = outputs, inputs // group, kernel, kernel
        # Channels differ in scale, as they do in trained networks.
        weights = random.normal(0, (2 / np.prod(shape[1:])) ** 0.5, shape) * random.lognormal(
            0, 0.6, (outputs, 1, 1, 1)
        )
        bias = [np.float32(random.normal(0, 0.2, outputs))] * int(random.random() < 0.8)
        window = window or {"pads": [kernel // 2] * 4}
        return add("Conv", source, np.float32(weights), *bias, group=group, **window)

    value, width = add("Relu", conv("image", 3, 16, 3, strides=[2, 2], auto_pad="SAME_UPPER")), 16
    for block in random.permutation(["bottleneck", "residual", "pool", "concat", "swish"]):
        if block == "bottleneck":
            inner = add("Clip", conv(value, width, 32, 1), 0.0, 6.0)
            inner = add("Clip", conv(inner, 32, 32, 3, group=32), 0.0, 6.0)
            value = add("Add", value, conv(inner, 32, width, 1))
        elif block == "residual":
            value = add("Relu", add("Add", value, conv(value, width, width, 3, group=2)))
        elif block == "pool":
            value = add("MaxPool", value, kernel_shape=[2, 2], strides=[2, 2])
        elif block == "concat":
            value, width = (
                add("Concat", value, add("Relu", conv(value, width, 8, 1)), axis=1),
                width + 8,
            )
        else:
            inner = conv(value, width, width, 3)
            value = add("Mul", inner, add("Sigmoid", inner))
    value = add("Flatten", add("GlobalAveragePool", value))
    value = add(
        "Gemm",
        value,
        np.float32(random.normal(0, 0.3, (20, width))),
        np.float32(random.normal(0, 0.1, 20)),
        transB=1,
    )
    add("MatMul", add("Relu", value), np.float32(random.normal(0, 0.3, (20, 24))), out="features")
    return add.model([port("image", ["batch", 3, side, side])], [port("features", ["batch", 24])])


def finished(steps):
    """What work that yields its progress returns."""
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value


def saved(model, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path

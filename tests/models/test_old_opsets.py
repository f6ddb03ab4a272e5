"""Old graphs give the same numbers once converted, and every precision is made of them."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import helper
from torch.nn import functional

from framegauge.core import FramegaugeError, load_model
from framegauge.core.models.graphs.builder import GraphBuilder, port
from framegauge.core.models.graphs.opsets import raised, runnable
from framegauge.core.models.precision.half import to_fp16

from clips import shared
from toy_models import saved

RANDOM = np.random.default_rng(0)
IMAGE, WEIGHTS = (
    RANDOM.normal(0, 0.3, shape).astype("f4") for shape in ((1, 3, 32, 32), (8, 3, 4, 4))
)
MAPS = functional.conv2d(torch.tensor(IMAGE), torch.tensor(WEIGHTS), stride=4).tanh()
BY_CHANNEL, BY_PIXEL = (
    RANDOM.uniform(0.5, 2, (4, *shape)).astype("f4") for shape in ((8,), (8, 8, 8))
)
TWICE, ODD, LESS = (np.float32([1, 1, *scales]) for scales in ((2, 2), (1.5, 2.5), (0.6, 0.7)))


def old_model(opset, op, *operands, ir_version=3, **attributes):
    """A convolution and that operator. IR version 3 lists the weights as inputs, here first."""
    add = GraphBuilder()
    maps = add("Tanh", add("Conv", "image", WEIGHTS, strides=[4, 4]))
    add(op, maps, *operands, out="features", **attributes)
    batch = "batch" if opset > 6 else 1
    weights = [helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in add.constants]
    inputs = [*(weights if ir_version == 3 else []), port("image", [batch, 3, 32, 32])]
    model = add.model(inputs, [port("features", None)])
    model.opset_import[0].version, model.ir_version = opset, ir_version
    return model


def run(model):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"image": IMAGE})[0]


def normalised(scale, bias, mean, variance):
    return (MAPS.numpy() - mean) / np.sqrt(variance + 1e-5) * scale + bias


TF_MODES = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "floor"}
BILINEAR = old_model(7, "Upsample", scales=TWICE.tolist(), mode="linear")
# Each graph, and its result; None where ONNX Runtime runs the old graph itself.
CASES = {
    "MXNet's batch norm": (
        old_model(8, "BatchNormalization", *BY_CHANNEL, spatial=0),
        normalised(*BY_CHANNEL[..., None, None]),
    ),
    "batch norm by pixel": (
        old_model(7, "BatchNormalization", *BY_PIXEL, spatial=0, ir_version=4),
        normalised(*BY_PIXEL),
    ),
    "batch norm 6": (
        old_model(6, "BatchNormalization", *BY_CHANNEL, is_test=1),
        normalised(*BY_CHANNEL[..., None, None]),
    ),
    "broadcast 6": (
        old_model(6, "Add", BY_CHANNEL[0], broadcast=1, axis=1),
        MAPS.numpy() + BY_CHANNEL[0, :, None, None],
    ),
    "PRelu 6": (
        old_model(6, "PRelu", BY_CHANNEL[0]),
        functional.prelu(MAPS, torch.tensor(BY_CHANNEL[0])).numpy(),
    ),
    "Upsample 7": (BILINEAR, None),
    "Upsample called bilinear": (
        old_model(7, "Upsample", scales=TWICE.tolist(), mode="bilinear"),
        run(BILINEAR),
    ),
    "Upsample 9": (old_model(9, "Upsample", ODD), None),
    "Resize 10 linear": (old_model(10, "Resize", TWICE, mode="linear", ir_version=5), None),
    "Resize 10 shrinking": (old_model(10, "Resize", LESS), None),
    "TensorFlow's Resize": (old_model(11, "Resize", np.float32([]), ODD, **TF_MODES), None),
    "ImageScaler": (old_model(8, "ImageScaler", scale=0.5, bias=BY_CHANNEL[0].tolist()), None),
    "Affine": (old_model(7, "Affine", alpha=0.5, beta=2.0), None),
    "Clip": (old_model(10, "Clip", min=0.0, max=0.6), None),
    "Pad": (old_model(9, "Pad", pads=[0, 0, 1, 2, 0, 0, 3, 1], value=0.5), None),
    "Softmax": (old_model(12, "Softmax", axis=2, ir_version=6), None),
}


@pytest.mark.parametrize("name", CASES)
def test_a_converted_graph_gives_the_same_numbers(name):
    model, expected = CASES[name]
    expected = run(model) if expected is None else expected
    for converted in (runnable(model, name), raised(model, 11), raised(model, 13)):
        np.testing.assert_allclose(run(converted), expected, atol=1e-5)
    np.testing.assert_allclose(run(to_fp16(model)), expected, atol=0.01)


def test_nodes_may_be_in_any_order():
    model = onnx.ModelProto.FromString(BILINEAR.SerializeToString())
    model.graph.node.reverse()
    np.testing.assert_allclose(run(raised(model, 13)), run(BILINEAR), atol=1e-5)
    np.testing.assert_allclose(run(to_fp16(model)), run(BILINEAR), atol=0.01)


def test_an_operator_without_a_later_form_is_named():
    with pytest.raises(FramegaugeError, match=r"opset 7 .* to 13: its Crop has no later form"):
        raised(old_model(7, "Crop", border=[1, 1, 1, 1]), 13)


@pytest.mark.parametrize("name", ["MXNet's batch norm", "batch norm 6", "Upsample 9", "shared"])
def test_every_precision_is_made(name, cli, folder, frames, tmp_path):
    is_shared = name == "shared"
    path = shared("faults/opset8-batchnorm.onnx") if is_shared else tmp_path / "old.onnx"
    if not is_shared:
        saved(CASES[name][0], path)
    cli("models", "add", path, "--name=old", "--family=features")
    options = "--runs=2", "--warm-up=0", f"--batch-size={2 if name == 'Upsample 9' else 1}"
    rows = cli("quantize", "--model=old", "--data", folder, *options)["rows"]
    assert [(row["error"], row["agreement"] > 0.99) for row in rows] == [(None, True)] * 4
    np.testing.assert_allclose(
        *(load_model("old", at)(frames[0]) for at in ("fp16", "fp32")), atol=0.1
    )

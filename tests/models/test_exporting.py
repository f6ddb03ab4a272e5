import re
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from framegauge.core import FramegaugeError, export_onnx, load_model
from framegauge.core.models.export import shipped_files
from framegauge.core.models.network import Network
from framegauge.core.models.precision.half import to_fp16
from framegauge.core.models.runtime import Runtime
from framegauge.core.models.store import architectures
from framegauge.core.models.store.resolve import add_model
from framegauge.core.models.tasks.known_photo import known_photo
from framegauge.core.models.tasks.table import recognise

from clips import shared
from toy_models import ONE_STAGE, marked, marker_model, saved


def run_snippet(usage):
    (code,) = re.findall(r"```python\n(.*?)```", usage.read_text(encoding="utf-8"), re.DOTALL)
    return subprocess.run(
        [sys.executable, "-c", code], cwd=usage.parent, capture_output=True, text=True, check=True
    ).stdout


def adapted(content):
    network = Network(content, Runtime())
    return recognise(network)({"main": network})


@pytest.mark.parametrize("name", ONE_STAGE)
def test_a_shipped_graph_gives_the_same_people(name, tmp_path):
    card = add_model(saved(marker_model(name), tmp_path / "toy.onnx"))
    image = marked((500, 300), (200, 140))
    expected = load_model("toy")(image)
    assert len(expected) == 1
    for form in ("flat", "batch", "raw"):
        content = shipped_files(card, "out.onnx", form=form)[0]["out.onnx"]
        onnx.checker.check_model(content, full_check=True)
        model = adapted(content)
        np.testing.assert_allclose(model(image).rows, expected.rows, atol=0.01)
        if form != "raw":
            assert (model.family, model.input.dtype) == ("yolo-nas", np.uint8)
            assert len(model(image // 2, confidence=0.001)) == 0


def test_size_and_thresholds_go_into_the_graph(cli, tmp_path):
    path, out = (
        saved(marker_model("yolo", free_size=True), tmp_path / "free.onnx"),
        tmp_path / "it's.onnx",
    )
    files = cli(
        "models",
        "export",
        path,
        "--out",
        out,
        "--size=160x96",
        "--nms=0.95",
        "--people=3",
        "--format=batch",
    )["files"]
    assert files == [str(out), str(tmp_path / "it's.usage.md")]
    assert "graph2_post_nms_joints (1, 3, 17, 3)" in run_snippet(tmp_path / "it's.usage.md")
    image = marked((160, 96), (100, 30)).transpose(2, 0, 1)[None].copy()
    count, boxes, scores, _ = onnxruntime.InferenceSession(out).run(None, {"input": image})
    assert (count.item(), boxes[0, 0].tolist()) == (2, pytest.approx([90, 10, 110, 50]))
    assert scores[0].tolist() == pytest.approx([0.9, 0.8, 0])
    assert load_model(out).baked == {
        "confidence": 0.15,
        "nms": 0.95,
        "candidates": 1000,
        "people": 3,
    }
    assert (
        "takes only 160x96"
        in cli("models", "export", out, "--out", tmp_path / "b.onnx", "--size=64x64", status=2)[
            "error"
        ]
    )
    assert "overlaps the source" in cli("models", "export", path, "--out", path, status=2)["error"]


@pytest.mark.parametrize(("given", "wanted"), [("flat", "batch"), ("batch", "flat")])
def test_yolo_nas_goes_from_one_format_to_the_other(cli, tmp_path, given, wanted):
    photo, out = shared("yolonas/000000000790.jpg"), tmp_path / "out.onnx"
    cli("models", "export", shared(f"yolonas/{given}.onnx"), "--out", out, "--format", wanted)
    theirs = load_model(shared(f"yolonas/{wanted}.onnx"))
    ours = load_model(add_model(out, "again").name)
    assert [(one.name, one.dtype) for one in ours.main.outputs] == [
        (one.name, one.dtype) for one in theirs.main.outputs
    ]
    assert len(theirs(photo)) == 4
    np.testing.assert_allclose(ours(photo).rows, theirs(photo).rows, atol=0.01)


def test_blazepose_ships_as_two_files_and_comes_back(blazepose, cli, tmp_path):
    out = tmp_path / "pose.onnx"
    assert (
        "only as raw"
        in cli("models", "export", "blazepose-full", "--out", out, "--format=flat", status=2)[
            "error"
        ]
    )
    assert (
        "no int8 variant"
        in cli("models", "export", "blazepose-full", "--out", out, "--precision=int8", status=2)[
            "error"
        ]
    )
    assert (
        len(cli("models", "export", "blazepose-full", "--out", out, "--precision=fp16")["files"])
        == 4
    )
    assert "logits (1, 2254, 1)" in run_snippet(tmp_path / "pose-detector.usage.md")
    assert add_model(out, "again").check.passed
    ours, theirs = (
        load_model("again")(known_photo()),
        load_model("blazepose-full", "fp16")(known_photo()),
    )
    assert len(theirs) == 1
    np.testing.assert_allclose(ours.rows, theirs.rows, atol=0.01)


class TwoInTwoOut(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.body = torch.nn.Sequential(
            torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.Dropout()
        )

    def forward(self, image, shift):
        maps = self.body(image) + shift
        return {"maps": maps, "more": [maps.mean((2, 3))]}


def test_any_module_is_exported_as_in_evaluation(tmp_path):
    module, inputs = TwoInTwoOut(), (torch.rand(1, 3, 8, 8), torch.tensor([2.0]))
    path = export_onnx(
        module, inputs, tmp_path / "net.onnx", dynamic_axes={"input_0": {0: "batch"}}
    )
    assert module.training
    assert "BatchNormalization" not in {node.op_type for node in onnx.load(path).graph.node}
    images = torch.rand(3, 3, 8, 8)
    maps, _ = onnxruntime.InferenceSession(path).run(
        None, {"input_0": images.numpy(), "input_1": inputs[1].numpy()}
    )
    np.testing.assert_allclose(maps, module.eval()(images, inputs[1])["maps"].detach(), atol=1e-5)
    assert run_snippet(tmp_path / "net.usage.md") == "output_0 (1, 4, 6, 6)\noutput_1 (1, 4)\n"


def test_a_module_that_tracing_would_misread_is_never_written_wrong(tmp_path):
    class Sneaky(torch.nn.Module):
        def forward(self, values):
            return values * float(values.detach().numpy().sum())

    class Noisy(torch.nn.Module):
        def forward(self, values):
            return values + torch.rand_like(values)

    with pytest.raises(FramegaugeError, match="Noisy cannot be exported"):
        export_onnx(Noisy(), torch.arange(6.0), tmp_path / "net.onnx")
    assert list(tmp_path.glob("*net*")) == []
    session = onnxruntime.InferenceSession(
        export_onnx(Sneaky(), torch.arange(6.0), tmp_path / "net.onnx")
    )
    assert session.run(None, {"input": np.ones(6, np.float32)})[0].tolist() == [6] * 6


@pytest.mark.slow
def test_keypoint_rcnn_agrees_with_torchvision():
    torch.manual_seed(0)
    sizes = {
        "min_size": 128,
        "max_size": 160,
        "rpn_post_nms_top_n_test": 20,
        "box_detections_per_img": 3,
    }
    module = architectures.keypoint_rcnn(**sizes).eval()
    for name, buffer in module.named_buffers():
        if name.endswith("bn3.weight"):  # keeps random weights from blowing up
            buffer.fill_(0.1)
    graph = architectures.keypoint_rcnn_graph(module)
    assert to_fp16(graph).ByteSize() < 0.55 * graph.ByteSize()  # its heads too, though after an NMS
    model = adapted(graph.SerializeToString())
    photo = known_photo()[:300, 50:].copy()
    with torch.no_grad():
        (theirs,) = module([torch.from_numpy(photo).permute(2, 0, 1) / 255])
    ours = model(photo, confidence=0, nms=1)
    assert (model.family, len(ours)) == ("keypoint-rcnn", 3)
    np.testing.assert_allclose(ours.boxes_xyxy, theirs["boxes"], atol=0.1)
    np.testing.assert_allclose(ours.keypoints[..., :2], theirs["keypoints"][..., :2], atol=1.5)
    np.testing.assert_allclose(
        ours.keypoints[..., 2], theirs["keypoints_scores"].sigmoid(), atol=1e-3
    )


def test_resnet18_gives_features(resnet):
    assert resnet.check.passed
    assert load_model("resnet18")(known_photo()).shape == (512,)

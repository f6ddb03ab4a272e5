import json

import numpy as np
import onnx
import pytest

from framegauge.core import FramegaugeError, load_model
from framegauge.core.models.graphs import walking
from framegauge.core.models.graphs.builder import GraphBuilder, port
from framegauge.core.models.network import Network
from framegauge.core.models.options import Thresholds
from framegauge.core.models.runtime import Runtime
from framegauge.core.models.store.resolve import add_model
from framegauge.core.models.tasks.pose import blazepose as blazepose_family
from framegauge.core.models.tasks.pose.people import People, Proposals
from framegauge.core.models.tasks.table import recognise

from clips import shared
from toy_models import (
    CONFIDENCES,
    ONE_STAGE,
    SIZE,
    encoder_model,
    marked,
    marker_model,
    saved,
    top_down_model,
)


def adapted(graph):
    network = Network(graph.SerializeToString(), Runtime())
    return recognise(network)({"main": network})


@pytest.mark.parametrize("name", ONE_STAGE)
@pytest.mark.parametrize(("size_wh", "xy"), [((640, 200), (400, 150)), ((90, 300), (20, 70))])
def test_one_stage_families_find_the_marker(name, size_wh, xy):
    model, pixel = adapted(marker_model(name)), max(size_wh) / SIZE
    people = model(marked(size_wh, xy))
    assert (model.family, len(people)) == (ONE_STAGE[name][0], 1)
    steps = np.column_stack([pixel * np.arange(17), np.zeros(17)])
    assert np.abs(people.keypoints[0, :, :2] - xy - steps).max() < 1.2 * pixel
    assert people.keypoints[0, :, 2] == pytest.approx(CONFIDENCES, abs=1e-4)
    assert people.scores[0] == pytest.approx(
        CONFIDENCES.mean() if name == "movenet" else 0.9, abs=1e-4
    )
    if name != "movenet" and size_wh[0] > 100:
        box = np.tile(xy, 2) + pixel * np.array([-10, -20, 10, 20])
        box = box.clip(0, size_wh * 2) if model.family == "yolo" else box
        assert np.abs(people.boxes_xyxy[0] - box).max() < 1.2 * pixel
    assert len(model(marked(size_wh, xy)[..., ::-1] // 2)) == 0


@pytest.mark.parametrize("family", ["simcc", "heatmap"])
def test_top_down_families_find_the_marker_in_each_box(family):
    model, image = adapted(top_down_model(family)), marked((600, 400), (130, 90), 8)
    image[300:316, 440:456] = image[90, 130]
    boxes = People.from_rows(
        [[60, 40, 180, 240, 0.8, *[0] * 51], [380, 270, 560, 330, 0.5, *[0] * 51]]
    )
    people = model.infer(image, boxes=boxes)
    assert model.family == family
    assert np.abs(people.keypoints[..., :2] - [[[130, 90]], [[448, 308]]]).max() < 2
    assert people.scores == pytest.approx(np.array([0.8, 0.5]) * CONFIDENCES.mean(), rel=0.05)
    with pytest.raises(FramegaugeError, match="needs boxes"):
        model(image)


@pytest.mark.parametrize("form", ["flat", "batch"])
def test_yolo_nas_reproduces_its_makers_results(cli, form):
    added = cli("models", "add", shared(f"yolonas/{form}.onnx"), "--name", "mine")
    assert (added["family"], added["check"]["passed"]) == ("yolo-nas", False)
    for expected in json.loads(shared("yolonas/expected.json").read_text())["images"]:
        result = cli("pose", shared("yolonas") / expected["file_name"], "--model", "mine")
        for ours, theirs in (("box", "boxes"), ("score", "scores"), ("keypoints", "keypoints")):
            np.testing.assert_allclose(
                [one[ours] for one in result["people"]], expected[theirs], atol=0.01
            )
    assert result["baked"] == {"confidence": 0.15, "nms": 0.2, "candidates": 1000, "people": 10}
    assert "did not pass its self-check" in result["warnings"][0]


def test_a_graph_of_no_known_family_is_refused_with_its_ports(cli, tmp_path):
    path = saved(encoder_model(), tmp_path / "encoder.onnx")
    error = cli("models", "add", path, "--name", "mine", status=2)["error"]
    assert all(
        text in error
        for text in ("encoder.onnx", "image: float32 [batch, 3, 32, 32]", "features: float32")
    )
    assert (
        "not of the family rtmo"
        in cli("models", "add", path, "--name=mine", "--family=rtmo", status=2)["error"]
    )
    assert (
        cli("models", "add", path, "--name", "mine", "--family", "features")["family"] == "features"
    )
    assert "not poses" in cli("pose", "sample:portrait", "--model", "mine", status=2)["error"]


def as_movenet(card):
    """Trained weights behind another family's ports, wanting 0…1 where that family has 0…255."""
    landmarks, add = onnx.load(card.files["main"]), GraphBuilder("wrap/")
    padded = add(
        "Pad",
        add("Transpose", "frame", perm=[0, 3, 1, 2]),
        [0, 0, 60, 214, 0, 0, 309, 155],
        mode="edge",
    )
    add("Resize", padded, "", "", [1, 3, 256, 256], out="image", mode="linear")
    add.nodes += landmarks.graph.node
    points = add("Gather", add("Reshape", "landmarks", [39, 5]), blazepose_family.COCO_POINTS)
    yx = add(
        "Div",
        add("Sub", add("Mul", add("Gather", points, [1, 0], axis=1), 625 / 256), [60.0, 214.0]),
        256.0,
    )
    joints = add("Concat", yx, add("Sigmoid", add("Gather", points, [3], axis=1)), axis=1)
    add("Reshape", joints, [1, 1, 17, 3], out="out")
    add.constants += landmarks.graph.initializer
    model = add.model([port("frame", [1, 256, 256, 3])], [port("out", [1, 1, 17, 3])])
    walking.set_nodes(model.graph, add.nodes)
    return model


def test_the_self_check_finds_the_scaling_that_a_model_wants(blazepose, tmp_path):
    card = add_model(saved(as_movenet(blazepose), tmp_path / "odd.onnx"), "odd")
    assert (card.family, card.colours, card.check.passed) == ("movenet", ("RGB", "0…1"), True)
    assert "RGB 0…255" in card.check.message
    assert load_model("odd").warnings == []


def rows(*people):
    return People.from_rows([[left, 0, left + 10, 10, score, *[0] * 51] for left, score in people])


@pytest.mark.parametrize(
    ("people", "thresholds", "kept"),
    [
        ([], {}, []),
        ([(0, 0.1), (20, 0.15), (40, np.nan)], {}, [20]),
        ([(0, 0.5), (5, 0.9), (12, 0.4)], {}, [5, 12]),  # overlaps of 1/3 and 3/17
        ([(0, 0.5), (5, 0.9), (12, 0.4)], {"nms": 0.4}, [5, 0, 12]),
        ([(0, 0.5), (5, 0.9), (12, 0.4)], {"candidates": 2}, [5]),
        ([(0, 0.5), (20, 0.9), (40, 0.7)], {"people": 2}, [20, 40]),
    ],
)
def test_thresholds(people, thresholds, kept):
    proposed = rows(*people)
    chosen = Proposals(proposed, proposed.boxes_xyxy).chosen(Thresholds(**thresholds))
    assert chosen.people.boxes_xyxy[:, 0].tolist() == kept

"""The Pose, Models and Loaders pages hand each other, and get back from a run, all that was set."""

import json
from dataclasses import fields

import numpy as np
import pytest
from toy_detectors import toy_detector

from framegauge.core import choose_variant, kinds, load_model, quantize, sweep
from framegauge.core.base.images import png_of
from framegauge.core.jobs.pose.photo_sets import add_photos
from framegauge.core.models.store import inventory
from framegauge.core.models.store.resolve import add_model, resolve_model
from framegauge.core.runs import control, store
from framegauge.core.sources.library import PREFIX, list_datasets
from framegauge.core.sources.opening import add_path
from framegauge.core.studies.loaders import LoadersRequest, spec
from framegauge.core.studies.precision import QuantizeRequest
from framegauge.pages.parts.common.models import pose_models

from clips import shared, write_images
from forms import app_at, drawn, press, visit, widget
from recordings import echoes, write_aris
from robot_recordings import replay_buffer
from toy_models import encoder_model, marked, marker_model, saved, top_down_model

READING = {"colours": "bgr", "turn": 180, "keys": "action=data/state"}
BRIEF = {"warm_up": 0, "runs": 3, "seconds": 0.2}
MARKED = [marked((400, 300), (x, 100), 5) for x in (90, 110, 130)]


@pytest.fixture
def app(home):
    with app_at("127.0.0.1") as app:
        yield app


@pytest.fixture
def models(tmp_path):
    add_model(saved(marker_model("rtmo"), tmp_path / "finder.onnx"))
    add_model(saved(top_down_model("heatmap"), tmp_path / "top.onnx"))
    add_model(saved(encoder_model(), tmp_path / "small.onnx"), "", "features")


@pytest.fixture
def labelled(tmp_path):
    """Two marked photos, and their labels."""
    person = {"category_id": 1, "bbox": [50, 40, 100, 160], "keypoints": [90, 100, 2] * 17}
    labels = {
        "images": [{"id": n, "file_name": f"frame{n}.png"} for n in range(2)],
        "annotations": [{"image_id": n, **person} for n in range(2)],
    }
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    return write_images(tmp_path / "photos", MARKED[:2]), tmp_path / "labels.json"


def follow(app, label, page):
    """Presses a button that leads to that page, where AppTest does not stay by itself."""
    text = press(app, label)
    assert app.title[0].value.lower() == page
    app.switch_page(f"pages/{page}.py")
    return text


def launched(app):
    """The run that the form launches."""
    before = len(store.list_runs())
    press(app, "Run")
    assert len(store.list_runs()) == before + 1, [one.value for one in app.error]
    return store.list_runs()[0]


def every_quantize_option(tmp_path, labelled):
    yield {
        "model": ["top"],
        "data": labelled[0],
        "precision": "fp16,int8",
        "labels": labelled[1],
        "boxes": "finder",
        "box_layout": "xywh",
        "heatmap_grid": "centre",
        "one_person": True,
        "calibration": write_images(tmp_path / "other", MARKED),
        "calibration_frames": 2,
        "method": "entropy",
        "target": 0.9,
        "frames": "all",
        "provider": "cpu",
        "threads": 3,
        **BRIEF,
    }
    by_path = saved(marker_model("yolo-nas flat"), tmp_path / "by path.onnx")
    robot = {"data": shared("lerobot/v30_video"), "camera": "wrist", "episode": 1}
    yield {"model": [by_path], "row_layout": "image-box-score", "start": 2, "frames": 6, **robot}
    river = write_aris(tmp_path / "a.aris", echoes(5, 24))
    quantize("small", river, precision="int8", **BRIEF)
    yield {
        "model": ["small"],
        "data": river,
        "view": "polar",
        "batch_size": 2,
        "keep_earlier": True,
        "scheme": "symmetric",
    }
    yield {"model": ["small", "finder"], "data": river, "precision": "fp32"}
    recording = replay_buffer(tmp_path / "a.zarr").path
    yield {"model": ["small"], "data": recording, "precision": "fp32", **READING}


def every_loaders_option(tmp_path, _):
    lists = {"variant": "exact,video", "workers": "3,0", "batch_size": "5", "instances": "3"}
    yield {"source": "generated:64x48", "task": "train", "size": 48, "rounds": 4, **lists}
    robot = {"source": shared("lerobot/v30_video"), "camera": "wrist", "episode": 1}
    yield {"start": 2, "frames": "all", "provider": "CPU", "threads": 3, **robot}
    yield {"source": robot["source"], "train_size": "64x48", "episode": 2, "rounds": 5}
    yield {"source": write_aris(tmp_path / "a.aris", echoes(5, 24)), "view": "polar", "frames": 3}
    yield {"source": replay_buffer(tmp_path / "a.zarr").path, **READING}


@pytest.mark.parametrize(
    ("page", "kind", "cases"),
    [
        ("models", QuantizeRequest, every_quantize_option),
        ("loaders", LoadersRequest, every_loaders_option),
    ],
)
def test_settings_load_back_whole(page, kind, cases, app, models, labelled, tmp_path, monkeypatch):
    monkeypatch.setattr(spec, "_why_no_model", lambda _: "This test needs none.")
    untried = {one.name for one in fields(kind)} - {"accept_licence"}
    for options in cases(tmp_path, labelled):
        untried -= set(options)
        first = kinds.plan(kind(**options))
        control.cancel(run_id := control.launch(first))
        visit(app, page, settings=run_id, run=run_id)
        again = launched(app)
        control.cancel(again.id)
        stored = [json.dumps(one.spec).lower() for one in (again, store.get_run(run_id))]
        stored = [text.replace('"fan"', "null") for text in stored]  # the form names the default
        assert json.loads(stored[0]) == json.loads(stored[1])
    assert untried == set()


def test_pose_hands_a_dataset_to_models_and_back(app, models):
    robot = PREFIX + add_path(str(shared("lerobot/v30_video"))).name
    part = {"camera": "observation.images.wrist", "episode": "1"}
    quantize("small", robot, precision="fp32", frames=1, **BRIEF)  # a verdict that must not show
    visit(app, "pose", dataset=robot, model="top", **part)
    widget(app, "Boxes from").select("finder")
    widget(app, "One person only").set_value(True)
    widget(app, "Heatmap grid").select("centre")
    drawn(app)
    assert "runs top at fp32 and int8 on “v30_video” (camera wrist, episode 1), for one" in follow(
        app, "Should I ship INT8?", "models"
    )
    widget(app, "Precisions").set_value(["fp16"])
    widget(app, "Frames").set_value(1)
    widget(app, "Timed runs").set_value(3)
    run = launched(app)
    request = kinds.results_of(run.id).request
    assert (request.camera, request.episode) == (part["camera"], 1)
    assert (request.boxes, request.one_person, request.heatmap_grid) == ("finder", True, "centre")
    list(control.follow(run.id))

    visit(app, "pose", dataset="sample:tabletop", model="top")
    widget(app, "One person only").set_value(False)
    widget(app, "Heatmap grid").select(None)
    drawn(app)
    visit(app, "models", run=run.id)
    follow(app, "Try it on the Pose page", "pose")
    expected = {"Model": "top", "Precision": "fp16", "One person only": True, "Dataset": robot}
    expected |= {"Camera": part["camera"], "Episode": 1, "Heatmap grid": "centre"}
    assert {label: widget(app, label).value for label in expected} == expected


@pytest.mark.parametrize("source", ["own", "built-in"])
def test_a_single_photo_can_be_measured(source, app, models):
    photos = add_photos(None, [("me.png", png_of(MARKED[0]))])[0]
    for _ in range(2):
        visit(app, "pose", source=source, photos=PREFIX + photos.name, model="finder")
        follow(app, "Should I ship INT8?", "models")
    planned = launched(app).spec
    assert planned["data"]["name"] == {"own": photos.name, "built-in": "two-people.png"}[source]
    assert (planned["data"]["indices"], planned["calibration"]["name"]) == ([0], "sample:portrait")
    assert len(list_datasets()) == 1 + (source == "built-in")


def test_boxes_come_from_labels(app, models, labelled):
    visit(app, "pose", dataset=PREFIX + add_path(str(labelled[0])).name, model="top")
    widget(app, "Boxes from").select("labels")
    assert "no label file was given" in drawn(app)
    widget(app, "COCO keypoint labels").set_value(str(labelled[1]))
    drawn(app)
    assert app.header[0].value.replace("`", "") == "Found 1 person in frame0.png"


def test_a_page_without_the_places_model_or_data_leaves_the_place_alone(app, models, folder):
    dataset = PREFIX + add_path(str(folder)).name
    visit(app, "pose", model="small", dataset=dataset, source="own")
    assert widget(app, "Model").value is None
    visit(app, "loaders")
    widget(app, "Images").select("generated")
    assert "on generated photos" in drawn(app)
    visit(app, "models")
    assert (widget(app, "Models").value, widget(app, "Score on").value) == (["small"], dataset)
    widget(app, "Models").set_value([])
    assert "Choose a model" in drawn(app)


@pytest.mark.filterwarnings("ignore:.*not cleared to ship")
def test_int8_is_replaced_only_when_asked(app, models, folder, frames, tmp_path):
    def answer():
        return load_model("small", "int8")(frames[0])

    quantize("small", folder, precision="int8", **BRIEF)
    earlier, dark = answer(), write_images(tmp_path / "dark", frames // 4)
    visit(app, "models", model="small", dataset=PREFIX + add_path(str(dark)).name)
    widget(app, "Precisions").set_value(["int8"])
    widget(app, "Timed runs").set_value(3)
    assert widget(app, "Replace small's default int8").value is False
    list(control.follow(launched(app).id))
    assert "was calibrated on 4 frames of “dark”" in drawn(app)
    assert np.array_equal(answer(), earlier)
    assert "You chose it as the default" in press(app, "Choose as default")
    assert not np.array_equal(answer(), earlier)
    assert not any(one.label.startswith("Replace") for one in app.checkbox)
    press(app, "Unchoose")
    assert np.array_equal(answer(), earlier)


@pytest.mark.filterwarnings("ignore:.*not cleared to ship")
def test_trying_an_old_run_opens_its_own_variant(app, models, labelled, cli):
    how = {"precision": "int8-plain", "boxes": "finder", "calibration": labelled[0], **BRIEF}
    old = quantize("top", labelled[0], **how)
    new = quantize("top", labelled[0], **how, scheme="symmetric")["variant"][0]
    choose_variant("top", new)
    visit(app, "models", run=old.attrs["run"])
    text, own = follow(app, "Try it on the Pose page", "pose"), old["variant"][0]
    assert (app.query_params["variant"], widget(app, "Variant").value) == (own, own)
    assert f"{own} was calibrated on 2 frames of “photos” in run {old.attrs['run']}" in text
    assert f"{own} is not cleared to ship" in text
    assert load_model("top", "int8-plain", boxes="finder").variant.id == new != own
    posed = cli("pose", labelled[0], "--model=top", "--boxes=finder", f"--variant={own}")
    assert (posed["precision"], posed["variant"]["id"]) == ("int8-plain", own)
    assert posed["variant"]["warning"] in posed["warnings"]
    control.delete(old.attrs["run"])
    assert f"has no variant '{own}'" in drawn(app)
    widget(app, "Precision").select("fp32")
    assert "By top at fp32" in drawn(app)


def test_bench_loads_and_names_a_variant(app, models, folder):
    old = quantize("small", folder, precision="int8", **BRIEF)["variant"][0]
    quantize("small", folder, precision="int8", calibration_frames=1, **BRIEF)
    how = {"codec": "jpeg", "quality": 50, "model_frames": 2}
    run = sweep(folder, model="small", variant=old, **how).attrs["run"]
    visit(app, "bench", run=run, settings=run)
    assert widget(app, "Variant").value == old
    assert launched(app).spec["judging"]["variants"] == {"int8": old}


def test_adding_a_model_asks_before_it_replaces_and_tells_a_failed_check_apart(
    app, models, tmp_path
):
    before = resolve_model("finder").card.fingerprint
    visit(app, "models")
    press(app, "Get or add models")
    widget(app, "Or its path on this machine, or its name on the hub").set_value(
        str(saved(marker_model("yolo-nas flat"), tmp_path / "new.onnx"))
    )
    widget(app, "Name").set_value("Finder")
    drawn(app)
    assert "There is a model called finder" in press(app, "Add this model")
    widget(app, "Replace the model that is already called finder").check()
    drawn(app)
    text = press(app, "Add this model")
    assert "Replaced Finder" in [one.value for one in app.header]
    assert "It can be used, but did not pass" in text
    assert "Failed" not in text
    assert inventory.added_names() == ["Finder", "small", "top"]
    assert resolve_model("Finder").card.fingerprint != before
    assert widget(app, "Models").value == ["Finder"]


def test_a_detector_is_added_with_its_names_and_is_no_pose_model(app, models, tmp_path):
    visit(app, "models")
    press(app, "Get or add models")
    path = saved(toy_detector(free_size=True), tmp_path / "best.onnx")
    widget(app, "Or its path on this machine, or its name on the hub").set_value(str(path))
    widget(app, "Class names").set_value("cod")
    widget(app, "Scaling").set_value("0-1")
    drawn(app)
    assert "has 2 classes, but “Class names” gives 1 name" in press(app, "Add this model")
    widget(app, "Class names").set_value("cod\nsalmon")
    drawn(app)
    assert "As given: scaled 0…1" in press(app, "Add this model").replace("`", "")
    assert load_model("best").class_names == ("cod", "salmon")
    assert widget(app, "Class names").value == ""
    offered = set(pose_models())
    assert "finder" in offered
    assert not offered & {"best", "small", "resnet50", "detr-resnet-50", "dinov2-small"}

"""The forms that write, without a browser."""

import h5py
import numpy as np
import pytest
import yaml
from converted import Converted
from streamlit.testing.v1.element_tree import Widget

from framegauge.core import export_sonar, extract, open_source, transcode
from framegauge.core.jobs.action_lists.download import ADDRESSES
from framegauge.core.runs import control, store
from framegauge.core.sonar.simulation import write_simulation
from framegauge.core.sources.opening import add_path, attach
from framegauge.pages.parts.datasets.tasks import CONVERT

from clips import moving_frames, shared, write_video
from forms import app_at, drawn, press, visit, widget
from robot_recordings import replay_buffer

FOLDER = "Folder to write to"


@pytest.fixture
def app():
    with app_at("127.0.0.1") as opened:
        yield opened


@pytest.fixture
def videos(tmp_path):
    (root := tmp_path / "videos").mkdir()
    write_video(root / "a.avi", moving_frames(3), "mpeg4")
    return root


@pytest.fixture
def banks(tmp_path):
    for name in ("left", "right"):
        write_simulation(tmp_path / f"{name}.aris", 4)
        attach(add_path(str(tmp_path / f"{name}.aris")), labels=str(tmp_path / f"{name}.json"))
    return ["dataset:left.aris", "dataset:right.aris"]


def labels(app):
    return [one.label for one in app if isinstance(one, Widget)]


def finished(app, label):
    """Presses it, and returns the job that it starts."""
    before = len(store.list_runs())
    text = press(app, label)
    assert len(store.list_runs()) == before + 1, text
    return list(control.follow(store.list_runs()[0].id))[-1]


def test_frames_are_replaced_only_when_the_question_is_answered(app, tmp_path):
    add_path(str(root := shared("lerobot/v30_video")))
    out, shown = tmp_path / "out", {"dataset": "dataset:v30_video", "write": "frames"}
    visit(app, "datasets", **shown, episode="1")
    widget(app, FOLDER).set_value(str(out))
    assert "would be deleted" not in press(app, "Save as PNG")
    for episode, answer in (("0", "Leave it"), ("0", "Replace"), ("1", "Write to out-2 instead")):
        visit(app, "datasets", **shown, episode=episode)
        held = len(open_source(out))
        assert f"holds {held} frames" in press(app, "Save as PNG")
        assert len(open_source(out)) == held
        assert "would be deleted" not in press(app, answer)
    lengths = [len(open_source(one)) for one in (out, tmp_path / "out-2")]
    assert lengths == [len(open_source(root, episode=number)) for number in (0, 1)]
    assert widget(app, FOLDER).value == str(tmp_path / "out-2")
    visit(app, "datasets", dataset="sample:tabletop", write="frames")
    assert widget(app, FOLDER).value == ""


def test_an_extraction_is_remembered_and_asked_about(app, videos, tmp_path):
    visit(app, "datasets", task="Prepare action videos", videos=str(videos))
    widget(app, "JPEG quality").set_value(70)
    widget(app, "First number").set_value(0)
    finished(app, "Extract")
    with app_at("127.0.0.1") as again:  # as after a restart
        visit(again, "datasets", task="Prepare action videos")
        assert [one.value for one in again.header] == ["The frames are ready"]
        assert widget(again, "JPEG quality").value == 70
        widget(again, "Size").select("340x256")
        assert "holds 3 frames of 1 video" in press(again, "Extract")
        assert len(store.list_runs()) == 1
        widget(again, "As zips").check()
        assert "would be replaced" not in drawn(again)  # that was of other settings
        widget(again, "As zips").uncheck()
        press(again, "Extract")
        finished(again, "Replace")
        drawn(again)
        press(again, "Find the fastest loader for them")
        assert (again.title[0].value, widget(again, "Images").value) == (
            "Loaders",
            "dataset:videos-frames",
        )
    assert open_source(tmp_path / "videos-frames/a/img_00000.jpg").width == 340


def test_a_folder_that_is_taken_is_never_offered_for_replacing(app, videos, folder):
    visit(app, "datasets", task="Convert a folder", folder=str(videos))
    widget(app, FOLDER).set_value(str(folder))
    assert "already holds frame0.png and 11 more" in press(app, "Write the copy")
    assert "Replace" not in labels(app)
    assert finished(app, "Write to clip-2 instead").spec["out"] == f"{folder}-2"


def test_annotations_are_fetched_and_a_subset_is_listed(app, hub, tmp_path, monkeypatch):
    hub.files["/val.csv"] = b"label,youtube_id,time_start,time_end\nrun,abc,0,1\nrun,xyz,0,1\n"
    monkeypatch.setitem(ADDRESSES, "kinetics400", [f"{hub.address}/val.csv"])
    (root := tmp_path / "videos").mkdir()
    write_video(root / "abc.avi", moving_frames(3), "mpeg4")
    visit(app, "datasets", task="Prepare action videos", videos=str(root))
    widget(app, "Annotations of").select("kinetics400")
    assert "Fetched 1 file" in press(app, "Fetch them")
    press(app, "Write the lists")
    assert ([one.value for one in app.header], len(app.success)) == (
        ["The lists leave clips out"],
        0,
    )
    widget(app, "Classes").set_value(1)
    press(app, "Copy them")
    press(app, "Prepare the subset")
    press(app, "Write the lists")
    assert [one.value for one in app.header] == ["The lists are ready"]
    assert (tmp_path / "videos-tiny-lists/kinetics400_val_list_videos.txt").read_text() == "abc 0\n"


def test_several_recordings_are_exported_and_one_is_held_out(app, banks, tmp_path):
    visit(app, "datasets", dataset=banks[0], write="yolo")
    widget(app, "Recordings").select(banks[1])
    drawn(app)
    widget(app, "Hold out for validation").select(str(tmp_path / "left.aris"))
    finished(app, "Export")
    data = yaml.safe_load((tmp_path / "left-yolo/data.yaml").read_text())
    assert (data["train"], data["val"]) == (["images/right"], ["images/left"])
    assert "Val has 3, of left.aris" in drawn(app)


@pytest.mark.parametrize("kind", ["cameras", "tree", "extract", "sonar"])
def test_a_jobs_settings_come_back_whole(app, kind, videos, tmp_path, request):
    pool = {"out": tmp_path / "out", "workers": 1, "stall_seconds": 77}
    if kind == "cameras":
        add_path(str(root := shared("lerobot/v30_video")))
        own = {"per_camera": "wrist:crf=45", "promised": "wrist:bytes=9000"}
        options = {"camera": "observation.images.wrist", "speed": "ultrafast", "gop": 9} | own
        label, job = "Write the copy", transcode(root, codec="h264", **options, **pool)
    elif kind == "tree":
        options = {"quality": 50, "pix_fmt": "yuv444p", "fps": "12"}
        label, job = "Write the copy", transcode(videos, codec="jpeg", **options, **pool)
    elif kind == "extract":
        options = {"short_side": 32, "flow": "dis", "bound": 5, "zip": True, "quality": 60}
        options |= {"first_number": 0, "img_prefix": "", "flow_x_prefix": "u_"}
        label, job = "Extract", extract(videos, **options, **pool)
    else:
        files = request.getfixturevalue("banks")
        options = {"view": "fan", "quality": 80, "background": 3, "val": "left"}
        label, job = "Export", export_sonar(files, **options, **pool)
    visit(app, "datasets", settings=job.attrs["run"])
    specs = [finished(app, label).spec, job.attrs["spec"]]
    assert specs[0] | {"estimate": None} == specs[1] | {"estimate": None}


def test_a_stored_size_is_explained_and_stays_with_its_dataset(app, videos, tmp_path):
    add_path(str(shared("lerobot/v30_video")))
    shown = {"dataset": "dataset:v30_video", "write": "convert"}
    assert "cannot be undone" not in visit(app, "datasets", **shown)
    widget(app, "Stored size").set_value("large")
    assert "it must be width and height" in drawn(app)
    widget(app, "Stored size").set_value("32x32")
    assert "320×192 becomes 32×32" in drawn(app)
    visit(app, "datasets", task="Convert a folder", folder=str(videos))
    assert widget(app, "Stored size").value == ""
    widget(app, "Stored size").set_value("32")
    widget(app, "Fast decoding").check()
    widget(app, "Training size").set_value("16x16")
    assert "cannot be undone" in drawn(app)
    spec = finished(app, "Write the copy").spec
    assert (spec["encoding"]["size"], spec["encoding"]["fast_decode"]) == ("32", True)
    assert spec["train_size"] == [16, 16]


def test_a_recording_is_converted_once_it_has_a_rate(app, tmp_path):
    written, out = replay_buffer(tmp_path / "a.zarr"), tmp_path / "out"
    visit(app, "datasets", task=CONVERT, folder="sample:tabletop")
    widget(app, "Codec").set_value("jpeg")  # which a LeRobot dataset cannot hold
    drawn(app)
    visit(app, "datasets", task=CONVERT, folder=str(written.path))
    assert "JPEG" not in widget(app, "Codec").options
    widget(app, FOLDER).set_value(str(out))
    widget(app, "Codec").set_value("png")
    assert "was recorded at with “Frame rate”" in press(app, "Write the dataset")
    for label, text in {
        "Frame rate": "12",
        "Task in words": "push",
        "Episodes": "1",
        "Orientation": "180",
    }.items():
        widget(app, label).set_value(text)
    assert finished(app, "Write the dataset").status == "done"
    dataset = Converted(out)
    assert (dataset.info["fps"], dataset.tasks) == (12, ["push"])
    assert np.array_equal(dataset.frames("img"), written.episodes[1].frames["img"][:, ::-1, ::-1])


def test_an_unknown_layout_is_converted_by_its_arrays(app, tmp_path, frames):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["my/eye"], file["moves"] = frames, np.arange(2 * len(frames)).reshape(-1, 2)
    assert "my/eye" in visit(app, "datasets", task=CONVERT, folder=str(path))
    widget(app, "Arrays").set_value("camera=my/eye,action=moves")
    drawn(app)
    widget(app, FOLDER).set_value(str(tmp_path / "out"))
    widget(app, "Frame rate").set_value("5")
    assert finished(app, "Write the dataset").status == "done"
    assert Converted(tmp_path / "out").numbers("action")[1].tolist() == [2, 3]

"""`colours`, `turn`, `keys` and a stated rate: on every kind of source, and by a dataset's name."""

import io
import pickle

import h5py
import numpy as np
import pytest
from PIL import Image

from framegauge.core import FrameDataset, FramegaugeError, open_source
from framegauge.core.pipeline import ImageDataset
from framegauge.core.sources import library
from framegauge.core.sources.opening import add_path, add_upload, state
from framegauge.core.sources.robot.keys import UnknownLayoutError

import robot_recordings
from clips import moving_frames, write_images, write_video
from recordings import echoes, write_aris, write_fisheye
from robots import depth_maps, parquet_of, write_v2

FRAMES = moving_frames(5, 48, 32)


def videos(at):
    (at / "videos").mkdir()
    for name in ("a.mp4", "b.mp4"):
        write_video(at / "videos" / name, FRAMES)
    return at / "videos"


def parquet(at):
    (at / "a.parquet").write_bytes(parquet_of(FRAMES))
    return at / "a.parquet"


def lerobot(at, **options):
    write_v2(at / "arm", [FRAMES, FRAMES[:3]], **options)
    return at / "arm"


SOURCES = {
    "video": lambda at: write_video(at / "a.mp4", FRAMES),
    "videos": videos,
    "images": lambda at: write_images(at / "images", FRAMES),
    "parquet": parquet,
    "lerobot": lerobot,
    "sonar": lambda at: write_aris(at / "a.aris", echoes(4, 24)),
    "zarr": lambda at: robot_recordings.replay_buffer(at / "a.zarr").path,
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_way_of_reading_every_source_obeys(kind, tmp_path):
    path = SOURCES[kind](tmp_path)
    stored = open_source(path, start=1)[:]
    for options, wanted in (
        ({"colours": "BGR"}, stored[..., ::-1]),
        ({"turn": "180"}, stored[:, ::-1, ::-1]),
        ({"colours": "bgr", "turn": 180}, stored[:, ::-1, ::-1, ::-1]),
    ):
        source = pickle.loads(pickle.dumps(open_source(path, start=1, **options)))
        assert np.array_equal(source.read([2, 0, 2]), wanted[[2, 0, 2]])
        assert np.array_equal(source[1:], wanted[1:])
        assert np.array_equal(source[-1], wanted[-1])
        assert np.array_equal(list(source), wanted)
        assert source.read([]).shape == (0, *wanted.shape[1:])
        assert (source.samples([0]), source.ffmpeg_inputs(30)) == (None, None)
        assert np.array_equal(FrameDataset(path, **options)[1]["frames"][0], wanted[0])
        opened = FrameDataset(open_source(path, start=1), **options)
        assert np.array_equal(opened[0]["frames"][0], wanted[0])
        assert np.array_equal(ImageDataset(path, np.array, **options)[1][0], wanted[0])


def test_depth_is_turned_and_has_no_colour_order(tmp_path):
    maps = depth_maps(2)
    source = open_source(write_images(tmp_path / "depth", maps), colours="bgr", turn=180)
    assert np.array_equal(source.depth(1), maps[1][::-1, ::-1])
    assert source.describe()["colours"] == "rgb"


@pytest.mark.parametrize("view", ["fan", "polar"])
def test_a_sonar_recordings_boxes_turn_with_it(view, tmp_path):
    path = write_aris(tmp_path / "a.aris", echoes(4, 24))
    labels = write_fisheye(tmp_path / "fish.json", "a.aris", 0, 4, {0: [[0.4, 0.2, 0.5, 0.4]]})
    plain, turned = (open_source(path, labels=labels, view=view, turn=turn) for turn in (0, 180))
    ((left, top, right, bottom),), width, height = plain.boxes(0), plain.width, plain.height
    assert turned.boxes(0).tolist() == [
        [width - right, height - bottom, width - left, height - top]
    ]


def test_the_layout_holds_until_it_is_overridden(cli, tmp_path):
    written = robot_recordings.libero(tmp_path / "bowl.hdf5")
    with h5py.File(written.path) as file:
        stored = file["data/demo_0/obs/agentview_rgb"][0]
    facts = cli("inspect", written.path)
    assert [facts[key] for key in ("format", "colours", "turn")] == ["LIBERO", "rgb", 180]
    assert (facts["action"]["count"], facts["state"]["count"]) == (7, 8)
    assert facts["task"] == "put the bowl on the plate"
    for flags, wanted in (([], stored[::-1, ::-1]), (["--turn=0"], stored)):
        cli("frames", written.path, "--index=0", "--out", tmp_path / "out", "--replace", *flags)
        assert np.array_equal(Image.open(tmp_path / "out" / "000000.png"), wanted)


def test_frames_that_were_saved_otherwise_are_not_mixed_in(cli, folder, tmp_path):
    cli("frames", folder, "--index=0", "--out", out := tmp_path / "out")
    assert (
        "do not mix"
        in cli("frames", folder, "--index=1", "--out", out, "--turn=180")["warnings"][0]
    )
    assert [one.name for one in out.glob("*.png")] == ["000001.png"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colours": "grb"}, "colours is grb; it must be rgb or bgr"),
        ({"turn": 90}, "turn is 90; it must be 0 or 180"),
        ({"keys": " "}, "give text such as"),
        ({"keys": "camera=img"}, "is no robot recording"),
    ],
)
def test_bad_values_are_refused(options, message, folder):
    with pytest.raises(FramegaugeError, match=message):
        open_source(folder, **options)


def test_a_dataset_remembers_and_a_flag_overrides(home, tmp_path):
    written = robot_recordings.replay_buffer(tmp_path / "push.zarr")
    first, dataset = written.frames("img")[0], add_path(str(written.path))
    (record,) = (home / "datasets").glob("*.json")
    record.write_text(record.read_text().replace(', "stated": {}', ""))
    assert "stated" not in record.read_text()
    assert library.list_datasets() == [dataset]  # as earlier releases wrote it
    dataset = state(state(dataset, colours="bgr", fps="12.5"), turn=180)
    with pytest.raises(FramegaugeError, match="fps is fast"):
        state(dataset, fps="fast")
    source = open_source("dataset:push.zarr")
    assert source.fps == 12.5
    assert np.array_equal(source[0], first[::-1, ::-1, ::-1])
    assert np.array_equal(open_source("dataset:push.zarr", colours="rgb", turn=0)[0], first)
    assert np.array_equal(open_source(written.path)[0], first)
    assert state(dataset, colours="rgb", turn=0, fps=None).stated == {}


def test_an_upload_in_an_unknown_layout_is_added_with_its_keys(home):
    with h5py.File(content := io.BytesIO(), "w") as file:
        file["eye"], file["push"], file["ends"] = FRAMES, np.ones((5, 2)), [2, 5]
    with pytest.raises(UnknownLayoutError, match=r"^own\.h5 ") as refusal:
        add_upload([("own.h5", content)])
    assert {one.path for one in refusal.value.arrays} == {"eye", "push", "ends"}
    assert list((home / "uploads").iterdir()) == []
    add_upload([("own.h5", content)], "camera=eye,action=push,episode_ends=ends")
    assert np.array_equal(open_source("own.h5", episode=1)[:], FRAMES[2:])

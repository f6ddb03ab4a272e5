import io
import os
import shutil
import zipfile

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

from framegauge.core import FramegaugeError, extract, open_source
from framegauge.core.base.workspace import disk_bytes
from framegauge.core.jobs.extract import Recipe
from framegauge.core.jobs.extract.flow import flow_method, stored, warping_error
from framegauge.core.jobs.extract.pictures import extract_clip

from clips import decoded_in_order, ffmpeg, moving_frames, shared, write_video


def counts(result):
    return [result[key] for key in ("done", "skipped", "failed")]


def pictures(folder, pattern="img_*"):
    return np.stack([Image.open(path) for path in sorted(folder.glob(pattern))])


@pytest.fixture
def tree(tmp_path, frames):
    for name in ("run/é.take.1.MP4", "jump/a.avi", "loose.mkv"):
        (tmp_path / "videos" / name).parent.mkdir(parents=True, exist_ok=True)
        write_video(tmp_path / "videos" / name, frames, "mpeg4", b="4M")
    (tmp_path / "videos/run/._é.take.1.MP4").write_text("litter")
    return tmp_path / "videos"


@pytest.mark.processes
def test_a_tree_becomes_frames_and_broken_videos_are_named(cli, tree, tmp_path, frames):
    whole = write_video(tmp_path / "whole.mp4", moving_frames(40))
    ffmpeg("-i", whole, "-c", "copy", "-movflags", "faststart", tree / "cut.mp4")
    os.truncate(tree / "cut.mp4", (tree / "cut.mp4").stat().st_size - 600)
    (tree / "empty.mp4").touch()
    os.mkfifo(tree / "pipe.mp4")
    before, out = sorted(tree.rglob("*")), tmp_path / "out"
    result = cli("extract", tree, "--out", out, "--flow=dis", status=1)
    assert (counts(result), sorted(tree.rglob("*"))) == ([3, 0, 3], before)
    assert {row["item"] for row in result["rows"] if row["error"]} == {"cut", "empty", "pipe"}
    assert {path.name for path in out.iterdir()} == {".framegauge", "run", "jump", "loose"}
    names = [f"img_{n:05d}.jpg" for n in range(1, 13)]
    names += [f"flow_{axis}_{n:05d}.jpg" for axis in "xy" for n in range(1, 12)]
    assert sorted(path.name for path in (out / "run/é.take.1").iterdir()) == sorted(names)
    ours, theirs = pictures(out / "jump/a"), decoded_in_order(tree / "jump/a.avi")
    assert peak_signal_noise_ratio(frames, ours) > peak_signal_noise_ratio(frames, theirs) - 0.5
    # The scene slides a pixel to the left.
    flow = [np.median(pictures(out / "loose", f"flow_{axis}_*")) for axis in "xy"]
    assert flow == pytest.approx([255 * 19 / 40, 127.5], abs=1)


def test_resuming_redoes_exactly_what_is_unfinished_or_changed(tree, tmp_path):
    out = tmp_path / "out"
    extract(tree, out)
    (out / "jump/a/img_00005.jpg").unlink()
    write_video(tree / "loose.mkv", moving_frames(3))
    assert counts(extract(tree, out).attrs) == [2, 1, 0]
    assert (len(pictures(out / "jump/a")), len(pictures(out / "loose"))) == (12, 3)
    changed = extract(tree, out, size="48x32", flow="dis").attrs
    assert (counts(changed), "size was not set" in changed["warnings"][0]) == ([3, 0, 0], True)
    assert pictures(out / "loose").shape == (3, 32, 48, 3)
    with pytest.raises(FramegaugeError, match="would drop"):
        extract(tree, out, size="48x32")


def test_zips_numbering_and_prefixes(tree, tmp_path):
    video, recipe = str(tree / "loose.mkv"), {"flow": "dis", "short_side": 45, "bound": 2}
    extract_clip(video, Recipe(**recipe, zip=True), zipped := tmp_path / "zipped")
    extract_clip(
        video, Recipe(**recipe, first_number=0, img_prefix=""), plain := tmp_path / "plain"
    )
    archives = {path.name: zipfile.ZipFile(path) for path in zipped.iterdir()}
    ends = {name: (one.namelist()[0], one.namelist()[-1]) for name, one in archives.items()}
    assert ends == {
        "img.zip": ("img_00001.jpg", "img_00012.jpg"),
        "flow_x.zip": ("x_00001.jpg", "x_00011.jpg"),
        "flow_y.zip": ("y_00001.jpg", "y_00011.jpg"),
    }
    assert archives["img.zip"].read("img_00001.jpg") == (plain / "00000.jpg").read_bytes()
    flow = Image.open(io.BytesIO(archives["flow_x.zip"].read("x_00001.jpg")))
    assert (flow.mode, flow.size) == ("L", (68, 45))
    assert np.median(flow) == pytest.approx(255 * (2 - 68 / 96) / 4, abs=5)


@pytest.mark.parametrize("size", [None, (101, 77)])
def test_awkward_videos_keep_their_order_colours_and_orientation(tmp_path, size):
    for video in sorted(set(shared("awkward").iterdir()) - {shared("awkward/expected.json")}):
        extract_clip(str(video), Recipe(size=size), tmp_path / video.stem)
        ours, theirs = pictures(tmp_path / video.stem), open_source(video)[:]
        cells = [
            frames[
                :,
                frames.shape[1] // 8 :: frames.shape[1] // 4,
                frames.shape[2] // 8 :: frames.shape[2] // 4,
            ][:, :4, :4]
            for frames in (ours, theirs)
        ]
        assert np.abs(cells[0].astype(int) - cells[1]).max() <= 6, video.name
        assert ours.shape[2:0:-1] == (size or theirs.shape[2:0:-1])


def scene(pan_xy, object_xy):
    picture = data.gravel()[100 - pan_xy[1] :, 100 - pan_xy[0] :][:128, :160].copy()
    x, y = 60 + pan_xy[0] + object_xy[0], 44 + pan_xy[1] + object_xy[1]
    picture[y : y + 40, x : x + 40] = data.grass()[:40, :40]
    return cv2.GaussianBlur(picture, (0, 0), 1)


@pytest.mark.parametrize(
    ("method", "ground", "moving"),
    [("tvl1", (3, -2), (3, 1)), ("dis", (3, -2), (3, 1)), ("warp-tvl1", (0, 0), (0, 3))],
)
def test_flow_finds_a_known_shift_and_warping_removes_the_pan(method, ground, moving):
    first = scene((0, 0), (0, 0))
    flow = flow_method(method)(first, scene((3, -2), (0, 3)))
    assert flow.xy[10:34, 10:150].mean(axis=(0, 1)) == pytest.approx(ground, abs=0.15)
    assert flow.xy[54:74, 70:90].mean(axis=(0, 1)) == pytest.approx(moving, abs=0.25)
    assert warping_error(first, flow) < 2.5 < warping_error(first, flow._replace(xy=-flow.xy - 2))


def test_flow_is_clipped_and_blank_frames_need_no_features():
    assert stored(np.array([-99, -20, -10, 0, 20, 99], "f4"), 20).tolist() == [
        0,
        0,
        64,
        128,
        255,
        255,
    ]
    blank = np.zeros((40, 40), "u1")
    assert not flow_method("warp-tvl1")(blank, blank).xy.any()


@pytest.mark.parametrize("shape", [(32, 32), (32, 700), (700, 33), (40, 300)])
def test_dis_takes_narrow_frames(shape):
    frame = np.random.default_rng(0).integers(256, size=shape, dtype="u1")
    assert np.abs(flow_method("dis")(frame, frame).xy).max() < 0.1


def test_the_estimate_is_near_the_truth(cli, tmp_path):
    options = ["--out", tmp_path / "out", "--short-side=96", "--flow=dis"]
    (root := tmp_path / "videos").mkdir()
    shutil.copy(shared("video/robot_wrist.mp4"), root)
    cost = cli("extract", root, *options, "--dry-run")
    assert not (tmp_path / "out").exists()
    (row,) = cli("extract", root, *options)["rows"]
    assert 0.7 < cost["estimate"]["bytes"] / disk_bytes(tmp_path / "out") < 1.4
    assert 0 < cost["as_video"]["bytes"] < row["bytes"]
    assert [row["method"] for row in cli("flow", root / "robot_wrist.mp4")["rows"]][-1] == "dis"


def test_what_is_refused(tree, tmp_path):
    for settings, cause in (
        ({"size": "340"}, "width and height"),
        ({"size": "0x9"}, "from 16"),
        ({"flow": "raft"}, "no flow method"),
        ({"img_prefix": "../a"}, "prefixes"),
        ({"img_prefix": "flow_x_"}, "must differ"),
    ):
        with pytest.raises(FramegaugeError, match=cause):
            extract(tree, tmp_path / "out", **settings)
    (tmp_path / "none").mkdir()
    for source, out, cause in (
        (tree, tree / "x", "overlaps"),
        (tmp_path / "none", "o", "no videos"),
    ):
        with pytest.raises(FramegaugeError, match=cause):
            extract(source, tmp_path / out)
    for name, cause in (("run.mp4", "where other clips"), ("loose.avi", "both become")):
        (tree / name).touch()
        with pytest.raises(FramegaugeError, match=cause):
            extract(tree, tmp_path / "out")


def test_resume_retries_failures_and_keeps_what_the_user_added(cli, tree, tmp_path):
    (tree / "late.mp4").touch()
    first = extract(tree, out := tmp_path / "out").attrs
    write_video(tree / "late.mp4", moving_frames(3))
    (out / "loose/notes.txt").write_text("mine")
    result = cli("runs", "resume", first["run"])
    assert (counts(result), "changes that this job" in result["warnings"][0]) == ([4, 0, 0], True)
    assert next(out.glob(".framegauge/replaced/*/loose/notes.txt")).read_text() == "mine"

"""Robot recordings, and sources that are swapped or turned, in every study."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from framegauge.core import (
    FramegaugeError,
    loaders,
    open_source,
    pose,
    quantize,
    recommend,
    sweep,
)
from framegauge.core.kinds import results_of
from framegauge.core.models.store.resolve import add_model
from framegauge.core.sources.opening import add_path, state
from framegauge.core.studies.compression.measure.reference import originals_of
from framegauge.core.studies.loaders import spec as loaders_spec
from framegauge.core.video.stored import open_encoding

import robot_recordings as write
from clips import shared, write_images, write_video
from toy_models import encoder_model, marker_model, saved


@pytest.fixture
def libero(tmp_path):
    return write.libero(tmp_path / "bowl.hdf5")


@pytest.fixture
def push(tmp_path):
    return write.replay_buffer(tmp_path / "push.zarr")


def test_a_sweep_stores_and_scores_the_upright_frames(libero):
    (path,) = sweep(libero.path, codec="png", camera="eye_in_hand_rgb", episode=1)["path"]
    assert np.array_equal(
        open_encoding(Path(path))[:], libero.episodes[1].frames["eye_in_hand_rgb"]
    )


def test_a_video_that_is_turned_is_not_encoded_from_its_own_samples(cli, frames, tmp_path):
    video = write_video(tmp_path / "clip.mp4", frames)
    wanted = open_source(video)[:][:, ::-1, ::-1, ::-1]
    options = {"codec": "h264", "gop": 2, "pix_fmt": "yuv420p", "colours": "bgr", "turn": 180}
    (row,) = sweep(video, crf=10, **options).itertuples()
    assert np.array_equal(open_encoding(originals_of(Path(row.path)))[:], wanted)
    assert np.abs(open_encoding(Path(row.path))[:] - wanted.astype(int)).mean() < 3
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    advice = cli("recommend", video, "--min-psnr=33", *flags)
    assert "ffmpeg " not in json.dumps(advice)
    cli(*shlex.split(advice["command"])[1:], cwd=tmp_path)
    (written,) = tmp_path.glob("clip-*/*.mp4")
    assert np.abs(open_source(written)[:] - wanted.astype(int)).mean() < 6


def test_a_missing_rate_is_told_of_where_it_changes_the_result(push):
    def swept(codec, **rate):
        table = sweep(push.path, codec=codec, crf=30, gop=2, **rate)
        notes = results_of(table.attrs["run"]).warnings
        return table["bytes"][0], any("states no frame rate" in note for note in notes)

    (assumed, is_told), (slow, is_told_again) = swept("h264"), swept("h264", fps=5)
    assert (assumed < slow, is_told, is_told_again) == (True, True, False)
    assert swept("vp9")[1] is False


def test_a_recommendation_covers_the_cameras_of_real_rlds():
    options = {"codec": "h264", "gop": 2, "pix_fmt": "yuv420p", "min_psnr": 30, "fps": 5}
    table = recommend(shared("robots/bridge_dataset"), **options)
    assert results_of(table.attrs["run"]).spec.cameras == ("image_0", "image_1", "image_2")


def test_precisions_are_scored_and_calibrated_on_frames_as_they_are_read(push, libero, tmp_path):
    model = add_model(saved(encoder_model(), tmp_path / "small.onnx"), "small", "features").name
    options = {"precision": "int8-plain", "warm_up": 0, "runs": 1}

    def fingerprints(data, calibration, **reading):
        run = quantize(model, data, calibration=calibration, **options, **reading).attrs["run"]
        return [one["fingerprint"] for one in results_of(run).sources.values()]

    scored = write_images(tmp_path / "scored", libero.frames("agentview_rgb")[..., ::-1])
    used = write_images(tmp_path / "used", push.frames("img")[..., ::-1])
    assert fingerprints(libero.path, push.path, colours="bgr") == fingerprints(scored, used)


@pytest.mark.parametrize("kind", ["recording", "images"])
def test_the_loaders_code_reads_the_source_as_the_run_did(kind, push, tmp_path, monkeypatch):
    monkeypatch.setattr(loaders_spec, "_why_no_model", lambda _: "This test needs none.")
    frames = push.frames("img")
    path = push.path if kind == "recording" else write_images(tmp_path / "images", frames)
    name = state(add_path(str(path)), turn=180).name
    brief = {"workers": 0, "batch_size": 4, "rounds": 3, "size": 16}
    table = loaders(name, variant="video", **brief)
    results = results_of(table.attrs["run"])
    copy = np.asarray(Image.open(results.run.folder / "images" / "000000.jpg"))
    assert np.abs(copy - frames[0, ::-1, ::-1].astype(int)).mean() < 3
    # It is scored against the frames, which those copies only resemble.
    pngs = write_images(tmp_path / "pngs", frames[:, ::-1, ::-1])
    assert table["mean_error"][0] == loaders(pngs, variant="fast-uint8", **brief)["mean_error"][0]
    exec(results.code_of(results.rows[0]), names := {"__name__": "script"})
    assert np.array_equal(names["dataset"].source[0], frames[0, ::-1, ::-1])


def test_tracking_asks_for_a_rate_and_times_go_by_it(push, tmp_path):
    model = saved(marker_model("yolo"), tmp_path / "finder.onnx")
    for video in (False, True):
        with pytest.raises(FramegaugeError, match=r"push.zarr states no frame rate.*--fps"):
            pose(push.path, model=model, video=video)
    people = pose(push.path, model=model, fps=4, episode=1)
    assert people["frame"].max() > 0
    assert (people["seconds"] == people["frame"] / 4).all()


def test_labels_of_places_are_not_laid_on_turned_pictures(folder, tmp_path):
    model = saved(marker_model("yolo"), tmp_path / "finder.onnx")
    images = [{"id": 0, "file_name": "frame0.png", "width": 96, "height": 64}]
    person = {"id": 1, "image_id": 0, "category_id": 1, "bbox": [1, 1, 9, 9], "area": 81}
    person |= {"iscrowd": 0, "num_keypoints": 17, "keypoints": [5, 5, 2] * 17}
    coco = {"images": images, "annotations": [person], "categories": [{"id": 1, "name": "person"}]}
    (labels := tmp_path / "coco.json").write_text(json.dumps(coco))
    options = {"model": model, "labels": labels, "frames": 1, "turn": 180}
    for study in (pose, sweep, lambda data, **rest: quantize(data=data, precision="fp32", **rest)):
        with pytest.raises(FramegaugeError, match="so it is not used with --turn"):
            study(folder, **options)

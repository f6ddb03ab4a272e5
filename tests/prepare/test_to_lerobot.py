"""`transcode --to lerobot`. tests/beside/lerobot_converted_checks.py has the real LeRobot."""

import json
import shlex
from itertools import chain

import av
import h5py
import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest
from converted import Converted, assert_statistics_of
from hypothesis import given, settings
from hypothesis import strategies as st

from framegauge.core import (
    FramegaugeError,
    extract,
    kinds,
    open_source,
    recommend,
    sweep,
    transcode,
)
from framegauge.core.jobs.transcode import (
    TranscodeRequest,
    job,
    plan,
    recording,
    recording_clip,
    recording_data,
    recording_meta,
)
from framegauge.core.runs import control, store
from framegauge.core.sources.lerobot import sharing
from framegauge.core.sources.opening import add_path, state
from framegauge.core.sources.robot.source import RobotSource

import faults
import robot_recordings as writers
from clips import moving_frames, shared, write_images, write_video
from robot_recordings import episodes
from robots import contents

FINE = {"pix_fmt": "yuv444p", "crf": 4, "speed": "veryfast"}


@pytest.fixture
def small_files(monkeypatch):
    monkeypatch.setattr(sharing, "_FEWEST_FRAMES", 10)


def converted(path, out, codec="h264", **options):
    fine = FINE if codec == "h264" else {}
    result = transcode(path, out, codec, to="lerobot", **fine | options)
    assert (result.attrs["status"], result.attrs["failed"]) == ("done", 0)
    return Converted(out), result


def notes_of(result):
    return " ".join(kinds.results_of(result.attrs["run"]).warnings)


def published(folder):
    return {path: data for path, data in contents(folder).items() if path.parts[0] != ".framegauge"}


LAYOUTS = {
    "aloha": (lambda folder: writers.aloha(folder / "a"), None, 50),
    "compressed": (lambda folder: writers.aloha(folder / "a", compress=True), None, 50),
    "robomimic": (lambda folder: writers.robomimic(folder / "a.hdf5"), None, 20),
    "libero": (lambda folder: writers.libero(folder / "a.hdf5"), None, 20),
    "zarr": (lambda folder: writers.replay_buffer(folder / "a.zarr"), "30000/1001", 30000 / 1001),
    "rlds": (lambda folder: writers.rlds(folder / "a"), 5, 5),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_comes_through(layout, tmp_path, small_files):
    write, given_fps, fps = LAYOUTS[layout]
    written = write(tmp_path)
    before = contents(tmp_path)
    dataset, result = converted(written.path, tmp_path / "out", fps=given_fps)
    dataset.assert_holds(written.episodes)
    dataset.assert_statistics(lambda camera: open_source(written.path, camera=camera)[:])
    assert (dataset.info["fps"], type(dataset.info["fps"])) == (fps, type(fps))
    assert {"action", "observation.state"} <= dataset.info["features"].keys()
    has_task = layout in ("libero", "rlds")
    tasks = [one.task if has_task else "" for one in written.episodes]
    assert [line["tasks"] for line in dataset.lines] == [[task] for task in tasks]
    of_rows = [dataset.tasks[index] for index in dataset.numbers("task_index")[:, 0]]
    assert of_rows == np.repeat(tasks, [6, 4, 5]).tolist()
    assert ("names no task" in notes_of(result)) != has_task
    with open_source(written.path) as source:
        assert sorted(map(len, source.clips())) == sorted(set(result["frames"])) == [5, 10]
    assert before.items() <= contents(tmp_path).items()


@pytest.mark.parametrize("codec", ["h264", "hevc", "av1", "vp9"])
@pytest.mark.parametrize("gop", [2, 10])
def test_each_episode_begins_with_a_keyframe(codec, gop, tmp_path):
    written = writers.aloha(tmp_path / "a", episodes(["top"], (7, 13, 1, 4), (64, 96)))
    dataset, result = converted(written.path, tmp_path / "out", codec, gop=gop, crf=10)
    dataset.assert_holds(written.episodes, most_error=4)
    with av.open(result["path"][0]) as container:
        packets = [one for one in container.demux() if one.is_keyframe]
        keyframes = [round(one.pts * one.time_base * 50) for one in packets]
    assert {0, 7, 20, 21} <= set(keyframes)
    assert np.diff([*keyframes, 25]).max() <= gop


@pytest.mark.parametrize("dtype", ["f8", ">f4", "f2", "i8", "u1"])
def test_numbers_keep_their_type_and_every_bit(dtype, tmp_path, monkeypatch):
    monkeypatch.setattr(recording_meta, "_MOST_VALUES", 30)  # two columns at a time
    made = episodes(["top"], columns=(5, 2), size_hw=(16, 16))
    made = [one._replace(action=(one.action * 200).astype(dtype)) for one in made]
    made = [one._replace(state=one.state[:, :1].copy()) for one in made]
    made[0].state[2] = made[1].state[0] = np.nan
    if dtype == "i8":
        made[0].action[0, 0] = 2**62 + 1
    dataset, result = converted(writers.aloha(tmp_path / "a", made).path, tmp_path / "out", "png")
    native = np.dtype(dtype).newbyteorder("=")
    dataset.assert_holds([one._replace(action=one.action.astype(native)) for one in made], 0)
    dataset.assert_statistics()
    assert dataset.rows["observation.state"].null_count == 0
    assert "observation.state has 2 values of NaN" in notes_of(result)


def test_images_and_video_stand_side_by_side_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(recording_data, "_GROUP_BYTES", 1500)
    monkeypatch.setattr(recording, "_IMAGE_PIXELS", 2 * 10 * 48 * 64)
    monkeypatch.setattr(recording_meta, "_CHUNK_FILES", 1)
    written = writers.aloha(tmp_path / "a", episodes(["a", "b", "c"]))
    promised = {name: {"psnr": 100, "bytes": 1} for name in "ab"}
    options = {"per_camera": "a:codec=png,b:codec=png", "promised": promised}
    dataset, result = converted(written.path, out := tmp_path / "out", **options)
    dataset.assert_holds(written.episodes)
    dataset.assert_statistics(written.frames)
    assert pq.read_metadata(out / "data/chunk-001/file-000.parquet").num_row_groups > 1
    delivered = {one["camera"]: one for one in result.attrs["delivered"]}
    for camera in "ab":
        assert np.array_equal(dataset.frames(camera), written.frames(camera))
        files = dataset.rows[f"observation.images.{camera}"].to_pylist()
        assert delivered[camera]["bytes"] == sum(len(one["bytes"]) for one in files)
        assert (delivered[camera]["psnr"], delivered[camera]["frames"]) == (100, 15)
    assert 35 < delivered["c"]["psnr"] < 100
    assert np.array_equal(open_source(out, camera="b")[:], written.frames("b"))


@pytest.mark.parametrize("change", [{"size": "32x24"}, {"pix_fmt": "gray"}])
def test_statistics_are_of_the_output_if_more_than_compression_changes_it(tmp_path, change):
    dataset, _ = converted(writers.aloha(tmp_path / "a").path, tmp_path / "out", **change)
    dataset.assert_statistics()


def test_scoring_an_output_again_keeps_its_statistics(tmp_path):
    written = writers.aloha(tmp_path / "a", episodes(["top"], lengths=(50, 40)))
    _, first = converted(written.path, tmp_path / "out")
    dataset, again = converted(written.path, tmp_path / "out", promised={"top": {"psnr": 30}})
    assert first["scored_frames"][0] < again["scored_frames"][0]
    dataset.assert_statistics(written.frames)


def test_it_is_narrowed_and_resized(cli, tmp_path):
    written = writers.robomimic(tmp_path / "a.hdf5")
    command = ["transcode", written.path, "--to=lerobot", "--out", out := tmp_path / "out"]
    command += ["--codec=png", "--episode=2,1", "--camera=agentview_image", "--size=32x20"]
    estimate = cli(*command, "--dry-run")["estimate"]
    assert (estimate["amount"], out.exists()) == ("2 episodes × 1 camera", False)
    notes = " ".join(cli(*command, "--task", "lift it")["warnings"])
    assert "so 1 becomes 0" in notes
    assert "without robot0_eye_in_hand_image" in notes
    dataset = Converted(out)
    dataset.assert_holds([one._replace(frames={}) for one in written.episodes[1:]])
    dataset.assert_statistics()
    (feature,) = (one for key, one in dataset.info["features"].items() if "images" in key)
    assert (feature["shape"], dataset.tasks) == ([20, 32, 3], ["lift it"])
    assert dataset.frames("agentview_image").shape == (9, 20, 32, 3)


def test_only_a_recording_of_many_pixels_gets_an_estimate_unasked(tmp_path, monkeypatch):
    request = partial_request(writers.aloha(tmp_path / "a").path, tmp_path / "out")("lerobot")
    monkeypatch.setattr(plan, "WORTH_AN_ESTIMATE_BYTES", 1)
    monkeypatch.setattr(plan, "VIDEO_PIXELS", pixels := 2 * 15 * 48 * 64)
    assert job.plan(request).estimate is None
    monkeypatch.setattr(plan, "VIDEO_PIXELS", pixels - 1)
    assert job.plan(request).estimate.amount == "3 episodes × 2 cameras"


def test_a_recording_without_actions_says_so(tmp_path):
    written = writers.umi(tmp_path / "a.zarr.zip", lossless=True)
    dataset, result = converted(written.path, tmp_path / "out", fps=60)
    dataset.assert_holds(written.episodes)
    assert "action" not in dataset.rows.column_names
    assert "has no action, so the dataset has no action" in notes_of(result)


def test_filler_is_left_out_or_marked(tmp_path):
    made = episodes(["image_0", "image_1", "image_2"], dtype=np.float32)
    filler = [(1, "image_1"), *((number, "image_2") for number in range(3))]
    written = writers.rlds(tmp_path / "a", made, filler=filler)
    dataset, result = converted(written.path, tmp_path / "out", fps=5, promised="image_2:psnr=9")
    assert "image_2 is left out" in notes_of(result)
    assert "image_1 is only filler in 1 of 3 episodes" in notes_of(result)
    assert [key for key in dataset.info["features"] if "image" in key] == [
        "observation.images.image_0",
        "observation.images.image_1",
        "has_camera.image_1",
    ]
    has = dataset.numbers("has_camera.image_1")[:, 0]
    assert has.tolist() == [True] * 6 + [False] * 4 + [True] * 5
    stated = dataset.stats["observation.images.image_1"]
    assert_statistics_of(open_source(written.path, camera="image_1")[:][has] / 255, stated)
    with pytest.raises(FramegaugeError, match="only filler, and no pictures, in image_2"):
        converted(written.path, tmp_path / "other", fps=5, camera="image_2")


def test_no_more_than_a_batch_of_frames_is_read_at_once(tmp_path, monkeypatch):
    written, counts = writers.aloha(tmp_path / "a", episodes(["top"], lengths=[40])), []
    read = RobotSource.read
    monkeypatch.setattr(RobotSource, "read", lambda it, at: counts.append(len(at)) or read(it, at))
    monkeypatch.setattr(recording_clip, "_BATCH_BYTES", 4 * 48 * 64 * 3)
    converted(written.path, tmp_path / "out")[0].assert_holds(written.episodes)
    assert (max(counts), sum(counts)) == (4, 40)


def test_only_what_has_changed_is_written_again(tmp_path, small_files):
    made = episodes(["top"], lengths=(6, 4, 5, 3))
    path, out = writers.aloha(tmp_path / "a", made[:3]).path, tmp_path / "out"
    converted(path, out)
    dataset, result = converted(path, out, task="push")
    assert (result.attrs["done"], result.attrs["skipped"], dataset.tasks) == (0, 2, ["push"])
    writers.aloha(path, made[3:], numbers=[3])
    dataset, result = converted(path, out, task="push")
    assert (result.attrs["done"], result.attrs["skipped"]) == (1, 1)
    dataset.assert_holds(made)
    dataset.assert_statistics(writers.Written(path, made).frames)
    others = [{"fps": 9}, {"colours": "bgr"}, {"turn": 180}, {"episode": 0}]
    for other in [*others, {"keys": "camera=observations/images/top", "fps": 50}]:
        with pytest.raises(FramegaugeError, match="another job or settings"):
            converted(path, out, **other)


def test_a_damaged_frame_fails_its_file_and_leaves_no_dataset(tmp_path, small_files):
    path = writers.aloha(tmp_path / "a", episodes(["top"]), compress=True).path
    with h5py.File(path / "episode_2.hdf5", "r+") as file:
        file["observations/images/top"][3] = 7
    result = transcode(path, out := tmp_path / "out", "h264", to="lerobot")
    assert sorted(result["status"]) == ["failed", "ok"]
    assert "episode_2.hdf5" in "".join(result["error"].dropna())
    assert not (out / "meta").exists()


@pytest.mark.processes
def test_a_killed_conversion_goes_on_on_a_cluster(tmp_path):
    made = episodes(["top"], lengths=[510] * 6, size_hw=(16, 32))
    path, out = writers.aloha(tmp_path / "a", made).path, tmp_path / "out"
    options = {"to": "lerobot", **FINE}
    run = control.launch(kinds.plan(TranscodeRequest(path, out, "h264", workers=1, **options)))
    worker = psutil.Process(store.get_run(run).worker_pid)
    while not list(out.glob("videos/*/*/*.mp4")):
        assert worker.status() != psutil.STATUS_ZOMBIE
    worker.kill()
    list(control.follow(run))
    assert not (out / "meta").exists()
    with faults.cluster(tmp_path) as cluster:
        dataset, result = converted(path, out, scheduler=cluster.address)
    assert result.attrs["done"] > 0
    assert result.attrs["done"] + result.attrs["skipped"] == 6
    dataset.assert_holds(made)


def turned_and_swapped(frames):
    return frames[:, ::-1, ::-1, ::-1]


def test_a_named_recording_is_converted_as_it_is_shown(tmp_path):
    written = writers.replay_buffer(tmp_path / "a.zarr")
    state(add_path(str(written.path)), colours="bgr", turn=180, fps=12)
    dataset, _ = converted("dataset:a.zarr", tmp_path / "out", "png")
    assert dataset.info["fps"] == 12
    assert np.array_equal(dataset.frames("img"), turned_and_swapped(written.frames("img")))


@pytest.mark.parametrize("kind", ["video", "tree", "v30_video", "v30_image"])
def test_any_source_is_transcoded_with_its_colours_and_turn(kind, tmp_path):
    out, frames = tmp_path / "out", episodes(["a"])[0].frames["a"]
    (tree := tmp_path / "tree").mkdir()
    source = write_video(tree / "a.mp4", frames, pix_fmt="yuv444p", crf="4")
    pairs = [(source, out / "a.mp4")]
    if kind == "tree":
        source = tree
        pairs.append((write_images(tree / "b", frames), out / "b.mp4"))
    elif kind != "video":
        pairs = [(source := shared(f"lerobot/{kind}"), out)]
    cameras = {"camera": "exterior"} if kind.startswith("v30") else {}
    transcode(source, out, "h264", colours="bgr", turn=180, **FINE, **cameras)
    for old, new in pairs:
        wanted, found = turned_and_swapped(open_source(old)[:]), open_source(new)[:]
        assert np.abs(found.astype(int) - wanted).mean() < 2
    if cameras:
        stated = json.loads((out / "meta/stats.json").read_text())["observation.images.exterior"]
        assert np.ravel(stated["mean"]) == pytest.approx(found.mean((0, 1, 2)) / 255, abs=0.004)


def test_extract_does_not_ignore_what_a_dataset_remembers(tmp_path):
    state(add_path(str(write_video(tmp_path / "a.mp4", moving_frames(3)))), turn=180)
    with pytest.raises(FramegaugeError, match="turned by 180°, and extract takes"):
        extract("dataset:a.mp4", tmp_path / "out")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"to": None}, "Add --to lerobot"),
        ({"to": "rlds"}, "no target 'rlds'"),
        ({"fps": None}, "does not say how many frames a second"),
        ({"codec": "jpeg"}, "cannot hold JPEG"),
        ({"codec": "ffv1"}, "cannot hold FFV1"),
        ({"codec": "hevc", "pix_fmt": "gray12le"}, "img is not depth"),
        ({"size": "33x20"}, "without padding"),
        ({"episode": 3}, "no episode 3"),
        ({"episode": "-1"}, "episode is -1"),
        ({"camera": "wrist"}, "no camera wrist"),
        ({"out": "a.zarr/out"}, "a.zarr"),
    ],
)
def test_bad_input(tmp_path, options, cause):
    path = writers.replay_buffer(tmp_path / "a.zarr").path
    options = {"codec": "h264", "to": "lerobot", "fps": 10, "out": "out"} | options
    with pytest.raises(FramegaugeError, match=cause):
        transcode(path, **options | {"out": (out := tmp_path / options["out"])})
    assert not out.exists()


def test_episodes_whose_numbers_differ_are_refused(tmp_path):
    made = episodes(["top"], lengths=[3]) + episodes(["top"], lengths=[3], columns=(6, 9))
    with pytest.raises(FramegaugeError, match=r"7.*6|6.*7"):
        converted(writers.aloha(tmp_path / "a", made).path, tmp_path / "out")


@pytest.mark.skipif(np.longdouble().itemsize <= 8, reason="There are no wider floats here.")
def test_numbers_wider_than_parquets_are_refused(tmp_path):
    path = writers.aloha(tmp_path / "wide", episodes(["top"], dtype=np.longdouble)).path
    with pytest.raises(FramegaugeError, match=r"state of .*wide is float128.*as float64"):
        converted(path, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_other_sources_take_the_target_only_if_they_are_lerobots(tmp_path, folder):
    for options in ({"to": "lerobot"}, {"episode": 0}, {"task": "a"}, {"keys": "camera=a"}):
        with pytest.raises(FramegaugeError, match="no robot recording"):
            transcode(folder, tmp_path / "out", "h264", **options)
    for name, is_old in (("v21_video", True), ("v30_video", False)):
        request = partial_request(shared(f"lerobot/{name}"), tmp_path / "out")
        plain, spec = kinds.plan(request(None)), kinds.plan(request("lerobot"))
        assert vars(plain.output)["_job"] == vars(spec.output)["_job"]
        assert any("stays v2.1" in note for note in spec.warnings) == is_old


def partial_request(source, out):
    return lambda to: TranscodeRequest(source, out, "h264", to=to)


def followed(cli, command, folder, rate=None):
    words = shlex.split(command.replace("RATE", str(rate)))
    (out,) = (word.removeprefix("--out=") for word in words if word.startswith("--out="))
    return cli(*words[1:], cwd=folder), Converted(folder / out)


def test_a_recommendation_is_delivered_for_all_cameras(cli, tmp_path, small_files):
    written = writers.libero(tmp_path / "a.hdf5")
    search = {"codec": "h264", "gop": 4, "pix_fmt": "yuv444p", "decoder": "framegauge"}
    advice = recommend(written.path, min_psnr=36, turn=0, camera="agentview_rgb", **search)
    done, dataset = followed(cli, advice.attrs["transcode_command"], tmp_path)
    first, second = done["delivered"]
    assert first["psnr"] == pytest.approx(first["promised_psnr"], abs=0.1)
    assert first["bytes"] == pytest.approx(first["promised_bytes"], rel=0.02)
    assert (second["camera"], second["promised_bytes"]) == ("eye_in_hand_rgb", None)
    as_stored = written.frames("agentview_rgb")[:, ::-1, ::-1]
    assert np.abs(dataset.frames("agentview_rgb").astype(int) - as_stored).mean() < 4


@pytest.mark.parametrize(
    ("codec", "rate", "holds"), [("h264", 30, True), ("h264", 5, False), ("av1", 5, True)]
)
def test_a_sweeps_command_asks_for_the_rate_which_may_void_its_promise(
    cli, tmp_path, codec, rate, holds
):
    made = episodes(["img"], size_hw=(64, 64), dtype=np.float32)
    path = writers.replay_buffer(tmp_path / "a.zarr", made).path
    swept = sweep(path, codec=codec, crf=20, min_psnr=20, decoder="framegauge", pattern="1_frame")
    command = swept.attrs["transcode_command"]
    assert "--fps=RATE" in command
    done, dataset = followed(cli, command, tmp_path, rate)
    ((delivered,), notes) = done["delivered"], " ".join(done["warnings"])
    assert dataset.info["fps"] == rate
    assert ("measured at 30 frames a second" in notes) != holds
    size = pytest.approx(delivered["bytes"], rel=0.08) if holds else None
    assert delivered["promised_bytes"] == size


@settings(derandomize=True, max_examples=60)
@given(st.lists(st.integers(1, 3000), min_size=1, max_size=200), st.integers(1, 3_000_000))
def test_files_hold_every_episode_once_and_stay_when_more_come(lengths, pixels):
    files = sharing.shared_files(lengths, pixels)
    assert list(chain.from_iterable(files)) == list(range(len(lengths)))
    for one in files:
        assert len(one) == 1 or sum(lengths[at] for at in one) * pixels <= sharing.VIDEO_PIXELS
    assert sharing.shared_files([*lengths, 7], pixels)[: len(files) - 1] == files[:-1]

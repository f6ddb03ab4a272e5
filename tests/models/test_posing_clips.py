"""`pose --video`, and the people of a clip without it."""

import csv
import json
import os
import re
import signal
import struct
import subprocess
import sys
import time
from base64 import b64encode
from contextlib import suppress
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
import onnx
import psutil
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from framegauge.core import (
    FramegaugeError,
    choose_variant,
    figures,
    kinds,
    load_run,
    pose,
    quantize,
)
from framegauge.core.base.workspace import timing_lock
from framegauge.core.jobs.pose import PoseRequest, clip_charts, clip_run
from framegauge.core.models.store.resolve import add_model
from framegauge.core.models.tasks.pose import overlay
from framegauge.core.runs import control, store
from framegauge.core.studies.compression import SweepRequest

from browsing import chromium
from clips import ffmpeg, need_ffmpeg, shared, write_images, write_video
from in_process import run_command
from robots import write_v2
from toy_models import SIZE, marked, marker_model, saved

FIRST_AS_PNG = ("-frames:v", 1, "-c:v", "png", "-f", "image2pipe", "-")
AWKWARD = "audio_first.mkv av1.mp4 b_frames.mp4 bt709.mp4 full_range.webm hevc_gop3.mp4"
AWKWARD += " odd_size.webm rotated.mp4 trimmed.mp4 variable_rate.mkv"


@pytest.fixture
def toy(tmp_path):
    return saved(marker_model("yolo"), tmp_path / "toy.onnx")


def x_at(frame):
    return 60 + abs(frame % 200 - 100) * 2


def walk(count, size_wh=(320, 240)):
    return [marked(size_wh, (x_at(frame), 100)) for frame in range(count)]


@pytest.fixture
def clip(tmp_path):
    """Over two chunks."""
    return write_video(tmp_path / "walk.mp4", walk(70), crf="10", g="10", preset="ultrafast")


def probed(path, entries):
    need_ffmpeg()
    command = ["ffprobe", "-v", "error", "-select_streams", "v:0", "-of", "json", "-show_entries"]
    return json.loads(subprocess.check_output([*command, entries, path]))


def times_in(path):
    frames = probed(path, "frame=best_effort_timestamp_time")["frames"]
    times = np.array([float(frame["best_effort_timestamp_time"]) for frame in frames])
    return times - times[0]


def by_ffmpeg(path, width, height):
    scale = ["-vf", f"scale={width}:{height}:flags=area", "-fps_mode", "passthrough"]
    raw = ffmpeg("-i", path, *scale, "-f", "rawvideo", "-pix_fmt", "rgb24", "-")
    return np.frombuffer(raw, np.uint8).reshape(-1, height, width, 3).astype(int)


def table_in(folder):
    with (folder / "people.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_clip_gives_an_mp4_and_keypoints_with_frame_time_and_track(cli, toy, clip, tmp_path):
    out = tmp_path / "out"
    result = cli("pose", clip, "--video", "--model", toy, "--start=3", "--out", out)
    names = ["people.csv", "people.json", "walk-pose.mp4"]
    assert sorted(path.name for path in out.iterdir()) == names
    assert sorted(result["files"]) == [str(out / name) for name in names]
    assert (result["done"], result["failed"], len(result["images"])) == (67, 0, 67)
    assert result["verdict"] == "Followed 1 person in walk.mp4."
    coco = json.loads((out / "people.json").read_text())
    for people in (result["people"], coco, table_in(out)):
        assert [int(one["frame"]) for one in people] == list(range(3, 70))
        assert [float(one["seconds"]) for one in people] == pytest.approx(np.arange(3, 70) / 25)
        assert {int(one["track"]) for one in people} == {1}
    for people in (coco, table_in(out)):
        assert {(one["model"], one["precision"]) for one in people} == {(result["model"], "fp32")}
    noses = [one["keypoints"][0][0] for one in result["people"]]
    assert noses == pytest.approx(list(map(x_at, range(3, 70))), abs=4)
    pictures = by_ffmpeg(out / "walk-pose.mp4", 320, 240)
    assert len(pictures) == 67
    for at in (0, 59, 60, 66):  # on both sides of a join
        box_columns = np.nonzero(np.abs(pictures[at] - overlay._BOX).max(axis=2) < 40)[1]
        assert box_columns.min() == pytest.approx(result["people"][at]["box"][0], abs=3)
    tags = probed(out / "walk-pose.mp4", "format_tags")["format"]["tags"]
    assert tags["comment"] == f"Poses by {result['model']} at fp32"
    assert not list(store.run_folder(result["run"]).rglob("parts"))

    direct = cli("pose", clip, "--model", toy, "--start=3", "--frames=4", "--out", tmp_path / "png")
    assert direct["people"] == result["people"][:4]
    assert table_in(tmp_path / "png") == table_in(out)[:4]
    assert json.loads((tmp_path / "png" / "people.json").read_text()) == coco[:4]
    assert (tmp_path / "png" / "walk-000006-pose.png").exists()


def test_the_run_is_shown_reported_and_loaded_like_any_other(cli, toy, clip, tmp_path):
    rows = pose(clip, video=True, model=toy, smooth=True)
    run = rows.attrs["run"]
    assert rows.equals(load_run(run))
    assert (len(rows), rows["track"].unique().tolist()) == (70, [1])
    assert rows.attrs["clips"][0]["tracks"] == [
        {"number": 1, "first_frame": 0, "last_frame": 69, "frames": 70}
    ]
    printed = run_command(["framegauge", "runs", "show", run]).stdout
    assert printed.startswith("Followed 1 person in walk.mp4.")
    assert len(printed.splitlines()) < 15
    cli("runs", "export", run, "--out", tmp_path / "report.html")
    assert "left_wrist" in (tmp_path / "report.html").read_text(encoding="utf-8")
    results = kinds.results_of(run)
    (posed,) = results.clips
    series = posed.joint_series("left_wrist", 1)
    assert series.x == pytest.approx(rows["left_wrist_x"], abs=1e-3)
    assert figures(run)["left_wrist"].data[0].x == pytest.approx(rows["seconds"].tolist())
    (seconds, (people, tracks)), _ = posed.people(68, 5)
    assert (seconds, tracks) == (pytest.approx(68 / 25), [1])
    assert people.keypoints[0, 0, 0] == pytest.approx(rows["nose_x"][68], abs=1e-3)
    os.truncate(posed.store.folder / "people.bin", 500)
    assert "people.bin is missing or cut off" in cli("runs", "show", run, status=2)["error"]


def test_a_long_line_keeps_its_peaks_and_gaps():
    frames = np.r_[0:30_000, 31_000:50_000]
    x = np.where(frames == 777, 99.0, 1.0)
    line = clip_charts.draw_joint({1: (frames, frames / 30, x, x, x)}, 0.3).data[0].y
    assert (len(line) < 5000, np.nanmax(line), np.isnan(line).sum()) == (True, 99, 1)


@pytest.mark.parametrize("name", AWKWARD.split())
def test_the_mp4_has_the_frames_times_and_colours_that_ffmpeg_reads(toy, name):
    source = shared(f"awkward/{name}")
    video = pose(source, video=True, model=toy, confidence=1).attrs["files"][0]
    (stream,) = probed(video, "stream")["streams"]
    assert (stream["codec_name"], stream["pix_fmt"]) == ("h264", "yuv420p")
    assert (stream["color_range"], stream["color_space"]) == ("tv", "smpte170m")
    assert times_in(video) == pytest.approx(times_in(source), abs=1e-4)
    height, width = np.shape(Image.open(BytesIO(ffmpeg("-i", source, *FIRST_AS_PNG))))[:2]
    assert stream["width"] / stream["height"] == pytest.approx(width / height, abs=0.01)
    theirs, ours = (by_ffmpeg(path, 32, 24) for path in (source, video))
    errors = np.abs(theirs[:, None] - ours).mean(axis=(2, 3, 4))
    assert errors.argmin(axis=0).tolist() == list(range(len(theirs)))
    assert errors.diagonal().max() < 4


def test_chromium_plays_it(toy, tmp_path):
    times = np.cumsum([0, *[1, 1, 4] * 23]).tolist()
    source = write_video(tmp_path / "odd.mkv", walk(70, (321, 241)), "ffv1", "bgr0", times)
    rows = pose(source, video=True, model=toy, out=tmp_path / "out")
    assert rows["seconds"].tolist() == pytest.approx(np.array(times) / 25)
    content, kinds_of_box = (tmp_path / "out" / "odd-pose.mp4").read_bytes(), []
    while content:
        size, kind = struct.unpack(">I4s", content[:8])
        content, kinds_of_box = content[size:], [*kinds_of_box, kind]
    assert kinds_of_box.index(b"moov") < kinds_of_box.index(b"mdat")
    script = """async ([address, seconds]) => {
        const video = Object.assign(document.createElement('video'), {src: address, muted: true});
        const on = name => new Promise((done, fail) => {
            video.addEventListener(name, done, {once: true});
            video.onerror = () => fail(new Error(video.error.message));
        });
        await on('loadeddata');
        video.playbackRate = 8;
        await Promise.all([on('ended'), video.play()]);
        video.currentTime = seconds;
        await on('seeked');
        const pen = new OffscreenCanvas(video.videoWidth, video.videoHeight).getContext('2d');
        pen.drawImage(video, 0, 0);
        const row = y => [...pen.getImageData(0, y, video.videoWidth, 1).data];
        return [video.duration, video.videoWidth, video.videoHeight, row(90), row(230)];
    }"""
    address = (
        "data:video/mp4;base64," + b64encode(Path(rows.attrs["files"][0]).read_bytes()).decode()
    )
    with chromium() as browser:
        found = browser.new_page().evaluate(script, [address, (times[65] + 2) / 25])
    assert found[:3] == [pytest.approx(times[-1] / 25, abs=0.2), 322, 242]
    through_marker, ground = (np.reshape(row, (-1, 4))[:, :3] for row in found[3:])
    assert np.abs(ground - (30, 40, 220)).max() < 6
    red = np.flatnonzero(np.abs(through_marker - (250, 20, 20)).max(axis=1) < 30)
    assert (red.min() + red.max() + 1) / 2 == pytest.approx(x_at(65), abs=1.5)


def test_a_damaged_frame_is_reported_and_the_rest_is_kept(cli, toy, clip, tmp_path):
    packet = probed(clip, "packet=pos,size")["packets"][25]
    with clip.open("r+b") as file:
        file.seek(int(packet["pos"]))
        file.write(bytes(int(packet["size"])))
    result = cli("pose", clip, "--video", "--model", toy, "--out", tmp_path / "out", status=1)
    lost = sorted(set(range(70)) - {one["frame"] for one in result["people"]})
    assert 25 in lost
    assert set(lost) <= set(range(20, 30))
    assert (result["status"], result["failed"]) == ("done", len(lost))
    assert result["errors"][0]["image"] == f"{clip}#{lost[0]}"
    assert result["headline"]["tone"] == "caution"
    assert cli("runs", "list")["runs"][0]["outcome"] == f"done, {len(lost)} frames failed"
    blue = by_ffmpeg(result["files"][0], 32, 24)[..., 2].mean(axis=(1, 2))
    assert (len(blue), np.flatnonzero(blue < 100).tolist()) == (70, lost)
    with pytest.warns(UserWarning, match="could not be used.*walk.mp4"):
        assert len(pose(clip, video=True, model=toy)) == 70 - len(lost)
    only = ["--start", lost[0], "--frames=1"]
    assert "walk.mp4" in cli("pose", clip, "--video", "--model", toy, *only, status=2)["error"]


@pytest.mark.parametrize("video", [True, False])
def test_no_track_goes_on_into_the_next_episode(toy, tmp_path, video):
    robot = write_v2(tmp_path / "robot", [np.stack(walk(3))] * 3)
    rows = pose(robot, video=video, model=toy, start=1)
    assert rows["track"].tolist() == [1, 1, 2, 2, 2, 3, 3, 3]
    assert "Followed 3 tracks" in rows.attrs["headline"]["advice"]
    assert rows["seconds"].tolist() == pytest.approx(np.arange(1, 9) / 25)
    rows = pose(robot, video=video, model=toy, episode=2, out=tmp_path / "out")
    assert rows["frame"].tolist() == [0, 1, 2]
    assert (tmp_path / "out" / "robot-top-episode-2-pose.mp4").exists() == video


def test_each_video_is_a_clip_and_images_are_one(cli, toy, tmp_path):
    for name in "ab":
        (tmp_path / "videos" / name).mkdir(parents=True)
        write_video(tmp_path / "videos" / name / "=x.mp4", walk(3))
    images = write_images(tmp_path / "stills", [*walk(2), marked((200, 400), (90, 100))])
    rows = pose([tmp_path / "videos", images], video=True, model=toy, start=1, out=tmp_path / "out")
    assert rows["clip"].tolist() == [*["a/=x.mp4"] * 2, *["b/=x.mp4"] * 3, *["stills"] * 2]
    assert rows["frame"].tolist() == [1, 2, 0, 1, 2, 1, 2]
    assert rows["nose_x"].iloc[-1] == pytest.approx(90, abs=4)  # in its own pixels
    videos = [Path(file) for file in rows.attrs["files"][:3]]
    assert [one.name for one in videos] == ["=x-pose.mp4", "=x-2-pose.mp4", "stills-pose.mp4"]
    assert [len(times_in(one)) for one in videos] == [2, 3, 2]
    assert any("30 a second is assumed" in text for text in rows.attrs["warnings"])
    assert pose(images, video=True, model=toy, fps=2)["seconds"].tolist() == [0, 0.5, 1]


def test_bad_input_is_refused_before_there_is_a_run(cli, toy, clip, tmp_path):
    images = write_images(tmp_path / "stills", walk(2))
    person = {"image_id": 1, "keypoints": [1, 1, 2] * 17, "bbox": [0, 0, 9, 9]}
    first = {"images": [{"id": 1, "file_name": "frame0.png"}], "annotations": [person]}
    (labels := tmp_path / "labels.json").write_text(json.dumps(first))
    for arguments, message in [
        ([images, "--labels", labels], "frame1.png is not among the images"),
        (sorted(images.iterdir()), "Name their folder"),
        ([images, "--out", images / "out"], "overlaps the source"),
        ([clip, "--out", toy / "out"], "toy.onnx is not a folder"),
        ([clip, "--against-precision=fp16"], "not over a video"),
        ([clip, tmp_path / "absent.mp4"], "absent.mp4 does not exist"),
        ([clip, "--precision=int8"], "has no int8 variant"),
    ]:
        assert message in cli("pose", *arguments, "--video", "--model", toy, status=2)["error"]
    assert store.list_runs() == []
    assert "toy.onnx is not a folder" in cli("pose", clip, "--out", toy, status=2)["error"]


def test_a_clip_that_is_as_full_as_allowed_advises_more_people(blazepose):
    photo = shared("coco/val/000000197388.jpg")
    few = pose(photo, video=True, model="blazepose-full", people=2)
    assert "raise --people" in kinds.results_of(few.attrs["run"]).tip
    more = pose(photo, video=True, model="blazepose-full", people=20)
    assert len(more) > len(few) == 2
    assert "--people" not in kinds.results_of(more.attrs["run"]).tip


def test_frames_that_cannot_be_read_are_not_said_to_be_empty(cli, toy, tmp_path):
    images = write_images(tmp_path / "stills", walk(2))
    for image in images.iterdir():
        image.write_bytes(image.read_bytes()[:100])
    with pytest.raises(FramegaugeError, match=r"frame0\.png"):
        pose(images, video=True, model=toy)
    assert "Nothing could be read in stills" in kinds.results_of(store.list_runs()[0].id).verdict[0]


@pytest.fixture
def stopped(monkeypatch):
    """Starts a run that fails in its second chunk."""

    def start(*arguments, **options):
        def posed(work, index, pixels, real=clip_run._Work._posed):
            if index == 65:
                raise RuntimeError("This is a test.")
            return real(work, index, pixels)

        with monkeypatch.context() as patch:
            patch.setattr(clip_run._Work, "_posed", posed)
            with pytest.raises(RuntimeError):
                pose(*arguments, video=True, **options)
        return store.list_runs()[0].id

    return start


def test_a_changed_source_or_model_is_refused_until_it_is_put_back(cli, toy, stopped, tmp_path):
    images = write_images(tmp_path / "stills", walk(70), "{}.bmp")
    add_model(toy, "mine")
    run = stopped(images, model="mine", out=tmp_path / "out")
    shown = cli("runs", "show", run)
    assert (len(shown["people"]), shown["files"], (tmp_path / "out").exists()) == (60, [], False)
    assert "the first 60 of 70 frames" in shown["verdict"]

    before = (images / "7.bmp").read_bytes()
    (images / "7.bmp").write_bytes(before[:-1] + b"\x01")
    assert "stills has changed" in cli("runs", "resume", run, status=2)["error"]
    (images / "7.bmp").write_bytes(before)
    Image.fromarray(walk(1)[0]).save(images / "70.bmp")
    assert "stills has changed" in cli("runs", "resume", run, status=2)["error"]
    (images / "70.bmp").unlink()
    cli(
        "models",
        "add",
        saved(marker_model("rtmo"), tmp_path / "b.onnx"),
        "--name=mine",
        "--replace",
    )
    assert "The model mine has changed" in cli("runs", "resume", run, status=2)["error"]
    cli("models", "add", toy, "--name=mine", "--replace")

    (tmp_path / "out").write_text("in the way")
    assert "cannot be written" in cli("runs", "resume", run, status=2)["error"]
    (tmp_path / "out").unlink()
    assert len(cli("runs", "resume", run)["people"]) == len(table_in(tmp_path / "out")) == 70


def test_a_source_that_goes_away_stops_the_run_and_fails_no_frame(cli, toy, tmp_path, monkeypatch):
    images = write_images(tmp_path / "stills", walk(3))

    def posed(work, index, pixels, real=clip_run._Work._posed):
        images.rename(tmp_path / "away")
        return real(work, index, pixels)

    with monkeypatch.context() as patch:
        patch.setattr(clip_run._Work, "_posed", posed)
        failed = cli("pose", images, "--video", "--model", toy, status=2)
    assert (failed["status"], failed["failed"]) == ("failed", 0)
    (tmp_path / "away").rename(images)
    assert cli("runs", "resume", failed["run"])["done"] == 3


def test_pycocotools_scores_the_keypoints_of_either_way(toy, tmp_path):
    images = write_images(tmp_path / "stills", walk(3))
    truth = {"info": {}, "images": [], "annotations": [], "categories": [{"id": 1}]}
    for frame in range(3):
        truth["images"].append({"id": 50 - frame, "file_name": f"frame{frame}.png"})
        person = {"id": frame + 1, "image_id": 50 - frame, "category_id": 1, "iscrowd": 0}
        joints = [value for x in x_at(frame) + np.arange(17) * 320 / SIZE for value in (x, 100, 2)]
        person |= {"keypoints": joints, "num_keypoints": 17, "area": 9000, "bbox": [0, 0, 90, 99]}
        truth["annotations"].append(person)
    (labels := tmp_path / "labels.json").write_text(json.dumps(truth))
    other = saved(marker_model("yolo"), tmp_path / "other.onnx")
    for options in ({"video": True}, {"against": add_model(other, "other").name}):
        pose(images, model=toy, labels=labels, out=tmp_path / "out", **options)
        known = COCO(labels)
        scored = COCOeval(known, known.loadRes(str(tmp_path / "out/people.json")), "keypoints")
        scored.evaluate()
        scored.accumulate()
        scored.summarize()
        assert (len(scored.cocoDt.anns), scored.stats[0]) == (3, pytest.approx(1))


def test_the_variant_is_the_one_of_the_launch(cli, toy, tmp_path):
    def variant(frames):
        data = write_images(tmp_path / f"calibration-{frames[0].max()}", frames)
        made = quantize("mine", data, precision="int8-plain", warm_up=0, runs=1)
        choose_variant("mine", made.attrs["run"])
        return made["variant"].dropna().iloc[0]

    graph = onnx.load(toy)  # with a layer in front, which INT8 can calibrate
    for node in graph.graph.node:
        node.input[:] = ["same" if name == "image" else name for name in node.input]
    identity = np.eye(3, dtype=np.float32).reshape(3, 3, 1, 1)
    graph.graph.initializer.append(onnx.numpy_helper.from_array(identity, "identity"))
    graph.graph.node.insert(0, onnx.helper.make_node("Conv", ["image", "identity"], ["same"]))
    add_model(saved(graph, tmp_path / "layered.onnx"), "mine")
    first = variant(walk(6))
    request = PoseRequest(write_images(tmp_path / "s", walk(2)), video=True, model="mine")
    spec = kinds.plan(replace(request, precision="int8-plain", confidence=0))
    assert variant([frame.clip(max=230) for frame in walk(6)]) != first
    result = cli("runs", "resume", control.launch(spec))
    assert result["variant"]["id"] == first
    assert set(load_run(result["run"])["variant"]) == {first}


@pytest.mark.processes
def test_a_killed_run_goes_on_to_the_same_keypoints(cli, blazepose, tmp_path):
    request = PoseRequest(
        shared("video/asl_book.mkv"), video=True, frames=24, smooth=True, one_person=True, threads=1
    )
    spec = kinds.plan(request).model_copy(update={"chunk_frames": 4})
    whole = cli("runs", "resume", control.launch(spec))
    run = control.launch(spec)
    while not store.item_count(run):
        assert store.get_run(run).is_active
        time.sleep(0.002)
    psutil.Process(store.get_run(run).worker_pid).kill()
    assert list(control.follow(run))[-1].status == "interrupted"
    assert 0 < kinds.results_of(run).clips[0].frames_done < 24
    resumed = cli("runs", "resume", run)
    assert len(whole["people"]) == 24
    for ours, theirs in zip(resumed["files"], whole["files"], strict=True):
        assert Path(ours).read_bytes() == Path(theirs).read_bytes(), ours


@pytest.mark.processes
@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_ctrl_c_cancels_and_says_how_to_go_on(program, toy, clip):
    with timing_lock():  # so that it cannot finish first
        process = subprocess.Popen(
            [program, "pose", clip, "--video", "--model", toy],
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # A test runner in the background passes on an ignored Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        while not re.match(r"\d+% ", line := process.stderr.readline()):
            assert line
        process.send_signal(signal.SIGINT)
        _, notes = process.communicate(timeout=60)
    (run,) = store.list_runs()
    assert (process.returncode, run.status) == (1, "cancelled")
    assert f"framegauge runs resume {run.id}" in notes


def test_a_study_does_not_wait_for_a_clip(toy, clip, monkeypatch):
    monkeypatch.setattr(store, "live_worker", lambda *_: True)
    monkeypatch.setattr(control, "live_worker", lambda *_: None)
    posing = PoseRequest(clip, video=True, model=toy)
    runs = [control.launch(kinds.plan(one)) for one in (posing, SweepRequest(clip), posing)]
    assert [store.runs_ahead(store.get_run(run)) for run in runs] == [0, 0, 2]


@pytest.mark.slow
@pytest.mark.processes
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_is_flat_in_the_clips_length(program, toy, tmp_path):
    write_video(tmp_path / "short.mp4", walk(300, (320, 136)), preset="ultrafast")
    ffmpeg("-stream_loop", 11, "-i", tmp_path / "short.mp4", "-c", "copy", tmp_path / "long.mp4")

    def peaks_kb(name):
        """Of the command and of its worker."""
        command = [program, "pose", name, "--video", "--model", toy, "--threads=1", "--json"]
        with (tmp_path / "printed.json").open("w") as printed:
            process = psutil.Popen([*command, "--out=out"], cwd=tmp_path, stdout=printed)
        peaks = {}
        while process.poll() is None:
            with suppress(psutil.Error, OSError):
                for one in (process, *process.children()):
                    status = Path(f"/proc/{one.pid}/status").read_text()
                    for peak in re.findall(r"VmHWM:\s*(\d+)", status):
                        peaks[one.pid] = int(peak)
            time.sleep(0.01)
        return np.array([peaks[process.pid], peaks[store.list_runs()[0].worker_pid]])

    for name in ("short.mp4", "long.mp4"):  # the model is checked, and a video indexed, only once
        pose(tmp_path / name, model=toy, frames=1)
    short, long = peaks_kb("short.mp4"), peaks_kb("long.mp4")
    assert len(json.loads((tmp_path / "printed.json").read_text())["people"]) == 3600
    # The further frames are 430 MB, and their people 10 MB as Python's objects.
    assert (long - short).max() < 4000

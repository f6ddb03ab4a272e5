import json
import resource
import time
from functools import partial
from pathlib import Path

import av
import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest

from framegauge.core import FramegaugeError, kinds, open_source, transcode
from framegauge.core.jobs.runner.rows import ClipRow
from framegauge.core.jobs.transcode import TranscodeRequest
from framegauge.core.jobs.transcode.clip import Clip
from framegauge.core.jobs.transcode.scoring import Scoring, scored
from framegauge.core.kinds import results_of
from framegauge.core.reports.exports import FORMATS, exported
from framegauge.core.runs import control, store
from framegauge.core.video.encoding import Encoding

from clips import moving_frames, shared, write_images, write_video
from reports import table_in
from robots import CAMERA, DEPTH, contents, copy_of, depth_maps, write_v2

QUICKLY = {"codec": "h264", "speed": "ultrafast", "crf": 12}


def counts(result):
    return [result[key] for key in ("done", "skipped", "failed")]


def times_of(path):
    with av.open(str(path)) as container:
        return [frame.time for frame in container.decode(video=0)]


def decoded_codes(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray() for frame in container.decode(video=0)]


def assert_same_pictures(ours, theirs):
    """No frame is nearer to its original's neighbours, unless those are the same picture."""
    ours, theirs = ours[:].astype(np.int16), theirs[:]
    gaps = [np.abs(ours - np.roll(theirs, by, axis=0)).mean(axis=(1, 2, 3)) for by in (0, 1, -1)]
    assert (gaps[0] < np.minimum(*gaps[1:]) + 0.15).all()
    assert gaps[0].max() < 10


@pytest.mark.parametrize(("name", "clips"), [("v21_video", 8), ("v30_video", 5), ("v30_image", 1)])
def test_only_the_pictures_of_a_lerobot_dataset_change(cli, tmp_path, name, clips):
    root, out = copy_of(name, tmp_path), tmp_path / "new set"
    before, options = contents(root), ["--out", out, "--codec=h264", "--gop=10", "--crf=10"]
    estimate = cli("transcode", root, *options, "--dry-run")["estimate"]
    assert not out.exists()
    result = cli("transcode", root, *options)
    assert (counts(result), contents(root)) == ([clips, 0, 0], before)
    assert 0.5 < estimate["bytes"] / sum(map(len, contents(out).values())) < 2
    for path, content in before.items():
        if path.suffix == ".parquet":
            old, new = (pq.read_table(folder / path) for folder in (root, out))
            kept = [
                column for column in old.column_names if not column.startswith("observation.images")
            ]
            assert new.select(kept).equals(old.select(kept))
            assert not any(column.startswith("observation.images") for column in new.column_names)
        elif path.suffix != ".mp4" and path.name != "info.json":
            assert (out / path).read_bytes() == content
    for video in out.rglob("*.mp4"):
        assert np.abs(times_of(video) - np.arange(len(times_of(video))) / 30).max() < 1e-4
    settings = open_source(out).describe()["settings"]
    assert list(settings) == open_source(root).describe()["cameras"] != []
    for camera, setting in settings.items():
        assert setting == "h264 · yuv420p" + " · GOP 10 · CRF 10" * name.startswith("v30")
        for episode in range(4):
            assert_same_pictures(
                *(open_source(one, camera=camera, episode=episode) for one in (out, root))
            )
    assert counts(cli("transcode", root, *options)) == [0, clips, 0]
    for suffix in FORMATS:
        assert len(table_in(exported(results_of(result["run"]), suffix), suffix)) == clips


def test_v2_image_cameras_become_one_video_an_episode(tmp_path):
    root = write_v2(tmp_path / "v2", np.split(moving_frames(15), 3), as_images=True)
    transcode(root, tmp_path / "out", **QUICKLY)
    assert (tmp_path / f"out/videos/chunk-001/{CAMERA}/episode_000002.mp4").exists()
    assert json.loads((tmp_path / "out/meta/info.json").read_text())["total_videos"] == 3
    assert_same_pictures(open_source(tmp_path / "out"), open_source(root))


def test_depth_never_goes_through_colour(tmp_path):
    root = write_v2(tmp_path / "v2", [moving_frames(6)], depths=[depth_maps(6)])
    original = open_source(root, camera=DEPTH).depth(3)
    for name, settings in (
        ("colour", QUICKLY),
        ("depth", {"codec": "hevc", "pix_fmt": "gray12le"}),
    ):
        table = transcode(root, tmp_path / name, **settings)
        assert (len(table), "copied as it is" in table.attrs["warnings"][0]) == (1, True)
        assert np.array_equal(open_source(tmp_path / name, camera=DEPTH).depth(3), original)
    codes = (decoded_codes(next(one.rglob(f"{DEPTH}/*.mp4"))) for one in (root, tmp_path / "depth"))
    assert np.array_equal(*codes)
    folder = write_images(tmp_path / "maps", depth_maps(4))
    assert "would keep 8 bits" in transcode(folder, tmp_path / "a", **QUICKLY)["error"].item()
    path = transcode(folder, tmp_path / "b", "ffv1", pix_fmt="gray16le")["path"].item()
    assert np.array_equal(open_source(path).depth(2), depth_maps(4)[2])


@pytest.fixture
def tree(tmp_path, frames):
    root = tmp_path / "tree"
    write_images(root / "é b" / "take.1", frames[:, :63, :95])
    write_video(
        root / "é b" / "uneven.MKV", frames, times=[0, 1, 2, 5, 6, 9, 10, 11, 12, 20, 21, 22]
    )
    write_video(root / "old.avi", frames, "mpeg4", b="2M")
    (root / "labels.csv").write_text("a,b")
    (root / ".DS_Store").write_text("litter")
    return root


@pytest.mark.processes
def test_a_tree_keeps_its_shape_and_a_broken_clip_costs_only_itself(cli, tree, tmp_path):
    (tree / "broken.mp4").write_text("not a video")
    out, options = tmp_path / "out", ["--codec=h264", "--crf=10", "--workers=2"]
    result = cli("transcode", tree, "--out", out, *options, status=1)
    assert counts(result) == [3, 0, 1]
    assert "broken.mp4 is not a video" in next(
        row["error"] for row in result["rows"] if row["error"]
    )
    written = {path.as_posix() for path in contents(out) if path.parts[0] != ".framegauge"}
    assert written == {"labels.csv", "old.mp4", "é b/take.1.mp4", "é b/uneven.mp4"}
    assert_same_pictures(open_source(out / "é b/take.1.mp4"), open_source(tree / "é b/take.1"))
    assert times_of(out / "é b/uneven.mp4") == pytest.approx(times_of(tree / "é b/uneven.MKV"))
    write_video(tree / "broken.mp4", moving_frames(5))
    write_video(tree / "old.avi", moving_frames(7), "mpeg4")
    assert counts(cli("transcode", tree, "--out", out, *options)) == [2, 2, 0]
    assert len(open_source(out / "old.mp4")) == 7


def test_nothing_is_lost_in_silence(tmp_path, frames):
    root = tmp_path / "tree"
    write_images(root / "alpha", np.dstack([frames[0], frames[0, ..., 0]])[None].repeat(2, axis=0))
    write_images(write_images(root / "mixed", frames[:2]), depth_maps(2), "frame{}.depth.png")
    write_images(root / "holes", depth_maps(2))
    write_images(root / "far", 9 * depth_maps(2))
    write_images(root / "logo", frames[:1])

    def outcomes(out, *settings, **more):
        rows = transcode(root, tmp_path / out, *settings, **more).to_dict("records")
        return {
            Path(row["item"]).stem.removesuffix("-frames"): " ".join(row["notes"])
            if row["status"] == "ok"
            else row["error"]
            for row in rows
        }

    stills, codes = outcomes("a", "png"), outcomes("b", "hevc", pix_fmt="gray12le")
    assert ("transparency" in stills["alpha"], "mixes depth" in stills["mixed"], stills["far"]) == (
        True,
        True,
        "",
    )
    assert "drop its colour" in codes["alpha"]
    assert "codes end at 10,000" in codes["far"]
    assert "no reading becomes 10 mm" in codes["holes"]
    assert (tmp_path / "b/logo/frame0.png").exists()
    write_video(root / "logo.mp4", frames)
    with pytest.raises(FramegaugeError, match=r"logo\.mp4 would become a folder"):
        transcode(root, tmp_path / "c", "png")


def test_linked_folders_are_followed_and_never_written_to(tmp_path):
    root, out = write_v2(tmp_path / "v2", [moving_frames(4)]), tmp_path / "out"
    for name in ("videos", "meta"):
        (root / name).symlink_to((root / name).rename(tmp_path / name))
    with pytest.raises(FramegaugeError, match="overlaps"):
        transcode(root, root / "videos" / "new", **QUICKLY)
    write_images(tmp_path / "extras", moving_frames(1))
    for name in ("left", "right"):
        (root / name).symlink_to(tmp_path / "extras")
    transcode(root, out, **QUICKLY)
    assert len(open_source(out)) == 4
    assert [len(list((out / name).iterdir())) for name in ("left", "right")] == [1, 1]
    write_video(next((tmp_path / "videos").rglob("*.mp4")), moving_frames(5))
    assert counts(transcode(root, out, **QUICKLY).attrs) == [1, 0, 0]
    assert (out / "meta/info.json").exists()


def test_every_awkward_video_comes_through(tmp_path):
    table = transcode(shared("awkward"), tmp_path / "out", **QUICKLY)
    for row in table.itertuples():
        original = open_source(next(shared("awkward").glob(f"{Path(row.item).stem}.*")))
        assert_same_pictures(open_source(row.path), original)
    assert len(table) == 10


def test_stills(tree, tmp_path):
    transcode(tree, tmp_path / "out", "png")
    assert np.array_equal(open_source(tmp_path / "out/old")[:], open_source(tree / "old.avi")[:])


def test_outputs_that_are_refused(tree, tmp_path):
    (tmp_path / "link").symlink_to(tree)
    write_images(tmp_path / "other", moving_frames(1))
    transcode(tree / "old.avi", tmp_path / "taken", **QUICKLY)
    before = contents(tree)
    causes = {
        "tree": "overlaps",
        "link/new": "overlaps",
        ".": "overlaps",
        "other": "already holds",
        "taken": "another job",
        "other/frame0.png/new": "no folder",
    }
    for out, cause in causes.items():
        with pytest.raises(FramegaugeError, match=cause):
            transcode(tree, tmp_path / out, **QUICKLY)
    assert (contents(tree), len(store.list_runs())) == (before, 1)
    write_video(tree / "old.mp4", moving_frames(3))
    with pytest.raises(FramegaugeError, match=r"both become old\.mp4"):
        transcode(tree, tmp_path / "new", **QUICKLY)
    with pytest.raises(FramegaugeError, match="cannot hold JPEG"):
        transcode(shared("lerobot/v30_video"), tmp_path / "new", "jpeg")


@pytest.mark.processes
def test_a_killed_job_leaves_no_process_and_goes_on(cli, tmp_path):
    out = tmp_path / "out"
    run_id = control.launch(
        kinds.plan(TranscodeRequest(shared("lerobot/v21_video"), out, "hevc", workers=2))
    )
    while not store.items_of(run_id, ClipRow):
        time.sleep(0.01)
    worker = psutil.Process(store.get_run(run_id).worker_pid)
    children = worker.children()
    worker.kill()
    assert children
    assert all(child.status() == "zombie" for child in psutil.wait_procs(children, timeout=5)[1])
    finished = {
        Path(row["path"]): Path(row["path"]).stat().st_mtime_ns for row in results_of(run_id).rows
    }
    assert not (out / "meta/info.json").exists()
    result = cli("runs", "resume", run_id)
    assert (result["done"] + result["skipped"], result["failed"]) == (8, 0)
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    assert (len(open_source(out)), list(out.glob(".framegauge/drafts"))) == (133, [])


@pytest.mark.processes
def test_a_full_disk_stops_the_job_which_then_goes_on(cli, tmp_path):
    source, out = (
        write_video(
            tmp_path / "noise.mp4",
            np.random.default_rng(0).integers(256, size=(200, 64, 96, 3), dtype="u1"),
        ),
        tmp_path / "out",
    )
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (400_000, 400_000))
    result = cli("transcode", source, "--out", out, "--codec=ffv1", status=1, preexec_fn=limit)
    assert "no room left" in result["error"]
    assert [path.name for path in out.iterdir()] == [".framegauge"]
    assert counts(cli("runs", "resume", result["run"])) == [1, 0, 0]


def test_verification_notices_lost_frames_and_wrong_pictures(tmp_path, frames):
    path = write_video(tmp_path / "clip.mp4", frames)
    clip = Clip("clip", 12, frames.__getitem__, (96, 64), 25)
    rest = Encoding.of("h264"), path, Scoring()
    assert scored(clip, *rest)["psnr"] > 25
    with pytest.raises(FramegaugeError, match="is not 48×32"):
        scored(clip, Encoding.of("h264", size="32"), path, Scoring())
    with pytest.raises(FramegaugeError, match="does not look like"):
        scored(clip, *rest, {11: moving_frames(1, seed=1)[0]})
    with pytest.raises(FramegaugeError, match="13 frames, but 12"):
        scored(clip._replace(length=13), *rest)

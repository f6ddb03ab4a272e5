"""A disk that is really full, and a source that goes mid-run."""

import re
import shutil
import subprocess
import time

import pytest

from framegauge.core import kinds
from framegauge.core.jobs.extract import ExtractRequest
from framegauge.core.jobs.runner.rows import ClipRow
from framegauge.core.kinds import results_of
from framegauge.core.runs import control, store

from clips import moving_frames, write_video

pytestmark = pytest.mark.processes


@pytest.fixture
def small_disk(tmp_path):
    (path := tmp_path / "disk").mkdir()

    def resize(size, *options):
        command = ["mount", "-t", "tmpfs", "-o", ",".join([f"size={size}", *options]), "none", path]
        return subprocess.run(command, capture_output=True).returncode

    if not shutil.which("mount") or resize("400k"):
        pytest.skip("only root can mount a small disk")
    yield path, lambda: resize("200m", "remount")
    subprocess.run(["umount", "--lazy", path], check=True)


@pytest.fixture
def videos(tmp_path):
    (root := tmp_path / "videos").mkdir()
    for number in range(12):
        write_video(root / f"{number}.mp4", moving_frames(12, seed=number))
    return root


def test_a_full_workspace_stops_a_sweep_which_then_goes_on(cli, small_disk, folder, monkeypatch):
    disk, enlarge = small_disk
    monkeypatch.setenv("FRAMEGAUGE_HOME", str(disk))
    stopped = cli("sweep", folder, "--crf=" + ",".join(map(str, range(1, 16))), status=1)
    assert re.search("No space left|disk is full", stopped["error"])
    assert len(stopped["rows"]) < 15
    enlarge()
    rows = cli("runs", "resume", stopped["run"])["rows"]
    assert (rows[: len(stopped["rows"])], {row["status"] for row in rows}) == (
        stopped["rows"],
        {"ok"},
    )
    assert len(rows) == 15


def test_a_full_output_stops_a_job_which_then_goes_on(cli, small_disk, videos):
    disk, enlarge = small_disk
    stopped = cli("extract", videos, "--out", disk / "out", status=1)
    assert ("no room left" in stopped["error"], stopped["failed"]) == (True, 0)
    assert {len(list(one.iterdir())) for one in (disk / "out").glob("[0-9]*")} == {12}
    enlarge()
    result = cli("runs", "resume", stopped["run"])
    assert (result["done"] + result["skipped"], len(list(disk.glob("out/*/*.jpg")))) == (12, 144)


def test_a_source_deleted_mid_job_fails_by_name_and_keeps_what_is_done(videos, tmp_path):
    run = control.launch(
        kinds.plan(ExtractRequest(videos, tmp_path / "out", flow="tvl1", workers=1))
    )
    while not store.items_of(run, ClipRow):
        time.sleep(0.01)
    shutil.rmtree(videos)
    assert list(control.follow(run))[-1].status == "done"
    result = results_of(run).record()
    assert (
        0 < result["done"] == len(list(tmp_path.glob("out/[0-9]*"))) == 12 - result["failed"] < 12
    )
    assert all(
        f"{row['item']}.mp4 cannot be read" in row["error"]
        for row in result["rows"]
        if row["error"]
    )

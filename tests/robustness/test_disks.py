"""A disk that is really full, and a source that goes mid-run."""

import re
import shutil
import subprocess
import time
from contextlib import suppress

import pytest

from framegauge.core import kinds
from framegauge.core.base.workspace import timing_lock
from framegauge.core.jobs.extract import ExtractRequest
from framegauge.core.jobs.runner.rows import ClipRow
from framegauge.core.kinds import results_of
from framegauge.core.runs import control, store
from framegauge.core.studies.compression import SweepRequest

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


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    assert shutil.disk_usage(disk).free == 0


def test_a_workspace_without_a_byte_left_says_so_and_runs_can_be_deleted(
    cli, small_disk, folder, monkeypatch
):
    disk, _ = small_disk
    monkeypatch.setenv("FRAMEGAUGE_HOME", str(disk))
    done = cli("sweep", folder, "--crf=30")["run"]
    with timing_lock():
        spec = kinds.plan(SweepRequest(folder, crf=30))
        working, waiting = control.launch(spec), control.launch(spec)
        while not (store.get_run(working).summary and store.get_run(waiting).message):
            time.sleep(0.02)
        fill(disk)
    for run in (working, waiting):
        assert list(control.follow(run))[-1].status == "failed"
        assert f"no room left in the workspace {disk}" in cli("runs", "show", run)["error"]
    assert "disk is full" in cli("sweep", folder, "--crf=30", status=2)["error"]
    cli("runs", "delete", waiting)  # which frees too little for the store to note it
    assert [run["run"] for run in cli("runs", "list")["runs"]] == [working, done]
    fill(disk)
    cli("runs", "delete", done)
    assert shutil.disk_usage(disk).free > 100_000
    assert [path.name for path in (disk / "runs").iterdir()] == [working]
    (disk / "filler").unlink()
    assert cli("runs", "resume", working)["status"] == "done"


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

"""What a job leaves in its folder when it is stopped."""

import time

import psutil
import pytest

from framegauge.core import kinds
from framegauge.core.jobs.extract import ExtractRequest
from framegauge.core.runs import control, store

from clips import moving_frames, write_video


@pytest.mark.processes
@pytest.mark.parametrize("ending", ["cancel", "delete", "kill and delete"])
def test_no_drafts_stay_of_a_job_that_is_stopped(ending, tmp_path):
    video, out = write_video(tmp_path / "long.mp4", moving_frames(60, 320, 240)), tmp_path / "out"
    run, deadline = control.launch(kinds.plan(ExtractRequest(video, out, flow="tvl1"))), time.time()
    while not list(out.glob(".framegauge/drafts/*/*/*/*")):
        assert time.time() < deadline + 120
        time.sleep(0.02)
    if ending == "kill and delete":
        worker = psutil.Process(store.get_run(run).worker_pid)
        for process in (processes := [worker, *worker.children()]):
            process.kill()
        psutil.wait_procs(processes[:1])
        assert (out / ".framegauge/drafts").exists()
    getattr(control, ending.split()[-1])(run)
    assert {path.name for path in out.rglob("*")} <= {".framegauge", "job.json", "lock"}


def test_deleting_a_run_spares_the_drafts_of_another_job_in_its_folder(cli, tmp_path):
    video, out = write_video(tmp_path / "clip.mp4", moving_frames(2)), tmp_path / "out"
    run = cli("extract", video, "--out", out)["run"]
    with (other := kinds.plan(ExtractRequest(video, out)).output).claimed():
        cli("runs", "delete", run)
        assert other.drafts.is_dir()
    assert len(list(out.glob("clip/*.jpg"))) == 2


def test_extract_takes_a_sample(cli, tmp_path):
    result = cli("extract", "sample:tabletop", "--out", tmp_path / "out", "--short-side=16")
    assert result["title"] == "sample:tabletop to frames"
    assert len(list(tmp_path.glob("out/tabletop/*.jpg"))) == 90

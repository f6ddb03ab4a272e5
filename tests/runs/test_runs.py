"""Real worker processes: queued, killed, cancelled and resumed."""

import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from framegauge.core import FramegaugeError, kinds
from framegauge.core.base.workspace import timing_lock
from framegauge.core.kinds import results_of
from framegauge.core.runs import control, store
from framegauge.core.runs.database import SCHEMA_VERSION
from framegauge.core.studies.compression import RecommendRequest, SweepRequest

pytestmark = pytest.mark.processes
CRFS = list(range(20, 36))


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def under_way(spec):
    run_id = control.launch(spec)
    wait_until(lambda: len(results_of(run_id).rows) >= 2)
    return run_id


def kill(run_id):
    psutil.Process(store.get_run(run_id).worker_pid).kill()
    wait_until(lambda: store.get_run(run_id).status == "interrupted")


def test_resume_after_a_kill_redoes_nothing_and_needs_no_source(cli, folder):
    run_id = under_way(kinds.plan(SweepRequest(folder, crf=CRFS)))
    kill(run_id)
    before = cli("runs", "show", run_id)
    stamps = [Path(row["path"]).stat().st_mtime_ns for row in before["rows"]]
    assert before["status"] == cli("runs", "list")["runs"][0]["status"] == "interrupted"
    assert 2 <= len(stamps) < len(CRFS)
    shutil.rmtree(folder)
    after = cli("runs", "resume", run_id)
    assert (after["status"], [row["crf"] for row in after["rows"]]) == ("done", CRFS)
    assert after["rows"][: len(stamps)] == before["rows"]
    assert [Path(row["path"]).stat().st_mtime_ns for row in before["rows"]] == stamps
    left = [path.name for path in store.run_folder(run_id).rglob("*")]
    assert not [name for name in left if name.startswith(".") or name.endswith(".raw")]


def test_a_setting_that_crashes_the_worker_is_passed_over_on_resume(cli, folder, home):
    run_id = under_way(kinds.plan(SweepRequest(folder, crf=CRFS)))
    worker = psutil.Process(store.get_run(run_id).worker_pid)

    def stopped_inside_an_item():
        worker.suspend()
        with (
            closing(sqlite3.connect(home / "runs.sqlite", timeout=0)) as database,
            suppress(sqlite3.OperationalError),
        ):
            if not database.execute(
                "SELECT 1 FROM items JOIN runs ON item = current_item"
            ).fetchall():
                return True
        return worker.resume()

    wait_until(stopped_inside_an_item)
    worker.send_signal(signal.SIGSEGV)
    worker.resume()
    wait_until(lambda: store.get_run(run_id).status == "interrupted")
    rows = cli("runs", "resume", run_id, status=1)["rows"]
    assert sorted(row["status"] for row in rows) == ["failed"] + ["ok"] * (len(CRFS) - 1)


def test_a_killed_search_goes_on_to_the_same_answer(cli, folder):
    run_id = under_way(kinds.plan(RecommendRequest(folder, codec="h264", min_psnr=27)))
    kill(run_id)
    resumed, whole = (
        cli("runs", "resume", run_id),
        cli("recommend", folder, "--codec=h264", "--min-psnr=27"),
    )
    for ours, theirs in zip(
        *([*one["rows"], one["best"]] for one in (resumed, whole)), strict=True
    ):
        assert (ours["gop"], ours["crf"]) == (theirs["gop"], theirs["crf"])
        # On a busy machine x264 now and then writes a few bytes more.
        assert ours["bytes"] == pytest.approx(theirs["bytes"], rel=0.01)


def test_cancel_stops_the_worker_and_keeps_rows_and_delete_removes_all(cli, folder):
    run_id = under_way(kinds.plan(SweepRequest(folder, crf=CRFS)))
    with timing_lock():  # holds the worker between two items
        pid = store.get_run(run_id).worker_pid
        cancelled = cli("runs", "cancel", run_id)
    assert (cancelled["status"], store.live_worker(run_id, pid)) == ("cancelled", None)
    assert len(cancelled["rows"]) >= 2
    cli("runs", "delete", run_id)
    assert (cli("runs", "list"), store.run_folder(run_id).exists()) == ({"runs": []}, False)
    assert run_id in cli("runs", "show", run_id, status=2)["error"]


def test_runs_queue_and_a_dead_one_does_not_block_the_queue(folder):
    with timing_lock():
        ids = [control.launch(kinds.plan(SweepRequest(folder, crf=[20, 30]))) for _ in range(3)]
        wait_until(lambda: store.get_run(ids[2]).activity == "Waiting for 2 runs ahead")
        wait_until(lambda: store.get_run(ids[0]).status == "running")
        assert results_of(ids[0]).rows == []
        kill(ids[0])
    seen = set()
    for _ in control.follow(ids[2]):
        seen.add(tuple(run.status for run in store.list_runs()))
    assert all(statuses.count("running") <= 1 for statuses in seen)
    assert [run.status for run in store.list_runs()] == ["done", "done", "interrupted"]


@pytest.mark.parametrize(
    ("sent", "status"), [(signal.SIGTERM, "done"), (signal.SIGINT, "cancelled")]
)
def test_a_run_outlives_its_shell_but_not_ctrl_c(program, folder, sent, status):
    with timing_lock():
        shell = subprocess.Popen(
            [program, "sweep", folder, "--crf=30"],
            stderr=subprocess.PIPE,
            text=True,
            # A test runner in the background passes on an ignored Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        run_id = shell.stderr.readline().split()[1]
        shell.send_signal(sent)
        shell.communicate()
    assert list(control.follow(run_id))[-1].status == status


def test_progress_rises_and_tells_the_time_left(folder):
    states = list(
        control.follow(
            control.launch(
                kinds.plan(SweepRequest(folder, crf=range(40), pattern="1_frame,6_frames"))
            )
        )
    )
    shares = [run.share_done for run in states]
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert any(" of 40 · H.264" in run.activity and "left" in run.activity for run in states)


def test_an_image_that_fails_only_when_decoded_is_bad_input(cli, folder):
    whole = (folder / "frame7.png").read_bytes()
    (folder / "frame7.png").write_bytes(whole[:300])
    failed = cli("sweep", folder, "--crf=30", status=2)
    assert (failed["status"], failed["rows"]) == ("failed", [])
    assert "frame7.png" in failed["error"]
    (folder / "frame7.png").write_bytes(whole)
    assert cli("runs", "resume", failed["run"])["status"] == "done"


def test_a_run_records_its_conditions_and_the_workspace_can_move(cli, folder, home, monkeypatch):
    first = cli("sweep", folder, "--crf=30")
    second = cli("sweep", shutil.copytree(folder, folder.with_name("copy")), "--crf=30")
    assert first["sources"]["clip"]["fingerprint"] == second["sources"]["copy"]["fingerprint"]
    assert {"ffmpeg", "av", "pillow"} <= set(first["machine"]["versions"])
    moved = home.rename(home.with_name("moved"))
    monkeypatch.setenv("FRAMEGAUGE_HOME", str(moved))
    assert Path(results_of(first["run"]).rows[0]["path"]).is_file()


def test_a_store_from_a_later_version_is_refused_untouched(home):
    store.list_runs()
    with closing(sqlite3.connect(home / "runs.sqlite")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (SCHEMA_VERSION,)
        database.execute(f"PRAGMA user_version = {SCHEMA_VERSION + 1}")
    before = (home / "runs.sqlite").read_bytes()
    with pytest.raises(FramegaugeError, match="Upgrade framegauge"):
        store.list_runs()
    assert (home / "runs.sqlite").read_bytes() == before

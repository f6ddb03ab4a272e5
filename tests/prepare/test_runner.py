import os
import threading
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from framegauge.core import FramegaugeError, export_sonar, extract, kinds, sweep, transcode
from framegauge.core.jobs.extract import ExtractRequest
from framegauge.core.jobs.runner import PoolOptions
from framegauge.core.jobs.runner.items import Item, run_items
from framegauge.core.jobs.runner.output import Output
from framegauge.core.jobs.runner.pools import Pool, pool_of
from framegauge.core.jobs.runner.rows import ClipRow
from framegauge.core.kinds import results_of
from framegauge.core.runs import control, store
from framegauge.core.runs.events import Batch

import faults
from clips import moving_frames, write_video
from robots import contents

pytestmark = pytest.mark.processes


@pytest.fixture(autouse=True)
def importable_faults(monkeypatch):
    paths = [str(Path(faults.__file__).parent), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, paths)))


def outcomes(items, folder, pool):
    output = Output(folder, {})
    with output.claimed():
        batches = [one for one in run_items(items, output, pool, {}) if isinstance(one, Batch)]
    rows = [item.rows[0] for batch in batches for item in batch.items]
    return {row.item: "skipped" if row.skipped else row.error or "ok" for row in rows}


def published(folder):
    return {path: data for path, data in contents(folder).items() if path.parts[0] != ".framegauge"}


def write_tree(root, count, length):
    for number in range(count):
        (root / f"class{number % 2}").mkdir(parents=True, exist_ok=True)
        path = root / f"class{number % 2}" / f"{number}.mp4"
        write_video(path, moving_frames(length, seed=number), preset="ultrafast")
    return root


def check_that_faults_fail_alone(folder, pool):
    items = [Item(name, getattr(faults, name), []) for name in ("crash", "hang")]
    items += [Item("slow", partial(faults.write_slowly, 4), []), Item("quick", Path.touch, [])]
    found = outcomes(items, folder, pool.model_copy(update={"stall_seconds": 3}))
    assert (found["slow"], found["quick"]) == ("ok", "ok")
    assert ("died" in found["crash"], "hung" in found["hang"]) == (True, True)
    assert set(contents(folder)) - set(published(folder)) <= {
        Path(".framegauge", name) for name in ("done.jsonl", "job.json", "lock")
    }
    assert set(map(str, published(folder))) == {"slow", "quick"}


def test_indexing_a_video_counts_as_progress(tmp_path):
    video = write_video(tmp_path / "a.avi", moving_frames(150), "mpeg4")
    item = Item("long", partial(faults.index_slowly, video), [])
    start = time.monotonic()
    assert outcomes([item], tmp_path / "out", Pool(workers=1, stall_seconds=5)) == {"long": "ok"}
    assert time.monotonic() - start > 5  # or the test would prove nothing


def test_an_item_that_crashes_or_hangs_fails_alone(tmp_path):
    before = set(psutil.Process().children())
    check_that_faults_fail_alone(tmp_path / "out", Pool(workers=3))
    assert set(psutil.Process().children()) <= before


def test_a_cut_off_ledger_costs_only_its_last_item(tmp_path):
    items, pool = [Item(name, Path.touch, []) for name in "abc"], Pool()
    outcomes(items, tmp_path / "out", pool)
    ledger = tmp_path / "out/.framegauge/done.jsonl"
    ledger.write_bytes(ledger.read_bytes()[:-20])
    assert list(outcomes(items, tmp_path / "out", pool).values()) == ["skipped", "skipped", "ok"]
    assert set(outcomes(items, tmp_path / "out", pool).values()) == {"skipped"}


def test_a_study_need_not_wait_for_a_long_job(tmp_path, folder):
    root = write_tree(tmp_path / "videos", 60, 12)
    spec = kinds.plan(ExtractRequest(root, tmp_path / "out", flow="tvl1", workers=1))
    job = control.launch(spec)
    while not store.items_of(job, ClipRow):
        time.sleep(0.05)
    assert sweep(folder, codec="jpeg")["status"].item() == "ok"
    assert store.get_run(job).status == "running"


def test_a_cluster_gives_what_this_machine_gives_although_a_worker_is_killed(tmp_path):
    root, recipe = write_tree(tmp_path / "videos", 12, 8), {"flow": "warp-tvl1", "zip": True}
    (root / "broken.mp4").write_text("not a video")
    local = extract(root, tmp_path / "local", **recipe)
    with faults.cluster(tmp_path) as cluster:
        run, held = (
            control.launch(
                kinds.plan(
                    ExtractRequest(root, tmp_path / "far", **recipe, scheduler=cluster.address)
                )
            ),
            [],
        )
        victim = cluster.workers[0]
        for state in control.follow(run):
            held.append(
                cluster.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
            )
            if victim.poll() is None and store.items_of(state.id, ClipRow) and victim.children():
                makers, unfinished = victim.children(), 13 - len(store.items_of(run, ClipRow))
                victim.kill()
        assert unfinished > 2
        assert 2 < max(held) <= 6  # a window of four, and those just released
        assert all(one.status() == "zombie" for one in psutil.wait_procs(makers, timeout=5)[1])
        result = results_of(run).record()
        assert [result[key] for key in ("status", "done", "failed")] == ["done", 12, 1]
        assert (local.attrs["done"], published(tmp_path / "far")) == (
            12,
            published(tmp_path / "local"),
        )


@pytest.mark.slow
def test_every_job_and_fault_on_a_cluster(tmp_path):
    root = write_tree(tmp_path / "videos", 12, 8)
    with faults.cluster(tmp_path) as cluster:
        far = {"scheduler": str(cluster.file)}
        check_that_faults_fail_alone(tmp_path / "faults", pool_of(PoolOptions(**far)))
        assert transcode(root / "class0", tmp_path / "a", "h264", **far).attrs["done"] == 6
        assert export_sonar("sample:sonar", tmp_path / "b", **far).attrs["done"] == 1


@pytest.mark.slow
def test_a_job_whose_scheduler_dies_stops_and_goes_on_here(tmp_path):
    root, out = write_tree(tmp_path / "videos", 10, 8), tmp_path / "out"
    with faults.cluster(tmp_path, workers=1) as cluster:
        cluster.client.close()

        def kill_later():
            while not list(out.glob("class*/*")):
                time.sleep(0.02)
            cluster.scheduler.kill()

        threading.Thread(target=kill_later, daemon=True).start()
        with pytest.raises(RuntimeError, match="scheduler"):
            extract(root, out, flow="tvl1", scheduler=cluster.address)
    again = extract(root, out, flow="tvl1").attrs
    assert (again["done"] + again["skipped"], min(again["done"], again["skipped"]) > 0) == (
        10,
        True,
    )


@pytest.mark.parametrize("address", ["", "missing.json", "nonsense://"])
def test_schedulers_that_are_refused(address):
    with pytest.raises(FramegaugeError, match="scheduler"):
        pool_of(PoolOptions(scheduler=address))

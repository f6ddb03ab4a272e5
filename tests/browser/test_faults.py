"""The dashboard under kills and crowds, and on an open address."""

import os
import random
import subprocess
import time
from contextlib import ExitStack, suppress

import psutil
import pytest
from playwright.sync_api import expect

from framegauge.core import kinds, sweep
from framegauge.core.jobs.extract import ExtractRequest
from framegauge.core.jobs.sonar_yolo import SonarRequest
from framegauge.core.kinds import results_of
from framegauge.core.runs import control, store
from framegauge.core.sources.opening import add_path
from framegauge.core.studies.compression import SweepRequest

from browsing import add_by_path, choose, dashboard, expect_done, press, settle
from clips import decoded_in_order, moving_frames, write_images, write_video
from recordings import echoes, write_aris

KILLS = int(os.environ.get("KILLS", 6))  # `make stress` asks for 50


def processes_of(home):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_ours = process.environ().get("FRAMEGAUGE_HOME") == str(home)
            found += [process] * (is_ours and "framegauge" in " ".join(process.cmdline()))
    return found


def visible(folder, pattern):
    return [one for one in folder.glob(pattern) if "/." not in str(one).removeprefix(str(folder))]


@pytest.mark.processes
def test_kills_at_random_moments_lose_nothing(page, home, tmp_path):
    shuffler, frames = random.Random(0), moving_frames(12, 192, 128)
    clip, videos, out = (
        write_images(tmp_path / "clip", frames),
        tmp_path / "videos",
        tmp_path / "out",
    )
    videos.mkdir()
    for number in range(8):
        write_video(videos / f"{number}.mp4", frames)
        write_aris(tmp_path / "sonar" / f"{number}.aris", echoes(40, 300))
    makers = [
        lambda turn: kinds.plan(SweepRequest(clip, crf=range(20, 26))),
        lambda turn: kinds.plan(ExtractRequest(videos, out / f"frames{turn}", flow="dis")),
        lambda turn: kinds.plan(SonarRequest([tmp_path / "sonar"], out / f"yolo{turn}")),
    ]
    runs, rows = [], {}

    def check():
        for run in runs:
            now = results_of(run).rows
            assert now[: len(rows.get(run, []))] == rows.get(run, [])
            rows[run] = now
        assert all(len(decoded_in_order(one)) == 12 for one in visible(home, "runs/*/*/*.mp4"))
        assert all(len(list(one.iterdir())) == 34 for one in visible(out, "frames*/*"))
        assert all(len(list(one.iterdir())) == 39 for one in visible(out, "yolo*/images/*"))

    with ExitStack() as server:
        address, kills = server.enter_context(dashboard(home)), 0
        while kills < KILLS:
            if not runs or store.get_run(runs[-1]).status == "done":
                runs.append(control.launch(makers[len(runs) % 3](len(runs))))
            if kills % 3 == 2:
                page.goto(f"{address}/runs")
                expect(page.get_by_text("in the workspace ·")).to_be_visible()
                if store.get_run(runs[-1]).status == "interrupted":
                    press(page, "Resume")
                time.sleep(shuffler.uniform(0, 0.5))
                server.close()
                address, kills = server.enter_context(dashboard(home)), kills + 1
            else:
                control.resume(runs[-1])
                time.sleep(shuffler.uniform(0.1, 2.5))
                if worker := store.live_worker(runs[-1], store.get_run(runs[-1]).worker_pid):
                    family, kills = [worker, *worker.children()], kills + 1
                    worker.kill()
                    assert all(one.status() == "zombie" for one in psutil.wait_procs(family, 5)[1])
            check()
    control.resume(runs[-1])
    assert list(control.follow(runs[-1]))[-1].status == "done"
    check()
    assert len(visible(home, "runs/*/*/*.mp4")) == 6 * len(runs[::3])
    assert len(visible(out, "frames*/*")) == 8 * len(runs[1::3])
    assert len(visible(out, "yolo*/images/*")) == 8 * len(runs[2::3])
    for run in runs:
        assert [row["status"] for row in rows[run]] in (6 * ["ok"], 8 * ["ok"])
    assert [
        one for one in psutil.wait_procs(processes_of(home), 5)[1] if one.status() != "zombie"
    ] == []


@pytest.mark.slow
def test_five_tabs_and_two_shells_at_once(page, address, program, folder):
    doomed = sweep(folder, crf=30).attrs["run"]
    name, tabs = add_path(str(folder)).name, [page, *(page.context.new_page() for _ in range(4))]
    for tab, path in zip(tabs, ("", "", f"compare?run={doomed}", "runs", "datasets"), strict=True):
        tab.goto(f"{address}/{path}")
        settle(tab)
    for tab, crf in zip(tabs[:2], ("25", "35"), strict=True):
        choose(tab, "Dataset", name)
        choose(tab, "Codec settings", "custom")
        choose(tab, "CRF", crf)
    shells = [
        subprocess.Popen([program, "sweep", folder, f"--crf={crf}"]) for crf in ("21,22", "23")
    ]
    for tab in tabs[:2]:
        press(tab, "Run")
    tabs[3].locator(f".st-key-run-{doomed}").get_by_role("button", name="More").click()
    tabs[3].get_by_role("menuitem", name="Delete").click()
    press(tabs[3], "Delete this run")
    tabs[4].get_by_role("button", name=name, exact=True).click()
    assert [shell.wait(200) for shell in shells] == [0, 0]
    for tab in tabs[:2]:
        expect_done(tab)
    tabs[2].reload()
    expect(tabs[2].get_by_text("it may have been deleted")).to_be_visible()
    assert sorted(len(results_of(run.id).rows) for run in store.list_runs()) == [1, 2, 6, 6]
    assert not any(tab.get_by_text("Something went wrong").count() for tab in tabs)


def test_an_open_address_confines_paths(page, home, program, frames, tmp_path):
    inside, outside = (
        write_images(tmp_path / name / "clip", frames) for name in ("data", "secret")
    )
    command = [program, "ui", "--host=0.0.0.0", "--folder", inside.parent, "--port"]
    with dashboard(home, command) as address:
        page.goto(f"{address}/datasets")
        expect(page.locator(".viewer[data-frame]")).to_be_visible()  # a sample
        add_by_path(page, outside)
        expect(page.get_by_role("dialog").get_by_text("Others can reach")).to_be_visible()
        page.keyboard.press("Escape")
        expect(page.get_by_role("dialog")).to_have_count(0)
        settle(page)
        add_by_path(page, inside)
        expect(page.get_by_text("images, 96×64, 12 frames")).to_be_visible()

"""Telling runs apart, and naming, searching and comparing them: by command, Python and page."""

import pytest

from framegauge import core
from framegauge.core import FramegaugeError, history
from framegauge.core.runs import control, store

from clips import moving_frames, write_images, write_video
from forms import app_at, drawn, press, visit, widget
from in_process import run_command

NAME = "<b>long</b> __GOP__ ![](x)"


@pytest.fixture
def runs(cli, folder, tmp_path):
    """Two sweeps of one title, and a job that failed in part."""
    (tree := tmp_path / "tree").mkdir()
    write_video(tree / "good.mp4", moving_frames(2))
    (tree / "bad.mp4").write_bytes(b"junk")
    short, long = (cli("sweep", folder, "--crf=30", f"--gop={gop}")["run"] for gop in (3, 10))
    return short, long, cli("extract", tree, "--out", tmp_path / "out", status=1)["run"]


def html_of(app):
    return "".join(one.proto.body for one in app.get("html"))


def test_runs_of_one_title_differ_in_the_list_and_partial_failure_shows(runs, cli):
    job, long, short = cli("runs", "list")["runs"]
    assert short["title"] == long["title"]
    assert (short["settings"], long["settings"]) == tuple(
        f"codec h264 · GOP {gop} · CRF 30" for gop in (3, 10)
    )
    assert (job["status"], job["outcome"]) == ("done", "done, 1 of 2 failed")
    assert "done, 1 of 2 failed" in run_command(["framegauge", "runs", "list"]).stdout


def test_what_is_unsupported_is_no_failure_unless_nothing_else_was_measured(folder):
    some, none = (
        core.sweep(folder, codec=codec, pix_fmt="yuv444p").attrs["run"]
        for codec in ("h264,av1", "av1")
    )
    assert [store.failed_items(run) for run in (some, none)] == [(0, 2), (1, 1)]


def test_a_search_says_what_it_hides(runs, cli):
    short, long, job = runs
    for options, expected in (
        ({"search": "gop CLIP h264"}, [long, short]),
        ({"search": short}, [short]),
        ({"kind": "extract"}, [job]),
        ({"status": "failed"}, [job]),
        ({"search": "h264", "status": "running"}, []),
    ):
        found = cli("runs", "list", *(f"--{key}={value}" for key, value in options.items()))
        table, hidden = core.list_runs(**options), 3 - len(expected)
        assert [run["run"] for run in found["runs"]] == list(table["run"]) == expected
        assert found["hidden"] == table.attrs["hidden"] == hidden
        with app_at("127.0.0.1") as app:
            assert f"hides {hidden} of 3 runs" in visit(app, "runs", **options)
            assert [box.key for box in app.checkbox] == [f"tick-{run}" for run in expected]
            assert "hides" not in press(app, ":primary[Show all]")
    assert "Choose from sweep" in cli("runs", "list", "--kind=swoop", status=2)["error"]
    assert "Choose from done" in cli("runs", "list", "--status=don", status=2)["error"]


def test_a_name_replaces_the_title_everywhere_until_it_is_taken_away(runs, cli, tmp_path):
    run = runs[1]
    own = cli("runs", "show", run)["title"]
    assert cli("runs", "rename", run, f" {NAME}\n")["title"] == NAME
    assert core.load_run(run).attrs["title"] == NAME
    (found,) = cli("runs", "list", "--search=long")["runs"]
    assert found["settings"].startswith(own)
    cli("runs", "export", run, "--out", report := tmp_path / "a.html")
    assert "<h1>&lt;b&gt;long" in report.read_text(encoding="utf-8")
    assert "limit is 120" in cli("runs", "rename", run, "x" * 121, status=2)["error"]
    assert "cannot be shown" in cli("runs", "rename", run, "\x1b[2J", status=2)["error"]
    assert "There is no run" in cli("runs", "rename", "nothing", "a", status=2)["error"]
    assert core.rename_run(run, "") == store.get_run(run).title == own


def test_a_comparison_has_the_answers_and_only_the_settings_that_differ(runs, cli, tmp_path):
    short, long, _ = runs
    found, table = cli("runs", "compare", short, long), core.compare_runs([short, long])
    assert (found["differing"], found["warnings"]) == ({"GOP": ["3", "10"]}, [])
    assert found["shared"]["CRF"] == "30"
    headline = cli("runs", "show", long)["headline"]
    figure = headline["figures"][1]
    assert list(table.loc[["answer", figure["label"], "GOP"], long]) == [
        *(headline["advice"], figure["value"], "10")
    ]
    other = core.sweep(write_images(tmp_path / "other", moving_frames(5, seed=1)), crf=30, frames=4)
    found = core.compare_runs([short, long, other]).attrs
    assert found["differing"]["frames"] == ["300", "300", "4"]
    assert ["different frames" in text for text in found["warnings"]] == [True]
    with pytest.raises(FramegaugeError, match="two or more different runs"):
        core.compare_runs([short, short])


def test_the_page_compares_and_deletes_what_is_ticked(runs):
    short, long, job = runs
    core.rename_run(long, NAME)
    with app_at("127.0.0.1") as app:
        assert ":orange-badge[done, 1 of 2 failed]" in visit(app, "runs")
        assert core.load_run(short).attrs["headline"]["advice"] in html_of(app)
        for run in (long, short):
            app.checkbox(f"tick-{run}").check().run()
        press(app, "Compare 2 runs")
        assert '<th>GOP</th><td colspan="1">10</td><td colspan="1">3</td>' in html_of(app)
        assert ("&lt;b&gt;long" in html_of(app), "<b>long" in html_of(app)) == (True, False)
        press(app, "All runs")
        assert press(app, "Delete 2 runs").count(NAME) == 2  # in the list, and in the question
        press(app, "Keep")
        assert len(store.list_runs()) == 3
        press(app, "Delete 2 runs")
        press(app, "Delete these 2 runs")
        assert [run.id for run in store.list_runs()] == [job]
        assert widget(app, "Tick two runs to compare").disabled
        assert "bad.mp4" in visit(app, "runs", run=job)
        assert "There is no run" in visit(app, "runs", compare=[job, long])
        control.delete(job)
        app.query_params = {}
        assert "Whatever you measure" in drawn(app)


def test_a_large_runs_headline_is_worked_out_once_for_each_time_that_it_ends(
    runs, cli, tmp_path, monkeypatch
):
    monkeypatch.setattr(history, "_MANY_ROWS", 1)
    before = history.headline_of(store.get_run(job := runs[2]))
    with monkeypatch.context() as patch:
        patch.delattr(history.kinds, "results_of")
        assert history.headline_of(store.get_run(job)) == before
    write_video(tmp_path / "tree" / "bad.mp4", moving_frames(2))
    cli("runs", "resume", job)
    after = history.headline_of(store.get_run(job))
    assert (before.tone, after.tone, store.outcome_of(store.get_run(job))) == (
        *("caution", "good", "done"),
    )

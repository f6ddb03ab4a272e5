"""A study is one package, one row of the table and one command. The rest comes with that."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from framegauge.core import kinds
from framegauge.core.reports.results import Results
from framegauge.core.runs.database import transaction

from clips import write_images
from forms import app_at, visit
from reports import table_in

HERE = Path(__file__).parent


@pytest.fixture
def greys(tmp_path):
    return write_images(tmp_path / "greys", [np.full((8, 8, 3), one, "u1") for one in (10, 50, 30)])


@pytest.fixture
def with_toy():
    paths = [str(HERE), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {"env": os.environ | {"PYTHONPATH": os.pathsep.join(paths)}}


@pytest.mark.processes
def test_a_new_study_runs_resumes_and_has_a_table_and_a_report(
    cli, program, greys, with_toy, tmp_path
):
    first = cli("brightness", greys, "--gain=2", **with_toy)
    assert [row["mean"] for row in first["rows"]] == [20, 100, 60]
    assert first["verdict"] == ["The brightest is frame 1."]
    refused = cli("brightness", greys, "--gain=9", status=2, **with_toy)
    assert refused["error"] == "gain is 9.0; it must be a number from 0 to 4."

    with transaction(write=True) as store:  # as a kill before the last item leaves it
        store.execute("DELETE FROM items WHERE item = '2'")
        store.execute("UPDATE runs SET status = 'running'")
    *kept, last = cli("runs", "resume", first["run"], **with_toy)["rows"]
    assert kept == first["rows"][:2]
    assert (last["mean"], last["measured_at"] > first["rows"][2]["measured_at"]) == (60, True)

    shown = subprocess.check_output([program, "runs", "show", first["run"]], text=True, **with_toy)
    assert "row Brightness (levels) status frame 0 20.0 ok" in " ".join(shown.split())
    cli("runs", "export", first["run"], "--out", report := tmp_path / "a.html", **with_toy)
    assert table_in(report.read_bytes(), ".html")[1] == ["frame 1", "100.0", "ok"]
    assert "<li>Brightness (levels): The mean of all channels.</li>" in report.read_text("utf-8")


@pytest.mark.processes
def test_an_unknown_kind_is_named_and_not_taken_for_a_sweep(cli, greys, with_toy, monkeypatch):
    run = cli("brightness", greys, **with_toy)["run"]
    assert "kind 'brightness'" in cli("runs", "show", run, status=2)["error"]
    with app_at("127.0.0.1") as app:
        assert "which this framegauge does not know" in visit(app, "runs")
        monkeypatch.syspath_prepend(HERE)
        toy = kinds.Kind("toy_study", "study:plan", "study:run", "study:BrightnessResults")
        monkeypatch.setitem(kinds.KINDS, "brightness", toy)
        visit(app, "runs", run=run)
        assert "The brightest is frame 1." in [one.value for one in app.header]
    assert cli("runs", "delete", run)["deleted"]


@pytest.mark.parametrize("name", kinds.KINDS)
def test_every_row_of_the_table_names_things_that_exist(name):
    kind = kinds.KINDS[name]
    results = kind.load(kind.results)
    assert issubclass(results, Results)
    assert results.spec_type.model_fields["kind"].default == name
    assert all(callable(kind.load(part)) for part in (kind.plan, kind.run))
    assert (Path(kinds.__file__).parents[1] / "pages" / f"{kind.page}.py").exists()

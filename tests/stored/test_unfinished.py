"""What a release left half-finished goes on in every later one. Never rewrite a zip; add one."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from stored.write_unfinished import COMMANDS, ROOT, age_sources

ROWS = {"sweep": 5, "quantize": 2, "loaders": 3, "transcode": 4, "extract": 4, "sonar": 4}


@pytest.fixture(params=["v1-unfinished.zip"])
def runs(request, cli, tmp_path, monkeypatch):
    """By kind, as if they had been started in this test's folder."""
    shutil.unpack_archive(Path(__file__).with_name(request.param), tmp_path)
    age_sources(tmp_path)
    old, new = str(ROOT), json.dumps(str(tmp_path))[1:-1]
    for file in tmp_path.rglob("*.json*"):
        file.write_text(file.read_text().replace(old, new))
    with closing(sqlite3.connect(tmp_path / "home" / "runs.sqlite")) as store, store:
        for table, column in (("runs", "spec"), ("runs", "summary"), ("items", "rows")):
            store.execute(f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old, new))
    monkeypatch.chdir(tmp_path)
    return {run["kind"]: run["run"] for run in cli("runs", "list")["runs"]}


@pytest.mark.parametrize("kind", ["recommend", *ROWS])
def test_an_interrupted_run_resumes_and_keeps_its_rows(kind, runs, cli):
    before = cli("runs", "show", runs[kind])
    after = cli("runs", "resume", runs[kind])
    assert (before["status"], after["status"]) == ("interrupted", "done")
    assert {row["status"] for row in after["rows"]} == {"ok"}
    if kind == "recommend":
        assert after["best"]["psnr"] >= 20
    else:
        assert len(after["rows"]) == ROWS[kind]
    if "skipped" in after:
        assert 0 < after["done"] < ROWS[kind]
    else:
        kept = {"encode_fps", "images_per_second", "agreement"}.intersection(before["rows"][0])
        assert all(after["rows"][0][key] == before["rows"][0][key] for key in kept)


@pytest.mark.parametrize("command", [one for one in COMMANDS if "--out" in one])
def test_the_same_command_goes_on_in_a_half_written_folder(command, runs, cli):
    result = cli(*command.split())
    assert 0 < result["skipped"] == 4 - result["done"] < 4

"""One damaged part of the workspace gives one message, and the rest goes on."""

import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framegauge.core import open_source
from framegauge.core.kinds import results_of
from framegauge.core.runs import store
from framegauge.core.sources import library
from framegauge.core.sources.opening import add_path

from clips import moving_frames, write_video
from forms import app_at, press, visit

DAMAGE = [
    "runs SET spec = substr(spec, 1, 40)",
    "runs SET spec = '[]'",
    "runs SET spec = '{}'",
    "runs SET spec = CAST(x'7bff7d' AS TEXT)",
    "runs SET spec = x'00ff'",
    "runs SET spec = json_remove(spec, '$.subjects', '$.recipe')",
    "runs SET spec = json_set(spec, '$.protocol', 5, '$.crew', 5)",
    "runs SET spec = '', status = 'running'",
    "runs SET summary = 'null'",
    "runs SET summary = json_set(summary, '$.machine', 5)",
    "runs SET created = 'yesterday', ticket = 'first'",
    "runs SET created = 1e300",
    "runs SET title = CAST(x'ff' AS TEXT), summary = ''",
    "items SET rows = substr(rows, 1, 40)",
    "items SET rows = '[5]'",
    "items SET rows = '[{}]'",
    "items SET rows = json_set(rows, '$[0].bytes', 'many')",
    "items SET samples = '{'",
]


@pytest.fixture
def commands(folder, tmp_path):
    video = write_video(tmp_path / "clip.mp4", moving_frames(2))
    return {
        "sweep": ["sweep", folder, "--codec=jpeg", "--frames=2"],
        "extract": ["extract", video, "--out", tmp_path / "out"],
    }


def damage(home, run, change):
    key = "id" if change.startswith("runs") else "run"
    with closing(sqlite3.connect(home / "runs.sqlite")) as database, database:
        assert database.execute(f"UPDATE {change} WHERE {key} = ?", [run]).rowcount == 1


@pytest.mark.parametrize("kind", ["sweep", "extract"])
def test_a_damaged_run_is_named_and_can_be_deleted(kind, commands, cli, home, tmp_path):
    whole = cli(*commands[kind])["run"]
    broken = [cli(*commands[kind])["run"] for _ in DAMAGE]
    for run, change in zip(broken, DAMAGE, strict=True):
        damage(home, run, change)
    later = cli(*commands[kind])["run"]
    assert {one["run"] for one in cli("runs", "list")["runs"]} == {whole, *broken, later}
    for run in broken:
        for action in (["show"], ["resume"], ["export", "--out", tmp_path / "run.csv"]):
            assert f"Run {run} is damaged" in cli("runs", *action, run, status=2)["error"]
        cli("runs", "delete", run)
    assert {one["run"] for one in cli("runs", "list")["runs"]} == {whole, later}
    assert {path.name for path in (home / "runs").iterdir()} == {whole, later}


def test_the_pages_go_on_beside_damaged_runs(commands, cli, home):
    whole, broken = cli(*commands["sweep"])["run"], {}
    for kind, change in zip(["sweep", "extract"] * 3, sorted([0, 5, 13] * 2), strict=True):
        damage(home, run := cli(*commands[kind])["run"], DAMAGE[change])
        broken[run] = kind
    with app_at("127.0.0.1") as app:
        text = visit(app, "runs")
        assert all(f"Run {run} is damaged" in text for run in broken)
        for page in ("compare", "bench"):
            assert "damaged" not in visit(app, page)
            assert app.query_params["run"] in (whole, [whole])
        for run in broken:
            text = visit(app, "bench", run=run)
            assert (text.count(f"Run {run} is damaged"), "The rule" in text) == (1, False)
        for run in broken:
            assert f"Run {run} is damaged" in visit(app, "runs", run=run)
        visit(app, "runs", chosen=list(broken))
        press(app, "Delete 6 runs")
        press(app, "Delete these 6 runs")
    assert [run.id for run in store.list_runs()] == [whole]


def test_any_cut_or_changed_byte_gives_results_or_the_message(commands, cli, home):
    run = cli(*commands["sweep"])["run"]

    @settings(max_examples=150)
    @given(
        st.sampled_from(["runs spec", "runs summary", "items rows", "items samples"]),
        st.randoms(use_true_random=True),
    )
    def check(place, random):
        table, column = place.split()
        with closing(sqlite3.connect(home / "runs.sqlite", isolation_level=None)) as database:
            (whole,) = database.execute(f"SELECT CAST({column} AS BLOB) FROM {table}").fetchone()
            at, write = (
                random.randrange(len(whole)),
                f"UPDATE {table} SET {column} = CAST(? AS TEXT)",
            )
            rest = random.choice([b"", random.randbytes(1) + whole[at + 1 :]])
            database.execute(write, [whole[:at] + rest])
            try:
                assert [one.id for one in store.list_runs()] == [run]
                json.dumps(results_of(run).record(), allow_nan=False)
            except store.DamagedRunError as error:
                assert str(error).startswith(f"Run {run} is damaged")  # noqa: PT017
            finally:
                database.execute(write, [whole])

    check()


def test_damaged_facts_of_a_baseline_are_named(commands, cli, home):
    run = cli(*commands["sweep"])["run"]
    damage(home, run, "runs SET status = 'cancelled'")
    for text in ("{", "[]", "{}"):
        (facts := store.run_folder(run) / "source-0/source.json").write_text(text)
        assert f"{facts} is damaged" in cli("runs", "resume", run, status=2)["error"]


@pytest.mark.parametrize("change", [{"row": 5}, {"row": {}}, {"stamp": None}, {"newest_ns": "x"}])
def test_a_damaged_line_of_a_ledger_costs_only_its_clip(change, commands, cli, tmp_path):
    cli(*commands["extract"])
    ledger = tmp_path / "out/.framegauge/done.jsonl"
    ledger.write_text(json.dumps(json.loads(ledger.read_text()) | change))
    assert [cli(*commands["extract"])["done"] for _ in range(2)] == [1, 0]


def test_damaged_records_of_datasets_are_named_and_the_others_open(folder, home):
    good = json.loads((home / "datasets" / f"{add_path(str(folder)).id}.json").read_text())
    records = [[], {}, good | {"name": 5}, good | {"kept": {"labels": 5}}, good | {"path": None}]
    contents = [b"", b"\xff\xfe\xfd", b'{"version": 1', *(json.dumps(r).encode() for r in records)]
    for number, content in enumerate(contents):
        (home / f"datasets/{number}.json").write_bytes(content)
    assert len(open_source("dataset:clip")) == 12
    assert add_path(str(folder / "frame0.png")) in library.list_datasets()
    with app_at("127.0.0.1") as app:
        text = visit(app, "datasets")
        assert {"clip", "frame0.png"} <= {button.label for button in app.button}
    assert [text.count(f"/{at}.json is damaged") for at in range(8)] == [1] * len(contents)


@pytest.mark.parametrize("kept", [0, 9, 200])
def test_a_cut_off_file_of_errors_costs_only_its_pictures(kept, commands, cli, tmp_path):
    run = cli(*commands["sweep"])["run"]
    (errors,) = store.run_folder(run).rglob("*.errors.npz")
    errors.write_bytes(errors.read_bytes()[:kept])
    cli("runs", "export", run, "--out", report := tmp_path / "run.html")
    assert f"{errors.name} is damaged" in report.read_text()


def test_a_damaged_record_is_named_when_its_dataset_is_asked_for(folder, cli, home):
    (record := home / "datasets" / f"{add_path(str(folder)).id}.json").write_text("{")
    assert f"{record} is damaged" in cli("inspect", "dataset:clip", status=2)["error"]

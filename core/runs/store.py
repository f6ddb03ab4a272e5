"""Reads runs and their rows, and records what a worker reports."""

import json
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

import psutil

from ..base import workspace
from ..base.errors import FramegaugeError, reason
from ..base.steps import Record
from ..base.text import human_duration, printable
from .database import disk_full_message, transaction
from .events import ItemDone
from .rows import FAILED, OK, AnyRow, Row

LOG = "worker.log"
SCRATCH_SUFFIX = ".raw"  # of files one folder down that are deleted when the run stops
ACTIVE = ("queued", "running")
RESUMABLE = ("interrupted", "cancelled", "failed")
STATUSES = ("done", *ACTIVE, *RESUMABLE)
# A full disk takes no write to the store, but still an empty file. These stand in for a write:
DISK_FULL = "disk-full"  # in the folder of a run that failed so
DELETED_SUFFIX = ".deleted"  # beside the folders, until the run's rows can go too
_LATEST_TIME = 1e10
_NUMBER, _NONE = (int, float), type(None)
# What the columns may hold that every list of runs uses.
_TYPES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("kind", "title", "status", "message"), str),
    **dict.fromkeys(("ticket", "created", "share_done", "revision"), _NUMBER),
    "error": (str, _NONE),
    "worker_pid": (int, _NONE),
    "expected_end": (*_NUMBER, _NONE),
}


class DamagedRunError(FramegaugeError):
    """What is stored of one run cannot be read. The other runs are not affected."""


@dataclass(frozen=True)
class Run:
    id: str
    kind: str
    title: str
    spec: Record  # as stored; `Results` has it typed, and the summary too
    status: str  # queued, running, done, failed, cancelled or interrupted
    error: str | None
    bad_input: bool  # whether `error` is the input's fault
    worker_pid: int | None
    ticket: int  # its place in the queue
    created: float
    finished: float | None
    share_done: float
    expected_end: float | None
    current_item: str | None
    message: str
    summary: Record
    revision: int  # rises whenever rows, summary or title change
    damage: str | None = None  # why it cannot be read; what is damaged then stands empty

    @property
    def folder(self) -> Path:
        return run_folder(self.id)

    @property
    def is_active(self) -> bool:
        return self.status in ACTIVE

    @property
    def is_job(self) -> bool:
        """Whether it writes a dataset, as opposed to measuring."""
        return "out" in self.spec

    @property
    def is_study(self) -> bool:
        """Neither a job, nor a run whose files the user can have a copy of."""
        return not (self.is_job or "copy_to" in self.spec)

    @property
    def out(self) -> Path | None:
        """The user's folder that it writes to: a job's, or one that gets a copy of its files."""
        folder = self.spec.get("out") or self.spec.get("copy_to")
        return Path(folder) if isinstance(folder, str) else None

    @property
    def patience(self) -> int:
        """A run waits for no earlier one that has more: studies have none, and jobs the most."""
        return 0 if self.is_study else 2 if self.is_job else 1

    @property
    def is_local(self) -> bool:
        return not (self.is_job and self.spec.get("crew", {}).get("scheduler"))

    @property
    def local_workers(self) -> int:
        """How many items of a job this machine makes at once."""
        workers = self.spec.get("crew", {}).get("workers") if self.is_job and self.is_local else 0
        return workers if isinstance(workers, int) else 0

    def record(self) -> Record:
        return {
            "run": self.id,
            "status": self.status,
            "kind": self.kind,
            "title": self.title,
            "created": datetime.fromtimestamp(self.created).astimezone().isoformat("T", "seconds"),
            "progress": self.share_done,
            "worker_pid": self.worker_pid if self.is_active else None,
        }

    @property
    def activity(self) -> str:
        """What an active run is doing, and for how much longer."""
        if self.status == "queued":
            return self.message or "Starting"
        left = (self.expected_end or 0) - time.time()
        return self.message + ("" if left <= 0 else f" · about {human_duration(left)} left")


def run_folder(run_id: str) -> Path:
    return workspace.home() / "runs" / run_id


def get_run(run_id: str) -> Run:
    with transaction() as database:
        return read_run(database, run_id)


def list_runs() -> list[Run]:
    """Newest first."""
    with transaction() as database:
        rows = database.execute("SELECT * FROM runs ORDER BY created DESC").fetchall()
    deleted = deleted_runs()
    return [_run(row) for row in rows if row["id"] not in deleted]


def deleted_runs() -> dict[str, Path]:
    """Those whose rows are still in the store, each with the file that says so."""
    return {file.stem: file for file in (workspace.home() / "runs").glob(f"*{DELETED_SUFFIX}")}


@contextmanager
def reading(run_id: str, part: str) -> Iterator[None]:
    """Stored values that are not of the shape that we wrote give one message."""
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else reason(error)
        raise DamagedRunError(
            printable(
                f"Run {run_id} is damaged: its {part} cannot be read ({cause}). Delete the run, "
                "and start a new one."
            )
        ) from error


def read_run(database: sqlite3.Connection, run_id: str) -> Run:
    row = database.execute("SELECT * FROM runs WHERE id = ?", (run_id,)).fetchone()
    if row is None or run_id in deleted_runs():
        raise FramegaugeError(f"There is no run {run_id} in the workspace {workspace.home()}.")
    return _run(row)


def runs_ahead(run: Run) -> int:
    """A job may take days, so studies go first; one on a cluster is in nobody's way."""
    with transaction() as database:
        earlier = database.execute(
            "SELECT * FROM runs WHERE ticket < ? AND status IN (?, ?)", (run.ticket, *ACTIVE)
        )
        others = [other for other in map(_run, earlier) if other.is_active and other.is_local]
    return sum(run.is_local and other.patience <= run.patience for other in others)


def items_of(run_id: str, row_type: type[AnyRow], skip: int = 0) -> dict[str, list[AnyRow]]:
    with transaction() as database:
        found = database.execute(
            "SELECT item, rows, samples FROM items WHERE run = ? "
            "ORDER BY position LIMIT -1 OFFSET ?",
            (run_id, skip),
        ).fetchall()
    with reading(run_id, "rows"):
        return {item: _rows(row_type, rows, samples) for item, rows, samples in found}


def _rows(row_type: type[AnyRow], records: str, samples: str) -> list[AnyRow]:
    pairs = zip(_parsed(records, list), _parsed(samples, list), strict=True)
    rows = [row_type.from_records(record, raw) for record, raw in pairs]
    if not all(isinstance(row.status, str) for row in rows):
        raise ValueError("a row has no status")
    return rows


def has_rows(run_id: str) -> bool:
    with transaction() as database:
        return bool(database.execute("SELECT 1 FROM items WHERE run = ?", (run_id,)).fetchone())


def item_count(run_id: str) -> int:
    with transaction() as database:
        return int(
            database.execute("SELECT COUNT(*) FROM items WHERE run = ?", (run_id,)).fetchone()[0]
        )


def rows_of(run_id: str, row_type: type[AnyRow]) -> list[AnyRow]:
    """In the order measured, with absolute paths."""
    folder, rows = run_folder(run_id), chain.from_iterable(items_of(run_id, row_type).values())
    return [
        replace(row, run=run_id, key=f"{run_id}-{number}", path=row.path and str(folder / row.path))
        for number, row in enumerate(rows)
    ]


def failures_of(run_id: str, most: int) -> dict[str, str]:
    """By item, why it failed; without reading all of a job's rows."""
    with transaction() as database:
        found = database.execute(
            "SELECT item, json_extract(rows, '$[0].error') FROM items WHERE run = ? "
            "AND CASE WHEN json_valid(rows) THEN json_extract(rows, '$[0].status') != 'ok' END "
            "ORDER BY position LIMIT ?",
            (run_id, most),
        )
        return dict(map(tuple, found))


def failed_items(run_id: str) -> tuple[int, int]:
    """How many of its items failed, and how many it has."""
    run = get_run(run_id)
    return _failed_items(run.folder, run.revision, run.is_job)


@lru_cache(maxsize=10_000)  # pages ask on every redraw, and a job may have 300,000
def _failed_items(folder: Path, revision: int, is_job: bool) -> tuple[int, int]:
    """What a study finds unsupported is no failure, unless it could measure nothing else."""
    having = (
        "TOTAL(CASE WHEN json_valid(rows) THEN EXISTS (SELECT 1 FROM json_each(rows) "
        "WHERE type = 'object' AND json_extract(value, '$.status') = ?) END)"
    )
    with transaction() as database:
        failed, ok, total = database.execute(
            f"SELECT {having}, {having}, COUNT(*) FROM items WHERE run = ?",
            (FAILED, OK, folder.name),
        ).fetchone()
    return int(total - ok if is_job or not ok else failed), total


def outcome_of(run: Run) -> str:
    """Its status, which for a run that is done also tells of what failed, or of a caveat."""
    if run.status != "done":
        return run.status
    failed, total = failed_items(run.id)
    but = f"{failed:,} of {total:,} failed" if failed else run.summary.get("caveat")
    return f"done, {but}" if but else "done"


def is_resumable(run: Run) -> bool:
    """A job that is done may try its failed items again."""
    if run.status == "done":
        return run.is_job and bool(failures_of(run.id, 1))
    return run.status in RESUMABLE and not run.damage


def save_items(run_id: str, items: list[ItemDone]) -> None:
    with transaction(write=True) as database:
        database.executemany(
            "INSERT INTO items (run, item, rows, samples) VALUES (?, ?, ?, ?) "
            "ON CONFLICT DO UPDATE SET rows = excluded.rows, samples = excluded.samples",
            ((run_id, item.item, *_stored(item.rows)) for item in items),
        )
        database.execute("UPDATE runs SET revision = revision + 1 WHERE id = ?", (run_id,))


def add_to_summary(run_id: str, values: Mapping[str, object]) -> None:
    """Tables are merged one level deep; anything else is replaced."""
    with transaction(write=True) as database:
        run = read_run(database, run_id)
        for key, value in values.items():
            known = run.summary.get(key)
            run.summary[key] = (
                known | value if isinstance(known, dict) and isinstance(value, dict) else value
            )
        set_columns(database, run_id, summary=_json(run.summary), revision=run.revision + 1)


def set_title(run_id: str, title: str) -> None:
    with transaction(write=True) as database:
        set_columns(database, run_id, title=title, revision=read_run(database, run_id).revision + 1)


def update(run_id: str, **columns: Any) -> None:
    with transaction(write=True) as database:
        set_columns(database, run_id, **columns)


def set_columns(database: sqlite3.Connection, run_id: str, **columns: Any) -> None:
    if columns.get("status", ACTIVE[0]) not in ACTIVE:
        columns |= {"finished": time.time(), "expected_end": None, "message": ""}
    assignments = ", ".join(f"{name} = ?" for name in columns)
    database.execute(f"UPDATE runs SET {assignments} WHERE id = ?", (*columns.values(), run_id))


def live_worker(run_id: str, pid: int | None) -> psutil.Process | None:
    """The run's worker, known by its command line since process numbers are reused."""
    try:
        process = psutil.Process(pid) if pid else None
        if process is None or process.status() == psutil.STATUS_ZOMBIE:
            return None
        command = process.cmdline()
        # A process has no command line for a moment as it starts.
        is_starting = not command and process.create_time() > time.time() - 5
        return process if is_starting or command[-1:] == [run_id] else None
    except psutil.Error:
        return None


def _run(row: sqlite3.Row) -> Run:
    values: Record = dict(row) | {"spec": {}, "summary": {}, "bad_input": bool(row["bad_input"])}
    values["title"] = printable(str(row["title"]))
    wrong = [name for name, kind in _TYPES.items() if not isinstance(row[name], kind)]
    if "created" not in wrong and not 0 <= row["created"] < _LATEST_TIME:
        wrong.append("created")
    values |= {name: "" if _TYPES[name] is str else 0 for name in wrong}
    try:
        with reading(row["id"], "settings"):
            values["spec"] = _spec(row)
        with reading(row["id"], "summary"):
            values["summary"] = _parsed(row["summary"], dict)
        with reading(row["id"], "state"):
            if wrong:
                raise ValueError(f"{wrong[0]} is not valid")
    except DamagedRunError as error:
        values["damage"] = str(error)
    if values["status"] in ACTIVE:
        if live_worker(row["id"], values["worker_pid"]):
            return Run(**values)
        values["status"] = "interrupted"
        if (run_folder(row["id"]) / DISK_FULL).exists():
            values |= {"status": "failed", "error": disk_full_message()}
    if "damage" in values:
        values |= {"status": "failed", "error": values["damage"], "bad_input": True}
    return Run(**values)


def _spec(row: sqlite3.Row) -> Record:
    """Checked as far as it is read without its kind's class."""
    spec: Record = _parsed(row["spec"], dict)
    if spec["kind"] != row["kind"]:
        raise ValueError("they are of another kind of run")
    if "out" in spec:
        for key, kind in {"out": str, "crew": dict, "source": dict}.items():
            if key in spec and not isinstance(spec[key], kind):
                raise ValueError(f"{key} is not valid")
    return spec


def _parsed(text: str, kind: type) -> Any:
    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is no number")

    if not isinstance(value := json.loads(text.encode(), parse_constant=refuse), kind):
        raise TypeError(f"it holds no {kind.__name__}")
    return value


def _stored(rows: Sequence[Row]) -> tuple[str, str]:
    return _json([row.record() for row in rows]), _json([row.sample_record() for row in rows])


def _json(value: object) -> str:
    return json.dumps(value, allow_nan=False)

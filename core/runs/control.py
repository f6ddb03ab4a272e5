"""The one door to long work: launch, follow, cancel, resume and delete runs."""

import os
import sqlite3
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from ..base import workspace
from ..base.atomic import remove, remove_drafts
from ..base.confinement import require_allowed
from .database import transaction
from .spec import Spec
from .store import (
    LOG,
    SCRATCH_SUFFIX,
    Run,
    get_run,
    is_resumable,
    live_worker,
    read_run,
    run_folder,
    set_columns,
)

_WORKER = "framegauge.core.worker"
_POLL_SECONDS = 0.2
# A hidden console of its own, which its children share and our Ctrl-C does not reach.
_WINDOWS_FLAGS = sum(
    getattr(subprocess, name, 0) for name in ("CREATE_NO_WINDOW", "CREATE_NEW_PROCESS_GROUP")
)


def launch(spec: Spec) -> str:
    """Queue a run in a process of its own, which outlives this one, and return its id."""
    run_id = uuid.uuid4().hex[:8]
    with transaction(write=True) as database:
        database.execute(
            "INSERT INTO runs (id, kind, title, spec, status, ticket, created) "
            "VALUES (?, ?, ?, ?, 'queued', 0, ?)",
            (run_id, spec.kind, spec.title, spec.model_dump_json(by_alias=True), time.time()),
        )
        _enqueue(database, run_id)
    return run_id


def resume(run_id: str) -> None:
    """Go on with what is unfinished. A run that is whole, or under way, is left as it is."""
    with transaction(write=True) as database:
        if is_resumable(run := read_run(database, run_id)):
            if run.is_job:
                require_allowed(Path(run.spec["out"]), to_write=True)
            _enqueue(database, run_id)


def cancel(run_id: str) -> None:
    """Stop at once. Finished rows stay, and the run can be resumed."""
    with transaction(write=True) as database:
        _stop(database, read_run(database, run_id))


def delete(run_id: str) -> None:
    with transaction(write=True) as database:
        run = read_run(database, run_id)
        _stop(database, run)
        database.execute("DELETE FROM runs WHERE id = ?", (run_id,))
    remove(run.folder)


def follow(run_id: str) -> Iterator[Run]:
    """The run's state a few times a second, ending with its last."""
    while (run := get_run(run_id)).is_active:
        yield run
        time.sleep(_POLL_SECONDS)
    yield run


def clear_scratch(run_id: str) -> None:
    remove_drafts(run_folder(run_id))
    for raw in run_folder(run_id).glob(f"*/*{SCRATCH_SUFFIX}"):
        remove(raw)


def _enqueue(database: sqlite3.Connection, run_id: str) -> None:
    """The worker starts inside the transaction: nobody sees a queued run without one."""
    with (workspace.folder("runs", run_id) / LOG).open("ab") as log:
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", _WORKER, run_id],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=os.environ | {workspace.HOME_VARIABLE: str(workspace.home())},
            start_new_session=True,
            creationflags=_WINDOWS_FLAGS,
        )
    threading.Thread(target=worker.wait, daemon=True).start()  # leaves no zombie
    ticket = database.execute("SELECT MAX(ticket) + 1 FROM runs").fetchone()[0]
    fresh = {"error": None, "bad_input": False, "finished": None, "message": ""}
    fresh |= {"expected_end": None}
    set_columns(database, run_id, status="queued", ticket=ticket, worker_pid=worker.pid, **fresh)


def _stop(database: sqlite3.Connection, run: Run) -> None:
    """Killing is safe: the worker publishes files whole, and the store is locked against it."""
    if run.status not in ("queued", "running", "interrupted"):
        return
    if worker := live_worker(run.id, run.worker_pid):
        with suppress(psutil.NoSuchProcess):
            for process in [*worker.children(recursive=True), worker]:
                process.kill()
        while live_worker(run.id, run.worker_pid):
            time.sleep(0.02)
    set_columns(database, run.id, status="cancelled")
    clear_scratch(run.id)

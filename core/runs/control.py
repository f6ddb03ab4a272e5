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

import psutil

from ..base import workspace
from ..base.atomic import remove, remove_drafts, remove_marked_drafts
from ..base.confinement import require_allowed
from ..base.ledger import clear_abandoned_drafts
from .database import StoreError, transaction
from .spec import Spec
from .store import (
    DELETED_SUFFIX,
    DISK_FULL,
    LOG,
    SCRATCH_SUFFIX,
    Run,
    deleted_runs,
    get_run,
    is_resumable,
    live_worker,
    read_run,
    run_folder,
    set_columns,
)

_WORKER = "framegauge.core.worker"
_POLL_SECONDS, _QUICKEST_POLL_SECONDS = 0.2, 0.02
_DYING_SECONDS = 30  # a dead mount can hold a killed process for ever
# A hidden console of its own, which its children share and our Ctrl-C does not reach.
_WINDOWS_FLAGS = sum(
    getattr(subprocess, name, 0) for name in ("CREATE_NO_WINDOW", "CREATE_NEW_PROCESS_GROUP")
)


def launch(spec: Spec) -> str:
    """Queue a run in a process of its own, which outlives this one, and return its id."""
    run_id = uuid.uuid4().hex[:8]
    _drop_deleted()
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
            if run.out:
                require_allowed(run.out, to_write=True)
            _enqueue(database, run_id)


def cancel(run_id: str) -> None:
    """Stop at once. Finished rows stay, and the run can be resumed."""
    with transaction(write=True) as database:
        run = read_run(database, run_id)
        if run.is_active or run.status == "interrupted":
            _stop(run)
            set_columns(database, run_id, status="cancelled")


def delete(run_id: str) -> None:
    """Its files go before its rows, since on a full disk that makes room for the store's write."""
    with transaction(write=True) as database:
        _stop(read_run(database, run_id))
        (workspace.folder("runs") / f"{run_id}{DELETED_SUFFIX}").touch()
    _drop_deleted()


def follow(run_id: str) -> Iterator[Run]:
    """The run's state a few times a second, ending with its last."""
    while (run := get_run(run_id)).is_active:
        yield run
        # More often around its expected end, so that nobody waits for a run that is over.
        distance = abs((run.expected_end or 0) - time.time())
        time.sleep(min(_POLL_SECONDS, _QUICKEST_POLL_SECONDS + distance / 10))
    yield run


def clear_scratch(run: Run) -> None:
    remove_drafts(run.folder)
    for raw in run.folder.glob(f"*/*{SCRATCH_SUFFIX}"):
        remove(raw)
    if run.out and run.is_job:
        clear_abandoned_drafts(run.out)
    elif run.out:
        remove_marked_drafts(run.out, run.id)


def _drop_deleted() -> None:
    for run_id, mark in deleted_runs().items():
        with suppress(FileNotFoundError):  # another process is at it too
            remove(run_folder(run_id))
        # Where the store takes no write, the mark hides the run until it does.
        with suppress(StoreError):
            with transaction(write=True) as database:
                database.execute("DELETE FROM runs WHERE id = ?", (run_id,))
            mark.unlink(missing_ok=True)


def _enqueue(database: sqlite3.Connection, run_id: str) -> None:
    """The worker starts inside the transaction: nobody sees a queued run without one."""
    ticket = database.execute("SELECT MAX(ticket) + 1 FROM runs WHERE typeof(ticket) = 'integer'")
    fresh = {"error": None, "bad_input": False, "finished": None, "message": ""}
    fresh |= {"expected_end": None}
    set_columns(database, run_id, status="queued", ticket=ticket.fetchone()[0], **fresh)
    remove(run_folder(run_id) / DISK_FULL)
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
    set_columns(database, run_id, worker_pid=worker.pid)


def _stop(run: Run) -> None:
    """Killing is safe: the worker publishes files whole, and the store is locked against it."""
    if run.is_active and (worker := live_worker(run.id, run.worker_pid)):
        processes = [worker]
        with suppress(psutil.NoSuchProcess):
            worker.suspend()  # so that it starts no more
            processes += worker.children(recursive=True)
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        deadline = time.monotonic() + _DYING_SECONDS
        while any(map(_is_alive, processes)) and time.monotonic() < deadline:
            time.sleep(0.02)
    clear_scratch(run)


def _is_alive(process: psutil.Process) -> bool:
    """One that is a zombie by its first thread holds its files and locks until its last ends."""
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    return False

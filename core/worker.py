"""The process that executes one run: `python -m framegauge.core.worker RUN`."""

import faulthandler
import shutil
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import nullcontext, suppress

from .base.atomic import remove, remove_drafts
from .base.errors import FramegaugeError, is_disk_full, reason
from .base.steps import Record
from .base.text import counted, printable
from .base.workspace import home, timing_lock
from .jobs.runner.supervisor import makers_at_hand
from .runs import store
from .runs.database import StoreError, disk_full_message, transaction
from .runs.events import Batch, Event, Finding, ItemDone, ItemStarted, Progress
from .runs.inputs import InputChangedError, with_inputs_checked
from .runs.starting import importing

_WAIT_SECONDS = 0.5
_ATTEMPT = "Worker started."
_ROOMY_BYTES = 1 << 30
_LEAST_GAIN = 1e-4  # less may be only a job's small files, which say nothing of its pace


def main(run_id: str) -> None:
    faulthandler.enable()  # a crash in a native library then leaves a trace in the log
    with transaction(write=True) as database:  # waits for the launcher to commit
        run = store.read_run(database, run_id)
    try:
        _execute(run)
        ending: Record = {"status": "done", "share_done": 1.0}
    except Exception as error:
        with suppress(OSError):  # the log's disk may be full
            traceback.print_exc()
        ending = _failure(error)
    from .runs.control import clear_scratch  # late, as in `_attempt`

    clear_scratch(run)  # first, since a full disk may be what went wrong
    try:
        store.update(run_id, **ending)
    except StoreError as error:
        if not is_disk_full(error):
            raise
        (run.folder / store.DISK_FULL).touch()


def _execute(run: store.Run) -> None:
    crashed_on = run.current_item if _last_attempt_crashed(run) else None
    print(_ATTEMPT, flush=True)
    _wait_for_turn(run)
    store.update(run.id, status="running", message="Starting")
    remove_drafts(run.folder)
    try:
        _attempt(run, crashed_on)
    except InputChangedError:
        if store.has_rows(run.id):
            raise
        # Nothing is lost by starting afresh, without what was made of the old input.
        for path in list(run.folder.iterdir()):
            if path.name != store.LOG:
                remove(path)
        store.update(run.id, summary="{}")
        _attempt(store.get_run(run.id), None)


def _attempt(run: store.Run, crashed_on: str | None) -> None:
    # Imported only now: loading the libraries would disturb the timings of the run ahead.
    with makers_at_hand(run.local_workers):  # they import beside this process, and not after it
        with importing():
            from .base.machine import describe_machine
            from .kinds import events_of
            from .video.decoders import DECODE_THREADS

        conditions = {"machine": describe_machine(), "decode_threads": DECODE_THREADS}
        store.add_to_summary(run.id, conditions)
        _record(run, with_inputs_checked(run, events_of(run, crashed_on)))


def _failure(error: Exception) -> Record:
    text, is_full = reason(error), is_disk_full(error)
    # The system seldom says which disk is full. A job names its own.
    if is_full and "no room left" not in text and shutil.disk_usage(home()).free < _ROOMY_BYTES:
        text = disk_full_message()
    is_ours = isinstance(error, FramegaugeError) and not isinstance(error, StoreError)
    return {"status": "failed", "bad_input": is_ours and not is_full, "error": printable(text)}


def _last_attempt_crashed(run: store.Run) -> bool:
    """As opposed to being killed, which is no fault of the item that it was at."""
    log = (run.folder / store.LOG).read_text(encoding="utf-8", errors="replace")
    return "(most recent call first)" in log.rpartition(_ATTEMPT)[2]  # faulthandler's trace


def _wait_for_turn(run: store.Run) -> None:
    announced = 0
    while ahead := store.runs_ahead(run):
        if ahead != announced:
            store.update(run.id, message=f"Waiting for {counted(ahead, 'run')} ahead")
        announced = ahead
        time.sleep(_WAIT_SECONDS)


def _record(run: store.Run, events: Iterator[Event]) -> None:
    """Store each event. The timing lock is held throughout an item and yielded between items."""
    run_id, clock = run.id, _Clock()
    while True:
        with timing_lock() if run.is_local else nullcontext():
            for event in events:
                match event:
                    case Progress(done, total, message):
                        end = clock.expected_end(done / total)
                        store.update(
                            run_id, share_done=done / total, expected_end=end, message=message
                        )
                    case ItemStarted(item):
                        store.update(run_id, current_item=item)
                    case Finding(values):
                        store.add_to_summary(run_id, values)
                    case ItemDone():
                        store.save_items(run_id, [event])
                        break
                    case Batch(items, is_idle):
                        store.save_items(run_id, items)
                        if is_idle:
                            break
            else:
                return


class _Clock:
    """Estimates from the pace since the first report, so that resumed work does not count."""

    def __init__(self) -> None:
        self._first: tuple[float, float] | None = None

    def expected_end(self, share: float) -> float | None:
        self._first = self._first or (time.monotonic(), share)
        seconds, gained = time.monotonic() - self._first[0], share - self._first[1]
        if gained < _LEAST_GAIN or seconds < 1:
            return None
        return time.time() + seconds * (1 - share) / gained


if __name__ == "__main__":
    main(sys.argv[1])

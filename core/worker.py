"""The process that executes one run: `python -m framegauge.core.worker RUN`."""

import faulthandler
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import nullcontext

from .base.atomic import remove_drafts
from .base.errors import FramegaugeError, reason
from .base.text import counted, printable
from .base.workspace import timing_lock
from .runs import store
from .runs.database import StoreError, transaction
from .runs.events import Batch, Event, Finding, ItemDone, ItemStarted, Progress

_WAIT_SECONDS = 0.5
_ATTEMPT = "Worker started."


def main(run_id: str) -> None:
    faulthandler.enable()  # a crash in a native library then leaves a trace in the log
    with transaction(write=True) as database:  # waits for the launcher to commit
        run = store.read_run(database, run_id)
    crashed_on = run.current_item if _last_attempt_crashed(run) else None
    print(_ATTEMPT, flush=True)
    _wait_for_turn(run)
    store.update(run_id, status="running", message="Starting")

    # Imported only now: loading the libraries would disturb the timings of the run ahead.
    from .base.machine import describe_machine
    from .kinds import events_of
    from .runs.control import clear_scratch
    from .video.decoders import DECODE_THREADS

    try:
        remove_drafts(run.folder)
        store.add_to_summary(
            run_id, {"machine": describe_machine(), "decode_threads": DECODE_THREADS}
        )
        _record(run, events_of(run, crashed_on))
        ending = {"status": "done", "share_done": 1.0}
    except Exception as error:
        traceback.print_exc()
        bad_input = isinstance(error, FramegaugeError) and not isinstance(error, StoreError)
        ending = {"status": "failed", "bad_input": bad_input, "error": printable(reason(error))}
    clear_scratch(run_id)  # first, since a full disk may be what went wrong
    store.update(run_id, **ending)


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
        if gained <= 0 or seconds < 1:
            return None
        return time.time() + seconds * (1 - share) / gained


if __name__ == "__main__":
    main(sys.argv[1])

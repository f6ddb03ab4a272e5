"""Has an item made in a process of its own, and outlives that one's crash or hang.

This is the task that a local thread and a cluster's worker both run.
"""

import os
import pickle
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NamedTuple

from ...base.atomic import remove
from ...base.workspace import disk_bytes
from ...runs.rows import OK
from . import maker
from .rows import ClipRow

_TRIES = 2  # a process may also be killed for what its neighbours did, such as taking all memory
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


class Outcome(NamedTuple):
    row: ClipRow
    draft: Path | None = None  # what was made, if the row is ok


class _Maker:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", maker.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD,
        )
        self._answers = SimpleQueue[ClipRow | str | None]()
        self.last_used = time.monotonic()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            maker.relay(pipe, self._answers)
        self._process.wait()
        self._answers.put(None)

    def ask(self, make: bytes, draft: Path, stall_seconds: float) -> ClipRow | None:
        """None if it died. Raises TimeoutError once it neither writes nor reports progress."""
        assert self._process.stdin
        with suppress(OSError):  # already dead, which the listener tells
            pickle.dump((make, draft), self._process.stdin)
            self._process.stdin.flush()
        size, grew = 0, time.monotonic()
        while draft.parent.exists() and time.monotonic() < grew + stall_seconds:
            with suppress(Empty):
                answer = self._answers.get(timeout=min(5, stall_seconds / 4))
                if not isinstance(answer, str):
                    return answer
                grew = time.monotonic()
                continue
            if (now := disk_bytes(draft.parent)) != size:
                size, grew = now, time.monotonic()
        raise TimeoutError

    def end(self) -> None:
        assert self._process.stdin
        self._process.kill()
        with suppress(OSError, subprocess.TimeoutExpired):  # a dead mount can hold it for ever
            self._process.wait(10)
            self._process.stdin.close()


_idle: list[_Maker] = []


def supervised(make: bytes, drafts: Path, name: str, stall_seconds: float) -> Outcome:
    """Of the pickled `make`."""
    for _ in range(_TRIES):
        if not drafts.is_dir():
            return Outcome(ClipRow(status="not shared"))
        draft = drafts / uuid.uuid4().hex / name
        try:
            draft.parent.mkdir()
        except OSError as error:
            return Outcome(maker.failure(error))
        process = _idle_or_new()
        try:
            row = process.ask(make, draft, stall_seconds)
        except TimeoutError:
            cause = (
                f"It hung: nothing was read or written for {stall_seconds:g} s (--stall-seconds)."
            )
            row = ClipRow(status="failed", error=cause)
            process.end()
        else:
            process.last_used = time.monotonic()
            _idle.append(process) if row else process.end()
        if row and row.status == OK:
            return Outcome(row, draft)
        with suppress(OSError):
            remove(draft.parent)
        if row:
            return Outcome(row)
    return Outcome(ClipRow(status="failed", error="The process that worked on it died, twice."))


@contextmanager
def makers_at_hand(count: int) -> Iterator[None]:
    """Starts them before there are items."""
    try:
        _idle.extend(_Maker() for _ in range(count))
        yield
    finally:
        end_idle_makers()


def end_idle_makers() -> None:
    while _idle:
        _idle.pop().end()


def _idle_or_new() -> _Maker:
    with suppress(IndexError):
        while (process := _idle.pop()).last_used < time.monotonic() - maker.IDLE_SECONDS / 2:
            process.end()
        return process
    return _Maker()

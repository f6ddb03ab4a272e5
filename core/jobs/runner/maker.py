"""The process in which items are made, one after another: `python -m …runner.maker`.

It reads pickled tasks from standard input and answers each. Only our own objects are pickled.
"""

import errno
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any

from ...base import progress
from ...base.errors import reason
from ...base.text import printable
from ...base.workspace import disk_bytes
from ...runs.rows import OK
from ...runs.starting import importing
from .rows import ClipRow

IDLE_SECONDS = 60  # then it ends, so that none lingers on a cluster
WORKING = "working"  # sent between answers, while work advances without writing
_PROGRESS_SECONDS = 0.2
_NO_ROOM = (errno.ENOSPC, errno.EFBIG, getattr(errno, "EDQUOT", errno.ENOSPC))

Make = Callable[[Path], ClipRow | None]  # writes that path, and may return columns


def made(make: Make, draft: Path) -> ClipRow:
    """The status `no room` is not the item's fault, and stops the job."""
    start = time.perf_counter()
    try:
        row = make(draft) or ClipRow()
    except Exception as error:
        return failure(error)
    seconds = time.perf_counter() - start
    return replace(row, status=OK, bytes=disk_bytes(draft), seconds=seconds)


def failure(error: Exception) -> ClipRow:
    status = "no room" if getattr(error, "errno", None) in _NO_ROOM else "failed"
    return ClipRow(status=status, error=printable(reason(error)))


def relay(pipe: IO[bytes], messages: SimpleQueue[Any]) -> None:
    """Passes on what comes through the pipe, until the other side is gone."""
    with suppress(EOFError, OSError, ValueError, pickle.UnpicklingError):
        while True:
            messages.put(pickle.load(pipe))


def _serve() -> None:
    answers, tasks = os.fdopen(os.dup(1), "wb"), SimpleQueue[tuple[bytes, Path]]()
    os.dup2(2, 1)  # whatever a library prints must not get among the answers

    def listen() -> None:
        relay(os.fdopen(os.dup(0), "rb"), tasks)
        os._exit(0)  # else a killed job's processes would write on beside the one that resumes it

    def answer(message: ClipRow | str) -> None:
        answers.write(pickle.dumps(message))
        answers.flush()

    told = time.monotonic()

    def tell_progress() -> None:
        nonlocal told
        if time.monotonic() > told + _PROGRESS_SECONDS:
            told = time.monotonic()
            answer(WORKING)

    threading.Thread(target=listen, daemon=True).start()
    with importing():  # what every job needs, while its worker is still planning
        import cv2  # noqa: F401

        from ...video.read import sequential  # noqa: F401
    progress.listeners.append(tell_progress)
    with suppress(Empty):
        while True:
            make, draft = tasks.get(timeout=IDLE_SECONDS)
            answer(made(pickle.loads(make), draft))
    sys.stderr.flush()
    os._exit(0)


if __name__ == "__main__":
    _serve()

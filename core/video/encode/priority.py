"""Undoes the real-time priority that SVT-AV1 takes when it runs as root, as in most containers.

It raises the calling thread too, for good: later timings would run ahead of everything else on
the machine, and an encode would freeze the dashboard.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def priority_kept() -> Iterator[None]:
    """The caller, and any thread started meanwhile, end with the caller's scheduling policy."""
    if sys.platform != "linux":
        yield
        return
    policy, level, threads = os.sched_getscheduler(0), os.sched_getparam(0), _threads()
    try:
        yield
    finally:
        for thread in {0} | (_threads() - threads):
            with suppress(OSError):  # it has already ended
                os.sched_setscheduler(thread, policy, level)


def _threads() -> set[int]:
    return {int(task.name) for task in Path("/proc/self/task").glob("*")}

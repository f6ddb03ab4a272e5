"""Whether other work kept timed code from the cores that it needs.

What the code could have had is the processor time that it used, plus what lay idle. Its own threads
and children therefore never count against it, and neither does other work on a spare core.
"""

import hashlib
import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from ..base.machine import cpu_quotas
from ..base.steps import Result, Steps, part

TOO_NOISY = (
    "The machine was busy, so the timings are too noisy and decided nothing: "
    "run again when it is idle."
)
IGNORE_BUSY = "FRAMEGAUGE_IGNORE_BUSY"

# The share of a core that may be lost. Code that needs several must leave room for the dashboard.
_LOSS_OF_FIRST, _LOSS_OF_OTHERS = 0.1, 0.3
_TICK_SECONDS = 0.016 if os.name == "nt" else 0.01  # the system counts in these
_PROBE_SECONDS, _PATIENCE_SECONDS = 12 * _TICK_SECONDS, 2.0
_MOST_REPEATS = 2


class Watch:
    """After its `with` block, `was_busy` says whether the code lacked its `threads` cores.

    `partners` are the ids of processes that share the timed work and are not this one's children.
    """

    def __init__(self, threads: int = 1, partners: Iterable[int] = ()) -> None:
        self._threads, self._partners = threads, tuple(partners)
        self.was_busy = False

    def __enter__(self) -> Self:
        self._helpers = _helper_seconds(self._partners)
        self._stretch = _Stretch(self._threads)
        return self

    def __exit__(self, *_: object) -> None:
        if _is_ignored():
            return
        missing, doubt = self._stretch.missing_seconds()
        if missing > 0:
            missing -= max(0.0, _helper_seconds(self._partners) - self._helpers)
        self.was_busy = missing > doubt or (missing > 0 and not _is_quiet(self._threads))


def wait_until_quiet(threads: int = 1) -> bool:
    """True as soon as that many cores are to be had; False if they are not within two seconds."""
    end = time.perf_counter() + _PATIENCE_SECONDS
    while not (_is_ignored() or _is_quiet(threads)):
        if time.perf_counter() > end:
            return False
    return True


def retimed(
    timing: Callable[[], Steps[tuple[Result, bool]]], threads: int = 1
) -> Steps[tuple[Result, bool]]:
    """Repeats a timing, which gives its result and `was_busy`, if the machine has calmed down."""
    result, was_busy = yield from timing()
    for _ in range(_MOST_REPEATS):
        if not (was_busy and wait_until_quiet(threads)):
            break
        result, was_busy = yield from part(timing(), 0, 1, "again, since the machine was busy: ")
    return result, was_busy


class _Stretch:
    def __init__(self, threads: int) -> None:
        self._threads, self._quotas, self._cores = threads, list(cpu_quotas()), _allowed_cores()
        self.start, self._own = time.perf_counter(), time.process_time()

    def missing_seconds(self) -> tuple[float, float]:
        """Processor time lost beyond what is allowed, and how much may only be miscounted."""
        wall, own = time.perf_counter() - self.start, time.process_time() - self._own
        cores = _allowed_cores()
        limit = min([len(cores), *self._quotas])
        # Linux may leave one core to us and queue all others on the rest. That is not to rely on.
        needed = limit if _is_crowded() else min(self._threads, limit)
        first = min(needed, 1)
        enough = wall * (first * (1 - _LOSS_OF_FIRST) + (needed - first) * (1 - _LOSS_OF_OTHERS))
        # Under a quota the idle cores are the host's, and some sandboxes count nothing.
        if limit < len(cores) or cores == self._cores:
            return enough - own, enough
        idle = _idle_seconds(cores) - _idle_seconds(self._cores)
        return enough - own - idle, 2 * needed * _TICK_SECONDS


def _is_ignored() -> bool:
    return os.environ.get(IGNORE_BUSY) == "1"


def _is_quiet(threads: int) -> bool:
    """Asks for the cores, and sees whether it gets them."""
    stretch, block = _Stretch(threads), bytes(1 << 18)

    def work(_: int) -> None:
        while time.perf_counter() < stretch.start + _PROBE_SECONDS:
            hashlib.sha256(block)  # which lets go of the interpreter's lock

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, range(threads)))
    return stretch.missing_seconds()[0] <= 0


def _is_crowded() -> bool:
    """Whether more than two threads want each of the machine's cores just now."""
    with suppress(OSError, ValueError, IndexError):  # not Linux
        running = Path("/proc/loadavg").read_text(encoding="utf-8").split()[3].partition("/")[0]
        return int(running) > 2 * (os.cpu_count() or 1)
    return False


def _allowed_cores() -> list[dict[str, float]]:
    cores = [core._asdict() for core in psutil.cpu_times(percpu=True)]
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(cores))
    # Some containers list only their own cores, under new numbers.
    return [cores[number] for number in allowed] if max(allowed) < len(cores) else cores


def _idle_seconds(cores: list[dict[str, float]]) -> float:
    return sum(core["idle"] + core.get("iowait", 0) for core in cores)


def _helper_seconds(partners: Iterable[int]) -> float:
    """The processor time of this process's descendants, and of the partners with theirs."""
    own, family = psutil.Process(), set()
    seconds = float(sum(own.cpu_times()[2:4]))  # of children that have ended
    for pid in {own.pid, *partners}:
        with suppress(psutil.Error):
            family |= {(head := psutil.Process(pid)), *head.children(recursive=True)}
    for process in family - {own}:
        with suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])
    return seconds

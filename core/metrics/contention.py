"""Whether other work kept timed code from the cores that it needs.

What the code could have had is the processor time that it used, plus what lay idle. Its own threads
and children therefore never count against it, and neither does other work on a spare core.
"""

import hashlib
import os
import threading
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
_LAP_SECONDS = 0.25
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
        self._tally, self._is_over = _Tally(self._threads), threading.Event()
        self._sampler = threading.Thread(target=self._sample, daemon=True)
        self._sampler.start()
        return self

    def _sample(self) -> None:
        while not self._is_over.wait(_LAP_SECONDS):
            self._tally.lap()

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        self._sampler.join()
        if _is_ignored():
            return
        if (missing := self._tally.lap()) > 0:
            missing -= max(0.0, _helper_seconds(self._partners) - self._helpers)
        # Within the doubt, a probe decides.
        self.was_busy = missing > self._tally.doubt or (
            missing > 0 and not _is_quiet(self._threads)
        )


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


class _Tally:
    """Seconds of processor time, lap by lap, so that idle cores now make up for no burst later."""

    def __init__(self, threads: int) -> None:
        self._threads, self._quotas = threads, list(cpu_quotas())
        self._last = time.perf_counter(), time.process_time(), _allowed_cores()
        self._missing = 0.0
        self.doubt = 0.0  # how much of what is missing may only be miscounted

    def lap(self) -> float:
        """What has been lost so far, beyond what is allowed."""
        start, used, before = self._last
        self._last = now, total, cores = time.perf_counter(), time.process_time(), _allowed_cores()
        wall, had, limit = now - start, total - used, min([len(cores), *self._quotas])
        # Linux may leave one core to us and queue all others on the rest. That is not to rely on.
        needed = limit if _is_crowded() else min(self._threads, limit)
        first = min(needed, 1)
        enough = wall * (first * (1 - _LOSS_OF_FIRST) + (needed - first) * (1 - _LOSS_OF_OTHERS))
        # Under a quota the idle cores are the host's, and some sandboxes count nothing.
        if limit < len(cores) or cores == before:
            self.doubt += enough
        else:
            self.doubt = max(self.doubt, 2 * needed * _TICK_SECONDS)
            had += _idle_seconds(cores) - _idle_seconds(before)
        self._missing += enough - min(had, needed * wall)
        return self._missing


def _is_ignored() -> bool:
    return os.environ.get(IGNORE_BUSY) == "1"


def _is_quiet(threads: int) -> bool:
    """Asks for the cores, and sees whether it gets them."""
    tally, block, end = _Tally(threads), bytes(1 << 18), time.perf_counter() + _PROBE_SECONDS

    def work(_: int) -> None:
        while time.perf_counter() < end:
            hashlib.sha256(block)  # which lets go of the interpreter's lock

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, range(threads)))
    return tally.lap() <= 0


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

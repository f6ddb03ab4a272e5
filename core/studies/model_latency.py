"""How fast model variants run, timed together so that drift in the machine hits all alike."""

import gc
import random
import sys
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np
import psutil

from ..base.events import Record, Steps
from ..metrics.timing import ratio
from ..models.network import Network
from ..models.runtime import Runtime
from .specs import TimeBudget

Key = TypeVar("Key", bound=Hashable)

_BLOCK, _BLOCK_SECONDS = 10, 0.4
_LEAST_ROUNDS = 5


@dataclass
class Samples:
    """Milliseconds, in the blocks in which they were taken: one a round."""

    blocks: list[list[float]] = field(default_factory=list)
    warm_ups: int = 0
    seconds: float = 0.0

    @property
    def ms(self) -> list[float]:
        return [sample for block in self.blocks for sample in block]

    def columns(self, baseline: "Samples", batch_size: int) -> Record:
        median, p95, p99 = np.percentile(self.ms, [50, 95, 99]).tolist()
        # Runs within a block are alike, so it is blocks that are resampled.
        pairs = list(zip(baseline.blocks, self.blocks, strict=False))
        _, low, high = ratio(*np.transpose([[np.median(one) for one in pair] for pair in pairs]))
        speedup = float(np.median(baseline.ms)) / median
        return {
            "latency_ms": median,
            "latency_ms_p95": p95,
            "latency_ms_p99": p99,
            "warm_up_runs": self.warm_ups,
            "timed_runs": len(self.ms),
            "fps": 1000 * batch_size / median,
            "speedup": speedup,
            "speedup_low": min(low, speedup),
            "speedup_high": max(high, speedup),
        }


def network_pass(
    networks: Mapping[str, Network], batches: Mapping[str, np.ndarray]
) -> Callable[[int], None]:
    """One pass through each network, and nothing else."""
    calls = [
        (one.session.run, {one.inputs[0].name: batches[role]}) for role, one in networks.items()
    ]

    def run(_: int) -> None:
        for call, feed in calls:
            call(None, feed)

    return run


def time_together(
    calls: Mapping[Key, Callable[[int], object]], budget: TimeBudget, longest_block: int = _BLOCK
) -> Steps[dict[Key, Samples]]:
    """Contenders take turns in short blocks, in a new order each round.

    A block starts with an untimed run that refills the caches, as a loop of its own would have.
    Each call gets its round's number.
    """
    samples, lengths = {key: Samples() for key in calls}, {}
    for key, call in calls.items():
        yield 0.0, "warming up"
        start, allowed = time.perf_counter(), budget.seconds / 6
        while samples[key].warm_ups < budget.warm_up and samples[key].seconds < allowed:
            call(0)
            samples[key].warm_ups += 1
            samples[key].seconds = time.perf_counter() - start
        fitting = _BLOCK_SECONDS * samples[key].warm_ups / max(samples[key].seconds, 1e-9)
        lengths[key] = max(1, min(longest_block, int(fitting), budget.runs // _LEAST_ROUNDS))

    def share_done(key: Key) -> float:
        own = samples[key]
        spent = min(own.seconds / budget.seconds, len(own.blocks) / _LEAST_ROUNDS)
        return min(1.0, max(sum(map(len, own.blocks)) / budget.runs, spent))

    shuffler = random.Random(0)
    while waiting := [key for key in calls if share_done(key) < 1]:
        yield sum(map(share_done, calls)) / len(calls), "timing"
        shuffler.shuffle(waiting)
        for key in waiting:
            own, start = samples[key], time.perf_counter()
            length = min(lengths[key], budget.runs - sum(map(len, own.blocks)))
            own.blocks.append(_block(calls[key], len(own.blocks), length, lengths[key] > 1))
            own.seconds += time.perf_counter() - start
    return samples


def _block(call: Callable[[int], object], number: int, length: int, settle: bool) -> list[float]:
    marks = []
    gc.disable()
    try:
        if settle:
            call(number)
        for _ in range(length):
            marks.append(time.perf_counter())
            call(number)
        marks.append(time.perf_counter())
    finally:
        gc.enable()
    return list((1000 * np.diff(marks)).tolist())


def footprint(files: Sequence[tuple[Path, np.ndarray]], runtime: Runtime) -> Record:
    """Load time and peak memory. Meant for a new process, whose peak nothing else has raised."""
    before, start = psutil.Process().memory_info().rss, time.perf_counter()
    networks = [Network(path, runtime) for path, _ in files]
    load_ms = 1000 * (time.perf_counter() - start)
    for network, (_, batch) in [*zip(networks, files, strict=True)] * 2:
        network.run(batch)
    return {"load_ms": load_ms, "peak_memory_bytes": max(0, _peak_bytes() - before)}


def _peak_bytes() -> int:
    with suppress(OSError):  # Linux's getrusage would count the parent's peak too
        status = Path("/proc/self/status").read_text(encoding="utf-8")
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # bytes, on macOS

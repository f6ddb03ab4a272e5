"""What loading a model costs. Each variant starts a process for this, so it imports little."""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from ...models.network import Network
from ...models.runtime import Runtime


def footprint(files: Sequence[tuple[Path, np.ndarray]], runtime: Runtime) -> tuple[float, int]:
    """Load time and peak memory. Meant for a new process, whose peak nothing else has raised."""
    before, start = psutil.Process().memory_info().rss, time.perf_counter()
    networks = [Network(path, runtime) for path, _ in files]
    load_ms = 1000 * (time.perf_counter() - start)
    for network, (_, batch) in [*zip(networks, files, strict=True)] * 2:
        network.run(batch)
    return load_ms, max(0, _peak_bytes() - before)


def _peak_bytes() -> int:
    with suppress(OSError):  # Linux's getrusage would count the parent's peak too
        status = Path("/proc/self/status").read_text(encoding="utf-8")
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])
    if sys.platform == "win32":
        return int(psutil.Process().memory_info().peak_wset)
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # bytes, on macOS

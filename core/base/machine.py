"""The machine and libraries behind a measurement."""

import math
import os
import platform
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path, PurePosixPath
from typing import TypedDict

import av
import psutil

_LIBRARIES = (
    *("framegauge", "av", "numpy", "pillow"),
    *("opencv-python-headless", "opencv-python", "opencv-contrib-python-headless"),
    *("scikit-image", "torchcodec", "decord"),
    *("onnxruntime", "onnxruntime-gpu", "torch", "torchvision", "simplejpeg"),
)


class Machine(TypedDict):
    processor: str
    cores: int | None
    memory_bytes: int
    system: str
    versions: dict[str, str]


def describe_machine() -> Machine:
    versions = {"python": platform.python_version(), "ffmpeg": av.ffmpeg_version_info}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return {
        "processor": _processor(),
        "cores": usable_cores(),
        "memory_bytes": psutil.virtual_memory().total,
        "system": f"{platform.system()} {platform.machine()}",
        "versions": versions,
    }


def usable_cores() -> int:
    """Those that this process may run on, or fewer under a container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *map(math.ceil, cpu_quotas())])


def cpu_quotas(root: Path = Path("/")) -> Iterator[float]:
    """In cores, of this process's control group and of each above it, since all of them hold."""
    try:
        lines = os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines()
    except OSError:  # not Linux
        return
    for _, controllers, name in (line.split(":", 2) for line in lines):
        if not controllers:  # cgroup v2
            mount, files = root / "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, files = root / "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        # A container may see its own group at the mount's top, though under the host's name.
        group = PurePosixPath(name.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # no quota: no file, or "max"
                text = b" ".join((mount / folder / file).read_bytes() for file in files)
                quota, period = map(int, text.split())
                if quota > 0:
                    yield quota / period


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()

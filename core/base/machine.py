"""The machine and libraries behind a measurement."""

import os
import platform
from contextlib import suppress
from importlib import metadata
from pathlib import Path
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
        "cores": os.cpu_count(),
        "memory_bytes": psutil.virtual_memory().total,
        "system": f"{platform.system()} {platform.machine()}",
        "versions": versions,
    }


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()

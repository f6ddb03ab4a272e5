"""Where networks run: the execution provider and its threads."""

import io
import shutil
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache
from typing import Self

import onnxruntime as ort
import psutil

from ..base.errors import FramegaugeError
from ..base.machine import usable_cores
from .options import AUTO, RuntimeOptions, short_name

CPU = "CPUExecutionProvider"
# TensorRT takes minutes to build an engine.
_NEVER_BY_DEFAULT = ("Tensorrt", "NvTensorRTRTX")
_GET_CUDA = "CUDA comes with the onnxruntime-gpu package, in place of onnxruntime."


@dataclass(frozen=True)
class Runtime:
    provider: str = AUTO
    threads: int | None = None  # None for one on each core

    def __post_init__(self) -> None:
        RuntimeOptions(threads=self.threads)  # checks the range
        self.wanted_provider()

    @classmethod
    def of(cls, options: RuntimeOptions) -> Self:
        return cls(options.provider, options.threads)

    def wanted_provider(self) -> str:
        """ONNX Runtime's name for it. Only `open_model` tries accelerators for `auto`."""
        available = providers()
        if self.provider == AUTO:
            return CPU
        for name in available:
            if self.provider.lower() in (name.lower(), short_name(name).lower()):
                return name
        raise FramegaugeError(
            f"This ONNX Runtime has no provider {self.provider!r}, only "
            f"{', '.join(map(short_name, available))}. {_GET_CUDA}"
        )

    def thread_count(self) -> int:
        return self.threads or min(usable_cores(), psutil.cpu_count(logical=False) or 1)


def providers() -> list[str]:
    """Azure is in every build, and runs nothing here."""
    return [name for name in ort.get_available_providers() if not name.startswith("Azure")]


def accelerators() -> list[str]:
    """Those that `auto` tries, in ONNX Runtime's order."""
    return [name for name in providers() if not name.startswith((CPU, *_NEVER_BY_DEFAULT))]


def why_no_accelerator() -> str:
    hint = f" {_GET_CUDA}" if shutil.which("nvidia-smi") else ""
    return f"This ONNX Runtime offers no accelerator.{hint}"


@cache
def load_cuda_libraries() -> str | None:
    """Those that pip installed are on no search path. Returns the first that is missing."""
    with redirect_stdout(io.StringIO()) as said:  # it reports by printing, which would spoil JSON
        ort.preload_dlls()
    return next((line for line in said.getvalue().splitlines() if "Failed" in line), None)


USUAL = Runtime()

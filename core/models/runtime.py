"""Where networks run: the execution provider and its threads."""

from dataclasses import dataclass

import onnxruntime as ort
import psutil

from ..base.errors import FramegaugeError
from ..base.machine import usable_cores

AUTO, CPU = "auto", "CPUExecutionProvider"
_SUFFIX = "ExecutionProvider"
# Azure is in every build and runs nothing here; TensorRT takes minutes to build an engine.
_NEVER_BY_DEFAULT = ("Azure", "Tensorrt", "NvTensorRTRTX")


@dataclass(frozen=True)
class Runtime:
    provider: str = AUTO
    threads: int | None = None  # None for one on each core

    def __post_init__(self) -> None:
        if self.threads is not None and not 1 <= self.threads <= 1024:
            raise FramegaugeError(f"threads is {self.threads}; it must be from 1 to 1024.")
        self.wanted_provider()

    def wanted_provider(self) -> str:
        """ONNX Runtime's name for it. `auto` is the first accelerator, else the CPU."""
        available = providers()
        if self.provider == AUTO:
            return next(name for name in available if not name.startswith(_NEVER_BY_DEFAULT))
        for name in available:
            if self.provider.lower() in (name.lower(), short_name(name).lower()):
                return name
        raise FramegaugeError(
            f"This ONNX Runtime has no provider {self.provider!r}, only "
            f"{', '.join(map(short_name, available))}. CUDA comes with the onnxruntime-gpu "
            "package, in place of onnxruntime."
        )

    def thread_count(self) -> int:
        return self.threads or min(usable_cores(), psutil.cpu_count(logical=False) or 1)


def providers() -> list[str]:
    return [name for name in ort.get_available_providers() if not name.startswith("Azure")]


def short_name(provider: str) -> str:
    return provider.removesuffix(_SUFFIX)

"""framegauge's engine. `__all__` is the whole public Python interface."""

from importlib import import_module
from typing import TYPE_CHECKING

from .base.errors import FramegaugeError

if TYPE_CHECKING:
    from .models.graphs.torch_export import export_onnx
    from .models.loading import load_model
    from .pipeline.frames import FrameDataset
    from .pipeline.sonar import sonar_loader
    from .runs.functions import loaders, quantize, recommend, sweep
    from .runs.job_functions import export_sonar, extract, lists, transcode
    from .sources.opening import open_source
    from .video.reader import VideoReader

__all__ = [
    "FrameDataset",
    "FramegaugeError",
    "VideoReader",
    "export_onnx",
    "export_sonar",
    "extract",
    "lists",
    "load_model",
    "loaders",
    "open_source",
    "quantize",
    "recommend",
    "sonar_loader",
    "sweep",
    "transcode",
]

# Loaded on first use, so that `--help` and a queued worker start at once.
_HOMES = {
    "FrameDataset": ".pipeline.frames",
    "transcode": ".runs.job_functions",
    "extract": ".runs.job_functions",
    "lists": ".runs.job_functions",
    "VideoReader": ".video.reader",
    "export_onnx": ".models.graphs.torch_export",
    "export_sonar": ".runs.job_functions",
    "sonar_loader": ".pipeline.sonar",
    "loaders": ".runs.functions",
    "load_model": ".models.loading",
    "open_source": ".sources.opening",
    "quantize": ".runs.functions",
    "recommend": ".runs.functions",
    "sweep": ".runs.functions",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__

"""framegauge's engine. `__all__` is the whole public Python interface."""

from importlib import import_module
from typing import TYPE_CHECKING

from .base.errors import FramegaugeError

if TYPE_CHECKING:
    from .api import (
        add_model,
        choose_variant,
        compare_runs,
        export_model,
        export_sonar,
        extract,
        figures,
        frame_errors,
        list_runs,
        list_variants,
        lists,
        load_run,
        loaders,
        pose,
        quantize,
        recommend,
        rename_run,
        sweep,
        transcode,
        unchoose_variant,
        worst_frames,
    )
    from .models.graphs.torch_export import export_onnx
    from .models.load import load_model
    from .pipeline.frames import FrameDataset
    from .pipeline.robot import RobotDataset
    from .pipeline.sonar import sonar_loader
    from .sources.opening import open_source
    from .video.read.reader import VideoReader

__all__ = [
    "FrameDataset",
    "FramegaugeError",
    "RobotDataset",
    "VideoReader",
    "add_model",
    "choose_variant",
    "compare_runs",
    "export_model",
    "export_onnx",
    "export_sonar",
    "extract",
    "figures",
    "frame_errors",
    "list_runs",
    "list_variants",
    "lists",
    "load_model",
    "load_run",
    "loaders",
    "open_source",
    "pose",
    "quantize",
    "recommend",
    "rename_run",
    "sonar_loader",
    "sweep",
    "transcode",
    "unchoose_variant",
    "worst_frames",
]

# Loaded on first use, so that `--help` and a queued worker start at once. The rest are in api.
_HOMES = {
    "FrameDataset": ".pipeline.frames",
    "RobotDataset": ".pipeline.robot",
    "VideoReader": ".video.read.reader",
    "export_onnx": ".models.graphs.torch_export",
    "load_model": ".models.load",
    "open_source": ".sources.opening",
    "sonar_loader": ".pipeline.sonar",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, ".api"), __name__), name)


def __dir__() -> list[str]:
    return __all__

"""From what a user typed to an open source."""

import os
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import IO, NamedTuple

from ..base.errors import FramegaugeError
from ..base.paths import user_path
from . import hub, library, samples
from .images import ImageSource
from .lerobot.source import LeRobotSource
from .parquet import ParquetSource
from .source import Source, SourceSpec
from .video import VideoSource

# The first to accept a path opens it.
_KINDS: tuple[type[Source], ...] = (LeRobotSource, ParquetSource, ImageSource, VideoSource)


class Place(NamedTuple):
    path: Path
    name: str
    location: str  # which any process can open from any folder


def open_source(
    location: str | os.PathLike[str],
    *,
    camera: str | None = None,
    episode: int | None = None,
    start: int = 0,
    frames: int | str | None = None,
    fps: Fraction | float | str | None = None,
) -> Source:
    """Open a video, images, a LeRobot folder, `sample:NAME`, `hf:owner/name` or a named dataset."""
    narrowing = {"camera": camera, "episode": episode, "start": start, "frames": frames, "fps": fps}
    return open_spec(SourceSpec.model_validate({"location": os.fspath(location), **narrowing}))


def open_spec(spec: SourceSpec) -> Source:
    path, name, location = locate(spec.location)
    source = _open_path(path, spec.model_copy(update={"location": location}))
    source.name = name
    return source


def locate(given: str) -> Place:
    text = SourceSpec(location=given).location.strip()
    if text.startswith((samples.PREFIX, hub.PREFIX)):
        is_remote = text.startswith(hub.PREFIX)
        return Place(hub.hub_folder(text) if is_remote else samples.sample_path(text), text, text)
    if not text:
        raise FramegaugeError("The source's path is empty.")
    path = user_path(given)
    # A file at hand wins over a dataset's name, which `dataset:NAME` insists on.
    dataset = None if _exists(path) else library.find_dataset(text.removeprefix(library.PREFIX))
    path = dataset.path if dataset else path
    if dataset and (remote := hub.location_of(path)):  # the cache may have been wiped
        return Place(hub.hub_folder(remote), dataset.name, remote)
    if not _exists(path):
        raise FramegaugeError(
            f"{path} does not exist. A source is a video, a folder or zip of images, an image, a "
            f"LeRobot folder, hf:owner/name, a dataset's name, or {' or '.join(samples.SAMPLES)}."
        )
    return Place(path, dataset.name if dataset else path.name, str(path))


def add_path(text: str) -> library.Dataset:
    """Add a dataset that stays where it is."""
    with open_source(text, frames=1) as source:
        return library.register(source.path, source.name)


def add_upload(files: Sequence[tuple[str, IO[bytes]]]) -> library.Dataset:
    """Add one uploaded video, zip or image, or several images, to the workspace."""
    with library.saved_upload(files) as (upload_id, path):
        try:
            open_source(path, frames=1).close()
        except FramegaugeError as error:
            # The user knows the file by its own name, not by where it was put.
            raise FramegaugeError(str(error).replace(f"{path.parent}{os.sep}", "")) from error
        return library.register(path, path.name, upload_id)


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - Path's raises on names that are too long


def _open_path(path: Path, spec: SourceSpec) -> Source:
    if not (path.is_file() or path.is_dir()):
        raise FramegaugeError(f"{path} is neither a file nor a folder.")
    kind = next(kind for kind in _KINDS if kind.accepts(path))
    if kind is not LeRobotSource and (spec.camera, spec.episode) != (None, None):
        raise FramegaugeError(f"{path} has no cameras or episodes; a LeRobot dataset has.")
    return kind.open(path, spec)

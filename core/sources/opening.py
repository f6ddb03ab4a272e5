"""From what a user typed to an open source."""

import os
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import IO

from ..base.downloads import OnProgress
from ..base.errors import FramegaugeError
from ..base.paths import user_path
from . import hub, library, samples
from .images import ImageSource
from .parquet import ParquetSource
from .source import Source, SourceSpec
from .video import VideoSource

# The first to accept a path opens it.
_KINDS: tuple[type[Source], ...] = (ParquetSource, ImageSource, VideoSource)


def open_source(
    location: str | os.PathLike[str],
    *,
    start: int = 0,
    frames: int | str | None = None,
    fps: Fraction | float | str | None = None,
) -> Source:
    """Open a video, images (folder, zip, parquet or one), `sample:…`, `hf:…` or a named dataset."""
    narrowing = {"start": start, "frames": frames, "fps": fps}
    return open_spec(SourceSpec.model_validate({"location": os.fspath(location), **narrowing}))


def open_spec(spec: SourceSpec) -> Source:
    """The source's own `spec` has a location that any process can open from any folder."""
    text = spec.location.strip()
    if text.startswith((samples.PREFIX, hub.PREFIX)):
        path = hub.hub_folder(text) if text.startswith(hub.PREFIX) else samples.sample_path(text)
        source = _open_path(path, spec.model_copy(update={"location": text}))
        source.name = text
        return source
    if not text:
        raise FramegaugeError("The source's path is empty.")
    path = user_path(spec.location)
    # A file at hand wins over a dataset's name, which `dataset:NAME` insists on.
    dataset = None if _exists(path) else library.find_dataset(text.removeprefix(library.PREFIX))
    path = dataset.path if dataset else path
    if not _exists(path):
        raise FramegaugeError(
            f"{path} does not exist. A source is a video, a folder or zip of images, an image, "
            f"a dataset's name, or one of {', '.join(samples.SAMPLES)}."
        )
    source = _open_path(path, spec.model_copy(update={"location": str(path)}))
    source.name = dataset.name if dataset else source.name
    return source


def fetch_if_remote(location: str, on_progress: OnProgress) -> None:
    """Opening would download it too, but in silence."""
    if location.strip().startswith(hub.PREFIX):
        hub.hub_folder(location.strip(), on_progress)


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
    return next(kind for kind in _KINDS if kind.accepts(path)).open(path, spec)

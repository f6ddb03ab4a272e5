"""From what a user typed to an open source."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

from ..base.confinement import require_allowed
from ..base.errors import FramegaugeError
from ..base.images import IMAGE_SUFFIXES
from ..base.options import with_options
from ..base.paths import is_litter, user_path
from . import hub, hub_location, library, samples
from .episodes import Contents, EpisodeSource
from .holders import Zip
from .images import ImageSource
from .lerobot.source import LeRobotSource
from .listing import lerobot_roots, with_suffix
from .options import SourceRequest
from .parquet import ParquetSource
from .sonar import SonarSource
from .source import POLAR, SONAR_OPTIONS, Source, SourceSpec
from .video import VIDEO_SUFFIXES, VideoSource
from .videos import VideosSource

# The first to accept a path opens it.
SOURCES: list[type[Source]] = [
    LeRobotSource,
    ParquetSource,
    SonarSource,
    VideosSource,
    ImageSource,
    VideoSource,
]


class Place(NamedTuple):
    path: Path
    name: str
    location: str  # which any process can open from any folder; on the hub, at its commit
    kept: dict[str, Path] = {}  # noqa: RUF012 - the labels and beam table that belong to it


@with_options(SourceRequest)
def open_source(request: SourceRequest) -> Source:
    """Open a video, images, a LeRobot folder, a sonar recording, or one of the named sources."""
    values = request.values(SourceRequest) | {"location": os.fspath(request.location)}
    return open_spec(SourceSpec.model_validate(values))


def open_spec(spec: SourceSpec, name: str | None = None) -> Source:
    """Messages and facts call it by the `name`, if there is one."""
    place = locate(spec.location)
    return open_place(place._replace(name=name or place.name), spec)


def reopened(source: Source, **window: int | None) -> Source:
    """The same source with another `start` or `frames`."""
    return open_spec(source.spec.model_copy(update=window), source.name)


def open_place(place: Place, spec: SourceSpec) -> Source:
    path, name, location, kept = place
    missing = {key: value for key, value in kept.items() if getattr(spec, key) is None}
    source = _open_path(path, spec.model_copy(update={"location": location, **missing}))
    source.name = name
    return source


def locate(given: str) -> Place:
    text = SourceSpec(location=given).location.strip()
    if text.startswith(hub_location.PREFIX):
        return _on_hub(text, text)
    if text.startswith(samples.PREFIX):
        path = samples.sample_path(text)
        labels = path.with_suffix(".json")
        return Place(path, text, text, {"labels": labels} if labels.exists() else {})
    if not text:
        raise FramegaugeError("The source's path is empty.")
    # A file at hand wins over a dataset's name, which `dataset:NAME` insists on.
    dataset = None if _exists(given) else library.find_dataset(text.removeprefix(library.PREFIX))
    remote = dataset and hub.location_of(dataset.path)
    # Its files may be gone from the cache. Without a commit, only the folder says what it was.
    if dataset and remote and (hub_location.commit_in(remote) or not dataset.path.exists()):
        return _on_hub(remote, dataset.name)
    if not dataset and text.startswith(library.PREFIX) and (damage := library.damage_notes()):
        raise FramegaugeError(f"There is no {text} that can be read. {damage[0]}")
    path = require_allowed(dataset.path) if dataset else user_path(given)
    if not _exists(path):
        raise FramegaugeError(
            f"{path} does not exist. A source is a video or a folder of them, a folder or zip of "
            "images, an image, a LeRobot folder, hf:owner/name, a sonar recording, a dataset's "
            f"name, or {', '.join(samples.SAMPLES)}."
        )
    if dataset:
        return Place(path, dataset.name, str(path), dataset.kept)
    return Place(path, path.name, str(path))


def _on_hub(location: str, name: str) -> Place:
    path, pinned = hub.hub_folder(location)
    return Place(path, name, pinned)


def add_path(text: str) -> library.Dataset:
    """Add a dataset that stays where it is."""
    with _tried(text) as source:
        return library.register(source.path, source.name)


def add_upload(files: Sequence[tuple[str, IO[bytes]]]) -> library.Dataset:
    """Add uploaded files to the workspace, as one dataset."""
    with library.saved_upload(files) as (upload_id, saved):
        try:
            path = _unpacked(saved)
            _tried(path).close()
        except FramegaugeError as error:
            # The user knows the file by its own name, not by where it was put.
            raise FramegaugeError(str(error).replace(f"{saved.parent}{os.sep}", "")) from error
        return library.register(path, path.name, upload_id)


def _unpacked(upload: Path) -> Path:
    """Images are read inside their zip; one of videos or of a LeRobot dataset is unpacked."""
    if upload.suffix.lower() != ".zip" or not upload.is_file():
        return upload
    with closing(Zip(upload)) as archive:
        names = [name for name in archive.names() if not is_litter(name)]
        roots = lerobot_roots(names)
        videos, images = (with_suffix(names, one) for one in (VIDEO_SUFFIXES, IMAGE_SUFFIXES))
        if len(roots) > 1:
            raise FramegaugeError(f"{upload} holds {len(roots)} LeRobot datasets. Zip each alone.")
        if not roots and len(videos) <= len(images):
            return upload
        archive.unpack(names, folder := upload.with_suffix(""))
    upload.unlink()
    return folder.joinpath(*roots)


def attach(dataset: library.Dataset, **files: str) -> library.Dataset:
    """Remember a recording's `labels` and `beams`, once they are seen to fit. Empty forgets."""
    given: dict[str, Any] = {key: user_path(text) for key, text in files.items() if text.strip()}
    with open_source(dataset.path, **given) as source:
        for index in range(len(source)):
            source.boxes(index)
    library.save(attached := replace(dataset, kept=given))
    return attached


def _tried(location: str | Path) -> Source:
    """A recording's polar view needs no beam table, which can be attached later."""
    is_sonar = SonarSource.accepts(locate(str(location)).path)
    return open_source(location, frames=1, view=POLAR if is_sonar else None)


def _exists(path: Path | str) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - Path's raises on names that are too long


def kind_of(path: Path) -> type[Source]:
    if not (path.is_file() or path.is_dir()):
        raise FramegaugeError(f"{path} is neither a file nor a folder.")
    return next(kind for kind in SOURCES if kind.accepts(path))


def contents_of(path: Path) -> Contents | None:
    """The cameras and episodes, of a dataset that has them."""
    kind = kind_of(path)
    return kind.contents(path) if issubclass(kind, EpisodeSource) else None


def _open_path(path: Path, spec: SourceSpec) -> Source:
    kind = kind_of(path)
    if not issubclass(kind, EpisodeSource) and (spec.camera, spec.episode) != (None, None):
        raise FramegaugeError(f"{path} has no cameras or episodes; a LeRobot dataset has.")
    if kind is not SonarSource and (given := [key for key in SONAR_OPTIONS if getattr(spec, key)]):
        raise FramegaugeError(f"{path} is no sonar recording, which {given[0]} is for.")
    return kind.open(path, spec)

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
from .facts import SourceFacts
from .holders import Zip
from .images import ImageSource
from .lerobot.source import LeRobotSource
from .listing import lerobot_roots, with_suffix
from .options import SourceRequest
from .parquet import ParquetSource
from .robot.opening import is_zipped_zarr
from .robot.source import RobotSource
from .robot_files import found_in
from .sonar import SonarSource
from .source import POLAR, SONAR_OPTIONS, Source, SourceSpec
from .video import VIDEO_SUFFIXES, VideoSource
from .videos import VideosSource

# The first to accept a path opens it.
SOURCES: list[type[Source]] = [
    LeRobotSource,
    RobotSource,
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
    stated: dict[str, str] = {}  # noqa: RUF012 - a named dataset's colours, turn, keys and rate

    def completed(self, spec: SourceSpec) -> SourceSpec:
        """With what its name brings, for each option that the spec leaves unset."""
        stated = SourceSpec.model_validate({"location": self.location, **self.stated})
        own = {key: getattr(stated, key) for key in self.stated} | self.kept
        return spec.model_copy(update={k: v for k, v in own.items() if getattr(spec, k) is None})

    def contents(self, keys: str | None = None) -> Contents | None:
        return contents_of(self.path, keys or self.stated.get("keys"))


@with_options(SourceRequest)
def open_source(request: SourceRequest) -> Source:
    """Open a video, images, a LeRobot folder, a robot or sonar recording, or a named source."""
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
    spec = place.completed(spec).model_copy(update={"location": place.location})
    source = _open_path(place.path, spec)
    source.name = place.name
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
        return _on_hub(remote, dataset.name)._replace(stated=dataset.stated)
    if not dataset and text.startswith(library.PREFIX) and (damage := library.damage_notes()):
        raise FramegaugeError(f"There is no {text} that can be read. {damage[0]}")
    path = require_allowed(dataset.path) if dataset else user_path(given)
    if not _exists(path):
        raise FramegaugeError(
            f"{path} does not exist. A source is a video or a folder of them, a folder or zip of "
            "images, an image, a LeRobot folder, hf:owner/name, a robot or sonar recording, a "
            f"dataset's name, or {', '.join(samples.SAMPLES)}."
        )
    if dataset:
        return Place(path, dataset.name, str(path), dataset.kept, dataset.stated)
    return Place(path, path.name, str(path))


def _on_hub(location: str, name: str) -> Place:
    path, pinned = hub.hub_folder(location)
    return Place(path, name, pinned)


def add_path(text: str, keys: str | None = None) -> library.Dataset:
    """Add a dataset that stays where it is."""
    with _tried(text, keys=keys) as source:
        dataset = library.register(source.path, source.name)
    return state(dataset, keys=keys) if keys else dataset


def add_upload(files: Sequence[tuple[str, IO[bytes]]], keys: str | None = None) -> library.Dataset:
    """Add uploaded files to the workspace, as one dataset."""
    with library.saved_upload(files) as (upload_id, saved):
        try:
            path = _unpacked(saved)
            _tried(path, keys=keys).close()
        except FramegaugeError as error:
            # The user knows the file by its own name, not by where it was put.
            error.args = (str(error).replace(f"{saved.parent}{os.sep}", ""),)
            raise
        dataset = library.register(path, path.name, upload_id)
    return state(dataset, keys=keys) if keys else dataset


def _unpacked(upload: Path) -> Path:
    """Images and Zarr are read inside their zip; any other dataset is unpacked."""
    if upload.suffix.lower() != ".zip" or not upload.is_file() or is_zipped_zarr(upload):
        return upload
    with closing(Zip(upload)) as archive:
        names = [name for name in archive.names() if not is_litter(name)]
        roots = lerobot_roots(names)
        videos, images = (with_suffix(names, one) for one in (VIDEO_SUFFIXES, IMAGE_SUFFIXES))
        if len(roots) > 1:
            raise FramegaugeError(f"{upload} holds {len(roots)} LeRobot datasets. Zip each alone.")
        if not (roots or found_in(names)) and len(videos) <= len(images):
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


def state(dataset: library.Dataset, **options: object) -> library.Dataset:
    """Remember its `colours`, `turn`, `keys` or `fps`, once it opens with them. None forgets."""
    if SonarSource.accepts(dataset.path):  # whose labels and exports go by its own geometry
        raise FramegaugeError(f"{dataset.name} is a sonar recording, which says how it is read.")
    with _tried(
        hub.location_of(dataset.path) or dataset.path, **dataset.stated | options
    ) as source:
        implied = {"colours": source.layout_colours, "turn": source.layout_turn}
        values = {key: getattr(source.spec, key) for key in library.STATED}
    stated = {key: str(one) for key, one in values.items() if one not in (None, implied.get(key))}
    library.save(dataset := replace(dataset, stated=stated))
    return dataset


def _tried(location: str | Path, **options: Any) -> Source:
    """A recording's polar view needs no beam table, which can be attached later."""
    is_sonar = SonarSource.accepts(locate(str(location)).path)
    return open_source(location, frames=1, view=POLAR if is_sonar else None, **options)


def _exists(path: Path | str) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - Path's raises on names that are too long


def kind_of(path: Path) -> type[Source]:
    if not (path.is_file() or path.is_dir()):
        raise FramegaugeError(f"{path} is neither a file nor a folder.")
    return next(kind for kind in SOURCES if kind.accepts(path))


def is_robot(facts: SourceFacts) -> bool:
    return facts["kind"] == RobotSource.kind


def contents_of(path: Path, keys: str | None = None) -> Contents | None:
    """The cameras and episodes, of a dataset that has them."""
    kind = kind_of(path)
    return kind.contents(path, keys) if issubclass(kind, EpisodeSource) else None


def _open_path(path: Path, spec: SourceSpec) -> Source:
    kind = kind_of(path)
    if not issubclass(kind, EpisodeSource) and (spec.camera, spec.episode) != (None, None):
        raise FramegaugeError(f"{path} has no cameras or episodes; a robot's dataset has.")
    if kind is not SonarSource and (given := [key for key in SONAR_OPTIONS if getattr(spec, key)]):
        raise FramegaugeError(f"{path} is no sonar recording, which {given[0]} is for.")
    if spec.keys and not issubclass(kind, RobotSource):
        raise FramegaugeError(f"{path} is no robot recording, which keys is for.")
    return kind.open(path, spec)

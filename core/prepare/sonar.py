"""`sonar`: recordings as a YOLO dataset of images, labels and data.yaml."""

import os
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, NoReturn

from ..base.atomic import remove
from ..base.errors import FramegaugeError
from ..base.events import Event, Finding, ItemDone
from ..base.paths import in_natural_order, is_litter, out_folder
from ..base.text import counted
from ..sonar.labels import Labels
from ..sonar.recording import SONAR_SUFFIXES, Recording
from ..sources.holders import Folder
from ..sources.opening import locate
from ..sources.sonar import SonarSource, parts_of
from ..sources.source import THREE_CHANNEL, SourceSpec
from .crews import Crew, crew_of
from .job import Estimate, JobSpec, free_bytes
from .output import Output, made_in
from .runner import Item, run_items
from .yolo import DATA_YAML, Clip, write_data_yaml

_TRIAL_FRAMES = 4


class SonarSpec(JobSpec, frozen=True):
    kind: Literal["sonar"] = "sonar"
    recordings: tuple[SourceSpec, ...]  # each with its path as the location
    quality: int | None  # of JPEG; without it, PNG

    @property
    def title(self) -> str:
        return f"{self.name} to YOLO"

    @property
    def output(self) -> Output:
        settings = self.recordings[0].model_dump(mode="json", include={"view", "background"})
        return Output(self.out, {"kind": self.kind}, settings | {"quality": self.quality})


class _AmbiguousError(FramegaugeError):
    """Stops the whole job: it is not known which recording is at fault."""


def sonar_spec(
    files: Sequence[str | os.PathLike[str]],
    out: str | os.PathLike[str],
    *,
    quality: int | None = None,
    crew: Crew | None = None,
    **reading: Any,
) -> SonarSpec:
    """`reading` is view, labels, beams and background. Nothing is written to `out` yet."""
    folder, crew = out_folder(out), crew or crew_of()
    if quality is not None and not 1 <= quality <= 100:
        raise FramegaugeError(f"quality is {quality}; it must be from 1 to 100.")
    given = {"view": THREE_CHANNEL} | {key: value for key, value in reading.items() if value}
    places, recordings = [locate(os.fspath(file)) for file in files], {}
    for place in places:
        for path in _recordings_in(place.path):
            spec = SourceSpec.model_validate({"location": str(path), **place.kept, **given})
            recordings[path.resolve()] = spec
    if not recordings:
        raise FramegaugeError("No recording was given. Try sample:sonar.")
    name = places[0].name if len(places) == 1 else counted(len(recordings), "recording")
    job = SonarSpec(name=name, out=folder, recordings=tuple(recordings.values()), quality=quality)
    labels = {spec.labels.resolve() for spec in job.recordings if spec.labels}
    job.output.check([*recordings, *(place.path.resolve() for place in places), *labels])
    clips, refused = _plan(job)
    if not clips:
        raise FramegaugeError(next(iter(refused.values())))
    _, earlier = made_in(folder, job.kind, ["source"])
    for clip in clips:
        if (
            (made := earlier.get(f"images/{clip.name}"))
            and (other := Path(made.values[0])).exists()
            and not other.samefile(clip.spec.location)
        ):
            raise FramegaugeError(
                f"{folder} already has {clip.name}, from {other}. Export both recordings in one "
                "command, or choose another folder."
            )
    crew = crew.model_copy(update={"workers": min(crew.workers, len(clips))})
    found = {"estimate": _estimate(clips, folder, crew), "warnings": (*job.output.change_notes(),)}
    return job.model_copy(update=found | {"crew": crew})


def run_sonar(spec: SonarSpec, reported: Mapping[str, ItemDone]) -> Iterator[Event]:
    (clips, refused), output = _plan(spec), spec.output
    items = [item for clip in clips for item in clip.items()]
    items += [
        Item(f"images/{name}", partial(_refuse, why), [], True) for name, why in refused.items()
    ]
    with output.claimed():
        remove(spec.out / DATA_YAML)  # it stands only beside a dataset that is whole
        # An earlier export's labels would pass for this one's.
        stale = (f"labels/{clip.name}" for clip in clips if clip.part[1] is None)
        notes = [note for name in stale if output.has_made(name) for note in output.withdraw(name)]
        yield from run_items(items, output, spec.crew, reported)
        whole = [
            clip
            for clip in clips
            if all(output.finished(item.name, item.survey()[0]) for item in clip.items())
        ]
        yield Finding({"notes": notes + (write_data_yaml(whole, spec.out) if whole else [])})


def _refuse(cause: str, path: Path) -> NoReturn:
    raise FramegaugeError(cause)


def _recordings_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    names = [name for name in Folder(path).names() if not is_litter(name)]
    if not (found := [name for name in names if Path(name).suffix.lower() in SONAR_SUFFIXES]):
        raise FramegaugeError(f"{path} holds no .aris and no .ddf files.")
    return [path / name for name in in_natural_order(found)]


def _plan(job: SonarSpec) -> tuple[list[Clip], dict[str, str]]:
    """The clips, and by name why the other recordings give none."""
    labels = {path: Labels(path) for path in {one.labels for one in job.recordings} if path}
    stems = Counter(Path(one.location).stem.casefold() for one in job.recordings)
    clips, refused, names = [], {}, dict[str, str]()
    claimed: dict[object, Path] = {}
    for spec in job.recordings:
        path = Path(spec.location)
        stem = path.stem if stems[path.stem.casefold()] == 1 else f"{path.parent.name}_{path.name}"
        try:
            recording = Recording(path)
            found = labels[spec.labels].of(path, len(job.recordings) == 1) if spec.labels else []
            for one in found:
                if (
                    first := claimed.setdefault((one.file, one.recording, one.start), path)
                ) != path:
                    raise _AmbiguousError(
                        f"{one.file} could be for {first} or for {path}. Export them one by one."
                    )
            parts = parts_of(recording, found)
            with SonarSource(recording, spec, parts) as source:
                pixels = source.width * source.height
        except _AmbiguousError:
            raise
        except FramegaugeError as error:
            refused[stem] = str(error)
            continue
        for frames, labelled in parts:
            is_whole = len(frames) == recording.frames or len(parts) == 1 > len(found)
            name = stem if is_whole else f"{stem}_{frames.start}_{frames.stop}"
            if names.setdefault(name.casefold(), spec.location) != spec.location:
                raise FramegaugeError(
                    f"{names[name.casefold()]} and {path} would both become {name}. Rename one."
                )
            if len(frames) > (spec.view == THREE_CHANNEL):
                clips.append(Clip(name, spec, (frames, labelled), job.quality, pixels))
    return clips, refused


def _estimate(clips: list[Clip], out: Path, crew: Crew) -> Estimate:
    """From a few frames of the middle clip."""
    clip = clips[len(clips) // 2]
    with clip.opened(frames=_TRIAL_FRAMES, background=50) as source:
        source[0]  # builds the lookup table and the background
        start = time.perf_counter()
        size = sum(clip.encoded(source, index)[1].size for index in range(len(source)))
        seconds = time.perf_counter() - start
    scale = sum(len(one.part[0]) * one.pixels for one in clips) / len(source) / clip.pixels
    return Estimate(
        doing="Exporting",
        clips=len(clips),
        source_bytes=sum(path.stat().st_size for path in {Path(c.spec.location) for c in clips}),
        bytes=round(size * scale),
        seconds=seconds * scale / crew.workers,
        free_bytes=free_bytes(out),
    )

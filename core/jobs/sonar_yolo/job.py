"""Checks an export of recordings, estimates it, and runs it."""

import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NoReturn

from ...base.atomic import remove
from ...base.errors import FramegaugeError
from ...base.options import locations
from ...base.paths import in_natural_order, out_folder
from ...base.text import counted
from ...base.tree import names_in, real_path
from ...runs.events import Attempt, Event, Finding
from ...sonar.labels import Labels
from ...sonar.recording import SONAR_SUFFIXES, Recording
from ...sources.opening import locate
from ...sources.options import Sonar
from ...sources.sonar import SonarSource, parts_of
from ...sources.source import THREE_CHANNEL, SourceSpec
from ..runner.items import Item, run_items
from ..runner.output import Output, made_in
from ..runner.pools import Pool, pool_of
from ..runner.results import JobResults
from ..runner.rows import ClipRow
from ..runner.spec import Estimate, JobSpec, free_bytes
from . import SonarRequest
from .files import DATA_YAML, Clip, write_data_yaml

_TRIAL_FRAMES = 4


class SonarSpec(JobSpec):
    kind: Literal["sonar"] = "sonar"
    recordings: tuple[SourceSpec, ...]  # each with its path as the location
    quality: int | None  # of JPEG; without it, PNG

    @property
    def title(self) -> str:
        return f"{self.name} to YOLO"

    @property
    def source_paths(self) -> list[Path]:
        return [Path(one.location) for one in self.recordings]

    @property
    def output(self) -> Output:
        settings = self.recordings[0].model_dump(mode="json", include={"view", "background"})
        return Output(self.out, {"kind": self.kind}, settings | {"quality": self.quality})


class _AmbiguousError(FramegaugeError):
    """Stops the whole job: it is not known which recording is at fault."""


class SonarResults(JobResults[SonarSpec]):
    spec_type = SonarSpec


def plan(request: SonarRequest, with_costs: bool = True) -> SonarSpec:
    """It always has an estimate, which takes only a few frames."""
    folder, pool, quality = out_folder(request.out), pool_of(request), request.quality
    reading = request.values(Sonar) | {"labels": request.labels}
    given = {"view": THREE_CHANNEL} | {key: value for key, value in reading.items() if value}
    places, recordings = list(map(locate, locations(request.files))), {}
    linked: list[Path] = []
    for place in places:
        for path in _recordings_in(place.path, linked):
            spec = SourceSpec.model_validate({"location": str(path), **place.kept, **given})
            recordings[real_path(path)] = spec
    if not recordings:
        raise FramegaugeError("No recording was given. Try sample:sonar.")
    name = places[0].name if len(places) == 1 else counted(len(recordings), "recording")
    job = SonarSpec(name=name, out=folder, recordings=tuple(recordings.values()), quality=quality)
    labels = {real_path(spec.labels) for spec in job.recordings if spec.labels}
    job.output.check([*recordings, *(real_path(one.path) for one in places), *labels, *linked])
    clips, refused = _clips_of(job)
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
    pool = pool.at_most(len(clips))
    found = {"estimate": _estimate(clips, folder, pool), "warnings": (*job.output.change_notes(),)}
    return job.model_copy(update=found | {"pool": pool})


def run(spec: SonarSpec, attempt: Attempt[ClipRow]) -> Iterator[Event]:
    (clips, refused), output = _clips_of(spec), spec.output
    items = [item for clip in clips for item in clip.items()]
    items += [
        Item(f"images/{name}", partial(_refuse, why), [], True) for name, why in refused.items()
    ]
    with output.claimed():
        remove(spec.out / DATA_YAML)  # it stands only beside a dataset that is whole
        # An earlier export's labels would pass for this one's.
        stale = (f"labels/{clip.name}" for clip in clips if clip.part[1] is None)
        notes = [note for name in stale if output.has_made(name) for note in output.withdraw(name)]
        yield from run_items(items, output, spec.pool, attempt.finished)
        whole = [
            clip
            for clip in clips
            if all(output.finished(item.name, item.survey()[0]) for item in clip.items())
        ]
        yield Finding({"notes": notes + (write_data_yaml(whole, spec.out) if whole else [])})


def _refuse(cause: str, path: Path) -> NoReturn:
    raise FramegaugeError(cause)


def _recordings_in(path: Path, linked: list[Path]) -> list[Path]:
    if not path.is_dir():
        return [path]
    names = names_in(path, linked)
    if not (found := [name for name in names if Path(name).suffix.lower() in SONAR_SUFFIXES]):
        raise FramegaugeError(f"{path} holds no .aris and no .ddf files.")
    return [path / name for name in in_natural_order(found)]


def _clips_of(job: SonarSpec) -> tuple[list[Clip], dict[str, str]]:
    """The clips, and by name why the other recordings give none."""
    paths = [Path(one.location) for one in job.recordings]
    labels = {path: Labels(path, paths) for path in {one.labels for one in job.recordings} if path}
    stems = Counter(path.stem.casefold() for path in paths)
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


def _estimate(clips: list[Clip], out: Path, pool: Pool) -> Estimate:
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
        seconds=seconds * scale / pool.workers,
        free_bytes=free_bytes(out),
    )

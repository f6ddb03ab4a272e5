"""Checks an export of recordings, estimates it, and runs it."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from os.path import expanduser
from pathlib import Path
from typing import Literal, NoReturn

from ...base.errors import FramegaugeError
from ...base.options import locations, words_of
from ...base.paths import in_natural_order, out_folder
from ...base.replacing import FolderTakenError
from ...base.steps import Record
from ...base.text import counted, some
from ...base.tree import names_in, real_path
from ...reports.headline import Headline, KeyFigure
from ...runs.events import Attempt, Event, Finding
from ...sonar.labels import Labels
from ...sonar.recording import SONAR_SUFFIXES, Recording
from ...sources.opening import locate
from ...sources.options import Sonar
from ...sources.sonar import SonarSource, parts_of
from ...sources.source import THREE_CHANNEL, SourceSpec
from ..runner.items import Item, run_items, stamps_of
from ..runner.output import Output, made_in
from ..runner.pools import Pool, pool_of
from ..runner.results import JobResults
from ..runner.rows import ClipRow
from ..runner.spec import Estimate, JobSpec, free_bytes
from . import SonarRequest
from .data_yaml import (
    DATA_YAML,
    edited_files,
    held_out_in,
    keep_held_out,
    withdraw_lists,
    write_data_yaml,
)
from .files import Clip
from .splits import Dataset, members_of, split_of

_TRIAL_FRAMES = 4


class SonarSpec(JobSpec):
    kind: Literal["sonar"] = "sonar"
    recordings: tuple[SourceSpec, ...]  # each with its path as the location
    quality: int | None  # of JPEG; without it, PNG
    val: tuple[str, ...] = ()  # the real paths of the recordings that the user holds out
    val_share: float | None = None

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

    @property
    def noun(self) -> str:
        """A recording has a row for each labelled stretch."""
        return "recording" if len(self.rows) <= len(self.spec.recordings) else "part"

    def amount(self, rows: list[ClipRow]) -> str:
        return _amount(rows)

    def counts(self) -> tuple[KeyFigure, ...]:
        if (dataset := self._dataset) is None or not dataset.val_images:
            images = sum(row.frames or 0 for row in self.made)
            boxes = sum(row.boxes or 0 for row in self.made)
            return (
                KeyFigure("Images", f"{images:,}", "One for each frame."),
                KeyFigure("Boxes", f"{boxes:,}", "Labelled fish."),
            )
        whole = f"in {DATA_YAML}, with any earlier export to this folder."
        return (
            KeyFigure("Train", counted(dataset.train_images, "image"), f"To learn from, {whole}"),
            KeyFigure("Val", counted(dataset.val_images, "image"), f"Held out, {whole}"),
            KeyFigure("Boxes", f"{dataset.boxes:,}", f"Labelled fish {whole}"),
        )

    def outcome(self) -> Headline:
        dataset, where = self._dataset, f"In {self.spec.out}"
        if not (dataset.val_images if dataset else any(row.boxes is not None for row in self.made)):
            return Headline("No labels, so nothing to train on", where, tone="caution")
        if dataset is None:  # the first releases did not record how they split it
            return Headline("The YOLO dataset is written", where, tone="neutral")
        if dataset.caveat:
            return Headline(f"Fit for a trial only: {dataset.caveat}", where, tone="caution")
        return Headline("Ready to train on", f"Give YOLO {self.spec.out / DATA_YAML}")

    @property
    def remarks(self) -> list[str]:
        return [self._dataset.sentence] if self._dataset else []

    def findings(self) -> Record:
        return super().findings() | {"dataset": self.run.summary.get("dataset")}

    @property
    def _dataset(self) -> Dataset | None:
        return Dataset(**stored) if (stored := self.run.summary.get("dataset")) else None


def _amount(rows: list[ClipRow]) -> str:
    images, boxes = sum(row.frames or 0 for row in rows), sum(row.boxes or 0 for row in rows)
    labels = f" with {boxes:,} {'box' if boxes == 1 else 'boxes'}" if boxes else ""
    recordings = len({row.source or row.item for row in rows})
    return f"{counted(images, 'image')}{labels} of {counted(recordings, 'recording')}"


def recordings_in(location: str) -> list[Path]:
    """What one of a request's `files` stands for."""
    return _recordings_in(locate(location).path, [])


def plan(request: SonarRequest, with_costs: bool = True) -> SonarSpec:
    """It always has an estimate, which takes only a few frames."""
    folder, pool, quality = out_folder(request.out), pool_of(request), request.quality
    if request.val_share is not None and not 0 < request.val_share < 1:
        raise FramegaugeError(f"val-share is {request.val_share}; it must lie between 0 and 1.")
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
    job = SonarSpec(
        name=name,
        out=folder,
        recordings=tuple(recordings.values()),
        quality=quality,
        val_share=request.val_share,
    )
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
            raise FolderTakenError(
                f"{folder} already has {clip.name}, from {other}. Export both recordings "
                "together, or choose another folder."
            )
    pool = pool.at_most(len(clips))
    estimate = _estimate(clips, folder, pool)
    found = {
        "pool": pool,
        "estimate": estimate,
        "source_bytes": estimate.source_bytes,
        "val": _held_out(words_of(request.val), job, clips),
        "replaces": _replaced(job.output, clips),
        "warnings": (*job.output.change_notes("data.yaml lists only this export"),),
    }
    return job.model_copy(update=found)


def _held_out(words: Sequence[str], job: SonarSpec, clips: list[Clip]) -> tuple[str, ...]:
    """A recording is named by its path or its file's name, and may be of an earlier export."""
    if not words:
        return ()
    if job.val_share is not None:
        raise FramegaugeError("Either name the recordings to hold out, or give a share.")
    _, made = made_in(job.out, job.kind, ["source", "boxes"])
    earlier = (one.values for one in made.values() if one.is_current)
    paths = [Path(source) for source, boxes in earlier if source and boxes is not None]
    paths += [Path(clip.spec.location) for clip in clips if clip.part[1]]
    labelled, held = {real_path(path): path for path in paths}, []
    for word in words:
        found = [real for real, path in labelled.items() if word in (path.name, path.stem)]
        named = real_path(expanduser(word))  # noqa: PTH111 - Path's raises for an unknown user
        found = found or [real for real in labelled if real == named]
        if len(found) != 1:
            names = ", ".join(path.name for path in labelled.values()) or "none"
            raise FramegaugeError(
                f"{word} is the name of several recordings; give its path."
                if found
                else f"{word} cannot be held out. The labelled recordings are: {names}."
            )
        held += found
    if set(held) == set(labelled):
        raise FramegaugeError("Every labelled recording is held out. Leave one to train on.")
    return tuple(map(str, dict.fromkeys(held)))


def _replaced(output: Output, clips: list[Clip]) -> str | None:
    items = [item for clip in clips for item in clip.items()]
    sentences = [output.replaced(stamps_of(items), _amount)]
    others = output.made().keys() - output.current().keys() - {item.name for item in items}
    if dropped := [row for name, row in output.made().items() if name in others and row.frames]:
        sentences.append(
            f"{output.folder / DATA_YAML} would no longer list {_amount(dropped)} "
            f"({some([row.item for row in dropped])}), which have other settings."
        )
    due = (item.name for item in items if not output.finished(item.name, item.survey()[0]))
    if edited := [*filter(output.is_edited, due), *edited_files(output)]:
        sentences.append(f"Your edits to {some(edited)} would be moved aside.")
    return " ".join(filter(None, sentences)) or None


def run(spec: SonarSpec, attempt: Attempt[ClipRow]) -> Iterator[Event]:
    (clips, refused), output = _clips_of(spec), spec.output
    items = [item for clip in clips for item in clip.items()]
    items += [
        Item(f"images/{name}", partial(_refuse, why), [], True) for name, why in refused.items()
    ]
    with output.claimed():
        held_before, notes = held_out_in(output), list[str]()
        if output.replaced(stamps_of(items), _amount):  # it lists only what is whole
            notes += withdraw_lists(output)
        # An earlier export's labels would pass for this one's.
        stale = (f"labels/{clip.name}" for clip in clips if clip.part[1] is None)
        notes += [note for name in stale if output.has_made(name) for note in output.withdraw(name)]
        yield from run_items(items, output, spec.pool, attempt.finished)
        members, left_out = members_of(output, clips)
        notes += withdraw_lists(output)
        if left_out:
            notes.append(f"{DATA_YAML} does not list {some(left_out)}, from an earlier export.")
        if members:
            split = split_of(members, spec.val, spec.val_share, held_before)
            absent = set(held_before) - {one.name for one in members}  # they may have failed
            keep_held_out(output, sorted(absent.union([] if split.is_by_image else split.val)))
            notes += write_data_yaml(split, output)
            # Lists of runs show the caveat in place of "done", without reading any row.
            caveat = None if split.val else split.dataset.caveat
            yield Finding({"dataset": split.dataset._asdict(), "caveat": caveat})
        yield Finding({"notes": notes})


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
        amount=counted(len({clip.spec.location for clip in clips}), "recording"),
        source_bytes=sum(path.stat().st_size for path in {Path(c.spec.location) for c in clips}),
        bytes=round(size * scale),
        seconds=seconds * scale / pool.workers,
        free_bytes=free_bytes(out),
    )

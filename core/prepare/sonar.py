"""`sonar`: recordings as a YOLO dataset of images, labels and data.yaml."""

import json
import os
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, NoReturn

import cv2
import numpy as np

from ..base.atomic import publishing, remove
from ..base.errors import FramegaugeError
from ..base.events import Event, Finding, ItemDone, Record
from ..base.paths import in_natural_order, is_litter, out_folder
from ..base.text import counted
from ..sonar.labels import Labels
from ..sonar.recording import SONAR_SUFFIXES, Recording
from ..sources.holders import Folder
from ..sources.opening import locate
from ..sources.sonar import Part, SonarSource, parts_of
from ..sources.source import THREE_CHANNEL, SourceSpec
from ..video.stills import still_name
from .crews import Crew, crew_of
from .job import Estimate, JobSpec, free_bytes
from .output import Output
from .runner import Item, run_items

DATA_YAML = "data.yaml"
_VAL_SHARE = 0.2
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


class _Clip(NamedTuple):
    name: str
    spec: SourceSpec
    part: Part
    quality: int | None
    pixels: int  # of a frame

    def opened(self, **changes: Any) -> SonarSource:
        spec = self.spec.model_copy(update=changes)
        return SonarSource(Recording(Path(spec.location)), spec, [self.part])

    def encoded(self, source: SonarSource, index: int) -> tuple[str, np.ndarray]:
        # Full colour resolution: the three channels are not a photo's, and none may be halved.
        jpeg = [cv2.IMWRITE_JPEG_QUALITY, self.quality or 0]
        jpeg += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
        suffix, options = (".jpg", jpeg) if self.quality else (".png", [])
        pixels = cv2.cvtColor(source[index], cv2.COLOR_RGB2BGR)
        return still_name(source.window[index], suffix), cv2.imencode(suffix, pixels, options)[1]

    def write_images(self, folder: Path) -> Record:
        cv2.setNumThreads(1)
        folder.mkdir()
        with self.opened() as source:
            boxes = {index: source.boxes(index) for index in range(len(source))}
            wanted = [index for index in boxes if boxes[index] is not None or not source.clip]
            for index in wanted:
                name, content = self.encoded(source, index)
                (folder / name).write_bytes(content.data)
            notes, gaps = source.notes(), len(source) - len(wanted)
        notes += [f"{self.name} leaves out {counted(gaps, 'unlabelled frame')}."] * bool(gaps)
        count = sum(len(found) for found in boxes.values() if found is not None)
        return {"frames": len(wanted), "boxes": count if source.clip else None, "notes": notes}

    def write_labels(self, folder: Path) -> None:
        folder.mkdir()
        with self.opened() as source, suppress(FramegaugeError):  # the images' row has the cause
            for index, number in enumerate(source.window):
                if (boxes := source.boxes(index)) is not None:
                    shares = boxes / np.tile((source.width, source.height), 2)
                    lines = [
                        f"0 {(x0 + x1) / 2:.6f} {(y0 + y1) / 2:.6f} {x1 - x0:.6f} {y1 - y0:.6f}\n"
                        for x0, y0, x1, y1 in shares
                    ]
                    (folder / still_name(number, ".txt")).write_bytes("".join(lines).encode())

    def items(self) -> list[Item]:
        frames, labelled = self.part
        inputs = [Path(self.spec.location), *filter(None, [self.spec.beams])]
        inputs += [labelled.file] if labelled else []
        recipe = repr((frames, labelled and labelled.size_wh))
        images = Item(f"images/{self.name}", self.write_images, inputs, recipe=recipe)
        labels = Item(f"labels/{self.name}", self.write_labels, inputs, True, recipe)
        return [labels, images] if labelled else [images]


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
        for clip in clips:
            if clip.part[1] is None:  # an earlier export's would pass for this one's
                output.discard(spec.out / "labels" / clip.name)
        yield from run_items(items, output, spec.crew, reported)
        whole = [
            clip
            for clip in clips
            if all(output.finished(item.name, item.survey()[0]) for item in clip.items())
        ]
        if whole:
            yield Finding({"notes": _write_data_yaml(whole, spec.out)})


def _refuse(cause: str, path: Path) -> NoReturn:
    raise FramegaugeError(cause)


def _recordings_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    names = [name for name in Folder(path).names() if not is_litter(name)]
    if not (found := [name for name in names if Path(name).suffix.lower() in SONAR_SUFFIXES]):
        raise FramegaugeError(f"{path} holds no .aris and no .ddf files.")
    return [path / name for name in in_natural_order(found)]


def _plan(job: SonarSpec) -> tuple[list[_Clip], dict[str, str]]:
    """The clips, and by name why the other recordings give none."""
    labels = {path: Labels(path) for path in {one.labels for one in job.recordings} if path}
    stems = Counter(Path(one.location).stem.casefold() for one in job.recordings)
    clips, refused, names = [], {}, dict[str, str]()
    for spec in job.recordings:
        path = Path(spec.location)
        stem = path.stem if stems[path.stem.casefold()] == 1 else f"{path.parent.name}_{path.name}"
        try:
            recording = Recording(path)
            found = labels[spec.labels].of(path, len(job.recordings) == 1) if spec.labels else []
            parts = parts_of(recording, found)
            with SonarSource(recording, spec, parts) as first:
                pixels = first.width * first.height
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
                clips.append(_Clip(name, spec, (frames, labelled), job.quality, pixels))
    return clips, refused


def _estimate(clips: list[_Clip], out: Path, crew: Crew) -> Estimate:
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


def _write_data_yaml(clips: list[_Clip], out: Path) -> list[str]:
    """Whole recordings are held out for val, since neighbouring frames are nearly the same."""
    labelled = [clip for clip in clips if clip.part[1]]
    recordings = list(dict.fromkeys(clip.spec.location for clip in labelled))
    held_out = recordings[-max(1, round(_VAL_SHARE * len(recordings))) :]
    val = [clip for clip in labelled if clip.spec.location in held_out]
    splits = {
        "train": [clip for clip in labelled if clip.spec.location not in held_out] or val,
        "val": val,
        "test": [clip for clip in clips if not clip.part[1]],
    }
    quoted = partial(json.dumps, ensure_ascii=False)  # JSON is YAML, and keeps names text
    lines = [f"path: {quoted(str(out))}"]
    lines += [
        f"{split}: {quoted([f'images/{clip.name}' for clip in members])}"
        for split, members in splits.items()
        if members or split != "test"
    ]
    with publishing(out / DATA_YAML) as draft:
        draft.write_text("\n".join([*lines, "nc: 1", "names:", "  0: fish", ""]), encoding="utf-8")
    others = {path.name for path in (out / "images").iterdir()} - {clip.name for clip in clips}
    notes = {
        "One recording is labelled, so train and val are the same frames.": len(recordings) == 1,
        "Frames without labels are listed under test: they are not known to be empty water.": bool(
            splits["test"]
        ),
        f"{DATA_YAML} does not list {min(others, default='')}, from an earlier export.": any(
            not is_litter(name) for name in others
        ),
    }
    return [note for note, holds in notes.items() if holds]

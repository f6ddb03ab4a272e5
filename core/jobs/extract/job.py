"""Checks an extraction, and runs it."""

import dataclasses
import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, overload

from ...base.errors import FramegaugeError
from ...base.paths import out_folder, user_path
from ...base.replacing import FolderTakenError
from ...base.text import counted, human_bytes, human_duration
from ...base.tree import real_path
from ...reports.headline import Headline, KeyFigure
from ...runs.events import Attempt, Event, Finding
from ...sources import hub, library, samples
from ...sources.corrections import corrections
from ...sources.opening import locate
from ...sources.source import SourceSpec
from ..runner.items import Item, run_items, stamps_of
from ..runner.output import Output
from ..runner.pools import pool_of
from ..runner.results import JobResults
from ..runner.rows import ClipRow
from ..runner.spec import WORTH_AN_ESTIMATE_BYTES, Estimate, JobSpec
from . import FLOW_METHODS, ExtractRequest, PictureOptions, Recipe
from .costs import AS_VIDEO, estimates
from .pictures import extract_clip
from .videos import Videos, stem_of, videos_in


class ExtractSpec(JobSpec):
    kind: Literal["extract"] = "extract"
    source: SourceSpec  # with its path as the location
    recipe: Recipe
    as_video: Estimate | None = None

    @property
    def title(self) -> str:
        flow = f" and {FLOW_METHODS[self.recipe.flow]} flow" if self.recipe.flow else ""
        return f"{self.name} to frames{flow}"

    @property
    def source_paths(self) -> list[Path]:
        return [Path(self.source.location)]

    @property
    def output(self) -> Output:
        job = {"kind": self.kind, "source": str(real_path(self.source.location))}
        return Output(self.out, job, dataclasses.asdict(self.recipe))

    @property
    def costs(self) -> list[str]:
        if (video := self.as_video) is None:
            return super().costs
        return [
            *super().costs,
            f"As video ({AS_VIDEO.label}) they would take roughly {human_duration(video.seconds)} "
            f"and {human_bytes(video.bytes)}.",
        ]


class ExtractResults(JobResults[ExtractSpec]):
    spec_type = ExtractSpec
    noun = "video"

    def amount(self, rows: list[ClipRow]) -> str:
        return _amount(rows)

    def counts(self) -> tuple[KeyFigure, ...]:
        frames, flow = _pictures(self.made)
        return (
            KeyFigure("Videos", f"{len(self.made):,}", "Each has a folder of its own."),
            KeyFigure("Frames", f"{frames:,}", f"As JPEG of quality {self.spec.recipe.quality}."),
            *([KeyFigure("Flow pairs", f"{flow:,}", "Of an x and a y picture.")] if flow else []),
        )

    def outcome(self) -> Headline:
        return Headline("The frames are ready", f"In {self.spec.out}")


def _pictures(rows: list[ClipRow]) -> tuple[int, int]:
    return sum(row.frames or 0 for row in rows), sum(row.flow_frames or 0 for row in rows)


def _amount(rows: list[ClipRow]) -> str:
    frames, flow = _pictures(rows)
    pairs = f" and {counted(flow, 'flow pair')}" if flow else ""
    return f"{counted(frames, 'frame')}{pairs} of {counted(len(rows), 'video')}"


def _size_wh(size: str | Sequence[int] | None) -> tuple[int, int] | None:
    sides = re.split(r"\s*[x×X*,]\s*", size.strip()) if isinstance(size, str) else size
    if sides is None:
        return None
    if len(sides) != 2 or not all(str(side).isdecimal() for side in sides):
        raise FramegaugeError(f"size is {size!r}; give width and height, such as 340x256.")
    return int(sides[0]), int(sides[1])


def _source(request: ExtractRequest) -> tuple[Path, str]:
    """Its path and its name."""
    if not (text := os.fspath(request.source)).strip():
        raise FramegaugeError("Name a folder of videos.")
    if not text.strip().startswith((samples.PREFIX, library.PREFIX)):
        return (path := user_path(text)), path.name
    place = locate(text)
    stated = place.completed(SourceSpec(location=place.location))
    if words := corrections(stated.colours, stated.turn):
        raise FramegaugeError(
            f"{place.name} is {' and '.join(words)}, and extract takes frames only as they are "
            f"stored. Transcode it first, or give {place.path} to take them so."
        )
    hub.fetch_all(place.path)
    return place.path, place.name


def plan(request: ExtractRequest, with_costs: bool = False) -> ExtractSpec:
    recipe = Recipe(size=_size_wh(request.size), **request.values(PictureOptions))
    (root, name), folder, pool = _source(request), out_folder(request.out), pool_of(request)
    videos = videos_in(root)
    _refuse_clashes(videos)
    spec = ExtractSpec(name=name, source=SourceSpec(location=str(root)), out=folder, recipe=recipe)
    spec.output.check(videos.places)
    _refuse_dropping_flow(spec)
    pool = pool.at_most(len(videos.names))
    frames = video = None
    if with_costs or sum(videos.sizes) > WORTH_AN_ESTIMATE_BYTES:
        frames, video = estimates(videos, recipe, folder, pool.workers, with_costs)
    found = {
        "pool": pool,
        "estimate": frames,
        "as_video": video,
        "source_bytes": sum(videos.sizes),
        "replaces": spec.output.replaced(stamps_of(_Items(videos, recipe)), _amount),
        "warnings": (*videos.notes, *spec.output.change_notes()),
    }
    return spec.model_copy(update=found)


def run(spec: ExtractSpec, attempt: Attempt[ClipRow]) -> Iterator[Event]:
    hub.fetch_all(Path(spec.source.location))  # a cache may have been cleared since the launch
    videos, output = videos_in(Path(spec.source.location)), spec.output
    _refuse_clashes(videos)
    _refuse_dropping_flow(spec)  # another job may have written there since the launch
    yield Finding({"notes": [note for note in output.change_notes() if note not in spec.warnings]})
    with output.claimed():
        items = _Items(videos, spec.recipe)
        yield from run_items(items, output, spec.pool, attempt.finished, "video")


class _Items(Sequence[Item]):
    """Made when they are asked for, which keeps a plan of 300,000 small."""

    def __init__(self, videos: Videos, recipe: Recipe) -> None:
        self._root, self._names, self._recipe = str(videos.root), videos.names, recipe

    def __len__(self) -> int:
        return len(self._names)

    @overload
    def __getitem__(self, index: int) -> Item: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[Item]: ...

    def __getitem__(self, index: int | slice) -> Item | Sequence[Item]:
        if isinstance(index, slice):
            return [self[one] for one in range(len(self))[index]]
        name = self._names[index]
        video = f"{self._root}/{name}"
        return Item(stem_of(name), partial(extract_clip, video, self._recipe), (video,))


def _refuse_dropping_flow(spec: ExtractSpec) -> None:
    if (change := spec.output.changed_settings().get("flow")) and not spec.recipe.flow:
        raise FolderTakenError(
            f"{spec.out} holds {FLOW_METHODS.get(str(change[0]), change[0])} flow, which these "
            "settings would drop. Ask for that flow again, or choose a new folder."
        )


def _refuse_clashes(videos: Videos) -> None:
    """A clip's folder is published whole, over whatever has its name."""
    taken: dict[str, str] = {}
    for name in videos.names:
        if (first := taken.setdefault(stem_of(name).casefold(), name)) != name:
            raise FramegaugeError(
                f"{videos.root / first} and {name} would both become {stem_of(name)}. Rename one."
            )
    for folder in {name.rpartition("/")[0].casefold() for name in videos.names}:
        while folder:
            if folder in taken:
                raise FramegaugeError(
                    f"{videos.root / taken[folder]} would become a folder where other clips "
                    "belong. Rename it."
                )
            folder = folder.rpartition("/")[0]

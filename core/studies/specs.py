"""What a study is asked to do: frozen, validated and JSON-able."""

import os
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator

from ..base.errors import FramegaugeError
from ..metrics.vmaf import SMALLEST_SIDE
from ..models.precision.names import METHODS
from ..sources.opening import open_source
from ..sources.source import Source, SourceSpec
from ..video.patterns import fits

DEFAULT_WINDOW = 300
JUDGED_FRAMES = 24
CALIBRATION_FRAMES = 100

Location = str | os.PathLike[str]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Protocol(Frozen):
    """How each encoding is measured."""

    patterns: tuple[str, ...]
    decoders: tuple[str, ...]
    vmaf: bool = False
    seed: int = 0


class Entrant(Frozen):
    """A model, checked, and where it lay when the run was launched."""

    name: str
    folder: str
    fingerprint: str
    is_pose: bool
    finder_folder: str | None  # of the model that gives a top-down one its boxes
    boxes_from_labels: bool
    one_person: bool


class Quantizing(Frozen):
    method: str = "minmax"
    target: float = 0.97  # the agreement with FP32 that `int8` must hold

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.method not in METHODS:
            raise FramegaugeError(
                f"There is no calibration method {self.method!r}. Choose from {', '.join(METHODS)}."
            )
        if not 0 <= self.target <= 1:
            raise FramegaugeError(
                f"The agreement target is {self.target:g}; it must be from 0 to 1."
            )
        return self


class TimeBudget(Frozen):
    """For each variant."""

    warm_up: int = 200
    runs: int = 1000
    seconds: float = 15.0

    @model_validator(mode="after")
    def _check(self) -> Self:
        counted_from(0, "warm-up", self.warm_up)
        counted_from(1, "runs", self.runs)
        if not 0 < self.seconds <= 86_400:
            raise FramegaugeError(
                f"The time budget is {self.seconds:g} s; it must be above 0, up to a day."
            )
        return self


class Judging(Frozen):
    """The model that a sweep's encodings are shown to."""

    model: Entrant
    precisions: tuple[str, ...]
    frames: int  # how many of each window


class Subject(Frozen):
    """A source, checked, under a name that is unique within its study."""

    name: str
    source: SourceSpec
    pixels: int  # in the whole window: a guide to how long it takes


class StudySpec(Frozen):
    subjects: tuple[Subject, ...]
    protocol: Protocol
    judging: Judging | None = None
    warnings: tuple[str, ...] = ()


def counted_from(least: int, name: str, value: int, most: int = 1_000_000) -> None:
    if not least <= value <= most:
        raise FramegaugeError(f"{name} is {value}; it must be from {least} to {most:,}.")


def check_sources(
    locations: Sequence[Location],
    protocol: Protocol,
    start: int,
    frames: int | str | None,
    fps: Fraction | float | str | None,
) -> tuple[tuple[Subject, ...], list[str]]:
    """Open each source now, so that bad input is refused before a run exists."""
    if not locations:
        raise FramegaugeError("No source was given. Try sample:tabletop.")
    sources: dict[Path, Source] = {}
    for location in locations:
        with open_source(location, start=start, frames=frames, fps=fps) as source:
            sources.setdefault(source.path, source)
    namesakes = Counter(source.name for source in sources.values())
    subjects, warnings = [], []
    for source in sources.values():
        source.name = source.name if namesakes[source.name] == 1 else str(source.path)
        with source:
            source.require_uniform()
            warnings += source.warnings + _fit_notes(source, protocol)
        pixels = source.width * source.height * len(source)
        subjects.append(Subject(name=source.name, source=source.spec, pixels=pixels))
    return tuple(subjects), warnings


def _fit_notes(source: Source, protocol: Protocol) -> list[str]:
    if protocol.vmaf and min(source.width, source.height) < SMALLEST_SIDE:
        raise FramegaugeError(
            f"{source.name} is {source.width}×{source.height}, and VMAF needs at least "
            f"{SMALLEST_SIDE} pixels a side."
        )
    notes = [
        f"{source.name} is shorter than the pattern {pattern}; only the frames it has are loaded."
        for pattern in protocol.patterns
        if not fits(pattern, len(source))
    ]
    if len(source) < source.total_frames:
        notes.append(
            f"{source.name} is measured on frames {source.window[0]} to {source.window[-1]} "
            f"of its {source.total_frames:,}."
        )
    return notes

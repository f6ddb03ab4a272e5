"""What a study is asked to do: frozen, validated and JSON-able."""

import os
from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator

from ..base.errors import FramegaugeError
from ..models.precision.names import METHODS
from ..sources.source import SourceSpec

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
    provider: str = "auto"
    threads: int | None = None


class Subject(Frozen):
    """A source, checked, under a name that is unique within its study."""

    name: str
    source: SourceSpec
    pixels: int  # in the whole window: a guide to how long it takes
    as_depth: bool = False


class StudySpec(Frozen):
    subjects: tuple[Subject, ...]
    protocol: Protocol
    judging: Judging | None = None
    warnings: tuple[str, ...] = ()


def counted_from(least: int, name: str, value: int, most: int = 1_000_000) -> None:
    if not least <= value <= most:
        raise FramegaugeError(f"{name} is {value}; it must be from {least} to {most:,}.")

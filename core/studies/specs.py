"""What a study is asked to do: frozen, validated and JSON-able."""

import os
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from ..base.errors import FramegaugeError
from ..metrics.vmaf import SMALLEST_SIDE
from ..sources.opening import open_source
from ..sources.source import Source, SourceSpec
from ..video.patterns import fits

DEFAULT_WINDOW = 300

Location = str | os.PathLike[str]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Protocol(Frozen):
    """How each encoding is measured."""

    patterns: tuple[str, ...]
    decoders: tuple[str, ...]
    vmaf: bool = False
    seed: int = 0


class Subject(Frozen):
    """A source, checked, under a name that is unique within its study."""

    name: str
    source: SourceSpec
    pixels: int  # in the whole window: a guide to how long it takes


class StudySpec(Frozen):
    subjects: tuple[Subject, ...]
    protocol: Protocol
    warnings: tuple[str, ...] = ()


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

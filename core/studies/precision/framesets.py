"""Which frames a model is scored on, and which it is calibrated on."""

import hashlib
import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ...base.downloads import announce
from ...base.errors import FramegaugeError
from ...base.frames import Pixels
from ...base.images import scaled_to
from ...base.options import Location
from ...base.steps import Steps
from ...base.text import frame_span, printable
from ...metrics.sampling import first_to_last
from ...models.tasks.classification.labels import has_classes
from ...models.tasks.task import Boxes, Frames, Labels
from ...sources.facts import SourceFacts
from ...sources.images import ImageSource
from ...sources.opening import kind_of, locate, open_source, open_spec, reopened
from ...sources.options import Interpretation, Selection
from ...sources.source import Source
from . import QuantizeRequest
from .rows import FEW_FRAMES
from .spec import Frameset

_TILE_SIDE, _TILES = 160, 12
_MOST_TOLD = 5


def choose_frames(
    request: QuantizeRequest, calibrates: bool, classifies: bool = False
) -> tuple[Frameset, Frameset | None, list[str]]:
    """The frames to score, those to calibrate on, and what the user should know."""
    most, broken = request.calibration_frames, list[str]()
    sets_aside, calibration = calibrates and request.calibration is None, None
    with open_source(request.data, **request.values(Selection)) as source:
        notes, spread = source.reading_notes(), {}
        if classifies and has_classes(source) and not source.start:
            spread = {"spread": len(source)}
            with reopened(source, frames=None) as source:
                scored, used = _across_classes(source, spread["spread"], most * sets_aside, broken)
            if len(scored) + len(used) + len(broken) < len(source):
                notes.append(
                    f"{source.name} is scored on {len(scored):,} of its {len(source):,} frames, "
                    "spread over its classes."
                )
        else:
            scored, used = _readable(source, range(len(source)), broken), []
    if len(source) < source.total_frames:
        span = frame_span(source.start, source.window[-1])
        notes.append(f"{source.name} is scored on {span} of its {source.total_frames:,}.")
    _require(scored, source, broken)
    if sets_aside:
        whole = source
        if not used:
            with reopened(source, start=0, frames=None) as whole:
                scored, used = _set_aside(source, whole, scored, most, broken)
        calibration = Frameset.of(whole, used, **dict.fromkeys(spread, most))
        rough = " So few make its figures rough." if len(used) < min(FEW_FRAMES, most) else ""
        notes.append(
            f"With no calibration source, INT8 is calibrated on {_frames_named(used)} of "
            f"{source.name}, which {'are' if len(used) > 1 else 'is'} not scored.{rough}"
        )
    elif calibrates and request.calibration is not None:
        with _open_like(source, request.calibration, request) as other:
            used = _readable(other, first_to_last(range(len(other)), most), broken)
        _require(used, other, broken)
        calibration = Frameset.of(other, used)
    broken = list(dict.fromkeys(broken))
    skipped = [f"{text} It is skipped." for text in broken[:_MOST_TOLD]]
    if len(broken) > _MOST_TOLD:
        skipped.append(f"{len(broken) - _MOST_TOLD:,} more cannot be read, and are skipped.")
    data = Frameset.of(source, scored, unreadable=len(broken), **spread)
    return data, calibration, [*skipped, *notes]


def _open_like(scored: Source, location: Location, given: Interpretation) -> Source:
    """A model is made for one view of a sonar recording, so both get the same.

    Colours and turn hold for every source of a request, and keys for its robot recordings.
    """
    is_alike = kind_of(locate(os.fspath(location)).path) is type(scored)
    view, keys = (scored.spec.view, given.keys) if is_alike else (None, None)
    return open_source(location, view=view, colours=given.colours, turn=given.turn, keys=keys)


def _across_classes(
    source: Source, wanted: int, most_aside: int, broken: list[str]
) -> tuple[list[int], list[int]]:
    """Frames are in the order of their classes, so any block of them would hold only a few."""
    everything = range(len(source))
    spare = max(len(source) - wanted, len(source) // 3)
    aside = first_to_last(everything, min(most_aside, spare)) if most_aside and spare else []
    scored = first_to_last(sorted(set(everything) - set(aside)), wanted)
    return _readable(source, scored, broken), _readable(source, aside, broken)


def _set_aside(
    source: Source, whole: Source, scored: list[int], most: int, broken: list[str]
) -> tuple[list[int], list[int]]:
    """What is left to score in the window, and the frames of the whole to calibrate on."""
    # A block apart, since a video's neighbouring frames are nearly the same picture.
    share = -(-len(scored) // 3)
    beside = max(range(source.start), range(source.window.stop, source.total_frames), key=len)
    if len(used := _readable(whole, first_to_last(beside, most), broken)) >= min(share, most):
        return scored, used
    if len(scored) < 2:
        raise FramegaugeError(
            f"{source.name} has one frame that can be read, and INT8 is calibrated on others than "
            "it is scored on. Name those with --calibration."
        )
    last = [source.start + index for index in scored[-share:]]
    return scored[:-share], [last[at] for at in first_to_last(range(share), most)]


def _readable(source: Source, indices: Sequence[int], broken: list[str]) -> list[int]:
    """Each photo is a file of its own, so a broken one costs only itself. It joins `broken`."""
    if not isinstance(source, ImageSource):
        return list(indices)
    kept = []
    for number, index in enumerate(indices):
        announce(number / len(indices), f"Checking image {number + 1:,} of {len(indices):,}")
        try:
            source[index]
            kept.append(index)
        except FramegaugeError as error:
            broken.append(printable(str(error)))
    return kept


def _require(readable: list[int], source: Source, broken: list[str]) -> None:
    if not readable:
        raise FramegaugeError(f"No image of {source.name} can be read. {broken[-1]}")


def _frames_named(used: Sequence[int]) -> str:
    *others, last = used
    if not others:
        return f"frame {last}"
    if last - used[0] == len(others):
        return frame_span(used[0], last)
    if len(used) <= FEW_FRAMES:
        return f"frames {', '.join(map(str, others))} and {last}"
    return f"{len(used):,} frames spread evenly from {used[0]} to {last}"


class FramesetFacts(SourceFacts):
    frames_used: int


class OpenFrames:
    """A frameset's frames, read anew each time so that any number fit in memory."""

    def __init__(self, frameset: Frameset, box_labels: Labels[Any] | None = None) -> None:
        self.source, self.indices = open_spec(frameset.source, frameset.name), frameset.indices
        self._labels = box_labels
        self.names = [self.source.frame_name(index) for index in self.indices]

    def __len__(self) -> int:
        return len(self.indices)

    def read(self, number: int) -> tuple[Pixels, Boxes | None]:
        pixels = self.source[self.indices[number]]
        return pixels, self._labels.boxes(self.names[number], pixels) if self._labels else None

    @property
    def readers(self) -> Frames:
        return [partial(self.read, number) for number in range(len(self))]

    def digests(self) -> Steps[list[str]]:
        """Reads every frame, so that a broken one stops the run before any long work."""
        found = []
        for number, index in enumerate(self.indices):
            yield number / len(self), f"Reading {self.source.name}"
            found.append(hashlib.sha256(self.source[index].tobytes()).hexdigest())
        return found

    def facts(self, digests: list[str]) -> FramesetFacts:
        fingerprint = hashlib.sha256("".join(digests).encode()).hexdigest()
        with reopened(self.source, frames=self.indices[-1] + 1) as used:
            return {**used.describe(), "frames_used": len(self), "fingerprint": fingerprint}


def contact_sheet(frames: OpenFrames, columns: int = 6) -> Pixels:
    """A few of the frames, spread over all."""
    numbers = first_to_last(range(len(frames)), _TILES)
    shape = _TILE_SIDE * -(-len(numbers) // columns), _TILE_SIDE * min(columns, len(numbers)), 3
    sheet = np.full(shape, 128, np.uint8)
    for place, number in enumerate(numbers):
        tile = scaled_to(frames.source[frames.indices[number]], _TILE_SIDE - 4)
        height, width = tile.shape[:2]
        top, left = (
            cell * _TILE_SIDE + (_TILE_SIDE - side) // 2
            for cell, side in zip(divmod(place, columns), (height, width), strict=True)
        )
        sheet[top : top + height, left : left + width] = tile
    return sheet

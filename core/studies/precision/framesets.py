"""Which frames a model is scored on, and which it is calibrated on."""

import hashlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ...base.errors import FramegaugeError
from ...base.frames import Pixels
from ...base.images import scaled_to
from ...base.steps import Steps
from ...base.text import frame_span
from ...metrics.sampling import first_to_last
from ...models.tasks.task import Boxes, Frames, Labels
from ...sources.opening import open_source, open_spec, reopened
from ...sources.options import Selection
from ...sources.source import SourceFacts
from . import QuantizeRequest
from .spec import Frameset

_TILE_SIDE, _TILES = 160, 12

_FEW_FRAMES = 10


def choose_frames(
    request: QuantizeRequest, calibrates: bool
) -> tuple[Frameset, Frameset | None, list[str]]:
    """The frames to score, those to calibrate on, and what the user should know."""
    calibration, most = request.calibration, request.calibration_frames
    with open_source(request.data, **request.values(Selection)) as source:
        scored, notes = Frameset.of(source, range(len(source))), source.reading_notes()
    if len(source) < source.total_frames:
        span = frame_span(source.start, source.window[-1])
        notes.append(f"{source.name} is scored on {span} of its {source.total_frames:,}.")
    if not calibrates:
        return scored, None, notes
    if calibration is not None:
        with open_source(calibration) as other:
            return scored, Frameset.of(other, range(len(other)), most), notes
    # A block apart, since a video's neighbouring frames are nearly the same picture.
    share = -(-len(source) // 3)
    beside = max(range(source.start), range(source.window.stop, source.total_frames), key=len)
    if len(beside) < min(share, most):
        if len(source) < 2:
            raise FramegaugeError(
                f"{source.name} has one frame, and INT8 is calibrated on others than it is scored "
                "on. Name a calibration source."
            )
        beside, scored = source.window[-share:], Frameset.of(source, range(len(source) - share))
    used = first_to_last(beside, most)
    rough = " So few make its figures rough." if len(beside) < min(_FEW_FRAMES, most) else ""
    notes.append(
        f"With no calibration source, INT8 is calibrated on {_frames_named(used)} of "
        f"{source.name}, which {'are' if len(used) > 1 else 'is'} not scored.{rough}"
    )
    with reopened(source, start=0, frames=None) as whole:
        return scored, Frameset.of(whole, beside, most), notes


def _frames_named(used: Sequence[int]) -> str:
    *others, last = used
    if not others:
        return f"frame {last}"
    if last - used[0] == len(others):
        return frame_span(used[0], last)
    if len(used) <= _FEW_FRAMES:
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

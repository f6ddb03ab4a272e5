"""Some episodes of a recording's camera as one clip, read in little memory."""

from collections.abc import Collection, Mapping
from itertools import accumulate

import numpy as np

from ...base.frames import Pixels
from ...sources.robot.source import RobotSource
from .clip import Clip

_BATCH_BYTES = 4_000_000
_BATCHES_KEPT = 16  # the reader keeps the chunks that it has unpacked until it is closed


def recording_clip(
    source: RobotSource, lengths: Mapping[int, int], fillers: Collection[int]
) -> Clip:
    """`lengths` are by the recording's episodes. The `fillers` among them get no statistics."""
    starts = dict(zip(lengths, accumulate(lengths.values(), initial=0), strict=False))
    frames = np.concatenate(
        [source.first_frame_of(one) + np.arange(length) for one, length in lengths.items()]
    )
    first, last = min(lengths), max(lengths)
    span = f"episode {first}" if first == last else f"episodes {first} to {last}"
    assert source.fps
    return Clip(
        f"{source.camera_key} in {span} of {source.path}",
        len(frames),
        _Batches(source, frames.tolist()),
        (source.width, source.height),
        source.fps,
        episodes={
            one: starts[one] + np.arange(lengths[one]) for one in lengths if one not in fillers
        },
        # LeRobot's tools cut out an episode that begins with one, and encode any other again.
        keyframes=frozenset(starts.values()) - {0},
        is_new=True,
    )


class _Batches:
    """Reads some frames ahead, since a recording's chunks hold several; never a whole episode."""

    def __init__(self, source: RobotSource, frames: list[int]) -> None:
        self._source, self._frames = source, frames
        self._count = max(1, _BATCH_BYTES // (3 * source.width * source.height))
        self._first, self._held, self._reads = 0, source.read([]), 0

    def __call__(self, index: int) -> Pixels:
        if not 0 <= index - self._first < len(self._held):
            self._held = self._source.read(self._frames[index : index + self._count])
            self._first, self._reads = index, self._reads + 1
            if self._reads % _BATCHES_KEPT == 0 or index + self._count >= len(self._frames):
                self._source.close()
        # A copy, or a frame that is kept for scoring would keep its whole batch.
        pixels: Pixels = self._held[index - self._first].copy()
        return pixels

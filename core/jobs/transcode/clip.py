"""What a transcode reads, whatever its source."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from ...sources.corrections import corrected, corrections
from ...video.depth import DepthScale
from ...video.read.reader import VideoReader

Correction = Callable[[np.ndarray], np.ndarray]  # applies --colours and --turn


def correction(colours: str | None, turn: int | None) -> Correction | None:
    return partial(_corrected, colours, turn) if corrections(colours, turn) else None


def _corrected(colours: str | None, turn: int | None, stored: np.ndarray) -> np.ndarray:
    """Of a picture or a depth map."""
    return corrected(np.atleast_3d(stored), colours, turn).reshape(stored.shape)


class Clip(NamedTuple):
    name: str
    length: int
    read: Callable[[int], np.ndarray]
    size_wh: tuple[int, int]
    fps: Fraction
    depth: DepthScale | None = None
    video: VideoReader | None = None  # if the clip is all of one video file
    notes: Sequence[str] = ()  # on what `read` loses
    depth_blank: int = 0  # the depth that stands for no reading
    source_bytes: int = 0  # if it is only a part of its files
    episodes: Mapping[int, np.ndarray] | None = None  # of a camera: the frame of each row
    keyframes: frozenset[int] = frozenset()  # beside those of the GOP
    is_new: bool = False  # its dataset has no statistics of it yet
    correct: Correction | None = None  # for the frames of `video`; `read` has applied it

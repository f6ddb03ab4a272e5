"""What a transcode reads, whatever its source."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ...video.depth import DepthScale
from ...video.read.reader import VideoReader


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

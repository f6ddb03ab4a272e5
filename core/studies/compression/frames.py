"""An encoding's errors frame by frame, and its worst frames."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...video.resized_frames import ResizedFrames
from ...video.stored import open_encoding
from .measure.quality import FrameErrors, load_errors
from .measure.reference import originals_of
from .rows import EncodingRow


class WorstFrames(NamedTuple):
    """The worst first, at the size scored: uint8 [N, H, W, 3], or for depth uint16 [N, H, W]."""

    frames: list[int]  # their numbers in the source
    psnr: list[float]
    original: np.ndarray
    decoded: np.ndarray


def worst_indices(errors: FrameErrors, count: int) -> list[int]:
    """Into the window, worst first."""
    return [int(index) for index in errors["psnr"].argsort(kind="stable")[:count]]


def worst_frames_of(row: EncodingRow, start: int, count: int) -> WorstFrames:
    errors = load_errors(path := Path(row.path))
    indices = worst_indices(errors, count)
    with (
        ResizedFrames(open_encoding(originals_of(path)), row.seen_wh) as originals,
        ResizedFrames(open_encoding(path), row.seen_wh) as encoded,
    ):
        pictures = originals.read(indices), encoded.read(indices)
    return WorstFrames(
        [start + one for one in indices], errors["psnr"][indices].tolist(), *pictures
    )

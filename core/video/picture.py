"""From a decoded frame to upright RGB."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from av import VideoFrame
from av.sidedata.sidedata import Type
from av.video.reformatter import VideoReformatter

from ..base.frames import Pixels
from .pyav import to_rgb
from .swscale import Convert, direct_converter

# Our encoder pads odd sizes for chroma subsampling and leaves the true size in the comment tag.
_SIZE_TAG = "framegauge:size={}x{}"


def size_comment(width: int, height: int) -> str:
    return _SIZE_TAG.format(width, height)


def comment_in(tags: Mapping[str, str]) -> str:
    return tags.get("comment") or tags.get("COMMENT", "")


@dataclass(frozen=True)
class Geometry:
    """How stored pictures are cropped and turned for display."""

    coded_wh: tuple[int, int]
    cropped_wh: tuple[int, int]
    transposed: bool = False
    step_x: int = 1
    step_y: int = 1

    @classmethod
    def of(cls, frame: VideoFrame, tags: Mapping[str, str]) -> "Geometry":
        comment = comment_in(tags)
        coded = cropped = frame.width, frame.height
        if tag := re.fullmatch(_SIZE_TAG.format(r"(\d+)", r"(\d+)"), comment):
            stated = int(tag[1]), int(tag[2])
            # The tag outlives a later resize, so it counts only while it fits.
            if all(0 <= full - true < 4 for full, true in zip(coded, stated, strict=True)):
                cropped = stated
        matrix = frame.side_data.get(Type.DISPLAYMATRIX)
        if matrix is None:
            return cls(coded, cropped)
        xx, xy, _, yx, yy = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        transposed = abs(xy) > abs(xx)
        along_x, along_y = (yx, xy) if transposed else (xx, yy)
        return cls(coded, cropped, transposed, -1 if along_x < 0 else 1, -1 if along_y < 0 else 1)

    @property
    def size_wh(self) -> tuple[int, int]:
        width, height = self.cropped_wh
        return (height, width) if self.transposed else (width, height)

    @property
    def is_plain(self) -> bool:
        return self == Geometry(self.coded_wh, self.coded_wh)

    @property
    def is_turned(self) -> bool:
        """Or mirrored."""
        return self != Geometry(self.coded_wh, self.cropped_wh)

    def upright(self, stored: Pixels) -> Pixels:
        """A view, not a copy."""
        return self.turned(stored[: self.cropped_wh[1], : self.cropped_wh[0]])

    def turned(self, pixels: Pixels) -> Pixels:
        if self.transposed:
            pixels = pixels.swapaxes(0, 1)
        return pixels[:: self.step_y, :: self.step_x]


class RgbConverter:
    """FFmpeg's default conversion, by the frame's own matrix and range, set up only once."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()
        self._kind: tuple[object, ...] = ()
        self._direct: Convert | None = None

    def __call__(self, frame: VideoFrame, out: Pixels | None = None) -> Pixels:
        """The frame as stored, written to `out` if that is given."""
        height, width = frame.height, frame.width
        if out is None:
            out = np.empty((height, width, 3), np.uint8)
        kind = (
            *(height, width, frame.format.name),
            *(frame.colorspace, frame.color_range, frame.interlaced_frame),
        )
        if kind != self._kind:
            self._kind, self._direct = kind, direct_converter(frame)
        if self._direct:
            self._direct(frame, out)
        else:
            out[:] = to_rgb(self._reformatter, frame).to_ndarray()
        return out

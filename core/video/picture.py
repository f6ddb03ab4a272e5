"""From a decoded frame to upright RGB."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from operator import attrgetter

import numpy as np
from av import VideoFrame
from av.sidedata.sidedata import Type
from av.video.reformatter import VideoReformatter

from ..base.frames import Pixels
from . import swscale, yuv444
from .pyav import to_rgb

# Our encoder pads odd sizes for chroma subsampling and leaves the true size in the comment tag.
_SIZE_TAG = "framegauge:size={}x{}"
_STRIP_ROWS = 32

# All that a conversion depends on.
kind_of = attrgetter(
    "width", "height", "format.name", "colorspace", "color_range", "interlaced_frame"
)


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
    """Sets a conversion up only when the kind of frame changes."""

    def __init__(self) -> None:
        self._kind: object = None

    def __call__(self, frame: VideoFrame, out: Pixels | None = None) -> Pixels:
        """The frame as stored, written to `out` if that is given."""
        if out is None:
            out = np.empty((frame.height, frame.width, 3), np.uint8)
        if (kind := kind_of(frame)) != self._kind:
            self._kind, self._convert = kind, rgb_converter(frame)
        self._convert(frame, out)
        return out


def rgb_converter(like: VideoFrame) -> swscale.Convert:
    """FFmpeg's default conversion, by the frame's own matrix and range, for frames of its kind."""
    direct = _direct_converter(like)
    if direct and _is_exact(like.width, like.format.name, like.colorspace, like.color_range):
        return direct
    reformatter = VideoReformatter()

    def convert(frame: VideoFrame, out: Pixels) -> None:
        out[:] = to_rgb(reformatter, frame).to_ndarray()

    return convert


def _direct_converter(like: VideoFrame) -> swscale.Convert | None:
    return swscale.converter(like) or yuv444.converter(like)


@cache
def _is_exact(width: int, pix_fmt: str, colorspace: int, color_range: int) -> bool:
    """A shortcut is taken only once it has matched PyAV on a strip of noise."""
    noise = VideoFrame(width, _STRIP_ROWS, pix_fmt)
    noise.colorspace, noise.color_range = colorspace, color_range
    tile = (16 + np.arange(4099) ** 3 % 4099 % 220).astype(np.uint8)
    for number, plane in enumerate(noise.planes):
        plane.update(np.resize(tile[number:], plane.buffer_size).tobytes())
    ours, convert = np.empty((_STRIP_ROWS, width, 3), np.uint8), _direct_converter(noise)
    if convert is None:
        return False
    convert(noise, ours)
    return np.array_equal(ours, to_rgb(VideoReformatter(), noise).to_ndarray())

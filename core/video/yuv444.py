"""Converts 8-bit 4:4:4 to RGB with OpenCV's vector code: swscale has none for it.

The weights are rounded to 13 bits, as swscale's are. Every sum is then exact in float32, so the
pixels are FFmpeg's own. Only a blue far outside the gamut differs: swscale overflows there.
"""

import av
import numpy as np
from av.video.reformatter import ColorRange

from ..base.frames import Pixels
from .pyav import is_full_range
from .swscale import Convert

_FORMATS = ("yuv444p", "yuvj444p")
# The shares of red and blue in luma, by FFmpeg's AVColorSpace. Untagged video is BT.601.
_SHARES = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)}
_BT601 = 0.299, 0.114
_STEP = 2**-13


def converter(like: av.VideoFrame) -> Convert | None:
    """A converter for frames of this size, format and colour, into contiguous [H, W, 3] arrays."""
    if like.format.name not in _FORMATS or like.planes[0].line_size < 0:
        return None
    import cv2  # slow to import, and most videos do without

    width, height = like.width, like.height
    is_full = like.color_range == ColorRange.JPEG or is_full_range(like.format)
    (luma, _, red_v, red_0), (_, green_u, green_v, green_0), (_, blue_u, _, blue_0) = _matrix(
        like.colorspace, is_full
    )
    red, green, blue = np.empty((3, height, width), np.uint8)
    chroma = np.empty((height, width), np.float32)

    def convert(frame: av.VideoFrame, out: Pixels) -> None:
        y, u, v = (
            np.ndarray((height, width), np.uint8, memoryview(plane), 0, (plane.line_size, 1))
            for plane in frame.planes
        )
        cv2.addWeighted(y, luma, v, red_v, red_0, red)
        cv2.addWeighted(y, luma, u, blue_u, blue_0, blue)
        cv2.addWeighted(u, green_u, v, green_v, green_0, chroma, cv2.CV_32F)
        cv2.addWeighted(y, luma, chroma, 1, 0, green, cv2.CV_8U)
        if cv2.merge((red, green, blue), out) is not out:
            raise ValueError("out does not fit the frame")

    return convert


def _matrix(colorspace: int, is_full: bool) -> list[list[float]]:
    """For red, green and blue: the weights of Y, U and V, and an offset."""
    red, blue = _SHARES.get(colorspace, _BT601)
    green, from_v, from_u = 1 - red - blue, 2 - 2 * red, 2 - 2 * blue
    weights = np.array(
        [[1, 0, from_v], [1, -from_u * blue / green, -from_v * red / green], [1, from_u, 0]]
    )
    limited = np.rint(weights * 255 / [219, 224, 224] * 2**16)  # swscale's table
    fixed = np.trunc(limited * [219, 224, 224] / 255) if is_full else limited
    weights = np.floor(fixed / 8 + 0.5) * _STEP
    # Half a step more makes OpenCV round a tie up, and not to the even side.
    offsets = _STEP / 2 - weights @ [0 if is_full else 16, 128, 128]
    rows: list[list[float]] = np.column_stack([weights, offsets]).tolist()
    return rows

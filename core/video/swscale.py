"""Converts to RGB straight into the caller's array, with the libswscale inside PyAV.

PyAV always converts into a buffer of its own, and the copy out of it costs as much again. This
shortcut serves only the plain cases, and only after it has matched PyAV on a frame of noise.
"""

import ctypes
import weakref
from collections.abc import Callable
from functools import cache
from typing import SupportsInt, cast

import av
import av.video.reformatter
import numpy as np

from ..base.frames import Pixels
from .pyav import to_rgb

Convert = Callable[[av.VideoFrame, Pixels], None]

_FORMATS = ("yuv420p", "yuvj420p")
_WIDTH_STEP = 16  # its vector code writes whole groups, and would run past other widths
_BILINEAR, _UNITY, _FULL_RANGE = 2, 1 << 16, 2
_Pointers, _Strides = ctypes.c_void_p * 4, ctypes.c_int * 4


def direct_converter(like: av.VideoFrame) -> Convert | None:
    """A converter for frames of this size, format and colour, into contiguous [H, W, 3] arrays."""
    library, layout, height = _library(), like.format, like.height
    is_plain = layout.name in _FORMATS and not like.interlaced_frame
    if library is None or not is_plain or like.width % _WIDTH_STEP or height % 2:
        return None
    context = library.sws_getContext(
        *(like.width, height, _code(layout.name), like.width, height, _code("rgb24")),
        *(_BILINEAR, None, None, None),
    )
    if not context:
        return None
    matrix = library.sws_getCoefficients(like.colorspace)
    is_full = like.color_range == _FULL_RANGE or layout.name.startswith("yuvj")
    library.sws_setColorspaceDetails(context, matrix, is_full, matrix, 1, 0, _UNITY, _UNITY)
    scale, row_bytes = library.sws_scale, _Strides(3 * like.width)
    Buffer = ctypes.c_char * (3 * like.width * height)

    def convert(frame: av.VideoFrame, out: Pixels) -> None:
        y, u, v = frame.planes
        planes = _Pointers(y.buffer_ptr, u.buffer_ptr, v.buffer_ptr)
        strides = _Strides(y.line_size, u.line_size, v.line_size)
        # from_buffer refuses an array that is too small, read-only or not contiguous.
        target = _Pointers(ctypes.addressof(Buffer.from_buffer(out.data)))
        scale(context, planes, strides, 0, height, target, row_bytes)

    weakref.finalize(convert, library.sws_freeContext, context)
    return convert if _matches_pyav(convert, like) else None


def _code(pix_fmt: str) -> int:
    return int(cast(SupportsInt, av.VideoFormat(pix_fmt)))


def _matches_pyav(convert: Convert, like: av.VideoFrame) -> bool:
    noise = av.VideoFrame(like.width, like.height, like.format.name)
    noise.colorspace, noise.color_range = like.colorspace, like.color_range
    tile = np.random.default_rng(0).integers(256, size=4099, dtype=np.uint8)
    for plane in noise.planes:
        plane.update(np.resize(tile, plane.buffer_size).tobytes())
    ours = np.empty((like.height, like.width, 3), np.uint8)
    convert(noise, ours)
    theirs = to_rgb(av.video.reformatter.VideoReformatter(), noise)
    return np.array_equal(ours, theirs.to_ndarray())


@cache
def _library() -> ctypes.CDLL | None:
    """None where symbols cannot be found through the module that links them, as on Windows."""
    pointer, number = ctypes.c_void_p, ctypes.c_int
    signatures = {
        "sws_getContext": (pointer, [number] * 7 + [pointer] * 3),
        "sws_getCoefficients": (pointer, [number]),
        "sws_setColorspaceDetails": (number, [pointer, pointer, number, pointer] + [number] * 4),
        "sws_scale": (number, [pointer] * 3 + [number] * 2 + [pointer] * 2),
        "sws_freeContext": (None, [pointer]),
    }
    try:
        library = ctypes.CDLL(av.video.reformatter.__file__)
        for name, (result, arguments) in signatures.items():
            function = getattr(library, name)
            function.restype, function.argtypes = result, arguments
    except (OSError, AttributeError):
        return None
    return library

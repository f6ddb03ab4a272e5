"""Converts to RGB straight into the caller's array, with the libswscale inside PyAV.

PyAV always converts into a buffer of its own, and the copy out of it costs as much again. This
shortcut serves only the plain cases.
"""

import ctypes
import weakref
from collections.abc import Callable
from functools import cache
from typing import SupportsInt, cast

import av
import av.video.reformatter

from ..base.frames import Pixels

Convert = Callable[[av.VideoFrame, Pixels], None]

_FORMATS = ("yuv420p", "yuvj420p")
_WIDTH_STEP = 16  # its vector code writes whole groups, and would run past other widths
_BILINEAR, _UNITY, _FULL_RANGE = 2, 1 << 16, 2
_Pointers, _Strides = ctypes.c_void_p * 4, ctypes.c_int * 4


def converter(like: av.VideoFrame) -> Convert | None:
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
    scale, row_bytes, handle = library.sws_scale, _Strides(3 * like.width), ctypes.c_void_p(context)
    planes, strides, target = _Pointers(), _Strides(), _Pointers()
    writable, address = (ctypes.c_char * (3 * like.width * height)).from_buffer, ctypes.addressof

    def convert(frame: av.VideoFrame, out: Pixels) -> None:
        y, u, v = frame.planes
        planes[0], planes[1], planes[2] = y.buffer_ptr, u.buffer_ptr, v.buffer_ptr
        strides[0], strides[1], strides[2] = y.line_size, u.line_size, v.line_size
        # from_buffer refuses an array that is too small, read-only or not contiguous.
        target[0] = address(writable(out))  # type: ignore[arg-type]
        scale(handle, planes, strides, 0, height, target, row_bytes)

    weakref.finalize(convert, library.sws_freeContext, context)
    return convert


def _code(pix_fmt: str) -> int:
    return int(cast(SupportsInt, av.VideoFormat(pix_fmt)))


@cache
def _library() -> ctypes.CDLL | None:
    """None where symbols cannot be found through the module that links them, as on Windows."""
    pointer, number = ctypes.c_void_p, ctypes.c_int
    signatures = {
        "sws_getContext": (pointer, [number] * 7 + [pointer] * 3),
        "sws_getCoefficients": (pointer, [number]),
        "sws_setColorspaceDetails": (number, [pointer, pointer, number, pointer] + [number] * 4),
        "sws_scale": (number, None),  # checking its arguments would take longer than the call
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

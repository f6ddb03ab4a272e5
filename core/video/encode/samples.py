"""Hands a decoded frame to an encoder with every sample as it is."""

from typing import cast

import av
import numpy as np
from av.video.frame import PictureType
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange

from ..picture import Geometry
from .encoder import padded_size


def has_same_samples(source: av.VideoFormat, geometry: Geometry, layout: av.VideoFormat) -> bool:
    """Whether `layout` can hold the source's samples, once they stand upright."""
    if source.name.replace("yuvj", "yuv") != layout.name.replace("yuvj", "yuv"):
        return False
    if layout.name.startswith("yuvj") and source.name != layout.name:
        return False  # it is always in full range, and the source may not be
    if padded_size(geometry.coded_wh, layout) != geometry.coded_wh:
        return False
    if not geometry.is_turned:
        return True
    has_square_chroma = layout.chroma_width(4) == layout.chroma_height(4)
    return (
        geometry.cropped_wh == geometry.coded_wh
        and len({part.plane for part in layout.components}) == len(layout.components)
        and (has_square_chroma or not geometry.transposed)
    )


def same_samples(frame: av.VideoFrame, geometry: Geometry, layout: av.VideoFormat) -> av.VideoFrame:
    if geometry.is_turned or frame.format.name != layout.name:
        size_wh = geometry.size_wh if geometry.is_turned else geometry.coded_wh
        result = av.VideoFrame(*size_wh, layout.name)
        for source, target in zip(frame.planes, result.planes, strict=True):
            _samples(target, layout)[:] = geometry.turned(_samples(source, layout))
        is_full = frame.format.name.startswith("yuvj")
        result.colorspace = frame.colorspace
        result.color_range = ColorRange.JPEG if is_full else frame.color_range
        frame = result
    frame.pict_type = PictureType.NONE  # or the encoder would copy the source's GOPs
    return frame


def _samples(plane: VideoPlane, layout: av.VideoFormat) -> np.ndarray:
    kind = np.dtype(f"u{-(-layout.components[0].bits // 8)}")
    rows = np.frombuffer(cast(bytes, plane), kind).reshape(-1, plane.line_size // kind.itemsize)
    return rows[: plane.height, : plane.width]

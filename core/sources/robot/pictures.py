"""Stored pictures as uint8 [H, W, 3]: arrays of any type and order, and files such as JPEG."""

import io
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg

from ...base.errors import FramegaugeError
from ...base.frames import MAX_PIXELS, Pixels
from ...base.images import image_facts, load_image
from .arrays import Array, reading

_JPEG_START = b"\xff\xd8"
_CHANNELS = 1, 3, 4
_SLACK = 1.02  # resizing overshoots the range a little


class Range(NamedTuple):
    """Of a camera whose values are not bytes."""

    white: int  # 1 or 255
    is_exact: bool  # whether they are 8-bit values, as far as was seen


def is_encoded(array: Array) -> bool:
    """Whether each row is a file."""
    return (len(array.shape) == 2 and array.dtype == np.uint8) or (
        len(array.shape) == 1 and array.dtype.kind in "OSV"
    )


def size_hw(array: Array) -> tuple[int, int]:
    sides = array.shape[1:]
    if len(sides) == 3 and sides[2] in _CHANNELS:
        sides = sides[:2]
    elif len(sides) == 3 and sides[0] in _CHANNELS:
        sides = sides[1:]
    if len(sides) != 2 or array.dtype.kind not in "uif":
        raise FramegaugeError(
            f"{array.label} is {'×'.join(map(str, array.shape))} of {array.dtype}, not frames: "
            "steps × height × width × 3."
        )
    return require_size(sides[0], sides[1], array.label)


def require_size(height: int, width: int, label: str) -> tuple[int, int]:
    if min(height, width) < 1 or height * width > MAX_PIXELS:
        raise FramegaugeError(
            f"{label} has frames of {width}×{height}; they must have 1 to {MAX_PIXELS:,} pixels."
        )
    return height, width


def range_of(samples: Iterable[np.ndarray]) -> Range:
    """`as_pixels` then holds every frame to it."""
    largest, are_whole, are_255ths = 0.0, True, True
    for values in samples:
        largest = max(largest, float(values.max()))
        with np.errstate(all="ignore"):
            are_whole &= bool((values == np.rint(values)).all())
            scaled = values.astype(np.float32) * 255
            are_255ths &= bool((np.abs(scaled - np.rint(scaled)) < 1e-3).all())
        if values.dtype.kind != "f":
            return Range(255, True)
    return Range(255, are_whole) if largest > _SLACK else Range(1, are_255ths)


def as_pixels(stored: np.ndarray, white: int, label: str) -> Pixels:
    """From frames of any shape that `size_hw` takes. Alpha is dropped."""
    if stored.dtype != np.uint8:
        stored = _as_bytes(stored, white, label)
    if stored.ndim == 3:
        stored = stored[..., None]
    elif stored.shape[3] not in _CHANNELS:
        stored = stored.transpose(0, 2, 3, 1)
    colours = np.repeat(stored, 3, axis=3) if stored.shape[3] == 1 else stored[..., :3]
    return np.ascontiguousarray(colours)


def _as_bytes(stored: np.ndarray, white: int, label: str) -> Pixels:
    least, largest = float(stored.min()), float(stored.max())
    is_dimmed = white == 255 and largest <= 1 and bool((stored % 1).any())
    if is_dimmed or not (white * (1 - _SLACK) <= least and largest <= white * _SLACK):
        raise FramegaugeError(
            f"{label} has frames with values from {least:.4g} to {largest:.4g}. A camera's must "
            "all run from 0 to 255, or all from 0 to 1."
        )
    rows = np.ascontiguousarray(stored, np.float32).reshape(len(stored), -1)
    if least < 0:
        rows = np.maximum(rows, 0)
    return np.asarray(cv2.convertScaleAbs(rows, alpha=255 / white), np.uint8).reshape(stored.shape)


def file_facts(content: bytes, label: str) -> tuple[tuple[int, int], str | None]:
    """A picture file's height and width, and its format if that is lossy."""
    if not content.startswith(_JPEG_START):
        facts = image_facts(io.BytesIO(content), label)
        if facts.is_depth:
            raise FramegaugeError(f"{label} is depth, which is not read from robot recordings.")
        return facts.size_wh[::-1], facts.lossy_format
    with reading(label):
        height, width, *_ = simplejpeg.decode_jpeg_header(content)
    return require_size(height, width, label), "JPEG"


def decode(content: bytes, out: Pixels, label: str) -> None:
    """Zeros may follow the file."""
    if (size := file_facts(content, label)[0]) != out.shape[:2]:
        raise FramegaugeError(
            f"{label} is {size[1]}×{size[0]}, but its camera is {out.shape[1]}×{out.shape[0]}."
        )
    if not content.startswith(_JPEG_START):
        out[:] = load_image(io.BytesIO(content), label)
        return
    with reading(label):  # strictly, where OpenCV would fill the rest of a cut-off JPEG with grey
        simplejpeg.decode_jpeg(content, buffer=out, strict=True)

"""Decodes only what is needed of a JPEG: a part of it, or at a reduced scale."""

import io
import math
import struct
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import simplejpeg

from ..base.errors import FramegaugeError
from ..base.frames import MAX_PIXELS, Pixels
from ..base.images import image_orientation, load_image

Box = tuple[int, int, int, int]  # left, top, right, bottom
SHRINKS = (8, 4, 2, 1)  # libjpeg-turbo has others, but no fast code for them
UNNAMED = "The image"
_BLOCK = 32  # a multiple of every block size; also the margin that smooths colour at a cut
_FRAME_MARKERS, _SCAN, _APP1 = (0xC0, 0xC1, 0xC2), 0xDA, 0xE1
# By EXIF orientation: whether the stored picture is transposed, and then the steps in x and y.
_TURNS = {2: (0, -1, 1), 3: (0, -1, -1), 4: (0, 1, -1), 5: (1, 1, 1), 6: (1, -1, 1)}
_TURNS |= {7: (1, -1, -1), 8: (1, 1, -1)}


class Jpeg(NamedTuple):
    """A whole JPEG in grey or three colours. Its methods work on the picture as it is stored."""

    data: bytes
    size_at: int  # where the header has its height
    stored_wh: tuple[int, int]
    turn: tuple[int, int, int]

    @classmethod
    def of(cls, data: bytes) -> "Jpeg | None":
        """None for anything else, which Pillow decodes or explains."""
        at, frame, has_tags = 2, 0, False
        while data[:2] == b"\xff\xd8" and at + 10 < len(data) and data[at] == 0xFF:
            if (marker := data[at + 1]) == _SCAN and frame:
                bits, height, width, colours = struct.unpack_from(">BHHB", data, frame + 4)
                is_whole = data.endswith(b"\xff\xd9") or data.find(b"\xff\xd9", at) > 0
                if not (
                    is_whole and bits == 8 and colours < 4 and 0 < width * height <= MAX_PIXELS
                ):
                    return None
                turn = _TURNS.get(image_orientation(data) if has_tags else 1, (0, 1, 1))
                return cls(data, frame + 5, (width, height), turn)
            frame, has_tags = at if marker in _FRAME_MARKERS else frame, has_tags or marker == _APP1
            at += 2 + int.from_bytes(data[at + 2 : at + 4])
        return None

    @property
    def size_wh(self) -> tuple[int, int]:
        """When upright."""
        return self.stored_wh[::-1] if self.turn[0] else self.stored_wh

    def stored_box(self, upright: Sequence[float]) -> tuple[float, ...]:
        (left, top, right, bottom), (width, height) = upright, self.size_wh
        if self.turn[1] < 0:
            left, right = width - right, width - left
        if self.turn[2] < 0:
            top, bottom = height - bottom, height - top
        return (top, left, bottom, right) if self.turn[0] else (left, top, right, bottom)

    def upright(self, stored: Pixels) -> Pixels:
        turned = stored.swapaxes(0, 1) if self.turn[0] else stored
        return np.ascontiguousarray(turned[:: self.turn[2], :: self.turn[1]])

    def around(self, box: Sequence[float], margin: int) -> Box:
        """Whole blocks, as far as the picture goes."""
        left, top = (max(0, int(edge - margin) // _BLOCK * _BLOCK) for edge in box[:2])
        right, bottom = (
            min(side, math.ceil((edge + margin) / 16) * 16)
            for edge, side in zip(box[2:], self.stored_wh, strict=True)
        )
        return left, top, right, bottom

    def decoded(self, blocks: Box, shrink: int, is_rough: bool) -> Pixels:
        """Tells the decoder that the picture ends below the blocks, so that it stops there."""
        left, top, right, bottom = blocks
        data = bytearray(self.data)
        data[self.size_at : self.size_at + 2] = bottom.to_bytes(2)
        pixels = _decoded(data, (self.stored_wh[0], bottom), shrink, is_rough)
        return pixels[top // shrink :, left // shrink : -(-right // shrink)]


def decode_crop(data: bytes, box: Sequence[int]) -> Pixels:
    """uint8 [H, W, 3]: the pixels of a full decode within left, top, right and bottom."""
    if len(box) != 4 or not all(float(edge).is_integer() for edge in box):
        raise FramegaugeError(f"The box {list(box)} is not four whole numbers.")
    left, top, right, bottom = map(int, box)
    if jpeg := Jpeg.of(data):
        _check(box, jpeg.size_wh)
        stored = jpeg.stored_box(box)
        blocks = jpeg.around(stored, margin=8)
        x0, y0, x1, y1 = (int(edge) for edge in np.subtract(stored, 2 * blocks[:2]))
        with suppress(ValueError):
            return jpeg.upright(jpeg.decoded(blocks, 1, False)[y0:y1, x0:x1])
    pixels = load_image(io.BytesIO(data), UNNAMED)
    _check(box, (pixels.shape[1], pixels.shape[0]))
    return pixels[top:bottom, left:right].copy()


def decode_scaled(data: bytes, short_side: int) -> Pixels:
    """uint8 [H, W, 3] at 1/8, 1/4, 1/2 or all of its size: the least that keeps `short_side`.

    What is no JPEG, or is in CMYK, comes at its full size.
    """
    if jpeg := Jpeg.of(data):
        shrink = next((one for one in SHRINKS if min(jpeg.size_wh) >= one * short_side), 1)
        with suppress(ValueError):
            return jpeg.upright(_decoded(data, jpeg.stored_wh, shrink, False))
    return load_image(io.BytesIO(data), UNNAMED)


def _decoded(
    data: bytes | bytearray, size_wh: Sequence[int], shrink: int, is_rough: bool
) -> Pixels:
    width, height = (-(-side // shrink) for side in size_wh)
    pixels: Pixels = simplejpeg.decode_jpeg(
        data,
        fastdct=is_rough,
        fastupsample=is_rough,
        min_width=width,
        min_height=height,
        strict=False,  # like Pillow; `Jpeg.of` has turned away files that are cut off
    )
    if pixels.shape[:2] != (height, width):  # a tiny picture fits several scales
        raise ValueError("The scale is ambiguous.")
    return pixels


def _check(box: Sequence[int], size_wh: tuple[int, int]) -> None:
    if not (0 <= box[0] < box[2] <= size_wh[0] and 0 <= box[1] < box[3] <= size_wh[1]):
        raise FramegaugeError(f"The box {list(box)} is not within {size_wh[0]}×{size_wh[1]}.")

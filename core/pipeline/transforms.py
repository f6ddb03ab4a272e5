"""The usual transforms for evaluation, training and fine-tuning, exact or fast."""

import io
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from PIL import Image
from torchvision.transforms import RandomResizedCrop, functional

from ..base.errors import FramegaugeError
from ..base.frames import Pixels
from ..base.images import as_rgb, load_rgb
from .jpeg import SHRINKS, UNNAMED, Jpeg
from .normalize import MEAN, STD, Picture, ToNormalized, as_pixels

MODES = ("exact", "fast")
Size = int | Sequence[int]  # a side, or height and width
# The fast mode may decode at a scale that leaves it this share of the pixels wanted on a side.
_LEAST_DETAIL = 0.8


class Cut(NamedTuple):
    box: Sequence[float]  # left, top, right and bottom
    is_flipped: bool = False


class Decoded(NamedTuple):
    picture: Picture
    cut: Cut  # within it
    jpeg: Jpeg | None = None  # if the picture is still to be turned upright


class _Transform(ABC):
    """A call is `decode`, `resize` and `finish`, which the Loaders page times one by one."""

    def __init__(self, size: Size, mode: str, finish: ToNormalized) -> None:
        self.size_hw = [size, size] if isinstance(size, int) else list(size)
        if mode not in MODES or len(self.size_hw) != 2 or min(self.size_hw) < 1:
            raise FramegaugeError(
                f"mode is {mode!r} and size {size}; give exact or fast, and a side or two."
            )
        self.is_exact, self.finish = mode == "exact", finish

    def __call__(self, picture: Picture, box: Sequence[float] | None = None) -> Any:
        """[3, H, W]. `box` is the object's left, top, right and bottom in pixels."""
        return self.finish(self.resize(self.decode(picture, box)))

    @abstractmethod
    def _cut(self, size_wh: tuple[int, int], box: Sequence[float] | None) -> Cut: ...

    @abstractmethod
    def _as_torchvision(self, picture: Picture, cut: Cut) -> Picture: ...

    def decode(self, picture: Picture, box: Sequence[float] | None = None) -> Decoded:
        if self.is_exact:
            picture = _for_torchvision(picture)
            return Decoded(picture, self._cut(tuple(functional.get_image_size(picture)), box))
        if not (isinstance(picture, bytes) and (jpeg := Jpeg.of(picture))):
            pixels = as_pixels(picture)
            return Decoded(pixels, self._cut((pixels.shape[1], pixels.shape[0]), box))
        cut = self._cut(jpeg.size_wh, box)
        detail = min(self._steps(cut.box, self.size_hw)) / _LEAST_DETAIL
        shrink, stored = (
            next((one for one in SHRINKS if one <= detail), 1),
            jpeg.stored_box(cut.box),
        )
        blocks = jpeg.around(stored, margin=shrink)
        with suppress(ValueError):
            within = [(edge - blocks[at % 2]) / shrink for at, edge in enumerate(stored)]
            return Decoded(jpeg.decoded(blocks, shrink, True), Cut(within, cut.is_flipped), jpeg)
        return Decoded(as_pixels(picture), cut)  # Pillow manages it, or says what is wrong

    def resize(self, decoded: Decoded) -> Picture:
        picture, cut, jpeg = decoded
        if self.is_exact:
            return self._as_torchvision(picture, cut)
        is_transposed = jpeg and jpeg.turn[0]
        pixels = self._sampled(picture, cut.box, self.size_hw[:: -1 if is_transposed else 1])
        pixels = jpeg.upright(pixels) if jpeg else pixels
        return cv2.flip(pixels, 1) if cut.is_flipped else pixels

    @staticmethod
    def _steps(box: Sequence[float], size_hw: Sequence[int]) -> tuple[float, float]:
        """The box's pixels for each of the result's, in x and y."""
        return (box[2] - box[0]) / size_hw[1], (box[3] - box[1]) / size_hw[0]

    def _sampled(self, pixels: Pixels, box: Sequence[float], size_hw: Sequence[int]) -> Pixels:
        """Bilinear, at the box's true fractional place, after halving while that would alias."""
        left, top = (max(0, math.floor(edge) - 1) for edge in box[:2])
        pixels = pixels[top : math.ceil(box[3]) + 1, left : math.ceil(box[2]) + 1]
        x, y, (step_x, step_y) = box[0] - left, box[1] - top, self._steps(box, size_hw)
        while max(step_x, step_y) >= 2 * _LEAST_DETAIL and min(pixels.shape[:2]) > 1:
            by_x, by_y = (1 + (step >= 2 * _LEAST_DETAIL) for step in (step_x, step_y))
            height, width = pixels.shape[0] // by_y, pixels.shape[1] // by_x
            whole = pixels[: height * by_y, : width * by_x]
            pixels = np.asarray(cv2.resize(whole, (width, height)), np.uint8)
            x, y, step_x, step_y = x / by_x, y / by_y, step_x / by_x, step_y / by_y
        to_source = np.array([[step_x, 0, x + (step_x - 1) / 2], [0, step_y, y + (step_y - 1) / 2]])
        flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_REPLICATE
        return np.asarray(
            cv2.warpAffine(pixels, to_source, size_hw[::-1], None, flags, border), "u1"
        )


def _for_torchvision(picture: Picture) -> Picture:
    if isinstance(picture, bytes):
        return load_rgb(io.BytesIO(picture), UNNAMED)
    if isinstance(picture, Image.Image):
        return as_rgb(picture, UNNAMED)
    pixels = as_pixels(picture)
    return picture if isinstance(picture, torch.Tensor) else Image.fromarray(pixels)


class EvalTransform(_Transform):
    """Resize the short side, crop the centre, and normalise.

    `resize` is by default 256/224 of the size. `exact` equals torchvision; `fast` decodes JPEG
    bytes at a reduced scale.
    """

    def __init__(
        self,
        size: Size = 224,
        resize: int | None = None,
        *,
        mode: str = "exact",
        mean: Sequence[float] = MEAN,
        std: Sequence[float] = STD,
        dtype: Any = torch.float32,
    ) -> None:
        super().__init__(size, mode, ToNormalized(mean, std, dtype))
        self.short_side = round(max(self.size_hw) * 256 / 224) if resize is None else resize
        if self.short_side < max(self.size_hw):
            raise FramegaugeError(f"resize is {resize}; it must be at least the size, {size}.")

    def _cut(self, size_wh: tuple[int, int], box: Sequence[float] | None) -> Cut:
        """Where torchvision's whole-pixel sizes and offsets lie in the original."""
        spans = []
        for side, wanted in zip(size_wh, self.size_hw[::-1], strict=True):
            resized = int(self.short_side * side / min(size_wh))
            start = round((resized - wanted) / 2)
            spans.append((start * side / resized, (start + wanted) * side / resized))
        return Cut((spans[0][0], spans[1][0], spans[0][1], spans[1][1]))

    def _as_torchvision(self, picture: Picture, cut: Cut) -> Picture:
        return functional.center_crop(functional.resize(picture, [self.short_side]), self.size_hw)


class TrainTransform(_Transform):
    """A random resized crop, inside the sample's box if it has one; a flip; and normalise.

    It draws from torch's random stream as torchvision does, so one seed gives both the same crop.
    """

    def __init__(
        self,
        size: Size = 224,
        *,
        scale: tuple[float, float] = (0.08, 1.0),
        ratio: tuple[float, float] = (3 / 4, 4 / 3),
        flip: float = 0.5,
        mode: str = "exact",
        mean: Sequence[float] = MEAN,
        std: Sequence[float] = STD,
        dtype: Any = torch.float32,
    ) -> None:
        super().__init__(size, mode, ToNormalized(mean, std, dtype))
        if not (0 < scale[0] <= scale[1] and 0 < ratio[0] <= ratio[1] and 0 <= flip <= 1):
            raise FramegaugeError(
                f"scale is {scale}, ratio {ratio} and flip {flip}; give two rising ranges above 0, "
                "and a probability."
            )
        self.scale, self.ratio, self.flip = list(scale), list(ratio), flip

    def _cut(self, size_wh: tuple[int, int], box: Sequence[float] | None) -> Cut:
        edges = [0, 0, *size_wh] if box is None else list(map(float, box))
        if len(edges) != 4 or not all(map(math.isfinite, edges)):
            raise FramegaugeError(f"The box {edges} is not left, top, right and bottom.")
        left, top = (max(0, round(edge)) for edge in edges[:2])
        right, bottom = (min(side, round(e)) for e, side in zip(edges[2:], size_wh, strict=True))
        if right <= left or bottom <= top:
            raise FramegaugeError(
                f"The box {edges} holds no pixel of {size_wh[0]}×{size_wh[1]}. It must be left, "
                "top, right and bottom."
            )
        region = torch.empty(1, 1, 1).expand(1, bottom - top, right - left)
        y, x, height, width = RandomResizedCrop.get_params(region, self.scale, self.ratio)
        x, y = left + x, top + y
        return Cut((x, y, x + width, y + height), bool(torch.rand(1) < self.flip))

    def _as_torchvision(self, picture: Picture, cut: Cut) -> Picture:
        left, top, right, bottom = cut.box
        crop = functional.resized_crop(picture, top, left, bottom - top, right - left, self.size_hw)
        return functional.hflip(crop) if cut.is_flipped else crop


class FineTuneTransform(TrainTransform):
    """As `TrainTransform`, but the crop may lie anywhere: the box is ignored."""

    def _cut(self, size_wh: tuple[int, int], box: Sequence[float] | None) -> Cut:
        return super()._cut(size_wh, None)

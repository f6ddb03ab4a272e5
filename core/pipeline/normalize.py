"""To-tensor and normalise in one pass: on the host, or on the model's side of the transfer."""

import io
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image

from ..base.errors import FramegaugeError
from ..base.frames import Pixels
from ..base.images import as_rgb, load_image
from .jpeg import UNNAMED

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's

# A PIL image, a uint8 tensor [3, H, W], an RGB array [H, W, 3], or the bytes of an image file.
Picture = Any


def as_pixels(picture: Picture) -> Pixels:
    if isinstance(picture, bytes):
        return load_image(io.BytesIO(picture), UNNAMED)
    if isinstance(picture, Image.Image):
        return np.asarray(as_rgb(picture, UNNAMED))
    if isinstance(picture, torch.Tensor) and picture.dim() == 3:
        picture = picture.expand(3, -1, -1) if len(picture) == 1 else picture
        picture = picture.permute(1, 2, 0).cpu().numpy()
    if getattr(picture, "dtype", None) != np.uint8 or picture.shape[2:] != (3,):
        raise FramegaugeError(
            "An image must be a PIL image, the bytes of a file, a uint8 tensor [3, H, W] or a "
            "uint8 array [H, W, 3]."
        )
    return np.asarray(picture)


class ToNormalized:
    """torchvision's ToTensor and Normalize as one table look-up. Gives [3, H, W] of `dtype`.

    With `torch.uint8` nothing is normalised, and `Normalized` does it beside the model.
    """

    def __init__(
        self, mean: Sequence[float] = MEAN, std: Sequence[float] = STD, dtype: Any = torch.float32
    ) -> None:
        if dtype not in (torch.float32, torch.float16, torch.uint8):
            raise FramegaugeError(f"dtype is {dtype}; it must be float32, float16 or uint8.")
        mean_, std_ = _statistics(mean, std)
        self.dtype = dtype
        self._tables = ((torch.arange(256.0) / 255 - mean_[:, None]) / std_[:, None]).numpy()

    def __call__(self, picture: Picture) -> Any:
        pixels = as_pixels(picture)
        shape = (3, *pixels.shape[:2])
        planes = np.empty(shape, np.uint8)
        if pixels.strides[2] == 1:
            cv2.split(pixels, list(planes))
        else:  # already in planes, as from a tensor
            planes[:] = pixels.transpose(2, 0, 1)
        if self.dtype == torch.uint8:
            return torch.from_numpy(planes)
        values = np.empty(shape, np.float32)
        for plane, table, out in zip(planes, self._tables, values, strict=True):
            cv2.LUT(plane, table, out)
        return torch.from_numpy(values).to(self.dtype)


class Normalized(torch.nn.Module):  # type: ignore[misc]
    """Wraps a model so that it takes uint8 batches, a quarter of float32's bytes to transfer.

    It gives the model `dtype`: by default that of its weights, and after `.half()` float16.
    """

    def __init__(
        self,
        model: Any = None,
        mean: Sequence[float] = MEAN,
        std: Sequence[float] = STD,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.model = torch.nn.Identity() if model is None else model
        like = next(self.model.parameters(), torch.empty(0))
        for name, values in zip(("mean", "std"), _statistics(mean, std), strict=True):
            levels = (255 * values).view(3, 1, 1).to(like.device, dtype or like.dtype)
            self.register_buffer(name, levels, persistent=False)

    def forward(self, images: Any, *arguments: Any, **options: Any) -> Any:
        if images.dtype != torch.uint8:  # they would be normalised twice
            raise FramegaugeError(f"Normalized takes uint8 images, not {images.dtype}.")
        values = images.float().sub_(self.mean.float()).mul_(1 / self.std.float())
        return self.model(values.to(self.mean.dtype), *arguments, **options)


def _statistics(mean: Sequence[float], std: Sequence[float]) -> tuple[Any, Any]:
    if len(mean) != 3 or len(std) != 3 or min(std) <= 0:
        raise FramegaugeError(f"mean is {mean} and std {std}; each needs 3 values, std above 0.")
    return torch.tensor(mean, dtype=torch.float32), torch.tensor(std, dtype=torch.float32)

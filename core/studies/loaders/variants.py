"""Each variant as a dataset whose stages can be timed one by one."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torchvision
from PIL import Image
from torchvision import transforms
from torchvision.transforms import v2

from ...base.errors import UnsupportedError
from ...base.images import open_image, upright
from ...pipeline import EvalTransform, TrainTransform
from ...pipeline.normalize import MEAN, STD
from ...sources.opening import open_spec
from . import REFERENCE, VIDEO
from .images import ImageSet

Stage = Callable[[Any], Any]


class LoaderVariant:
    """`length` samples, spread over the images. Its `stages` lead from an index to a tensor."""

    def __init__(self, name: str, images: ImageSet, task: str, size: int, length: int) -> None:
        self._labels, self._length = images.labels, length
        self.stages: dict[str, Stage] = {"read_ms": partial(_read, images.files)}
        if name.startswith("torchvision"):
            self.stages |= _torchvision(name == REFERENCE, task, size)
            return
        ours = (EvalTransform if task == "eval" else TrainTransform)(
            size,
            mode="exact" if name == "exact" else "fast",
            dtype=torch.uint8 if name in ("fast-uint8", VIDEO) else torch.float32,
        )
        self.stages |= {"decode_ms": ours.decode, "resize_ms": ours.resize}
        self.stages["normalize_ms"] = ours.finish
        if name == VIDEO:
            if images.video is None:
                raise UnsupportedError(images.why_no_video)
            (source := open_spec(images.video)).close()
            self.stages["read_ms"] = images.frames.__getitem__
            self.stages["decode_ms"] = transforms.Compose([source.__getitem__, ours.decode])

    @classmethod
    def reference_on_frames(cls, images: ImageSet, *others: Any) -> "LoaderVariant":
        """For a variant that reads the source itself, and so lacks the JPEG copies' errors."""
        assert images.video
        (source := open_spec(images.video)).close()
        reference = cls(REFERENCE, images, *others)
        reference.stages["read_ms"] = images.frames.__getitem__
        reference.stages["decode_ms"] = transforms.Compose([source.__getitem__, Image.fromarray])
        return reference

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> tuple[Any, int]:
        value: Any = (index := index * len(self._labels) // self._length)
        for stage in self.stages.values():
            value = stage(value)
        return value, self._labels[index]


def _read(files: list[Path], index: int) -> bytes:
    return files[index].read_bytes()


def _pil_image(content: bytes) -> Image.Image:
    return upright(open_image(io.BytesIO(content))).convert("RGB")


def _tensor_image(content: bytes) -> Any:
    values = torch.frombuffer(bytearray(content), dtype=torch.uint8)
    try:
        return torchvision.io.decode_image(values, "RGB", apply_exif_orientation=True)
    except (RuntimeError, AttributeError) as error:  # it is deprecated, and may go
        raise UnsupportedError("torchvision's decoder cannot read all of these images.") from error


def _torchvision(on_pil: bool, task: str, size: int) -> dict[str, Stage]:
    """As its documentation recommends; v2 resizes while the image is still uint8."""
    api = transforms if on_pil else v2
    geometry = [api.Resize(round(size * 256 / 224)), api.CenterCrop(size)]
    if task == "train":
        geometry = [api.RandomResizedCrop(size), api.RandomHorizontalFlip()]
    to_float = api.ToTensor() if on_pil else v2.ToDtype(torch.float32, scale=True)
    return {
        "decode_ms": _pil_image if on_pil else _tensor_image,
        "resize_ms": api.Compose(geometry),
        "normalize_ms": api.Compose([to_float, api.Normalize(MEAN, STD)]),
    }

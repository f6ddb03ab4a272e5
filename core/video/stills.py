"""Frames stored as a folder of numbered images."""

from collections import deque
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from ..base.atomic import publishing
from ..base.errors import FramegaugeError, UnsupportedError, reason
from ..base.frames import FrameSequence, Pixels
from ..base.machine import usable_cores
from .encoding import Encoding

PNG = Encoding(codec="png")
_JPEG_SUBSAMPLING = {"yuv444p": 0, "yuv422p": 1, "yuv420p": 2}
_LARGEST_SIDE = {"jpeg": 65500, "webp": 16383}
_MOST_THREADS = 8  # bounds the frames in memory


def still_name(index: int, suffix: str = ".png") -> str:
    return f"{index:06d}{suffix}"


def write_stills(
    frames: Iterable[tuple[int, Pixels]],
    encoding: Encoding,
    folder: Path,
    texts: Mapping[str, str] = {},
) -> None:
    """Write each (number, pixels) with Pillow's defaults, on all cores. PNG keeps the `texts`."""
    options = _save_options(encoding)
    for key, text in texts.items():
        options.setdefault("pnginfo", PngInfo()).add_text(key, text)
    threads = min(usable_cores(), _MOST_THREADS)
    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(threads) as pool:
        saving: deque[Future[None]] = deque()
        for number, pixels in frames:
            path = folder / still_name(number, encoding.traits.suffix)
            saving.append(pool.submit(_save, pixels, path, encoding, options))
            if len(saving) > 2 * threads:
                saving.popleft().result()
        for future in saving:
            future.result()


def _save(pixels: Pixels, path: Path, encoding: Encoding, options: dict[str, Any]) -> None:
    image = Image.fromarray(pixels)
    if max(image.size) > (limit := _LARGEST_SIDE.get(encoding.codec, max(image.size))):
        raise UnsupportedError(f"{encoding.traits.label} takes sides of up to {limit} pixels.")
    if encoding.pix_fmt == "gray":
        image = image.convert("L")
    with publishing(path) as draft:
        image.save(draft, encoding.traits.encoder, **options)


def _save_options(encoding: Encoding) -> dict[str, Any]:
    options = {} if encoding.quality is None else {"quality": encoding.quality}
    if encoding.pix_fmt in (None, "gray"):
        return options
    layout = str(encoding.pix_fmt).replace("yuvj", "yuv")
    if layout not in _JPEG_SUBSAMPLING:
        raise UnsupportedError(
            f"JPEG cannot hold {encoding.pix_fmt}; it takes {', '.join(_JPEG_SUBSAMPLING)}, gray."
        )
    return options | {"subsampling": _JPEG_SUBSAMPLING[layout]}


class StillsReader(FrameSequence):
    """Reads what `write_stills` wrote, as plainly as a training loader would."""

    def __init__(self, folder: Path) -> None:
        self.name = str(folder)
        self.files = sorted(folder.glob("[0-9]*"), key=lambda file: int(file.stem))
        if not self.files:
            raise FramegaugeError(f"The frames in {folder} are gone.")
        self.height, self.width = self._frame(0).shape[:2]

    def __len__(self) -> int:
        return len(self.files)

    @property
    def frame_bytes(self) -> list[int]:
        return [file.stat().st_size for file in self.files]

    def close(self) -> None:
        pass

    def _frame(self, index: int) -> Pixels:
        try:
            with Image.open(self.files[index]) as image:
                return np.asarray(image if image.mode in ("RGB", "I;16") else image.convert("RGB"))
        except OSError as error:
            raise FramegaugeError(
                f"{self.files[index]} cannot be read: {reason(error)}."
            ) from error

    def _frames(self, indices: list[int]) -> Pixels:
        if len(indices) == 1:
            return self._frame(indices[0])[None]
        return np.stack([self._frame(index) for index in indices])

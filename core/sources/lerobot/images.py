"""The pictures of a camera that is stored as images, in the data files."""

from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from ...base.errors import FramegaugeError, reason
from ...base.frames import MAX_PIXELS
from ...base.images import load_image, open_image
from ..parquet import Rows
from .layout import Camera

FARTHEST_MM = 65_535


class ImageTable(Rows):
    """One camera's column of a data file."""

    def __init__(self, path: Path, camera: Camera) -> None:
        super().__init__(path.parent, [path.name], camera.key)
        self._path, self._camera = path, camera

    def image(self, row: int) -> tuple[IO[bytes], str]:
        """Its content, and what messages call it."""
        return self.file(f"{self._path.name}#{row}"), f"{self._path}#{row}"

    def picture(self, row: int) -> np.ndarray:
        if self._camera.depth:
            return _millimetres(*self.image(row), self._camera.info.get("depth_unit"))
        return load_image(*self.image(row))

    def holds_depth(self) -> bool | None:
        """By the first row; None if that is damaged."""
        with suppress(Exception), open_image(self.image(0)[0]) as image:
            return _is_depth(image)
        return None


def _is_depth(image: Image.Image) -> bool:
    return image.mode == "F" or image.mode.startswith("I")


def _millimetres(file: IO[bytes], name: str, unit: str | None) -> np.ndarray:
    """Where no unit is recorded, floats are metres and integers millimetres, as LeRobot has it."""
    try:
        with open_image(file) as image:
            if not _is_depth(image) or image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it is a {image.width}×{image.height} {image.mode} picture")
            depth = np.asarray(image)
    except Exception as error:  # Pillow's readers raise nearly anything on damaged files
        raise FramegaugeError(f"{name} cannot be read as depth: {reason(error)}.") from error
    is_metres = unit == "m" or (unit is None and depth.dtype.kind == "f")
    if depth.dtype == np.uint16 and not is_metres:
        return depth.copy()
    readings = np.nan_to_num(depth.astype(float), posinf=0) * (1000 if is_metres else 1)
    return np.asarray(np.rint(readings.clip(0, FARTHEST_MM)), np.uint16)

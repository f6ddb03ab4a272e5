"""Depth maps as video. In memory a frame is uint16 [H, W], where 0 means no reading."""

import json
import math
import os
from typing import NamedTuple

import av
import cv2
import numpy as np

from ..base.errors import FramegaugeError, UnsupportedError
from ..base.frames import Pixels
from .encoding import Encoding
from .read.reader import VideoReader
from .resize import nearest
from .swscale import Convert

CODES, WHOLE = "gray12le", "gray16le"  # 12-bit codes, and the values as they are
_FORMATS = {"hevc": CODES, "ffv1": WHOLE, "png": None}
_TAG, _TOP_CODE = "framegauge:depth=", 4095


class DepthScale(NamedTuple):
    """LeRobot's mapping of millimetres to 12-bit codes. Its lengths are in metres."""

    depth_min: float = 0.01
    depth_max: float = 10.0
    shift: float = 3.5
    use_log: bool = True

    def _warped(self, metres: np.ndarray | float) -> np.ndarray:
        return np.log(np.add(metres, self.shift)) if self.use_log else np.asarray(metres)

    def codes(self) -> np.ndarray:
        """The code of every uint16 depth."""
        low, high = self._warped(self.depth_min), self._warped(self.depth_max)
        metres = (np.arange(1 << 16) / 1000).clip(self.depth_min, self.depth_max)
        return np.asarray(
            np.rint(_TOP_CODE * (self._warped(metres) - low) / (high - low)), np.uint16
        )

    def millimetres(self) -> np.ndarray:
        """The depth of every code. None stands for no reading."""
        spread = np.linspace(
            self._warped(self.depth_min), self._warped(self.depth_max), _TOP_CODE + 1
        )
        return np.asarray(
            np.rint(1000 * (np.exp(spread) - self.shift if self.use_log else spread)), np.uint16
        )

    @property
    def is_sound(self) -> bool:
        lowest = self.depth_min + self.shift if self.use_log else 1
        return 0 <= self.depth_min < self.depth_max <= 65.535 and 0 < lowest < math.inf

    @property
    def comment(self) -> str:
        """For a file's comment tag, so that it can be read back by itself."""
        return _TAG + json.dumps(self)

    @classmethod
    def in_comment(cls, comment: str) -> "DepthScale | None":
        try:
            scale = cls(*json.loads(comment.removeprefix(_TAG)))
            return scale if comment.startswith(_TAG) and scale.is_sound else None
        except (ValueError, TypeError):
            return None


def for_depth(encoding: Encoding) -> Encoding | None:
    """Its form for depth maps, if it has one. HEVC is lossless at CRF 0, which is its default."""
    if encoding.codec not in _FORMATS or encoding.pix_fmt not in (
        None,
        "yuv420p",
        _FORMATS[encoding.codec],
    ):
        return None
    crf = (encoding.crf or 0) if encoding.codec == "hevc" else None
    return encoding.model_copy(update={"pix_fmt": _FORMATS[encoding.codec], "crf": crf})


def require_depth_form(encoding: Encoding) -> Encoding:
    if (form := for_depth(encoding)) is None:
        raise UnsupportedError(
            f"{encoding.label} cannot hold depth. Use png, ffv1, or hevc in {CODES}."
        )
    return form


def coloured(depth: np.ndarray, near: float, far: float) -> Pixels:
    """From yellow for near to purple for far, and black for no reading."""
    steps = (255 * (far - depth.astype(np.float32)) / max(far - near, 1)).clip(0, 255)
    colours = cv2.applyColorMap(steps.astype(np.uint8), cv2.COLORMAP_VIRIDIS)[..., ::-1]
    return np.asarray(colours * (depth > 0)[..., None], np.uint8)


class DepthReader(VideoReader):
    """Never goes through RGB, which would keep 8 bits. At another `size`, the nearest pixel."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        scale: DepthScale,
        *,
        size: tuple[int, int] | None = None,
    ) -> None:
        self._scale = scale
        super().__init__(path, size=size)
        if self.facts.pix_fmt not in (CODES, WHOLE):
            raise FramegaugeError(
                f"{path} is marked as depth, but it is {self.facts.pix_fmt}, not {CODES}."
            )

    @staticmethod
    def _resized(frame: Pixels, size_wh: tuple[int, int]) -> Pixels:
        return nearest(frame, size_wh)

    def _new_batch(self, count: int) -> Pixels:
        return np.empty((count, self.height, self.width), np.uint16)

    def _converter(self, like: av.VideoFrame) -> tuple[Convert, Pixels]:
        millimetres = self._scale.millimetres() if like.format.name == CODES else None

        def convert(frame: av.VideoFrame, out: Pixels) -> None:
            values = np.asarray(frame.to_ndarray(), np.uint16)
            out[:] = values if millimetres is None else millimetres.take(values, mode="clip")

        return convert, np.empty((like.height, like.width), np.uint16)

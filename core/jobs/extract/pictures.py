"""A video's frames in order, at the size wanted, written as JPEG with their flow."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, cast

import av
import cv2
import numpy as np
import simplejpeg
from av.video.reformatter import ColorRange, VideoReformatter

from ...base.errors import FramegaugeError
from ...video.picture import Geometry, RgbConverter
from ...video.pyav import scaled
from ...video.read.sequential import whole_frames
from ..runner.rows import ClipRow
from . import FLOW_X, FLOW_Y, IMG, KINDS, Recipe
from .flow import flow_method, stored

_JPEG_MATRICES = (2, 5, 6)  # unspecified and BT.601's two tags: JPEG's own colours
# Gain and offset from video range to full range, for Y, Cb and Cr.
_TO_FULL = [
    np.array([[255 / span, full - video * 255 / span]], np.float32)
    for span, video, full in ((219, 16, 0), (224, 128, 128), (224, 128, 128))
]


class Picture(NamedTuple):
    """Full-range Y, Cb and Cr in 4:2:0, which JPEG holds as they are; or one array of RGB."""

    planes: list[np.ndarray]

    @property
    def grey(self) -> np.ndarray:
        first = self.planes[0]
        return first.copy() if first.ndim == 2 else cv2.cvtColor(first, cv2.COLOR_RGB2GRAY)

    def jpeg(self, quality: int) -> bytes:
        if len(self.planes) == 1:
            return bytes(simplejpeg.encode_jpeg(self.planes[0], quality, "RGB", "420"))
        luma, *chroma = self.planes
        height, width = luma.shape
        if height % 2 or width % 2:  # libjpeg-turbo reads on to the next even row and column
            luma = cv2.copyMakeBorder(luma, 0, 1, 0, 1, cv2.BORDER_REPLICATE)[:height, :width]
        return bytes(simplejpeg.encode_jpeg_yuv_planes(luma, *chroma, quality))


def pictures_of(path: Path, recipe: Recipe) -> Iterator[Picture]:
    """Raises on any damage: a clip is whole or it fails."""
    scaler, to_rgb, geometry, size_wh = VideoReformatter(), RgbConverter(), None, (0, 0)
    for frame, tags in whole_frames(path):
        if geometry is None:
            geometry = Geometry.of(frame, tags)
            size_wh, is_plain = recipe.size_of(geometry.size_wh), geometry.is_plain
        elif (frame.width, frame.height) != geometry.coded_wh and not (
            is_plain and recipe.size_of((frame.width, frame.height)) == size_wh
        ):
            raise FramegaugeError(f"{path} changes its size. Choose one size for all frames.")
        if not is_plain:
            upright = np.ascontiguousarray(geometry.upright(to_rgb(frame)))
            frame = av.VideoFrame.from_numpy_buffer(upright, "rgb24")
        if size_wh != (frame.width, frame.height):
            frame = scaled(scaler, frame, size_wh, to_full=_has_jpeg_colours(frame))
        yield Picture(_jpeg_planes(frame) or [to_rgb(frame)])


def _has_jpeg_colours(frame: av.VideoFrame) -> bool:
    return frame.format.name in ("yuv420p", "yuvj420p") and frame.colorspace in _JPEG_MATRICES


def _jpeg_planes(frame: av.VideoFrame) -> list[np.ndarray] | None:
    if not _has_jpeg_colours(frame):
        return None
    planes = [
        np.frombuffer(cast(bytes, plane), np.uint8).reshape(-1, plane.line_size)[
            : plane.height, : plane.width
        ]
        for plane in frame.planes
    ]
    if frame.color_range == ColorRange.JPEG or frame.format.name == "yuvj420p":
        return planes
    # Three times as fast as a look-up table, or as libswscale.
    return list(map(cv2.transform, planes, _TO_FULL))


def extract_clip(video: str, recipe: Recipe, folder: Path) -> ClipRow:
    return write_pictures(pictures_of(Path(video), recipe), recipe, folder)


def write_pictures(pictures: Iterator[Picture], recipe: Recipe, folder: Path) -> ClipRow:
    cv2.setNumThreads(1)  # each core has a clip of its own
    folder.mkdir()
    method, previous, count = recipe.flow and flow_method(recipe.flow), None, 0
    with ExitStack() as stack:
        kinds = KINDS if method else (IMG,)
        write = {kind: _writer(kind, recipe, folder, stack) for kind in kinds}
        for picture in pictures:
            write[IMG](count, picture.jpeg(recipe.quality))
            if method:
                grey = picture.grey
                if previous is not None:
                    xy = method(previous, grey).xy
                    for axis, kind in enumerate((FLOW_X, FLOW_Y)):
                        levels = stored(xy[..., axis], recipe.bound)[..., None]
                        jpeg = simplejpeg.encode_jpeg(levels, recipe.quality, "GRAY", "Gray")
                        write[kind](count - 1, jpeg)
                previous = grey
            count += 1
    return ClipRow(frames=count, flow_frames=count - 1 if method else None)


def _writer(
    kind: str, recipe: Recipe, folder: Path, stack: ExitStack
) -> Callable[[int, bytes], None]:
    archive = recipe.zip and stack.enter_context(zipfile.ZipFile(folder / f"{kind}.zip", "w"))
    prefix = recipe.prefix(kind)

    def write(index: int, content: bytes) -> None:
        name = f"{prefix}{index + recipe.first_number:05d}.jpg"
        if archive:
            entry = zipfile.ZipInfo(name)  # without a date, so that every run gives the same bytes
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content)
        else:
            # pathlib and a buffer would double the cost of a small file.
            with open(f"{folder}/{name}", "wb", buffering=0) as file:  # noqa: PTH123
                while content:
                    content = content[file.write(content) :]

    return write

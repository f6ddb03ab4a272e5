"""Small WebP pictures of a source, to know it by. They are lossy: nothing is judged on them."""

import io

import numpy as np
from PIL import Image, ImageOps

from ..base.errors import FramegaugeError
from ..video.depth import coloured
from .source import Source

_THUMBNAIL_WH, _MOVING_WH = (320, 320), (800, 600)
_MOST_FRAMES, _MOST_FPS, _SLIDES_FPS = 45, 15, 3


def thumbnail(source: Source) -> bytes:
    return _webp([_picture(source, 0, _THUMBNAIL_WH)])


def moving_preview(source: Source) -> bytes:
    """Its first seconds, in a loop. A frame that cannot be read ends it."""
    fps = float(source.fps or _SLIDES_FPS)
    step = max(1, round(fps / _MOST_FPS))
    pictures = [_picture(source, 0, _MOVING_WH)]
    for index in range(0, len(source), step)[1:_MOST_FRAMES]:
        try:
            pictures.append(ImageOps.pad(_picture(source, index, _MOVING_WH), pictures[0].size))
        except FramegaugeError:
            break
    return _webp(pictures, round(1000 * step / max(fps, 1)))


def _picture(source: Source, index: int, within_wh: tuple[int, int]) -> Image.Image:
    if source.depth_scale:
        depth = source.depth(index)
        readings = depth[depth > 0] if depth.any() else np.zeros(1)
        picture = Image.fromarray(coloured(depth, readings.min(), readings.max()))
    else:
        picture = Image.fromarray(source[index])
    picture.thumbnail(within_wh)
    return picture


def _webp(pictures: list[Image.Image], each_ms: int = 0) -> bytes:
    first, *others = pictures
    animation = {"save_all": True, "append_images": others, "duration": each_ms}
    first.save(file := io.BytesIO(), "WEBP", quality=85, method=0, **animation)
    return file.getvalue()

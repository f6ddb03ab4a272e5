"""What differs between the PyAV releases that we run on: LeRobot holds it at 15."""

from pathlib import Path
from typing import Any

import av
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from av.video.stream import VideoStream

from . import mp4

_MAJOR = int(av.__version__.partition(".")[0])

# For `av.open`. Before 19, a tag that is not UTF-8 raises.
ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if _MAJOR < 19 else {}
# For a conversion. From 17 on, its default is a pool, which does not survive a fork.
ONE_THREAD: dict[str, Any] = {"threads": 1} if _MAJOR >= 17 else {}
SHOWS_SIDE_DATA = _MAJOR >= 16


def is_full_range(layout: av.VideoFormat) -> bool:
    """Whatever a frame's tag says."""
    return layout.is_rgb or layout.has_palette or layout.name.startswith(("yuvj", "gray", "ya"))


def to_rgb(reformatter: VideoReformatter, frame: av.VideoFrame) -> av.VideoFrame:
    """By the frame's own matrix and range."""
    if _MAJOR >= 18:
        return reformatter.reformat(frame, format="rgb24", **ONE_THREAD)
    # Earlier ones take BT.601 and limited range, unless the two sides are said to differ.
    source = _range_of(frame)
    other = ColorRange.MPEG if source == ColorRange.JPEG else ColorRange.JPEG
    return reformatter.reformat(
        frame, format="rgb24", src_color_range=source, dst_color_range=other, **ONE_THREAD
    )


def from_rgb(
    reformatter: VideoReformatter, frame: av.VideoFrame, layout: av.VideoFormat
) -> av.VideoFrame:
    """With BT.601's matrix, and in limited range where the layout has one."""
    return reformatter.reformat(
        frame,
        format=layout.name,
        dst_colorspace=None if layout.is_rgb else Colorspace.ITU601,
        dst_color_range=ColorRange.JPEG if is_full_range(layout) else ColorRange.MPEG,
        **ONE_THREAD,
    )


def scaled(
    reformatter: VideoReformatter, frame: av.VideoFrame, size_wh: tuple[int, int], to_full: bool
) -> av.VideoFrame:
    """Bilinear, in the same format. `to_full` widens the range on the way."""
    source = _range_of(frame)
    target = ColorRange.JPEG if to_full else source
    if _MAJOR < 17:  # there a used one keeps converting the range as it last did
        reformatter = VideoReformatter()
    result = reformatter.reformat(
        frame,
        *size_wh,
        interpolation="BILINEAR",
        src_color_range=source,
        dst_color_range=target,
        **ONE_THREAD,
    )
    result.colorspace, result.color_range = frame.colorspace, target  # 15 keeps the old range's tag
    return result


def _range_of(frame: av.VideoFrame) -> ColorRange:
    is_full = frame.color_range == ColorRange.JPEG or is_full_range(frame.format)
    return ColorRange.JPEG if is_full else ColorRange.MPEG


def promised_mp4_bytes(path: Path, stream: VideoStream) -> int:
    """Where the last frame ends, or before 17, where the last box of frames does."""
    if _MAJOR < 17:
        return mp4.end_of_media(path)
    entries = stream.index_entries
    return entries[len(entries) - 1].pos + entries[len(entries) - 1].size if len(entries) else 0


def hides_side_data(path: Path, stream: VideoStream) -> bool:
    """Whether packets may carry a palette or new parameter sets that this PyAV cannot show."""
    if SHOWS_SIDE_DATA:
        return False
    container, layout = stream.container.format.name, stream.codec_context.format
    if "mov" in container and mp4.has_several_descriptions(path):
        return True
    return container in ("flv", "nut") or bool(layout and layout.has_palette)

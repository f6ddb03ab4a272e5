"""Writes and reopens an encoding, whether it is a video file or a folder of stills."""

from collections.abc import Collection, Iterable
from fractions import Fraction
from functools import partial
from pathlib import Path

from ..base.atomic import publishing
from ..base.frames import Pixels
from .depth import DepthReader, DepthScale, require_depth_form
from .encode.ahead import mapped_ahead
from .encode.encoder import Times, encode_frames, encode_video, pixel_layout
from .encode.samples import Samples
from .encoding import Encoding
from .picture import size_comment
from .read.reader import VideoReader
from .resize import resized
from .stills import StillsReader, write_stills


def stored_name(encoding: Encoding) -> str:
    return encoding.slug + ("" if encoding.traits.is_still else encoding.traits.suffix)


def write_encoding(
    frames: Iterable[Pixels],
    size_wh: tuple[int, int],
    fps: Fraction,
    encoding: Encoding,
    path: Path,
    depth: DepthScale | None = None,
    threads: int = 0,
    times: Times | None = None,
    samples: Samples | None = None,
    keyframes: Collection[int] = (),
) -> None:
    """The one way in which studies and jobs encode.

    With `depth`, the frames are depth maps. `samples` are the same frames as their video holds
    them, and are taken instead where the encoding can hold them. `size_wh` is the frames' own
    size, and the encoding says at which they are stored. A video begins a new GOP at each of the
    `keyframes`.
    """
    encoding = require_depth_form(encoding) if depth else encoding
    if (stored_wh := encoding.stored_wh(size_wh)) != size_wh:
        frames = mapped_ahead(partial(resized, size_wh=stored_wh), frames, threads)
        size_wh, samples = stored_wh, None
    with publishing(path) as draft:
        if encoding.traits.is_still:
            write_stills(enumerate(frames), encoding, draft)
        elif samples and samples.format.fits(encoding):
            geometry, upright = samples.format.geometry, samples.upright(pixel_layout(encoding))
            is_padded = geometry.cropped_wh != geometry.coded_wh
            comment = depth.comment if depth else size_comment(*size_wh) if is_padded else ""
            colours = samples.format.primaries, samples.format.transfer
            encode_frames(
                upright, colours, fps, encoding, draft, comment, threads, times, keyframes
            )
        else:
            encode_video(frames, size_wh, fps, encoding, draft, depth, threads, times, keyframes)


def open_encoding(path: Path) -> VideoReader | StillsReader:
    """What was written as depth maps is read as such."""
    if path.is_dir():
        return StillsReader(path)
    video = VideoReader(path)
    scale = DepthScale.in_comment(video.facts.comment)
    return DepthReader(path, scale) if scale else video

"""Hands a video's frames to an encoder with every sample as it is.

A trip through RGB would cost time, and 2 dB or more.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple, Self, cast

import av
import numpy as np
from av.video.frame import PictureType
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange
from av.video.stream import VideoStream

from ...base.errors import FramegaugeError, UnsupportedError, reason
from ...base.steps import Record
from ..encoding import Encoding
from ..picture import Geometry, comment_in
from ..read.reader import VideoReader
from .encoder import Times, padded_size, pixel_layout


@dataclass(frozen=True)
class SampleFormat:
    """How a video's samples are laid out, and what they mean. The numbers are FFmpeg's."""

    pix_fmt: str
    geometry: Geometry
    primaries: int
    transfer: int
    matrix: int
    colour_range: int

    @classmethod
    def of(cls, video: VideoReader, frame: int = 0) -> Self:
        with video:  # there may be more of them than files can be open
            facts, first = video.facts, video.samples(frame)
        tags = facts.primaries, facts.transfer, first.colorspace, first.color_range
        return cls(facts.pix_fmt, facts.geometry, *map(int, tags))

    @classmethod
    def from_record(cls, record: Record) -> Self:
        shape = record["geometry"]
        sizes = {key: tuple(shape[key]) for key in ("coded_wh", "cropped_wh")}
        return replace(cls(**record), geometry=Geometry(**shape | sizes))

    def fits(self, encoding: Encoding) -> bool:
        """Whether it can hold these samples, once they stand upright."""
        if encoding.traits.is_still:
            return False
        try:
            layout, geometry = pixel_layout(encoding), self.geometry
        except UnsupportedError:  # writing it says why
            return False
        if encoding.stored_wh(geometry.size_wh) != geometry.size_wh:
            return False
        if self.pix_fmt.replace("yuvj", "yuv") != layout.name.replace("yuvj", "yuv"):
            return False
        if layout.name.startswith("yuvj") and self.pix_fmt != layout.name:
            return False  # it is always in full range, and the source may not be
        if padded_size(geometry.coded_wh, layout) != geometry.coded_wh:
            return False
        if not geometry.is_turned:
            return True
        has_square_chroma = layout.chroma_width(4) == layout.chroma_height(4)
        return (
            geometry.cropped_wh == geometry.coded_wh
            and len({part.plane for part in layout.components}) == len(layout.components)
            and (has_square_chroma or not geometry.transposed)
        )


class Samples(NamedTuple):
    """A clip's frames as its video holds them."""

    format: SampleFormat
    decoded: Callable[[], Iterator[av.VideoFrame]]

    def upright(self, layout: av.VideoFormat) -> Iterator[av.VideoFrame]:
        """For an encoding that they fit."""
        geometry = self.format.geometry
        size_wh = geometry.size_wh if geometry.is_turned else geometry.coded_wh
        is_full = self.format.pix_fmt.startswith("yuvj")
        for frame in self.decoded():
            result = frame
            if geometry.is_turned or frame.format.name != layout.name:
                result = av.VideoFrame(*size_wh, layout.name)
                for source, target in zip(frame.planes, result.planes, strict=True):
                    _values(target, layout)[:] = geometry.turned(_values(source, layout))
            result.colorspace = self.format.matrix
            result.color_range = ColorRange.JPEG if is_full else self.format.colour_range
            result.pict_type = PictureType.NONE  # or the encoder would copy the source's GOPs
            yield result


def samples_in(pieces: Sequence[tuple[VideoReader, list[int]]]) -> Samples | None:
    """Those frames of those videos, if there are any and all have one format."""
    formats = {SampleFormat.of(video, frames[0]) for video, frames in pieces}

    def decoded() -> Iterator[av.VideoFrame]:
        for video, frames in pieces:
            with video:
                yield from map(video.samples, frames)

    return Samples(formats.pop(), decoded) if len(formats) == 1 else None


def save_samples(samples: Samples, path: Path) -> None:
    """Uncompressed, since every encoding of a study reads them."""
    with av.open(str(path), "w", format="nut") as container:
        container.metadata["comment"] = json.dumps(asdict(samples.format))
        stream = container.add_stream("rawvideo", rate=1)
        assert isinstance(stream, VideoStream)
        context = stream.codec_context
        context.width, context.height = samples.format.geometry.coded_wh
        context.pix_fmt = samples.format.pix_fmt
        for number, frame in enumerate(samples.decoded()):
            frame.pts, frame.time_base = number, Fraction(1)
            container.mux(stream.encode(frame))


def load_samples(path: Path) -> Samples:
    def decoded() -> Iterator[av.VideoFrame]:
        with av.open(str(path)) as container:
            yield from container.decode(video=0)

    try:
        with av.open(str(path)) as container:
            record = json.loads(comment_in(container.metadata))
    except (av.FFmpegError, ValueError) as error:
        raise FramegaugeError(f"{path} is damaged: {reason(error)}.") from error
    return Samples(SampleFormat.from_record(record), decoded)


def times_of(video: VideoReader) -> Times | None:
    seconds, time_base = video.frame_seconds, video.facts.time_base
    if not seconds or not time_base:
        return None
    # An MP4 would hide frames before 0, and takes no two at the same time.
    ticks = np.rint((np.array(seconds) - min(seconds[0], 0)) / float(time_base)).astype(int)
    numbers = np.arange(len(ticks))
    return Times((np.maximum.accumulate(ticks - numbers) + numbers).tolist(), time_base)


def _values(plane: VideoPlane, layout: av.VideoFormat) -> np.ndarray:
    kind = np.dtype(f"u{-(-layout.components[0].bits // 8)}")
    rows = np.frombuffer(cast(bytes, plane), kind).reshape(-1, plane.line_size // kind.itemsize)
    return rows[: plane.height, : plane.width]

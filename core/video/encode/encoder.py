"""Writes frames as a video file, exactly as asked or not at all."""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from fractions import Fraction
from functools import cache
from itertools import chain, count, islice
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.codec.context import ThreadType
from av.video.frame import PictureType
from av.video.reformatter import ColorRange, VideoReformatter
from av.video.stream import VideoStream

from ...base import progress
from ...base.errors import UnsupportedError, reason
from ...base.frames import Pixels
from ..codecs import CODECS
from ..depth import CODES, DepthScale
from ..encoding import Encoding
from ..picture import size_comment
from ..pyav import from_rgb, is_full_range
from .priority import priority_kept

os.environ.setdefault("SVT_LOG", "0")  # SVT-AV1 prints a banner past FFmpeg's logging

_RGB_MATRIX, _BT601_MATRIX = 0, 6  # FFmpeg's AVColorSpace
_NVENC_B_FRAMES = 7  # the most that it may put between two references
SRGB = (1, 13)  # its AVColorPrimaries and AVColorTransferCharacteristic


class Times(NamedTuple):
    """When each frame is shown."""

    ticks: Iterable[int]
    time_base: Fraction


def encode_video(
    frames: Iterable[Pixels],
    size_wh: tuple[int, int],
    fps: Fraction,
    encoding: Encoding,
    path: Path,
    depth: DepthScale | None = None,
    threads: int = 0,
    times: Times | None = None,
    keyframes: Collection[int] = (),
) -> None:
    """BT.601 and limited range, and tagged so: decoders that ignore the tags assume the same.

    With `depth`, the frames are depth maps.
    """
    layout, reformatter = pixel_layout(encoding), VideoReformatter()
    width, height = padded_size(size_wh, layout)
    codes = depth.codes() if depth and layout.name == CODES else None

    def converted(pixels: Pixels) -> av.VideoFrame:
        if depth:
            values = pixels if codes is None else codes[pixels]
            return _tagged(av.VideoFrame.from_ndarray(values, layout.name), layout)
        return frame_from(pixels, layout, reformatter)

    comment = (
        depth.comment if depth else "" if (width, height) == size_wh else size_comment(*size_wh)
    )
    pictures = map(converted, frames)
    encode_frames(pictures, SRGB, fps, encoding, path, comment, threads, times, keyframes)


def frame_from(
    pixels: Pixels, layout: av.VideoFormat, reformatter: VideoReformatter
) -> av.VideoFrame:
    """In that layout, and padded as it needs."""
    height, width = pixels.shape[:2]
    if (full := padded_size((width, height), layout)) != (width, height):
        pixels = np.pad(pixels, ((0, full[1] - height), (0, full[0] - width), (0, 0)), "edge")
    rgb = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), "rgb24")
    return _tagged(from_rgb(reformatter, rgb, layout), layout)


def _tagged(frame: av.VideoFrame, layout: av.VideoFormat) -> av.VideoFrame:
    frame.colorspace = _RGB_MATRIX if layout.is_rgb else _BT601_MATRIX
    frame.color_range = ColorRange.JPEG if is_full_range(layout) else ColorRange.MPEG
    return frame


def encode_frames(
    frames: Iterator[av.VideoFrame],
    primaries_and_transfer: tuple[int, int],
    fps: Fraction,
    encoding: Encoding,
    path: Path,
    comment: str = "",
    threads: int = 0,
    times: Times | None = None,
    keyframes: Collection[int] = (),
) -> None:
    """Frames already in the encoding's pixel format, with their own matrix and range.

    Without `times`, they come at a constant rate. A new GOP begins at each of the `keyframes`.
    """
    frames = _timed(frames, times or Times(count(), 1 / fps))
    head = list(islice(frames, 3))
    options = encoder_options(encoding, head[0].width)
    if threads == 1 and encoding.codec == "av1":
        # It ignores FFmpeg's count of threads and takes memory for all cores, for the same bytes.
        options["svtav1-params"] = ":".join(filter(None, [options.get("svtav1-params"), "lp=1"]))
    if keyframes and (encoding.codec == "hevc" or encoding.traits.is_nvenc):
        options["forced-idr"] = "1"  # or they would be I-frames at which decoding cannot start
    with av.open(str(path), "w", container_options={"fflags": "+bitexact"}) as container:
        if comment:
            container.metadata["comment"] = comment
        stream = container.add_stream(encoding.traits.encoder, rate=fps, options=options)
        assert isinstance(stream, VideoStream)
        context = stream.codec_context
        context.thread_count = threads
        context.color_primaries, context.color_trc = primaries_and_transfer
        open_encoder(stream, head[0], encoding)
        for index, frame in enumerate(chain(head, frames, [None])):
            if frame is not None and index in keyframes:
                frame.pict_type = PictureType.I
            for packet in stream.encode(frame):
                if len(head) < 3:  # x265 takes so short a clip's decoding times from stale memory
                    packet.dts = packet.pts
                container.mux(packet)


def _timed(frames: Iterator[av.VideoFrame], times: Times) -> Iterator[av.VideoFrame]:
    for frame, tick in zip(frames, times.ticks, strict=False):
        progress.advance()
        frame.pts, frame.time_base = tick, times.time_base
        yield frame


def encoder_options(encoding: Encoding, width: int | None = None) -> dict[str, str]:
    """FFmpeg's options for an encoding. Encoders clamp what is out of range, so it is refused."""
    codec = encoding.traits
    options = {**codec.options, **(codec.fast_decode_options if encoding.fast_decode else {})}
    if encoding.gop is not None:
        options["g"] = str(encoding.gop)
        if codec.is_nvenc and encoding.gop <= _NVENC_B_FRAMES + 1:
            options["bf"] = "0"  # it refuses a GOP that its preset's B-frames do not fit in
    if encoding.crf is not None:
        if encoding.crf not in codec.crf_range:
            limits = codec.crf_range
            allowed = f"CRF {limits[0]} to {limits[-1]}" if limits else "no CRF"
            raise UnsupportedError(f"{codec.encoder} takes {allowed}, not {encoding.crf}.")
        options |= dict.fromkeys(codec.crf_options, str(encoding.crf))
    if (encoding.codec, encoding.pix_fmt, encoding.crf) == ("hevc", CODES, 0):
        options["x265-params"] += ":lossless=1"  # as LeRobot stores depth
    # In frames that are one coding block wide, x265 predicts from memory that it never filled.
    if encoding.codec == "hevc" and width == 16:
        raise UnsupportedError("libx265 writes wrong pixels into frames that are 16 wide.")
    if encoding.codec == "hevc" and width in (32, 64):
        options["x265-params"] += ":ctu=16"
    if encoding.speed is not None:
        if encoding.speed not in codec.speeds:
            raise UnsupportedError(
                f"{codec.encoder} has no speed {encoding.speed}; "
                f"it has {', '.join(codec.speeds) or 'none'}."
            )
        options[codec.speed_option] = encoding.speed
    return options


def pixel_layout(encoding: Encoding) -> av.VideoFormat:
    name = encoding.traits.encoder
    try:
        formats = [layout.name for layout in av.Codec(name, "w").video_formats or ()]
    except ValueError as error:
        raise UnsupportedError(f"This build of FFmpeg has no {name} encoder.") from error
    layout = av.VideoFormat(encoding.pix_fmt or formats[0])
    if layout.name == "yuv420p" and layout.name not in formats and "nv12" in formats:
        return av.VideoFormat("nv12")  # the same samples, interleaved for the hardware
    if layout.name not in formats:
        shown = ", ".join(formats[:12]) + (", …" if len(formats) > 12 else "")
        raise UnsupportedError(f"{name} cannot write {layout.name}; it takes {shown}.")
    return layout


def padded_size(size_wh: tuple[int, int], layout: av.VideoFormat) -> tuple[int, int]:
    """Subsampled chroma needs whole blocks."""
    block_w, block_h = 4 // layout.chroma_width(4), 4 // layout.chroma_height(4)
    return size_wh[0] + -size_wh[0] % block_w, size_wh[1] + -size_wh[1] % block_h


def open_encoder(stream: VideoStream, like: av.VideoFrame, encoding: Encoding) -> None:
    context, layout = stream.codec_context, like.format
    context.width, context.height = size_wh = like.width, like.height
    context.pix_fmt = layout.name
    for tag in ("time_base", "colorspace", "color_range"):
        setattr(context, tag, getattr(like, tag))
    # As the ffmpeg command does. PyAV's slice threads would cut frames up and cost bytes.
    context.thread_type = ThreadType.AUTO
    try:
        with priority_kept():
            context.open()
    except av.FFmpegError as error:
        cause = "the frames may be too small for it" if min(size_wh) < 64 else reason(error)
        if encoding.traits.hardware:
            cause = "no hardware here can encode that"
        raise UnsupportedError(
            f"{encoding.traits.encoder} refused {size_wh[0]}×{size_wh[1]} {layout.name}: {cause}."
        ) from error


@cache
def working_codecs() -> tuple[str, ...]:
    """Every software codec, and each hardware encoder that passes a trial encode."""
    return tuple(name for name, codec in CODECS.items() if not codec.hardware or passes_trial(name))


def passes_trial(codec: str) -> bool:
    frames = np.full((3, 256, 256, 3), 128, np.uint8)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"trial{CODECS[codec].suffix}")
        try:
            encode_video(frames, (256, 256), Fraction(30), Encoding.of(codec), path)
            with av.open(str(path)) as container:
                return sum(1 for _ in container.decode(video=0)) == len(frames)
        except (UnsupportedError, av.FFmpegError, OSError):
            return False

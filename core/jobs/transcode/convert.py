"""Writes one clip in another encoding, and checks it before it is published."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from ...base.errors import FramegaugeError
from ...base.frames import Pixels
from ...metrics.pixels import frame_error, psnr
from ...metrics.sampling import evenly
from ...video.container import opened_video, packets_of
from ...video.depth import CODES, DepthScale
from ...video.encode.encoder import encode_frames, padded_size, pixel_layout
from ...video.encoding import Encoding
from ...video.picture import RgbConverter
from ...video.read.reader import VideoReader
from ...video.stored import open_encoding, write_encoding
from ..runner.rows import ClipRow

_SAMPLES = 4
# Of the brightness of 8×8 blocks. Even the worst settings pass it; the wrong picture does not.
_LEAST_COARSE_PSNR = 16


class Clip(NamedTuple):
    name: str
    length: int
    read: Callable[[int], np.ndarray]
    size_wh: tuple[int, int]
    fps: Fraction
    depth: DepthScale | None = None
    video: VideoReader | None = None  # if the clip is all of one video file
    notes: Sequence[str] = ()  # on what `read` loses


def convert(clip: Clip, encoding: Encoding, path: Path, threads: int = 0) -> ClipRow:
    wanted = {*evenly(range(clip.length - 1), _SAMPLES - 1), clip.length - 1}
    samples: dict[int, np.ndarray] = {}
    notes = {"Audio is left out."} if clip.video and clip.video.facts.has_audio else set()

    def pictures() -> Iterator[np.ndarray]:
        for index in range(clip.length):
            pixels = clip.read(index)
            if clip.depth and encoding.pix_fmt == CODES:
                notes.update(_code_losses(clip, clip.depth, pixels))
            samples.update({index: pixels} if index in wanted else {})
            yield pixels

    def untouched(video: VideoReader) -> Iterator[av.VideoFrame]:
        rgb = RgbConverter()
        with opened_video(video.path) as (container, stream):
            stream.codec_context.thread_count = threads
            stream.codec_context.thread_type = "AUTO"
            packets = chain(packets_of(container, stream), [None])
            for index, frame in enumerate(
                one for packet in packets for one in stream.decode(packet)
            ):
                if frame.is_corrupt:
                    raise FramegaugeError(f"{video.path} is damaged: frame {index} is not whole.")
                if index in wanted:
                    samples[index] = clip.read(index) if clip.depth else rgb(frame)
                frame.time_base, frame.pict_type = stream.time_base, av.video.frame.PictureType.NONE
                yield frame

    if clip.video and _can_pass_through(clip.video, encoding):
        comment = clip.depth.comment if clip.depth else ""
        colours = clip.video.facts.primaries, clip.video.facts.transfer
        encode_frames(untouched(clip.video), colours, clip.fps, encoding, path, comment, threads)
    else:
        notes.update(clip.notes)
        write_encoding(pictures(), clip.size_wh, clip.fps, encoding, path, clip.depth, threads)
    return replace(_verified(clip, samples, path), notes=sorted(notes))


def _code_losses(clip: Clip, scale: DepthScale, depth: np.ndarray) -> list[str]:
    if depth.max() > 1000 * scale.depth_max:
        raise FramegaugeError(
            f"{clip.name} has a depth of {depth.max():,}, and 12-bit codes end at "
            f"{1000 * scale.depth_max:,.0f}. Use ffv1 in gray16le."
        )
    return (
        []
        if depth.all()
        else [f"In 12-bit codes, no reading becomes {1000 * scale.depth_min:g} mm."]
    )


def _can_pass_through(video: VideoReader, encoding: Encoding) -> bool:
    """Without a trip through RGB, which costs time and quality; the frames keep their times too."""
    size_wh = video.width, video.height
    return (
        not encoding.traits.is_still
        and video.index_kind == "headers"
        and video.facts.geometry.is_plain
        and video.facts.pix_fmt == pixel_layout(encoding).name
        and padded_size(size_wh, pixel_layout(encoding)) == size_wh
    )


def _verified(clip: Clip, samples: dict[int, np.ndarray], path: Path) -> ClipRow:
    with open_encoding(path) as written:
        if len(written) != clip.length:
            raise FramegaugeError(
                f"{clip.name} has {clip.length} frames, but {len(written)} were written."
            )
        pairs = [(pixels, written[index]) for index, pixels in samples.items()]
    if clip.depth:
        gaps = [cv2.absdiff(*pair)[pair[0] > 0] for pair in pairs]
        return ClipRow(
            frames=clip.length,
            depth_rmse=float(np.sqrt(np.square(np.hstack([*gaps, 0]), dtype=float).mean())),
        )
    if min(psnr(frame_error(*map(_coarse, pair)).mse) for pair in pairs) < _LEAST_COARSE_PSNR:
        raise FramegaugeError(
            f"What was written does not look like {clip.name}, so it is discarded."
        )
    return ClipRow(
        frames=clip.length, psnr=float(np.mean([psnr(frame_error(*pair).mse) for pair in pairs]))
    )


def _coarse(pixels: Pixels) -> Pixels:
    size_wh = [max(1, side // 8) for side in pixels.shape[1::-1]]
    return np.asarray(
        cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), size_wh, interpolation=cv2.INTER_AREA),
        np.uint8,
    )

"""Writes one clip in another encoding, and checks it before it is published."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from ...base.errors import FramegaugeError
from ...base.frames import Pixels
from ...metrics.pixels import frame_error, psnr
from ...metrics.sampling import evenly
from ...video.depth import CODES, DepthScale
from ...video.encode.encoder import Times, encode_frames, pixel_layout
from ...video.encode.samples import has_same_samples, same_samples
from ...video.encoding import Encoding
from ...video.picture import RgbConverter, size_comment
from ...video.read.checked_cursor import damaged_frame
from ...video.read.index import refuse_other_size
from ...video.read.reader import VideoReader
from ...video.read.sequential import whole_frames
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
        rgb, geometry, layout = RgbConverter(), video.facts.geometry, pixel_layout(encoding)
        for index, (frame, _) in enumerate(whole_frames(video.path, threads)):
            refuse_other_size(video.path, frame, index, geometry.coded_wh)
            if index in wanted:
                samples[index] = clip.read(index) if clip.depth else geometry.upright(rgb(frame))
            yield same_samples(frame, geometry, layout)

    video = clip.video
    if video and (damaged := video.damaged_frames):
        raise damaged_frame(video.path, damaged[0])
    times = _times_of(video) if video else None
    if video and not times and len(video) > 1 and not encoding.traits.is_still:
        notes.add("The source has no usable timestamps, so the frames get a constant rate.")
    if video and _can_pass_through(video, encoding):
        size_wh = video.width, video.height
        is_padded = video.facts.geometry.cropped_wh != video.facts.geometry.coded_wh
        comment = clip.depth.comment if clip.depth else size_comment(*size_wh) if is_padded else ""
        colours = video.facts.primaries, video.facts.transfer
        encode_frames(untouched(video), colours, clip.fps, encoding, path, comment, threads, times)
    else:
        notes.update(clip.notes)
        size_wh, depth = clip.size_wh, clip.depth
        write_encoding(pictures(), size_wh, clip.fps, encoding, path, depth, threads, times)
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
    """Without a trip through RGB, which costs time and quality."""
    return not encoding.traits.is_still and has_same_samples(
        av.VideoFormat(video.facts.pix_fmt), video.facts.geometry, pixel_layout(encoding)
    )


def _times_of(video: VideoReader) -> Times | None:
    seconds, time_base = video.frame_seconds, video.facts.time_base
    if not seconds or not time_base:
        return None
    # An MP4 would hide frames before 0, and takes no two at the same time.
    ticks = np.rint((np.array(seconds) - min(seconds[0], 0)) / float(time_base)).astype(int)
    numbers = np.arange(len(ticks))
    return Times((np.maximum.accumulate(ticks - numbers) + numbers).tolist(), time_base)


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

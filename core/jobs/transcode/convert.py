"""Writes one clip in another encoding, and checks it before it is published."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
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
from ...video.encode.samples import SampleFormat, Samples, times_of
from ...video.encoding import Encoding
from ...video.picture import RgbConverter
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
        notes.update(clip.notes)
        for index in range(clip.length):
            pixels = clip.read(index)
            if clip.depth and encoding.pix_fmt == CODES:
                notes.update(_code_losses(clip, clip.depth, pixels))
            samples.update({index: pixels} if index in wanted else {})
            yield pixels

    def decoded(video: VideoReader) -> Iterator[av.VideoFrame]:
        rgb, geometry = RgbConverter(), video.facts.geometry
        for index, (frame, _) in enumerate(whole_frames(video.path, threads)):
            refuse_other_size(video.path, frame, index, geometry.coded_wh)
            if index in wanted:
                samples[index] = clip.read(index) if clip.depth else geometry.upright(rgb(frame))
            yield frame

    video = clip.video
    if video and (damaged := video.damaged_frames):
        raise damaged_frame(video.path, damaged[0])
    times = times_of(video) if video else None
    if video and not times and len(video) > 1 and not encoding.traits.is_still:
        notes.add("The source has no usable timestamps, so the frames get a constant rate.")
    own = Samples(SampleFormat.of(video), partial(decoded, video)) if video else None
    write_encoding(
        pictures(), clip.size_wh, clip.fps, encoding, path, clip.depth, threads, times, own
    )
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

"""Writes one clip in another encoding, and checks it before it is published."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import av
import numpy as np

from ...base.errors import FramegaugeError
from ...video.depth import CODES, DepthScale
from ...video.encode.samples import SampleFormat, Samples, times_of
from ...video.encoding import Encoding
from ...video.picture import RgbConverter
from ...video.read.checked_cursor import damaged_frame
from ...video.read.index import refuse_other_size
from ...video.read.reader import VideoReader
from ...video.read.sequential import whole_frames
from ...video.size_notes import size_notes
from ...video.stored import write_encoding
from ..runner.rows import ClipRow
from .clip import Clip
from .levels import Tally
from .scoring import Scoring, sample_of, scored


def convert(clip: Clip, encoding: Encoding, path: Path, threads: int, scoring: Scoring) -> ClipRow:
    wanted, rgb, tally = set(sample_of(clip)), RgbConverter(), Tally(clip, encoding)
    samples: dict[int, np.ndarray] = {}
    notes = {"Audio is left out."} if clip.video and clip.video.facts.has_audio else set()

    def pictures() -> Iterator[np.ndarray]:
        notes.update(clip.notes)
        frames = map(clip.read, range(clip.length))
        if clip.video and not clip.depth:  # its decoder can then have threads
            frames = map(clip.video.facts.geometry.upright, map(rgb, whole(clip.video)))
            frames = map(clip.correct, frames) if clip.correct else frames
        for index, pixels in enumerate(frames):
            if clip.depth and encoding.pix_fmt == CODES:
                notes.update(_code_losses(clip, clip.depth, pixels))
            samples.update({index: pixels} if index in wanted else {})
            tally.see(index, pixels)
            yield pixels

    def whole(video: VideoReader) -> Iterator[av.VideoFrame]:
        for index, (frame, _) in enumerate(whole_frames(video.path, threads)):
            refuse_other_size(video.path, frame, index, video.facts.geometry.coded_wh)
            yield frame

    def decoded(video: VideoReader) -> Iterator[av.VideoFrame]:
        geometry = video.facts.geometry
        for index, frame in enumerate(whole(video)):
            if index in wanted:
                samples[index] = clip.read(index) if clip.depth else geometry.upright(rgb(frame))
            yield frame

    video = clip.video
    if video and (damaged := video.damaged_frames):
        raise damaged_frame(video.path, damaged[0])
    times = times_of(video) if video else None
    if video and not times and len(video) > 1 and not encoding.traits.is_still:
        notes.add("The source has no usable timestamps, so the frames get a constant rate.")
    own = None
    if video and not clip.correct:
        own = Samples(SampleFormat.of(video), partial(decoded, video))
    write_encoding(
        pictures(),
        clip.size_wh,
        clip.fps,
        encoding,
        path,
        clip.depth,
        threads,
        times,
        own,
        clip.keyframes,
    )
    notes.update(size_notes(clip.size_wh, encoding.stored_wh(clip.size_wh)))
    return replace(scored(clip, encoding, path, scoring, samples, tally), notes=sorted(notes))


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

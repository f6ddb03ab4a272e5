"""What a video's header and first frame say about it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import SupportsFloat

import av
import numpy as np
from av.video.stream import VideoStream

from ..container import has_own_times, opened_video, packets_of
from ..picture import Geometry, comment_in
from .sequential import no_frames

_PQ, _HLG = 16, 18  # FFmpeg's AVColorTransferCharacteristic


@dataclass(frozen=True)
class VideoFacts:
    container: str
    codec: str
    pix_fmt: str
    bit_depth: int
    fps: Fraction | None
    geometry: Geometry
    lossy: bool
    primaries: int
    transfer: int
    duration_seconds: float | None
    time_base: Fraction | None
    has_audio: bool
    comment: str

    @property
    def hdr(self) -> bool:
        return self.transfer in (_PQ, _HLG)


def video_facts(path: Path) -> VideoFacts:
    with opened_video(path) as (container, stream):
        decoder = stream.codec_context
        decoder.thread_count = 1
        for packet in chain(packets_of(container, stream), [None]):
            with suppress(av.FFmpegError):  # a recording may start mid-GOP
                for frame in decoder.decode(packet):
                    return VideoFacts(
                        container=container.format.name,
                        codec=decoder.codec.canonical_name,
                        pix_fmt=frame.format.name,
                        bit_depth=max(part.bits for part in frame.format.components),
                        fps=_rate(stream),
                        geometry=Geometry.of(frame, container.metadata),
                        lossy=bool(decoder.codec.lossy),
                        primaries=decoder.color_primaries,
                        transfer=decoder.color_trc,
                        duration_seconds=float(stream.duration * stream.time_base)
                        if stream.duration and stream.time_base
                        else None,
                        time_base=stream.time_base
                        and Fraction(stream.time_base.numerator, stream.time_base.denominator),
                        has_audio=bool(container.streams.audio),
                        comment=comment_in(container.metadata),
                    )
    raise no_frames(path)


def with_true_rate(facts: VideoFacts, frame_seconds: Sequence[float]) -> VideoFacts:
    """An AVI's rate counts empty chunks too, of which FFmpeg may put one after every frame."""
    if facts.container != "avi" or not facts.time_base or len(frame_seconds) < 2:
        return facts
    steps = np.rint(np.diff(frame_seconds) / float(facts.time_base)).astype(int)
    if np.median(steps) <= 1:
        return facts
    return replace(facts, fps=Fraction(len(steps), int(steps.sum())) / facts.time_base)


def _rate(stream: VideoStream) -> Fraction | None:
    """The nominal rate, unless the frames come so unevenly that only their average is true."""
    nominal, average = stream.guessed_rate, stream.average_rate
    if not average and nominal and nominal >= 1000:  # the clock of a browser's recording
        return None
    is_raw = not has_own_times(stream)
    rate = average if average and not is_raw and not _close(nominal, average) else nominal
    return Fraction(rate.numerator, rate.denominator) if rate else None


def _close(nominal: SupportsFloat | None, average: SupportsFloat) -> bool:
    return nominal is not None and abs(float(nominal) / float(average) - 1) < 0.02

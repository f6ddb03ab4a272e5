"""Decodes in order, from a keyframe up to the first damage."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import av
from av.codec.context import ThreadType
from av.video.codeccontext import VideoCodecContext

from ...base import progress
from ...base.errors import FramegaugeError
from .packets import PacketReader
from .survey import Survey, survey_of

# Their decoders report damage inside a picture. Others do so only in its header.
_NOTICING = ("h264", "mpeg4", "mpeg2video", "mpeg1video")


@dataclass
class Segment:
    """Packets `first` up to `stop`. A file without damage is one segment."""

    first: int
    stop: int
    # For each frame, in the order shown: its own packet, and the one that pushed it out.
    origins: list[int] = field(default_factory=list)
    released_by: list[int] = field(default_factory=list)
    # Packets that gave no frame, such as those of an open GOP that refer to the GOP before.
    silent: list[int] = field(default_factory=list)
    first_answer: int | None = None  # the first packet that gave a frame, even a damaged one


def decoded(
    survey: Survey, segment: Segment, decoder: VideoCodecContext, packets: PacketReader
) -> Iterator[av.VideoFrame]:
    """Fills in the segment, which has to reach to the end, and cuts it short where damage starts.

    Damage may show only after later frames have come out. So at the end, only as many of the
    frames count as the segment has `origins`.
    """
    count, answered = len(survey.packets), set[int]()
    segment.stop = min((one for one in survey.damaged if one >= segment.first), default=count)
    codec, number, is_drained = decoder.codec.canonical_name, segment.first, False
    while not is_drained:
        progress.advance()
        packet = packets.get(number) if number < segment.stop else None
        is_drained = packet is None
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:
            frames = []
            is_early = not answered and _is_before_start(survey, segment, number)
            if not is_early and number not in survey.no_picture:
                # Damage that reaches a header has mostly begun in the picture before.
                start = max(number - (codec not in _NOTICING), segment.first)
                segment.stop = min(segment.stop, start, count - 1)
        for frame in frames:
            origin = min(number if frame.pts is None else frame.pts, count - 1)
            answered.add(origin)
            if frame.is_corrupt:
                segment.stop = min(segment.stop, origin)
            if origin not in survey.hidden:
                segment.origins.append(origin)
                segment.released_by.append(number)
                yield frame
        number += 1
    segment.first_answer = min(answered, default=None)
    silent = sorted(set(range(segment.first, segment.stop)) - answered - survey.no_picture)
    skipped = (one for one in silent if _was_skipped(survey, one, answered))
    segment.stop = next(skipped, segment.stop)
    segment.silent = [one for one in silent if one < segment.stop and one not in survey.hidden]
    if segment.stop < count:
        _drop_doubtful_frames(survey, segment)


def whole_frames(path: Path, threads: int = 1) -> Iterator[tuple[av.VideoFrame, dict[str, str]]]:
    """Every frame, with the file's tags. Raises on any damage: a clip is whole or it fails."""
    survey = survey_of(path)
    segment = Segment(0, len(survey.packets))
    if survey.decoder.codec.canonical_name in _NOTICING:
        threads = 1  # with more, they miss some
    survey.decoder.thread_count, survey.decoder.thread_type = threads, ThreadType.AUTO
    if not survey.has_its_start:
        raise lost_start(path)
    if not survey.damaged and len(survey.packets):
        with closing(PacketReader(path, survey.packets)) as packets:
            for frame in decoded(survey, segment, survey.decoder, packets):
                if segment.stop == len(survey.packets):
                    yield frame, survey.tags
    if (stop := min(survey.damaged, default=segment.stop)) < len(survey.packets):
        raise FramegaugeError(f"{path} is damaged or cut off, at about frame {stop}.")
    if not segment.origins:
        raise no_frames(path)


def no_frames(path: Path) -> FramegaugeError:
    return FramegaugeError(f"{path} has no frame that can be decoded; it is damaged or cut off.")


def lost_start(path: Path) -> FramegaugeError:
    return FramegaugeError(
        f"{path} is damaged at its start, so none of its frames can be numbered. Copy it again, "
        "or keep what is left, under new numbers, by remuxing it (ffmpeg -i IN -c copy OUT)."
    )


def _is_before_start(survey: Survey, segment: Segment, number: int) -> bool:
    """A recording may begin inside a GOP, or with one that refers to the GOP before."""
    keys = survey.packets.keys
    after = bisect_left(keys, segment.first)
    if after == len(keys) or number < keys[after]:
        return True
    return number < len(survey.packets) and is_shown_before(survey, number, keys[after])


def is_shown_before(survey: Survey, one: int, other: int) -> bool:
    """False where the container does not tell."""
    time, other_time = survey.shown_seconds(one), survey.shown_seconds(other)
    return time is not None and other_time is not None and time < other_time


def _was_skipped(survey: Survey, number: int, answered: set[int]) -> bool:
    """The decoders of AV1 and HEVC pass over some damaged packets without an error."""
    codec, keys = survey.decoder.codec.canonical_name, survey.packets.keys
    after = bisect_right(keys, number)
    if codec not in ("av1", "hevc") or not after:
        return False
    if keys[after - 1] not in answered:
        return keys[after - 1] == number
    # Where HEVC streams were joined, the frames on either side of the keyframe are left out.
    gop = range(keys[after - 1], keys[after] if after < len(keys) else len(survey.packets))
    return codec == "av1" or (
        is_shown_before(survey, gop[0], number)
        and any(one in answered and is_shown_before(survey, number, one) for one in gop)
    )


def _drop_doubtful_frames(survey: Survey, segment: Segment) -> None:
    """Those that may refer to a damaged picture, or that a lost one would have come before."""
    keys = survey.packets.keys
    last_key = keys[after - 1] if (after := bisect_right(keys, segment.stop)) else 0
    if survey.decoder.codec.canonical_name == "mpeg4":  # which may pack two frames in a packet
        last_key = 0
    for place, origin in enumerate(segment.origins):
        is_late = segment.released_by[place] >= segment.stop
        if origin >= segment.stop or (is_late and origin >= last_key):
            del segment.origins[place:], segment.released_by[place:]
            return

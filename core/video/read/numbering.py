"""Gives the frames after damage the numbers that they had before it, where the file can tell."""

from bisect import bisect_left
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from .sequential import Segment, is_shown_before
from .survey import Survey

_OFF_BEAT = 0.25  # of a frame's duration


class Numbering(NamedTuple):
    firsts: dict[int, int]  # the first frame of each segment that has a place, by its first packet
    frames: int  # with the lost ones
    unplaced_from: int | None = None  # from this frame on, nothing tells what was lost


def number_segments(survey: Survey, segments: list[Segment]) -> Numbering:
    """By counting packets where none is missing, and else by time where the rate is constant."""
    sound, total = [one for one in segments if one.origins], len(survey.packets)
    shown_before = [0, *accumulate(number not in survey.hidden for number in range(total))]
    is_one_to_one = all(len(one.silent) == _leading(survey, one) for one in sound)
    period = _period(survey, sound)
    start = _start(survey, segments[0])
    if segments[0].origins:
        unseen = _leading(survey, segments[0])
    else:
        early = (is_shown_before(survey, one, start) for one in _visible(survey, start))
        unseen = shown_before[start] + sum(early)

    firsts: dict[int, int] = {}
    # The last frame that has a number: that, its time, and how many packets are behind it.
    last, last_seconds, behind = -1, survey.shown_seconds(start), unseen
    unplaced_from = None
    for segment in sound:
        skipped = shown_before[segment.first] + _leading(survey, segment)
        least = last + 1 + (skipped - behind if is_one_to_one else 0)
        first: int | None = None
        if segment is segments[0]:
            first = 0
        elif is_one_to_one and segment.first < survey.counted:
            first = skipped - unseen
        elif beats := _beats(last_seconds, survey.shown_seconds(segment.origins[0]), period):
            first = max(last, 0) + beats
        # Only in a counting container is every packet sure to be a frame.
        if first is None or first < (least if survey.counted else last + 1):
            unplaced_from = last + 1
            break
        firsts[segment.first] = first
        last, behind = first + len(segment.origins) - 1, skipped + len(segment.origins)
        last_seconds = survey.shown_seconds(segment.origins[-1])

    if sound and sound[-1].stop == total and unplaced_from is None:
        return Numbering(firsts, last + 1)
    left = shown_before[-1] - behind
    if not survey.is_complete and unplaced_from is None and period:
        times = [time for time in survey.seconds[sound[-1].stop :] if time is not None]
        times += [survey.end_seconds - period] if survey.end_seconds else []
        beats = _beats(last_seconds, max(times, default=None), period) or 0
        left = max(left, beats if beats < 100 * total else 0)  # a damaged time may say anything
    return Numbering(firsts, last + 1 + left, unplaced_from)


def _visible(survey: Survey, first: int) -> list[int]:
    return [one for one in range(first, len(survey.packets)) if one not in survey.hidden]


def _start(survey: Survey, segment: Segment) -> int:
    """The packet from which the file would have shown frames."""
    keys = [0] if survey.starts_on_lost_key else survey.packets.keys[:1]
    return min([*keys, *([] if segment.first_answer is None else [segment.first_answer])] or [0])


def _leading(survey: Survey, segment: Segment) -> int:
    """How many of its silent packets belong before its first frame, as in an open GOP."""
    first, *others = sorted(segment.origins)
    after = bisect_left(segment.silent, first)
    following = segment.silent[after : bisect_left(segment.silent, min(others, default=1 << 62))]
    return after + sum(not is_shown_before(survey, segment.origins[0], one) for one in following)


def _period(survey: Survey, segments: list[Segment]) -> float | None:
    """The time from one frame to the next, if that never changes."""
    steps = np.concatenate(
        [[]]
        + [
            np.diff(np.array([survey.shown_seconds(packet) for packet in one.origins], float))
            for one in segments
        ]
    )
    if len(steps) < 2 or not steps.min() > 0:  # which a missing time also fails
        return None
    # Times are rounded to the container's clock, and may have come through a coarser one.
    rounding = min(max(survey.tick_seconds, 0.001) * 1.01, 2 * _OFF_BEAT * steps.min())
    return float(steps.mean()) if np.ptp(steps) <= rounding else None


def _beats(earlier: float | None, later: float | None, period: float | None) -> int | None:
    if earlier is None or later is None or period is None:
        return None
    beats = (later - earlier) / period
    return round(beats) if beats > 0 and abs(beats - round(beats)) < _OFF_BEAT else None

"""A row's picture in a video is the frame that is shown at the row's time, as in LeRobot."""

from fractions import Fraction
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ...base.errors import FramegaugeError
from ...base.text import counted
from ...video.depth import CODES, WHOLE, DepthReader
from ...video.read.reader import VideoReader
from .layout import Camera
from .rows import RowTimes

TOLERANCE_SECONDS = 1e-4  # LeRobot's default `tolerance_s`
_ROUNDING_SECONDS = 1e-3  # of Matroska's times, and of float32 over hours
NO_FRAME = -1


class Match(NamedTuple):
    frames: np.ndarray  # each row's number in the video, or NO_FRAME
    problem: str | None = None  # why some have none
    note: str | None = None


class _Timeline:
    """When a video's frames are shown. It is worked out once, for all the episodes in the file."""

    def __init__(self, video: VideoReader, fps: Fraction) -> None:
        shown = _shown_seconds(video, fps)
        self.frames, self.first, self.last = len(shown), float(shown[0]), float(shown[-1])
        self.steady_rate = _steady_rate(video, shown)
        self._step = (self.last - self.first) / max(1, self.frames - 1) or 1
        # Even times need no table, which each worker would hold for every file.
        is_even = np.abs(self.first + self._step * np.arange(self.frames) - shown).max() < 1e-9
        self._table = None if is_even else shown

    def seconds(self, frames: np.ndarray) -> np.ndarray:
        return self.first + self._step * frames if self._table is None else self._table.take(frames)

    def nearest(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each time the nearest frame, and how far off it is."""
        if self._table is None:
            later = np.ceil((wanted - self.first) / self._step).clip(0, self.frames - 1).astype(int)
        else:
            later = np.searchsorted(self._table, wanted).clip(0, self.frames - 1)
        earlier = (later - 1).clip(0)
        halfway = (self.seconds(earlier) + self.seconds(later)) / 2
        frames = np.where(wanted <= halfway, earlier, later)
        return frames, np.abs(self.seconds(frames) - wanted)


_timelines: WeakKeyDictionary[VideoReader, _Timeline] = WeakKeyDictionary()


def open_video(path: Path, camera: Camera, size: tuple[int, int] | None = None) -> VideoReader:
    depth = camera.depth
    video = DepthReader(path, depth, size=size) if depth else VideoReader(path, size=size)
    if camera.is_flagged and not camera.depth and video.facts.pix_fmt in (CODES, WHOLE):
        raise FramegaugeError(f"{path} is depth, unlike the other videos of {camera.key}.")
    return video


def matched(
    video: VideoReader, episode: int, rows: RowTimes, start: float | None, fps: Fraction
) -> Match:
    """`start` is where the episode begins in a shared video; None in a video of its own."""
    if video not in _timelines:
        _timelines[video] = _Timeline(video, fps)
    timeline, wanted = _timelines[video], rows.seconds + (start or 0)
    rate, count, own_rate = float(fps), timeline.frames, timeline.steady_rate
    if start is None and _counts_from_one(rows, timeline, rate):
        return Match(
            np.arange(count),
            note="Timestamps start at 1/fps and end one frame past the video, as in NVIDIA's GR00T "
            "data. Each row gets the frame of its own number; LeRobot's loader gives it the next "
            "one, and fails on the last row.",
        )
    frames, gaps = timeline.nearest(wanted)
    is_within = (timeline.first <= wanted) & (wanted <= timeline.last)
    is_off_grid, notes = bool((gaps[is_within] > _ROUNDING_SECONDS).any()), []
    if own_rate and abs(own_rate / rate - 1) > 1e-4:
        remark = f"{video.path} runs at {own_rate:.5g} frames a second, but the dataset at {rate:g}"
        first, lag = timeline.nearest(np.array([start or 0]))
        origin = first[0] if lag[0] <= _ROUNDING_SECONDS else (start or 0) * rate
        has_drifted = (frames != np.rint(origin + rows.seconds * rate)).any()
        # Dropping rows makes them sparser than the rate says, never denser.
        is_denser = len(wanted) > 1 and np.median(np.abs(np.diff(wanted))) * rate < 0.75
        if is_denser or (has_drifted and (is_off_grid or gaps.max() > 0.5 / rate)):
            problem = f"{remark}, so its frames cannot be matched to the rows."
            return Match(np.full(len(wanted), NO_FRAME), problem)
        notes.append(f"{remark}.")
    elif own_rate and is_off_grid and start is None and _is_by_the_clock(rows, frames, count):
        return Match(
            np.arange(count),
            note=f"The timestamps of episode {episode} stray from its video's, so LeRobot's loader "
            "fails on it. It has a frame for each row, and they are paired in order.",
        )
    is_found = gaps <= 0.5 / rate
    if (worst := gaps.max(where=is_found, initial=0)) > TOLERANCE_SECONDS:
        notes.append(
            f"Rows of episode {episode} lie up to {1000 * worst:.2g} ms from the nearest frame, "
            "which they get. LeRobot's loader needs a tolerance_s of as much."
        )
    if len(np.unique(frames[is_found])) < is_found.sum():
        notes.append(f"By their timestamps, rows of episode {episode} share a picture.")
    frames[~is_found], note = NO_FRAME, " ".join(notes) or None
    if is_found.all():
        return Match(frames, None, note)
    row = int(is_found.argmin())
    if wanted[row] > timeline.last:
        needed = count + round((wanted.max() - timeline.last) * (own_rate or rate))
        cause = f"has {counted(count, 'frame')}, and episode {episode} needs {needed:,}"
    else:
        cause = f"starts late or has gaps in time, within episode {episode}"
    problem = f"{video.path} {cause}: row {row}, at {wanted[row]:.3f} s, has no frame."
    return Match(frames, problem, note)


def _is_by_the_clock(rows: RowTimes, nearest: np.ndarray, count: int) -> bool:
    """A row for each frame, stamped by a recorder that did not keep its rate."""
    is_whole = len(nearest) == count and not rows.first_frame_index
    return is_whole and bool((np.diff(rows.seconds) > 0).all() and (nearest != range(count)).any())


def _shown_seconds(video: VideoReader, fps: Fraction) -> np.ndarray:
    if (seconds := video.frame_seconds) is not None:
        return np.array(seconds)
    rate = float(video.fps or fps)
    if abs((video.facts.duration_seconds or 0) * rate - len(video)) >= 1.01:
        raise FramegaugeError(
            f"{video.path} has no times to trust, and its {counted(len(video), 'frame')} do not "
            "fill its duration, so they cannot be matched to the rows."
        )
    return np.arange(len(video)) / rate


def _steady_rate(video: VideoReader, shown: np.ndarray) -> float | None:
    """None where the frames come unevenly."""
    if len(shown) < 2 or not video.fps:
        return None
    steps = (shown - shown[0]) * float(video.fps)
    return float(video.fps) if np.abs(steps - np.arange(len(shown))).max() < 0.25 else None


def _counts_from_one(rows: RowTimes, timeline: _Timeline, rate: float) -> bool:
    """A row for each frame, stamped with the time at which that frame ends."""
    if rows.first_frame_index or len(rows.seconds) != timeline.frames:
        return False
    shown = timeline.seconds(np.arange(timeline.frames))
    return bool(np.abs((rows.seconds - shown) * rate - 1).max() < 0.25)

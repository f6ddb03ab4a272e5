"""The probe's own sample: short runs of frames, from episodes across the whole source."""

import math
from typing import NamedTuple

import numpy as np

from ....base.frames import Pixels
from ....metrics.sampling import evenly
from ....sources.episodes import EpisodeSource
from ....sources.hub_location import commit_in

_MOST_EPISODES = 60
_LEAST_DOWNLOADS = 8  # of a camera's files, for a dataset on the hub
_RUN = 12  # frames in a row, so that the encoder sees real motion
_STRIDE = 3  # neighbours teach little more than one of them
_FRAMES, _LARGE_FRAMES = 1700, 900  # that the probe learns from
_JITTER = 0.2
_SMALL_PIXELS, _MOST_PIXELS = 128 * 128, 224 * 224


class Sample(NamedTuple):
    runs: list[range]  # the frames that are encoded, by their numbers in the source
    places: np.ndarray  # of those that the probe sees, among them
    jitter: np.ndarray  # [places, 2]: factors of brightness and contrast

    @classmethod
    def of(cls, runs: list[range], seed: int) -> "Sample":
        """Any one of each few: a fixed step could fall on the keyframes, or always miss them."""
        firsts = np.arange(0, (count := sum(map(len, runs))), _STRIDE)
        random = np.random.default_rng(seed)
        places = firsts + random.integers(_STRIDE, size=len(firsts))
        places = places[places < count]
        return cls(runs, places, random.uniform(1 - _JITTER, 1 + _JITTER, (len(places), 2)))

    def jittered(self, number: int, frame: Pixels) -> Pixels:
        """As policies are trained, and alike in every encoding.

        Without it, a shift of all colours by a level or two would count as great harm.
        """
        (brightness, contrast), mean = self.jitter[number], frame.mean()
        levels = brightness * (mean + contrast * (np.arange(256) - mean))
        return np.take(levels.clip(0, 255).round().astype(np.uint8), frame)

    @property
    def frames(self) -> list[int]:
        return [frame for run in self.runs for frame in run]


def probe_wh(source_wh: tuple[int, int], train_wh: tuple[int, int] | None) -> tuple[int, int]:
    """The training size; without one, no larger than most policies are fed."""
    scale = min(1, math.sqrt(_MOST_PIXELS / math.prod(source_wh)))
    width, height = (max(1, round(side * scale)) for side in source_wh)
    return train_wh or (width, height)


def runs_by_episode(source: EpisodeSource, seen_wh: tuple[int, int]) -> dict[int, list[range]]:
    episodes = evenly(_at_hand(source), _MOST_EPISODES, at=0.5)
    budget = _STRIDE * (_FRAMES if math.prod(seen_wh) <= _SMALL_PIXELS else _LARGE_FRAMES)
    share, found = budget / sum(map(len, episodes)), {}
    # Each begins elsewhere, or a few runs would catch the same moments of the task in all.
    for frames, at in zip(episodes, np.random.default_rng(0).random(len(episodes)), strict=True):
        runs = [frames[first : first + _RUN] for first in range(0, len(frames), _RUN)]
        found[source.episode_of(frames[0])[0]] = evenly(runs, max(1, round(share * len(runs))), at)
    return found


def _at_hand(source: EpisodeSource) -> list[range]:
    """On the hub, the episodes of only so many files as it takes."""
    episodes = source.episode_frames()
    if not commit_in(source.spec.location):
        return episodes
    clips = source.clips()
    needed = math.ceil(_MOST_EPISODES * len(clips) / len(episodes))
    chosen = evenly(clips, max(_LEAST_DOWNLOADS, needed), at=0.5)
    return [frames for frames in episodes if any(frames[0] in clip for clip in chosen)]

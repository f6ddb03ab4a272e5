"""Which frames stand for a long source, and how far a mean over them can be trusted."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import pairwise

import numpy as np

_WINDOW, _LONGEST_WINDOW = 40, 300  # frames; a window is whole GOPs
_LEAST_WINDOWS = 6
_STANDARD_ERRORS = 2
MOST_FRAMES = 9600  # of each camera


def windows_in(
    clips: list[range], gop: int | None, frames: int, seed: int, restarts: Collection[int] = ()
) -> list[list[range]]:
    """By clip, about that many frames: a window at random from each of some equal stretches.

    Windows begin where the whole clip will have a keyframe. Its GOPs begin anew at the `restarts`.
    """
    gop = min(gop or _LONGEST_WINDOW, _LONGEST_WINDOW)
    length = gop * math.ceil(_WINDOW / gop)
    blocks = [
        (number, range(first, min(first + length, stop)))
        for number, clip in enumerate(clips)
        for start, stop in pairwise([clip.start, *_within(clip, restarts), clip.stop])
        for first in range(start, stop, length)
    ]
    count = max(_LEAST_WINDOWS, math.ceil(len(blocks) * frames / sum(map(len, clips))))
    random, chosen = np.random.default_rng(seed), defaultdict(list)
    for places in np.array_split(np.arange(len(blocks)), min(count, len(blocks))):
        number, window = blocks[random.choice(places)]
        chosen[number].append(window)
    return list(chosen.values())


def _within(clip: range, frames: Collection[int]) -> list[int]:
    return [frame for frame in clip[1:] if frame in frames] if frames else []


def margin_of_error(means: Sequence[float], share: float) -> float:
    """Of the mean of the windows' `means`, where they cover that `share` of the source."""
    # Each stretch gave one window, so it is neighbours that tell how much windows vary.
    variance = np.mean(np.diff(means) ** 2) / 2 if len(means) > 1 else 0
    return _STANDARD_ERRORS * math.sqrt((1 - share) * variance / len(means))


def answers_to_show(share: float) -> float:
    """With so many, the interval of a share can clear it although two answers change.

    Wilson's lower end is n / (n + 1.96²) where all n are kept; this is twice that n.
    """
    return 2 * 1.96**2 * share / (1 - share) if share < 1 else math.inf


def frames_for(shrinking: float, sampled: int, total: int) -> int:
    """How many make the margin of error that many times smaller."""
    return math.ceil(1 / (1 / total + (1 / sampled - 1 / total) / shrinking**2))

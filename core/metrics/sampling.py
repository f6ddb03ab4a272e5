"""Which few of many to measure."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")


def evenly(items: Sequence[Item], most: int, at: float = 0.0) -> list[Item]:
    """One from each of `most` equal stretches: its first, or with `at` 0.5 its middle one."""
    count = min(most, len(items))
    return [items[int((turn + at) * len(items) // count)] for turn in range(count)]


def odd_and_even(frames: Sequence[int]) -> list[int]:
    """Moved on by one where need be, to alternate: at GOP 2 the even frames are all keyframes."""
    return [frame + (frame + turn) % 2 for turn, frame in enumerate(frames)]


def first_to_last(frames: Sequence[int], most: int | None) -> list[int]:
    """Evenly spaced frames that include both ends, odd and even in turn where there is room."""
    if most is None or len(frames) <= most:
        return list(frames)
    places = np.linspace(0, len(frames) - 1, most).round().astype(int).tolist()
    if len(frames) > 2 * most:
        places = odd_and_even(places)
    return [frames[min(place, len(frames) - 1)] for place in places]

"""Access patterns: which frames a training sample asks for."""

import numpy as np

from ..base.errors import FramegaugeError

SEQUENTIAL = "sequential"
FIXED_PATTERNS = {
    "1_frame": (0,),
    "2_frames": (-1, 0),
    "2_frames_4_space": (-4, 0),
    "6_frames": (-5, -4, -3, -2, -1, 0),
}
PATTERNS = (*FIXED_PATTERNS, SEQUENTIAL)
SEQUENTIAL_FRAMES = 10  # per request, so that each is a fair mix of frame types
_MOST_OFFSETS = 64


def pattern_named(text: str) -> str:
    """A pattern's name, or the user's own offsets in the form -8:-4:0."""
    name = text.strip().lower().replace("−", "-")
    return name if name in PATTERNS else ":".join(map(str, offsets_of(name)))


def offsets_of(pattern: str) -> tuple[int, ...]:
    if pattern in FIXED_PATTERNS:
        return FIXED_PATTERNS[pattern]
    try:
        offsets = sorted({int(part) for part in pattern.split(":")})
    except ValueError:
        offsets = []
    if not 1 < len(offsets) <= _MOST_OFFSETS or max(map(abs, offsets)) > 10**6:
        raise FramegaugeError(
            f"There is no pattern {pattern!r}. Choose from {', '.join(PATTERNS)}, "
            f"or give 2 to {_MOST_OFFSETS} frame offsets joined by colons, such as -8:-4:0."
        )
    return tuple(offsets)


def fits(pattern: str, frames: int) -> bool:
    return pattern == SEQUENTIAL or int(np.ptp(offsets_of(pattern))) < frames


def requests(pattern: str, frames: int, count: int, seed: int) -> list[list[int]]:
    """`count` requests. A clip too short for the pattern delivers the frames that it has."""
    if pattern == SEQUENTIAL:
        starts = range(0, frames, SEQUENTIAL_FRAMES)
        firsts = [starts[number % len(starts)] for number in range(count)]
        return [list(range(first, min(first + SEQUENTIAL_FRAMES, frames))) for first in firsts]
    offsets = np.array(offsets_of(pattern))
    offsets -= offsets[-1]
    anchors = np.arange(min(-offsets[0], frames - 1), frames)
    # Odd and even frames in turn. At GOP 2 they cost very differently, and the median would
    # otherwise be that of whichever half the seed favoured.
    random = np.random.default_rng(seed)
    halves = [random.permutation(half) for half in (anchors[::2], anchors[1::2]) if len(half)]
    chosen = np.stack([np.resize(half, count) for half in halves], axis=1).ravel()[:count]
    return [np.unique(np.maximum(anchor + offsets, 0)).tolist() for anchor in chosen]

"""Interleaved timing, and what can honestly be said of the samples."""

import gc
import math
import random
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

Key = TypeVar("Key", bound=Hashable)

_RESAMPLES = 2000


class Ratio(NamedTuple):
    """A ratio and its 95% interval."""

    value: float
    low: float
    high: float


def interleaved_ms(
    contenders: Mapping[Key, Callable[[int], object]], rounds: int, seed: int = 0
) -> dict[Key, list[float]]:
    """Call each contender with each round's number, in an order shuffled anew every round.

    Drift in the machine's speed then hits all alike, and none always inherits a warm cache.
    """
    order, shuffler = list(contenders), random.Random(seed)
    samples: dict[Key, list[float]] = {key: [] for key in order}
    collecting = gc.isenabled()
    gc.disable()
    try:
        for number in range(rounds):
            shuffler.shuffle(order)
            for key in order:
                call = contenders[key]
                start = time.perf_counter()
                call(number)
                samples[key].append(1000 * (time.perf_counter() - start))
    finally:
        if collecting:
            gc.enable()
    return samples


def ratio(
    numerator: ArrayLike,
    denominator: ArrayLike,
    statistic: Callable[..., np.ndarray] = np.median,
) -> Ratio:
    """The ratio of a statistic of two interleaved series, bootstrapped over their rounds."""
    top, bottom = np.asarray(numerator, float), np.asarray(denominator, float)
    rounds = np.random.default_rng(0).integers(len(top), size=(_RESAMPLES, len(top)))
    resampled = statistic(top[rounds], axis=1) / statistic(bottom[rounds], axis=1)
    low, high = np.percentile(resampled, [2.5, 97.5])
    value = float(statistic(top) / statistic(bottom))
    return Ratio(value, min(float(low), value), max(float(high), value))


def median_interval(samples: Sequence[float]) -> tuple[float, float]:
    """A 95% interval of the median, from the ranks alone."""
    ordered = sorted(samples)
    rank = max(0, math.floor(len(ordered) / 2 - 0.98 * math.sqrt(len(ordered))) - 1)
    return ordered[rank], ordered[-1 - rank]

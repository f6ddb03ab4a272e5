"""Interleaved timing, and what can honestly be said of the samples."""

import gc
import itertools
import random
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .intervals import LEAST_SAMPLES, Ratio, widened

Key = TypeVar("Key", bound=Hashable)

_RESAMPLES = 2000


class Laps:
    """Milliseconds by stage. Each mark ends a stretch of that stage."""

    def __init__(self, *stages: str) -> None:
        self.ms = dict.fromkeys(stages, 0.0)
        self._last = time.perf_counter()

    def mark(self, stage: str) -> None:
        now = time.perf_counter()
        self.ms[stage] = self.ms.get(stage, 0.0) + 1000 * (now - self._last)
        self._last = now


def timed_rounds(
    calls: Mapping[Key, Callable[[int], object]],
    seed: int = 0,
    *,
    runs: Callable[[Key], int] = lambda key: 1,
    before: Callable[[Key, int], object] | None = None,
) -> Iterator[dict[Key, list[float]]]:
    """The milliseconds of each round, in which the calls take turns in a new random order.

    Drift in the machine's speed then hits all alike, and none always inherits a warm cache. A turn
    is an untimed `before`, then `runs` timed calls with the round's number. It ends when a round
    would be empty.
    """
    order, shuffler = list(calls), random.Random(seed)
    for number in itertools.count():
        shuffler.shuffle(order)
        if not (turns := {key: count for key in order if (count := runs(key))}):
            return
        samples: dict[Key, list[float]] = {key: [] for key in turns}
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            for key, count in turns.items():
                call = calls[key]
                if before:
                    before(key, number)
                for _ in range(count):
                    start = time.perf_counter()
                    call(number)
                    samples[key].append(1000 * (time.perf_counter() - start))
        finally:
            if was_collecting:
                gc.enable()
        yield samples


def interleaved_ms(
    calls: Mapping[Key, Callable[[int], object]], rounds: int, seed: int = 0
) -> dict[Key, list[float]]:
    """So many rounds, of one run each."""
    timed = list(itertools.islice(timed_rounds(calls, seed), rounds))
    return {key: [one[key][0] for one in timed] for key in calls}


def trimmed_mean(samples: ArrayLike, axis: int = -1) -> np.ndarray:
    """Without the quickest and the slowest twentieth, where stalls of the machine end up."""
    ordered = np.sort(samples, axis)
    count = ordered.shape[axis]
    return np.asarray(ordered.take(range(count // 20, count - count // 20), axis).mean(axis))


def ratio(
    numerator: ArrayLike, denominator: ArrayLike, statistic: Callable[..., np.ndarray] = np.median
) -> Ratio:
    """The ratio of a statistic of two interleaved series, bootstrapped over their rounds."""
    top, bottom = np.asarray(numerator, float), np.asarray(denominator, float)
    value = float(statistic(top) / statistic(bottom))
    if len(top) < LEAST_SAMPLES:
        return Ratio.unknown(value)
    rounds = np.random.default_rng(0).integers(len(top), size=(_RESAMPLES, len(top)))
    resampled = statistic(top[rounds], axis=1) / statistic(bottom[rounds], axis=1)
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    return Ratio(value, *widened(min(low, value), max(high, value), (top / bottom).tolist()))

"""Statistics of numbers and of pictures, as LeRobot 0.7 defines them."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from ...base import progress
from ...base.steps import Record

PERCENTS = (1, 10, 50, 90, 99)
NAMES = ("min", "max", "mean", "std", "count", *(f"q{percent:02d}" for percent in PERCENTS))

# By name, a value for each channel in the pixels' own levels. `count` is the number of frames.
Levels = dict[str, list[float]]


def of_numbers(rows: np.ndarray) -> Record:
    """For each column, of its finite values. A column without any has NaN."""
    values = rows.astype(float)
    if (is_finite := np.isfinite(values)).all():
        found = _summary(values)
    else:
        columns = (one[kept] for one, kept in zip(values.T, is_finite.T, strict=True))
        found = np.transpose([_summary(one if len(one) else np.array([np.nan])) for one in columns])
    least, most, mean, deviation, *quantiles = found.tolist()
    return dict(zip(NAMES, (least, most, mean, deviation, [len(rows)], *quantiles), strict=True))


def _summary(values: np.ndarray) -> np.ndarray:
    moments = values.min(axis=0), values.max(axis=0), values.mean(axis=0), values.std(axis=0)
    return np.array([*moments, *np.percentile(values, PERCENTS, axis=0)])


def _sample_size(frames: int) -> int:
    return int(np.clip(int(frames**0.75), min(100, frames), 10_000))


def sampled(frames: np.ndarray) -> list[int]:
    """Those of an episode's frames that LeRobot looks at."""
    places = np.linspace(0, len(frames) - 1, _sample_size(len(frames))).round().astype(int)
    return list(map(int, frames[places]))


def histograms_of(read: Callable[[int], np.ndarray], frames: np.ndarray) -> np.ndarray:
    """Of one episode."""
    return reduce(np.add, map(histograms_in, map(read, sampled(frames))))


def weighted(histograms: np.ndarray, frames: int) -> np.ndarray:
    """As if all of the episode's frames were counted, so that those of episodes add up."""
    return np.asarray(histograms * (frames / _sample_size(frames)))


def levels_in(histograms: np.ndarray, frames: int) -> Levels:
    below = histograms.cumsum(axis=1)
    values, shares = np.arange(histograms.shape[1]), histograms / below[:, -1:]
    mean = shares @ values
    found = {
        "min": (below > 0).argmax(axis=1),
        "max": below.argmax(axis=1),
        "mean": mean,
        "std": np.sqrt((shares * (values - mean[:, None]) ** 2).sum(axis=1)),
        "count": np.array([frames]),
        **{f"q{n:02d}": (100 * below >= n * below[:, -1:]).argmax(axis=1) for n in PERCENTS},
    }
    return {name: value.tolist() for name, value in found.items()}


def histograms_in(pixels: np.ndarray) -> np.ndarray:
    """Of each channel. In a large frame, LeRobot looks at only some pixels."""
    progress.advance()
    step = long // 150 if (long := max(pixels.shape[:2])) >= 300 else 1
    channels = np.atleast_3d(pixels[::step, ::step]).transpose(2, 0, 1)
    size = np.iinfo(pixels.dtype).max + 1
    return np.stack([np.bincount(one.ravel(), minlength=size) for one in channels])


def of_colour(levels: Levels) -> Record:
    """From 0 to 1, in the shape [3, 1, 1]."""
    return {
        name: values if name == "count" else [[[value / 255]] for value in values]
        for name, values in levels.items()
    }

"""A resized camera's statistics, as LeRobot 0.7 defines them, from the frames that are stored."""

import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from ...base import progress
from ...base.errors import FramegaugeError, reason
from ...base.steps import Record
from ...base.tables import read_json, read_text
from ...sources.lerobot.layout import Camera
from ..runner.rows import ClipRow

WHOLE, BY_EPISODE = "meta/stats.json", "meta/episodes_stats.jsonl"
_PERCENTS = (1, 10, 50, 90, 99)
_FARTHEST_METRES = 66  # that 16 bits of millimetres hold

# By name, a value for each channel in the pixels' own levels. `count` is the number of frames.
Levels = dict[str, list[float]]


def levels_of(read: Callable[[int], np.ndarray], frames: np.ndarray) -> Levels:
    """Of one episode. LeRobot looks at some of its frames, and in large ones at some pixels."""
    count = np.clip(int(len(frames) ** 0.75), min(100, len(frames)), 10_000)
    sample = frames[np.linspace(0, len(frames) - 1, count).round().astype(int)]
    histograms = reduce(np.add, map(_histograms, map(read, sample.tolist())))
    values, shares = np.arange(histograms.shape[1]), histograms / histograms[0].sum()
    mean, below = shares @ values, histograms.cumsum(axis=1)
    found = {
        "min": (below > 0).argmax(axis=1),
        "max": below.argmax(axis=1),
        "mean": mean,
        "std": np.sqrt((shares * (values - mean[:, None]) ** 2).sum(axis=1)),
        "count": np.array([len(frames)]),
        **{f"q{n:02d}": (100 * below >= n * below[0, -1]).argmax(axis=1) for n in _PERCENTS},
    }
    return {name: value.tolist() for name, value in found.items()}


def _histograms(pixels: np.ndarray) -> np.ndarray:
    progress.advance()
    step = long // 150 if (long := max(pixels.shape[:2])) >= 300 else 1
    channels = np.atleast_3d(pixels[::step, ::step]).transpose(2, 0, 1)
    size = np.iinfo(pixels.dtype).max + 1
    return np.stack([np.bincount(one.ravel(), minlength=size) for one in channels])


def _together(episodes: list[Levels]) -> Levels:
    """LeRobot's quantiles of a dataset are the outermost of its episodes'."""
    stacked = {name: np.array([one[name] for one in episodes]) for name in episodes[0]}
    weights = stacked["count"][:, 0]
    mean = np.average(stacked["mean"], axis=0, weights=weights)
    spread = stacked["std"] ** 2 + (stacked["mean"] - mean) ** 2
    found = {
        "min": stacked["min"].min(axis=0),
        "max": stacked["max"].max(axis=0),
        "mean": mean,
        "std": np.sqrt(np.average(spread, axis=0, weights=weights)),
        "count": stacked["count"].sum(axis=0),
    }
    for percent in _PERCENTS:
        name = f"q{percent:02d}"
        found[name] = stacked[name].min(axis=0) if percent <= 50 else stacked[name].max(axis=0)
    return {name: value.tolist() for name, value in found.items()}


def unit_of(camera: Camera, root: Path) -> int:
    """The level that its statistics call 1: white for colour, and for depth the recorded unit."""
    if not camera.depth:
        return 255
    if unit := camera.info.get("depth_unit"):
        return 1000 if unit == "m" else 1
    with suppress(FramegaugeError, LookupError, TypeError, ValueError):  # then their size tells
        return 1000 if np.max(read_json(root / WHOLE)[camera.key]["max"]) < _FARTHEST_METRES else 1
    return 1


class Statistics:
    """Puts what the job has measured in place of what a dataset states. It adds no entry."""

    def __init__(self, units: Mapping[str, float], rows: Iterable[ClipRow]) -> None:
        """`units` has `unit_of` each resized camera."""
        self.units = units
        self._levels: dict[str, dict[int | None, Levels]] = {key: {} for key in units}
        for row in rows:
            if row.camera and row.camera in units:
                for episode, levels in (row.levels or {}).items():
                    self._levels[row.camera][int(episode)] = levels
        for episodes in filter(None, self._levels.values()):
            episodes[None] = _together(list(episodes.values()))

    def value(self, camera: str, episode: int | None, name: str, stated: Any) -> Any:
        """In the shape of the `stated` one. Without an episode, that of the whole dataset."""
        levels = self._levels[camera].get(episode)
        if not levels or name not in levels or stated is None:
            return stated
        values = np.array(levels[name]) / self.units[camera] if name != "count" else levels[name]
        if len(values) in (1, np.size(stated)):
            return np.resize(values, np.shape(stated)).tolist()
        return np.reshape(values, (-1, 1, 1)).tolist()

    def renewed(self, stated: Record, episode: int | None) -> Record:
        return stated | {
            key: {name: self.value(key, episode, name, one) for name, one in stated[key].items()}
            for key in self.units
            if key in stated
        }

    def write(self, source: Path, path: Path) -> None:
        """`WHOLE` or `BY_EPISODE`, anew."""
        try:
            if source.suffix == ".json":
                text = json.dumps(self.renewed(json.loads(read_text(source)), None), indent=4)
            else:
                lines = map(json.loads, filter(str.strip, read_text(source).split("\n")))
                text = "".join(
                    json.dumps(one | {"stats": self.renewed(one["stats"], one["episode_index"])})
                    + "\n"
                    for one in lines
                )
        except (LookupError, AttributeError, TypeError, ValueError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else reason(error)
            raise FramegaugeError(f"{source} cannot be read: {cause}.") from error
        path.write_text(text, encoding="utf-8")

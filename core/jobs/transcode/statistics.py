"""A copied dataset's statistics, renewed for the cameras whose stored frames have changed."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...base.errors import FramegaugeError, reason
from ...base.steps import Record
from ...base.tables import read_json, read_text
from ...sources.lerobot.layout import Camera
from ...sources.lerobot.statistics import PERCENTS, Levels
from ..runner.rows import ClipRow

WHOLE, BY_EPISODE = "meta/stats.json", "meta/episodes_stats.jsonl"
_FARTHEST_METRES = 66  # that 16 bits of millimetres hold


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
    for percent in PERCENTS:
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

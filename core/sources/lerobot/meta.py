"""What training asks of a dataset's `meta`, under the names that LeRobot gives it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from ...base.steps import Record
from ...base.tables import read_text
from .. import hub
from .dataset import Dataset
from .layout import Layout

if TYPE_CHECKING:
    import pandas as pd

Stats = dict[str, dict[str, np.ndarray]]
MILLIMETRES = {"mm": 1, "m": 1000}  # in each unit of depth


class EpisodeTable:
    """A name gives a column, and an episode's number its row."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table
        self.column_names: list[str] = table.column_names

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, key: str | int) -> Any:
        if isinstance(key, str):
            return self._table[key].to_pylist()
        return self._table.slice(range(len(self))[key], 1).to_pylist()[0]

    def __iter__(self) -> Iterator[Record]:
        yield from self._table.to_pylist()

    def to_pandas(self) -> "pd.DataFrame":
        frame: pd.DataFrame = self._table.to_pandas()
        return frame


class Meta(ABC):
    """Of the whole dataset, with the cameras that are delivered and in their delivered size."""

    root: Path
    repo_id: str
    robot_type: str | None = None
    features: dict[str, Record]
    camera_keys: list[str]
    video_keys: list[str]
    image_keys: list[str]
    depth_keys: list[str]
    has_language_columns = False

    def __init__(self, lengths: Mapping[int, int]) -> None:
        self._lengths = lengths
        self.total_episodes, self.total_frames = len(lengths), sum(lengths.values())

    @property
    @abstractmethod
    def fps(self) -> float: ...

    @cached_property
    @abstractmethod
    def task_names(self) -> dict[int, str]: ...

    @cached_property
    @abstractmethod
    def stats(self) -> Stats | None: ...

    @abstractmethod
    def _listed_episodes(self) -> dict[int, Record]: ...

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {key: feature["shape"] for key, feature in self.features.items()}

    @property
    def names(self) -> dict[str, Any]:
        return {key: feature.get("names") for key, feature in self.features.items()}

    @property
    def total_tasks(self) -> int:
        return len(self.task_names)

    @property
    def tasks(self) -> "pd.DataFrame":
        import pandas as pd

        names = pd.Index(list(self.task_names.values()), name="task")
        return pd.DataFrame({"task_index": list(self.task_names)}, names)

    @cached_property
    def episodes(self) -> EpisodeTable:
        """Lengths and places are those of the rows. Samplers take a line's place for its number."""
        numbers, listed = range(max(self._lengths) + 1), self._listed_episodes()
        ends = dict(zip(self._lengths, accumulate(self._lengths.values()), strict=True))
        lines = []
        for number in numbers:
            length, end = self._lengths.get(number, 0), ends.get(number, 0)
            place = {"dataset_from_index": end - length, "dataset_to_index": end}
            lines.append(
                listed.get(number, {}) | {"episode_index": number, "length": length} | place
            )
        return EpisodeTable(pa.Table.from_struct_array(pa.array(lines)))


class StoredMeta(Meta):
    """From a LeRobot dataset's own files."""

    def __init__(
        self,
        dataset: Dataset,
        repo_id: str,
        cameras: Sequence[str],
        size_wh: tuple[int, int] | None,
        depth_unit: str,
        is_bgr: bool,
    ) -> None:
        self._layout = layout = dataset.layout
        super().__init__(dataset.lengths)
        self._depth_unit, self._is_bgr = depth_unit, is_bgr
        self.root, self.repo_id = layout.root, repo_id
        self.robot_type = layout.info.get("robot_type")
        self.camera_keys = [key for key in layout.cameras if key in cameras]
        self.video_keys = [key for key in self.camera_keys if layout.cameras[key].is_video]
        self.image_keys = [key for key in self.camera_keys if key not in self.video_keys]
        self.depth_keys = [key for key in self.camera_keys if layout.cameras[key].is_depth]
        with layout.reading("meta/info.json"):
            self.features = {
                key: delivered_feature(feature, size_wh if key in cameras else None)
                for key, feature in layout.info["features"].items()
                if key in cameras or key not in layout.cameras
            }
        self.has_language_columns = any(
            feature["dtype"] == "language" for feature in self.features.values()
        )

    @property
    def fps(self) -> float:
        rate: float = self._layout.info["fps"]
        return rate

    @cached_property
    def task_names(self) -> dict[int, str]:
        """By `task_index`, which in v3.0 LeRobot takes for a place in the table."""
        layout = self._layout
        if not layout.is_shared:
            lines = _lines(layout, "meta/tasks.jsonl", "task_index", "task")
            return {number: str(task) for number, task in sorted(lines)}
        import pandas as pd  # slow to import

        with layout.reading("meta/tasks.parquet") as path:
            table = pd.read_parquet(path)
            return dict(enumerate(map(str, table.get("task", table.index))))

    @cached_property
    def stats(self) -> Stats | None:
        """None if the dataset has none. Those of depth are in the unit that is delivered."""
        stats = _stored_stats(self._layout)
        if stats is None:
            return None
        for key in stats.keys() & self.depth_keys:
            unit = self._layout.cameras[key].info.get("depth_unit")
            if unit in MILLIMETRES and unit != self._depth_unit:
                factor = MILLIMETRES[unit] / MILLIMETRES[self._depth_unit]
                scaled = {name: one * factor for name, one in stats[key].items() if name != "count"}
                stats[key] |= scaled
        for key in stats.keys() & self.camera_keys if self._is_bgr else ():
            stats[key] = {name: one[::-1].copy() for name, one in stats[key].items()}
        left_out = self._layout.cameras.keys() - self.camera_keys
        return {key: one for key, one in stats.items() if key not in left_out}

    def _listed_episodes(self) -> dict[int, Record]:
        import pyarrow.parquet as pq  # slow to import

        layout, lines = self._layout, []
        if not layout.is_shared:
            return {line["episode_index"]: line for line in _records(layout, "meta/episodes.jsonl")}
        for name in layout.table_files:
            with layout.reading(name) as path, pq.ParquetFile(path) as table:
                columns = [one for one in table.schema_arrow.names if not one.startswith("stats/")]
                lines += table.read(columns).to_pylist()
        by_listing = dict(zip(map(id, layout.listing), lines, strict=True))
        return {number: by_listing[id(line)] for number, line in layout.episodes.items()}


def delivered_feature(stated: Record, size_wh: tuple[int, int] | None) -> Record:
    feature: Record = stated | {"shape": tuple(stated.get("shape") or (1,))}
    if size_wh is None:
        return feature
    (width, height), shape = size_wh, feature["shape"]
    names = feature.get("names") or ()
    is_planar = str(next(iter(names))).startswith("channel") if names else shape[0] <= 4 < shape[-1]
    feature["shape"] = (shape[0], height, width) if is_planar else (height, width, *shape[2:])
    if "video.height" in (feature.get("info") or {}):
        feature["info"] = feature["info"] | {"video.height": height, "video.width": width}
    return feature


def _records(layout: Layout, name: str) -> list[Record]:
    with layout.reading(name) as path:
        return [json.loads(line) for line in read_text(path).split("\n") if line.strip()]


def _lines(layout: Layout, name: str, *fields: str) -> list[tuple[Any, ...]]:
    records = _records(layout, name)
    with layout.reading(name):
        return [tuple(record[field] for field in fields) for record in records]


def _stored_stats(layout: Layout) -> Stats | None:
    whole, by_episode = "meta/stats.json", "meta/episodes_stats.jsonl"
    if layout.version == "v2.1" and hub.fetched(layout.root, by_episode).exists():
        episodes = [stats for (stats,) in _lines(layout, by_episode, "stats")]
        with layout.reading(by_episode):
            return {key: _pooled([one[key] for one in episodes]) for key in episodes[0]}
    if not hub.fetched(layout.root, whole).exists():
        return None
    with layout.reading(whole) as path:
        return {
            key: {name: np.atleast_1d(values) for name, values in stats.items()}
            for key, stats in json.loads(read_text(path)).items()
        }


def _pooled(episodes: list[Record]) -> dict[str, np.ndarray]:
    low, high, means, deviations, counts = (
        np.array([one[name] for one in episodes]) for name in ("min", "max", "mean", "std", "count")
    )
    mean = np.average(means, 0, counts.ravel())
    variance = np.average(deviations**2 + (means - mean) ** 2, 0, counts.ravel())
    ends = {"min": low.min(0), "max": high.max(0)}
    return ends | {"mean": mean, "std": np.sqrt(variance), "count": counts.sum(0)}

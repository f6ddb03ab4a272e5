"""The meta folder of a converted recording, from the files that were written."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...base.steps import Record
from ...sources.lerobot.layout import INFO
from ...sources.lerobot.statistics import NAMES, Levels, levels_in, of_colour, of_numbers
from ...sources.robot.as_lerobot import Episode, Schema, camera_feature
from ...video.encoding import Encoding
from ..runner.maker import Make
from ..runner.rows import ClipRow, of_each_camera
from .lerobot_info import VIDEO_PATHS, video_info, write_info
from .recording_data import DATA_PATH, write_tables
from .statistics import WHOLE

VIDEO_PATH = VIDEO_PATHS[True]
_CHUNK_FILES = _GROUP_EPISODES = 1000
_MOST_VALUES = 10_000_000  # in memory at once, for the quantiles of the whole
_FILLER: Levels = {name: [0] if name == "count" else [0, 0, 0] for name in NAMES}


@dataclass(frozen=True)
class Camera:
    name: str  # in the recording
    key: str  # in the dataset
    encoding: Encoding
    stored_wh: tuple[int, int]
    fillers: frozenset[int]  # the recording's episodes that lack it
    files: list[list[Episode]] = field(hash=False)  # its videos; none if it is stored as images


def place_of(file: int) -> dict[str, int]:
    return dict(zip(("chunk_index", "file_index"), divmod(file, _CHUNK_FILES), strict=True))


@dataclass
class Meta:
    root: Path
    schema: Schema
    data_files: list[list[Episode]]
    cameras: list[Camera]
    written: Callable[[], list[ClipRow]]  # the rows of the other files, once those are made

    def writers(self) -> dict[str, Make]:
        """By name. The last makes the folder a dataset."""
        return {
            "meta/tasks.parquet": self._write_tasks,
            "meta/episodes/chunk-000/file-000.parquet": self._write_episodes,
            WHOLE: self._write_statistics,
            INFO: self._write_info,
        }

    def _write_tasks(self, path: Path) -> None:
        import pandas as pd  # LeRobot reads the tasks as a data frame's index

        tasks = pd.Index(self.schema.tasks, name="task")
        pd.DataFrame({"task_index": range(len(tasks))}, index=tasks).to_parquet(path)

    def _write_episodes(self, path: Path) -> None:
        lines = self._lines()
        groups = iter(lambda: list(islice(lines, _GROUP_EPISODES)), [])
        write_tables(map(pa.Table.from_pylist, groups), path)

    def _lines(self) -> Iterator[Record]:
        places = [self._video_places(camera) for camera in self.cameras if camera.files]
        for file, episodes in enumerate(self.data_files):
            numbers = self._numbers(file, list(self.schema.features))
            for one in episodes:
                line: Record = {
                    "episode_index": one.episode_index,
                    "tasks": [self.schema.tasks[one.task_index]],
                    "length": one.length,
                    **_prefixed("data", place_of(file)),
                    "dataset_from_index": one.first,
                    "dataset_to_index": one.stop,
                }
                for video in places:
                    line |= next(video)
                rows = slice(one.first - episodes[0].first, one.stop - episodes[0].first)
                for name, values in numbers.items():
                    line |= _prefixed(f"stats/{name}", of_numbers(values[rows]))
                for camera in self.cameras:
                    is_filler = one.number in camera.fillers
                    levels = _FILLER if is_filler else self._levels[camera.name, one.number]
                    line |= _prefixed(f"stats/{camera.key}", of_colour(levels))
                yield line | _prefixed("meta/episodes", place_of(0))

    def _video_places(self, camera: Camera) -> Iterator[Record]:
        for file, episodes in enumerate(camera.files):
            for one in episodes:
                ends = {"from_timestamp": one.first, "to_timestamp": one.stop}
                times = {
                    name: (row - episodes[0].first) / self.schema.stated_fps
                    for name, row in ends.items()
                }
                yield _prefixed(f"videos/{camera.key}", place_of(file) | times)

    @cached_property
    def _rows(self) -> list[ClipRow]:
        return of_each_camera(self.written())

    @cached_property
    def _levels(self) -> dict[tuple[str | None, int], Levels]:
        """By camera, and the recording's episode."""
        return {
            (row.camera, int(episode)): levels
            for row in self._rows
            for episode, levels in (row.levels or {}).items()
        }

    def _numbers(self, file: int, names: list[str]) -> dict[str, np.ndarray]:
        """[rows, columns] of each of those features."""
        with pq.ParquetFile(self.root / DATA_PATH.format(**place_of(file))) as opened:
            table = opened.read(names, use_threads=False)
        columns = {name: table[name].combine_chunks() for name in names}
        return {
            name: np.asarray(one.flatten() if one.type.num_fields else one).reshape(len(table), -1)
            for name, one in columns.items()
        }

    def _write_statistics(self, path: Path) -> None:
        whole = {name: self._of_all_rows(name) for name in self.schema.features}
        for camera in self.cameras:
            rows = [row for row in self._rows if row.camera == camera.name and row.histograms]
            histograms = np.sum([np.array(row.histograms) for row in rows], axis=0)
            episodes = (one for file in self.data_files for one in file)
            count = sum(one.length for one in episodes if one.number not in camera.fillers)
            whole[camera.key] = of_colour(levels_in(histograms, count))
        path.write_text(json.dumps(whole, indent=4), encoding="utf-8")

    def _of_all_rows(self, name: str) -> Record:
        """True quantiles need all rows at once, so a large dataset goes some columns at a time."""
        step, files = max(1, _MOST_VALUES // self._last.stop), range(len(self.data_files))
        whole: Record = {}
        for first in range(0, self.schema.features[name]["shape"][0], step):
            parts = [self._numbers(one, [name])[name][:, first:][:, :step].copy() for one in files]
            for key, values in of_numbers(np.concatenate(parts)).items():
                whole[key] = values if key == "count" else whole.get(key, []) + values
        return whole

    @property
    def _last(self) -> Episode:
        return self.data_files[-1][-1]

    def _write_info(self, path: Path) -> None:
        fps = self.schema.stated_fps
        features: dict[str, Record] = {}
        for camera in self.cameras:
            features[camera.key] = camera_feature(camera.stored_wh, is_video=bool(camera.files))
            if camera.files:
                facts = video_info(camera.encoding, camera.stored_wh, fps, None, is_shared=True)
                features[camera.key]["info"] = facts | {"is_depth_map": False}
        info = {
            "codebase_version": "v3.0",
            "robot_type": None,
            "fps": fps,
            "total_episodes": self._last.episode_index + 1,
            "total_frames": self._last.stop,
            "total_tasks": len(self.schema.tasks),
            "chunks_size": _CHUNK_FILES,
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "splits": {"train": f"0:{self._last.episode_index + 1}"},
            "data_path": DATA_PATH,
            "video_path": VIDEO_PATH if any(one.files for one in self.cameras) else None,
            "features": features | self.schema.features,
        }
        write_info(info, path)


def _prefixed(prefix: str, values: Record) -> Record:
    return {f"{prefix}/{name}": value for name, value in values.items()}

"""The `meta` of the LeRobot dataset that a recording would become, with its cameras as images."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from ...base.errors import FramegaugeError
from ...base.frames import Pixels
from ...base.steps import Record
from ..lerobot.meta import Meta, Stats, delivered_feature
from ..lerobot.statistics import histograms_of, levels_in, of_colour, of_numbers, sample_size
from .as_lerobot import (
    PREFIX,
    camera_feature,
    camera_keys,
    episode_numbers,
    filler_in,
    masks_of,
    numbers_of,
    surveyed,
)
from .source import RobotSource


class RecordingMeta(Meta):
    """Episodes go by LeRobot's numbers, which have no gaps."""

    def __init__(
        self,
        source: RobotSource,
        repo_id: str,
        cameras: Sequence[str] | None,
        size_wh: tuple[int, int] | None,
    ) -> None:
        self._source, self.root, self.repo_id = source, source.path, repo_id
        recording, self.notes = source.recording, list(source.recording.left_out)
        numbers = episode_numbers(recording, (), self.notes)
        fillers = {name: filler_in(recording, name, numbers) for name in recording.cameras}
        self._fillers = {name: one for name, one in fillers.items() if len(one) < len(numbers)}
        keys = camera_keys(recording, list(self._fillers))
        masks = masks_of(keys, self._fillers)
        self._schema, self._episodes = surveyed(recording, numbers, source.fps, masks, None, [])
        self.lengths = {one.episode_index: one.length for one in self._episodes}
        super().__init__(self.lengths)
        self._arrays = self._named({PREFIX + key: name for name, key in keys.items()}, cameras)
        self.notes += recording.gaps(list(self._arrays.values()))
        self.camera_keys = self.image_keys = list(self._arrays)
        self.video_keys, self.depth_keys, self.features = [], [], {}
        for key, name in self._arrays.items():
            height, width = (recording.cameras[name].shape or [])[:2]
            stored = camera_feature((width, height), is_video=False)
            self.features[key] = delivered_feature(stored, size_wh)
            if lacking := self._fillers[name]:
                self.notes.append(
                    f"{name} is only filler in {len(lacking):,} of {len(numbers):,} episodes, "
                    f"where has_camera.{keys[name]} is false."
                )
        for name, feature in self._schema.features.items():
            self.features[name] = delivered_feature(feature, None)
        if not source.fps:
            self.notes.append(f"{self._no_rate}, so its samples have no timestamp. fps= gives it.")

    @property
    def fps(self) -> float:
        if not self._schema.fps:
            raise FramegaugeError(
                f"{self._no_rate}. Give the one that it was recorded at, as in fps=10."
            )
        return self._schema.stated_fps

    @cached_property
    def task_names(self) -> dict[int, str]:
        return dict(enumerate(self._schema.tasks))

    @cached_property
    def stats(self) -> Stats:
        """Those of a camera take a sample of each episode's frames, and so some time."""
        episodes = list(map(self.numbers, self.lengths))
        found = {
            name: of_numbers(np.concatenate([one[name] for one in episodes]))
            for name in self._schema.features
        }
        found |= {key: self._camera_stats(key) for key in self.camera_keys}
        return {key: {name: np.array(one[name]) for name in one} for key, one in found.items()}

    def numbers(self, episode: int) -> dict[str, np.ndarray]:
        return numbers_of(self._source.recording, self._schema, self._episodes[episode])

    def frames(self, key: str, episode: int, offsets: Sequence[int]) -> Pixels:
        source, number = self._source, self._episodes[episode].number
        return source.corrected(source.recording.frames(self._arrays[key], number, offsets))

    @property
    def _no_rate(self) -> str:
        return f"{self.root} states no frame rate"

    def _named(self, arrays: dict[str, str], cameras: Sequence[str] | None) -> dict[str, str]:
        """Each goes by its key or by its array's name."""
        contents = self._source.recording.contents
        names = [arrays.get(one) or contents.camera(one) for one in cameras or ()]
        if absent := [name for name in names if name not in self._fillers]:
            raise FramegaugeError(f"{self.root} has only filler, and no pictures, in {absent[0]}.")
        return {key: name for key, name in arrays.items() if cameras is None or name in names}

    def _camera_stats(self, key: str) -> Record:
        real = [one for one in self._episodes if one.number not in self._fillers[self._arrays[key]]]
        histograms = sum(
            histograms_of(partial(self._frame, key, one.episode_index), np.arange(one.length))
            * (one.length / sample_size(one.length))
            for one in real
        )
        return of_colour(levels_in(np.rint(histograms), sum(one.length for one in real)))

    def _frame(self, key: str, episode: int, offset: int) -> np.ndarray:
        return np.asarray(self.frames(key, episode, [offset])[0])

    def _listed_episodes(self) -> dict[int, Record]:
        tasks = self.task_names
        return {one.episode_index: {"tasks": [tasks[one.task_index]]} for one in self._episodes}

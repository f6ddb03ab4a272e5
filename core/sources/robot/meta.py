"""The `meta` of the LeRobot dataset that a recording would become, with its cameras as images."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from ...base.errors import FramegaugeError
from ...base.frames import Pixels
from ...base.steps import Record
from ..lerobot.meta import Meta, Stats, delivered_feature
from ..lerobot.statistics import histograms_of, levels_in, of_colour, of_numbers, weighted
from .as_lerobot import Pictured, camera_feature, episode_numbers, numbers_of, pictured, surveyed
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
        every = pictured(recording, recording.cameras, numbers)
        self._schema, self._episodes = surveyed(recording, numbers, source.fps, every, None, [])
        self.lengths = {one.episode_index: one.length for one in self._episodes}
        super().__init__(self.lengths)
        self._cameras = {one.key: one for one in self._named(every, cameras)}
        self.notes += recording.gaps([one.name for one in self._cameras.values()])
        self.camera_keys = self.image_keys = list(self._cameras)
        self.video_keys, self.depth_keys, self.features = [], [], {}
        for key, camera in self._cameras.items():
            stored = camera_feature(recording.size_wh(camera.name), is_video=False)
            self.features[key] = delivered_feature(stored, size_wh)
            if camera.fillers:
                self.notes.append(
                    f"{camera.name} is only filler in {len(camera.fillers):,} of {len(numbers):,} "
                    f"episodes, where {camera.mask} is false."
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
        return source.corrected(source.recording.frames(self._cameras[key].name, number, offsets))

    @property
    def _no_rate(self) -> str:
        return f"{self.root} states no frame rate"

    def _named(self, every: list[Pictured], cameras: Sequence[str] | None) -> list[Pictured]:
        """Each goes by its key or by its array's name."""
        contents, arrays = self._source.recording.contents, {one.key: one.name for one in every}
        names = [arrays.get(one) or contents.camera(one) for one in cameras or ()]
        if absent := [name for name in names if name not in arrays.values()]:
            raise FramegaugeError(f"{self.root} has only filler, and no pictures, in {absent[0]}.")
        return [one for one in every if cameras is None or one.name in names]

    def _camera_stats(self, key: str) -> Record:
        real = [one for one in self._episodes if one.number not in self._cameras[key].fillers]
        histograms = sum(
            weighted(
                histograms_of(partial(self._frame, key, one.episode_index), np.arange(one.length)),
                one.length,
            )
            for one in real
        )
        return of_colour(levels_in(np.rint(histograms), sum(one.length for one in real)))

    def _frame(self, key: str, episode: int, offset: int) -> np.ndarray:
        return np.asarray(self.frames(key, episode, [offset])[0])

    def _listed_episodes(self) -> dict[int, Record]:
        tasks = self.task_names
        return {one.episode_index: {"tasks": [tasks[one.task_index]]} for one in self._episodes}

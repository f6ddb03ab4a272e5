"""What every dataset of cameras and episodes shares."""

import bisect
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby
from pathlib import Path
from typing import ClassVar, NamedTuple

from ..base.errors import FramegaugeError
from ..base.frames import Pixels
from .hub_location import without_commit
from .source import Source, SourceFacts, SourceSpec


class CameraFacts(NamedTuple):
    is_depth: bool
    shape: list[int] | None
    stored_as: str  # in a few words
    is_absent: bool = False  # listed, but without any picture


class Contents(NamedTuple):
    path: Path
    version: str  # of the format
    cameras: dict[str, CameraFacts]
    lengths: dict[int, int]  # of the episodes, in order

    def camera(self, name: str | None) -> str:
        """Its key, from the key or its last part; by default the first that is not depth."""
        if name is None:
            return self.colour_cameras[0]
        found = [key for key in self.cameras if key.endswith(f".{name}")]
        if name not in self.cameras and len(found) != 1:
            raise FramegaugeError(
                f"{self.path} has no camera {name}, only {', '.join(self.cameras)}."
            )
        return name if name in self.cameras else found[0]

    @property
    def colour_cameras(self) -> list[str]:
        """Of those that are there; or all of them, where all are depth."""
        there = [key for key, one in self.cameras.items() if not one.is_absent]
        return [key for key in there if not self.cameras[key].is_depth] or there


def short_camera(key: str) -> str:
    return key.removeprefix("observation.images.")


class EpisodeSource(Source):
    """One camera of a dataset: one episode, or all of them end to end."""

    format: ClassVar[str]  # as its makers spell it

    def __init__(self, contents: Contents, spec: SourceSpec) -> None:
        self._contents, self.camera_key = contents, contents.camera(spec.camera)
        known = contents.lengths
        if spec.episode is not None and spec.episode not in known:
            raise FramegaugeError(
                f"{contents.path} has no episode {spec.episode}: its episodes are "
                f"{min(known)} to {max(known)}."
            )
        if spec.episode is not None and not known[spec.episode]:
            raise FramegaugeError(f"Episode {spec.episode} of {contents.path} has no frames.")
        self._episodes = list(known) if spec.episode is None else [spec.episode]
        self._starts = [0, *accumulate(known[episode] for episode in self._episodes)]
        spec = spec.model_copy(update={"camera": self.camera_key})
        super().__init__(contents.path, spec, self._starts[-1])

    @classmethod
    @abstractmethod
    def contents(cls, path: Path) -> Contents: ...

    @property
    def depth_cameras(self) -> list[str]:
        return [key for key, one in self._contents.cameras.items() if one.is_depth]

    def pieces(self, indices: Iterable[int]) -> Iterator[tuple[int, list[int]]]:
        """Runs of the window's frames in one episode: the episode, and their numbers within it."""
        for place, run in groupby(map(self.window.__getitem__, indices), self._place_of):
            yield self._episodes[place], [number - self._starts[place] for number in run]

    def episode_of(self, index: int) -> tuple[int, range]:
        place = self._place_of(self.window[index])
        first, stop = (number - self.start for number in self._starts[place : place + 2])
        return self._episodes[place], range(max(0, first), min(len(self), stop))

    def first_frame_of(self, episode: int) -> int:
        return self._starts[self._episodes.index(episode)]

    def describe(self) -> SourceFacts:
        _, version, cameras, lengths = self._contents
        ends = {self.episode_of(index)[0] for index in (0, -1)}
        return {
            **super().describe(),
            "camera": self.camera_key,
            "episode": ends.pop() if len(ends) == 1 else None,
            "format": self.format,
            "version": version,
            "episodes": len(lengths),
            "episode_range": [min(lengths), max(lengths)],
            "dataset_frames": sum(lengths.values()),
            "cameras": list(cameras),
            "settings": {key: camera.stored_as for key, camera in cameras.items()},
            "shapes": {key: camera.shape for key, camera in cameras.items()},
        }

    def frame_name(self, index: int) -> str:
        episode = "" if self.spec.episode is None else f"/episode-{self.spec.episode}"
        dataset = without_commit(self.spec.location)
        return f"{dataset}/{self.camera_key}{episode}#{self.window[index]}"

    def _frame(self, index: int) -> Pixels:
        pixels: Pixels = self._frames([index])[0]
        return pixels

    @abstractmethod
    def _frames(self, indices: list[int]) -> Pixels: ...

    def _place_of(self, number: int) -> int:
        return bisect.bisect_right(self._starts, number) - 1

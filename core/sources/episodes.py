"""What every dataset of cameras and episodes shares."""

import bisect
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..base.errors import FramegaugeError
from ..base.frames import Pixels
from ..base.text import some
from .facts import SourceFacts
from .hub_location import without_commit
from .source import Source, SourceSpec

FILLER = "filler"  # how a camera is stored that has only blank frames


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
        short = short_camera(name)
        found = [key for key in self.cameras if key == short or key.endswith(f".{name}")]
        # robomimic and LIBERO put an ending after the camera's own name.
        found = found or [key for key in self.cameras if key in (f"{short}_image", f"{short}_rgb")]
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


def require_episodes(path: Path, known: Collection[int], named: Iterable[int]) -> None:
    if unknown := [number for number in named if number not in known]:
        raise FramegaugeError(
            f"{path} has no episode {some(unknown)}: its episodes are {min(known)} to {max(known)}."
        )


class EpisodeSource(Source):
    """One camera of a dataset: one episode, or all of them end to end."""

    format: str  # as its makers spell it

    def __init__(self, contents: Contents, spec: SourceSpec) -> None:
        self._contents, self.camera_key = contents, contents.camera(spec.camera)
        known = contents.lengths
        require_episodes(contents.path, known, [] if spec.episode is None else [spec.episode])
        if spec.episode is not None and not known[spec.episode]:
            raise FramegaugeError(f"Episode {spec.episode} of {contents.path} has no frames.")
        self._episodes = list(known) if spec.episode is None else [spec.episode]
        self._starts = [0, *accumulate(known[episode] for episode in self._episodes)]
        spec = spec.model_copy(update={"camera": self.camera_key})
        super().__init__(contents.path, spec, self._starts[-1])

    @classmethod
    @abstractmethod
    def contents(cls, path: Path, keys: str | None = None) -> Contents:
        """The `keys` are a robot recording's, as in `SourceSpec`."""

    @property
    def depth_cameras(self) -> list[str]:
        return [key for key, one in self._contents.cameras.items() if one.is_depth]

    @property
    def has_actions(self) -> bool:
        return self.actions(self.episode_of(0)[0]) is not None

    def actions(self, episode: int) -> np.ndarray | None:
        """[T, N], a row for each of the whole episode's frames; None if the dataset has none."""
        return None

    def pieces(self, indices: Iterable[int]) -> Iterator[tuple[int, list[int]]]:
        """Runs of the window's frames in one episode: the episode, and their numbers within it."""
        for place, run in groupby(map(self.window.__getitem__, indices), self._place_of):
            yield self._episodes[place], [number - self._starts[place] for number in run]

    def episode_of(self, index: int) -> tuple[int, range]:
        place = self._place_of(self.window[index])
        first, stop = (number - self.start for number in self._starts[place : place + 2])
        return self._episodes[place], range(max(0, first), min(len(self), stop))

    def episode_frames(self) -> list[range]:
        """The window's frames, by episode."""
        return super().clips()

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
            "has_actions": self.has_actions,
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

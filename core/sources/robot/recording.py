"""What each layout of a robot recording offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...base.frames import Pixels
from ..episodes import CameraFacts, Contents


class Steps(NamedTuple):
    """An episode's numbers, [T, N] in the type that they are stored in. None if it has none."""

    action: np.ndarray | None
    state: np.ndarray | None
    task: str | None


class Recording(ABC):
    """Opening one reads no frames. It can be pickled, and used on after a fork or `close`."""

    path: Path
    format: str  # the layout, as its makers spell it
    cameras: dict[str, CameraFacts]  # by the names of their arrays; a shape is [H, W, 3]
    lengths: dict[int, int]  # of the episodes, in order
    fps: Fraction | None = None  # only where the files or the layout state it
    colours: str = "rgb"  # the order in which `frames` gives them
    colour_notes: Sequence[str] = ()  # until the user has said which order it is
    turn: int = 0  # degrees by which `frames` must be turned to stand upright
    action_names: list[str] | None = None  # one for each column
    state_names: list[str] | None = None
    places: Sequence[Path] = ()  # where its linked folders really lie
    left_out: Sequence[str] = ()  # notes on episodes that were not downloaded

    @property
    def contents(self) -> Contents:
        return Contents(self.path, "", self.cameras, self.lengths)

    def size_wh(self, camera: str) -> tuple[int, int]:
        height, width = (self.cameras[camera].shape or [])[:2]
        return width, height

    @abstractmethod
    def frames(self, camera: str, episode: int, offsets: Sequence[int]) -> Pixels:
        """[N, H, W, 3] as stored, before `colours` and `turn` are applied."""

    @abstractmethod
    def steps(self, episode: int) -> Steps: ...

    @abstractmethod
    def stored_bytes(self, camera: str, episode: int) -> int: ...

    @abstractmethod
    def files(self, episode: int) -> list[Path]:
        """Those that change when the episode does."""

    @abstractmethod
    def close(self) -> None: ...

    def lossy_format(self, camera: str) -> str | None:
        return None

    def has_camera(self, camera: str, episode: int) -> bool:
        """False where the episode's pictures are only filler."""
        return True

    def gaps(self, cameras: Sequence[str]) -> list[str]:
        """Notes on files that are passed over, and on blanks in those cameras and the numbers."""
        return []

    def notes(self) -> list[str]:
        return []

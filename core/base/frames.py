"""The interface that readers and sources share: a sequence of RGB frames."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Self, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from .errors import FrameIndexError

Pixels = NDArray[np.uint8]
MAX_PIXELS = 100_000_000  # of one frame


class FrameSequence(ABC):
    """Upright RGB frames, uint8 [H, W, 3], addressed by integer index from 0."""

    name: str
    width: int
    height: int

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _frame(self, index: int) -> Pixels: ...

    @abstractmethod
    def _frames(self, indices: list[int]) -> Pixels: ...

    @abstractmethod
    def close(self) -> None:
        """Release open files. A later read opens them again."""

    @property
    def keyframes(self) -> list[int]:
        """Where decoding can start, for frames that come from a video."""
        return []

    def __getitem__(self, index: SupportsIndex | slice) -> Pixels:
        if isinstance(index, slice):
            return self.read(range(len(self))[index])
        return self._frame(self._checked(index))

    def read(self, indices: Iterable[SupportsIndex]) -> Pixels:
        """uint8 [N, H, W, 3], in the order asked; repeats are allowed."""
        checked = [self._checked(index) for index in indices]
        if not checked:
            return np.empty((0, self.height, self.width, 3), np.uint8)
        return self._frames(checked)

    def __iter__(self) -> Iterator[Pixels]:
        return map(self._frame, range(len(self)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _checked(self, index: SupportsIndex) -> int:
        number, count = operator.index(index), len(self)
        if not -count <= number < count:
            has = "its only frame is 0" if count == 1 else f"its frames are 0 to {count - 1}"
            raise FrameIndexError(f"{self.name} has no frame {number}: {has}.")
        return number % count

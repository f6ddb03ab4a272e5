"""Any frames at another size, as they are scored and shown."""

import numpy as np

from ..base.frames import FrameSequence, Pixels
from .resize import resized


class ResizedFrames(FrameSequence):
    def __init__(self, frames: FrameSequence, size_wh: tuple[int, int]) -> None:
        self.stored, self.name = frames, frames.name
        self.width, self.height = size_wh

    def __len__(self) -> int:
        return len(self.stored)

    @property
    def keyframes(self) -> list[int]:
        return self.stored.keyframes

    def close(self) -> None:
        self.stored.close()

    def _frame(self, index: int) -> Pixels:
        return resized(self.stored[index], (self.width, self.height))

    def _frames(self, indices: list[int]) -> Pixels:
        size_wh = self.width, self.height
        return np.stack([resized(frame, size_wh) for frame in self.stored.read(indices)])

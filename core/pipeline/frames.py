"""`FrameDataset`: any source as a PyTorch dataset."""

import bisect
import operator
import os
import warnings
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import torch

from ..base.errors import FramegaugeError, FrameIndexError
from ..base.steps import Record
from ..sources.opening import open_source, open_spec
from ..sources.source import Source, SourceSpec
from ..video.read.pool import MOST_OPEN, ReaderPool
from ..video.resize import nearest, resized_for_training
from ..video.sizes import exact_size

Origin = Source | str | os.PathLike[str]


class FrameDataset(torch.utils.data.Dataset):  # type: ignore[misc]
    """One sample for each frame t of one or more sources, with the frames at t + `offsets`.

    A sample is a dict: `frames`, uint8 [T, H, W, 3] (uint16 [T, H, W] for depth maps);
    `is_pad`, bool [T], true where an offset left the episode and its edge frame stands in; and
    the numbers `index`, `source` and `episode`. Each process keeps `max_open_files` videos open.
    With `size`, as (width, height), frames are resized before any `transform`. `colours`, `turn`
    and `keys` are as for `open_source`.
    """

    def __init__(
        self,
        source: Origin | Sequence[Origin],
        offsets: Sequence[int] = (0,),
        *,
        camera: str | None = None,
        episode: int | None = None,
        transform: Callable[[Any], Any] | None = None,
        max_open_files: int = MOST_OPEN,
        size: tuple[int, int] | None = None,
        colours: str | None = None,
        turn: int | None = None,
        keys: str | None = None,
    ) -> None:
        self.size = None if size is None else exact_size("size", size)
        given = [source] if isinstance(source, Source | str | os.PathLike) else list(source)
        try:
            self.offsets = [operator.index(offset) for offset in offsets]
        except TypeError as error:
            raise FramegaugeError(f"offsets are {offsets}; they count whole frames.") from error
        if not (given and self.offsets and max_open_files >= 1):
            raise FramegaugeError(
                "FrameDataset needs a source, an offset, and one open file or more."
            )
        self.sources, self.transform = [], transform
        reading: Record = {"colours": colours, "turn": turn, "keys": keys}
        for one in given:
            if not isinstance(one, Source):
                opened = open_source(one, camera=camera, episode=episode, **reading)
            elif stated := {key: value for key, value in reading.items() if value is not None}:
                opened = open_spec(SourceSpec.model_validate(vars(one.spec) | stated), one.name)
            else:
                opened = one
            opened.keep_open(max(1, max_open_files // len(given)))
            opened.close()
            for note in opened.left_out_notes():
                warnings.warn(note, stacklevel=2)
            self.sources.append(opened)
        self._starts = [0, *accumulate(map(len, self.sources))]
        self._pool: ReaderPool[Source] = ReaderPool(max_open_files)

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> dict[str, Any]:
        if not -len(self) <= (index := operator.index(index)) < len(self):
            raise FrameIndexError(f"There is no sample {index}: they are 0 to {len(self) - 1}.")
        index %= len(self)
        number = bisect.bisect_right(self._starts, index) - 1
        source, now = (
            self._pool.get(number, lambda: self.sources[number]),
            index - self._starts[number],
        )
        episode, span = source.episode_of(now)
        wanted = [now + offset for offset in self.offsets]
        taken = [min(max(frame, span[0]), span[-1]) for frame in wanted]
        frames = torch.from_numpy(self._pixels(source, taken))
        return {
            "frames": self.transform(frames) if self.transform else frames,
            "is_pad": torch.from_numpy(np.not_equal(wanted, taken)),
            "index": index,
            "source": number,
            "episode": episode,
        }

    def _pixels(self, source: Source, frames: list[int]) -> np.ndarray:
        if source.depth_scale:
            maps = np.stack([source.depth(frame) for frame in frames])
            return nearest(maps, self.size) if self.size else maps
        pixels = source.read(frames)
        return resized_for_training(pixels, self.size) if self.size else pixels

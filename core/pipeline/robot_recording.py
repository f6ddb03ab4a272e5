"""The rows and pictures of a robot recording, for `RobotDataset`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from ..sources.robot.meta import RecordingMeta
from ..video.resize import resized_for_training
from .robot_cameras import Delivery, Picture, batch_of
from .robot_rows import Columns, Rows, Selection

_MOST_BYTES = 200_000_000  # of numbers, that a process keeps


class _EpisodeColumns:
    def __init__(self, meta: RecordingMeta, episode: int) -> None:
        self.path = meta.root
        # A feature of shape (1,) is a plain number.
        self.numbers = {
            name: values[:, 0] if values.shape[1] == 1 else values
            for name, values in meta.numbers(episode).items()
        }
        self.bytes = sum(values.nbytes for values in self.numbers.values())

    def value(self, name: str, row: int) -> Any:
        return self.numbers[name][row]


class RecordingRows(Rows):
    def __init__(self, meta: RecordingMeta, episodes: Sequence[int]) -> None:
        super().__init__(meta.lengths, episodes, meta.features)
        self._meta, self._known, self._bytes = meta, dict[int, _EpisodeColumns](), 0

    def in_tables(self, episode: int) -> Iterator[tuple[Columns, range]]:
        if (columns := self._known.get(episode)) is None:
            columns = _EpisodeColumns(self._meta, episode)
            # In a shuffled order no episode is likelier than another, so none is pushed out.
            if self._bytes < _MOST_BYTES:
                self._known[episode], self._bytes = columns, self._bytes + columns.bytes
        yield columns, range(self.lengths[episode])


class RecordingCamera:
    def __init__(self, meta: RecordingMeta, key: str, delivery: Delivery) -> None:
        self._meta, self._key, self._delivery = meta, key, delivery

    def load(self, selection: Selection, is_sent: bool) -> torch.Tensor:
        pictures = self._pictures(selection)
        return batch_of(self._key, pictures, selection, self._delivery.as_uint8, is_sent)

    def _pictures(self, selection: Selection) -> Iterator[Picture]:
        """Each episode is read once, and forwards: frames that share a chunk cost it once."""
        by_episode: dict[int, dict[int, list[int]]] = {}
        for episode, places, offsets in selection.by_episode():
            for place, offset in zip(places, offsets, strict=True):
                by_episode.setdefault(episode, {}).setdefault(offset, []).append(place)
        for episode, places_of in sorted(by_episode.items()):
            frames: np.ndarray = self._meta.frames(self._key, episode, rows := sorted(places_of))
            if self._delivery.size_wh:
                frames = resized_for_training(frames, self._delivery.size_wh)
            for row, pixels in zip(rows, frames, strict=True):
                yield Picture(places_of[row], pixels, self._meta.root)

"""From a sample's number to its episode and its row in a data file, with nothing kept per row."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ..base.errors import FramegaugeError
from ..base.steps import Record
from ..sources.lerobot.dataset import Dataset
from ..sources.lerobot.rows import RowTimes
from ..sources.lerobot.tables import Tables, delivered_type


class Columns(Protocol):
    """Rows that lie together, as a data file's do."""

    path: Path
    numbers: dict[str, np.ndarray]

    def value(self, name: str, row: int) -> Any: ...


class Rows(ABC):
    """The chosen episodes end to end, in the order of the dataset's rows."""

    def __init__(
        self, lengths: Mapping[int, int], episodes: Sequence[int], features: Mapping[str, Record]
    ) -> None:
        self.lengths, self._features = lengths, features
        self.episodes = np.array(episodes)
        self.starts = np.cumsum([0, *(lengths[one] for one in episodes)])

    def __len__(self) -> int:
        return int(self.starts[-1])

    def select(self, numbers: np.ndarray, steps: np.ndarray | None = None) -> "Selection":
        """Those rows, or for each the rows that lie `steps` on, held within its episode."""
        places = np.searchsorted(self.starts, numbers, "right") - 1
        offsets = numbers - self.starts[places]
        if steps is None:
            return Selection(self, self.episodes[places], offsets, np.zeros(len(numbers), bool))
        wanted = offsets[:, None] + steps
        held = wanted.clip(0, (self.starts[places + 1] - self.starts[places] - 1)[:, None])
        return Selection(self, self.episodes[places], held, held != wanted)

    @abstractmethod
    def in_tables(self, episode: int) -> Iterator[tuple[Columns, range]]: ...

    def dtype(self, name: str) -> type:
        return delivered_type(self._features[name])


class StoredRows(Rows):
    """Those in a LeRobot dataset's data files."""

    def __init__(
        self, dataset: Dataset, episodes: Sequence[int], features: Mapping[str, Record]
    ) -> None:
        super().__init__(dataset.lengths, episodes, features)
        self._dataset, self._tables = dataset, Tables(dataset.root, features)

    def in_tables(self, episode: int) -> Iterator[tuple[Columns, range]]:
        for span in self._dataset.spans(episode):
            yield self._tables.get(span.file), range(span.first, span.stop)

    def times(self, episode: int) -> RowTimes | None:
        """None without the usual columns."""
        if not {"timestamp", "frame_index"} <= self._features.keys():
            return None
        pieces = list(self.in_tables(episode))
        seconds = [table.numbers["timestamp"][rows.start : rows.stop] for table, rows in pieces]
        table, rows = pieces[0]
        joined = np.concatenate(seconds, dtype=float).ravel()
        if len(joined) != self._dataset.lengths[episode] or not np.isfinite(joined).all():
            raise FramegaugeError(f"{table.path} cannot be read: a row has no timestamp.")
        return RowTimes(joined, int(table.numbers["frame_index"][rows.start].item()))


class Selection:
    """Rows for a batch of samples: `offsets`, [samples] or [samples, steps], within `episodes`."""

    def __init__(
        self, rows: Rows, episodes: np.ndarray, offsets: np.ndarray, is_pad: np.ndarray
    ) -> None:
        self._rows, self.episodes, self.offsets, self.is_pad = rows, episodes, offsets, is_pad

    def by_episode(self) -> Iterator[tuple[int, list[int], list[int]]]:
        """For each sample its episode, its places in the flat `offsets`, and those offsets."""
        each = self.offsets.reshape(len(self.episodes), -1)
        count = each.shape[1]
        for number, (episode, offsets) in enumerate(
            zip(self.episodes.tolist(), each.tolist(), strict=True)
        ):
            yield episode, list(range(number * count, (number + 1) * count)), offsets

    @cached_property
    def _by_table(self) -> dict[Columns, tuple[np.ndarray, np.ndarray]]:
        """For each data file the places in the flat `offsets`, and their rows in the file."""
        spans: dict[Columns, list[tuple[int, int, int, int]]] = {}
        for sample, episode in enumerate(self.episodes.tolist()):
            before = 0
            for table, rows in self._rows.in_tables(episode):
                spans.setdefault(table, []).append((sample, before, rows.start, len(rows)))
                before += len(rows)
        offsets = self.offsets.reshape(len(self.episodes), -1)
        places, found = np.arange(offsets.size).reshape(offsets.shape), {}
        for table, listed in spans.items():
            samples, befores, firsts, lengths = np.array(listed).T
            within = offsets[samples] - befores[:, None]
            is_here = (within >= 0) & (within < lengths[:, None])
            found[table] = places[samples][is_here], (within + firsts[:, None])[is_here]
        return found

    def numbers(self, name: str) -> np.ndarray:
        first = next(iter(tables := self._by_table))
        shape = first.numbers[name].shape[1:]
        values: np.ndarray = np.empty((self.offsets.size, *shape), self._rows.dtype(name))
        for table, (places, rows) in tables.items():
            if (own := table.numbers[name].shape[1:]) != shape:
                raise FramegaugeError(
                    f"{name} has the shape {own} in {table.path}, but {shape} in {first.path}."
                )
            values[places] = table.numbers[name][rows]
        return values.reshape(*self.offsets.shape, *shape)

    def cells(self) -> list[tuple[Columns, int]]:
        """Each row's file and its number there, in the order of the flat `offsets`."""
        found = {
            place: (table, row)
            for table, (places, rows) in self._by_table.items()
            for place, row in zip(places.tolist(), rows.tolist(), strict=True)
        }
        return [found[place] for place in range(self.offsets.size)]


class Positions(Mapping[int, int]):
    """From a row's number in the whole dataset to its number among the chosen episodes."""

    def __init__(self, rows: Rows) -> None:
        lengths = rows.lengths
        starts = dict(zip(lengths, np.cumsum([0, *lengths.values()]).tolist(), strict=False))
        self._firsts = np.array([starts[episode] for episode in rows.episodes.tolist()])
        self._starts = rows.starts

    def __getitem__(self, number: Any) -> int:
        place = int(np.searchsorted(self._firsts, number, "right")) - 1
        position = int(self._starts[place] + number - self._firsts[place])
        if place < 0 or position >= self._starts[place + 1]:
            raise KeyError(number)
        return position

    def __iter__(self) -> Iterator[int]:
        for first, length in zip(self._firsts, np.diff(self._starts), strict=True):
            yield from range(first, first + length)

    def __len__(self) -> int:
        return int(self._starts[-1])

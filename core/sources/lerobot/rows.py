"""Which rows a dataset has. As in LeRobot's loader the data files decide, since `meta` goes stale.

A row is of the episode that it states itself, whichever file it lies in.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...base.errors import FramegaugeError, reason
from ...base.paths import is_litter, refuse_lfs_pointer
from ...base.text import counted, some
from .. import hub
from .layout import Layout

if TYPE_CHECKING:
    import pyarrow.parquet as pq

# The data files of a larger dataset on the hub are fetched only as their episodes are read.
_MOST_FILES, _MOST_BYTES = 100, 300_000_000
_UNSTATED = -(1 << 62)  # the episode of rows that name none


class Span(NamedTuple):
    """Neighbouring rows of one episode."""

    file: str
    first: int
    stop: int


class RowTimes(NamedTuple):
    """Of an episode's rows."""

    seconds: np.ndarray
    first_frame_index: int | None


class RowIndex:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._spans: dict[int, list[Span]] = defaultdict(list)
        self._read: set[str] = set()
        self._unreadable: dict[str, FramegaugeError] = {}
        self._has_all = False  # every data file has been looked at

    @property
    def files(self) -> list[str]:
        return sorted(self._read)

    @property
    def episodes(self) -> list[int]:
        """Those found so far, in the order of their rows."""
        return sorted(self._spans, key=lambda episode: min(self._spans[episode]))

    def count_all(self, download: bool = True) -> None:
        """As far as the files are here, or few enough to fetch."""
        if self._has_all:
            return
        layout = self._layout
        listed = set(map(layout.data_file, layout.episodes))
        self._add_present(listed)
        self._has_all = not hub.is_cached(layout.root) or not any(
            map(self._is_in_doubt, layout.episodes)
        )
        if download and not self._has_all and len(listed) <= _MOST_FILES:
            with suppress(FramegaugeError):  # offline, what is here still opens
                sizes = self._on_hub()
                if (
                    sum(size for name, size in sizes.items() if name not in self._read)
                    < _MOST_BYTES
                ):
                    self._add(map(self._fetched, sizes))
                    self._has_all = True

    def find(self, episode: int) -> list[Span]:
        """Fetches what it takes. Raises if the rows may lie in a file that cannot be read."""
        layout, listed = self._layout, self._layout.data_file(episode)
        if episode not in self._spans and hub.fetched(layout.root, listed).exists():
            self._add([listed])
        if episode not in self._spans or (layout.is_shared and self._is_in_doubt(episode)):
            self.count_all()
        if episode not in self._spans and layout.is_shared and not self._has_all:
            names = sorted({listed, *(there := self._on_hub())})
            places = {name: place for place, name in enumerate(names)}
            for name in sorted(there, key=lambda name: abs(places[name] - places[listed])):
                self._add([self._fetched(name)])
                if episode in self._spans:
                    break
            else:
                self._has_all = True
        if self._unreadable and self._is_in_doubt(episode):
            if error := self._unreadable.get(listed):
                raise error
            if layout.is_shared:
                raise next(iter(self._unreadable.values()))
        return sorted(self._spans.get(episode, []))

    def count(self, episode: int) -> int | None:
        """None where its rows have not been seen."""
        if episode in self._spans:
            return sum(span.stop - span.first for span in self._spans[episode])
        if not self._has_all or (self._unreadable and self._layout.is_shared):
            return None
        return 0 if self._layout.data_file(episode) in self._read else None

    def notes(self, episodes: Sequence[int]) -> list[str]:
        listed, counts = self._layout.episodes, {one: self.count(one) for one in episodes}
        notes = [str(error) for error in self._unreadable.values()][:3]
        if stale := [one for one in episodes if counts[one] not in (None, listed[one]["length"])]:
            notes.append(
                f"meta lists a stale length for episode {some(stale)}: "
                f"{listed[stale[0]]['length']:,}, where the data has "
                f"{counted(counts[stale[0]] or 0, 'row')}. The rows count."
            )
        if unseen := [one for one in episodes if counts[one] is None]:
            notes.append(
                f"The rows of episode {some(unseen)} are not here to be counted, so the lengths "
                "that meta lists are taken on trust."
            )
        if unlisted := sorted(self._spans.keys() - listed.keys()):
            notes.append(
                f"The rows of episode {some(unlisted)} are left out: meta does not list them."
            )
        order = sorted((span, one) for one, spans in self._spans.items() for span in spans)
        if sum(one != other for (_, one), (_, other) in pairwise(order)) >= max(
            1, len(self._spans)
        ):
            notes.append("Episodes are interleaved in the data files. Here each is in one piece.")
        return notes

    def _is_in_doubt(self, episode: int) -> bool:
        return self.count(episode) != int(self._layout.episodes[episode]["length"])

    @cached_property
    def _owners(self) -> dict[str, int]:
        """In version 2, each episode has a file of its own."""
        layout = self._layout
        return {} if layout.is_shared else {layout.data_file(one): one for one in layout.episodes}

    def _on_hub(self) -> dict[str, int]:
        sizes = hub.sizes_in(self._layout.root, "data")
        return {name: size for name, size in sizes.items() if name.endswith(".parquet")}

    def _fetched(self, name: str) -> str:
        self._layout.file(name)
        return name

    def _add_present(self, listed: set[str]) -> None:
        root = self._layout.root
        names = {path.relative_to(root).as_posix() for path in root.glob("data/*/*.parquet")}
        names = {name for name in names if not is_litter(name)} | listed
        self._add(name for name in sorted(names) if self._layout.inside(name).exists())

    def _add(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self._read or name in self._unreadable:
                continue
            path = self._layout.root / name
            try:
                runs = _episode_runs(path, stamp(path))
                if runs and runs[0][0] == _UNSTATED:
                    if name not in self._owners:
                        raise FramegaugeError(f"{path} has no column episode_index.")
                    runs = [(self._owners[name], *runs[0][1:])]
            except FramegaugeError as error:
                self._unreadable[name] = error
                continue
            self._read.add(name)
            for episode, first, stop in runs:
                self._spans[episode].append(Span(name, first, stop))


def times_of(root: Path, spans: Sequence[Span], fps: float) -> RowTimes:
    """From `timestamp`; without that column from `frame_index`, or else from the rows' order."""
    tables = [_time_columns(root / span.file, stamp(root / span.file)) for span in spans]
    found = {
        name: np.concatenate(
            [table[name][span.first : span.stop] for table, span in zip(tables, spans, strict=True)]
        )
        for name in set.intersection(*map(set, tables))
    }
    numbers = found.get("frame_index", np.arange(sum(span.stop - span.first for span in spans)))
    seconds = np.asarray(found.get("timestamp", numbers / fps), float)
    return RowTimes(seconds, int(numbers[0]) if "frame_index" in found else None)


def stamp(path: Path) -> tuple[int, int]:
    """Renews what is remembered of a file."""
    with explained(path):
        status = path.stat()
    return status.st_ctime_ns, status.st_size


@lru_cache(1 << 17)
def _episode_runs(path: Path, _: tuple[int, int]) -> list[tuple[int, int, int]]:
    """The episode, the first row and the end of each run of rows."""
    with opened(path) as table:
        if "episode_index" not in table.schema_arrow.names:
            return [(_UNSTATED, 0, count)] if (count := table.metadata.num_rows) else []
        episodes = _column(table, "episode_index")
    edges = [*np.flatnonzero(np.diff(episodes, prepend=episodes[:1] - 1)).tolist(), len(episodes)]
    return [(int(episodes[first]), first, stop) for first, stop in pairwise(edges)]


@lru_cache(32)
def _time_columns(path: Path, _: tuple[int, int]) -> dict[str, np.ndarray]:
    with opened(path) as table:
        names = {"timestamp", "frame_index"}.intersection(table.schema_arrow.names)
        return {name: _column(table, name) for name in names}


def _column(table: "pq.ParquetFile", name: str) -> np.ndarray:
    column = table.read([name], use_threads=False).column(0)
    if column.type.num_fields:  # a feature of shape (1,), stored as lists
        column = column.combine_chunks().flatten()
    values = np.asarray(column)
    if len(values) != table.metadata.num_rows or (len(values) and values.dtype.kind not in "iuf"):
        raise ValueError(f"{name} is not one number a row")
    if not np.isfinite(values := values if len(values) else values.astype(int)).all():
        raise ValueError(f"a row has no {name}")
    return values if name == "timestamp" else values.astype(np.int64)


@contextmanager
def opened(path: Path) -> Iterator["pq.ParquetFile"]:
    import pyarrow.parquet as pq  # slow to import

    with explained(path):
        refuse_lfs_pointer(path)
        with pq.ParquetFile(path) as table:
            yield table


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except FramegaugeError:
        raise
    except Exception as error:  # pyarrow has many
        cause = reason(error).rstrip(".")
        raise FramegaugeError(f"{path} cannot be read: {cause}.") from error

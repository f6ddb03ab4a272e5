"""Images in parquet files, as the hub stores its image datasets."""

import bisect
import io
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cached_property
from itertools import accumulate, groupby
from pathlib import Path
from typing import IO, Any

from ..base import forks
from ..base.errors import FramegaugeError, reason
from ..base.images import IMAGE_SUFFIXES, image_facts
from ..base.paths import in_natural_order, is_litter_name, refuse_lfs_pointer
from ..base.text import some
from ..base.tree import names_in, real_path
from .images import ImageSource
from .listing import listing_of, with_suffix
from .parquet_labels import classes_in, column_of
from .source import Source, SourceSpec
from .video import VIDEO_SUFFIXES

_SUFFIX = ".parquet"
_BATCH_ROWS = 8
PARTIAL_NOTE = ".partial.txt"  # in a downloaded folder that holds only a dataset's first files


class ParquetSource(ImageSource):
    kind = "parquet"

    @classmethod
    def accepts(cls, path: Path) -> bool:
        """A file, or a folder that has such files and no loose images at its top.

        Beside class folders or videos, they must lie at the top and hold images: others are the
        labels of those.
        """
        if not path.is_dir():
            return path.suffix.lower() == _SUFFIX
        top = [one.name for one in path.glob("*") if not is_litter_name(one.name)]
        if with_suffix(top, IMAGE_SUFFIXES):
            return False
        if with_suffix(names := names_in(path, []), IMAGE_SUFFIXES | VIDEO_SUFFIXES):
            return any(_holds_images(path, name) for name in with_suffix(top, [_SUFFIX]))
        return bool(with_suffix(names, [_SUFFIX]))

    @classmethod
    def open(cls, path: Path, spec: SourceSpec) -> Source:
        root, listing = (path, listing_of(path)) if path.is_dir() else (path.parent, None)
        files = with_suffix(listing.names, [_SUFFIX]) if listing else [path.name]
        rows = Rows(root, in_natural_order(files), may_lack=True)
        if not rows.names():
            raise FramegaugeError(f"{path} holds no images: it has no rows.")
        notes = list(listing.notes) if listing else []
        if others := sorted(set(files) - set(rows.files)):
            notes.append(f"{some(others)}: not read, for lack of a column of images.")
        if listing and (path / PARTIAL_NOTE).exists():
            notes.append((path / PARTIAL_NOTE).read_text(encoding="utf-8"))
        return cls(path, spec, root, rows, rows.names(), notes, listing)

    def classes(self) -> tuple[list[str], list[int]]:
        """From the column of labels; without one, from the folders that the files lie in."""
        if (found := classes_in(self._files)) is None:
            return super().classes()
        return found[0], found[1][self.window.start : self.window.stop]

    def real_paths(self) -> list[Path]:
        return [*map(real_path, (self.path, *self._files)), *self._listing.places]

    @property
    def _files(self) -> list[Path]:
        assert isinstance(self._holder, Rows)
        return [self._root / name for name in self._holder.files]

    @cached_property
    def _episode_starts(self) -> list[int]:
        """Files and folders only share out the rows, but a robot's table numbers its episodes."""
        numbers = (one for file in self._files for one in column_of(file, "episode_index"))
        return [0, *accumulate(len(list(rows)) for _, rows in groupby(numbers))]


def _holds_images(root: Path, file: str) -> bool:
    """By its first rows: a column of bytes may as well hold hashes, or only paths."""
    with suppress(FramegaugeError), closing(Rows(root, [file])) as rows:
        for name in rows.names()[:_BATCH_ROWS]:
            with suppress(FramegaugeError):
                return bool(image_facts(rows.file(name), name))
    return False


class _NoImagesError(FramegaugeError):
    pass


class Rows:
    """A holder whose files are rows, named as data.parquet#12. A few are in memory at a time."""

    _lock: threading.Lock
    _first: int  # the number of the first row in memory
    _reading: tuple[str, int] | None  # the file and the row group

    def __init__(
        self, root: Path, files: list[str], column: str | None = None, may_lack: bool = False
    ) -> None:
        """With `may_lack`, files that have no column of images are left out, unless all are."""
        self._root, self._layouts = root, dict[str, tuple[str, list[int], int]]()
        for name in files:
            try:
                self._layouts[name] = _layout(root / name, column)
            except _NoImagesError:
                if not may_lack or (name == files[-1] and not self._layouts):
                    raise
        self._after_fork()

    @property
    def files(self) -> list[str]:
        return list(self._layouts)

    def names(self) -> list[str]:
        layouts = self._layouts.items()
        return [f"{file}#{row}" for file, (_, starts, _) in layouts for row in range(starts[-1])]

    def size(self, name: str) -> int:
        """The mean of its file's rows."""
        _, starts, size = self._layouts[name.rpartition("#")[0]]
        return max(1, size // starts[-1])

    def file(self, name: str) -> IO[bytes]:
        file, _, number = name.rpartition("#")
        column, starts, _ = self._layouts[file]
        row = int(number)
        group = bisect.bisect_right(starts, row) - 1
        with self._lock:
            if self._reading != (file, group) or row < self._first:
                self._reading, self._first = (file, group), starts[group]
                self._batches = _batches(self._root / file, group, column)
                self._values: list[Any] = []
            try:
                while row >= self._first + len(self._values):
                    self._first += len(self._values)
                    self._values = next(self._batches)
            except Exception as error:
                self._reading = None
                raise FramegaugeError(f"{self._root / name} is damaged: {reason(error)}") from error
            value = self._values[row - self._first]
        content = value.get("bytes") if isinstance(value, dict) else value
        if not content:
            raise FramegaugeError(f"{self._root / name} holds no image, or only a path to one.")
        return io.BytesIO(content)

    def close(self) -> None:
        with self._lock:
            self._reading, self._batches, self._values = None, iter(()), []

    def _after_fork(self) -> None:
        self._lock, self._first = threading.Lock(), 0
        self.close()
        forks.watch(self)

    def __getstate__(self) -> dict[str, Any]:
        return {"_root": self._root, "_layouts": self._layouts}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._after_fork()


def _layout(path: Path, wanted: str | None) -> tuple[str, list[int], int]:
    """The column of images, the first row of each group with the end, and the file's size."""
    import pyarrow as pa  # slow to import, and most sources do not need it
    import pyarrow.parquet as pq

    refuse_lfs_pointer(path)
    try:
        with pq.ParquetFile(path) as table:
            fields, metadata = list(table.schema_arrow), table.metadata
    except Exception as error:
        raise FramegaugeError(
            f"{path} is cut off, damaged or not parquet: {reason(error)}"
        ) from error
    blobs = (pa.binary(), pa.large_binary())
    columns = [
        field.name
        for field in fields
        if field.type in blobs
        or (pa.types.is_struct(field.type) and field.type.get_field_index("bytes") >= 0)
    ]
    columns = [name for name in columns if wanted in (None, name)]
    if not columns:
        names = ", ".join(field.name for field in fields)
        raise _NoImagesError(f"{path} has no column of images, only {names}.")
    starts = [0]
    for group in range(metadata.num_row_groups):
        starts.append(starts[-1] + metadata.row_group(group).num_rows)
    return (
        next((one for one in columns if one in ("image", "img")), columns[0]),
        starts,
        path.stat().st_size,
    )


def _batches(path: Path, group: int, column: str) -> Iterator[list[Any]]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as table:
        for batch in table.iter_batches(_BATCH_ROWS, [group], [column], use_threads=False):
            yield batch.column(0).to_pylist()

"""Images in parquet files, as the hub stores its image datasets."""

import bisect
import io
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from ..base import forks
from ..base.errors import FramegaugeError, reason
from ..base.images import IMAGE_SUFFIXES
from ..base.paths import in_natural_order, refuse_lfs_pointer
from .holders import Folder
from .images import ImageSource
from .source import Source, SourceSpec

_SUFFIX = ".parquet"
_BATCH_ROWS = 8
PARTIAL_NOTE = ".partial.txt"  # in a downloaded folder that holds only a dataset's first files


class ParquetSource(ImageSource):
    kind = "parquet"

    @classmethod
    def accepts(cls, path: Path) -> bool:
        """A file, or a folder that has such files at its top and no loose images there."""
        suffixes = {one.suffix.lower() for one in (path.glob("*") if path.is_dir() else [path])}
        return _SUFFIX in suffixes and not suffixes & IMAGE_SUFFIXES

    @classmethod
    def open(cls, path: Path, spec: SourceSpec) -> Source:
        root = path if path.is_dir() else path.parent
        names = Folder(path).names() if path.is_dir() else [path.name]
        files = [name for name in names if name.lower().endswith(_SUFFIX) and name[0] != "."]
        rows = Rows(root, in_natural_order(files))
        if not rows.names():
            raise FramegaugeError(f"{path} holds no images: it has no rows.")
        note = path / PARTIAL_NOTE
        notes = [note.read_text(encoding="utf-8")] if path.is_dir() and note.exists() else []
        return cls(path, spec, root, rows, rows.names(), notes)


class Rows:
    """A holder whose files are rows, named as data.parquet#12. A few are in memory at a time."""

    _lock: threading.Lock
    _first: int  # the number of the first row in memory
    _reading: tuple[str, int] | None  # the file and the row group

    def __init__(self, root: Path, files: list[str], column: str | None = None) -> None:
        self._root = root
        self._layouts = {name: _layout(root / name, column) for name in files}
        self._after_fork()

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
        raise FramegaugeError(f"{path} has no column of images, only {names}.")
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

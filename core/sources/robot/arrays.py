"""Files of named arrays, whatever their format: what HDF5, Zarr and NumPy have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ...base.confinement import require_allowed
from ...base.errors import FramegaugeError, reason
from ...base.paths import refuse_lfs_pointer
from ...base.text import human_bytes
from .keys import ArrayFacts

MAX_BYTES = 1 << 30  # of one chunk, and of one episode's numbers
MAX_STEPS = 10_000_000  # of one episode: over two days at 50 a second


class Array(ABC):
    """Read by its rows, which are steps."""

    label: str  # for messages: its name and its file
    shape: tuple[int, ...]
    dtype: np.dtype[Any]  # `object` where each row is a run of bytes
    rows_together = 1  # how many are decompressed to get at one
    compression: str | None = None
    lossy_format: str | None = None
    blank: object = None  # the value of the chunks that are left out, where any may be

    @abstractmethod
    def read(self, start: int, stop: int) -> np.ndarray:
        """Raises where the file lacks those rows, but for what `unstored_rows` tells of."""

    @abstractmethod
    def stored_bytes(self, start: int, stop: int) -> int: ...

    def chunk_files(self, start: int, stop: int) -> list[Path]:
        """Where those rows have files of their own."""
        return []

    def unstored_rows(self, start: int, stop: int) -> int:
        """How many of them lack a chunk that its writer may have left out as blank."""
        return 0

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize

    def _require_sound_chunks(self, chunks: tuple[int, ...]) -> None:
        if not 0 < (size := math.prod(chunks) * self.dtype.itemsize) <= MAX_BYTES:
            raise FramegaugeError(
                f"{self.label} is stored in chunks of {'×'.join(map(str, chunks))}, which take "
                f"{human_bytes(size)} each; the limit is 1 GiB."
            )


class ArrayFile(ABC):
    """It opens on use, and can be pickled, shared by threads, and used after a fork or `close`."""

    path: Path

    @abstractmethod
    def arrays(self, group: str = "") -> list[ArrayFacts]:
        """All under that group, by their paths within it."""

    @abstractmethod
    def array(self, name: str) -> Array | None: ...

    @abstractmethod
    def children(self, group: str) -> list[str]:
        """The names in a group; none if it is no group."""

    def attribute(self, group: str, name: str) -> str | None:
        """One that is text or a number."""
        return None

    def close(self) -> None:  # noqa: B027 - not every kind holds something open
        pass


def require_file(path: Path) -> Path:
    """A link may lead anywhere: out of what a dashboard may read, or to a pipe that never ends."""
    if not require_allowed(path).is_file():
        raise FramegaugeError(f"{path} is missing, or is a link to something that is no file.")
    refuse_lfs_pointer(path)
    return path


def stamp_of(path: Path) -> tuple[int, ...]:
    """What changes when the file does."""
    facts = path.stat()
    return facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


@contextmanager
def reading(label: object) -> Iterator[None]:
    """The formats' libraries raise nearly anything on a damaged file."""
    try:
        yield
    except FramegaugeError:
        raise
    except Exception as error:
        cause = reason(error).strip("'\".")
        raise FramegaugeError(f"{label} is cut off, damaged or unreadable: {cause}.") from error

"""The folder of indexes in the cache: one process builds each, all share it, and old ones go.

Nothing here may keep a video from being read. Where the folder fails, an index stays in memory.
"""

import hashlib
import mmap
import os
import platform
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import av
from filelock import FileLock, Timeout

from ...base import progress, workspace
from ...base.atomic import DRAFT_PATTERN, publish
from .index_file import VERSION, Entry, unpacked
from .stamp import Stamp

MOST_BYTES = 2 << 30
# A mapped file is shared by all workers, but it holds a file descriptor.
MAPPED_BYTES = 1 << 18
_TRIMMED_SHARE = 0.8  # of `MOST_BYTES`, so that the folder is seldom listed
_BLOCK_BYTES = 4096
_TOTAL = "total"
_MOST_UNSAVED = 16

_unsaved: dict[Path, Entry] = {}


def folder() -> Path:
    return workspace.cache() / "indexes"


class Slot:
    """The place of one kind of index of one video."""

    def __init__(self, video: Path, kind: str) -> None:
        video = video.resolve()
        # Another FFmpeg or processor may find other packets, or round pixels another way.
        key = VERSION, av.__version__, av.library_versions, platform.machine(), str(video)
        name = hashlib.blake2b(ascii(key).encode(), digest_size=16).hexdigest()
        self._path = folder() / f"{name}.{kind}"
        self._is_saved = not _is_short_lived(video)

    def found(self, stamp: Stamp) -> Entry | None:
        entry = _unsaved.get(self._path)
        if entry is None or entry.stamp != stamp:
            entry = self._read() if self._is_saved else None
        return entry if entry and entry.stamp == stamp else None

    def filled(self, stamp: Stamp, build: Callable[[], bytes | None]) -> Entry | None:
        """Whoever comes while another builds it waits for that."""
        with ExitStack() as stack:
            if self._is_saved:
                with suppress(OSError, NotImplementedError):  # the latter: a disk without locks
                    stack.enter_context(_locked(self._path.with_name(f"{self._path.name}.lock")))
            if entry := self.found(stamp):
                return entry
            content = build()
            entry = unpacked(content) if content else None
            if not (content and entry):
                return None
            if self._is_saved and self._save(content):
                return (len(content) >= MAPPED_BYTES and self.found(stamp)) or entry
        _unsaved[self._path] = entry
        for path in list(_unsaved)[:-_MOST_UNSAVED]:
            _unsaved.pop(path, None)
        return entry

    def empty(self) -> None:
        _unsaved.pop(self._path, None)
        with suppress(OSError):
            self._path.unlink()

    def _read(self) -> Entry | None:
        try:
            with self._path.open("rb", buffering=0) as file:
                if os.fstat(file.fileno()).st_size < MAPPED_BYTES:
                    entry = unpacked(file.read())
                else:
                    entry = unpacked(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        except (OSError, ValueError):  # the latter: it was emptied just now
            return None
        with suppress(OSError):
            os.utime(self._path)  # its last use
        return entry

    def _save(self, content: bytes) -> bool:
        try:
            _make_room(self._path.parent, _on_disk(len(content)))
            publish(self._path, content)
        except OSError:
            return False
        return True


def _is_short_lived(video: Path) -> bool:
    """A run's trial encodings and a job's drafts come by the thousand, and are soon gone."""
    is_draft = any(part.startswith(DRAFT_PATTERN.rstrip("*")) for part in video.parts)
    return is_draft or video.is_relative_to(workspace.home().resolve() / "runs")


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_name(_TOTAL).touch()  # raises in a read-only folder, where a lock may just look taken
    lock = FileLock(path)
    while not lock.is_locked:
        progress.advance()  # or a job would take the wait for a hang
        with suppress(Timeout):
            lock.acquire(timeout=0.5, poll_interval=0.005)
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            path.unlink()


def _make_room(indexes: Path, more: int) -> None:
    """A running total, which errs on the high side, says when the folder has to be listed."""
    with ExitStack() as stack:
        with suppress(NotImplementedError):
            stack.enter_context(FileLock(indexes / f"{_TOTAL}.lock"))
        try:
            total = int((indexes / _TOTAL).read_bytes())
        except (OSError, ValueError):
            total = MOST_BYTES
        if not 0 <= total <= MOST_BYTES - more:
            total = _trim(indexes, _TRIMMED_SHARE * MOST_BYTES - more)
        (indexes / _TOTAL).write_text(str(total + more), encoding="ascii")


def _trim(indexes: Path, most: float) -> int:
    """Deletes those that were used longest ago, and returns the bytes of the rest."""
    files = []
    for file in indexes.iterdir():
        with suppress(OSError):
            if file.stem != _TOTAL and file.suffix != ".lock":
                state = file.stat()
                files.append((state.st_mtime_ns, _on_disk(state.st_size), file))
    total = sum(size for _, size, _ in files)
    for _, size, file in sorted(files):
        if total <= most:
            break
        with suppress(OSError):
            file.unlink(missing_ok=True)
            total -= size
    return total


def _on_disk(size: int) -> int:
    return size + -size % _BLOCK_BYTES

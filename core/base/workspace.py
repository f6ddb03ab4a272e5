"""Where framegauge keeps its own files."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path, user_data_path

from .errors import FramegaugeError, reason, refuse_loop

HOME_VARIABLE = "FRAMEGAUGE_HOME"
CACHE_VARIABLE = "FRAMEGAUGE_CACHE"


def home() -> Path:
    return _named_by(HOME_VARIABLE) or user_data_path("framegauge", False)


def cache() -> Path:
    """Holds only what can be downloaded or made again."""
    return _named_by(CACHE_VARIABLE) or user_cache_path("framegauge", False)


def _named_by(variable: str) -> Path | None:
    if not (named := os.environ.get(variable)):
        return None
    path = Path(named).expanduser().absolute()
    try:
        refuse_loop(path)
    except FramegaugeError as error:
        raise FramegaugeError(f"{variable}: {error}") from error
    return path


def folder(*parts: str) -> Path:
    """A folder of the workspace, made if it is missing."""
    return _made(home().joinpath(*parts), f"The workspace {home()}", HOME_VARIABLE)


def cache_folder(*parts: str) -> Path:
    return _made(cache().joinpath(*parts), f"The cache {cache()}", CACHE_VARIABLE)


def _made(path: Path, label: str, variable: str) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FramegaugeError(
            f"{label} cannot be used: {reason(error)}. "
            f"Set {variable} to a folder that you can write to."
        ) from error
    return path


@contextmanager
def timing_lock() -> Iterator[None]:
    """Held for each item of heavy work, so that nothing runs beside a timing."""
    lock = FileLock(folder() / "timing.lock")
    # Whoever waits holds the turnstile, so the holder cannot take the lock straight back.
    with FileLock(folder() / "turnstile.lock"):
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def is_timing_lock_wanted() -> bool:
    try:
        with FileLock(folder() / "turnstile.lock", blocking=False):
            return False
    except Timeout:
        return True


def disk_bytes(path: Path | os.DirEntry[str]) -> int:
    """The size of a file or a tree; what vanishes meanwhile, or is a link to nothing, is 0."""
    try:
        if not path.is_dir():
            return path.stat().st_size
        with os.scandir(path) as children:
            return sum(disk_bytes(one) for one in children if not _is_linked_folder(one))
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ELOOP):
            return 0
        raise


def _is_linked_folder(entry: os.DirEntry[str]) -> bool:
    """It may lead back up the tree."""
    return entry.is_symlink() and os.path.isdir(entry)  # noqa: PTH112 - which never raises

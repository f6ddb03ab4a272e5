"""Where framegauge keeps its own files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path, user_data_path

from .errors import FramegaugeError, reason

HOME_VARIABLE = "FRAMEGAUGE_HOME"
CACHE_VARIABLE = "FRAMEGAUGE_CACHE"


def home() -> Path:
    named = os.environ.get(HOME_VARIABLE)
    return Path(named).expanduser().absolute() if named else user_data_path("framegauge", False)


def cache() -> Path:
    """Holds only what can be downloaded or made again."""
    named = os.environ.get(CACHE_VARIABLE)
    return Path(named).expanduser().absolute() if named else user_cache_path("framegauge", False)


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
    """The size of a file or a tree; files that vanish meanwhile count as nothing."""
    try:
        if not path.is_dir():
            return path.stat().st_size
        with os.scandir(path) as children:
            return sum(map(disk_bytes, children))
    except FileNotFoundError:
        return 0

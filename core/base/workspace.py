"""Where framegauge keeps its own files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

from .errors import FramegaugeError, reason

HOME_VARIABLE = "FRAMEGAUGE_HOME"


def home() -> Path:
    named = os.environ.get(HOME_VARIABLE)
    return Path(named).expanduser().absolute() if named else user_data_path("framegauge", False)


def folder(*parts: str) -> Path:
    """A folder of the workspace, made if it is missing."""
    path = home().joinpath(*parts)
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FramegaugeError(
            f"The workspace {home()} cannot be used: {reason(error)}. "
            f"Set {HOME_VARIABLE} to a folder that you can write to."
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


def disk_bytes(path: Path) -> int:
    """The size of a file or a tree; files that vanish meanwhile count as nothing."""
    try:
        if not path.is_dir():
            return path.stat().st_size
        return sum(disk_bytes(child) for child in path.iterdir())
    except FileNotFoundError:
        return 0

"""Where a job keeps its own files within the folder that it writes to."""

import shutil
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from .atomic import DRAFT_PATTERN, remove

LEDGER, DRAFTS, LOCK = ".framegauge", "drafts", "lock"


def clear_drafts(out: Path) -> None:
    """Only for the holder of the folder's lock."""
    # A cluster's worker may still be writing there; it stops when its folder is gone.
    shutil.rmtree(out / LEDGER / DRAFTS, ignore_errors=True)
    for folder in (out, out / LEDGER):
        for draft in list(folder.glob(DRAFT_PATTERN)):
            remove(draft)


def clear_abandoned_drafts(out: Path) -> None:
    """Unless the folder is gone, or the drafts are those of another job that is at work there."""
    with suppress(OSError):  # as which a lock that is taken counts
        if (out / LEDGER).is_dir():
            with FileLock(out / LEDGER / LOCK, blocking=False):
                clear_drafts(out)

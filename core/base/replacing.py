"""What a writer says before it touches a folder that already holds something."""

import os
from collections.abc import Callable
from itertools import count
from pathlib import Path

from .errors import FramegaugeError

REPLACED = "replaced"  # beside a folder's ledger: what had to make room, and may still be wanted
# Gets a sentence on what would be replaced, before anything is. It raises to prevent that.
Confirm = Callable[[str], None]


class FolderTakenError(FramegaugeError):
    """What the folder holds is never replaced by this writer, and a new folder would do."""


def unused_folder(taken: Path) -> Path:
    """`frames-2` beside `frames`, and `frames-3` beside `frames-2`."""
    stem, _, number = taken.name.rpartition("-")
    is_numbered = number.isdecimal() and os.path.lexists(taken.parent / stem) and stem
    beside = (taken.parent / f"{stem if is_numbered else taken.name}-{n}" for n in count(2))
    return next(one for one in beside if not os.path.lexists(one))

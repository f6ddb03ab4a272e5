"""The folder that a job writes to, and its ledger of what is finished."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..base.atomic import publishing, remove_drafts
from ..base.errors import FramegaugeError, reason
from ..base.events import Record
from ..base.paths import is_litter
from ..base.workspace import disk_bytes

LEDGER = ".framegauge"
FORMAT_VERSION = 1


class Output:
    """Belongs to one job: the same job may go on in it, and no other may touch it."""

    def __init__(self, folder: Path, job: Record) -> None:
        self.folder, self._ledger = folder, folder / LEDGER
        self._job = json.loads(json.dumps({"version": FORMAT_VERSION, **job}))

    def check(self, sources: Sequence[Path]) -> None:
        real = self.folder.resolve()
        for source in sources:
            if real.is_relative_to(source) or source.is_relative_to(real):
                raise FramegaugeError(
                    f"{self.folder} overlaps the source {source}. Choose another folder."
                )
        nearest = next(one for one in (real, *real.parents) if os.path.exists(one))  # noqa: PTH110
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise FramegaugeError(
                f"{self.folder} cannot be made: {nearest} is no folder that you can write to."
            )
        try:
            held = [one.name for one in self.folder.iterdir()] if self.folder.exists() else []
            owner = (
                json.loads(path.read_bytes())
                if (path := self._ledger / "job.json").exists()
                else None
            )
        except (OSError, ValueError) as error:
            raise FramegaugeError(f"{self.folder} cannot be used: {reason(error)}.") from error
        if owner not in (None, self._job):
            raise FramegaugeError(
                f"{self.folder} holds the output of another job or settings. Choose a new folder."
            )
        if owner is None and (
            others := [name for name in held if name == ".git" or not is_litter(name)]
        ):
            raise FramegaugeError(
                f"{self.folder} already holds {others[0]}. Choose a new or empty folder."
            )

    @contextmanager
    def claimed(self) -> Iterator[None]:
        self._ledger.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self._ledger / "lock").acquire(timeout=5)
        except Timeout as error:
            raise FramegaugeError(f"Another job is writing to {self.folder}.") from error
        with lock:
            self.check([])
            remove_drafts(self.folder)
            _write(self._ledger / "job.json", self._job)
            yield

    def finished(self, name: str, stamp: str) -> Record | None:
        """Its row, if it was made from the same input and is still whole."""
        with suppress(OSError, ValueError, KeyError):
            entry = json.loads(self._entry(name).read_bytes())
            path = self.folder / name
            if (
                entry["stamp"] == stamp
                and path.exists()
                and disk_bytes(path) == entry["row"]["bytes"]
            ):
                return dict(entry["row"])
        return None

    def record(self, name: str, stamp: str, row: Record) -> None:
        _write(self._entry(name), {"name": name, "stamp": stamp, "row": row})

    def _entry(self, name: str) -> Path:
        return self._ledger / f"{hashlib.sha256(ascii(name).encode()).hexdigest()[:24]}.json"


def _write(path: Path, record: Record) -> None:
    with publishing(path) as draft:
        draft.write_text(json.dumps(record), encoding="utf-8")

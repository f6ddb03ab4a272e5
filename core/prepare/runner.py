"""Runs a job's items, here or on a cluster. Each output appears whole, and is made only once."""

import errno
import hashlib
import os
import pickle
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..base.atomic import remove
from ..base.errors import FramegaugeError
from ..base.events import Batch, Event, ItemDone, Progress, Record
from ..base.text import counted, printable
from ..base.workspace import is_timing_lock_wanted
from .crews import Crew, hired
from .maker import Make, failure, made
from .output import Output
from .supervisor import supervised

_REPORT_SECONDS = 0.3  # each report is a write to the store


@dataclass(frozen=True)
class Item:
    name: str  # of its output, within the job's folder
    make: Make  # picklable
    inputs: Sequence[str | Path]
    # Chores, such as copying a file, run in the job's own process and get a row only if they fail.
    is_chore: bool = False
    recipe: str = ""  # whatever else decides the output

    def survey(self) -> tuple[str, int]:
        """A stamp that changes with the inputs, and their size."""
        facts = []
        for path in self.inputs:
            with suppress(OSError):
                stat = os.stat(path)  # noqa: PTH116 - 300,000 Paths take seconds to make
                facts.append((stat.st_size, stat.st_mtime_ns))
        stamp = hashlib.sha256(ascii((facts, self.recipe)).encode()).hexdigest()[:20]
        return stamp, sum(size for size, _ in facts)


def run_items(
    items: Sequence[Item], output: Output, crew: Crew, reported: Mapping[str, ItemDone]
) -> Iterator[Event]:
    """`reported` is what an earlier attempt of this same run has said."""
    tally, chores, work = _Tally(output, reported), [], []
    for number, item in enumerate(items):
        stamp, size = item.survey()
        if (row := output.finished(item.name, stamp)) is None:
            chores.append(number) if item.is_chore else work.append((size, number))
            tally.total += size + 1
        else:
            tally.skip(item, row)
        yield from tally.report(f"Checking {number + 1:,} of {counted(len(items), 'file')}")
    for number in chores:
        item = items[number]
        tally.settle(item, item.survey(), _chore(item, output))
        yield from tally.report(f"Wrote {item.name}")
    # The largest first, so that no process is left alone with one at the end.
    work.sort(key=lambda one: (one[0], -one[1]))
    if work:
        yield from _by_crew(items, [number for _, number in work], crew, tally)
    yield from tally.report("Finishing", is_idle=True)


def _by_crew(
    items: Sequence[Item], stack: list[int], crew: Crew, tally: "_Tally"
) -> Iterator[Event]:
    running: dict[Future[Record], tuple[Item, tuple[str, int]]] = {}
    count, drafts = len(stack), tally.output.drafts
    with hired(crew) as (executor, window):
        while stack or running:
            room = window()
            # A study that waits gets its turn once what is under way has ended.
            gives_way = bool(running) and not crew.scheduler and is_timing_lock_wanted()
            while stack and len(running) < room and not gives_way:
                item = items[stack.pop()]
                survey, name = item.survey(), PurePosixPath(item.name).name
                task = pickle.dumps(item.make), drafts, name, crew.stall_seconds
                running[executor.submit(supervised, *task)] = item, survey
            if not running:
                time.sleep(1)
            for future in wait(running, _REPORT_SECONDS, FIRST_COMPLETED).done:
                tally.settle(*running.pop(future), _row_of(future, crew))
            message = f"{count - len(stack) - len(running):,} of {counted(count, 'clip')}"
            message += f", {tally.failed:,} failed" * bool(tally.failed)
            message += ", waiting for the cluster's workers" * (not room)
            yield from tally.report(message, is_idle=not running)


def _row_of(future: Future[Record], crew: Crew) -> Record:
    if future.cancelled():
        raise ConnectionError(f"The scheduler {crew.scheduler} dropped the job")
    error = future.exception()
    if type(error).__name__ == "KilledWorker":
        return {"status": "failed", "error": "The cluster's workers died on it, several times."}
    if isinstance(error, ImportError):
        raise FramegaugeError(f"The cluster's workers need this framegauge installed: {error}.")
    return future.result()


def _chore(item: Item, output: Output) -> Record:
    draft = output.drafts / "chore" / PurePosixPath(item.name).name
    remove(draft.parent)
    draft.parent.mkdir()
    return made(item.make, draft) | {"draft": str(draft)}


class _Tally:
    """Publishes what was made, and tells of it a few times a second."""

    def __init__(self, output: Output, reported: Mapping[str, ItemDone]) -> None:
        self.output, self._reported = output, reported
        self.total = self.failed = self._done = 0
        self._untold: list[ItemDone] = []
        self._told_at = time.monotonic()

    def skip(self, item: Item, row: Record) -> None:
        earlier = self._reported.get(printable(item.name))
        if earlier.rows[0]["status"] != "ok" if earlier else not item.is_chore:
            self._tell(item, row | {"skipped": True})

    def settle(self, item: Item, survey: tuple[str, int], row: Record) -> None:
        (stamp, size), path, draft = survey, self.output.folder / item.name, row.pop("draft", None)
        facts = {"item": printable(item.name), "source_bytes": size, "skipped": False}
        if row["status"] == "ok":
            try:
                if notes := self.output.publish(Path(draft), item.name, stamp, facts | row):
                    row["notes"] = [*row.get("notes", []), *notes]
            except OSError as error:
                row = failure(error)
        if row["status"] == "no room":  # the run stops, and can be resumed
            raise OSError(errno.ENOSPC, f"There is no room left for {path}")
        if row["status"] == "not shared":
            raise FramegaugeError(
                f"A worker cannot see {self.output.folder}. It was deleted, or is not on storage "
                "that all workers share under this path."
            )
        self._done += size + 1
        self.failed += row["status"] != "ok"
        if (
            not item.is_chore
            or row["status"] != "ok"
            or row.get("notes")
            or facts["item"] in self._reported
        ):
            self._tell(item, facts | row)

    def report(self, message: str, is_idle: bool = False) -> Iterator[Event]:
        is_due = time.monotonic() > self._told_at + _REPORT_SECONDS
        if is_due:
            yield Progress(self._done, max(1, self.total, self._done), printable(message))
        if (is_due and self._untold) or (is_idle and (self._untold or is_timing_lock_wanted())):
            yield Batch(self._untold, is_idle)
            self._untold = []
        if is_due:
            self._told_at = time.monotonic()

    def _tell(self, item: Item, row: Record) -> None:
        path = printable(str(self.output.folder / item.name)) if row["status"] == "ok" else None
        self._untold.append(ItemDone(row["item"], [row | {"path": path}], [{}]))

"""Runs a job's items, and publishes what they make."""

import errno
import hashlib
import os
import pickle
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ...base.atomic import remove
from ...base.errors import FramegaugeError
from ...base.text import counted, printable, some
from ...base.workspace import is_timing_lock_wanted
from ...runs.events import Batch, Event, Finding, ItemDone, Progress
from ...runs.rows import OK
from .maker import Make, failure, made
from .output import Output
from .pools import Pool, started
from .rows import ClipRow
from .supervisor import Outcome, supervised

_REPORT_SECONDS = 0.3  # each report is a write to the store


class Review(NamedTuple):
    """Measures an output that is there already, where its row does not say enough."""

    is_due: Callable[[ClipRow], bool]
    measure: Callable[[Path], ClipRow]  # picklable


@dataclass(frozen=True)
class Item:
    name: str  # of its output, within the job's folder
    make: Make  # picklable
    inputs: Sequence[str | Path]
    # Light work, such as a copy, is done in the job's own process, and gets a row only if it fails.
    is_inline: bool = False
    recipe: str = ""  # whatever else decides the output
    review: Review | None = None
    size: int | None = None  # of the part of its inputs that it reads, if not all

    @property
    def key(self) -> str:
        """Its name as valid text, in which names that are not UTF-8 still differ."""
        return printable(self.name.encode(errors="backslashreplace").decode())

    def survey(self) -> tuple[str, int]:
        """A stamp that changes with the inputs, and their size."""
        facts = []
        for path in self.inputs:
            with suppress(OSError):
                stat = os.stat(path)  # noqa: PTH116 - 300,000 Paths take seconds to make
                facts.append((stat.st_size, stat.st_mtime_ns))
        stamp = hashlib.sha256(ascii((facts, self.recipe)).encode()).hexdigest()[:20]
        return stamp, self.size if self.size and facts else sum(size for size, _ in facts)


def stamps_of(items: Iterable[Item]) -> Iterator[tuple[str, str]]:
    """Those that take work. Copies follow their source without a question."""
    return ((item.name, item.survey()[0]) for item in items if not item.is_inline)


def run_items(
    items: Sequence[Item],
    output: Output,
    pool: Pool,
    reported: Mapping[str, list[ClipRow]],
    noun: str = "clip",
) -> Iterator[Event]:
    """`reported` is what an earlier attempt of this run has said. Progress counts `noun`s."""
    tally, inline, work = _Tally(output, reported), [], []
    for number, item in enumerate(items):
        stamp, size = item.survey()
        row = output.finished(item.name, stamp)
        if row and item.review and item.review.is_due(row):
            tally.reviewed[item.name] = row
        if row is None or item.name in tally.reviewed:
            inline.append(number) if item.is_inline else work.append((size, number))
            tally.total += size + 1
        else:
            tally.skip(item, row)
        yield from tally.report(f"Checking {number + 1:,} of {counted(len(items), 'file')}")
    for number in inline:
        item = items[number]
        tally.settle(item, item.survey(), _made_inline(item, output))
        yield from tally.report(f"Wrote {item.name}")
    # The largest first, so that no process is left alone with one at the end.
    work.sort(key=lambda one: (one[0], -one[1]))
    if work:
        yield from _in_pool(items, [number for _, number in work], pool, tally, noun)
    yield from tally.report("Finishing", is_idle=True)
    yield Finding({"leftovers": _leftover_note(output), "written_bytes": output.written_bytes()})


def _leftover_note(output: Output) -> str | None:
    """They stay, since people delete sources that they have converted."""
    if not (names := output.leftovers()):
        return None
    return printable(
        f"{output.folder} also holds {some(names)}, made from what is no longer in the source."
    )


def _in_pool(
    items: Sequence[Item], stack: list[int], pool: Pool, tally: "_Tally", noun: str
) -> Iterator[Event]:
    running: dict[Future[Outcome], tuple[int, tuple[str, int]]] = {}
    count, drafts = len(stack), tally.output.drafts
    with started(pool) as (executor, window):
        while stack or running:
            room = window()
            # A study that waits gets its turn once what is under way has ended.
            gives_way = bool(running) and not pool.scheduler and is_timing_lock_wanted()
            if gives_way:
                stack += [running.pop(one)[0] for one in reversed([*running]) if one.cancel()]
            while stack and len(running) < room and not gives_way:
                item = items[number := stack.pop()]
                survey, name = item.survey(), PurePosixPath(item.name).name
                task = pickle.dumps(tally.work_on(item)), drafts, name, pool.stall_seconds
                running[executor.submit(supervised, *task)] = number, survey
            if not room and not running:
                time.sleep(1)
            for future in wait(running, _REPORT_SECONDS, FIRST_COMPLETED).done:
                number, survey = running.pop(future)
                tally.settle(items[number], survey, _outcome_of(future, pool))
            message = f"{count - len(stack) - len(running):,} of {counted(count, noun)}"
            if tally.failed:
                message += f", {tally.failed:,} failed"
            if not room:
                message += ", waiting for the cluster's workers"
            yield from tally.report(message, is_idle=not running)


def _measured(measure: Callable[[Path], ClipRow], path: Path, draft: Path) -> ClipRow:
    draft.touch()  # a maker expects one
    return measure(path)


def _outcome_of(future: Future[Outcome], pool: Pool) -> Outcome:
    if future.cancelled():
        raise ConnectionError(f"The scheduler {pool.scheduler} dropped the job")
    error = future.exception()
    if type(error).__name__ == "KilledWorker":
        return Outcome(
            ClipRow(status="failed", error="The cluster's workers died on it, several times.")
        )
    if isinstance(error, ImportError):
        raise FramegaugeError(f"The cluster's workers need this framegauge installed: {error}.")
    return future.result()


def _made_inline(item: Item, output: Output) -> Outcome:
    draft = output.drafts / "inline" / PurePosixPath(item.name).name
    remove(draft.parent)
    draft.parent.mkdir()
    return Outcome(made(item.make, draft), draft)


class _Tally:
    """Publishes what was made, and tells of it a few times a second."""

    def __init__(self, output: Output, reported: Mapping[str, list[ClipRow]]) -> None:
        self.output, self._reported = output, reported
        self.total = self.failed = self._done = 0
        self.reviewed: dict[str, ClipRow] = {}  # what the ledger has of those under review
        self._untold: list[ItemDone] = []
        self._told_at = time.monotonic()

    def skip(self, item: Item, row: ClipRow) -> None:
        earlier = self._reported.get(item.key)
        if earlier[0].status != OK if earlier else not item.is_inline:
            self._tell(item, replace(row, skipped=True))

    def work_on(self, item: Item) -> Make:
        if item.review and item.name in self.reviewed:
            return partial(_measured, item.review.measure, self.output.folder / item.name)
        return item.make

    def settle(self, item: Item, survey: tuple[str, int], outcome: Outcome) -> None:
        (stamp, size), (row, draft) = survey, outcome
        kept, earlier = self.reviewed.pop(item.name, None), self._reported.get(item.key)
        is_own = bool(earlier and earlier[0].status == OK and not earlier[0].skipped)

        def named(row: ClipRow) -> ClipRow:
            skipped = bool(kept) and row.status == OK and not is_own
            return replace(
                row,
                item=printable(item.name),
                source_bytes=row.source_bytes or size,
                skipped=skipped,
            )

        if kept and row.status in (OK, "failed"):
            if draft:
                remove(draft.parent)
                row = replace(row, bytes=kept.bytes, seconds=kept.seconds, notes=kept.notes)
            self.output.amend(item.name, named(row))
        elif draft and row.status == OK:
            try:
                if notes := self.output.publish(draft, item.name, stamp, named(row)):
                    row = replace(row, notes=[*(row.notes or []), *notes])
            except OSError as error:
                row = failure(error)
        if row.status == "no room":  # the run stops, and can be resumed
            raise OSError(
                errno.ENOSPC, f"There is no room left for {self.output.folder / item.name}"
            )
        if row.status == "not shared":
            raise FramegaugeError(
                f"A worker cannot see {self.output.folder}. It was deleted, or is not on storage "
                "that all workers share under this path."
            )
        # A source that is only gone has no size, and what was made of it stays.
        if (
            row.status != OK
            and size
            and (notes := self.output.set_aside_outdated(item.name, stamp))
        ):
            row = replace(row, notes=notes)
        self._done += size + 1
        self.failed += row.status != OK
        is_news = row.status != OK or row.notes or item.key in self._reported
        if is_news or not item.is_inline:
            self._tell(item, named(row))

    def report(self, message: str, is_idle: bool = False) -> Iterator[Event]:
        is_due = time.monotonic() > self._told_at + _REPORT_SECONDS
        if is_due:
            yield Progress(self._done, max(1, self.total, self._done), printable(message))
        if (is_due and self._untold) or (is_idle and (self._untold or is_timing_lock_wanted())):
            yield Batch(self._untold, is_idle)
            self._untold = []
        if is_due:
            self._told_at = time.monotonic()

    def _tell(self, item: Item, row: ClipRow) -> None:
        if row.status == OK:
            row = replace(row, path=printable(str(self.output.folder / item.name)))
        self._untold.append(ItemDone(item.key, [row]))

"""Runs a job's items in local processes. Each output appears whole, and is made only once."""

import errno
import hashlib
import multiprocessing
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path

from ..base.atomic import publishing, remove_drafts
from ..base.errors import reason
from ..base.events import Event, ItemDone, Progress, Record
from ..base.text import printable
from ..base.workspace import disk_bytes
from .output import Output

_NO_ROOM = (errno.ENOSPC, errno.EFBIG, getattr(errno, "EDQUOT", errno.ENOSPC))


@dataclass(frozen=True)
class Item:
    name: str  # of its output, within the job's folder
    make: Callable[[Path], Record | None]  # writes that path, and may return columns; picklable
    inputs: Sequence[Path]
    # Chores, such as copying a file, run in the job's own process and get a row only if they fail.
    is_chore: bool = False

    def survey(self) -> tuple[str, int]:
        """A stamp that changes with the inputs, and their size."""
        stats = [path.stat() for path in self.inputs if path.exists()]
        facts = ascii([(one.st_size, one.st_mtime_ns) for one in stats])
        return hashlib.sha256(facts.encode()).hexdigest(), sum(one.st_size for one in stats)


def run_items(
    items: Sequence[Item], output: Output, workers: int, reported: Mapping[str, ItemDone]
) -> Iterator[Event]:
    """`reported` is what an earlier attempt of this same run has said."""
    surveys = {item.name: item.survey() for item in items}
    total, waiting = sum(size + 1 for _, size in surveys.values()), []
    for item in items:
        key = printable(item.name)
        if (row := output.finished(item.name, surveys[item.name][0])) is None:
            waiting.append(item)
        elif not item.is_chore and (key not in reported or reported[key].rows[0]["status"] != "ok"):
            yield ItemDone(key, [row | {"skipped": True}], [{}])
    done = total - sum(surveys[item.name][1] + 1 for item in waiting)
    yield Progress(done, total, f"{len(waiting):,} files to write")
    # The largest first, so that no process is left alone with one at the end.
    work = sorted(
        (one for one in waiting if not one.is_chore), key=lambda one: -surveys[one.name][1]
    )
    chores = ((one, _made(one, output.folder)) for one in waiting if one.is_chore)
    for batch in (_in_processes(work, output.folder, workers), chores):
        for item, row in batch:
            stamp, size = surveys[item.name]
            key, done = printable(item.name), done + size + 1
            row = {"item": key, "source_bytes": size, "skipped": False, "path": None} | row
            if row["status"] == "ok":
                output.record(item.name, stamp, row)
            if not item.is_chore or row["status"] != "ok" or key in reported:
                yield ItemDone(key, [row], [{}])
                yield Progress(done, total, f"Wrote {key}")
    remove_drafts(output.folder)


def _made(item: Item, folder: Path) -> Record:
    start, path = time.perf_counter(), folder / item.name
    try:
        with publishing(path) as draft:
            columns = item.make(draft) or {}
    except Exception as error:
        if getattr(error, "errno", None) in _NO_ROOM:
            # Not this item's fault: the run stops, and can be resumed.
            raise OSError(errno.ENOSPC, f"There is no room left for {path}") from error
        return {"status": "failed", "error": printable(reason(error))}
    facts = {"path": printable(str(path)), "bytes": disk_bytes(path)}
    return {"status": "ok", **facts, "seconds": time.perf_counter() - start, **columns}


def _in_processes(
    items: Iterable[Item], folder: Path, workers: int
) -> Iterator[tuple[Item, Record]]:
    """A crash takes the whole pool, so the items that were running are tried again one by one."""
    queue = deque(items)
    while queue:
        suspects: list[Item] = []
        context = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(min(workers, len(queue)), context, _die_with_parent) as pool:
            running: dict[Future[Record], Item] = {}
            while running or (queue and not suspects):
                while queue and len(running) < workers and not suspects:
                    try:
                        running[pool.submit(_made, queue[0], folder)] = queue[0]
                        queue.popleft()
                    except BrokenProcessPool:
                        suspects.append(queue.popleft())
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    if isinstance(future.exception(), BrokenProcessPool):
                        suspects.append(running.pop(future))
                    else:
                        yield running.pop(future), future.result()
        for item in suspects:
            if workers > 1:
                yield from _in_processes([item], folder, 1)
            else:
                yield item, {"status": "failed", "error": "The process that worked on it died."}


def _die_with_parent() -> None:
    """Else a killed job's processes would write on beside the one that resumes it."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()

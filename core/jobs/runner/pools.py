"""Who does a job's items: this machine, or a Dask cluster. Both are an `Executor`."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

from pydantic import BaseModel

from ...base.confinement import allowed_folders
from ...base.errors import FramegaugeError, reason
from ...base.machine import usable_cores
from ...base.paths import user_path
from . import PoolOptions
from .supervisor import end_idle_makers

_CONNECT_SECONDS, _RECOUNT_SECONDS = 10, 5


class Pool(BaseModel, frozen=True):
    workers: int = 1  # on a cluster, its threads when the job was launched
    scheduler: str | None = None
    most_at_once: int | None = None  # on a cluster, if the user set a limit
    stall_seconds: float = PoolOptions.stall_seconds

    @property
    def threads(self) -> int:
        """For each worker's encoder. With 0, it chooses for itself."""
        if self.scheduler:
            return 1
        return max(1, usable_cores() // self.workers) if self.workers > 1 else 0

    def at_most(self, items: int) -> Self:
        return self.model_copy(update={"workers": min(self.workers, items)})


class Started(NamedTuple):
    executor: Executor
    window: Callable[[], int]  # how many items to hand over at a time; 0 while there are no workers


def pool_of(options: PoolOptions) -> Pool:
    workers, scheduler, stall_seconds = options.workers, options.scheduler, options.stall_seconds
    if workers is not None and not 1 <= workers <= (100_000 if scheduler else 512):
        raise FramegaugeError(f"workers is {workers}; it must be from 1 to 512.")
    if scheduler is None:
        return Pool(workers=workers or usable_cores(), stall_seconds=stall_seconds)
    if allowed_folders() is not None:  # a scheduler's answers are pickles, which can run any code
        raise FramegaugeError(
            "Others can reach this dashboard, so clusters are for the shell only."
        )
    address = str(user_path(scheduler)) if _is_file(scheduler) else scheduler.strip()
    with _client(address) as client:
        threads = max(1, sum(client.nthreads().values()))
    return Pool(
        workers=min(workers or threads, threads),
        scheduler=address,
        most_at_once=workers,
        stall_seconds=stall_seconds,
    )


@contextmanager
def started(pool: Pool) -> Iterator[Started]:
    """The window is twice the threads, so that none waits while we publish and report."""
    if pool.scheduler is None:
        executor = ThreadPoolExecutor(pool.workers)
        try:
            yield Started(executor, lambda: 2 * pool.workers)
        finally:
            executor.shutdown(cancel_futures=True)
            end_idle_makers()
        return
    with _client(pool.scheduler) as client:
        threads, counted = 0, 0.0

        def window() -> int:
            """A cluster may grow and shrink."""
            nonlocal threads, counted
            if client.status != "running":
                raise ConnectionError(f"The scheduler {pool.scheduler} is gone")
            if not threads or time.monotonic() > counted + _RECOUNT_SECONDS:
                threads, counted = sum(client.nthreads().values()), time.monotonic()
            return min(2 * threads, pool.most_at_once or 2 * threads)

        yield Started(client.get_executor(pure=False), window)


def _is_file(scheduler: str) -> bool:
    return scheduler.strip().lower().endswith(".json")


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise FramegaugeError(
            "A scheduler needs Dask. Install it with: pip install 'framegauge[cluster]'"
        ) from error
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    if not address or (_is_file(address) and not user_path(address).is_file()):
        # Dask would start a cluster of its own, or wait for the file.
        raise FramegaugeError(f"The scheduler {address!r} is no address, and no file that exists.")
    where = {"scheduler_file" if _is_file(address) else "address": address}
    try:
        return Client(**where, timeout=_CONNECT_SECONDS, set_as_default=False)
    except Exception as error:
        raise FramegaugeError(
            f"The scheduler {address} cannot be reached: {reason(error)}."
        ) from error

"""Work on single frames in threads, so that it keeps up with an encoder that has several."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from ...base.machine import usable_cores

Given = TypeVar("Given")
Result = TypeVar("Result")
_MOST_THREADS = 4  # more would wait for the decoder


def mapped_ahead(
    function: Callable[[Given], Result], items: Iterable[Given], threads: int
) -> Iterator[Result]:
    """As `map`, with only a few items in memory. As for an encoder, 0 threads mean all cores."""
    if (threads := min(threads or usable_cores(), _MOST_THREADS)) == 1:
        yield from map(function, items)
        return
    pending = deque[Future[Result]]()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        yield from (one.result() for one in pending)

"""Keeps a bounded number of readers open, for datasets of more files than a process may hold."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, Generic, Protocol, TypeVar

from ...base import forks

MOST_OPEN = 32
_MOST_KNOWN = 4096


class Closable(Protocol):
    def close(self) -> None: ...


Reader = TypeVar("Reader", bound=Closable)


class ReaderPool(Generic[Reader]):
    """A closed reader keeps its index and opens again by itself, so many more stay known."""

    _known: OrderedDict[object, Reader]
    _open: OrderedDict[object, Reader]
    _lock: threading.Lock

    def __init__(self, most_open: int = MOST_OPEN) -> None:
        self.__setstate__({"most_open": most_open})

    def get(self, key: object, make: Callable[[], Reader]) -> Reader:
        with self._lock:
            reader = self._known.pop(key, None)
            reader = self._known[key] = self._open[key] = make() if reader is None else reader
            self._open.move_to_end(key)
            while len(self._open) > self.most_open:
                self._open.popitem(last=False)[1].close()
            if len(self._known) > max(_MOST_KNOWN, self.most_open):
                self._known.popitem(last=False)
        return reader

    def close(self) -> None:
        with self._lock:
            while self._open:
                self._open.popitem()[1].close()

    def _after_fork(self) -> None:
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {"most_open": self.most_open}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.most_open: int = state["most_open"]
        self._known, self._open, self._lock = OrderedDict(), OrderedDict(), threading.Lock()
        forks.watch(self)

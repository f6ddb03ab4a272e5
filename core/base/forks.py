"""Child processes: objects that start afresh in one, and ending with the parent."""

import multiprocessing
import os
import threading
import weakref
from typing import Protocol


class ForkAware(Protocol):
    def _after_fork(self) -> None: ...


_watched: weakref.WeakSet[ForkAware] = weakref.WeakSet()


def watch(holder: ForkAware) -> None:
    _watched.add(holder)


def die_with_parent() -> None:
    """For a child of `multiprocessing`, which would outlive a parent that is killed."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def _notify() -> None:
    for holder in list(_watched):
        holder._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_notify)

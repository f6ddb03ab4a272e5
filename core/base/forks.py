"""Lets objects that hold files, locks or threads start afresh in a forked child."""

import os
import weakref
from typing import Protocol


class ForkAware(Protocol):
    def _after_fork(self) -> None: ...


_watched: weakref.WeakSet[ForkAware] = weakref.WeakSet()


def watch(holder: ForkAware) -> None:
    _watched.add(holder)


def _notify() -> None:
    for holder in list(_watched):
        holder._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_notify)

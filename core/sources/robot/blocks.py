"""Frames that were decompressed together, kept for the reads that follow."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable

import numpy as np

from ...base import forks

MOST_BYTES = 192_000_000  # in one process, however many cameras and recordings it has open
BLOCK_BYTES = 64_000_000  # of a larger chunk, only this much is kept at a time


class _Blocks:
    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[object, Hashable], np.ndarray] = OrderedDict()
        self._after_fork()
        forks.watch(self)

    def get(self, owner: object, key: Hashable, make: Callable[[], np.ndarray]) -> np.ndarray:
        """The caller must not change it."""
        with self._lock:
            if (block := self._kept.get((owner, key))) is not None:
                self._kept.move_to_end((owner, key))
                return block
        block = make()
        with self._lock:
            if (owner, key) not in self._kept:
                self._kept[owner, key] = block
                self._bytes += block.nbytes
            while self._bytes > MOST_BYTES:
                self._bytes -= self._kept.popitem(last=False)[1].nbytes
        return block

    def forget(self, owner: object) -> None:
        with self._lock:
            for key in [key for key in self._kept if key[0] is owner]:
                self._bytes -= self._kept.pop(key).nbytes

    def _after_fork(self) -> None:
        self._lock = threading.Lock()
        self._bytes = sum(block.nbytes for block in self._kept.values())


blocks = _Blocks()

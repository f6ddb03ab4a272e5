"""Shared memory that a DataLoader's worker fills again once the training process has let go of it.

PyTorch asks the system for new pages for every batch, which can cost more than decoding small
frames does. Here a block ends in one byte, which is set while the receiver holds it. On both sides
tensors borrow the block through a NumPy array, whose end tells that the last view is gone.
"""

import os
import threading
import weakref
from collections import deque

import numpy as np
import torch

_MOST_BLOCKS = 32  # in a worker; one that is forgotten is freed when its holders are done


class Block:
    def __init__(self, size: int) -> None:
        # As PyTorch's own collate does: `share_memory_` would copy.
        self._storage, self.size = torch.UntypedStorage._new_shared(size + 1), size
        self._bytes = _bytes_of(self._storage)
        self.lend()

    @property
    def is_free(self) -> bool:
        return self._borrower() is None and not self._bytes[-1]

    def holds(self, tensor: torch.Tensor) -> bool:
        """Whether it is the whole of this block, which is not yet on its way."""
        is_whole = (tensor.data_ptr(), tensor.nbytes) == (self._storage.data_ptr(), self.size)
        return is_whole and tensor.is_contiguous() and not self._bytes[-1]

    def sent(self) -> torch.UntypedStorage:
        """For `received`, in the other process."""
        self._bytes[-1] = 1
        return self._storage

    def lend(self) -> np.ndarray:
        self._borrower = weakref.ref(borrower := self._bytes[:-1])
        return borrower


_blocks: deque[Block] = deque(maxlen=_MOST_BLOCKS)
_lock = threading.Lock()


def borrowed(size: int) -> np.ndarray:
    """So many bytes, with anything in them."""
    with _lock:
        block = next((one for one in _blocks if one.size == size and one.is_free), None)
        if block is None:
            _blocks.append(block := Block(size))
        return block.lend()


def sent(tensor: torch.Tensor) -> torch.UntypedStorage | None:
    """The block that the tensor fills, if there is one."""
    with _lock:
        return next((block.sent() for block in _blocks if block.holds(tensor)), None)


def received(storage: torch.UntypedStorage) -> np.ndarray:
    whole = _bytes_of(storage)
    weakref.finalize(borrower := whole[:-1], _let_go, whole, os.getpid()).atexit = False
    return borrower


def _let_go(whole: np.ndarray, receiver: int) -> None:
    if os.getpid() == receiver:  # and not a fork of it, with a copy of the tensor
        whole[-1] = 0


def _bytes_of(storage: torch.UntypedStorage) -> np.ndarray:
    return np.asarray(torch.empty(0, dtype=torch.uint8).set_(storage).numpy())

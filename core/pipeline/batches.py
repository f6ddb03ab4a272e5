"""Samples that were made as one batch, and so need not be stacked again.

A DataLoader asks for a list of samples and then collates it, which copies every picture. Ours are
views of a finished batch, and PyTorch's default collate is taught to hand that batch on.
"""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data._utils.collate import collate, default_collate_fn_map

from . import shared_memory

# Shared memory costs a connection between the processes for each tensor; a pipe is quicker below.
_SHARED_FROM_BYTES = 1 << 16


class Sample(dict[str, Any]):
    """A dict like any other. Its copies are plain dicts."""

    __slots__ = ("batch", "made")

    batch: dict[str, Any]
    made: dict[str, Sequence[Any]]  # the values that each of the batch's samples began with

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class _Parcel(dict[str, Any]):
    """A batch on its way out of a worker. It arrives as a plain dict."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpacked, ({key: _packed(value) for key, value in self.items()},)


class _Packed(NamedTuple):
    content: Any  # the bytes of a tensor, or the shared memory that holds them
    dtype: torch.dtype
    shape: tuple[int, ...]

    def tensor(self) -> torch.Tensor:
        is_here = isinstance(self.content, np.ndarray)
        content = self.content if is_here else shared_memory.received(self.content)
        return _tensor(content, self.dtype, self.shape)


def _packed(value: Any) -> Any:
    is_plain = type(value) is torch.Tensor and value.layout == torch.strided and value.is_cpu
    if not is_plain or value.requires_grad or value.is_quantized or not value.is_contiguous():
        return value
    if 0 < value.nbytes < _SHARED_FROM_BYTES:
        content = value.view(-1).view(torch.uint8).numpy()
    elif (content := shared_memory.sent(value)) is None:
        return value
    return _Packed(content, value.dtype, tuple(value.shape))


def _unpacked(batch: dict[str, Any]) -> dict[str, Any]:
    return {key: one.tensor() if isinstance(one, _Packed) else one for key, one in batch.items()}


def _tensor(content: np.ndarray, dtype: torch.dtype, shape: Sequence[int]) -> torch.Tensor:
    return torch.from_numpy(content).view(dtype).view(shape)


def empty(shape: Sequence[int], dtype: torch.dtype, is_sent: bool) -> torch.Tensor:
    """What a worker will send as it is starts out in shared memory."""
    size = prod(shape) * dtype.itemsize
    if is_sent and size >= _SHARED_FROM_BYTES and torch.utils.data.get_worker_info() is not None:
        return _tensor(shared_memory.borrowed(size), dtype, shape)
    return _tensor(np.empty(size, np.uint8), dtype, shape)


def samples_of(batch: dict[str, Any], count: int) -> list[dict[str, Any]]:
    """`batch` holds a tensor or a list for each key."""
    made = {key: one if isinstance(one, list) else one.unbind() for key, one in batch.items()}
    samples: list[dict[str, Any]] = []
    for place in range(count):
        sample = Sample({key: values[place] for key, values in made.items()})
        sample.batch, sample.made = batch, made
        samples.append(sample)
    return samples


def _collated(samples: Sequence[Any], *, collate_fn_map: Any) -> dict[str, Any]:
    """Whatever has been replaced, reordered or mixed since is collated as usual."""
    first = samples[0]
    batch, made = getattr(first, "batch", {}), getattr(first, "made", {})
    collated = {} if torch.utils.data.get_worker_info() is None else _Parcel()
    for key in first:
        values = [sample[key] for sample in samples]
        is_as_made = list(map(id, values)) == list(map(id, made.get(key, ())))
        if is_as_made and not isinstance(batch[key], list):
            collated[key] = batch[key]
        else:
            collated[key] = collate(values, collate_fn_map=collate_fn_map)
    return collated


default_collate_fn_map[Sample] = _collated

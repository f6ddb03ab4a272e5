"""Samples that were made as one batch, and so need not be stacked again.

A DataLoader asks for a list of samples and then collates it, which copies every picture. Ours are
views of a finished batch, and PyTorch's default collate is taught to hand that batch on.
"""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
import torch
from torch.utils.data._utils.collate import collate, default_collate_fn_map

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
        small = {key: value.numpy() for key, value in self.items() if _is_small(value)}
        return _unpacked, (self | small, list(small))


def _is_small(value: Any) -> bool:
    return (
        type(value) is torch.Tensor
        and value.nbytes < _SHARED_FROM_BYTES
        and value.dtype in (torch.bool, torch.uint8, torch.int64, torch.float32)
        and value.is_cpu
        and not value.requires_grad
    )


def _unpacked(batch: dict[str, Any], arrays: list[str]) -> dict[str, Any]:
    return batch | {key: torch.from_numpy(batch[key]) for key in arrays}


def empty(shape: Sequence[int], dtype: torch.dtype, is_sent: bool) -> torch.Tensor:
    """What a worker will send as it is starts out in shared memory."""
    size = prod(shape) * dtype.itemsize
    if not is_sent or size < _SHARED_FROM_BYTES or torch.utils.data.get_worker_info() is None:
        return torch.from_numpy(np.empty(size, np.uint8)).view(dtype).view(shape)
    return torch.empty(0, dtype=dtype).set_(torch.UntypedStorage._new_shared(size), 0, shape)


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

"""Splits a dataset's samples over instances."""

import os
from collections.abc import Iterator

import numpy as np
import torch

from ..base.errors import FramegaugeError


def instance_of(rank: int | None, world_size: int | None) -> tuple[int, int]:
    """What is not given is taken from torch.distributed, or from torchrun's variables."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        usual = torch.distributed.get_rank(), torch.distributed.get_world_size()
    else:
        usual = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    world_size = usual[1] if world_size is None else world_size
    rank = (usual[0] if world_size > 1 else 0) if rank is None else rank
    if not 0 <= rank < world_size:
        raise FramegaugeError(
            f"rank is {rank}; it must be from 0 to world_size − 1, {world_size - 1}."
        )
    return rank, world_size


class ShardSampler:
    """This instance's batches of indices, for a DataLoader's `batch_sampler`.

    Over all instances every sample comes exactly once, with no padding. With `drop_remainder`, all
    get the same number of full batches instead, as training in step needs.
    """

    def __init__(
        self,
        samples: int,
        batch_size: int,
        *,
        shuffle: bool = False,
        drop_remainder: bool = False,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        self.rank, self.world_size = instance_of(rank, world_size)
        if batch_size < 1 or seed < 0:
            raise FramegaugeError(
                f"batch_size is {batch_size} and seed {seed}; they must be at least 1 and 0."
            )
        step = batch_size * self.world_size
        if drop_remainder and samples < step:
            raise FramegaugeError(
                f"{samples:,} samples do not fill a batch of {batch_size} on each of "
                f"{self.world_size} instances, so all would be dropped."
            )
        self.samples, self.batch_size, self.shuffle, self.seed = samples, batch_size, shuffle, seed
        self._used = samples - samples % step * drop_remainder
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return -(-len(range(self.rank, self._used, self.world_size)) // self.batch_size)

    def __iter__(self) -> Iterator[list[int]]:
        order = np.arange(self.samples)
        if self.shuffle:  # the same on every instance
            np.random.default_rng([self.seed, self.epoch]).shuffle(order)
        own = order[self.rank : self._used : self.world_size]
        starts = range(0, len(own), self.batch_size)
        return (own[start : start + self.batch_size].tolist() for start in starts)

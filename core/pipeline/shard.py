"""Splits a dataset over instances, and gives each sample random streams of its own."""

import os

import torch

from ..base.errors import FramegaugeError


def instance_of(rank: int | None, world_size: int | None) -> tuple[int, int]:
    """What is not given is taken from torch.distributed, or from torchrun's variables."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        usual = torch.distributed.get_rank(), torch.distributed.get_world_size()
    else:
        usual = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    world_size = usual[1] if world_size is None else world_size
    rank = usual[0] * (world_size > 1) if rank is None else rank
    if not 0 <= rank < world_size:
        raise FramegaugeError(
            f"rank is {rank}; it must be from 0 to world_size − 1, {world_size - 1}."
        )
    return rank, world_size

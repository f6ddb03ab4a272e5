"""`Loader`: a DataLoader that shards, seeds every batch, and can fetch ahead."""

import random
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain
from typing import Any

import cv2
import numpy as np
import torch
from torch.utils._pytree import tree_map_only
from torch.utils.data import DataLoader, default_collate

from ..base.errors import FramegaugeError
from ..base.forks import die_with_parent
from .shard import ShardSampler

Key = tuple[list[int], list[int]]  # what seeds a batch, and its samples


class Loader:
    """Batches of this instance's shard. Each pass is the next epoch, unless `set_epoch` names one.

    Python's, NumPy's and torch's random streams are seeded for each batch, by `seed`, the epoch,
    the instance and the batch's number; so results do not depend on the number of workers.
    `prefetch` keeps that many batches ready on `device`, on a thread, and needs a worker at least.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int = 32,
        *,
        workers: int = 0,
        shuffle: bool = False,
        drop_remainder: bool = False,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        prefetch: int = 0,
        device: Any = None,
        skip_unreadable: bool = False,
        collate: Callable[[list[Any]], Any] = default_collate,
        multiprocessing_context: Any = None,
    ) -> None:
        if min(workers, prefetch) < 0:
            raise FramegaugeError("workers and prefetch must be 0 or more.")
        self.sampler = ShardSampler(
            len(dataset),
            batch_size,
            shuffle=shuffle,
            drop_remainder=drop_remainder,
            seed=seed,
            rank=rank,
            world_size=world_size,
        )
        # A thread would share the random streams with the training loop; a process has its own.
        workers = max(workers, prefetch > 0)
        self._prefetch, self._device = prefetch, None if device is None else torch.device(device)
        self._keys: list[Key] = []
        self._loader = DataLoader(
            _Batches(dataset, collate, skip_unreadable, drop_remainder),
            batch_size=None,
            sampler=self._keys,
            num_workers=int(workers),
            collate_fn=unchanged,
            persistent_workers=workers > 0,
            pin_memory=self._device is not None and self._device.type == "cuda",
            worker_init_fn=start_worker,
            generator=torch.Generator(),  # else each pass would draw from the global stream
            multiprocessing_context=multiprocessing_context if workers else None,
        )

    def set_epoch(self, epoch: int) -> None:
        self.sampler.set_epoch(epoch)

    def __len__(self) -> int:
        return len(self.sampler)

    def __iter__(self) -> Iterator[Any]:
        sampler = self.sampler
        where = [sampler.seed, sampler.epoch, sampler.rank]
        self._keys[:] = [([*where, number], indices) for number, indices in enumerate(sampler)]
        sampler.epoch += 1
        batches = self._delivered(iter(self._loader))
        return _ahead(batches, self._prefetch) if self._prefetch else batches

    def _delivered(self, results: Iterator[tuple[Any, list[str]]]) -> Iterator[Any]:
        for batch, problems in results:
            for problem in problems:
                warnings.warn(f"{problem} It is skipped.", stacklevel=2)
            if batch is not None and self._device:
                batch = tree_map_only(torch.Tensor, self._moved, batch)
            if batch is not None:
                yield batch

    def _moved(self, tensor: Any) -> Any:
        return tensor.to(self._device, non_blocking=self._loader.pin_memory)


def unchanged(batch: Any) -> Any:
    return batch


def start_worker(number: int) -> None:
    cv2.setNumThreads(0)  # as torch does for itself
    die_with_parent()


def _ahead(batches: Iterator[Any], count: int) -> Iterator[Any]:
    with ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(next, batches, None) for _ in range(count))
        while (batch := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, batches, None))
            yield batch


class _Batches:
    def __init__(
        self, dataset: Any, collate: Callable[[list[Any]], Any], skips: bool, fills: bool
    ) -> None:
        self._dataset, self._collate, self._skips, self._fills = dataset, collate, skips, fills

    def __getitem__(self, key: Key) -> tuple[Any, list[str]]:
        samples, problems = list[Any](), list[str]()
        (entropy, indices), count = key, len(self._dataset)
        # Instances in step need full batches, so the next samples stand in for unreadable ones.
        spares = ((indices[-1] + step) % count for step in range(1, count * self._fills))
        with _seeded(entropy):
            for index in chain(indices, spares):
                if len(samples) == len(indices):
                    break
                try:
                    samples.append(self._dataset[index])
                except FramegaugeError as error:
                    if not self._skips:
                        raise
                    problems.append(str(error))
            return self._collate(samples) if samples else None, problems


@contextmanager
def _seeded(entropy: list[int]) -> Iterator[None]:
    """Puts the streams back afterwards, since without workers they are the training loop's."""
    legacy: Any = np.random  # the global stream, which augmentation libraries use
    before = random.getstate(), legacy.get_state(), torch.get_rng_state()
    seeds = np.random.SeedSequence(entropy).generate_state(4)
    random.seed(int(seeds[0]))
    legacy.seed(seeds[1:3])
    torch.default_generator.manual_seed(int(seeds[3]))
    try:
        yield
    finally:
        random.setstate(before[0])
        legacy.set_state(before[1])
        torch.set_rng_state(before[2])

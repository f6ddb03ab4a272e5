"""Times the variants in turns, on one instance or on several in step."""

import multiprocessing
import os
import pickle
import random
import socket
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import torch
from torch.utils.data import DataLoader, default_collate

from ...base.errors import reason
from ...base.forks import die_with_parent
from ...base.steps import Record, Steps
from ...metrics.contention import Watch
from ...metrics.timing import Laps, interleaved_ms, timed_rounds
from ...pipeline import Loader, Normalized
from ...pipeline.loader import start_worker
from .images import ImageSet
from .samples import Batches, SampleSet
from .spec import torchrun_place
from .variants import LoaderVariant

_LEAST_IMAGES, _BATCHES_A_WORKER = 64, 2  # in one timed pass
_PATIENCE = timedelta(hours=1)

Rates = dict[str, list[float]]  # each variant's images or samples a second, round by round


class TimingPlan(NamedTuple):
    image_set: ImageSet | SampleSet
    variants: list[str]
    task: str
    size: int
    rounds: int
    workers: int
    batch_size: int
    instances: int

    @property
    def threads(self) -> int:
        """Those that one instance keeps busy."""
        return max(1, self.workers)

    @property
    def images(self) -> int:
        """In one pass of all instances: whole batches, equally many for each worker."""
        step = self.batch_size * self.threads
        return self.instances * step * max(_BATCHES_A_WORKER, -(-_LEAST_IMAGES // step))


class Instances:
    """Instances that meet through a torch.distributed store."""

    def __init__(self, store: Any = None, rank: int = 0, size: int = 1) -> None:
        self._store, self.rank, self._size, self._turn = store, rank, size, 0
        self.others: list[Any] = []  # the processes of the other instances, if we started them

    @classmethod
    def of_torchrun(cls) -> "Instances | None":
        if not torchrun_place():
            return None
        store, rank, size = next(torch.distributed.rendezvous("env://", timeout=_PATIENCE))
        return cls(torch.distributed.PrefixStore("framegauge", store), rank, size)

    def gathered(self, value: Any = None) -> list[Any]:
        """Waits for every instance, and returns what each brought. Only our objects are pickled."""
        if self._store is None:
            return [value]
        self.tell(value)
        keys = [f"{self._turn}/{rank}" for rank in range(self._size)]
        while self.others and not self._store.check(keys):
            if not all(process.is_alive() for process in self.others) and not self._store.check(
                keys
            ):
                raise RuntimeError("An instance died, most often for lack of memory")
            time.sleep(0.002)
        values = [pickle.loads(self._store.get(key)) for key in keys]
        if failures := [one for one in values if isinstance(one, Exception)]:
            raise failures[0]
        return values

    def neighbours(self) -> list[int]:
        """The process ids of the instances on this machine."""
        here = socket.gethostname()
        return [pid for host, pid in self.gathered((here, os.getpid())) if host == here]

    def tell(self, value: Any) -> None:
        self._turn += 1
        self._store.set(f"{self._turn}/{self.rank}", pickle.dumps(value))

    def follow(self) -> None:
        """For every instance but the first: times each plan that the first sends."""
        try:
            while plan := self.gathered()[0]:
                for _ in timed_passes(plan, self):
                    pass
        except Exception as error:
            self.tell(RuntimeError(f"Instance {self.rank} failed: {reason(error)}"))
            raise


def device() -> Any:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())


def one_thread() -> None:
    """More cores are what workers are for."""
    torch.set_num_threads(1)
    cv2.setNumThreads(1)


@contextmanager
def local_instances(size: int) -> Iterator[Instances]:
    if size == 1:
        yield Instances()
        return
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "store"))
        others = [_context().Process(target=_follow, args=(path, n, size)) for n in range(1, size)]
        try:
            for process in others:
                process.start()
            (instances := _instances_at(path, 0, size)).others = others
            yield instances
            instances.gathered()
        finally:
            for process in others:
                process.kill()


def timed_passes(plan: TimingPlan, instances: Instances) -> Steps[tuple[Rates, bool]]:
    """The rates, which the slowest instance sets, and whether any instance's machine was busy."""
    one_thread()
    calls = {name: _pass_of(name, plan, instances.rank) for name in plan.variants}
    rounds = timed_rounds(calls, before=lambda name, number: instances.gathered())
    next(rounds, None)  # which starts the workers
    rates: Rates = {name: [] for name in calls}
    neighbours = instances.neighbours()
    with Watch(plan.threads * len(neighbours), neighbours) as watch:
        for number, own in enumerate(islice(rounds, plan.rounds), 1):
            everyone = instances.gathered(own)
            for name, passes in rates.items():
                passes.append(1000 * plan.images / max(one[name][0] for one in everyone))
            yield number / plan.rounds, f"round {number} of {plan.rounds}"
    return rates, any(instances.gathered(watch.was_busy))


def _pass_of(variant: str, plan: TimingPlan, rank: int) -> Callable[[int], None]:
    if isinstance(plan.image_set, SampleSet):
        return _pass_over_samples(plan.image_set, variant, plan, rank)
    normalize = Normalized().to(device())
    loader = Loader(
        LoaderVariant(variant, plan.image_set, plan.task, plan.size, plan.images),
        plan.batch_size,
        workers=plan.workers,
        shuffle=True,
        rank=rank,
        world_size=plan.instances,
        device=device(),
        multiprocessing_context=_context(),
    )

    def one_pass(_: int) -> None:
        for images, _ in loader:
            _ready(normalize(images) if images.dtype == torch.uint8 else images)

    return one_pass


def _pass_over_samples(
    samples: SampleSet, variant: str, plan: TimingPlan, rank: int
) -> Callable[[int], None]:
    """A plain DataLoader, as in LeRobot's training."""
    count = plan.images // plan.instances // plan.batch_size
    loader = DataLoader(
        samples.dataset(variant),
        batch_sampler=Batches(samples.indices, plan.batch_size, count, seed=rank),
        num_workers=plan.workers,
        persistent_workers=plan.workers > 0,
        collate_fn=samples.collate,
        pin_memory=device().type == "cuda",
        worker_init_fn=start_worker,
        multiprocessing_context=_context() if plan.workers else None,
    )

    def one_pass(_: int) -> None:
        for _batch in loader:
            pass

    return one_pass


def stage_columns(
    variants: dict[str, LoaderVariant], batch_size: int, rounds: int = 3
) -> dict[str, Record]:
    """Each stage's milliseconds an image on one core: its median over whole batches."""
    one_thread()
    normalize = Normalized().to(device())
    ms: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    sizes, count = {}, max(map(len, variants.values()), default=0)
    order = random.Random(0).sample(range(count), count)

    def one_batch(name: str, number: int) -> None:
        images, laps = [], Laps()
        for index in range(number * batch_size, (number + 1) * batch_size):
            value = order[index % len(order)]
            for stage, call in variants[name].stages.items():
                value = call(value)
                laps.mark(stage)
            images.append(value)
        batch = default_collate(images)
        laps.mark("collate_ms")
        sizes[name] = batch.nbytes
        if device().type == "cuda":
            batch = _ready(batch.pin_memory().to(device()))
            laps.mark("copy_ms")
        if batch.dtype == torch.uint8:
            _ready(normalize(batch))
            laps.mark("normalize_ms")
        for stage, spent in laps.ms.items():
            ms[name][stage].append(spent / batch_size)

    rounds = max(rounds, _LEAST_IMAGES // batch_size)
    interleaved_ms({name: partial(one_batch, name) for name in variants}, rounds)
    return {
        name: {stage: sorted(one)[len(one) // 2] for stage, one in ms[name].items()}
        | {"bytes_per_batch": sizes[name]}
        for name in variants
    }


def _ready(batch: Any) -> Any:
    if batch.is_cuda:
        torch.cuda.synchronize(batch.device)
    return batch


def _context() -> Any:
    """A fork server imports torch once for all workers; Windows has none."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    return context


def _instances_at(path: str, rank: int, size: int) -> Instances:
    (store := torch.distributed.FileStore(path, -1)).set_timeout(timedelta(minutes=10))
    return Instances(store, rank, size)


def _follow(path: str, rank: int, size: int) -> None:
    die_with_parent()
    os.environ["LOCAL_RANK"] = str(rank)
    _instances_at(path, rank, size).follow()

"""The comparison on whole samples: `RobotDataset` against LeRobot's way, with every setting."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import torch

from ...base.steps import Record, Steps, part
from ...metrics.contention import retimed
from ...metrics.sampling import evenly
from ...runs.events import Attempt, Event, Finding, ItemDone, Progress, reported
from ...runs.rows import OK
from . import ROBOT
from .rows import LoaderRow, with_speed
from .samples import SampleSet, prepare_samples
from .spec import LoadersSpec, Summary
from .timing import Instances, Rates, TimingPlan, device, local_instances, one_thread, timed_passes

_COMPARED = 16


def run_on_samples(spec: LoadersSpec, attempt: Attempt[LoaderRow]) -> Iterator[Event]:
    settings = list(product(spec.workers, spec.batch_sizes, spec.instances))
    total, torchrun = 1 + len(settings), Instances.of_torchrun()
    yield Progress(0, total, "Opening the dataset")
    one_thread()
    samples, facts = prepare_samples(spec)
    yield Finding(Summary(sample_set=facts))
    yield Progress(0.5, total, "Comparing the samples")
    cameras = list(facts["stored_wh"])
    compared, sample_bytes = _compared(samples, facts["baseline"], cameras)
    variants = [row.variant for row in compared if row.status == OK]
    for step, (workers, batch_size, instances) in enumerate(settings, 1):
        finished = attempt.finished.get(key := f"{workers}-{batch_size}-{instances}")
        if finished and not any(row.was_busy for row in finished):
            continue
        setting: Record = {"workers": workers, "batch_size": batch_size, "instances": instances}
        how = spec.model_dump(include={"task", "size", "rounds"}) | setting
        plan = TimingPlan(image_set=samples, variants=variants, **how)
        timing = retimed(partial(_timed, plan, torchrun), plan.threads)
        labelled = part(timing, step, step + 1, f"{workers} workers, batches of {batch_size}: ")
        rates, was_busy = yield from reported(labelled, lambda at, text: Progress(at, total, text))
        rows = [replace(row, **setting, was_busy=was_busy) for row in compared]
        for number, row in enumerate(rows):
            if row.status == OK:
                row = replace(row, bytes_per_batch=batch_size * sample_bytes[row.variant])
                rows[number] = with_speed(row, rates, facts["baseline"], len(cameras))
        yield ItemDone(key, rows)
    if torchrun:
        torchrun.gathered()


def _timed(plan: TimingPlan, torchrun: Instances | None) -> Steps[tuple[Rates, bool]]:
    yield 0, "starting"
    with nullcontext(torchrun) if torchrun else local_instances(plan.instances) as instances:
        instances.gathered(plan)
        return (yield from timed_passes(plan, instances))


def _compared(
    samples: SampleSet, baseline: str, cameras: list[str]
) -> tuple[list[LoaderRow], dict[str, int]]:
    """For each variant the columns that no setting changes, and the bytes of one sample."""
    indices = list(evenly(samples.indices, _COMPARED))
    rows, batches = [], dict[str, Record]()
    for name in (baseline, ROBOT):
        images = len(samples.indices) * len(cameras)
        row = LoaderRow(variant=name, status=OK, device=device().type, images=images)
        try:
            loaded = samples.collate(samples.dataset(name).__getitems__(indices))
            batches[name] = batch = {
                key: one for key, one in loaded.items() if torch.is_tensor(one)
            }
            row = _with_error(row, batch, batches.get(baseline, batch), samples)
        except Exception as error:
            row = row.failed(error)
        rows.append(row)
    sizes = {name: sum(one.nbytes for one in batch.values()) for name, batch in batches.items()}
    return rows, {name: size // len(indices) for name, size in sizes.items()}


def _with_error(row: LoaderRow, batch: Record, expected: Record, samples: SampleSet) -> LoaderRow:
    """Of the colour cameras: LeRobot resizes no depth."""
    meta = samples.ours().meta
    colours = [key for key in meta.camera_keys if key not in meta.depth_keys]
    gaps = [(_levels(batch[key]) - _levels(expected[key])).abs().ravel() for key in colours]
    joined = torch.cat(gaps or [torch.zeros(1)])
    return replace(row, max_error=round(float(joined.max())), mean_error=float(joined.mean()))


def _levels(images: Any) -> Any:
    return images.float() if images.dtype == torch.uint8 else 255 * images

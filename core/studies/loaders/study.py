"""The comparison of loaders: every variant with every setting."""

from collections.abc import Generator, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

from ...base.steps import Record, Result, Steps, part
from ...metrics.contention import Watch, retimed
from ...metrics.sampling import evenly
from ...models.load import load_model
from ...models.options import FEATURE_MODEL
from ...models.tasks.model import Model
from ...runs.events import Attempt, Event, Finding, ItemDone, Progress, reported
from ...runs.rows import OK
from . import REFERENCE, VIDEO
from .fidelity import Fidelity
from .images import ImageSet, prepare_images
from .rows import LoaderRow, with_speed
from .sample_study import run_on_samples
from .spec import IMAGES, ImageSetFacts, LoadersSpec, Summary
from .timing import (
    Instances,
    Rates,
    TimingPlan,
    device,
    local_instances,
    one_thread,
    stage_columns,
    timed_passes,
)
from .variants import LoaderVariant

_PREVIEWED = 12

_Stages = dict[str, Record]  # each variant's columns for them


def run(spec: LoadersSpec, attempt: Attempt[LoaderRow]) -> Iterator[Event]:
    return (run_on_samples if spec.train_wh else _run_on_images)(spec, attempt)


def _run_on_images(spec: LoadersSpec, attempt: Attempt[LoaderRow]) -> Iterator[Event]:
    settings = list(product(spec.workers, spec.batch_sizes, spec.instances))
    total, torchrun = 2 + len(settings), Instances.of_torchrun()

    def during(step: int, steps: Steps[Result]) -> Generator[Event, None, Result]:
        return reported(steps, lambda share, message: Progress(step + share, total, message))

    images = yield from during(0, prepare_images(spec, attempt.folder / IMAGES))
    yield Finding(Summary(material=_facts(images, attempt.folder)))
    model = None
    if spec.has_model:
        model = load_model(FEATURE_MODEL, provider=spec.provider, threads=spec.threads)
        yield Finding(Summary(model={**model.placement(), "notes": model.warnings}))
    scored, variants = yield from during(1, _scored(spec, images, model))
    known_stages: dict[int, _Stages] = {}
    for step, (workers, batch_size, instances) in enumerate(settings, 2):
        finished = attempt.finished.get(key := f"{workers}-{batch_size}-{instances}")
        if finished and not any(row.was_busy for row in finished):
            continue
        setting: Record = {"workers": workers, "batch_size": batch_size, "instances": instances}
        how = spec.model_dump(include={"task", "size", "rounds"}) | setting
        plan = TimingPlan(image_set=images, variants=list(variants), **how)
        timing = retimed(partial(_timed, plan, variants, known_stages, torchrun), plan.threads)
        label = f"{workers} workers, batches of {batch_size}: "
        (stages, rates), was_busy = yield from during(step, part(timing, 0, 1, label))
        rows = [
            replace(row, **setting, **stages.get(row.variant, {}), was_busy=was_busy)
            for row in scored
        ]
        rows = [with_speed(row, rates, REFERENCE) if row.status == OK else row for row in rows]
        yield ItemDone(key, rows)
    if torchrun:
        torchrun.gathered()


def _facts(images: ImageSet, folder: Path) -> ImageSetFacts:
    shown = evenly(list(zip(images.files, images.labels, strict=True)), _PREVIEWED)
    return {
        "images": len(images.files),
        "notes": list(images.notes),
        "skipped": list(images.skipped),
        "fingerprint": images.fingerprint,
        "are_own_files": images.are_own_files,
        "preview": [
            str(file.relative_to(folder) if file.is_relative_to(folder) else file)
            for file, _ in shown
        ],
        "preview_labels": [
            images.classes[label] if len(images.classes) > 1 and label >= 0 else file.stem
            for file, label in shown
        ],
    }


def _scored(
    spec: LoadersSpec, images: ImageSet, model: Model | None
) -> Steps[tuple[list[LoaderRow], dict[str, LoaderVariant]]]:
    """For each variant the columns that no setting changes; and the variants that work."""
    one_thread()
    arguments = images, spec.task, spec.size, len(images.files)
    fidelity, rows, variants = Fidelity(LoaderVariant(REFERENCE, *arguments), model), [], {}
    for number, name in enumerate(spec.variants):
        yield number / len(spec.variants), f"{name}: comparing its tensors with the reference's"
        row = LoaderRow(variant=name, status=OK, device=device().type, images=len(images.files))
        try:
            variant = LoaderVariant(name, *arguments)
            if name == VIDEO and images.video == spec.source:
                on_frames = Fidelity(LoaderVariant.reference_on_frames(*arguments), model)
                scored = on_frames.scored(row, variant)
            else:
                scored = fidelity.scored(row, variant)
            for index in fidelity.unscored:  # so that no image fails in a timed pass
                variant[index]
            row, variants[name] = scored, variant
        except FileNotFoundError:
            raise  # not this variant's fault
        except Exception as error:
            row = row.failed(error)
        rows.append(row)
    return rows, variants


def _timed(
    plan: TimingPlan,
    variants: dict[str, LoaderVariant],
    known_stages: dict[int, _Stages],
    torchrun: Instances | None,
) -> Steps[tuple[tuple[_Stages, Rates], bool]]:
    """Also whether the machine was busy. Stages timed in quiet serve their batch size again."""
    yield 0, "starting"
    watch = Watch()
    if (stages := known_stages.get(plan.batch_size)) is None:
        with watch:
            stages = stage_columns(variants, plan.batch_size)
        if not watch.was_busy:
            known_stages[plan.batch_size] = stages
    with nullcontext(torchrun) if torchrun else local_instances(plan.instances) as instances:
        instances.gathered(plan)
        rates, was_busy = yield from timed_passes(plan, instances)
    return (stages, rates), was_busy or watch.was_busy

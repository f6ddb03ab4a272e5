"""The comparison of loaders: every variant with every setting."""

import errno
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import nullcontext
from itertools import product
from statistics import median

from ...base.errors import UnsupportedError, reason
from ...base.events import Event, Finding, ItemDone, Progress, Record, Steps
from ...metrics.timing import median_interval, ratio
from ...models.catalogue import FEATURE_MODEL
from ...models.families.model import Model
from ...models.loading import load_model
from ..stages import Bench, reported
from .columns import COLUMNS, REFERENCE, SETTING
from .fidelity import Scorer
from .material import Material, prepare_material
from .spec import LoadersSpec
from .timing import Plan, Team, device, local_team, one_thread, stage_columns, timed_passes
from .variants import Variant

_PREVIEWED = 12


def run_loaders(spec: LoadersSpec, bench: Bench) -> Iterator[Event]:
    settings = list(product(spec.workers, spec.batch_sizes, spec.instances))
    total, torchrun = 2 + len(settings), Team.of_torchrun()

    def during(step: int, steps: Steps[object]) -> Generator[Event, None, object]:
        return reported(steps, lambda share, message: Progress(step + share, total, message))

    material = yield from during(0, prepare_material(spec, bench.folder / "images"))
    assert isinstance(material, Material)
    yield Finding({"material": _facts(material, bench)})
    variants, shared = dict[str, Variant](), dict[str, Record]()
    model = None
    if spec.has_model:
        model = load_model(FEATURE_MODEL, provider=spec.provider, threads=spec.threads)
        yield Finding({"model": model.placement() | {"notes": model.warnings}})
    yield from during(1, _scored(spec, material, model, variants, shared))
    stages: dict[int, dict[str, Record]] = {}
    for step, values in enumerate(settings, 2):
        setting = dict(zip(SETTING, values, strict=True))
        if (key := "-".join(map(str, values))) in bench.finished:
            continue
        how: Record = spec.model_dump(include={"task", "size", "rounds"}) | setting
        plan = Plan(material=material, variants=list(variants), **how)
        if plan.batch_size not in stages:
            stages[plan.batch_size] = stage_columns(variants, plan.batch_size)
        rates: dict[str, list[float]] = defaultdict(list)
        yield from during(step, _timed(plan, torchrun, rates))
        common = dict.fromkeys(COLUMNS) | setting | {"images": len(material.files)}
        rows = [
            common
            | {"variant": name, "device": device().type}
            | shared[name]
            | (stages[plan.batch_size][name] | _speed(name, rates) if name in variants else {})
            for name in spec.variants
        ]
        yield ItemDone(key, rows, [{"images_per_second": rates[name]} for name in spec.variants])
    if torchrun:
        torchrun.gathered()


def _facts(material: Material, bench: Bench) -> Record:
    """With some images for the preview, relative to the run's folder if they lie in it."""
    count = min(_PREVIEWED, len(material.files))
    chosen = [turn * len(material.files) // count for turn in range(count)]
    files = [material.files[index] for index in chosen]
    return material.model_dump(include={"notes", "skipped", "fingerprint", "are_own_files"}) | {
        "images": len(material.files),
        "preview": [
            str(file.relative_to(bench.folder) if file.is_relative_to(bench.folder) else file)
            for file in files
        ],
        "preview_labels": [
            material.classes[label]
            if len(material.classes) > 1 and (label := material.labels[index]) >= 0
            else file.stem
            for index, file in zip(chosen, files, strict=True)
        ],
    }


def _scored(
    spec: LoadersSpec,
    material: Material,
    model: Model | None,
    variants: dict[str, Variant],
    shared: dict[str, Record],
) -> Steps[None]:
    """Fills in the variants that work, and the columns that no setting changes."""
    one_thread()
    arguments = material, spec.task, spec.size, len(material.files)
    scorer = Scorer(Variant(REFERENCE, *arguments), model)
    for number, name in enumerate(spec.variants):
        yield number / len(spec.variants), f"{name}: comparing its tensors with the reference's"
        try:
            variant = Variant(name, *arguments)
            shared[name] = {"status": "ok"} | scorer.columns(variant)
            for index in scorer.unscored:  # so that no image fails in a timed pass
                variant[index]
            variants[name] = variant
        except Exception as error:
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.ENOENT):
                raise  # not this variant's fault
            status = "unsupported" if isinstance(error, UnsupportedError) else "failed"
            shared[name] = {"status": status, "error": reason(error)}


def _timed(plan: Plan, torchrun: Team | None, rates: dict[str, list[float]]) -> Steps[None]:
    label = f"{plan.workers} workers, batches of {plan.batch_size}"
    yield 0, f"{label}: starting"
    with nullcontext(torchrun) if torchrun else local_team(plan.instances) as team:
        team.gathered(plan)
        for number, spent in enumerate(timed_passes(plan, team), 1):
            for name, ms in spent.items():
                rates[name].append(1000 * plan.images / ms)
            yield number / plan.rounds, f"{label}: round {number} of {plan.rounds}"


def _speed(name: str, rates: dict[str, list[float]]) -> Record:
    figures = {"images_per_second": (median(rates[name]), *median_interval(rates[name]))}
    if rates.get(REFERENCE):
        figures["speedup"] = ratio(rates[name], rates[REFERENCE])
    return {
        column + end: value
        for column, values in figures.items()
        for end, value in zip(("", "_low", "_high"), values, strict=True)
    }

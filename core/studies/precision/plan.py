"""Checks a comparison of precisions before it is launched."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from ...base.errors import FramegaugeError
from ...base.options import Location, locations
from ...base.paths import user_path
from ...models.graphs.walking import copied
from ...models.options import PRECISIONS, Quantizing, precisions_in
from ...models.precision.variants import load_graph
from ...models.runtime import Runtime
from ...models.store.card import Card
from ...models.store.inventory import precisions_of
from ..model_spec import ModelSpec
from ..variants import plan_model
from . import QuantizeRequest, TimeBudget
from .framesets import OpenFrames, choose_frames
from .spec import Frameset, QuantizeSpec


def plan(request: QuantizeRequest) -> QuantizeSpec:
    precisions, runtime = precisions_in(request.precision) or PRECISIONS, Runtime.of(request)
    scored, calibration, warnings = choose_frames(request, any("int8" in one for one in precisions))
    labels, models = user_path(request.labels) if request.labels else None, []
    if labels and not labels.is_file():
        raise FramegaugeError(f"{labels} cannot be read: there is no such file.")
    for name in _names(request.model):
        model, card, notes = plan_model(
            name, request, has_labels=bool(labels), accept=request.accept_licence
        )
        _check_batch(card, request.batch_size)
        if labels:
            notes += _check_labels(labels, model, scored)
        models.append(model)
        warnings += notes + [
            f"{card.name} {one} replaces the earlier one for posing, sweeps and export."
            for one in precisions_of(card)
            if one.startswith("int8") and one in precisions and not request.keep_earlier
        ]
    if twins := [name for name, count in Counter(one.name for one in models).items() if count > 1]:
        raise FramegaugeError(f"Two of the models are called {twins[0]}. Add them under names.")
    return QuantizeSpec(
        models=tuple(models),
        precisions=precisions,
        data=scored,
        calibration=calibration,
        labels=str(labels) if labels else None,
        quantizing=request.part(Quantizing),
        budget=request.part(TimeBudget),
        provider=request.provider,
        threads=runtime.thread_count(),
        batch_size=request.batch_size,
        keep_earlier=request.keep_earlier,
        warnings=tuple(warnings),
    )


def _names(given: Location | Iterable[Location]) -> list[str]:
    if isinstance(given, str) and not os.path.isfile(given):  # noqa: PTH113 - takes any text
        given = given.split(",")
    if not (names := [name for one in locations(given) if (name := one.strip())]):
        raise FramegaugeError("No model was given. Try blazepose-full or resnet18.")
    return list(dict.fromkeys(names))


def _check_labels(path: Path, model: ModelSpec, scored: Frameset) -> list[str]:
    if (labels := model.load_task().read_labels(path)) is None:
        return [f"The labels are not used for {model.name}, which gives {model.task}."]
    frames = OpenFrames(scored)
    frames.source.close()
    if missing := [name for name in frames.names if not labels.covers(name)]:
        more = f", nor are {len(missing) - 1} more" if len(missing) > 1 else ""
        raise FramegaugeError(f"{missing[0]} is not among the images of {path}{more}.")
    return []


def _check_batch(card: Card, batch_size: int) -> None:
    for path in card.files.values() if batch_size > 1 else []:
        sides = copied(load_graph(path)).graph.input[0].type.tensor_type.shape.dim
        fixed = sides[0].dim_value if len(sides) == 4 else 1
        if fixed > 0 and fixed != batch_size:
            raise FramegaugeError(
                f"{card.name} takes batches of {fixed} only, not of {batch_size}."
            )

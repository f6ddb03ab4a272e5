"""What a comparison of precisions is asked to do, checked before it is launched."""

import os
from collections import Counter
from collections.abc import Iterable
from typing import Literal

from ..base.downloads import OnProgress, silent
from ..base.errors import FramegaugeError
from ..base.paths import user_path
from ..models.card import Card
from ..models.labels import Labels
from ..models.library import precisions_of
from ..models.precision.names import PRECISIONS
from ..models.precision.variants import load_graph
from ..models.runtime import AUTO, Runtime
from .contestants import enter
from .framesets import Frameset, OpenFrames, choose_frames
from .options import Listed, values_of
from .specs import (
    CALIBRATION_FRAMES,
    DEFAULT_WINDOW,
    Entrant,
    Frozen,
    Location,
    Quantizing,
    TimeBudget,
    counted_from,
)


class QuantizeSpec(Frozen):
    kind: Literal["quantize"] = "quantize"
    models: tuple[Entrant, ...]
    precisions: tuple[str, ...]
    data: Frameset
    calibration: Frameset | None
    labels: str | None
    quantizing: Quantizing
    budget: TimeBudget
    provider: str
    threads: int
    batch_size: int
    warnings: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return f"precisions of {', '.join(one.name for one in self.models)} on {self.data.name}"


def quantize_spec(
    model: Location | Iterable[Location],
    data: Location,
    *,
    precision: Listed = None,
    calibration: Location | None = None,
    labels: Location | None = None,
    boxes: Location | None = None,
    one_person: bool = False,
    method: str = Quantizing().method,
    target: float = Quantizing().target,
    calibration_frames: int = CALIBRATION_FRAMES,
    provider: str = AUTO,
    threads: int | None = None,
    batch_size: int = 1,
    warm_up: int = TimeBudget().warm_up,
    runs: int = TimeBudget().runs,
    seconds: float = TimeBudget().seconds,
    camera: str | None = None,
    view: str | None = None,
    episode: int | None = None,
    start: int = 0,
    frames: int | str | None = DEFAULT_WINDOW,
    accept_licence: bool = False,
    on_progress: OnProgress = silent,
) -> QuantizeSpec:
    precisions = sorted(values_of("precision", precision) or PRECISIONS, key=PRECISIONS.index)
    quantizing = Quantizing(method=method, target=target)
    budget = TimeBudget(warm_up=warm_up, runs=runs, seconds=seconds)
    runtime = Runtime(provider, threads)
    counted_from(1, "batch-size", batch_size, 1024)
    counted_from(1, "calibration-frames", calibration_frames)
    scored, calibrating, warnings = choose_frames(
        data,
        calibration,
        any(one.startswith("int8") for one in precisions),
        {"camera": camera, "view": view, "episode": episode, "start": start, "frames": frames},
        calibration_frames,
    )
    labelled = Labels(user_path(labels)) if labels else None
    if labelled:
        _check_labels(labelled, scored)
    entrants = []
    for name in _names(model):
        entrant, card, notes = enter(
            name, boxes, one_person, bool(labelled), on_progress, accept_licence, runtime
        )
        _check_batch(card, batch_size)
        entrants.append(entrant)
        warnings += notes + [
            f"{card.name} {one} replaces the earlier one for posing, sweeps and export."
            for one in precisions_of(card)
            if one.startswith("int8") and one in precisions
        ]
    if twins := [
        name for name, count in Counter(one.name for one in entrants).items() if count > 1
    ]:
        raise FramegaugeError(f"Two of the models are called {twins[0]}. Add them under names.")
    return QuantizeSpec(
        models=tuple(entrants),
        precisions=tuple(precisions),
        data=scored,
        calibration=calibrating,
        labels=str(labelled.path) if labelled else None,
        quantizing=quantizing,
        budget=budget,
        provider=provider,
        threads=runtime.thread_count(),
        batch_size=batch_size,
        warnings=tuple(warnings),
    )


def _names(given: Location | Iterable[Location]) -> list[str]:
    if isinstance(given, str) and not os.path.isfile(given):  # noqa: PTH113 - takes any text
        given = given.split(",")
    parts = [given] if isinstance(given, str | os.PathLike) else given
    if not (names := [name for one in parts if (name := os.fspath(one).strip())]):
        raise FramegaugeError("No model was given. Try blazepose-full or resnet18.")
    return list(dict.fromkeys(names))


def _check_labels(labels: Labels, scored: Frameset) -> None:
    frames = OpenFrames(scored)
    frames.source.close()
    if missing := [name for name in frames.names if labels.image(name) is None]:
        more = f", nor are {len(missing) - 1} more" if len(missing) > 1 else ""
        raise FramegaugeError(f"{missing[0]} is not among the images of {labels.path}{more}.")


def _check_batch(card: Card, batch_size: int) -> None:
    for path in card.files.values() if batch_size > 1 else []:
        sides = load_graph(path).graph.input[0].type.tensor_type.shape.dim
        fixed = sides[0].dim_value if len(sides) == 4 else 1
        if fixed > 0 and fixed != batch_size:
            raise FramegaugeError(
                f"{card.name} takes batches of {fixed} only, not of {batch_size}."
            )

"""The timing stage of a comparison of precisions: the networks alone, and end to end."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from ..base.errors import FramegaugeError
from ..base.events import Record, Steps, part
from ..base.frames import Pixels
from ..base.isolation import isolated
from ..models.families.model import MAIN, Model
from ..models.known_photo import known_person, known_photo
from ..models.people import People
from .contestants import FP32, Contestant
from .framesets import OpenFrames, spread
from .model_latency import footprint, network_pass, time_together
from .specs import TimeBudget

_FRAMES = 7  # that end-to-end runs cycle through


class Variant(NamedTuple):
    contestant: Contestant
    precision: str
    data: OpenFrames


def real_batches(model: Model, data: OpenFrames, batch_size: int = 1) -> dict[str, np.ndarray]:
    """An input for each network as the model really makes it, repeated to fill a free batch."""
    batches: dict[str, np.ndarray] = {}
    for role, network in model.networks.items():
        network.tap = partial(batches.setdefault, role)
    pixels, boxes = data.read(0)
    model.infer(pixels, boxes=boxes)
    if MAIN not in batches:  # nobody was there to crop
        model.infer(known_photo(), boxes=known_person())
    for role, network in model.networks.items():
        network.tap = None
        if role not in batches:
            raise FramegaugeError(f"{model.name} finds nobody even on the built-in photo.")
        if network.image_input.batch is None:
            batches[role] = np.repeat(batches[role], batch_size, axis=0)
    return batches


def time_variants(
    variants: Mapping[str, Variant], budget: TimeBudget, batch_size: int
) -> Steps[dict[str, tuple[Record, Record]]]:
    """Columns and samples by key. FP32 is timed as the baseline even if it is not among them."""
    passes: dict[tuple[Contestant, str], Callable[[int], object]] = {}
    wholes: dict[tuple[Contestant, str], Callable[[int], object]] = {}
    extras: dict[tuple[Contestant, str], Record] = {}
    failures: dict[tuple[Contestant, str], str] = {}
    for contestant, data in {one.contestant: one.data for one in variants.values()}.items():
        frames = [data.read(number) for number in spread(range(len(data)), _FRAMES)]
        own = [one.precision for one in variants.values() if one.contestant is contestant]
        batches: dict[str, np.ndarray] = {}
        for key in ((contestant, precision) for precision in dict.fromkeys([FP32, *own])):
            yield 0.0, f"loading {contestant.card.name} {key[1]} by itself"
            try:
                batches = batches or real_batches(contestant.open(FP32), data, batch_size)
                files = [(path, batches[role]) for role, path in contestant.files(key[1]).items()]
                model = contestant.open(key[1])
                extras[key] = isolated(contestant.card.name, footprint, files, model.runtime)
            except FramegaugeError as error:
                failures[key] = str(error)
                continue
            extras[key]["batch_size"] = model.input.batch or batch_size
            passes[key] = network_pass(model.networks, batches)
            wholes[key] = partial(_infer, model, frames)
    alone = yield from part(time_together(passes, budget), 0, 0.75)
    brief = TimeBudget(warm_up=1, runs=min(budget.runs, 200), seconds=budget.seconds / 3)
    whole = yield from part(time_together(wholes, brief, longest_block=1), 0.75, 1)
    results: dict[str, tuple[Record, Record]] = {}
    for name, (contestant, precision, _) in variants.items():
        key = contestant, precision
        if failure := failures.get(key) or failures.get((contestant, FP32)):
            results[name] = {"status": "failed", "error": failure}, {}
            continue
        # Frames differ in their people, so a model's variants all count the same ones.
        rounds = min(
            len(samples.ms) for (other, _), samples in whole.items() if other is contestant
        )
        columns = alone[key].columns(alone[contestant, FP32], extras[key]["batch_size"])
        columns["end_to_end_ms"] = float(np.median(whole[key].ms[:rounds]))
        results[name] = columns | extras[key], {"latency_ms": alone[key].ms}
    return results


def _infer(model: Model, frames: list[tuple[Pixels, People | None]], number: int) -> None:
    pixels, boxes = frames[number % len(frames)]
    model.infer(pixels, boxes=boxes)

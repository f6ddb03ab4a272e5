"""Accuracy-aware INT8: the fewest layers stay in float that hold an agreement target."""

import random
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import onnx

from ...base.errors import FramegaugeError
from ...base.steps import Steps, part, stretch
from ..network import Network, Outputs
from ..options import LayerChoice, is_excessive
from ..runtime import Runtime
from ..tasks.model import Model
from ..tasks.table import task_of
from ..tasks.task import Comparison, Frames, answers_of, overall
from .calibration import Calibration, calibrate
from .layers import LayerGraph, exposing
from .qdq import quantized

_MOST_SAMPLES, _MOST_SAMPLE_BYTES = 128, 400 << 20  # for each network
_PROBES = range(2, 49)  # how many samples a layer's sensitivity may be measured on
_PROBING_SECONDS = 60  # for each network
_STRIDES = 10


@dataclass
class Observed:
    """What the FP32 model did on the calibration frames."""

    answers: list[Any] = field(default_factory=list)
    samples: dict[str, list[np.ndarray]] = field(default_factory=dict)  # each network's real inputs


@dataclass
class Int8:
    graphs: dict[str, onnx.ModelProto]
    layers: list[LayerChoice]  # most sensitive first
    agreement: float  # on the calibration frames
    holds: bool


def observe(model: Model, frames: Frames) -> Steps[Observed]:
    """Runs the whole model, so that a second stage is calibrated on its real crops."""
    observed, seen, chance = Observed(), dict.fromkeys(model.networks, 0), random.Random(0)

    def keep(role: str, batch: np.ndarray) -> None:
        """Every batch has the same chance to be among the few that are kept."""
        kept, seen[role] = observed.samples.setdefault(role, []), seen[role] + 1
        if len(kept) < min(_MOST_SAMPLES, _MOST_SAMPLE_BYTES / batch.nbytes):
            kept.append(batch)
        elif (place := chance.randrange(seen[role])) < len(kept):
            kept[place] = batch

    try:
        for role, network in model.networks.items():
            network.tap = partial(keep, role)
        observed.answers = yield from part(answers_of(model, frames), 0, 1, "calibration: ")
    finally:
        for network in model.networks.values():
            network.tap = None
    if (task := task_of(model.family)).is_blank(observed.answers):
        consequence = "it cannot be calibrated on them"
        raise FramegaugeError(task.blank_note(model.name, "the calibration frames", consequence))
    for samples in observed.samples.values():
        chance.shuffle(samples)
    return observed


def accuracy_aware(
    model: Model,
    graphs: Mapping[str, onnx.ModelProto],
    frames: Frames,
    observed: Observed,
    method: str,
    target: float,
    runtime: Runtime,
) -> Steps[Int8]:
    search = _Search(model, graphs, frames, observed, runtime)
    for number, role in enumerate(graphs):
        yield from part(search.study(role, method), *stretch(number, len(graphs), 0, 0.5))
    if len(graphs) > 1:
        yield from part(search.weigh_networks(), 0.5, 0.6)
    return (yield from part(search.fewest_floats(target), 0.6 if len(graphs) > 1 else 0.5, 1))


class _Search:
    def __init__(
        self,
        model: Model,
        graphs: Mapping[str, onnx.ModelProto],
        frames: Frames,
        observed: Observed,
        runtime: Runtime,
    ) -> None:
        self.model, self.frames, self.observed, self.runtime = model, frames, observed, runtime
        self.task = task_of(model.family)
        self.layer_graphs = {role: LayerGraph(graph) for role, graph in graphs.items()}
        self.calibrations: dict[str, Calibration] = {}
        self.sensitivity: dict[tuple[str, str], float] = {}  # by role and layer

    def study(self, role: str, method: str) -> Steps[None]:
        """Calibrate a network, and see how far each layer alone moves its last layers."""
        layer_graph, samples = self.layer_graphs[role], self.observed.samples[role]
        heads = {head.name: head.result for head in layer_graph.heads()}
        floats = heads if self.task.keeps_heads_in_float else {}
        names = [name for name in layer_graph.layers if name not in floats]
        if not names:
            raise FramegaugeError(
                f"{self.model.name} has no FP32 convolution or linear layer that can be 8-bit."
            )
        calibration = yield from part(
            calibrate(layer_graph, samples, method, self.runtime), 0, 0.25
        )
        self.calibrations[role] = calibration
        watched = self.model.watched(role, list(heads.values()))
        exact = exposing(layer_graph.model, watched, self.runtime)
        expected: list[Outputs] = []
        deadline = time.monotonic() + _PROBING_SECONDS / len(names)
        for sample in samples[: _PROBES[-1]]:
            if len(expected) < _PROBES[0] or time.monotonic() < deadline:
                expected.append(exact.run(sample))
        errors = np.zeros(len(names))
        for number, name in enumerate(names):
            yield 0.25 + 0.75 * number / len(names), f"probing layer {number + 1} of {len(names)}"
            network = exposing(quantized(layer_graph, calibration, [name]), watched, self.runtime)
            for sample, wanted in zip(samples, expected, strict=False):
                errors[number] += self.model.output_error(role, wanted, network.run(sample))
        shares = errors / max(errors.sum(), 1e-30)
        self.sensitivity |= {(role, name): share for name, share in zip(names, shares, strict=True)}

    def weigh_networks(self) -> Steps[None]:
        """Put the networks' layers on one scale: what each network costs when all 8-bit."""
        losses = {}
        for number, role in enumerate(self.layer_graphs):
            trial = self._agreement([key for key in self.sensitivity if key[0] == role])
            span = stretch(number, len(self.layer_graphs))
            losses[role] = 1.0001 - (yield from part(trial, *span))[0]
        for role, name in self.sensitivity:
            self.sensitivity[role, name] *= losses[role] / sum(losses.values())

    def fewest_floats(self, target: float) -> Steps[Int8]:
        """Agreement is noisy, so the search climbs in strides before it halves the last one."""
        order = sorted(self.sensitivity, key=self.sensitivity.__getitem__, reverse=True)
        # Counts of float layers known to miss and to hold. At least one layer is 8-bit.
        misses, holds, stride = -1, len(order), -(-len(order) // _STRIDES)
        reached: dict[int, float] = {}
        while holds - misses > 1:
            count = misses + stride if misses + stride < holds else (misses + holds) // 2
            count = count if reached else 0
            span = stretch(len(reached), _STRIDES + stride.bit_length() + 1)
            reached[count], drift = yield from part(self._agreement(order[count:]), *span)
            if reached[count] >= target and not is_excessive(drift, target):
                holds = count
            else:
                misses = count
        count = holds if holds in reached else max(reached, key=reached.__getitem__)
        layers: list[LayerChoice] = [
            {
                "network": role,
                "layer": name,
                "kind": self.layer_graphs[role].layers[name].kind,
                "sensitivity": float(self.sensitivity[role, name]),
                "int8": place >= count,
            }
            for place, (role, name) in enumerate(order)
        ]
        return Int8(self._graphs(order[count:]), layers, reached[count], holds in reached)

    def _graphs(self, chosen: Sequence[tuple[str, str]]) -> dict[str, onnx.ModelProto]:
        return {
            role: quantized(
                layer_graph, self.calibrations[role], [n for r, n in chosen if r == role]
            )
            for role, layer_graph in self.layer_graphs.items()
        }

    def _agreement(self, chosen: Sequence[tuple[str, str]]) -> Steps[tuple[float, float]]:
        """With the drift in scores."""
        variant = self.model.using(
            {
                role: Network(graph.SerializeToString(), self.runtime, self.model.name)
                for role, graph in self._graphs(chosen).items()
            }
        )
        comparisons: list[Comparison] = []
        message = f"trying {len(chosen)} of {len(self.sensitivity)} layers in 8 bits"
        for frame, answer in zip(self.frames, self.observed.answers, strict=True):
            yield len(comparisons) / len(self.frames), message
            pixels, boxes = frame()
            comparisons.append(self.task.compare(answer, variant.infer(pixels, boxes=boxes)))
        return overall(comparisons) or 0.0, self.task.score_drift(comparisons)

"""Accuracy-aware INT8: the least work stays in float that holds an agreement target."""

import random
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import onnx

from ...base.errors import FramegaugeError
from ...base.memory import release_memory
from ...base.steps import Steps, part, stretch
from ..network import Network
from ..options import LayerChoice, Quantizing
from ..runtime import Runtime
from ..tasks.model import Model
from ..tasks.table import task_of
from ..tasks.task import Frames, answers_of, overall
from ..terms import is_excessive
from ..variant import SYMMETRIC
from .calibration import Calibration, calibrate
from .layers import LayerGraph
from .qdq import quantized
from .search import Candidate, Trial, assured, float_order, search
from .sensitivity import sensitivities
from .symmetric import to_symmetric
from .work import Work, work_of

_MOST_SAMPLES, _MOST_SAMPLE_BYTES = 128, 400 << 20  # for each network
_TRIALS, _MOST_EFFORT = range(3, 11), 2e13  # of the whole model on all the frames

Key = tuple[str, str]  # a network's role, and a layer's name


@dataclass
class Observed:
    """What the FP32 model did on the calibration frames."""

    answers: list[Any] = field(default_factory=list)
    samples: dict[str, list[np.ndarray]] = field(default_factory=dict)  # each network's real inputs
    runs: Counter[str] = field(default_factory=Counter)  # of each network


@dataclass
class Int8:
    graphs: dict[str, onnx.ModelProto]
    layers: list[LayerChoice]  # most sensitive first
    agreement: float  # on the calibration frames
    holds: bool


def observe(model: Model, frames: Frames) -> Steps[Observed]:
    """Runs the whole model, so that a second stage is calibrated on its real crops."""
    observed, chance = Observed(), random.Random(0)

    def keep(role: str, batch: np.ndarray) -> None:
        """Every batch has the same chance to be among the few that are kept."""
        kept = observed.samples.setdefault(role, [])
        observed.runs[role] += 1
        if len(kept) < min(_MOST_SAMPLES, _MOST_SAMPLE_BYTES / batch.nbytes):
            kept.append(batch)
        elif (place := chance.randrange(observed.runs[role])) < len(kept):
            kept[place] = batch

    # Sessions of its own, which take the memory that they grow into with them.
    networks = {
        role: Network(one.graph, model.runtime, one.name) for role, one in model.networks.items()
    }
    for role, network in networks.items():
        network.tap = partial(keep, role)
    answering = answers_of(model.using(networks), frames)
    observed.answers = yield from part(answering, 0, 1, "calibration: ")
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
    how: Quantizing,
    runtime: Runtime,
) -> Steps[Int8]:
    quantizer = _Quantizer(model, graphs, frames, observed, how, runtime)
    for number, role in enumerate(graphs):
        yield from part(quantizer.study(role), *stretch(number, len(graphs), 0, 0.5))
    if len(graphs) > 1:
        yield from part(quantizer.weigh_networks(), 0.5, 0.6)
    return (yield from part(quantizer.choose(), 0.6 if len(graphs) > 1 else 0.5, 1))


class _Quantizer:
    def __init__(
        self,
        model: Model,
        graphs: Mapping[str, onnx.ModelProto],
        frames: Frames,
        observed: Observed,
        how: Quantizing,
        runtime: Runtime,
    ) -> None:
        self.model, self.frames, self.observed, self.runtime = model, frames, observed, runtime
        self.task, self.how = task_of(model.family), how
        self.target = how.target_for(self.task.name)
        self.layer_graphs = {role: LayerGraph(graph) for role, graph in graphs.items()}
        self.calibrations: dict[str, Calibration] = {}
        self.work: dict[str, dict[str, Work]] = {}
        self.sensitivity: dict[Key, float] = {}

    def study(self, role: str) -> Steps[None]:
        """Calibrate a network, and see how far each layer alone moves its answer."""
        layer_graph, samples = self.layer_graphs[role], self.observed.samples[role]
        heads = {head.name: head.result for head in layer_graph.heads()}
        floats = heads if self.task.keeps_heads_in_float else {}
        names = [name for name in layer_graph.layers if name not in floats]
        if not names:
            raise FramegaugeError(
                f"{self.model.name} has no FP32 convolution or linear layer that can be 8-bit."
            )
        work = self.work[role] = work_of(layer_graph.model, samples[0])
        release_memory()
        calibrating = calibrate(layer_graph, samples, work, self.how.method, self.runtime)
        calibration = self.calibrations[role] = yield from part(calibrating, 0, 0.4)
        release_memory()
        probing = sensitivities(
            layer_graph,
            calibration,
            names,
            samples,
            work,
            self.model.watched(role, list(heads.values())),
            partial(self.model.output_error, role),
            self._shipped,
            self.runtime,
        )
        shares = yield from part(probing, 0.4, 1)
        release_memory()
        self.sensitivity |= {(role, name): share for name, share in shares.items()}

    def weigh_networks(self) -> Steps[None]:
        """Put the networks' layers on one scale: what each network costs when all 8-bit."""
        losses = {}
        for number, role in enumerate(self.layer_graphs):
            trial = self._trial([key for key in self.sensitivity if key[0] != role])
            span = stretch(number, len(self.layer_graphs))
            losses[role] = 1.0001 - (yield from part(trial, *span)).agreement
        for role, name in self.sensitivity:
            self.sensitivity[role, name] *= losses[role] / sum(losses.values())

    def choose(self) -> Steps[Int8]:
        candidates = {
            (role, name): Candidate(
                share, self.work[role][name], self.layer_graphs[role].layers[name].weights.size
            )
            for (role, name), share in self.sensitivity.items()
        }
        everything = [(role, one) for role, work in self.work.items() for one in work.values()]
        order = float_order(candidates, sum(one.multiply_adds for _, one in everything))
        effort = sum(self.observed.runs[role] * one.effort for role, one in everything)
        count, trial = yield from search(
            list(order.values()),
            lambda count: self._trial(list(order)[:count]),
            self.target,
            self.task.terms.is_count,
            int(np.clip(_MOST_EFFORT / effort, _TRIALS[0], _TRIALS[-1])),
        )
        floats = list(order)[:count]
        layers: list[LayerChoice] = [
            {
                "network": role,
                "layer": name,
                "kind": self.layer_graphs[role].layers[name].kind,
                "sensitivity": float(share),
                "int8": (role, name) not in floats,
            }
            for (role, name), share in sorted(self.sensitivity.items(), key=lambda one: -one[1])
        ]
        return Int8(self._graphs(floats), layers, trial.agreement, trial.holds)

    def _shipped(self, graph: onnx.ModelProto) -> onnx.ModelProto:
        is_quantized = any(node.op_type == "QuantizeLinear" for node in graph.graph.node)
        return to_symmetric(graph) if self.how.scheme == SYMMETRIC and is_quantized else graph

    def _graphs(self, floats: Collection[Key]) -> dict[str, onnx.ModelProto]:
        chosen = [key for key in self.sensitivity if key not in floats]
        return {
            role: self._shipped(
                quantized(layer_graph, self.calibrations[role], [n for r, n in chosen if r == role])
            )
            for role, layer_graph in self.layer_graphs.items()
        }

    def _trial(self, floats: Collection[Key]) -> Steps[Trial]:
        variant = self.model.using(
            {
                role: Network(graph.SerializeToString(), self.runtime, self.model.name)
                for role, graph in self._graphs(floats).items()
            }
        )
        total = len(self.sensitivity)
        label = f"trying {total - len(floats)} of {total} layers in 8 bits: "
        answers = yield from part(answers_of(variant, self.frames), 0, 1, label)
        comparisons = list(map(self.task.compare, self.observed.answers, answers))
        agreement = overall(comparisons) or 0.0
        drifts = is_excessive(self.task.score_drift(comparisons), self.target)
        steadied = self.task.steadied(self.observed.answers, answers) or comparisons
        holds = agreement >= self.target and not drifts
        return Trial(agreement, holds, assured(steadied, self.task.terms.is_count))

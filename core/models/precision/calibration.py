"""Watches a float network on real inputs, and chooses each tensor's range and each weight."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...base.memory import release_memory
from ...base.steps import Steps, part
from ..runtime import Runtime
from .layers import Layer, LayerGraph
from .ranges import BINS, histogram, kept_share
from .rounding import Rounded, rounded
from .scaling import Extremes, best_evenness, folded_scales, rescaled, smoothed_scales
from .stages import Watch, stages_of
from .work import Work

_MOST_PATCHES, _MOST_PATCH_BYTES = 4096, 400 << 20  # for each layer, and for all
_MOST_HEADROOM = 2
HALF_LIMIT = float(np.finfo(np.float16).max)


@dataclass
class Calibration:
    ranges: dict[str, tuple[float, float]]  # of each tensor, after its channels are scaled
    # What the channels of some tensors are divided by: in the weights around them, or by a node.
    folded: dict[str, np.ndarray]
    smoothed: dict[str, np.ndarray]
    weights: dict[str, Rounded] = field(default_factory=dict)


def calibrate(
    layer_graph: LayerGraph,
    samples: Sequence[np.ndarray],
    work: Mapping[str, Work],
    method: str,
    runtime: Runtime,
) -> Steps[Calibration]:
    watcher, passes = _Watcher(layer_graph, samples, work, runtime), 1 + (method != "minmax")
    halves, patches = yield from part(watcher.extremes_and_patches(), 0, 0.75 / passes)
    extremes = {name: seen.max(axis=0) for name, seen in halves.items()}
    evenness = {}
    for name, readers in watcher.linear_sources.items():
        variances = patches[readers[0].name][..., 0].var(axis=0, dtype=float)
        evenness[name] = best_evenness(readers, halves[name], variances)
    folded, smoothed = folded_scales(layer_graph, extremes), smoothed_scales(evenness, extremes)
    scales = folded | smoothed
    limits = _limits(extremes, scales)
    if method == "minmax":
        room = _headroom(layer_graph, halves, evenness) if samples[1:] else {}
        limits = {name: ends * room.get(name, 1) for name, ends in limits.items()}
    else:
        counts = yield from part(watcher.histograms(scales, limits), 0.375, 0.75)
        limits = {
            name: ends.clip(max=ends.max() * kept_share(counts[name], method))
            for name, ends in limits.items()
        }
    del watcher  # with its sessions
    release_memory()
    ranges = {name: (-float(low), float(high)) for name, (low, high) in limits.items()}
    calibration, count = Calibration(ranges, folded, smoothed), len(patches)
    for number, name in enumerate(list(patches)):
        yield 0.75 + 0.25 * number / count, f"rounding layer {number + 1} of {count}"
        layer = layer_graph.layers[name]
        before, step = scales.get(layer.source), grid(*ranges[layer.source])[0]
        weights, bias = rescaled(layer, before, folded.get(layer.result))
        seen = patches.pop(name).astype(np.float32)
        seen /= 1 if before is None else before.reshape(-1, 1)
        calibration.weights[name] = rounded(layer, weights, bias, seen, float(step))
    return calibration


def grid(low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
    """The step and the zero point of uint8."""
    step = max(high - low, 1e-6) / 255
    return np.array(step, np.float32), np.array(round(-low / step), np.uint8)


def _limits(extremes: Extremes, scales: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {
        name: (seen / np.ravel(scales.get(name, 1))).max(axis=1) for name, seen in extremes.items()
    }


def _headroom(
    layer_graph: LayerGraph, halves: Mapping[str, np.ndarray], evenness: Mapping[str, float]
) -> dict[str, np.ndarray]:
    """New frames will pass a range, though less than one half of the samples passes the other's.

    That is far in the late layers, where a rare object excites a channel that was quiet.
    """
    room = {name: np.ones(2) for name in halves}
    first, second = ({name: seen[half] for name, seen in halves.items()} for half in (0, 1))
    for own, other in ((first, second), (second, first)):
        scales = folded_scales(layer_graph, own) | smoothed_scales(evenness, own)
        fitted, needed = _limits(own, scales), _limits(other, scales)
        for name, ends in fitted.items():
            room[name] = np.fmax(room[name], needed[name] / ends.clip(1e-12))
    layers = layer_graph.layers.values()
    bounded = {layer.result for layer in layers if math.isfinite(layer.ceiling)}
    return {
        name: np.sqrt(excess).clip(max=_MOST_HEADROOM)
        for name, excess in room.items()
        if name not in bounded
    }


class _Watcher:
    def __init__(
        self,
        layer_graph: LayerGraph,
        samples: Sequence[np.ndarray],
        work: Mapping[str, Work],
        runtime: Runtime,
    ) -> None:
        self.layer_graph, self.samples = layer_graph, samples
        self.readers: dict[str, list[Layer]] = {}
        for layer in layer_graph.layers.values():
            for name in layer.sources:
                self.readers.setdefault(name, []).append(layer)
        convolutions = [layer for layer in layer_graph.layers.values() if layer.is_convolution]
        self.maps = {name for layer in convolutions for name in (layer.source, layer.result)}
        self.linear_sources = {
            name: readers
            for name, readers in self.readers.items()
            if name not in self.maps and not any(layer.is_attention for layer in readers)
        }
        watches = [(name,) for name in self.readers] + list(map(self._watch, convolutions))
        self.stages = stages_of(layer_graph, watches, work, runtime)

    def _watch(self, layer: Layer) -> Watch:
        """Its result, and the shortcut that is added to it before a ReLU."""
        graph = self.layer_graph
        total = graph.only_reader(layer.result, "Add")
        if not (total and graph.only_reader(total.output[0], "Relu")):
            return (layer.result,)
        others = (name for name in total.input if name != layer.result)
        return layer.result, *(name for name in others if name not in graph.constants)

    def _tensors(self, sample: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        values = {self.layer_graph.model.graph.input[0].name: sample}
        for stage in self.stages:
            values = stage.run(values)
            for name, *shortcuts in stage.watches:
                value = values[name]
                for shortcut in (values[one] for one in shortcuts):
                    if shortcut.shape == value.shape:  # all that lies lower ends as the same 0
                        value = np.maximum(value, np.minimum(-shortcut, 0))
                yield name, value
            values = {name: value for name, value in values.items() if name in stage.passed_on}

    def extremes_and_patches(self) -> Steps[tuple[dict[str, np.ndarray], dict[str, np.ndarray]]]:
        """The extremes are those of each half of the samples."""
        shapes = {
            name: _patch_shape(layer)
            for name, layer in self.layer_graph.layers.items()
            if not layer.is_attention
        }
        fitting = _MOST_PATCH_BYTES // (2 * sum(map(math.prod, shapes.values())))
        count = -(-min(_MOST_PATCHES, fitting) // len(self.samples))
        # Made at once: small arrays that stay, among huge ones that go, would splinter the heap.
        patches = {
            name: np.empty((count * len(self.samples), *shape), np.float16)
            for name, shape in shapes.items()
        }
        extremes: dict[str, np.ndarray] = {}
        filled, chance = dict.fromkeys(patches, 0), np.random.default_rng(0)
        for number, sample in enumerate(self.samples):
            yield number / len(self.samples), "calibrating"
            for name, value in self._tensors(sample):
                axes: tuple[int, ...] | None = (0, 2, 3) if name in self.maps else None
                axes = tuple(range(value.ndim - 1)) if name in self.linear_sources else axes
                seen = np.reshape(
                    [-value.min(axes, initial=0), value.max(axes, initial=0)], (2, -1)
                )
                half = extremes.setdefault(name, np.zeros((2, *seen.shape), "f4"))[number % 2]
                np.fmax(half, seen, out=half)
                for layer in (one for one in self.readers.get(name, ()) if one.name in patches):
                    found = np.nan_to_num(_patches(layer, value, count, chance))
                    free = patches[layer.name][filled[layer.name] :]
                    free[: len(found)] = found.clip(-HALF_LIMIT, HALF_LIMIT)
                    filled[layer.name] += len(found)
        return extremes, {name: patches[name][:end] for name, end in filled.items()}

    def histograms(
        self, scales: Mapping[str, np.ndarray], limits: Mapping[str, np.ndarray]
    ) -> Steps[dict[str, np.ndarray]]:
        counts = {name: np.zeros(BINS) for name in limits}
        for number, sample in enumerate(self.samples):
            yield number / len(self.samples), "calibrating"
            for name, value in self._tensors(sample):
                scaled = value / scales[name] if name in scales else value
                counts[name] += histogram(scaled, float(limits[name].max()))
        return counts


def _patch_shape(layer: Layer) -> tuple[int, int]:
    channels = layer.weights.shape[1 - layer.output_axis] * layer.groups
    return channels, math.prod(layer.weights.shape[2:])


def _patches(
    layer: Layer, source: np.ndarray, count: int, chance: np.random.Generator
) -> np.ndarray:
    """[at most count, channels, taps], from random places. Taps over the edge see zeros."""
    if not layer.is_convolution:
        rows = source.reshape(-1, source.shape[-1], 1)
        return rows[chance.choice(len(rows), min(count, len(rows)), replace=False)]
    given = {one.name: list(one.ints) or one.s for one in layer.node.attribute}
    reads = []  # for each axis, [places of the result, taps]
    for axis, side in enumerate(source.shape[2:]):
        stride, dilation = (given.get(key, [1, 1])[axis] for key in ("strides", "dilations"))
        taps = dilation * np.arange(layer.weights.shape[2 + axis])
        before, after = given.get("pads", [0] * 4)[axis::2]
        if (padding := given.get("auto_pad")) in (b"SAME_UPPER", b"SAME_LOWER"):
            overhang = max(0, (side - 1) // stride * stride + taps[-1] + 1 - side)
            before = (overhang + (padding == b"SAME_LOWER")) // 2
            after = overhang - before
        reads.append(np.arange(-before, side + after - taps[-1], stride)[:, None] + taps)
    places = len(source), len(reads[0]), len(reads[1])
    picked = chance.choice(math.prod(places), min(count, math.prod(places)), replace=False)
    images, rows, columns = np.unravel_index(picked, places)
    ys, xs = reads[0][rows][:, :, None], reads[1][columns][:, None, :]
    inner_ys, inner_xs = ys.clip(0, source.shape[2] - 1), xs.clip(0, source.shape[3] - 1)
    is_inside = (ys == inner_ys) & (xs == inner_xs)
    found = source[images[:, None, None], :, inner_ys, inner_xs] * is_inside[..., None]
    return np.asarray(found.reshape(len(picked), -1, source.shape[1]).transpose(0, 2, 1))

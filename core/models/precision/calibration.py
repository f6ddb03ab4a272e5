"""Watches a float network on real inputs, one at a time, and chooses each tensor's 8-bit range."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ...base.steps import Steps
from ..network import Network
from ..runtime import Runtime
from .layers import Layer, LayerGraph, exposing

_BINS = 2048
_PERCENTILE = 99.999
# 1 would stretch every channel to the full range, at the cost of the next layer's weights, and
# leave no room for a channel that was quiet during calibration.
_EVENNESS = 0.5
_LEAST_SCALE = 1 / 16


@dataclass
class Calibration:
    ranges: dict[str, tuple[float, float]]  # of each tensor, after its channels are scaled
    channel_scales: dict[str, np.ndarray]  # what the channels of some tensors are divided by
    tap_means: dict[str, np.ndarray]  # for each convolution, what each weight is multiplied by


def calibrate(
    layer_graph: LayerGraph, samples: Sequence[np.ndarray], method: str, runtime: Runtime
) -> Steps[Calibration]:
    network, passes = (
        exposing(layer_graph.model, layer_graph.tensors, runtime),
        1 + (method != "minmax"),
    )
    convolutions = [layer for layer in layer_graph.layers.values() if layer.is_convolution]
    maps = {name for layer in convolutions for name in (layer.source, layer.result)}
    extremes: dict[str, np.ndarray] = {}  # [2, channels]: minus the least, and the greatest
    tap_means = {layer.name: np.zeros(1) for layer in convolutions}
    for number, sample in enumerate(samples):
        yield number / len(samples) / passes, "calibrating"
        values = network.run(sample)
        for name, value in values.items():
            axes = (0, 2, 3) if name in maps else None
            seen = np.reshape([-value.min(axes, initial=0), value.max(axes, initial=0)], (2, -1))
            extremes[name] = np.fmax(extremes.get(name, 0), seen)
        for layer in convolutions:
            means = _tap_means(layer, values[layer.source], values[layer.result].shape[2:])
            tap_means[layer.name] = tap_means[layer.name] + means / len(samples)
    scales = _channel_scales(layer_graph, extremes)
    limits = {name: (seen / scales.get(name, 1)).max(axis=1) for name, seen in extremes.items()}
    if method != "minmax":
        counts = yield from _histograms(network, samples, scales, limits)
        cut = _percentile_bins if method == "percentile" else _entropy_bins
        limits = {
            name: ends.clip(max=ends.max() * cut(counts[name]) / _BINS)
            for name, ends in limits.items()
        }
    ranges = {name: (-float(low), float(high)) for name, (low, high) in limits.items()}
    return Calibration(ranges, scales, tap_means)


def _tap_means(layer: Layer, source: np.ndarray, result_hw: tuple[int, ...]) -> np.ndarray:
    """[channels, height, width] of the kernel. Taps that hang over the edge see zeros."""
    given = {one.name: list(one.ints) for one in layer.node.attribute}
    averagers = []
    for axis, (side, count) in enumerate(zip(source.shape[2:], result_hw, strict=True)):
        stride, dilation = (given.get(key, [1, 1])[axis] for key in ("strides", "dilations"))
        taps = dilation * np.arange(layer.weights.shape[2 + axis])
        overhang = max(0, (count - 1) * stride + taps[-1] + 1 - side)
        places = np.arange(side) + given.get("pads", [overhang // 2] * 2)[axis] - taps[:, None]
        is_read = (places >= 0) & (places % stride == 0) & (places < count * stride)
        averagers.append(is_read.astype(np.float32) / count)
    rows, columns = averagers
    means: np.ndarray = rows @ (source.sum(axis=0) / max(1, len(source))) @ columns.T
    return means


def _channel_scales(
    layer_graph: LayerGraph, extremes: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """One range must serve all channels, so the quiet ones are turned up."""
    scales: dict[str, np.ndarray] = {}
    for group in layer_graph.scalable_groups():
        reaches = [extremes[name].max(axis=0) for name in group if name in extremes]
        shares = np.max([reach / max(reach.max(), 1e-12) for reach in reaches], axis=0)
        scales |= dict.fromkeys(group, (shares**_EVENNESS).clip(_LEAST_SCALE, 1).astype("f4"))
    return scales


def _histograms(
    network: Network,
    samples: Sequence[np.ndarray],
    scales: dict[str, np.ndarray],
    limits: dict[str, np.ndarray],
) -> Steps[dict[str, np.ndarray]]:
    """Of magnitudes, without the zeros, which any range holds exactly."""
    counts = {name: np.zeros(_BINS) for name in limits}
    for number, sample in enumerate(samples):
        yield (1 + number / len(samples)) / 2, "calibrating"
        for name, value in network.run(sample).items():
            sizes = np.abs(value / scales[name][:, None, None] if name in scales else value)
            if sizes.size and (top := float(limits[name].max())) > 0:
                span = [1e-9 * top, (1 + 1e-6) * top]
                flat = sizes.reshape(-1, sizes.shape[-1])
                counts[name] += cv2.calcHist([flat], [0], None, [_BINS], span).ravel()
    return counts


def _percentile_bins(counts: np.ndarray) -> int:
    below = counts.cumsum()
    return int(np.searchsorted(below, below[-1] * _PERCENTILE / 100)) + 1


def _entropy_bins(counts: np.ndarray) -> int:
    """The cut at which 256 levels lose the least information (Kullback-Leibler)."""

    def loss(cut: int) -> float:
        kept = counts[:cut]
        starts = np.arange(256) * cut // 256
        widths = np.diff(starts, append=cut)
        used = np.maximum(np.add.reduceat((kept > 0).astype(int), starts), 1)
        coarse = np.repeat(np.add.reduceat(kept, starts) / used, widths) * (kept > 0)
        clipped = np.r_[kept[:-1], counts[cut - 1 :].sum()]
        p, q = (one / max(one.sum(), 1) + 1e-12 for one in (clipped, coarse))
        return float((p * np.log(p / q)).sum())

    return min(range(_BINS, _BINS // 4 - 1, -16), key=loss)

"""VMAF: by the libvmaf inside PyAV, or where that cannot score, by its port to PyTorch."""

import gc
import json
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import av.filter

from ..base.errors import UnsupportedError
from ..base.frames import Pixels
from ..base.machine import usable_cores

HAS_LIBVMAF = "libvmaf" in av.filter.filters_available  # from PyAV 18.1 on
SMALLEST_SIDE = 33  # libvmaf's four-level wavelet reads out of bounds below this

Pairs = Iterable[tuple[Pixels, Pixels]]


def libvmaf_can_score(width: int) -> bool:
    """libvmaf 3.2's vector code gets some narrow frames wrong, by up to 24 points with AVX2.

    At multiples of 32, and beyond 384 pixels, it stays within 0.1 of its scalar code.
    """
    return HAS_LIBVMAF and (width > 384 or width % 32 == 0)


def vmaf_scores(pairs: Pairs, size_wh: tuple[int, int]) -> list[float]:
    """The default model's score for each (original, decoded) pair, on BT.601 luma."""
    if min(size_wh) < SMALLEST_SIDE:
        raise UnsupportedError(f"VMAF needs frames of at least {SMALLEST_SIDE} pixels a side.")
    return by_libvmaf(pairs, size_wh) if libvmaf_can_score(size_wh[0]) else by_torch(pairs)


def by_libvmaf(pairs: Pairs, size_wh: tuple[int, int]) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "vmaf.json")
        _run_filter(pairs, size_wh, log)
        gc.collect()  # the log is written when the graph is freed, and PyAV holds it in a cycle
        frames = json.loads(log.read_text(encoding="utf-8"))["frames"]
    return [float(frame["metrics"]["vmaf"]) for frame in frames]


def by_torch(pairs: Pairs) -> list[float]:
    """A frame at a time, so that a clip of any length fits in memory."""
    import torch
    from vmaf_torch import VMAF

    model, previous, features, motions = VMAF(clip_score=True), None, [], []
    with torch.no_grad():
        for pair in pairs:
            original, decoded = (
                torch.tensor(_yuv(pixels).to_ndarray()[None, :1]).float() for pixels in pair
            )
            both = torch.cat([original if previous is None else previous, original])
            motions.append(model.compute_motion(both)[1:])
            adm = model.compute_adm_score(original, decoded)
            features.append((adm, model.compute_vif_features(original, decoded)))
            previous = original
        # The model takes the lesser of the motions into a frame and out of it.
        lesser = map(torch.minimum, motions, motions[1:] + motions[-1:])
        return [
            float(model.predict(adm, motion, vif))
            for (adm, vif), motion in zip(features, lesser, strict=True)
        ]


def _yuv(pixels: Pixels) -> av.VideoFrame:
    return av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(format="yuv444p")


def _run_filter(pairs: Pairs, size_wh: tuple[int, int], log: Path) -> None:
    graph, tick = av.filter.Graph(), Fraction(1, 30)
    scorer = graph.add("libvmaf", log_path=str(log), log_fmt="json", n_threads=str(usable_cores()))
    inputs = []
    for pad in (1, 0):  # the filter takes the distorted stream first
        buffer = graph.add_buffer(
            width=size_wh[0], height=size_wh[1], format=av.VideoFormat("yuv444p"), time_base=tick
        )
        buffer.link_to(scorer, 0, pad)
        inputs.append(buffer)
    sink = graph.add("buffersink")
    scorer.link_to(sink)
    graph.configure()

    def discard_output() -> None:
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                sink.pull()

    for number, pair in enumerate(pairs):
        for buffer, pixels in zip(inputs, pair, strict=True):
            frame = _yuv(pixels)
            frame.pts, frame.time_base = number, tick
            buffer.push(frame)
        discard_output()
    for buffer in inputs:
        buffer.push(None)
    discard_output()

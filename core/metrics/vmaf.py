"""VMAF through the libvmaf inside PyAV."""

import gc
import json
import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import av.filter

from ..base.errors import UnsupportedError
from ..base.frames import Pixels

SMALLEST_SIDE = 33  # libvmaf's four-level wavelet reads out of bounds below this


def vmaf_scores(pairs: Iterable[tuple[Pixels, Pixels]], size_wh: tuple[int, int]) -> list[float]:
    """The default model's score for each (original, decoded) pair, on BT.601 luma."""
    if min(size_wh) < SMALLEST_SIDE:
        raise UnsupportedError(f"VMAF needs frames of at least {SMALLEST_SIDE} pixels a side.")
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "vmaf.json")
        _run_filter(pairs, size_wh, log)
        gc.collect()  # the log is written when the graph is freed, and PyAV holds it in a cycle
        frames = json.loads(log.read_text(encoding="utf-8"))["frames"]
    return [float(frame["metrics"]["vmaf"]) for frame in frames]


def _run_filter(
    pairs: Iterable[tuple[Pixels, Pixels]], size_wh: tuple[int, int], log: Path
) -> None:
    graph, tick = av.filter.Graph(), Fraction(1, 30)
    scorer = graph.add(
        "libvmaf", log_path=str(log), log_fmt="json", n_threads=str(os.cpu_count() or 1)
    )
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
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(format="yuv444p")
            frame.pts, frame.time_base = number, tick
            buffer.push(frame)
        discard_output()
    for buffer in inputs:
        buffer.push(None)
    discard_output()

"""What to look at before extracting: the flow methods side by side, and the classes."""

import time
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ...base.errors import FramegaugeError
from ...base.frames import Pixels
from ...reports.charts import Axis, Bar, Bars, codec_colour
from . import FLOW_METHODS, Recipe
from .flow import coloured, flow_method, warping_error
from .pictures import pictures_of

_MOST_NAMED = 30
SHORT_SIDE = 256  # the usual one for flow; TV-L1 takes a second a pair there


class Tried(NamedTuple):
    method: str
    ms: float
    warping_error: float
    picture: Pixels


class FlowPreview(NamedTuple):
    frame: Pixels
    still_error: float  # the warping error of no flow at all
    longest: float  # the length in pixels that gets the full colour
    methods: list[Tried]


def flow_preview(video: Path, frame: int = 0) -> FlowPreview:
    pair = list(islice(pictures_of(video, Recipe(short_side=SHORT_SIDE)), max(0, frame), frame + 2))
    if frame < 0 or len(pair) < 2:
        raise FramegaugeError(f"{video} has no frames {frame} and {frame + 1}.")
    first, second = (picture.grey for picture in pair)
    flows, threads = {}, cv2.getNumThreads()
    cv2.setNumThreads(1)  # as in the job
    try:
        for name in FLOW_METHODS:
            method, start = flow_method(name), time.perf_counter()
            flows[name] = method(first, second), 1000 * (time.perf_counter() - start)
    finally:
        cv2.setNumThreads(threads)
    lengths = [np.linalg.norm(flow.xy, axis=2) for flow, _ in flows.values()]
    longest = max(1.0, float(np.percentile(lengths, 99.5)))
    shown = cv2.imdecode(np.frombuffer(pair[0].jpeg(95), np.uint8), cv2.IMREAD_COLOR_RGB)
    return FlowPreview(
        np.asarray(shown, np.uint8),
        float(cv2.absdiff(first, second).mean()),
        longest,
        [
            Tried(name, ms, warping_error(first, flow), coloured(flow.xy, longest))
            for name, (flow, ms) in flows.items()
        ],
    )


def class_histogram(counts: dict[str, int]) -> Bars:
    bars = [Bar(name, count, "videos") for name, count in counts.items()]
    across = f"{len(bars):,} classes, the largest first" if len(bars) > _MOST_NAMED else ""
    return Bars(Axis("Videos"), bars, {"videos": codec_colour("h264")}, across=across)

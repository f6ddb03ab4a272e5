"""The load times that we give for LeRobot datasets, over those of LeRobot's real functions.

Both sides get the same requests, interleaved in one loop. LeRobot is called as its dataset reader
calls it in a DataLoader's worker: with float32 times, for uint8, and with one thread for PyTorch.
A cell's figure is the median of its requests' ratios. It needs the environment of `make lerobot`.
"""

from collections import Counter
from contextlib import ExitStack
from fractions import Fraction
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from framegauge.core import VideoReader
from framegauge.core.metrics.timing import interleaved_ms, ratio
from framegauge.core.video.decoders import LEROBOT_DECODERS, reading_with
from framegauge.core.video.encoding import Encoding
from framegauge.core.video.patterns import requests
from framegauge.core.video.stored import write_encoding

from harness import beside_lerobot, clips, report, scratch_workspace

FPS, WINDOW, ROUNDS, WARM_UP = 30, 60, 40, 2
SIZES = ((96, 96), (320, 192), (640, 480))
CODECS, GOPS, PATTERNS = ("av1", "h264", "hevc"), (2, 20), ("1_frame", "2_frames")
SIDES = ("ours", "lerobot")


def measure(
    paths: dict[str, Path], size_wh: tuple[int, int], frames: int, backend: str, pattern: str
) -> dict[tuple[str, str], np.ndarray]:
    """Milliseconds by codec and side."""
    from lerobot.datasets.video_utils import decode_video_frames

    asked = requests(pattern, frames, WARM_UP + ROUNDS, seed=0)
    times = [np.float32(np.divide(request, FPS)).tolist() for request in asked]
    calls = {}
    with ExitStack() as stack:
        for codec, path in paths.items():
            read = stack.enter_context(reading_with(backend, path, size_wh, as_lerobot=True))
            calls[codec, "ours"] = lambda number, read=read: read(asked[number])
            calls[codec, "lerobot"] = lambda number, path=path: decode_video_frames(
                path, times[number], 1e-4, backend, return_uint8=True
            )
            ours, theirs = (calls[codec, side](-1) for side in SIDES)
            assert np.array_equal(ours, theirs.movedim(1, -1)), f"{backend} differs on {path}"
        samples = interleaved_ms(calls, WARM_UP + ROUNDS)
    return {key: np.array(values[WARM_UP:]) for key, values in samples.items()}


def cells_of(case: dict[str, Any], ms: dict[tuple[str, str], np.ndarray]) -> list[dict[str, Any]]:
    return [
        case
        | {"codec": codec, "ratio": float(np.median(ms[codec, "ours"] / ms[codec, "lerobot"]))}
        | {f"{side}_ms": float(np.median(ms[codec, side])) for side in SIDES}
        for codec in CODECS
    ]


def order_of(case: dict[str, Any], ms: dict[tuple[str, str], np.ndarray]) -> dict[str, Any]:
    """AV1's time over H.264's. Only an order that LeRobot's own timings show can be missed."""
    ours, theirs = (ratio(ms["av1", side], ms["h264", side]) for side in SIDES)
    is_same = (ours.value < 1) == (theirs.value < 1)
    order = "tie" if theirs.low <= 1 <= theirs.high else "same" if is_same else "other"
    return case | {"ours": ours.value, "lerobot": theirs.value, "order": order}


def main() -> None:
    import torch

    torch.set_num_threads(1)
    cells, orders = [], []
    with scratch_workspace() as scratch:
        for clip, size_wh, gop in product(clips("asl_book"), SIZES, GOPS):
            with VideoReader(clip) as video:
                frames = [cv2.resize(frame, size_wh) for frame in video[:WINDOW]]
            size = "{}x{}".format(*size_wh)
            # LeRobot keeps decoders by path, so none is used twice.
            paths = {codec: scratch / f"{clip.stem}-{size}-{gop}-{codec}.mp4" for codec in CODECS}
            for codec, path in paths.items():
                write_encoding(frames, size_wh, Fraction(FPS), Encoding.of(codec, gop=gop), path)
            for backend, pattern in product(LEROBOT_DECODERS, PATTERNS):
                ms = measure(paths, size_wh, len(frames), backend, pattern)
                case = {"clip": clip.name, "size": size, "gop": gop}
                case |= {"backend": backend, "pattern": pattern}
                orders.append(order_of(case, ms))
                for cell in cells_of(case, ms):
                    cells.append(cell)
                    print(*(f"{v:.2f}" if type(v) is float else v for v in cell.values()))
    figures = {
        "worst_cell (target 0.85 to 1.15)": {
            backend: max(
                (cell for cell in cells if cell["backend"] == backend),
                key=lambda cell: abs(cell["ratio"] - 1),
            )
            for backend in LEROBOT_DECODERS
        },
        "order_of_av1_and_h264 (target: no other)": Counter(one["order"] for one in orders),
    }
    report("lerobot_decoding", figures, cells=cells, orders=orders)


if __name__ == "__main__":
    beside_lerobot(main)

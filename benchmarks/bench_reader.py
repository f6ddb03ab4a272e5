"""Our reader against torchcodec, and against bare decoding of just the needed packets.

One thread each, decoders kept open, the same seeded requests interleaved in one loop. Each cell
compares mean times (trimmed by 5% at each end, against stalls of the machine) with whichever of
torchcodec's seek modes was faster in that cell.
"""

from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from itertools import groupby, product
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from scipy.stats import trim_mean
from torchcodec._core import get_ffmpeg_library_versions

from framegauge.core import VideoReader
from framegauge.core.metrics.timing import interleaved_ms, ratio
from framegauge.core.video.container import open_decoder
from framegauge.core.video.decoders import torchcodec_reader
from framegauge.core.video.encoding import Encoding
from framegauge.core.video.patterns import FIXED_PATTERNS, requests
from framegauge.core.video.read.index import index_from_headers
from framegauge.core.video.read.packets import PacketReader
from framegauge.core.video.read.planned_cursor import excerpt, plan
from framegauge.core.video.stored import write_encoding

from harness import clips, report, scratch_workspace

WINDOW, ROUNDS, WARM_UP = 300, 100, 3
mean = partial(trim_mean, proportiontocut=0.05)
SEEK_MODES = ("exact", "approximate")


def bare_decoding(path: Path, asked: list[list[int]]) -> Callable[[int], None]:
    """The floor: packets already chosen and in memory, and no conversion to RGB."""
    index, decoder = index_from_headers(path), open_decoder(path, threads=1)
    scripts = []
    with closing(PacketReader(path, index.packets)) as packets:
        for request in asked:
            targets = sorted(index.packet_units[index.frame_packets[frame]] for frame in request)
            needed = sorted(set().union(*(part.needed for part in plan(index, targets, -2, 0))))
            scripts.append([])
            for number, chosen in groupby(needed, index.unit_packets.__getitem__):
                first = index.packet_units[number - 1] + 1 if number else 0
                units = range(first, index.packet_units[number] + 1)
                scripts[-1].append(excerpt(index, packets.get(number), units, list(chosen)))

    def decode(round_number: int) -> None:
        decoder.flush_buffers()
        for packet in [*scripts[round_number], None]:
            decoder.decode(packet)

    return decode


def measure(path: Path, pattern: str) -> dict[str, Any]:
    with ExitStack() as stack:
        ours = stack.enter_context(VideoReader(path))
        asked = requests(pattern, len(ours), ROUNDS, seed=0)
        reads = {mode: stack.enter_context(torchcodec_reader(path, mode)) for mode in SEEK_MODES}
        for request, read in product(asked[-WARM_UP:], reads.values()):
            gap = np.abs(read(request).astype(int) - ours.read(request)).mean()
            assert gap < 2, f"torchcodec and framegauge disagree on frames {request} of {path}"
        contenders = {
            name: lambda number, read=read: read(asked[number])
            for name, read in (reads | {"ours": ours.read}).items()
        }
        samples = interleaved_ms(contenders | {"bare": bare_decoding(path, asked)}, ROUNDS)
    mode = min(SEEK_MODES, key=lambda name: mean(samples[name]))
    speedup = ratio(samples[mode], samples["ours"], mean)
    return {
        **{f"{name}_ms": float(mean(values)) for name, values in samples.items()},
        "speedup": speedup.value,
        "speedup_low": speedup.low,
        "speedup_high": speedup.high,
        "over_bare": float(mean(samples["ours"]) / mean(samples["bare"])),
    }


def main() -> None:
    cells = []
    with scratch_workspace() as scratch:
        for clip in clips():
            with VideoReader(clip) as video:
                frames = video[:WINDOW]
            for codec, gop in product(("h264", "hevc", "av1"), (2, 40)):
                path, size_wh = scratch / "clip.mp4", (video.width, video.height)
                write_encoding(frames, size_wh, video.fps, Encoding.of(codec, gop=gop), path)
                for pattern in FIXED_PATTERNS:
                    cell = {"clip": clip.name, "codec": codec, "gop": gop, "pattern": pattern}
                    cells.append(cell | measure(path, pattern))
                    print(*(f"{v:.2f}" if type(v) is float else v for v in cells[-1].values()))
    headline = ("h264", 2, "1_frame")
    figures = {
        "h264_gop2_1_frame (target 1.5)": {
            cell["clip"]: cell["speedup"]
            for cell in cells
            if (cell["codec"], cell["gop"], cell["pattern"]) == headline
        },
        "geometric_mean (target 1.3)": geometric_mean(cell["speedup"] for cell in cells),
        "slowest_cell (target 1.0)": min(cells, key=lambda cell: cell["speedup"]),
        "time_over_bare_decoding": geometric_mean(cell["over_bare"] for cell in cells),
        "torchcodec_ffmpeg": get_ffmpeg_library_versions()["ffmpeg_version"],
    }
    report("reader", figures, cells=cells)


if __name__ == "__main__":
    main()

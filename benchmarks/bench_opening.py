"""What opening costs: the first frame of an hour's video, and the first batch over four of them.

Against torchcodec with approximate seeking, which reads only the container's table. One thread
each, interleaved, with the files in the page cache. Cold means that our cache is empty. The hour
is a short clip's packets, over and over.
"""

import os
import shutil
from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

import av
import numpy as np
from torch.utils.data import DataLoader

from framegauge.core import VideoReader
from framegauge.core.metrics.timing import timed_rounds
from framegauge.core.video.decoders import torchcodec_reader
from framegauge.core.video.encoding import Encoding
from framegauge.core.video.read import index_cache, kept_index
from framegauge.core.video.stored import write_encoding

from harness import clips, report, scratch_workspace

FPS, HOUR, WINDOW = 30, 108_000, 100
FILES, BATCH, WORKERS, EPOCHS = 4, 32, 2, 3
ENCODINGS = {
    "LeRobot's default": Encoding.of("av1", gop=2, crf=30),
    "at the training size": Encoding.of(
        "h264", gop=2, crf=16, pix_fmt="yuv444p", size="224x224", fast_decode=True
    ),
}


def write_hour(short: Path, path: Path) -> None:
    with av.open(str(short)) as source, av.open(str(path), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0], opaque=True)
        packets = [(bytes(one), one.is_keyframe) for one in source.demux(video=0) if one.size]
        for number, (data, is_key) in enumerate(islice(cycle(packets), HOUR)):
            packet = av.Packet(data)
            packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, FPS), is_key
            packet.pts, packet.dts, packet.duration = number, number, 1
            target.mux(packet)


def empty_cache() -> None:
    shutil.rmtree(index_cache.folder(), ignore_errors=True)


def first_reads(paths: list[Path], frames: int, cold_rounds: int) -> dict[str, float]:
    """Opening each file, and reading so many random frames of it."""

    def read(opened: Callable[[Path], Any], number: int) -> None:
        for path in paths:
            with opened(path) as reader:
                asked = np.random.default_rng(number).integers(HOUR, size=frames).tolist()
                getattr(reader, "read", reader)(asked)

    calls = {
        "torchcodec": partial(read, partial(torchcodec_reader, seek_mode="approximate")),
        "ours": partial(read, VideoReader),
    }
    cold = list(islice(timed_rounds(calls, before=lambda *_: empty_cache()), cold_rounds))
    for path in paths:
        assert VideoReader(path).index_kind == "headers"  # which takes the pass over its packets
    indexed = list(islice(timed_rounds(calls), 15))
    figures = {}
    for state, rounds in (("cold", cold), ("indexed", indexed)):
        theirs, ours = (median(one[name][0] for one in rounds) for name in calls)
        figures |= {f"{state}_ms": ours, f"{state}_over_torchcodec": ours / theirs}
    return figures | {"torchcodec_ms": theirs}


class Reopening:
    """Opens its file for every sample, and insists on the full index: the worst case."""

    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths

    def __len__(self) -> int:
        return BATCH

    def __getitem__(self, number: int) -> np.ndarray:
        with VideoReader(self.paths[number // WORKERS % FILES]) as video:
            assert not video.damaged_frames
            return video[number]


def passes_over_each_file(paths: list[Path], log: Path) -> list[int]:
    """Both workers ask for the same file at the same time."""
    build = kept_index.BUILDERS[kept_index.PACKETS]

    def logged(path: Path) -> Any:
        with log.open("a", encoding="utf-8") as file:
            file.write(f"{path.name}\n")
        return build(path)

    empty_cache()
    kept_index.BUILDERS[kept_index.PACKETS] = logged
    loader = DataLoader(Reopening(paths), num_workers=WORKERS, multiprocessing_context="fork")
    for _ in range(EPOCHS):
        list(loader)
    kept_index.BUILDERS[kept_index.PACKETS] = build
    counts = Counter(log.read_text(encoding="utf-8").split())
    return [counts[path.name] for path in paths]


def measure(short: Path, folder: Path) -> dict[str, Any]:
    paths = [folder / f"{number}.mp4" for number in range(FILES)]
    write_hour(short, paths[0])
    for path in paths[1:]:
        os.link(paths[0], path)
    with VideoReader(paths[0]) as hour, VideoReader(short) as clip:
        assert np.array_equal(hour[HOUR - 1], clip[(HOUR - 1) % len(clip)])
    return {
        "file_megabytes": paths[0].stat().st_size / 1e6,
        "first_frame (target 3 once indexed)": first_reads(paths[:1], 1, 3),
        "first_batch": first_reads(paths, BATCH // FILES, 1),
        "index_megabytes": max(one.stat().st_size for one in index_cache.folder().iterdir()) / 1e6,
        "passes_over_each_file (target 1)": passes_over_each_file(paths, folder / "log"),
    }


def main() -> None:
    figures = {}
    with scratch_workspace() as scratch:
        with VideoReader(clips("bottle*")[0]) as video:
            frames = video[:WINDOW]
        for name, encoding in ENCODINGS.items():
            folder, size_wh = scratch / "videos", (video.width, video.height)
            write_encoding(frames, size_wh, Fraction(FPS), encoding, folder / "short.mp4")
            figures[name] = measure(folder / "short.mp4", folder)
            shutil.rmtree(folder)
    report("opening", figures)


if __name__ == "__main__":
    main()

"""Three-channel frames against the plain method, the lookup table's time, and memory on 2 GB.

The recording is the real sample's six frames, repeated with a shift so that all differ. The plain
method gathers each frame into the fan with NumPy, and then blurs, subtracts, scales and stacks the
whole batch in float32. Both sides get the lookup table ready-made, use one thread, and start from
the file. `frames` is the rate once the background is known; `with_background` includes finding it.
"""

import multiprocessing
import statistics
from pathlib import Path

import cv2
import numpy as np
import psutil

from framegauge.core import open_source
from framegauge.core.metrics.timing import interleaved_ms, ratio
from framegauge.core.sonar.channels import ThreeChannels, background_of
from framegauge.core.sonar.echogram import echogram
from framegauge.core.sonar.fan import Fan, geometry_of
from framegauge.core.sonar.recording import Recording

from harness import DATA, report, scratch_workspace

BATCH, ROUNDS = 33, 11


def lengthened(path: Path, count: int) -> Path:
    content = (DATA / "sonar" / "sample.aris").read_bytes()
    records = np.frombuffer(content, "u1", offset=1024).reshape(6, -1)
    with path.open("wb") as file:
        file.write(content[:1024])
        for number in range(count):
            record = records[number % 6]
            file.write(
                record[:1024].tobytes() + np.roll(record[1024:], 48 * (number // 6)).tobytes()
            )
    return path


def speeds(recording: Recording) -> dict:
    geometry, frames = geometry_of(recording, 0), range(BATCH)
    fan = Fan(geometry)
    size = recording.samples * recording.beams
    places = fan(np.arange(1, size + 1).reshape(recording.samples, -1))  # 0 is outside
    known = background_of(recording.polar, fan, frames)

    def plain(is_known: bool) -> np.ndarray:
        fans = np.stack([np.append(np.uint8(0), recording.polar(n)).take(places) for n in frames])
        z = np.stack([cv2.GaussianBlur(one, (5, 5), 0) for one in fans.astype(np.float32)])
        z -= known.mean if is_known else z.mean(axis=0)
        z /= np.float32(known.largest) if is_known else np.abs(z).max()
        z = z.clip(-1, 1)
        planes = fans[:-1], (z[:-1] + 1) / 2 * 255, np.abs(z[1:] - z[:-1]) / 2 * 255
        return np.stack(planes, axis=-1).astype(np.uint8)

    def ours(is_known: bool) -> np.ndarray:
        background = known if is_known else background_of(recording.polar, fan, frames)
        channels = ThreeChannels(recording.polar, fan, background)
        batch = np.empty((BATCH - 1, geometry.height, geometry.width, 3), np.uint8)
        for number, out in enumerate(batch):
            channels(number, out)
        return batch

    assert np.array_equal(ours(False), plain(False))
    figures = {}
    for name, is_known in (("frames", True), ("with_background", False)):
        sides = {"plain": lambda _, k=is_known: plain(k), "ours": lambda _, k=is_known: ours(k)}
        ms = interleaved_ms(sides, ROUNDS)
        rates = {f"{side}_fps": 1000 * (BATCH - 1) / statistics.median(ms[side]) for side in ms}
        figures[name] = rates | {"speedup": ratio(ms["plain"], ms["ours"])}
    tables = {
        "ours": lambda _: Fan(geometry),
        "locating_alone": lambda _: geometry.locate(np.arange(geometry.height)),
    }
    ms = interleaved_ms(tables, ROUNDS)
    return figures | {"lookup_seconds": {side: statistics.median(ms[side]) / 1000 for side in ms}}


def private_megabytes(path: Path) -> float:
    """Peak resident memory that is no mapped file, over a whole-clip background and all frames."""
    process, peak = psutil.Process(), 0
    with open_source(path, view="three-channel", background="all") as source:
        echogram(source.recording, source.window)
        for _ in source:
            memory = process.memory_info()
            peak = max(peak, memory.rss - memory.shared)
    return peak / 1e6


def main() -> None:
    cv2.setNumThreads(1)
    with scratch_workspace() as scratch:
        figures = speeds(Recording(lengthened(scratch / "batch.aris", BATCH)))
        for name, count in (("200_MB", 2_070), ("2_GB", 20_700)):
            with multiprocessing.get_context("spawn").Pool(1) as fresh:
                path = lengthened(scratch / "long.aris", count)
                figures[f"megabytes_on_{name}"] = fresh.apply(private_megabytes, [path])
    report("sonar", figures)


if __name__ == "__main__":
    main()

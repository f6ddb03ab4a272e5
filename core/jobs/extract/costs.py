"""What a tree will cost as frames and as video, from trials on a few of its clips."""

import json
import pickle
import tempfile
import time
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from ...base.steps import Record
from ...base.text import counted
from ...base.workspace import disk_bytes
from ...metrics.sampling import evenly
from ...sources.source import FALLBACK_FPS
from ...video.container import opened_video, packets_of
from ...video.encoding import Encoding
from ...video.picture import RgbConverter
from ...video.stored import write_encoding
from ..runner.spec import Estimate, free_bytes
from ..runner.supervisor import end_idle_makers, supervised
from . import Recipe
from .pictures import pictures_of, write_pictures
from .videos import Videos

AS_VIDEO = Encoding.of("h264", gop=10, crf=23)
_CLIPS, _FRAMES, _FLOW_CLIPS = 5, 20, 2
_STALL_SECONDS = 20
_COSTS = "costs.json"


def estimates(
    videos: Videos, recipe: Recipe, out: Path, workers: int, with_video: bool
) -> tuple[Estimate | None, Estimate | None]:
    """As frames, and as video. The clips tried stand for equal shares of all, by size."""
    by_size = sorted(range(len(videos.names)), key=videos.sizes.__getitem__)
    rows: list[Record] = []
    with tempfile.TemporaryDirectory() as scratch:
        for number in evenly(by_size, _CLIPS, at=0.5):
            # Supervised as in the job: a video that crashes its decoder must not end the launch.
            path, has_flow = videos.root / videos.names[number], len(rows) < _FLOW_CLIPS
            task = pickle.dumps(partial(_trial, path, recipe, has_flow, with_video))
            _, draft = supervised(
                task, Path(scratch), "trial", _STALL_SECONDS * (6 if recipe.flow else 1)
            )
            if draft:
                rows.append(json.loads((draft / _COSTS).read_bytes()))
        end_idle_makers()

    def total(*parts: str, measure: int) -> float:
        """A part that some clips skipped costs them what it cost the others, for each pixel."""
        pixels = sum(row["pixels"] for row in rows) / len(rows) * len(by_size)
        tried = [[row for row in rows if part in row] for part in parts]
        return sum(
            pixels * sum(row[part][measure] for row in some) / sum(row["pixels"] for row in some)
            for part, some in zip(parts, tried, strict=True)
            if some
        )

    def estimate(doing: str, *parts: str) -> Estimate:
        return Estimate(
            doing=doing,
            clips=len(by_size),
            amount=counted(len(by_size), "video"),
            source_bytes=sum(videos.sizes),
            bytes=round(total(*parts, measure=1)),
            seconds=total(*parts, measure=0) / workers,
            free_bytes=free_bytes(out),
        )

    if not rows:
        return None, None
    frames = estimate("Extracting", "as_frames", "as_flow")
    return frames, estimate("Encoding", "as_video") if "as_video" in rows[0] else None


def _trial(video: Path, recipe: Recipe, has_flow: bool, with_video: bool, folder: Path) -> None:
    """Writes the seconds and bytes of the whole clip, for each part of the work."""
    folder.mkdir()
    with opened_video(video) as (container, stream):
        length = sum(1 for _ in packets_of(container, stream))

    def tried(name: str, settings: Recipe, frames: int) -> tuple[float, float, int]:
        pictures = pictures_of(video, settings)
        first, start = next(pictures), time.perf_counter()
        head = [first, *islice(pictures, frames - 1)]
        write_pictures(iter(head), settings, folder / name)
        return time.perf_counter() - start, disk_bytes(folder / name), len(head)

    seconds, size, count = tried("frames", replace(recipe, flow=None), _FRAMES)
    height, width = next(pictures_of(video, recipe)).planes[0].shape[:2]
    row: Record = {"pixels": length * width * height}
    row["as_frames"] = seconds * length / count, size * length / count
    if recipe.flow and has_flow and count > 1:
        flow_seconds, flow_size, frames = tried("flow", recipe, 4 if recipe.flow == "dis" else 2)
        extra = flow_seconds - seconds * frames / count, flow_size - size * frames / count
        row["as_flow"] = [max(0, value) * (length - 1) / (frames - 1) for value in extra]
    if with_video:
        row["as_video"] = [value * length for value in _encoded(video, folder / "video.mp4")]
    (folder / _COSTS).write_text(json.dumps(row), encoding="utf-8")


def _encoded(video: Path, path: Path) -> tuple[float, float]:
    """Seconds and bytes a frame, on one thread and at the video's own size, as `transcode` does."""
    start = time.perf_counter()
    with opened_video(video) as (container, stream):
        stream.codec_context.thread_count = 1
        frames = list(map(RgbConverter(), islice(container.decode(stream), _FRAMES)))
    size_wh = frames[0].shape[1], frames[0].shape[0]
    write_encoding(frames, size_wh, FALLBACK_FPS, AS_VIDEO, path, threads=1)
    return (time.perf_counter() - start) / len(frames), disk_bytes(path) / len(frames)

"""A LeRobot camera's video file, or its images in some episodes, as a clip."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from ...base.errors import FramegaugeError
from ...base.paths import refuse_lfs_pointer
from ...sources.lerobot.images import ImageTable
from ...sources.lerobot.layout import Camera
from ...sources.lerobot.rows import Span, times_of
from ...sources.lerobot.videos import matched, open_video
from ...video.read.pool import ReaderPool
from .clip import Clip, Correction
from .plan import Opener


def corrected_clip(opener: Opener, correct: Correction | None) -> Clip:
    clip = opener()
    if correct is None:
        return clip
    return clip._replace(read=lambda index: correct(clip.read(index)), correct=correct)


def video_clip(
    root: Path,
    name: str,
    camera: Camera,
    fps: Fraction,
    rows: dict[int, tuple[list[Span], float | None]],
) -> Clip:
    """Every frame keeps its time, also one whose row was dropped."""
    refuse_lfs_pointer(path := root / name)
    video, episodes = open_video(path, camera), {}
    for episode, (spans, start) in rows.items():
        times = times_of(root, spans, float(fps))
        episodes[episode], problem, _ = matched(video, episode, times, start, fps)
        if problem:
            raise FramegaugeError(problem)
    size_wh = video.width, video.height
    return Clip(
        str(path),
        len(video),
        video.__getitem__,
        size_wh,
        video.fps or fps,
        camera.depth,
        video,
        depth_blank=camera.depth_blank,
        episodes=episodes,
    )


def image_clip(
    root: Path, camera: Camera, fps: Fraction, parts: dict[int, tuple[list[Span], np.ndarray]]
) -> Clip:
    """Where a row was dropped the next picture stands in, so that the rate stays constant."""
    spans = [span for some, _ in parts.values() for span in some]
    rows = [(span.file, row) for span in spans for row in range(span.first, span.stop)]
    episodes = {episode: slots for episode, (_, slots) in parts.items()}
    slots, tables = np.concatenate(list(episodes.values())), ReaderPool[ImageTable](2)
    order = slots.argsort()
    shown = order[np.searchsorted(slots[order], np.arange(slots.max() + 1))]

    def picture(frame: int) -> np.ndarray:
        file, row = rows[shown[frame]]
        pixels = tables.get(file, lambda: ImageTable(root / file, camera)).picture(row)
        if frame and pixels.shape[1::-1] != size_wh:
            raise FramegaugeError(f"{root / file}#{row} is not {size_wh[0]}×{size_wh[1]}.")
        return pixels

    height, width = picture(0).shape[:2]
    size_wh = width, height
    size = sum(_column_bytes(root / file, camera.key) for file in {span.file for span in spans})
    name = str(root / spans[0].file)
    return Clip(
        name, len(shown), picture, size_wh, fps, camera.depth, source_bytes=size, episodes=episodes
    )


def _column_bytes(path: Path, column: str) -> int:
    """The file also holds the other cameras."""
    metadata = pq.read_metadata(path)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(number) for group in groups for number in range(group.num_columns))
    names = (column, f"{column}.bytes")
    return sum(one.total_compressed_size for one in chunks if one.path_in_schema in names)

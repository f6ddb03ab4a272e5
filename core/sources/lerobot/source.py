"""A LeRobot dataset as a source."""

from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...base.errors import FramegaugeError
from ...base.frames import Pixels
from ...base.images import image_facts, load_depth, load_image
from ...base.text import counted
from ...video.depth import DepthReader, DepthScale, coloured
from ...video.read.pool import ReaderPool
from ...video.read.reader import VideoReader
from ..episodes import Contents, EpisodeSource
from ..parquet import Rows
from ..source import Source, SourceSpec
from ..video import lossy_label
from .layout import INFO, Camera, Layout


class LeRobotSource(EpisodeSource):
    kind, format = "lerobot", "LeRobot"

    def __init__(self, path: Path, spec: SourceSpec) -> None:
        self.layout = Layout(path)
        super().__init__(self.layout.contents, spec)
        self.camera, self.fps = self.layout.cameras[self.camera_key], self.layout.fps
        self.videos: ReaderPool[VideoReader] = ReaderPool()
        self._tables: ReaderPool[ImageTable] = ReaderPool(2)
        episode = self.episode_of(0)[0]
        if self.camera.is_video:
            video, _ = self._video(episode)
            self.width, self.height = video.width, video.height
        else:
            self.width, self.height = image_facts(*self._image(episode, 0)).size_wh

    @classmethod
    def accepts(cls, path: Path) -> bool:
        return (path / INFO).is_file()

    @classmethod
    def open(cls, path: Path, spec: SourceSpec) -> Source:
        return cls(path, spec)

    @classmethod
    def contents(cls, path: Path) -> Contents:
        return Layout(path).contents

    @classmethod
    def changed_ns(cls, path: Path) -> int:
        """There are too many files to look at, and a hub dataset's come as they are read."""
        return (path / INFO).stat().st_mtime_ns

    @property
    def depth_scale(self) -> DepthScale | None:
        return self.camera.depth

    @property
    def depth_blank(self) -> int:
        """A video has no code for it: LeRobot clips a zero to the least depth."""
        return (
            round(1000 * self.depth_scale.depth_min)
            if self.depth_scale and self.camera.is_video
            else 0
        )

    def keep_open(self, most: int) -> None:
        self.videos.most_open = most

    @cached_property
    def stored_bytes(self) -> int:
        """Past a few episodes, it is projected from those: a hub dataset is not all here."""
        total = frames = 0
        for _, (episode, offsets) in zip(range(4), self.pieces(range(len(self))), strict=False):
            frames += len(offsets)
            if self.camera.is_video:
                video, first = self._video(episode)
                total += sum(video.frame_bytes[first + offsets[0] : first + offsets[-1] + 1])
            else:
                total += sum(len(self._image(episode, offset)[0].read()) for offset in offsets)
        return total * len(self) // frames

    @property
    def lossy_format(self) -> str | None:
        episode = self.episode_of(0)[0]
        if self.camera.is_video:
            return None if self.depth_scale else lossy_label(self._video(episode)[0].facts)
        return image_facts(*self._image(episode, 0)).lossy_format

    def notes(self) -> list[str]:
        notes = []
        if self.depth_scale:
            notes.append(
                f"{self.camera.key} is depth in millimetres. Pictures of it are a colour map."
            )
        if self.spec.fps and self.spec.fps != self.fps:
            notes.append(f"{self.name} has a rate of its own ({self.fps}), so fps is not used.")
        return notes

    def close(self) -> None:
        self.videos.close()
        self._tables.close()

    def depth(self, index: int) -> np.ndarray:
        return np.asarray(self._stored([index])[0])

    def _frames(self, indices: list[int]) -> Pixels:
        stored = self._stored(indices)
        if self.depth_scale is None:
            return stored
        return np.stack([coloured(depth, 0, 1000 * self.depth_scale.depth_max) for depth in stored])

    def _stored(self, indices: list[int]) -> np.ndarray:
        parts = []
        for episode, offsets in self.pieces(indices):
            if self.camera.is_video:
                video, first = self._video(episode)
                parts.append(video.read([first + offset for offset in offsets]))
            else:
                load = load_depth if self.depth_scale else load_image
                parts += [load(*self._image(episode, offset))[None] for offset in offsets]
            if any(part.shape[1:3] != (self.height, self.width) for part in parts[-len(offsets) :]):
                raise FramegaugeError(
                    f"{self.path} changes size: episode {episode} of "
                    f"{self.camera.key} is not {self.width}×{self.height}."
                )
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _video(self, episode: int) -> tuple[VideoReader, int]:
        file, first = self.layout.place(self.camera, episode)
        video = self.videos.get(
            file, lambda: open_video(self.layout.file(file), self.camera, self.layout.fps)
        )
        if len(video) < (needed := first + self.layout.episodes[episode]["length"]):
            raise FramegaugeError(
                f"{self.path / file} has {counted(len(video), 'frame')}, "
                f"and episode {episode} needs {needed:,}."
            )
        return video, first

    def _image(self, episode: int, offset: int) -> tuple[Any, str]:
        file = self.layout.data_file(episode)
        table = self._tables.get(file, lambda: ImageTable(self.layout.file(file), self.camera.key))
        name = table.name_of(episode, offset)
        return table.file(name), str(table.path.with_name(name))


def open_video(path: Path, camera: Camera, fps: Fraction) -> VideoReader:
    video = DepthReader(path, camera.depth) if camera.depth else VideoReader(path)
    # LeRobot finds frames by time and we by number, which agree only at the dataset's rate.
    if len(video) > 1 and video.fps and abs(video.fps / fps - 1) > 0.002:
        raise FramegaugeError(
            f"{path} runs at {float(video.fps):g} frames a second, but the dataset at "
            f"{float(fps):g}, so its frames cannot be matched to the rows."
        )
    if (times := video.frame_seconds) is not None:
        is_steady = np.abs(np.multiply(times, float(fps)) - np.arange(len(video))).max() < 0.5
    else:
        is_steady = abs((video.facts.duration_seconds or 0) * float(fps) - len(video)) < 1.01
    if not is_steady:
        raise FramegaugeError(
            f"{path} starts late or has gaps in time, so its frames cannot be matched to the rows."
        )
    return video


class ImageTable(Rows):
    """A data file's images, found by the episode and frame that their own rows state."""

    def __init__(self, path: Path, column: str) -> None:
        super().__init__(path.parent, [path.name], column)
        self.path = path
        self.rows = {pair: row for row, pair in enumerate(row_places(path))}

    def name_of(self, episode: int, frame: int) -> str:
        if (episode, frame) not in self.rows:
            raise FramegaugeError(f"{self.path} lacks frame {frame} of episode {episode}.")
        return f"{self.path.name}#{self.rows[episode, frame]}"


def row_places(path: Path) -> list[tuple[int, int]]:
    """The episode and the frame of each row of a data file."""
    import pyarrow.parquet as pq  # slow to import

    names = ["episode_index", "frame_index"]
    try:
        with pq.ParquetFile(path) as table:
            columns = table.read(names)
        return list(
            zip(*(np.ravel(columns[name].to_pylist()).tolist() for name in names), strict=True)
        )
    except Exception as error:
        raise FramegaugeError(f"{path} is damaged, or lacks {' and '.join(names)}.") from error

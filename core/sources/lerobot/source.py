"""A LeRobot dataset as a source."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...base.errors import FramegaugeError
from ...base.frames import Pixels
from ...base.images import image_facts
from ...base.text import counted
from ...video.depth import DepthScale, coloured
from ...video.read.pool import ReaderPool
from ...video.read.reader import VideoReader
from .. import hub
from ..episodes import Contents, EpisodeSource
from ..source import Source, SourceSpec
from ..video import lossy_label
from .dataset import Dataset
from .images import FARTHEST_MM, ImageTable
from .layout import INFO
from .videos import NO_FRAME, Match, open_video

if TYPE_CHECKING:
    from .tables import Tables

ACTION = "action"
_SIZED_EPISODES = 4
# Notes come from the first episodes' videos, since opening one reads all of it.
_CHECKED_EPISODES, _CHECKED_BYTES = 50, 50_000_000


class LeRobotSource(EpisodeSource):
    kind, format = "lerobot", "LeRobot"

    def __init__(self, path: Path, spec: SourceSpec) -> None:
        self.dataset = dataset = Dataset(path, spec.episode)
        dataset.look_for_cameras(ask_hub=spec.camera is None)
        dataset.check_camera(key := dataset.contents.camera(spec.camera))
        super().__init__(dataset.contents, spec.model_copy(update={"camera": key}))
        self.layout = dataset.layout
        self.camera, self.fps = self.layout.cameras[key], self.layout.fps
        self.videos: ReaderPool[VideoReader] = ReaderPool()
        self._tables: ReaderPool[ImageTable] = ReaderPool(2)
        self._matches: dict[int, Match] = {}
        episode, offsets = next(self._window_pieces())
        if self.camera.is_video:
            video, _ = self._frames_in_video(episode, offsets)
            self.width, self.height = video.width, video.height
        else:
            table, row = self._row(episode, offsets[0])
            self.height, self.width = table.picture(row).shape[:2]

    @classmethod
    def accepts(cls, path: Path) -> bool:
        return (path / INFO).is_file()

    @classmethod
    def open(cls, path: Path, spec: SourceSpec) -> Source:
        return cls(path, spec)

    @classmethod
    def contents(cls, path: Path, keys: str | None = None) -> Contents:
        dataset = Dataset(path, count=False)
        dataset.look_for_cameras()
        return dataset.contents

    @classmethod
    def changed_ns(cls, path: Path) -> int:
        """There are too many files to look at, and a hub dataset's come as they are read."""
        return (path / INFO).stat().st_mtime_ns

    @property
    def depth_scale(self) -> DepthScale | None:
        return self.camera.depth

    @property
    def depth_blank(self) -> int:
        return self.camera.depth_blank

    def clips(self) -> list[range]:
        """In v3.0 episodes share a file."""

        def file_of(frames: range) -> object:
            episode = self.episode_of(frames[0])[0]
            if self.camera.is_video:
                return self.layout.video_file(self.camera, episode)
            return self.layout.data_file(episode)

        shared = [list(episodes) for _, episodes in groupby(super().clips(), file_of)]
        return [range(episodes[0].start, episodes[-1].stop) for episodes in shared]

    @property
    def has_actions(self) -> bool:
        from .tables import is_numeric  # pyarrow is slow to import

        features = self.layout.info["features"]
        return ACTION in features and is_numeric(features[ACTION])

    def actions(self, episode: int) -> np.ndarray | None:
        if not self.has_actions:
            return None
        tables = self._action_tables
        parts = [
            tables.get(file).numbers[ACTION][a:b] for file, a, b in self.dataset.spans(episode)
        ]
        return np.concatenate(parts)

    @cached_property
    def _action_tables(self) -> "Tables":
        from .tables import Tables

        return Tables(self.path, {ACTION: self.layout.info["features"][ACTION]})

    def in_videos(self, indices: Iterable[int]) -> list[tuple[VideoReader, list[int]]]:
        pieces = self.pieces(indices) if self.camera.is_video else ()
        return [self._frames_in_video(episode, offsets) for episode, offsets in pieces]

    def keep_open(self, most: int) -> None:
        self.videos.most_open = most

    @cached_property
    def stored_bytes(self) -> int:
        """Past a few episodes, it is projected from those: a hub dataset is not all here."""
        total = frames = 0
        for episode, offsets in islice(self._window_pieces(), _SIZED_EPISODES):
            with suppress(FramegaugeError):  # reading them says why
                total, frames = total + self._bytes_of(episode, offsets), frames + len(offsets)
        return max(1, total * len(self) // max(1, frames))

    @property
    def lossy_format(self) -> str | None:
        episode, offsets = next(self._window_pieces())
        if self.depth_scale:
            return None
        if self.camera.is_video:
            return lossy_label(self._video(episode).facts)
        table, row = self._row(episode, offsets[0])
        return image_facts(*table.image(row)).lossy_format

    def row_notes(self) -> list[str]:
        """On how rows and pictures are paired."""
        problems = self._problems()
        remarks = [match.note for match in self._matches.values() if match.note]
        return [*problems[:3], *remarks[:1], *self.dataset.notes(self._episodes)]

    def notes(self) -> list[str]:
        notes = self.row_notes()
        if self.depth_scale:
            notes.append(self._depth_note())
        elif self.camera.is_flagged:
            notes.append(
                f"{self.camera.key} is flagged is_depth_map, but has 8 bits a channel, so it is "
                "read as colour. Converters set that flag wrongly."
            )
        elif self.camera.is_video:
            facts = self._video(self.episode_of(0)[0]).facts
            if facts.bit_depth > 8:
                hint = " If it is depth, set is_depth_map." if "gray" in facts.pix_fmt else ""
                bits = f"{facts.bit_depth} bits a channel"
                notes.append(f"{self.camera.key} has {bits}; it is read as 8.{hint}")
        if self.spec.fps and self.spec.fps != self.fps:
            notes.append(f"{self.name} has a rate of its own ({self.fps}), so fps is not used.")
        return notes

    def require_uniform(self) -> None:
        if problems := self._problems():
            raise FramegaugeError(problems[0])

    def close(self) -> None:
        self.videos.close()
        self._tables.close()

    def pixel_formats(self) -> set[str]:
        return {self._video(self.episode_of(0)[0]).facts.pix_fmt} if self.camera.is_video else set()

    def _depth(self, index: int) -> np.ndarray:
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
                video, frames = self._frames_in_video(episode, offsets)
                parts.append(video.read(frames))
            else:
                rows = (self._row(episode, offset) for offset in offsets)
                parts += [table.picture(row)[None] for table, row in rows]
            if any(part.shape[1:3] != (self.height, self.width) for part in parts[-len(offsets) :]):
                raise FramegaugeError(
                    f"{self.path} changes size: episode {episode} of "
                    f"{self.camera.key} is not {self.width}×{self.height}."
                )
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _window_pieces(self) -> Iterator[tuple[int, list[int]]]:
        return self.pieces(range(len(self)))

    def _video(self, episode: int) -> VideoReader:
        file = self.layout.video_file(self.camera, episode)
        return self.videos.get(file, lambda: open_video(self.layout.file(file), self.camera))

    def _frames_in_video(self, episode: int, offsets: list[int]) -> tuple[VideoReader, list[int]]:
        video = self._video(episode)
        if episode not in self._matches:
            self._matches[episode] = self.dataset.match(video, self.camera, episode)
        if NO_FRAME in (frames := self._matches[episode].frames[offsets].tolist()):
            raise FramegaugeError(self._matches[episode].problem)
        return video, frames

    def _row(self, episode: int, offset: int) -> tuple[ImageTable, int]:
        for span in self.dataset.spans(episode):
            if offset < span.stop - span.first:
                break
            offset -= span.stop - span.first
        table = self._tables.get(span.file, lambda: ImageTable(self.path / span.file, self.camera))
        return table, span.first + offset

    def _bytes_of(self, episode: int, offsets: list[int]) -> int:
        if self.camera.is_video:
            video, frames = self._frames_in_video(episode, offsets)
            return sum(map(video.frame_bytes.__getitem__, frames))
        rows = (self._row(episode, offset) for offset in offsets)
        return sum(len(table.image(row)[0].read()) for table, row in rows)

    def _problems(self) -> list[str]:
        """Why rows of the window have no picture. No video is downloaded for this."""
        problems, sizes = [], dict[Path, int]()
        pieces = self._window_pieces() if self.camera.is_video else iter(())
        for number, (episode, offsets) in enumerate(islice(pieces, _CHECKED_EPISODES)):
            path = self.layout.inside(self.layout.video_file(self.camera, episode))
            if path.exists():
                is_new = path not in sizes
                sizes[path] = path.stat().st_size
                if is_new and number >= _SIZED_EPISODES and sum(sizes.values()) > _CHECKED_BYTES:
                    break
            elif hub.is_cached(self.path):
                continue
            try:
                video, frames = self._frames_in_video(episode, offsets)
            except FramegaugeError as error:
                problems.append(str(error))
                continue
            if len(lost := np.compress(np.isin(frames, video.damaged_frames), offsets)):
                problems.append(
                    f"{path} is damaged or cut off: {counted(len(lost), 'row')} of episode "
                    f"{episode} cannot be read, from row {lost[0]} on."
                )
        return list(dict.fromkeys(problems))

    def _depth_note(self) -> str:
        span = ""
        with suppress(FramegaugeError):
            depth = self.depth(0)
            if len(readings := depth[depth > self.depth_blank]):
                near, far = readings.min(), readings.max()
                span = f"{near:,}" if near == far else f"{near:,} to {far:,}"
                span = f": {span} mm in the first frame"
                span += ", which stands for anything farther too" if far == FARTHEST_MM else ""
        return f"{self.camera.key} is depth in millimetres{span}. Pictures of it are a colour map."

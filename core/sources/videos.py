"""A folder of videos as a source: end to end, each an episode."""

import posixpath
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import accumulate, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..base.downloads import announce
from ..base.errors import FramegaugeError
from ..base.frames import Pixels
from ..base.images import IMAGE_SUFFIXES
from ..base.ledger import LEDGER
from ..base.text import some
from ..base.tree import names_in, real_path
from ..video.depth import DepthScale
from ..video.read.pool import ReaderPool
from ..video.read.reader import VideoReader
from .listing import folder_by_folder, listing_of, span_of, unread_notes, with_suffix
from .source import Source, SourceSpec
from .video import VIDEO_SUFFIXES, VideoSource

_MOST_NOTES = 5


class _Video(NamedTuple):
    """What is kept of each, since only a few stay open."""

    name: str
    frames: int
    size_wh: tuple[int, int]
    fps: Fraction | None
    stored_bytes: int
    lossy_format: str | None
    depth_scale: DepthScale | None
    pix_fmt: str
    keyframes: list[int]
    damaged: list[int]
    notes: list[str]


class VideosSource(Source):
    kind = "videos"

    def __init__(self, path: Path, spec: SourceSpec) -> None:
        self._listing, self._pool = listing_of(path), ReaderPool[VideoSource]()
        self.path, self.spec = path, spec
        names = folder_by_folder(with_suffix(self._listing.names, VIDEO_SUFFIXES))
        self._videos = []
        for done, name in enumerate(names):
            announce(done / len(names), f"Opening video {done + 1:,} of {len(names):,}")
            self._videos.append(self._surveyed(name))
        self._starts = [0, *accumulate(video.frames for video in self._videos)]
        super().__init__(path, spec, self._starts[-1])
        first, last = (self.episode_of(index)[0] for index in (0, -1))
        self._chosen = range(first, last + 1)
        (self.width, self.height), self.fps = self._videos[first].size_wh, self._videos[first].fps
        if len(kinds := {one.depth_scale is None: one.name for one in self._in_window()}) > 1:
            raise FramegaugeError(
                f"{path} mixes depth ({kinds[False]}) and colour ({kinds[True]}). Give each a "
                "folder."
            )

    @classmethod
    def accepts(cls, path: Path) -> bool:
        """If it has more videos than images, or a job wrote it, which only copies images."""
        names = names_in(path, []) if path.is_dir() else []
        videos = [name for name in with_suffix(names, VIDEO_SUFFIXES) if (path / name).is_file()]
        images = [] if (path / LEDGER).is_dir() else with_suffix(names, IMAGE_SUFFIXES)
        return len(videos) > len(images)

    @classmethod
    def open(cls, path: Path, spec: SourceSpec) -> Source:
        return cls(path, spec)

    @property
    def keyframes(self) -> list[int]:
        found = (
            self._starts[at] + key for at in self._chosen for key in self._videos[at].keyframes
        )
        return [frame - self.start for frame in found if frame in self.window]

    @property
    def stored_bytes(self) -> int:
        total = 0
        for at in self._chosen:
            video, part = self._videos[at], self._part_of(at)
            if len(part) == video.frames:
                total += video.stored_bytes
            else:
                total += sum(self._opened(video.name).reader.frame_bytes[part.start : part.stop])
        return total

    @property
    def lossy_format(self) -> str | None:
        return next((one.lossy_format for one in self._in_window() if one.lossy_format), None)

    @property
    def depth_scale(self) -> DepthScale | None:
        return self._videos[self._chosen[0]].depth_scale

    def pixel_formats(self) -> set[str]:
        return {video.pix_fmt for video in self._in_window()}

    def _depth(self, index: int) -> np.ndarray:
        ((video, (frame,)),) = self._pieces([index])
        return video.depth(frame)

    def episode_of(self, index: int) -> tuple[int, range]:
        return span_of(self._starts, self.window, index)

    def in_videos(self, indices: Iterable[int]) -> list[tuple[VideoReader, list[int]]]:
        return [(video.reader, frames) for video, frames in self._pieces(indices)]

    def each_video(self) -> dict[str, SourceSpec]:
        """The window's part of each, as a source of its own, by its relative name."""
        specs = {}
        for at in self._chosen:
            name, part = self._videos[at].name, self._part_of(at)
            window = {"location": str(self.path / name), "start": part.start, "frames": len(part)}
            specs[name] = self.spec.model_copy(update=window)
        return specs

    def classes(self) -> tuple[list[str], list[int]]:
        """The top folders, as for images."""
        if not any("/" in video.name for video in self._videos):
            return super().classes()
        numbers = {top: label for label, top in enumerate(sorted(self._listing.tops))}
        labels = []
        for at in self._chosen:
            top = self._videos[at].name.partition("/")[0]
            labels += [numbers.get(top, -1)] * len(self._part_of(at))
        return list(numbers), labels

    def frame_name(self, index: int) -> str:
        at = self.episode_of(index)[0]
        return f"{self.path / self._videos[at].name}#{self.window[index] - self._starts[at]}"

    def real_paths(self) -> list[Path]:
        links = filter(Path.is_symlink, (self.path / video.name for video in self._videos))
        return [*map(real_path, (self.path, *links)), *self._listing.places]

    def keep_open(self, most: int) -> None:
        self._pool.most_open = most

    def close(self) -> None:
        self._pool.close()

    def require_uniform(self) -> None:
        self._require_one_size(self._in_window())
        for at in self._chosen:
            video, part = self._videos[at], self._part_of(at)
            if damaged := [frame for frame in video.damaged if frame in part]:
                self._opened(video.name)[damaged[0]]  # raises, with the cause

    def left_out_notes(self) -> list[str]:
        return self._listing.notes + unread_notes(self._listing, IMAGE_SUFFIXES, "videos")

    def notes(self) -> list[str]:
        notes, videos = list(self._listing.notes), self._in_window()
        if others := sorted(set(self._listing.names) - {video.name for video in self._videos}):
            notes.append(f"{some(others)}: not read, since only videos are.")
        if len(videos) > 1:
            notes.append(
                f"{self.path.name} has {len(self._videos):,} videos. They are read one after "
                "another, each as an episode."
            )
        if odd := [one.name for one in videos if one.size_wh != videos[0].size_wh]:
            notes.append(f"{some(odd)}: not {self.width}×{self.height}, as {videos[0].name} is.")
        if odd := [one.name for one in videos if one.fps != self.fps]:
            notes.append(f"{some(odd)}: not at {self.fps} fps, as {videos[0].name} is.")
        own = [note for video in videos for note in video.notes]
        more = [f"The videos have {len(own) - _MOST_NOTES:,} more notes."]
        return notes + own[:_MOST_NOTES] + (more if own[_MOST_NOTES:] else [])

    def _surveyed(self, name: str) -> _Video:
        with self._opened(name) as video:
            return _Video(
                name,
                len(video),
                (video.width, video.height),
                video.fps,
                video.stored_bytes,
                video.lossy_format,
                video.depth_scale,
                video.reader.facts.pix_fmt,
                video.keyframes,
                video.reader.damaged_frames,
                video.notes(),
            )

    def _opened(self, name: str) -> VideoSource:
        def opened() -> VideoSource:
            path = self.path / name
            video = VideoSource(path, SourceSpec(location=str(path), fps=self.spec.fps))
            video.name = posixpath.join(self.path.name, name)
            return video

        return self._pool.get(name, opened)

    def _in_window(self) -> list[_Video]:
        return [self._videos[at] for at in self._chosen]

    def _part_of(self, at: int) -> range:
        """That video's frames within the window, by their numbers in the video."""
        first, stop = (edge - self._starts[at] for edge in (self.window.start, self.window.stop))
        return range(self._videos[at].frames)[max(0, first) : stop]

    def _pieces(self, indices: Iterable[int]) -> Iterator[tuple[VideoSource, list[int]]]:
        for at, run in groupby(indices, lambda index: self.episode_of(index)[0]):
            frames = [self.window[index] - self._starts[at] for index in run]
            yield self._opened(self._videos[at].name), frames

    def _require_one_size(self, videos: list[_Video]) -> None:
        first = videos[0]
        if odd := next((one for one in videos if one.size_wh != first.size_wh), None):
            raise FramegaugeError(
                f"{self.path / odd.name} is {odd.size_wh[0]}×{odd.size_wh[1]} but {first.name} is "
                f"{first.size_wh[0]}×{first.size_wh[1]}. Encoding, and reading several frames at "
                "once, need videos of one size."
            )

    def _frame(self, index: int) -> Pixels:
        ((video, (frame,)),) = self._pieces([index])
        return video[frame]

    def _frames(self, indices: list[int]) -> Pixels:
        self._require_one_size([self._videos[self.episode_of(index)[0]] for index in indices])
        batches = [video.read(frames) for video, frames in self._pieces(indices)]
        return batches[0] if len(batches) == 1 else np.concatenate(batches)

"""A dataset as its files show it to be, where that differs from what its `meta` folder says."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from ...base.errors import FramegaugeError
from ...base.text import counted
from ...video.read.facts import video_facts
from ...video.read.reader import VideoReader
from .. import hub
from ..episodes import CameraFacts, Contents
from .images import ImageTable
from .layout import Camera, Layout
from .rows import RowIndex, RowTimes, Span, times_of
from .videos import Match, matched


class Dataset:
    def __init__(self, root: Path, episode: int | None = None, count: bool = True) -> None:
        """Counts the rows of one episode, or of all. Without `count`, only where that is cheap."""
        self.root, self.layout = root, Layout(root)
        self.rows, self._notes = RowIndex(self.layout), list[str]()
        self._absent: set[str] = set()
        self._spans: dict[int, list[Span]] = {}
        self._videos: dict[str, dict[str, list[int]]] = {}
        if not self.layout.is_in_order:
            self._number_episodes()
        if count and episode is None:
            self.rows.count_all()
        elif self.layout.is_shared:
            self.rows.count_all(download=False)
        if count and episode in self.layout.episodes:
            with suppress(FramegaugeError):  # it is said when the episode is read
                self.rows.find(episode)
        self.lengths = self._lengths()
        if not any(self.lengths.values()):
            raise FramegaugeError(f"{root} has no frames: no episode that meta lists has rows.")
        is_usable = episode is not None and self.lengths.get(episode)
        self._sample = (episode or 0) if is_usable else next(self.filled_episodes())
        for key in self.layout.cameras:
            self.check_camera(key, download=False)

    @property
    def contents(self) -> Contents:
        features, cameras = self.layout.info["features"], {}
        for key, one in self.layout.cameras.items():
            is_absent = key in self._absent
            stored_as = "missing" if is_absent else one.setting
            cameras[key] = CameraFacts(
                one.is_depth, features[key].get("shape"), stored_as, is_absent
            )
        return Contents(self.root, str(self.layout.version), cameras, self.lengths)

    def filled_episodes(self) -> Iterator[int]:
        return (episode for episode, length in self.lengths.items() if length)

    def notes(self, episodes: Sequence[int]) -> list[str]:
        absent = [
            f"meta lists the camera {key}, but the dataset has none of its pictures."
            for key in sorted(self._absent)
        ]
        return [*self._notes, *absent, *self.rows.notes(episodes)]

    def look_for_cameras(self, ask_hub: bool = True) -> None:
        """Finds those of which there is no picture at all."""
        if hub.is_cached(self.root) and not ask_hub:
            return
        for key, camera in self.layout.cameras.items():
            if self._is_absent(camera):
                self._absent.add(key)
        if len(self._absent) == len(self.layout.cameras):
            self._absent.clear()  # reading names the first file that is missing

    def check_camera(self, key: str, download: bool = True) -> None:
        """The pictures tell depth: converters flag 8-bit video, and leave 16 bits unflagged."""
        camera = self.layout.cameras[key]
        if camera.is_video and not camera.is_flagged:
            return
        with suppress(FramegaugeError):  # it is said when the camera is read
            is_depth = self._holds_depth(camera, download)
            if is_depth is not None:
                self.layout.cameras[key] = camera._replace(is_depth=is_depth)

    def spans(self, episode: int) -> list[Span]:
        """Where its rows lie."""
        if episode in self._spans:
            return self._spans[episode]
        spans, count = self.rows.find(episode), self.rows.count(episode)
        if count is None:
            self.layout.file(self.layout.data_file(episode))
        if count != self.lengths[episode]:
            raise FramegaugeError(
                f"Episode {episode} of {self.root} has {counted(count or 0, 'row')}, where meta "
                f"lists {self.lengths[episode]:,}, so the frames after it had wrong numbers. "
                "Open the dataset again, or one episode of it."
            )
        return self._spans.setdefault(episode, spans)

    def match(self, video: VideoReader, camera: Camera, episode: int) -> Match:
        times = self.times(camera, episode, len(video))
        return matched(video, episode, times, self.layout.start(camera, episode), self.layout.fps)

    def times(self, camera: Camera, episode: int, video_frames: int) -> RowTimes:
        """Without a data file, the rows are the video's frames, if it has just as many."""
        fps, listed = float(self.layout.fps), self.layout.data_file(episode)
        try:
            return times_of(self.root, self.spans(episode), fps)
        except FramegaugeError:
            if self.rows.count(episode) is not None or (self.root / listed).exists():
                raise
            file = self.layout.video_file(camera, episode)
            if video_frames != sum(self.lengths[one] for one in self.episodes_in(camera)[file]):
                raise
        return RowTimes(np.arange(self.lengths[episode]) / fps, 0)

    def episodes_in(self, camera: Camera) -> dict[str, list[int]]:
        """Those of each of its videos."""
        if camera.key not in self._videos:
            files = self._videos[camera.key] = {}
            for episode in self.lengths:
                files.setdefault(self.layout.video_file(camera, episode), []).append(episode)
        return self._videos[camera.key]

    def _number_episodes(self) -> None:
        """LeRobot takes episode n's line of the table by its place, whatever number it states."""
        self.rows.count_all()
        layout, found = self.layout, set(self.rows.episodes)
        places = set(range(len(layout.listing)))
        if found == places or (found < places and found - layout.episodes.keys()):
            layout.episodes = dict(enumerate(layout.listing))
            self._notes.append(
                "meta/episodes is not numbered 0, 1, 2 and so on. As in LeRobot's loader, an "
                "episode's videos are those on the line at its place."
            )
        elif len(layout.episodes) < len(layout.listing):
            raise FramegaugeError(f"{self.root / 'meta' / 'episodes'} lists an episode twice.")

    def _lengths(self) -> dict[int, int]:
        """In the order of the rows, which is LeRobot's."""
        listed = self.layout.episodes
        counts = {episode: self.rows.count(episode) for episode in listed}
        order = [] if None in counts.values() else self.rows.episodes
        return {
            episode: listed[episode]["length"] if (count := counts[episode]) is None else count
            for episode in dict.fromkeys([*order, *listed])
            if episode in listed
        }

    def _is_absent(self, camera: Camera) -> bool:
        layout = self.layout
        if not camera.is_video:
            return bool(files := self.rows.files) and not any(
                camera.key in _columns_of(self.root / name) for name in files
            )
        if not layout.has_videos_of(camera):
            return True
        if any((self.root / layout.video_file(camera, one)).exists() for one in layout.episodes):
            return False
        ends = {layout.video_file(camera, pick(layout.episodes)) for pick in (min, max)}
        return not any(hub.may_hold(self.root, name) for name in ends)

    def _holds_depth(self, camera: Camera, download: bool) -> bool | None:
        """None where there is nothing to tell by."""
        if not camera.is_video:
            if not (download or self.rows.count(self._sample)):
                return None
            path = self.root / self.spans(self._sample)[0].file
            with closing(ImageTable(path, camera)) as table:
                return table.holds_depth()
        file = self.layout.video_file(camera, self._sample)
        if download or self.layout.inside(file).exists():
            return video_facts(self.layout.file(file)).bit_depth > 8
        return False if camera.info.get("video.pix_fmt") in ("yuv420p", "yuv444p") else None


def _columns_of(path: Path) -> list[str]:
    import pyarrow.parquet as pq  # slow to import

    return list(pq.read_schema(path).names)

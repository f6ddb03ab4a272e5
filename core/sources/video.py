"""A video file as a source."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import numpy as np

from ..base.errors import FramegaugeError
from ..base.frames import Pixels
from ..base.images import picture_count
from ..video.codecs import CODECS
from ..video.depth import DepthReader, DepthScale
from ..video.read.checked_cursor import damaged_frame
from ..video.read.facts import VideoFacts
from ..video.read.reader import VideoReader
from .source import Source, SourceSpec

# Within a tree, videos are told from other files by name.
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"}
    | {".flv", ".wmv", ".ogv", ".3gp", ".mxf", ".y4m", ".ivf", ".h264", ".h265", ".hevc", ".mjpeg"}
)
_SPANS_NAMED = 5


def lossy_label(facts: VideoFacts) -> str | None:
    label = CODECS[facts.codec].label if facts.codec in CODECS else facts.codec.upper()
    return label if facts.lossy else None


def damage_note(name: str, reader: VideoReader) -> str:
    damaged = np.array(reader.damaged_frames)
    spans = np.split(damaged, np.flatnonzero(np.diff(damaged) > 1) + 1)
    named = [f"{span[0]} to {span[-1]}" if len(span) > 1 else str(span[0]) for span in spans]
    listed = ", ".join(named[:_SPANS_NAMED] + ["and more"] * (len(named) > _SPANS_NAMED))
    if reader.unplaced_from is not None:
        rest = f"Nothing in it tells how many frames were lost at frame {reader.unplaced_from}."
    elif damaged[-1] == len(reader) - 1:
        rest = "It may have had more frames. The others keep their numbers."
    else:
        rest = "The others keep their numbers."
    return (
        f"{name} is damaged or cut off: {len(damaged)} of its frames cannot be read ({listed}). "
        f"{rest} A range of frames can avoid the damage."
    )


class VideoSource(Source):
    kind = "video"

    def __init__(self, path: Path, spec: SourceSpec) -> None:
        self.reader = VideoReader(path)
        self._depths: DepthReader | None = None
        # FFmpeg merges the frames of a GIF that gives them no delays.
        if self.reader.facts.codec == "gif" and picture_count(path) != len(self.reader):
            raise FramegaugeError(
                f"{path} has frames without timing, which would be lost. Save them as images."
            )
        super().__init__(path, spec, len(self.reader))
        self.width, self.height = self.reader.width, self.reader.height
        self.fps = self.reader.fps or spec.fps

    @classmethod
    def accepts(cls, path: Path) -> bool:
        return True  # by content, whatever its name; the reader explains what it cannot open

    @classmethod
    def open(cls, path: Path, spec: SourceSpec) -> Source:
        return cls(path, spec)

    @property
    def keyframes(self) -> list[int]:
        return [frame - self.start for frame in self.reader.keyframes if frame in self.window]

    @property
    def stored_bytes(self) -> int:
        return sum(self.reader.frame_bytes[self.window.start : self.window.stop])

    @property
    def lossy_format(self) -> str | None:
        return lossy_label(self.reader.facts)

    @property
    def depth_scale(self) -> DepthScale | None:
        """Only for what framegauge wrote, which says so."""
        return DepthScale.in_comment(self.reader.facts.comment)

    @property
    def has_times(self) -> bool:
        return super().has_times or self.reader.frame_seconds is not None

    def frame_times(self) -> np.ndarray:
        if (seconds := self.reader.frame_seconds) is None:
            return super().frame_times()
        return np.asarray(np.array(seconds)[self.window.start : self.window.stop] - seconds[0])

    def pixel_formats(self) -> set[str]:
        return {self.reader.facts.pix_fmt}

    def _depth(self, index: int) -> np.ndarray:
        if self.depth_scale is None:
            return super()._depth(index)
        self._depths = self._depths or DepthReader(self.path, self.depth_scale)
        return self._depths[self.window[index]]

    def in_videos(self, indices: Iterable[int]) -> list[tuple[VideoReader, list[int]]]:
        return [(self.reader, [self.window[index] for index in indices])]

    def ffmpeg_inputs(self, fps: Fraction) -> list[str] | None:
        """ffmpeg guesses another rate for uneven frames, and converts odd sizes its own way."""
        seconds = np.array(self.reader.frame_seconds or [np.nan])
        is_steady = (
            np.abs((seconds - seconds[0]) * float(fps) - np.arange(len(seconds))).max() < 0.25
        )
        is_alike = is_steady and self.is_as_stored and not (self.width | self.height) % 2
        return ["-i", str(self.path)] if is_alike else None

    def require_uniform(self) -> None:
        if damaged := self._damaged():
            raise damaged_frame(self.path, damaged[0], self.reader.unplaced_from)

    def close(self) -> None:
        for reader in (self.reader, self._depths):
            if reader is not None:
                reader.close()

    def notes(self) -> list[str]:
        facts, notes = self.reader.facts, []
        if facts.bit_depth > 8:
            notes.append(f"{self.name} has {facts.bit_depth} bits a channel; it is read as 8.")
        if facts.hdr:
            notes.append(f"{self.name} is HDR. Like a training loader, we do not tone-map it.")
        if self.spec.fps and self.spec.fps != self.fps:
            notes.append(f"{self.name} has a rate of its own ({self.fps}), so fps is not used.")
        if self.reader.damaged_frames:
            notes.append(damage_note(self.name, self.reader))
        return notes

    def _damaged(self) -> list[int]:
        return [frame for frame in self.reader.damaged_frames if frame in self.window]

    def _frame(self, index: int) -> Pixels:
        return self.reader[self.window[index]]

    def _frames(self, indices: list[int]) -> Pixels:
        return self.reader.read([self.window[index] for index in indices])

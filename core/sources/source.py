"""What every kind of dataset offers."""

import os
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal, SupportsIndex

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator

from ..base.errors import FramegaugeError
from ..base.frames import FrameSequence, Pixels
from ..base.options import one_of
from ..base.paths import user_path
from ..base.text import printable
from ..base.tree import real_path, walk
from ..video.depth import DepthScale
from ..video.encode.samples import Samples, samples_in
from ..video.read.reader import VideoReader
from .corrections import BGR, COLOURS, RGB, TURNS, corrected
from .facts import SourceFacts
from .hub_location import commit_in, without_commit

FALLBACK_FPS = Fraction(30)  # for encoding frames that have no rate
VIEWS = POLAR, FAN, THREE_CHANNEL = "polar", "fan", "three-channel"
STORED = "stored"  # the context in which a spec that was checked before is read back
SONAR_OPTIONS = ("view", "labels", "beams", "background")


class SourceSpec(BaseModel):
    """A source and the part of it to use. `frames` None means all from `start` on."""

    model_config = ConfigDict(frozen=True)

    location: str
    camera: str | None = None
    episode: int | None = None
    start: int = 0
    frames: int | None = None
    fps: Fraction | None = None
    view: str | None = None
    labels: Path | None = None
    beams: Path | None = None
    background: int | Literal["all"] | None = None  # how many frames it is taken from
    colours: str | None = None  # these two override what the layout implies
    turn: int | None = None
    keys: str | None = None  # the arrays of a robot recording in an unknown layout

    @field_validator("view", mode="before")
    @classmethod
    def _view(cls, value: Any) -> str | None:
        return None if value is None else one_of(VIEWS, "view", str(value).strip().lower())

    @field_validator("colours", mode="before")
    @classmethod
    def _order(cls, value: Any) -> str | None:
        if value is not None and (value := str(value).strip().lower()) not in COLOURS:
            raise FramegaugeError(f"colours is {value}; it must be rgb or bgr.")
        return None if value is None else str(value)

    @field_validator("turn", mode="before")
    @classmethod
    def _degrees(cls, value: Any) -> int | None:
        if value is not None and str(value).strip() not in map(str, TURNS):
            raise FramegaugeError(f"turn is {value}; it must be 0 or 180.")
        return None if value is None else int(value)

    @field_validator("keys", mode="before")
    @classmethod
    def _keys(cls, value: Any) -> str | None:
        """The recording's reader parses them."""
        if value is not None and not (isinstance(value, str) and value.strip()):
            raise FramegaugeError(f"keys is {value!r}; give text such as camera=A,action=B.")
        return None if value is None else str(value).strip()

    @field_validator("labels", "beams", mode="before")
    @classmethod
    def _path(cls, value: Any, info: ValidationInfo) -> Path | None:
        if info.context == STORED:  # a dashboard may show a run whose files it may not read
            return value and Path(value)
        if value is not None and not os.fspath(value).strip():
            raise FramegaugeError("The path of the labels or the beam table is empty.")
        return None if value is None else user_path(value)

    @field_validator("background", mode="before")
    @classmethod
    def _frames_or_all(cls, value: Any) -> int | str | None:
        if value is None or (word := str(value).strip().lower()) == "all":
            return None if value is None else word
        if not word.isdecimal() or int(word) < 2:
            raise FramegaugeError(f"background is {value}; it must be 2 frames or more, or all.")
        return int(word)

    @field_validator("location", mode="before")
    @classmethod
    def _text(cls, value: str) -> str:
        if "\0" in value or value.encode(errors="replace").decode() != value:
            raise FramegaugeError(f"The name {value!a} is not valid text. Rename the file.")
        return value

    @field_validator("start", "frames", "episode", mode="before")
    @classmethod
    def _whole_number(cls, value: Any, info: ValidationInfo) -> int | None:
        least = int(info.field_name == "frames")
        if value is None and info.field_name == "episode":
            return None
        if least and str(value).strip().lower() in ("all", "none"):
            return None
        if not str(value).strip().isdecimal() or int(value) < least:
            allowed = "1 or more, or all" if least else "0 or more"
            raise FramegaugeError(f"{info.field_name} is {value}; it must be {allowed}.")
        return int(value)

    @field_validator("fps", mode="before")
    @classmethod
    def _rate(cls, value: Any) -> Fraction | None:
        if value is None:
            return None
        try:
            rate = Fraction(str(value).strip().replace(",", "."))
        except (ValueError, ZeroDivisionError):
            rate = Fraction(0)
        if not Fraction(1, 1000) <= rate <= 1000:
            raise FramegaugeError(
                f"fps is {value}; give a rate from 0.001 to 1000, such as 30, 29.97 or 30000/1001."
            )
        return rate.limit_denominator(1001)


class Source(FrameSequence):
    """A window on a dataset: frame 0 here is frame `start` of the whole.

    A new kind implements the abstract methods and is listed in `opening.SOURCES`. Its `_frame`,
    `_frames` and `_depth` give pictures as they are stored; reading applies `colours` and `turn`.
    """

    kind: str
    fps: Fraction | None
    layout_colours, layout_turn = RGB, 0  # which hold unless the spec says otherwise

    def __init__(self, path: Path, spec: SourceSpec, total_frames: int) -> None:
        if spec.start >= total_frames:
            raise FramegaugeError(
                f"{path} has no frame {spec.start} to start at: "
                f"its frames are 0 to {total_frames - 1}."
            )
        self.path, self.name, self.spec = path, path.name, spec
        self.start, self.total_frames = spec.start, total_frames
        self.window = range(total_frames)[spec.start :][: spec.frames]

    @classmethod
    @abstractmethod
    def accepts(cls, path: Path) -> bool: ...

    @classmethod
    @abstractmethod
    def open(cls, path: Path, spec: SourceSpec) -> "Source": ...

    @classmethod
    def changed_ns(cls, path: Path) -> int:
        """When the data there last changed."""
        paths = [path]
        for folder, files in walk(path, []) if path.is_dir() else ():
            paths += [path / folder, *map(Path, files)]
        return max(one.stat().st_mtime_ns for one in paths if one.exists())

    @property
    @abstractmethod
    def stored_bytes(self) -> int:
        """What the window's frames take in the source."""

    @property
    @abstractmethod
    def lossy_format(self) -> str | None:
        """The lossy codec that the frames have already been through, if any."""

    @abstractmethod
    def notes(self) -> list[str]:
        """What a user should know before trusting these frames."""

    @property
    def colours(self) -> str:
        """The order in which they are stored. Depth has none, whatever its dataset's cameras do."""
        order = self.spec.colours or self.layout_colours
        return RGB if order == BGR and self.depth_scale else order

    @property
    def turn(self) -> int:
        return self.layout_turn if self.spec.turn is None else self.spec.turn

    @property
    def is_as_stored(self) -> bool:
        """Only then may its files or samples stand in for its frames."""
        return self.colours == RGB and not self.turn

    def corrected(self, stored: Pixels) -> Pixels:
        """One stored picture or a batch of them, upright and in RGB."""
        return corrected(stored, self.colours, self.turn)

    def require_unturned(self, labels: object) -> None:
        """For labels with places in its pictures, which do not say whether those were turned."""
        if self.turn != self.layout_turn:
            raise FramegaugeError(
                f"{labels} may be for {self.name} as it is stored, so it is not used with --turn. "
                "Save the turned frames, and label those."
            )

    def __getitem__(self, index: SupportsIndex | slice) -> Pixels:
        pixels = super().__getitem__(index)
        return pixels if isinstance(index, slice) else self.corrected(pixels)  # `read` has done it

    def read(self, indices: Iterable[SupportsIndex]) -> Pixels:
        return self.corrected(super().read(indices))

    def __iter__(self) -> Iterator[Pixels]:
        return map(self.corrected, super().__iter__())

    @property
    def depth_scale(self) -> DepthScale | None:
        """For a source of depth maps, which `depth` reads: how they become 12-bit codes."""
        return None

    @property
    def depth_blank(self) -> int:
        """The depth that stands for no reading."""
        return 0

    def depth(self, index: int) -> np.ndarray:
        """uint16 [H, W]."""
        stored = self._depth(index)
        return np.ascontiguousarray(stored[::-1, ::-1]) if self.turn else stored

    def _depth(self, index: int) -> np.ndarray:
        raise FramegaugeError(f"{self.name} holds no depth maps.")

    def boxes(self, index: int) -> np.ndarray | None:
        """Labelled boxes as xyxy in pixels, [N, 4]; None if the frame is not labelled."""
        return None

    def classes(self) -> tuple[list[str], list[int]]:
        """The classes' names, and each frame's label: −1 if it has none."""
        return [self.name], [0] * len(self)

    def episode_of(self, index: int) -> tuple[int, range]:
        """The episode that a frame belongs to, and that episode's frames in the window."""
        return 0, range(len(self))

    @property
    def has_times(self) -> bool:
        """Otherwise `frame_times` assumes a rate."""
        return self.fps is not None

    def frame_times(self) -> np.ndarray:
        """When each frame of the window is shown, in seconds from the whole source's first."""
        return np.arange(self.window.start, self.window.stop) / float(self.fps or FALLBACK_FPS)

    def clips(self) -> list[range]:
        """The window's frames, by the file that `transcode` writes them to."""
        found = [self.episode_of(0)[1]]
        while found[-1].stop < len(self):
            found.append(self.episode_of(found[-1].stop)[1])
        return found

    def in_videos(self, indices: Iterable[int]) -> list[tuple[VideoReader, list[int]]]:
        """Runs of those frames in one video, by their numbers there; none if it has no videos.

        The readers know nothing of `colours` and `turn`.
        """
        return []

    def samples(self, indices: Iterable[int]) -> Samples | None:
        """Those frames as its videos hold them, where an encoder can take that in their place."""
        return samples_in(self.in_videos(indices)) if self.is_as_stored else None

    def keep_open(self, most: int) -> None:
        """Limits the open files of a source that has many."""

    def pixel_formats(self) -> set[str]:
        """Of the videos that its frames are stored in."""
        return set()

    def left_out_notes(self) -> list[str]:
        """What a training set has to warn of: frames or labels that may be lacking or doubled."""
        return []

    def reading_notes(self) -> list[str]:
        """Those of the notes that still matter when frames are taken one at a time."""
        return self.notes()

    def frame_name(self, index: int) -> str:
        """What results call a frame of the window."""
        return f"{without_commit(self.spec.location)}#{self.window[index]}"

    def real_paths(self) -> list[Path]:
        """Where the data lies once links are followed: what must never be written to."""
        return [real_path(self.path)]

    def ffmpeg_inputs(self, fps: Fraction) -> list[str] | None:
        """Arguments with which ffmpeg reads the whole source as we do, if there are any."""
        return None

    def require_uniform(self) -> None:
        """Raise unless the window's frames are all there and all of one size."""

    def __len__(self) -> int:
        return len(self.window)

    @property
    def warnings(self) -> list[str]:
        notes = self.notes()
        if lossy := self.lossy_format:
            notes.insert(
                0,
                f"{self.name} is already lossy ({lossy}). Errors are measured against it, not "
                f"against what the camera saw, which flatters {lossy}.",
            )
        return list(map(printable, notes))  # a file's name need not be valid text

    def describe(self) -> SourceFacts:
        return {
            "name": self.name,
            "kind": self.kind,
            "path": str(self.path),
            "location": self.spec.location,
            "revision": commit_in(self.spec.location),
            "frames": len(self),
            "start": self.start,
            "total_frames": self.total_frames,
            "width": self.width,
            "height": self.height,
            "fps": None if self.fps is None else float(self.fps),
            "fps_fraction": None if self.fps is None else str(self.fps),
            "bytes": self.stored_bytes,
            "lossy": self.lossy_format,
            "depth": self.depth_scale is not None,
            "camera": None,
            "episode": None,
            "warnings": self.warnings,
            "colours": self.colours,
            "turn": self.turn,
        }

    def _frames(self, indices: list[int]) -> Pixels:
        return np.stack([self._frame(index) for index in indices])

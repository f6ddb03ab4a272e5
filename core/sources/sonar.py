"""An ARIS or DIDSON recording as a source, in one of three views."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..base.errors import FramegaugeError
from ..base.frames import Pixels
from ..base.text import counted
from ..base.tree import real_path
from ..sonar.channels import BACKGROUND_FRAMES, Background, ThreeChannels, background_of
from ..sonar.fan import Fan, fan_of, geometry_of
from ..sonar.geometry import Geometry
from ..sonar.labels import Boxes, LabelledClip, Labels
from ..sonar.recording import Recording, is_recording
from .corrections import BGR
from .facts import SourceFacts
from .source import FAN, POLAR, THREE_CHANNEL, Source, SourceSpec

# Frames that belong together: they share a range window, and one labelled clip if there are any.
Part = tuple[range, LabelledClip | None]


def parts_of(recording: Recording, clips: Sequence[LabelledClip]) -> list[Part]:
    if not clips:
        return [(stretch, None) for stretch in recording.stretches]
    parts: list[Part] = [
        (range(max(stretch.start, frames.start), min(stretch.stop, frames.stop)), clip)
        for clip in (one.within(recording.path, recording.frames) for one in clips)
        for frames in [clip.frames(recording.frames)]
        for stretch in recording.stretches
    ]
    if not (parts := [part for part in parts if part[0]]):
        raise FramegaugeError(
            f"{clips[0].file} labels none of the {counted(recording.frames, 'frame')} of "
            f"{recording.path}."
        )
    return parts


class SonarSource(Source):
    """The part that `start` lies in, or the next one. Frames keep their number in the recording."""

    kind = "sonar"

    def __init__(self, recording: Recording, spec: SourceSpec, parts: Sequence[Part]) -> None:
        self.recording, self.view, path = recording, spec.view or FAN, recording.path
        spare = int(self.view == THREE_CHANNEL)  # the last frame has no motion
        self._parts = [part for part in parts if len(part[0]) > spare]
        if spare and spec.colours == BGR:
            raise FramegaugeError(f"The three channels of {path} are no colours, and so not BGR.")
        if not self._parts:
            raise FramegaugeError(f"{path} has no two frames in a row, which motion needs.")
        super().__init__(path, spec, self._parts[-1][0].stop - spare)
        self.part, self.clip = next(one for one in self._parts if one[0].stop - spare > spec.start)
        self.window = range(max(spec.start, self.part.start), self.part.stop - spare)[: spec.frames]
        self.start = self.window.start
        rate = recording.fps(self.part.start)
        self.fps = Fraction(rate).limit_denominator(1000) if rate else spec.fps
        self.width, self.height = recording.beams, recording.samples
        if self.view != POLAR:
            self.width, self.height = self.geometry.width, self.geometry.height

    @classmethod
    def accepts(cls, path: Path) -> bool:
        return is_recording(path)

    @classmethod
    def open(cls, path: Path, spec: SourceSpec) -> Source:
        recording = Recording(path)
        clips = Labels(spec.labels, [path]).of(path) if spec.labels else []
        return cls(recording, spec, parts_of(recording, clips))

    @cached_property
    def geometry(self) -> Geometry:
        """By the first frame with this window, as in Fisheye; the speed of sound drifts."""
        recording = self.recording
        codes = recording.window_codes(self.part.start)
        first = next(one for one in recording.stretches if recording.window_codes(one[0]) == codes)
        return geometry_of(recording, first[0], self.spec.beams)

    @property
    def stored_bytes(self) -> int:
        return len(self) * self.recording.frame_bytes

    @property
    def lossy_format(self) -> None:
        return None

    def boxes(self, index: int) -> Boxes | None:
        if self.clip is None:
            return None
        size_wh = self.geometry.width, self.geometry.height
        if (shares := self.clip.shares(self.window[index], size_wh)) is None:
            return None
        boxes = shares * np.tile(size_wh, 2)
        if self.view == POLAR:
            boxes = np.reshape(list(filter(None, map(self._fan.polar_box, boxes))), (-1, 4))
        if self.turn:
            boxes = np.tile((self.width, self.height), 2) - boxes[:, [2, 3, 0, 1]]
        return np.asarray(boxes)

    def real_paths(self) -> list[Path]:
        paths = (self.path, self.spec.labels, self.spec.beams, self.clip and self.clip.file)
        return [real_path(path) for path in paths if path]

    def each_part(self) -> list["SonarSource"]:
        whole = self.spec.model_copy(update={"start": 0, "frames": None})
        return [SonarSource(self.recording, whole, [part]) for part in self._parts]

    def part_notes(self) -> list[str]:
        """For a reader of `each_part`."""
        return list(dict.fromkeys(note for part in self.each_part() for note in part.notes()))

    def notes(self) -> list[str]:
        name, part = self.path.name, self.part
        notes = [*self.recording.notes, *(self.clip.notes if self.clip else ())]
        if self.clip and (self.clip.end or 0) > self.recording.frames:
            notes.append(
                f"{self.clip.file.name} labels frames up to {self.clip.end:,}, but {name} has "
                f"{self.recording.frames:,}."
            )
        if len(self._parts) > 1:
            starts = [str(one.start) for one, _ in self._parts if one != part]
            notes.append(
                f"Only frames {part[0]} to {part[-1]} of {name} are read together. Other parts "
                f"start at frame {', '.join(starts[:5])}{' and later' if starts[5:] else ''}."
            )
        first, rest = self.recording.polar(part[0]), self._background_frames[1:]
        if rest and all(np.array_equal(first, self.recording.polar(one)) for one in rest):
            notes.append(
                f"{name} is motionless: frames {part[0]} to {rest[-1]} are all the same, so no "
                "foreground and no motion is found in them."
            )
        return notes

    def describe(self) -> SourceFacts:
        window = self.recording.window(self.part.start)
        scale: dict[str, float] = {"near_m": window.start_m, "far_m": window.end_m}
        if self.view != POLAR:
            names = ("pixel_m", "left_m", "top_m", "half_angle")
            scale |= {name: getattr(self.geometry, name) for name in names}
        return {
            **super().describe(),
            "labels": str(self.spec.labels) if self.spec.labels else None,
            "beams": str(self.spec.beams) if self.spec.beams else None,
            "background": self.spec.background,
            "view": self.view,
            "sonar": self.recording.facts(self.part.start),
            "scale": scale,
            "parts": [[frames.start, frames.stop] for frames, _ in self._parts],
        }

    def close(self) -> None:
        self.recording.close()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_channels"}

    @property
    def _fan(self) -> Fan:
        return fan_of(self.geometry)

    @property
    def _background_frames(self) -> range:
        count = self.spec.background or BACKGROUND_FRAMES
        return self.part if count == "all" else self.part[:count]

    @cached_property
    def background(self) -> Background:
        return _background(self.recording, self._fan, self._background_frames)

    @cached_property
    def _channels(self) -> ThreeChannels:
        return ThreeChannels(self.recording.polar, self._fan, self.background)

    def _frame(self, index: int) -> Pixels:
        if self.view == THREE_CHANNEL:
            return self._channels(self.window[index])
        stored = self.recording.polar(self.window[index])
        grey = cv2.flip(stored, -1) if self.view == POLAR else self._fan(stored)
        return np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), np.uint8)

    def _frames(self, indices: list[int]) -> Pixels:
        if self.view != THREE_CHANNEL:
            return super()._frames(indices)
        batch = np.empty((len(indices), self.height, self.width, 3), np.uint8)
        for index, out in zip(indices, batch, strict=True):
            self._channels(self.window[index], out)
        return batch


def header_line(header: dict[str, Any]) -> str:
    """`Recording.facts` in a few words."""
    near, far = header["range_m"]
    phrases = {
        "model": "{}",
        "serial": "serial {}",
        "beams": f"{{}} beams of {header['samples']:,} samples from {near:.2f} to {far:.2f} m",
        "gain_db": "gain {} dB",
        "sound_speed_m_s": "sound at {:.0f} m/s",
        "water_celsius": "water at {} °C",
        "recorded": "recorded {}",
        "note": "note: {}",
    }
    return ", ".join(form.format(header[key]) for key, form in phrases.items() if header.get(key))


@lru_cache(maxsize=2)
def _background(recording: Recording, fan: Fan, frames: range) -> Background:
    return background_of(recording.polar, fan, frames)
